//! Lit worlds for a visitor who stands at the origin, and the light in pictures of them.

use image::{Rgb, RgbImage};
use serde_json::{Value as Json, json};

use super::{BLUE, GREEN, RED, darkness, id, with};

/// What a white matt surface shows of direct light.
pub const DIFFUSE: f32 = 0.97;
/// What any matt surface shows of the key light besides.
pub const SHEEN: f32 = 0.008;

/// White, and 3 m ahead.
pub fn plain_wall() -> Json {
    json!({"id": id(1), "type": "Box", "position": [0, 1.6, -3.05], "dimensions": [30, 30, 0.1]})
}

/// A zone with only a key light, which shines straight ahead unless `key` says otherwise.
pub fn sunlight(key: Json) -> Json {
    let key = with(json!({"intensity": 1, "direction": [0, 0, -1]}), key);
    darkness(json!({"id": id(2), "keyLightMode": "enabled", "keyLight": key}))
}

/// A lamp at the visitor's head.
pub fn lamplight(more: Json) -> Json {
    with(
        json!({"id": id(3), "type": "Light", "position": [0, 1.6, 0], "dimensions": [20, 20, 20], "intensity": 10, "falloffRadius": 1}),
        more,
    )
}

/// Lamps close to `plain_wall`, each with the pixel of `Session::view` where it gives 0.5 and the others under 0.2.
pub fn sixteen_lamps() -> [(Json, [u32; 2]); 16] {
    std::array::from_fn(|index| {
        let right = (index % 4) as f32 * 1.2 - 1.8;
        let up = (index / 4) as f32 * 0.8 + 0.1;
        let lamp = lamplight(json!({
            "id": id(10 + index as u32), "position": [right, 1.6 + up, -2.6], "dimensions": [3, 3, 3], "intensity": 1,
        }));
        (
            lamp,
            [right, -up].map(|metres| (100.0 + metres / 0.03) as u32),
        )
    })
}

/// A script that edits its entity ten times a second without end. `properties` is JavaScript, and `n` counts the edits.
pub fn editing(properties: &str) -> String {
    format!(
        "(function () {{ this.preload = function (id) {{ var n = 0; Script.setInterval(function () {{ \
         ++n; Entities.editEntity(id, {properties}); }}, 100); }}; }})"
    )
}

/// JavaScript for red, green and blue in turn, as the value of `count` goes up.
pub fn color_cycle(count: &str) -> String {
    format!("{}[({count}) % 3]", json!([RED, GREEN, BLUE]))
}

pub fn linear(color: [u8; 3]) -> [f32; 3] {
    color.map(|byte| match f32::from(byte) / 255.0 {
        dark @ ..=0.04045 => dark / 12.92,
        level => ((level + 0.055) / 1.055).powf(2.4),
    })
}

/// Red, green or blue, if that one is well above the other two at a pixel.
pub fn main_color(view: &RgbImage, [x, y]: [u32; 2]) -> Option<[u8; 3]> {
    let Rgb(pixel) = view[(x, y)];
    let light = linear(pixel);
    (0..3)
        .find(|main| light[*main] > light[(main + 1) % 3].max(light[(main + 2) % 3]) + 0.2)
        .map(|main| [RED, GREEN, BLUE][main])
}
