// Named lists of things. A highlighted list's entities get a wire box, since Stardust draws no outlines.

const SELECTION_KINDS = new Map(Object.entries({ entity: "entities", overlay: "entities", avatar: "avatars" }));
const HIGHLIGHT_MARGIN = 0.01;
const selections = new Map();

function selectionNamed(name) {
    if (!selections.has(name)) {
        selections.set(name, { entities: new Set(), avatars: new Set(), style: null, boxes: [] });
    }
    return selections.get(name);
}

function highlightBox(id, { outlineUnoccludedColor = [255, 178, 51] }) {
    const { dimensions, registrationPoint } = propertiesOf(id, ["dimensions", "registrationPoint"]);
    return dimensions && Entities.addEntity({
        type: "Box", primitiveMode: "lines", unlit: true, color: outlineUnoccludedColor, ignorePickIntersection: true, collisionless: true,
        parentID: id, localPosition: toVec(0), localRotation: toQuat(), dimensions: add(dimensions, HIGHLIGHT_MARGIN), registrationPoint,
    }, "local");
}

/** Gives what `change` does. */
function changeSelection(name, change) {
    const selection = selectionNamed(name);
    const result = change(selection);
    selection.boxes.forEach(Entities.deleteEntity);
    selection.boxes = selection.style ? [...selection.entities].map((id) => highlightBox(id, selection.style)) : [];
    if (selection.style && selection.avatars.size > 0) {
        host("ignored", "the highlight of an avatar");
    }
    return result;
}

/** Gives false if nothing has changed. */
function changeItems(name, change) {
    const isChanged = change(selectionNamed(name));
    if (isChanged) {
        changeSelection(name, () => Selection.selectedItemsListChanged(name));
    }
    return isChanged;
}

const Selection = provide("Selection", {
    ...ownSignals("selectedItemsListChanged"),
    getListNames: () => [...selections.keys()],
    getHighlightedListNames: () => [...selections.keys()].filter((name) => selections.get(name).style),
    getSelectedItemsList(name) {
        const kinds = ["avatars", "entities"].filter((kind) => selections.get(name)?.[kind].size > 0);
        return Object.fromEntries(kinds.map((kind) => [kind, [...selections.get(name)[kind]]]));
    },
    addToSelectedItemsList(name, type, id) {
        const kind = SELECTION_KINDS.get(type);
        return Boolean(kind) && changeItems(name, (items) => !items[kind].has(toID(id)) && Boolean(items[kind].add(toID(id))));
    },
    removeFromSelectedItemsList(name, type, id) {
        const kind = SELECTION_KINDS.get(type);
        return Boolean(kind) && selections.has(name) && changeItems(name, (items) => items[kind].delete(toID(id)));
    },
    clearSelectedItemsList: (name) => changeItems(name, (items) => Boolean(Object.assign(items, { entities: new Set(), avatars: new Set() }))),
    removeListFromMap: (name) => selections.has(name) && Selection.clearSelectedItemsList(name) && selections.delete(name),
    enableListHighlight: (name, style) => changeSelection(name, (selection) => Boolean((selection.style = { ...style }))),
    disableListHighlight: (name) => changeSelection(name, (selection) => !(selection.style = null)),
    getListHighlightStyle: (name) => ({ ...selections.get(name)?.style }),
    printList: (name) => print(name, stringify(Selection.getSelectedItemsList(name))),
});
