// The visitor, the other people, messages, settings and travel.

const visitor = () => host("visitor");
const SELF_ID = "{00000000-0000-0000-0000-000000000001}";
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

/** An untracked hand hangs by the hips. */
const hand = (side) => visitor().hands[side] ?? visitor().body;
const JOINTS = { Hips: () => visitor().body, Head: () => visitor().head, LeftHand: () => hand(0), RightHand: () => hand(1) };
const PSEUDO_JOINTS = new Map(Object.entries({
    _CAMERA_MATRIX: 65529, _CAMERA_RELATIVE_CONTROLLER_LEFTHAND: 65530, _CAMERA_RELATIVE_CONTROLLER_RIGHTHAND: 65531,
    _CONTROLLER_LEFTHAND: 65532, _CONTROLLER_RIGHTHAND: 65533,
}));
const joint = (name) => (JOINTS[Object.keys(JOINTS)[name] ?? name] ?? JOINTS.Hips)();

// Here the user is never away, and the display and the place stay as they are while a script lives, so their signals never come.
const MyAvatar = provide("MyAvatar", {
    ...signalsOf("MyAvatar", "scaleChanged sensorToWorldScaleChanged skeletonModelURLChanged wentAway wentActive onLoadComplete"),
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
    get bodyYaw() { return Math.atan2(-forward(MyAvatar.orientation).x, -forward(MyAvatar.orientation).z) / RADIANS; },
    goToLocation: (position, turns, orientation) => moveTo(position, turns ? orientation : MyAvatar.orientation),
    goToFeetLocation: (feet, turns, orientation) => putVisitor("teleport", feet, 0, turns ? orientation : MyAvatar.orientation),
    getHeadPosition: () => visitor().head.position,
    getEyePosition: () => visitor().head.position,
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
    get jointNames() { return Object.keys(JOINTS); },
    getJointNames: () => Object.keys(JOINTS),
    getJointIndex: (name) => PSEUDO_JOINTS.get(name) ?? Object.keys(JOINTS).indexOf(name),
    getJointPosition: (name) => joint(name).position,
    getAbsoluteDefaultJointTranslationInObjectFrame: (index) => toVec(above(Object.keys(JOINTS)[index] === "Head" ? EYE_HEIGHT - HIPS_HEIGHT : 0)),
    getDominantHand: () => "right",
    isFlying: () => visitor().stance === "flying",
    isInAir: () => ["flying", "falling"].includes(visitor().stance),
});

provide("Camera", {
    mode: "first person",
    get position() { return visitor().head.position; },
    get orientation() { return visitor().head.rotation; },
    get rotation() { return visitor().head.rotation; },
    getPosition: () => visitor().head.position,
    getOrientation: () => visitor().head.rotation,
});

provide("HMD", {
    ...signalsOf("HMD", "displayModeChanged"),
    // A name asks for one of Overte's display plugins.
    isHMDAvailable: (name) => !name,
    active: true,
    mounted: true,
    get position() { return visitor().head.position; },
    get orientation() { return visitor().head.rotation; },
});

const others = () => host("people");

/** As in Overte, the visitor is listed as null. */
const AvatarList = provide("AvatarList", {
    ...signalsOf("AvatarList", "avatarAddedEvent avatarRemovedEvent"),
    getAvatarIdentifiers: () => [null, ...others().map((person) => person.sessionUUID)],
    getAvatar: (id) => (id === null || id === visitor().id ? MyAvatar : others().find((person) => person.sessionUUID === id) ?? {}),
    getAvatarsInRange: (centre, range) =>
        [MyAvatar, ...others()].filter((person) => length(subtract(person.position, centre)) <= range).map((person) => person.sessionUUID),
    isAvatarInRange: (centre, range) => AvatarList.getAvatarsInRange(centre, range).length > 0,
});
globalThis.AvatarManager = AvatarList;

const dataReceived = signal();
signal("Messages.bytes").connect((channel, bytes, ...rest) => dataReceived(channel, Uint8Array.from(bytes).buffer, ...rest));

provide("Messages", {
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
    ...signalsOf("location", "hostChanged"),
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

const announce = (text) => void host("announce", String(text).slice(0, 200));
provide("Window", Object.defineProperty({ ...signalsOf("Window", "domainChanged"), displayAnnouncement: announce, alert: announce }, "location", placeProperty));

// A script learns nothing of the login.
globalThis.Account = provide("AccountServices", { username: "Unknown user", loggedIn: false, isLoggedIn: () => false });
