//! Changes that this client makes, which the server's echo of them must not undo.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use super::World;
use crate::{
    base::clock::{Micros, SECOND},
    entity::{Change, Edit, Entity, Host, MOTION, Prop, Value, pose_values, prop},
};

/// No echo takes this long.
const MEMORY: Micros = 10 * SECOND;

#[derive(Default)]
pub struct OwnEdits {
    edited_at: BTreeMap<(Uuid, Prop), Micros>,
    forgotten_at: Micros,
    /// Entities that our physics or our hands move.
    carried: BTreeSet<Uuid>,
}

impl World {
    /// A server files an entity under the cube that comes with an edit, or else under its old one.
    pub fn query_cube_after(&self, edit: &Edit) -> Option<(Prop, Value)> {
        let moves = edit.sets_any(&[
            prop::POSITION,
            prop::DIMENSIONS,
            prop::REGISTRATION_POINT,
            prop::PARENT_ID,
        ]);
        let held = self.get(edit.id).filter(|_| moves)?;
        let entity = Entity::clone(held).with(edit.values.clone());
        let centre = (self.parent_pose(&entity) * entity.local_pose())
            .position
            .as_vec3();
        let reach = (entity.dimensions() * (entity.centre_offset().abs() + 0.5)).length();
        Some((
            prop::QUERY_AACUBE,
            Value::numbers(&(centre - reach).extend(2.0 * reach).to_array()),
        ))
    }

    pub fn apply_own(&mut self, mut change: Change) {
        let now = self.server_time;
        if now.abs_diff(self.own.forgotten_at) > MEMORY {
            self.own.forgotten_at = now;
            self.own
                .edited_at
                .retain(|_, edited_at| now.abs_diff(*edited_at) < MEMORY);
        }
        if let Change::Edit(edit) = &mut change {
            // A new course begins where the old one has led.
            let held = self
                .entities
                .get(&edit.id)
                .filter(|_| edit.sets_any(&MOTION));
            let reached = held
                .and_then(|held| held.moved_to)
                .into_iter()
                .flat_map(pose_values);
            let reached = Vec::from_iter(reached.filter(|(prop, _)| !edit.sets_any(&[*prop])));
            edit.values.extend(reached);
            self.own.edited_at.extend(
                edit.values
                    .iter()
                    .map(|(prop, _)| ((edit.id, *prop), edit.last_edited)),
            );
        }
        self.apply(change);
    }

    pub fn apply_from_server(&mut self, mut change: Change) {
        let change_id = change.id();
        if self
            .get(change.id())
            .is_some_and(|held| held.host == Host::Person)
        {
            return;
        }
        match (&mut change, self.get(change_id)) {
            (Change::Edit(edit), _) => edit
                .values
                .retain(|(prop, _)| !self.has_newer(change_id, *prop, edit.last_edited)),
            (Change::Add(sent), Some(held)) => {
                let edited = self
                    .own
                    .edited_at
                    .range((change_id, Prop(0))..=(change_id, Prop(u16::MAX)));
                for ((_, prop), _) in edited {
                    if let Some(value) = held
                        .get(*prop)
                        .filter(|_| self.has_newer(change_id, *prop, sent.last_edited))
                    {
                        sent.set(*prop, value.clone());
                    }
                }
            }
            _ => {}
        }
        self.apply(change);
    }

    fn has_newer(&self, id: Uuid, prop: Prop, time: Micros) -> bool {
        let is_outdated = |edited_at: &Micros| {
            *edited_at > time && self.server_time.abs_diff(*edited_at) < MEMORY
        };
        self.is_carried(id) && MOTION.contains(&prop)
            || self.own.edited_at.get(&(id, prop)).is_some_and(is_outdated)
    }

    /// Whether a sample from the server is of a movement that we made ourselves.
    pub(super) fn is_echo(&self, id: Uuid, stamp: Option<Micros>) -> bool {
        self.has_newer(
            id,
            prop::POSITION,
            stamp.map_or(Micros::MAX, |stamp| stamp.saturating_sub(1)),
        )
    }

    /// While it is carried, it goes only where our own edits put it.
    pub fn carry(&mut self, id: Uuid, is_carried: bool) {
        if is_carried {
            self.own.carried.insert(id);
            self.forget_motion(id);
        } else {
            self.own.carried.remove(&id);
        }
    }

    pub fn is_carried(&self, id: Uuid) -> bool {
        self.own.carried.contains(&id)
    }
}
