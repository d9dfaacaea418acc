//! The jitter buffer: samples in order of time, and the curve through them.

use std::collections::VecDeque;

use glam::{DQuat, DVec3};

use super::physics::Body;
use crate::base::{playout::LONGEST_INTERVAL, pose::Pose};

const MAX_SAMPLES: usize = 32;
/// A step is a teleport if it is longer than this, and several times what the speed explains.
pub const TELEPORT_DISTANCE: f64 = 2.0;
const TELEPORT_FACTOR: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// Seconds on the sender's clock.
    pub stamp: f64,
    pub body: Body,
}

/// Never empty.
pub struct Buffer(VecDeque<Sample>);

impl Buffer {
    pub fn new(first: Sample) -> Self {
        Self(VecDeque::from([first]))
    }

    pub fn newest(&self) -> Sample {
        self.0[self.0.len() - 1]
    }

    /// When the buffer is full, the middle of what is still to be played is thinned, so that both ends stay true.
    pub fn insert(&mut self, sample: Sample) {
        match self
            .0
            .binary_search_by(|held| held.stamp.total_cmp(&sample.stamp))
        {
            Ok(index) => self.0[index] = sample,
            Err(index) => self.0.insert(index, sample),
        }
        if self.0.len() > MAX_SAMPLES {
            let span = |index: &usize| self.0[index + 1].stamp - self.0[index - 1].stamp;
            let densest = (4..MAX_SAMPLES).min_by(|a, b| span(a).total_cmp(&span(b)));
            self.0.remove(densest.unwrap_or_default());
        }
    }

    /// Two samples before the one being played are kept, for its tangents.
    pub fn forget_before(&mut self, time: f64) {
        while self.0.get(3).is_some_and(|sample| sample.stamp <= time) {
            self.0.pop_front();
        }
    }

    fn index_at(&self, time: f64) -> usize {
        self.0
            .iter()
            .take_while(|sample| sample.stamp <= time)
            .count()
            .saturating_sub(1)
    }

    /// The last sample that is due, or else the first.
    pub fn current(&self, time: f64) -> Sample {
        self.0[self.index_at(time)]
    }

    fn chord(&self, index: usize) -> Option<(DVec3, f64)> {
        let from = self.0.get(index)?;
        let to = self.0.get(index.checked_add(1)?)?;
        let span = to.stamp - from.stamp;
        Some((
            (to.body.pose.position - from.body.pose.position) / span,
            span,
        ))
    }

    /// The mean velocity and the time from a sample to the next, if they are parts of one movement.
    fn link(&self, index: usize) -> Option<(DVec3, f64)> {
        let (velocity, span) = self
            .chord(index)
            .filter(|(_, span)| *span <= LONGEST_INTERVAL)?;
        if velocity.length() * span <= TELEPORT_DISTANCE {
            return Some((velocity, span));
        }
        let neighbours = [index.wrapping_sub(1), index + 1].map(|index| self.chord(index));
        let speeds = neighbours
            .into_iter()
            .flatten()
            .map(|(velocity, _)| velocity);
        let stated = [index, index + 1].map(|index| self.0[index].body.velocity);
        speeds
            .chain(stated)
            .any(|known| known.length() * TELEPORT_FACTOR >= velocity.length())
            .then_some((velocity, span))
    }

    /// The slope at a sample of the parabola through it and its neighbours.
    fn central_difference(&self, index: usize) -> DVec3 {
        let back = |steps: usize| self.link(index.checked_sub(steps)?);
        match (back(1), self.link(index)) {
            // A stop is not overshot.
            (Some((DVec3::ZERO, _)), _) | (_, Some((DVec3::ZERO, _))) | (None, None) => DVec3::ZERO,
            (Some((before, a)), Some((after, b))) => (before * b + after * a) / (a + b),
            (Some((before, a)), None) => back(2).map_or(before, |(earlier, b)| {
                before + ((before - earlier) * a / (a + b)).clamp_length_max(before.length())
            }),
            (None, Some((after, _))) => after,
        }
    }

    /// Nothing unless `time` lies between two samples of one movement.
    pub fn interpolate(&self, time: f64) -> Option<Pose> {
        let index = self.index_at(time);
        let (chord, span) = self.link(index)?;
        if self.0[index].stamp > time {
            return None;
        }
        let from = self.0[index].body;
        let to = self.0[index + 1].body;
        let [start, end] = if from.velocity != DVec3::ZERO {
            // A bounce or a landing lies between them unless the ends agree with the chord.
            let limit = 3.0 * chord.length() + from.acceleration.length() * span;
            [from.velocity, to.velocity].map(|velocity| velocity.clamp_length_max(limit))
        } else if to.velocity != DVec3::ZERO {
            [
                DVec3::ZERO,
                to.velocity.clamp_length_max(3.0 * chord.length()),
            ]
        } else {
            [index, index + 1].map(|index| self.central_difference(index))
        };
        let share = (time - self.0[index].stamp) / span;
        let bow = ((start - chord) * (1.0 - share) - (end - chord) * share) * share * (1.0 - share);
        // Slerp takes the short way round, so the stated spin is applied first.
        let spun =
            |share: f64| DQuat::from_scaled_axis(from.spin * span * share) * from.pose.rotation;
        let left_over = to.pose.rotation * spun(1.0).inverse();
        Some(Pose {
            position: from.pose.position + (chord * share + bow) * span,
            rotation: DQuat::IDENTITY.slerp(left_over, share) * spun(share),
        })
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.0.len()
    }
}
