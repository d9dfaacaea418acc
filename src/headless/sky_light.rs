//! The sky light that all clients share, and how Bevy lights a surface with it.

use std::{
    f32::consts::{PI, TAU},
    path::Path,
};

use anyhow::{Result, ensure};
use glam::{Quat, Vec3, Vec4, Vec4Swizzles, vec4};
use image::Rgb32FImage;

/// What a real compositor's own light makes of a white surface, while no client has set a sky light.
const AMBIENT_LIGHT: f32 = 0.45;

pub struct SkyImage(Rgb32FImage);

/// The light round the eye. Directions are in the eye's frame.
#[derive(Clone, Copy)]
pub struct RoomLight<'a> {
    pub sky: Option<&'a SkyImage>,
    pub into_room: Quat,
}

impl SkyImage {
    pub fn read(file: &Path) -> Result<Self> {
        ensure!(
            file.is_absolute() && file.extension().is_some_and(|ending| ending == "hdr"),
            "a sky light is not an absolute path ending in .hdr"
        );
        Ok(Self(image::open(file)?.into_rgb32f()))
    }
}

impl RoomLight<'_> {
    /// A real compositor takes one texel, however rough the surface.
    fn sky_toward(&self, direction: Vec3) -> Option<Vec3> {
        let SkyImage(image) = self.sky?;
        let toward = (self.into_room * direction).normalize_or(Vec3::Y);
        let shares = [
            0.5 + toward.x.atan2(toward.z) / TAU,
            toward.y.clamp(-1.0, 1.0).acos() / PI,
        ];
        let [x, y] = [(shares[0], image.width()), (shares[1], image.height())]
            .map(|(share, side)| ((share * side as f32) as u32).min(side - 1));
        Some(image.get_pixel(x, y).0.into())
    }

    pub fn diffuse(&self, normal: Vec3) -> Vec3 {
        self.sky_toward(normal)
            .unwrap_or(Vec3::splat(AMBIENT_LIGHT))
    }

    /// What a metal of this colour mirrors toward the eye. Occlusion dims all else, and the light without a sky.
    pub fn mirrored(&self, color: Vec3, roughness: f32, normal: Vec3, to_eye: Vec3) -> Vec3 {
        let facing = normal.dot(to_eye).max(1e-4);
        let width = roughness.clamp(0.089, 1.0).powi(2);
        let smoothness = 1.0 - width;
        let toward = normal.lerp(
            (-to_eye).reflect(normal),
            smoothness * (smoothness.sqrt() + width),
        );
        let fresnel = color + (color.max(Vec3::splat(smoothness)) - color) * (1.0 - facing).powi(5);
        // Karis's fit of what the surface's facets reflect in one bounce.
        let fit: Vec4 =
            vec4(1.0, 0.0425, 1.04, -0.04) - roughness * vec4(1.0, 0.0275, 0.572, -0.022);
        let faint = (color.element_sum() * 16.5).min(1.0);
        self.sky_toward(toward).unwrap_or_default() * fresnel * fit.zw().element_sum() * faint
    }
}
