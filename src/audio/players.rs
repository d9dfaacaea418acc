//! Sounds that are played here and not by the mixer.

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
    pub head: Pose,
    players: BTreeMap<Uuid, Player>,
}

struct Player {
    sound: Arc<Sound>,
    how: Playing,
    /// In the sound's own frames.
    cursor: f64,
    /// As the last frame ended. Changes are spread over a frame, or they would click.
    gains: Vec2,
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
                        gains: Vec2::ZERO,
                    },
                );
            }
        }
    }

    pub fn stop(&mut self, id: Uuid) {
        self.players.remove(&id);
    }

    pub(super) fn add_to(&mut self, frame: &mut [f32]) {
        let to_head = self.head.inverse();
        let mut audible = 0;
        for Player {
            sound,
            how,
            cursor,
            gains,
        } in self.players.values_mut()
        {
            let placed = how.position.map_or(Vec2::ONE, |position| {
                ear_gains(to_head.transform(position).as_vec3())
            });
            let wanted = placed
                * if how.volume > 0.0 {
                    how.volume.min(1.0)
                } else {
                    0.0
                };
            let pitch = if how.pitch > 0.0 {
                how.pitch.clamp(1.0 / 16.0, 16.0)
            } else {
                1.0
            };
            let step = f64::from(pitch) * f64::from(sound.rate) / f64::from(SAMPLE_RATE);
            if wanted.max(*gains).max_element() > INAUDIBLE && audible < MAX_AUDIBLE {
                audible += 1;
                for (index, pair) in frame.as_chunks_mut::<2>().0.iter_mut().enumerate() {
                    let sample = sound.sample(*cursor + step * index as f64, how.loops);
                    let sample = how
                        .position
                        .map_or(sample, |_| Vec2::splat(sample.element_sum() / 2.0));
                    *pair = (Vec2::from(*pair)
                        + sample * gains.lerp(wanted, index as f32 / FRAME_SAMPLES as f32))
                    .into();
                }
            }
            *cursor += step * FRAME_SAMPLES as f64;
            *gains = wanted;
        }
    }
}
