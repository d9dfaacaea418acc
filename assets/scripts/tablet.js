// The tablet. Its buttons are on the panel, and its screen is a Web entity that opens before the user.

/** Overte's screen is 480 by 706 pixels. */
const PAGE_PIXELS = { width: 480, height: 706 };
const PAGE_METRES_PER_PIXEL = 0.00065;
const PAGE_DISTANCE = 0.7;
const PAGE_BAR_HEIGHT = 0.035;
const INCH = 0.0254;
/** Tells the other scripts to close their pages, as there is one tablet. */
const TABLET_CHANNEL = "org.stardustxr.Planetfall.tablet";
const panelButtons = new Map();
const followPresses = once(() => signal("Tablet.pressed").connect((id) => panelButtons.get(id)?.()));

/** Gives a function that changes the button, or with nothing takes it away. */
function panelButton(onPress) {
    const id = host("newID");
    panelButtons.set(id, onPress);
    followPresses();
    return (look) => {
        host("button", id, look ? { text: String(look.text), isActive: Boolean(look.isActive), closesPanel: Boolean(look.closesPanel) } : null);
        return look ?? panelButtons.delete(id);
    };
}

/** A page before the user, with a bar above it that closes it. */
function openPage({ url, script, width, height, onMessage, onClose }) {
    const { head, scale } = visitor();
    const rotation = Quat.cancelOutRoll(head.rotation);
    const metres = PAGE_METRES_PER_PIXEL * scale;
    const common = { collisionless: true, canCastShadow: false, grab: { grabbable: false } };
    const id = Entities.addEntity({
        ...common, type: "Web", name: "Tablet", sourceUrl: url, scriptURL: script ?? "", dpi: INCH / metres, maxFPS: 30, rotation,
        position: add(head.position, times(forward(rotation), PAGE_DISTANCE * scale)), dimensions: [width * metres, height * metres, 0.01],
    }, "local");
    const barHeight = PAGE_BAR_HEIGHT * scale;
    const bar = Entities.addEntity({
        ...common, type: "Text", text: "Close", unlit: true, alignment: "center", lineHeight: 0.7 * barHeight, topMargin: 0.15 * barHeight, parentID: id,
        localPosition: [0, (height * metres + barHeight) / 2, 0], localRotation: toQuat(), dimensions: [width * metres, barHeight, 0.01],
    }, "local");
    const hear = (sender, message) => sender === id && onMessage(message);
    Entities.webEventReceived.connect(hear);
    Script.addEventHandler(bar, "clickReleaseOnEntity", onClose);
    return {
        id,
        remove() {
            Entities.webEventReceived.disconnect(hear);
            Script.removeEventHandler(bar, "clickReleaseOnEntity", onClose);
            Entities.deleteEntity(id);
        },
    };
}

let tabletPage = null;

function closeTablet() {
    if (tabletPage) {
        tabletPage.remove();
        tabletPage = null;
        systemTablet().screenChanged("Home", "");
        systemTablet().tabletShownChanged();
    }
}

const followOtherPages = once(() => {
    Messages.messageReceived.connect((channel, owner, _sender, isLocal) => channel === TABLET_CHANNEL && isLocal && owner !== ownID && closeTablet());
    Window.domainChanged.connect(closeTablet);
});

function gotoWebScreen(address, script) {
    const [url, tablet] = [String(address), systemTablet()];
    if (tabletPage) {
        Entities.editEntity(tabletPage.id, { sourceUrl: url, scriptURL: script ?? "" });
    } else {
        followOtherPages();
        Messages.sendLocalMessage(TABLET_CHANNEL, ownID);
        tabletPage = openPage({ url, script, ...PAGE_PIXELS, onMessage: tablet.webEventReceived, onClose: closeTablet });
        tablet.tabletShownChanged();
    }
    tabletPage.url = url;
    tablet.screenChanged("Web", url);
}

const buttonRemovers = new WeakMap();

function addTabletButton(given) {
    let properties = { text: "", isActive: false, ...given };
    const button = {
        ...ownSignals("clicked propertiesChanged"),
        getProperties: () => ({ ...properties }),
        editProperties(changes) {
            properties = { ...properties, ...changes };
            draw();
            button.propertiesChanged();
        },
    };
    const show = panelButton(button.clicked);
    const draw = () => buttonRemovers.has(button) && show({ ...properties, closesPanel: true, text: (properties.isActive && properties.activeText) || properties.text || "App" });
    buttonRemovers.set(button, show);
    draw();
    return button;
}

const systemTablet = once(() => reporting("tablet", {
    ...ownSignals("screenChanged webEventReceived tabletShownChanged toolbarModeChanged"),
    name: "com.highfidelity.interface.tablet.system",
    toolbarMode: false,
    landscape: false,
    get tabletShown() { return tabletPage !== null; },
    addButton: addTabletButton,
    removeButton(button) {
        buttonRemovers.get(button)?.();
        buttonRemovers.delete(button);
    },
    gotoWebScreen,
    loadWebScreenOnTop: gotoWebScreen,
    gotoHomeScreen: closeTablet,
    onHomeScreen: () => tabletPage === null,
    isPathLoaded: (url) => tabletPage?.url === url,
    emitScriptEvent: (message) => void (tabletPage && Entities.emitScriptEvent(tabletPage.id, message)),
}));

provide("Tablet", { getTablet: () => systemTablet() });
extend(HMD, {
    get tabletID() { return tabletPage?.id ?? null; },
    get tabletScreenID() { return tabletPage?.id ?? null; },
    get showTablet() { return tabletPage !== null; },
    homeButtonID: null,
    closeTablet,
    // With no page there is nothing to open, since the home screen is the panel's.
    openTablet: () => void (tabletPage ?? host("ignored", "HMD.openTablet")),
});

/** A window of its own is a page like the tablet's. */
globalThis.OverlayWebWindow = function (first, ...rest) {
    const given = typeof first === "string" ? { source: rest[0], width: rest[1], height: rest[2] } : first;
    const options = { url: given?.source ?? "about:blank", width: given?.width || PAGE_PIXELS.width, height: given?.height || PAGE_PIXELS.height };
    let page = null;
    const reopen = (changes) => {
        Object.assign(options, changes);
        if (page) {
            page.remove();
            page = openPage(options);
        }
    };
    const window = reporting("OverlayWebWindow", {
        ...ownSignals("webEventReceived closed visibleChanged"),
        get visible() { return page !== null; },
        set visible(isShown) { window.setVisible(isShown); },
        isVisible: () => page !== null,
        setVisible(isShown) {
            if (Boolean(isShown) !== window.visible) {
                page = isShown ? openPage(options) : (page.remove(), null);
                window.visibleChanged();
            }
        },
        setURL: (url) => reopen({ url }),
        setScriptURL: (script) => reopen({ script }),
        setSize: (width, height) => reopen({ width: width.x ?? width, height: width.y ?? height }),
        raise: () => reopen({}),
        close: () => (window.setVisible(false), window.closed()),
        emitScriptEvent: (message) => void (page && Entities.emitScriptEvent(page.id, message)),
    });
    Object.assign(options, { onMessage: window.webEventReceived, onClose: window.close });
    window.setVisible(given?.visible ?? true);
    return window;
};
