//! One connection to an audio mixer.

use std::collections::VecDeque;

use glam::Vec3;

use super::{
    audio::{self, FRAME_SAMPLES, Heard, Spoken},
    codec::{Encoder, OPUS, PCM},
};
use crate::{
    base::{
        clock::{MILLISECOND, Micros},
        pose::Pose,
    },
    overte::{
        nodes::Channel,
        packet::PacketType,
        transport::Delivery,
        wire::{Parsed, ReadFields},
    },
};

const FRAME_TIME: Micros = 10 * MILLISECOND;
const OFFER_INTERVAL: Micros = 250 * MILLISECOND;
/// A microphone delivers in bursts. After a longer pause it has been turned off.
const MICROPHONE_TIMEOUT: Micros = 100 * MILLISECOND;
const MAX_WAITING_FRAMES: usize = 50;
const BODY_SIZE: Vec3 = Vec3::new(0.4, 1.7, 0.4);

#[derive(Default)]
pub struct Voice {
    codec: Option<(String, Encoder)>,
    sequence: u16,
    next_send: Micros,
    unsent: VecDeque<Vec<i16>>,
    pub heard: VecDeque<Heard>,
    pub is_mixed_for: bool,
    /// The mean size of the microphone's last samples.
    pub loudness: f32,
}

impl Voice {
    pub fn speak(&mut self, frame: Vec<i16>) {
        if frame.len() == FRAME_SAMPLES
            && self.codec.is_some()
            && self.unsent.len() < MAX_WAITING_FRAMES
        {
            self.unsent.push_back(frame);
        }
    }

    pub fn handle(&mut self, kind: PacketType, mut body: &[u8]) -> Parsed<()> {
        match kind {
            PacketType::SELECTED_AUDIO => {
                let name = body.long_text()?;
                self.codec = Some((name.clone(), Encoder::new(&name, 1)));
            }
            PacketType::MIXED_AUDIO | PacketType::SILENT_AUDIO
                if self.heard.len() < MAX_WAITING_FRAMES =>
            {
                self.heard.push_back(Heard::parse(kind, body)?);
                self.is_mixed_for = true;
            }
            _ => {}
        }
        Ok(())
    }

    pub fn poll(&mut self, now: Micros, head: Pose, mixer: &mut Channel<'_>) {
        let Some((codec, encoder)) = &mut self.codec else {
            if now >= self.next_send {
                self.next_send = now + OFFER_INTERVAL;
                mixer.send(
                    PacketType::NEGOTIATE_AUDIO,
                    &audio::encode_offer(&[OPUS, PCM]),
                    Delivery::Unreliable,
                );
            }
            return;
        };
        while !self.unsent.is_empty() || now >= self.next_send {
            let samples = self.unsent.pop_front();
            self.next_send = match samples {
                Some(_) => now + MICROPHONE_TIMEOUT,
                None => self.next_send.max(now.saturating_sub(2 * FRAME_TIME)) + FRAME_TIME,
            };
            self.loudness = samples
                .iter()
                .flatten()
                .map(|sample| f32::from(*sample).abs())
                .sum::<f32>()
                / FRAME_SAMPLES as f32;
            let position = head.position.as_vec3();
            let (kind, body) = Spoken {
                sequence: self.sequence,
                codec: codec.clone(),
                position,
                orientation: head.rotation.as_quat(),
                bounds: [position - BODY_SIZE * Vec3::new(0.5, 0.95, 0.5), BODY_SIZE],
                frame: samples.and_then(|samples| encoder.encode(&samples)),
            }
            .encode();
            mixer.send(kind, &body, Delivery::Unreliable);
            self.sequence = self.sequence.wrapping_add(1);
        }
    }

    pub fn deadline(&self, now: Micros) -> Option<Micros> {
        Some(self.next_send).filter(|due| *due > now)
    }
}
