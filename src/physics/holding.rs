//! Keeps a held entity out of floors and walls.

use glam::{DVec3, Vec3};
use rapier3d::prelude::SharedShape;
use uuid::Uuid;

use super::{shapes, solids::Solids};
use crate::{
    base::pose::Pose,
    entity::{Entity, SELF_ID, prop},
    world::{World, index::Bounds},
};

/// In metres.
const GAP: f32 = 0.002;
/// Each push frees a quarter of the shape's height.
const PUSHES: usize = 4;

/// The nearest that a held entity gets to where the hand wants it. One that is stuck behind a wall
/// comes through as soon as that spot can be seen from `eye`.
pub fn stop_at_solids(world: &World, solids: &Solids, id: Uuid, wanted: Pose, eye: DVec3) -> Pose {
    let (Some((entity, before)), Some(own)) = (world.placed(id), solids.shape(id)) else {
        return wanted;
    };
    if !shapes::meets_static(entity) {
        return wanted;
    }
    let aabb = own.compute_local_aabb();
    let (shape, offset) = match own.is_convex() {
        true => (own.clone(), Vec3::ZERO),
        false => {
            let half = aabb.half_extents();
            (SharedShape::cuboid(half.x, half.y, half.z), aabb.center())
        }
    };
    let blocks = |other: &Entity| {
        !other.flag(prop::DYNAMIC)
            && shapes::meets_dynamic(other)
            && !world
                .lineage(other.id)
                .any(|carrier| carrier == id || carrier == SELF_ID)
    };
    let between = |a: DVec3, b: DVec3, margin: f32| {
        let region = Bounds {
            centre: a.midpoint(b),
            half_size: (a - b).abs() / 2.0 + f64::from(margin),
        };
        solids.near(world, region, eye, blocks)
    };

    let middle = wanted.transform(aabb.center().as_dvec3());
    let (direction, distance) = (middle - eye).as_vec3().normalize_and_length();
    let is_seen = between(eye, middle, 0.0)
        .cast_ray(eye, direction, distance)
        .is_none();
    let start = if is_seen { wanted } else { before }.position;
    let nearby = between(start, wanted.position, 2.0 * entity.bounding_radius());
    let slide = |position: DVec3, movement: Vec3| {
        let pose = Pose { position, ..wanted } * Pose::at(offset.as_dvec3());
        position + nearby.slide(&*shape, pose, movement, GAP).as_dvec3()
    };
    let freed = (0..PUSHES).fold(start, |position, _| slide(position, Vec3::ZERO));
    eprintln!("{is_seen} {start} {freed}");
    Pose {
        position: slide(freed, (wanted.position - freed).as_vec3()),
        ..wanted
    }
}
