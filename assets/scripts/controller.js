// The hands' triggers, grips and sticks, the mouse and the keys. A standard control's number is its place in the list, from 1.

const CONTROLS = {
    LT: [0, 0], LTClick: [0, 0], LeftGrip: [0, 1], LX: [0, 2], LY: [0, 3],
    RT: [1, 0], RTClick: [1, 0], RightGrip: [1, 1], RX: [1, 2], RY: [1, 3],
};
const POSES = { LeftHand: () => visitor().hands[0], RightHand: () => visitor().hands[1], Head: () => visitor().head };
const BUTTONS = { LS: [0, 4], RS: [1, 4], LeftPrimaryThumb: [0, 5], RightPrimaryThumb: [1, 5], X: [0, 5], A: [1, 5] };
/** Stardust tells of none of these, so they stay at 0, as on a controller that lacks them. */
const ABSENT_CONTROLS = "LB RB B Y DU DD DL DR Start Back LeftSecondaryThumb RightSecondaryThumb LSTouch RSTouch Hips".split(" ");
const CONTROL_NAMES = [null, ...Object.keys(CONTROLS), ...Object.keys(POSES), ...Object.keys(BUTTONS), ...ABSENT_CONTROLS];

// What the user's steering does, by Overte's numbers.
const ACTIONS = { TranslateX: 0, TranslateY: 1, TranslateZ: 2, Up: 50, VERTICAL_UP: 50 };
const actionValue = (number) => host("action", number) ?? 0;

/** By Linux's code: the key's name in events, its name as a control, and Qt's code. */
const NAMED_KEYS = new Map([
    [1, "ESC", "Esc", 0x00], [15, "TAB", "Tab", 0x01], [14, "BACKSPACE", "Backspace", 0x03], [28, "\r", "Return", 0x04], [96, "\r", "Enter", 0x05],
    [111, "DELETE", "Delete", 0x07], [102, "HOME", "Home", 0x10], [107, "END", "End", 0x11], [105, "LEFT", "Left", 0x12], [103, "UP", "Up", 0x13],
    [106, "RIGHT", "Right", 0x14], [108, "DOWN", "Down", 0x15], [104, "PAGE UP", "PgUp", 0x16], [109, "PAGE DOWN", "PgDown", 0x17],
    [42, "SHIFT", "Shift", 0x20], [54, "SHIFT", "Shift", 0x20], [29, "CONTROL", "Control", 0x21], [97, "CONTROL", "Control", 0x21], [56, "ALT", "Alt", 0x23],
    ...[59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 87, 88].map((code, index) => [code, `F${index + 1}`, `F${index + 1}`, 0x30 + index]),
].map(([code, text, control, key]) => [code, { text, control, key: 0x1000000 + key }]));
const MOUSE_BUTTONS = ["Left", "Right", "Middle"];
const KEY_CONTROLS = [
    ...new Set([..."ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", "Space", ...[...NAMED_KEYS.values()].map(({ control }) => control)]),
    ...MOUSE_BUTTONS.map((name) => `${name}MouseButton`),
];
const [FIRST_KEY, FIRST_ACTION] = [1000, 2000];
const keysDown = new Set();

function controlValue(number, { hands, mouse } = host("controls")) {
    if (number >= FIRST_ACTION) {
        return actionValue(number - FIRST_ACTION);
    }
    if (number >= FIRST_KEY) {
        followKeys();
        const name = KEY_CONTROLS[number - FIRST_KEY];
        return Number(keysDown.has(name) || Boolean(mouse?.buttons[MOUSE_BUTTONS.indexOf(name?.replace("MouseButton", ""))]));
    }
    const [side, control] = CONTROLS[CONTROL_NAMES[number]] ?? BUTTONS[CONTROL_NAMES[number]] ?? [];
    return hands[side]?.[control] ?? 0;
}

/** After any control has changed. */
const controlsChanged = signal(undefined, () => (followControls(), followKeys()));

const followKeys = once(() => signal("Controller.key").connect(({ code, character, isDown, ...modifiers }) => {
    const upper = character?.toUpperCase() ?? "";
    const typed = character === " " ? { text: "SPACE", control: "Space", key: 32 } : { text: character ?? "", control: upper, key: upper.codePointAt(0) ?? 0 };
    const { text, control, key } = NAMED_KEYS.get(code) ?? typed;
    keysDown[isDown ? "add" : "delete"](control);
    Controller[isDown ? "keyPressEvent" : "keyReleaseEvent"]({ key, text, isKeypad: false, isMeta: false, ...modifiers });
    controlsChanged();
}));

function tellOfMouse(before, { direction, buttons, wheel }) {
    const [isLeftButton, isRightButton, isMiddleButton] = buttons;
    const [isShifted, isControl, isAlt] = ["Shift", "Control", "Alt"].map((name) => keysDown.has(name));
    const event = { ...onScreen(direction), button: "NONE", isLeftButton, isRightButton, isMiddleButton, isShifted, isControl, isAlt, isMeta: false };
    if (before && length(subtract(before.direction, direction)) > 0) {
        Controller.mouseMoveEvent(event);
    }
    MOUSE_BUTTONS.forEach((name, index) => {
        if (buttons[index] !== Boolean(before?.buttons[index])) {
            Controller[buttons[index] ? "mousePressEvent" : "mouseReleaseEvent"]({ ...event, button: name.toUpperCase(), [`is${name}Button`]: true });
        }
    });
    if (wheel !== 0 && wheel !== before?.wheel) {
        Controller.wheelEvent({ ...event, delta: 120 * wheel, orientation: "VERTICAL" });
    }
}

const followControls = once(() => signal("Controller.changed").connect((before, after) => {
    CONTROL_NAMES.forEach((_, number) => {
        if (controlValue(number, before) !== controlValue(number, after)) {
            Controller.inputEvent(number, controlValue(number, after));
        }
    });
    if (after.mouse) {
        tellOfMouse(before.mouse, after.mouse);
    }
    controlsChanged();
}));

const numbered = (names, first) => Object.fromEntries(names.map((name, index) => [name, first + index]));
const keyboardControls = once(() => numbered(KEY_CONTROLS, FIRST_KEY));
const standardControls = once(() => reporting("Controller.Standard", numbered(CONTROL_NAMES.slice(1), 1)));
const actionControls = once(() => reporting("Controller.Actions", Object.fromEntries(Object.entries(ACTIONS).map(([name, number]) => [name, FIRST_ACTION + number]))));

const Controller = provide("Controller", {
    ...signalsOf("Controller", "actionEvent hardwareChanged"),
    ...ownSignals("keyPressEvent keyReleaseEvent", followKeys),
    ...ownSignals("inputEvent mousePressEvent mouseReleaseEvent mouseMoveEvent wheelEvent", () => (followControls(), followKeys())),
    findAction: (name) => (Object.hasOwn(ACTIONS, name) ? ACTIONS[name] : -1),
    getActionNames: () => Object.keys(ACTIONS),
    getActionValue: actionValue,
    get Standard() { return standardControls(); },
    get Actions() { return actionControls(); },
    get Hardware() { return { Keyboard: keyboardControls() }; },
    getDeviceNames: () => ["Standard", "Actions", "Keyboard"],
    getViewportDimensions: () => ({ ...VIEWPORT }),
    getValue: (number) => controlValue(number),
    /** Relative to the avatar. A hand's is that of its wrist, with the fingers along +Y. */
    getPoseValue(number) {
        const [pose, { body }] = [POSES[CONTROL_NAMES[number]]?.(), visitor()];
        const { position, rotation } = pose && CONTROL_NAMES[number] !== "Head" ? inVisitorsFrame(CONTROL_NAMES[number]) : relativeTo(body, pose ?? body);
        return { valid: Boolean(pose), translation: position, rotation };
    },
});

// A drive key along Z is positive ahead, where the action is positive behind.
provide("DriveKeys", { TRANSLATE_X: 0, TRANSLATE_Y: 1, TRANSLATE_Z: 2, YAW: 3, STEP_TRANSLATE_X: 4, STEP_TRANSLATE_Y: 5, STEP_TRANSLATE_Z: 6, STEP_YAW: 7, PITCH: 8, ZOOM: 9 });
extend(MyAvatar, { getRawDriveKey: (key) => (key === ACTIONS.TranslateZ ? 0 - actionValue(key) : actionValue(key)) });
