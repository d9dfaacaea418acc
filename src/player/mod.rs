//! Where the user is in the world. No call moves the user, so the compositor's view of the world is derived from this.
//!
//! The room is the frame of the user's first footing, in which the compositor tracks their head.

mod flat_keys;
pub mod tabletop;
#[cfg(test)]
mod tests;

use glam::{Affine3A, DAffine3, DQuat, DVec3, Vec3};

pub use self::flat_keys::KeyedMove;
use self::{
    flat_keys::FlatKeys,
    tabletop::{TableShift, Tabletop},
};
use crate::{
    base::pose::{EYE_HEIGHT, Pose},
    entity::people::{HIPS_HEIGHT, Stance, Visitor},
    stardust::tracking::Tracking,
    world::World,
};

pub const SNAP_DEGREES: f64 = 30.0;
/// The seconds that the eye takes to follow the feet up a step.
const EYE_RESPONSE: f64 = 0.06;

pub struct Player {
    /// In the world.
    feet: DVec3,
    /// The room's heading in the world.
    turn: DQuat,
    /// The point of the room that is at the feet.
    anchor: DVec3,
    /// Metres of the world for each metre of the room.
    scale: f64,
    /// By this many metres of the room the user is raised above the feet.
    lift: f64,
    /// How far the eye has yet to follow the feet up or down.
    eye_lag: f64,
    stance: Stance,
    velocity: Vec3,
    seat: Option<Seat>,
    /// The visitor stays where they were, with this heading, while the user looks at a miniature.
    table: Option<(DQuat, Tabletop)>,
    wants_tabletop: bool,
    tracking: Option<Tracking>,
    keys: FlatKeys,
    /// Left and right, relative to the client's root.
    hands: [Option<Affine3A>; 2],
}

struct Seat {
    heading: DQuat,
    /// Puts the eyes at a seated height, whether the user sits or stands in the room.
    lift: f64,
    /// Where the feet were before.
    came_from: Pose,
}

impl Default for Player {
    fn default() -> Self {
        Self::new(false)
    }
}

impl Player {
    pub fn new(wants_tabletop: bool) -> Self {
        Self {
            feet: DVec3::ZERO,
            turn: DQuat::IDENTITY,
            anchor: DVec3::ZERO,
            scale: 1.0,
            lift: 0.0,
            eye_lag: 0.0,
            stance: Stance::Standing,
            velocity: Vec3::ZERO,
            seat: None,
            table: None,
            wants_tabletop,
            tracking: None,
            keys: FlatKeys::default(),
            hands: [None; 2],
        }
    }

    /// True if the user has moved.
    pub fn track(&mut self, tracking: Option<Tracking>) -> bool {
        std::mem::replace(&mut self.tracking, tracking) != tracking
    }

    pub fn tracking(&self) -> Option<Tracking> {
        self.tracking
    }

    /// What a flat window's keys have done since the last call, in the world.
    pub fn take_keyed(&mut self) -> KeyedMove {
        let Some(tracking) = self.tracking else {
            return KeyedMove::default();
        };
        let is_standing = self.seat.is_none() && self.stance == Stance::Standing;
        let keyed = self.keys.follow(tracking, is_standing);
        self.anchor += match self.seat {
            Some(_) => keyed.shift.as_dvec3(),
            None => DVec3::Y * f64::from(keyed.shift.y),
        };
        KeyedMove {
            shift: (self.turn * keyed.shift.as_dvec3() * self.scale).as_vec3(),
            ..keyed
        }
    }

    pub fn set_hands(&mut self, hands: [Option<Affine3A>; 2]) {
        self.hands = hands;
    }

    /// The floor under the head, facing its way, in the room.
    fn footing(&self) -> Pose {
        self.tracking
            .map_or_else(Pose::default, |tracking| tracking.footing())
    }

    /// How far the user's eyes are below those of someone who stands, in metres of the room.
    pub fn lift_to_standing(&self) -> f64 {
        let head = self.tracking.map(|tracking| tracking.head.translation.y);
        head.map_or(0.0, |head| EYE_HEIGHT - (f64::from(head) - self.anchor.y))
    }

    pub fn set_lift(&mut self, lift: f32) {
        self.lift = lift.into();
    }

    pub fn set_scale(&mut self, scale: f32) {
        if self.seat.is_some() {
            self.feet.y += HIPS_HEIGHT * (self.scale - f64::from(scale));
        }
        self.scale = scale.into();
    }

    /// From the feet to the head, on the level and in the world.
    fn lean(&self) -> DVec3 {
        self.turn * (self.footing().position - self.anchor.with_y(0.0)) * self.scale
    }

    fn set_lean(&mut self, lean: DVec3) {
        let anchor = self.footing().position - self.turn.inverse() * lean / self.scale;
        self.anchor = anchor.with_y(self.anchor.y);
    }

    fn place(&mut self, feet: Pose) {
        self.feet = feet.position;
        self.turn = feet.upright().rotation * self.footing().rotation.inverse();
        self.set_lean(DVec3::ZERO);
        (self.eye_lag, self.velocity) = (0.0, Vec3::ZERO);
    }

    /// Puts this spot of the world under the user's feet, at life size, until a tabletop that is wanted is made.
    pub fn arrive(&mut self, feet: Pose) {
        (self.seat, self.table, self.stance) = (None, None, Stance::Standing);
        self.place(feet);
    }

    /// A move that the user made, which also ends a tabletop.
    pub fn teleport(&mut self, feet: Pose) {
        self.wants_tabletop = false;
        self.arrive(feet);
    }

    /// A move that the user did not make. Someone who sits is moved with their seat.
    pub fn carry(&mut self, to: Pose) {
        let heading = to.upright().rotation;
        match &mut self.seat {
            Some(seat) => {
                let before = std::mem::replace(&mut seat.heading, heading);
                (self.feet, self.turn) = (to.position, heading * before.inverse() * self.turn);
            }
            None => self.place(to),
        }
        if let Some((facing, _)) = &mut self.table {
            *facing = heading;
        }
    }

    /// One frame of walking. `lean` is where the head is to be from the feet, and `climbed` is what the eye follows gently.
    pub fn walk(&mut self, feet: DVec3, lean: Vec3, climbed: f32) {
        self.feet = feet;
        self.set_lean(lean.as_dvec3());
        self.eye_lag -= f64::from(climbed);
    }

    /// False once the eye has caught up with the feet.
    pub fn ease_eye(&mut self, seconds: f32) -> bool {
        self.eye_lag *= (-f64::from(seconds) / EYE_RESPONSE).exp();
        if self.eye_lag.abs() < 1e-3 * self.scale {
            self.eye_lag = 0.0;
        }
        self.eye_lag != 0.0
    }

    pub fn set_gait(&mut self, stance: Stance, velocity: Vec3) {
        (self.stance, self.velocity) = (stance, velocity);
    }

    pub fn sit(&mut self, hips: Pose) {
        let came_from = self.stand_up().unwrap_or(self.visitor().feet);
        self.carry(Pose {
            position: hips.position - DVec3::Y * HIPS_HEIGHT * self.scale,
            ..hips
        });
        self.seat = Some(Seat {
            heading: hips.upright().rotation,
            lift: self.lift_to_standing(),
            came_from,
        });
    }

    /// Leaves the seat, if there is one. Gives where the feet were before it.
    pub fn stand_up(&mut self) -> Option<Pose> {
        Some(self.seat.take()?.came_from)
    }

    pub fn is_sitting(&self) -> bool {
        self.seat.is_some()
    }

    /// To the right, about the head. A miniature turns about its middle.
    pub fn turn(&mut self, steps: f32) {
        let rotation = DQuat::from_rotation_y(-f64::from(steps) * SNAP_DEGREES.to_radians());
        match &mut self.table {
            None => {
                let lean = self.lean();
                self.turn = (self.turn * rotation).normalize();
                self.set_lean(lean);
            }
            Some((_, table)) => table.shift(TableShift::about(table.middle(), rotation, 1.0)),
        }
    }

    pub fn wants_tabletop(&self) -> bool {
        self.wants_tabletop
    }

    pub fn switch_tabletop(&mut self) {
        self.wants_tabletop ^= true;
    }

    pub fn tabletop(&self) -> Option<&Tabletop> {
        self.table.as_ref().map(|(_, table)| table)
    }

    pub fn shift_tabletop(&mut self, shift: TableShift) {
        if let Some((_, table)) = &mut self.table {
            table.shift(shift);
        }
    }

    /// Takes the mode that the user wants, and fits a miniature again once the whole world has come.
    pub fn update_mode(&mut self, world: &World, is_world_whole: bool) {
        let needs_fitting = self
            .tabletop()
            .is_none_or(|table| is_world_whole && !table.is_fitted_to_whole());
        match (self.wants_tabletop, &self.table, self.tracking) {
            (false, Some(_), _) => {
                self.place(self.visitor().feet);
                self.table = None;
            }
            (true, _, Some(tracking)) if needs_fitting => {
                let feet = self.visitor().feet;
                let eye =
                    self.footing() * Pose::at(DVec3::Y * f64::from(tracking.head.translation.y));
                let table = Tabletop::fit(world, is_world_whole, feet, eye);
                self.table = Some((feet.rotation, table));
            }
            _ => {}
        }
    }

    fn room_to_world(&self) -> DAffine3 {
        let lift = self.seat.as_ref().map_or(self.lift, |seat| seat.lift);
        DAffine3::from_scale_rotation_translation(
            DVec3::splat(self.scale),
            self.turn,
            self.feet + DVec3::Y * self.eye_lag,
        ) * DAffine3::from_translation(DVec3::Y * lift - self.anchor)
    }

    /// From the world to the room.
    pub fn view(&self) -> DAffine3 {
        self.tabletop()
            .map_or_else(|| self.room_to_world().inverse(), Tabletop::view)
    }

    /// The point of the world that the user is nearest to.
    pub fn focus(&self) -> DVec3 {
        self.tabletop().map_or(self.feet, Tabletop::centre)
    }

    /// From the client's root to the room.
    pub fn root_to_room(&self) -> DAffine3 {
        self.tracking.map_or(DAffine3::IDENTITY, |tracking| {
            tracking.feet.as_daffine3().inverse()
        })
    }

    /// From the client's root to the world.
    pub fn root_to_world(&self) -> DAffine3 {
        self.view().inverse() * self.root_to_room()
    }

    /// The way that the user faces, in the world.
    pub fn heading(&self) -> DQuat {
        (Pose::of(self.view().inverse()) * self.footing()).rotation
    }

    pub fn visitor(&self) -> Visitor {
        let (stance, heading) = match (&self.seat, &self.table) {
            (Some(seat), _) => (Stance::Sitting, seat.heading),
            (None, Some((facing, _))) => (self.stance, *facing),
            (None, None) => (self.stance, self.turn * self.footing().rotation),
        };
        let feet = Pose {
            position: self.feet,
            rotation: heading,
        };
        let untracked = Visitor {
            head: feet * Pose::at(DVec3::Y * EYE_HEIGHT * self.scale),
            stance,
            scale: self.scale as f32,
            ..Visitor::standing_at(feet)
        };
        let Some(tracking) = self.tracking.filter(|_| self.table.is_none()) else {
            return untracked;
        };
        Visitor {
            head: Pose::of(self.room_to_world() * tracking.head.as_daffine3()),
            hands: self
                .hands
                .map(|hand| hand.map(|hand| Pose::of(self.root_to_world() * hand.as_daffine3()))),
            velocity: self.velocity,
            ..untracked
        }
    }
}
