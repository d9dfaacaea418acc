//! An entity that should be seen, with the other entities that its appearance depends on.

use std::sync::Arc;

use uuid::Uuid;

use crate::entity::{
    Entity,
    people::{AvatarJoint, NamedJoint},
};

pub struct RenderInput {
    pub entity: Arc<Entity>,
    /// The entity's Material children, lowest priority first.
    pub materials: Vec<Arc<Entity>>,
    /// The compositor moves the entity's joints, if it has no more bones than this.
    pub max_bones: Option<usize>,
    pub avatar: Option<AvatarInput>,
    /// Entities that the entity's materials name, whether or not they exist.
    pub named: Vec<(Uuid, Option<Arc<Entity>>)>,
}

pub struct AvatarInput {
    /// Empty if the person has not said what their joints are called.
    pub skeleton: Arc<[NamedJoint]>,
    /// How the person stands while the compositor does not move their joints.
    pub posture: Vec<AvatarJoint>,
}

impl RenderInput {
    pub fn alone(entity: Arc<Entity>) -> Self {
        Self {
            entity,
            materials: Vec::new(),
            max_bones: None,
            avatar: None,
            named: Vec::new(),
        }
    }

    pub fn dependency_ids(&self) -> impl Iterator<Item = Uuid> {
        self.materials
            .iter()
            .map(|material| material.id)
            .chain(self.named.iter().map(|(id, _)| *id))
    }

    /// Nothing if the entity does not exist, or has not been looked for yet.
    pub fn dependency(&self, id: Uuid) -> Option<&Entity> {
        self.named
            .iter()
            .find(|(named, _)| *named == id)?
            .1
            .as_deref()
    }

    /// Whether each of these entities has been looked for.
    pub fn has_all(&self, ids: &[Uuid]) -> bool {
        ids.iter()
            .all(|id| self.named.iter().any(|(named, _)| named == id))
    }
}
