// Pointers: picks that are drawn as a beam with a shape at each end. The user's own devices do the clicking.

const POINTER_INTERVAL = 33;
const BEAM_WIDTH = 0.005;
const pointers = new Map();

function pointerParts(id) {
    const { stateName, lockedLength } = pointers.get(id);
    const { properties, isEnabled } = picks.get(id);
    const { intersects, intersection, searchRay } = pickResult(id);
    const state = [...((intersects || lockedLength ? properties.renderStates : properties.defaultRenderStates) ?? [])].find(({ name }) => name === stateName);
    if (!isEnabled || !state) {
        return {};
    }
    const start = searchRay.origin;
    const end = intersects && !lockedLength ? intersection : add(start, times(searchRay.direction, lockedLength || finite(state.distance)));
    const atEnd = (shape, position) => shape && { ...overlayEntity(shape.type, shape), position };
    const { color, alpha = 1, lineWidth = BEAM_WIDTH } = state.path ?? {};
    const beam = {
        type: "Box", color, alpha, unlit: true, position: times(add(start, end), 0.5), rotation: between(Z, searchRay.direction),
        dimensions: [lineWidth, lineWidth, length(subtract(end, start))],
    };
    return { start: atEnd(state.start, start), end: atEnd(state.end, end), path: state.path && beam };
}

function drawPointer(id, parts) {
    const { drawn } = pointers.get(id);
    for (const name of ["start", "path", "end"]) {
        const properties = parts[name] && { ...parts[name], ignorePickIntersection: true };
        if (drawn[name] && Entities.getEntityType(drawn[name]) === properties?.type) {
            Entities.editEntity(drawn[name], properties);
        } else {
            Entities.deleteEntity(drawn[name]);
            drawn[name] = properties && Entities.addEntity(properties, "local");
        }
    }
}

function createPointer(type, properties) {
    const id = createPick(type, properties);
    const isDrawn = Boolean(properties?.renderStates?.length || properties?.defaultRenderStates?.length);
    if (properties?.triggers?.length || (isDrawn && type !== PickType.Ray)) {
        host("ignored", type === PickType.Ray ? "a pointer's triggers" : "a curved pointer's look");
    }
    if (id !== 0) {
        const timer = isDrawn && type === PickType.Ray && Script.setInterval(() => drawPointer(id, pointerParts(id)), POINTER_INTERVAL);
        pointers.set(id, { stateName: "", lockedLength: 0, drawn: {}, timer });
    }
    return id;
}

const changePointer = (id, changes) => void Object.assign(pointers.get(id) ?? {}, changes);

provide("Pointers", {
    ...PICK_MEMBERS,
    createPointer,
    createRayPointer: (properties) => createPointer(PickType.Ray, properties),
    createParabolaPointer: (properties) => createPointer(PickType.Parabola, properties),
    enablePointer: (id) => changePick(id, { isEnabled: true }),
    disablePointer: (id) => changePick(id, { isEnabled: false }),
    isPointerEnabled: (id) => Boolean(picks.get(id)?.isEnabled),
    getPointers: () => [...pointers.keys()],
    getPointerProperties: pickProperties,
    getPointerScriptParameters: pickProperties,
    setRenderState: (id, stateName) => changePointer(id, { stateName }),
    setLength: (id, lockedLength) => changePointer(id, { lockedLength }),
    editRenderState(id, name, changes) {
        const { properties } = picks.get(id) ?? {};
        const edited = (state) => ["start", "path", "end"].filter((part) => changes[part]).map((part) => [part, { ...state[part], ...changes[part] }]);
        if (properties?.renderStates) {
            properties.renderStates = properties.renderStates.map((state) => (state.name === name ? { ...state, ...Object.fromEntries(edited(state)) } : state));
        }
    },
    removePointer(id) {
        if (pointers.has(id)) {
            drawPointer(id, {});
            Script.clearInterval(pointers.get(id).timer);
            pointers.delete(id);
            picks.delete(id);
        }
    },
});
