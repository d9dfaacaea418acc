// What every part of the API stands on: calls to the client, signals, timers and loading.
// These files are joined into one function, which is given `native` and `evaluate`.

const MAX_TIMERS = 1000;
const MAX_ARRAY_LENGTH = 2 ** 24;
const UPDATE_INTERVAL = 16;
const { parse, stringify } = JSON;

/** Asks the client. */
function host(name, ...args) {
    return parse(native(name, stringify(args)));
}

function attempt(action) {
    try {
        action();
    } catch (error) {
        const unknown = error instanceof ReferenceError && /^([A-Z][a-z]\w+|HMD|XMLHttpRequest) is not defined/.exec(error.message);
        if (unknown) {
            host("missing", unknown[1]);
        }
        host("error", `${error} ${String(error?.stack ?? "").trim().split("\n")[0]}`);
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

/** Makes a global object that reports whatever is asked of it and is not there. */
function provide(name, members) {
    const unreported = new Set(["then", "toJSON"]);
    const guarded = new Proxy(members, {
        get(target, key) {
            if (typeof key === "string" && !(key in target) && !unreported.has(key)) {
                unreported.add(key);
                host("missing", `${name}.${key}`);
            }
            return target[key];
        },
    });
    Object.defineProperty(globalThis, name, { value: guarded, writable: true, configurable: true });
    return guarded;
}

const signals = new Map();

/** The client emits the ones that have a name. */
function signal(name) {
    let slots = [];
    const slot = (first, second) => (second === undefined ? [undefined, first] : [first, first[second] ?? second]);
    const emit = (...args) => slots.forEach(([receiver, action]) => attempt(() => action.apply(receiver, args)));
    emit.connect = (first, second) => {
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

function signalsOf(owner, names) {
    return Object.fromEntries(names.split(/\s+/).map((name) => [name, signal(`${owner}.${name}`)]));
}

let now = 0;
let updatedAt = null;
const timers = new Set();

function startTimer(action, delay, repeats) {
    if (timers.size >= MAX_TIMERS) {
        host("stop", `it has more than ${MAX_TIMERS} timers`);
    }
    const interval = Math.max(Number(delay) || 0, 5);
    const timer = { action, interval, repeats, due: now + interval, stop: () => timers.delete(timer) };
    timers.add(timer);
    return timer;
}

function runTimers() {
    for (const timer of [...timers].filter((timer) => timer.due <= now).sort((a, b) => a.due - b.due)) {
        timer.due = Math.max(timer.due + timer.interval, now);
        if (timer.repeats ? timers.has(timer) : timers.delete(timer)) {
            attempt(() => timer.action?.call(undefined));
        }
    }
    if (updatedAt !== null && now >= updatedAt + UPDATE_INTERVAL) {
        const seconds = (now - updatedAt) / 1000;
        updatedAt = now;
        Script.update(seconds);
    }
}

let ownID, instance, baseURL;
const included = new Set();
const modules = new Map();
/** Overte's own modules, each with the function that makes it. */
const builtInModules = new Map();

/** While a file runs, paths are relative to it. */
function within(url, action) {
    const outer = baseURL;
    baseURL = url;
    try {
        return action();
    } finally {
        baseURL = outer;
    }
}

function parses(source, url) {
    try {
        evaluate(`throw null; ${source}`, url);
    } catch (error) {
        return error === null;
    }
}

/** A download that does not parse gives way to the copy that it replaced. */
function evaluateFile(source, url, wrap = (text) => text) {
    try {
        return evaluate(wrap(source), url);
    } catch (error) {
        const isDamaged = error instanceof SyntaxError && !parses(wrap(source), url);
        const earlier = isDamaged ? host("fallBack", url, String(error)) : null;
        if (earlier === null) {
            throw error;
        }
        return evaluate(wrap(earlier), url);
    }
}

function include(path) {
    const url = Script.resolvePath(path);
    if (!included.has(url)) {
        included.add(url);
        const source = host("read", url);
        if (source !== null) {
            attempt(() => within(url, () => evaluateFile(source, url)));
        }
    }
}

function require(path) {
    if (builtInModules.has(path)) {
        return builtInModules.get(path)();
    }
    if (!/[/.:]/.test(path)) {
        host("missing", `the module ${path}`);
    }
    const url = Script.resolvePath(path);
    if (!modules.has(url)) {
        const source = host("read", url);
        if (source === null) {
            throw new Error(`cannot load the module ${path}`);
        }
        const module = { id: url, filename: url, exports: {} };
        modules.set(url, module);
        if (/\.json(\?|#|$)/i.test(url)) {
            module.exports = parse(source);
        } else {
            module.require = (inner) => within(url, () => require(inner));
            const run = evaluateFile(source, url, (text) => `(function (module, exports, require) {${text}\n})`);
            within(url, () => run.call(module.exports, module, module.exports, module.require));
        }
    }
    return modules.get(url).exports;
}

const print = (...parts) => host("print", parts.map(String).join(" ").slice(0, 1000));
const entityHandlers = [];
const PRESS_METHODS = `mousePressOnEntity mouseReleaseOnEntity mouseDoublePressOnEntity clickDownOnEntity holdingClickOnEntity clickReleaseOnEntity
    startNearTrigger continueNearTrigger stopNearTrigger startFarTrigger continueFarTrigger stopFarTrigger`.split(/\s+/);

const Script = provide("Script", {
    ...signalsOf("Script", "update scriptEnding"),
    context: "entity_client",
    type: "entity_client",
    remoteCallerID: "",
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
        if (context === "entity_server") {
            becomeServerScript();
        }
        [ownID, baseURL] = [id, url];
        const Constructor = evaluateFile(source, url);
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
            Script.remoteCallerID = caller === NO_ID ? "" : caller;
            attempt(() => commands.call(method, args));
            Script.remoteCallerID = "";
        }
    },
    emit: (name, args) => signals.get(name)?.(...args),
    tick: runTimers,
    unload() {
        attempt(() => commands.call("unload", [ownID]));
        Script.scriptEnding();
    },
};

/** The client's one way in. Gives the time at which there is more to do, in milliseconds. */
function dispatch(command, json, time) {
    now = time;
    attempt(() => commands[command](...parse(json)));
    updatedAt = Script.update.isConnected() ? (updatedAt ?? now) : null;
    const dues = [...timers].map((timer) => timer.due);
    return Math.min(updatedAt === null ? Infinity : updatedAt + UPDATE_INTERVAL, ...dues);
}
Object.defineProperty(globalThis, "__dispatch", { value: dispatch });
