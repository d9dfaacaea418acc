// A script's say in physics. Its actions pull a dynamic entity about while it runs, and others see only the motion.

const ACTION_INTERVAL = 50;
const SHORTEST_TIME_SCALE = 0.1;
/** An action with a longer time scale leaves that part of the motion alone. */
const LONGEST_TIME_SCALE = 600;
const entityActions = new Map();

/** The rate that closes a gap within a time scale. */
function closing(name, gap, timeScale = Infinity) {
    return timeScale < LONGEST_TIME_SCALE ? { [name]: times(gap, 1 / Math.max(timeScale, SHORTEST_TIME_SCALE)) } : {};
}

/** As an axis that is as long as the shorter angle. */
function turnVector(turn) {
    const angle = Quat.angle(turn);
    return times(Quat.axis(turn), angle > Math.PI ? angle - 2 * Math.PI : angle);
}

function pullTo(target, entity, linearTimeScale, angularTimeScale) {
    return {
        ...closing("velocity", subtract(target.position, entity.position), linearTimeScale),
        ...closing("angularVelocity", turnVector(product(target.rotation, inverse(entity.rotation))), angularTimeScale),
    };
}

function tractor(entity, { otherID, otherJointIndex, targetPosition, targetRotation, linearTimeScale, angularTimeScale }) {
    const frame = toID(otherID) === NO_ID ? NO_POSE : frameOf(otherID, otherJointIndex);
    return pullTo(placeIn(frame, { position: targetPosition, rotation: targetRotation }), entity, linearTimeScale, angularTimeScale);
}

/** Each gives the edit for one step. */
const ACTION_KINDS = new Map(Object.entries({
    tractor,
    spring: tractor,
    "far-grab": tractor,
    hold(entity, { hand, relativePosition, relativeRotation, timeScale = SHORTEST_TIME_SCALE }) {
        const wrist = visitorJoint(hand === "left" ? "LeftHand" : "RightHand");
        return pullTo(placeIn(wrist, { position: relativePosition, rotation: relativeRotation }), entity, timeScale, timeScale);
    },
    offset({ position, velocity }, { pointToOffsetFrom, linearDistance, linearTimeScale }) {
        const away = normalize(subtract(position, pointToOffsetFrom));
        const gap = subtract(add(pointToOffsetFrom, times(away, finite(linearDistance))), position);
        const pull = closing("velocity", gap, linearTimeScale).velocity;
        // Motion round the point is left as it is.
        return pull ? { velocity: add(pull, subtract(velocity, times(away, dot(velocity, away)))) } : {};
    },
    "travel-oriented": ({ rotation, velocity }, { forward: ahead, angularTimeScale = SHORTEST_TIME_SCALE }) =>
        length(velocity) > 0.01 ? closing("angularVelocity", turnVector(between(rotate(rotation, ahead), velocity)), angularTimeScale) : {},
}));

function stepAction(id) {
    const { entityID, type, options, changedAt } = entityActions.get(id);
    const entity = propertiesOf(entityID, ["position", "rotation", "velocity", "dynamic"]);
    if (!entity.id || (options.ttl > 0 && now > changedAt + 1000 * options.ttl)) {
        Entities.deleteAction(entityID, id);
    } else if (entity.dynamic) {
        Entities.editEntity(entityID, ACTION_KINDS.get(type)(entity, options));
    }
}

const actionOn = (entityID, id) => (entityActions.get(id)?.entityID === toID(entityID) ? entityActions.get(id) : undefined);

extend(Entities, {
    addAction(kind, entityID, options) {
        const type = String(kind).toLowerCase();
        if (!ACTION_KINDS.has(type)) {
            return host("missing", `the action ${type}`);
        }
        if (!Entities.isAddedEntity(entityID)) {
            return null;
        }
        const id = host("newID");
        const timer = Script.setInterval(() => stepAction(id), ACTION_INTERVAL);
        entityActions.set(id, { entityID: toID(entityID), type, options: { ...options }, changedAt: now, timer });
        return id;
    },
    updateAction(entityID, id, options) {
        const action = actionOn(entityID, id);
        return Boolean(action && Object.assign(action, { options: { ...action.options, ...options }, changedAt: now }));
    },
    deleteAction(entityID, id) {
        const action = actionOn(entityID, id);
        Script.clearInterval(action?.timer);
        return Boolean(action) && entityActions.delete(id);
    },
    getActionIDs: (entityID) => [...entityActions.keys()].filter((id) => actionOn(entityID, id)),
    getActionArguments(entityID, id) {
        const action = actionOn(entityID, id);
        return action ? { tag: "", ttl: 0, ...action.options, type: action.type, isMine: true } : {};
    },
});

// Overte keeps physics to what is near when it is busy, and Planetfall does so when a world is crowded.
let narrowsPhysics = true;
const workloadViews = once(() => reporting("Workload.controlViews", {
    get regulateViewRanges() { return narrowsPhysics; },
    set regulateViewRanges(may) { host("narrowPhysics", (narrowsPhysics = Boolean(may))); },
}));
provide("Workload", { getConfig: (name) => (name === "controlViews" ? workloadViews() : (host("ignored", "Workload.getConfig"), {})) });
