//! Draws as a real compositor does: no light, no mipmaps, no anti-aliasing, and translucent
//! surfaces sorted for each pixel and blended in linear colour.
//!
//! Triangles are tested against each pixel's ray in eye space, so nothing needs clipping.

use glam::{Affine3A, DVec2, DVec3, Vec2, Vec3, Vec4, Vec4Swizzles};
use gltf::{material::AlphaMode, texture::WrappingMode};
use image::RgbImage;
use rayon::prelude::*;

use super::strict::{DecodedTexture, LoadedPrimitive};
use crate::base::color::{byte_to_linear, to_srgb_byte};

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
    pub tint: Vec4,
}

/// Some of the picture's rows.
struct Band<'a> {
    top: usize,
    width: usize,
    colors: &'a mut [Vec3],
    /// One over the distance ahead, so that 0 is infinitely far.
    nearness: Vec<f32>,
    /// Translucent pixels: where, how near, and what colour.
    translucent: Vec<(usize, f32, Vec4)>,
}

pub fn draw(mut primitives: Vec<PlacedModel<'_>>, lens: Lens) -> RgbImage {
    // Solid things first, so that what they hide is never stored.
    primitives.sort_by_key(|placed| placed.primitive.alpha_mode == AlphaMode::Blend);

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
                translucent: Vec::new(),
                colors,
            };
            for (placed, points) in primitives.iter().zip(&projected) {
                for triangle in placed.primitive.indices.chunks_exact(3) {
                    let corners = [0, 1, 2].map(|corner| triangle[corner] as usize);
                    band.fill(placed, corners, corners.map(|corner| points[corner]));
                }
            }
            band.blend_translucent();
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
        let primitive = placed.primitive;
        let mut top = self.top as f64;
        let mut bottom = (self.top + self.colors.len() / self.width) as f64;
        if points.iter().all(|point| point.z > 0.0) {
            let heights = DVec3::from(points.map(|point| point.y / point.z));
            top = top.max((heights.min_element() - 0.5).ceil());
            bottom = bottom.min(heights.max_element() + 0.5);
        }
        // Rows run downward, so a triangle that faces the eye has a negative determinant.
        let determinant = a.dot(b.cross(c));
        let faces_away = determinant > 0.0 && !primitive.double_sided;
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
                if nearness as f32 >= self.nearness[pixel] && nearness <= 1.0 / NEAR_PLANE {
                    let color = placed.tint
                        * shade(
                            primitive,
                            corners,
                            (weights / weights.element_sum()).as_vec3(),
                        );
                    self.write(primitive, pixel, color, nearness as f32);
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

    fn blend_translucent(&mut self) {
        self.translucent.sort_by(|a, b| a.1.total_cmp(&b.1));
        for (pixel, _, color) in self
            .translucent
            .iter()
            .filter(|(pixel, nearness, _)| *nearness >= self.nearness[*pixel])
        {
            self.colors[*pixel] = self.colors[*pixel].lerp(color.xyz(), color.w);
        }
    }

    fn write(&mut self, primitive: &LoadedPrimitive, pixel: usize, color: Vec4, nearness: f32) {
        match primitive.alpha_mode {
            AlphaMode::Blend => self.translucent.push((pixel, nearness, color)),
            AlphaMode::Mask if color.w < primitive.alpha_cutoff => {}
            _ => {
                self.colors[pixel] = color.xyz();
                self.nearness[pixel] = nearness;
            }
        }
    }
}

fn shade(primitive: &LoadedPrimitive, corners: [usize; 3], weights: Vec3) -> Vec4 {
    let color: Vec4 = (0..3)
        .map(|corner| primitive.colors[corners[corner]] * weights[corner])
        .sum();
    let Some(texture) = &primitive.texture else {
        return color;
    };
    color
        * sample(
            texture,
            (0..3)
                .map(|corner| primitive.uvs[corners[corner]] * weights[corner])
                .sum(),
        )
}

/// Bilinear, after the sRGB curve has been undone.
fn sample(texture: &DecodedTexture, uv: Vec2) -> Vec4 {
    let size = [texture.pixels.width(), texture.pixels.height()];
    let at = uv * Vec2::from(size.map(|side| side as f32)) - 0.5;
    let corner = at.floor();
    let share = at - at.floor();
    let wrapped = |axis: usize, step: i64| {
        let index = (corner[axis] as i64).saturating_add(step);
        let side = i64::from(size[axis]);
        (match texture.wrap[axis] {
            WrappingMode::Repeat => index.rem_euclid(side),
            WrappingMode::ClampToEdge => index.clamp(0, side - 1),
            WrappingMode::MirroredRepeat => index
                .rem_euclid(2 * side)
                .min(2 * side - 1 - index.rem_euclid(2 * side)),
        }) as u32
    };
    let texel = |x: u32, y: u32| {
        let [red, green, blue, alpha] = texture.pixels.get_pixel(x, y).0;
        Vec4::new(
            byte_to_linear(red),
            byte_to_linear(green),
            byte_to_linear(blue),
            f32::from(alpha) / 255.0,
        )
    };
    let left = wrapped(0, 0);
    let right = wrapped(0, 1);
    let row = |y: u32| texel(left, y).lerp(texel(right, y), share.x);
    row(wrapped(1, 0)).lerp(row(wrapped(1, 1)), share.y)
}
