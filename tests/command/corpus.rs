//! Real worlds and models, made by other people.

use std::{path::PathBuf, sync::atomic::Ordering, time::Duration};

use serde_json::{Value as Json, json};

use crate::support::*;

#[test]
fn every_world_opens_whole_and_without_complaint() {
    for (path, count) in [
        ("game-room/world.json", 315),
        ("tutorial-2018/models.json", 239),
        ("spaceport/inertia.json", 74),
        ("wothal/inertia.json", 15),
        ("infinite-white/infiniteWhite.json", 3),
        ("halloween-island/models.json", 1428),
        ("ukong/inertiaUkong.json", 118),
        ("nowhere-island/nowhereIsland.json", 106),
        ("tutorial-2017/models.json", 224),
        ("shock/models.json.gz", 17),
    ] {
        let Some(world) = World::named(path) else {
            return;
        };
        let outcome = Home::new().run(&["inspect", &world.file]).succeeded();
        let listed: Json = serde_json::from_str(&outcome.stdout).unwrap();
        assert_eq!(
            (
                listed["Entities"].as_array().unwrap().len(),
                &*outcome.stderr
            ),
            (count, ""),
            "{path}"
        );
    }
}

#[test]
fn only_the_assets_known_to_be_absent_fail_and_every_file_is_valid() {
    let home = Home::new();
    let empty = home.snapshot(&home.world(json!([])), &["--size", "320x180"]);
    for (path, absent, count) in [
        (
            "game-room/world.json",
            &["folding_chair.glb", "dixit-cover.jpg"][..],
            2,
        ),
        ("tutorial-2018/models.json", &[".fst"], 8),
        (
            "spaceport/inertia.json",
            &["SILVER_512.png", "default_particle.png"],
            2,
        ),
        ("wothal/inertia.json", &[], 0),
        ("infinite-white/infiniteWhite.json", &[], 0),
    ] {
        let Some(world) = World::named(path) else {
            return;
        };
        let snapshot = world.snapshot(&home, &world.file);
        let failed = snapshot.failed_assets();
        assert!(
            failed
                .iter()
                .all(|url| absent.iter().any(|name| url.contains(name)))
                && failed.len() <= count,
            "{path}: {failed:?}"
        );
        assert!(snapshot.mean_difference(&empty) > 5.0, "{path}");
    }
    validate(&home.compiled_files());
}

#[test]
fn game_room_looks_the_same_from_disk_and_in_every_generation() {
    let Some(world) = World::named("game-room/world.json") else {
        return;
    };
    let home = Home::new();
    let from_disk = world.snapshot(&home, &world.file);
    for generation in ["v154", "v147", "v133"] {
        let (_domain, address) = home.serve(&world.file, &["--protocol", generation]);
        let joined = world.snapshot(&home, &address);
        assert_eq!(
            (&joined.report["entities"], &joined.report["protocol"]),
            (&json!(315), &json!(generation))
        );
        // Rotations lose a little on the wire.
        assert!(
            joined.mean_difference(&from_disk) < 0.5,
            "{generation}: {}",
            joined.mean_difference(&from_disk)
        );
    }
}

#[test]
fn the_tutorial_loads_over_udp_and_atp_with_loss_and_looks_as_it_does_from_disk() {
    let Some(world) = World::named("tutorial-2018/models.json") else {
        return;
    };
    let home = Home::new();
    let (_domain, address) = home.serve(
        &world.file,
        &["--assets", world.folder.join("assets").to_str().unwrap()],
    );
    let relay = Relay::before(address.parse().unwrap(), 0.05, Duration::ZERO);
    let joined = home.snapshot(&relay.address, &["--offline", "--size", "320x180"]);
    assert!(relay.large_datagrams.load(Ordering::Relaxed) > 3000);
    let from_disk = world.snapshot(&home, &world.file);
    assert!(
        joined.report["assets"]["downloaded_bytes"]
            .as_u64()
            .unwrap()
            > 5_000_000
    );
    assert_eq!(joined.failed_assets(), from_disk.failed_assets());
    assert!(
        joined.mean_difference(&from_disk) < 0.5,
        "{}",
        joined.mean_difference(&from_disk)
    );
}

#[test]
fn every_model_draws() {
    let Some(shared) = shared() else { return };
    let is_model = |file: &PathBuf| {
        ["fbx", "obj", "glb", "gltf", "fst"]
            .iter()
            .any(|ending| file.extension().is_some_and(|own| own == *ending))
    };
    let models = Vec::from_iter(
        files_under(&shared.join("corpus/models"))
            .into_iter()
            .filter(is_model),
    );
    assert!(models.len() >= 24);
    // A 6 x 6 grid, each seen from a corner so that flat ones show.
    let cell = |index: usize| [(index % 6) as f32 - 2.5, (index / 6) as f32 - 2.5];
    let entities = models.iter().enumerate().map(|(index, file)| {
        let url = url::Url::from_file_path(file).unwrap();
        json!({"type": "Model", "modelURL": url.as_str(), "position": [cell(index)[0], cell(index)[1], -30], "dimensions": [0.55, 0.55, 0.55], "rotation": [0.3, 0.3, 0, 0.9]})
    });
    let home = Home::new();
    let backdrop = json!({"type": "Box", "unlit": true, "color": [255, 0, 255], "position": [0, 0, -40], "dimensions": [50, 50, 1]});
    let snapshot = home.snapshot(
        &home.world(entities.chain([backdrop]).collect()),
        &["--eye", "0,0,0", "--size", "600x600", "--fov", "11.42"],
    );
    assert_eq!(snapshot.report["skipped"], json!([]));
    for (index, file) in models.iter().enumerate() {
        let tile = image::imageops::crop_imm(
            &snapshot.picture,
            index as u32 % 6 * 100,
            500 - index as u32 / 6 * 100,
            100,
            100,
        )
        .to_image();
        assert!(
            tile.pixels()
                .filter(|pixel| pixel.0 != [255, 0, 255])
                .count()
                > 50,
            "{}",
            file.display()
        );
    }
    validate(&home.compiled_files());
}
