//! Adding, editing and erasing entities, as far as the domain allows.

use anyhow::Result;
use serde_json::{Map, Value as Json};
use uuid::Uuid;

use super::{Effect, calls::Context, properties, quota::Rate, sandbox::CallResult};
use crate::{
    base::lock,
    entity::{Change, Host, SELF_ID, Value, braced, entity_from_json, feed::Admission, prop},
    world::edits::rules::{allows, clone_of, permitted},
};

const MOST_FOR_EACH: usize = 2000;
const MOST_IN_ALL: usize = 10_000;

impl Context {
    pub(super) fn allows(&self, permissions: u32) -> bool {
        allows(self.visit.admission, permissions)
    }

    /// As much of a change as the world will take, so that the script can be answered at once.
    fn permitted(&self, change: Change) -> Option<Change> {
        permitted(&self.world, self.visit.admission, change).ok()
    }

    /// False if the change is for a server and the script has sent too much.
    fn may_send(&mut self, script: Uuid, host: Host) -> bool {
        host != Host::Domain || self.visit.admission.is_none() || self.spend(script, Rate::Packets)
    }

    /// Applies a change here at once, so that the script can read it back.
    pub(super) fn submit(&mut self, change: Change) {
        self.world.apply(change.clone());
        self.effects.push(Effect::Change(change));
    }

    pub(super) fn add(
        &mut self,
        script: Uuid,
        (given, host_type): (Map<String, Json>, String),
    ) -> CallResult {
        let is_local = host_type != "domain";
        let kind = Json::from_iter(given.get("type").map(|kind| ("type", kind.clone())));
        let mut entity = match entity_from_json(&kind, &mut Vec::new()) {
            Ok(entity) => entity,
            Err(error) => {
                self.quota(script)
                    .warnings
                    .add(&format!("it cannot add an entity: {error}"));
                return Ok(Json::Null);
            }
        };
        if !is_local && !self.allows(Admission::ADD | Admission::ADD_TEMPORARY) {
            self.note_refused_add(script);
            return Ok(Json::Null);
        }
        self.count_one_more(script)?;
        let now = self.world.server_time();
        entity.id = Uuid::new_v4();
        entity.last_edited = now;
        entity.host = if is_local { Host::Local } else { Host::Domain };
        entity.natural_size &=
            !given.contains_key("dimensions") && !given.contains_key("localDimensions");
        self.written.note(entity.id, &given)?;
        let values = properties::write(&self.world, &entity, given, self.own_id());
        let id = entity.id;
        let entity = entity
            .with(values)
            .with([(prop::CREATED, Value::Integer(now))]);
        let added = self.submit_add(script, Change::Add(entity));
        if host_type == "avatar" && !added.is_null() {
            self.worn.insert(id);
            self.effects.push(Effect::Wear(id));
        }
        Ok(added)
    }

    pub(super) fn add_clone(&mut self, script: Uuid, original: Uuid) -> CallResult {
        let Some(change) = clone_of(&self.world, original, Uuid::new_v4()) else {
            return Ok(Json::Null);
        };
        self.count_one_more(script)?;
        Ok(self.submit_add(script, change))
    }

    /// Gives the new entity's ID, or null if it may not be added.
    fn submit_add(&mut self, script: Uuid, change: Change) -> Json {
        let id = change.id();
        match self.permitted(change) {
            Some(Change::Add(entity)) if self.may_send(script, entity.host) => {
                self.quota(script).entities.insert(id);
                self.made += 1;
                self.note_author(script, id);
                self.submit(Change::Add(entity));
                self.note_app_entity(script, id);
                braced(id).into()
            }
            _ => {
                self.written.forget(id);
                Json::Null
            }
        }
    }

    fn note_author(&mut self, script: Uuid, entity: Uuid) {
        let origin = self.quota(script).origin.as_ref();
        if origin.is_none_or(|origin| origin.folder.is_none()) {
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
        let Some(entity) = self
            .world
            .get(id)
            .filter(|entity| entity.id != SELF_ID && self.may_change(script, id))
            .cloned()
        else {
            return Ok(Json::Null);
        };
        self.written.note(id, &given)?;
        let values = properties::write(&self.world, &entity, given, self.own_id());
        if let Some(Change::Edit(edit)) =
            self.permitted(Change::Edit(entity.edit(values, self.world.server_time())))
            && !edit.values.is_empty()
            && self.quota(script).spend(Rate::Edits)
            && self.may_send(script, entity.host)
        {
            if edit.sets_any(&[
                prop::SCRIPT,
                prop::SERVER_SCRIPTS,
                prop::SCRIPT_URL,
                prop::SOURCE_URL,
            ]) {
                self.note_author(script, id);
            }
            self.submit(Change::Edit(edit));
        }
        Ok(braced(id).into())
    }

    pub(super) fn erase(&mut self, script: Uuid, id: Uuid) {
        let (Some(change), Some(entity)) = (self.permitted(Change::Erase(id)), self.world.get(id))
        else {
            return;
        };
        let host = entity.host;
        if !self.may_change(script, id) || !self.may_send(script, host) {
            return;
        }
        // What a domain had before, it must erase itself.
        if host == Host::Local
            || self.visit.admission.is_none()
            || self.quota(script).entities.contains(&id)
        {
            self.erase_here(id);
        }
        self.effects.push(Effect::Change(change));
    }

    pub(super) fn discard(&mut self, id: Uuid) {
        self.erase_here(id);
        self.effects.push(Effect::Discard(id));
    }

    fn erase_here(&mut self, id: Uuid) {
        for descendant in self.world.descendants(id) {
            if self.visit.admission.is_none()
                || self
                    .world
                    .get(descendant)
                    .is_none_or(|entity| entity.host == Host::Local)
            {
                self.world.apply(Change::Erase(descendant));
            }
        }
        self.world.apply(Change::Erase(id));
    }
}
