// Overlays in the world are local entities under older names. Those on the screen have no place in a headset.

const OVERLAY_TYPES = { cube: "Box", sphere: "Sphere", shape: "Shape", model: "Model", text3d: "Text", image3d: "Image", billboard: "Image", web3d: "Web", grid: "Grid", line3d: "PolyLine" };
const OVERLAY_URLS = { Model: "modelURL", Image: "imageURL", Web: "sourceUrl" };
const OVERLAY_NAMES = { orientation: "rotation", size: "dimensions", ignoreRayIntersection: "ignorePickIntersection" };
const entityName = (type, name) => (name === "url" ? OVERLAY_URLS[type] : OVERLAY_NAMES[name]) ?? name;

function asEntity(type, { solid, isSolid = solid, isFacingAvatar, ...rest } = {}) {
    const properties = Object.fromEntries(Object.entries(rest).map(([name, value]) => [entityName(type, name), value]));
    if (isSolid !== undefined) {
        properties.primitiveMode = isSolid ? "solid" : "lines";
    }
    if (isFacingAvatar !== undefined) {
        properties.billboardMode = isFacingAvatar ? "full" : "none";
    }
    return properties;
}

/** A line is given by its two ends, in the world. */
function asLine({ start, end, startPoint = start, endPoint = end, lineWidth = 0.02, ...rest }) {
    if (startPoint === undefined || endPoint === undefined) {
        return rest;
    }
    const way = subtract(endPoint, startPoint);
    const normal = rotate(between(Z, way), Y);
    return { ...rest, position: toVec(startPoint), linePoints: [toVec(0), way], normals: [normal, normal], strokeWidths: [lineWidth, lineWidth], faceCamera: true };
}

function overlayEntity(kind, properties) {
    const type = OVERLAY_TYPES[kind] ?? kind;
    return { ...asEntity(type, type === "PolyLine" ? asLine(properties ?? {}) : properties), type };
}

const isOverlay = (id) => Boolean(propertiesOf(id, "localEntity").localEntity);

/** The same signals as an entity's, for the local ones. */
const OVERLAY_SIGNALS = "mousePressOn mouseReleaseOn mouseMoveOn mouseDoublePressOn hoverEnter hoverOver hoverLeave".split(" ").map((start) => {
    const own = signal(undefined, once(() => Entities[`${start}Entity`].connect((id, event) => isOverlay(id) && own(id, event))));
    return [`${start}Overlay`, own];
});

const Overlays = provide("Overlays", {
    ...Object.fromEntries(OVERLAY_SIGNALS),
    addOverlay: (kind, properties) =>
        Object.hasOwn(OVERLAY_TYPES, kind) ? Entities.addEntity(overlayEntity(kind, properties), "local") : host("missing", `the overlay ${kind}`),
    editOverlay: (id, properties) => Entities.editEntity(id, overlayEntity(Entities.getEntityType(id), properties)) !== null,
    editOverlays: (edits) => Object.entries(edits).map(([id, properties]) => Overlays.editOverlay(id, properties)).every(Boolean),
    deleteOverlay: Entities.deleteEntity,
    getProperty: (id, name) => propertiesOf(id)[entityName(Entities.getEntityType(id), name)],
    getProperties: (id, names) => Object.fromEntries(texts(names).map((name) => [name, Overlays.getProperty(id, name)])),
    getOverlayType: (id) => Object.keys(OVERLAY_TYPES).find((kind) => OVERLAY_TYPES[kind] === Entities.getEntityType(id)) ?? "unknown",
    getOverlayObject: pageOf,
    isAddedOverlay: isOverlay,
    isLoaded: isOverlay,
    findOverlays: (centre, radius) => Entities.findEntities(centre, radius).filter(isOverlay),
    findRayIntersection: rayFinder("overlayID", PICK_FLAGS.PICK_LOCAL_ENTITIES),
    // It finds only those on the screen.
    getOverlayAtPoint: () => null,
});
