//! What the zones round the visitor come to.

use std::sync::Arc;

use glam::Vec3;
use uuid::Uuid;

use crate::{
    assets::Assets,
    base::{load::LoadHandle, pose::Pose},
    entity::{Entity, Prop, prop},
    scene::bake::light::{
        environment::{Ambient, AmbientImage, Environment, KeyLight},
        haze::{Dimming, Haze},
        tone::{Bloom, ToneCurve},
    },
    world::World,
};

/// Which zone gives one component.
#[derive(Clone, Copy)]
pub enum Choice<'a> {
    Default,
    Zone(&'a Entity, Pose),
    Disabled,
}

pub struct ZoneLight {
    pub environment: Environment,
    pub haze: Option<Haze>,
    pub bloom: Option<Bloom>,
    /// The key light's and the ambient light's, each with the zone that gives it.
    pub levels: [(Vec3, Option<Uuid>); 2],
    /// The images that are still to come.
    pub loads: Vec<LoadHandle>,
}

impl<'a> Choice<'a> {
    /// The smallest zone that does not inherit decides.
    pub fn of(world: &'a World, mode: Prop) -> Self {
        let zones = world
            .visitor_zones()
            .iter()
            .filter_map(|id| Some((world.get(*id)?, world.pose(*id).ok()?)));
        let mut choices = zones
            .filter(|(zone, _)| zone.flag(prop::VISIBLE))
            .filter_map(|(zone, pose)| match zone.choice(mode) {
                "enabled" => Some(Self::Zone(zone, pose)),
                "disabled" => Some(Self::Disabled),
                _ => None,
            });
        choices.next().unwrap_or(Self::Default)
    }

    pub fn zone(self) -> Option<&'a Entity> {
        match self {
            Self::Zone(zone, _) => Some(zone),
            _ => None,
        }
    }

    fn light<T>(
        self,
        built_in: fn() -> (T, Vec3),
        of: impl FnOnce(&Entity, Pose) -> (T, Vec3),
    ) -> (Option<T>, (Vec3, Option<Uuid>)) {
        let (light, level) = match self {
            Self::Default => Some(built_in()),
            Self::Zone(zone, pose) => Some(of(zone, pose)),
            Self::Disabled => None,
        }
        .unzip();
        (
            light,
            (level.unwrap_or_default(), self.zone().map(|zone| zone.id)),
        )
    }
}

impl ZoneLight {
    pub fn of(world: &World, assets: &Arc<Assets>) -> Self {
        let choice = |mode| Choice::of(world, mode);
        let mut loads = Vec::new();
        let (key, key_level) = choice(prop::KEY_LIGHT_MODE).light(KeyLight::built_in, KeyLight::of);
        let (ambient, ambient_level) = choice(prop::AMBIENT_LIGHT_MODE)
            .light(Ambient::built_in, |zone, pose| {
                Ambient::of(zone, pose, ambient_image(zone, assets, &mut loads))
            });
        let exposure = choice(prop::TONEMAPPING_MODE)
            .zone()
            .map_or(0.0, |zone| zone.number(prop::TONEMAPPING_EXPOSURE));
        let exposure = if exposure.is_nan() {
            1.0
        } else {
            exposure.clamp(-16.0, 16.0).exp2()
        };
        let curve = choice(prop::TONEMAPPING_MODE)
            .zone()
            .map(ToneCurve::of)
            .unwrap_or_default();
        let hazy = choice(prop::HAZE_MODE).zone();
        let haze = hazy.map(|zone| {
            Haze::of(zone, key.as_ref().map(|key| key.toward), |color| {
                curve.apply(color * exposure)
            })
        });
        let environment = Environment {
            key,
            ambient,
            dimming: hazy.and_then(Dimming::of),
            haze_scale: haze.map(|haze| haze.scale().log2().round().exp2()),
            ambient_occlusion: !matches!(choice(prop::AMBIENT_OCCLUSION_MODE), Choice::Disabled),
            exposure,
            curve,
        };
        Self {
            environment,
            haze,
            bloom: choice(prop::BLOOM_MODE).zone().map(Bloom::of),
            levels: [key_level, ambient_level],
            loads,
        }
    }
}

pub fn ambient_url(zone: &Entity) -> Option<&str> {
    let urls = [prop::AMBIENT_LIGHT_AMBIENT_URL, prop::SKYBOX_URL].map(|prop| zone.text(prop));
    urls.into_iter().find(|url| !url.is_empty())
}

fn ambient_image(zone: &Entity, assets: &Arc<Assets>, loads: &mut Vec<LoadHandle>) -> AmbientImage {
    let Some(url) = ambient_url(zone) else {
        return AmbientImage::None;
    };
    let lookup = assets.url(url).ok().map(|url| assets.irradiance(&url));
    let sky = lookup.and_then(|lookup| lookup.finished().map_err(|load| loads.push(load)).ok()?);
    sky.map_or(AmbientImage::Unavailable, AmbientImage::Measured)
}
