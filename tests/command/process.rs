//! Signals, limits on time and disk, and a cache or stored files that something else has spoilt.

use std::{fs, process::Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;

#[test]
fn each_signal_that_asks_for_the_end_is_heeded_unless_nohup_has_it_ignored() {
    let mut session = Session::start("0.52", false);
    let world = session.home.world(json!([card(json!({}))]));
    for signal in [Signal::HUP, Signal::QUIT, Signal::INT] {
        let mut command = session.program("env");
        command.args([
            "--default-signal",
            PLANETFALL,
            &world,
            "--no-sky",
            "--report",
            "report.json",
        ]);
        let mut client = Running(command.stderr(Stdio::piped()).spawn().unwrap());
        session.wait_for("models", json!(1));
        kill_process(Pid::from_child(&client.0), signal).unwrap();
        client.outcome().succeeded();
        fs::remove_file(session.home.path("report.json")).unwrap();
        session.wait_for("models", json!(0));
    }

    let home = &session.home;
    let (domain, address) = Running::announcing(
        home.program("nohup")
            .args([PLANETFALL, "serve", &world, "--port", "0"]),
    );
    kill_process(Pid::from_child(&domain.0), Signal::HUP).unwrap();
    assert_eq!(home.inspect(&address, &[]).len(), 1);
}

#[test]
fn a_snapshot_that_can_write_no_model_fails() {
    let home = Home::new();
    let world = home.world(json!([{"type": "Sphere", "position": [0, 1.6, -2]}]));
    let small_disk = "trap '' XFSZ; ulimit -f 4; exec \"$@\"";
    let arguments = ["snapshot", &world, "-o", "out.png", "--size", "8x8"];
    Outcome::of(
        home.program("sh")
            .args(["-c", small_disk, "sh", PLANETFALL])
            .args(arguments),
    )
    .failed(1, "nothing could be drawn");
    assert!(!home.path("out.png").exists());
}

#[test]
fn a_time_limit_ends_a_snapshot_that_waits_for_a_download() {
    let home = Home::new();
    let (end, ended) = std::sync::mpsc::channel();
    let web = WebServer::answering(move |_| {
        _ = ended.recv();
        ("200 OK".into(), "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3".into())
    });
    let url = format!("{}/slow.obj", web.url);
    let model = json!({"type": "Model", "modelURL": url, "position": [0, 0, 9]});
    let ball = json!({"type": "Sphere", "position": [0, 1.6, -2], "dimensions": [1, 1, 1], "unlit": true, "color": [0, 255, 0]});
    let world = home.world(json!([model, ball]));
    // The second visit finds the world's last bake in the cache.
    for _ in 0..2 {
        home.run(&[
            "snapshot",
            &world,
            "-o",
            "out.png",
            "--size",
            "9x9",
            "--no-sky",
            "--time-limit",
            "5",
        ])
        .failed(1, &format!("the picture lacks {url}"));
        let picture = image::open(home.path("out.png")).unwrap().into_rgb8();
        assert!(close(picture.get_pixel(4, 4).0, GREEN, 30));
        for _ in 0..2 {
            end.send(()).unwrap();
        }
        home.snapshot(&world, &["--size", "9x9", "--no-sky"]);
    }
}

#[test]
fn a_snapshot_of_a_model_that_does_not_decode_fails() {
    let home = Home::new();
    home.run(&["snapshot", &home.write("a.fbx", "junk"), "-o", "out.png"])
        .failed(1, "nothing could be drawn: it is not an FBX");
    assert!(!home.path("out.png").exists());
}

#[test]
fn doctor_names_each_stored_file_that_cannot_be_read() {
    let home = Home::new();
    let files = ["places.json", "domains.json", "last-address.json"]
        .map(|name| format!(".local/state/planetfall/{name}"));
    for file in &files {
        home.write(file, "{");
    }
    let findings = home.run(&["doctor", "--offline"]).stdout;
    assert!(
        files.iter().all(|file| findings.contains(file)),
        "{findings}"
    );
}

#[test]
fn broken_settings_are_one_of_doctors_findings_and_empty_ones_are_none() {
    let home = Home::new();
    for (settings, is_broken) in [
        ("{\"no_sky\": 3}", true),
        ("{\"cache_size\": \"big\"}", true),
        ("\u{feff}\r\n", false),
    ] {
        home.write(".config/planetfall/settings.json", settings);
        let findings = home.run(&["doctor", "--offline"]).stdout;
        assert_eq!(
            findings.starts_with("PROBLEM  settings: "),
            is_broken,
            "{findings}"
        );
        assert!(findings.contains("ok       directory"));
    }
}

#[test]
fn a_last_address_that_cannot_be_read_is_not_overwritten() {
    let session = Session::start("0.52", false);
    let stored = session.home.write(
        ".local/state/planetfall/last-address.json",
        r#"{"version": 2}"#,
    );
    let client = session.visit(&[&session.home.world(json!([]))]);
    client.wait_for_log("cannot remember this address");
    assert_eq!(session.home.json(&stored), json!({"version": 2}));
    assert!(
        session
            .home
            .path(".local/state/planetfall/places.json")
            .exists()
    );
}

#[test]
fn a_visit_goes_on_when_the_cache_is_deleted() {
    // Opening the panel asks the directory.
    let directory = WebServer::answering(|_| {
        let no_places = json!({"status": "success", "data": {"places": []}});
        ("200 OK".into(), no_places.to_string().into())
    });
    for release in ["0.52", "0.51"] {
        let mut session = Session::start(release, false);
        let home = Home::new();
        home.write("green.svg", r##"<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><rect width="9" height="9" fill="#0f0"/></svg>"##);
        let picture = json!({"id": id(1), "type": "Image", "imageURL": "atp:/green.svg", "emissive": true, "position": [0, 1.6, -2], "dimensions": [1, 1, 0.01]});
        let (_domain, address) = home.serve(&home.world(json!([picture])), &["--assets", "."]);
        let client = session.visit(&[&address, "--directory", &directory.url]);
        session.wait_for_arrival();
        session.wait_to_see(GREEN);

        fs::rename(session.home.path(".cache"), session.home.path("deleted")).unwrap();
        home.world(json!([
            picture,
            card(json!({"position": [3, 1.6, -2], "dimensions": [1, 1, 1]}))
        ]));
        session.wait_for("triangles", json!(16));
        session.wait_to_see(GREEN);
        session.press(&["Planetfall", "World"]);
        session.wait_to_read("Respawn");
        assert_eq!(client.warnings(), [""; 0]);
    }
}

#[test]
fn a_script_that_is_stuck_in_a_built_in_call_is_stopped_and_the_others_go_on() {
    let session = Session::start("0.52", false);
    let stuck = [
        "'a'.repeat(2e7).indexOf('a'.repeat(1e5) + 'b')",
        "for (var s = 'a'.repeat(3e7);;) s.lastIndexOf('b')",
        "Error.prepareStackTrace = () => 'a'.repeat(2e7).indexOf('a'.repeat(1e5) + 'b'); Settings.setValue('a', 'a'.repeat(1e6))",
    ];
    let scripts = stuck
        .into_iter()
        .chain(["Script.setInterval(() => print('tick'), 50)"]);
    let entities = scripts
        .map(|code| json!({"type": "Box", "script": format!("(function () {{ {code}; }})")}));
    let mut client = session.visit(&[&session.home.world(entities.collect())]);
    client.wait_for_print("tick");
    eventually("they are stopped", || {
        (client.warnings().len() == 3).then_some(())
    });
    let scripts = &client.leave()["scripts"];
    let failed = scripts["failed"].as_array().unwrap();
    let mut reasons = Vec::from_iter(
        failed
            .iter()
            .map(|script| script["reason"].as_str().unwrap()),
    );
    reasons.sort();
    assert_eq!(scripts["running"], 1);
    assert_eq!(
        reasons,
        [
            "it made a call of more than 524288 bytes",
            "it ran for more than 1 s without yielding",
            "it ran for more than 1 s without yielding"
        ]
    );
}
