//! The entities of one world: who is whose child, where each stands, and which have changed.

pub mod approach;
pub mod file;
mod journal;
pub mod motion;
mod own;
pub mod people;
pub mod shape;
#[cfg(test)]
mod tests;
pub mod zones;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use uuid::Uuid;

pub use self::journal::{Role, Watcher};
use self::{journal::Journal, motion::Motion, own::OwnEdits, people::Person};
use crate::{
    base::{
        clock::Micros,
        pose::{Pose, is_in_range},
    },
    entity::{Change, Entity, Host, MAX_ENTITIES, MOTION, UNSEEN, prop},
};

const MAX_PARENT_CHAIN: usize = 64;

#[derive(Default)]
pub struct World {
    entities: HashMap<Uuid, Held>,
    /// (parent, child), whether or not the parent exists yet.
    family: BTreeSet<(Uuid, Uuid)>,
    /// Lifetimes still running, by their end on the server's clock.
    expiries: BTreeSet<(Micros, Uuid)>,
    journal: Journal,
    own: OwnEdits,
    people: BTreeMap<Uuid, Person>,
    touched: BTreeSet<Uuid>,
    /// Entities whose pose has changed and nothing else, perhaps more than once each.
    moved: Vec<Uuid>,
    pub motion: Motion,
    /// Where each joint of a model is, relative to its entity.
    joints: HashMap<Uuid, Vec<Pose>>,
    load: u32,
    server_time: Micros,
    reported_full: bool,
}

struct Held {
    entity: Arc<Entity>,
    /// The load that last sent it.
    load: u32,
    life: Life,
    /// Where motion has taken it from the pose that it was sent with.
    moved_to: Option<Pose>,
    /// Kept here, so that placing a mover need not read its properties.
    parent: Option<Uuid>,
    flaw: Option<Unplaced>,
}

impl Held {
    fn local_pose(&self) -> Pose {
        self.moved_to.unwrap_or_else(|| self.entity.local_pose())
    }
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
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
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
            .filter(|(_, held)| held.load != self.load && held.entity.host == Host::Domain);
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
        self.journal.note(id);
        let before = self.remove(id);
        let Some(entity) = after else {
            self.forget_motion(id);
            self.joints.remove(&id);
            self.carry(id, false);
            return self.touch_with_descendants(id);
        };
        let Some(before) = before else {
            self.reconcile(&entity);
            self.touch_with_descendants(id);
            return self.insert(entity, None);
        };
        let keeps_course = MOTION
            .iter()
            .all(|prop| before.entity.get(*prop) == entity.get(*prop));
        let standing = |entity: &Entity| {
            (
                entity.parent(),
                entity.parent_joint(),
                entity.partial,
                entity.expiry(),
            )
        };
        let is_played = self.is_played(&entity, before.local_pose(), keeps_course);
        let stays_put = is_played && standing(&before.entity) == standing(&entity);
        if !stays_put {
            self.touch_with_descendants(id);
        } else if keeps_course
            || !entity.differs_only_in(&before.entity, |prop| UNSEEN.contains(prop))
        {
            self.touched.insert(id);
        }
        let moved_to = match keeps_course {
            true => before.moved_to.filter(|_| is_played),
            false => stays_put.then(|| before.local_pose()),
        };
        self.insert(entity, moved_to);
    }

    fn remove(&mut self, id: Uuid) -> Option<Held> {
        let held = self.entities.remove(&id)?;
        let entity = &held.entity;
        self.journal.strike_roles(entity);
        if let Some(parent) = entity.parent() {
            self.family.remove(&(parent, id));
        }
        if let Some(expiry) = entity.expiry() {
            self.expiries.remove(&(expiry, id));
        }
        Some(held)
    }

    fn insert(&mut self, entity: Entity, moved_to: Option<Pose>) {
        if self.entities.len() >= MAX_ENTITIES {
            if !std::mem::replace(&mut self.reported_full, true) {
                tracing::warn!(
                    "the world has more than {MAX_ENTITIES} entities; the rest are left out"
                );
            }
            return self.forget_motion(entity.id);
        }
        self.family
            .extend(entity.parent().map(|parent| (parent, entity.id)));
        self.journal.enter_roles(&entity);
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
                parent: entity.parent(),
                flaw: match is_in_range(entity.vec3(prop::DIMENSIONS).into()) {
                    _ if entity.partial => Some(Unplaced::Partial),
                    false => Some(Unplaced::Nowhere),
                    true => None,
                },
                entity: Arc::new(entity),
                load: self.load,
                life,
                moved_to,
            },
        );
    }

    fn touch_with_descendants(&mut self, id: Uuid) {
        for id in [id].into_iter().chain(self.descendants(id)) {
            self.touched.insert(id);
            self.journal.note(id);
        }
    }

    fn note_moved(&mut self, id: Uuid) {
        for id in [id].into_iter().chain(self.descendants(id)) {
            self.moved.push(id);
            self.journal.note(id);
        }
    }

    pub fn descendants(&self, id: Uuid) -> Vec<Uuid> {
        // Each entity has one parent, so any loop passes through the first.
        let children = |parent| self.children(parent).filter(move |child| *child != id);
        let (mut found, mut visited) = (Vec::from_iter(children(id)), 0);
        for _ in 0..=MAX_PARENT_CHAIN {
            let generation = visited..found.len();
            if generation.is_empty() {
                break;
            }
            visited = generation.end;
            for index in generation {
                found.extend(children(found[index]));
            }
        }
        found
    }

    /// Tells where a model's joints are, which moves the entities that hang on them.
    pub fn set_joints(&mut self, id: Uuid, joints: Vec<Pose>) {
        let moved = self.set_joints_quietly(id, joints);
        self.moved.extend(moved);
    }

    /// The same, but gives what has moved in place of noting it.
    pub fn set_joints_quietly(&mut self, id: Uuid, joints: Vec<Pose>) -> Vec<Uuid> {
        if self.joints.get(&id) == Some(&joints) {
            return Vec::new();
        }
        self.joints.insert(id, joints);
        let with_descendants = |child| [child].into_iter().chain(self.descendants(child));
        self.children_on_joints(id)
            .flat_map(with_descendants)
            .collect()
    }

    pub fn children_on_joints(&self, id: Uuid) -> impl Iterator<Item = Uuid> {
        self.children(id).filter(|child| {
            self.get(*child)
                .is_some_and(|child| child.parent_joint().is_some())
        })
    }

    /// The entities that motion has moved since the last call.
    pub fn take_moved(&mut self) -> Vec<Uuid> {
        std::mem::take(&mut self.moved)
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

    fn living(&self, id: Uuid) -> Option<&Held> {
        self.entities
            .get(&id)
            .filter(|held| held.life == Life::Running)
    }

    pub fn get(&self, id: Uuid) -> Option<&Arc<Entity>> {
        self.living(id).map(|held| &held.entity)
    }

    pub fn children(&self, parent: Uuid) -> impl Iterator<Item = Uuid> {
        self.family
            .range((parent, Uuid::nil())..=(parent, Uuid::max()))
            .map(|(_, child)| *child)
    }

    /// The domain's own.
    pub fn domain_entities(&self) -> impl Iterator<Item = &Entity> {
        self.entities
            .values()
            .filter(|held| held.life != Life::Ended && held.entity.host == Host::Domain)
            .map(|held| &*held.entity)
    }

    /// Whoever keeps them.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Entity>> {
        self.entities
            .values()
            .filter(|held| held.life == Life::Running)
            .map(|held| &held.entity)
    }

    pub fn server_time(&self) -> Micros {
        self.server_time
    }

    /// The frame that its position and rotation are relative to.
    pub fn parent_pose(&self, entity: &Entity) -> Pose {
        let Some(parent) = entity.parent() else {
            return Pose::default();
        };
        let joint = entity
            .parent_joint()
            .and_then(|joint| self.joints.get(&parent)?.get(joint));
        self.pose(parent).unwrap_or_default() * joint.copied().unwrap_or_default()
    }

    /// How many entities are held, in constant time, for progress.
    pub fn len(&self) -> usize {
        self.entities.len()
    }

    /// The registration point and rotation in world space.
    pub fn pose(&self, id: Uuid) -> Result<Pose, Unplaced> {
        let mut held = self.living(id).ok_or(Unplaced::Gone)?;
        held.flaw.map_or(Ok(()), Err)?;
        let mut pose = Pose::default();
        for _ in 0..=MAX_PARENT_CHAIN {
            if held.flaw == Some(Unplaced::Partial) {
                return Err(Unplaced::Partial);
            }
            pose = held.local_pose() * pose;
            let Some(parent) = held.parent else {
                return is_in_range(pose.position)
                    .then_some(pose)
                    .ok_or(Unplaced::Nowhere);
            };
            // As in Overte, a joint that is not there stands for the parent itself.
            let joint = held.entity.parent_joint();
            if let Some(joint) = joint.and_then(|joint| self.joints.get(&parent)?.get(joint)) {
                pose = *joint * pose;
            }
            if !self.entities.contains_key(&parent) {
                return Err(Unplaced::NoParent(parent));
            }
            held = self.living(parent).ok_or(Unplaced::Gone)?;
        }
        Err(Unplaced::EndlessChain)
    }
}
