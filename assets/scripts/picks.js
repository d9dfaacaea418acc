// Rays: single ones, and Picks and Pointers, which keep their settings. A pick is worked out when its result is asked for.

const PICK_FLAGS = {
    PICK_DOMAIN_ENTITIES: 1, PICK_AVATAR_ENTITIES: 2, PICK_LOCAL_ENTITIES: 4, PICK_AVATARS: 8, PICK_HUD: 16, PICK_ENTITIES: 3, PICK_OVERLAYS: 4,
    PICK_INCLUDE_VISIBLE: 32, PICK_INCLUDE_INVISIBLE: 64, PICK_INCLUDE_COLLIDABLE: 128, PICK_INCLUDE_NONCOLLIDABLE: 256,
    PICK_PRECISE: 512, PICK_COARSE: 1024, PICK_ALL_INTERSECTIONS: 2048, PICK_BYPASS_IGNORE: 4096,
};
const INTERSECTED = { INTERSECTED_NONE: 0, INTERSECTED_ENTITY: 1, INTERSECTED_LOCAL_ENTITY: 2, INTERSECTED_OVERLAY: 2, INTERSECTED_AVATAR: 3, INTERSECTED_HUD: 4 };
const PickType = provide("PickType", { Ray: 0, Stylus: 1, Parabola: 2, Collision: 3 });
const FLOAT_MAX = 3.4028235e38;
const PARABOLA_STEPS = 60;
const PARABOLA_STEP_SECONDS = 0.1;

const castRay = ({ origin, direction }, filter, only, never) =>
    host("ray", { origin: toVec(origin), direction: toVec(direction), filter, only: texts(only).map(toID), never: texts(never).map(toID) });

/** What the `findRayIntersection` of entities, overlays and avatars share. `key` is what each calls the ID. */
function rayFinder(key, sources) {
    return (ray, isPrecise, only, never, visibleOnly, collidableOnly) => {
        const flags = [[!isPrecise, "PICK_COARSE"], [visibleOnly, "PICK_INCLUDE_VISIBLE"], [collidableOnly, "PICK_INCLUDE_COLLIDABLE"]];
        const hit = castRay(ray, flags.reduce((filter, [isSet, name]) => filter | (isSet ? PICK_FLAGS[name] : 0), sources), only, never);
        const { id = null, distance = 0, intersection = toVec(ray.origin), surfaceNormal = toVec(0) } = hit ?? {};
        return { intersects: hit !== null, accurate: true, [key]: id, distance, intersection, surfaceNormal, face: "UNKNOWN_FACE", extraInfo: {} };
    };
}

const findEntityOnRay = rayFinder("entityID", PICK_FLAGS.PICK_ENTITIES | PICK_FLAGS.PICK_LOCAL_ENTITIES);
extend(Entities, { findRayIntersection: findEntityOnRay, findRayIntersectionBlocking: findEntityOnRay });

const picks = new Map();
/** The lowest numbers are the mouse's and the hands' pointers. */
let lastPick = 2;

/** Its ray runs along +Y. */
function pickFrame({ parentID, parentJointIndex, joint }) {
    const along = (position, direction) => ({ position, rotation: between(Y, direction) });
    if (toID(parentID) !== NO_ID) {
        return frameOf(parentID, parentJointIndex || -1);
    }
    if (joint === "Mouse" || joint === "Avatar") {
        const { head } = visitor();
        return along(head.position, (joint === "Mouse" && host("controls").mouse?.direction) || forward(head.rotation));
    }
    return visitorJoint(joint) ?? NO_POSE;
}

function pickRay({ properties, type }) {
    const { joint, position, posOffset, orientation, direction, dirOffset } = properties;
    const usual = joint !== undefined ? Y : type === PickType.Parabola ? Z : [0, -1, 0];
    const frame = pickFrame(properties);
    return {
        origin: add(frame.position, rotate(frame.rotation, position ?? posOffset)),
        direction: normalize(rotate(frame.rotation, orientation ? rotate(orientation, Y) : (direction ?? dirOffset ?? usual))),
    };
}

/** Follows the curve in straight pieces. */
function castParabola(cast, { origin, velocity, acceleration }) {
    const at = (time) => add(origin, add(times(velocity, time), times(acceleration, (time * time) / 2)));
    for (let time = 0; time < PARABOLA_STEPS * PARABOLA_STEP_SECONDS; time += PARABOLA_STEP_SECONDS) {
        const piece = subtract(at(time + PARABOLA_STEP_SECONDS), at(time));
        const hit = cast({ origin: at(time), direction: piece });
        if (hit && hit.distance <= length(piece)) {
            const parabolicDistance = time + (PARABOLA_STEP_SECONDS * hit.distance) / length(piece);
            return { ...hit, distance: length(subtract(hit.intersection, origin)), parabolicDistance };
        }
    }
    return null;
}

function pickResult(id) {
    const pick = picks.get(id);
    if (!pick) {
        return {};
    }
    const { filter, maxDistance, speed = 1, accelerationAxis = [0, -1, 0] } = pick.properties;
    // Overte adds these two to any filter that is given.
    const given = filter === undefined ? 0 : filter | PICK_FLAGS.PICK_INCLUDE_VISIBLE | PICK_FLAGS.PICK_INCLUDE_COLLIDABLE;
    const flags = (given & ~(PICK_FLAGS.PICK_PRECISE | PICK_FLAGS.PICK_COARSE)) | (pick.isPrecise ? 0 : PICK_FLAGS.PICK_COARSE);
    const cast = (ray) => (pick.isEnabled ? castRay(ray, flags, pick.only, pick.never) : null);
    const searchRay = pickRay(pick);
    const parabola = { origin: searchRay.origin, velocity: times(searchRay.direction, speed), acceleration: toVec(accelerationAxis) };
    const [path, hit] = pick.type === PickType.Ray ? [{ searchRay }, cast(searchRay)] : [{ parabola }, castParabola(cast, parabola)];
    if (!hit || (maxDistance > 0 && hit.distance >= maxDistance)) {
        const nowhere = vec(NaN, NaN, NaN);
        return { type: INTERSECTED.INTERSECTED_NONE, intersects: false, objectID: null, distance: FLOAT_MAX, intersection: nowhere, surfaceNormal: nowhere, extraInfo: {}, ...path };
    }
    const { id: objectID, isPerson, ...place } = hit;
    const kind = isPerson ? "AVATAR" : isOverlay(objectID) ? "LOCAL_ENTITY" : "ENTITY";
    return { type: INTERSECTED[`INTERSECTED_${kind}`], intersects: true, objectID, ...place, extraInfo: {}, ...path };
}

function createPick(type, properties) {
    if (type !== PickType.Ray && type !== PickType.Parabola) {
        host("missing", `the pick type ${Object.keys(PickType)[type] ?? type}`);
        return 0;
    }
    const isPrecise = (properties?.filter & (PICK_FLAGS.PICK_PRECISE | PICK_FLAGS.PICK_COARSE)) !== PICK_FLAGS.PICK_COARSE;
    picks.set(++lastPick, { type, properties: { ...properties }, isEnabled: Boolean(properties?.enabled), isPrecise, only: [], never: [] });
    return lastPick;
}

const changePick = (id, changes) => void Object.assign(picks.get(id) ?? {}, changes);
const pickJoint = (id) => String(picks.get(id)?.properties.joint);
const pickProperties = (id) => (picks.has(id) ? { ...picks.get(id).properties, pickType: picks.get(id).type } : {});
const PICK_MEMBERS = {
    getPrevPickResult: pickResult,
    setPrecisionPicking: (id, isPrecise) => changePick(id, { isPrecise }),
    setIgnoreItems: (id, never) => changePick(id, { never }),
    setIncludeItems: (id, only) => changePick(id, { only }),
    isMouse: (id) => id === 0 || pickJoint(id) === "Mouse",
    isLeftHand: (id) => id === 1 || pickJoint(id).endsWith("_LEFTHAND"),
    isRightHand: (id) => id === 2 || pickJoint(id).endsWith("_RIGHTHAND"),
};

provide("Picks", {
    ...PICK_FLAGS,
    ...INTERSECTED,
    ...PICK_MEMBERS,
    createPick,
    enablePick: (id) => changePick(id, { isEnabled: true }),
    disablePick: (id) => changePick(id, { isEnabled: false }),
    isPickEnabled: (id) => Boolean(picks.get(id)?.isEnabled),
    removePick: (id) => void picks.delete(id),
    getPicks: () => [...picks.keys()],
    getPickProperties: pickProperties,
    getPickScriptParameters: pickProperties,
});
