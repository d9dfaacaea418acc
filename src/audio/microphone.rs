//! What becomes of the microphone's sound before it is sent: cleaning, measuring and the gate.

use std::sync::{Arc, Mutex};

use sonora::{
    AudioProcessing, Config, StreamConfig,
    config::{EchoCanceller, NoiseSuppression},
};

use super::Mix;
use crate::{
    base::lock,
    overte::people::audio::{FRAME_SAMPLES, SAMPLE_RATE},
};

/// The meter spans this many decibels below full scale.
const METER_RANGE: f32 = 60.0;
/// How far the meter falls in a frame, so that a slow reader still sees each word.
const METER_FALL: f32 = 0.02;

/// Shared with the sound server's thread.
#[derive(Clone, Copy, Default)]
pub struct MicrophoneState {
    /// Nothing is sent, but the echo canceller goes on learning the room.
    pub is_gate_shut: bool,
    /// No echo cancellation and no noise suppression.
    pub is_raw: bool,
    /// From 0 to 1, of what is sent or would be.
    pub level: f32,
}

pub struct Microphone {
    state: Arc<Mutex<MicrophoneState>>,
    mix: Arc<Mutex<Mix>>,
    cleaner: Option<AudioProcessing>,
}

fn cleaner() -> AudioProcessing {
    let stream = StreamConfig::new(SAMPLE_RATE, 1);
    AudioProcessing::builder()
        .config(Config {
            echo_canceller: Some(EchoCanceller::default()),
            noise_suppression: Some(NoiseSuppression::default()),
            ..Config::default()
        })
        .capture_config(stream)
        .render_config(stream)
        .build()
}

fn level(frame: &[i16]) -> f32 {
    let squares = frame
        .iter()
        .map(|sample| (f32::from(*sample) / 32_768.0).powi(2));
    let decibels = 10.0 * (squares.sum::<f32>() / FRAME_SAMPLES as f32).log10();
    (1.0 + decibels / METER_RANGE).clamp(0.0, 1.0)
}

impl Microphone {
    /// The echo that is taken out is that of `mix`.
    pub fn new(state: &Arc<Mutex<MicrophoneState>>, mix: &Arc<Mutex<Mix>>) -> Self {
        lock(mix).played.clear();
        lock(state).level = 0.0;
        Self {
            state: state.clone(),
            mix: mix.clone(),
            cleaner: None,
        }
    }

    /// Takes 10 ms, and gives what is to be sent.
    pub fn hear(&mut self, mut frame: Vec<i16>) -> Option<Vec<i16>> {
        let played = std::mem::take(&mut lock(&self.mix).played);
        if lock(&self.state).is_raw {
            self.cleaner = None;
        } else {
            let cleaner = self.cleaner.get_or_insert_with(cleaner);
            let mut cleaned = vec![0; FRAME_SAMPLES];
            let outcome = played
                .iter()
                .try_for_each(|far| cleaner.process_render_i16(far, &mut cleaned))
                .and_then(|()| cleaner.process_capture_i16(&frame, &mut cleaned));
            match outcome {
                Ok(()) => frame = cleaned,
                Err(error) => {
                    tracing::debug!("a frame of the microphone is sent as it came: {error}")
                }
            }
        }
        let mut state = lock(&self.state);
        state.level = level(&frame).max(state.level - METER_FALL);
        (!state.is_gate_shut).then_some(frame)
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::VecDeque, f32::consts::TAU};

    use super::*;
    use crate::{
        assets::sound::{Playing, Sound},
        audio::Volumes,
        overte::people::{
            audio::Heard,
            codec::{Encoder, PCM, to_integer},
        },
    };

    /// Syllables of a gliding pitch with its harmonics and some breath, and pauses between them.
    fn speech(seed: u64, pitch: f32) -> impl Iterator<Item = f32> {
        let mut random = fastrand::Rng::with_seed(seed);
        std::iter::repeat_with(move || {
            let (length, pause) = (random.usize(3000..8000), random.usize(500..4000));
            let (start, glide, formant) = (
                pitch * (0.8 + 0.4 * random.f32()),
                random.f32() - 0.5,
                3.0 + 6.0 * random.f32(),
            );
            let mut phase = 0.0;
            let mut syllable = Vec::from_iter((0..length).map(|index| {
                let share = index as f32 / length as f32;
                phase = (phase + start * (1.0 + 0.4 * glide * share) / SAMPLE_RATE as f32).fract();
                let harmonic =
                    |number: f32| (TAU * phase * number).sin() / (1.0 + (number - formant).abs());
                let voice: f32 = (1..20_u8).map(f32::from).map(harmonic).sum();
                0.1 * (TAU / 2.0 * share).sin() * (voice + 0.3 * (random.f32() - 0.5))
            }));
            syllable.resize(length + pause, 0.0);
            syllable
        })
        .flatten()
    }

    /// Speakers that the microphone hears 80 ms late, and again from two walls.
    struct Room {
        mix: Arc<Mutex<Mix>>,
        state: Arc<Mutex<MicrophoneState>>,
        microphone: Microphone,
        far: Box<dyn Iterator<Item = f32>>,
        near: Box<dyn Iterator<Item = f32>>,
        air: VecDeque<f32>,
        random: fastrand::Rng,
        frames: u16,
    }

    impl Room {
        fn new() -> Self {
            let (mix, state) = Default::default();
            Self {
                microphone: Microphone::new(&state, &mix),
                mix,
                state,
                far: Box::new(speech(1, 120.0)),
                near: Box::new(speech(2, 210.0)),
                air: vec![0.0; 3000].into(),
                random: fastrand::Rng::with_seed(3),
                frames: 0,
            }
        }

        /// With these gains of the far voice, the near one and a hiss, gives the decibels from the microphone to what is sent.
        fn run(&mut self, seconds: usize, [far, near, hiss]: [f32; 3]) -> f32 {
            let energy = |frame: &[i16]| {
                frame
                    .iter()
                    .map(|sample| f32::from(*sample).powi(2))
                    .sum::<f32>()
            };
            let (mut heard, mut sent) = (0.0, 0.0);
            for _ in 0..100 * seconds {
                self.frames += 1;
                let voice = Vec::from_iter(
                    self.far
                        .by_ref()
                        .take(FRAME_SAMPLES)
                        .flat_map(|sample| [to_integer(sample * far); 2]),
                );
                let mixed = Heard {
                    sequence: self.frames,
                    codec: PCM.into(),
                    frame: Encoder::new(PCM, 2).encode(&voice),
                };
                lock(&self.mix)
                    .voices
                    .receive(mixed, f64::from(self.frames) / 100.0);
                let played = lock(&self.mix).next_frame();
                let frame = Vec::from_iter(played.iter().step_by(2).zip(self.near.by_ref()).map(
                    |(speaker, voice)| {
                        self.air.pop_back();
                        self.air.push_front(*speaker);
                        let echo =
                            0.5 * self.air[1920] - 0.2 * self.air[2200] + 0.1 * self.air[2900];
                        to_integer(echo + voice * near + hiss * (self.random.f32() - 0.5))
                    },
                ));
                heard += energy(&frame);
                sent += energy(&self.microphone.hear(frame).unwrap_or_default());
            }
            10.0 * (sent / heard).log10()
        }
    }

    #[test]
    fn echo_is_learnt_behind_a_shut_gate_and_taken_out_and_speech_survives() {
        let mut room = Room::new();
        lock(&room.state).is_gate_shut = true;
        assert_eq!(room.run(5, [1.0, 0.0, 0.001]), f32::NEG_INFINITY);
        lock(&room.state).is_gate_shut = false;
        let echo = room.run(3, [1.0, 0.0, 0.001]);
        let both = room.run(4, [1.0, 1.0, 0.001]);
        let speech = room.run(4, [0.0, 1.0, 0.001]);
        println!("echo {echo} dB, both {both} dB, speech {speech} dB");
        assert!(echo < -25.0 && both > -8.0 && speech > -3.0);
        lock(&room.state).is_raw = true;
        assert_eq!(room.run(1, [1.0, 0.0, 0.001]), 0.0);
    }

    #[test]
    fn a_steady_hiss_is_lowered() {
        let mut room = Room::new();
        room.run(3, [0.0, 0.0, 0.03]);
        let hiss = room.run(2, [0.0, 0.0, 0.03]);
        println!("hiss {hiss} dB");
        assert!(hiss < -9.0);
    }

    #[test]
    fn the_meter_rises_at_once_even_behind_a_shut_gate_and_falls_within_a_second() {
        let mut room = Room::new();
        *lock(&room.state) = MicrophoneState {
            is_gate_shut: true,
            is_raw: true,
            level: 0.0,
        };
        let mut level_after = |frames, sample| {
            for _ in 0..frames {
                assert_eq!(room.microphone.hear(vec![sample; FRAME_SAMPLES]), None);
            }
            (lock(&room.state).level * 100.0).round()
        };
        assert_eq!(
            [
                level_after(1, 1036),
                level_after(1, i16::MIN),
                level_after(5, 0),
                level_after(50, 0)
            ],
            [50.0, 100.0, 90.0, 0.0]
        );
    }

    #[test]
    fn voices_and_the_world_have_their_own_volumes_which_outlast_a_world() {
        let peak = |volumes: Volumes| {
            let mut room = Room::new();
            lock(&room.state).is_raw = true;
            lock(&room.mix).volumes = volumes;
            lock(&room.mix).forget_world();
            room.far = Box::new(std::iter::repeat(0.4));
            let sound = Sound {
                rate: SAMPLE_RATE,
                channels: 1,
                samples: vec![to_integer(0.2); 100],
            };
            lock(&room.mix).players.play(
                uuid::Uuid::nil(),
                &sound.into(),
                Playing {
                    position: None,
                    volume: 1.0,
                    pitch: 1.0,
                    start: 0.0,
                    loops: true,
                },
            );
            room.run(1, [1.0, 0.0, 0.0]);
            (room.air[0] * 100.0).round()
        };
        let volumes = [(1.0, 1.0), (0.5, 0.0), (0.0, 0.5), (f32::NAN, -1.0)];
        assert_eq!(
            volumes.map(|(world, voices)| peak(Volumes { world, voices })),
            [60.0, 10.0, 20.0, 0.0]
        );
    }
}
