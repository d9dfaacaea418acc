//! What those who keep their own copy of the world have yet to be told, and which entities matter to whom.

use std::{collections::BTreeSet, sync::Arc};

use uuid::Uuid;

use super::World;
use crate::entity::{Entity, Kind, pose_values, prop};

#[derive(Clone, Copy)]
pub enum Watcher {
    Scripts,
    Physics,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Portal,
    Sound,
    Scripted,
    Dynamic,
}

#[derive(Default)]
pub struct Journal {
    /// For each watcher, once it has begun to watch.
    unseen: [Option<BTreeSet<Uuid>>; 2],
    roles: BTreeSet<(Role, Uuid)>,
}

fn roles(entity: &Entity) -> impl Iterator<Item = (Role, Uuid)> {
    let is_set = |prop| !entity.text(prop).trim().is_empty();
    let roles = [
        (Role::Portal, is_set(prop::HREF)),
        (Role::Sound, entity.kind == Kind::Sound),
        (Role::Scripted, is_set(prop::SCRIPT)),
        (Role::Dynamic, entity.flag(prop::DYNAMIC)),
    ];
    roles
        .into_iter()
        .filter_map(|(role, has)| has.then_some((role, entity.id)))
}

impl Journal {
    pub fn note(&mut self, id: Uuid) {
        self.unseen
            .iter_mut()
            .flatten()
            .for_each(|unseen| _ = unseen.insert(id));
    }

    pub fn enter_roles(&mut self, entity: &Entity) {
        self.roles.extend(roles(entity));
    }

    pub fn strike_roles(&mut self, entity: &Entity) {
        roles(entity).for_each(|role| _ = self.roles.remove(&role));
    }
}

impl World {
    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Arc<Entity>> {
        let ids = self
            .journal
            .roles
            .range((role, Uuid::nil())..=(role, Uuid::max()));
        ids.filter_map(|(_, id)| self.get(*id))
    }

    /// Up to `most` of the entities that have changed, moved or gone. At first that is all of them.
    pub fn take_unseen(&mut self, watcher: Watcher, most: usize) -> Vec<Uuid> {
        let unseen = self.journal.unseen[watcher as usize]
            .get_or_insert_with(|| self.entities.keys().copied().collect());
        std::iter::from_fn(|| unseen.pop_first())
            .take(most)
            .collect()
    }

    pub fn has_unseen(&self, watcher: Watcher) -> bool {
        self.journal.unseen[watcher as usize]
            .as_ref()
            .is_none_or(|unseen| !unseen.is_empty())
    }

    pub fn stop_watching(&mut self, watcher: Watcher) {
        self.journal.unseen[watcher as usize] = None;
    }

    /// Does something that the watcher need not be told of, having asked for it.
    pub fn unseen_by(&mut self, watcher: Watcher, act: impl FnOnce(&mut Self)) {
        let unseen = self.journal.unseen[watcher as usize].take();
        act(self);
        self.journal.unseen[watcher as usize] = unseen;
    }

    /// With the pose that motion has taken it to.
    pub fn as_it_stands(&self, id: Uuid) -> Option<Entity> {
        let held = self.living(id)?;
        Some(Entity::clone(&held.entity).with(held.moved_to.into_iter().flat_map(pose_values)))
    }
}
