//! Steady motion, stepped as Overte's servers and clients step it.

use glam::{DQuat, DVec3};

use crate::{
    base::pose::Pose,
    entity::{Entity, prop},
};

const STEP: f64 = 1.0 / 90.0;
/// Overte forgets the rest of any longer pause.
const LONGEST_PAUSE: f64 = 1.0;
const SLOWEST_SPIN: f64 = 0.0004;
const SLOWEST_SPEED: f64 = 0.001;
const WEAKEST_ACCELERATION: f64 = 0.01;

/// In the parent's frame, except that the acceleration is the world's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Body {
    pub pose: Pose,
    pub velocity: DVec3,
    /// Radians a second about each axis.
    pub spin: DVec3,
    pub acceleration: DVec3,
    pub damping: f64,
    pub spin_damping: f64,
}

/// A body followed through time in whole steps, so that its path does not depend on the frame rate.
#[derive(Clone, Copy, Debug)]
pub struct Flight {
    body: Body,
    time: f64,
}

fn kept(damping: f64, seconds: f64) -> f64 {
    if damping == 0.0 {
        1.0
    } else {
        (1.0 - damping).powf(seconds)
    }
}

impl Body {
    /// A rate that is not a number counts as zero.
    pub fn of(entity: &Entity) -> Self {
        let rate = |prop| {
            Some(entity.vec3(prop).as_dvec3())
                .filter(|rate| rate.is_finite())
                .unwrap_or_default()
        };
        let share = |prop| match f64::from(entity.number(prop)) {
            share if share > 0.0 => share.min(1.0),
            _ => 0.0,
        };
        Self {
            pose: entity.local_pose(),
            velocity: rate(prop::VELOCITY),
            spin: rate(prop::ANGULAR_VELOCITY),
            acceleration: rate(prop::ACCELERATION),
            damping: share(prop::DAMPING),
            spin_damping: share(prop::ANGULAR_DAMPING),
        }
    }

    pub fn is_moving(&self) -> bool {
        self.velocity != DVec3::ZERO || self.spin != DVec3::ZERO
    }

    fn step(mut self, seconds: f64, parent_rotation: DQuat) -> Self {
        if self.spin != DVec3::ZERO {
            self.spin *= kept(self.spin_damping, seconds);
            if self.spin.length() < SLOWEST_SPIN {
                self.spin = DVec3::ZERO;
            }
            self.pose.rotation =
                (DQuat::from_scaled_axis(self.spin * seconds) * self.pose.rotation).normalize();
        }
        if self.velocity != DVec3::ZERO {
            let gain = match self.acceleration.length() > WEAKEST_ACCELERATION {
                true => parent_rotation.inverse() * self.acceleration * seconds,
                false => DVec3::ZERO,
            };
            let next = self.velocity * kept(self.damping, seconds) + gain;
            if self.velocity.length().max(next.length()) < SLOWEST_SPEED {
                self.velocity = DVec3::ZERO;
            } else {
                self.pose.position += self.velocity * seconds;
                self.velocity = next;
            }
        }
        self
    }
}

impl Flight {
    pub fn new(body: Body, time: f64) -> Self {
        Self { body, time }
    }

    pub fn is_moving(&self) -> bool {
        self.body.is_moving()
    }

    /// Times must not decrease from call to call.
    pub fn pose_at(&mut self, time: f64, parent_rotation: DQuat) -> Pose {
        self.time = self.time.max(time - LONGEST_PAUSE);
        while self.body.is_moving() && self.time + STEP <= time {
            self.body = self.body.step(STEP, parent_rotation);
            self.time += STEP;
        }
        match time - self.time {
            rest if rest > 0.0 => self.body.step(rest, parent_rotation).pose,
            _ => self.body.pose,
        }
    }
}
