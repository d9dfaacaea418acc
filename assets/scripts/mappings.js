// Mappings, which call a script's functions as controls change. They only listen: a control also keeps its usual job.

const mappings = new Map();

/** Each makes a filter from its arguments. */
const ROUTE_FILTERS = {
    clamp: (least, most) => (value) => Math.max(least, Math.min(most, value)),
    scale: (factor) => (value) => value * factor,
    invert: () => (value) => 0 - value,
    logicalNot: () => (value) => Number(value === 0),
    constrainToInteger: () => Math.sign,
    constrainToPositiveInteger: () => (value) => Number(value > 0),
    deadZone: (least) => (value) => (Math.abs(value) < least ? 0 : (value - Math.sign(value) * least) / (1 - least)),
    hysteresis(off, on) {
        let isOn = false;
        return (value) => Number((isOn = value > (isOn ? off : on)));
    },
    pulse(seconds) {
        let last = -Infinity;
        return (value) => (value === 0 || now < last + 1000 * seconds ? 0 : ((last = now), value));
    },
};

/** A source is a control, a function, or a list of those of which the strongest counts. */
function sourceValue(source) {
    if (Array.isArray(source)) {
        return source.map(sourceValue).reduce((strongest, value) => (Math.abs(value) > Math.abs(strongest) ? value : strongest), 0);
    }
    return typeof source === "function" ? finite(source()) : controlValue(source);
}

function runMappings() {
    for (const route of [...mappings.values()].filter(({ isEnabled }) => isEnabled).flatMap(({ routes }) => routes)) {
        if (route.conditions.every(sourceValue)) {
            const value = route.filters.reduce((passed, filter) => filter(passed), sourceValue(route.source));
            if (value !== route.value) {
                route.value = value;
                attempt(() => route.action(value, route.source));
            }
        }
    }
}

const runMappingsOnChanges = once(() => {
    controlsChanged.connect(runMappings);
    Controller.actionEvent.connect(runMappings);
});
/** For the routes whose values change with no control doing so. */
const runMappingsAlways = once(() => update.connect(runMappings));

function routeFrom(mapping, source) {
    const route = { source, filters: [], conditions: [], value: 0 };
    const builder = {
        peek: () => builder,
        debug: () => builder,
        when: (condition) => (route.conditions.push(...[condition].flat()), builder),
        to(action) {
            if (typeof action !== "function") {
                return void host("ignored", "a mapping to a control");
            }
            mapping.routes.push({ ...route, action });
            runMappingsOnChanges();
            if (route.isTimed || [source, route.conditions].flat().some((part) => typeof part === "function")) {
                runMappingsAlways();
            }
        },
    };
    for (const [name, filter] of Object.entries(ROUTE_FILTERS)) {
        builder[name] = (...args) => (route.filters.push(filter(...args)), (route.isTimed ||= name === "pulse"), builder);
    }
    return builder;
}

const enableMapping = (name, isEnabled = true) => void Object.assign(mappings.get(name) ?? {}, { isEnabled });

extend(Controller, {
    enableMapping,
    disableMapping: (name) => enableMapping(name, false),
    newMapping(name = host("newID")) {
        const mapping = { routes: [], isEnabled: false };
        mappings.set(name, mapping);
        const builder = {
            from: (source) => routeFrom(mapping, source),
            makeAxis: (negative, positive) => routeFrom(mapping, () => sourceValue(positive) - sourceValue(negative)),
            enable: (isEnabled) => (enableMapping(name, isEnabled), builder),
            disable: () => builder.enable(false),
        };
        return builder;
    },
});
