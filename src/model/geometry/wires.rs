//! Thin solid lines. A compositor's own lines are rebuilt whenever they move, and cannot be merged.

use std::collections::BTreeMap;

use glam::{Affine3A, Vec2, Vec3};

use super::add_face;
use crate::model::Mesh;

const RADIUS: f32 = 0.005;
const MAX_WIRES: usize = 20_000;

pub fn add_wire(mesh: &mut Mesh, from: Vec3, to: Vec3) {
    let Some(along) = (to - from).try_normalize() else {
        return;
    };
    let (right, up) = along.any_orthonormal_pair();
    let rim = [right, up, -right, -up].map(|out| out * RADIUS);
    for (near, far) in (0..4).map(|side| (rim[side], rim[(side + 1) % 4])) {
        add_face(
            mesh,
            &[from + near, from + far, to + far, to + near].map(|corner| (corner, Vec2::ZERO)),
        );
    }
}

/// With `creases_only`, an edge between two triangles of one flat face is left out.
pub fn wireframe(mesh: &Mesh, transform: Affine3A, creases_only: bool) -> Mesh {
    let mut edges = BTreeMap::new();
    for corners in mesh.indices.chunks_exact(3).take(MAX_WIRES) {
        let points @ [a, b, c] = [0, 1, 2]
            .map(|corner| transform.transform_point3(mesh.positions[corners[corner] as usize]));
        let normal = (b - a).cross(c - a).normalize_or_zero();
        for ends in (0..3).map(|edge| [points[edge], points[(edge + 1) % 3]]) {
            let mut key = ends.map(|end| (end * 1e4).round().as_i64vec3().to_array());
            key.sort_unstable();
            if edges
                .insert(key, (ends, normal))
                .is_some_and(|(_, other)| creases_only && other.dot(normal) > 0.99999)
            {
                edges.remove(&key);
            }
        }
    }
    let mut wires = Mesh::default();
    for ([from, to], _) in edges.into_values().take(MAX_WIRES) {
        add_wire(&mut wires, from, to);
    }
    wires
}
