//! Meshes that Planetfall makes itself.

pub mod shapes;
pub mod voxels;
pub mod wires;

use glam::{Vec2, Vec3};

use super::Mesh;

/// How far a point of a triangle moves as u grows by 1, and as v does. Not finite if its UVs have no area.
pub fn uv_axes([a, b, c]: [Vec3; 3], uvs: [Vec2; 3]) -> [Vec3; 2] {
    let [to_b, to_c] = [uvs[1] - uvs[0], uvs[2] - uvs[0]];
    [
        (b - a) * to_c.y - (c - a) * to_b.y,
        (c - a) * to_b.x - (b - a) * to_c.x,
    ]
    .map(|axis| axis / to_b.perp_dot(to_c))
}

/// Adds a flat convex face. Its corners run counter-clockwise, seen from outside.
pub fn add_face(mesh: &mut Mesh, corners: &[(Vec3, Vec2)]) {
    let [(a, _), (b, _), (c, _), ..] = *corners else {
        return;
    };
    let first = mesh.positions.len() as u32;
    mesh.positions
        .extend(corners.iter().map(|(position, _)| *position));
    mesh.uvs.extend(corners.iter().map(|(_, uv)| *uv));
    mesh.normals.resize(
        mesh.positions.len(),
        (b - a).cross(c - a).normalize_or(Vec3::Y),
    );
    mesh.indices.extend(
        (2..corners.len() as u32).flat_map(|corner| [first, first + corner - 1, first + corner]),
    );
}

/// Adds a smooth sheet. `vertex` turns texture coordinates into a position and a normal; seen from
/// outside, u must run right and v down.
pub fn add_sheet(
    mesh: &mut Mesh,
    [columns, rows]: [u32; 2],
    vertex: impl Fn(Vec2) -> (Vec3, Vec3),
) {
    let first = mesh.positions.len() as u32;
    for (row, column) in (0..=rows).flat_map(|row| (0..=columns).map(move |column| (row, column))) {
        let uv = Vec2::new(column as f32 / columns as f32, row as f32 / rows as f32);
        let (position, normal) = vertex(uv);
        mesh.positions.push(position);
        mesh.normals.push(normal);
        mesh.uvs.push(uv);
        if row > 0 && column > 0 {
            let here = first + row * (columns + 1) + column;
            let above = here - columns - 1;
            for triangle in [[above - 1, here - 1, here], [above - 1, here, above]] {
                // At a pole, one triangle of each pair has no area.
                let [a, b, c] = triangle.map(|index| mesh.positions[index as usize]);
                if (b - a).cross(c - a).length()
                    > 1e-6 * (b - a).length_squared().max((c - a).length_squared())
                {
                    mesh.indices.extend(triangle);
                }
            }
        }
    }
}
