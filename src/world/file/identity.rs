//! Knowing an entity again after its file was saved, though the file gives it no ID.

use std::collections::{HashMap, HashSet, VecDeque};

use uuid::Uuid;

use super::WorldFile;
use crate::entity::{Entity, prop};

/// From the surest sign to the weakest.
const LIKENESSES: [fn(&Entity) -> String; 5] = [
    |entity| {
        let authored = entity
            .values()
            .iter()
            .filter(|(prop, _)| prop.is_authored());
        format!("{:?} {:?}", entity.kind, Vec::from_iter(authored))
    },
    |entity| {
        format!(
            "{:?} {} {}",
            entity.kind,
            entity.vec3(prop::POSITION),
            entity.text(prop::NAME)
        )
    },
    |entity| format!("{:?} {}", entity.kind, entity.text(prop::NAME)),
    |entity| format!("{:?} {}", entity.kind, entity.vec3(prop::POSITION)),
    |entity| format!("{:?}", entity.kind),
];

impl WorldFile {
    /// The entities that the file gives no ID.
    pub(super) fn anonymous(&self) -> impl Iterator<Item = &Entity> {
        let entities = self.entities.iter().zip(&self.origins);
        entities
            .filter(|(_, origin)| !origin.has_id)
            .map(|(entity, _)| entity)
    }

    /// Gives each of those the ID of the `known` state that is most like it, or else a new one.
    pub(super) fn recognise(&mut self, known: &[&Entity]) {
        let (mut open, named): (Vec<_>, Vec<_>) = self
            .entities
            .iter_mut()
            .zip(&self.origins)
            .partition(|(_, origin)| !origin.has_id);
        let mut taken = HashSet::<Uuid>::from_iter(named.iter().map(|(entity, _)| entity.id));
        for likeness in LIKENESSES {
            let mut candidates = HashMap::<String, VecDeque<Uuid>>::new();
            for entity in known.iter().filter(|entity| !taken.contains(&entity.id)) {
                candidates
                    .entry(likeness(entity))
                    .or_default()
                    .push_back(entity.id);
            }
            open.retain_mut(|(entity, _)| {
                let Some(alike) = candidates.get_mut(&likeness(entity)) else {
                    return true;
                };
                let found = std::iter::from_fn(|| alike.pop_front()).find(|id| taken.insert(*id));
                found.map(|id| entity.id = id).is_none()
            });
        }
        for (entity, _) in open {
            entity.id = Uuid::new_v4();
        }
    }
}
