//! Loading a world's content, and coming back to it.

use std::{fs, hint::black_box, time::Duration};

use serde_json::{Value as Json, json};

use crate::{
    Target,
    cost::{self, Visit},
    medians, print_ratio, seconds,
    support::*,
    worlds,
};

pub fn second_visit() {
    let Some(world) = World::named("tutorial-2018/models.json") else {
        return;
    };
    let host = Home::new();
    let assets = world.folder.join("assets");
    let (_domain, address) = host.serve(&world.file, &["--assets", assets.to_str().unwrap()]);
    for (link, delay) in [
        ("loopback", Duration::ZERO),
        ("a 40 ms round trip", Duration::from_millis(20)),
    ] {
        let times = medians(|| {
            let home = Home::new();
            let relay = Relay::before(address.parse().unwrap(), 0.0, delay);
            let address = if delay.is_zero() {
                &address
            } else {
                &relay.address
            };
            let reports = [(); 2].map(|()| home.snapshot(address, &["--offline"]).report);
            assert_eq!(reports[1]["assets"]["downloaded_bytes"], 0);
            reports.map(|report| seconds(&report, "complete"))
        });
        print_ratio(
            &format!("tutorial-2018 over ATP and {link}, first visit / second"),
            times,
            "s",
            Target::AtLeast(5.0),
        );
    }
}

/// Each visit lasts until the client has gone quiet, so work that it puts off is counted too.
pub fn returning() {
    visit_twice("1,000 models of 2,000 triangles", |home| {
        worlds::balls(home, 2000)
    });
    visit_twice("1,000 models of 6,000 triangles, over the budget", |home| {
        worlds::balls(home, 6000)
    });
    visit_twice("100 textures of 2K, over the budget", worlds::photographs);
}

fn visit_twice(what: &str, build: impl Fn(&Home) -> Vec<Json>) {
    let mut session = Session::start("0.52", false);
    let world = session.home.world(build(&session.home).into());
    let [first, second] = [(); 2].map(|()| {
        let visit = Visit::arrive(&mut session, &world);
        let cpu = visit.arriving.cpu;
        visit.leave();
        session.wait_for("labels", json!([]));
        cpu
    });
    print_ratio(
        &format!("{what}, second visit / first"),
        [second, first],
        "CPU s",
        Target::AtMost(0.2),
    );
}

/// The compositor is another process, so its own decoding is not counted.
pub fn textures() {
    let host = Home::new();
    let world = host.world(worlds::photographs(&host).into());
    let files = files_under(&host.path(worlds::ASSETS));
    let jpegs = Vec::from_iter(files.iter().map(|file| fs::read(file).unwrap()));
    let costs = medians(|| {
        let decoding = cost::own_cpu(|| {
            for jpeg in &jpegs {
                black_box(image::load_from_memory(jpeg).unwrap());
            }
        });
        // Each round has a new cache and a new compositor.
        let session = Session::start("0.52", false);
        let mut client = session.client(&[
            &world,
            "--no-audio",
            "--after",
            "1",
            "--report",
            "report.json",
        ]);
        let loading = cost::command_cpu(&mut client);
        let assets = &session.home.json("report.json")["assets"];
        assert_eq!(assets["failed"], json!([]));
        assert!(assets["ready"].as_u64().unwrap() >= jpegs.len() as u64);
        [loading, decoding]
    });
    print_ratio(
        "100 JPEG textures of 2K, the client without the compositor / only decoding them",
        costs,
        "CPU s",
        Target::AtMost(2.0),
    );
}
