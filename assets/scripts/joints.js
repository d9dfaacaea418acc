// The joints of models. A script moves one by the entity's own properties, so others see it too.

const jointOf = (id, index) => host("joint", toID(id), index);
const jointNamesOf = (id) => host("jointNames", toID(id));

/** In the world. As in Overte, a joint that is not there stands for its owner. */
function frameOf(id, index) {
    if (isVisitor(id)) {
        return visitorJoint(index) ?? visitor().body;
    }
    const { position, rotation, orientation } = others().find((person) => person.sessionUUID === toID(id)) ?? propertiesOf(id, ["position", "rotation"]);
    const frame = { position: toVec(position), rotation: toQuat(rotation ?? orientation) };
    const joint = index >= 0 ? jointOf(id, index) : null;
    return joint ? placeIn(frame, joint.absolute) : frame;
}

const JOINT_PARTS = { position: ["jointTranslations", toVec], rotation: ["jointRotations", toQuat] };

/** `changes` are pairs of an index and a value. False if one of the joints is not there. */
function setJoints(id, part, changes) {
    const [name, clean] = JOINT_PARTS[part];
    const count = jointNamesOf(id).length;
    if (!changes.every(([index]) => index >= 0 && index < count)) {
        return false;
    }
    const before = propertiesOf(id, [name, `${name}Set`]);
    const values = Array.from({ length: count }, (_, index) => clean(before[name]?.[index]));
    const areSet = values.map((_, index) => Boolean(before[`${name}Set`]?.[index]));
    for (const [index, value] of changes) {
        [values[index], areSet[index]] = [clean(value), true];
    }
    return Entities.editEntity(id, { [name]: values, [`${name}Set`]: areSet }) !== null;
}

function setAbsoluteJoint(id, index, part, value) {
    const joint = jointOf(id, index);
    if (!joint) {
        return false;
    }
    const { position, rotation } = relativeTo(joint.above, { ...joint.absolute, [part]: value });
    return setJoints(id, part, [[index, part === "rotation" ? rotation : combine(position, joint.unit, (metres, unit) => metres / unit)]]);
}

const jointReader = (space, part) => (id, index) => ({ ...(jointOf(id, index)?.[space] ?? NO_POSE)[part] });

extend(Entities, {
    getJointNames: jointNamesOf,
    getJointIndex: (id, name) => jointNamesOf(id).indexOf(name),
    getJointParent: (id, index) => jointOf(id, index)?.parent ?? -1,
    getLocalJointTranslation: jointReader("local", "position"),
    getLocalJointRotation: jointReader("local", "rotation"),
    getAbsoluteJointTranslationInObjectFrame: jointReader("absolute", "position"),
    getAbsoluteJointRotationInObjectFrame: jointReader("absolute", "rotation"),
    setLocalJointTranslation: (id, index, value) => setJoints(id, "position", [[index, value]]),
    setLocalJointRotation: (id, index, value) => setJoints(id, "rotation", [[index, value]]),
    setLocalJointTranslations: (id, values) => setJoints(id, "position", [...values.entries()]),
    setLocalJointRotations: (id, values) => setJoints(id, "rotation", [...values.entries()]),
    setLocalJointsData: (id, rotations, translations) => Entities.setLocalJointRotations(id, rotations) && Entities.setLocalJointTranslations(id, translations),
    setAbsoluteJointTranslationInObjectFrame: (id, index, value) => setAbsoluteJoint(id, index, "position", value),
    setAbsoluteJointRotationInObjectFrame: (id, index, value) => setAbsoluteJoint(id, index, "rotation", value),
});
