//! A client's lines. As in a real compositor, each is a tube whose radius no scale changes.

use std::sync::{Arc, Mutex};

use glam::{Affine3A, Quat, Vec3, Vec4};
use stardust_xr_protocol::lines::{Line, LinePoint};

use super::{space::Space, strict::LoadedPrimitive};
use crate::base::lock;

const SIDES: u32 = 8;

pub struct Strokes {
    pub space: Arc<Space>,
    pub lines: Mutex<Vec<Line>>,
}

impl Strokes {
    pub fn is_empty(&self) -> bool {
        lock(&self.lines).is_empty()
    }

    /// `placement` is that of the lines, relative to the frame that is wanted.
    pub fn primitive(&self, placement: Affine3A) -> LoadedPrimitive {
        let mut positions = Vec::new();
        let mut colors = Vec::new();
        let mut indices = Vec::new();
        for Line { points, cyclic } in &*lock(&self.lines) {
            let closing = if *cyclic { points.first() } else { None };
            let ends = points.iter().skip(1).chain(closing);
            for (start, end) in points.iter().zip(ends) {
                let centre = |point: &LinePoint| placement.transform_point3(point.point.into());
                let Some(axis) = (centre(end) - centre(start)).try_normalize() else {
                    continue;
                };
                let first = positions.len() as u32;
                for side in 0..SIDES {
                    let angle = std::f32::consts::TAU * side as f32 / SIDES as f32;
                    let outwards: Vec3 =
                        Quat::from_axis_angle(axis, angle) * axis.any_orthonormal_vector();
                    for point @ LinePoint {
                        thickness, color, ..
                    } in [start, end]
                    {
                        positions.push(centre(point) + outwards * *thickness);
                        colors.push(Vec4::new(color.c.r, color.c.g, color.c.b, 1.0));
                    }
                    indices.extend(
                        [0, 1, 2, 2, 1, 3].map(|corner| first + (2 * side + corner) % (2 * SIDES)),
                    );
                }
            }
        }
        LoadedPrimitive::plain(positions, colors, indices)
    }
}
