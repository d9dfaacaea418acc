//! Speakers and microphone. The sound server's own thread asks for each frame, so none waits for ours.

mod device;
mod jitter;
mod microphone;
mod players;
#[cfg(test)]
mod tests;

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use glam::{Vec2, Vec3};

use self::jitter::JitterBuffer;
pub use self::{
    device::AudioDevice,
    microphone::{Microphone, MicrophoneState},
    players::Players,
};
use crate::{
    base::{
        clock::{self, seconds},
        lock,
    },
    overte::{driver::AudioSink, people::codec::to_integer},
};

/// Nearer than this many metres, a sound grows no louder. Each doubling beyond it halves it.
const FULL_VOLUME_DISTANCE: f32 = 2.0;

const LOUDEST: f32 = 2.0;
/// In frames. An echo that is later than this cannot be found.
const PLAYED_KEPT: usize = 50;

/// Factors from 0 to 2.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Volumes {
    /// Of the sounds that are played here.
    pub world: f32,
    /// Of what the domain's mixer sends.
    pub voices: f32,
}

impl Default for Volumes {
    fn default() -> Self {
        Self {
            world: 1.0,
            voices: 1.0,
        }
    }
}

/// Everything that the speakers play.
#[derive(Default)]
pub struct Mix {
    voices: JitterBuffer,
    pub players: Players,
    pub volumes: Volumes,
    /// In mono, for the microphone to take out its echo.
    played: VecDeque<Vec<i16>>,
}

impl Mix {
    pub fn audio_sink(mix: &Arc<Mutex<Self>>) -> AudioSink {
        let mix = mix.clone();
        Box::new(move |heard| lock(&mix).voices.receive(heard, seconds(clock::now())))
    }

    pub fn forget_world(&mut self) {
        (self.voices, self.players) = Default::default();
    }

    /// 10 ms, left and right interleaved.
    fn next_frame(&mut self) -> Vec<f32> {
        let mut frame = self.voices.next_frame();
        let mut sounds = vec![0.0; frame.len()];
        self.players.add_to(&mut sounds);
        let [world, voices] = [self.volumes.world, self.volumes.voices].map(|volume| {
            if volume > 0.0 {
                volume.min(LOUDEST)
            } else {
                0.0
            }
        });
        for (sample, sound) in frame.iter_mut().zip(sounds) {
            *sample = *sample * voices + sound * world;
        }
        if self.played.len() == PLAYED_KEPT {
            self.played.pop_front();
        }
        let pairs = frame.as_chunks().0.iter();
        self.played.push_back(
            pairs
                .map(|[left, right]| to_integer((left + right) / 2.0))
                .collect(),
        );
        frame
    }
}

/// For the left and the right ear, of a sound at this offset from the head.
pub fn ear_gains(offset: Vec3) -> Vec2 {
    let side = 0.7 * offset.x / offset.length().max(0.5);
    let gains = Vec2::new(1.0 - side, 1.0 + side).min(Vec2::ONE)
        * (FULL_VOLUME_DISTANCE / offset.length()).min(1.0);
    if offset.is_finite() {
        gains
    } else {
        Vec2::ZERO
    }
}
