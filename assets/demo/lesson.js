// One lesson of the demo. The entity's userData names the lesson's sign, and what the visitor is to do.
/* global Controller, Entities, MyAvatar */
(function () {
    const DONE = { red: 16, green: 112, blue: 84 };
    const JUMP = Controller.findAction("TranslateY");
    let lesson;
    let cameFrom;

    function pass(action) {
        if (action === lesson.action) {
            Entities.editEntity(lesson.sign, { backgroundColor: DONE });
        }
    }

    function standUp(action, value) {
        if (action === JUMP && value > 0) {
            Controller.actionEvent.disconnect(standUp);
            MyAvatar.endSit(cameFrom, MyAvatar.orientation);
            cameFrom = undefined;
        }
    }

    function sit() {
        if (!cameFrom) {
            cameFrom = MyAvatar.position;
            MyAvatar.beginSit(lesson.hips, { x: 0, y: 0, z: 0, w: 1 });
            Controller.actionEvent.connect(standUp);
            pass("sit");
        }
    }

    this.preload = (id) => {
        lesson = JSON.parse(Entities.getEntityProperties(id, "userData").userData);
        // What takes presses cannot be teleported onto, so only the seat does.
        if (lesson.action === "sit") {
            this.mousePressOnEntity = sit;
        }
    };
    this.enterEntity = () => pass("enter");
    this.startNearGrab = this.startDistanceGrab = () => pass("grab");
});
