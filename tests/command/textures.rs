//! What becomes of a texture on its way to the compositor.

use std::{fs, io::Cursor};

use image::{ImageFormat, Rgb, RgbImage};
use serde_json::{Value as Json, json};

use crate::support::*;

const EYE: [&str; 3] = ["--eye", "0,0,0", "--no-sky"];

fn encoded(picture: &RgbImage, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    picture.write_to(&mut file, format).unwrap();
    file.into_inner()
}

/// Red with some grain, so that encoding it again would give other bytes.
fn grainy(format: ImageFormat) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    encoded(
        &RgbImage::from_fn(64, 64, |_, _| Rgb([random.u8(200..), 0, 0])),
        format,
    )
}

fn wall_of(model: &str) -> Json {
    json!({"type": "Model", "modelURL": model, "position": [0, 0, -3], "dimensions": [4, 4, 0]})
}

/// Gives the world file.
fn sunlit_wall(home: &Home, name: &str, texture: &[u8], intensity: f32) -> String {
    home.write(name, texture);
    home.write("wall.glb", sheet(name, "OPAQUE"));
    home.world(json!([
        sunlight(json!({"intensity": intensity})),
        wall_of("wall.glb")
    ]))
}

fn cache_holds(home: &Home, bytes: &[u8]) -> bool {
    home.compositor_files()
        .iter()
        .any(|file| fs::read(file).unwrap() == bytes)
}

#[test]
fn a_plain_jpeg_or_png_reaches_the_cache_byte_for_byte() {
    for (name, format) in [("t.jpg", ImageFormat::Jpeg), ("t.png", ImageFormat::Png)] {
        let home = Home::new();
        let texture = grainy(format);
        let snapshot = home.snapshot(&sunlit_wall(&home, name, &texture, 1.0), &EYE);
        assert_eq!(main_color(&snapshot.picture, [100, 100]), Some(RED));
        assert!(cache_holds(&home, &texture), "{name}");
    }
}

#[test]
fn a_cut_jpeg_does_not_reach_the_cache() {
    let home = Home::new();
    let whole = grainy(ImageFormat::Jpeg);
    let cut = &whole[..whole.len() * 3 / 4];
    let snapshot = home.snapshot(&sunlit_wall(&home, "t.jpg", cut, 1.0), &EYE);
    assert!(snapshot.at(0.0, 0.5)[0] > 150, "the wall is not drawn");
    assert!(!cache_holds(&home, cut));
}

#[test]
fn light_of_strength_2_makes_a_grey_texture_twice_as_bright_in_an_export_too() {
    let home = Home::new();
    let grey = encoded(&RgbImage::from_pixel(8, 8, Rgb([128; 3])), ImageFormat::Png);
    let assert_lit = |world: &str, intensity: f32| {
        let seen = linear(home.snapshot(world, &EYE).at(0.0, 0.0))[0];
        let expected = intensity * (linear([128; 3])[0] * DIFFUSE + SHEEN);
        assert!(
            (seen / expected - 1.0).abs() < 0.05,
            "{seen}, not {expected}"
        );
    };
    assert_lit(&sunlit_wall(&home, "t.png", &grey, 1.0), 1.0);
    let bright = sunlit_wall(&home, "t.png", &grey, 2.0);
    assert_lit(&bright, 2.0);
    validate(&home.baked_files());

    home.run(&["export", &bright, "--no-sky", "-o", "out.glb"])
        .succeeded();
    validate(&[home.path("out.glb")]);
    assert_lit(
        &home.world(json!([darkness(json!({})), wall_of("out.glb")])),
        2.0,
    );
}

#[test]
fn textures_of_twice_the_budget_are_reduced_before_the_compositor_gets_them() {
    let mut session = Session::start("0.52", false);
    let jpeg = encoded(
        &RgbImage::from_pixel(2048, 2048, Rgb(RED)),
        ImageFormat::Jpeg,
    );
    let images = (0..128).map(|number: u8| {
        // A comment makes each file another texture.
        let name = format!("{number}.jpg");
        let comment = [0xff, 0xfe, 0, 3, number];
        session.home.write(&name, [&jpeg[..2], &comment, &jpeg[2..]].concat());
        json!({"type": "Image", "imageURL": name, "emissive": true, "dimensions": [1, 1, 0.01], "position": [0, 1.6, -9 - i32::from(number)]})
    });
    let world = session.home.world(images.collect());
    let _client = session.visit(&[&world]);
    session.wait_to_read("Welcome");
    session.wait_to_see(RED);
    let peak = megabytes(session.compositor.0.id(), "VmHWM").unwrap();
    assert!(peak < 1400.0, "{peak} MB");
}
