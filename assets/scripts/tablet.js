// The tablet. Its buttons are on the panel, and its screen is a Web entity that opens before the user.

/** Overte's screen is 480 by 706 pixels. */
const PAGE_PIXELS = { width: 480, height: 706 };
const PAGE_METRES_PER_PIXEL = 0.00065;
const PAGE_DISTANCE = 0.7;
const PAGE_BAR_HEIGHT = 0.035;
/** A page comes before the user again once their head has gone this far, in metres at life size. */
const PAGE_FOLLOW_DISTANCE = 1;
const PAGE_FOLLOW_INTERVAL = 300;
/** Before a wall, a page is nearer and smaller, down to this share. */
const PAGE_LEAST_SHARE = 0.4;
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

/** The properties that put a page and its bar before the user, `turn` radians to their left. */
function pagePlacement(width, height, turn) {
    const { head, scale } = visitor();
    const rotation = product(about(Y, turn), Quat.cancelOutRoll(head.rotation));
    const wall = findEntityOnRay({ origin: head.position, direction: forward(rotation) }, true, [], [], true, true);
    const room = wall.intersects ? 0.8 * wall.distance / (PAGE_DISTANCE * scale) : 1;
    const size = scale * Math.max(PAGE_LEAST_SHARE, Math.min(1, room));
    const dpi = Math.max(1, Math.round(INCH / (PAGE_METRES_PER_PIXEL * size)));
    const [metres, barHeight] = [INCH / dpi, PAGE_BAR_HEIGHT * size];
    return {
        head,
        scale,
        page: { dpi, rotation, position: add(head.position, times(forward(rotation), PAGE_DISTANCE * size)), dimensions: [width * metres, height * metres, 0.01] },
        bar: {
            lineHeight: 0.7 * barHeight, topMargin: 0.15 * barHeight, localRotation: toQuat(),
            localPosition: [0, (height * metres + barHeight) / 2, 0], dimensions: [width * metres, barHeight, 0.01],
        },
    };
}

/** Of each open page, so that no two of a script's are in one place. */
const pageSlots = new Set();

/** A page before the user, with a bar above it that closes it. */
function openPage({ url, script, title, width, height, onMessage, onClose }) {
    const slot = [...Array(pageSlots.size + 1).keys()].find((free) => !pageSlots.has(free));
    const turn = Math.ceil(slot / 2) * (slot % 2 ? -0.6 : 0.6);
    pageSlots.add(slot);
    let placed = pagePlacement(width, height, turn);
    const common = { collisionless: true, canCastShadow: false, grab: { grabbable: false } };
    const id = Entities.addEntity({ ...common, ...placed.page, type: "Web", name: "Tablet", sourceUrl: url, scriptURL: script ?? "", maxFPS: 30 }, "local");
    const bar = Entities.addEntity({ ...common, ...placed.bar, type: "Text", text: `Close ${title ?? ""}`.trim(), unlit: true, alignment: "center", parentID: id }, "local");
    const follower = Script.setInterval(() => {
        const { head, scale } = visitor();
        if (scale !== placed.scale || length(subtract(head.position, placed.head.position)) > PAGE_FOLLOW_DISTANCE * scale) {
            placed = pagePlacement(width, height, turn);
            Entities.editEntity(id, placed.page);
            Entities.editEntity(bar, placed.bar);
        }
    }, PAGE_FOLLOW_INTERVAL);
    const hear = (sender, message) => sender === id && onMessage(message);
    Entities.webEventReceived.connect(hear);
    Script.addEventHandler(bar, "clickReleaseOnEntity", onClose);
    return {
        id,
        remove() {
            pageSlots.delete(slot);
            Script.clearInterval(follower);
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
    const given = typeof first === "string" ? { title: first, source: rest[0], width: rest[1], height: rest[2] } : first;
    const options = { title: given?.title, url: given?.source ?? "about:blank", width: given?.width || PAGE_PIXELS.width, height: given?.height || PAGE_PIXELS.height };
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
