//! Saving edits in a world's file, and following what other programs save.

use std::{fs, io::Read, process::Stdio, time::Duration};

use image::{Rgb, RgbImage};
use serde_json::{Value as Json, json};

use crate::{building::wait_for_saved, support::*};

/// Counts up in the `description` of the entity "counter", for as long as a visitor stays.
fn counting_world(others: u32) -> Json {
    let script = "(function () { this.preload = id => { let count = 0;
        Script.setInterval(() => Entities.editEntity(id, {description: String(++count)}), 20); }; })";
    let counter =
        json!({"id": id(2), "type": "Box", "name": "counter", "script": script, "ours": [1, 2]});
    let filler = (3..3 + others).map(
        |number| json!({"id": id(number), "type": "Empty", "name": format!("other {number}")}),
    );
    [counter].into_iter().chain(filler).collect()
}

fn visitor(home: &Home, address: &str) -> Running {
    Running::piped(&mut home.command(&["export", address, "-o", "out.glb", "--after", "600"]))
}

fn count(counter: &Json) -> u64 {
    counter["description"]
        .as_str()
        .map_or(0, |count| count.parse().unwrap())
}

#[test]
fn a_server_that_is_killed_while_it_saves_leaves_a_whole_file() {
    let home = Home::new();
    let world = home.world(counting_world(3000));
    for round in 0..4 {
        let opened = fs::read(&world).unwrap();
        let (mut server, address) = home.serve(&world, &["--save"]);
        let _visitor = visitor(&home, &address);
        eventually("it is saved", || {
            (fs::read(&world).unwrap() != opened).then_some(())
        });
        // A save has a file open in the world's folder.
        let descriptors = format!("/proc/{}/fd", server.0.id());
        let is_saving = || {
            let mut open = fs::read_dir(&descriptors)
                .unwrap()
                .flatten()
                .filter_map(|entry| fs::read_link(entry.path()).ok());
            open.any(|file| file.starts_with(home.path("")))
        };
        let began = std::time::Instant::now();
        while !is_saving() {
            assert!(
                began.elapsed() < Duration::from_secs(60),
                "no second save began"
            );
        }
        std::thread::sleep(Duration::from_micros(round * 400));
        server.0.kill().unwrap();
        server.0.wait().unwrap();
        assert_eq!(
            home.json("world.json")["Entities"]
                .as_array()
                .unwrap()
                .len(),
            3001
        );
        assert!(fs::read(home.path("world.json.bak")).unwrap() == opened);
    }
}

#[test]
fn an_editor_with_an_old_copy_and_a_visitor_both_keep_their_edits() {
    let home = Home::new();
    let mut buffer = counting_world(1);
    let (mut server, address) = Running::announcing(
        home.command(&[
            "serve",
            &home.world(buffer.clone()),
            "--port",
            "0",
            "--save",
        ])
        .stderr(Stdio::piped()),
    );
    let counting = visitor(&home, &address);
    let mut reached = 0;
    for round in 0..5 {
        reached = count(&wait_for_saved(&home, "counter", |counter| {
            count(counter) > reached
        }));
        buffer[1]["description"] = json!(format!("round {round}"));
        home.world(buffer.clone());
    }
    wait_for_saved(&home, "counter", |counter| count(counter) > reached);
    drop(counting);
    buffer[0]["color"] = json!([1, 2, 3]);
    home.world(buffer);
    let counter = wait_for_saved(&home, "counter", |counter| count(counter) > reached);
    assert_eq!(
        (&counter["color"], &counter["ours"]),
        (&json!([1, 2, 3]), &json!([1, 2]))
    );
    let served = eventually("the domain has the colour", || {
        Some(home.inspect(&address, &[])).filter(|served| served[0]["color"]["blue"] == 3)
    });
    assert!(count(&served[0]) > reached && served[1]["description"] == "round 4");
    assert!(
        server
            .terminate()
            .succeeded()
            .stderr
            .contains("saved from an older copy")
    );
}

#[test]
fn writable_alone_writes_nothing_and_a_save_of_the_file_leaves_visitors_edits() {
    let home = Home::new();
    let mut entities = counting_world(1);
    let (_server, address) = home.serve(&home.world(entities.clone()), &["--writable"]);
    home.run(&["export", &address, "-o", "out.glb", "--after", "0.5"])
        .succeeded();
    entities[1]["name"] = json!("renamed");
    let written = fs::read(home.world(entities)).unwrap();
    let served = eventually("the name has come", || {
        Some(home.inspect(&address, &[])).filter(|served| served[1]["name"] == "renamed")
    });
    assert!(count(&served[0]) > 0);
    assert!(
        fs::read(home.path("world.json")).unwrap() == written
            && !home.path("world.json.bak").exists()
    );
}

#[test]
fn a_packed_file_stays_packed_and_the_last_edit_is_saved_on_the_way_out() {
    let session = Session::start("0.52", false);
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    std::io::Write::write_all(
        &mut encoder,
        br#"{"Entities": [{"type": "Box", "name": "a"}], "DataVersion": 7}"#,
    )
    .unwrap();
    let world = session
        .home
        .write("models.json.gz", encoder.finish().unwrap());
    let mut client = session.build(&world, &[]);
    client.type_lines(&["/select a", "/set name b", "/set nonsense 1"]);
    client.wait_for_log("no property \"nonsense\"");
    client.leave();
    let mut text = String::new();
    flate2::read::GzDecoder::new(&fs::read(&world).unwrap()[..])
        .read_to_string(&mut text)
        .unwrap();
    assert_eq!(
        text,
        r#"{"Entities": [{"type": "Box", "name": "b"}], "DataVersion": 7}"#
    );
}

#[test]
fn a_visit_follows_its_file_and_the_models_textures_and_scripts_that_it_names() {
    let mut session = Session::start("0.52", false);
    let paint =
        |home: &Home, name: &str, color| home.picture(name, RgbImage::from_pixel(4, 4, Rgb(color)));
    paint(&session.home, "a.png", RED);
    paint(&session.home, "b.png", BLUE);
    session.home.write("sheet.gltf", sheet("a.png", "OPAQUE"));
    session.home.write(
        "main.js",
        "(function () { Script.include('lib.js'); print('main says ' + WORD); })",
    );
    session.home.write("lib.js", "var WORD = 'one';");
    let model = json!({"type": "Model", "modelURL": "sheet.gltf", "position": [0, 1.6, -4], "dimensions": [2, 2, 0.01], "script": "main.js"});
    let world = session.home.world(json!([model]));
    let mut client = session.visit(&[&world]);
    let wait_for = |session: &mut Session, color: [u8; 3]| {
        let has_hue = |view: &RgbImage| {
            view.get_pixel(100, 100).0.map(|channel| channel > 40)
                == color.map(|channel| channel > 40)
        };
        session.wait_for_view(&format!("{color:?} shows"), has_hue);
    };
    wait_for(&mut session, RED);
    client.wait_for_print("main says one");

    paint(&session.home, "a.png", GREEN);
    wait_for(&mut session, GREEN);
    session.home.write("sheet.gltf", sheet("b.png", "OPAQUE"));
    wait_for(&mut session, BLUE);
    session.home.write("lib.js", "var WORD = 'two';");
    client.wait_for_print("main says two");

    session.home.write(
        "world.json",
        "{\"Entities\": [\n{\"type\": \"Box\"},\n{\"type\": ",
    );
    client.wait_for_log("at line 3");
    wait_for(&mut session, BLUE);
    session.home.world(json!([
        model,
        card(json!({"position": [0, 1.6, -2], "color": RED}))
    ]));
    wait_for(&mut session, RED);
    assert_eq!(client.printed("main says"), ["one", "two"]);
    assert_eq!(client.leave()["entities"], 2);
}

#[test]
fn serve_resolves_a_script_and_sees_new_and_changed_files() {
    let home = Home::new();
    let (_server, address) = home.serve(
        &home.world(json!([card(json!({"script": "paint.js"}))])),
        &["--assets", "."],
    );
    assert_eq!(home.inspect(&address, &[])[0]["script"], "atp:/paint.js");
    for word in ["first", "second"] {
        home.write(
            "paint.js",
            format!("(function () {{ throw new Error('{word}'); }})"),
        );
        assert!(home.snapshot(&address, &[]).stderr.contains(word));
    }
}

#[test]
fn inspect_keeps_every_named_path() {
    let home = Home::new();
    let paths = json!({"/": "/1,2,3/0,0,0,1", "/Lobby": "/4,5,6", "/roof": "/7,8,9/0,1,0,0"});
    let world = home.write(
        "world.json",
        json!({"Paths": paths, "Entities": []}).to_string(),
    );
    let printed: Json =
        serde_json::from_str(&home.run(&["inspect", &world]).succeeded().stdout).unwrap();
    assert_eq!(printed["Paths"], paths);
}
