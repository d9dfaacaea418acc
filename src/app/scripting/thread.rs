//! One thread of scripts as the frame sees it: what it has yet to be told, and what it has claimed.

use std::{collections::HashSet, sync::mpsc::RecvError};

use indexmap::IndexMap;
use uuid::Uuid;

use crate::{
    base::clock::{MILLISECOND, Micros, SECOND},
    entity::{Aspects, Host, SELF_ID, feed::DomainCommand},
    scripts::{
        AppButton, Controls, Effect, Foreign, ScriptEvent, ScriptInput, Scripts, Setup, VisitState,
        VisitorRequest,
    },
    world::{
        World,
        changes::{ChangeQueue, EntityChange},
    },
};

const CHANGES_PER_INPUT: usize = 500;
const MAX_WAITING_EVENTS: usize = 1000;
const MAX_BUTTONS: usize = 200;
/// Scripts hear of moves this often.
const INPUT_INTERVAL: Micros = 33 * MILLISECOND;
/// A picture does not wait longer for scripts to load.
const STARTING_TIMEOUT: Micros = 15 * SECOND;

pub struct ScriptThread {
    pub scripts: Scripts,
    changes: ChangeQueue,
    events: Vec<ScriptEvent>,
    /// Input that the scripts have yet to take.
    unsent: Option<ScriptInput>,
    told: Option<VisitState>,
    /// As they are, and as the scripts were last told.
    controls: [Controls; 2],
    changes_taken: u64,
    next_input: Micros,
    /// Until every script that the world came with has had its first turn.
    starting_since: Option<Micros>,
    arrival: Option<(Setup, Foreign)>,
    /// Until the scripts have confirmed this many, their effects are for a world that has been left.
    unconfirmed_arrivals: usize,
    is_stopping: bool,
    /// The entities for which a script has a method that takes a press.
    pub pressable: HashSet<Uuid>,
    pub buttons: IndexMap<Uuid, AppButton>,
    pub channels: HashSet<String>,
}

impl ScriptThread {
    pub fn new(scripts: Scripts, world: &World, now: Micros) -> Self {
        Self {
            scripts,
            // A script may read any property.
            changes: ChangeQueue::new(world, Aspects::all()),
            events: Vec::new(),
            unsent: None,
            told: None,
            controls: Default::default(),
            changes_taken: 0,
            next_input: now,
            starting_since: Some(now),
            arrival: None,
            unconfirmed_arrivals: 0,
            is_stopping: false,
            pressable: HashSet::new(),
            buttons: IndexMap::new(),
            channels: HashSet::new(),
        }
    }

    /// Takes the scripts to another world.
    pub fn arrive(&mut self, setup: Setup, foreign: Foreign, world: &World, now: Micros) {
        let mut unsent = self.unsent.take().unwrap_or_default();
        let replaces_one = self
            .arrival
            .replace((setup, foreign))
            .or(unsent.arrival)
            .is_some();
        self.unconfirmed_arrivals += usize::from(!replaces_one);
        unsent.events.append(&mut self.events);
        self.events = unsent.events;
        self.changes = ChangeQueue::new(world, Aspects::all());
        (self.told, self.changes_taken, self.starting_since) = (None, 0, Some(now));
    }

    /// Has every script unload. They run until their last effect has been taken.
    pub fn stop(&mut self) {
        self.scripts.finish();
        self.is_stopping = true;
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    pub fn has_started(&self, now: Micros) -> bool {
        self.starting_since
            .is_none_or(|since| now > since + STARTING_TIMEOUT)
    }

    pub fn has_news(&self) -> bool {
        !self.events.is_empty() || !self.changes.is_empty() || self.unsent.is_some()
    }

    /// An answer is never dropped, since its script may have paused for it.
    pub fn tell(&mut self, event: ScriptEvent) {
        if self.events.len() < MAX_WAITING_EVENTS || matches!(event, ScriptEvent::Answer(..)) {
            self.events.push(event);
        }
    }

    /// A button is told of at once, so that no short press is lost.
    pub fn set_controls(&mut self, controls: Controls) {
        self.controls[0] = controls;
        if controls.differ_in_buttons(&self.controls[1]) {
            self.tell_of_controls();
        }
    }

    fn tell_of_controls(&mut self) {
        let [now, told] = self.controls;
        if now != told {
            self.controls[1] = now;
            self.tell(ScriptEvent::Controls(now));
        }
    }

    pub fn resend(&mut self, id: Uuid) {
        self.changes.push(id, Aspects::all());
    }

    /// Keeps the effects that are only about the thread itself, and gives the others. The error is for its end.
    pub fn take_effects(&mut self, most: usize, taken: &mut Vec<Effect>) -> Result<(), RecvError> {
        for _ in 0..most {
            let Some(effect) = self.scripts.next_effect()? else {
                break;
            };
            match effect {
                Effect::Arrived => self.unconfirmed_arrivals -= 1,
                Effect::TakesPresses(id, true) => _ = self.pressable.insert(id),
                Effect::TakesPresses(id, false) => _ = self.pressable.remove(&id),
                Effect::Button(id, None) => _ = self.buttons.shift_remove(&id),
                Effect::Button(id, Some(button)) => {
                    if self.buttons.len() < MAX_BUTTONS || self.buttons.contains_key(&id) {
                        self.buttons.insert(id, button);
                    }
                }
                Effect::Settings(_) | Effect::Visitor(VisitorRequest::Ask(..)) => {
                    taken.push(effect)
                }
                _ if self.unconfirmed_arrivals > 0 => {}
                Effect::Settled => self.starting_since = None,
                effect => {
                    self.note(&effect);
                    taken.push(effect);
                }
            }
        }
        Ok(())
    }

    fn note(&mut self, effect: &Effect) {
        match effect {
            // The scripts have assumed an outcome, so they are told the real one even if nothing changes.
            Effect::Visitor(_) => self.told = None,
            Effect::Change(_) => self.changes_taken += 1,
            Effect::Command(DomainCommand::Subscribe(channel, true)) => {
                _ = self.channels.insert(channel.clone())
            }
            Effect::Command(DomainCommand::Subscribe(channel, false)) => {
                _ = self.channels.remove(channel)
            }
            _ => {}
        }
    }

    /// Sends the scripts what is new, when that is due.
    pub fn extract(
        &mut self,
        world: &World,
        changes: &[EntityChange],
        visit: impl FnOnce() -> VisitState,
        now: Micros,
    ) {
        if self.is_stopping {
            return;
        }
        self.changes.extend(changes);
        if self.unsent.is_none() && (now >= self.next_input || !self.events.is_empty()) {
            self.unsent = self.next_input(world, visit(), now);
        }
        self.unsent = self
            .unsent
            .take()
            .and_then(|input| self.scripts.send(input));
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
        self.tell_of_controls();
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
            arrival: self.arrival.take(),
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
    use serde_json::json;

    use super::*;
    use crate::{
        base::pose::Pose,
        entity::{Change, people::Visitor},
        scripts::{AvatarState, ScriptKind},
        testing::{OfflineAssets, entity, id},
    };

    #[test]
    fn scripts_are_told_only_what_is_new_and_a_large_world_in_parts_with_no_pause() {
        let assets = OfflineAssets::new();
        let setup = Setup {
            kind: ScriptKind::Client,
            href: String::new(),
            hostname: String::new(),
            world_url: None,
            assets: assets.get(),
            has_audio: false,
            settings: Default::default(),

            shared: Default::default(),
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
                animated_since: None,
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
