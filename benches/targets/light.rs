//! What light costs.

use std::{fs, process::Stdio, thread::sleep, time::Duration};

use serde_json::{Value as Json, json};

use crate::{Target, medians, print_ratio, seconds, support::*};

fn entities_of(world: &mut Json) -> &mut Vec<Json> {
    world["Entities"].as_array_mut().unwrap()
}

fn read(world: &World) -> Json {
    serde_json::from_slice(&fs::read(&world.file).unwrap()).unwrap()
}

/// The unlit load is the same world without its Lights and with its zones' light and haze disabled.
pub fn first_light() {
    let Some(world) = World::named("spaceport/inertia.json") else {
        return;
    };
    let mut unlit = read(&world);
    entities_of(&mut unlit).retain(|entity| entity["type"] != "Light");
    for zone in entities_of(&mut unlit)
        .iter_mut()
        .filter(|entity| entity["type"] == "Zone")
    {
        for mode in ["keyLightMode", "ambientLightMode", "hazeMode"] {
            zone[mode] = json!("disabled");
        }
    }
    let times = medians(|| {
        [read(&world), unlit.clone()].map(|content| {
            let home = Home::new();
            let file = home.write("world.json", content.to_string());
            seconds(&world.snapshot(&home, &file).report, "first_light")
        })
    });
    print_ratio(
        "spaceport, first light / unlit load",
        times,
        "s",
        Target::AtMost(2.0),
    );
}

/// Each round moves another Light by a metre in a live domain. Both times are what the workers spent baking.
pub fn one_moved_light() {
    let Some(world) = World::named("halloween-island/models.json") else {
        return;
    };
    let mut choice = fastrand::Rng::with_seed(1);
    let times = medians(|| {
        let mut session = Session::start("0.52", false);
        let mut content = read(&world);
        // Things that move are shaded again as they go, which is not what is measured here.
        for entity in entities_of(&mut content) {
            entity
                .as_object_mut()
                .unwrap()
                .retain(|name, _| name != "velocity" && name != "angularVelocity");
        }
        let file = session.home.write("world.json", content.to_string());
        let (_domain, address) = session.home.serve(&file, &["--no-scripts"]);
        let mut visit = session.client(&[
            &address,
            "--offline",
            "--after",
            "4",
            "--report",
            "report.json",
        ]);
        let mut client = Running(visit.stderr(Stdio::null()).spawn().unwrap());
        eventually("it has loaded", || {
            session.ask("")["labels"]
                .to_string()
                .contains("Welcome")
                .then_some(())
        });
        sleep(Duration::from_millis(500));
        let lights = entities_of(&mut content)
            .iter_mut()
            .filter(|entity| entity["type"] == "Light")
            // Many are kilometres below, where a metre is too little to be baked.
            .filter(|light| {
                light["position"]["y"].as_f64().unwrap().abs() < 50.0 && light["parentID"].is_null()
            });
        let x = &mut choice.choice(Vec::from_iter(lights)).unwrap()["position"]["x"];
        *x = json!(x.as_f64().unwrap() + 1.0);
        session.home.write("world.json", content.to_string());
        assert!(client.0.wait().unwrap().success());
        let report = session.home.json("report.json");
        assert!(
            seconds(&report, "recompiling") > 0.0,
            "the edit was not baked"
        );
        ["recompiling", "compiling"].map(|milestone| seconds(&report, milestone))
    });
    print_ratio(
        "halloween-island, moving one Light / full bake",
        times,
        "s",
        Target::AtMost(0.1),
    );
}
