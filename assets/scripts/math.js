// Vec3, Quat, Mat4 and Uuid. Angles are in degrees unless a name says otherwise, or Overte has it otherwise.

const RADIANS = Math.PI / 180;
const vec = (x, y, z) => ({ x, y, z });
const finite = (number) => Number(number) || 0;

/** Overte takes a number, an array, a colour or a vector with parts missing. */
function toVec(value) {
    if (typeof value === "number") {
        return vec(value, value, value);
    }
    const part = (...keys) => finite(keys.map((key) => value?.[key]).find((found) => found !== undefined));
    return vec(part("x", 0, "r", "red"), part("y", 1, "g", "green"), part("z", 2, "b", "blue"));
}

const unit = ({ x, y, z, w }) => {
    const length = Math.hypot(x, y, z, w);
    return length > 0 ? { x: x / length, y: y / length, z: z / length, w: w / length } : { x: 0, y: 0, z: 0, w: 1 };
};
const toQuat = (value) => unit({ x: finite(value?.x), y: finite(value?.y), z: finite(value?.z), w: finite(value?.w) });

function combine(first, second, how) {
    const [a, b] = [toVec(first), toVec(second)];
    return vec(how(a.x, b.x), how(a.y, b.y), how(a.z, b.z));
}

const add = (a, b) => combine(a, b, (p, q) => p + q);
const subtract = (a, b) => combine(a, b, (p, q) => p - q);
const times = (a, b) => combine(a, b, (p, q) => p * q);
const dot = (a, b) => Object.values(times(a, b)).reduce((sum, part) => sum + part);
const length = (a) => Math.sqrt(dot(a, a));
const normalize = (a) => times(a, 1 / length(a));
const clampUnit = (number) => Math.max(-1, Math.min(1, number));
const angleBetween = (a, b) => Math.acos(clampUnit(dot(normalize(a), normalize(b))));

function cross(first, second) {
    const [a, b] = [toVec(first), toVec(second)];
    return vec(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

function rotate(rotation, point) {
    const q = toQuat(rotation);
    const twice = times(cross(q, point), 2);
    return add(add(point, times(twice, q.w)), cross(q, twice));
}

const [X, Y, Z] = [vec(1, 0, 0), vec(0, 1, 0), vec(0, 0, 1)];

/** Each read gives a new copy, since scripts change what they are given. */
function withConstants(members, constants) {
    for (const [name, value] of Object.entries(constants)) {
        Object.defineProperty(members, name, { get: () => ({ ...value }), enumerable: true });
    }
    return members;
}

provide("Vec3", withConstants({
    sum: add, subtract, multiply: times, multiplyVbyV: times, multiplyQbyV: rotate, dot, cross, length, normalize,
    getAngle: angleBetween,
    distance: (a, b) => length(subtract(a, b)),
    mix: (a, b, share) => combine(a, b, (p, q) => p + (q - p) * share),
    equal: (a, b) => length(subtract(a, b)) === 0,
    withinEpsilon: (a, b, epsilon) => length(subtract(a, b)) <= epsilon,
    reflect: (a, normal) => subtract(a, times(normal, 2 * dot(a, normal))),
    orientedAngle: (a, b, reference) => (angleBetween(a, b) / RADIANS) * (dot(reference, cross(a, b)) < 0 ? -1 : 1),
    toPolar(point) {
        const { x, y, z } = toVec(point);
        const radius = length(point);
        return radius > 0 ? vec(-Math.asin(y / radius), Math.atan2(x, z), radius) : vec(0, 0, 0);
    },
    fromPolar(polar, azimuth) {
        const { x, y, z } = azimuth === undefined ? toVec(polar) : vec(polar, azimuth, 1);
        return times(vec(Math.cos(x) * Math.sin(y), -Math.sin(x), Math.cos(x) * Math.cos(y)), z);
    },
    print: (label, a) => print(label, stringify(a)),
}, {
    UNIT_X: X, UNIT_Y: Y, UNIT_Z: Z, UNIT_NEG_X: vec(-1, 0, 0), UNIT_NEG_Y: vec(0, -1, 0), UNIT_NEG_Z: vec(0, 0, -1),
    UNIT_XY: normalize([1, 1, 0]), UNIT_XZ: normalize([1, 0, 1]), UNIT_YZ: normalize([0, 1, 1]), UNIT_XYZ: normalize(1),
    ZERO: toVec(0), ONE: toVec(1), TWO: toVec(2), HALF: toVec(0.5), FLOAT_MAX: toVec(3.4028235e38), FLOAT_MIN: toVec(-3.4028235e38),
    RIGHT: X, UP: Y, FRONT: vec(0, 0, -1),
}));

function product(first, second) {
    const [a, b] = [toQuat(first), toQuat(second)];
    return { ...add(add(times(b, a.w), times(a, b.w)), cross(a, b)), w: a.w * b.w - dot(a, b) };
}

const inverse = (q) => ({ ...times(toQuat(q), -1), w: toQuat(q).w });
const about = (axis, radians) => toQuat({ ...times(normalize(axis), Math.sin(radians / 2)), w: Math.cos(radians / 2) });
const fromEuler = ({ x, y, z }) => product(about(Z, z), product(about(Y, y), about(X, x)));
const quatDot = (a, b) => dot(toQuat(a), toQuat(b)) + toQuat(a).w * toQuat(b).w;
const forward = (q) => rotate(q, [0, 0, -1]);

function toEuler(q) {
    const [x, y, z] = [X, Y, Z].map((axis) => rotate(q, axis));
    if (Math.abs(x.z) > 1 - 1e-6) {
        return vec(0, -Math.sign(x.z) * 90, Math.atan2(-y.x, y.y) / RADIANS);
    }
    return times([Math.atan2(y.z, z.z), Math.asin(-x.z), Math.atan2(x.y, x.x)], 1 / RADIANS);
}

function fromAxes(x, y, z) {
    const rows = [
        { x: 1 + x.x - y.y - z.z, y: x.y + y.x, z: x.z + z.x, w: y.z - z.y },
        { x: x.y + y.x, y: 1 - x.x + y.y - z.z, z: y.z + z.y, w: z.x - x.z },
        { x: x.z + z.x, y: y.z + z.y, z: 1 - x.x - y.y + z.z, w: x.y - y.x },
        { x: y.z - z.y, y: z.x - x.z, z: x.y - y.x, w: 1 + x.x + y.y + z.z },
    ];
    const diagonal = rows.map((row, index) => row["xyzw"[index]]);
    return toQuat(rows[diagonal.indexOf(Math.max(...diagonal))]);
}

function lookAt(eye, target, up) {
    const back = normalize(subtract(eye, target));
    const side = cross(up, back);
    const right = length(side) > 1e-6 ? normalize(side) : X;
    return fromAxes(right, cross(back, right), back);
}

function between(from, to) {
    const axis = [cross(from, to), cross(from, X), cross(from, Y)].find((each) => length(each) > 1e-6);
    return about(axis, angleBetween(from, to) || 0);
}

function slerp(from, to, share) {
    const turn = product(inverse(from), to);
    const shortest = turn.w < 0 ? -1 : 1;
    return product(from, about(times(turn, shortest), 2 * Math.acos(clampUnit(turn.w * shortest)) * share));
}

const Quat = provide("Quat", withConstants({
    multiply: product, inverse, conjugate: inverse, normalize: toQuat, dot: quatDot, slerp, mix: slerp, lookAt,
    rotationBetween: between, safeEulerAngles: toEuler, getForward: forward, getFront: forward,
    getRight: (q) => rotate(q, X),
    getUp: (q) => rotate(q, Y),
    lookAtSimple: (eye, target) => lookAt(eye, target, Y),
    angleAxis: (degrees, axis) => about(axis, degrees * RADIANS),
    // In radians, as in Overte.
    angle: (q) => 2 * Math.acos(clampUnit(toQuat(q).w)),
    axis: (q) => (length(toQuat(q)) > 0 ? normalize(toQuat(q)) : { ...Z }),
    fromVec3Radians: (angles) => fromEuler(toVec(angles)),
    fromVec3Degrees: (angles) => fromEuler(times(angles, RADIANS)),
    fromPitchYawRollRadians: (...angles) => fromEuler(toVec(angles)),
    fromPitchYawRollDegrees: (...angles) => fromEuler(times(angles, RADIANS)),
    cancelOutRoll: (q) => lookAt(0, forward(q), Y),
    cancelOutRollAndPitch: (q) => about(Y, Math.atan2(-forward(q).x, -forward(q).z)),
    equal: (a, b) => ["x", "y", "z", "w"].every((part) => toQuat(a)[part] === toQuat(b)[part]),
    print: (label, q) => print(label, stringify(q)),
}, { IDENTITY: toQuat() }));

/** A pose is a position and a rotation. */
const NO_POSE = { position: toVec(0), rotation: toQuat() };
const placeIn = (frame, pose) => ({ position: add(frame.position, rotate(frame.rotation, pose.position)), rotation: product(frame.rotation, pose.rotation) });
const relativeTo = (frame, pose) =>
    ({ position: rotate(inverse(frame.rotation), subtract(pose.position, frame.position)), rotation: product(inverse(frame.rotation), pose.rotation) });

const FOUR = [0, 1, 2, 3];
const matrix = (cell) => Object.fromEntries(FOUR.flatMap((c) => FOUR.map((r) => [`r${r}c${c}`, cell(r, c)])));
const cellOf = (m, r, c) => finite(m[`r${r}c${c}`]);
const column = (m, c) => toVec(FOUR.map((r) => cellOf(m, r, c)));
const fromColumns = (...columns) => matrix((r, c) => columns[c]["xyzw"[r]] ?? Number(r === 3 && c === 3));
const transformVector = (m, v) => Object.values(toVec(v)).map((part, c) => times(column(m, c), part)).reduce(add);

function compose(scale, rotation, translation) {
    return fromColumns(...[X, Y, Z].map((axis) => rotate(rotation, times(axis, scale))), toVec(translation));
}

/** Only of matrices that do not project. */
function invert(m) {
    const [a, b, c] = [0, 1, 2].map((index) => column(m, index));
    const rows = [cross(b, c), cross(c, a), cross(a, b)].map((row) => times(row, 1 / dot(a, cross(b, c))));
    const apply = (point) => toVec(rows.map((row) => dot(row, point)));
    return fromColumns(...[X, Y, Z].map(apply), times(apply(column(m, 3)), -1));
}

provide("Mat4", {
    multiply: (a, b) => matrix((r, c) => FOUR.reduce((sum, k) => sum + cellOf(a, r, k) * cellOf(b, k, c), 0)),
    createFromRotAndTrans: (rotation, translation) => compose(1, rotation, translation),
    createFromScaleRotAndTrans: compose,
    createFromColumns: fromColumns,
    createFromArray: (numbers) => matrix((r, c) => finite(numbers[4 * c + r])),
    extractTranslation: (m) => column(m, 3),
    extractRotation: (m) => fromAxes(...[0, 1, 2].map((c) => normalize(column(m, c)))),
    extractScale: (m) => toVec([0, 1, 2].map((c) => length(column(m, c)))),
    transformVector,
    transformPoint: (m, point) => add(transformVector(m, point), column(m, 3)),
    inverse: invert,
    getRight: (m) => column(m, 0),
    getUp: (m) => column(m, 1),
    getForward: (m) => times(column(m, 2), -1),
    getFront: (m) => times(column(m, 2), -1),
    print: (label, m) => print(label, stringify(m)),
});

const NO_ID = "{00000000-0000-0000-0000-000000000000}";
const SELF_ID = "{00000000-0000-0000-0000-000000000001}";

function toID(value) {
    const digits = /^\{?([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})\}?$/i.exec(value)?.[1];
    return digits ? `{${digits.toLowerCase()}}` : NO_ID;
}

provide("Uuid", {
    NULL: NO_ID,
    NONE: NO_ID,
    SELF: SELF_ID,
    generate: () => host("newID"),
    fromString: (text) => (toID(text) === NO_ID ? null : toID(text)),
    toString: toID,
    isEqual: (a, b) => toID(a) === toID(b),
    isNull: (id) => toID(id) === NO_ID,
    print: (label, id) => print(label, toID(id)),
});
