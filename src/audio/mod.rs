//! Speakers and microphone. The sound server's own thread asks for each frame, so none waits for ours.

mod device;
mod jitter;
mod players;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};

use glam::{Vec2, Vec3};

use self::jitter::JitterBuffer;
pub use self::{device::AudioDevice, players::Players};
use crate::{
    base::{
        clock::{self, seconds},
        lock,
    },
    overte::driver::AudioSink,
};

/// Nearer than this many metres, a sound grows no louder. Each doubling beyond it halves it.
const FULL_VOLUME_DISTANCE: f32 = 2.0;

/// Everything that the speakers play.
#[derive(Default)]
pub struct Mix {
    voices: JitterBuffer,
    pub players: Players,
}

impl Mix {
    pub fn audio_sink(mix: &Arc<Mutex<Self>>) -> AudioSink {
        let mix = mix.clone();
        Box::new(move |heard| lock(&mix).voices.receive(heard, seconds(clock::now())))
    }

    /// 10 ms, left and right interleaved.
    fn next_frame(&mut self) -> Vec<f32> {
        let mut frame = self.voices.next_frame();
        self.players.add_to(&mut frame);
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
