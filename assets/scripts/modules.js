// The files that a script includes, and its modules.

const included = new Set();
const modules = new Map();
/** Overte's own modules, each with the function that makes it. */
const builtInModules = new Map();
/** Overte's own files for including, each with the globals that it makes. */
const builtInFiles = new Map();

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
    if (builtInFiles.has(url)) {
        Object.assign(globalThis, builtInFiles.get(url));
    } else if (!included.has(url)) {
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
