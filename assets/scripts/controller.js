// The hands' triggers, grips and sticks. A control's number is its place in this list, from 1.

const CONTROLS = {
    LT: [0, 0], LTClick: [0, 0], LeftGrip: [0, 1], LX: [0, 2], LY: [0, 3],
    RT: [1, 0], RTClick: [1, 0], RightGrip: [1, 1], RX: [1, 2], RY: [1, 3],
};
const POSES = { LeftHand: () => visitor().hands[0], RightHand: () => visitor().hands[1], Head: () => visitor().head };
const CONTROL_NAMES = [null, ...Object.keys(CONTROLS), ...Object.keys(POSES)];

// What the user's steering does, by Overte's numbers.
const ACTIONS = { TranslateX: 0, TranslateY: 1, TranslateZ: 2, Up: 50, VERTICAL_UP: 50 };
const actionValue = (number) => host("action", number) ?? 0;

const Controller = provide("Controller", {
    ...signalsOf("Controller", "actionEvent"),
    findAction: (name) => (Object.hasOwn(ACTIONS, name) ? ACTIONS[name] : -1),
    getActionNames: () => Object.keys(ACTIONS),
    getActionValue: actionValue,
    Standard: Object.fromEntries(CONTROL_NAMES.map((name, number) => [name, number]).slice(1)),
    Hardware: {},
    getValue(number) {
        const [side, control] = CONTROLS[CONTROL_NAMES[number]] ?? [];
        return host("controls")[side]?.[control] ?? 0;
    },
    /** Relative to the avatar. */
    getPoseValue(number) {
        const [pose, { body }] = [POSES[CONTROL_NAMES[number]]?.(), visitor()];
        const [{ position, rotation }, back] = [pose ?? body, inverse(body.rotation)];
        return { valid: Boolean(pose), translation: rotate(back, subtract(position, body.position)), rotation: product(back, rotation) };
    },
    // Stardust gives a client no way to shake a controller. Overte answers so when there is none.
    triggerHapticPulse: () => false,
    triggerShortHapticPulse: () => false,
});

// A drive key along Z is positive ahead, where the action is positive behind.
provide("DriveKeys", { TRANSLATE_X: 0, TRANSLATE_Y: 1, TRANSLATE_Z: 2 });
MyAvatar.getRawDriveKey = (key) => (key === ACTIONS.TranslateZ ? 0 - actionValue(key) : actionValue(key));
