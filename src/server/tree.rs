//! The built-in domain's entities.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use super::sections::oversized_properties;
use crate::{
    base::{clock::Micros, text::printable},
    entity::{Change, Entity, Kind, Value, prop, tables::Generation},
};

pub struct Tree {
    pub generation: &'static Generation,
    pub entities: BTreeMap<Uuid, Entity>,
    expiries: BTreeSet<(Micros, Uuid)>,
    /// What visitors have done to the entities that have no lifetime.
    journal: Vec<Change>,
    pub has_had_server_script: bool,
    /// A Sound entity that the mixer is to play.
    pub has_had_sound: bool,
}

impl Tree {
    pub fn new(generation: &'static Generation) -> Self {
        Self {
            generation,
            entities: BTreeMap::new(),
            expiries: BTreeSet::new(),
            journal: Vec::new(),
            has_had_server_script: false,
            has_had_sound: false,
        }
    }

    /// Gives the IDs of the entities added, changed or removed.
    pub fn replace(&mut self, entities: Vec<Entity>, now: Micros) -> Vec<Uuid> {
        let mut old = std::mem::take(&mut self.entities);
        let mut changed = Vec::new();
        self.expiries.clear();
        for mut entity in entities {
            let before = old.remove(&entity.id);
            if entity.expiry().is_some() {
                let born = before
                    .as_ref()
                    .filter(|before| before.expiry().is_some())
                    .map_or(now, |before| before.integer(prop::CREATED));
                entity.set(prop::CREATED, Value::Integer(born));
            }
            self.expiries
                .extend(entity.expiry().map(|expiry| (expiry, entity.id)));
            entity.last_edited = before
                .as_ref()
                .map_or(entity.last_edited.min(now), |before| before.last_edited);
            if before.as_ref() != Some(&entity) {
                entity.last_edited = if before.is_some() {
                    now
                } else {
                    entity.last_edited
                };
                self.warn_if_unsendable(&entity);
                changed.push(entity.id);
            }
            self.note_needs(&entity);
            self.entities.insert(entity.id, entity);
        }
        changed.into_iter().chain(old.into_keys()).collect()
    }

    /// Takes a change of the world's file. An edit of what a visitor has erased does nothing.
    pub fn amend(&mut self, change: Change, now: Micros) {
        let id = change.id();
        let before = self.entities.get(&id);
        let Some(mut entity) = change.applied_to(before) else {
            self.entities.remove(&id);
            return self.expiries.retain(|(_, expiring)| *expiring != id);
        };
        let born = before
            .filter(|before| before.expiry().is_some())
            .map_or(now, |before| before.integer(prop::CREATED));
        if entity.expiry().is_some() {
            entity.set(prop::CREATED, Value::Integer(born));
        }
        entity.last_edited =
            before.map_or(now, |before| now.max(before.last_edited.saturating_add(1)));
        self.warn_if_unsendable(&entity);
        self.insert(entity);
    }

    pub fn take_journal(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.journal)
    }

    /// For changes that are not meant to last.
    pub fn without_journal<T>(&mut self, change: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.journal.len();
        let outcome = change(self);
        self.journal.truncate(length);
        outcome
    }

    /// Takes an entity as a visitor has made it.
    pub fn put(&mut self, entity: Entity) {
        let before = self
            .entities
            .get(&entity.id)
            .filter(|before| before.expiry().is_none());
        if before.is_some() || entity.expiry().is_none() {
            self.journal.extend(Change::between(before, Some(&entity)));
        }
        self.insert(entity);
    }

    fn insert(&mut self, entity: Entity) {
        if let Some(expiry) = self.entities.get(&entity.id).and_then(Entity::expiry) {
            self.expiries.remove(&(expiry, entity.id));
        }
        self.expiries
            .extend(entity.expiry().map(|expiry| (expiry, entity.id)));
        self.note_needs(&entity);
        self.entities.insert(entity.id, entity);
    }

    fn note_needs(&mut self, entity: &Entity) {
        self.has_had_server_script |= !entity.text(prop::SERVER_SCRIPTS).trim().is_empty();
        self.has_had_sound |= entity.kind == Kind::Sound && !entity.flag(prop::LOCAL_ONLY);
    }

    /// Stops what a visitor who has left was moving, and gives its IDs.
    pub fn disown(&mut self, visitor: Uuid) -> Vec<Uuid> {
        let owned = self.entities.values_mut().filter(|entity| {
            entity
                .simulation_owner()
                .is_some_and(|(owner, _)| owner == visitor)
        });
        let stop = |entity: &mut Entity| {
            let still = [prop::VELOCITY, prop::ANGULAR_VELOCITY, prop::ACCELERATION]
                .map(|prop| (prop, Value::numbers(&[0.0; 3])));
            let unowned = (
                prop::SIMULATION_OWNER,
                Value::simulation_owner(Uuid::nil(), 0),
            );
            let edit = entity.edit(still.into_iter().chain([unowned]), 0);
            self.journal.extend(
                entity
                    .expiry()
                    .is_none()
                    .then(|| Change::Edit(edit.clone())),
            );
            entity.apply(edit);
            entity.id
        };
        owned.map(stop).collect()
    }

    fn warn_if_unsendable(&self, entity: &Entity) {
        let warn = |what: String| {
            tracing::warn!(
                "{:?} {} (\"{}\"): {what}",
                entity.kind,
                entity.id.braced(),
                printable(entity.text(prop::NAME))
            );
        };
        if self.generation.type_of(entity.kind).is_none() {
            return warn(format!(
                "{} has no such type, so it is not sent",
                self.generation.id
            ));
        }
        for prop in oversized_properties(entity, self.generation) {
            warn(format!(
                "its {} is too large for a packet and is not sent; as in Overte, nor is any entity that looks smaller",
                prop.name()
            ));
        }
        if entity.natural_size {
            warn(
                "it has no dimensions, and a domain always sends some, so it will be 10 cm wide"
                    .into(),
            );
        }
    }

    /// Removes the entities past their lifetime, with their descendants, and gives their IDs.
    pub fn expire(&mut self, now: Micros) -> Vec<Uuid> {
        let doomed = self
            .expiries
            .extract_if(..=(now, Uuid::max()), |_| true)
            .map(|(_, id)| id)
            .collect();
        self.remove(doomed)
    }

    /// For a visitor. Gives the IDs of those removed, their descendants among them.
    pub fn erase(&mut self, doomed: BTreeSet<Uuid>) -> Vec<Uuid> {
        let gone = self.remove(doomed);
        self.journal.extend(gone.iter().copied().map(Change::Erase));
        gone
    }

    fn remove(&mut self, mut doomed: BTreeSet<Uuid>) -> Vec<Uuid> {
        let mut gone = Vec::new();
        while !doomed.is_empty() {
            gone.extend(
                doomed
                    .iter()
                    .filter(|id| self.entities.remove(id).is_some()),
            );
            let orphans = self.entities.values().filter(|entity| {
                entity
                    .parent()
                    .is_some_and(|parent| doomed.contains(&parent))
            });
            doomed = orphans.map(|entity| entity.id).collect();
        }
        gone
    }
}
