//! Sounds that are playing, as one listener or many hear them.

use std::{collections::BTreeMap, sync::Arc};

use glam::Vec2;
use uuid::Uuid;

use super::ear_gains;
use crate::{
    assets::sound::{Playing, Sound},
    base::pose::Pose,
    overte::people::audio::{FRAME_SAMPLES, SAMPLE_RATE},
};

const MAX_AUDIBLE: usize = 64;
const INAUDIBLE: f32 = 0.001;

#[derive(Default)]
pub struct Players {
    /// Of the user, who hears through the speakers.
    pub head: Pose,
    players: BTreeMap<Uuid, Player>,
}

struct Player {
    sound: Arc<Sound>,
    how: Playing,
    /// In the sound's own frames.
    cursor: f64,
    /// For each listener, as the last frame ended. Changes are spread over a frame, or they would click.
    gains: BTreeMap<Uuid, Vec2>,
}

impl Players {
    /// Starts a sound, or changes how it plays.
    pub fn play(&mut self, id: Uuid, sound: &Arc<Sound>, how: Playing) {
        match self
            .players
            .get_mut(&id)
            .filter(|player| Arc::ptr_eq(&player.sound, sound))
        {
            Some(player) => player.how = how,
            None => {
                let cursor = f64::from(how.start.max(0.0)) * f64::from(sound.rate);
                self.players.insert(
                    id,
                    Player {
                        sound: sound.clone(),
                        how,
                        cursor,
                        gains: BTreeMap::new(),
                    },
                );
            }
        }
    }

    pub fn stop(&mut self, id: Uuid) {
        self.players.remove(&id);
    }

    /// Adds what the user hears of the next frame, and goes on to the one after.
    pub(super) fn add_to(&mut self, frame: &mut [f32]) {
        self.add_for(Uuid::nil(), self.head, frame);
        self.advance();
    }

    /// Adds what one listener hears of the next frame, left and right interleaved. False if that is nothing.
    pub fn add_for(&mut self, listener: Uuid, head: Pose, frame: &mut [f32]) -> bool {
        let to_head = head.inverse();
        let mut audible = 0;
        for player in self.players.values_mut() {
            let wanted = player.wanted_gains(to_head);
            let gains = player.gains.insert(listener, wanted).unwrap_or_default();
            if wanted.max(gains).max_element() > INAUDIBLE
                && audible < MAX_AUDIBLE
                && !player.has_ended()
            {
                audible += 1;
                player.add_to(frame, [gains, wanted]);
            }
        }
        audible > 0
    }

    /// Goes on by one frame.
    pub fn advance(&mut self) {
        for player in self.players.values_mut() {
            player.cursor += player.step() * FRAME_SAMPLES as f64;
        }
    }

    pub fn forget(&mut self, listener: Uuid) {
        for player in self.players.values_mut() {
            player.gains.remove(&listener);
        }
    }
}

impl Player {
    fn wanted_gains(&self, to_head: Pose) -> Vec2 {
        let placed = self.how.position.map_or(Vec2::ONE, |position| {
            ear_gains(to_head.transform(position).as_vec3())
        });
        match self.how.volume > 0.0 {
            true => placed * self.how.volume.min(1.0),
            false => Vec2::ZERO,
        }
    }

    /// The sound's own frames for each sample that is played.
    fn step(&self) -> f64 {
        let pitch = match self.how.pitch > 0.0 {
            true => self.how.pitch.clamp(1.0 / 16.0, 16.0),
            false => 1.0,
        };
        f64::from(pitch) * f64::from(self.sound.rate) / f64::from(SAMPLE_RATE)
    }

    fn has_ended(&self) -> bool {
        !self.how.loops && self.cursor / f64::from(self.sound.rate) >= self.sound.seconds()
    }

    fn add_to(&self, frame: &mut [f32], [first, last]: [Vec2; 2]) {
        let step = self.step();
        for (index, pair) in frame.as_chunks_mut::<2>().0.iter_mut().enumerate() {
            let sample = self
                .sound
                .sample(self.cursor + step * index as f64, self.how.loops);
            let sample = self
                .how
                .position
                .map_or(sample, |_| Vec2::splat(sample.element_sum() / 2.0));
            *pair = (Vec2::from(*pair)
                + sample * first.lerp(last, index as f32 / FRAME_SAMPLES as f32))
            .into();
        }
    }
}
