//! Large seeded worlds, round a visitor at the origin.

use std::io::Cursor;

use glam::Vec2;
use image::{Rgb, RgbImage, codecs::jpeg::JpegEncoder};
use rayon::prelude::*;
use serde_json::{Value as Json, json};

use crate::support::*;

/// The folder of a home that holds a world's files.
pub const ASSETS: &str = "assets";
pub const SUN_DIRECTION: [f32; 3] = [-0.5, -0.7, -0.5];
/// The width of the floor, unless a benchmark needs another.
pub const SPAN: f32 = 60.0;
/// Lower numbers are those of the entities in `support`.
const FIRST_ID: u32 = 100;
const PHOTOGRAPH_SIDE: u32 = 2048;

/// Its sun casts shadows.
pub fn zone() -> Json {
    let ambient = json!({"ambientIntensity": 0.4, "ambientColor": [150, 150, 150]});
    with(
        sunlight(json!({"direction": SUN_DIRECTION, "castShadows": true})),
        json!({"ambientLightMode": "enabled", "ambientLight": ambient}),
    )
}

/// Numbers the entities and spreads them over a floor, none within 3 m of the visitor. Gives the floor too.
pub fn on_a_floor(span: f32, entities: impl IntoIterator<Item = Json>) -> Vec<Json> {
    let mut random = fastrand::Rng::with_seed(16);
    let places = std::iter::repeat_with(|| (Vec2::new(random.f32(), random.f32()) - 0.5) * span)
        .filter(|place| place.length() > 3.0);
    let placed =
        entities
            .into_iter()
            .zip(places)
            .zip(FIRST_ID + 1..)
            .map(|((entity, place), number)| {
                let height = entity["position"][1].as_f64().unwrap_or(0.6);
                with(
                    entity,
                    json!({"id": id(number), "position": [place.x, height, place.y]}),
                )
            });
    let floor = json!({"id": id(FIRST_ID), "type": "Box", "position": [0, -0.5, 0], "dimensions": [span + 10.0, 1, span + 10.0], "color": [150, 170, 140]});
    placed.chain([floor]).collect()
}

/// 1,000 models of this many triangles each, in sun and haze.
pub fn balls(home: &Home, triangles: u32) -> Vec<Json> {
    let file = format!("{ASSETS}/ball.glb");
    home.write(&file, ball(triangles));
    let model = json!({"type": "Model", "modelURL": file, "dimensions": [1.2, 1.2, 1.2]});
    let mut world = on_a_floor(SPAN, vec![model; 1000]);
    world.push(with(
        zone(),
        json!({"hazeMode": "enabled", "haze": {"hazeRange": 150}}),
    ));
    world
}

/// 100 different JPEGs of 2K. Decoded, they come to 1.7 GB.
pub fn photographs(home: &Home) -> Vec<Json> {
    let jpegs: Vec<_> = (0..100).into_par_iter().map(photograph).collect();
    let images = jpegs.iter().enumerate().map(|(number, jpeg)| {
        let file = format!("{ASSETS}/{number}.jpg");
        home.write(&file, jpeg);
        json!({"type": "Image", "imageURL": file, "emissive": true, "dimensions": [1.2, 1.2, 0.01]})
    });
    on_a_floor(SPAN, images)
}

/// Broad shading with fine grain, which compresses about as a photograph does.
fn photograph(seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut shading = || {
        let rates = [(); 3].map(|()| 0.002 + random.f32() * 0.03);
        Vec::from_iter(
            (0..PHOTOGRAPH_SIDE)
                .map(|place| rates.map(|rate| (55.0 + 50.0 * (place as f32 * rate).sin()) as u8)),
        )
    };
    let (columns, rows) = (shading(), shading());
    let picture = RgbImage::from_fn(PHOTOGRAPH_SIDE, PHOTOGRAPH_SIDE, |x, y| {
        let grain = random.u8(..16);
        Rgb([0, 1, 2]
            .map(|channel| columns[x as usize][channel] + rows[y as usize][channel] + grain))
    });
    let mut jpeg = Cursor::new(Vec::new());
    picture
        .write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, 85))
        .unwrap();
    jpeg.into_inner()
}

/// A domain in which scripts may edit, and its address.
pub fn serve(home: &Home, entities: &[Json]) -> (Running, String) {
    let assets = home.path(ASSETS);
    home.serve(
        &home.world(entities.into()),
        &["--writable", "--assets", assets.to_str().unwrap()],
    )
}

/// Starts some JavaScript in the served world, in place of any that was started before.
pub fn start_script(home: &Home, entities: &[Json], code: &str) {
    let script = format!("(function () {{ this.preload = function () {{ {code} }}; }})");
    let holder = json!({"id": id(FIRST_ID - 1), "type": "Empty", "script": script});
    home.world(entities.iter().cloned().chain([holder]).collect());
}
