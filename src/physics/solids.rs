//! The frame's copy of the collision shapes, for questions that cannot wait for the physics thread.

use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
};

use glam::{DVec3, Vec3};
use rapier3d::{
    control::{CharacterLength, KinematicCharacterController},
    math::Pose as Placement,
    parry::{
        bounding_volume::Aabb,
        partitioning::{Bvh, BvhBuildStrategy},
        query::{self, DefaultQueryDispatcher, ShapeCastOptions},
    },
    prelude::{
        ColliderBuilder, ColliderSet, QueryFilter, QueryPipeline, Ray, RigidBodySet, Shape,
        SharedShape,
    },
};
use uuid::Uuid;

use super::{Hit, shapes};
use crate::{
    base::pose::Pose,
    entity::Entity,
    world::{World, index::Bounds},
};

/// Out of one solid may be into another.
const PUSHES: usize = 4;

/// An entity that is not in here has a shape that is still to come.
#[derive(Default)]
pub struct Solids {
    shapes: HashMap<Uuid, Option<SharedShape>>,
}

/// The few solids in a small region. Its points are relative to that region's middle, so they are
/// as exact far from the world's origin as near it.
pub struct Nearby {
    origin: DVec3,
    bodies: RigidBodySet,
    colliders: ColliderSet,
    tree: Bvh,
    /// A solid in the region has no shape yet.
    pub is_incomplete: bool,
}

impl Solids {
    /// `None` for an entity that has turned out to have no shape.
    pub fn insert(&mut self, id: Uuid, shape: Option<SharedShape>) {
        self.shapes.insert(id, shape);
    }

    pub fn remove(&mut self, id: Uuid) {
        self.shapes.remove(&id);
    }

    pub(super) fn shape(&self, id: Uuid) -> Option<&SharedShape> {
        self.shapes.get(&id)?.as_ref()
    }

    /// Leaves out what encloses `inside`, since nothing could find its way out of that.
    pub fn near(
        &self,
        world: &World,
        region: Bounds,
        inside: DVec3,
        blocks: impl Fn(&Entity) -> bool,
    ) -> Nearby {
        let mut colliders = ColliderSet::new();
        let mut is_incomplete = false;
        let inside = (inside - region.centre).as_vec3();
        let aabb = Aabb::from_half_extents(Vec3::ZERO, region.half_size.as_vec3());
        for id in world.index().overlapping(region) {
            let Some((_, pose)) = world.placed(id).filter(|(entity, pose)| {
                shapes::is_solid(entity)
                    && Bounds::of(entity, *pose).distance_to(region) == 0.0
                    && blocks(entity)
            }) else {
                continue;
            };
            is_incomplete |= !self.shapes.contains_key(&id);
            let Some(shape) = self.shape(id) else {
                continue;
            };
            let placement = Placement::from_parts(
                (pose.position - region.centre).as_vec3(),
                pose.rotation.as_quat(),
            );
            let mut add = |shape: &SharedShape, placement: Placement| {
                if !(shape.is_convex() && shape.contains_point(&placement, inside)) {
                    let collider = ColliderBuilder::new(shape.clone()).position(placement);
                    colliders.insert(collider.user_data(id.as_u128()));
                }
            };
            // Part by part, so that a wall that encloses the point does not take its floor with it.
            match shape.as_compound() {
                Some(compound) => {
                    let local = aabb.transform_by(&placement.inverse());
                    for part in compound.bvh().intersect_aabb(&local) {
                        let (offset, part) = &compound.shapes()[part as usize];
                        add(part, placement * *offset);
                    }
                }
                None => add(shape, placement),
            }
        }
        let leaves = colliders.iter().map(|(handle, collider)| {
            (handle.into_raw_parts().0 as usize, collider.compute_aabb())
        });
        Nearby {
            origin: region.centre,
            bodies: RigidBodySet::new(),
            tree: Bvh::from_iter(BvhBuildStrategy::Binned, leaves),
            colliders,
            is_incomplete,
        }
    }
}

impl Nearby {
    fn queries(&self) -> QueryPipeline<'_> {
        QueryPipeline {
            dispatcher: &DefaultQueryDispatcher,
            bvh: &self.tree,
            bodies: &self.bodies,
            colliders: &self.colliders,
            filter: QueryFilter::new(),
        }
    }

    /// The normal faces the ray, since a mesh is solid from both sides.
    pub fn cast_ray(&self, from: DVec3, direction: Vec3, length: f32) -> Option<Hit> {
        let ray = Ray::new((from - self.origin).as_vec3(), direction);
        let (collider, hit) = self.queries().cast_ray_and_get_normal(&ray, length, true)?;
        Some(Hit {
            id: Uuid::from_u128(self.colliders[collider].user_data),
            point: from + (direction * hit.time_of_impact).as_dvec3(),
            normal: hit.normal * -hit.normal.dot(direction).signum(),
        })
    }

    /// The shortest move that frees a shape from the solid that it is deepest in.
    fn deepest_overlap(&self, shape: &dyn Shape, placement: Placement) -> Vec3 {
        let queries = self.queries();
        let overlaps = queries
            .intersect_shape(placement, shape)
            .filter_map(|(_, collider)| {
                let contact = query::contact(
                    &placement,
                    shape,
                    collider.position(),
                    collider.shape(),
                    0.0,
                )
                .ok()??;
                Some(contact.normal1 * contact.dist.min(0.0))
            });
        overlaps
            .max_by(|a, b| a.length().total_cmp(&b.length()))
            .unwrap_or_default()
    }

    /// How far a shape gets, sliding along what it meets and keeping `gap` from it. It also gets out of
    /// what overlaps it. A movement should be shorter than half of the shape's width.
    pub(super) fn slide(&self, shape: &dyn Shape, pose: Pose, movement: Vec3, gap: f32) -> Vec3 {
        let start = (pose.position - self.origin).as_vec3();
        let at = |moved: Vec3| Placement::from_parts(start + moved, pose.rotation.as_quat());
        let slide = || {
            let mut moved = self.sweep(shape, at(Vec3::ZERO), movement, gap);
            // A sweep can miss what the shape touches at its start, or a very large triangle.
            for _ in 0..PUSHES {
                match self.deepest_overlap(shape, at(moved)) {
                    Vec3::ZERO => return moved,
                    overlap => moved += overlap + overlap.normalize_or_zero() * gap,
                }
            }
            let [before, after] =
                [Vec3::ZERO, moved].map(|moved| self.deepest_overlap(shape, at(moved)).length());
            if after <= before { moved } else { Vec3::ZERO }
        };
        // A shape that parry cannot deal with is passed through.
        catch_unwind(AssertUnwindSafe(slide))
            .ok()
            .filter(|moved| moved.is_finite())
            .unwrap_or(movement)
    }

    fn sweep(&self, shape: &dyn Shape, from: Placement, movement: Vec3, gap: f32) -> Vec3 {
        let queries = self.queries();
        let options = ShapeCastOptions {
            max_time_of_impact: 1.0,
            target_distance: gap,
            ..ShapeCastOptions::default()
        };
        // The controller's search for ground costs several times this test, and most moves meet nothing.
        if movement == Vec3::ZERO
            || queries
                .cast_shape(&from, movement, shape, options)
                .is_none()
        {
            return movement;
        }
        let controller = KinematicCharacterController {
            offset: CharacterLength::Absolute(gap),
            // The walker's legs climb steps and slopes. What the shape itself meets is a wall.
            max_slope_climb_angle: 0.01,
            min_slope_slide_angle: 0.0,
            snap_to_ground: None,
            ..KinematicCharacterController::default()
        };
        controller
            .move_shape(0.0, &queries, shape, &from, movement, |_| {})
            .translation
    }
}
