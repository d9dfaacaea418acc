// Says when a text field has the focus, and keeps the page from opening what has no place in its picture.
/* global window, document */
(() => {
    "use strict";
    const { planetfallPost } = window;
    const { stringify } = JSON;
    const NOT_TEXT = ["button", "checkbox", "color", "file", "image", "radio", "range", "reset", "submit"];

    function takesText(element) {
        const isField = element?.localName === "textarea" || (element?.localName === "input" && !NOT_TEXT.includes(element.type));
        return isField ? !element.readOnly : Boolean(element?.isContentEditable);
    }

    let hasTextFocus = false;
    let observer;
    function checkFocus() {
        let element = document.activeElement;
        while (element?.shadowRoot?.activeElement) {
            element = element.shadowRoot.activeElement;
        }
        if (hasTextFocus === (document.hasFocus() && takesText(element))) {
            return;
        }
        hasTextFocus = !hasTextFocus;
        planetfallPost(stringify({ textFocus: hasTextFocus }));
        // A field that is removed loses the focus without an event.
        observer ??= new window.MutationObserver(checkFocus);
        if (hasTextFocus) {
            observer.observe(document, { childList: true, subtree: true });
        } else {
            observer.disconnect();
        }
    }
    for (const type of ["focus", "blur"]) {
        window.addEventListener(type, () => window.setTimeout(checkFocus), true);
    }

    window.open = (url) => {
        planetfallPost(stringify({ popUp: String(url ?? "about:blank") }));
        return null;
    };
    // There is no other window, so a link or a form that the user presses opens in this one.
    function keepHere(element, { isTrusted }) {
        const target = element?.getAttribute("target") ?? document.querySelector("base[target]")?.target;
        if (isTrusted && target?.toLowerCase() === "_blank") {
            element?.setAttribute("target", "_top");
        }
    }
    window.addEventListener("click", (event) => keepHere(event.composedPath().find((node) => node.matches?.("a[href], area[href]")), event), true);
    window.addEventListener("submit", (event) => keepHere(event.target, event), true);
    window.print = () => {};
    window.addEventListener("contextmenu", (event) => event.preventDefault());

    // The usual list of a <select> is a window of its own. This one is drawn in the page.
    const style = new window.CSSStyleSheet();
    style.replaceSync("select:not([multiple], [size]), ::picker(select) { appearance: base-select !important; }");
    document.adoptedStyleSheets.push(style);
})();
