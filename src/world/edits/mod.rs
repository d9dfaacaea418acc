//! Every change that this client makes to the world: checked, shown at once, sent, and undone if the
//! server does not take it.

mod log;
mod pending;
pub mod rules;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet, VecDeque};

use anyhow::Result;
use uuid::Uuid;

use self::{
    log::RefusalLog,
    pending::{PendingEntity, Rollback},
    rules::{EditError, editable, permitted},
};
use super::World;
use crate::{
    base::clock::{MILLISECOND, Micros},
    entity::{
        Change, Edit, Entity, Host, MOTION, Movement, Prop, SELF_ID, Value, feed::Admission,
        pose_values, prop,
    },
};

const MAX_UNSENT: usize = 4096;
/// The parts of one large edit are stamped a microsecond apart, and the next edit must be later than all of them.
const STAMP_STEP: Micros = 16;
const EXPIRY_INTERVAL: Micros = 250 * MILLISECOND;

#[derive(Default)]
pub struct Edits {
    /// `None` in a world file, where every change is final.
    admission: Option<Admission>,
    pending: BTreeMap<Uuid, PendingEntity>,
    /// The domain's entities that we added.
    added: HashSet<Uuid>,
    unsent: VecDeque<Change>,
    /// Our own clock, as of `advance`.
    now: Micros,
    next_expiry: Micros,
    log: RefusalLog,
}

impl Edits {
    pub fn admit(&mut self, admission: Admission) {
        self.admission = Some(admission);
    }

    pub fn admission(&self) -> Option<Admission> {
        self.admission
    }

    /// Whether a server has the last word on this entity.
    pub fn is_shared(&self, entity: &Entity) -> bool {
        self.admission.is_some() && entity.host == Host::Domain
    }

    pub fn submit(&mut self, world: &mut World, change: Change) -> Result<(), EditError> {
        let id = change.id();
        self.make(world, change)
            .inspect_err(|error| self.log.not_made(id, error))
    }

    fn make(&mut self, world: &mut World, change: Change) -> Result<(), EditError> {
        let change = permitted(world, self.admission, change)?;
        let is_shared = match &change {
            Change::Add(entity) => self.is_shared(entity),
            _ => self.is_shared(editable(world, change.id())?),
        };
        if is_shared && self.unsent.len() >= MAX_UNSENT {
            return Err(EditError::Busy);
        }
        match change {
            Change::Add(entity) => self.add(world, entity),
            Change::Edit(edit) => {
                let edit = self.show(world, edit.id, edit.values)?;
                if is_shared {
                    self.send(world, Change::Edit(edit));
                }
            }
            Change::Erase(id) if is_shared => self.erase_shared(world, id),
            Change::Erase(id) => self.discard(world, id),
        }
        Ok(())
    }

    fn add(&mut self, world: &mut World, entity: Entity) {
        if self.is_shared(&entity) {
            self.pending
                .insert(entity.id, PendingEntity::added(self.now));
            self.added.insert(entity.id);
            self.send(world, Change::Add(entity.clone()));
        }
        world.apply(Change::Add(entity));
    }

    /// Gives the edit as the server is to get it.
    fn show(
        &mut self,
        world: &mut World,
        id: Uuid,
        mut values: Vec<(Prop, Value)>,
    ) -> Result<Edit, EditError> {
        let entity = editable(world, id)?;
        // A new course begins where the old one has led.
        if values.iter().any(|(prop, _)| MOTION.contains(prop))
            && let Some(reached) = world.entities[&id].moved_to
        {
            for (prop, value) in pose_values(reached) {
                if values.iter().all(|(given, _)| *given != prop) {
                    values.push((prop, value));
                }
            }
        }
        let edit = entity.edit(
            values,
            world
                .server_time()
                .max(entity.last_edited.saturating_add(STAMP_STEP)),
        );
        // A bid for ownership is not shown, or it would hide a rival's claim.
        let mut shown = edit.clone();
        shown
            .values
            .retain(|(prop, _)| *prop != prop::SIMULATION_OWNER);
        if self.is_shared(entity) {
            self.pending
                .entry(id)
                .or_insert_with(|| PendingEntity::of(entity))
                .edit(&shown, self.now);
        }
        world.apply(Change::Edit(shown));
        Ok(edit)
    }

    /// As in Overte, what the domain had before stays until the server has erased it.
    fn erase_shared(&mut self, world: &mut World, id: Uuid) {
        self.send(world, Change::Erase(id));
        if self.added.contains(&id)
            && let Some(entity) = world.get(id)
        {
            self.pending
                .entry(id)
                .or_insert_with(|| PendingEntity::of(entity))
                .erase(self.now);
            self.discard(world, id);
            world.apply(Change::Erase(id));
        }
    }

    /// Erases an entity and its descendants here, locked or not, but none that a server still has.
    pub fn discard(&mut self, world: &mut World, id: Uuid) {
        for id in world.descendants(id).into_iter().chain([id]) {
            if world.get(id).is_none_or(|entity| !self.is_shared(entity)) {
                world.apply(Change::Erase(id));
            }
        }
    }

    fn send(&mut self, world: &World, mut change: Change) {
        if let Change::Edit(edit) = &mut change {
            edit.values.extend(query_cube(world, edit));
        }
        if let Some(admission) = self.admission {
            change.rename_parent(SELF_ID, admission.id);
        }
        self.unsent.push_back(change);
    }

    /// The next change for the server.
    pub fn take_unsent(&mut self) -> Option<Change> {
        self.unsent.pop_front()
    }

    /// The entities whose changes have been undone since the last call, each with the cause.
    pub fn take_undone(&mut self) -> Vec<(Uuid, String)> {
        std::mem::take(&mut self.log.undone)
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// From now on the entity goes only where `preview` and `submit` put it, whatever the server says.
    pub fn carry(&mut self, world: &mut World, id: Uuid) -> Result<(), EditError> {
        self.may_carry(world, id)?;
        world.set_carried(id, true);
        Ok(())
    }

    /// In a world file, a lock does not stop an entity from falling.
    pub fn may_carry(&self, world: &World, id: Uuid) -> Result<(), EditError> {
        match editable(world, id)? {
            entity if entity.flag(prop::LOCKED) && self.is_shared(entity) => Err(EditError::Locked),
            _ => Ok(()),
        }
    }

    /// Shows where a carried entity is on this frame, without telling the server.
    pub fn preview(
        &mut self,
        world: &mut World,
        id: Uuid,
        values: Vec<(Prop, Value)>,
    ) -> Result<(), EditError> {
        self.show(world, id, values).map(drop)
    }

    pub fn release(&mut self, world: &mut World, id: Uuid) {
        world.set_carried(id, false);
    }

    /// Takes one change from the server, or from the world file.
    pub fn receive(&mut self, world: &mut World, mut change: Change) {
        let id = change.id();
        let host = world.get(id).map_or(Host::Domain, |entity| entity.host);
        if host == Host::Person || host != Host::Domain && matches!(change, Change::Erase(_)) {
            return;
        }
        if let Some(admission) = self.admission {
            change.rename_parent(admission.id, SELF_ID);
        }
        if let Change::Erase(_) = change {
            self.added.remove(&id);
        }
        let Some(mut pending) = self.pending.remove(&id) else {
            return world.apply(change);
        };
        let awaits_parts = matches!(&change, Change::Edit(edit) if edit.awaits_parts);
        let entity = match (change, pending.confirmed()) {
            (Change::Add(entity), _) => entity,
            (Change::Edit(edit), Some(confirmed)) => {
                let mut entity = confirmed.clone();
                entity.apply(edit);
                entity
            }
            (Change::Edit(_), None) => {
                self.pending.insert(id, pending);
                return;
            }
            // A server refuses an add by erasing it.
            (erase @ Change::Erase(_), _) => {
                if pending.is_unconfirmed_add() {
                    self.log.undone(id, &Rollback::Add, "refused");
                    self.discard(world, id);
                }
                return world.apply(erase);
            }
        };
        // One part of a record answers nothing: our value may be in the next.
        let is_kept = |prop| awaits_parts || is_ours_to_say(world, id, prop);
        if let Some(rollback) = pending.confirm(entity, is_kept) {
            self.log.undone(id, &rollback, "refused");
        }
        self.show_sum(world, id, pending);
    }

    /// Takes one sample of motion from the server, unless it is of a movement that we made ourselves.
    pub fn receive_movement(&self, world: &mut World, movement: &Movement) {
        let id = movement.state.id;
        let ours = self
            .pending
            .get(&id)
            .and_then(|pending| pending.stamp_of(prop::POSITION));
        let is_echo =
            matches!((ours, movement.stamp), (Some(ours), Some(theirs)) if ours >= theirs);
        if !is_echo && !world.is_carried(id) {
            world.follow(movement);
        }
    }

    /// Undoes what the server has not answered in time.
    pub fn advance(&mut self, world: &mut World, now: Micros) {
        self.now = now;
        if now < self.next_expiry {
            return;
        }
        self.next_expiry = now + EXPIRY_INTERVAL;
        for (id, mut pending) in Vec::from_iter(
            self.pending
                .extract_if(.., |_, pending| pending.is_overdue(now)),
        ) {
            if !pending.is_erased() && !world.entities.contains_key(&id) {
                continue;
            }
            if let Some(rollback) = pending.expire(now, |prop| is_ours_to_say(world, id, prop)) {
                self.log.undone(id, &rollback, "did not answer");
            }
            self.show_sum(world, id, pending);
        }
    }

    fn show_sum(&mut self, world: &mut World, id: Uuid, pending: PendingEntity) {
        match pending.shown() {
            Some(entity) => world.apply(Change::Add(entity)),
            None if pending.is_answered() => {
                self.added.remove(&id);
                self.discard(world, id);
                world.apply(Change::Erase(id));
            }
            None => {}
        }
        if !pending.is_answered() {
            self.pending.insert(id, pending);
        }
    }
}

fn is_ours_to_say(world: &World, id: Uuid, prop: Prop) -> bool {
    world.is_carried(id) && MOTION.contains(&prop)
}

/// A server files an entity under the cube that comes with an edit, or else under its old one.
fn query_cube(world: &World, edit: &Edit) -> Option<(Prop, Value)> {
    if !edit.sets_any(&[
        prop::POSITION,
        prop::DIMENSIONS,
        prop::REGISTRATION_POINT,
        prop::PARENT_ID,
    ]) {
        return None;
    }
    let entity = world.get(edit.id)?;
    let centre = (world.parent_pose(entity) * entity.local_pose())
        .position
        .as_vec3();
    let reach = entity.bounding_radius();
    Some((
        prop::QUERY_AACUBE,
        Value::numbers(&(centre - reach).extend(2.0 * reach).to_array()),
    ))
}
