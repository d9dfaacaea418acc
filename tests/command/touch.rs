//! Clicking, picking up, throwing and falling.

use serde_json::{Value as Json, json};

use crate::{scripts::entity_id, support::*};

fn floor() -> Json {
    with(ground(), json!({"id": entity_id(1)}))
}

fn crate_at(position: [f32; 3], more: Json) -> Json {
    let plain = json!({"id": entity_id(2), "type": "Box", "unlit": true, "color": RED, "dimensions": [0.4, 0.4, 0.4], "dynamic": true, "gravity": [0, -9.8, 0], "restitution": 0});
    with(with(plain, json!({"position": position})), more)
}

#[test]
fn in_a_world_file_a_dynamic_entity_falls_lands_and_its_script_hears_of_it() {
    let script = format!(
        "(function () {{ this.collisionWithEntity = function (id, other, contact) {{ \
        if (other === '{}' && Math.abs(contact.contactPoint.y) < 0.1) Entities.editEntity(id, {{color: [0, 255, 0]}}); }}; }})",
        entity_id(1)
    );
    let mut session = Session::start("0.52", false);
    let world = session.home.world(json!([
        floor(),
        crate_at([0.0, 1.6, -2.0], json!({"script": script}))
    ]));
    let unmoved = session.home.snapshot(&world, &["--no-sky"]);
    assert_color(unmoved.at(0.0, 0.0), RED);

    let _client = session.visit(&[&world]);
    session.wait_to_read("Welcome");
    // The eye is level with the middle of a crate that lies on the floor.
    session.ask("head 0 -1.4 0 0");
    let has_landed = |view: &image::RgbImage| {
        let [_, _, top, bottom] = extent(view, GREEN);
        top.abs_diff(89) <= 1 && bottom.abs_diff(110) <= 1
    };
    session.wait_for_view("it has landed", has_landed);
    session.ask("wait 30");
    assert!(has_landed(&session.view()));
}

#[test]
fn hovering_clicking_and_triggering_reach_scripts() {
    let script = "(function () { var own = this; \
        ['hoverEnterEntity', 'clickDownOnEntity', 'startFarTrigger', 'stopFarTrigger', 'clickReleaseOnEntity', 'hoverLeaveEntity'].forEach(function (name) { \
            own[name] = function (id, more) { print('heard ' + name + (more.pos2D ? ' at x = ' + more.pos2D.x.toFixed(1) : ' from the ' + more[0])); \
            if (name === 'hoverEnterEntity') Entities.editEntity(id, {color: [0, 255, 0]}); }; }); })";
    for release in ["0.52", "0.51"] {
        let mut session = Session::start(release, false);
        let world = session.home.world(json!([card(
            json!({"position": [0, 1.6, -2], "script": script})
        )]));
        let client = session.visit(&[&world]);
        session.wait_to_read("Welcome");
        session.ask("right aim 0.2 0 0 0.2 0 -1");
        session.wait_to_see(GREEN);
        session.click("right");
        client.wait_for_log("heard clickReleaseOnEntity");
        session.ask("right aim 0.2 0 0 5 0 -1");
        client.wait_for_log("heard hoverLeaveEntity");
        assert_eq!(
            client.printed("heard"),
            [
                "hoverEnterEntity at x = 0.7",
                "clickDownOnEntity at x = 0.7",
                "startFarTrigger from the right",
                "stopFarTrigger from the right",
                "clickReleaseOnEntity at x = 0.7",
                "hoverLeaveEntity at x = 0.7",
            ]
        );
    }
}

#[test]
fn a_script_reads_the_controllers() {
    let script = "(function () { Script.setInterval(function () { \
        Window.displayAnnouncement('Held ' + ['LT', 'RT', 'RightGrip'].map(function (name) { return Controller.getValue(Controller.Standard[name]); })); }, 50); })";
    let mut session = Session::start("0.52", false);
    let world = session.home.world(json!([card(json!({"script": script}))]));
    let _client = Running(session.client(&[&world]).spawn().unwrap());
    session.ask("right aim 0.2 0 0 0.2 5 0");
    session.wait_to_read("Held 0,0,0");
    session.ask("right select 1");
    session.wait_to_read("Held 0,1,0");
}

#[test]
fn what_is_picked_up_and_dropped_moves_for_everyone_and_is_owned_only_meanwhile() {
    let mut session = Session::start("0.52", false);
    let state = "(own => `x = ${own.position.x.toFixed(2)}, y = ${own.position.y.toFixed(2)}, \
        ${/[1-9a-f]/.test(JSON.stringify(own.simulationOwner ?? 0)) ? 'owned' : 'free'}`)(Entities.getEntityProperties(id))";
    let watched = crate_at([0.0, 1.6, -2.0], json!({"script": watch("crate:", state)}));
    let world = session.home.world(json!([floor(), watched]));
    let (_domain, address) = session.home.serve(&world, &["--writable"]);
    let _client = session.visit(&[&address]);
    let elsewhere = Session::start("0.52", false);
    let onlooker = elsewhere.visit(&[&format!("{address}/0,0,10")]);
    onlooker.wait_for_print("crate: x = 0.00, y = 1.60, free");
    // Nobody owns it, so it hangs there.
    session.wait_to_see(RED);
    session.wait_for("labels", json!(CLOSED_PANEL));
    let resting = session.settle()["fittings"].as_u64().unwrap();
    session.ask("right aim 0 0 0 0 0 -1");
    session.wait_for("fittings", json!(resting + 1));
    session.ask("right grab 1");
    session.wait_for("captures", json!(1));
    session.ask("right aim 1 0.5 0 1 0.5 -1");
    session.wait_to_see(BLACK);
    onlooker.wait_for_print("crate: x = 1.00, y = 2.10, owned");
    let cube = elsewhere
        .home
        .inspect(&address, &[])
        .into_iter()
        .find(|entity| entity["id"] == entity_id(2))
        .unwrap()["queryAACube"]
        .clone();
    assert!(
        (cube["x"].as_f64().unwrap() + cube["scale"].as_f64().unwrap() / 2.0 - 1.0).abs() < 0.01,
        "{cube}"
    );
    session.settle();
    session.ask("right grab 0");
    onlooker.wait_for_log("y = 0.20, free");
}

#[test]
fn a_locked_dispenser_gives_clones_up_to_its_limit_which_stay_above_the_ground() {
    let dispenser = crate_at(
        [0.0, 1.6, -2.0],
        json!({"name": "box", "dynamic": false, "locked": true, "cloneable": true, "cloneLimit": 1, "cloneLifetime": 600}),
    );
    let mut session = Session::start("0.52", false);
    let world = session.home.world(json!([floor(), dispenser]));
    let (_domain, address) = session.home.serve(&world, &["--writable"]);
    let client = session.visit(&[&address]);
    session.wait_to_see(RED);
    session.wait_for("labels", json!(CLOSED_PANEL));
    let resting = session.settle()["fittings"].as_u64().unwrap();
    let grab = |session: &mut Session| {
        session.ask("right aim 0 0 0 0 0 -1");
        session.wait_for("fittings", json!(resting + 1));
        session.ask("right grab 1");
    };
    grab(&mut session);
    session.wait_for("captures", json!(1));
    session.ask("right aim 1 -3 0 1 -3 -1");
    let boxes = eventually("the clone is on the floor", || {
        let mut boxes = session.home.inspect(&address, &[]);
        boxes.retain(|entity| {
            entity["name"]
                .as_str()
                .is_some_and(|name| name.starts_with("box"))
        });
        boxes.sort_by_key(|entity| entity["name"].as_str().map(str::len));
        (boxes.get(1)?["position"]["x"].as_f64()? > 0.99).then_some(boxes)
    });
    let heights = boxes
        .iter()
        .map(|entity| (entity["position"]["y"].as_f64().unwrap() * 100.0).round());
    assert_eq!(Vec::from_iter(heights), [160.0, 20.0]);
    assert_eq!(
        (&boxes[1]["cloneOriginID"], boxes[1]["lifetime"].as_f64()),
        (&json!(entity_id(2)), Some(600.0))
    );
    session.ask("right grab 0");
    grab(&mut session);
    client.wait_for_log("has all the clones that it may");
}

#[test]
fn an_equipped_clone_hears_of_it_sits_in_the_hand_and_stays_until_the_next_grip() {
    let script = "(function () { var own = this; ['startEquip', 'continueEquip', 'releaseEquip', 'startDistanceGrab'].forEach(function (name) { \
        var last; own[name] = function (id, more) { \
            var line = name + ' ' + more[0] + (name === 'continueEquip' ? ' ' + Entities.getEntityProperties(id).position.z.toFixed(2) : ''); \
            if (line !== last) print('tool ' + line); last = line; }; }); })";
    let grab = json!({"equippable": true, "equippableRightPosition": [0, 0.36, 0]});
    let tool = crate_at(
        [0.0, 1.6, -2.0],
        json!({"dynamic": false, "cloneable": true, "grab": grab, "script": script}),
    );
    let mut session = Session::start("0.52", false);
    let client = session.visit(&[&session.home.world(json!([floor(), tool]))]);
    session.wait_to_read("Welcome");
    for line in [
        "right aim 0.1 0 -0.2 0.1 0 -1",
        "wait 30",
        "right grab 1",
        "right grab 0",
    ] {
        session.ask(line);
    }
    client.wait_for_print("tool continueEquip right -0.50");
    session.ask("right aim 0.1 0 -0.7 0.1 0 -1");
    client.wait_for_print("tool continueEquip right -1.00");
    session.ask("right grab 1");
    client.wait_for_print("tool releaseEquip right");
    let mut heard = client.printed("tool");
    heard.retain(|line| !line.starts_with("continue"));
    assert_eq!(heard, ["startEquip right", "releaseEquip right"]);
}
