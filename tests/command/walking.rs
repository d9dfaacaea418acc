//! Walking, flying and sitting, with each kind of device.

use serde_json::{Value as Json, json};

use crate::support::*;

/// Where the feet are, to a decimetre, and whether they fly.
const FEET: &str = "Object.values(MyAvatar.feetPosition).map(part => Math.round(part * 10) / 10 + 0).join(' ') + (MyAvatar.isFlying() ? ' flying' : '')";

fn watcher() -> Json {
    json!({"type": "Empty", "script": watch("feet", FEET)})
}

/// A pen 6 m wide round the origin, with a step of 0.3 m before its far wall.
fn pen() -> Vec<Json> {
    let block = |position: [f32; 3], size: [f32; 3]| json!({"type": "Box", "locked": true, "position": position, "dimensions": size});
    vec![
        ground(),
        watcher(),
        block([0.0, 0.15, -2.5], [6.0, 0.3, 1.0]),
        block([0.0, 1.5, -3.0], [6.0, 3.0, 0.1]),
        block([3.0, 1.5, 0.0], [0.1, 3.0, 6.0]),
    ]
}

/// 0.51 tells of the head only over a bus.
fn with_a_tracked_head() -> impl Iterator<Item = Session> {
    [("0.52", false), ("0.51", true)]
        .into_iter()
        .filter(|(_, with_bus)| !with_bus || has_program("dbus-daemon"))
        .map(|(release, with_bus)| Session::start(release, with_bus))
}

/// Waits until the visitor stands at the origin.
fn enter(session: &mut Session, entities: Vec<Json>) -> Client {
    let client = session.visit(&[&session.home.world(entities.into())]);
    client.wait_for_print("feet 0 0 0");
    client
}

#[track_caller]
fn assert_ends(client: &mut Client, state: &str, feet: [f64; 3]) {
    let visitor = client.leave()["visitor"].take();
    let is_near =
        |axis: usize| (visitor["position"][axis].as_f64().unwrap() - feet[axis]).abs() < 0.06;
    assert!(
        visitor["state"] == state && (0..3).all(is_near),
        "{visitor}"
    );
}

#[test]
fn the_left_stick_walks_where_the_head_faces_up_a_step_and_to_a_wall() {
    for mut session in with_a_tracked_head() {
        let mut client = enter(&mut session, pen());
        session.ask("left aim -0.2 -0.4 -0.2 -0.2 5 -0.2");
        session.ask("left stick 0 1");
        // 0.51 does not say which hand this is, and it stays the left one.
        session.ask("left aim 0.2 -0.4 -0.2 0.2 5 -0.2");
        client.wait_for_print("feet 0 0.3 -2.7");
        session.ask("head 0 0 0 -90 -40");
        client.wait_for_print("feet 2.7 0.3 -2.7");
        assert_ends(&mut client, "standing", [2.7, 0.3, -2.7]);
    }
}

#[test]
fn a_mouse_and_a_fist_walk_and_take_off() {
    for (begin, ahead, up, end) in [
        (
            ["mouse aim 0 0 0 0 0 -1", "mouse middle 1"],
            "",
            "mouse aim 0 0 0 0 5 -1",
            "mouse middle 0",
        ),
        (
            ["right-hand aim 0.3 -0.4 0 0.3 0 0", "right-hand grab 1"],
            "right-hand aim 0.3 -0.4 -0.3 0.3 0 -0.3",
            "right-hand aim 0.3 0 -0.1 0.3 1 -0.1",
            "right-hand grab 0",
        ),
    ] {
        let mut session = Session::start("0.52", false);
        let mut client = enter(&mut session, pen());
        for line in begin.into_iter().chain(["wait 30", ahead]) {
            session.ask(line);
        }
        client.wait_for_print("feet 0 0.3 -2.7");
        session.ask(up);
        eventually("the wall is below", || {
            let last = client.printed("feet").pop()?;
            (last.split(' ').nth(1)?.parse::<f32>().ok()? > 4.0).then_some(())
        });
        session.ask(end);
        assert_eq!(client.leave()["visitor"]["state"], "flying");
    }
}

#[test]
fn a_flat_windows_keys_stop_at_a_wall_keep_the_eye_level_and_take_the_panel_along() {
    let mut session = with_a_tracked_head().last().unwrap();
    let mut world = pen();
    let eye = "(Camera.position.y - MyAvatar.feetPosition.y).toFixed(1) + ' ' + (Camera.position.z > -2.95)";
    world.push(json!({"type": "Empty", "script": watch("eye", eye)}));
    let mut client = enter(&mut session, world);
    // W is held with the gaze 30° down, in quick frames and then in the slowest.
    for along in [0.1, 0.2, 0.95, 1.7, 2.45, 3.2, 3.95, 4.7, 5.45] {
        session.ask(&format!("head 0 {} {} 0 -30", along * -0.5, along * -0.866));
        session.ask("wait 30");
    }
    client.wait_for_print("feet 0 0.3 -2.7");
    session.press(&["Planetfall"]);
    session.wait_to_read("Close");
    eventually("the eye is level", || {
        (client.printed("eye").pop()? == "1.6 true").then_some(())
    });
    assert!(
        client
            .printed("eye")
            .iter()
            .all(|eye| eye.ends_with("true"))
    );
    assert_ends(&mut client, "standing", [0.0, 0.3, -2.7]);
}

#[test]
fn a_visitor_falls_to_a_floor_hovers_over_nothing_and_a_snapshots_eye_stays() {
    let mut session = Session::start("0.52", false);
    let world = session.home.world(json!([ground(), watcher()]));
    let (_domain, address) = session.home.serve(&world, &[]);
    for (start, end, state, feet) in [
        ("0,4,0", "feet 0 0 0", "standing", [0.0; 3]),
        ("50,4,0", "feet 50 4 0 flying", "flying", [50.0, 4.0, 0.0]),
    ] {
        let mut client = session.visit(&[&format!("{address}/{start}")]);
        client.wait_for_print(end);
        session.ask("wait 60");
        assert_ends(&mut client, state, feet);
    }
    let report = session
        .home
        .snapshot(&address, &["--eye", "0,5.6,0", "--after", "1"])
        .report;
    assert!((report["visitor"]["position"][1].as_f64().unwrap() - 4.0).abs() < 1e-6);
}

#[test]
fn a_mouse_teleports_straight_down_but_not_by_a_press_that_a_script_takes() {
    for release in ["0.52", "0.51"] {
        let mut session = Session::start(release, false);
        let pad = |x: f32, method: &str| {
            let script =
                format!("(function () {{ this.{method} = function () {{ print('pad {x}'); }}; }})");
            json!({"type": "Box", "locked": true, "position": [x, 0, 0], "dimensions": [1, 0.2, 1], "script": script})
        };
        let pads = [
            pad(2.0, "clickReleaseOnEntity"),
            pad(4.0, "hoverEnterEntity"),
        ];
        let client = enter(
            &mut session,
            [ground(), watcher()].into_iter().chain(pads).collect(),
        );
        session.hold_select("mouse", "2 0 0 2 -1 0");
        client.wait_for_print("pad 2");
        session.teleport("mouse", "4 0 0 4 -1 0");
        client.wait_for_print("feet 4 0.1 0");
    }
}

#[test]
fn comfort_is_chosen_on_the_panel_and_remembered() {
    let mut session = Session::start("0.52", false);
    let mut world = pen();
    world.push(json!({"type": "Empty", "script": watch("eye", "Camera.position.y.toFixed(1)")}));
    world
        .push(json!({"type": "Empty", "script": watch("yaw", "Math.round(MyAvatar.bodyYaw) + 0")}));
    let mut client = enter(&mut session, world.clone());
    session.ask("head 0 -0.9 0 0");
    client.wait_for_print("eye 0.7");
    session.wait_for_the_panel_to_follow();
    session.press(&[
        "Planetfall",
        "Me",
        "Seated height: off",
        "Faster",
        "Smooth turning: off",
        "Teleport only: off",
    ]);
    session.wait_to_read("Teleport only: on");
    client.leave();

    let client = enter(&mut session, world);
    client.wait_for_print("eye 1.6");
    session.press(&["Planetfall", "Me"]);
    session.wait_to_read("Speed 150%");
    for line in [
        "left aim 0 -0.9 0 1 -2.5 0",
        "left stick 0 1",
        "wait 60",
        "left stick 0 0",
    ] {
        session.ask(line);
    }
    client.wait_for_print("feet 1 0 0");
    session.ask("left stick 0.5 0");
    eventually("the visitor turns by degrees", || {
        (client.printed("yaw").len() > 5).then_some(())
    });
}

/// Sits on a press, and stands up on the action that Overte's usual seats wait for.
const SEAT: &str = "(function () { \
    function act(action) { if (action === 50) { MyAvatar.endSit(MyAvatar.position, MyAvatar.orientation); Entities.callEntityClientMethod(); print('seat is free'); } } \
    this.mousePressOnEntity = function (id) { \
        MyAvatar.beginSit(Entities.getEntityProperties(id).position, Quat.IDENTITY); Controller.actionEvent.connect(act); }; })";

#[test]
fn a_seat_is_sat_on_by_a_click_and_left_by_a_jump_by_walking_or_from_the_panel() {
    let seat = json!({"type": "Box", "position": [0, 0.5, -2], "dimensions": [0.5, 0.02, 0.5], "collisionless": true, "script": SEAT});
    for leaving in ["", "right context 1", "left stick 0 -0.16", "panel"] {
        let mut session = Session::start("0.52", false);
        let mut client = enter(&mut session, vec![ground(), watcher(), seat.clone()]);
        session.ask("mouse aim 0 0 0 0 -1.1 -2");
        session.ask("wait 30");
        session.click("mouse");
        session.wait_to_read("Stand up");
        match leaving {
            "" => {
                assert_ends(&mut client, "sitting", [0.0, -0.45, -2.0]);
                continue;
            }
            "panel" => session.press(&["Stand up"]),
            line => {
                let device = line.split(' ').next().unwrap();
                for line in [&format!("{device} aim 0 -0.4 0 0 5 0"), line] {
                    session.ask(line);
                }
            }
        }
        client.wait_for_print("seat is free");
        let end = if leaving == "panel" {
            "0 0 0"
        } else {
            "0 0 -2"
        };
        eventually("the feet are on the floor", || {
            client
                .printed("feet")
                .iter()
                .skip(2)
                .any(|feet| feet == end)
                .then_some(())
        });
    }
}

#[test]
fn a_jump_leaves_a_seat_whose_script_does_not_listen_and_no_number_seats_nobody() {
    let script = "(function () { Script.setTimeout(function () { MyAvatar.beginSit({x: NaN, y: 0, z: 0}, Quat.IDENTITY); \
        print('seated ' + MyAvatar.isSeated()); MyAvatar.beginSit({x: 2, y: 0.95, z: 0}, Quat.IDENTITY); }, 300); })";
    let mut session = Session::start("0.52", false);
    let seat = json!({"type": "Empty", "script": script});
    let sits = json!({"type": "Empty", "script": watch("sits", "MyAvatar.isSeated()")});
    let client = session.visit(&[&session.home.world(json!([ground(), seat, sits]))]);
    client.wait_for_print("seated false");
    client.wait_for_print("sits true");
    for line in [
        "right aim 0 -0.4 0 0 5 0",
        "wait 5",
        "right context 1",
        "wait 5",
        "right context 0",
    ] {
        session.ask(line);
    }
    eventually("the visitor stands", || {
        (client.printed("sits").last()? == "false").then_some(())
    });
}

#[test]
fn a_press_on_what_the_other_hand_holds_does_not_teleport_and_a_refused_clone_is_told_of() {
    let mut session = Session::start("0.52", false);
    let tool = json!({"type": "Box", "position": [0, 1.2, -0.5], "dimensions": [0.3, 0.3, 0.3], "cloneable": true,
        "cloneLimit": 1, "collisionless": true, "script": "(function () { this.startNearGrab = function () { print('held'); }; })"});
    let mut client = enter(&mut session, vec![ground(), watcher(), tool]);
    for line in [
        "right aim 0 -0.4 -0.25 0 -0.4 -5",
        "wait 30",
        "right grab 1",
    ] {
        session.ask(line);
    }
    client.wait_for_print("held");
    for line in [
        "right aim 1 -0.4 -0.25 1 -0.4 -5",
        "left aim 1 0 0 1 -0.4 -0.5",
        "wait 30",
        "left select 1",
        "wait 60",
        "left select 0",
        "left aim 0 -0.4 -0.25 0 -0.4 -5",
        "wait 30",
        "left grab 1",
    ] {
        session.ask(line);
    }
    session.wait_to_read("You cannot take a copy");
    assert_ends(&mut client, "standing", [0.0; 3]);
}

#[test]
fn a_script_throws_and_resizes_the_visitor_within_the_domains_limits() {
    let script = "(function () { Script.setTimeout(function () { \
        MyAvatar.scale = 50; MyAvatar.setGravity(-2); MyAvatar.velocity = {x: 1, y: 2, z: 0}; \
        print('set ' + [MyAvatar.scale.toFixed(2), MyAvatar.getGravity(), MyAvatar.velocity.y]); }, 1500); })";
    let mut session = Session::start("0.52", false);
    let eye = watch("eye", "Camera.position.y.toFixed(1)");
    let world =
        json!([ground(), {"type": "Empty", "script": script}, {"type": "Empty", "script": eye}]);
    let (_domain, address) = session.home.serve(&session.home.world(world), &[]);
    let mut client = session.visit(&[&address]);
    client.wait_for_print("set 2.96,-2,2");
    client.wait_for_print("eye 5.7");
    eventually("the visitor has landed", || {
        (client.printed("eye").pop()? == "4.7").then_some(())
    });
    session.ask("wait 60");
    let visitor = client.leave()["visitor"].take();
    assert!(
        (visitor["position"][0].as_f64().unwrap() - 2.07).abs() < 0.15,
        "{visitor}"
    );
}
