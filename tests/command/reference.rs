//! Snapshots against pictures from the real client, measured as the shared `tools/compare_pictures.py` does.

use std::{collections::BTreeMap, fs, path::Path};

use glam::{DQuat, DVec3};
use image::RgbImage;
use serde::Deserialize;

use crate::support::*;

/// The expected pictures were shrunk from larger ones, so ours are too.
const OVERSAMPLING: u32 = 2;
/// Of 255. JPEG noise and edges alone leave 0.5 to 1.
const GREATEST_MEAN: f64 = 1.5;

#[derive(Deserialize)]
struct View {
    position: [f64; 3],
    orientation: [f64; 4],
    vertical_fov_degrees: f64,
    size: [u32; 2],
}

fn draw_scene(scene: &Path) -> RgbImage {
    let view: View = serde_json::from_slice(&fs::read(scene.join("view.json")).unwrap()).unwrap();
    let eye = DVec3::from(view.position);
    let target = eye + DQuat::from_array(view.orientation).normalize() * DVec3::NEG_Z;
    let [eye, target] = [eye, target].map(|point| format!("{},{},{}", point.x, point.y, point.z));
    let [width, height] = view.size.map(|side| side * OVERSAMPLING);
    let size = format!("{width}x{height}");
    let fov = view.vertical_fov_degrees.to_string();
    let options = [
        "--offline",
        "--no-scripts",
        "--size",
        &size,
        "--fov",
        &fov,
        "--eye",
        &eye,
        "--look-at",
        &target,
    ];
    let world = scene.join("world.json");
    Home::new()
        .snapshot(world.to_str().unwrap(), &options)
        .picture
}

/// One channel of one pixel of the picture at its expected size.
fn shrunk(picture: &RgbImage, x: u32, y: u32, channel: usize) -> u32 {
    let count = OVERSAMPLING.pow(2);
    let sample = |index: u32| {
        let place = (
            x * OVERSAMPLING + index % OVERSAMPLING,
            y * OVERSAMPLING + index / OVERSAMPLING,
        );
        u32::from(picture[place][channel])
    };
    ((0..count).map(sample).sum::<u32>() + count / 2) / count
}

/// Transparent pixels of the expected picture are not compared.
fn difference(scene: &Path) -> f64 {
    let drawn = &draw_scene(scene);
    let expected = image::open(scene.join("expected.png"))
        .unwrap()
        .into_rgba8();
    let compared = expected
        .enumerate_pixels()
        .filter(|(.., pixel)| pixel[3] > 0);
    mean(compared.flat_map(|(x, y, pixel)| {
        [0, 1, 2]
            .map(|channel| f64::from(shrunk(drawn, x, y, channel).abs_diff(pixel[channel].into())))
    }))
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn snapshots_are_close_to_the_pictures_of_the_real_client() {
    let Some(shared) = shared() else { return };
    let mut topics = BTreeMap::<String, BTreeMap<String, f64>>::new();
    for entry in fs::read_dir(shared.join("pictures")).unwrap() {
        let scene = entry.unwrap().path();
        let name = scene.file_name().unwrap().to_str().unwrap();
        let topic = name.split('-').next().unwrap();
        if scene.join("view.json").is_file() {
            topics
                .entry(topic.into())
                .or_default()
                .insert(name.into(), difference(&scene));
        }
    }
    assert!(topics.len() >= 8, "scenes are missing: {topics:?}");
    assert!(topics["metal"]["metal-clouds"] < 8.0, "{topics:?}");
    let of_scenes = mean(topics.values().flat_map(BTreeMap::values).copied());
    assert!(
        of_scenes <= GREATEST_MEAN,
        "the mean is {of_scenes:.2}: {topics:#.2?}"
    );
}
