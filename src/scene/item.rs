//! An entity that should be seen, with the other entities that its look depends on.

use std::sync::Arc;

use uuid::Uuid;

use super::animation::rig::PLAYED;
use crate::{
    entity::{Entity, Kind, Prop, UNSEEN, prop},
    world::{World, people::Likeness},
};

pub struct Item {
    pub entity: Arc<Entity>,
    /// Its Material children, lowest priority first.
    pub materials: Vec<Arc<Entity>>,
    /// The compositor moves its joints, if it has no more bones than this.
    pub plays: Option<usize>,
    pub person: Option<Arc<Likeness>>,
    /// Entities that its materials name, whether or not they exist.
    borrowed: Vec<(Uuid, Option<Arc<Entity>>)>,
}

impl Item {
    /// Nothing for an entity that is not meant to be seen.
    pub fn of(world: &World, id: Uuid, borrowed: &[Uuid]) -> Option<Self> {
        let entity = world.get(id).filter(|entity| entity.flag(prop::VISIBLE))?;
        let has_no_body = match entity.kind {
            Kind::ParticleEffect => super::animation::particles::sprite_count(entity) == 0,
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
        let borrowed = borrowed
            .iter()
            .map(|id| (*id, world.get(*id).cloned()))
            .collect();
        Some(Self {
            entity: entity.clone(),
            materials,
            plays: None,
            person: world.person(id).map(|person| person.likeness.clone()),
            borrowed,
        })
    }

    pub fn alone(entity: Arc<Entity>) -> Self {
        Self {
            entity,
            materials: Vec::new(),
            plays: None,
            person: None,
            borrowed: Vec::new(),
        }
    }

    pub fn lenders(&self) -> impl Iterator<Item = Uuid> {
        self.materials
            .iter()
            .map(|material| material.id)
            .chain(self.borrowed.iter().map(|(id, _)| *id))
    }

    /// The outer `None` means that it has not been looked for yet.
    pub fn lender(&self, id: Uuid) -> Option<Option<&Entity>> {
        self.borrowed
            .iter()
            .find(|(lender, _)| *lender == id)
            .map(|(_, entity)| entity.as_deref())
    }

    pub fn has_all(&self, lenders: &[Uuid]) -> bool {
        lenders.iter().all(|id| self.lender(*id).is_some())
    }

    /// The joints of a skin are moved without a new look.
    pub fn looks_like(&self, other: &Self, is_skinned: bool) -> bool {
        let is_unseen = |prop: &Prop| UNSEEN.contains(prop) || is_skinned && PLAYED.contains(prop);
        self.plays == other.plays
            && self.person.as_ref().map(Arc::as_ptr) == other.person.as_ref().map(Arc::as_ptr)
            && self.entity.differs_only_in(&other.entity, is_unseen)
            && self.materials == other.materials
            && self.borrowed == other.borrowed
    }
}
