// Paints a green card once every check has passed. Its entity is 1 m along the X axis of a parent at (10, 0, 0) that is turned left.
(function () {
    var waiting = ["timer", "interval", "update", "message", "method", "promise"];

    function expect(seen, expected) {
        var text = function (value) {
            return JSON.stringify(value, function (_, part) { return typeof part === "number" ? Math.round(part * 1000) / 1000 + 0 : part; });
        };
        if (text(seen) !== text(expected)) {
            throw new Error(text(seen) + " is not " + text(expected));
        }
    }

    function done(what) {
        waiting = waiting.filter(function (each) { return each !== what; });
        if (waiting.length === 0 && !done.isPainted) {
            done.isPainted = Entities.addEntity({type: "Box", unlit: true, color: {red: 0, green: 255, blue: 0}, parentID: MyAvatar.sessionUUID,
                localPosition: {x: 0, y: 0.65, z: -2}, dimensions: {x: 1, y: 1, z: 0}}, "local");
        }
    }

    function v(x, y, z) {
        return {x: x, y: y, z: z};
    }

    function checkMathematics() {
        var left = Quat.fromPitchYawRollDegrees(0, 90, 0), tilted = Quat.fromVec3Degrees(v(10, 20, 30));
        expect(Vec3.multiplyQbyV(left, Vec3.UNIT_X), v(0, 0, -1));
        expect(tilted, {x: 0.038, y: 0.189, z: 0.239, w: 0.952});
        expect(Quat.safeEulerAngles(tilted), v(10, 20, 30));
        expect(Quat.getForward(Quat.lookAtSimple(Vec3.ZERO, v(3, 0, 4))), v(0.6, 0, 0.8));
        expect(Quat.slerp(Quat.IDENTITY, left, 0.5), Quat.angleAxis(45, Vec3.UP));
        expect(Quat.multiply(left, Quat.inverse(left)), Quat.IDENTITY);
        expect(Quat.rotationBetween(Vec3.UNIT_X, Vec3.UNIT_NEG_Z), left);
        expect([Vec3.multiply(2, v(1, 2, 3)), Vec3.sum([1, 2, 3], {y: 1}), Vec3.distance(v(1, 1, 0), v(4, 5, 0))], [v(2, 4, 6), v(1, 3, 3), 5]);
        expect(Vec3.fromPolar(Vec3.toPolar(v(1, 2, 3))), v(1, 2, 3));
        var matrix = Mat4.createFromScaleRotAndTrans(v(2, 2, 2), left, v(1, 2, 3));
        expect([Mat4.transformPoint(matrix, v(1, 0, 0)), Mat4.transformPoint(Mat4.inverse(matrix), v(1, 2, 1))], [v(1, 2, 1), v(1, 0, 0)]);
        expect([Mat4.extractRotation(matrix), matrix.r1c3], [left, 2]);
        expect([Uuid.isNull(Uuid.NONE), Uuid.isNull(Uuid.generate())], [true, false]);
    }

    function checkEntities(id) {
        var own = Entities.getEntityProperties(id), parent = own.parentID;
        expect([own.position, own.localPosition, own.dimensions, own.lifetime, own.grab.grabbable, own.userData], [v(10, 0, -1), v(1, 0, 0), v(0.1, 0.1, 0.1), -1, true, ""]);
        Entities.editEntity(id, {position: v(10, 0, -3), velocity: v(0, 0, 0)});
        expect(Entities.getEntityProperties(id, "localPosition").localPosition, v(3, 0, 0));
        expect(Object.keys(Entities.getEntityProperties(id, ["name"])), ["id", "type", "lastEdited", "name"]);
        expect([Entities.findEntities(v(10, 0, -2.5), 1), Entities.findEntitiesByName("table", Vec3.ZERO, 20), Entities.getChildrenIDs(parent)], [[id], [parent], [id]]);
        var hit = Entities.findRayIntersection({origin: v(10, 5, 0), direction: v(0, -1, 0)});
        expect([hit.entityID, hit.distance, hit.surfaceNormal], [parent, 4.95, v(0, 1, 0)]);
        var overlay = Overlays.addOverlay("web3d", {url: "about:blank", position: v(90, 0, 0)});
        expect([Overlays.editOverlay(overlay, {url: "about:new"}), Entities.getEntityProperties(overlay).sourceUrl], [true, "about:new"]);
        Overlays.deleteOverlay(overlay);
        expect(Entities.getEntityProperties(overlay), {});

        var made = Entities.addEntity({type: "Light", position: v(10, 1, 0)}, "local");
        Entities.editEntity(made, {parentID: parent});
        expect(Entities.getEntityProperties(made, "localPosition").localPosition, v(0, 1, 0));
        Entities.deleteEntity(made);
        expect([Entities.getEntityProperties(made), Entities.addEntity({type: "Nonsense"})], [{}, null]);
    }

    this.answer = function (id, parameters) {
        expect([id, parameters], [this.id, ["1", "two"]]);
        done("method");
    };

    this.preload = function (id) {
        this.id = id;
        checkMathematics();
        checkEntities(id);
        expect([[], ["other"]].map((ids) => AvatarList.getPalData(ids).data.map((one) => [one.sessionUUID, one.position])), [[["", v(0, 0.95, 0)]], []]);
        expect([MyAvatar.position, Camera.position, AvatarList.getAvatarIdentifiers(), location.protocol], [v(0, 0.95, 0), v(0, 1.6, 0), [null], "file"]);
        Script.include("library/shared.js");
        expect([included, Script.require("./library/module.js")], [Script.resolvePath("library/near.png"), {data: [7]}]);

        Script.clearTimeout(Script.setTimeout(function () { expect("a cleared timer", "silent"); }, 10));
        Script.setTimeout(function () { done("timer"); }, 30);
        var ticks = 0, interval = Script.setInterval(function () {
            expect(++ticks <= 3, true);
            if (ticks === 3) {
                Script.clearInterval(interval);
                done("interval");
            }
        }, 10);
        Script.update.connect(function (seconds) {
            expect(seconds > 0 && seconds < 60, true);
            done("update");
        });
        Messages.subscribe("news");
        Messages.messageReceived.connect(function (channel, text, sender) {
            expect([channel, text, sender], ["news", "hello", MyAvatar.sessionUUID]);
            done("message");
        });
        Messages.sendMessage("news", "hello");
        Entities.callEntityMethod(id, "answer", [1, "two"]);
        Promise.resolve("promise").then(done);
    };
})
