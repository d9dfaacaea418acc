//! Opus, and plain samples for a mixer that has no Opus.

use std::panic::{AssertUnwindSafe, catch_unwind};

use opus_rs::{Application, OpusDecoder, OpusEncoder};

use super::audio::{FRAME_SAMPLES, SAMPLE_RATE};

pub const OPUS: &str = "opus";
pub const PCM: &str = "pcm";
const MAX_PACKET_BYTES: usize = 400;
const BITS_PER_SECOND_AND_CHANNEL: i32 = 64_000;
const FULL_SCALE: f32 = 32768.0;
/// What is left of a lost stretch of plain samples after each frame.
const CONCEALMENT_DECAY: f32 = 0.8;
/// The periods tried when a lost frame is filled in: the pitches of voices.
const PERIODS: std::ops::RangeInclusive<usize> = 60..=FRAME_SAMPLES;

pub struct Encoder(Option<OpusEncoder>);

pub struct Decoder {
    opus: Option<OpusDecoder>,
    channels: usize,
    /// The last two frames of plain samples.
    history: Vec<f32>,
}

pub fn to_integer(sample: f32) -> i16 {
    (sample * FULL_SCALE) as i16
}

impl Encoder {
    pub fn new(codec: &str, channels: usize) -> Self {
        let opus = (codec == OPUS).then(|| {
            OpusEncoder::new(
                SAMPLE_RATE as i32,
                channels,
                Application::RestrictedLowDelay,
            )
            .ok()
        });
        Self(opus.flatten().map(|mut opus| {
            opus.bitrate_bps = BITS_PER_SECOND_AND_CHANNEL * channels as i32;
            opus
        }))
    }

    /// One frame, with its channels interleaved.
    pub fn encode(&mut self, samples: &[i16]) -> Option<Vec<u8>> {
        let Some(opus) = &mut self.0 else {
            return Some(
                samples
                    .iter()
                    .flat_map(|sample| sample.to_le_bytes())
                    .collect(),
            );
        };
        let mut packet = vec![0; MAX_PACKET_BYTES];
        let size = opus.encode_i16(samples, FRAME_SAMPLES, &mut packet).ok()?;
        packet.truncate(size);
        Some(packet)
    }
}

impl Decoder {
    pub fn new(codec: &str, channels: usize) -> Self {
        Self {
            opus: (codec == OPUS)
                .then(|| OpusDecoder::new(SAMPLE_RATE as i32, channels).ok())
                .flatten(),
            channels,
            history: vec![0.0; 2 * FRAME_SAMPLES * channels],
        }
    }

    /// Always one whole frame. For a packet that is lost or damaged, it continues what came before.
    pub fn decode(&mut self, packet: Option<&[u8]>) -> Vec<f32> {
        let mut frame = vec![0.0; FRAME_SAMPLES * self.channels];
        if let Some(opus) = &mut self.opus {
            let mut attempt = |packet: &[u8]| {
                let decoded = catch_unwind(AssertUnwindSafe(|| {
                    opus.decode(packet, FRAME_SAMPLES, &mut frame)
                }));
                matches!(decoded, Ok(Ok(_)))
            };
            if !packet.is_some_and(&mut attempt) && !attempt(&[]) {
                *self = Self::new(OPUS, self.channels);
            }
            for sample in frame.iter_mut().filter(|sample| !sample.is_finite()) {
                *sample = 0.0;
            }
            return frame;
        }
        match packet.filter(|packet| packet.len() == 2 * frame.len()) {
            Some(packet) => {
                frame = Vec::from_iter(
                    packet
                        .as_chunks()
                        .0
                        .iter()
                        .map(|bytes| f32::from(i16::from_le_bytes(*bytes)) / FULL_SCALE),
                )
            }
            None => self.repeat_last_period(&mut frame),
        }
        self.history.drain(..frame.len());
        self.history.extend(&frame);
        frame
    }

    fn repeat_last_period(&self, frame: &mut [f32]) {
        let end = self.history.len();
        let mismatch = |period: &usize| {
            let pairs = self.history[end / 2..]
                .iter()
                .zip(&self.history[end / 2 - period * self.channels..]);
            pairs
                .map(|(now, then)| (now - then).powi(2))
                .sum::<f32>()
                .to_bits()
        };
        let period = PERIODS.min_by_key(mismatch).unwrap_or(FRAME_SAMPLES) * self.channels;
        for (sample, earlier) in frame
            .iter_mut()
            .zip(self.history[end - period..].iter().cycle())
        {
            *sample = earlier * CONCEALMENT_DECAY;
        }
    }
}
