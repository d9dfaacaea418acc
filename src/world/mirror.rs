//! Keeping a copy of the world on another thread. The copy simulates nothing, so it is told the results.

use std::sync::Arc;

use uuid::Uuid;

use super::{World, joints::Anchors, zones::Hull};
use crate::entity::{Change, Entity, pose_values};

/// An entity as it is on this frame.
pub struct EntityState {
    /// With the pose that motion has taken it to.
    pub entity: Entity,
    /// The joints of the entity's parent, if it hangs on one.
    parent_joints: Option<Arc<Anchors>>,
    hull: Option<Hull>,
}

impl World {
    pub fn export(&self, id: Uuid) -> Option<EntityState> {
        let entry = self.living(id)?;
        let parent_joints = match (entry.parent, entry.entity.parent_joint()) {
            (Some(parent), Some(_)) => self.joints.anchors(parent).cloned(),
            _ => None,
        };
        Some(EntityState {
            entity: Entity::clone(&entry.entity)
                .with(entry.moved_to.into_iter().flat_map(pose_values)),
            parent_joints,
            hull: self.zones.hull(&entry.entity).cloned(),
        })
    }

    pub fn import(
        &mut self,
        EntityState {
            entity,
            parent_joints,
            hull,
        }: EntityState,
    ) {
        let id = entity.id;
        let parent = entity.parent();
        let is_on_a_joint = entity.parent_joint().is_some();
        self.apply(Change::Add(entity));
        if is_on_a_joint && let Some(parent) = parent {
            self.set_anchors(parent, parent_joints);
        }
        if let Some(hull) = hull {
            self.zones.set_hull(id, hull);
        }
    }
}
