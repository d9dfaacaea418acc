//! The light and air that the zones round the visitor give to the whole world.

use std::sync::Arc;

use glam::{Quat, Vec3, Vec4};

use crate::base::fingerprint::fingerprint_fields;
use crate::{
    assets::panorama::Irradiance,
    base::pose::Pose,
    entity::{Entity, Prop, Value, prop},
};

/// Haze hides 95% of what is at its range: this is -ln 0.05.
const HAZE_DEPTH: f32 = 2.9957;
/// Whatever is further than this counts as sky.
const SKY_DISTANCE: f32 = 27_000.0;
/// Stands in for the image that Overte's own client ships, and for one that cannot be loaded.
const NEUTRAL_AMBIENT: Vec3 = Vec3::new(0.42, 0.44, 0.5);

#[derive(Clone, Debug, PartialEq)]
pub struct Environment {
    pub key: Option<KeyLight>,
    pub ambient: Option<Ambient>,
    pub haze: Option<Haze>,
    pub ambient_occlusion: bool,
    /// A factor on everything.
    pub exposure: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct KeyLight {
    pub color: Vec3,
    /// Against the way that the light travels.
    pub toward: Vec3,
    /// How far from the visitor the light casts shadows, if it does.
    pub shadow_range: Option<f32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ambient {
    sky: Arc<Irradiance>,
    tint: Vec3,
    into_sky: Quat,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Haze {
    pub range: f32,
    color: Vec3,
    /// The glare's colour, and the power that narrows it.
    glare: Option<(Vec3, f32)>,
    /// How fast the haze thins with height.
    thinning: Option<f32>,
    base: f32,
    sky_share: f32,
    /// The range and the altitude over which the haze dims the key light.
    dimming: Option<(f32, f32)>,
}

impl Default for KeyLight {
    fn default() -> Self {
        Self {
            color: Vec3::ONE,
            toward: Vec3::ONE.normalize(),
            shadow_range: None,
        }
    }
}

impl KeyLight {
    pub fn of(zone: &Entity, pose: Pose) -> Self {
        Self {
            color: zone.color(prop::KEY_LIGHT_COLOR)
                * zone.number(prop::KEY_LIGHT_INTENSITY).max(0.0),
            toward: pose.rotation.as_quat()
                * -zone
                    .vec3(prop::KEY_LIGHT_DIRECTION)
                    .normalize_or(Vec3::NEG_Y),
            shadow_range: zone.flag(prop::KEY_LIGHT_CAST_SHADOWS).then(|| {
                f32::min(zone.number(prop::KEY_LIGHT_SHADOW_MAX_DISTANCE), 250.0).max(1.0)
            }),
        }
    }
}

/// What a zone's ambient image has come to.
pub enum AmbientImage {
    None,
    Unavailable,
    Measured(Arc<Irradiance>),
}

impl Default for Ambient {
    fn default() -> Self {
        Self {
            sky: Arc::new(Irradiance::even(NEUTRAL_AMBIENT)),
            tint: Vec3::splat(0.5),
            into_sky: Quat::IDENTITY,
        }
    }
}

impl Ambient {
    pub fn of(zone: &Entity, pose: Pose, image: AmbientImage) -> Self {
        let color = zone.color(prop::AMBIENT_LIGHT_AMBIENT_COLOR);
        let (sky, tint) = match image {
            AmbientImage::None => (Arc::new(Irradiance::even(Vec3::ONE)), color),
            AmbientImage::Unavailable => (Self::default().sky, as_tint(color)),
            AmbientImage::Measured(sky) => (sky, as_tint(color)),
        };
        Self {
            sky,
            tint: tint * zone.number(prop::AMBIENT_LIGHT_AMBIENT_INTENSITY).max(0.0),
            into_sky: pose.rotation.as_quat().inverse(),
        }
    }

    pub fn light(&self, normal: Vec3) -> Vec3 {
        self.sky.toward(self.into_sky * normal) * self.tint
    }
}

/// Over an image, black means no tint.
pub fn as_tint(color: Vec3) -> Vec3 {
    if color == Vec3::ZERO {
        Vec3::ONE
    } else {
        color
    }
}

/// Overte takes the sky's and the haze's bytes as linear, with no sRGB curve.
pub fn raw_color(zone: &Entity, prop: Prop) -> Vec3 {
    match zone.get(prop) {
        Some(Value::Color(bytes)) => Vec3::from(bytes.map(f32::from)) / 255.0,
        _ => Vec3::ZERO,
    }
}

impl Haze {
    pub fn of(zone: &Entity) -> Self {
        let base = zone.number(prop::HAZE_HAZE_BASE_REF);
        let glare_power = 0.5_f32.ln()
            / zone
                .number(prop::HAZE_HAZE_GLARE_ANGLE)
                .clamp(0.1, 89.0)
                .to_radians()
                .cos()
                .ln();
        let dimming = [
            prop::HAZE_HAZE_KEY_LIGHT_RANGE,
            prop::HAZE_HAZE_KEY_LIGHT_ALTITUDE,
        ]
        .map(|prop| zone.number(prop).max(1.0));
        Self {
            range: zone.number(prop::HAZE_HAZE_RANGE).max(1.0),
            color: raw_color(zone, prop::HAZE_HAZE_COLOR),
            glare: zone
                .flag(prop::HAZE_HAZE_ENABLE_GLARE)
                .then(|| (raw_color(zone, prop::HAZE_HAZE_GLARE_COLOR), glare_power)),
            thinning: zone
                .flag(prop::HAZE_HAZE_ALTITUDE_EFFECT)
                .then(|| HAZE_DEPTH / (zone.number(prop::HAZE_HAZE_CEILING) - base).max(1.0)),
            base,
            sky_share: zone
                .number(prop::HAZE_HAZE_BACKGROUND_BLEND)
                .clamp(0.0, 1.0),
            dimming: zone
                .flag(prop::HAZE_HAZE_ATTENUATE_KEY_LIGHT)
                .then_some(dimming.into()),
        }
    }

    /// The haze's colour, and how much of a point at `offset` from the eye it hides.
    pub fn color_and_opacity(&self, offset: Vec3, eye_height: f32, key: Option<&KeyLight>) -> Vec4 {
        let distance = offset.length();
        let mut depth = HAZE_DEPTH * distance / self.range;
        if let Some(thinning) = self.thinning {
            let rise = (thinning * offset.y).max(-60.0);
            depth *= (-thinning * (eye_height - self.base)).min(60.0).exp()
                * if rise.abs() > 1e-4 {
                    (1.0 - (-rise).exp()) / rise
                } else {
                    1.0
                };
        }
        let color = self
            .glare
            .zip(key)
            .map_or(self.color, |((glare, power), key)| {
                self.color.lerp(
                    glare,
                    offset
                        .normalize_or_zero()
                        .dot(key.toward)
                        .max(0.0)
                        .powf(power),
                )
            });
        color.extend(
            (1.0 - (-depth).exp())
                * if distance > SKY_DISTANCE {
                    self.sky_share
                } else {
                    1.0
                },
        )
    }

    /// The share of the key light that gets down to this height.
    pub fn lets_through(&self, key: &KeyLight, height: f32) -> f32 {
        self.dimming.map_or(1.0, |(range, altitude)| {
            let density =
                HAZE_DEPTH / range * (-HAZE_DEPTH * (height - self.base) / altitude).exp();
            (-0.3171 * density * altitude / key.toward.y.abs().max(0.001)).exp()
        })
    }
}

fingerprint_fields!(Environment: key, ambient, haze, ambient_occlusion, exposure);
fingerprint_fields!(KeyLight: color, toward, shadow_range);
fingerprint_fields!(Ambient: sky, tint, into_sky);
fingerprint_fields!(Haze: range, color, glare, thinning, base, sky_share, dimming);
