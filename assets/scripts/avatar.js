// The joints of avatars, and the other people. The visitor's joints are the hips, the head and the hands.

/** A skeleton faces the other way. */
const ABOUT = { ...NO_POSE, rotation: about(Y, Math.PI) };
const WRIST_ROTATION = { x: 0, y: Math.SQRT1_2, z: -Math.SQRT1_2, w: 0 };
const PALM_LENGTH = 0.06;
const FINGER_BONE_LENGTH = 0.03;

const wristOf = (side) => placeIn(hand(side), { position: [0, 0, PALM_LENGTH * visitor().scale], rotation: WRIST_ROTATION });
/** By name: the index, the pose of what hangs on the joint, and for a hand what `getJointPosition` gives, which is the palm. */
const JOINTS = Object.entries({
    Hips: [0, () => placeIn(visitor().body, ABOUT)],
    Head: [1, () => placeIn(visitor().head, ABOUT)],
    LeftHand: [2, () => wristOf(0), () => hand(0)],
    RightHand: [3, () => wristOf(1), () => hand(1)],
    _CAMERA_MATRIX: [65529, () => visitor().head],
    _CAMERA_RELATIVE_CONTROLLER_LEFTHAND: [65530, () => wristOf(0)],
    _CAMERA_RELATIVE_CONTROLLER_RIGHTHAND: [65531, () => wristOf(1)],
    _CONTROLLER_LEFTHAND: [65532, () => wristOf(0)],
    _CONTROLLER_RIGHTHAND: [65533, () => wristOf(1)],
    _SENSOR_TO_WORLD_MATRIX: [65534, () => ({ ...visitor().body, position: MyAvatar.feetPosition })],
}).map(([name, [index, pose, place = pose]]) => ({ name, index, pose, place }));
const JOINT_NAMES = JOINTS.map(({ name }) => name).filter((name) => !name.startsWith("_"));

/** By name or by index. */
const findJoint = (joint) => JOINTS.find(({ name, index }) => name === joint || index === (joint < -1 ? joint & 0xffff : joint));
const visitorJoint = (joint) => findJoint(joint)?.pose();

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
    getJointIndex: (name) => JOINTS.find((joint) => joint.name === name)?.index ?? -1,
    getJointPosition: (joint) => (findJoint(joint)?.place() ?? nearbyJoint(joint)).position,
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
    getPalData(ids = []) {
        const people = [MyAvatar, ...others()].filter(({ sessionUUID }) => ids.length === 0 || ids.includes(sessionUUID));
        const describe = (person) => ({
            sessionUUID: person === MyAvatar ? "" : person.sessionUUID, sessionDisplayName: person.sessionDisplayName, position: person.position,
            isReplicated: false, palOrbOffset: person.scale * (EYE_HEIGHT - HIPS_HEIGHT) / 2,
        });
        return { data: people.map(describe) };
    },
    findRayIntersection: (ray, only, never) => findAvatarOnRay(ray, false, only, never),
});
globalThis.AvatarManager = AvatarList;
