// Canvas entities: Overte's `canvasCommand` module, and the functions of Entities that paint.

/** These keep each call within the client's limit on its size. */
const CANVAS_STRIP_BYTES = 3 << 16;
const CANVAS_BATCH_BYTES = 400000;
/** Longer than the client takes, so that it still refuses what is cut to this. */
const CANVAS_LONGEST = 2001;

/** The numbers that each command holds, in the order of its arguments. */
const CANVAS_BOX = ["x", "y", "w", "h"];
const CANVAS_NUMBERS = {
    strokeWidth: ["width"],
    hints: ["hints"],
    blendMode: ["mode"],
    clearRect: CANVAS_BOX,
    fillRect: CANVAS_BOX,
    fillEllipse: CANVAS_BOX,
    strokeRect: CANVAS_BOX,
    strokeEllipse: CANVAS_BOX,
    strokeArc: [...CANVAS_BOX, "startAngle", "spanAngle"],
    point: ["x", "y"],
    line: ["x1", "y1", "x2", "y2"],
};

builtInModules.set("canvasCommand", () => {
    const named = (names, values) => Object.fromEntries(names.map((name, index) => [name, values[index]]));
    const constants = (prefix, names, value) => Object.fromEntries(names.split(/\s+/).map((name, index) => [prefix + name, value(index)]));
    const box = (prefix, rect) => named([..."XYWH"].map((part) => prefix + part),
        Array.isArray(rect) ? rect : [rect.x, rect.y, rect.width ?? rect.z, rect.height ?? rect.w]);
    const plain = Object.entries(CANVAS_NUMBERS).map(([type, names]) => [type, (...values) => ({ type, ...named(names, values) })]);
    return {
        ...constants("HINT_", "NO_ANTIALIASING NO_TEXT_ANTIALIASING NEAREST_SCALING", (index) => 1 << index),
        ...constants("TEXT_ALIGN_", "LEFT RIGHT HCENTER JUSTIFY ABSOLUTE TOP BOTTOM VCENTER BASELINE", (index) => 1 << index),
        TEXT_ALIGN_CENTER: 132,
        ...constants("BLEND_", `SOURCEOVER DESTINATIONOVER CLEAR SOURCE DESTINATION SOURCEIN DESTINATIONIN SOURCEOUT DESTINATIONOUT
            SOURCEATOP DESTINATIONATOP XOR PLUS MULTIPLY SCREEN OVERLAY DARKEN LIGHTEN COLORDODGE COLORBURN HARDLIGHT SOFTLIGHT
            DIFFERENCE EXCLUSION`, Number),
        ...constants("PATH_TYPE_", "MOVE LINE CUBIC", Number),
        ...Object.fromEntries(plain),
        color: (color) => ({ type: "color", color }),
        font: (family, size = 16, weight = 400, italic = false) => ({ type: "font", family, size, weight, italic }),
        fillPath: (path) => ({ type: "fillPath", path }),
        strokePath: (path) => ({ type: "strokePath", path }),
        fillText: (text, x, y, w, h, flag) => ({ type: "fillText", text, x, y, w, h, flag }),
        imageCopy: (image, from, to) => ({ type: "imageCopy", image, ...box("src", from), ...box("dest", to) }),
    };
});

/** What the client is told of a command, besides its type. */
function canvasArguments(command) {
    const numbers = (source, names) => names.map((name) => Math.max(-1e6, Math.min(1e6, finite(source?.[name]))));
    switch (command?.type) {
        case "color": {
            const channel = (absent, ...keys) => keys.map((key) => command.color?.[key]).find((found) => found !== undefined) ?? absent;
            const channels = [channel(0, 0, "red", "r", "x"), channel(0, 1, "green", "g", "y"), channel(0, 2, "blue", "b", "z"), channel(255, 3, "alpha", "a", "w")];
            return numbers(channels, [0, 1, 2, 3]);
        }
        case "font":
            return [String(command.family).slice(0, 100), ...numbers(command, ["size", "weight"]), Boolean(command.italic)];
        case "fillText":
            return [String(command.text ?? "").slice(0, CANVAS_LONGEST).toWellFormed(), numbers(command, CANVAS_BOX), command.flag >>> 0];
        case "fillPath":
        case "strokePath":
            return [command.path ?? []].flat().slice(0, CANVAS_LONGEST).map((part) => numbers(part, ["type", "x", "y", "c1x", "c1y", "c2x", "c2y"]));
        case "imageCopy":
            return ["src", "dest"].map((prefix) => numbers(command, [..."XYWH"].map((part) => prefix + part)));
        default: {
            const values = numbers(command, Object.hasOwn(CANVAS_NUMBERS, command?.type) ? CANVAS_NUMBERS[command.type] : []);
            return values.length === 1 ? values[0] : values;
        }
    }
}

/** Hands over an image for the next call to use. False if it was refused. */
function sendCanvasImage(id, image) {
    const data = image?.data ?? image?.buffer ?? [];
    const bytes = ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data);
    let isTaken = host("canvas", "beginImage", id, [image?.width >>> 0, image?.height >>> 0, bytes.length]);
    for (let start = 0; isTaken && start < bytes.length; start += CANVAS_STRIP_BYTES) {
        isTaken = host("canvas", "strip", id, bytes.subarray(start, start + CANVAS_STRIP_BYTES).toBase64());
    }
    return isTaken;
}

extend(Entities, {
    canvasPushPixels(id, image) {
        if (sendCanvasImage(toID(id), image)) {
            host("canvas", "pixels", toID(id));
        }
    },
    canvasPushCommands(id, list) {
        let [batch, bytes, image, hasImage] = [[], 0, null, false];
        const send = () => {
            host("canvas", "commands", toID(id), batch);
            [batch, bytes] = [[], 0];
        };
        for (const command of list ?? []) {
            if (command?.type === "imageCopy" && command.image !== image) {
                send();
                image = command.image;
                hasImage = sendCanvasImage(toID(id), image);
            }
            if (command?.type !== "imageCopy" || hasImage) {
                const entry = { [String(command?.type).slice(0, 40)]: canvasArguments(command) };
                // A character may take three bytes.
                const size = 3 * JSON.stringify(entry).length;
                if (bytes + size > CANVAS_BATCH_BYTES) {
                    send();
                }
                batch.push(entry);
                bytes += size;
            }
        }
        send();
    },
    canvasCommit: (id) => void host("canvas", "commit", toID(id)),
    canvasGetPixels(id) {
        const [width, height] = host("canvas", "size", toID(id)) ?? [0, 0];
        const bytes = new Uint8Array(4 * width * height);
        for (let start = 0; start < bytes.length; start += CANVAS_STRIP_BYTES) {
            bytes.subarray(start).setFromBase64(host("canvas", "read", toID(id), [start, CANVAS_STRIP_BYTES]));
        }
        return { data: bytes.buffer, width, height };
    },
    canvasToImageData: (id) => Uint8Array.fromBase64(host("canvas", "png", toID(id)) ?? "").buffer,
});
