//! The entities of one world: who is whose child, where each stands, and what has changed.

pub mod approach;
pub mod billboard;
pub mod build;
pub mod changes;
pub mod edits;
pub mod file;
pub mod index;
pub mod joints;
pub mod mirror;
pub mod motion;
pub mod people;
pub mod ray;
pub mod roles;
pub mod shape;
#[cfg(test)]
mod tests;
pub mod zones;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use anyhow::Result;
use glam::DVec3;
use url::Url;
use uuid::Uuid;

use self::{
    changes::EntityChange,
    index::{Bounds, SpatialIndex},
    joints::Joints,
    motion::Motion,
    people::Person,
    roles::{Role, Roles},
    zones::Zones,
};
pub use crate::model::ModelSource;
use crate::{
    base::{
        clock::Micros,
        pose::{Pose, is_in_range},
    },
    entity::{
        Aspects, Change, Entity, Host, Kind, MAX_ENTITIES, MOTION, Received, SELF_ID,
        people::Visitor, pose_values, prop,
    },
};

const MAX_PARENT_CHAIN: usize = 64;
/// A mover is indexed again once it has gone this many metres.
const MOVER_RANGE: f64 = 0.5;

#[derive(Default)]
pub struct World {
    entities: HashMap<Uuid, Entry>,
    /// (parent, child), whether or not the parent exists yet.
    family: BTreeSet<(Uuid, Uuid)>,
    /// Lifetimes still running, by their end on the server's clock.
    expiries: BTreeSet<(Micros, Uuid)>,
    roles: Roles,
    people: BTreeMap<Uuid, Person>,
    pub motion: Motion,
    joints: Joints,
    zones: Zones,
    index: SpatialIndex,
    /// Since they were last taken. An entity may be in here more than once.
    changes: Vec<EntityChange>,
    /// How many of the changes the index and the zones know of.
    indexed: usize,
    load: u32,
    server_time: Micros,
    reported_full: bool,
}

struct Entry {
    entity: Arc<Entity>,
    /// The number of the load that last sent this entity.
    load: u32,
    life: Life,
    /// Where motion has taken the entity from the pose that it was sent with.
    moved_to: Option<Pose>,
    /// Kept here, so that placing a mover need not read its properties.
    parent: Option<Uuid>,
    kind: Kind,
    flaw: Option<Unplaced>,
    /// The index holds this mover however it turns, anywhere near this position.
    indexed_near: Option<DVec3>,
}

impl Entry {
    fn local_pose(&self) -> Pose {
        self.moved_to.unwrap_or_else(|| self.entity.local_pose())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Running,
    /// Kept, out of sight, in case an edit extends it.
    Ended,
    /// The server sent the entity after its end, so the server still has it: it is listed but not drawn.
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
            .filter(|(_, entry)| entry.load != self.load && entry.entity.host == Host::Domain);
        for id in Vec::from_iter(stale.map(|(id, _)| *id)) {
            self.apply(Change::Erase(id));
        }
    }

    pub fn apply(&mut self, change: Change) {
        let (id, after) = match change {
            Change::Add(entity) => (entity.id, Some(entity)),
            Change::Erase(id) => (id, None),
            Change::Edit(edit) => {
                let Some(entry) = self.entities.get(&edit.id) else {
                    return;
                };
                let mut entity = Entity::clone(&entry.entity);
                entity.apply(edit);
                (entity.id, Some(entity))
            }
        };
        if let Some(entry) = self
            .entities
            .get_mut(&id)
            .filter(|entry| Some(&*entry.entity) == after.as_ref())
        {
            entry.load = self.load;
            return;
        }
        let before = self.remove(id);
        let joint_parent = before
            .as_ref()
            .and_then(|before| before.entity.parent_joint().and(before.parent));
        match (before, after) {
            (Some(before), Some(after)) => self.replace(&before, after),
            (None, Some(entity)) => {
                self.reconcile(&entity);
                self.joints.note(&entity, Aspects::all());
                self.note_with_descendants(id, Aspects::all());
                self.insert(entity, None);
            }
            (Some(_), None) => {
                self.motion.forget(id);
                self.joints.forget(id);
                self.zones.forget(id);
                self.note_with_descendants(id, Aspects::all());
            }
            (None, None) => {}
        }
        if let Some(parent) = joint_parent {
            self.release_unused_joints(parent);
        }
    }

    fn replace(&mut self, before: &Entry, entity: Entity) {
        let id = entity.id;
        let aspects = Aspects::between(&before.entity, &entity);
        let keeps_course = MOTION
            .iter()
            .all(|prop| before.entity.get(*prop) == entity.get(*prop));
        let anchor = |entity: &Entity| (entity.parent(), entity.parent_joint());
        let is_played = self.is_played(&entity, before.local_pose(), keeps_course);
        let stays_put = is_played && anchor(&before.entity) == anchor(&entity);
        let moved_to = match (keeps_course, is_played, stays_put) {
            (true, true, _) => before.moved_to,
            (false, _, true) => Some(before.local_pose()),
            _ => None,
        };
        self.joints.note(&entity, aspects);
        self.insert(entity, moved_to);

        if aspects.contains(Aspects::EXISTENCE)
            || (before.life == Life::Running) != self.living(id).is_some()
        {
            return self.note_with_descendants(id, Aspects::all());
        }
        if !stays_put {
            self.note_with_descendants(id, Aspects::POSE);
        }
        if !aspects.is_empty() {
            // A new course that motion plays changes the pose only as it is played.
            self.note(id, (aspects - Aspects::POSE) | Aspects::DATA);
        }
    }

    fn remove(&mut self, id: Uuid) -> Option<Entry> {
        let entry = self.entities.remove(&id)?;
        let entity = &entry.entity;
        self.roles.remove(entity);
        if let Some(parent) = entity.parent() {
            self.family.remove(&(parent, id));
        }
        if let Some(expiry) = entity.expiry() {
            self.expiries.remove(&(expiry, id));
        }
        Some(entry)
    }

    fn insert(&mut self, entity: Entity, moved_to: Option<Pose>) {
        if self.entities.len() >= MAX_ENTITIES {
            if !std::mem::replace(&mut self.reported_full, true) {
                tracing::warn!(
                    "the world has more than {MAX_ENTITIES} entities; the rest are left out"
                );
            }
            self.joints.forget(entity.id);
            return self.motion.forget(entity.id);
        }
        self.family
            .extend(entity.parent().map(|parent| (parent, entity.id)));
        self.roles.insert(&entity);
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
            Entry {
                parent: entity.parent(),
                kind: entity.kind,
                indexed_near: None,
                flaw: match is_in_range(entity.vec3(prop::DIMENSIONS).into()) {
                    _ if entity.received == Received::PartWithoutPlace => Some(Unplaced::Partial),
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

    fn note(&mut self, id: Uuid, aspects: Aspects) {
        self.changes.push((id, aspects));
    }

    fn note_with_descendants(&mut self, id: Uuid, aspects: Aspects) {
        self.note(id, aspects);
        for id in self.descendants(id) {
            self.note(id, aspects);
        }
    }

    /// What has changed since the last call. Whoever runs the world calls this on every frame.
    pub fn take_changes(&mut self) -> Vec<EntityChange> {
        self.update_index();
        self.indexed = 0;
        std::mem::take(&mut self.changes)
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// Makes `index` true of the changes that have not been taken yet.
    pub fn update_index(&mut self) {
        while let Some(&(id, aspects)) = self.changes.get(self.indexed) {
            self.indexed += 1;
            if self.kind(id) == Some(Kind::Zone) {
                self.zones
                    .note(&self.entities[&id].entity, aspects, self.server_time);
            }
            if aspects.intersects(Aspects::POSE | Aspects::GEOMETRY) {
                self.reindex(id);
            }
        }
    }

    fn reindex(&mut self, id: Uuid) {
        let pose = self.pose(id);
        let Some(entry) = self.entities.get_mut(&id) else {
            return self.index.remove(id);
        };
        let Ok(pose) = pose else {
            entry.indexed_near = None;
            return self.index.remove(id);
        };
        if entry.moved_to.is_none() {
            self.index.insert(id, Bounds::of(&entry.entity, pose));
        } else if entry
            .indexed_near
            .is_none_or(|near| near.distance(pose.position) > MOVER_RANGE)
        {
            entry.indexed_near = Some(pose.position);
            self.index.insert(
                id,
                Bounds::turning(&entry.entity, pose.position, MOVER_RANGE),
            );
        }
    }

    /// Cheaper than `get`, for what is asked of every mover on every frame.
    pub fn kind(&self, id: Uuid) -> Option<Kind> {
        self.entities.get(&id).map(|entry| entry.kind)
    }

    pub fn index(&self) -> &SpatialIndex {
        &self.index
    }

    /// The entities whose boxes come within `radius` of a point, each with that distance.
    pub fn near(&self, point: DVec3, radius: f64) -> impl Iterator<Item = (&Arc<Entity>, f64)> {
        self.index
            .overlapping(Bounds::cube(point, radius))
            .filter_map(move |id| {
                let (entity, pose) = self.placed(id)?;
                let distance = Bounds::of(entity, pose).distance_to(Bounds::cube(point, 0.0));
                (distance <= radius).then_some((entity, distance))
            })
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Arc<Entity>> {
        self.roles.with(role).filter_map(|id| self.get(id))
    }

    /// Keeps a stand-in for the visitor, at their hips, which entities can hang from.
    pub fn place_visitor(&mut self, visitor: &Visitor) {
        // A world file may have given this ID to an entity of its own.
        if self
            .get(SELF_ID)
            .is_some_and(|entity| entity.host != Host::Local)
        {
            return;
        }
        let hips = Pose {
            position: visitor.hips(),
            ..visitor.feet
        };
        let mut stand_in = Entity::new(SELF_ID, Kind::Empty).with(pose_values(hips));
        stand_in.host = Host::Local;
        self.apply(Change::Add(stand_in));
        self.joints.place_visitor(visitor.pseudo_joints(hips));
    }

    /// Has everything that these files are for made again, since they have loaded after failing.
    pub fn reload(&mut self, urls: &[Url]) {
        let names_one = |entity: &Entity| {
            let texts = [
                prop::MODEL_URL,
                prop::COMPOUND_SHAPE_URL,
                prop::ANIMATION_URL,
                prop::SOUND_URL,
            ]
            .map(|prop| entity.text(prop).trim());
            texts.iter().any(|text| {
                !text.is_empty() && Url::parse(text).is_ok_and(|url| urls.contains(&url))
            })
        };
        for entity in Vec::from_iter(self.iter().filter(|entity| names_one(entity)).cloned()) {
            self.joints.note(&entity, Aspects::GEOMETRY);
            self.zones.forget(entity.id);
            self.note(entity.id, Aspects::all());
        }
    }

    /// The time, on the server's clock, since which joints or a zone's shape have waited for a model.
    pub fn waiting_since(&self) -> Option<Micros> {
        self.joints
            .waiting_since()
            .into_iter()
            .chain(self.zones.waiting_since())
            .min()
    }

    /// An entity's own ID, then its parent's, and so on up.
    pub fn lineage(&self, id: Uuid) -> impl Iterator<Item = Uuid> {
        std::iter::successors(Some(id), |id| self.entities.get(id)?.parent)
            .take(MAX_PARENT_CHAIN + 1)
    }

    pub fn descendants(&self, id: Uuid) -> Vec<Uuid> {
        // Each entity has one parent, so any loop passes through the first.
        let children = |parent| self.children(parent).filter(move |child| *child != id);
        let mut found = Vec::from_iter(children(id));
        let mut visited = 0;
        for _ in 0..=MAX_PARENT_CHAIN {
            let level = visited..found.len();
            if level.is_empty() {
                break;
            }
            visited = level.end;
            for index in level {
                found.extend(children(found[index]));
            }
        }
        found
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
                .and_modify(|entry| entry.life = Life::Ended);
            self.note_with_descendants(id, Aspects::all());
        }
    }

    fn living(&self, id: Uuid) -> Option<&Entry> {
        self.entities
            .get(&id)
            .filter(|entry| entry.life == Life::Running)
    }

    pub fn get(&self, id: Uuid) -> Option<&Arc<Entity>> {
        self.living(id).map(|entry| &entry.entity)
    }

    /// An entity that has a place, with its pose in the world.
    pub fn placed(&self, id: Uuid) -> Option<(&Arc<Entity>, Pose)> {
        Some((self.get(id)?, self.pose(id).ok()?))
    }

    /// As `placed`, with the pose that this eye sees.
    pub fn seen_from(&self, id: Uuid, eye: DVec3) -> Option<(&Arc<Entity>, Pose)> {
        let (entity, pose) = self.placed(id)?;
        Some((entity, billboard::pose_for(entity, pose, eye)))
    }

    /// The entities that a ray may meet. The index does not know how a billboard has turned.
    pub fn along(&self, origin: DVec3, direction: DVec3) -> impl Iterator<Item = Uuid> {
        let indexed = self.index().along(origin, direction);
        indexed.chain(self.roles.with(Role::Billboard))
    }

    pub fn children(&self, parent: Uuid) -> impl Iterator<Item = Uuid> {
        self.family
            .range((parent, Uuid::nil())..=(parent, Uuid::max()))
            .map(|(_, child)| *child)
    }

    /// The entities that the domain, or the world file, keeps.
    pub fn domain_entities(&self) -> impl Iterator<Item = &Entity> {
        self.entities
            .values()
            .filter(|entry| entry.life != Life::Ended && entry.entity.host == Host::Domain)
            .map(|entry| &*entry.entity)
    }

    /// Every living entity, with people, what they wear, and those that only this client has.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Entity>> {
        self.entities
            .values()
            .filter(|entry| entry.life == Life::Running)
            .map(|entry| &entry.entity)
    }

    pub fn server_time(&self) -> Micros {
        self.server_time
    }

    /// The frame that an entity's position and rotation are relative to.
    pub fn parent_pose(&self, entity: &Entity) -> Pose {
        let Some(parent) = entity.parent() else {
            return Pose::default();
        };
        let joint = entity
            .parent_joint()
            .and_then(|joint| self.joints.anchor(parent, joint));
        self.pose(parent).unwrap_or_default() * joint.unwrap_or_default()
    }

    /// How many entities are held, in constant time, for progress.
    #[allow(clippy::len_without_is_empty, reason = "nothing asks")]
    pub fn len(&self) -> usize {
        self.entities.len()
    }

    /// The registration point and rotation in world space.
    pub fn pose(&self, id: Uuid) -> Result<Pose, Unplaced> {
        let mut entry = self.living(id).ok_or(Unplaced::Gone)?;
        entry.flaw.map_or(Ok(()), Err)?;
        let mut pose = Pose::default();
        for _ in 0..=MAX_PARENT_CHAIN {
            if entry.flaw == Some(Unplaced::Partial) {
                return Err(Unplaced::Partial);
            }
            pose = entry.local_pose() * pose;
            let Some(parent) = entry.parent else {
                return is_in_range(pose.position)
                    .then_some(pose)
                    .ok_or(Unplaced::Nowhere);
            };
            // As in Overte, a joint that is not there stands for the parent itself.
            let joint = entry.entity.parent_joint();
            if let Some(joint) = joint.and_then(|joint| self.joints.anchor(parent, joint)) {
                pose = joint * pose;
            }
            if !self.entities.contains_key(&parent) {
                return Err(Unplaced::NoParent(parent));
            }
            entry = self.living(parent).ok_or(Unplaced::Gone)?;
        }
        Err(Unplaced::EndlessChain)
    }
}
