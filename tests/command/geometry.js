// Prints what has passed. Its world has a ball at (10, 0, 0), 2 m wide, and an arm at (0, 0, -5) whose joint "hand" is 1 m above "base".
/* global Entities, Picks, PickType, Pointers, Selection, Script, Vec3, Quat, MyAvatar, Camera, Overlays, AnimationCache, TextureCache, Resource, print */
(function () {
    const v = (x, y, z) => ({ x, y, z });
    const named = (name) => Entities.findEntitiesByName(name, Vec3.ZERO, 100)[0];

    function expect(seen, expected) {
        const text = (value) => JSON.stringify(value, (_, part) => (typeof part === "number" ? Math.round(part * 20) / 20 + 0 : part));
        if (text(seen) !== text(expected)) {
            throw new Error(`${text(seen)} is not ${text(expected)}`);
        }
    }

    function when(isSo, action) {
        const timer = Script.setInterval(() => isSo() && (Script.clearInterval(timer), action()), 20);
    }

    function checkRays(ball) {
        const down = (x, z) => ({ origin: v(10 + x, 5, z), direction: v(0, -1, 0) });
        const find = Entities.findRayIntersection;
        expect([find(down(0.9, 0.9)).distance, find(down(0.9, 0.9), true).intersects, find(down(0.6, 0), true).distance], [4, false, 4.2]);
        expect([find(down(0, 0), true, [], [ball]).entityID, find(down(0, 0), true, [], [], true, true).intersects], [null, false]);

        const filter = Picks.PICK_ENTITIES | Picks.PICK_INCLUDE_NONCOLLIDABLE;
        const pick = Picks.createPick(PickType.Ray, { filter, position: v(10.6, 5, 0) });
        expect(Picks.getPrevPickResult(pick).intersects, false);
        Picks.enablePick(pick);
        const hit = Picks.getPrevPickResult(pick);
        expect([hit.type, hit.objectID, hit.intersection, hit.searchRay.direction], [Picks.INTERSECTED_ENTITY, ball, v(10.6, 0.8, 0), v(0, -1, 0)]);
        expect(Vec3.dot(hit.surfaceNormal, v(0.6, 0.8, 0)), 1);
        Picks.removePick(pick);
        expect(Picks.getPrevPickResult(pick), {});
        const result = (type, properties) => Picks.getPrevPickResult(Picks.createPick(type, { enabled: true, filter, ...properties }));
        expect(result(PickType.Ray, { position: v(10, 5, 0), maxDistance: 3 }).intersects, false);
        expect(result(PickType.Ray, { position: v(10, 5, 0), filter: Picks.PICK_ENTITIES }).intersects, false);
        expect(result(PickType.Ray, { parentID: ball, position: v(0, 3, 0) }).distance, 2);
        expect(result(PickType.Ray, { joint: "Avatar" }).searchRay, { origin: v(0, 1.6, 0), direction: v(0, 0, -1) });
        expect(result(PickType.Parabola, { position: v(6, 3, 0), direction: Vec3.UNIT_X, speed: 2 }).intersection, v(10, 1, 0));
        expect(Camera.computePickRay(640, 0).direction, v(0, Math.sin(Math.PI / 8), -Math.cos(Math.PI / 8)));

        const renderStates = [{ name: "on", path: { type: "line3d" }, end: { type: "sphere", name: "end" } }];
        const pointer = Pointers.createPointer(PickType.Ray, { enabled: true, filter, position: v(10, 5, 0), renderStates });
        Pointers.setRenderState(pointer, "on");
        when(() => named("end"), () => {
            expect([Entities.getEntityProperties(named("end")).position, Overlays.findOverlays(v(10, 3, 0), 0.1).length], [v(10, 1, 0), 1]);
            Pointers.removePointer(pointer);
            expect(Overlays.findOverlays(v(10, 3, 0), 0.1), []);
            checkSelection(ball);
            print("passed rays");
        });
    }

    function checkSelection(ball) {
        expect([Selection.addToSelectedItemsList("a", "entity", ball), Selection.addToSelectedItemsList("a", "entity", ball)], [true, false]);
        expect([Selection.getSelectedItemsList("a"), Selection.getSelectedItemsList("b"), Entities.getChildrenIDs(ball)], [{ entities: [ball] }, {}, []]);
        Selection.enableListHighlight("a", { outlineUnoccludedColor: { red: 0, green: 9, blue: 0 } });
        const box = Entities.getEntityProperties(Entities.getChildrenIDs(ball)[0]);
        expect([box.position, box.dimensions, box.color.green, box.primitiveMode], [v(10, 0, 0), v(2, 2, 2), 9, "lines"]);
        expect([Selection.removeListFromMap("a"), Selection.removeListFromMap("a"), Entities.getChildrenIDs(ball)], [true, false, []]);
    }

    function checkJoints(arm) {
        const [base, hand] = ["base", "hand"].map((name) => Entities.getJointIndex(arm, name));
        const handAt = () => Entities.localToWorldPosition(Vec3.ZERO, arm, hand);
        const atRest = handAt();
        expect([Entities.getJointParent(arm, hand), Entities.getJointIndex(arm, "foot"), Entities.getLocalJointTranslation(arm, hand)], [base, -1, v(0, 1, 0)]);
        const roll = Quat.fromPitchYawRollDegrees(0, 0, 90);
        expect([Entities.setLocalJointRotation(arm, base, roll), Entities.setLocalJointRotation(arm, 99, roll)], [true, false]);
        expect([Vec3.subtract(handAt(), atRest), Entities.getAbsoluteJointRotationInObjectFrame(arm, hand)], [v(-1, -1, 0), roll]);
        Entities.setAbsoluteJointRotationInObjectFrame(arm, hand, Quat.IDENTITY);
        expect(Entities.getLocalJointRotation(arm, hand), Quat.inverse(roll));
        const child = Entities.addEntity({ type: "Box", parentID: arm, parentJointIndex: hand }, "local");
        expect([Entities.getChildrenIDsOfJoint(arm, hand), Entities.getChildrenIDsOfJoint(arm, base)], [[child], []]);

        const head = MyAvatar.getJointIndex("Head");
        expect([MyAvatar.getAbsoluteJointTranslationInObjectFrame(head), MyAvatar.jointToWorldPoint(v(0, 0, 1), head)], [v(0, 0.65, 0), v(0, 1.6, -1)]);
        print("passed joints");
    }

    function checkCaches() {
        const url = Script.resolvePath("arm.gltf");
        const [there, absent] = [AnimationCache.prefetch(url), TextureCache.prefetch(Script.resolvePath("none.png"))];
        expect(there.state, Resource.State.LOADING);
        when(() => there.state === Resource.State.FINISHED && absent.state === Resource.State.FAILED, () => {
            const { jointNames, frames } = AnimationCache.getAnimation(url);
            expect(frames.at(-1).rotations[jointNames.indexOf("hand")], { x: 0, y: 1, z: 0, w: 0 });
            print("passed caches");
        });
    }

    function checkActions(puck) {
        const id = Entities.addAction("tractor", puck, { targetPosition: v(3, 20, 0), linearTimeScale: 0.2, tag: "pull" });
        expect([Entities.getActionIDs(puck), Entities.getActionArguments(puck, id).tag, Entities.addAction("tractor", null, {})], [[id], "pull", null]);
        when(() => Vec3.distance(Entities.getEntityProperties(puck).position, v(3, 20, 0)) < 0.05, () => {
            expect([Entities.deleteAction(puck, id), Entities.deleteAction(puck, id)], [true, false]);
            print("passed actions");
        });
    }

    this.preload = function () {
        const tagged = (tags, minded) => Entities.findEntitiesByTags(tags, Vec3.ZERO, 100, minded);
        expect([tagged(["round", "RED"]), tagged(["round", "RED"], true), tagged(["round", "blue"])], [[named("ball")], [], []]);
        checkRays(named("ball"));
        when(() => Entities.getJointNames(named("arm")).length > 0, () => checkJoints(named("arm")));
        checkCaches();
        checkActions(named("puck"));
    };
})
