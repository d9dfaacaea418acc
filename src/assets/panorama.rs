//! Images of a whole sky: their layouts, the diffuse light that they give, and what mirrors them.

use std::f32::consts::{PI, TAU};

use anyhow::{Result, bail};
use glam::{Vec2, Vec3, vec2, vec3};
use half::f16;
use image::{DynamicImage, GenericImageView, Rgb32FImage, imageops::sample_bilinear};
use serde::{Deserialize, Serialize};

use super::{
    cache::Cache,
    file::{File, ReadFile},
    formats::decode_image,
};

use crate::base::fingerprint::Fingerprint;

/// Samples along each edge of a cube face.
const SAMPLES: u32 = 48;
/// Of the copy that is mirrored. It is soft, since the compositor blurs no reflection.
const PANORAMA_SIZE: [u32; 2] = [256, 128];
/// What Overte takes an 8-bit sky to be encoded with.
pub const SKY_GAMMA: f32 = 2.2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SkyLayout {
    Equirectangular,
    VerticalStrip,
    HorizontalCross,
    VerticalCross,
}

/// The direction through `at` on a cube face, which runs from -1 to 1, right and up, seen from
/// inside. The faces are +X, -X, +Y, -Y, +Z and -Z.
pub fn face_direction(face: usize, at: Vec2) -> Vec3 {
    let Vec2 { x: a, y: b } = at;
    [
        vec3(1.0, b, a),
        vec3(-1.0, b, -a),
        vec3(a, 1.0, b),
        vec3(a, -1.0, -b),
        vec3(-a, b, 1.0),
        vec3(a, b, -1.0),
    ][face]
}

pub fn equirectangular_direction(uv: Vec2) -> Vec3 {
    let (across, ahead) = ((uv.x - 0.5) * TAU).sin_cos();
    let (out, up) = (uv.y * PI).sin_cos();
    vec3(-across * out, up, ahead * out)
}

fn equirectangular_uv(toward: Vec3) -> Vec2 {
    let toward = toward.normalize();
    vec2(
        0.5 + f32::atan2(-toward.x, toward.z) / TAU,
        0.5 - toward.y.clamp(-1.0, 1.0).asin() / PI,
    )
}

/// The inverse of `face_direction`.
fn face_point(toward: Vec3) -> (usize, Vec2) {
    let axis = toward.abs().max_position();
    let face = 2 * axis + usize::from(toward[axis] < 0.0);
    let centre = face_direction(face, Vec2::ZERO);
    let along = |step: Vec2| (face_direction(face, step) - centre).dot(toward);
    (
        face,
        vec2(along(Vec2::X), along(Vec2::Y)) / toward[axis].abs(),
    )
}

impl SkyLayout {
    pub fn of([width, height]: [u32; 2]) -> Result<Self> {
        Ok(match () {
            _ if width == 2 * height => Self::Equirectangular,
            _ if 6 * width == height => Self::VerticalStrip,
            _ if 3 * width == 4 * height => Self::HorizontalCross,
            _ if 4 * width == 3 * height => Self::VerticalCross,
            _ => bail!(
                "it is {width} x {height} pixels, and a sky must be exactly 2:1, 1:6, 4:3 or 3:4"
            ),
        })
    }

    /// Columns and rows of cells.
    pub fn grid(self) -> Vec2 {
        match self {
            Self::Equirectangular => Vec2::ONE,
            Self::VerticalStrip => vec2(1.0, 6.0),
            Self::HorizontalCross => vec2(4.0, 3.0),
            Self::VerticalCross => vec2(3.0, 4.0),
        }
    }

    /// Where in the image a point of a cube face is.
    pub fn uv(self, face: usize, at: Vec2) -> Vec2 {
        const CROSS: [[f32; 2]; 6] = [
            [2.0, 1.0],
            [0.0, 1.0],
            [1.0, 0.0],
            [1.0, 2.0],
            [3.0, 1.0],
            [1.0, 1.0],
        ];
        let (cell, at) = match (self, face) {
            (Self::Equirectangular, _) => return equirectangular_uv(face_direction(face, at)),
            (Self::VerticalStrip, _) => (vec2(0.0, face as f32), at),
            (Self::VerticalCross, 4) => (vec2(1.0, 3.0), -at),
            _ => (CROSS[face].into(), at),
        };
        (cell + 0.5 + at * vec2(0.5, -0.5)) / self.grid()
    }
}

/// What a white matt surface shows under a sky, for any normal: nine spherical harmonics.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Irradiance([[f32; 3]; 9]);

fn harmonics(Vec3 { x, y, z }: Vec3) -> [f32; 9] {
    [
        1.0,
        x,
        y,
        z,
        x * y,
        y * z,
        x * z,
        3.0 * z * z - 1.0,
        x * x - y * y,
    ]
}

impl Irradiance {
    pub fn even(color: Vec3) -> Self {
        Self(std::array::from_fn(|term| {
            if term == 0 {
                color.to_array()
            } else {
                [0.0; 3]
            }
        }))
    }

    pub fn mean(&self) -> Vec3 {
        self.0[0].into()
    }

    pub fn toward(&self, normal: Vec3) -> Vec3 {
        self.0
            .iter()
            .zip(harmonics(normal))
            .map(|(term, weight)| Vec3::from(*term) * weight)
            .sum::<Vec3>()
            .max(Vec3::ZERO)
    }

    /// Measures a sky, or finds the result of having done so before.
    pub fn read(source: &File, cache: &Cache, read: ReadFile<'_>) -> Result<Self> {
        let key = super::texture::recipe_key("irradiance", source);
        if let Some(known) = key
            .as_ref()
            .and_then(|key| serde_json::from_slice(&cache.get(key)?).ok())
        {
            return Ok(known);
        }
        let irradiance = Self::of(&decode_image(source, read)?)?;
        if let Some(key) = key {
            cache.put(
                &key,
                source.url.host_str().unwrap_or_default(),
                &serde_json::to_vec(&irradiance)?,
            );
        }
        Ok(irradiance)
    }

    fn of(image: &DynamicImage) -> Result<Self> {
        // Each harmonic's normalisation, times what the cosine lobe leaves of its band.
        const SCALES: [f32; 9] = [1.0, 2.0, 2.0, 2.0, 3.75, 3.75, 3.75, 0.3125, 0.9375];
        let layout = SkyLayout::of([image.width(), image.height()])?;
        let mut sums = [Vec3::ZERO; 9];
        let mut total = 0.0;
        for (face, cell) in
            (0..6).flat_map(|face| (0..SAMPLES * SAMPLES).map(move |cell| (face, cell)))
        {
            let at = (vec2((cell % SAMPLES) as f32, (cell / SAMPLES) as f32) + 0.5)
                / SAMPLES as f32
                * 2.0
                - 1.0;
            // Overte mirrors each face when it measures a sky.
            let mirror = if face < 4 {
                vec3(1.0, 1.0, -1.0)
            } else {
                vec3(-1.0, -1.0, 1.0)
            };
            let direction = face_direction(face, at) * mirror;
            let radiance = radiance(image, layout.uv(face, at));
            let solid_angle = direction.length().powi(-3);
            total += solid_angle;
            for (sum, weight) in sums.iter_mut().zip(harmonics(direction.normalize())) {
                *sum += radiance * weight * solid_angle;
            }
        }
        Ok(Self(std::array::from_fn(|term| {
            (sums[term] * SCALES[term] / total).to_array()
        })))
    }
}

/// A small equirectangular copy of a sky, in linear light.
pub struct Panorama(Rgb32FImage);

impl Panorama {
    /// Makes the copy, or finds the result of having done so before.
    pub fn read(source: &File, cache: &Cache, read: ReadFile<'_>) -> Result<Self> {
        let [width, height] = PANORAMA_SIZE;
        let key = super::texture::recipe_key("panorama", source);
        let known = key.as_ref().and_then(|key| {
            let halves = bytemuck::pod_collect_to_vec::<_, u16>(&cache.get(key)?);
            Rgb32FImage::from_raw(
                width,
                height,
                halves
                    .into_iter()
                    .map(|bits| f16::from_bits(bits).into())
                    .collect(),
            )
        });
        if let Some(known) = known {
            return Ok(Self(known));
        }
        let panorama = Self::of(&decode_image(source, read)?)?;
        if let Some(key) = key {
            let halves = Vec::from_iter(
                panorama
                    .0
                    .iter()
                    .map(|light| f16::from_f32(*light).to_bits()),
            );
            cache.put(
                &key,
                source.url.host_str().unwrap_or_default(),
                bytemuck::cast_slice(&halves),
            );
        }
        Ok(panorama)
    }

    pub fn of(image: &DynamicImage) -> Result<Self> {
        const SPREAD: u32 = 3;
        let layout = SkyLayout::of([image.width(), image.height()])?;
        let [width, height] = PANORAMA_SIZE;
        Ok(Self(Rgb32FImage::from_fn(width, height, |x, y| {
            let sample = |index: u32| {
                let within =
                    (vec2((index % SPREAD) as f32, (index / SPREAD) as f32) + 0.5) / SPREAD as f32;
                let uv = (vec2(x as f32, y as f32) + within) / vec2(width as f32, height as f32);
                let (face, at) = face_point(equirectangular_direction(uv));
                radiance(image, layout.uv(face, at * 0.999))
            };
            let mean = (0..SPREAD * SPREAD).map(sample).sum::<Vec3>() / (SPREAD * SPREAD) as f32;
            // As it will be when it has been kept.
            let rounded = |light: f32| f16::from_f32(light.clamp(0.0, f16::MAX.into())).into();
            mean.map(rounded).to_array().into()
        })))
    }

    pub fn toward(&self, direction: Vec3) -> Vec3 {
        let uv = equirectangular_uv(direction);
        sample_bilinear(&self.0, uv.x, uv.y).map_or(Vec3::ZERO, |light| light.0.into())
    }

    pub fn is_black(&self) -> bool {
        self.0.iter().all(|light| *light < 1e-4)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.0.as_raw()[..])
    }
}

fn radiance(image: &DynamicImage, uv: Vec2) -> Vec3 {
    let [x, y] = [(uv.x, image.width()), (uv.y, image.height())]
        .map(|(share, side)| ((share * side as f32) as u32).min(side - 1));
    let radiance = match image {
        DynamicImage::ImageRgb32F(image) => Vec3::from_slice(&image[(x, y)].0),
        DynamicImage::ImageRgba32F(image) => Vec3::from_slice(&image[(x, y)].0),
        _ => Vec3::from_slice(
            &image
                .get_pixel(x, y)
                .0
                .map(|byte| (f32::from(byte) / 255.0).powf(SKY_GAMMA)),
        ),
    };
    if radiance.is_finite() {
        radiance
    } else {
        Vec3::ZERO
    }
}

impl Fingerprint for Irradiance {
    fn write_to(&self, hasher: &mut blake3::Hasher) {
        self.0.as_flattened().write_to(hasher);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sky_that_is_white_above_and_black_below() {
        let image =
            image::RgbImage::from_fn(64, 32, |_, y| image::Rgb([if y < 16 { 255 } else { 0 }; 3]));
        let irradiance = Irradiance::of(&image.into()).unwrap();
        // The Z faces count upside down, which takes their share of 0.223 from above and gives it below.
        for (normal, expected) in [(Vec3::Y, 0.777), (Vec3::X, 0.5), (Vec3::NEG_Y, 0.223)] {
            assert!(
                (irradiance.toward(normal).x - expected).abs() < 0.02,
                "{normal}: {}",
                irradiance.toward(normal)
            );
        }
    }
}
