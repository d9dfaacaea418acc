//! What scripts say to each other, here and through a domain.

use serde_json::Value as Json;
use uuid::Uuid;

use super::{
    Effect, ScriptKind,
    calls::Context,
    quota::{MAX_KEPT, Rate},
};
use crate::entity::{feed::DomainCommand, people::Message};

const MAX_MESSAGE_BYTES: usize = 64 << 10;

/// What one script's call asks of the others in this client, to be done once it has returned.
#[derive(Clone)]
pub enum LocalCall {
    Method(Uuid, String, Vec<String>),
    /// With whether it was meant to stay here.
    Message(Message, bool),
}

impl Context {
    pub fn command(&mut self, script: Uuid, command: DomainCommand) {
        if self.spend(script, Rate::Packets) {
            self.effects.push(Effect::Command(command));
        }
    }

    pub fn defer(&mut self, script: Uuid, call: LocalCall) {
        if self.quota(script).spend(Rate::Calls) {
            if self.setup.kind != ScriptKind::Server {
                self.effects.push(Effect::Relay(call.clone()));
            }
            self.deferred_calls.push_back(call);
        }
    }

    pub fn subscribe(&mut self, script: Uuid, channel: String, is_wanted: bool) {
        let channels = &mut self.quota(script).channels;
        let is_changed = match is_wanted {
            true => {
                channels.len() < MAX_KEPT
                    && channel.len() <= u8::MAX.into()
                    && channels.insert(channel.clone())
            }
            false => channels.remove(&channel),
        };
        let is_shared = self
            .quotas
            .iter()
            .any(|(other, quota)| *other != script && quota.channels.contains(&channel));
        if is_changed && !is_shared {
            self.command(script, DomainCommand::Subscribe(channel, is_wanted));
        }
    }

    pub fn send(&mut self, script: Uuid, (channel, content, stays_here): (String, Json, bool)) {
        let payload = match content.as_str() {
            Some(text) => text.into(),
            None => serde_json::from_value(content.clone()).unwrap_or_default(),
        };
        let message = Message {
            channel,
            is_text: content.is_string(),
            payload,
            sender: self.own_id(),
        };
        self.setup.shared.hands.note_sent(script, &message);
        match stays_here || self.visit.admission.is_none() {
            _ if message.payload.len() + message.channel.len() > MAX_MESSAGE_BYTES => self.note(
                script,
                "error",
                format!("an error: a message is over {MAX_MESSAGE_BYTES} bytes"),
            ),
            true => self.defer(script, LocalCall::Message(message, stays_here)),
            false => self.command(script, DomainCommand::Send(message)),
        }
    }
}
