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
    unseen: [Option<Unseen>; 2],
    roles: BTreeSet<(Role, Uuid)>,
}

#[derive(Default)]
struct Unseen {
    ids: BTreeSet<Uuid>,
    /// They are taken in a circle from here, so that busy entities cannot starve the rest.
    next: Uuid,
    has_gone_round: bool,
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
            .for_each(|unseen| _ = unseen.ids.insert(id));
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

    /// Up to `most` of the entities that have changed, moved or gone. At first that is all of them,
    /// and the flag says whether each of those has been given by now.
    pub fn take_unseen(&mut self, watcher: Watcher, most: usize) -> (Vec<Uuid>, bool) {
        let unseen = self.journal.unseen[watcher as usize].get_or_insert_with(|| Unseen {
            ids: self.entities.keys().copied().collect(),
            ..Unseen::default()
        });
        let mut ids = Vec::from_iter(unseen.ids.extract_if(unseen.next.., |_| true).take(most));
        unseen.has_gone_round |= ids.len() < most;
        ids.extend(std::iter::from_fn(|| unseen.ids.pop_first()).take(most - ids.len()));
        unseen.next = ids.last().map_or(Uuid::nil(), |last| {
            Uuid::from_u128(last.as_u128().saturating_add(1))
        });
        (ids, unseen.has_gone_round)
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
