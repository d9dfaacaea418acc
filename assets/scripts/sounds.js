// SoundCache and Audio. Sounds play for the visitor alone, and nothing here reaches the microphone.

const SOUND_POLL_INTERVAL = 250;
const sounds = new Map();

function getSound(address) {
    const url = String(address);
    if (!sounds.has(url)) {
        const sound = { url, downloaded: false, duration: 0, ready: signal() };
        const poll = () => {
            const seconds = host("soundLength", url);
            if (seconds === "pending") {
                Script.setTimeout(poll, SOUND_POLL_INTERVAL);
            } else if (seconds !== null) {
                Object.assign(sound, { downloaded: true, duration: seconds });
                Script.setTimeout(sound.ready, 0);
            }
        };
        sounds.set(url, sound);
        poll();
    }
    return sounds.get(url);
}

function playSound(sound, chosen) {
    // On a server, nobody would hear a sound that stays local.
    if (!sound?.url || (side === "entity_server" && chosen?.localOnly)) {
        return null;
    }
    const id = host("newID");
    let options = { volume: 1, pitch: 1, loop: false, secondOffset: 0, ...chosen };
    let [playing, ending] = [false, null];
    const tell = () => host("play", id, sound.url, options.position ? toVec(options.position) : null,
        [options.volume, options.pitch, options.secondOffset].map(finite), Boolean(options.loop));
    const injector = {
        finished: signal(),
        loudness: 0,
        get playing() { return playing; },
        get options() { return { ...options }; },
        set options(changes) { injector.setOptions(changes); },
        isPlaying: () => playing,
        getOptions: () => injector.options,
        setOptions(changes) {
            options = { ...options, ...changes };
            if (playing) {
                tell();
            }
        },
        stop() {
            Script.clearTimeout(ending);
            sound.ready.disconnect(injector.restart);
            host("silence", id);
            if (playing) {
                playing = false;
                injector.finished();
            }
        },
        restart() {
            Script.clearTimeout(ending);
            host("silence", id);
            playing = !sound.downloaded || tell();
            if (!sound.downloaded && options.loop) {
                sound.ready.connect(injector.restart);
            } else if (!options.loop) {
                ending = Script.setTimeout(injector.stop, (1000 * (sound.duration - options.secondOffset)) / (options.pitch || 1));
            }
        },
    };
    injector.restart();
    return injector;
}

provide("SoundCache", { getSound, prefetch: getSound });
const Audio = provide("Audio", { playSound, playSystemSound: (sound) => playSound(sound) });
