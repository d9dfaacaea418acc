// What scripts expect of the libraries that come with Overte's client.

/** A button that opens a page, with messages as JSON. */
function AppUi(options) {
    const tablet = systemTablet();
    const ui = Object.assign(this, { tablet, isOpen: false, inject: "", currentVisibleUrl: "" }, options);
    ui.open = (url = ui.home, script = ui.inject) => (/\.qml$/i.test(url) ? tablet.loadQMLSource(url) : tablet.gotoWebScreen(url, script));
    ui.close = closeTablet;
    ui.sendMessage = ui.sendToHtml = (message) => tablet.emitScriptEvent(stringify(message));
    ui.buttonActive = (isActive) => ui.button.editProperties({ isActive });
    ui.messagesWaiting = (areWaiting) => ui.button.editProperties({ text: `${ui.buttonName}${areWaiting ? " •" : ""}` });
    ui.button = tablet.addButton({ text: ui.buttonName });
    ui.button.clicked.connect(() => (ui.onClicked ?? (ui.isOpen ? ui.close : ui.open))());
    tablet.webEventReceived.connect((message) => ui.isOpen && ui.onMessage?.(parseOrNull(message) ?? message));
    tablet.screenChanged.connect((type, url) => {
        const wasOpen = ui.isOpen;
        Object.assign(ui, { isOpen: type === "Web", currentVisibleUrl: url });
        ui.buttonActive(ui.isOpen);
        if (ui.isOpen !== wasOpen) {
            (ui.isOpen ? ui.onOpened : ui.onClosed)?.();
        }
    });
}

/** Calls back with an error or the reply, which is parsed if it is JSON. */
function request(given, callback, passedOn) {
    const { uri, method = "GET", json, body, headers } = typeof given === "string" ? { uri: given } : given;
    const isQuery = method === "GET" && body;
    const query = isQuery ? Object.entries(body).map((pair) => pair.map(encodeURIComponent).join("=")).join("&") : "";
    const exchange = new XMLHttpRequest();
    exchange.open(method, isQuery ? `${uri}${uri.includes("?") ? "&" : "?"}${query}` : uri);
    Object.entries({ ...(json && { "Content-Type": "application/json" }), ...headers }).forEach((header) => exchange.setRequestHeader(...header));
    exchange.requestComplete.connect(() => {
        const { status, statusText, responseText } = exchange;
        if (status === 200) {
            callback(false, exchange.getResponseHeader("content-type")?.includes("json") ? parseOrNull(responseText) : responseText, passedOn);
        } else {
            callback(statusText || "the request has failed", { statusCode: status }, passedOn);
        }
    });
    exchange.send(isQuery ? null : json ? stringify(body) : body);
}

/** Every action is a button on the panel, whichever submenu it is in. None has a target. */
const contextMenu = once(() => {
    const CLICK_FUNC_CHANNEL = "org.overte.context-menu.click";
    const sets = new Map();
    const addButton = (name, key) => panelButton(() => {
        const { localClickFunc, remoteClickFunc } = sets.get(name).actions[key];
        Messages.sendMessage(CLICK_FUNC_CHANNEL, stringify({ func: remoteClickFunc ?? localClickFunc }), !remoteClickFunc);
    });
    const editActionSet = (name, actions) => {
        const buttons = sets.get(name)?.buttons ?? new Map();
        const keys = Object.keys(actions).filter((key) => actions[key].localClickFunc ?? actions[key].remoteClickFunc);
        sets.set(name, { actions, buttons });
        buttons.forEach((show, key) => keys.includes(key) || (show(), buttons.delete(key)));
        keys.forEach((key) => (buttons.get(key) ?? buttons.set(key, addButton(name, key)).get(key))(actions[key]));
    };
    return {
        CLICK_FUNC_CHANNEL, ROOT_SET: "_ROOT", SELF_SET: "_SELF", OBJECT_SET: "_OBJECT", AVATAR_SET: "_AVATAR",
        editActionSet,
        unregisterActionSet: (name) => editActionSet(name, []),
        registerActionSet: (name, actions, parent) =>
            ["_OBJECT", "_AVATAR"].includes(parent) ? void host("ignored", "an action on a target") : editActionSet(name, actions),
    };
});

builtInModules.set("appUi", () => AppUi).set("request", () => ({ request })).set("contextMenu", contextMenu);

/** From a wrist to where its hand grips. */
const getGrabPointSphereOffset = (control, isUnscaled) =>
    times([control === Controller.Standard.LeftHand ? -0.04 : 0.04, 0.13, 0.039], isUnscaled ? 1 : MyAvatar.scale);

builtInFiles.set("file:///~/system/libraries/controllers.js", {
    getGrabPointSphereOffset,
    getControllerWorldLocation(control, isAtGrip) {
        const wrist = visitorJoint(control === Controller.Standard.LeftHand ? "LeftHand" : "RightHand");
        const { position, rotation } = placeIn(wrist, { position: isAtGrip ? getGrabPointSphereOffset(control) : 0, rotation: toQuat() });
        return { position, translation: position, orientation: rotation, rotation, valid: Controller.getPoseValue(control).valid };
    },
});
