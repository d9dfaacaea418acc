//! Walking, jumping, falling and flying, worked out within the frame.

mod body;
#[cfg(test)]
mod tests;

use glam::{DVec3, Vec3};
use uuid::Uuid;

use self::body::{Character, Legs};
use super::{
    shapes,
    solids::{Nearby, Solids},
};
use crate::{
    base::pose::{Pose, is_in_range},
    entity::{Entity, Host, SELF_ID, people::Stance, prop},
    world::{World, index::Bounds},
};

/// Overte's figures, which its worlds are built for. In metres and seconds.
pub const GRAVITY: f32 = -5.0;
const WALKING_SPEED: f32 = 2.6;
const JUMP_SPEED: f32 = 3.5;

const MAX_GRAVITY: f32 = 100.0;
const MAX_SPEED: f32 = 100.0;
/// Flight is this many times faster than walking, once it has gone on for `FLIGHT_RAMP` seconds.
const FLIGHT_FACTOR: f32 = 4.0;
const FLIGHT_RAMP: f32 = 3.0;
/// With no solid this many metres below, the visitor hovers.
const LONGEST_FALL: f32 = 200.0;
/// The seconds that the velocity takes to follow the user's wish.
const GROUND_RESPONSE: f32 = 0.08;
const FLIGHT_RESPONSE: f32 = 0.2;
const AIR_RESPONSE: f32 = 0.6;
const LEAST_SPEED: f32 = 0.02;
/// A platform that jumps further than this many metres leaves its passenger behind.
const LONGEST_RIDE: f64 = 10.0;
/// A dynamic entity that is smaller than this many metres is walked through and not climbed.
const SMALLEST_OBSTACLE: f32 = 0.5;
/// The seconds over which the pace of a head is averaged, and the most that it can be.
const PACE_TIME: f32 = 0.15;
const FASTEST_PACE: f32 = 5.0;

/// What the user asks for on one frame. Directions are the world's, and at most 1 long.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Drive {
    /// Level.
    pub walk: Vec3,
    pub fly: Vec3,
    /// On the ground this jumps, and in the air it starts flying.
    pub jumps: bool,
    /// Starts flying, or jumps where that is not allowed.
    pub takes_off: bool,
}

/// Where the user is on one frame, and what they want.
#[derive(Clone, Copy)]
pub struct WalkerInput {
    pub feet: DVec3,
    /// From the feet to the head.
    pub head: Vec3,
    /// How far a flat window's keys have moved the head since the last frame.
    pub keyed: Vec3,
    pub drive: Drive,
    pub scale: f32,
    /// 1 for the usual pace.
    pub speed: f32,
    pub seconds: f32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct WalkerStep {
    pub feet: DVec3,
    /// Where the head may be now, from the feet. It is level.
    pub lean: Vec3,
    /// The part of the feet's rise that came from following the ground.
    pub climbed: f32,
    /// A platform or a script, and not the user, has moved the visitor.
    pub was_carried: bool,
}

/// What there is to bump into.
pub struct Surroundings<'a> {
    pub world: &'a World,
    pub solids: &'a Solids,
    /// These, and whatever hangs from them, are not in the way.
    pub held: &'a [Uuid],
    /// A solid may have come, gone or moved since the last frame.
    pub has_changed: bool,
    /// More solids may be about to come, from the server or from its scripts.
    pub is_loading: bool,
}

impl Surroundings<'_> {
    fn near(&self, region: Bounds, inside: DVec3) -> Nearby {
        let blocks = |entity: &Entity| {
            let is_small =
                entity.flag(prop::DYNAMIC) && entity.dimensions().max_element() < SMALLEST_OBSTACLE;
            let is_carried = |id: Uuid| id == SELF_ID || self.held.contains(&id);
            // A portal takes whoever walks into it, solid or not. One that lies under the feet is ground.
            let is_portal = !entity.text(prop::HREF).trim().is_empty()
                && self.world.pose(entity.id).is_ok_and(|pose| {
                    let bounds = Bounds::of(entity, pose);
                    bounds.centre.y + bounds.half_size.y > inside.y
                });
            shapes::blocks_visitor(entity)
                && !is_small
                && !is_portal
                && !self.world.lineage(entity.id).any(is_carried)
        };
        let mut nearby = self.solids.near(self.world, region, inside, blocks);
        nearby.is_incomplete |= self.is_loading;
        nearby
    }
}

/// What the smallest of the domain's zones round the visitor allows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ZoneRules {
    pub may_fly: bool,
    pub may_pass_walls: bool,
}

impl ZoneRules {
    pub fn at_visitor(world: &World) -> Self {
        let mut zones = world.visitor_zones().iter().filter_map(|id| world.get(*id));
        let zone = zones.find(|zone| zone.host == Host::Domain);
        Self {
            may_fly: zone.is_none_or(|zone| zone.flag(prop::FLYING_ALLOWED)),
            may_pass_walls: zone.is_none_or(|zone| zone.flag(prop::GHOSTING_ALLOWED)),
        }
    }
}

pub struct Walker {
    stance: Stance,
    velocity: Vec3,
    /// How fast the body has been following the head.
    pace: Vec3,
    gravity: f32,
    /// The user has taken off. Without this the visitor only hovers where there is no ground.
    wants_flight: bool,
    wants_no_walls: bool,
    flight_time: f32,
    /// What the visitor stands on or has jumped from, and where that was.
    platform: Option<(Uuid, Pose)>,
    /// The feet have been put somewhere, which may be below a floor.
    must_land: bool,
    /// A script has set the velocity, and the visitor has not come to a stop or taken over since.
    is_pushed: bool,
    /// The rules under which the last frame changed nothing, and the size then.
    at_rest: Option<(ZoneRules, f32)>,
}

impl Default for Walker {
    fn default() -> Self {
        Self {
            stance: Stance::Standing,
            velocity: Vec3::ZERO,
            pace: Vec3::ZERO,
            gravity: GRAVITY,
            wants_flight: false,
            wants_no_walls: false,
            flight_time: 0.0,
            platform: None,
            must_land: true,
            is_pushed: false,
            at_rest: None,
        }
    }
}

fn approach(from: Vec3, to: Vec3, seconds: f32, response: f32) -> Vec3 {
    match to.lerp(from, (-seconds / response).exp()) {
        near if near.distance(to) < LEAST_SPEED => to,
        on_the_way => on_the_way,
    }
}

impl Walker {
    pub fn stance(&self) -> Stance {
        self.stance
    }

    pub fn velocity(&self) -> Vec3 {
        self.velocity + self.pace
    }

    pub fn gravity(&self) -> f32 {
        self.gravity
    }

    pub fn wants_flight(&self) -> bool {
        self.wants_flight
    }

    pub fn wants_no_walls(&self) -> bool {
        self.wants_no_walls
    }

    pub fn is_moving(&self) -> bool {
        self.velocity() != Vec3::ZERO
    }

    /// Starts afresh from wherever the feet have been put.
    pub fn restart(&mut self) {
        *self = Self {
            gravity: self.gravity,
            wants_no_walls: self.wants_no_walls,
            ..Self::default()
        };
    }

    pub fn set_flying(&mut self, wants_flight: bool) {
        if wants_flight && self.stance == Stance::Standing {
            self.velocity.y = JUMP_SPEED / 2.0;
        }
        (self.wants_flight, self.at_rest) = (wants_flight, None);
    }

    pub fn set_no_walls(&mut self, wants_no_walls: bool) {
        (self.wants_no_walls, self.at_rest) = (wants_no_walls, None);
    }

    pub fn push(&mut self, velocity: Vec3) {
        self.velocity = velocity.clamp_length_max(MAX_SPEED);
        if self.stance == Stance::Standing && velocity.y != 0.0 {
            self.stance = Stance::Falling;
        }
        (self.is_pushed, self.at_rest) = (true, None);
    }

    pub fn set_gravity(&mut self, gravity: f32) {
        (self.gravity, self.at_rest) = (gravity.clamp(-MAX_GRAVITY, MAX_GRAVITY), None);
    }

    /// `None` if the visitor stays as they are.
    pub fn step(&mut self, input: WalkerInput, around: &Surroundings<'_>) -> Option<WalkerStep> {
        let rules = ZoneRules::at_visitor(around.world);
        let ride = self.ride(around.world, input.feet);
        let lean = Some(input.head.with_y(0.0))
            .filter(|lean| lean.length() > 1e-4 * input.scale)
            .unwrap_or_default();
        let is_asked = input.drive != Drive::default() || lean + input.keyed != Vec3::ZERO;
        if self.at_rest == Some((rules, input.scale))
            && !is_asked
            && !around.has_changed
            && ride == Vec3::ZERO
        {
            return None;
        }
        let mut body = Character {
            feet: input.feet + DVec3::Y * f64::from(ride.y),
            scale: input.scale,
            ground: None,
            climbed: 0.0,
            is_near_unloaded: false,
            passes_walls: self.wants_no_walls && rules.may_pass_walls,
            around,
        };
        if self.must_land {
            self.must_land = !body.passes_walls && !body.land();
        }
        if ride.with_y(0.0) != Vec3::ZERO {
            body.advance(ride.with_y(0.0), Legs::Airborne);
        }

        let lean = self.follow_head(&mut body, lean, &input);
        self.drive(&mut body, &input, rules);
        if !is_in_range(body.feet) {
            (body.feet, self.velocity) = (input.feet, Vec3::ZERO);
        }

        let was_carried = self.is_pushed || ride != Vec3::ZERO;
        self.is_pushed &= self.stance == Stance::Falling
            || self.velocity != Vec3::ZERO && input.drive == Drive::default();
        let is_still = self.stance != Stance::Falling
            && self.velocity() == Vec3::ZERO
            && body.feet.distance(input.feet) < 1e-4;
        self.at_rest = (is_still && !around.is_loading).then_some((rules, input.scale));
        Some(WalkerStep {
            // Rounding must not keep a visitor who stands still from ever being at rest.
            feet: if is_still && ride == Vec3::ZERO {
                input.feet
            } else {
                body.feet
            },
            lean,
            climbed: body.climbed,
            was_carried,
        })
    }

    /// How far the platform has taken the spot where the feet are.
    fn ride(&mut self, world: &World, feet: DVec3) -> Vec3 {
        let Some((id, before)) = &mut self.platform else {
            return Vec3::ZERO;
        };
        let now = world.pose(*id).unwrap_or(*before);
        if now == *before {
            return Vec3::ZERO;
        }
        let shift = (now * std::mem::replace(before, now).inverse()).transform(feet) - feet;
        Some(shift.as_vec3())
            .filter(|_| shift.length() < LONGEST_RIDE)
            .unwrap_or_default()
    }

    fn legs(&self, body: &Character<'_>) -> Legs {
        match self.stance {
            _ if self.wants_flight && body.passes_walls => Legs::Through,
            Stance::Standing if self.velocity.y <= 0.0 => Legs::Walking,
            _ => Legs::Airborne,
        }
    }

    /// Takes the body as far toward the head as it can go. Gives what is left of the lean.
    fn follow_head(&mut self, body: &mut Character<'_>, lean: Vec3, input: &WalkerInput) -> Vec3 {
        let followed = match lean {
            Vec3::ZERO => Vec3::ZERO,
            _ => body.advance(lean, self.legs(body)).with_y(0.0),
        };
        // A head is tracked on fewer frames than are drawn, so its pace is averaged.
        let share = 1.0 - (-input.seconds / PACE_TIME).exp();
        let pace = self.pace.lerp(followed / input.seconds, share);
        self.pace = match pace.length() < LEAST_SPEED {
            true => Vec3::ZERO,
            false => pace.clamp_length_max(FASTEST_PACE * input.scale),
        };
        match (lean - followed).normalize_and_length() {
            (direction, left) if left > 1e-4 * input.scale => {
                direction * left.min(body.lean_limit(direction, input.head.y))
            }
            _ => Vec3::ZERO,
        }
    }

    fn drive(&mut self, body: &mut Character<'_>, input: &WalkerInput, rules: ZoneRules) {
        let WalkerInput {
            drive,
            scale,
            seconds,
            ..
        } = *input;
        let is_standing = self.stance == Stance::Standing;
        self.wants_flight |= drive.takes_off || drive.jumps && !is_standing;
        self.wants_flight &= rules.may_fly;
        if is_standing && !self.wants_flight && (drive.jumps || drive.takes_off) {
            self.velocity.y = JUMP_SPEED * scale.sqrt();
        }
        let is_flying = self.wants_flight || self.stance == Stance::Flying;
        let course = match is_flying && rules.may_fly {
            true => drive.fly,
            false => drive.walk,
        };
        self.flight_time = match is_flying && rules.may_fly && course != Vec3::ZERO {
            true => self.flight_time + seconds,
            false => 0.0,
        };
        let boost = 1.0 + (FLIGHT_FACTOR - 1.0) * (self.flight_time / FLIGHT_RAMP).min(1.0);
        let wish = course * WALKING_SPEED * scale * input.speed * boost;
        let level = self.velocity.with_y(0.0);
        let fall =
            Vec3::Y * (self.velocity.y + self.gravity * seconds).clamp(-MAX_SPEED, MAX_SPEED);
        self.velocity = match is_standing && self.velocity.y <= 0.0 && self.gravity <= 0.0 {
            _ if is_flying => approach(self.velocity, wish, seconds, FLIGHT_RESPONSE),
            true => approach(level, wish, seconds, GROUND_RESPONSE),
            false if wish == Vec3::ZERO => level + fall,
            false => approach(level, wish, seconds, AIR_RESPONSE) + fall,
        };

        // A flat window's keys have a speed of their own, which has moved the head already.
        let key_factor = input.speed
            * if self.wants_flight {
                FLIGHT_FACTOR / 2.0
            } else {
                1.0
            };
        let key_climb = if is_flying && rules.may_fly {
            input.keyed.y
        } else {
            0.0
        };
        let keyed = input.keyed.with_y(0.0) * (key_factor - 1.0) + Vec3::Y * key_climb * key_factor;
        let movement = self.velocity * seconds + keyed;
        let legs = match self.legs(body) {
            Legs::Walking if self.wants_flight => Legs::Airborne,
            legs => legs,
        };
        let moved = body.advance(movement, legs);
        if keyed == Vec3::ZERO && moved.distance(movement) > 0.01 * movement.length() {
            self.velocity = (moved / seconds).clamp_length_max(self.velocity.length());
        }
        // Between two steep slopes there is no floor, but no way down either.
        let is_wedged = !is_flying && movement.y < 0.0 && moved.y > 0.1 * movement.y;
        self.find_stance(body, movement.y, is_wedged);
    }

    fn find_stance(&mut self, body: &Character<'_>, rise: f32, is_wedged: bool) {
        let riding = |id: Uuid| Some((id, body.around.world.pose(id).ok()?));
        self.must_land |= body.is_near_unloaded;
        self.wants_flight &= body.ground.is_none() || rise >= 0.0;
        self.stance = match body.ground {
            _ if self.wants_flight => Stance::Flying,
            Some(ground) if rise <= 0.0 => {
                self.platform = riding(ground.id);
                Stance::Standing
            }
            _ if rise > 0.0 && self.gravity < 0.0 && self.stance != Stance::Flying => {
                Stance::Falling
            }
            _ if body.is_near_unloaded => Stance::Flying,
            _ if is_wedged => Stance::Standing,
            _ => {
                let down = Vec3::Y * if self.gravity > 0.0 { 1.0 } else { -1.0 };
                let below = body.find_solid(down, LONGEST_FALL * body.scale.max(1.0));
                self.platform
                    .take_if(|(id, _)| below.is_none_or(|below| below.id != *id));
                below.map_or(Stance::Flying, |_| Stance::Falling)
            }
        };
        match self.stance {
            Stance::Standing => self.velocity.y = 0.0,
            Stance::Flying => self.platform = None,
            _ => {}
        }
    }
}
