//! The frame's side of the scripts: it starts their thread, tells them of the world, and takes their effects.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::json;
use uuid::Uuid;

use super::{
    place_choices::PlaceChoices,
    replica::{ConnectionState, Replica},
};
use crate::{
    base::clock::{MILLISECOND, Micros, SECOND},
    entity::{Aspects, Host, SELF_ID, braced, people::Visitor},
    overte::address::Address,
    physics::Contact,
    scripts::{
        AvatarState, Controls, Effect, Foreign, ScriptEvent, ScriptInput, ScriptStats, Scripts,
        Setup, VisitState, vector_json,
    },
    world::{
        World,
        changes::{ChangeQueue, EntityChange},
    },
};

const CHANGES_PER_INPUT: usize = 500;
const EFFECTS_PER_FRAME: usize = 100;
const MAX_WAITING_EVENTS: usize = 1000;
/// Scripts hear of moves this often.
const INPUT_INTERVAL: Micros = 33 * MILLISECOND;
/// A picture does not wait longer for scripts to load.
const STARTING_TIMEOUT: Micros = 15 * SECOND;

pub struct Scripting {
    setup: Setup,
    choices: PlaceChoices,
    /// By `--no-scripts`, or because their thread has died.
    is_disabled: bool,
    thread: Option<ScriptThread>,
    /// Kept when the scripts are switched off and on.
    foreign: Foreign,
    was_carried: bool,
    controls: Controls,
    avatar: AvatarState,
}

/// One run of the scripts, and what it has yet to be told.
struct ScriptThread {
    scripts: Scripts,
    changes: ChangeQueue,
    events: Vec<ScriptEvent>,
    /// Input that the scripts have yet to take.
    unsent: Option<ScriptInput>,
    told: Option<VisitState>,
    changes_taken: u64,
    next_input: Micros,
    /// Until every script that the world came with has had its first turn.
    starting_since: Option<Micros>,
    is_stopping: bool,
    /// The entities for which a script has a method that takes a press.
    pressable: HashSet<Uuid>,
}

impl Scripting {
    pub fn new(address: &Address, setup: Setup, is_disabled: bool) -> Self {
        Self {
            setup,
            choices: PlaceChoices::of(address),
            is_disabled,
            thread: None,
            foreign: Foreign::default(),
            was_carried: false,
            controls: Controls::default(),
            avatar: AvatarState::default(),
        }
    }

    /// Whether the user lets this place's scripts run.
    pub fn is_allowed(&self) -> bool {
        self.choices.allow_scripts()
    }

    /// Turns the scripts off here, or on again, for this visit and later ones.
    pub fn switch(&mut self) {
        self.choices.switch_scripts();
        if !self.is_allowed() {
            self.stop();
        }
    }

    /// Has every script unload. They run until their last effect has been taken.
    pub fn stop(&mut self) {
        if let Some(thread) = &mut self.thread {
            thread.scripts.finish();
            thread.is_stopping = true;
        }
    }

    pub fn is_running(&self) -> bool {
        self.thread.is_some()
    }

    /// Whether the scripts have yet to be told of something.
    pub fn has_news(&self) -> bool {
        self.thread.as_ref().is_some_and(ScriptThread::has_news)
    }

    pub fn have_started(&self, now: Micros) -> bool {
        let starting_since = self
            .thread
            .as_ref()
            .and_then(|thread| thread.starting_since);
        starting_since.is_none_or(|since| now > since + STARTING_TIMEOUT)
    }

    pub fn stats(&self) -> ScriptStats {
        self.thread
            .as_ref()
            .map(|thread| thread.scripts.stats())
            .unwrap_or_default()
    }

    pub fn set_controls(&mut self, controls: Controls) {
        self.controls = controls;
    }

    pub fn set_avatar(&mut self, avatar: AvatarState) {
        self.avatar = avatar;
    }

    pub fn takes_presses(&self, id: Uuid) -> bool {
        self.thread
            .as_ref()
            .is_some_and(|thread| thread.pressable.contains(&id))
    }

    pub fn note_carried(&mut self) {
        self.was_carried = true;
    }

    pub fn tell(&mut self, event: ScriptEvent) {
        if let Some(thread) = &mut self.thread
            && thread.events.len() < MAX_WAITING_EVENTS
        {
            thread.events.push(event);
        }
    }

    pub fn tell_of_contact(&mut self, contact: Contact) {
        let [a, b] = contact.entities;
        let json = json!({
            "type": if contact.has_begun { 0 } else { 2 }, "idA": braced(a), "idB": braced(b), "contactPoint": vector_json(contact.point),
            "penetration": vector_json(contact.penetration.into()), "velocityChange": vector_json(contact.velocity_change.into()),
        });
        for (id, other) in [(a, b), (b, a)] {
            self.tell(ScriptEvent::Method(
                id,
                "collisionWithEntity",
                vec![braced(other).into(), json.clone()],
            ));
        }
    }

    /// Tells the scripts again how an entity is, since their copy of it may be wrong.
    pub fn resend(&mut self, id: Uuid) {
        if let Some(thread) = &mut self.thread {
            thread.changes.push(id, Aspects::all());
        }
    }

    /// A bounded number of what the scripts have done. Every change among them must be submitted on this frame.
    pub fn take_effects(&mut self, now: Micros) -> Vec<Effect> {
        let mut effects = Vec::new();
        while effects.len() < EFFECTS_PER_FRAME
            && let Some(thread) = &mut self.thread
        {
            match thread.scripts.next_effect() {
                Ok(None) => break,
                Ok(Some(Effect::Settings(settings))) => {
                    self.choices.set_script_settings(settings, now)
                }
                Ok(Some(Effect::Settled)) => thread.starting_since = None,
                Ok(Some(Effect::TakesPresses(id, true))) => _ = thread.pressable.insert(id),
                Ok(Some(Effect::TakesPresses(id, false))) => _ = thread.pressable.remove(&id),
                Ok(Some(effect)) => {
                    // The scripts have assumed an outcome, so they are told the real one even if nothing changes.
                    thread
                        .told
                        .take_if(|_| matches!(effect, Effect::Visitor(_)));
                    thread.changes_taken += u64::from(matches!(effect, Effect::Change(_)));
                    effects.push(effect);
                }
                Err(_) => {
                    if !thread.is_stopping {
                        tracing::warn!(
                            "the scripts have stopped by a fault in Planetfall; please report this world"
                        );
                        self.is_disabled = true;
                    }
                    self.thread = None;
                }
            }
        }
        self.choices.save_if_due(now);
        effects
    }

    /// Starts the thread once there is a script to run, and sends it what is new.
    pub fn extract(
        &mut self,
        replica: &Replica,
        changes: &[EntityChange],
        visitor: &Visitor,
        now: Micros,
    ) -> Result<()> {
        let world = replica.world();
        let may_start =
            !self.is_disabled && self.is_allowed() && replica.state() == ConnectionState::Loaded;
        if self.thread.is_none()
            && may_start
            && world.with_role(self.setup.side.role()).next().is_some()
        {
            let setup = Setup {
                settings: self.choices.script_settings().clone(),
                ..self.setup.clone()
            };
            self.thread = Some(ScriptThread::new(
                Scripts::start(setup, self.foreign.clone())?,
                world,
                now,
            ));
        }
        let Some(thread) = self.thread.as_mut().filter(|thread| !thread.is_stopping) else {
            return Ok(());
        };
        thread.changes.extend(changes);
        if thread.unsent.is_none() && (now >= thread.next_input || !thread.events.is_empty()) {
            let people = world
                .people()
                .filter_map(|(id, person)| Some((id, person.name.clone(), world.pose(id).ok()?)));
            let visit = VisitState {
                visitor: *visitor,
                avatar: self.avatar.clone(),
                was_carried: std::mem::take(&mut self.was_carried),
                controls: self.controls,
                people: people.collect(),
                admission: replica.admission(),
            };
            thread.unsent = thread.next_input(world, visit, now);
        }
        thread.unsent = thread
            .unsent
            .take()
            .and_then(|input| thread.scripts.send(input));
        Ok(())
    }

    pub async fn finish_saving(&mut self) {
        self.choices.finish_saving().await;
    }
}

impl ScriptThread {
    fn new(scripts: Scripts, world: &World, now: Micros) -> Self {
        Self {
            scripts,
            // A script may read any property.
            changes: ChangeQueue::new(world, Aspects::all()),
            events: Vec::new(),
            unsent: None,
            told: None,
            changes_taken: 0,
            next_input: now,
            starting_since: Some(now),
            is_stopping: false,
            pressable: HashSet::new(),
        }
    }

    fn has_news(&self) -> bool {
        !self.events.is_empty() || !self.changes.is_empty() || self.unsent.is_some()
    }

    /// Nothing if there is nothing new.
    fn next_input(&mut self, world: &World, visit: VisitState, now: Micros) -> Option<ScriptInput> {
        let taken = self.changes.take(CHANGES_PER_INPUT);
        if taken.len() < CHANGES_PER_INPUT {
            self.next_input = now + INPUT_INTERVAL;
        }
        // The scripts keep their own stand-in for the visitor, and do not see people as entities.
        let is_theirs = |id: &Uuid| {
            *id != SELF_ID
                && world
                    .get(*id)
                    .is_none_or(|entity| matches!(entity.host, Host::Domain | Host::Local))
        };
        let changes = Vec::from_iter(
            taken
                .into_iter()
                .map(|(id, _)| id)
                .filter(is_theirs)
                .map(|id| (id, world.export(id))),
        );
        let is_visit_new = self.told.as_ref() != Some(&visit);
        if changes.is_empty()
            && !is_visit_new
            && self.events.is_empty()
            && self.starting_since.is_none()
        {
            return None;
        }
        self.told = Some(visit.clone());
        Some(ScriptInput {
            server_time: world.server_time(),
            changes,
            is_whole: self.changes.has_given_all(),
            changes_taken: self.changes_taken,
            visit: is_visit_new.then_some(visit),
            events: std::mem::take(&mut self.events),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        base::pose::Pose,
        entity::Change,
        scripts::Side,
        testing::{OfflineAssets, entity, id},
    };

    #[test]
    fn scripts_are_told_only_what_is_new_and_a_large_world_in_parts_with_no_pause() {
        let assets = OfflineAssets::new();
        let setup = Setup {
            side: Side::Client,
            href: String::new(),
            hostname: String::new(),
            world_url: None,
            assets: assets.get(),
            has_audio: false,
            settings: Default::default(),

            private_folders: Vec::new(),
        };
        let mut world = World::default();
        for number in (2..).take(CHANGES_PER_INPUT + 1) {
            world.apply(Change::Add(entity(number, json!({"type": "Box"}))));
        }
        let _runtime = assets.runtime().enter();
        let scripts = Scripts::start(setup, Foreign::default()).unwrap();
        let mut thread = ScriptThread::new(scripts, &world, 0);
        thread.starting_since = None;
        let frame = |thread: &mut ScriptThread| {
            let visit = VisitState {
                visitor: Visitor::standing_at(Pose::default()),
                avatar: AvatarState::default(),
                was_carried: false,
                controls: Controls::default(),
                people: Vec::new(),
                admission: None,
            };
            let input = thread.next_input(&world, visit, 0)?;
            Some((input.changes.len(), input.is_whole, input.visit.is_some()))
        };
        assert_eq!(frame(&mut thread), Some((CHANGES_PER_INPUT, false, true)));
        assert_eq!(thread.next_input, 0);
        assert_eq!(frame(&mut thread), Some((1, true, false)));
        assert_eq!(thread.next_input, INPUT_INTERVAL);
        assert_eq!(frame(&mut thread), None);
        assert!(!thread.has_news());
        thread.changes.push(id(2), Aspects::POSE);
        assert!(thread.has_news());
        assert_eq!(frame(&mut thread), Some((1, true, false)));
        thread
            .events
            .push(ScriptEvent::Method(id(2), "clickDownOnEntity", Vec::new()));
        assert!(thread.has_news());
    }
}
