// Entities. The client turns world coordinates into a parent's, and judges what is allowed.

const OLD_NAMES = { collisionsWillMove: "dynamic", ignoreForCollisions: "collisionless" };
const renamed = (properties) => Object.fromEntries(Object.entries(properties ?? {}).map(([name, value]) => [OLD_NAMES[name] ?? name, value]));
const find = (query) => host("find", query);
const inSphere = (centre, radius) => ({ centre: toVec(centre), radius: finite(radius) });
const texts = (values) => (typeof values === "string" ? [values] : Array.isArray(values) ? values.map(String) : values === undefined || values === null ? [] : [String(values)]);
const propertiesOf = (id, names) => host("properties", String(id), texts(names)) ?? {};

/** The ways between the world and the frame of an entity, a person or one of their joints. */
function frameConversions(frameOf) {
    const converter = (how, part) => (value, ...frame) => how(frameOf(...frame), { ...NO_POSE, [part]: value })[part];
    const turner = (how) => (vector, ...frame) => how({ ...frameOf(...frame), position: 0 }, { ...NO_POSE, position: vector }).position;
    return [placeIn, relativeTo].map((how) => ({ point: converter(how, "position"), rotation: converter(how, "rotation"), direction: turner(how) }));
}
const [toWorld, fromWorld] = frameConversions((id, index) => frameOf(id, index));

const Entities = provide("Entities", {
    ...signalsOf("Entities", `addingEntity deletingEntity enterEntity leaveEntity collisionWithEntity
        mousePressOnEntity mouseMoveOnEntity mouseReleaseOnEntity mouseDoublePressOnEntity
        clickDownOnEntity holdingClickOnEntity clickReleaseOnEntity hoverEnterEntity hoverOverEntity hoverLeaveEntity
        webEventReceived`),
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
    findEntitiesByTags: (tags, centre, radius, minded) => find({ ...inSphere(centre, radius), tags: texts(tags), mindsCase: Boolean(minded) }),
    getChildrenIDs: (id) => host("children", isVisitor(id) ? SELF_ID : toID(id)),
    isChildOfParent: (child, parent) => Entities.getChildrenIDs(parent).some((id) => id === toID(child) || Entities.isChildOfParent(child, id)),
    getChildrenIDsOfJoint: (id, index) => Entities.getChildrenIDs(id).filter((child) => propertiesOf(child, "parentJointIndex").parentJointIndex === (index & 0xffff)),
    getEntityTransform: (id) => compose(1, frameOf(id).rotation, frameOf(id).position),
    localToWorldPosition: toWorld.point,
    worldToLocalPosition: fromWorld.point,
    localToWorldRotation: toWorld.rotation,
    worldToLocalRotation: fromWorld.rotation,
    localToWorldVelocity: toWorld.direction,
    worldToLocalVelocity: fromWorld.direction,
    localToWorldAngularVelocity: toWorld.direction,
    worldToLocalAngularVelocity: fromWorld.direction,
    emitScriptEvent: (id, message) => void host("toPage", toID(id), message ?? ""),
    getEntityObject: (id) => pageOf(id),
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

/** A Web entity's side of the event bridge. */
function pageOf(id) {
    const own = toID(id);
    const listen = once(() => Entities.webEventReceived.connect((sender, message) => sender === own && page.webEventReceived(message)));
    const page = { ...ownSignals("webEventReceived", listen), emitScriptEvent: (message) => Entities.emitScriptEvent(own, message) };
    return page;
}
