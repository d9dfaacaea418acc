//! The servers that bring people together: avatars, audio, messages and the script server.

pub mod audio;
pub mod avatar_data;
#[cfg(test)]
mod captures;
pub mod codec;
mod compact;
mod crowd;
mod own_traits;
pub mod packets;
#[cfg(test)]
mod tests;
pub mod traits;
mod voice;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use uuid::Uuid;

use self::{audio::Heard, crowd::Crowd, own_traits::OwnTraits, voice::Voice};
use super::{
    domain::packets::NodeType,
    nodes::Channel,
    packet::{Packet, PacketType},
    transport::Delivery,
    wire::Parsed,
};
use crate::{
    base::{
        clock::{Micros, SECOND},
        pose::Pose,
    },
    entity::{
        feed::{Admission, DomainCommand, Event},
        people::AvatarPose,
        tables::Generation,
    },
};

/// For a server that cannot be reached, and for a reader that has stalled.
const MAX_WAITING: usize = 256;
const GAIN_INTERVAL: Micros = 3 * SECOND;

/// What the visitor has chosen. It outlasts any one connection to a server.
#[derive(Default)]
struct Own {
    id: Uuid,
    /// With a version that rises.
    name: Option<(i32, String)>,
    traits: OwnTraits,
    /// With the head.
    avatar_pose: Option<(AvatarPose, Pose)>,
    ignored: BTreeSet<Uuid>,
    gains: BTreeMap<Uuid, f32>,
    channels: BTreeSet<String>,
}

#[derive(Default)]
pub struct People {
    own: Own,
    crowd: Crowd,
    voice: Voice,
    /// The servers that have been told of our choices.
    briefed: BTreeSet<NodeType>,
    /// The people whose gain the audio mixer has.
    gains_sent: BTreeSet<Uuid>,
    gains_expire: Micros,
    unsent: Vec<(NodeType, PacketType, Vec<u8>)>,
    events: VecDeque<Event>,
}

impl People {
    pub fn admit(&mut self, admission: Admission) {
        self.own.id = admission.id;
        // The mixer has dropped what we sent without the permission.
        if admission.allows_any(Admission::WEAR) {
            self.own.traits.send_again();
        }
    }

    pub fn head(&self) -> Option<Pose> {
        self.own.avatar_pose.as_ref().map(|(_, head)| *head)
    }

    pub fn command(&mut self, command: DomainCommand, now: Micros) {
        match command {
            DomainCommand::Appear(appearance) => {
                let version = self.own.name.as_ref().map_or(1, |(last, _)| last + 1);
                self.own.traits.dress(&appearance);
                self.own.name = Some((version, appearance.name));
            }
            DomainCommand::Grab(id, grab) => self.own.traits.grab(id, grab),
            DomainCommand::Wear(id, entity) => self.own.traits.wear(id, entity),
            DomainCommand::Stand(avatar_pose, head) => {
                self.own.avatar_pose = Some((avatar_pose, head))
            }
            DomainCommand::Speak(frame) => self.voice.speak(frame),
            DomainCommand::Ignore(person, is_ignored) => {
                if is_ignored {
                    self.own.ignored.insert(person);
                    self.crowd.dismiss(person, now);
                } else {
                    self.own.ignored.remove(&person);
                }
                for mixer in [NodeType::AVATAR_MIXER, NodeType::AUDIO_MIXER] {
                    self.update(
                        mixer,
                        PacketType::IGNORE,
                        packets::encode_ignore(person, is_ignored),
                    );
                }
            }
            DomainCommand::SetGain(person, gain) => {
                self.own.gains.insert(person, gain);
                self.gains_sent.remove(&person);
            }
            DomainCommand::Subscribe(channel, true) => {
                if self.own.channels.insert(channel.clone()) {
                    self.update(
                        NodeType::MESSAGES_MIXER,
                        PacketType::SUBSCRIBE,
                        channel.into(),
                    );
                }
            }
            DomainCommand::Subscribe(channel, false) => {
                if self.own.channels.remove(&channel) {
                    self.update(
                        NodeType::MESSAGES_MIXER,
                        PacketType::UNSUBSCRIBE,
                        channel.into(),
                    );
                }
            }
            DomainCommand::Send(message) => self.queue(
                NodeType::MESSAGES_MIXER,
                PacketType::MESSAGE,
                packets::encode_message(&message),
            ),
            DomainCommand::Call(call) => self.queue(
                NodeType::SCRIPT_SERVER,
                PacketType::CALL_METHOD,
                packets::encode_call(&call),
            ),
            DomainCommand::Change(_) | DomainCommand::FindPath(_) => {}
        }
    }

    /// A server that has not been briefed yet will learn it then.
    fn update(&mut self, server: NodeType, kind: PacketType, body: Vec<u8>) {
        if self.briefed.contains(&server) {
            self.unsent.push((server, kind, body));
        }
    }

    fn queue(&mut self, server: NodeType, kind: PacketType, body: Vec<u8>) {
        if self.unsent.iter().filter(|(to, ..)| *to == server).count() < MAX_WAITING {
            self.unsent.push((server, kind, body));
        }
    }

    pub fn forget(&mut self, server: NodeType) {
        self.briefed.remove(&server);
        match server {
            NodeType::AVATAR_MIXER => {
                self.crowd.reset();
                self.own.traits.send_again();
            }
            NodeType::AUDIO_MIXER => (self.voice, self.gains_sent) = Default::default(),
            _ => {}
        }
    }

    pub fn handle(
        &mut self,
        server: NodeType,
        packet: &Packet,
        generation: &'static Generation,
        now: Micros,
    ) -> Parsed<()> {
        let event = match (server, packet.kind) {
            (NodeType::AVATAR_MIXER, kind) => {
                return self
                    .crowd
                    .handle(kind, &packet.body, &self.own, generation, now);
            }
            (NodeType::AUDIO_MIXER, PacketType::NOISY_MUTE) => Event::Muted,
            (NodeType::AUDIO_MIXER, kind) => return self.voice.handle(kind, &packet.body),
            (NodeType::MESSAGES_MIXER, PacketType::MESSAGE) => {
                match packets::parse_message(&packet.body)? {
                    message if self.own.ignored.contains(&message.sender) => return Ok(()),
                    message => Event::Message(message),
                }
            }
            (NodeType::SCRIPT_SERVER, PacketType::CALL_METHOD) => {
                Event::Called(packets::parse_call(&packet.body)?)
            }
            _ => return Ok(()),
        };
        if self.events.len() < MAX_WAITING {
            self.events.push_back(event);
        }
        Ok(())
    }

    pub fn poll(&mut self, server: NodeType, now: Micros, channel: &mut Channel<'_>) {
        if self.briefed.insert(server) {
            self.brief(server, channel);
        }
        for (_, kind, body) in self.unsent.extract_if(.., |(to, ..)| *to == server) {
            channel.send(kind, &body, delivery(kind));
        }
        match (server, self.head()) {
            (NodeType::AVATAR_MIXER, _) => {
                self.crowd
                    .poll(now, &mut self.own, self.voice.loudness, channel)
            }
            (NodeType::AUDIO_MIXER, Some(head)) => {
                self.voice.poll(now, head, channel);
                self.send_gains(channel, now);
            }
            _ => {}
        }
    }

    /// A mixer keeps a gain with the stream that it mixes for us, so one that comes before the stream is lost.
    /// The other person's stream may begin at any time, so gains are repeated.
    fn send_gains(&mut self, mixer: &mut Channel<'_>, now: Micros) {
        if now >= self.gains_expire {
            self.gains_expire = now + GAIN_INTERVAL;
            self.gains_sent.clear();
        }
        self.gains_sent.retain(|person| self.crowd.holds(*person));
        for (person, gain) in &self.own.gains {
            if self.voice.is_mixed_for
                && self.crowd.holds(*person)
                && self.gains_sent.insert(*person)
            {
                mixer.send(
                    PacketType::SET_GAIN,
                    &packets::encode_gain(*person, *gain),
                    Delivery::Reliable,
                );
            }
        }
    }

    fn brief(&self, server: NodeType, channel: &mut Channel<'_>) {
        let mut send = |kind, body: &[u8]| channel.send(kind, body, delivery(kind));
        if matches!(server, NodeType::AVATAR_MIXER | NodeType::AUDIO_MIXER) {
            for person in &self.own.ignored {
                send(PacketType::IGNORE, &packets::encode_ignore(*person, true));
            }
        }
        if server == NodeType::MESSAGES_MIXER {
            for name in &self.own.channels {
                send(PacketType::SUBSCRIBE, name.as_bytes());
            }
        }
    }

    pub fn deadline(&self, now: Micros) -> Option<Micros> {
        self.voice
            .deadline(now)
            .into_iter()
            .chain(self.crowd.deadline(now))
            .min()
    }

    pub fn next_event(&mut self) -> Option<Event> {
        let named = self.crowd.given_name.take().map(Event::Named);
        named.or_else(|| self.events.pop_front()).or_else(|| {
            (!self.crowd.updates.is_empty())
                .then(|| Event::People(std::mem::take(&mut self.crowd.updates)))
        })
    }

    /// Sound does not wait for a frame, so it is no event.
    pub fn next_heard(&mut self) -> Option<Heard> {
        self.voice.heard.pop_front()
    }
}

fn delivery(kind: PacketType) -> Delivery {
    match kind {
        PacketType::IGNORE => Delivery::Reliable,
        _ => Delivery::Message,
    }
}
