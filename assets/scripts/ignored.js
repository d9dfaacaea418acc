// Names that do nothing here. Scripts use them in passing, and the rest of what those scripts do is worth having.
// Each use is counted in the report, apart from what is missing.

function ignore(ownerName, owner, members) {
    for (const [name, member] of Object.entries(members)) {
        Object.defineProperty(owner, name, { get: () => (host("ignored", `${ownerName}.${name}`), member), set() {} });
    }
}

// Hints to Overte's own engine.
ignore("Workload", provide("Workload", {}), { getConfig: () => ({}) });
ignore("TextureCache", provide("TextureCache", {}), { prefetch: (url) => ({ url, release() {} }) });

// No web page runs, and there is one way to walk.
ignore("Entities", Entities, { webEventReceived: signal(), emitScriptEvent() {} });
ignore("MyAvatar", MyAvatar, { useAdvancedMovementControls: false });

// The address is kept on arrival anyway.
ignore("location", place, { storeCurrentAddress() {} });
