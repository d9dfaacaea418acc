//! Draws as a real compositor does: no lamps, no mipmaps, no anti-aliasing, and blending in linear colour.
//!
//! Triangles are tested against each pixel's ray in eye space, so nothing needs clipping.

use std::{iter::Sum, ops::Mul};

use glam::{Affine3A, DVec2, DVec3, Vec2, Vec3, Vec4, Vec4Swizzles};
use gltf::material::AlphaMode;
use image::RgbImage;
use rayon::prelude::*;

use super::{
    blending::{Blending, Fragments},
    images::DecodedTexture,
    material::{LoadedMaterial, Shading},
    sky_light::RoomLight,
    strict::LoadedPrimitive,
};
use crate::{
    base::color::{bytes_to_linear, to_srgb_byte},
    model::geometry::uv_axes,
};

const NEAR_PLANE: f64 = 0.003;
const MAX_BAND_ROWS: usize = 256;

#[derive(Clone, Copy)]
pub struct Lens {
    pub size: [u32; 2],
    pub vertical_fov_degrees: f64,
}

pub struct PlacedModel<'a> {
    pub primitive: &'a LoadedPrimitive,
    pub to_eye: Affine3A,
    /// The primitive's own, with what the client has changed.
    pub material: LoadedMaterial,
    pub light: RoomLight<'a>,
}

/// Some of the picture's rows.
struct Band<'a> {
    top: usize,
    width: usize,
    colors: &'a mut [Vec3],
    /// One over the distance ahead, so that 0 is infinitely far.
    nearness: Vec<f32>,
    /// The picture as it was before the first filter.
    opaque: Vec<[u8; 3]>,
    translucent: Fragments,
}

pub fn draw(mut primitives: Vec<PlacedModel<'_>>, lens: Lens, blending: Blending) -> RgbImage {
    // Bevy draws translucent meshes from far to near, going by their origins.
    primitives.sort_by(|a, b| a.depth_order().total_cmp(&b.depth_order()));
    // Solid things first, so that what they hide is never stored. Then filters, as in Bevy.
    primitives.sort_by_key(|PlacedModel { material, .. }| {
        (
            material.alpha_mode == AlphaMode::Blend,
            material.shading == Shading::Filter,
        )
    });

    let [width, height] = lens.size.map(|side| side as usize);
    let centre = DVec2::new(width as f64, height as f64) / 2.0;
    let focal_length = centre.y / (lens.vertical_fov_degrees.to_radians() / 2.0).tan();
    let project = |PlacedModel {
                       primitive, to_eye, ..
                   }: &PlacedModel<'_>| {
        let to_eye = to_eye.as_daffine3();
        let homogeneous = |at: DVec3| {
            DVec3::new(
                at.x * focal_length - at.z * centre.x,
                -at.y * focal_length - at.z * centre.y,
                -at.z,
            )
        };
        Vec::from_iter(
            primitive
                .positions
                .iter()
                .map(|position| homogeneous(to_eye.transform_point3(position.as_dvec3()))),
        )
    };
    let projected: Vec<_> = primitives.par_iter().map(project).collect();

    let mut colors = vec![Vec3::ZERO; width * height];
    let rows = height
        .div_ceil(2 * rayon::current_num_threads())
        .min(MAX_BAND_ROWS);
    colors
        .par_chunks_mut(rows * width)
        .enumerate()
        .for_each(|(index, colors)| {
            let mut band = Band {
                top: index * rows,
                width,
                nearness: vec![0.0; colors.len()],
                opaque: Vec::new(),
                translucent: Fragments::new(blending, colors.len()),
                colors,
            };
            for (placed, points) in primitives.iter().zip(&projected) {
                if placed.material.shading == Shading::Filter && band.opaque.is_empty() {
                    let bytes = band
                        .colors
                        .iter()
                        .map(|color| color.to_array().map(to_srgb_byte));
                    band.opaque = bytes.collect();
                }
                for triangle in placed.primitive.indices.chunks_exact(3) {
                    let corners = [0, 1, 2].map(|corner| triangle[corner] as usize);
                    band.fill(placed, corners, corners.map(|corner| points[corner]));
                }
            }
            band.translucent.blend_over(band.colors);
        });
    let bytes = colors
        .par_iter()
        .flat_map_iter(|color| color.to_array().map(to_srgb_byte))
        .collect();
    RgbImage::from_raw(lens.size[0], lens.size[1], bytes)
        .expect("there are three bytes for each pixel")
}

impl Band<'_> {
    /// `points` are (x·w, y·w, w), with x and y in pixels.
    fn fill(
        &mut self,
        placed: &PlacedModel<'_>,
        corners: [usize; 3],
        points @ [a, b, c]: [DVec3; 3],
    ) {
        let mut top = self.top as f64;
        let mut bottom = (self.top + self.colors.len() / self.width) as f64;
        if points.iter().all(|point| point.z > 0.0) {
            let heights = DVec3::from(points.map(|point| point.y / point.z));
            top = top.max((heights.min_element() - 0.5).ceil());
            bottom = bottom.min(heights.max_element() + 0.5);
        }
        // Rows run downward, so a triangle that faces the eye has a negative determinant.
        let determinant = a.dot(b.cross(c));
        let faces_away = determinant > 0.0 && !placed.material.double_sided;
        if top >= bottom
            || faces_away
            || determinant == 0.0
            || points.iter().all(|point| point.z < NEAR_PLANE)
        {
            return;
        }
        let edges = [b.cross(c), c.cross(a), a.cross(b)].map(|edge| edge * determinant.signum());
        for row in top as usize..bottom as usize {
            let at_left = DVec3::from(edges.map(|edge| edge.y * (row as f64 + 0.5) + edge.z));
            let slopes = DVec3::from(edges.map(|edge| edge.x));
            for column in self.span(&edges, at_left) {
                let weights = at_left + slopes * (column as f64 + 0.5);
                let nearness = weights.element_sum() / determinant.abs();
                let pixel = (row - self.top) * self.width + column;
                let is_kept = nearness <= 1.0 / NEAR_PLANE
                    && (placed.material.alpha_mode != AlphaMode::Blend
                        || self.translucent.take_slot(pixel));
                if is_kept && nearness as f32 >= self.nearness[pixel] {
                    let shade = placed.shade(corners, (weights / weights.element_sum()).as_vec3());
                    self.write(&placed.material, pixel, shade, nearness as f32);
                }
            }
        }
    }

    /// The columns inside all three edges. A pixel on a shared edge belongs to one triangle only.
    fn span(&self, edges: &[DVec3; 3], at_left: DVec3) -> std::ops::Range<usize> {
        let mut first = 0.0_f64;
        let mut end = self.width as f64;
        for (edge, at_left) in edges.iter().zip(at_left.to_array()) {
            let crossing = (-at_left / edge.x - 0.5).ceil();
            if edge.x > 0.0 {
                first = first.max(crossing);
            } else if edge.x < 0.0 {
                end = end.min(crossing);
            } else if at_left < 0.0 || at_left == 0.0 && edge.y < 0.0 {
                return 0..0;
            }
        }
        first as usize..end as usize
    }

    fn write(
        &mut self,
        material: &LoadedMaterial,
        pixel: usize,
        (color, added): (Vec4, Vec3),
        nearness: f32,
    ) {
        match material.alpha_mode {
            AlphaMode::Blend => return self.translucent.push(pixel, nearness, color),
            AlphaMode::Mask if color.w < material.alpha_cutoff => return,
            _ => {}
        }
        self.nearness[pixel] = nearness;
        self.colors[pixel] = match material.shading {
            Shading::Unlit | Shading::NeverBlack | Shading::Glossy => color.xyz(),
            // Bevy divides the colour behind by its own brightness, which for black is not a number.
            Shading::Filter if self.opaque[pixel] == [0; 3] => Vec3::ZERO,
            Shading::Filter => bytes_to_linear(self.opaque[pixel]) * color.xyz() + added,
        };
    }
}

impl PlacedModel<'_> {
    fn depth_order(&self) -> f32 {
        match self.material.alpha_mode {
            AlphaMode::Blend => self.to_eye.translation.z,
            _ => 0.0,
        }
    }

    /// What a point shows. For a filter: what it multiplies by, and what it adds.
    fn shade(&self, corners: [usize; 3], weights: Vec3) -> (Vec4, Vec3) {
        let Self {
            primitive,
            material,
            ..
        } = self;
        let sample =
            |texture: &DecodedTexture, uvs: &[Vec2]| texture.sample(mixed(uvs, corners, weights));
        let mut color = material.color * mixed(&primitive.colors, corners, weights);
        if let Some(texture) = &material.diffuse {
            color *= sample(texture, &primitive.uvs);
        }
        let glow = match &material.emission {
            Some(texture) if material.shading != Shading::Unlit => {
                sample(texture, &primitive.emission_uvs).xyz()
            }
            _ => Vec3::ONE,
        };
        let lit = match material.shading {
            Shading::Unlit => return (color, Vec3::ZERO),
            Shading::Filter => return (color, glow),
            Shading::NeverBlack => color.xyz() * self.light.diffuse(self.normal(corners, weights)),
            Shading::Glossy => {
                let point =
                    self.to_eye
                        .transform_point3(mixed(&primitive.positions, corners, weights));
                self.light.mirrored(
                    color.xyz(),
                    material.roughness,
                    self.normal(corners, weights),
                    -point.normalize(),
                )
            }
        };
        (
            (lit + glow * material.emission_color * color.w).extend(color.w),
            Vec3::ZERO,
        )
    }

    /// In the eye's frame.
    fn normal(&self, corners: [usize; 3], weights: Vec3) -> Vec3 {
        let LoadedPrimitive {
            positions,
            normals,
            uvs,
            ..
        } = self.primitive;
        let mut normal = mixed(normals, corners, weights);
        if let Some(map) = &self.material.normals {
            let [right, down] = uv_axes(
                corners.map(|corner| positions[corner]),
                corners.map(|corner| uvs[corner]),
            );
            let right = right.reject_from(normal).normalize_or_zero();
            let up = normal.cross(right);
            let lean = map.sample_data(mixed(uvs, corners, weights)) * 2.0 - 1.0;
            normal = right * lean.x - up * up.dot(down).signum() * lean.y + normal * lean.z;
        }
        self.to_eye.transform_vector3(normal).normalize_or(Vec3::Y)
    }
}

fn mixed<T: Copy + Mul<f32, Output = T> + Sum>(
    values: &[T],
    corners: [usize; 3],
    weights: Vec3,
) -> T {
    (0..3)
        .map(|corner| values[corners[corner]] * weights[corner])
        .sum()
}
