//! The panel, moving about and the miniature, by scripted input through the built-in compositor.

use serde_json::{Value as Json, json};

use crate::support::*;

const YELLOW: [u8; 3] = [255, 255, 0];

/// A card of this colour ahead, a blue one to the right, and a yellow one ahead of a spot 4 m to the left.
/// The floor is invisible.
fn room(color: [u8; 3]) -> Json {
    let fixed = |more| with(card(more), json!({"locked": true, "collisionless": true}));
    json!([
        fixed(json!({"position": [0, 1.6, -8], "color": color})),
        fixed(json!({"position": [4, 1.6, -6.93], "color": BLUE})),
        fixed(json!({"position": [-4, 1.6, -8], "color": YELLOW})),
        {"type": "Box", "visible": false, "position": [0, -0.5, 0], "dimensions": [20, 1, 20]},
    ])
}

const TO_THE_LEFT: &str = "0 0.5 0 -4 -1.6 -4";

#[test]
fn the_panel_travels_by_place_name_and_the_visitor_teleports_and_comes_back() {
    for mut session in Session::both_of_052() {
        let elsewhere = Home::new();
        let (_first, first) = session.home.serve(&session.home.world(room(RED)), &[]);
        let (_second, second) = elsewhere.serve(&elsewhere.world(room(GREEN)), &[]);
        let (_directory, option) = directory_of("garden", &second);
        let mut client = Running(session.client(&[&first, &option]).spawn().unwrap());
        session.wait_to_see(RED);
        session.press(&["Planetfall"]);
        session.wait_to_read("garden (3)");

        // A mistake is explained, and costs nothing.
        session.ask("type nowhere");
        session.wait_to_read("cannot find \"nowhere\"");
        assert_eq!(session.centre().0, RED);

        session.ask("type garden");
        session.wait_to_see(GREEN);
        session.wait_to_read("Connected");
        session.press(&["Bookmark"]);
        session.wait_to_read("Drop bookmark");
        session.press(&["Close"]);
        session.teleport("mouse", TO_THE_LEFT);
        session.wait_to_see(YELLOW);

        session.press(&["Planetfall", "Back"]);
        session.wait_to_see(RED);
        assert_eq!(session.ask("")["models"], 1);
        session.press(&["Saved", "garden"]);
        session.wait_to_see(GREEN);
        session.ask("derez");
        client.outcome().succeeded();
        let places = session.home.json(".local/state/planetfall/places.json");
        assert_eq!(places["bookmarks"], json!(["hifi://garden/0,0,0/0,0,0,1"]));
        assert!(
            places["recent"]
                .as_array()
                .unwrap()
                .contains(&json!(format!("hifi://{first}/")))
        );
    }
}

#[test]
fn controllers_and_hands_teleport_turn_and_leave_other_clients_input_alone() {
    for mut session in Session::both_of_052().chain([Session::start("0.51", false)]) {
        let world = session.home.world(room(RED));
        let mut client = Running(session.client(&[&world]).spawn().unwrap());
        session.wait_to_read("Welcome");
        session.wait_for("labels", json!(CLOSED_PANEL));

        session.ask("right aim 0.2 -0.3 0 0.2 5 -1");
        for (stick, seen) in [("1 0", BLUE), ("-1 0", RED)] {
            session.ask(&format!("right stick {stick}"));
            session.ask("right stick 0 0");
            session.wait_to_see(seen);
        }
        // A press that another client captures goes nowhere, and nor does one that began there.
        session.ask(&format!("right aim {TO_THE_LEFT}"));
        let resting = session.settle()["fittings"].as_u64().unwrap();
        session.ask("right select 1");
        assert_eq!(
            session.wait_for("fittings", json!(resting + 2))["captures"],
            0
        );
        session.ask("right taken 1");
        session.wait_for("fittings", json!(resting));
        session.ask("right taken 0");
        session.settle();
        session.ask("right select 0");
        session.settle();
        assert_eq!(session.centre().0, RED);

        session.teleport("right", TO_THE_LEFT);
        session.wait_to_see(YELLOW);
        for button in ["Planetfall", "World", "Respawn"].iter() {
            session.press_with("right", button);
        }
        session.wait_to_see(RED);
        session.press_with("right", "Close");
        session.ask("right aim 0.2 -0.3 0 0.2 5 -1");

        // A hand points from its shoulder, 0.15 m to the side and 0.2 m down.
        session.teleport("left-hand", "-0.535 -0.34 -0.2 -1 -1 -1");
        session.wait_to_see(YELLOW);
        session.press(&["Planetfall", "World", "Leave"]);
        client.outcome().succeeded();
        session.wait_for("fittings", json!(0));
    }
}

/// A client whose panel is closed and hides the red card. Its first button is at (-0.11, 0, -1).
fn with_the_panel_ahead(session: &mut Session) -> Running {
    let world = session.home.world(room(RED));
    let client = Running(session.client(&[&world]).spawn().unwrap());
    session.wait_to_see(RED);
    session.wait_to_read("Planetfall");
    session.ask("put 0 0 -1");
    eventually("the panel hides the card", || {
        (session.centre().0 != RED).then_some(())
    });
    client
}

#[test]
fn the_panel_is_put_by_other_clients_and_carried_by_whatever_grabs_it() {
    for mut session in Session::both_of_052() {
        let _client = with_the_panel_ahead(&mut session);
        // Each takes it from where the last one left it.
        for (device, z) in [
            ("mouse", 0.0),
            ("right", 0.0),
            ("left", -0.97),
            ("right-hand", -0.97),
        ] {
            for [from, to] in [[0.0, 0.3], [0.3, 0.0]] {
                let hold = |session: &mut Session, level| {
                    session.ask(&format!("{device} grab {level}"));
                    // A fist pinches too.
                    if device == "right-hand" {
                        session.ask(&format!("{device} select {level}"));
                    }
                    session.wait_for("captures", json!(level));
                    session.settle();
                };
                session.ask(&format!("{device} aim 0 {from} {z} 0 {from} -2"));
                session.settle();
                hold(&mut session, 1);
                session.ask(&format!("{device} aim 0 {to} {z} 0 {to} -2"));
                eventually(&format!("{device} has carried it to {to}"), || {
                    ((session.centre().0 == RED) == (to > 0.0)).then_some(())
                });
                hold(&mut session, 0);
            }
            session.ask(&format!("{device} taken 1"));
        }
    }
}

#[test]
fn a_poke_a_click_and_a_near_trigger_each_press_once() {
    for mut session in Session::both_of_052() {
        let _client = with_the_panel_ahead(&mut session);
        let is_open = |session: &mut Session| {
            session.settle()["labels"]
                .as_array()
                .unwrap()
                .contains(&json!("Close"))
        };
        for (device, is_poke) in [
            ("right-hand", true),
            ("right", true),
            ("left", false),
            ("mouse", false),
        ] {
            session.ask(&format!("{device} slow 1"));
            for text in ["Close", "Planetfall"] {
                let move_to = |session: &mut Session, z: f32| {
                    session.ask(&format!("{device} aim -0.11 0 {z} -0.11 0 -2"));
                    session.settle();
                };
                move_to(&mut session, -0.98);
                match is_poke {
                    true => move_to(&mut session, -1.01),
                    false => session.click(device),
                }
                session.wait_to_read(text);
                move_to(&mut session, -0.98);
                assert_eq!(is_open(&mut session), text == "Close", "{device}");
            }
            session.ask(&format!("{device} taken 1"));
        }
    }
}

#[test]
fn with_a_session_bus_asteroids_outlines_the_button_under_the_pointer() {
    if !has_program("dbus-daemon") {
        return;
    }
    let mut session = Session::start("0.52", true);
    let mut client = with_the_panel_ahead(&mut session);
    session.ask("mouse find Planetfall");
    session.wait_for("outlines", json!(1));
    session.ask("mouse aim 0 0 0 0 1 -1");
    session.wait_for("outlines", json!(0));
    client.terminate().succeeded();
    session.wait_for("fittings", json!(0));
}

#[test]
fn the_tree_of_asteroids_is_built_again_only_when_the_panel_changes() {
    if !has_program("dbus-daemon") {
        return;
    }
    let mut session = Session::start("0.52", true);
    let world = session.home.world(room(RED));
    let log = session.home.path("client.log");
    let mut command = session.client(&[&world]);
    command
        .env("RUST_LOG", "planetfall::stardust=trace")
        .stderr(std::fs::File::create(&log).unwrap());
    let _client = Running(command.spawn().unwrap());
    let builds = |session: &mut Session| {
        session.settle();
        let log = std::fs::read_to_string(&log).unwrap();
        log.matches("building the toolkit's tree").count()
    };
    session.wait_to_read("Planetfall");
    let closed = eventually("the tree is left alone", || {
        let before = builds(&mut session);
        (builds(&mut session) == before).then_some(before)
    });
    session.press(&["Planetfall"]);
    session.wait_to_read("Close");
    assert!(builds(&mut session) > closed);
}

#[test]
fn a_miniature_can_be_moved_and_stepped_into() {
    let mut session = Session::start("0.52", false);
    let ground = |x: f32, color| json!({"type": "Box", "unlit": true, "color": color, "position": [x, -0.5, 0], "dimensions": [1000, 1, 1000]});
    let sign =
        card(json!({"position": [500, 1.6, -300], "dimensions": [900, 40, 0], "color": YELLOW}));
    let world = session
        .home
        .world(json!([ground(-500.0, RED), ground(500.0, GREEN), sign]));
    let _client = Running(
        session
            .program(PLANETFALL)
            .args([&world, "--tabletop"])
            .spawn()
            .unwrap(),
    );
    session.wait_to_read("Welcome");
    // The table is 0.55 m down and 0.9 m ahead, and a kilometre is half a metre. There is no sky.
    session.wait_to_see(BLACK);
    session.ask("head 0.2 0 -0.9 0 -90");
    session.wait_to_see(GREEN);

    session.ask("right aim 0 -0.5 -0.9 0 -0.5 -2");
    session.ask("right grab 1");
    session.wait_for("captures", json!(1));
    session.ask("right aim 0.4 -0.5 -0.9 0.4 -0.5 -2");
    session.wait_to_see(RED);
    session.ask("right grab 0");
    session.ask("right taken 1");

    session.ask("head 0 0 0 0");
    session.wait_for("labels", json!(CLOSED_PANEL));
    session.teleport("mouse", "0 0 0 0.6 -0.55 -0.9");
    session.wait_to_see(YELLOW);
    session.ask("head 0 0 0 0 90");
    eventually("the sky is back", || {
        (session.centre().0 != BLACK).then_some(())
    });
}

#[test]
fn from_a_launcher_a_failure_is_told_in_the_panel_and_files_of_version_1_open() {
    let mut session = Session::start("0.52", false);
    let world = session.home.world(
        json!([card(json!({"position": [0, 1.6, -3]})), {"type": "Model", "modelURL": "gone.glb"}]),
    );
    let stored = |name: &str, content: &str| {
        session
            .home
            .write(&format!(".local/state/planetfall/{name}.json"), content)
    };
    stored(
        "last-address",
        r#"{"address":"hifi://closed/","version":1}"#,
    );
    stored(
        "places",
        &format!(r#"{{"bookmarks":["file://{world}"],"recent":["hifi://closed/"],"version":1}}"#),
    );
    stored(
        "domains",
        &format!(
            r#"{{"domains":{{"file://{world}":{{"no_scripts":true,"script_settings":{{}}}}}},"version":1}}"#
        ),
    );
    stored("account", include_str!("account-1.json"));
    let _client = Running(session.client(&["--panel"]).spawn().unwrap());
    session.wait_to_read("Choose a place");
    session.press(&["Saved", "world.json"]);
    session.wait_to_see(RED);
    session.press(&["World"]);
    session.wait_to_read("Log out ada");
    session.wait_to_read("Scripts here: off");
    session.press(&["Clear cache"]);
    session.wait_to_read("Freed");
    session.press(&["What failed to load (1)"]);
    session.wait_to_read("gone.glb: there is no such file");
}
