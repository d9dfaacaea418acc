//! Model files made on the spot.

use std::f32::consts::{PI, TAU};

use glam::{Vec2, Vec3};
use serde_json::{Value as Json, json};

/// A white GLB of about this many triangles. It is ridged, so that simplifying it loses something.
pub fn ball(triangles: u32) -> Vec<u8> {
    let steps = (f64::from(triangles) / 2.0).sqrt().round() as u32;
    let uvs = grid(steps);
    let normals = Vec::from_iter(uvs.iter().map(|uv| {
        let (radius, y) = (uv.y * PI).sin_cos();
        let (x, z) = (uv.x * TAU).sin_cos();
        Vec3::new(x * radius, y, z * radius)
    }));
    let ridged =
        |normal: &Vec3| *normal * (1.0 + 0.06 * (normal * 6.0).map(f32::sin).element_product());
    let positions = Vec::from_iter(normals.iter().map(ridged));
    let material = json!({"materials": [{"pbrMetallicRoughness": {"metallicFactor": 0}}]});
    glb(steps, &positions, &normals, material)
}

/// A matt GLB of two triangles that face +Z. `texture` is a file beside it, and `alpha_mode` is glTF's.
pub fn sheet(texture: &str, alpha_mode: &str) -> Vec<u8> {
    let positions = Vec::from_iter(grid(1).iter().map(|uv| Vec3::new(uv.x, -uv.y, 0.0)));
    let material = json!({
        "materials": [{"alphaMode": alpha_mode, "pbrMetallicRoughness": {"metallicFactor": 0, "baseColorTexture": {"index": 0}}}],
        "textures": [{"source": 0}], "images": [{"uri": texture}],
    });
    glb(1, &positions, &[Vec3::Z; 4], material)
}

/// The corners of `steps` by `steps` cells of the unit square, row by row.
fn grid(steps: u32) -> Vec<Vec2> {
    let corner = |index: u32| Vec2::new((index % (steps + 1)) as f32, (index / (steps + 1)) as f32);
    Vec::from_iter((0..(steps + 1).pow(2)).map(|index| corner(index) / steps as f32))
}

/// One mesh, whose vertices are in the order of `grid`.
fn glb(steps: u32, positions: &[Vec3], normals: &[Vec3], material: Json) -> Vec<u8> {
    let row = steps + 1;
    let cells = (0..steps * row).filter(|corner| corner % row < steps);
    let indices = Vec::from_iter(
        cells.flat_map(|corner| [0, row, 1, 1, row, row + 1].map(|offset| corner + offset)),
    );
    let uvs = grid(steps);
    let sections: [&[u8]; 4] = [
        bytemuck::cast_slice(positions),
        bytemuck::cast_slice(normals),
        bytemuck::cast_slice(&uvs),
        bytemuck::cast_slice(&indices),
    ];
    let mut binary = Vec::new();
    let views = sections.map(|section| {
        let view = json!({"buffer": 0, "byteOffset": binary.len(), "byteLength": section.len()});
        binary.extend_from_slice(section);
        view
    });
    let [min, max] = [Vec3::min, Vec3::max]
        .map(|pick| positions.iter().copied().reduce(pick).unwrap().to_array());
    let count = positions.len();
    let document = json!({
        "asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "NORMAL": 1, "TEXCOORD_0": 2}, "indices": 3, "material": 0}]}],
        "buffers": [{"byteLength": binary.len()}], "bufferViews": views,
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": count, "min": min, "max": max},
            {"bufferView": 1, "componentType": 5126, "type": "VEC3", "count": count},
            {"bufferView": 2, "componentType": 5126, "type": "VEC2", "count": count},
            {"bufferView": 3, "componentType": 5125, "type": "SCALAR", "count": indices.len()},
        ],
    });
    let mut text = super::with(document, material).to_string().into_bytes();
    text.resize(text.len().next_multiple_of(4), b' ');
    let word = |number: usize| (number as u32).to_le_bytes();
    let chunks = [
        &word(text.len())[..],
        b"JSON",
        &text,
        &word(binary.len()),
        b"BIN\0",
        &binary,
    ]
    .concat();
    [&b"glTF"[..], &word(2), &word(12 + chunks.len()), &chunks].concat()
}
