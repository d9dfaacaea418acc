//! Where one moving entity is shown: between its samples, or beyond them by its own rates.

use glam::{DQuat, DVec3};

use super::{
    buffer::{Buffer, Sample, TELEPORT_DISTANCE},
    physics::{Body, Flight},
};
use crate::base::{
    playout::{LONGEST_INTERVAL, Playout},
    pose::{Pose, is_in_range},
};

const MAX_LEAD: f64 = 0.5;
/// A latest sample that is older than this tells of a wrong clock, not of a slow link.
const MAX_LAG: f64 = 1.0;
const ASSUMED_INTERVAL: f64 = 1.0 / 45.0;
/// A correction shrinks to a third in about this many seconds.
const BLEND_TIME: f64 = 0.1;
const UNNOTICED: f64 = 1e-4;

pub struct Track {
    pub clock: Playout,
    buffer: Buffer,
    /// The stamp of the sample that the flight set out from.
    flight: Option<(f64, Flight)>,
    /// What is added to the true pose to hide a jump.
    offset: DVec3,
    twist: DQuat,
    /// The true pose at the clock's time, as last worked out.
    truth: Pose,
    last_arrival: f64,
    /// The usual time between arrivals, for senders that give no stamps.
    arrival_interval: f64,
    /// How far the stamps have been set back, to keep them within reach of the clock.
    set_back: f64,
    pub parent_rotation: DQuat,
}

impl Track {
    /// For a body that was so at `stamp`, to be shown as it is at `now`.
    pub fn new(body: Body, stamp: f64, now: f64) -> Self {
        Self {
            clock: Playout::at(now),
            buffer: Buffer::new(Sample {
                stamp: stamp.min(now),
                body,
            }),
            flight: None,
            offset: DVec3::ZERO,
            twist: DQuat::IDENTITY,
            truth: body.pose,
            last_arrival: f64::MIN,
            arrival_interval: ASSUMED_INTERVAL,
            set_back: 0.0,
            parent_rotation: DQuat::IDENTITY,
        }
    }

    pub fn pose(&self) -> Pose {
        Pose {
            position: self.truth.position + self.offset,
            rotation: self.twist * self.truth.rotation,
        }
    }

    pub fn newest(&self) -> Body {
        self.buffer.newest().body
    }

    pub fn newest_stamp(&self) -> f64 {
        self.buffer.newest().stamp
    }

    pub fn is_flying(&self) -> bool {
        self.flight
            .map_or(self.newest().is_moving(), |(_, flight)| flight.is_moving())
    }

    fn has_played_all(&self) -> bool {
        self.clock.time >= self.buffer.newest().stamp
    }

    /// Whether the entity rests where it was last told to, and its stream has ended.
    pub fn is_over(&self, now: f64) -> bool {
        self.has_played_all()
            && !self.is_flying()
            && self.pose() == self.truth
            && now > self.last_arrival + LONGEST_INTERVAL
    }

    /// `stamp` is the sender's time for the sample, if it gave one, and `now` is ours.
    /// A sample that is not the latest was overtaken on the way.
    pub fn receive(&mut self, body: Body, stamp: Option<f64>, is_latest: bool, now: f64) {
        if !is_in_range(body.pose.position) {
            return;
        }
        if !is_latest {
            let stamp = stamp.map(|stamp| stamp - self.set_back);
            if let Some(stamp) =
                stamp.filter(|stamp| (self.clock.time..self.buffer.newest().stamp).contains(stamp))
            {
                self.insert(Sample { stamp, body });
            }
            return;
        }
        let silence = now - std::mem::replace(&mut self.last_arrival, now);
        let starts_anew = silence > LONGEST_INTERVAL && self.has_played_all() && !self.is_flying();
        if starts_anew {
            // Nothing is moving, so the clock may jump.
            let stamp = stamp.unwrap_or(now);
            let resting = Body {
                pose: self.truth,
                ..Body::default()
            };
            self.clock = Playout::behind(stamp);
            self.flight = None;
            self.set_back = 0.0;
            self.buffer = Buffer::new(Sample {
                stamp: self.clock.time,
                body: resting,
            });
            return self.buffer.insert(Sample { stamp, body });
        }
        let newest = self.buffer.newest().stamp;
        let stamp = match stamp {
            Some(stamp) => {
                let lead = stamp - self.set_back - self.clock.time;
                self.set_back += if lead < -MAX_LAG {
                    lead
                } else {
                    (lead - MAX_LEAD).max(0.0)
                };
                (stamp - self.set_back).max(newest)
            }
            None => {
                self.arrival_interval +=
                    (silence.min(LONGEST_INTERVAL) - self.arrival_interval) / 32.0;
                // Spaced out, so that a burst does not collapse the time step.
                let spaced = newest + self.arrival_interval;
                (spaced + (now - spaced).max(0.0) / 8.0)
                    .max(now - LONGEST_INTERVAL)
                    .min(self.clock.time + MAX_LEAD)
            }
        };
        self.clock.read(stamp, newest, now);
        self.insert(Sample { stamp, body });
    }

    fn insert(&mut self, sample: Sample) {
        self.buffer.insert(sample);
        self.flight.take_if(|(from, _)| *from == sample.stamp);
        let truth = self.true_pose();
        self.blend_from(self.truth, truth);
        self.truth = truth;
    }

    fn true_pose(&mut self) -> Pose {
        let time = self.clock.time;
        if let Some(pose) = self.buffer.interpolate(time) {
            self.flight = None;
            return pose;
        }
        let Sample { stamp, body } = self.buffer.current(time);
        self.flight.take_if(|(from, _)| *from != stamp);
        let (_, flight) = self.flight.get_or_insert((stamp, Flight::new(body, stamp)));
        flight.pose_at(time, self.parent_rotation)
    }

    /// Hides a jump from one pose to another, unless it is a teleport.
    fn blend_from(&mut self, before: Pose, after: Pose) {
        let jump = before.position - after.position;
        let explained = self.newest().velocity.length() * LONGEST_INTERVAL;
        if jump.length() > TELEPORT_DISTANCE + explained {
            self.offset = DVec3::ZERO;
            self.twist = DQuat::IDENTITY;
        } else if before != after {
            self.offset += jump;
            self.twist = (self.twist * before.rotation * after.rotation.inverse()).normalize();
        }
    }

    pub fn advance(&mut self, seconds: f64, round_trip: f64) {
        self.clock.advance(seconds, round_trip);
        let flown = self.flight;
        self.truth = self.true_pose();
        let current = self.buffer.current(self.clock.time).stamp;
        if let Some((_, mut flight)) = flown.filter(|(from, _)| *from != current) {
            self.blend_from(
                flight.pose_at(self.clock.time, self.parent_rotation),
                self.truth,
            );
        }
        self.buffer.forget_before(self.clock.time);
        if self.offset.length() < UNNOTICED && self.twist.xyz().length() < UNNOTICED {
            self.offset = DVec3::ZERO;
            self.twist = DQuat::IDENTITY;
        } else {
            let kept = (-seconds / BLEND_TIME).exp();
            self.offset *= kept;
            self.twist = DQuat::IDENTITY.slerp(self.twist, kept);
        }
    }

    #[cfg(test)]
    pub fn samples(&self) -> (usize, f64) {
        (self.buffer.len(), self.buffer.newest().stamp)
    }
}
