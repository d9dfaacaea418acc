//! A compositor that stalls or dies, and being killed while saving.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;

#[test]
fn a_compositor_that_stalls_in_a_load_is_waited_for_and_one_that_dies_is_named() {
    for (generation, recovers) in [
        ("0.52", true),
        ("0.51", true),
        ("0.52", false),
        ("0.51", false),
    ] {
        let mut session = Session::start(generation, false);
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
        let compositor = Pid::from_child(&session.compositor.0);
        kill_process(compositor, Signal::STOP).unwrap();
        drop(answer);
        std::thread::sleep(Duration::from_secs(1));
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
    let others = serde_json::Value::from_iter((0..20_000).map(|number| {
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
    let (folder, arguments) = (
        home.path(".local/state/planetfall"),
        ["export", &world, "-o", "out.glb"],
    );
    let count = || std::fs::read_dir(&folder).unwrap().count();
    eventually("a save is cut short", || {
        let mut client = Running(home.command(&arguments).spawn().unwrap());
        while count() == 1 && client.0.try_wait().unwrap().is_none() {}
        drop(client);
        assert!(home.json(&stored)["domains"].as_object().unwrap().len() >= 20_000);
        (count() > 1).then_some(())
    });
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
