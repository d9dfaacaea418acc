//! A zone's haze, by Overte's own formulas.

use glam::{Vec3, Vec4};

use super::environment::raw_color;
use crate::{
    base::fingerprint::fingerprint_fields,
    entity::{Entity, prop},
};

/// Haze hides 95% of what is at its range: this is -ln 0.05.
const HAZE_DEPTH: f32 = 2.9957;
/// Whatever is further than this counts as sky.
const SKY_DISTANCE: f32 = 27_000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Haze {
    pub range: f32,
    color: Vec3,
    glare: Option<Glare>,
    /// How fast the haze thins with height.
    thinning: Option<f32>,
    base: f32,
    sky_share: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Glare {
    color: Vec3,
    toward: Vec3,
    /// The power that narrows it.
    power: f32,
}

/// How the haze dims the light that comes down through it.
#[derive(Clone, Debug, PartialEq)]
pub struct Dimming {
    range: f32,
    altitude: f32,
    base: f32,
}

impl Haze {
    /// `shown` is what the zone's tone mapping makes of a colour.
    pub fn of(zone: &Entity, toward_sun: Option<Vec3>, shown: impl Fn(Vec3) -> Vec3) -> Self {
        let base = zone.number(prop::HAZE_HAZE_BASE_REF);
        let glare_angle = zone.number(prop::HAZE_HAZE_GLARE_ANGLE).clamp(0.1, 89.0);
        let glare = |toward| Glare {
            color: shown(raw_color(zone, prop::HAZE_HAZE_GLARE_COLOR)),
            toward,
            power: 0.5_f32.ln() / glare_angle.to_radians().cos().ln(),
        };
        Self {
            range: zone.number(prop::HAZE_HAZE_RANGE).max(1.0),
            color: shown(raw_color(zone, prop::HAZE_HAZE_COLOR)),
            glare: toward_sun
                .filter(|_| zone.flag(prop::HAZE_HAZE_ENABLE_GLARE))
                .map(glare),
            thinning: zone
                .flag(prop::HAZE_HAZE_ALTITUDE_EFFECT)
                .then(|| HAZE_DEPTH / (zone.number(prop::HAZE_HAZE_CEILING) - base).max(1.0)),
            base,
            sky_share: 1.0
                - zone
                    .number(prop::HAZE_HAZE_BACKGROUND_BLEND)
                    .clamp(0.0, 1.0),
        }
    }

    /// The distance over which the haze changes: its range, unless it is a thin layer.
    pub fn scale(&self) -> f32 {
        self.thinning.map_or(self.range, |thinning| {
            self.range.min(10.0 * HAZE_DEPTH / thinning)
        })
    }

    /// The haze's colour, and how much of a point at `offset` from the eye it hides.
    pub fn color_and_opacity(&self, offset: Vec3, eye_height: f32) -> Vec4 {
        let distance = offset.length();
        let mut depth = HAZE_DEPTH * distance / self.range;
        if let Some(thinning) = self.thinning {
            let rise = (thinning * offset.y).max(-60.0);
            let along = if rise.abs() > 1e-4 {
                (1.0 - (-rise).exp()) / rise
            } else {
                1.0
            };
            depth *= (-thinning * (eye_height - self.base))
                .clamp(-60.0, 60.0)
                .exp()
                * along;
        }
        let color = self.glare.map_or(self.color, |glare| {
            let closeness = offset.normalize_or_zero().dot(glare.toward).max(0.0);
            self.color.lerp(glare.color, closeness.powf(glare.power))
        });
        let share = if distance > SKY_DISTANCE {
            self.sky_share
        } else {
            1.0
        };
        color.extend((1.0 - (-depth).exp()) * share)
    }
}

/// What haze, or none, adds to a point, and how much of it that hides.
pub fn premultiplied(haze: Option<&Haze>, offset: Vec3, eye_height: f64) -> Vec4 {
    let haze = haze.map_or(Vec4::ZERO, |haze| {
        haze.color_and_opacity(offset, eye_height as f32)
    });
    (haze.truncate() * haze.w).extend(haze.w)
}

impl Dimming {
    pub fn of(zone: &Entity) -> Option<Self> {
        zone.flag(prop::HAZE_HAZE_ATTENUATE_KEY_LIGHT)
            .then(|| Self {
                range: zone.number(prop::HAZE_HAZE_KEY_LIGHT_RANGE).max(1.0),
                altitude: zone.number(prop::HAZE_HAZE_KEY_LIGHT_ALTITUDE).max(1.0),
                base: zone.number(prop::HAZE_HAZE_BASE_REF),
            })
    }

    pub fn lets_through(&self, toward_sun: Vec3, height: f32) -> f32 {
        let density =
            HAZE_DEPTH / self.range * (-HAZE_DEPTH * (height - self.base) / self.altitude).exp();
        (-0.3171 * density * self.altitude / toward_sun.y.abs().max(0.001)).exp()
    }
}

fingerprint_fields!(Haze: range, color, glare, thinning, base, sky_share);
fingerprint_fields!(Glare: color, toward, power);
fingerprint_fields!(Dimming: range, altitude, base);
