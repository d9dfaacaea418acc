//! The image that glossy surfaces mirror: a sky, with the key light as a small bright spot.
//!
//! Its mean is a fixed grey. The bake gives each surface its light's colour and strength, and so never depends on it.

use std::f32::consts::{PI, TAU};

use anyhow::Result;
use glam::{DVec4, Quat, Vec3, vec3};
use image::{Rgb32FImage, codecs::hdr::HdrEncoder};

use super::environment::Environment;
use crate::{assets::panorama::Panorama, model::gloss::SKY_LIGHT_MEAN};

const SIZE: [u32; 2] = [1024, 512];
/// Enough for a white highlight on a surface that is not metal.
const SUN_PEAK: f32 = 50.0;
/// The spot's standard deviation, in radians.
const SUN_WIDTH: f32 = 0.045;
/// A surface that must never be black faces the horizon. The light there must be at least this, and the sun higher.
const DIMMEST_HORIZON: f32 = 0.12;
const LOWEST_SUN: f32 = 0.2;
const DIMMEST: f32 = 0.01;

/// An HDR file. `into_room` turns the world into the compositor's frame.
pub fn paint(
    panorama: Option<&Panorama>,
    environment: &Environment,
    into_room: Quat,
) -> Result<Vec<u8>> {
    let into_sky = environment
        .ambient
        .as_ref()
        .map_or(Quat::IDENTITY, |ambient| ambient.into_sky)
        * into_room.inverse();
    let [width, height] = SIZE;
    let angles = |count: u32, first: f32, span: f32| {
        Vec::from_iter(
            (0..count).map(|index| (first + span * (index as f32 + 0.5) / count as f32).sin_cos()),
        )
    };
    let (columns, rows) = (angles(width, -PI, TAU), angles(height, 0.0, PI));
    let direction = |x: u32, y: u32| {
        let ((across, ahead), (out, up)) = (columns[x as usize], rows[y as usize]);
        vec3(across * out, up, ahead * out)
    };
    let panorama = panorama.filter(|sky| !sky.is_black());
    let mut image = Rgb32FImage::from_fn(width, height, |x, y| {
        let toward = direction(x, y);
        panorama
            .map_or_else(|| plain_sky(toward), |sky| sky.toward(into_sky * toward))
            .to_array()
            .into()
    });

    // Each pass makes up for what the last has cut off a sun in the image.
    for _ in 0..4 {
        // Each row counts by its length.
        let weighted = image.enumerate_pixels().map(|(_, y, light)| {
            Vec3::from(light.0).extend(1.0).as_dvec4() * f64::from(rows[y as usize].0)
        });
        let sum = weighted.sum::<DVec4>();
        let mean = (sum.truncate() / sum.w).as_vec3();
        let gain = SKY_LIGHT_MEAN / mean.max(Vec3::splat(0.1 * mean.max_element()));
        for light in image.pixels_mut() {
            light.0 = (Vec3::from(light.0) * gain)
                .min(Vec3::splat(SUN_PEAK))
                .into();
        }
    }
    let sun = environment.key.as_ref().map(|key| {
        let toward = into_room * key.toward;
        toward
            .with_y(toward.y.abs().max(LOWEST_SUN).copysign(toward.y))
            .normalize()
    });
    for (x, y, light) in image.enumerate_pixels_mut() {
        let toward = direction(x, y);
        let dimmest = (DIMMEST_HORIZON * (1.0 - 10.0 * toward.y.abs())).max(DIMMEST);
        let spot = sun.map_or(0.0, |sun| {
            SUN_PEAK * (-0.5 * sun.distance_squared(toward) / SUN_WIDTH.powi(2)).exp()
        });
        light.0 = (Vec3::from(light.0).max(Vec3::splat(dimmest)) + spot).into();
    }
    let mut file = Vec::new();
    image.write_with_encoder(HdrEncoder::new(&mut file))?;
    Ok(file)
}

/// Where a zone has no image: bright over the horizon and dark under it, or metal would look like paint.
fn plain_sky(toward: Vec3) -> Vec3 {
    let (sky, ground) = (1.0 - 0.55 * toward.y, 0.2 - 0.25 * toward.y);
    Vec3::splat(ground + (sky - ground) * (0.5 + 12.0 * toward.y).clamp(0.0, 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn its_mean_is_the_compositors_own_grey_whatever_the_sky() {
        let black = Rgb32FImage::new(256, 128);
        let mut sunny = Rgb32FImage::from_pixel(256, 128, [0.1, 0.2, 0.4].into());
        sunny.put_pixel(9, 40, [30_000.0; 3].into());
        for sky in [black, sunny] {
            let panorama = Panorama::of(&sky.into()).unwrap();
            let file = paint(Some(&panorama), &Environment::default(), Quat::IDENTITY).unwrap();
            let image = image::load_from_memory(&file).unwrap().into_rgb32f();
            let weighted = image.enumerate_pixels().map(|(_, y, light)| {
                Vec3::from(light.0).extend(1.0).as_dvec4()
                    * (f64::from(y) / 512.0 * std::f64::consts::PI).sin()
            });
            let sum = weighted.sum::<DVec4>();
            assert!(
                (sum.truncate() / sum.w)
                    .as_vec3()
                    .abs_diff_eq(Vec3::splat(SKY_LIGHT_MEAN), 0.03),
                "{}",
                sum / sum.w
            );
        }
    }
}
