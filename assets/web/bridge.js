// What Overte gives a page for talking to scripts: EventBridge, and the Qt channel by which older pages ask for it.
/* global window */
(() => {
    "use strict";
    if (window !== window.top) {
        return;
    }
    const { planetfallPost, reportError } = window;
    const { stringify } = JSON;

    function makeSignal(listeners) {
        return {
            connect(listener) {
                listeners.push(listener);
            },
            disconnect(listener) {
                const place = listeners.indexOf(listener);
                if (place >= 0) {
                    listeners.splice(place, 1);
                }
            },
        };
    }

    const listeners = [];
    const eventBridge = {
        scriptEventReceived: makeSignal(listeners),
        audioOutputDeviceChanged: makeSignal([]),
        emitWebEvent(message) {
            // Overte takes these for its own keyboard, and no script sees them.
            if (message === "_LOWER_KEYBOARD") {
                planetfallPost(stringify({ textFocus: false }));
            } else if (typeof message === "string" && message.startsWith("_RAISE_KEYBOARD")) {
                planetfallPost(stringify({ textFocus: true }));
            } else {
                planetfallPost(stringify({ webEvent: message ?? null }));
            }
        },
    };

    window.EventBridge = eventBridge;
    window.qt = { webChannelTransport: {} };
    window.QWebChannel = function (transport, onReady) {
        this.objects = { eventBridge, eventBridgeWrapper: { eventBridge } };
        // Pages count on the constructor having returned.
        window.setTimeout(() => onReady?.(this));
    };
    Object.defineProperty(window, "planetfallScriptEvent", {
        value(message) {
            for (const listener of [...listeners]) {
                try {
                    listener(message);
                } catch (error) {
                    reportError(error);
                }
            }
        },
    });
})();
