// XMLHttpRequest, as Overte has it. The client sends it under the trust rules, with no login and no cookies.

const READY_STATES = { UNSENT: 0, OPENED: 1, HEADERS_RECEIVED: 2, LOADING: 3, DONE: 4 };
/** Qt's numbers, for some statuses and for the other outcomes. */
const NETWORK_ERRORS = { 401: 204, 403: 201, 404: 203, 500: 401, 503: 403, client: 299, server: 499, late: 4, unknown: 99 };

function requestBody(body) {
    const isBinary = body instanceof ArrayBuffer || ArrayBuffer.isView(body);
    return isBinary ? { base64: new Uint8Array(body.buffer ?? body, body.byteOffset ?? 0, body.byteLength).toBase64() } : { text: String(body ?? "") };
}

function parseOrNull(text) {
    try {
        return parse(text);
    } catch {
        return null;
    }
}

class XMLHttpRequest {
    readyState = READY_STATES.UNSENT;
    status = 0;
    statusText = "";
    errorCode = 0;
    response = "";
    responseText = "";
    responseType = "";
    timeout = 0;
    onreadystatechange = null;
    ontimeout = null;
    requestComplete = signal();
    #request = { headers: [] };
    #isAsync = true;
    #ticket = null;
    #headers = [];

    #reach(state) {
        this.readyState = state;
        attempt(() => this.onreadystatechange?.());
    }

    open(method, url, isAsync = true) {
        if (this.readyState === READY_STATES.UNSENT) {
            Object.assign(this.#request, { method: String(method).toUpperCase(), url: String(url) });
            this.#isAsync = isAsync;
            this.#reach(READY_STATES.OPENED);
        }
    }

    setRequestHeader(name, value) {
        this.#request.headers.push([String(name), String(value)]);
    }

    send(body) {
        if (this.readyState === READY_STATES.OPENED && this.#ticket === null) {
            const wantsBytes = this.responseType === "arraybuffer";
            this.#ticket = host("request", { ...this.#request, body: requestBody(body), timeout: finite(this.timeout), wantsBytes });
            if (this.#isAsync) {
                onReply(this.#ticket, (reply) => this.#finish(reply));
            } else {
                this.#finish(waitForReply(this.#ticket));
            }
        }
    }

    abort() {
        repliesAwaited.delete(this.#ticket);
        host("cancel", this.#ticket);
    }

    #finish(reply) {
        const { status = 0, statusText = "", headers = [], text = "", base64, isLate } = reply ?? {};
        const kind = isLate ? "late" : status === 0 ? "unknown" : status >= 500 ? "server" : status >= 400 ? "client" : "none";
        Object.assign(this, { status, statusText, errorCode: NETWORK_ERRORS[status] ?? NETWORK_ERRORS[kind] ?? 0 });
        this.#headers = headers;
        if (isLate) {
            attempt(() => this.ontimeout?.());
        } else if (status !== 0) {
            this.#reach(READY_STATES.HEADERS_RECEIVED);
            this.#reach(READY_STATES.LOADING);
            this.responseText = text;
            this.response = base64 !== undefined ? Uint8Array.fromBase64(base64).buffer : this.responseType === "json" ? parseOrNull(text) : text;
        }
        this.#reach(READY_STATES.DONE);
        this.requestComplete();
    }

    getResponseHeader(name) {
        return this.#headers.find(([own]) => own === String(name).toLowerCase())?.[1] ?? null;
    }

    getAllResponseHeaders() {
        return this.#headers.map(([name, value]) => `${name}: ${value}\n`).join("");
    }
}
Object.assign(XMLHttpRequest, READY_STATES);
Object.assign(XMLHttpRequest.prototype, READY_STATES);
globalThis.XMLHttpRequest = XMLHttpRequest;
