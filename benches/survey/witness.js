// Runs beside the script on trial. It sets up each step, and prints what reaches the entity or something that covers it.
// The survey names a step by how many tenths of a metre it holds the left hand from the head.
/* global Camera, Controller, Entities, MyAvatar, Quat, Script, Vec3, print */
(function () {
    const TARGET = "TARGET_ID";
    const STEPS = [null, "point", "grab", "equip", "made", "enter", "leave"];
    const RIGHT_HAND = 2;
    const POINTABLE = ["Box", "Sphere", "Shape", "Model", "Text", "Image", "Web"];
    // The entity is then on the right, so no ray passes near the panel, where a click could answer a question.
    const SIDEWAYS = Quat.fromPitchYawRollDegrees(0, 90, 0);
    const tried = new Set();
    const said = new Set();
    let [step, subject, start] = [null, TARGET, null];

    const read = (id) => Entities.getEntityProperties(id, ["type", "position", "rotation", "dimensions", "visible", "ignorePickIntersection", "href", "script", "name"]);
    const canBeClicked = ({ type, visible, ignorePickIntersection, href }) => POINTABLE.includes(type) && visible && !ignorePickIntersection && !href;

    /** Where a line from the entity's middle along Z leaves its box. */
    function faceOf({ position, rotation, dimensions }) {
        const way = Vec3.multiplyQbyV(Quat.inverse(rotation), Vec3.UNIT_Z);
        const distances = ["x", "y", "z"].filter((axis) => way[axis]).map((axis) => dimensions[axis] / 2 / Math.abs(way[axis]));
        return Vec3.sum(position, { x: 0, y: 0, z: Math.min(...distances) });
    }

    /** The world's other entities are hidden from rays, so a script has made this one. Those with scripts come first. */
    function nextMade() {
        const kindOf = ({ script, name }) => script || name;
        const made = Entities.findEntities(Vec3.ZERO, 1000).filter((id) => id !== TARGET).map((id) => ({ ...read(id), id }));
        const untried = made.filter((entity) => canBeClicked(entity) && !tried.has(kindOf(entity)));
        const next = untried.find(({ script }) => script) ?? untried[0];
        if (next) {
            tried.add(kindOf(next));
        }
        return next?.id;
    }

    function say(what) {
        if (!said.has(what)) {
            said.add(what);
            print(`witness ${step} ${what}`);
        }
    }

    function begin() {
        if (start && subject === TARGET && ["grab", "equip"].includes(start.step)) {
            Entities.editEntity(TARGET, { position: start.position, rotation: start.rotation, velocity: Vec3.ZERO });
        }
        said.clear();
        subject = step === "made" ? nextMade() : TARGET;
        start = subject && { ...read(subject), step };
        if (!start?.type) {
            start = null;
            return say("ready null");
        }
        if (step === "made") {
            Entities.editEntity(TARGET, { ignorePickIntersection: true });
        } else if (step === "grab" || step === "equip") {
            Entities.editEntity(TARGET, { grab: { grabbable: true, grabDelegateToParent: false, equippable: step === "equip" } });
        }
        const place = step === "enter" ? start.position : Vec3.sum(faceOf(start), { x: 0, y: 0, z: 0.7 });
        if (MyAvatar.isSeated()) {
            MyAvatar.endSit(place, SIDEWAYS);
        }
        // A fall would spoil the aim.
        MyAvatar.setGravity(0);
        MyAvatar.velocity = Vec3.ZERO;
        MyAvatar.goToLocation(place, true, SIDEWAYS);
        Script.setTimeout(tellWhere, 150);
    }

    /** The middle of the entity's front, from the head, in the room's metres. */
    function tellWhere() {
        const now = read(subject);
        const offset = Vec3.subtract(faceOf(now.type ? now : start), Camera.position);
        const { x, y, z } = Vec3.multiply(Vec3.multiplyQbyV(Quat.inverse(Camera.orientation), offset), 1 / MyAvatar.scale);
        say(`ready ${JSON.stringify([x, y, z])}`);
    }

    for (const name of ["hoverEnterEntity", "hoverOverEntity", "holdingClickOnEntity", "clickReleaseOnEntity", "enterEntity"]) {
        Entities[name].connect((id, event) => (name === "enterEntity" ? id === subject : event.id === RIGHT_HAND) && say(name));
    }
    Script.setInterval(() => {
        const isTracked = Controller.getPoseValue(Controller.Standard.LeftHand).valid;
        const next = isTracked && STEPS[Math.round((Vec3.distance(MyAvatar.getLeftPalmPosition(), Camera.position) / MyAvatar.scale) * 10)];
        if (next && next !== step) {
            step = next;
            begin();
        } else if (MyAvatar.isSeated()) {
            say("seated");
        } else if (start && ["grab", "equip"].includes(step) && Vec3.distance(read(TARGET).position ?? start.position, start.position) > 0.02) {
            say("moved");
        }
    }, 40);
    say("started");
});
