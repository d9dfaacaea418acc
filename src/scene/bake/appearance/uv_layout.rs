//! How a texture lies on a mesh.

use std::f32::consts::FRAC_PI_4;

use glam::{Vec2, Vec3, vec2};

use super::Primitive;
use crate::model::geometry::uv_axes;

const SAMPLED_TRIANGLES: usize = 256;
/// Light that comes from one side over less than this share of a mesh comes from none.
const LEAST_SLANT: f32 = 0.15;

pub struct UvLayout {
    /// The metres from one copy of the texture to the next, along u and v. Stretched parts count most.
    pub widest_tile: Vec2,
    /// The side of a square of one copy's mean area.
    pub mean_tile: f32,
    /// The side of a square with the area that faces up.
    pub floor_width: f32,
    /// Nearly half of it or more faces up, as of a slab or a landscape.
    pub is_floor: bool,
    /// The mesh shows about all of the texture, so that its mean colour is the mesh's.
    pub shows_it_all: bool,
    /// The way to the light from most of the mesh, as one of eight ways in the image with Y up, or none.
    pub light: Vec2,
}

impl UvLayout {
    pub fn of(primitive: &Primitive, toward_light: Vec3) -> Self {
        let mesh = &primitive.mesh;
        let toward_light = toward_light.normalize_or_zero();
        let stride = (mesh.indices.len() / 3 / SAMPLED_TRIANGLES) | 1;
        let (mut area, mut uv_area, mut lit_area, mut floor_area) = (0.0, 0.0, 0.0, 0.0);
        let (mut squares, mut light) = (Vec2::ZERO, Vec2::ZERO);
        let mut span = [Vec2::MAX, Vec2::MIN];
        for corners in mesh.indices.chunks_exact(3).step_by(stride) {
            let corners = [0, 1, 2].map(|corner| corners[corner] as usize);
            let points @ [a, b, c] =
                corners.map(|corner| primitive.transform.transform_point3(mesh.positions[corner]));
            let uvs = corners.map(|corner| primitive.surface.uv(primitive, corner));
            let normal = (b - a).cross(c - a) / 2.0;
            if !normal.length().is_normal() {
                continue;
            }
            area += normal.length();
            floor_area += normal.y.max(0.0);
            uv_area += (uvs[1] - uvs[0]).perp_dot(uvs[2] - uvs[0]).abs() / 2.0;
            span = uvs
                .iter()
                .fold(span, |[least, most], uv| [least.min(*uv), most.max(*uv)]);
            let axes = uv_axes(points, uvs);
            // A triangle of one texel, as from a palette, must keep that texel.
            squares +=
                Vec2::from(axes.map(|axis| axis.length_squared().min(1e8))) * normal.length();
            let [right, down] = axes.map(Vec3::normalize_or_zero);
            let weight = normal.length()
                * if normal.dot(toward_light) > 0.0 {
                    1.0
                } else {
                    0.2
                };
            light += vec2(right.dot(toward_light), -down.dot(toward_light)) * weight;
            lit_area += weight;
        }
        let way =
            Vec2::from_angle((light.to_angle() / FRAC_PI_4).round().rem_euclid(8.0) * FRAC_PI_4);
        Self {
            widest_tile: (squares / area).map(f32::sqrt),
            mean_tile: (area / uv_area).sqrt(),
            floor_width: (floor_area * stride as f32).sqrt(),
            is_floor: floor_area > 0.4 * area,
            shows_it_all: uv_area * stride as f32 > 0.9 && (span[1] - span[0]).min_element() > 0.9,
            light: if light.length() > LEAST_SLANT * lit_area {
                way
            } else {
                Vec2::ZERO
            },
        }
    }
}
