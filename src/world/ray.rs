//! Where a ray of unit length meets one entity.

use std::sync::Arc;

use glam::{Affine3A, DVec3, Vec3};
use rapier3d::parry::{
    bounding_volume::Aabb,
    query::{Ray, RayCast, RayIntersection},
    shape::Triangle,
};

use super::shape::{fit, shape_of};
use crate::{
    base::pose::Pose,
    entity::{Entity, Kind, prop},
    model::{Mesh, Model, ModelSource},
};

#[derive(Clone, Copy, Default)]
pub struct SurfaceHit {
    pub distance: f64,
    /// In the world, on the side that the ray comes from.
    pub normal: DVec3,
}

/// Nothing until it has loaded.
pub fn model_of(entity: &Entity, models: &dyn ModelSource) -> Option<Arc<Model>> {
    let url = Some(entity.text(prop::MODEL_URL)).filter(|url| !url.is_empty())?;
    models.model_at(url).finished().ok()?
}

/// The entity's box, from outside.
pub fn meet_box(
    entity: &Entity,
    pose: Pose,
    origin: DVec3,
    direction: DVec3,
) -> Option<SurfaceHit> {
    let half = entity.dimensions().as_dvec3() / 2.0;
    let from = pose.inverse().transform(origin) - 2.0 * half * entity.centre_offset().as_dvec3();
    let along = pose.rotation.inverse() * direction;
    let [entries, exits] = [-1.0, 1.0].map(|side| (side * half * along.signum() - from) / along);
    let (distance, axis) = (entries.max_element(), entries.max_position());
    (0.0..=exits.min_element())
        .contains(&distance)
        .then(|| SurfaceHit {
            distance,
            normal: pose.rotation * DVec3::AXES[axis] * -along[axis].signum(),
        })
}

/// The triangles of a model or a shape, and the box of anything else.
pub fn meet_surface(
    entity: &Entity,
    pose: Pose,
    models: &dyn ModelSource,
    origin: DVec3,
    direction: DVec3,
) -> Option<SurfaceHit> {
    let to_entity = pose.inverse();
    let ray = Ray::new(
        to_entity.transform(origin).as_vec3(),
        (to_entity.rotation * direction).as_vec3(),
    );
    let hit = match (model_of(entity, models), entity.kind) {
        (Some(model), _) => {
            let fit = fit(entity, &model);
            let [a, b] = [model.min, model.max].map(|corner| fit.transform_point3(corner));
            Aabb::new(a.min(b) - 0.001, a.max(b) + 0.001).cast_local_ray(&ray, f32::MAX, true)?;
            let parts = model.parts.iter();
            nearest(parts.filter_map(|part| meet_mesh(&part.mesh, fit * part.transform, &ray)))
        }
        (_, Kind::Box | Kind::Sphere | Kind::Shape) => {
            let (mesh, size): (_, Vec3) = shape_of(entity);
            let placed =
                Affine3A::from_scale(size) * Affine3A::from_translation(entity.centre_offset());
            meet_mesh(&*mesh?, placed, &ray)
        }
        (_, Kind::Material) if entity.parent().is_some() => None,
        _ => return meet_box(entity, pose, origin, direction),
    }?;
    Some(SurfaceHit {
        distance: hit.time_of_impact.into(),
        normal: pose.rotation * hit.normal.as_dvec3(),
    })
}

fn nearest(hits: impl Iterator<Item = RayIntersection>) -> Option<RayIntersection> {
    hits.min_by(|a, b| a.time_of_impact.total_cmp(&b.time_of_impact))
}

fn meet_mesh(mesh: &Mesh, transform: Affine3A, ray: &Ray) -> Option<RayIntersection> {
    nearest(
        mesh.indices
            .as_chunks::<3>()
            .0
            .iter()
            .filter_map(|corners| {
                let [a, b, c] = corners
                    .map(|corner| transform.transform_point3(mesh.positions[corner as usize]));
                Triangle::new(a, b, c).cast_local_ray_and_get_normal(ray, f32::MAX, false)
            }),
    )
}
