//! Gives scripts their turns, and clears up after those that end.

use std::collections::VecDeque;

use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::{Script, ScriptHost, State};
use crate::{
    base::{lock, text::printable},
    entity::{self, Change},
    scripts::{
        Effect, ScriptEvent,
        notes::note_failure,
        sandbox::{Readiness, Sandbox},
    },
};

const MAX_HELD_BYTES: usize = 256 << 10;

/// Commands with their arguments. The oldest give way, so that a release is not lost behind the moves before it.
#[derive(Default)]
pub struct HeldCommands {
    commands: VecDeque<(&'static str, String)>,
    bytes: usize,
}

impl HeldCommands {
    fn push(&mut self, command: &'static str, arguments: String) {
        self.bytes += arguments.len();
        self.commands.push_back((command, arguments));
        while self.bytes > MAX_HELD_BYTES
            && let Some(oldest) = self
                .commands
                .iter()
                .position(|(command, _)| *command != "reply")
            && let Some((_, arguments)) = self.commands.remove(oldest)
        {
            self.bytes -= arguments.len();
        }
    }
}

impl ScriptHost {
    pub(super) fn dispatch(&mut self, id: Uuid, command: &'static str, arguments: &Json) {
        self.dispatch_text(id, command, arguments.to_string());
    }

    fn dispatch_text(&mut self, id: Uuid, command: &'static str, arguments: String) {
        match self.scripts.get_mut(&id) {
            Some(Script {
                state: State::Running(_, Readiness::Paused),
                held,
                ..
            }) => held.push(command, arguments),
            _ => self.run_turn(id, |sandbox| sandbox.dispatch(Some((command, arguments)))),
        }
    }

    /// Gives a script what it has asked for, and then what it has missed while it waited.
    pub(super) fn reply(&mut self, number: Uuid, reply: Json) {
        let Some(ticket) = self.context.borrow_mut().tickets.remove(&number) else {
            return;
        };
        let id = ticket.script;
        let awaited = self
            .context
            .borrow_mut()
            .quota(id)
            .awaited
            .take_if(|awaited| *awaited == number);
        if awaited.is_none() {
            return self.dispatch(id, "reply", &json!([number, reply]));
        }
        self.run_turn(id, |sandbox| sandbox.resume(&reply));
        let held = self
            .scripts
            .get_mut(&id)
            .map(|script| std::mem::take(&mut script.held).commands);
        for (command, arguments) in held.into_iter().flatten() {
            self.dispatch_text(id, command, arguments);
        }
    }

    pub(super) fn run_turn(
        &mut self,
        id: Uuid,
        turn: impl FnOnce(&mut Sandbox) -> Result<Readiness, String>,
    ) {
        let Some(State::Running(sandbox, readiness)) =
            self.scripts.get_mut(&id).map(|script| &mut script.state)
        else {
            return;
        };
        let earlier = self.context.borrow().effects.len();
        match turn(sandbox) {
            Ok(next) => *readiness = next,
            Err(reason) => {
                // What it was making when it was stopped never reaches a frame or the domain.
                let mut context = self.context.borrow_mut();
                let unsent = Vec::from_iter(context.effects.extract_if(earlier.., |effect| {
                    matches!(effect, Effect::Change(Change::Add(_)))
                }));
                for effect in unsent {
                    if let Effect::Change(change) = effect {
                        context.world.apply(Change::Erase(change.id()));
                        context.written.forget(change.id());
                        context.made -=
                            usize::from(context.quota(id).entities.remove(&change.id()));
                    }
                }
                drop(context);
                self.stops += 1;
                self.stop(id, "was stopped", &reason);
            }
        }
    }

    pub(super) fn stop(&mut self, id: Uuid, outcome: &str, reason: &str) {
        self.scripts
            .entry(id)
            .and_modify(|script| script.state = State::Stopped);
        let name = self.context.borrow_mut().quota(id).name.clone();
        if note_failure(
            &mut lock(&self.context.borrow().stats).failed,
            &name,
            reason,
        ) {
            tracing::warn!("the script {name} {outcome}: {}", printable(reason));
        }
        self.context.borrow_mut().note_first_failure(id, reason);
        self.take_back(id, true);
    }

    pub(super) fn unload(&mut self, id: Uuid) {
        // Its question goes unanswered. If it only asks again, it is dropped with no `unload`.
        let awaited = self
            .context
            .borrow()
            .quotas
            .get(&id)
            .and_then(|quota| quota.awaited);
        if let Some(ticket) = awaited {
            self.reply(ticket, Json::Null);
        }
        if self
            .scripts
            .get(&id)
            .is_some_and(|script| script.holds_visitor)
        {
            self.event(ScriptEvent::Method(id, "leaveEntity", vec![json!([])]));
        }
        self.dispatch(id, "unload", &json!([]));
        match self.scripts.remove(&id).map(|script| script.state) {
            Some(State::Loading(_, text)) => text.abort(),
            Some(State::Waiting(download)) => download.abort(),
            _ => {}
        }
        self.take_back(id, false);
    }

    /// What a script added to the domain stays, unless it was stopped in a world file.
    fn take_back(&mut self, id: Uuid, was_stopped: bool) {
        let context = &mut *self.context.borrow_mut();
        let Some((sounds, channels)) = context
            .quotas
            .get(&id)
            .map(|quota| (quota.sounds.clone(), quota.channels.clone()))
        else {
            return;
        };
        for sound in sounds {
            context.silence(id, sound);
        }
        for channel in channels {
            context.subscribe(id, channel, false);
        }
        for button in std::mem::take(&mut context.quota(id).buttons) {
            context.effects.push(Effect::Button(button, None));
        }
        if context.animator == Some(id) {
            context.end_animation();
        }
        context.setup.shared.hands.release(id);
        context.tickets.retain(|_, ticket| ticket.script != id);
        for entity in std::mem::take(&mut context.quota(id).pressed) {
            let is_taken = context
                .quotas
                .values()
                .any(|quota| quota.pressed.contains(&entity));
            context.effects.push(Effect::TakesPresses(entity, is_taken));
        }
        let takes_all = was_stopped && context.visit.admission.is_none();
        for made in context.quotas.remove(&id).unwrap_or_default().entities {
            match context
                .world
                .get(made)
                .is_some_and(|entity| entity.host == entity::Host::Domain && !takes_all)
            {
                // It still counts, under no script.
                true => _ = context.quota(Uuid::nil()).entities.insert(made),
                false => {
                    context.made -= 1;
                    context.discard(made);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_held_is_bounded_and_keeps_replies_and_the_latest() {
        let mut held = HeldCommands::default();
        held.push("reply", "[]".into());
        (0..99).for_each(|_| held.push("emit", "x".repeat(MAX_HELD_BYTES / 3)));
        held.push("call", "[]".into());
        assert_eq!(
            Vec::from_iter(held.commands.iter().map(|(command, _)| *command)),
            ["reply", "emit", "emit", "call"]
        );
    }
}
