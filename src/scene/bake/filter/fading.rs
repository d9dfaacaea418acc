//! Stands in for mipmaps: where a texture is finer than the display's pixels, the filter fades it toward its mean.
//!
//! It keeps about as much contrast as a mipmap would have, so a fine weave goes flat and a brick wall hardly fades.

use glam::Vec3;
use serde::{Deserialize, Serialize};

use crate::{
    assets::maps::CONTRAST_LEVELS,
    base::{fingerprint::Fingerprint, pose::EYE_HEIGHT},
};

/// The compositor mixes neighbouring texels, so it skips none until a pixel is this many wide.
const TEXELS_MIXED: f32 = 1.5;
/// A texture that a mipmap would leave this share of its variance is left as it is.
const UNFADED: f32 = 0.85;
/// The power of the cosine that a slant shortens texels by. At 1, only the direction that shimmers first would count.
const SLANT: f32 = 0.85;
/// No surface is taken to be seen more edge-on than this cosine.
const FLATTEST_VIEW: f32 = 0.03;
/// A texture needs no filter if it keeps this share of its contrast at this many metres, and at the far end of a floor.
const STEADY: (f32, f32) = (0.75, 16.0);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Fading {
    /// The metres from which texels are skipped.
    sharp_distance: f32,
    /// The share of its variance that a mipmap keeps at that distance, and at each doubling of it.
    contrast: [f32; CONTRAST_LEVELS],
}

impl Fading {
    /// Nothing if the texture hardly shimmers. From `exact_distance`, a texel is as large as a pixel.
    pub fn new(
        exact_distance: f32,
        floor_width: f32,
        contrast: [f32; CONTRAST_LEVELS],
    ) -> Option<Self> {
        let sharp_distance = exact_distance * TEXELS_MIXED;
        let fading = Self {
            sharp_distance,
            contrast,
        };
        let far_end = fading.kept(
            Vec3::new(floor_width / 2.0, EYE_HEIGHT as f32, 0.0),
            Vec3::Y,
        );
        (sharp_distance.is_normal() && fading.kept_at(STEADY.1).min(far_end) < STEADY.0)
            .then_some(fading)
    }

    fn kept_at(&self, distance: f32) -> f32 {
        let level = (distance / self.sharp_distance)
            .max(1.0)
            .log2()
            .min(CONTRAST_LEVELS as f32 - 1.001);
        let [near, far] = [0, 1].map(|step| self.contrast[level as usize + step]);
        let kept = ((near + (far - near) * level.fract()) / UNFADED).min(1.0);
        // Even a trace of a regular pattern shows as moiré.
        kept * kept * (3.0 - 2.0 * kept)
    }

    /// `offset` is from the eye. `facing` is the surface's mean normal, which is short if that is curved.
    pub fn kept(&self, offset: Vec3, facing: Vec3) -> f32 {
        let cosine = facing.dot(offset.normalize_or_zero()).abs() + (1.0 - facing.length()) / 2.0;
        self.kept_at(offset.length() / cosine.max(FLATTEST_VIEW).powf(SLANT))
    }
}

impl Fingerprint for Fading {
    fn write_to(&self, hasher: &mut blake3::Hasher) {
        (self.sharp_distance, &self.contrast[..]).write_to(hasher);
    }
}
