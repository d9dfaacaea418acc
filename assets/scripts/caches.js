// Files that a script wants before they are needed, and animations.

const RESOURCE_STATES = { QUEUED: 0, LOADING: 1, LOADED: 2, FINISHED: 3, FAILED: 4 };
const ANIMATION_POLL_INTERVAL = 100;
provide("Resource", { State: RESOURCE_STATES });

/** The file goes into the cache. The script is told once `isBusy` is false too. */
function prefetch(address, isBusy = () => false) {
    const url = String(address);
    const ticket = host("prefetch", url);
    const resource = { url, state: RESOURCE_STATES.LOADING, ...ownSignals("stateChanged"), release: () => void repliesAwaited.delete(ticket) };
    const finish = (hasCome) => {
        if (hasCome && isBusy(url)) {
            Script.setTimeout(() => finish(hasCome), ANIMATION_POLL_INTERVAL);
        } else {
            resource.state = hasCome ? RESOURCE_STATES.FINISHED : RESOURCE_STATES.FAILED;
            resource.stateChanged(resource.state);
        }
    };
    onReply(ticket, finish);
    return resource;
}

/** It has no joints or frames until it has loaded. A frame is read when it is used, since all of them may be megabytes. */
function getAnimation(address) {
    const url = String(address);
    const animation = { jointNames: [], frames: [], getJointNames: () => animation.jointNames, getFrames: () => animation.frames };
    const frame = (index) => {
        const poses = () => [host("clip", url, index)].flat().filter((pose) => pose?.rotation);
        const read = once(poses);
        return {
            get rotations() { return read().map(({ rotation }) => rotation); },
            get translations() { return read().map(({ position }) => position); },
            getRotations() { return this.rotations; },
        };
    };
    const poll = () => {
        const clip = host("clip", url, null);
        if (clip === "pending") {
            Script.setTimeout(poll, ANIMATION_POLL_INTERVAL);
        } else if (clip !== null) {
            Object.assign(animation, { jointNames: clip.names, frames: Array.from({ length: clip.length }, (_, index) => frame(index)) });
        }
    };
    poll();
    return animation;
}

let animationWait = null;

/** It plays once it has loaded, unless another call comes first. */
function overrideAnimation(address, ...how) {
    const [url, [fps, loops, first, last]] = [String(address), how];
    Script.clearTimeout(animationWait);
    if (host("clip", url, null) === "pending") {
        animationWait = Script.setTimeout(() => overrideAnimation(url, ...how), ANIMATION_POLL_INTERVAL);
    } else {
        host("animate", url, finite(fps), Boolean(loops), [finite(first), finite(last)]);
    }
}

extend(MyAvatar, { overrideAnimation, restoreAnimation: () => void (Script.clearTimeout(animationWait), host("endAnimation")) });
provide("TextureCache", { prefetch: (url) => prefetch(url) });
provide("ModelCache", { prefetch: (url) => prefetch(url) });
provide("AnimationCache", { getAnimation, prefetch: (url) => prefetch(url, (own) => host("clip", own, null) === "pending") });
