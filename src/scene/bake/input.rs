//! An entity that should be seen, with the other entities that its look depends on.

use std::sync::Arc;

use uuid::Uuid;

use crate::{
    entity::{Entity, Kind, Prop, UNSEEN, prop},
    scene::animation::{particles::sprite_count, rig::PLAYED},
    world::{World, people::AvatarAppearance},
};

pub struct RenderInput {
    pub entity: Arc<Entity>,
    /// Its Material children, lowest priority first.
    pub materials: Vec<Arc<Entity>>,
    /// The compositor moves its joints, if it has no more bones than this.
    pub plays: Option<usize>,
    pub person: Option<Arc<AvatarAppearance>>,
    /// Entities that its materials name, whether or not they exist.
    dependencies: Vec<(Uuid, Option<Arc<Entity>>)>,
}

impl RenderInput {
    /// Nothing for an entity that is not meant to be seen.
    pub fn of(world: &World, id: Uuid, dependencies: &[Uuid]) -> Option<Self> {
        let entity = world.get(id).filter(|entity| entity.flag(prop::VISIBLE))?;
        let has_no_body = match entity.kind {
            Kind::ParticleEffect => sprite_count(entity) == 0,
            Kind::Zone | Kind::Light | Kind::Sound | Kind::Empty | Kind::Script => true,
            Kind::Material => entity.parent().is_some(),
            _ => false,
        };
        if has_no_body {
            return None;
        }
        let children = world.children(id).filter_map(|child| world.get(child));
        let mut materials = Vec::from_iter(
            children
                .filter(|child| child.kind == Kind::Material)
                .cloned(),
        );
        materials.sort_by_key(|material| {
            (
                material.integer(prop::PRIORITY),
                material.integer(prop::CREATED),
            )
        });
        let dependencies = dependencies
            .iter()
            .map(|id| (*id, world.get(*id).cloned()))
            .collect();
        Some(Self {
            entity: entity.clone(),
            materials,
            plays: None,
            person: world.person(id).map(|person| person.likeness.clone()),
            dependencies,
        })
    }

    pub fn alone(entity: Arc<Entity>) -> Self {
        Self {
            entity,
            materials: Vec::new(),
            plays: None,
            person: None,
            dependencies: Vec::new(),
        }
    }

    pub fn dependency_ids(&self) -> impl Iterator<Item = Uuid> {
        self.materials
            .iter()
            .map(|material| material.id)
            .chain(self.dependencies.iter().map(|(id, _)| *id))
    }

    /// The outer `None` means that it has not been looked for yet.
    pub fn dependency(&self, id: Uuid) -> Option<Option<&Entity>> {
        self.dependencies
            .iter()
            .find(|(dependency, _)| *dependency == id)
            .map(|(_, entity)| entity.as_deref())
    }

    pub fn has_all(&self, dependency_ids: &[Uuid]) -> bool {
        dependency_ids
            .iter()
            .all(|id| self.dependency(*id).is_some())
    }

    /// The joints of a skin are moved without a new look.
    pub fn looks_like(&self, other: &Self, is_skinned: bool) -> bool {
        let is_unseen = |prop: &Prop| UNSEEN.contains(prop) || is_skinned && PLAYED.contains(prop);
        self.plays == other.plays
            && self.person.as_ref().map(Arc::as_ptr) == other.person.as_ref().map(Arc::as_ptr)
            && self.entity.differs_only_in(&other.entity, is_unseen)
            && self.materials == other.materials
            && self.dependencies == other.dependencies
    }
}
