//! The frame's side of the scripts: it starts their threads, tells them of the world, and takes their effects.

mod thread;
mod user;

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;
use uuid::Uuid;

use self::thread::ScriptThread;
pub use self::user::UserScripts;
use super::{
    place_choices::PlaceChoices,
    replica::{ConnectionState, Replica},
};
use crate::{
    base::clock::Micros,
    entity::{Change, braced, feed::DomainCommand, people::Visitor},
    overte::address::Address,
    physics::{Contact, ownership::Editor},
    scripts::{
        AppButton, AvatarState, Controls, Effect, Foreign, PersonState, ScriptEvent, ScriptStats,
        Scripts, Setup, VisitState, vector_json,
    },
    stardust::keys::KeyStroke,
    world::{World, changes::EntityChange},
};

/// For each thread.
const EFFECTS_PER_FRAME: usize = 100;

pub struct Scripting {
    setup: Setup,
    pub choices: PlaceChoices,
    /// By `--no-scripts`, or because their thread has died.
    is_disabled: bool,
    /// Of the world's own scripts.
    thread: Option<ScriptThread>,
    pub user: Option<UserScripts>,
    /// Kept when the scripts are switched off and on.
    foreign: Foreign,
    /// For each thread.
    was_carried: [bool; 2],
    keys_down: BTreeSet<u32>,
    avatar: AvatarState,
    pub animated_since: Option<Micros>,
}

fn people_of(world: &World) -> Vec<PersonState> {
    let people = world.people().filter_map(|(id, person)| {
        let (entity, pose) = world.placed(id)?;
        Some(PersonState {
            entity: entity.clone(),
            name: person.name.clone(),
            pose,
            skeleton: person.skeleton.clone(),
            posture: person.latest_posture(),
        })
    });
    people.collect()
}

/// True if the thread has ended by a fault.
fn take_effects_of(slot: &mut Option<ScriptThread>, effects: &mut Vec<Effect>) -> bool {
    let ended = slot.take_if(|thread| thread.take_effects(EFFECTS_PER_FRAME, effects).is_err());
    let has_died = ended.is_some_and(|thread| !thread.is_stopping());
    if has_died {
        tracing::warn!(
            "the scripts have stopped by a fault in Planetfall; please report this world"
        );
    }
    has_died
}

/// Passes on what one thread says to the other, which also keeps the channels that it listens to.
fn relay(effects: &mut Vec<Effect>, mut other: Option<&mut ScriptThread>) {
    effects.retain(|effect| match (effect, &mut other) {
        (Effect::Relay(call), Some(other)) => {
            other.tell(ScriptEvent::Relayed(call.clone()));
            false
        }
        (Effect::Command(DomainCommand::Subscribe(channel, false)), Some(other)) => {
            !other.channels.contains(channel)
        }
        _ => !matches!(effect, Effect::Relay(_)),
    });
}

impl Scripting {
    pub fn new(address: &Address, setup: Setup, is_disabled: bool) -> Self {
        Self {
            setup,
            choices: PlaceChoices::of(address),
            is_disabled,
            thread: None,
            user: None,
            foreign: Foreign::default(),
            was_carried: [false; 2],
            keys_down: BTreeSet::new(),
            avatar: AvatarState::default(),
            animated_since: None,
        }
    }

    fn threads(&self) -> impl Iterator<Item = &ScriptThread> {
        self.thread
            .iter()
            .chain(self.user.iter().flat_map(|user| &user.thread))
    }

    fn threads_mut(&mut self) -> impl Iterator<Item = &mut ScriptThread> {
        self.thread
            .iter_mut()
            .chain(self.user.iter_mut().flat_map(|user| &mut user.thread))
    }

    /// For the next world. What they have made here stays behind.
    pub fn take_user_scripts(&mut self) -> Option<UserScripts> {
        let mut user = self.user.take()?;
        user.leave_world();
        Some(user)
    }

    pub fn foreign(&self) -> Foreign {
        self.foreign.clone()
    }

    /// Whether the user lets this place's scripts run.
    pub fn is_allowed(&self) -> bool {
        self.choices.allow_scripts()
    }

    /// Turns the world's scripts off here, or on again, for this visit and later ones.
    pub fn switch(&mut self) {
        self.choices.switch_scripts();
        if !self.is_allowed() {
            self.thread.iter_mut().for_each(ScriptThread::stop);
        }
    }

    /// Has every script unload. They run until their last effect has been taken.
    pub fn stop(&mut self) {
        self.threads_mut().for_each(ScriptThread::stop);
    }

    pub fn is_running(&self) -> bool {
        self.threads().next().is_some()
    }

    /// Whether the scripts have yet to be told of something.
    pub fn has_news(&self) -> bool {
        self.threads().any(ScriptThread::has_news)
    }

    pub fn have_started(&self, now: Micros) -> bool {
        self.threads().all(|thread| thread.has_started(now))
    }

    pub fn stats(&self) -> ScriptStats {
        let mut stats = ScriptStats::default();
        self.threads()
            .for_each(|thread| stats.add(thread.scripts.stats()));
        stats
    }

    pub fn set_controls(&mut self, controls: Controls) {
        self.threads_mut()
            .for_each(|thread| thread.set_controls(controls));
    }

    pub fn set_avatar(&mut self, avatar: AvatarState) {
        self.avatar = avatar;
    }

    pub fn takes_presses(&self, id: Uuid) -> bool {
        self.threads().any(|thread| thread.pressable.contains(&id))
    }

    pub fn takes_hand(&self, is_left: bool) -> bool {
        self.setup.shared.hands.is_taken(is_left)
    }

    /// Of the user's own scripts, and of the world's.
    pub fn buttons(&self) -> [Vec<(Uuid, AppButton)>; 2] {
        let own = self.user.as_ref().and_then(|user| user.thread.as_ref());
        [own, self.thread.as_ref()].map(|thread| {
            let buttons = thread.into_iter().flat_map(|thread| &thread.buttons);
            buttons.map(|(id, button)| (*id, button.clone())).collect()
        })
    }

    pub fn note_carried(&mut self) {
        self.was_carried = [true; 2];
    }

    pub fn tell(&mut self, event: ScriptEvent) {
        self.threads_mut()
            .for_each(|thread| thread.tell(event.clone()));
    }

    /// A release is told only if its press was, since the keys that went to a page or the panel are no script's business.
    pub fn tell_of_key(&mut self, stroke: KeyStroke) {
        let was_down = self.keys_down.remove(&stroke.code);
        self.keys_down.extend(stroke.is_down.then_some(stroke.code));
        if stroke.is_down || was_down {
            self.tell(ScriptEvent::Signal("Controller.key", json!([stroke])));
        }
    }

    pub fn tell_user_scripts(&mut self, event: ScriptEvent) {
        if let Some(thread) = self.user.as_mut().and_then(UserScripts::thread_here) {
            thread.tell(event);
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

    /// Makes a script's change. False if it is refused.
    pub fn submit(&mut self, editor: &mut Editor<'_>, change: Change) -> bool {
        let id = change.id();
        let outcome = editor.edits.submit(editor.world, change);
        outcome.inspect_err(|_| self.resend(id)).is_ok()
    }

    /// Clears away an entity that a script has made.
    pub fn discard(&mut self, editor: &mut Editor<'_>, id: Uuid) {
        editor.edits.discard(editor.world, id);
        self.resend(id);
    }

    /// Tells the scripts again how an entity is, since their copy of it may be wrong.
    fn resend(&mut self, id: Uuid) {
        self.threads_mut().for_each(|thread| thread.resend(id));
    }

    /// A bounded number of what the scripts have done. Every change among them must be submitted on this frame.
    pub fn take_effects(&mut self, now: Micros) -> Vec<Effect> {
        let is_settings = |effect: &mut Effect| matches!(effect, Effect::Settings(_));
        let mut effects = Vec::new();
        self.is_disabled |= take_effects_of(&mut self.thread, &mut effects);
        if let Some(Effect::Settings(settings)) = effects.extract_if(.., is_settings).last() {
            self.choices.set_script_settings(settings, now);
        }
        self.choices.save_if_due(now);
        relay(
            &mut effects,
            self.user.as_mut().and_then(UserScripts::thread_here),
        );

        if let Some(user) = &mut self.user
            && user.thread_here().is_some()
        {
            let mut more = Vec::new();
            take_effects_of(&mut user.thread, &mut more);
            if let Some(Effect::Settings(settings)) = more.extract_if(.., is_settings).last() {
                user.set_settings(settings, now);
            }
            user.save_if_due(now);
            relay(&mut more, self.thread.as_mut());
            effects.extend(more);
        }
        effects
    }

    /// Starts each thread once it has a script to run, and sends it what is new.
    pub fn extract(
        &mut self,
        replica: &Replica,
        changes: &[EntityChange],
        visitor: &Visitor,
        now: Micros,
    ) -> Result<()> {
        let world = replica.world();
        let is_loaded = replica.state() == ConnectionState::Loaded;
        let may_start = !self.is_disabled && self.is_allowed() && is_loaded;
        if self.thread.is_none() && may_start && self.setup.kind.entities_in(world).next().is_some()
        {
            let setup = Setup {
                settings: self.choices.script_settings().clone(),
                ..self.setup.clone()
            };
            let scripts = Scripts::start(setup, self.foreign.clone())?;
            self.thread = Some(ScriptThread::new(scripts, world, now));
        }
        if let Some(user) = self
            .user
            .as_mut()
            .filter(|user| is_loaded && user.is_waiting_for_world())
        {
            user.enter(&self.setup, &self.foreign, world, now)?;
        }
        let threads = [
            self.thread.as_mut(),
            self.user.as_mut().and_then(UserScripts::thread_here),
        ];
        for (thread, was_carried) in threads.into_iter().zip(&mut self.was_carried) {
            let visit = || VisitState {
                visitor: *visitor,
                avatar: self.avatar.clone(),
                was_carried: std::mem::take(was_carried),
                people: people_of(world),
                animated_since: self.animated_since,
                admission: replica.admission(),
            };
            if let Some(thread) = thread {
                thread.extract(world, changes, visit, now);
            }
        }
        Ok(())
    }

    pub async fn finish_saving(&mut self) {
        self.choices.finish_saving().await;
        if let Some(user) = &mut self.user {
            user.finish_saving().await;
        }
    }
}
