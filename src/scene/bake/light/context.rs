//! One entity in its surroundings: the light that reaches it, and the fingerprint of all that.

use glam::{Affine3A, Vec3};
use obvhs::aabb::Aabb;
use uuid::Uuid;

use super::{
    LightInput,
    box_tree::{distance_to, widened},
    environment::Environment,
    haze::Haze,
    lamp::Lamp,
    levels::LightSource,
    lod::Lod,
    occlusion::Rays,
    shader::{OCCLUSION_RADIUS, OCCLUSION_RANGE},
};
use crate::{
    base::{
        fingerprint::{Fingerprint, fingerprint_fields, fingerprint_variants},
        pose::Pose,
    },
    scene::bake::appearance::{Appearance, Primitive},
};

/// How many lamps a filter can change on one entity. The others need a bake.
const MOST_FILTERED_LAMPS: usize = 16;

/// Which of an entity's surfaces are shaded, and how.
#[derive(Clone, Copy, PartialEq)]
pub enum Layer {
    /// With the baked levels and no haze, for a filter to correct.
    Solid,
    /// With the current levels and the haze.
    SeeThrough,
    /// All of them in that way, for an export.
    Whole,
}

fingerprint_variants!(Layer);

pub(super) struct LampInReach<'a> {
    pub lamp: &'a Lamp,
    pub level: Vec3,
    pub is_filtered: bool,
}

fingerprint_fields!(LampInReach<'_>: lamp, level, is_filtered);

/// Coordinates in here are the world's, less the centre of the focus.
pub struct ShadingContext<'a> {
    pub(super) layer: Layer,
    pub(super) appearance: &'a Appearance,
    pub(super) light: &'a LightInput,
    pub(super) environment: &'a Environment,
    pub(super) placement: Affine3A,
    pub(super) bounds: Aabb,
    pub(super) lod: Lod,
    pub(super) key: Vec3,
    pub(super) ambient: Vec3,
    pub(super) lamps: Vec<LampInReach<'a>>,
    pub(super) rays: Option<Rays<'a>>,
    /// The haze that is baked in, and the eye that it is for.
    pub(super) haze: Option<(&'a Haze, Vec3)>,
    pub fingerprint: blake3::Hash,
}

impl Layer {
    pub fn holds(self, primitive: &Primitive) -> bool {
        self == Self::Whole || primitive.surface.is_solid() == (self == Self::Solid)
    }
}

impl<'a> ShadingContext<'a> {
    /// Nothing if the entity has no surface of this layer.
    pub fn new(
        id: Uuid,
        appearance: &'a Appearance,
        pose: Pose,
        light: &'a LightInput,
        layer: Layer,
    ) -> Option<Self> {
        let mut primitives = appearance
            .primitives
            .iter()
            .filter(|primitive| layer.holds(primitive))
            .peekable();
        primitives.peek()?;
        let takes_light = primitives.any(|primitive| !primitive.surface.unlit);
        let environment = &*light.environment;
        let centre = light.focus.centre;
        let relative = Pose::at(-centre) * pose;
        let bounds = appearance.bounds_at(relative);
        let lod = Lod::of(&bounds, light.focus);
        let levels = if layer == Layer::Solid {
            &light.baked
        } else {
            &light.current
        };
        let [key, ambient] = [LightSource::Key, LightSource::Ambient]
            .map(|source| levels.of(source) * f32::from(takes_light));
        let lamps = if takes_light {
            lamps_in_reach(&bounds, light, layer)
        } else {
            Vec::new()
        };

        let range = shadow_range(environment).max(occlusion_range(environment));
        let occluders = light
            .occluders
            .as_deref()
            .filter(|_| takes_light && lod.remoteness(distance_to(&bounds, Vec3::ZERO)) < range);
        let haze = light
            .haze
            .as_ref()
            .filter(|_| layer != Layer::Solid)
            .map(|haze| {
                // On a grid, so that the next visit finds the same bake.
                let step = f64::from(haze.scale() / 128.0).clamp(0.1, 2.0);
                (haze, (light.eye / step).round() * step)
            });

        let mut hasher = blake3::Hasher::new();
        (layer, appearance.fingerprint_at(layer, pose), haze).write_to(&mut hasher);
        (
            environment.exposure,
            environment.curve,
            environment.haze_scale,
        )
            .write_to(&mut hasher);
        if takes_light {
            let casters = occluders
                .map(|occluders| occluders.fingerprint(appearance, pose, OCCLUSION_RADIUS));
            ((key, ambient), &lamps[..], casters).write_to(&mut hasher);
            environment.write_to(&mut hasher);
        }
        let is_fading = appearance
            .primitives
            .iter()
            .any(|primitive| primitive.surface.fading.is_some());
        if occluders.is_some() || !lamps.is_empty() || environment.haze_scale.is_some() || is_fading
        {
            (lod, light.focus.thinning).write_to(&mut hasher);
        }
        Some(Self {
            layer,
            appearance,
            light,
            environment,
            placement: relative.to_affine(),
            bounds,
            lod,
            key,
            ambient,
            lamps,
            rays: occluders
                .map(|occluders| occluders.rays(id, appearance.shape_fingerprint_at(pose))),
            haze: haze.map(|(haze, eye)| (haze, (eye - centre).as_vec3())),
            fingerprint: hasher.finalize(),
        })
    }

    pub(super) fn position_of(&self, lamp: &Lamp) -> Vec3 {
        (lamp.position - self.light.focus.centre).as_vec3()
    }

    /// How high in the world a point is.
    pub(super) fn height_of(&self, position: Vec3) -> f32 {
        self.light.focus.centre.y as f32 + position.y
    }
}

/// The remoteness at which shadows end.
pub(super) fn shadow_range(environment: &Environment) -> f32 {
    environment
        .key
        .as_ref()
        .and_then(|key| key.shadow_range)
        .map_or(0.0, |range| range.max(OCCLUSION_RANGE))
}

pub(super) fn occlusion_range(environment: &Environment) -> f32 {
    if environment.ambient_occlusion && environment.ambient.is_some() {
        OCCLUSION_RANGE
    } else {
        0.0
    }
}

/// In the order of their IDs. The filter gets those that have been edited, and then the strongest.
fn lamps_in_reach<'a>(bounds: &Aabb, light: &'a LightInput, layer: Layer) -> Vec<LampInReach<'a>> {
    let centre = light.focus.centre;
    let distance = |lamp: &Lamp| distance_to(bounds, (lamp.position - centre).as_vec3());
    let in_world = Aabb::new(
        bounds.min + centre.as_vec3a(),
        bounds.max + centre.as_vec3a(),
    );
    let mut lamps = light.lamps.near(&widened(&in_world, 0.1));
    lamps.retain(|lamp| distance(lamp) < lamp.reach);
    if lamps.len() > MOST_FILTERED_LAMPS {
        lamps.sort_by_cached_key(|lamp| {
            let claim = lamp.strength * lamp.share_at(distance(lamp));
            // The bits of positive floats sort as the floats do.
            std::cmp::Reverse((
                light.baked.edited.contains(&lamp.source()),
                claim.to_bits(),
                lamp.id,
            ))
        });
    }
    let mut lamps = Vec::from_iter(lamps.into_iter().enumerate().map(|(rank, lamp)| {
        let is_filtered = layer == Layer::Solid && rank < MOST_FILTERED_LAMPS;
        let levels = if is_filtered {
            &light.baked
        } else {
            &light.current
        };
        LampInReach {
            lamp,
            level: levels.of(lamp.source()),
            is_filtered,
        }
    }));
    lamps.sort_by_key(|each| each.lamp.id);
    lamps
}
