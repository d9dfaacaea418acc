// Entities. The client turns world coordinates into a parent's, and judges what is allowed.

const OLD_NAMES = { collisionsWillMove: "dynamic", ignoreForCollisions: "collisionless" };
const renamed = (properties) => Object.fromEntries(Object.entries(properties ?? {}).map(([name, value]) => [OLD_NAMES[name] ?? name, value]));
const propertiesOf = (id, names) => host("properties", toID(id), [names ?? []].flat().map(String));
const find = (query) => host("find", query);
const inSphere = (centre, radius) => ({ centre: toVec(centre), radius: finite(radius) });
const texts = (values) => [values ?? []].flat().map(String);

function inFrameOf(id, convert) {
    const { position, rotation } = propertiesOf(id, ["position", "rotation"]);
    return convert(toVec(position), toQuat(rotation));
}

const Entities = provide("Entities", {
    ...signalsOf("Entities", `addingEntity deletingEntity enterEntity leaveEntity collisionWithEntity
        mousePressOnEntity mouseMoveOnEntity mouseReleaseOnEntity mouseDoublePressOnEntity
        clickDownOnEntity holdingClickOnEntity clickReleaseOnEntity hoverEnterEntity hoverOverEntity hoverLeaveEntity`),
    getEntityProperties: propertiesOf,
    getMultipleEntityProperties: (ids, names) => ids.map((id) => propertiesOf(id, names)).filter((found) => found.id),
    getEntityType: (id) => propertiesOf(id, "type").type ?? "Unknown",
    getNestableType: (id) => (propertiesOf(id, "type").id ? "entity" : AvatarList.getAvatarIdentifiers().includes(id) ? "avatar" : "unknown"),
    isAddedEntity: (id) => "id" in propertiesOf(id, "type"),
    isLoaded: (id) => "id" in propertiesOf(id, "type"),
    addEntity: (properties, kind) => host("add", renamed(properties), kind === true ? "avatar" : ["local", "avatar"].includes(kind) ? kind : "domain"),
    editEntity: (id, properties) => host("edit", toID(id), renamed(properties)),
    deleteEntity: (id) => void host("erase", toID(id)),
    cloneEntity: (id) => host("clone", toID(id)),
    findEntities: (centre, radius) => find(inSphere(centre, radius)),
    findEntitiesByType: (type, centre, radius) => find({ ...inSphere(centre, radius), type: String(type) }),
    findEntitiesByName: (name, centre, radius, minded) => find({ ...inSphere(centre, radius), name: String(name), mindsCase: Boolean(minded) }),
    findEntitiesInBox: (corner, size) => find({ ...inSphere(add(corner, times(size, 0.5)), 0), halfSize: times(size, 0.5) }),
    findClosestEntity: (centre, radius) => find(inSphere(centre, radius))[0] ?? null,
    findRayIntersection: (ray, _precisely, only, never, visibleOnly) =>
        host("ray", toVec(ray.origin), toVec(ray.direction), (only ?? []).map(toID), (never ?? []).map(toID), Boolean(visibleOnly)),
    getChildrenIDs: (id) => host("children", toID(id)),
    isChildOfParent: (child, parent) => Entities.getChildrenIDs(parent).some((id) => id === toID(child) || Entities.isChildOfParent(child, id)),
    getEntityTransform: (id) => inFrameOf(id, (position, rotation) => compose(1, rotation, position)),
    localToWorldPosition: (point, id) => inFrameOf(id, (position, rotation) => add(position, rotate(rotation, point))),
    worldToLocalPosition: (point, id) => inFrameOf(id, (position, rotation) => rotate(inverse(rotation), subtract(point, position))),
    localToWorldRotation: (turn, id) => inFrameOf(id, (_, rotation) => product(rotation, turn)),
    worldToLocalRotation: (turn, id) => inFrameOf(id, (_, rotation) => product(inverse(rotation), turn)),
    callEntityMethod: (id, method, args) => void host("call", toID(id), String(method), texts(args)),
    callEntityServerMethod: (id, method, args) => void host("callRemotely", NO_ID, toID(id), String(method), texts(args)),
    // As in Overte, only a server can call a client, and from a client this does nothing.
    callEntityClientMethod() {},
    canRez: () => visitor().mayAdd,
    canRezTmp: () => visitor().mayAddTemporary,
    canAdjustLocks: () => visitor().mayUnlock,
    canRezAvatarEntities: () => visitor().mayWear,
    serversExist: () => !visitor().isServerless,
});
