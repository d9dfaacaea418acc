//! What a frame costs while the visitor walks, with the built-in 0.52 compositor in another process.

use std::{thread::sleep, time::Duration};

use serde_json::json;

use crate::{
    Target,
    cost::wait_for_quiet,
    print_ratio,
    scale::{frame_cost, shapes},
    support::*,
};

/// Seconds. The median is of the whole visit, so this must outlast the rest of that.
const STAY: u64 = 40;

/// The median frame of a visit, at rest or walking in a circle 6 m wide.
fn frame(arguments: &[&str], is_walking: bool) -> f64 {
    let mut session = Session::start("0.52", false);
    let mut client = session.visit(arguments);
    while !session.ask("")["labels"].to_string().contains("Welcome") {
        sleep(Duration::from_millis(250));
    }
    wait_for_quiet(&mut session, &client);
    session.ask("left aim -0.2 -0.4 0 -0.2 5 0");
    session.ask(&format!("left stick 0 {}", u8::from(is_walking)));
    for step in 0..STAY * 5 {
        if is_walking {
            session.ask(&format!("head 0 0 0 {}", step * 10));
        }
        sleep(Duration::from_millis(200));
    }
    let report = client.leave();
    assert_eq!(report["visitor"]["state"], "standing");
    frame_cost(&report["frames"], "p50")
}

pub fn in_the_tutorial() {
    let Some(world) = World::named("tutorial-2018/models.json") else {
        return;
    };
    let [assets, paths] = ["assets", "paths.json"].map(|name| world.folder.join(name));
    let home = Home::new();
    let (_domain, address) = home.serve(&world.file, &["--assets", assets.to_str().unwrap()]);
    let paths: serde_json::Value = serde_json::from_slice(&std::fs::read(paths).unwrap()).unwrap();
    let address = address + paths["Paths"]["/"].as_str().unwrap();
    print_ratio(
        "Median frame in tutorial-2018, walking / at rest",
        [true, false].map(|is_walking| frame(&[&address, "--offline"], is_walking)),
        "ms",
        Target::AtMost(3.0),
    );
}

pub fn among_many() {
    let costs = [100_000, 1000].map(|count| {
        let floor = with(
            ground(),
            json!({"id": id(200_000), "dimensions": [700, 1, 700]}),
        );
        let home = Home::new();
        let world = home.world(shapes(count).into_iter().chain([floor]).collect());
        let (_domain, address) = home.serve(&world, &[]);
        frame(&[&address], true)
    });
    print_ratio(
        "Median walking frame, 100,000 / 1,000 entities",
        costs,
        "ms",
        Target::AtMost(2.0),
    );
}
