// What scripts expect of two modules that come with Overte's client.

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

builtInModules.set("appUi", () => AppUi).set("request", () => ({ request }));
