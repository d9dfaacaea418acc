//! Exit statuses, messages and the things that a first-time user tries.

use std::net::UdpSocket;

use serde_json::json;

use crate::support::*;

#[test]
fn the_demo_draws_a_picture_when_there_is_no_session() {
    let home = Home::new();
    let outcome = home.run(&["--demo", "--report", "report.json"]).succeeded();
    assert!(
        outcome.stdout.contains("planetfall-demo.png") && outcome.stderr.is_empty(),
        "{}",
        outcome.stderr
    );
    let picture = image::open(home.path("planetfall-demo.png"))
        .unwrap()
        .into_rgb8();
    assert_eq!(picture.dimensions(), (1280, 720));
    assert!(picture.pixels().filter(|pixel| pixel.0 == [0; 3]).count() < 1000);
    let report = home.json("report.json");
    assert_eq!(
        (
            &report["skipped"],
            &report["assets"]["failed"],
            &report["protocol"]
        ),
        (&json!([]), &json!([]), &json!("v154"))
    );
    validate(&home.baked_files());
}

#[test]
fn wrong_usage_is_status_2() {
    let home = Home::new();
    for (arguments, words) in [
        (&["snapshot", "localhost"][..], "--output"),
        (
            &["snapshot", "localhost", "-o", "a.png", "--size", "0x9"],
            "WIDTHxHEIGHT",
        ),
        (
            &["snapshot", "localhost", "-o", "a.png", "--eye", "-1,2"],
            "three numbers",
        ),
        (
            &[
                "snapshot",
                "localhost",
                "-o",
                "a.png",
                "--eye",
                "1,2,3",
                "--look-at",
                "1,2,3",
            ],
            "must differ",
        ),
        (&["inspect", "localhost:70000"], "not a port"),
        (
            &["inspect", "localhost", "--map", "https://a/=nowhere"],
            "not a folder",
        ),
        (&["inspect", "localhost", "--after=-1"], "seconds"),
        (&["serve", "w.json", "--protocol", "v1"], "v154, v147, v133"),
        (&["--older-than", "3d"], "--clear-cache"),
        (&["--demo", "localhost"], "cannot be used with"),
    ] {
        home.run(arguments).failed(2, words);
    }
}

#[test]
fn failures_name_their_cause() {
    let home = Home::new();
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    home.run(&[
        "inspect",
        &address.to_string(),
        "--timeout",
        "0.3",
        "--report",
        "report.json",
    ])
    .failed(1, &format!("no answer from the domain at {address}"));
    assert_eq!(home.json("report.json")["entities"], 0);

    let world = home.world(json!([]));
    home.run(&[&world])
        .failed(1, "no Stardust session is running");
    home.run(&["serve", &world, "--port", &address.port().to_string()])
        .failed(1, "choose another with --port");
    home.run(&["snapshot", &world, "-o", "no/such/a.png"])
        .failed(1, "its folder does not exist");
    home.run(&["inspect", "missing.json"])
        .failed(1, "missing.json");
    home.run(&[
        "inspect",
        &home.write("broken.json", "{\n\"Entities\": [,]}"),
    ])
    .failed(1, "line 2 column 14");
}

#[test]
fn a_denial_is_explained_and_its_text_cannot_drive_the_terminal() {
    let domain = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = domain.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let (_, client) = domain.recv_from(&mut [0; 2048]).unwrap();
        domain
            .send_to(
                b"\x01\0\0\0\x10\x13\x04\x06\0no\x1b[2J\x09\0elsewhere",
                client,
            )
            .unwrap();
    });
    let outcome = Home::new().run(&["inspect", &address]);
    outcome.failed(1, "the domain is full. Try again later, or go to elsewhere");
    assert!(!outcome.stderr.contains('\x1b'));
}

#[test]
fn a_terminal_gets_a_progress_bar_and_a_pipe_does_not() {
    let home = Home::new();
    let world = home.world(json!([{"type": "Box"}]));
    assert_eq!(home.run(&["inspect", &world]).succeeded().stderr, "");
    if has_program("script") {
        let command = format!("{PLANETFALL} inspect {world} > /dev/null");
        let outcome = Outcome::of(home.program("script").env("TERM", "xterm").args([
            "-qec",
            &command,
            "/dev/null",
        ]))
        .succeeded();
        assert!(
            outcome.stdout.contains("░") && outcome.stdout.contains("world.json"),
            "{}",
            outcome.stdout
        );
    }
}

#[test]
fn what_inspect_prints_opens_as_the_same_world() {
    let home = Home::new();
    let file = json!({"Paths": {"/": "/1,2,3/0,1,0,0", "/Attic": "/4,5,6"}, "Version": 133, "Entities": [
        {"type": "Text", "text": "héllo", "alignment": "right", "position": [0.1, 2, 3]},
        {"type": "Zone", "keyLight": {"intensity": 3}, "skyboxMode": "enabled"},
    ]});
    let world = home.write("a world.json", file.to_string());
    let first = home.run(&["inspect", &world]).succeeded().stdout;
    assert!(
        first.contains("\"x\": 0.1,") && first.contains("/1,2,3/0,1,0,0"),
        "{first}"
    );
    assert_eq!(
        home.run(&["inspect", &home.write("again.json", &first)])
            .succeeded()
            .stdout,
        first
    );

    let (_domain, address) = home.serve(&world, &[]);
    for address in [
        format!("overte://{address}/attic"),
        format!("file://{world}?location=/attic"),
    ] {
        assert!(
            home.run(&["inspect", &address])
                .succeeded()
                .stdout
                .contains("/4,5,6/0,0,0,1"),
            "{address}"
        );
    }
}

#[test]
fn five_thousand_boxes_appear_with_few_descriptors_however_they_are_spread() {
    let home = Home::new();
    // Each covers the same 4 x 4 pixels, at depths from 10 m to 4 km.
    let boxes = (0..5000).map(|n| {
        let column = f64::from(n % 100);
let row = f64::from(n / 100);
let depth = 10.0 + f64::from(n * 7919 % 4000);
        let position = [(column - 49.5) * depth / 25.0, (row - 24.5) * depth / 25.0, -depth];
        json!({"type": "Box", "position": position, "dimensions": [depth / 50.0, depth / 50.0, 0.001], "unlit": true})
    });
    let (_domain, address) = home.serve(&home.world(boxes.collect()), &[]);
    let command = format!(
        "ulimit -n 1024 && exec {PLANETFALL} snapshot {address} -o out.png --size 800x400 --fov 90 --eye 0,0,0 --no-sky --report report.json"
    );
    Outcome::of(home.program("sh").args(["-c", &command])).succeeded();
    let picture = image::open(home.path("out.png")).unwrap().into_rgb8();
    assert_eq!(
        (0..5000)
            .filter(|n| picture.get_pixel(n % 100 * 8 + 4, n / 100 * 8 + 4).0 == [255; 3])
            .count(),
        5000
    );
    let usage = &home.json("report.json")["compositor"];
    assert!(
        usage["triangles"] == 60_000 && usage["models"].as_u64().unwrap() < 50,
        "{usage}"
    );
}
