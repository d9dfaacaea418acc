//! Real worlds and models, made by other people.

use std::{path::Path, sync::atomic::Ordering, time::Duration};

use image::RgbImage;
use serde_json::{Value as Json, json};

use crate::support::*;

/// What is there, its column and row, and its colour as Planetfall drew it when the point was chosen.
type Point = (&'static str, [u32; 2], [u8; 3]);

const GAME_ROOM: &[Point] = &[
    ("the brick wall", [100, 70], [136, 110, 96]),
    ("the wooden floor", [160, 150], [170, 153, 140]),
    ("the ceiling", [160, 20], [129, 146, 170]),
    ("the plaster wall", [285, 70], [160, 188, 218]),
    ("the dark wooden wall", [203, 98], [54, 37, 36]),
    ("the far wall", [150, 85], [113, 124, 118]),
];

const TUTORIAL: &[Point] = &[
    ("the cyan letter L", [131, 20], [30, 255, 255]),
    ("the wall in the pool of a lamp", [160, 50], [224, 175, 39]),
    ("the wall far from the lamp", [50, 120], [146, 124, 26]),
    ("the dark screen", [120, 100], [38, 36, 32]),
    ("the green sign", [308, 98], [69, 131, 126]),
];

const TUTORIAL_FROM_ABOVE: &[Point] = &[
    ("the blue top of the sky", [90, 5], [111, 151, 175]),
    ("the sky at the horizon", [250, 55], [172, 165, 161]),
    ("the sea in the sky picture", [300, 95], [96, 110, 122]),
    ("an orange wall in the sun", [95, 168], [239, 125, 78]),
    ("a red wall", [35, 125], [201, 85, 82]),
    ("the ground", [20, 160], [164, 105, 87]),
    ("the floor in the haze", [270, 150], [121, 100, 95]),
];

const SPACEPORT: &[Point] = &[
    ("the left wall", [30, 80], [110, 223, 255]),
    ("the right wall", [245, 100], [85, 160, 251]),
    ("the wall above the door", [170, 20], [120, 181, 255]),
    ("the stone wall beyond the door", [170, 70], [89, 85, 82]),
    ("the door frame", [172, 44], [0, 1, 2]),
    ("the carpet", [170, 165], [38, 49, 73]),
];

const WOTHAL: &[Point] = &[
    ("the night sky", [155, 15], [3, 2, 16]),
    ("the floor in the light", [200, 150], [45, 45, 46]),
    ("the floor in a shadow", [25, 125], [0, 1, 2]),
    ("a wall in the light", [280, 60], [44, 44, 45]),
    ("a wall in a shadow", [60, 50], [0, 0, 1]),
];

const INFINITE_WHITE: &[Point] = &[
    ("the white sky", [160, 30], [255, 255, 255]),
    ("the white floor", [160, 150], [255, 255, 255]),
];

/// The points are in each model's tile of `draw_models`.
const MODELS: &[(&str, &[Point])] = &[
    (
        "fbx-blendshapes/Bird.fbx",
        &[
            ("the red body", [78, 92], [210, 95, 93]),
            ("the green wing", [53, 119], [56, 127, 54]),
        ],
    ),
    (
        "fbx-embedded/Rice Ball.fbx",
        &[
            ("the rice", [88, 79], [158, 158, 158]),
            ("the seaweed", [121, 157], [17, 17, 18]),
        ],
    ),
    (
        "fbx-glb-pair/testTextures.fbx",
        &[
            ("the blue band", [62, 110], [10, 19, 88]),
            ("the red band", [114, 121], [85, 0, 0]),
            ("the yellow sphere", [146, 85], [103, 103, 0]),
        ],
    ),
    (
        "fbx-glb-pair/testTextures.glb",
        &[
            ("the blue band", [62, 110], [21, 27, 97]),
            ("the red band", [114, 121], [91, 5, 5]),
            ("the yellow sphere", [146, 85], [74, 74, 6]),
        ],
    ),
    (
        "avatar-glb/default_avatar.glb",
        &[("the polished body", [79, 85], [55, 43, 24])],
    ),
    (
        "fbx-baked-ktx/shortbow-button.baked.fbx",
        &[("the top of the drum", [110, 60], [132, 123, 117])],
    ),
    (
        "glb-door/door.glb",
        &[("the edge of the door", [132, 125], [38, 29, 22])],
    ),
    (
        "glb-draco/Box_Draco.glb",
        &[
            ("the top", [110, 54], [240, 20, 20]),
            ("the left side", [53, 109], [114, 0, 0]),
            ("the right side", [132, 125], [180, 10, 10]),
        ],
    ),
    (
        "gltf-missing-texture/Wood_beam.gltf",
        &[
            ("the top", [111, 53], [92, 73, 61]),
            ("the left side", [53, 105], [37, 29, 24]),
        ],
    ),
    (
        "gltf-webp/box-textured-separate.gltf",
        &[
            ("the green hill on top", [110, 36], [96, 141, 41]),
            ("the blue sky on top", [138, 62], [112, 178, 230]),
            ("the green hill at the side", [125, 155], [70, 105, 29]),
        ],
    ),
    (
        "obj-colours/Pill.obj",
        &[
            ("the red half", [60, 67], [181, 6, 6]),
            ("the white half", [126, 89], [254, 254, 255]),
        ],
    ),
    (
        "obj-textured/275_Candy Cane.obj",
        &[
            ("a red stripe", [104, 62], [233, 26, 27]),
            ("a white stripe", [79, 67], [207, 199, 199]),
        ],
    ),
];

/// Compares the mean of the 5 x 5 pixels round each point, so that the grain of a texture does not matter.
#[track_caller]
#[must_use]
fn wrong_points(name: &str, picture: &RgbImage, points: &[Point]) -> Vec<String> {
    let mut wrong = Vec::new();
    for &(what, [x, y], expected) in points {
        let patch = image::imageops::crop_imm(picture, x - 2, y - 2, 5, 5).to_image();
        let seen = [0, 1, 2].map(|channel| {
            let values = patch.pixels().map(|pixel| u32::from(pixel[channel]));
            (values.sum::<u32>() / 25) as u8
        });
        if !close(seen, expected, 5) {
            wrong.push(format!("{name}: {what} is {seen:?}, not {expected:?}"));
        }
    }
    wrong
}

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
fn worlds_have_their_colours_lack_only_the_absent_assets_and_bake_to_valid_files() {
    let home = Home::new();
    let mut wrong = Vec::new();
    for (path, points, absent, count) in [
        (
            "game-room/world.json",
            GAME_ROOM,
            &["folding_chair.glb", "dixit-cover.jpg"][..],
            2,
        ),
        ("tutorial-2018/models.json", TUTORIAL, &[".fst"], 8),
        (
            "spaceport/inertia.json",
            SPACEPORT,
            &["SILVER_512.png", "default_particle.png"],
            2,
        ),
        ("wothal/inertia.json", WOTHAL, &[], 0),
        ("infinite-white/infiniteWhite.json", INFINITE_WHITE, &[], 0),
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
        wrong.extend(wrong_points(path, &snapshot.picture, points));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    validate(&home.baked_files());
}

#[test]
fn the_tutorial_has_its_sky_sunlight_and_haze() {
    let Some(world) = World::named("tutorial-2018/models.json") else {
        return;
    };
    let camera = ["--eye", "25,10,25", "--look-at", "0,4,0"];
    let snapshot = world.snapshot_with(&Home::new(), &world.file, &camera);
    assert_eq!(
        wrong_points("the tutorial", &snapshot.picture, TUTORIAL_FROM_ABOVE),
        [""; 0]
    );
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
    let without_loss = home.snapshot(&address, &["--offline", "--size", "320x180"]);
    let differences = [without_loss, from_disk].map(|other| joined.mean_difference(&other));
    // Rotations lose a little on the wire, which can lay the haze's texels out differently.
    assert!(
        differences[0] < 0.1 && differences[1] < 2.0,
        "{differences:?}"
    );
}

const BACKDROP: [u8; 3] = [255, 0, 255];

/// Gives a tile 200 pixels square for each path under `folder`. Each model is seen from a corner, so that flat ones show.
fn draw_models(home: &Home, folder: &Path, paths: &[&str]) -> Vec<RgbImage> {
    assert!(paths.len() <= 6 * 6);
    let entities = (0..).zip(paths).map(|(index, path)| {
        let position = [f64::from(index % 6) - 2.5, f64::from(index / 6) - 2.5, -30.0];
        json!({"type": "Model", "modelURL": format!("https://models.invalid/{path}"), "position": position, "dimensions": [0.55, 0.55, 0.55], "rotation": [0.3, 0.3, 0, 0.9]})
    });
    let backdrop = json!({"type": "Box", "unlit": true, "color": BACKDROP, "position": [0, 0, -40], "dimensions": [50, 50, 1]});
    let light = with(
        sunlight(json!({"direction": [-1, -1, -1]})),
        json!({"ambientLightMode": "enabled", "ambientLight": {"ambientIntensity": 0.21, "ambientColor": [255, 255, 255]}}),
    );
    let map = format!("--map=https://models.invalid/={}", folder.display());
    let snapshot = home.snapshot(
        &home.world(entities.chain([backdrop, light]).collect()),
        &[
            "--offline",
            &map,
            "--eye=0,0,0",
            "--size",
            "1200x1200",
            "--fov=11.42",
        ],
    );
    // The corpus lacks a few of the textures that its models name.
    for skipped in snapshot.report["skipped"].as_array().unwrap() {
        let reason = skipped["reason"].as_str().unwrap();
        assert!(
            reason.starts_with("drawn without a texture") && reason.ends_with("no such file"),
            "{reason}"
        );
    }
    let tile = |index: u32| {
        let [left, top] = [index % 6 * 200, 1000 - index / 6 * 200];
        image::imageops::crop_imm(&snapshot.picture, left, top, 200, 200).to_image()
    };
    (0..paths.len() as u32).map(tile).collect()
}

#[test]
fn every_model_draws() {
    let Some(shared) = shared() else { return };
    let folder = shared.join("corpus/models");
    let files = files_under(&folder);
    let endings = [".fbx", ".obj", ".glb", ".gltf", ".fst"];
    let paths = Vec::from_iter(
        files
            .iter()
            .map(|file| file.strip_prefix(&folder).unwrap().to_str().unwrap())
            .filter(|path| endings.iter().any(|ending| path.ends_with(ending))),
    );
    assert!(paths.len() >= 24);
    let home = Home::new();
    for (path, tile) in paths.iter().zip(draw_models(&home, &folder, &paths)) {
        let drawn = tile.pixels().filter(|pixel| pixel.0 != BACKDROP).count();
        assert!(drawn > 200, "{path}");
    }
    validate(&home.baked_files());
}

#[test]
fn models_have_their_colours() {
    let Some(shared) = shared() else { return };
    let paths = Vec::from_iter(MODELS.iter().map(|(path, _)| *path));
    let tiles = draw_models(&Home::new(), &shared.join("corpus/models"), &paths);
    let models = MODELS.iter().zip(tiles);
    let wrong =
        Vec::from_iter(models.flat_map(|((path, points), tile)| wrong_points(path, &tile, points)));
    assert!(wrong.is_empty(), "{wrong:#?}");
}
