//! Our own model, skeleton, worn things and grabs, and which of them the avatar mixer lacks.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use super::traits::{self, Trait};
use crate::entity::{
    Entity,
    people::{AvatarProfile, Grab, MAX_GRABS, MAX_WORN},
    tables::Generation,
};

/// A trait's kind and instance.
type Key = (u8, Uuid);

#[derive(Default)]
pub struct OwnTraits {
    values: BTreeMap<Key, Own>,
    /// One with no value is to be deleted.
    unsent: BTreeSet<Key>,
    /// Those that a mixer may hold.
    sent: BTreeSet<Key>,
    /// Of the last message. A mixer takes a trait only with a higher one.
    version: i32,
}

/// Grabs and entities are encoded late, since they hold the session's ID.
#[derive(PartialEq)]
enum Own {
    Bytes(Vec<u8>),
    Worn(Entity),
    Grab(Grab),
}

impl OwnTraits {
    pub fn dress(&mut self, profile: &AvatarProfile) {
        let skeleton = traits::encode_skeleton(&profile.skeleton);
        for (kind, bytes) in [
            (Trait::URL, profile.url.clone().into_bytes()),
            (Trait::SKELETON, skeleton),
        ] {
            self.set((kind, Uuid::nil()), Some(Own::Bytes(bytes)), 1);
        }
    }

    pub fn grab(&mut self, id: Uuid, grab: Option<Grab>) {
        self.set((Trait::GRAB, id), grab.map(Own::Grab), MAX_GRABS);
    }

    pub fn wear(&mut self, id: Uuid, entity: Option<Entity>) {
        self.set((Trait::ENTITY, id), entity.map(Own::Worn), MAX_WORN);
    }

    fn set(&mut self, key: Key, value: Option<Own>, most: usize) {
        if self.values.get(&key) == value.as_ref() {
            return;
        }
        self.values.remove(&key);
        let others = self.values.keys().filter(|other| other.0 == key.0).count();
        match value {
            Some(_) if others >= most => tracing::info!(
                "others are not told of {}: the avatar mixer takes only {most} of its kind",
                key.1.braced()
            ),
            Some(value) => {
                self.values.insert(key, value);
                self.unsent.insert(key);
            }
            None if self.sent.contains(&key) => _ = self.unsent.insert(key),
            None => _ = self.unsent.remove(&key),
        }
    }

    pub fn send_again(&mut self) {
        self.unsent.extend(self.values.keys());
    }

    /// The body of a message with all that has changed.
    pub fn take_unsent(&mut self, owner: Uuid, generation: &Generation) -> Option<Vec<u8>> {
        self.unsent.first()?;
        self.version += 1;
        let mut changed = Vec::new();
        for key @ (kind, instance) in std::mem::take(&mut self.unsent) {
            let bytes = self.values.get(&key).and_then(|value| match value {
                Own::Bytes(bytes) => Some(bytes.clone()),
                Own::Grab(grab) => Some(traits::encode_grab(owner, grab)),
                Own::Worn(entity) => traits::encode_entity(owner, entity, generation),
            });
            match bytes {
                Some(_) => self.sent.insert(key),
                None => self.sent.remove(&key),
            };
            changed.push(Trait {
                kind,
                version: self.version,
                instance,
                bytes,
            });
        }
        // A mixer that is full must have made room before it takes another.
        changed.sort_by_key(|each| each.bytes.is_some());
        Some(Trait::encode_own(&changed))
    }
}
