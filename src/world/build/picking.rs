//! Which entity a builder points at. Unlike a visitor's ray, this one meets everything.

use glam::{Affine3A, DVec3, Vec3};
use rapier3d::parry::{
    bounding_volume::Aabb,
    query::{Ray, RayCast},
    shape::Triangle,
};
use uuid::Uuid;

use crate::{
    base::pose::Pose,
    entity::{Entity, Host, Kind, prop},
    model::{Mesh, Model, ModelSource},
    world::{
        World,
        shape::{fit, shape_of},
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

fn model_of(entity: &Entity, models: &dyn ModelSource) -> Option<std::sync::Arc<Model>> {
    let url = Some(entity.text(prop::MODEL_URL)).filter(|url| !url.is_empty())?;
    models.model_at(url).finished().ok()?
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
        .index()
        .along(origin, direction)
        .chain(misfiled)
        .filter_map(|id| world.placed(id));
    let hits = candidates
        .filter(|(entity, _)| {
            entity.host == Host::Domain && !has_marker(entity) && is_shown(entity)
        })
        .filter_map(|(entity, pose)| {
            Some((
                entity.id,
                distance_to(entity, pose, models, origin, direction)?,
            ))
        });
    hits.min_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(id, distance)| (id, distance + skipped))
}

fn distance_to(
    entity: &Entity,
    pose: Pose,
    models: &dyn ModelSource,
    origin: DVec3,
    direction: DVec3,
) -> Option<f64> {
    let to_entity = pose.inverse();
    let ray = Ray::new(
        to_entity.transform(origin).as_vec3(),
        (to_entity.rotation * direction).as_vec3(),
    );
    let unit_box = |size: Vec3| {
        Affine3A::from_scale(size) * Affine3A::from_translation(entity.centre_offset())
    };
    let distance = match (model_of(entity, models), entity.kind) {
        (Some(model), _) => {
            let fit = fit(entity, &model);
            let [a, b] = [model.min, model.max].map(|corner| fit.transform_point3(corner));
            Aabb::new(a.min(b) - 0.001, a.max(b) + 0.001).cast_local_ray(&ray, f32::MAX, true)?;
            let parts = model
                .parts
                .iter()
                .filter_map(|part| mesh_distance(&part.mesh, fit * part.transform, &ray));
            parts.min_by(f32::total_cmp)
        }
        (_, Kind::Box | Kind::Sphere | Kind::Shape) => {
            let (mesh, size) = shape_of(entity);
            mesh_distance(&*mesh?, unit_box(size), &ray)
        }
        (_, Kind::Material) if entity.parent().is_some() => None,
        _ => {
            let [low, high] = [-0.5, 0.5]
                .map(|side| unit_box(entity.dimensions()).transform_point3(Vec3::splat(side)));
            Aabb::new(low, high)
                .cast_local_ray(&ray, f32::MAX, true)
                .filter(|distance| *distance > 0.0)
        }
    };
    distance.map(f64::from)
}

fn mesh_distance(mesh: &Mesh, transform: Affine3A, ray: &Ray) -> Option<f32> {
    let triangles = mesh
        .indices
        .as_chunks::<3>()
        .0
        .iter()
        .filter_map(|corners| {
            let [a, b, c] =
                corners.map(|corner| transform.transform_point3(mesh.positions[corner as usize]));
            Triangle::new(a, b, c).cast_local_ray(ray, f32::MAX, false)
        });
    triangles.min_by(f32::total_cmp)
}
