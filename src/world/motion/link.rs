//! A seeded network link, with an entity that circles at its far end. For tests and benchmarks.

use glam::DVec3;

use super::{physics::Body, track::Track};
use crate::base::{playout::Playout, pose::Pose};

const SAMPLE_RATE: f64 = 45.0;
const FRAME: f64 = 1.0 / 90.0;
const DURATION: f64 = 120.0;
/// The clock may take this long to find its delay.
const SETTLING: f64 = 10.0;
const FIXED_DELAY: f64 = 0.1;
const BURST_LENGTH: f64 = 0.12;

#[derive(Clone, Copy)]
pub struct Link {
    pub name: &'static str,
    /// One way, in seconds. The jitter is added or taken away.
    latency: f64,
    jitter: f64,
    loss: f64,
    /// How often a second the link stalls, and then delivers everything at once.
    bursts: f64,
    /// How much faster the sender's clock runs.
    drift: f64,
}

const LAN: Link = Link {
    name: "LAN",
    latency: 0.001,
    jitter: 0.0005,
    loss: 0.0,
    bursts: 0.0,
    drift: 0.0,
};

pub const LINKS: [Link; 5] = [
    LAN,
    Link {
        name: "60 ms, 30 ms jitter, bursts, 5% loss",
        latency: 0.06,
        jitter: 0.03,
        loss: 0.05,
        bursts: 0.5,
        ..LAN
    },
    Link {
        name: "300 ms",
        latency: 0.3,
        jitter: 0.005,
        ..LAN
    },
    Link {
        name: "sender's clock 1% fast",
        drift: 0.01,
        ..LAN
    },
    Link {
        name: "sender's clock 1% slow",
        drift: -0.01,
        ..LAN
    },
];

#[derive(Debug, Default)]
pub struct LinkResult {
    /// The mean distance in millimetres from where the entity truly was at the time being played, to a tenth.
    pub path_error: f64,
    pub frozen_frames: usize,
    /// The mean, in seconds, beyond the link's own latency.
    pub delay: f64,
    /// The furthest that the clock's rate was from 1.
    pub bend: f64,
}

fn place_at(time: f64) -> DVec3 {
    DVec3::new(time.cos(), 0.0, time.sin()) * 2.0
}

impl Link {
    /// Each sample's arrival and stamp, in order of arrival.
    fn deliveries(self, seed: u64) -> Vec<(f64, f64)> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut stalled_until = 0.0_f64;
        let mut deliveries = Vec::new();
        for number in 0..(1.1 * DURATION * SAMPLE_RATE) as usize {
            let stamp = number as f64 / SAMPLE_RATE;
            let due = stamp / (1.0 + self.drift) + self.latency;
            if random.f64() < self.bursts / SAMPLE_RATE {
                stalled_until = due + BURST_LENGTH;
            }
            let arrival = due + self.jitter * (2.0 * random.f64() - 1.0);
            if random.f64() >= self.loss {
                deliveries.push((arrival.max(stalled_until), stamp));
            }
        }
        deliveries.sort_by(|a, b| a.0.total_cmp(&b.0));
        deliveries
    }

    /// Without pacing, the same buffer is played a fixed 100 ms behind the first sample's arrival.
    pub fn play(self, seed: u64, is_paced: bool) -> LinkResult {
        let at = |time| Body {
            pose: Pose::at(place_at(time)),
            ..Body::default()
        };
        let mut deliveries = self.deliveries(seed).into_iter().peekable();
        let (began, first_stamp) = *deliveries.peek().unwrap();
        let mut track = Track::new(at(0.0), 0.0, 0.0);
        let mut playback = LinkResult::default();
        let mut newest = f64::MIN;
        let mut frames = 0.0;
        for now in (0..(DURATION / FRAME) as usize).map(|frame| began + frame as f64 * FRAME) {
            let before = track.pose();
            let time_before = track.clock.time;
            if !is_paced {
                track.clock = Playout::at(time_before);
            }
            track.advance(FRAME, 2.0 * self.latency);
            let bend = (track.clock.time - time_before) / FRAME - 1.0;
            while let Some((_, stamp)) = deliveries.next_if(|(arrival, _)| *arrival <= now) {
                track.receive(at(stamp), Some(stamp), stamp > newest, now);
                newest = newest.max(stamp);
            }
            if now > SETTLING {
                let played = if is_paced {
                    track.clock.time
                } else {
                    first_stamp + now - began - FIXED_DELAY
                };
                frames += 1.0;
                playback.path_error += track.pose().position.distance(place_at(played));
                playback.frozen_frames +=
                    usize::from(track.pose().position.distance(before.position) < 1e-4);
                playback.delay += now - self.latency - played / (1.0 + self.drift);
                playback.bend = playback.bend.max(bend.abs());
            }
        }
        LinkResult {
            path_error: (playback.path_error / frames * 1e4).round() / 10.0,
            delay: playback.delay / frames,
            ..playback
        }
    }
}
