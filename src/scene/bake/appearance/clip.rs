//! Cuts a mesh: to one tile of a texture that does not repeat, or to what is under a miniature's roof.

use std::sync::Arc;

use glam::{Vec2, Vec4};

use super::Primitive;
use crate::model::{Mesh, MeshVertex};

/// The part where `uv` is within 0 to 1, with those as its texture coordinates.
pub fn to_one_tile(mesh: &Mesh, uv: impl Fn(usize) -> Vec2) -> Mesh {
    let mut vertices = mesh.vertices();
    for (index, vertex) in vertices.iter_mut().enumerate() {
        vertex.uv = uv(index);
    }
    let insides: [fn(&MeshVertex) -> f32; 4] = [
        |at| at.uv.x,
        |at| at.uv.y,
        |at| 1.0 - at.uv.x,
        |at| 1.0 - at.uv.y,
    ];
    within(mesh, vertices, &insides)
}

/// Keeps what is not on the plane's negative side.
pub fn to_plane(primitives: &mut Vec<Primitive>, plane: Vec4) {
    for Primitive {
        mesh, transform, ..
    } in primitives.iter_mut()
    {
        let side = |position| plane.dot(transform.transform_point3(position).extend(1.0));
        if mesh.positions.iter().any(|position| side(*position) < 0.0) {
            *mesh = Arc::new(within(
                mesh,
                mesh.vertices(),
                &[|vertex: &MeshVertex| side(vertex.position)],
            ));
        }
    }
    primitives.retain(|primitive| !primitive.mesh.indices.is_empty());
}

fn within(
    mesh: &Mesh,
    mut vertices: Vec<MeshVertex>,
    insides: &[impl Fn(&MeshVertex) -> f32],
) -> Mesh {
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
fn cut(
    polygon: &[u32],
    inside: impl Fn(&MeshVertex) -> f32,
    vertices: &mut Vec<MeshVertex>,
) -> Vec<u32> {
    let mut kept = Vec::new();
    for (from, to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
        let [a, b] = [from, to].map(|index| vertices[*index as usize]);
        let [here, there] = [inside(&a), inside(&b)];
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
