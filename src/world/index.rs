//! The spatial index: which entities' boxes may lie in a region or along a ray.

use std::collections::HashMap;

use glam::{DMat3, DVec3};
use rapier3d::parry::{
    bounding_volume::{Aabb, BoundingVolume},
    partitioning::Bvh,
    query::Ray,
};
use uuid::Uuid;

use crate::{base::pose::Pose, entity::Entity};

/// An entity that has moved is filed in a box this many metres larger, so that most moves cost nothing.
const MOVER_MARGIN: f32 = 1.0;

/// A box along the world's axes.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub centre: DVec3,
    pub half_size: DVec3,
}

impl Bounds {
    pub fn of(entity: &Entity, pose: Pose) -> Self {
        let size = entity.dimensions().as_dvec3();
        Self {
            centre: pose.transform(entity.centre_offset().as_dvec3() * size),
            half_size: DMat3::from_quat(pose.rotation).abs() * size / 2.0,
        }
    }

    /// Holds the entity at any rotation, anywhere within `range` of `position`.
    pub fn turning(entity: &Entity, position: DVec3, range: f64) -> Self {
        Self::cube(position, f64::from(entity.bounding_radius()) + range)
    }

    pub fn cube(centre: DVec3, half_side: f64) -> Self {
        Self {
            centre,
            half_size: DVec3::splat(half_side),
        }
    }

    /// 0 where they overlap.
    pub fn distance_to(self, other: Self) -> f64 {
        ((self.centre - other.centre).abs() - self.half_size - other.half_size)
            .max(DVec3::ZERO)
            .length()
    }

    /// Widened by more than single precision can lose.
    fn to_aabb(self) -> Aabb {
        let half_size = self.half_size + 1e-3 + 1e-6 * (self.centre.abs() + self.half_size);
        Aabb::new(
            (self.centre - half_size).as_vec3(),
            (self.centre + half_size).as_vec3(),
        )
    }
}

/// The index's answers may include entities that are only close by, so callers test each exactly.
#[derive(Default)]
pub struct SpatialIndex {
    tree: Bvh,
    /// The entity of each leaf.
    ids: Vec<Uuid>,
    leaves: HashMap<Uuid, u32>,
    free_leaves: Vec<u32>,
}

impl SpatialIndex {
    pub fn insert(&mut self, id: Uuid, bounds: Bounds) {
        let aabb = bounds.to_aabb();
        if let Some(&leaf) = self.leaves.get(&id) {
            let filed = self.tree.leaf_node(leaf).map(|node| node.aabb());
            if !filed.is_some_and(|filed| {
                filed.contains(&aabb) && aabb.loosened(3.0 * MOVER_MARGIN).contains(&filed)
            }) {
                self.tree.remove(leaf);
                self.tree.insert(aabb.loosened(MOVER_MARGIN), leaf);
            }
            return;
        }
        let leaf = self.free_leaves.pop().unwrap_or_else(|| {
            self.ids.push(id);
            self.ids.len() as u32 - 1
        });
        self.ids[leaf as usize] = id;
        self.leaves.insert(id, leaf);
        self.tree.insert(aabb, leaf);
    }

    pub fn remove(&mut self, id: Uuid) {
        if let Some(leaf) = self.leaves.remove(&id) {
            self.tree.remove(leaf);
            self.free_leaves.push(leaf);
        }
    }

    pub fn overlapping(&self, bounds: Bounds) -> impl Iterator<Item = Uuid> {
        let aabb = bounds.to_aabb();
        self.tree
            .leaves(move |node| node.aabb().intersects(&aabb))
            .map(|leaf| self.ids[leaf as usize])
    }

    pub fn along(&self, origin: DVec3, direction: DVec3) -> impl Iterator<Item = Uuid> {
        let ray = Ray::new(origin.as_vec3(), direction.as_vec3());
        self.tree
            .leaves(move |node| node.cast_ray(&ray, f32::MAX) < f32::MAX)
            .map(|leaf| self.ids[leaf as usize])
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;
    use crate::testing::id;

    #[test]
    fn it_finds_what_a_scan_finds_through_adds_moves_and_removals() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut index = SpatialIndex::default();
        let mut truth = BTreeMap::new();
        for _ in 0..3000 {
            let mut bounds = || {
                Bounds::cube(
                    DVec3::new(random.f64(), random.f64(), random.f64()) * 99.0 + 9e5,
                    random.f64() * 9.0,
                )
            };
            let placed = bounds();
            let asked = bounds();
            let id = id(random.u128(..200));
            if random.u8(..4) == 0 {
                index.remove(id);
                truth.remove(&id);
            } else {
                index.insert(id, placed);
                truth.insert(id, placed);
            }
            let found = BTreeSet::from_iter(index.overlapping(asked));
            for (id, bounds) in &truth {
                assert!(found.contains(id) || bounds.distance_to(asked) > 0.0);
            }
            assert!(found.iter().all(|id| truth[id].distance_to(asked) < 9.0));
        }
    }

    #[test]
    fn its_tree_stays_shallow_when_entities_share_one_spot_or_come_in_a_row() {
        for step in [0.0, 2.0] {
            let mut index = SpatialIndex::default();
            for number in 0..20_000 {
                index.insert(
                    id(number),
                    Bounds::cube(DVec3::X * step * number as f64, 0.5),
                );
            }
            assert!(
                index.tree.subtree_depth(0) < 64,
                "{}",
                index.tree.subtree_depth(0)
            );
        }
    }
}
