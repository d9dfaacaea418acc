//! What a zone does to the finished picture: its tone curve and its bloom.

use glam::Vec3;
use serde::{Deserialize, Serialize};

use crate::{
    base::fingerprint::fingerprint_variants,
    entity::{Entity, prop},
};

const GAMMA: f32 = 2.2;
/// Overte dims anything brighter to this before it blooms.
const BRIGHTEST_BLOOM: f32 = 16.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ToneCurve {
    /// Shows light as it is, and clips it at white.
    #[default]
    Srgb,
    Rgb,
    Reinhard,
    Filmic,
}

fingerprint_variants!(ToneCurve);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bloom {
    intensity: f32,
    threshold: f32,
    /// The blur's standard deviation, in metres.
    pub spread: f32,
}

impl ToneCurve {
    pub fn of(zone: &Entity) -> Self {
        match zone.choice(prop::TONEMAPPING_CURVE) {
            "rgb" => Self::Rgb,
            "reinhard" => Self::Reinhard,
            "filmic" => Self::Filmic,
            _ => Self::Srgb,
        }
    }

    pub fn apply(self, light: Vec3) -> Vec3 {
        match self {
            Self::Srgb => light,
            Self::Rgb => light.max(Vec3::ZERO).min(Vec3::ONE).powf(GAMMA),
            Self::Reinhard => light / (1.0 + light),
            Self::Filmic => {
                // Hejl and Burgess-Dawson's curve, which has a gamma built in.
                let x = (light - 0.004).max(Vec3::ZERO);
                (x * (6.2 * x + 0.5) / (x * (6.2 * x + 1.7) + 0.06)).powf(GAMMA)
            }
        }
    }

    /// For light that multiplies a texture. It is right for a texel of the mean colour.
    pub fn apply_over(self, light: Vec3, mean_texel: Option<Vec3>) -> Vec3 {
        match mean_texel.filter(|_| self != Self::Srgb) {
            Some(mean) => {
                let mean = mean.max(Vec3::splat(0.02));
                self.apply(light * mean) / mean
            }
            None => self.apply(light),
        }
    }
}

impl Bloom {
    /// In coarse steps, so that a script that keeps nudging it causes few bakes.
    pub fn of(zone: &Entity) -> Self {
        let stepped =
            |prop, most: f32| (f32::min(zone.number(prop), most).max(0.0) * 20.0).round() / 20.0;
        Self {
            intensity: stepped(prop::BLOOM_BLOOM_INTENSITY, 1.0),
            threshold: stepped(prop::BLOOM_BLOOM_THRESHOLD, BRIGHTEST_BLOOM),
            // Overte blurs by an angle. This is what that comes to at about 6 m.
            spread: 0.05 * (0.5 + 3.5 * stepped(prop::BLOOM_BLOOM_SIZE, 2.0)).max(1.0),
        }
    }

    /// The light that a point of this colour spreads round itself.
    pub fn spill(&self, color: Vec3) -> Vec3 {
        let brightness = color.element_sum() / 3.0;
        let share = ((brightness - self.threshold) / 4.0).clamp(0.0, 1.0);
        color * share * self.intensity * (BRIGHTEST_BLOOM / brightness).min(1.0)
    }
}
