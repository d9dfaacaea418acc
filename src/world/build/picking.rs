//! Which entity a builder points at. Unlike a visitor's ray, this one meets everything.

use glam::{DVec3, Vec3};
use uuid::Uuid;

use crate::{
    entity::{Entity, Host, Kind, prop},
    model::ModelSource,
    world::{
        World,
        ray::{meet_surface, model_of},
    },
};

/// Whether nothing else would show where the entity is.
pub fn has_marker(entity: &Entity) -> bool {
    let has_no_surface = matches!(
        entity.kind,
        Kind::Light
            | Kind::Zone
            | Kind::Sound
            | Kind::Empty
            | Kind::Script
            | Kind::ParticleEffect
            | Kind::ProceduralParticleEffect
    );
    has_no_surface
        || !entity.flag(prop::VISIBLE)
        || entity.get(prop::ALPHA).is_some() && entity.number(prop::ALPHA) < 0.05
}

/// Its dimensions, or its model's if it has none.
pub fn size_of(entity: &Entity, models: &dyn ModelSource) -> Vec3 {
    let model = entity
        .natural_size
        .then(|| model_of(entity, models))
        .flatten();
    model.map_or(entity.dimensions(), |model| {
        (model.max - model.min).max(Vec3::splat(0.001))
    })
}

/// What a miniature leaves out, and a ray therefore passes through.
#[derive(Clone, Copy, Default)]
pub struct Cutaway {
    /// Nothing above this height is shown.
    pub roof: Option<f64>,
    /// Nor any entity that is larger than this.
    pub largest: Option<f32>,
}

/// The nearest surface along a ray of unit length, and how far off it is.
pub fn pick(
    world: &World,
    models: &dyn ModelSource,
    cutaway: Cutaway,
    eye: DVec3,
    origin: DVec3,
    direction: DVec3,
) -> Option<(Uuid, f64)> {
    let above = cutaway
        .roof
        .map(|roof| origin.y - roof)
        .filter(|above| *above > 0.0);
    let skipped = above.map_or(0.0, |above| above / -direction.y);
    if !(0.0..f64::INFINITY).contains(&skipped) {
        return None;
    }
    let origin = origin + direction * skipped;
    let is_shown = |entity: &Entity| {
        world.is_shown_here(entity)
            && cutaway
                .largest
                .is_none_or(|largest| entity.dimensions().max_element() <= largest)
    };
    // The index knows neither a model's natural size nor how far its own pivot moves it.
    let is_misfiled =
        |entity: &Entity| entity.natural_size || entity.flag(prop::USE_ORIGINAL_PIVOT);
    let misfiled = world
        .iter()
        .filter(|entity| is_misfiled(entity))
        .map(|entity| entity.id);
    let candidates = world
        .along(origin, direction)
        .chain(misfiled)
        .filter_map(|id| world.seen_from(id, eye));
    let hits = candidates
        .filter(|(entity, _)| {
            entity.host == Host::Domain && !has_marker(entity) && is_shown(entity)
        })
        .filter_map(|(entity, pose)| {
            Some((
                entity.id,
                meet_surface(entity, pose, models, origin, direction)?.distance,
            ))
        });
    hits.min_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(id, distance)| (id, distance + skipped))
}
