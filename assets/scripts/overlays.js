// Overlays in the world are local entities under older names. Those on the screen have no place in a headset.

const OVERLAY_TYPES = { cube: "Box", sphere: "Sphere", shape: "Shape", model: "Model", text3d: "Text", image3d: "Image", billboard: "Image", web3d: "Web", grid: "Grid" };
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

provide("Overlays", {
    addOverlay(kind, properties) {
        const type = OVERLAY_TYPES[kind];
        if (!type) {
            return host("missing", `the overlay ${kind}`);
        }
        return Entities.addEntity({ ...asEntity(type, properties), type }, "local");
    },
    editOverlay: (id, properties) => Entities.editEntity(id, asEntity(Entities.getEntityType(id), properties)) !== null,
    deleteOverlay: Entities.deleteEntity,
    getProperty: (id, name) => propertiesOf(id)[entityName(Entities.getEntityType(id), name)],
});
