// The visitor and their camera, messages, settings and travel.

const visitorFields = new Proxy({}, { get: (_, field) => host("visitor", field) });
const visitor = () => visitorFields;
const isVisitor = (id) => toID(id) === SELF_ID || toID(id) === visitor().id;
/** From the feet, at the avatar's size. */
const above = (height) => [0, height * visitor().scale, 0];
const HIPS_HEIGHT = 0.95;
const EYE_HEIGHT = 1.6;
const resize = (scale) => void host("resize", Number(scale));
const offerAvatar = (url) => void host("offerAvatar", String(url ?? ""));
const setCollisions = (areOn) => void host("collisions", Boolean(areOn));

/** A sum that has gone wrong must not send the visitor to the origin. */
function putVisitor(call, position, depth, orientation) {
    if (Object.values(position ?? {}).some((part) => typeof part === "number" && !Number.isFinite(part))) {
        print("The visitor is not moved: the position is not a finite number");
    } else {
        host(call, subtract(position, above(depth)), toQuat(orientation));
    }
}

function moveTo(position, orientation) {
    putVisitor("teleport", position, HIPS_HEIGHT, orientation);
}

const headAngles = () => toEuler(relativeTo(visitor().body, visitor().head).rotation);
/** An untracked hand hangs by the hips. */
const hand = (side) => visitor().hands[side] ?? visitor().body;

// Here the user is never away, and their hand, display and camera stay as they are, so the signals of those never come.
const MyAvatar = provide("MyAvatar", {
    ...signalsOf("MyAvatar", "scaleChanged sensorToWorldScaleChanged skeletonModelURLChanged wentAway wentActive onLoadComplete skeletonChanged sessionUUIDChanged dominantHandChanged"),
    SELF_ID,
    get scale() { return visitor().scale; },
    set scale(scale) { resize(scale); },
    get sensorToWorldScale() { return visitor().scale; },
    get sessionUUID() { return visitor().id; },
    get displayName() { return visitor().name; },
    get sessionDisplayName() { return visitor().name; },
    get skeletonModelURL() { return visitor().avatar; },
    set skeletonModelURL(url) { offerAvatar(url); },
    setSkeletonModelURL: offerAvatar,
    useFullAvatarURL: offerAvatar,
    getFullAvatarURLFromPreferences: () => visitor().avatar,
    get position() { return visitor().body.position; },
    set position(position) { moveTo(position, MyAvatar.orientation); },
    get orientation() { return visitor().body.rotation; },
    set orientation(orientation) { moveTo(MyAvatar.position, orientation); },
    get feetPosition() { return subtract(MyAvatar.position, above(HIPS_HEIGHT)); },
    get velocity() { return visitor().velocity; },
    set velocity(velocity) { host("push", toVec(velocity)); },
    get collisionsEnabled() { return visitor().hasCollisions; },
    set collisionsEnabled(areOn) { setCollisions(areOn); },
    getCollisionsEnabled: () => visitor().hasCollisions,
    setCollisionsEnabled: setCollisions,
    getGravity: () => visitor().gravity,
    setGravity: (gravity) => void host("gravity", Number(gravity)),
    beginSit: (position, rotation) => putVisitor("sit", position, 0, rotation),
    endSit: (position, rotation) => putVisitor("standUp", position, HIPS_HEIGHT, rotation),
    isSeated: () => visitor().stance === "sitting",
    get headOrientation() { return visitor().head.rotation; },
    get headYaw() { return headAngles().y; },
    get headPitch() { return headAngles().x; },
    get headRoll() { return headAngles().z; },
    // The visitor stays upright, and turns only in steps.
    bodyPitch: 0,
    bodyRoll: 0,
    get angularVelocity() { return toVec(0); },
    set bodyYaw(degrees) { moveTo(MyAvatar.position, about(Y, degrees * RADIANS)); },
    get bodyYaw() { return Math.atan2(-forward(MyAvatar.orientation).x, -forward(MyAvatar.orientation).z) / RADIANS; },
    goToLocation: (position, turns, orientation) => moveTo(position, turns ? orientation : MyAvatar.orientation),
    goToFeetLocation: (feet, turns, orientation) => putVisitor("teleport", feet, 0, turns ? orientation : MyAvatar.orientation),
    getHeadPosition: () => visitor().head.position,
    getEyePosition: () => visitor().head.position,
    getDefaultEyePosition: () => add(MyAvatar.feetPosition, above(EYE_HEIGHT)),
    getWorldFeetPosition: () => MyAvatar.feetPosition,
    getEyeHeight: () => visitor().head.position.y - MyAvatar.feetPosition.y,
    getHeight: () => MyAvatar.getEyeHeight() + 0.11 * MyAvatar.scale,
    getAvatarScale: () => visitor().scale,
    setAvatarScale: resize,
    getSensorToWorldScale: () => visitor().scale,
    resetSize: () => resize(1),
    getDomainMinScale: () => visitor().scales[0],
    getDomainMaxScale: () => visitor().scales[1],
    getLeftPalmPosition: () => hand(0).position,
    getRightPalmPosition: () => hand(1).position,
    getLeftPalmRotation: () => hand(0).rotation,
    getRightPalmRotation: () => hand(1).rotation,
    getLeftHandPose: () => Controller.getPoseValue(Controller.Standard.LeftHand),
    getRightHandPose: () => Controller.getPoseValue(Controller.Standard.RightHand),
    getLeftHandPosition: () => MyAvatar.getLeftHandPose().translation,
    getRightHandPosition: () => MyAvatar.getRightHandPose().translation,
    getLeftHandRotation: () => MyAvatar.getLeftHandPose().rotation,
    getRightHandRotation: () => MyAvatar.getRightHandPose().rotation,
    getAvatarEntitiesVariant: () => host("worn").map((id) => ({ id, properties: propertiesOf(id) })),
    getParentID: () => null,
    getDominantHand: () => "right",
    isFlying: () => visitor().stance === "flying",
    isInAir: () => ["flying", "falling"].includes(visitor().stance),
});

/** No compositor tells its size, so positions on the screen are those of a made-up window. */
const VIEWPORT = { x: 1280, y: 720 };
const FOCAL_PIXELS = VIEWPORT.y / 2 / Math.tan(22.5 * RADIANS);

function onScreen(direction) {
    const { x, y, z } = rotate(inverse(visitor().head.rotation), direction);
    const scale = FOCAL_PIXELS / Math.max(-z, 0.001);
    return { x: Math.round(VIEWPORT.x / 2 + x * scale), y: Math.round(VIEWPORT.y / 2 - y * scale) };
}

const Camera = provide("Camera", {
    ...ownSignals("modeUpdated"),
    get mode() { return "first person"; },
    set mode(mode) { Camera.setModeString(mode); },
    getModeString: () => Camera.mode,
    setModeString: (mode) => void (String(mode).startsWith("first person") || host("ignored", "Camera.mode")),
    cameraEntity: null,
    getCameraEntity: () => null,
    captureMouse: false,
    get position() { return visitor().head.position; },
    get orientation() { return visitor().head.rotation; },
    get rotation() { return visitor().head.rotation; },
    getPosition: () => visitor().head.position,
    getOrientation: () => visitor().head.rotation,
    computePickRay: (x, y) => ({
        origin: visitor().head.position,
        direction: rotate(visitor().head.rotation, normalize([x - VIEWPORT.x / 2, VIEWPORT.y / 2 - y, -FOCAL_PIXELS])),
    }),
});

const HMD = provide("HMD", {
    ...signalsOf("HMD", "displayModeChanged"),
    // A name asks for one of Overte's display plugins.
    isHMDAvailable: (name) => !name,
    isHandControllerAvailable: (name) => !name && visitor().hands.some(Boolean),
    active: true,
    mounted: true,
    get position() { return visitor().head.position; },
    get orientation() { return visitor().head.rotation; },
});

const dataReceived = signal(undefined, once(() =>
    signal("Messages.bytes").connect((channel, bytes, ...rest) => dataReceived(channel, Uint8Array.from(bytes).buffer, ...rest))));

const Messages = provide("Messages", {
    ...signalsOf("Messages", "messageReceived"),
    dataReceived,
    subscribe: (channel) => void host("subscribe", String(channel), true),
    unsubscribe: (channel) => void host("subscribe", String(channel), false),
    sendMessage: (channel, text, staysHere) => void host("send", String(channel), String(text), Boolean(staysHere)),
    sendLocalMessage: (channel, text) => void host("send", String(channel), String(text), true),
    sendData: (channel, data, staysHere) => void host("send", String(channel), [...new Uint8Array(data.buffer ?? data)], Boolean(staysHere)),
});

provide("Settings", {
    getValue: (key, otherwise = "") => host("setting", String(key)) ?? otherwise,
    setValue: (key, value) => void host("store", String(key), value ?? null),
});

const travel = (address) => void host("travel", String(address));
const place = provide("location", {
    ...signalsOf("location", "hostChanged possibleDomainChangeRequired possibleDomainChangeRequiredViaICEForID"),
    get href() { return visitor().href; },
    get hostname() { return visitor().hostname; },
    get placename() { return visitor().hostname; },
    get protocol() { return visitor().href.split(":")[0]; },
    get pathname() { return `/${[MyAvatar.position, MyAvatar.orientation].map((part) => Object.values(part)).join("/")}`; },
    get isConnected() { return !visitor().isServerless; },
    handleLookupString: travel,
    goToViewpointForPath: travel,
    canGoBack: () => true,
    goBack: () => void host("travel", null),
    toString: () => visitor().href,
});
const placeProperty = { get: () => place, set: travel, configurable: true };
Object.defineProperty(globalThis, "location", placeProperty);
globalThis.AddressManager = place;

provide("LocationBookmarks", { getHomeLocationAddress: () => visitor().home });

// A script learns nothing of the login.
globalThis.Account = provide("AccountServices", { ...ownSignals("loggedInChanged myUsernameChanged"), username: "Unknown user", loggedIn: false, isLoggedIn: () => false });
