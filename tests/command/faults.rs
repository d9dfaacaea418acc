//! A compositor that stalls or dies, and being killed while saving.

use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value as Json, json};

use crate::support::*;

/// Whether a GLB file has a mesh of three vertices, as none of the panel's files does.
fn holds_one_triangle(file: &Path) -> bool {
    let bytes = std::fs::read(file).unwrap();
    let length = u32::from_le_bytes(bytes[12..16].try_into().unwrap()) as usize;
    let document: Json = serde_json::from_slice(&bytes[20..20 + length]).unwrap();
    let accessors = document["accessors"].as_array().unwrap();
    accessors.iter().any(|accessor| accessor["count"] == 3)
}

#[test]
fn a_compositor_that_stalls_in_a_load_is_waited_for_and_one_that_dies_is_named() {
    for (release, recovers) in [
        ("0.52", true),
        ("0.51", true),
        ("0.52", false),
        ("0.51", false),
    ] {
        let mut session = Session::start(release, false);
        let (asked, is_asked) = std::sync::mpsc::channel();
        let (answer, may_answer) = std::sync::mpsc::channel::<()>();
        let web = WebServer::answering(move |_| {
            _ = (asked.send(()), may_answer.recv());
            (
                "200 OK".into(),
                b"v -1 -1 0\nv 1 -1 0\nv 0 1 0\nf 1 2 3".into(),
            )
        });
        let model = json!({"type": "Model", "modelURL": format!("{}/a.obj", web.url), "position": [0, 1.6, -2], "dimensions": [1, 1, 1]});
        let world = session.home.world(json!([model]));
        let mut client = Running(session.client(&[&world]).spawn().unwrap());
        is_asked.recv().unwrap();
        // A node is not baked again until its last file is on show, and that is the box that stands in.
        session.wait_for("triangles", json!(12));
        let compositor = Pid::from_child(&session.compositor.0);
        kill_process(compositor, Signal::STOP).unwrap();
        drop(answer);
        eventually("the model is ready for the compositor", || {
            let files = session.home.baked_files();
            files.into_iter().find(|file| holds_one_triangle(file))
        });
        kill_process(
            compositor,
            if recovers { Signal::CONT } else { Signal::KILL },
        )
        .unwrap();
        if recovers {
            session.wait_for("triangles", json!(1));
            client.terminate().succeeded();
        } else {
            client
                .outcome()
                .failed(1, "the Stardust compositor has gone away");
        }
    }
}

#[test]
fn a_kill_in_the_middle_of_saving_loses_nothing_and_nor_does_a_damaged_file() {
    let home = Home::new();
    let others = Json::from_iter((0..20_000).map(|number| {
        (
            format!("hifi://place{number}/"),
            json!({"no_scripts": true}),
        )
    }));
    let stored = home.write(
        ".local/state/planetfall/domains.json",
        json!({"version": 1, "domains": others}).to_string(),
    );
    let world = home.world(json!([{"type": "Box", "script": "(function () { Settings.setValue('last', Math.random()); })"}]));
    let folder = home.path(".local/state/planetfall");
    let arguments = ["export", &world, "-o", "out.glb"];
    // The kernel kills the client when the file that it is saving passes 256 blocks, which is well short of its end.
    let limited = "ulimit -c 0 && ulimit -f 256 && exec \"$@\"";
    let killed = Outcome::of(
        home.program("sh")
            .args(["-c", limited, "sh", PLANETFALL])
            .args(arguments),
    );
    assert_eq!(killed.status, None, "{}", killed.stderr);
    assert_eq!(files_under(&folder), [Path::new(&stored)]);
    assert_eq!(home.json(&stored)["domains"], others);

    home.run(&arguments).succeeded();
    assert_eq!(
        home.json(&stored)["domains"].as_object().unwrap().len(),
        20_001
    );

    home.write(".local/state/planetfall/domains.json", "{\"domains\": {");
    assert!(
        home.run(&arguments)
            .succeeded()
            .stderr
            .contains("cannot save this place's settings")
    );
    assert_eq!(std::fs::read_to_string(&stored).unwrap(), "{\"domains\": {");
}
