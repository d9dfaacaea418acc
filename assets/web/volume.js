// Scales a document's sound, since the browser has no volume for one page. It is silent until it is told its volume.
/* global window, AudioContext, AudioDestinationNode, AudioNode, GainNode, HTMLMediaElement */
(() => {
    "use strict";
    let volume = 0;
    // Weak references to the media elements and gain nodes that follow the volume.
    const followers = new Set();

    const realVolume = Object.getOwnPropertyDescriptor(HTMLMediaElement.prototype, "volume");
    const ownVolumes = new WeakMap();

    function apply(follower) {
        if (follower instanceof GainNode) {
            follower.gain.value = volume;
        } else {
            realVolume.set.call(follower, ownVolumes.get(follower) * volume);
        }
    }

    function follow(element, ownVolume = ownVolumes.get(element) ?? 1) {
        if (!ownVolumes.has(element)) {
            followers.add(new WeakRef(element));
        }
        ownVolumes.set(element, ownVolume);
        apply(element);
    }

    Object.defineProperty(HTMLMediaElement.prototype, "volume", {
        get() {
            return ownVolumes.get(this) ?? 1;
        },
        set(value) {
            if (!(value >= 0 && value <= 1)) {
                throw new window.DOMException("The volume must be from 0 to 1.", "IndexSizeError");
            }
            follow(this, Number(value));
        },
    });
    const { play } = HTMLMediaElement.prototype;
    HTMLMediaElement.prototype.play = function () {
        follow(this);
        return play.call(this);
    };
    window.addEventListener("loadstart", ({ target }) => target instanceof HTMLMediaElement && follow(target), true);

    // Whatever is connected to the speakers goes through one gain node for each context.
    const { connect, disconnect } = AudioNode.prototype;
    const gains = new WeakMap();

    function inPlaceOf(target) {
        if (!(target instanceof AudioDestinationNode && target.context instanceof AudioContext)) {
            return target;
        }
        if (!gains.has(target.context)) {
            const gain = new GainNode(target.context, { gain: volume });
            connect.call(gain, target);
            gains.set(target.context, gain);
            followers.add(new WeakRef(gain));
        }
        return gains.get(target.context);
    }

    AudioNode.prototype.connect = function (target, ...ports) {
        return connect.call(this, inPlaceOf(target), ...ports) && target;
    };
    AudioNode.prototype.disconnect = function (...targets) {
        disconnect.apply(this, targets.map(inPlaceOf));
    };

    Object.defineProperty(window, "planetfallSetVolume", {
        value(value) {
            volume = value;
            for (const reference of followers) {
                const follower = reference.deref();
                if (follower) {
                    apply(follower);
                } else {
                    followers.delete(reference);
                }
            }
        },
    });
})();
