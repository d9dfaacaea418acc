use std::{f32::consts::TAU, ffi::c_void, sync::Arc};

use glam::DVec3;
use uuid::Uuid;

use super::{Players, jitter::JitterBuffer};
use crate::{
    assets::{
        file::File,
        sound::{Playing, Sound},
    },
    overte::people::{
        audio::{FRAME_SAMPLES, Heard},
        codec::{Decoder, Encoder, OPUS, PCM, to_integer},
    },
};

fn tone(frame: usize, channels: usize) -> Vec<i16> {
    let sample = |index: usize| {
        let time = ((frame * FRAME_SAMPLES + index / channels) % 24_000) as f32 / 24_000.0;
        to_integer(
            0.3 * (TAU * 440.0 * time).sin()
                + 0.1 * (TAU * [1230.0, 2100.0][index % channels] * time).sin(),
        )
    };
    (0..FRAME_SAMPLES * channels).map(sample).collect()
}

fn level(samples: &[f32]) -> f32 {
    (samples.iter().map(|sample| sample * sample).sum::<f32>() / samples.len() as f32).sqrt()
}

/// A minute of a tone, sent by a clock that is `rate` times ours. Gives the longest gap and the last delay, in ms.
fn play(codec: &str, loss: f64, jitter: f64, rate: f64) -> (usize, f64) {
    let mut encoder = Encoder::new(codec, 2);
    let mut random = fastrand::Rng::with_seed(3);
    // The last ones are silent, so that the end of the tone shows the delay.
    let mut packets = Vec::from_iter((0..6100).filter_map(|number| {
        let frame = if number < 6000 {
            encoder.encode(&tone(number, 2))
        } else {
            None
        };
        let heard = Heard {
            sequence: 63_000_u16.wrapping_add(number as u16),
            codec: codec.into(),
            frame,
        };
        (random.f64() >= loss)
            .then(|| (number as f64 / 100.0 / rate + random.f64() * jitter, heard))
    }));
    packets.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut buffer = JitterBuffer::default();
    let mut played = Vec::new();
    for tick in 0..6100 {
        while let Some((arrival, heard)) =
            packets.pop_if(|(arrival, _)| *arrival <= f64::from(tick) / 100.0)
        {
            buffer.receive(heard, arrival);
        }
        played.extend(buffer.next_frame());
    }
    // By the millisecond. A gap is 12 dB or more below the tone.
    let loud = Vec::from_iter(
        played
            .chunks(48)
            .enumerate()
            .filter(|(_, part)| level(part) > 0.25 * 0.22)
            .map(|(time, _)| time),
    );
    assert!(loud[0] < 200);
    (
        loud.windows(2)
            .map(|pair| pair[1] - pair[0] - 1)
            .max()
            .unwrap(),
        *loud.last().unwrap() as f64 - 60_000.0 / rate,
    )
}

#[test]
fn with_loss_and_jitter_no_gap_is_longer_than_20_ms() {
    for codec in [OPUS, PCM] {
        let (gap, delay) = play(codec, 0.05, 0.03, 1.0);
        println!("{codec}: the longest gap is {gap} ms, and the delay {delay} ms");
        assert!(gap <= 20 && delay < 120.0, "{codec}: {gap} ms, {delay} ms");
    }
}

#[test]
fn on_a_clean_link_the_delay_stays_short_though_the_clocks_differ() {
    for rate in [0.995, 1.0, 1.005] {
        let (gap, delay) = play(PCM, 0.0, 0.0, rate);
        assert!(
            gap <= 5 && (0.0..60.0).contains(&delay),
            "{rate}: {gap} ms, {delay} ms"
        );
    }
}

#[test]
fn our_opus_agrees_with_libopus_in_both_directions() {
    // SAFETY: libopus runs nothing as it loads, and is called as its header declares.
    let Ok(library) = (unsafe { libloading::Library::new("libopus.so.0") }) else {
        return crate::testing::skip("libopus");
    };
    for channels in [1, 2] {
        unsafe {
            let new_encoder = library
                .get::<unsafe extern "C" fn(i32, i32, i32, *mut i32) -> *mut c_void>(
                    b"opus_encoder_create",
                )
                .unwrap();
            let new_decoder = library
                .get::<unsafe extern "C" fn(i32, i32, *mut i32) -> *mut c_void>(
                    b"opus_decoder_create",
                )
                .unwrap();
            let encode = library
                .get::<unsafe extern "C" fn(*mut c_void, *const i16, i32, *mut u8, i32) -> i32>(
                    b"opus_encode",
                )
                .unwrap();
            let decode = library.get::<unsafe extern "C" fn(*mut c_void, *const u8, i32, *mut f32, i32, i32) -> i32>(b"opus_decode_float").unwrap();
            // Ours, and libopus set for voice and for music.
            for application in [None, Some(2048), Some(2049)] {
                let theirs = application
                    .map(|application| new_encoder(24_000, channels as i32, application, &mut 0));
                let mut encoder = Encoder::new(OPUS, channels);
                let mut decoder = Decoder::new(OPUS, channels);
                let reference = new_decoder(24_000, channels as i32, &mut 0);
                let mut sent = Vec::new();
                let mut ours = Vec::new();
                let mut expected = Vec::new();
                for samples in (0..100).map(|frame| tone(frame, channels)) {
                    let mut packet = vec![0; 1000];
                    match theirs {
                        Some(theirs) => {
                            let size =
                                encode(theirs, samples.as_ptr(), 240, packet.as_mut_ptr(), 1000);
                            packet.truncate(size as usize);
                        }
                        None => packet = encoder.encode(&samples).unwrap(),
                    }
                    let mut frame = vec![0.0; samples.len()];
                    assert_eq!(
                        decode(
                            reference,
                            packet.as_ptr(),
                            packet.len() as i32,
                            frame.as_mut_ptr(),
                            240,
                            0
                        ),
                        240
                    );
                    expected.extend(frame);
                    ours.extend(decoder.decode(Some(&packet)));
                    sent.extend(samples.iter().map(|sample| f32::from(*sample) / 32768.0));
                }
                let decibels = |a: &[f32], b: &[f32]| {
                    20.0 * (level(a) / level(&Vec::from_iter(a.iter().zip(b).map(|(a, b)| a - b))))
                        .log10()
                };
                let agreement = decibels(&expected, &ours);
                let fidelity = decibels(&sent[4800..], &expected[4800 + 60 * channels..]);
                println!(
                    "{channels} channels, {application:?}: the decoders agree to {agreement} dB; fidelity {fidelity} dB"
                );
                assert!(
                    agreement > 40.0 && (application.is_some() || fidelity > 20.0),
                    "{application:?}: {agreement} dB, {fidelity} dB"
                );
            }
        }
    }
}

#[test]
fn a_sound_has_its_place_volume_and_pitch_and_ends_unless_it_loops() {
    // A tenth of a second at 48 kHz.
    let samples = Vec::from_iter(
        (0..20)
            .flat_map(|frame| tone(frame, 1))
            .flat_map(i16::to_le_bytes),
    );
    let sound = Arc::new(
        Sound::decode(&File {
            url: "atp:/a.raw".parse().unwrap(),
            bytes: samples.into(),
        })
        .unwrap(),
    );
    let heard = |how: Playing| {
        let mut players = Players::default();
        players.play(Uuid::nil(), &sound, how);
        let frames = Vec::from_iter((0..30).map(|_| {
            let mut frame = vec![0.0; 2 * FRAME_SAMPLES];
            players.add_to(&mut frame);
            [0, 1].map(|side| level(&Vec::from_iter(frame[side..].iter().copied().step_by(2))))
        }));
        (
            frames[2].map(|side| (side / 0.22 * 10.0).round() / 10.0),
            frames.iter().filter(|frame| frame[1] > 0.0).count(),
        )
    };
    let plain = Playing {
        position: None,
        volume: 1.0,
        pitch: 1.0,
        loops: false,
        start: 0.0,
    };
    assert_eq!(heard(plain), ([1.0, 1.0], 10));
    assert_eq!(
        heard(Playing {
            volume: 0.5,
            pitch: 2.0,
            ..plain
        }),
        ([0.5, 0.5], 5)
    );
    assert_eq!(
        heard(Playing {
            position: Some(DVec3::X * 2.0),
            loops: true,
            ..plain
        }),
        ([0.3, 1.0], 30)
    );
    assert_eq!(
        heard(Playing {
            position: Some(DVec3::Z * 4.0),
            start: 0.05,
            ..plain
        }),
        ([0.5, 0.5], 5)
    );
}
