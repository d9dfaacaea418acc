//! Turns a material's maps into what a compositor without lights or mipmaps can use.

use std::sync::Arc;

use anyhow::Result;
use glam::{Vec2, Vec3, Vec4, vec2};
use image::{Rgba, RgbaImage, imageops};
use serde::{Deserialize, Serialize};

use super::derived::Derived;
use crate::{
    base::color::{bytes_to_linear, to_srgb_byte_quickly},
    model::{Reading, gloss, texture::Texture},
};

/// The share of a surface's light that is taken to come from one side, and the tangent of that side's angle.
const SIDE_LIGHT_SHARE: f32 = 0.6;
const SIDE_LIGHT_SLANT: f32 = 0.9;
/// Overte's occlusion dims only ambient light, which is taken to be this share.
pub const AMBIENT_SHARE: f32 = 0.75;
/// The slope of a bump map that goes from black to white in one texel.
const BUMP_SLOPE: f32 = 4.0;
/// The least that is mirrored. The compositor adds no haze to a pixel that is quite black.
const FAINTEST_MIRROR: f32 = 0.006;
/// Contrast is measured on a square of this side from the middle.
const CONTRAST_SIDE: u32 = 512;
pub const CONTRAST_LEVELS: usize = 8;
const THUMBNAIL_SIDE: u32 = 128;

/// A data map that has loaded.
#[derive(Clone)]
pub struct LoadedMap {
    pub texture: Arc<Texture>,
    pub reading: Reading,
}

/// A number that a map may replace.
#[derive(Clone, Copy)]
pub struct Quantity<'a> {
    pub number: f32,
    pub map: Option<&'a LoadedMap>,
}

/// A small copy of a texture, to be sampled here.
#[derive(Serialize, Deserialize)]
pub struct Thumbnail {
    size: [u32; 2],
    pixels: Vec<[u8; 4]>,
}

fn texture_of(map: Option<&LoadedMap>) -> Option<&Texture> {
    map.map(|map| &*map.texture)
}

fn reading_of(map: Option<&LoadedMap>) -> Option<Reading> {
    map.map(|map| map.reading)
}

/// The texel of an image that lies under one of a picture of another `size`.
fn under(image: &RgbaImage, [x, y]: [u32; 2], size: [u32; 2]) -> [u32; 2] {
    [x * image.width() / size[0], y * image.height() / size[1]]
}

fn texel(image: Option<&RgbaImage>, at: [u32; 2], size: [u32; 2]) -> Option<[u8; 4]> {
    let [x, y] = under(image?, at, size);
    Some(image?.get_pixel(x, y).0)
}

fn color(texel: Option<[u8; 4]>) -> Vec3 {
    texel.map_or(Vec3::ONE, |[red, green, blue, _]| {
        bytes_to_linear([red, green, blue])
    })
}

fn pixel(color: Vec3, alpha: u8) -> Rgba<u8> {
    let [red, green, blue] = color.to_array().map(to_srgb_byte_quickly);
    Rgba([red, green, blue, alpha])
}

/// Z is worked out, since baked normal maps keep only X and Y.
fn normal(image: &RgbaImage, reading: Reading, [x, y]: [u32; 2]) -> Vec3 {
    if reading == Reading::Height {
        let (width, height) = image.dimensions();
        let level = |x: u32, y: u32| reading.of(image.get_pixel(x % width, y % height).0);
        let fall = vec2(
            level(x + width - 1, y) - level(x + 1, y),
            level(x, y + 1) - level(x, y + height - 1),
        );
        return (fall * BUMP_SLOPE / 2.0).extend(1.0).normalize();
    }
    let [red, green, ..] = image.get_pixel(x, y).0;
    let lean = (vec2(red.into(), green.into()) - 128.0) / 127.0;
    lean.extend((1.0 - lean.length_squared()).max(0.0).sqrt())
}

impl Derived {
    /// The albedo, shaded by the other two. `light` is the side of the image that the light comes from.
    pub fn with_relief(
        &self,
        albedo: Option<&Texture>,
        normals: Option<&LoadedMap>,
        occlusion: Option<&LoadedMap>,
        light: Vec2,
    ) -> Result<Arc<Texture>> {
        let readings = (reading_of(normals), reading_of(occlusion));
        let inputs = [albedo, texture_of(normals), texture_of(occlusion)];
        let toward = (light * SIDE_LIGHT_SLANT).extend(1.0);
        self.texture(
            ("relief", readings, light),
            inputs,
            |[albedo, normals, occlusion], size| {
                RgbaImage::from_fn(size[0], size[1], |x, y| {
                    let lit = normals
                        .as_ref()
                        .zip(readings.0)
                        .map_or(1.0, |(image, reading)| {
                            normal(image, reading, under(image, [x, y], size))
                                .dot(toward)
                                .max(0.0)
                        });
                    let open = texel(occlusion.as_ref(), [x, y], size)
                        .zip(readings.1)
                        .map_or(1.0, |(texel, reading)| reading.of(texel));
                    let shade = (1.0 + SIDE_LIGHT_SHARE * (lit - 1.0))
                        * (1.0 + AMBIENT_SHARE * (open - 1.0));
                    let own = texel(albedo.as_ref(), [x, y], size);
                    pixel(color(own) * shade, own.map_or(u8::MAX, |own| own[3]))
                })
            },
        )
    }

    /// A normal map as glTF has it, with no side longer than `side`.
    pub fn normal_map(&self, map: &LoadedMap, side: u32) -> Result<Arc<Texture>> {
        self.texture(
            ("normals", map.reading, side),
            [Some(&map.texture)],
            |[image], size| {
                let normals = RgbaImage::from_fn(size[0], size[1], |x, y| {
                    let normal = image
                        .as_ref()
                        .map_or(Vec3::Z, |image| normal(image, map.reading, [x, y]));
                    Rgba(
                        (normal * 127.5 + 128.0)
                            .extend(255.0)
                            .to_array()
                            .map(|byte| byte as u8),
                    )
                });
                match size.map(|own| own.min(side)) {
                    smaller if smaller == size => normals,
                    [width, height] => image::imageops::thumbnail(&normals, width, height),
                }
            },
        )
    }

    /// The matt map and the mirror map of a glossy surface, as `gloss::split` gives them.
    pub fn gloss_maps(
        &self,
        albedo_map: Option<&Texture>,
        quantities @ [metallic, roughness]: [Quantity<'_>; 2],
        dimming: f32,
    ) -> Result<[Arc<Texture>; 2]> {
        let inputs = [
            albedo_map,
            texture_of(metallic.map),
            texture_of(roughness.map),
        ];

        let [of_metallic, of_roughness] = quantities.map(|each| match each.map {
            Some(map) => (0.0, Some(map.reading)),
            None => (each.number, None),
        });
        let half = |half: usize| {
            let recipe = (("gloss", half), dimming, (of_metallic, of_roughness));
            self.texture(recipe, inputs, |[colors, metals, roughs], size| {
                RgbaImage::from_fn(size[0], size[1], |x, y| {
                    let at = |image: &Option<RgbaImage>| texel(image.as_ref(), [x, y], size);
                    let [metallic, roughness] = [(of_metallic, &metals), (of_roughness, &roughs)]
                        .map(|((number, reading), image)| {
                            reading
                                .zip(at(image))
                                .map_or(number, |(reading, texel)| reading.of(texel))
                        });
                    let [matt, mirror] =
                        gloss::split(color(at(&colors)), metallic, roughness, dimming);
                    pixel(
                        [matt, mirror.max(Vec3::splat(FAINTEST_MIRROR))][half],
                        u8::MAX,
                    )
                })
            })
        };
        Ok([half(0)?, half(1)?])
    }

    /// The mean of a quantity, and the mean sharpness that it gives as a roughness.
    pub fn means(&self, quantity: Quantity<'_>) -> Result<[f32; 2]> {
        let both = |number: f32| vec2(number, gloss::sharpness(number));
        let Some(map) = quantity.map else {
            return Ok(both(quantity.number).into());
        };
        let thumbnail = self.thumbnail(&map.texture)?;
        let sum: Vec2 = thumbnail
            .pixels
            .iter()
            .map(|texel| both(map.reading.of(*texel)))
            .sum();
        Ok((sum / thumbnail.pixels.len() as f32).into())
    }

    pub fn thumbnail(&self, texture: &Texture) -> Result<Arc<Thumbnail>> {
        self.value("thumbnail", texture, |image| {
            let size = [image.width(), image.height()].map(|side| side.min(THUMBNAIL_SIDE));
            let small = imageops::thumbnail(&image, size[0], size[1]);
            Thumbnail {
                size,
                pixels: small.pixels().map(|pixel| pixel.0).collect(),
            }
        })
    }

    /// For each halving of a texture, from none on: the share of its variance that is left.
    pub fn contrast(&self, texture: &Texture) -> Result<Arc<[f32; CONTRAST_LEVELS]>> {
        self.value("contrast", texture, |image| {
            let side = 1 << image.width().min(image.height()).min(CONTRAST_SIDE).ilog2();
            let [left, top] = [image.width(), image.height()].map(|whole| (whole - side) / 2);
            let mean = Vec3::from(texture.info.mean);
            let offset = |index: u32| {
                color(Some(
                    image.get_pixel(left + index % side, top + index / side).0,
                )) - mean
            };
            let mut level = Vec::from_iter((0..side * side).map(offset));
            let variances = [(); CONTRAST_LEVELS].map(|()| {
                let squares = level
                    .iter()
                    .map(|offset| f64::from(offset.length_squared()));
                let variance = squares.sum::<f64>() / level.len() as f64;
                level = halved(&level);
                variance
            });
            // A texture of nearly one colour has nothing to lose.
            const UNSEEN: f64 = 1e-5;
            variances.map(|variance| ((variance + UNSEEN) / (variances[0] + UNSEEN)) as f32)
        })
    }
}

fn halved(square: &[Vec3]) -> Vec<Vec3> {
    let side = square.len().isqrt();
    if side == 1 {
        return square.into();
    }
    let corners = (0..side)
        .step_by(2)
        .flat_map(|y| (0..side).step_by(2).map(move |x| y * side + x));
    corners
        .map(|at| (square[at] + square[at + 1] + square[at + side] + square[at + side + 1]) / 4.0)
        .collect()
}

impl Thumbnail {
    /// Linear, with straight alpha. The image repeats.
    pub fn at(&self, uv: Vec2) -> Vec4 {
        let [x, y] = [0, 1].map(|axis| {
            ((uv[axis].rem_euclid(1.0) * self.size[axis] as f32) as u32).min(self.size[axis] - 1)
        });
        let texel = self.pixels[(y * self.size[0] + x) as usize];
        color(Some(texel)).extend(f32::from(texel[3]) / 255.0)
    }
}
