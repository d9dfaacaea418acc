// The joints of avatars, and the other people. The visitor's joints are the hips, the head and the hands.

const JOINTS = new Map(Object.entries({ Hips: () => visitor().body, Head: () => visitor().head, LeftHand: () => hand(0), RightHand: () => hand(1) }));
const JOINT_NAMES = [...JOINTS.keys()];
const PSEUDO_JOINTS = new Map(Object.entries({
    _CAMERA_MATRIX: 65529, _CAMERA_RELATIVE_CONTROLLER_LEFTHAND: 65530, _CAMERA_RELATIVE_CONTROLLER_RIGHTHAND: 65531,
    _CONTROLLER_LEFTHAND: 65532, _CONTROLLER_RIGHTHAND: 65533, _SENSOR_TO_WORLD_MATRIX: 65534,
}));
/** A skeleton faces the other way. */
const ABOUT = { ...NO_POSE, rotation: about(Y, Math.PI) };
const WRIST_ROTATION = { x: 0, y: Math.SQRT1_2, z: -Math.SQRT1_2, w: 0 };
const PALM_LENGTH = 0.06;
const FINGER_BONE_LENGTH = 0.03;

/** In the world, by name or by index. It is where an entity that hangs on the joint would be. */
function visitorJoint(joint) {
    const index = typeof joint === "string" ? MyAvatar.getJointIndex(joint) : joint < -1 ? joint & 0xffff : joint;
    const { body, head, scale } = visitor();
    const wrist = (side) => placeIn(hand(side), { position: [0, 0, PALM_LENGTH * scale], rotation: WRIST_ROTATION });
    switch (index) {
        case 0: return placeIn(body, ABOUT);
        case 1: return placeIn(head, ABOUT);
        case 2: case 65530: case 65532: return wrist(0);
        case 3: case 65531: case 65533: return wrist(1);
        case 65529: return head;
        case 65534: return { ...body, position: MyAvatar.feetPosition };
        default: return undefined;
    }
}

/** Where a joint of Overte's skeleton would be that the visitor lacks, for those that follow from the ones they have. */
function nearbyJoint(name) {
    const { body, head, scale } = visitor();
    const [, side, digit] = /^(Left|Right)Hand(?:Thumb|Index|Middle|Ring|Pinky)([1-4])$/.exec(name) ?? [];
    const up = { Spine: 0.15, Spine1: 0.3, Spine2: 0.5, Neck: 0.8, LeftEye: 1, RightEye: 1, HeadTop_End: 1.2 }[name];
    if (side) {
        return placeIn(hand(Number(side === "Right")), { ...NO_POSE, position: [0, 0, -digit * FINGER_BONE_LENGTH * scale] });
    }
    if (up) {
        return { position: add(body.position, times(subtract(head.position, body.position), up)) };
    }
    if (/^(Left|Right)(Foot|Toe)/.test(name)) {
        return { position: MyAvatar.feetPosition };
    }
    if (/^(Left|Right)(Shoulder|Arm|ForeArm|UpLeg|Leg)$/.test(name)) {
        host("ignored", "MyAvatar.getJointPosition of an arm or a leg");
    }
    return body;
}

const inVisitorsFrame = (joint) => relativeTo(visitor().body, visitorJoint(joint) ?? visitor().body);
/** Every joint hangs from the hips. */
const onVisitorsHips = (joint) => relativeTo(visitorJoint(0), visitorJoint(joint) ?? visitorJoint(0));
const restingJoint = (index) => toVec(above(JOINT_NAMES[index] === "Head" ? EYE_HEIGHT - HIPS_HEIGHT : 0));
const [jointToWorld, worldToJoint] = frameConversions((index) => frameOf(SELF_ID, index));

extend(MyAvatar, {
    get jointNames() { return [...JOINT_NAMES]; },
    getJointNames: () => [...JOINT_NAMES],
    getJointIndex: (name) => PSEUDO_JOINTS.get(name) ?? JOINT_NAMES.indexOf(name),
    getJointPosition: (joint) => (JOINTS.get(JOINT_NAMES[joint] ?? joint)?.() ?? visitorJoint(joint) ?? nearbyJoint(joint)).position,
    getJointTranslation: (joint) => onVisitorsHips(joint).position,
    getJointRotation: (joint) => onVisitorsHips(joint).rotation,
    getAbsoluteJointTranslationInObjectFrame: (index) => inVisitorsFrame(index).position,
    getAbsoluteJointRotationInObjectFrame: (index) => inVisitorsFrame(index).rotation,
    getAbsoluteDefaultJointTranslationInObjectFrame: restingJoint,
    getDefaultJointTranslation: restingJoint,
    jointToWorldPoint: jointToWorld.point,
    jointToWorldDirection: jointToWorld.direction,
    jointToWorldRotation: jointToWorld.rotation,
    worldToJointPoint: worldToJoint.point,
    worldToJointDirection: worldToJoint.direction,
    worldToJointRotation: worldToJoint.rotation,
});

const others = () => host("people");

/** Its members follow the person, as Overte's do. */
function otherAvatar(id) {
    const person = () => others().find(({ sessionUUID }) => sessionUUID === id);
    const first = person();
    if (!first) {
        return {};
    }
    const indexOf = (joint) => (typeof joint === "string" ? jointNamesOf(id).indexOf(joint) : joint);
    const reader = (space, part) => (joint) => jointReader(space, part)(id, indexOf(joint));
    const avatar = {
        get jointNames() { return jointNamesOf(id); },
        getJointNames: () => jointNamesOf(id),
        getJointIndex: indexOf,
        getJointPosition: (joint) => frameOf(id, indexOf(joint)).position,
        getJointTranslation: reader("local", "position"),
        getJointRotation: reader("local", "rotation"),
        getAbsoluteJointTranslationInObjectFrame: reader("absolute", "position"),
        getAbsoluteJointRotationInObjectFrame: reader("absolute", "rotation"),
    };
    Object.keys(first).forEach((name) => Object.defineProperty(avatar, name, { get: () => (person() ?? first)[name], enumerable: true }));
    return avatar;
}

const findAvatarOnRay = rayFinder("avatarID", PICK_FLAGS.PICK_AVATARS);

/** As in Overte, the visitor is listed as null. Nobody's session changes while they are listed. */
const AvatarList = provide("AvatarList", {
    ...signalsOf("AvatarList", "avatarAddedEvent avatarRemovedEvent avatarSessionChangedEvent"),
    getAvatarIdentifiers: () => [null, ...others().map((person) => person.sessionUUID)],
    getAvatar: (id) => (id === null || isVisitor(id) ? MyAvatar : otherAvatar(toID(id))),
    getAvatarsInRange: (centre, range) =>
        [MyAvatar, ...others()].filter((person) => length(subtract(person.position, centre)) <= range).map((person) => person.sessionUUID),
    isAvatarInRange: (centre, range) => AvatarList.getAvatarsInRange(centre, range).length > 0,
    findRayIntersection: (ray, only, never) => findAvatarOnRay(ray, false, only, never),
});
globalThis.AvatarManager = AvatarList;
