//! The models of the building tools' handles and markers. A handle reaches 1 from its middle.

use std::f32::consts::TAU;

use glam::{Affine3A, Quat, Vec3, Vec4};
use image::RgbaImage;

use super::{panel::Tool, slot::SlotContent};
use crate::model::{Mesh, geometry::shapes};

const AXIS_COLORS: [[f32; 3]; 3] = [[1.0, 0.04, 0.04], [0.08, 0.8, 0.04], [0.04, 0.2, 1.0]];
const SHAFT_WIDTH: f32 = 0.04;
const RING_PIECES: usize = 40;

/// Diamonds, each with its centre, its width and its linear colour.
#[derive(Clone, Default, PartialEq)]
pub struct MarkerCloud(pub Vec<(Vec3, f32, [f32; 3])>);

/// Adds a shape whose Y axis is turned to `up`. Its faces are shaded, since no light falls on them.
fn add(mesh: &mut Mesh, name: &str, size: Vec3, up: Vec3, centre: Vec3, color: [f32; 3]) {
    let shape = shapes::named(name, 0.0).unwrap_or_default();
    let rotation = Quat::from_rotation_arc(Vec3::Y, up);
    let transform = Affine3A::from_scale_rotation_translation(size, rotation, centre);
    let first = mesh.positions.len() as u32;
    mesh.indices
        .extend(shape.indices.iter().map(|index| first + index));
    for (position, normal) in shape.positions.iter().zip(&shape.normals) {
        let normal = rotation * *normal;
        let shade = 0.7 + 0.3 * normal.dot(Vec3::new(0.36, 0.8, 0.48));
        mesh.positions.push(transform.transform_point3(*position));
        mesh.normals.push(normal);
        mesh.colors
            .push(Vec4::from((Vec3::from(color) * shade, 1.0)));
    }
}

/// A point on the ring round an axis.
pub fn ring_point(axis: usize, turns: f32) -> Vec3 {
    Quat::from_axis_angle(Vec3::AXES[axis], turns * TAU) * Vec3::AXES[(axis + 1) % 3]
}

pub fn handle_mesh(tool: Tool) -> Mesh {
    let mut mesh = Mesh::default();
    let shaft = |length: f32| Vec3::new(SHAFT_WIDTH, length, SHAFT_WIDTH);
    for (index, (axis, color)) in Vec3::AXES.into_iter().zip(AXIS_COLORS).enumerate() {
        let (tip, size) = match tool {
            Tool::Move => ("Cone", Vec3::new(0.18, 0.3, 0.18)),
            Tool::Scale => ("Cube", Vec3::splat(0.16)),
            Tool::Turn => {
                for piece in 0..RING_PIECES {
                    let [from, to] = [piece, piece + 1]
                        .map(|end| ring_point(index, end as f32 / RING_PIECES as f32));
                    add(
                        &mut mesh,
                        "Cube",
                        shaft(from.distance(to)),
                        (to - from).normalize(),
                        from.midpoint(to),
                        color,
                    );
                }
                continue;
            }
        };
        add(&mut mesh, "Cube", shaft(1.0), axis, axis / 2.0, color);
        add(&mut mesh, tip, size, axis, axis, color);
    }
    if tool == Tool::Scale {
        add(
            &mut mesh,
            "Cube",
            Vec3::splat(0.22),
            Vec3::Y,
            Vec3::ZERO,
            [1.0; 3],
        );
    }
    mesh
}

impl SlotContent for MarkerCloud {
    const SHOWS_OUTDATED: bool = true;

    fn build(&self) -> (Mesh, Option<RgbaImage>) {
        let mut mesh = Mesh::default();
        for (centre, width, color) in &self.0 {
            add(
                &mut mesh,
                "Octahedron",
                Vec3::splat(*width),
                Vec3::Y,
                *centre,
                *color,
            );
        }
        (mesh, None)
    }
}
