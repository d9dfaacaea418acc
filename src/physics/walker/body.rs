//! The visitor's shape, and how it moves among solids.
//!
//! The body is a capsule from the knees up, which rapier's character controller moves. The legs are
//! rays that hold it above the ground, so that stairs and rough meshes cannot catch it.

use glam::{DVec3, Vec3};
use rapier3d::prelude::Capsule;

use super::Surroundings;
use crate::{
    base::pose::Pose,
    physics::{Hit, LEVEL_ENOUGH, solids::Nearby},
    world::index::Bounds,
};

/// In metres at life size, as are all that follow.
const RADIUS: f32 = 0.25;
const HEIGHT: f32 = 1.7;
/// The highest step that is walked up or down.
const STEP: f32 = 0.35;
/// The legs start at the middle of the capsule's lower end.
const LEGS: f32 = STEP + RADIUS;
const CHEST: f32 = 1.2;
/// The feet reach this far to each side, over a gap between planks.
const FOOT_SPREAD: f32 = 0.15;
const GAP: f32 = 0.01;
/// A longer move is made in parts. It is less than a step, so a fall meets the ground feet first.
const STRIDE: f32 = 0.2;
const MAX_STRIDES: f32 = 256.0;
/// How far the head may lean out over a table or a rail, and how near it may come to a wall.
const LEAN: f32 = 0.4;
const HEAD_RADIUS: f32 = 0.2;

pub struct Character<'a> {
    pub feet: DVec3,
    pub scale: f32,
    /// What the feet rest on, as of the last move.
    pub ground: Option<Hit>,
    /// How far the feet have been moved up or down to follow the ground.
    pub climbed: f32,
    /// The last move ended beside a solid that has not loaded.
    pub is_near_unloaded: bool,
    pub passes_walls: bool,
    pub around: &'a Surroundings<'a>,
}

/// What the feet do about the ground.
#[derive(Clone, Copy, PartialEq)]
pub enum Legs {
    /// They follow it up and down.
    Walking,
    /// They only keep out of it.
    Airborne,
    Through,
}

impl Character<'_> {
    fn above(&self, height: f32) -> DVec3 {
        self.feet + DVec3::Y * f64::from(height * self.scale)
    }

    /// With all that a step up or down could meet.
    fn nearby(&self, margin: f32) -> Nearby {
        let half_size = Vec3::new(RADIUS, HEIGHT / 2.0 + LEGS, RADIUS) + 2.0 * GAP;
        let region = Bounds {
            centre: self.above(HEIGHT / 2.0),
            half_size: (half_size * self.scale + margin).as_dvec3(),
        };
        self.around.near(region, self.above(CHEST))
    }

    fn slide(&self, nearby: &Nearby, feet: DVec3, movement: Vec3) -> Vec3 {
        if self.passes_walls {
            return movement;
        }
        let [low, high] = [LEGS, HEIGHT - RADIUS].map(|height| Vec3::Y * height * self.scale);
        let capsule = Capsule::new(low, high, RADIUS * self.scale);
        nearby.slide(&capsule, Pose::at(feet), movement, GAP * self.scale)
    }

    fn leg(&self, nearby: &Nearby, feet: DVec3, side: Vec3, depth: f32) -> Option<Hit> {
        let top = feet + ((side * FOOT_SPREAD + Vec3::Y * LEGS) * self.scale).as_dvec3();
        nearby.cast_ray(top, Vec3::NEG_Y, (LEGS + depth) * self.scale)
    }

    fn find_ground(&self, nearby: &Nearby, feet: DVec3, depth: f32) -> Option<Hit> {
        let floor = |side| {
            self.leg(nearby, feet, side, depth)
                .filter(|hit| hit.normal.y > LEVEL_ENOUGH)
        };
        floor(Vec3::ZERO).or_else(|| {
            [Vec3::X, Vec3::Z, Vec3::NEG_X, Vec3::NEG_Z]
                .into_iter()
                .filter_map(floor)
                .max_by(|a, b| a.point.y.total_cmp(&b.point.y))
        })
    }

    /// Gives how far the body has got, apart from following the ground.
    pub fn advance(&mut self, movement: Vec3, legs: Legs) -> Vec3 {
        let strides = (movement.length() / (STRIDE * self.scale))
            .ceil()
            .clamp(1.0, MAX_STRIDES);
        let (from, climbed) = (self.feet, self.climbed);
        for _ in 0..strides as usize {
            self.stride(movement / strides, legs);
        }
        (self.feet - from).as_vec3() - Vec3::Y * (self.climbed - climbed)
    }

    fn stride(&mut self, mut movement: Vec3, legs: Legs) {
        if legs == Legs::Through {
            self.feet += movement.as_dvec3();
            self.ground = None;
            return;
        }
        let nearby = self.nearby(movement.length());
        self.is_near_unloaded = nearby.is_incomplete;
        if nearby.is_incomplete {
            movement.y = movement.y.max(0.0);
        }
        let depth = if legs == Legs::Walking { STEP } else { GAP };
        let mut feet = self.feet + self.slide(&nearby, self.feet, movement).as_dvec3();
        let mut ground = self.find_ground(&nearby, feet, depth);
        // A slope that is too steep to stand on stops the legs before the capsule touches it.
        if ground.is_none()
            && let Some(slope) = self.leg(&nearby, feet, Vec3::ZERO, 0.0)
            && let Some(outward) = slope.normal.with_y(0.0).try_normalize()
            && movement.dot(outward) < 0.0
        {
            let along = movement.reject_from_normalized(outward);
            feet = self.feet + self.slide(&nearby, self.feet, along).as_dvec3();
            ground = self.find_ground(&nearby, feet, depth);
        }
        let rise = ground.map_or(0.0, |ground| (ground.point.y - feet.y) as f32);
        let tolerance = GAP * self.scale;
        if rise.abs() > tolerance
            && self.slide(&nearby, feet, Vec3::Y * rise).y.abs() < rise.abs() - tolerance
        {
            // Going up there is no headroom. Going down the capsule rests on an edge.
            if rise < 0.0 {
                (self.feet, self.ground) = (feet, ground);
            }
            return;
        }
        // Rising feet leave the ground.
        if movement.y > 0.0 && rise <= 0.0 {
            (self.feet, self.ground) = (feet, None);
            return;
        }
        self.feet = feet + DVec3::Y * f64::from(rise);
        self.climbed += rise;
        self.ground = ground;
    }

    /// Lifts feet that have been put below a floor, as a seat's script does when it lets go.
    /// False while a solid there has not loaded.
    pub fn land(&mut self) -> bool {
        let nearby = self.nearby(0.0);
        let length = (CHEST - GAP) * self.scale;
        if let Some(floor) = nearby.cast_ray(self.above(CHEST), Vec3::NEG_Y, length) {
            self.feet.y = floor.point.y;
        }
        !nearby.is_incomplete
    }

    /// Whether there is a solid this many metres along `direction`, which is up or down.
    pub fn find_solid(&self, direction: Vec3, length: f32) -> Option<Hit> {
        let from = self.above(LEGS);
        let half = direction.as_dvec3() * f64::from(length / 2.0);
        let region = Bounds {
            centre: from + half,
            half_size: half.abs(),
        };
        self.around
            .near(region, self.above(CHEST))
            .cast_ray(from, direction, length)
    }

    /// How far from the body a head that is `eye_height` metres up may be, in this direction.
    pub fn lean_limit(&self, direction: Vec3, eye_height: f32) -> f32 {
        let eye = self.feet + DVec3::Y * f64::from(eye_height);
        let reach = (LEAN + HEAD_RADIUS) * self.scale;
        let room = self
            .around
            .near(Bounds::cube(eye, reach.into()), eye)
            .cast_ray(eye, direction, reach)
            .map_or(reach, |wall| wall.point.distance(eye) as f32);
        (room - HEAD_RADIUS * self.scale).max(0.0)
    }
}
