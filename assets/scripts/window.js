// Window. What would be a dialog in Overte is a question on the panel, and what leaves Planetfall needs a yes there.

const MAX_QUESTION_LENGTH = 300;
const announce = (text) => void host("announce", String(text).slice(0, 200));
const questionText = (text) => String(text ?? "").slice(0, MAX_QUESTION_LENGTH);
const askForText = (text, start) => host("ask", { prompt: [questionText(text), questionText(start)] });

function openUrl(url) {
    if (/^hifi:/i.test(url)) {
        travel(url);
    } else {
        host("ask", { openUrl: String(url) });
    }
}

const Window = provide("Window", {
    ...signalsOf("Window", "domainChanged"),
    ...ownSignals("promptTextChanged geometryChanged domainConnectionRefused"),
    get location() { return place; },
    set location(address) { travel(address); },
    innerWidth: VIEWPORT.x,
    innerHeight: VIEWPORT.y,
    x: 0,
    y: 0,
    getDeviceSize: () => ({ ...VIEWPORT }),
    protocolSignature: () => host("signature"),
    hasFocus: () => true,
    isPhysicsEnabled: () => true,
    displayAnnouncement: announce,
    alert: announce,
    prompt: (text, start) => waitForReply(askForText(text, start)),
    promptAsync: (text, start) => onReply(askForText(text, start), (answer) => Window.promptTextChanged(answer ?? "")),
    confirm: (text) => Boolean(waitForReply(host("ask", { confirm: questionText(text) }))),
    openUrl,
    openWebBrowser: openUrl,
    copyToClipboard: (text) => void host("ask", { copy: String(text) }),
});
