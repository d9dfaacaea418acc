//! A fixed sun and sky, so that shapes have form in a compositor with no lights.

use glam::Vec3;

const TOWARD_SUN: Vec3 = Vec3::new(0.36, 0.8, 0.48);
const SUN: f32 = 0.62;
const SKY: f32 = 0.5;
const GROUND: f32 = 0.3;

/// What a white surface shows. A floor shows about its own colour.
pub fn shade(normal: Vec3) -> Vec3 {
    let ambient = GROUND + (SKY - GROUND) * (0.5 + 0.5 * normal.y);
    Vec3::splat(ambient + SUN * normal.dot(TOWARD_SUN).max(0.0))
}
