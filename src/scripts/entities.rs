//! Adding, editing and erasing entities, as far as the domain allows.

use serde_json::{Map, Value as Json};
use uuid::Uuid;

use super::{Effect, calls::Context, properties, quota::Rate, sandbox::CallResult};
use crate::{
    base::{lock, pose::Pose},
    entity::{
        Change, Entity, Host, Kind, SELF_ID, Value, braced, entity_from_json,
        feed::{Admission, DomainCommand},
        pose_values, prop,
    },
};

const MOST_FOR_EACH: usize = 2000;
const MOST_IN_ALL: usize = 10_000;
/// Overte's default for a visitor who may add only temporary entities.
const LONGEST_TEMPORARY_LIFE: f32 = 3600.0;

impl Context {
    pub(super) fn allows(&self, permissions: u32) -> bool {
        self.visit
            .admission
            .is_none_or(|admission| admission.allows_any(permissions))
    }

    /// Applies it here at once, so that the script can read it back.
    pub(super) fn change(&mut self, change: Change) {
        self.world.apply_own(change.clone());
        self.effects.push(Effect::Change(change));
    }

    /// False if the script has sent too much.
    fn tell_server(&mut self, script: Uuid, host: Host, change: &Change) -> bool {
        let is_needed = host == Host::Domain && self.visit.admission.is_some();
        let is_allowed = !is_needed || self.spend(script, Rate::Packets);
        self.effects.extend(
            (is_needed && is_allowed).then(|| Effect::Order(DomainCommand::Change(change.clone()))),
        );
        is_allowed
    }

    pub(super) fn add(
        &mut self,
        script: Uuid,
        (given, is_local): (Map<String, Json>, bool),
    ) -> CallResult {
        let kind = Json::from_iter(given.get("type").map(|kind| ("type", kind.clone())));
        let is_allowed = is_local || self.allows(Admission::ADD | Admission::ADD_TEMPORARY);
        let Some(mut entity) = entity_from_json(&kind, &mut Vec::new())
            .ok()
            .filter(|_| is_allowed)
        else {
            return Ok(Json::Null);
        };
        self.count_one_more(script)?;
        let now = self.world.server_time();
        (entity.id, entity.last_edited, entity.host) = (
            Uuid::new_v4(),
            now,
            if is_local { Host::Local } else { Host::Domain },
        );
        entity.natural_size &=
            !given.contains_key("dimensions") && !given.contains_key("localDimensions");
        self.written.note(entity.id, &given)?;
        let values = properties::write(&self.world, &entity, given, self.own_id());
        let mut entity = entity
            .with(values)
            .with([(prop::CREATED, Value::Integer(now))]);
        if !is_local
            && !self.allows(Admission::ADD)
            && !(0.0..LONGEST_TEMPORARY_LIFE).contains(&entity.number(prop::LIFETIME))
        {
            entity.set(prop::LIFETIME, Value::numbers(&[LONGEST_TEMPORARY_LIFE]));
        }
        let (id, host, change) = (entity.id, entity.host, Change::Add(entity));
        if !self.tell_server(script, host, &change) {
            self.written.forget(id);
            return Ok(Json::Null);
        }
        self.quota(script).entities.insert(id);
        self.made += 1;
        self.note_author(script, id);
        self.change(change);
        Ok(braced(id).into())
    }

    fn note_author(&mut self, script: Uuid, entity: Uuid) {
        if !self.quota(script).is_from_disk {
            lock(&self.foreign).insert(entity);
        }
    }

    fn count_one_more(&mut self, script: Uuid) -> Result<(), String> {
        let (each_second, ..) = Rate::Entities.limits();
        match self.quota(script) {
            quota if quota.entities.len() >= MOST_FOR_EACH => {
                Err(format!("it has made {MOST_FOR_EACH} entities"))
            }
            quota => match quota.spend(Rate::Entities) {
                false => Err(format!(
                    "it makes more than {each_second} entities a second"
                )),
                true if self.made >= MOST_IN_ALL => Err(format!(
                    "the scripts together have made {MOST_IN_ALL} entities"
                )),
                true => Ok(()),
            },
        }
    }

    pub(super) fn edit(
        &mut self,
        script: Uuid,
        (id, given): (Uuid, Map<String, Json>),
    ) -> CallResult {
        let Some(entity) = self.world.get(id).filter(|_| id != SELF_ID).cloned() else {
            return Ok(Json::Null);
        };
        self.written.note(id, &given)?;
        let mut values = properties::write(&self.world, &entity, given, self.own_id());
        let may_unlock = entity.host == Host::Local || self.allows(Admission::ADJUST_LOCKS);
        values.retain(|(prop, _)| {
            if *prop == prop::LOCKED {
                may_unlock
            } else {
                !entity.flag(prop::LOCKED)
            }
        });
        let change = Change::Edit(entity.edit(values.clone(), self.world.server_time()));
        if !values.is_empty()
            && self.quota(script).spend(Rate::Edits)
            && self.tell_server(script, entity.host, &change)
        {
            if values.iter().any(|(prop, _)| *prop == prop::SCRIPT) {
                self.note_author(script, id);
            }
            self.change(change);
        }
        Ok(braced(id).into())
    }

    pub(super) fn erase(&mut self, script: Uuid, id: Uuid) {
        let Some(host) = self
            .world
            .get(id)
            .filter(|entity| id != SELF_ID && !entity.flag(prop::LOCKED))
            .map(|entity| entity.host)
        else {
            return;
        };
        // What a domain had before, it must erase itself.
        let is_ours = host == Host::Local
            || self.visit.admission.is_none()
            || self.quota(script).entities.contains(&id);
        if self.tell_server(script, host, &Change::Erase(id)) && is_ours {
            self.erase_here(id);
        }
    }

    pub(super) fn erase_here(&mut self, id: Uuid) {
        self.world
            .descendants(id)
            .into_iter()
            .chain([id])
            .for_each(|id| self.change(Change::Erase(id)));
    }

    /// Keeps a stand-in for the visitor, which their local entities can hang from.
    pub(super) fn place_self(&mut self) {
        let visitor = self.visit.visitor;
        let mut stand_in = Entity::new(SELF_ID, Kind::Empty).with(pose_values(Pose {
            position: visitor.hips(),
            ..visitor.feet
        }));
        stand_in.host = Host::Local;
        let is_needed = self.world.children(SELF_ID).next().is_some();
        if is_needed && self.shared_self.as_ref() != Some(&stand_in) {
            self.shared_self = Some(stand_in.clone());
            self.effects
                .push(Effect::Change(Change::Add(stand_in.clone())));
        }
        self.world.apply(Change::Add(stand_in));
    }
}
