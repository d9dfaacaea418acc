//! Cuts a mesh to one tile of its texture, for a material that does not repeat.

use glam::Vec2;

use crate::model::{Mesh, MeshVertex};

/// The part where `uv` is within 0 to 1, with those as its texture coordinates.
pub fn to_one_tile(mesh: &Mesh, uv: impl Fn(usize) -> Vec2) -> Mesh {
    let mut vertices = mesh.vertices();
    for (index, vertex) in vertices.iter_mut().enumerate() {
        vertex.uv = uv(index);
    }
    let insides: [fn(Vec2) -> f32; 4] = [|uv| uv.x, |uv| uv.y, |uv| 1.0 - uv.x, |uv| 1.0 - uv.y];
    let mut indices = Vec::new();
    for triangle in mesh.indices.chunks_exact(3) {
        let polygon = insides.iter().fold(triangle.to_vec(), |polygon, inside| {
            cut(&polygon, inside, &mut vertices)
        });
        for corner in 2..polygon.len() {
            indices.extend([polygon[0], polygon[corner - 1], polygon[corner]]);
        }
    }
    Mesh::of(&vertices, Vec::new()).with_only(&indices)
}

/// Keeps the side on which `inside` is not negative.
fn cut(polygon: &[u32], inside: impl Fn(Vec2) -> f32, vertices: &mut Vec<MeshVertex>) -> Vec<u32> {
    let mut kept = Vec::new();
    for (from, to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
        let [a, b] = [from, to].map(|index| vertices[*index as usize]);
        let [here, there] = [inside(a.uv), inside(b.uv)];
        if here >= 0.0 {
            kept.push(*from);
        }
        if here * there < 0.0 && (here - there).is_finite() {
            kept.push(vertices.len() as u32);
            vertices.push(a.lerp(&b, here / (here - there)));
        }
    }
    kept
}
