//! Surfaces that mirror the compositor's sky light.
//!
//! Such a surface glows with its matt colour and mirrors the sky light, but takes no diffuse light from it. Its filter
//! then multiplies both by the baked light. So only the reflection depends on the sky light, and a shadow dims it.

use std::sync::Arc;

use glam::Vec3;

use super::texture::Texture;
use crate::base::fingerprint::fingerprint_fields;

/// The mean of our sky light. It is what a compositor gives without one, so other clients stay as bright as they were.
pub const SKY_LIGHT_MEAN: f32 = 0.45;
/// The share of light that a surface that is not metal mirrors head-on.
pub const PLAIN_REFLECTANCE: f32 = 0.03;
/// The compositor never blurs a reflection, so that fades out between these roughnesses.
const SMOOTH: f32 = 0.2;
const ROUGH: f32 = 0.5;

#[derive(Clone)]
pub struct Gloss {
    /// Multiplies the surface's texture.
    pub matt: Vec3,
    /// What is mirrored head-on.
    pub mirror: Vec3,
    pub mirror_map: Option<Arc<Texture>>,
    pub normal_map: Option<Arc<Texture>>,
    pub roughness: f32,
    /// Below 1 it is glass. No filter covers that, so its colours hold its light.
    pub opacity: f32,
}

fingerprint_fields!(Gloss: matt, mirror, mirror_map, normal_map, roughness, opacity);

/// How much of a surface's reflection is shown as a sharp one.
pub fn sharpness(roughness: f32) -> f32 {
    ((ROUGH - roughness) / (ROUGH - SMOOTH)).clamp(0.0, 1.0)
}

/// The matt and the mirrored colour of a point. `dimming` leaves room below white for a highlight on metal.
pub fn split(albedo: Vec3, metallic: f32, roughness: f32, dimming: f32) -> [Vec3; 2] {
    let sharpness = sharpness(roughness);
    let of_metal = albedo * (dimming / SKY_LIGHT_MEAN).min(1.0);
    [
        albedo * dimming * (1.0 - sharpness * metallic),
        Vec3::splat(PLAIN_REFLECTANCE).lerp(of_metal, metallic) * sharpness,
    ]
}
