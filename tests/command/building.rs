//! The building tools, by scripted input through the built-in compositor.

use std::fs;

use image::{Rgb, RgbImage};
use serde_json::{Value as Json, json};

use crate::support::*;

/// Waits until the file's entity of this name is as `is_so` wants it. One that is not there is null.
#[track_caller]
pub fn wait_for_saved(home: &Home, name: &str, is_so: impl Fn(&Json) -> bool) -> Json {
    eventually(&format!("{name} is saved as expected"), || {
        let world = home.json("world.json");
        let entity = world["Entities"]
            .as_array()
            .unwrap()
            .iter()
            .find(|entity| entity["name"] == name);
        Some(entity.cloned().unwrap_or_default()).filter(&is_so)
    })
}

fn room() -> Json {
    json!([
        with(ground(), json!({"name": "ground"})),
        card(json!({"id": id(1), "name": "card", "position": [0, 1.6, -4], "dimensions": [1, 1, 0.1], "color": RED})),
        {"type": "Light", "name": "lamp", "position": [2, 1.6, -4], "intensity": 0},
    ])
}

/// From the eye to a point that is `right` and `up` of straight ahead, 4 m off.
fn aim(session: &mut Session, device: &str, right: f32, up: f32) {
    session.ask(&format!("{device} aim 0 0 0 {right} {up} -4"));
}

fn drag(session: &mut Session, device: &str, button: &str, [from, to]: [[f32; 2]; 2]) {
    aim(session, device, from[0], from[1]);
    session.ask(&format!("{device} {button} 1"));
    session.ask("wait 20");
    aim(session, device, to[0], to[1]);
    session.ask("wait 5");
    session.ask(&format!("{device} {button} 0"));
}

#[test]
fn a_mouse_selects_moves_turns_and_scales_and_undoing_it_all_restores_the_file() {
    for release in ["0.52", "0.51"] {
        let mut session = Session::start(release, false);
        let world = session.home.world(room());
        let original = fs::read(&world).unwrap();
        let mut client = session.build(&world, &[]);
        aim(&mut session, "mouse", 0.3, -0.3);
        session.click("mouse");
        session.wait_to_read("Duplicate");

        drag(&mut session, "mouse", "select", [[0.0, 0.45], [0.0, 0.95]]);
        wait_for_saved(&session.home, "card", |card| {
            card["position"] == json!([0, 2.1, -4])
        });
        drag(&mut session, "mouse", "grab", [[0.3, 0.2], [0.3, -0.3]]);
        wait_for_saved(&session.home, "card", |card| {
            card["position"] == json!([0, 1.6, -4])
        });
        session.press(&["Scale"]);
        drag(&mut session, "mouse", "select", [[0.45, 0.0], [0.9, 0.0]]);
        wait_for_saved(&session.home, "card", |card| {
            card["dimensions"] == json!([2.0, 1, 0.1])
        });
        session.press(&["Turn"]);
        drag(
            &mut session,
            "mouse",
            "select",
            [[0.37, 0.37], [-0.37, 0.37]],
        );
        wait_for_saved(&session.home, "card", |card| {
            (card["rotation"]["z"].as_f64()).is_some_and(|z| (z * z - 0.5).abs() < 1e-5 && z > 0.0)
        });

        // A light is picked by its marker.
        aim(&mut session, "mouse", 2.0, 0.0);
        session.click("mouse");
        session.wait_to_read("lamp");
        session.press(&["Delete"]);
        wait_for_saved(&session.home, "lamp", Json::is_null);
        client.type_lines(&["/undo"; 5]);
        eventually("the file is as it was", || {
            (fs::read(&world).unwrap() == original).then_some(())
        });
        client.type_lines(&["/redo"]);
        session.wait_to_read("Redone: move card");
        client.leave();
        assert_eq!(
            session.home.json("world.json")["Entities"][1]["position"][1],
            2.1
        );
        assert_eq!(
            fs::read(session.home.path("world.json.bak")).unwrap(),
            original
        );
        assert_eq!(client.warnings(), [""; 0]);
    }
}

#[test]
fn a_slow_click_selects_a_quick_drag_counts_whole_and_a_missed_handle_is_no_teleport() {
    let mut session = Session::start("0.52", false);
    let mut client = session.build(&session.home.world(room()), &[]);
    aim(&mut session, "mouse", 0.3, -0.3);
    for line in ["mouse select 1", "wait 60", "mouse select 0"] {
        session.ask(line);
    }
    session.wait_to_read("Duplicate");
    aim(&mut session, "mouse", 0.6, -0.3);
    for line in [
        "mouse select 1",
        "wait 20",
        "mouse aim 0 0 0 1 -1.6 -3",
        "wait 60",
        "mouse select 0",
    ] {
        session.ask(line);
    }
    for line in [
        "right aim 0.3 -0.4 -0.2 0.45 0 -4",
        "right select 1",
        "right aim 0.3 -0.4 -0.2 1.45 0 -4",
        "wait 30",
        "right select 0",
    ] {
        session.ask(line);
    }
    wait_for_saved(&session.home, "card", |card| {
        card["position"] == json!([1.0, 1.6, -4])
    });
    for line in [
        "mouse aim 2 2 -2 2 0 -4",
        "mouse select 1",
        "wait 60",
        "mouse select 0",
    ] {
        session.ask(line);
    }
    session.wait_to_read("lamp");
    client.type_lines(&["/add box", "/set name one", "/add box", "/set name two"]);
    let [one, two] =
        ["one", "two"].map(|name| wait_for_saved(&session.home, name, Json::is_object));
    assert_ne!(one["position"], two["position"]);
    assert_eq!(client.leave()["visitor"]["position"][2], 0.0);
}

#[test]
fn the_panel_finds_edits_parents_adds_and_names_spots() {
    let mut session = Session::start("0.52", false);
    session.home.write("models/ball.glb", ball(200));
    let world = session.home.world(room());
    let mut client = session.build(&world, &[]);
    session.press(&["Find"]);
    session.ask("type car");
    session.press(&["Properties", "color", "#ffffff"]);
    wait_for_saved(&session.home, "card", |card| {
        card["color"] == json!([255, 255, 255])
    });
    session.ask("type 0 0 255");
    session.wait_for_view("it is blue", |view| view.get_pixel(108, 108).0 == BLUE);
    session.ask("type purple");
    session.wait_to_read("color cannot be \"purple\"");

    session.press(&["Add", "models/ball.glb"]);
    let ball = wait_for_saved(&session.home, "ball", |ball| {
        ball["modelURL"] == "./models/ball.glb"
    });
    session.press(&["Tools", "Parent", "Find", "card", "Tools", "Lock"]);
    let child = wait_for_saved(&session.home, "ball", |ball| ball["locked"] == true);
    assert_eq!(child["parentID"], id(1));
    assert_eq!(
        child["position"]["z"].as_f64().unwrap() - 4.0,
        ball["position"]["z"].as_f64().unwrap()
    );
    client.type_lines(&["/select card", "/delete"]);
    session.wait_to_read("\"ball\" is locked");

    session.press(&["Paths"]);
    session.ask("type Lobby");
    session.wait_to_read("Remove /Lobby");
    client.leave();
    assert_eq!(
        session.home.json("world.json")["Paths"],
        json!({"/Lobby": "/0,0,0/0,0,0,1"})
    );
}

#[test]
fn a_path_that_would_come_back_from_the_file_beside_is_not_removed() {
    let mut session = Session::start("0.52", false);
    session.home.write(
        "paths.json",
        json!({"Paths": {"/hall": "/1,0,0"}}).to_string(),
    );
    let _client = session.build(&session.home.world(room()), &[]);
    session.press(&["Paths", "Remove /hall"]);
    session.wait_to_read("/hall is in paths.json");
    session.wait_to_read("Remove /hall");
}

#[test]
fn a_new_world_is_made_and_a_file_of_entities_is_imported_with_new_ids() {
    let mut session = Session::start("0.52", false);
    let furniture = json!({"Entities": [
        {"type": "Sphere", "name": "cup", "id": id(2), "parentID": id(1), "position": [0, 1, 0]},
        {"type": "Model", "name": "table", "id": id(1), "position": [500, 0, 0], "dimensions": 1, "modelURL": "ball.glb"},
    ]});
    session
        .home
        .write("parts/table.json", furniture.to_string());
    session.home.write("parts/ball.glb", ball(200));
    let mut client = session.build("world.json", &["--tabletop"]);
    client.type_lines(&["/add parts/table.json"]);
    let table = wait_for_saved(&session.home, "table", Json::is_object);
    let cup = wait_for_saved(&session.home, "cup", Json::is_object);
    assert!(table["id"] != id(1) && cup["parentID"] == table["id"]);
    assert_eq!(
        (&table["modelURL"], &table["position"]["x"]),
        (&json!("./parts/ball.glb"), &json!(0.0))
    );
    client.type_lines(&["/add gone.glb"]);
    session.wait_to_read("Cannot add gone.glb: there is no such file");
    client.leave();
    let checked = session.home.run(&["check", "world.json"]).succeeded();
    assert!(
        checked
            .stdout
            .contains("0 faults and 0 warnings in 4 entities"),
        "{}",
        checked.stdout
    );

    for (name, words) in [
        ("parts/ball.glb", "it is a model"),
        ("new.zip", "must end in .json"),
        ("gone/new.json", "folder does not exist"),
    ] {
        Outcome::of(&mut session.client(&["edit", name])).failed(1, words);
    }
}

#[test]
fn in_a_domain_a_local_model_is_uploaded_with_its_texture_and_the_edits_are_saved() {
    let mut session = Session::start("0.52", false);
    let server = Home::new();
    let (_server, address) = server.serve(&server.world(room()), &["--save", "--assets", "."]);
    // Noise does not compress, so this takes many packets.
    let noise = RgbImage::from_fn(400, 400, |_, _| Rgb([0, 255, fastrand::u8(..2)]));
    session.home.picture("green.png", noise);
    session
        .home
        .write("sheet.gltf", sheet("green.png", "OPAQUE"));
    let mut client = session.build(&address, &[]);
    client.type_lines(&["/add sheet.gltf"]);
    let added = wait_for_saved(&server, "sheet", Json::is_object);
    let texture = added["modelURL"]
        .as_str()
        .unwrap()
        .replace("sheet.gltf", "green.png");
    assert!(
        fs::read(server.path(&texture)).unwrap()
            == fs::read(session.home.path("green.png")).unwrap()
    );
    client.type_lines(&[
        "/set position 0 1.6 -2",
        "/set locked true",
        "/set locked false",
        "/set name poster",
    ]);
    wait_for_saved(&server, "poster", |poster| poster["locked"] != true);
    session.wait_for_view("the texture shows", |view| {
        matches!(view.get_pixel(110, 108).0, [0..10, 50..=255, 0..10])
    });

    client.type_lines(&["/select card", "/set shape cone"]);
    wait_for_saved(&server, "card", |card| {
        card["type"] == "Shape" && card["shape"] == "Cone"
    });
    client.type_lines(&["/undo"]);
    wait_for_saved(&server, "card", |card| card["type"] == "Box");
    client.type_lines(&["/delete"]);
    wait_for_saved(&server, "card", Json::is_null);
    client.type_lines(&["/undo"]);
    assert_ne!(
        wait_for_saved(&server, "card", Json::is_object)["id"],
        id(1)
    );
    assert_eq!(client.leave()["assets"]["failed"], json!([]));
    assert_eq!(client.warnings(), [""; 0]);
}

#[test]
fn what_a_domain_refuses_is_said_and_undone() {
    let mut session = Session::start("0.52", false);
    let (_server, address) = session.home.serve(&session.home.world(room()), &[]);
    let mut client = session.build(&address, &[]);
    for (lines, words) in [
        (
            &["/select card", "/set color #0000ff"][..],
            "Your edit of card is undone: the domain refused the change of its color",
        ),
        (
            &["/delete"],
            "Your edit of card is undone: the domain refused deleting it",
        ),
        (
            &["/add box"],
            "Cannot add Box: this domain does not let you add",
        ),
        (&["/undo"], "There is nothing to undo"),
    ] {
        client.type_lines(lines);
        session.wait_to_read(words);
    }
    aim(&mut session, "mouse", 0.0, 4.0);
    session.click("mouse");
    session.wait_to_see(RED);
}

#[test]
fn a_lifetime_in_a_file_counts_from_its_edit_and_nothing_falls_until_the_tools_are_away() {
    let mut session = Session::start("0.52", false);
    let ball = json!({"type": "Sphere", "name": "ball", "position": [0, 1.6, -4], "dimensions": 1, "unlit": true, "color": RED,
        "dynamic": true, "gravity": [0, -9.8, 0], "created": "2016-01-02T03:04:05Z"});
    let world = session.home.world(json!([ground(), ball]));
    let mut client = session.build(&world, &[]);
    client.type_lines(&["/select ball", "/set lifetime 600", "/set name kept"]);
    wait_for_saved(&session.home, "kept", Json::is_object);
    session.ask("wait 90");
    let is_up = |view: &RgbImage| view.get_pixel(106, 106).0 == RED;
    assert!(is_up(&session.view()));
    client.type_lines(&["/build"]);
    session.wait_for_view("it has fallen", |view| !is_up(view));
    client.leave();
    assert_eq!(
        session.home.json("world.json")["Entities"][1]["position"],
        json!([0, 1.6, -4])
    );
}
