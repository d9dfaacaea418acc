//! Where the light of the zones round the visitor comes from. Its colours are in `Levels`.

use std::{f32::consts::PI, sync::Arc};

use glam::{Quat, Vec3};

use super::{haze::Dimming, tone::ToneCurve};
use crate::{
    assets::panorama::Irradiance,
    base::{fingerprint::fingerprint_fields, pose::Pose},
    entity::{Entity, Prop, Value, prop},
};

/// Where no zone sets the ambient light.
const DEFAULT_AMBIENT: Vec3 = Vec3::new(0.0025, 0.007, 0.02);
/// Stands in for an image that cannot be loaded.
const NEUTRAL_AMBIENT: Vec3 = Vec3::new(0.42, 0.44, 0.5);
/// Overte does not divide an image's diffuse light by π.
const IMAGE_GAIN: f32 = 0.97 * PI;

#[derive(Clone, Debug, PartialEq)]
pub struct Environment {
    pub key: Option<KeyLight>,
    pub ambient: Option<Ambient>,
    pub dimming: Option<Dimming>,
    /// If there is haze, roughly the distance over which it changes.
    pub haze_scale: Option<f32>,
    pub ambient_occlusion: bool,
    /// A factor on everything.
    pub exposure: f32,
    pub curve: ToneCurve,
}

#[derive(Clone, Debug, PartialEq)]
pub struct KeyLight {
    /// Against the way that the light travels.
    pub toward: Vec3,
    /// The length of Overte's own vector for that, which it does not always make 1.
    length: f32,
    /// How far from the visitor the light casts shadows, if it does.
    pub shadow_range: Option<f32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ambient {
    sky: Arc<Irradiance>,
    pub into_sky: Quat,
    /// How many times more of it a matt surface shows than a metal.
    pub matt_gain: f32,
}

/// What a zone's ambient image has come to.
pub enum AmbientImage {
    None,
    Unavailable,
    Measured(Arc<Irradiance>),
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            key: None,
            ambient: None,
            dimming: None,
            haze_scale: None,
            ambient_occlusion: false,
            exposure: 1.0,
            curve: ToneCurve::Srgb,
        }
    }
}

impl Environment {
    /// The share of the key light and of the ambient light that the haze lets down to this height.
    pub fn lets_through(&self, height: f32) -> f32 {
        let both = self.dimming.as_ref().zip(self.key.as_ref());
        both.map_or(1.0, |(dimming, key)| {
            dimming.lets_through(key.toward, height)
        })
    }

    /// The way to the key light, if it casts shadows.
    pub fn shadows_from(&self) -> Option<Vec3> {
        let key = self.key.as_ref()?;
        key.shadow_range.map(|_| key.toward)
    }
}

impl KeyLight {
    /// With its colour, as are the other three.
    pub fn built_in() -> (Self, Vec3) {
        let light = Self {
            toward: Vec3::ONE.normalize(),
            length: Vec3::ONE.length(),
            shadow_range: None,
        };
        (light, Vec3::ONE)
    }

    pub fn of(zone: &Entity, pose: Pose) -> (Self, Vec3) {
        let direction = zone
            .vec3(prop::KEY_LIGHT_DIRECTION)
            .normalize_or(Vec3::NEG_Y);
        let light = Self {
            toward: pose.rotation.as_quat() * -direction,
            length: 1.0,
            shadow_range: zone.flag(prop::KEY_LIGHT_CAST_SHADOWS).then(|| {
                f32::min(zone.number(prop::KEY_LIGHT_SHADOW_MAX_DISTANCE), 250.0).max(1.0)
            }),
        };
        (
            light,
            zone.color(prop::KEY_LIGHT_COLOR) * strength(zone, prop::KEY_LIGHT_INTENSITY),
        )
    }

    pub fn share(&self, normal: Vec3) -> f32 {
        (self.length * self.toward.dot(normal)).clamp(0.0, 1.0)
    }
}

impl Ambient {
    pub fn built_in() -> (Self, Vec3) {
        (Self::even(), DEFAULT_AMBIENT)
    }

    pub fn of(zone: &Entity, pose: Pose, image: AmbientImage) -> (Self, Vec3) {
        let color = zone.color(prop::AMBIENT_LIGHT_AMBIENT_COLOR);
        let (light, color) = match image {
            AmbientImage::None => (Self::even(), color),
            AmbientImage::Unavailable => (Self::even(), NEUTRAL_AMBIENT * as_tint(color)),
            AmbientImage::Measured(sky) => {
                let into_sky = pose.rotation.as_quat().inverse();
                (
                    Self {
                        sky,
                        into_sky,
                        matt_gain: IMAGE_GAIN,
                    },
                    as_tint(color),
                )
            }
        };
        (
            light,
            color * strength(zone, prop::AMBIENT_LIGHT_AMBIENT_INTENSITY),
        )
    }

    fn even() -> Self {
        Self {
            sky: Arc::new(Irradiance::even(Vec3::ONE)),
            into_sky: Quat::IDENTITY,
            matt_gain: 1.0,
        }
    }

    pub fn share(&self, normal: Vec3) -> Vec3 {
        self.sky.toward(self.into_sky * normal)
    }

    pub fn mean_share(&self) -> Vec3 {
        self.sky.mean()
    }
}

/// An intensity that is safe to reckon with, whatever a world says.
pub fn strength(entity: &Entity, prop: Prop) -> f32 {
    Some(entity.number(prop))
        .filter(|strength| *strength > 0.0)
        .map_or(0.0, |strength| strength.min(1e6))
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

fingerprint_fields!(Environment: key, ambient, dimming, haze_scale, ambient_occlusion, exposure, curve);
fingerprint_fields!(KeyLight: toward, length, shadow_range);
fingerprint_fields!(Ambient: sky, into_sky, matt_gain);
