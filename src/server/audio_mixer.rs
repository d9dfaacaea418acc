//! The built-in domain's audio mixer: voices and the world's sounds, placed by distance and side.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, Mutex},
};

use glam::{Quat, Vec2, Vec3};
use uuid::Uuid;

use super::Letter;
use crate::{
    audio::{Mix, ear_gains},
    base::{
        clock::{MILLISECOND, Micros},
        lock,
        pose::Pose,
    },
    overte::{
        packet::{Packet, PacketType},
        people::{
            audio::{FRAME_SAMPLES, Heard, Spoken, parse_offer},
            codec::{self, Decoder, Encoder, OPUS, PCM},
            packets::parse_gain,
        },
        transport::Delivery,
        wire::{Parsed, ReadFields, WriteFields},
    },
};

const TICK: Micros = 10 * MILLISECOND;
/// A voice starts once this many frames wait, which absorbs its bursts.
const CUSHION: usize = 4;
const MAX_WAITING: usize = 20;

#[derive(Default)]
pub struct AudioMixer {
    /// The script server plays the world's sounds in this.
    pub sounds: Arc<Mutex<Mix>>,
    listeners: BTreeMap<Uuid, Listener>,
    /// (listener, speaker)
    gains: BTreeMap<(Uuid, Uuid), f32>,
    ignores: BTreeSet<(Uuid, Uuid)>,
    letters: Vec<Letter>,
    next_tick: Micros,
}

struct Listener {
    codec: &'static str,
    encoder: Encoder,
    decoder: Decoder,
    /// Nobody is mixed for until they have sent audio, if only silence.
    head: Option<(Vec3, Quat)>,
    waiting: VecDeque<Vec<f32>>,
    is_speaking: bool,
    sequence: u16,
}

impl AudioMixer {
    pub fn handle(&mut self, sender: Uuid, packet: &Packet) -> Parsed<()> {
        let mut body = &packet.body[..];
        match (packet.kind, self.listeners.get_mut(&sender)) {
            (PacketType::NEGOTIATE_AUDIO, _) => {
                let codec = if parse_offer(body)?.iter().any(|name| name == OPUS) {
                    OPUS
                } else {
                    PCM
                };
                let listener = Listener {
                    codec,
                    encoder: Encoder::new(codec, 2),
                    decoder: Decoder::new(codec, 1),
                    head: None,
                    waiting: VecDeque::new(),
                    is_speaking: false,
                    sequence: 0,
                };
                self.listeners.insert(sender, listener);
                let mut answer = Vec::new();
                answer.put_long_bytes(codec.as_bytes());
                self.letters.push((
                    sender,
                    PacketType::SELECTED_AUDIO,
                    answer,
                    Delivery::Unreliable,
                ));
            }
            (PacketType::MICROPHONE | PacketType::SILENT_AUDIO, Some(listener)) => {
                let spoken = Spoken::parse(packet.kind, body)?;
                listener.head = Some((spoken.position, spoken.orientation));
                let frame = if listener.waiting.len() < MAX_WAITING {
                    spoken.frame
                } else {
                    None
                };
                listener
                    .waiting
                    .extend(frame.map(|frame| listener.decoder.decode(Some(&frame))));
            }
            (PacketType::SET_GAIN, _) => {
                let (speaker, gain) = parse_gain(body)?;
                self.gains.insert((sender, speaker), gain);
            }
            (PacketType::IGNORE, _) => {
                let is_ignored = body.flag()?;
                let person = body.uuid()?;
                self.ignores.remove(&(sender, person));
                if is_ignored {
                    self.ignores.insert((sender, person));
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn forget(&mut self, visitor: Uuid) {
        self.listeners.remove(&visitor);
        lock(&self.sounds).players.forget(visitor);
        self.gains.retain(|(listener, _), _| *listener != visitor);
        self.ignores.retain(|(listener, _)| *listener != visitor);
    }

    pub fn poll(&mut self, now: Micros) -> Vec<Letter> {
        self.next_tick = self.next_tick.max(now - 10 * TICK);
        while now >= self.next_tick {
            self.next_tick += TICK;
            self.mix();
        }
        std::mem::take(&mut self.letters)
    }

    fn mix(&mut self) {
        let voices = Vec::from_iter(self.listeners.iter_mut().filter_map(|(id, speaker)| {
            speaker.is_speaking =
                speaker.waiting.len() >= if speaker.is_speaking { 1 } else { CUSHION };
            Some((
                *id,
                speaker.head?.0,
                speaker.is_speaking.then(|| speaker.waiting.pop_front())??,
            ))
        }));
        let sounds = &mut lock(&self.sounds).players;
        for (id, listener) in &mut self.listeners {
            let Some((ears, facing)) = listener.head else {
                continue;
            };
            let is_heard = |speaker: Uuid| {
                speaker != *id
                    && !self.ignores.contains(&(*id, speaker))
                    && !self.ignores.contains(&(speaker, *id))
            };
            let head = Pose {
                position: ears.into(),
                rotation: facing.as_dquat(),
            };
            let mut mix = [0.0; 2 * FRAME_SAMPLES];
            let mut is_audible = sounds.add_for(*id, head, &mut mix);
            for (speaker, mouth, voice) in voices.iter().filter(|(speaker, ..)| is_heard(*speaker))
            {
                let gains = ear_gains(facing.inverse() * (*mouth - ears))
                    * self.gains.get(&(*id, *speaker)).unwrap_or(&1.0);
                is_audible = true;
                for (pair, sample) in mix.as_chunks_mut::<2>().0.iter_mut().zip(voice) {
                    *pair = (Vec2::from(*pair) + gains * *sample).into();
                }
            }
            let frame = is_audible
                .then(|| listener.encoder.encode(&mix.map(codec::to_integer)))
                .flatten();
            let (kind, body) = Heard {
                sequence: listener.sequence,
                codec: listener.codec.into(),
                frame,
            }
            .encode();
            listener.sequence = listener.sequence.wrapping_add(1);
            self.letters.push((*id, kind, body, Delivery::Unreliable));
        }
        sounds.advance();
    }
}
