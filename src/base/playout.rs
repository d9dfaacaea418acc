//! The playout clock: it runs a little behind a stream, by as much as the link needs.
//!
//! Times are in seconds.

use std::collections::VecDeque;

const FIRST_DELAY: f64 = 0.1;
const MAX_BEND: f64 = 0.05;
/// The integral stands for clock drift, which is far smaller than the bend allowed.
const MAX_DRIFT: f64 = 0.02;
/// The low-water mark is the least of this many windows' own.
const WINDOWS: usize = 8;
const WINDOW: f64 = 0.5;
const QUICKEST_RESPONSE: f64 = 0.5;
/// As a share of an interval. Arrivals slide against frames even when there is no jitter.
const LEAST_MARGIN: f64 = 0.5;
const SMOOTHING: f64 = 1.0 / 16.0;
/// A sample after a longer pause starts a new stream.
pub const LONGEST_INTERVAL: f64 = 0.5;

pub struct Playout {
    /// On the sender's clock.
    pub time: f64,
    /// Between samples, once two have come.
    pub interval: Option<f64>,
    jitter: f64,
    /// The last sample's arrival minus its stamp.
    transit: f64,
    /// The time played since the last reading.
    silence: f64,
    /// How far the clock has run ahead of ours, leaving out drift. Readings are kept with this added, so
    /// that an old one does not go on asking for a correction that has been made.
    gained: f64,
    /// Each window's age and its least reading, newest last.
    lows: VecDeque<(f64, f64)>,
    drift: f64,
}

impl Playout {
    pub fn behind(stamp: f64) -> Self {
        Self::at(stamp - FIRST_DELAY)
    }

    pub fn at(time: f64) -> Self {
        Self {
            time,
            interval: None,
            jitter: 0.0,
            transit: 0.0,
            silence: 0.0,
            gained: 0.0,
            lows: VecDeque::new(),
            drift: 0.0,
        }
    }

    /// Notes a sample stamped `stamp`, when the newest before it was stamped `newest`.
    pub fn read(&mut self, stamp: f64, newest: f64, arrival: f64) {
        let gap = stamp - newest;
        let transit = arrival - stamp;
        let change = (transit - std::mem::replace(&mut self.transit, transit)).abs();
        if gap <= 0.0 || gap > LONGEST_INTERVAL {
            return;
        }
        // A gap of several intervals is a loss, and says little about the rate.
        let interval = self.interval.map_or(gap, |interval| {
            interval + (gap.min(2.0 * interval) - interval) * SMOOTHING
        });
        if self.interval.replace(interval).is_some() {
            self.jitter += (change.min(LONGEST_INTERVAL) - self.jitter) * SMOOTHING;
        }
        // What was left to play, counting the sample being played.
        let depth = newest - self.time + interval + self.gained;
        match self.lows.back_mut() {
            Some((age, low)) if *age < WINDOW => *low = low.min(depth),
            _ => self.lows.push_back((0.0, depth)),
        }
        if self.lows.len() > WINDOWS {
            self.lows.pop_front();
        }
        self.silence = 0.0;
    }

    /// One sample on a clean link and two on a rough one, and the jitter besides.
    fn cushion(&self, interval: f64) -> f64 {
        interval + (self.jitter.min(interval) + self.jitter).max(LEAST_MARGIN * interval)
    }

    pub fn advance(&mut self, seconds: f64, round_trip: f64) {
        let bend = self.bend(seconds, round_trip);
        self.time += seconds * (1.0 + bend);
        self.silence += seconds;
        if let Some((age, _)) = self.lows.back_mut() {
            *age += seconds;
        }
    }

    fn bend(&mut self, seconds: f64, round_trip: f64) -> f64 {
        let low = self.lows.iter().map(|(_, low)| *low).reduce(f64::min);
        let is_flowing = self.silence < LONGEST_INTERVAL;
        let (Some(low), Some(interval), true) = (low, self.interval, is_flowing) else {
            return 0.0;
        };
        let surplus = low - self.gained - self.cushion(interval);
        // The slower the feedback, the gentler the correction, or a long link would swing.
        let response = QUICKEST_RESPONSE + 2.0 * round_trip + 8.0 * interval;
        let wanted = surplus / response + self.drift;
        let bend = wanted.clamp(-MAX_BEND, MAX_BEND);
        if bend == wanted {
            let memory = response + WINDOW * WINDOWS as f64;
            self.drift += surplus * seconds / (4.0 * response * memory);
            self.drift = self.drift.clamp(-MAX_DRIFT, MAX_DRIFT);
        }
        self.gained += (bend - self.drift) * seconds;
        bend
    }
}
