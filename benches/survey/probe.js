// Says which callbacks it waits for, and prints each the first time that it comes.
/* global Script, print */
(function () {
    const CALLBACKS = `preload timer enterEntity leaveEntity hoverEnterEntity hoverOverEntity hoverLeaveEntity
        mousePressOnEntity mouseReleaseOnEntity clickDownOnEntity holdingClickOnEntity clickReleaseOnEntity
        startFarTrigger continueFarTrigger stopFarTrigger startNearTrigger continueNearTrigger stopNearTrigger
        startDistanceGrab continueDistanceGrab startNearGrab continueNearGrab releaseGrab startEquip continueEquip releaseEquip`.split(/\s+/);
    const unheard = new Set(CALLBACKS);
    print(`probe wants ${CALLBACKS.join(" ")}`);
    for (const name of CALLBACKS) {
        this[name] = () => unheard.delete(name) && print(`probe heard ${name}`);
    }
    Script.setTimeout(this.timer, 4000);
});
