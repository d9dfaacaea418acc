// The user's own scripts, their menu items, and the clipboard of entities.

/** A world's script needs the user's yes. */
function loadUserScript(address) {
    const url = Script.resolvePath(address);
    return side === "client" ? host("start", url) : host("ask", { runScript: url }) !== null;
}

extend(Script, { load: (path) => void loadUserScript(path) });

provide("ScriptDiscoveryService", {
    getRunning: () => host("scripts").map((url) => ({ url, path: url, name: url.split(/[?#]/)[0].split("/").pop(), local: url.startsWith("file:") })),
    loadScript: loadUserScript,
    loadOneScript: loadUserScript,
    stopScript(url, restarts) {
        const isStopped = host("end", String(url));
        return isStopped && restarts ? loadUserScript(url) : isStopped;
    },
});

// A script's own menu items are buttons on the panel. Overte's own menus are not there.
const menuItems = new Map();

function showMenuItem(name, changes) {
    const item = Object.assign(menuItems.get(name), changes);
    item.show({ text: name, isActive: item.isChecked });
}

/** Gives what `action` does with one of the script's own items. */
const withMenuItem = (action) => (name, ...rest) => (menuItems.has(name) ? action(name, ...rest) : (host("ignored", "Overte's own menus"), false));

const Menu = provide("Menu", {
    ...ownSignals("menuItemEvent"),
    addMenuItem(first, name) {
        const { menuName, menuItemName, isCheckable, isChecked } = typeof first === "string" ? { menuName: first, menuItemName: name } : first;
        Menu.removeMenuItem(menuName, menuItemName);
        menuItems.set(menuItemName, { menuName, isCheckable, show: panelButton(() => Menu.triggerOption(menuItemName)) });
        showMenuItem(menuItemName, { isChecked: Boolean(isCheckable && isChecked) });
    },
    removeMenuItem(_menu, name) {
        menuItems.get(name)?.show();
        menuItems.delete(name);
    },
    menuItemExists: (_menu, name) => menuItems.has(name),
    menuExists: (menu) => [...menuItems.values()].some(({ menuName }) => menuName === menu),
    // A menu is there while it has items.
    addMenu() {},
    removeMenu: (menu) => menuItems.forEach(({ menuName }, name) => menuName === menu && Menu.removeMenuItem(menu, name)),
    isOptionChecked: withMenuItem((name) => menuItems.get(name).isChecked),
    setIsOptionChecked: withMenuItem((name, isChecked) => showMenuItem(name, { isChecked: Boolean(isChecked) })),
    triggerOption: withMenuItem((name) => {
        const { isCheckable, isChecked } = menuItems.get(name);
        showMenuItem(name, { isChecked: Boolean(isCheckable) && !isChecked });
        Menu.menuItemEvent(name);
    }),
});

let copiedEntities = [];

/** Parents come before their children, whose places are relative to them. */
function pasteEntities(position, hostType) {
    const added = new Map();
    const paste = (entity, placing) => {
        const id = Entities.addEntity({ ...entity, position: undefined, rotation: undefined, ...placing }, hostType);
        added.set(entity, id);
        const children = id === null ? [] : copiedEntities.filter((child) => entity.id && child.parentID === entity.id && !added.has(child));
        children.forEach((child) => paste(child, { parentID: id, localPosition: toVec(child.position), localRotation: toQuat(child.rotation) }));
    };
    const isRoot = ({ parentID }) => !parentID || !copiedEntities.some(({ id }) => id === parentID);
    copiedEntities.filter(isRoot).forEach((root) => paste(root, { parentID: NO_ID, position: add(position, root.position), rotation: toQuat(root.rotation) }));
    return [...added.values()].filter(Boolean);
}

provide("Clipboard", {
    importEntities(url) {
        const entities = parseOrNull(host("read", String(url)))?.Entities;
        copiedEntities = Array.isArray(entities) ? entities : [];
        return Array.isArray(entities);
    },
    pasteEntities,
});
