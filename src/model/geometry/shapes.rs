//! Overte's primitive shapes, each inside the unit box round the origin.

use std::{
    f32::consts::{PI, TAU},
    num::NonZero,
    sync::{Arc, LazyLock, Mutex},
};

use glam::{Vec2, Vec3, vec2, vec3};
use lru::LruCache;

use super::{add_face, add_sheet};
use crate::{base::lock, model::Mesh};

const ROUND_SIDES: u32 = 64;
const GOLDEN_RATIO: f32 = 1.618_034;

type Shared = LazyLock<Arc<Mesh>>;

pub static CUBE: Shared = LazyLock::new(|| cube().into());
pub static SPHERE: Shared = LazyLock::new(|| sphere().into());
/// A square in XY that faces +Z.
pub static CARD: Shared = LazyLock::new(|| {
    let mut mesh = Mesh::default();
    add_sheet(&mut mesh, [1, 1], |uv| {
        (vec3(uv.x - 0.5, 0.5 - uv.y, 0.0), Vec3::Z)
    });
    mesh.into()
});

/// Entities that share a mesh share the work of simplifying it and of casting rays at it.
fn shared_torus(tube_radius: f32) -> Arc<Mesh> {
    const REMEMBERED: NonZero<usize> = NonZero::new(16).unwrap();
    static TORI: LazyLock<Mutex<LruCache<u32, Arc<Mesh>>>> =
        LazyLock::new(|| Mutex::new(LruCache::new(REMEMBERED)));
    lock(&TORI)
        .get_or_insert(tube_radius.to_bits(), || torus(tube_radius).into())
        .clone()
}

/// `tube_radius` matters only to the torus.
pub fn named(name: &str, tube_radius: f32) -> Option<Arc<Mesh>> {
    static TRIANGLE: Shared = LazyLock::new(|| prism(3, 0.5).into());
    static HEXAGON: Shared = LazyLock::new(|| prism(6, 0.5).into());
    static OCTAGON: Shared = LazyLock::new(|| prism(8, 0.5).into());
    static CYLINDER: Shared = LazyLock::new(|| prism(ROUND_SIDES, 0.5).into());
    static CONE: Shared = LazyLock::new(|| prism(ROUND_SIDES, 0.0).into());
    static TETRAHEDRON: Shared = LazyLock::new(|| {
        hull(signed(Vec3::splat(0.5)).filter(|corner| corner.element_product() > 0.0))
    });
    static OCTAHEDRON: Shared = LazyLock::new(|| hull(cycled(vec3(0.5, 0.0, 0.0))));
    static DODECAHEDRON: Shared = LazyLock::new(|| {
        hull(
            signed(Vec3::ONE)
                .chain(cycled(vec3(1.0 / GOLDEN_RATIO, GOLDEN_RATIO, 0.0)))
                .map(|corner| corner * 0.5 / GOLDEN_RATIO),
        )
    });
    static ICOSAHEDRON: Shared = LazyLock::new(|| hull(cycled(vec3(0.5 / GOLDEN_RATIO, 0.5, 0.0))));

    Some(Arc::clone(match name {
        "Cube" | "Quad" => &CUBE,
        "Sphere" => &SPHERE,
        "Triangle" => &TRIANGLE,
        "Hexagon" => &HEXAGON,
        "Octagon" => &OCTAGON,
        "Cylinder" | "Circle" => &CYLINDER,
        "Cone" => &CONE,
        "Tetrahedron" => &TETRAHEDRON,
        "Octahedron" => &OCTAHEDRON,
        "Dodecahedron" => &DODECAHEDRON,
        "Icosahedron" => &ICOSAHEDRON,
        "Torus" => return Some(shared_torus(tube_radius)),
        _ => return None,
    }))
}

/// One texture covers the cube as a 4 x 3 cross.
fn cube() -> Mesh {
    let mut mesh = Mesh::default();
    for (out, up, cell) in [
        (Vec3::NEG_X, Vec3::Y, vec2(0.0, 1.0)),
        (Vec3::Z, Vec3::Y, vec2(1.0, 1.0)),
        (Vec3::X, Vec3::Y, vec2(2.0, 1.0)),
        (Vec3::NEG_Z, Vec3::Y, vec2(3.0, 1.0)),
        (Vec3::Y, Vec3::NEG_Z, vec2(1.0, 0.0)),
        (Vec3::NEG_Y, Vec3::Z, vec2(1.0, 2.0)),
    ] {
        let corner = |at: Vec2| {
            (
                out * 0.5 + up.cross(out) * (at.x - 0.5) + up * (0.5 - at.y),
                (cell + at) / vec2(4.0, 3.0),
            )
        };
        add_face(
            &mut mesh,
            &[Vec2::ZERO, Vec2::Y, Vec2::ONE, Vec2::X].map(corner),
        );
    }
    mesh
}

/// Outward at texture coordinate `u`, which runs from +X toward -Z.
fn around(u: f32) -> Vec3 {
    vec3((u * TAU).cos(), 0.0, -(u * TAU).sin())
}

fn sphere() -> Mesh {
    let mut mesh = Mesh::default();
    add_sheet(&mut mesh, [32, 20], |uv| {
        let normal = around(uv.x) * (uv.y * PI).sin() + Vec3::Y * (uv.y * PI).cos();
        (normal * 0.5, normal)
    });
    mesh
}

/// Along Y, with a corner at +X. With no top radius it is a cone.
fn prism(sides: u32, top_radius: f32) -> Mesh {
    let mut mesh = Mesh::default();
    let rim =
        |u: f32, v: f32| around(u) * (top_radius + (0.5 - top_radius) * v) + Vec3::Y * (0.5 - v);
    let steps = || (0..sides).map(|side| side as f32 / sides as f32);
    if sides == ROUND_SIDES {
        // In Overte a cone's sides, too, have level normals.
        add_sheet(&mut mesh, [sides, 1], |uv| {
            (rim(uv.x, uv.y), around(uv.x).normalize())
        });
    } else {
        for (left, right) in steps().map(|u| (u, u + 1.0 / sides as f32)) {
            add_face(
                &mut mesh,
                &[(left, 0.0), (left, 1.0), (right, 1.0), (right, 0.0)]
                    .map(|(u, v)| (rim(u, v), vec2(u, v))),
            );
        }
    }
    add_face(
        &mut mesh,
        &Vec::from_iter(
            steps()
                .map(|u| rim(-u, 1.0))
                .map(|at| (at, vec2(0.5 - at.x, at.z + 0.5))),
        ),
    );
    if top_radius > 0.0 {
        add_face(
            &mut mesh,
            &Vec::from_iter(
                steps()
                    .map(|u| rim(u, 0.0))
                    .map(|at| (at, vec2(at.x + 0.5, at.z + 0.5))),
            ),
        );
    }
    mesh
}

/// A ring in XZ, stretched in Y to fill the box.
fn torus(tube_radius: f32) -> Mesh {
    let tube = if tube_radius.is_nan() {
        0.25
    } else {
        tube_radius.clamp(0.001, 0.5)
    };
    let mut mesh = Mesh::default();
    add_sheet(&mut mesh, [48, 16], |uv| {
        let (up, out) = (-uv.y * TAU).sin_cos();
        let position = around(uv.x) * (0.5 - tube + tube * out) + Vec3::Y * 0.5 * up;
        (
            position,
            (around(uv.x) * out * 0.5 + Vec3::Y * up * tube).normalize(),
        )
    });
    mesh
}

/// The point with every combination of signs.
fn signed(point: Vec3) -> impl Iterator<Item = Vec3> {
    let signs = (0..8)
        .map(|bits| Vec3::from([1, 2, 4].map(|bit| if bits & bit == 0 { 1.0 } else { -1.0 })));
    signs
        .filter(move |sign| (0..3).all(|axis| sign[axis] > 0.0 || point[axis] != 0.0))
        .map(move |sign| sign * point)
}

/// The point with every combination of signs, and with its axes rotated each way.
fn cycled(point: Vec3) -> impl Iterator<Item = Vec3> {
    [
        point,
        vec3(point.z, point.x, point.y),
        vec3(point.y, point.z, point.x),
    ]
    .into_iter()
    .flat_map(signed)
}

/// The convex solid with these corners, which must surround the origin.
fn hull(corners: impl Iterator<Item = Vec3>) -> Arc<Mesh> {
    const TOLERANCE: f32 = 1e-4;
    let corners = Vec::from_iter(corners);
    let count = corners.len();
    let mut mesh = Mesh::default();
    for [a, b, c] in (0..count.pow(3))
        .map(|n| [n % count, n / count % count, n / count / count].map(|index| corners[index]))
    {
        let Some(normal) = (b - a).cross(c - a).try_normalize() else {
            continue;
        };
        let height = |corner: &Vec3| normal.dot(*corner - a);
        if corners.iter().any(|corner| height(corner) > TOLERANCE)
            || mesh
                .normals
                .iter()
                .any(|known| known.dot(normal) > 1.0 - TOLERANCE)
        {
            continue;
        }
        let (right, up) = normal.any_orthonormal_pair();
        let flat = |corner: Vec3| vec2(corner.dot(right), corner.dot(up));
        let mut face = Vec::from_iter(
            corners
                .iter()
                .copied()
                .filter(|corner| height(corner) > -TOLERANCE),
        );
        face.sort_by(|a, b| flat(*a).to_angle().total_cmp(&flat(*b).to_angle()));
        add_face(
            &mut mesh,
            &Vec::from_iter(
                face.into_iter()
                    .map(|corner| (corner, flat(corner) * vec2(1.0, -1.0) + 0.5)),
            ),
        );
    }
    mesh.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A closed mesh gives its true volume only if every face points outward.
    #[test]
    fn every_shape_has_the_volume_of_its_formula_and_outward_normals() {
        let edge = 1.0 / GOLDEN_RATIO;
        for (name, volume) in [
            ("Cube", 1.0),
            ("Quad", 1.0),
            ("Sphere", PI / 6.0),
            ("Cylinder", PI / 4.0),
            ("Circle", PI / 4.0),
            ("Cone", PI / 12.0),
            ("Triangle", 0.3248),
            ("Hexagon", 0.6495),
            ("Octagon", 0.5_f32.sqrt()),
            ("Tetrahedron", 1.0 / 3.0),
            ("Octahedron", 1.0 / 6.0),
            ("Dodecahedron", 7.663 * (edge * edge).powi(3)),
            ("Icosahedron", 2.1817 * edge.powi(3)),
            ("Torus", TAU * 0.4 * PI * 0.1 * 0.5),
        ] {
            let mesh = named(name, 0.1).unwrap();
            let mut measured = 0.0;
            for triangle in mesh.indices.chunks(3) {
                let [a, b, c] = [0, 1, 2].map(|corner| mesh.positions[triangle[corner] as usize]);
                measured += a.dot(b.cross(c)) / 6.0;
                assert!(
                    (b - a).cross(c - a).dot(mesh.normals[triangle[0] as usize]) > 0.0,
                    "{name}"
                );
            }
            assert!(
                (measured / volume - 1.0).abs() < 0.03,
                "{name}: {measured}, not {volume}"
            );
            assert!(
                mesh.positions
                    .iter()
                    .all(|position| position.abs().max_element() < 0.5001),
                "{name}"
            );
        }
    }

    #[test]
    fn the_spheres_texture_lies_as_overtes_does() {
        for (normal, uv) in SPHERE
            .normals
            .iter()
            .zip(&SPHERE.uvs)
            .filter(|(_, uv)| uv.min_element() > 0.0 && uv.max_element() < 1.0)
        {
            let expected = vec2(
                0.5 - f32::atan2(-normal.z, -normal.x) / TAU,
                0.5 - normal.y.asin() / PI,
            );
            assert!(uv.distance(expected) < 1e-4, "{uv}, not {expected}");
        }
    }
}
