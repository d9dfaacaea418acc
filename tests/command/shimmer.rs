//! Textures that are finer than the display.

use image::{Rgb, RgbImage, imageops};
use serde_json::json;

use crate::support::*;

/// A wall that is 40 m wide, of squares that are 1 cm wide.
fn checkered_wall(home: &Home, position: [f32; 3]) -> String {
    let squares = RgbImage::from_fn(256, 256, |x, y| {
        Rgb(if (x / 4 + y / 4) % 2 == 0 {
            WHITE
        } else {
            BLACK
        })
    });
    let map = home.picture("squares.png", squares);
    home.write("wall.glb", sheet("squares.png", "OPAQUE"));
    let wall = json!({"type": "Model", "modelURL": "wall.glb", "position": position, "dimensions": [40, 40, 0]});
    let [wall, material] = styled(1, wall, json!({"unlit": true, "albedoMap": map}));
    home.world(json!([
        wall,
        with(material, json!({"materialMappingScale": [62.5, 62.5]}))
    ]))
}

/// The darkest and the brightest level of a square at the top of the middle.
fn range(picture: &RgbImage) -> [u8; 2] {
    let levels =
        Vec::from_iter((0..400).map(|index| picture[(90 + index % 20, 80 + index / 20)][0]));
    [*levels.iter().min().unwrap(), *levels.iter().max().unwrap()]
}

#[test]
fn a_fine_pattern_is_sharp_from_near_and_even_from_far() {
    let from = |distance: f32| {
        let home = Home::new();
        range(
            &home
                .snapshot(
                    &checkered_wall(&home, [0.0, 0.0, -distance]),
                    &["--eye", "0,0,0", "--no-sky"],
                )
                .picture,
        )
    };
    let (near, far) = (from(0.3), from(8.0));
    assert!(near[0] < 30 && near[1] > 240, "{near:?}");
    assert!(far[0] > 180 && far[1] < 196, "{far:?}");
}

#[test]
fn the_pattern_comes_back_as_the_visitor_walks_up_to_it_and_no_model_is_loaded_for_that() {
    let mut session = Session::start("0.52", false);
    session.home.write(
        ".config/planetfall/settings.json",
        r#"{"version": 1, "pixels_per_degree": 1.75}"#,
    );
    let client = session.visit(&[&checkered_wall(&session.home, [0.0, 1.6, -8.0])]);
    client.wait_for_log("the whole world is on show");
    session.wait_for_view("the wall is even", |view| range(view)[0] > 180);
    let loads = session.settle()["loads"].clone();
    session.ask("head 0 0 -7.6 0");
    session.wait_for_view("the squares are sharp", |view| range(view)[0] < 90);
    session.assert_no_loads_since(&loads);
}

#[test]
fn what_is_out_of_reach_gets_a_smaller_texture() {
    let widest = |distance: f32| {
        let home = Home::new();
        let noise = RgbImage::from_fn(1024, 1024, |x, y| Rgb([(x * y) as u8; 3]));
        let poster = json!({"type": "Image", "imageURL": home.picture("poster.png", noise), "position": [0, 0, -distance], "dimensions": [9, 9, 0]});
        home.snapshot(
            &home.world(json!([poster])),
            &["--eye", "0,0,0", "--no-sky"],
        );
        let glb = std::fs::read(&home.baked_files()[0]).unwrap();
        let named = home.compositor_files().into_iter().filter(|file| {
            String::from_utf8_lossy(&glb).contains(file.file_name().unwrap().to_str().unwrap())
        });
        named
            .map(|file| image::image_dimensions(file).unwrap().0)
            .max()
    };
    assert_eq!([widest(5.0), widest(300.0)], [Some(1024), Some(64)]);
}

#[test]
fn a_density_that_no_display_has_is_refused() {
    let home = Home::new();
    home.write(
        ".config/planetfall/settings.json",
        r#"{"version": 1, "pixels_per_degree": 0}"#,
    );
    let world = home.world(json!([card(json!({}))]));
    home.run(&["snapshot", &world, "-o", "out.png"])
        .failed(1, "from 1 to 120");
}

#[test]
fn the_spaceports_floor_is_close_to_one_drawn_four_times_as_large() {
    let Some(world) = World::named("spaceport/inertia.json") else {
        return;
    };
    let [small, large] = ["480x270", "1920x1080"].map(|size| {
        world
            .snapshot_with(&Home::new(), &world.file, &["--no-scripts", "--size", size])
            .picture
    });
    let shrunk = imageops::thumbnail(&large, 480, 270);
    let floor = (235..270).flat_map(|y| (100..380).map(move |x| (x, y)));
    let differences =
        Vec::from_iter(floor.flat_map(|at| {
            [0, 1, 2].map(|channel| small[at][channel].abs_diff(shrunk[at][channel]))
        }));
    let mean =
        differences.iter().map(|each| f64::from(*each)).sum::<f64>() / differences.len() as f64;
    assert!(mean < 8.0, "{mean}");
}

#[test]
fn tiles_that_are_steady_from_the_front_fade_along_a_floor() {
    let home = Home::new();
    let tiles = RgbImage::from_fn(64, 64, |x, y| {
        Rgb(if (x < 32) == (y < 32) { WHITE } else { BLACK })
    });
    let floor = json!({"type": "Box", "position": [0, -0.05, 0], "dimensions": [80, 0.1, 80]});
    let [floor, material] = styled(
        1,
        floor,
        json!({"unlit": true, "albedoMap": home.picture("tiles.png", tiles)}),
    );
    let world = home.world(json!([
        floor,
        with(material, json!({"materialMappingScale": [80, 80]}))
    ]));
    let picture = home
        .snapshot(&world, &["--eye", "0,1.6,0", "--no-sky"])
        .picture;
    let contrast = |y: u32| {
        let levels = (0..200).map(|x| picture[(x, y)][0]);
        levels.clone().max().unwrap() - levels.min().unwrap()
    };
    assert!(
        contrast(106) < 60 && contrast(195) > 200,
        "{} {}",
        contrast(106),
        contrast(195)
    );
}

#[test]
fn fine_bumps_on_a_glossy_floor_do_not_sparkle() {
    let home = Home::new();
    let mut random = fastrand::Rng::with_seed(1);
    let bumps = RgbImage::from_fn(512, 512, |_, _| {
        Rgb([random.u8(68..188), random.u8(68..188), 235])
    });
    let floor = json!({"type": "Box", "position": [0, -0.05, 0], "dimensions": [20, 0.1, 20]});
    let look = json!({"albedo": [0.2, 0.2, 0.2], "roughness": 0.2, "normalMap": home.picture("bumps.png", bumps)});
    let [floor, material] = styled(1, floor, look);
    let zone = sunlight(json!({"direction": [1, -1, 1]}));
    let world = home.world(json!([
        zone,
        floor,
        with(material, json!({"materialMappingScale": [20, 20]}))
    ]));
    let picture = home.snapshot(&world, &["--eye", "0,1.6,0"]).picture;
    let pixels = (130..200).flat_map(|y| (1..199).map(move |x| (x, y)));
    let specks = pixels.filter(|&(x, y)| {
        [x - 1, x + 1]
            .iter()
            .all(|&beside| picture[(x, y)][1].saturating_sub(picture[(beside, y)][1]) > 60)
    });
    assert!(specks.count() < 10);
}
