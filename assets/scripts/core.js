// What every part of the API stands on: calls to the client, signals, timers and replies.
// These files are joined into one function, which is given `native`, `evaluate` and `pause`.

const MAX_TIMERS = 1000;
const MAX_ARRAY_LENGTH = 2 ** 24;
const UPDATE_INTERVAL = 16;
const { parse, stringify } = JSON;

/** Asks the client. */
function host(name, ...args) {
    return parse(native(name, stringify(args)));
}

function report(error) {
    const unknown = error instanceof ReferenceError && /^([A-Z][a-z]\w+|HMD|OSCSocket) is not defined/.exec(error.message);
    if (unknown) {
        host("missing", unknown[1]);
    }
    host("error", `${error} ${String(error?.stack ?? "").trim().split("\n")[0]}`);
}

function attempt(action) {
    try {
        action();
    } catch (error) {
        report(error);
    }
}

// QuickJS cannot be interrupted inside these, and an array can be far longer than the memory that it takes.
for (const name of "concat copyWithin fill flat includes indexOf join lastIndexOf reverse shift slice sort splice toLocaleString unshift".split(" ")) {
    const original = Array.prototype[name];
    const isTooLong = (array) => array?.length > MAX_ARRAY_LENGTH && typeof array !== "string";
    const guarded = function (...args) {
        if (isTooLong(this) || (name === "concat" && args.some(isTooLong))) {
            host("stop", `it has an array of more than ${MAX_ARRAY_LENGTH} elements`);
        }
        return original.apply(this, args);
    };
    Object.defineProperty(Array.prototype, name, { value: guarded });
}

function define(owner, name, value) {
    Object.defineProperty(owner, name, { value, writable: true, enumerable: true, configurable: true });
}

const ownerNames = new Map();

/** Adds members to a global object. A script may replace a function, and any other assignment that does nothing is reported. */
function extend(owner, members) {
    for (const name of Object.keys(members)) {
        const { value, get = () => value, set } = Object.getOwnPropertyDescriptor(members, name);
        const refuse = (given) => stringify(given) === stringify(get()) || host("ignored", `${ownerNames.get(owner)}.${name}`);
        if (typeof value === "function") {
            define(owner, name, value);
        } else {
            Object.defineProperty(owner, name, { get, set: set ?? refuse, enumerable: true, configurable: true });
        }
    }
    return owner;
}

/** Makes an object that reports whatever is asked of it and is not there. */
function reporting(name, members) {
    const unreported = new Set(["then", "toJSON"]);
    const note = (key) => typeof key === "string" && !unreported.has(key) && unreported.add(key) && host("missing", `${name}.${key}`);
    const absent = new Proxy({}, {
        get: (plain, key) => (key in plain ? plain[key] : void note(key)),
        set(_, key, value, owner) {
            // A function is the script's own addition.
            if (typeof value !== "function") {
                note(key);
            }
            define(owner, key, value);
            return true;
        },
    });
    const owner = Object.create(absent);
    ownerNames.set(owner, name);
    return extend(owner, members);
}

function provide(name, members) {
    const value = reporting(name, members);
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
    return value;
}

/** For members that do nothing here. Each use is counted in the report, apart from what is missing. */
function ignore(owner, members) {
    for (const [name, member] of Object.entries(members)) {
        const note = () => host("ignored", `${ownerNames.get(owner)}.${name}`);
        Object.defineProperty(owner, name, { get: () => (note(), member), set: note, configurable: true });
    }
}

/** Gives a function that does this the first time only. */
function once(action) {
    let isDone = false;
    let result;
    return () => (isDone ? result : ((isDone = true), (result = action())));
}

const signals = new Map();

/** The client emits the ones that have a name. `prepare` is called before anything is connected. */
function signal(name, prepare) {
    let slots = [];
    const slot = (first, second) => (second === undefined ? [undefined, first] : [first, first[second] ?? second]);
    const emit = (...args) => {
        for (let index = 0, called = slots; index < called.length; index++) {
            try {
                called[index][1].apply(called[index][0], args);
            } catch (error) {
                report(error);
            }
        }
    };
    emit.connect = (first, second) => {
        prepare?.();
        if (name && slots.length === 0) {
            host("listen", name);
        }
        slots = [...slots, slot(first, second)];
    };
    emit.disconnect = (first, second) => {
        const index = slots.findIndex(([, action]) => action === slot(first, second)[1]);
        slots = slots.filter((_, each) => each !== index);
    };
    emit.isConnected = () => slots.length > 0;
    signals.set(name, emit);
    return emit;
}

/** Signals that the API itself emits. */
function ownSignals(names, prepare) {
    return Object.fromEntries(names.split(/\s+/).map((name) => [name, signal(undefined, prepare)]));
}

function signalsOf(owner, names) {
    return Object.fromEntries(names.split(/\s+/).map((name) => [name, signal(`${owner}.${name}`)]));
}

let now = 0;
let updatedAt = 0;
let updateDue = Infinity;
let timerDue = Infinity;
const timers = new Set();
const update = signal("Script.update");

function startTimer(action, delay, repeats) {
    if (timers.size >= MAX_TIMERS) {
        host("stop", `it has more than ${MAX_TIMERS} timers`);
    }
    const interval = Math.max(Number(delay) || 0, 5);
    const timer = { action, interval, repeats, due: now + interval, stop: () => timers.delete(timer) };
    timers.add(timer);
    timerDue = Math.min(timerDue, timer.due);
    return timer;
}

function runTimers() {
    for (const timer of [...timers].filter((timer) => timer.due <= now).sort((a, b) => a.due - b.due)) {
        timer.due = Math.max(timer.due + timer.interval, now);
        if (timer.repeats ? timers.has(timer) : timers.delete(timer)) {
            attempt(() => timer.action?.call(undefined));
        }
    }
    timerDue = Math.min(...[...timers].map((timer) => timer.due));
}

const repliesAwaited = new Map();

/** A ticket of null has been refused, and its reply is null. */
function onReply(ticket, action) {
    if (ticket === null) {
        Script.setTimeout(() => action(null), 0);
    } else {
        repliesAwaited.set(ticket, action);
    }
}

/** Other scripts run meanwhile. */
function waitForReply(ticket) {
    if (!host("await", ticket)) {
        return null;
    }
    const [time, reply] = parse(pause());
    now = time;
    return reply;
}

let ownID, instance, baseURL;
let side = "entity_client";
let remoteCaller = "";

const print = (...parts) => host("print", parts.map(String).join(" ").slice(0, 1000));
const entityHandlers = [];
const PRESS_METHODS = `mousePressOnEntity mouseReleaseOnEntity mouseDoublePressOnEntity clickDownOnEntity holdingClickOnEntity clickReleaseOnEntity
    startNearTrigger continueNearTrigger stopNearTrigger startFarTrigger continueFarTrigger stopFarTrigger`.split(/\s+/);

const Script = provide("Script", {
    ...signalsOf("Script", "scriptEnding"),
    update,
    get context() { return side; },
    get type() { return side; },
    get remoteCallerID() { return remoteCaller; },
    get fileName() { return baseURL; },
    stop: () => void host("end", null),
    registerValue: (name, value) => define(globalThis, name, value),
    setTimeout: (action, delay) => startTimer(action, delay, false),
    setInterval: (action, delay) => startTimer(action, delay, true),
    clearTimeout: (timer) => void timers.delete(timer),
    clearInterval: (timer) => void timers.delete(timer),
    resolvePath: (path) => host("resolve", baseURL, String(path)),
    resourcesPath: () => "qrc:///",
    include(paths, then) {
        [paths].flat().forEach(include);
        if (then) {
            Script.setTimeout(then, 0);
        }
    },
    require,
    print,
    getContext: () => Script.context,
    isClientScript: () => Script.context === "client",
    isEntityClientScript: () => Script.context === "entity_client",
    isEntityServerScript: () => Script.context === "entity_server",
    isAgentScript: () => false,
    isDebugMode: () => false,
    requestGarbageCollection() {},
    addEventHandler(id, event, action) {
        const slot = (target, ...rest) => target === id && action(target, ...rest);
        entityHandlers.push({ id, event, action, slot });
        Entities[event]?.connect(slot);
        if (PRESS_METHODS.includes(event)) {
            host("takePresses", toID(id));
        }
    },
    removeEventHandler(id, event, action) {
        const isIt = (handler) => handler.id === id && handler.event === event && handler.action === action;
        entityHandlers.filter(isIt).forEach(({ slot }) => Entities[event]?.disconnect(slot));
    },
});
globalThis.print = print;
provide("console", { log: print, info: print, debug: print, warn: print, error: print, exception: print, trace: print });

const commands = {
    load(context, id, url, source) {
        [side, ownID, baseURL] = [context, id, url];
        if (side === "entity_server") {
            becomeServerScript();
        }
        const Constructor = evaluateFile(source, url);
        if (side === "client") {
            return;
        }
        if (typeof Constructor !== "function") {
            return host("stop", "it does not evaluate to a function");
        }
        instance = new Constructor();
        attempt(() => commands.call("preload", [id]));
        if (PRESS_METHODS.some((method) => typeof instance[method] === "function")) {
            host("takePresses", id);
        }
    },
    call(method, args) {
        if (typeof instance?.[method] === "function") {
            instance[method](...args);
        }
    },
    callRemotely(method, args, caller) {
        if (instance?.remotelyCallable?.includes(method)) {
            remoteCaller = caller === NO_ID ? "" : caller;
            attempt(() => commands.call(method, args));
            remoteCaller = "";
        }
    },
    emit: (name, args) => signals.get(name)?.(...args),
    reply(ticket, reply) {
        const action = repliesAwaited.get(ticket);
        repliesAwaited.delete(ticket);
        action?.(reply);
    },
    unload() {
        attempt(() => commands.call("unload", [ownID]));
        Script.scriptEnding();
    },
};

/** The client's one way in. With no command it runs what is due. Gives when there is more to do, in milliseconds. */
function dispatch(time, command, json) {
    now = time;
    if (command !== undefined) {
        attempt(() => commands[command](...parse(json)));
    } else {
        if (now >= timerDue) {
            runTimers();
        }
        if (now >= updateDue) {
            const seconds = (now - updatedAt) / 1000;
            updateDue = Infinity;
            update(seconds);
        }
    }
    // All scripts update at the same times, so that their thread wakes once for all.
    if (updateDue === Infinity && update.isConnected()) {
        updatedAt = now;
        updateDue = now - (now % UPDATE_INTERVAL) + UPDATE_INTERVAL;
    }
    return updateDue < timerDue ? updateDue : timerDue;
}
Object.defineProperty(globalThis, "__dispatch", { value: dispatch });
