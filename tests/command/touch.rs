//! Clicking, picking up, throwing and falling.

use serde_json::{Value as Json, json};

use crate::{scripts::entity_id, support::*};

fn floor() -> Json {
    json!({"id": entity_id(1), "type": "Box", "visible": false, "locked": true, "position": [0, -0.5, 0], "dimensions": [40, 1, 40]})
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
    let home = Home::new();
    let world = home.world(json!([
        floor(),
        crate_at([0.0, 1.6, -2.0], json!({"script": script}))
    ]));
    assert_color(home.snapshot(&world, &["--no-sky"]).at(0.0, 0.0), RED);
    let landed = eventually("it has landed", || {
        Some(home.snapshot(&world, &["--no-sky", "--after", "2", "--eye", "0,0.2,0"]))
            .filter(|seen| seen.at(0.0, 0.0) == GREEN)
    });
    let [_, _, top, bottom] = landed.extent(GREEN);
    assert!(
        top.abs_diff(89) <= 1 && bottom.abs_diff(110) <= 1,
        "{top} {bottom}"
    );
}

#[test]
fn hovering_clicking_and_triggering_reach_scripts() {
    let script = "(function () { var heard = []; var own = this; \
        ['hoverEnterEntity', 'clickDownOnEntity', 'startFarTrigger', 'stopFarTrigger', 'clickReleaseOnEntity', 'hoverLeaveEntity'].forEach(function (name) { \
            own[name] = function (id, more) { heard.push(name[0] + name[6] + (more.pos2D ? more.pos2D.x.toFixed(1) : more[0])); \
            if (name === 'hoverEnterEntity') Entities.editEntity(id, {color: [0, 255, 0]}); Window.displayAnnouncement(heard.join(' ')); }; }); })";
    for generation in ["0.52", "0.51"] {
        let mut session = Session::start(generation, false);
        let world = session.home.world(json!([card(
            json!({"position": [0, 1.6, -2], "script": script})
        )]));
        let _client = Running(session.client(&[&world]).spawn().unwrap());
        session.wait_to_read("Welcome");
        session.ask("right aim 0.2 0 0 0.2 0 -1");
        session.wait_to_see(GREEN);
        session.click("right");
        session.wait_to_read("hn0.7 co0.7 saright srright ce0.7");
        session.ask("right aim 0.2 0 0 5 0 -1");
        session.wait_to_read("hn0.7 co0.7 saright srright ce0.7 he0.7");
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
    let (_domain, address) = session.home.serve(
        &session
            .home
            .world(json!([floor(), crate_at([0.0, 1.6, -2.0], json!({}))])),
        &["--writable"],
    );
    let _client = Running(session.client(&[&address]).spawn().unwrap());
    let onlooker = Home::new();
    let wait_until = |what: &str, is_so: &dyn Fn([f64; 2], bool) -> bool| {
        eventually(what, || {
            let entity = onlooker
                .inspect(&address, &[])
                .into_iter()
                .find(|entity| entity["id"] == entity_id(2))
                .unwrap();
            is_so(
                ["x", "y"].map(|axis| entity["position"][axis].as_f64().unwrap()),
                entity.get("simulationOwner").is_some(),
            )
            .then_some(())
        })
    };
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
    wait_until("it is held", &|[x, y], is_owned| {
        is_owned && (x - 1.0).abs() < 0.01 && (y - 2.1).abs() < 0.01
    });
    let cube = onlooker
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
    wait_until("it lies on the floor", &|[_, y], is_owned| {
        !is_owned && (y - 0.2).abs() < 0.02
    });
}
