//! `planetfall ADDRESS` against a compositor in another process, in both releases.

use serde_json::{Value as Json, json};

use crate::support::*;

fn cube(number: u32, position: [f32; 3], color: [u8; 3]) -> Json {
    json!({"id": id(number), "type": "Box", "unlit": true, "position": position, "color": color})
}

fn edits_show_without_a_flicker(release: &str) {
    let mut session = Session::start(release, false);
    let wall = cube(1, [0.0, 1.6, -4.0], [0, 0, 255]);
    let world = session
        .home
        .world(json!([wall, cube(2, [0.0, 1.6, -2.0], RED)]));
    let (_domain, address) = session.home.serve(&world, &[]);
    let mut client = Running(session.client(&[&address]).spawn().unwrap());
    session.wait_to_see(RED);
    session.wait_to_read("Welcome to 127.0.0.1");

    session
        .home
        .world(json!([wall, cube(2, [0.0, 1.6, -2.0], GREEN)]));
    assert!(session.wait_to_see(GREEN) >= 24);

    // A move gives it a node of its own, further moves load nothing, and at rest it is merged again.
    session
        .home
        .world(json!([wall, cube(2, [1.0, 1.6, -2.0], GREEN)]));
    assert!(session.wait_to_see([0, 0, 255]) >= 24);
    let loads = session.wait_for("models", json!(2))["loads"].clone();
    session
        .home
        .world(json!([wall, cube(2, [0.0, 1.6, -3.0], GREEN)]));
    assert!(session.wait_to_see(GREEN) >= 24);
    assert_eq!(session.ask("")["loads"], loads);
    eventually("it is merged", || {
        let status = session.ask("");
        assert!(status["fewest_triangles"].as_u64().unwrap() >= 24);
        (status["models"] == 1).then_some(())
    });

    session.home.world(json!([wall]));
    assert!(session.wait_to_see([0, 0, 255]) >= 12);
    session.wait_for("labels", json!(CLOSED_PANEL));
    client.terminate().succeeded();
    session.wait_for("models", json!(0));
}

#[test]
fn edits_show_without_a_flicker_on_052() {
    edits_show_without_a_flicker("0.52");
}

#[test]
fn edits_show_without_a_flicker_on_051() {
    edits_show_without_a_flicker("0.51");
}

#[test]
fn an_entity_cut_from_a_served_file_and_pasted_back_reappears() {
    let mut session = Session::start("0.52", false);
    let wall = cube(1, [0.0, 1.6, -4.0], BLUE);
    let whole = json!([wall, cube(2, [0.0, 1.6, -2.0], RED)]);
    let (_domain, address) = session.home.serve(&session.home.world(whole.clone()), &[]);
    let _client = session.visit(&[&address]);
    session.wait_to_see(RED);
    session.home.world(json!([wall]));
    session.wait_to_see(BLUE);
    session.home.world(whole);
    session.wait_to_see(RED);
}

#[test]
fn with_a_session_bus_the_feet_are_at_the_spawn_point_wherever_the_head_is() {
    if !has_program("dbus-daemon") {
        return;
    }
    for release in ["0.52", "0.51"] {
        let mut session = Session::start(release, true);
        // Seated, a metre above the floor, away from the origin and turned aside.
        session.ask("head 3 -0.6 -2 70");
        let world = json!({"Version": 154, "Paths": {"/": "/100,20,0/0,1,0,0"}, "Entities": [cube(1, [100.0, 21.0, 2.0], RED)]});
        let world = session.home.write("far.json", world.to_string());
        let mut client = Running(session.client(&[&world]).spawn().unwrap());
        session.wait_to_see(RED);
        assert_eq!(
            session.wait_to_read("Welcome to far.json")["startup_tokens"],
            json!(["a token"])
        );
        client.terminate().succeeded();
        session.wait_for("labels", json!([]));

        // With no address it goes back to the last one.
        let mut client = session.visit(&[]);
        session.wait_to_read("Welcome to far.json");
        session.settle();
        let report = client.leave();
        assert!(
            report["entities"] == 1
                && report["compositor"]["models"] == 1
                && report["frames"]["count"].as_u64().unwrap() > 0
                && report["frames"]["cpu_ms_mean"].as_f64().unwrap() > 0.0,
            "{report}"
        );
    }
}

#[test]
fn a_compositor_that_goes_away_ends_the_visit_in_plain_words() {
    for mut session in Session::both_of_052().chain([Session::start("0.51", false)]) {
        let mut client = Running(session.client(&["--demo"]).spawn().unwrap());
        assert_ne!(session.wait_to_read("Welcome to the demo")["models"], 0);
        session.compositor.0.kill().unwrap();
        client
            .outcome()
            .failed(1, "error: the Stardust compositor has gone away");
        Outcome::of(&mut session.client(&["localhost"]))
            .failed(1, "no Stardust session is running");
    }
}

#[test]
fn the_last_address_of_format_1_is_read() {
    let session = Session::start("0.52", false);
    let world = session
        .home
        .world(json!([cube(1, [0.0; 3], RED), cube(2, [0.0; 3], RED)]));
    session.home.write(
        ".local/state/planetfall/last-address.json",
        format!(r#"{{"version":1,"address":"file://{world}"}}"#),
    );
    Outcome::of(&mut session.client(&["--after", "0", "--report", "report.json"])).succeeded();
    assert_eq!(session.home.json("report.json")["entities"], 2);
}

#[test]
fn a_changed_light_shows_and_a_flicker_costs_few_loads_and_ends_at_its_last_value() {
    let mut session = Session::start("0.52", false);
    let lit_by = |color: [u8; 3], script: &str| {
        json!([
            darkness(json!({"id": id(1)})),
            {"id": id(2), "type": "Box", "position": [0, 1.6, -3], "dimensions": [4, 4, 0.1]},
            {"id": id(3), "type": "Light", "position": [0, 1.6, -2], "dimensions": [9, 9, 9], "color": color, "intensity": 50, "falloffRadius": 1, "script": script},
        ])
    };
    let world = session.home.world(lit_by(RED, ""));
    let (_domain, address) = session.home.serve(&world, &["--writable"]);
    let _client = session.visit(&[&address]);
    session.wait_to_see(RED);
    session.home.world(lit_by(GREEN, ""));
    assert!(session.wait_to_see(GREEN) > 0);

    let flicker = "(function () { this.preload = function (id) { var step = 0, timer = Script.setInterval(function () { \
        if (++step < 60) return Entities.editEntity(id, {intensity: step}); \
        Script.clearInterval(timer); Entities.editEntity(id, {intensity: 50, color: [0, 0, 255]}); }, 50); }; })";
    let loads_before = session.ask("")["loads"].as_u64().unwrap();
    session.home.world(lit_by(GREEN, flicker));
    session.wait_to_see(BLUE);
    let loads = session.ask("")["loads"].as_u64().unwrap() - loads_before;
    assert!(loads < 12, "{loads} loads for 60 changes");
}

#[test]
fn the_head_chooses_the_zone_and_going_back_bakes_nothing() {
    let mut session = Session::start("0.52", has_program("dbus-daemon"));
    let zone = |z: f32, color: [u8; 3]| {
        darkness(json!({
            "position": [0, 0, z], "dimensions": [9, 9, 2], "keyLightMode": "enabled",
            "keyLight": {"color": color, "intensity": 2, "direction": [0, 0, -1]},
        }))
    };
    let wall = json!({"type": "Box", "position": [0, 1.6, -4], "dimensions": [9, 9, 0.1]});
    let world = session
        .home
        .world(json!([wall, zone(0.0, RED), zone(2.0, GREEN)]));
    session.ask("head 0 0 0 0");
    let _client = Running(session.client(&[&world]).spawn().unwrap());
    session.wait_for_arrival();
    let models = |home: &Home| {
        let short_lived = home.short_lived_files();
        let (short_lived, kept): (Vec<_>, Vec<_>) = home
            .baked_files()
            .into_iter()
            .partition(|file| short_lived.contains(file));
        (short_lived.len(), kept.len())
    };
    let (_, kept) = models(&session.home);
    session.ask("head 0 0 2 0");
    assert!(session.wait_to_see(GREEN) > 0);
    eventually("the second bake is kept", || {
        (models(&session.home).1 > kept).then_some(())
    });
    for (z, color) in [(0, RED), (2, GREEN)] {
        session.ask(&format!("head 0 0 {z} 0"));
        session.wait_to_see(color);
        eventually("only kept models are on show", || {
            // The one that is short-lived is the panel's.
            (models(&session.home) == (1, kept + 1)).then_some(())
        });
    }
}

#[test]
fn particles_and_pulses_move_in_both_releases_without_loading_again() {
    for release in ["0.52", "0.51"] {
        let mut session = Session::start(release, false);
        let sprite = session.home.path("sprite.png");
        image::RgbImage::from_pixel(2, 2, image::Rgb(WHITE))
            .save(&sprite)
            .unwrap();
        let pulse = json!({"min": 0, "max": 1, "period": 2, "colorMode": "in"});
        let world = session.home.world(json!([
            with(cube(1, [0.0, 1.6, -4.0], RED), json!({"pulse": pulse})),
            {
                "type": "ParticleEffect", "position": [0, 1.6, -2], "textures": "sprite.png", "color": GREEN,
                "emitRate": 0.5, "lifespan": 1, "emitSpeed": 0, "speedSpread": 0, "emitAcceleration": [0, 0, 0],
                "particleRadius": 0.2, "radiusStart": 0.2, "radiusFinish": 0.2, "alphaStart": 1, "alphaFinish": 1,
            },
        ]));
        let _client = Running(session.client(&[&world]).spawn().unwrap());
        session.wait_to_see(GREEN);
        let mut reds = std::collections::HashSet::new();
        eventually(
            "the box is seen in several shades between particles",
            || {
                let [red, green, _] = session.centre().0;
                if green == 0 {
                    reds.insert(red / 8);
                }
                (reds.len() > 3).then_some(())
            },
        );
        let loads = session.ask("")["loads"].clone();
        session.wait_to_see(GREEN);
        assert_eq!(session.ask("")["loads"], loads);
    }
}

#[test]
fn the_world_follows_a_floor_that_is_found_late() {
    if !has_program("dbus-daemon") {
        return;
    }
    for release in ["0.52", "0.51"] {
        let mut session = Session::start(release, true);
        session.ask("floor 0 0 0 0");
        let world = session.home.world(json!([
            cube(1, [0.0, 0.0, -2.0], RED),
            cube(2, [0.0, 1.6, -2.0], GREEN)
        ]));
        let _client = Running(session.client(&[&world]).spawn().unwrap());
        session.wait_to_see(RED);
        session.ask("floor 0 -1.6 0 0");
        session.wait_to_see(GREEN);
    }
}
