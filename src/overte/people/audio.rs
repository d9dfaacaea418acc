//! The audio mixer's packets: 10 ms of sound each, a hundred a second each way.

use bytes::{Buf, BufMut};
use glam::{Quat, Vec3};

use crate::overte::{
    packet::PacketType,
    wire::{Parsed, ReadFields, WriteFields},
};

pub const SAMPLE_RATE: u32 = 24_000;
/// For each channel.
pub const FRAME_SAMPLES: usize = 240;

/// From a client. A listener sends these too, since they say where the ears are.
#[derive(Clone, Debug, PartialEq)]
pub struct Spoken {
    pub sequence: u16,
    pub codec: String,
    pub position: Vec3,
    pub orientation: Quat,
    /// The least corner and the size of the avatar's box.
    pub bounds: [Vec3; 2],
    /// Mono. `None` is silence.
    pub frame: Option<Vec<u8>>,
}

/// From the mixer.
#[derive(Clone, Debug, PartialEq)]
pub struct Heard {
    pub sequence: u16,
    pub codec: String,
    /// Stereo, and already placed round the listener. `None` is silence.
    pub frame: Option<Vec<u8>>,
}

fn begin(sequence: u16, codec: &str) -> Vec<u8> {
    let mut out = Vec::from(sequence.to_le_bytes());
    out.put_long_bytes(codec.as_bytes());
    out
}

impl Spoken {
    pub fn encode(&self) -> (PacketType, Vec<u8>) {
        let mut out = begin(self.sequence, &self.codec);
        match self.frame {
            Some(_) => out.put_u8(0),
            None => out.put_u16_le(FRAME_SAMPLES as u16),
        }
        out.put_floats::<3>(self.position);
        out.put_floats::<4>(self.orientation);
        for vector in self.bounds {
            out.put_floats::<3>(vector);
        }
        out.extend(self.frame.iter().flatten());
        (
            self.frame
                .as_ref()
                .map_or(PacketType::SILENT_AUDIO, |_| PacketType::MICROPHONE),
            out,
        )
    }

    pub fn parse(kind: PacketType, mut body: &[u8]) -> Parsed<Self> {
        let sequence = body.try_get_u16_le()?;
        let codec = body.long_text()?;
        let is_silent = kind == PacketType::SILENT_AUDIO;
        body.slice(1 + usize::from(is_silent))?;
        Ok(Self {
            sequence,
            codec,
            position: body.vec3()?,
            orientation: Quat::from_array(body.floats()?),
            bounds: [body.vec3()?, body.vec3()?],
            frame: (!is_silent).then(|| body.into()),
        })
    }
}

impl Heard {
    pub fn encode(&self) -> (PacketType, Vec<u8>) {
        let head = begin(self.sequence, &self.codec);
        match &self.frame {
            Some(frame) => (PacketType::MIXED_AUDIO, [&head[..], frame].concat()),
            None => (
                PacketType::SILENT_AUDIO,
                [&head[..], &(2 * FRAME_SAMPLES as u32).to_le_bytes()].concat(),
            ),
        }
    }

    pub fn parse(kind: PacketType, mut body: &[u8]) -> Parsed<Self> {
        Ok(Self {
            sequence: body.try_get_u16_le()?,
            codec: body.long_text()?,
            frame: (kind == PacketType::MIXED_AUDIO).then(|| body.into()),
        })
    }
}

pub fn encode_offer(codecs: &[&str]) -> Vec<u8> {
    let mut out = vec![codecs.len() as u8];
    for codec in codecs.iter() {
        out.put_long_bytes(codec.as_bytes());
    }
    out
}

pub fn parse_offer(mut body: &[u8]) -> Parsed<Vec<String>> {
    (0..body.try_get_u8()?).map(|_| body.long_text()).collect()
}
