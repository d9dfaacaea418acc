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
const SHORTEST_STRIDE: f32 = 0.005;
/// A hand that is further away is followed over several frames.
const MAX_STRIDES: usize = 32;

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
    let stride = (aabb.half_extents().min_element() / 2.0).max(SHORTEST_STRIDE);
    let mut position = start;
    for _ in 0..MAX_STRIDES {
        let movement = (wanted.position - position)
            .as_vec3()
            .clamp_length_max(stride);
        let pose = Pose { position, ..wanted } * Pose::at(offset.as_dvec3());
        let moved = nearby.slide(&*shape, pose, movement, GAP);
        position += moved.as_dvec3();
        if is_seen || moved.length() < GAP / 2.0 {
            break;
        }
    }
    Pose { position, ..wanted }
}
