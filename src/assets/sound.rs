//! Sounds, decoded whole: WAV, MP3, and Overte's headerless samples.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use glam::{DVec3, Vec2};
use symphonia::core::{
    formats::{TrackType, probe::Hint},
    io::MediaSourceStream,
};

use super::file::File;

/// About twelve minutes of stereo at 44.1 kHz.
const MAX_SAMPLES: usize = 64 << 20;
const RAW_RATE: u32 = 48_000;

pub struct Sound {
    pub rate: u32,
    pub channels: usize,
    /// Interleaved, and never empty.
    pub samples: Vec<i16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Playing {
    /// `None` is heard alike everywhere.
    pub position: Option<DVec3>,
    pub volume: f32,
    pub pitch: f32,
    pub loops: bool,
    /// In seconds.
    pub start: f32,
}

impl Sound {
    pub fn decode(file: &File) -> Result<Self> {
        let name = file.url.path().to_ascii_lowercase();
        let sound = match name.strip_suffix(".raw") {
            Some(stem) => Self {
                rate: RAW_RATE,
                channels: if stem.ends_with(".stereo") { 2 } else { 1 },
                samples: file
                    .bytes
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(i16::from_le_bytes)
                    .collect(),
            },
            None => Self::decode_packets(file.bytes.to_vec())?,
        };
        ensure!(
            sound.rate > 0 && (1..=sound.samples.len()).contains(&sound.channels),
            "it holds no sound"
        );
        Ok(sound)
    }

    fn decode_packets(bytes: Vec<u8>) -> Result<Self> {
        let source = MediaSourceStream::new(Box::new(Cursor::new(bytes)), Default::default());
        let probed = symphonia::default::get_probe().probe(
            &Hint::new(),
            source,
            Default::default(),
            Default::default(),
        );
        let mut format = probed.ok().context("it is not a WAV or MP3 file")?;
        let track = format
            .default_track(TrackType::Audio)
            .and_then(|track| track.codec_params.as_ref()?.audio());
        let mut decoder = symphonia::default::get_codecs()
            .make_audio_decoder(track.context("it holds no sound")?, &Default::default())
            .context("its samples are in a form that cannot be read")?;
        let mut sound = Self {
            rate: 0,
            channels: 0,
            samples: Vec::new(),
        };
        let mut samples = Vec::<i16>::new();
        // A damaged packet costs only itself, and a file that is cut short plays as far as it goes.
        while let Ok(Some(packet)) = format.next_packet() {
            let Ok(decoded) = decoder.decode(&packet) else {
                continue;
            };
            sound.rate = decoded.spec().rate();
            sound.channels = decoded.spec().channels().count();
            decoded.copy_to_vec_interleaved(&mut samples);
            sound.samples.extend(&samples);
            ensure!(
                sound.samples.len() <= MAX_SAMPLES,
                "it is longer than {MAX_SAMPLES} samples"
            );
        }
        Ok(sound)
    }

    fn frames(&self) -> usize {
        self.samples.len() / self.channels
    }

    pub fn seconds(&self) -> f64 {
        self.frames() as f64 / f64::from(self.rate)
    }

    /// Left and right, from -1 to 1, at a place between frames.
    pub fn sample(&self, cursor: f64, loops: bool) -> Vec2 {
        let frame = |index: usize| {
            let first =
                if loops { index % self.frames() } else { index }.saturating_mul(self.channels);
            let sample = |channel| {
                self.samples
                    .get(first.saturating_add(channel))
                    .map_or(0.0, |sample| f32::from(*sample) / 32768.0)
            };
            Vec2::new(sample(0), sample(usize::from(self.channels == 2)))
        };
        frame(cursor as usize).lerp(
            frame((cursor as usize).saturating_add(1)),
            cursor.fract() as f32,
        )
    }
}
