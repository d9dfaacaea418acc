//! The entities of one world: who is whose child, where each stands, and which have changed.

pub mod file;
#[cfg(test)]
mod tests;
pub mod zones;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use uuid::Uuid;

use crate::{
    basics::{clock::Micros, pose::Pose},
    entity::{Change, Entity, MAX_ENTITIES},
};

const MAX_PARENT_CHAIN: usize = 64;
/// Overte's own worlds end at 16 km; past this, a position is garbage.
const MAX_COORDINATE: f64 = 1e6;

#[derive(Default)]
pub struct World {
    entities: HashMap<Uuid, Held>,
    /// (parent, child), whether or not the parent exists yet.
    family: BTreeSet<(Uuid, Uuid)>,
    /// Lifetimes still running, by their end on the server's clock.
    expiries: BTreeSet<(Micros, Uuid)>,
    touched: BTreeSet<Uuid>,
    load: u32,
    server_time: Micros,
    reported_full: bool,
}

struct Held {
    entity: Arc<Entity>,
    /// The load that last sent it.
    load: u32,
    life: Life,
}

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Running,
    /// Kept, out of sight, in case an edit extends it.
    Ended,
    /// The server sent it after its end, so the server still has it: it is listed but not drawn.
    Overdue,
}

/// Why an entity has no place in the world.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unplaced {
    #[error("it no longer exists")]
    Gone,
    #[error("the server sent only part of it, or of its parent")]
    Partial,
    #[error("its parent {} is not in the world", .0.braced())]
    NoParent(Uuid),
    #[error("its parents form a loop, or a chain of more than {MAX_PARENT_CHAIN}")]
    EndlessChain,
    #[error("its position or size is not a usable number")]
    Nowhere,
}

impl World {
    pub fn begin_load(&mut self) {
        self.load += 1;
    }

    /// Erases what the server did not send again: it was deleted while we were away.
    pub fn finish_load(&mut self) {
        let stale = self
            .entities
            .iter()
            .filter(|(_, held)| held.load != self.load);
        for id in Vec::from_iter(stale.map(|(id, _)| *id)) {
            self.apply(Change::Erase(id));
        }
    }

    pub fn apply(&mut self, change: Change) {
        let (id, after) = match change {
            Change::Add(entity) => (entity.id, Some(entity)),
            Change::Erase(id) => (id, None),
            Change::Edit(edit) => {
                let Some(held) = self.entities.get(&edit.id) else {
                    return;
                };
                let mut entity = Entity::clone(&held.entity);
                entity.apply(edit);
                (entity.id, Some(entity))
            }
        };
        if let Some(held) = self
            .entities
            .get_mut(&id)
            .filter(|held| Some(&*held.entity) == after.as_ref())
        {
            held.load = self.load;
            return;
        }
        let before = self.remove(id);
        let placing = |entity: &Entity| {
            (
                entity.parent(),
                entity.local_pose(),
                entity.partial,
                entity.expiry(),
            )
        };
        if before.as_deref().map(placing) == after.as_ref().map(placing) {
            self.touched.insert(id);
        } else {
            self.touch_with_descendants(id);
        }
        if let Some(entity) = after {
            self.insert(entity);
        }
    }

    fn remove(&mut self, id: Uuid) -> Option<Arc<Entity>> {
        let entity = self.entities.remove(&id)?.entity;
        if let Some(parent) = entity.parent() {
            self.family.remove(&(parent, id));
        }
        if let Some(expiry) = entity.expiry() {
            self.expiries.remove(&(expiry, id));
        }
        Some(entity)
    }

    fn insert(&mut self, entity: Entity) {
        if self.entities.len() >= MAX_ENTITIES {
            if !std::mem::replace(&mut self.reported_full, true) {
                tracing::warn!(
                    "the world has more than {MAX_ENTITIES} entities; the rest are left out"
                );
            }
            return;
        }
        self.family
            .extend(entity.parent().map(|parent| (parent, entity.id)));
        let running = entity.expiry().filter(|expiry| *expiry > self.server_time);
        self.expiries
            .extend(running.map(|expiry| (expiry, entity.id)));
        let life = if running == entity.expiry() {
            Life::Running
        } else {
            Life::Overdue
        };
        self.entities.insert(
            entity.id,
            Held {
                entity: Arc::new(entity),
                load: self.load,
                life,
            },
        );
    }

    fn touch_with_descendants(&mut self, id: Uuid) {
        let mut generation = vec![id];
        for _ in 0..=MAX_PARENT_CHAIN + 1 {
            self.touched.extend(&generation);
            // Each entity has one parent, so any loop passes through the first.
            generation = generation
                .iter()
                .flat_map(|parent| self.children(*parent))
                .filter(|child| *child != id)
                .collect();
            if generation.is_empty() {
                break;
            }
        }
    }

    /// Ends the lifetimes that have run out.
    pub fn advance(&mut self, server_time: Micros) {
        self.server_time = server_time;
        while let Some((_, id)) = self
            .expiries
            .first()
            .copied()
            .filter(|(expiry, _)| *expiry <= server_time)
        {
            self.expiries.pop_first();
            self.entities
                .entry(id)
                .and_modify(|held| held.life = Life::Ended);
            self.touch_with_descendants(id);
        }
    }

    /// The next entity that was added, changed, moved or erased since it was last given.
    pub fn next_touched(&mut self) -> Option<Uuid> {
        self.touched.pop_first()
    }

    pub fn has_touched(&self) -> bool {
        !self.touched.is_empty()
    }

    pub fn get(&self, id: Uuid) -> Option<&Arc<Entity>> {
        self.entities
            .get(&id)
            .filter(|held| held.life == Life::Running)
            .map(|held| &held.entity)
    }

    pub fn children(&self, parent: Uuid) -> impl Iterator<Item = Uuid> {
        self.family
            .range((parent, Uuid::nil())..=(parent, Uuid::max()))
            .map(|(_, child)| *child)
    }

    pub fn entities(&self) -> impl Iterator<Item = &Entity> {
        self.entities
            .values()
            .filter(|held| held.life != Life::Ended)
            .map(|held| &*held.entity)
    }

    /// How many entities are held, in constant time, for progress.
    pub fn held(&self) -> usize {
        self.entities.len()
    }

    /// The registration point and rotation in world space.
    pub fn pose(&self, id: Uuid) -> Result<Pose, Unplaced> {
        let mut entity = self.get(id).ok_or(Unplaced::Gone)?;
        if !entity
            .vec3(crate::entity::prop::DIMENSIONS)
            .abs()
            .cmple(glam::Vec3::splat(MAX_COORDINATE as f32))
            .all()
        {
            return Err(Unplaced::Nowhere);
        }
        let mut pose = Pose::default();
        for _ in 0..=MAX_PARENT_CHAIN {
            if entity.partial {
                return Err(Unplaced::Partial);
            }
            pose = entity.local_pose() * pose;
            entity = match entity.parent() {
                Some(parent) if !self.entities.contains_key(&parent) => {
                    return Err(Unplaced::NoParent(parent));
                }
                Some(parent) => self.get(parent).ok_or(Unplaced::Gone)?,
                None if pose
                    .position
                    .to_array()
                    .iter()
                    .all(|axis| axis.abs() <= MAX_COORDINATE) =>
                {
                    return Ok(pose);
                }
                None => return Err(Unplaced::Nowhere),
            };
        }
        Err(Unplaced::EndlessChain)
    }
}
