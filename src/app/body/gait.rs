//! How the limbs move as the visitor walks, flies, falls and sits, whatever the skeleton.
//!
//! Vectors are in the model's frame, which faces +Z and has its left toward +X.

use std::f32::consts::{PI, TAU};

use glam::{FloatExt, Vec3, vec3};

use crate::{
    base::clock::{Micros, seconds},
    entity::people::Stance,
};

/// A change shrinks to a third in this many seconds.
const EASING_TIME: f32 = 0.12;
const SETTLED: f32 = 0.005;
const LONGEST_STEP: f32 = 0.1;
/// Speeds are in leg lengths a second. Between these a walk becomes a run.
const RUNNING: [f32; 2] = [2.2, 4.0];
const FASTEST: f32 = 12.0;
/// The furthest that a foot goes from under its hip. Faster than this allows, feet slide.
const LONGEST_REACH: f32 = 0.45;
const HANGING: Vec3 = vec3(0.2, -0.95, 0.1);

/// One side's limbs, given as the left ones.
#[derive(Clone, Copy)]
pub struct Limbs {
    /// From its rest, in leg lengths.
    pub foot: Vec3,
    /// In radians, toes down.
    pub foot_pitch: f32,
    /// From the shoulder, in arm lengths.
    pub hand: Vec3,
}

const FLYING: [Limbs; 2] = [
    Limbs {
        foot: vec3(0.0, 0.04, -0.1),
        foot_pitch: 0.8,
        hand: vec3(0.35, -0.88, -0.1),
    },
    Limbs {
        foot: vec3(0.0, 0.2, -0.22),
        foot_pitch: 1.1,
        hand: vec3(0.35, -0.88, -0.1),
    },
];
const FALLING: [Limbs; 2] = [
    Limbs {
        foot: vec3(0.08, 0.3, 0.18),
        foot_pitch: 0.3,
        hand: vec3(0.8, -0.1, 0.3),
    },
    Limbs {
        foot: vec3(0.08, 0.14, -0.12),
        foot_pitch: 0.5,
        hand: vec3(0.8, -0.2, 0.2),
    },
];
const SITTING: [Limbs; 2] = [Limbs {
    foot: vec3(0.03, 0.47, 0.5),
    foot_pitch: 0.0,
    hand: vec3(0.0, -0.72, 0.45),
}; 2];

impl Limbs {
    fn lerp(self, to: Self, share: f32) -> Self {
        Self {
            foot: self.foot.lerp(to.foot, share),
            foot_pitch: self.foot_pitch.lerp(to.foot_pitch, share),
            hand: self.hand.lerp(to.hand, share),
        }
    }
}

#[derive(Default)]
pub struct Gait {
    last_step: Option<Micros>,
    /// How far through its two steps the walk is, from 0 to 1.
    phase: f32,
    /// Level, and zero off the ground.
    walk: Vec3,
    /// How much of each stance shows.
    pub flying: f32,
    falling: f32,
    pub sitting: f32,
    /// In radians, forward.
    pub lean: f32,
    is_moving: bool,
}

impl Gait {
    /// `velocity` is in leg lengths a second.
    pub fn advance(&mut self, stance: Stance, velocity: Vec3, now: Micros) {
        let velocity = if velocity.is_finite() {
            velocity.clamp_length_max(FASTEST)
        } else {
            Vec3::ZERO
        };
        let elapsed = self
            .last_step
            .replace(now)
            .map(|last| (seconds(now.saturating_sub(last)) as f32).min(LONGEST_STEP));
        let kept = elapsed.map_or(0.0, |elapsed| (-elapsed / EASING_TIME).exp());
        let share_of = |wanted| f32::from(stance == wanted);
        let walk = velocity * share_of(Stance::Standing);
        let lean = (0.1 * velocity.z * share_of(Stance::Flying)).clamp(-0.3, 0.7)
            + (0.03 * walk.z).clamp(0.0, 0.15);
        self.is_moving = false;
        for (value, wanted) in [
            (&mut self.walk.x, walk.x),
            (&mut self.walk.z, walk.z),
            (&mut self.flying, share_of(Stance::Flying)),
            (&mut self.falling, share_of(Stance::Falling)),
            (&mut self.sitting, share_of(Stance::Sitting)),
            (&mut self.lean, lean),
        ] {
            let left = (*value - wanted) * kept;
            *value = if left.abs() < SETTLED {
                wanted
            } else {
                wanted + left
            };
            self.is_moving |= *value != wanted;
        }
        self.is_moving |= self.walk != Vec3::ZERO;
        self.phase = (self.phase + self.cadence() * elapsed.unwrap_or_default()).fract();
    }

    /// Whether the limbs go on moving though the visitor does not change.
    pub fn is_moving(&self) -> bool {
        self.is_moving
    }

    /// From 0 to 1: how firmly the body is held to the visitor's heading.
    pub fn squareness(&self) -> f32 {
        self.walk
            .length()
            .max(self.sitting)
            .max(4.0 * self.lean.abs())
            .min(1.0)
    }

    /// Pairs of steps a second.
    fn cadence(&self) -> f32 {
        (0.7 + 0.26 * self.walk.length()).min(1.7)
    }

    fn running(&self) -> f32 {
        f32::inverse_lerp(RUNNING[0], RUNNING[1], self.walk.length()).clamp(0.0, 1.0)
    }

    /// The share of its cycle that a foot spends on the ground.
    fn contact(&self) -> f32 {
        0.55.lerp(0.35, self.running())
    }

    /// From under the hip to where a foot lands, so that it then keeps its place on the ground.
    fn reach(&self) -> Vec3 {
        let reach =
            (self.walk * self.contact() / self.cadence() / 2.0).clamp_length_max(LONGEST_REACH);
        // Wider steps to the side would cross the legs.
        reach.with_x(reach.x.clamp(-0.12, 0.12))
    }

    /// How far the hips sink so that the feet reach the ground, in leg lengths.
    pub fn dip(&self) -> f32 {
        let deepest = 1.0 - (1.0 - self.reach().length_squared()).sqrt();
        let since_upright = self.phase - self.contact() / 2.0;
        deepest * (0.6 - 0.4 * (2.0 * TAU * since_upright).cos())
    }

    /// Side 0 is the left.
    pub fn limbs(&self, side: usize) -> Limbs {
        let mut limbs = self.walking(side);
        for (stance, share) in [
            (FLYING, self.flying),
            (FALLING, self.falling),
            (SITTING, self.sitting),
        ] {
            limbs = limbs.lerp(stance[side], share);
        }
        limbs
    }

    fn walking(&self, side: usize) -> Limbs {
        let phase = (self.phase + 0.5 * side as f32).fract();
        let swung = ((phase - self.contact()) / (1.0 - self.contact())).max(0.0);
        let ahead = match swung {
            0.0 => 1.0 - 2.0 * phase / self.contact(),
            _ => -(PI * swung).cos(),
        };
        let reach = self.reach() * vec3(if side == 0 { 1.0 } else { -1.0 }, 1.0, 1.0);
        let lift =
            (PI * swung).sin() * self.walk.length().min(1.0) * 0.12.lerp(0.3, self.running());
        // An arm swings against its own side's leg, and bends to run.
        let swing = -reach.z * (TAU * phase).cos();
        let hand = HANGING.lerp(vec3(0.15, -0.65, 0.2), self.running());
        Limbs {
            foot: reach * ahead + Vec3::Y * lift,
            foot_pitch: 4.0 * lift * (1.0 - swung),
            hand: hand + vec3(0.0, 0.3 * swing.max(0.0), 0.8 * swing),
        }
    }
}
