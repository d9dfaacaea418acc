//! Where the user is in the world. No call moves the user, so the compositor's view of the world is derived from this.
//!
//! The room is the frame of the user's first footing, in which the compositor tracks their head.

pub mod tabletop;

use glam::{Affine3A, DAffine3, DQuat, DVec3};

use self::tabletop::{TableShift, Tabletop};
use crate::{
    base::pose::Pose, entity::people::Visitor, stardust::tracking::Tracking, world::World,
};

pub const SNAP_DEGREES: f64 = 30.0;

#[derive(Default)]
pub struct Player {
    /// The room's pose in the world.
    room: Pose,
    /// Where the feet were last put.
    focus: DVec3,
    mode: Mode,
    wants_tabletop: bool,
    tracking: Option<Tracking>,
    /// Left and right, relative to the client's root.
    hands: [Option<Affine3A>; 2],
}

#[derive(Default)]
enum Mode {
    #[default]
    Standing,
    /// The visitor stays in the world where they were, while the user looks at a miniature.
    Tabletop { feet: Pose, table: Tabletop },
}

impl Player {
    pub fn new(wants_tabletop: bool) -> Self {
        Self {
            wants_tabletop,
            ..Self::default()
        }
    }

    /// True if the user has moved.
    pub fn track(&mut self, tracking: Option<Tracking>) -> bool {
        std::mem::replace(&mut self.tracking, tracking) != tracking
    }

    pub fn tracking(&self) -> Option<Tracking> {
        self.tracking
    }

    pub fn set_hands(&mut self, hands: [Option<Affine3A>; 2]) {
        self.hands = hands;
    }

    /// The floor under the head, facing its way, in the room.
    fn footing(&self) -> Pose {
        self.tracking
            .map_or_else(Pose::default, |tracking| tracking.footing())
    }

    /// Puts this spot of the world under the user's feet, at life size, until a tabletop that is wanted is made.
    pub fn arrive(&mut self, feet: Pose) {
        self.mode = Mode::Standing;
        self.room = feet.upright() * self.footing().inverse();
        self.focus = feet.position;
    }

    /// A move that the user made, which also ends a tabletop.
    pub fn teleport(&mut self, feet: Pose) {
        self.wants_tabletop = false;
        self.arrive(feet);
    }

    /// A move that the user did not make.
    pub fn carry(&mut self, to: Pose) {
        match &mut self.mode {
            Mode::Standing => self.arrive(to),
            Mode::Tabletop { feet, .. } => *feet = to.upright(),
        }
    }

    /// To the right, about the head. A miniature turns about its middle.
    pub fn turn(&mut self, steps: f32) {
        let rotation = DQuat::from_rotation_y(-f64::from(steps) * SNAP_DEGREES.to_radians());
        match &mut self.mode {
            Mode::Standing => self.arrive(
                self.room
                    * self.footing()
                    * Pose {
                        position: DVec3::ZERO,
                        rotation,
                    },
            ),
            Mode::Tabletop { table, .. } => {
                table.shift(TableShift::about(table.middle(), rotation, 1.0))
            }
        }
    }

    pub fn wants_tabletop(&self) -> bool {
        self.wants_tabletop
    }

    pub fn switch_tabletop(&mut self) {
        self.wants_tabletop ^= true;
    }

    pub fn tabletop(&self) -> Option<&Tabletop> {
        match &self.mode {
            Mode::Standing => None,
            Mode::Tabletop { table, .. } => Some(table),
        }
    }

    pub fn shift_tabletop(&mut self, shift: TableShift) {
        if let Mode::Tabletop { table, .. } = &mut self.mode {
            table.shift(shift);
        }
    }

    /// Takes the mode that the user wants, and fits a miniature again once the whole world has come.
    pub fn update_mode(&mut self, world: &World, is_world_whole: bool) {
        let needs_fitting = self
            .tabletop()
            .is_none_or(|table| is_world_whole && !table.is_fitted_to_whole());
        match (self.wants_tabletop, &self.mode, self.tracking) {
            (false, Mode::Tabletop { feet, .. }, _) => self.arrive(*feet),
            (true, _, Some(tracking)) if needs_fitting => {
                let feet = self.visitor().feet;
                let eye =
                    self.footing() * Pose::at(DVec3::Y * f64::from(tracking.head.translation.y));
                self.mode = Mode::Tabletop {
                    feet,
                    table: Tabletop::fit(world, is_world_whole, feet, eye),
                };
            }
            _ => {}
        }
    }

    /// From the world to the room.
    pub fn view(&self) -> DAffine3 {
        self.tabletop()
            .map_or_else(|| self.room.inverse().to_precise_affine(), Tabletop::view)
    }

    /// The point of the world that the user is nearest to.
    pub fn focus(&self) -> DVec3 {
        self.tabletop().map_or(self.focus, Tabletop::centre)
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
        match (&self.mode, self.tracking) {
            (Mode::Tabletop { feet, .. }, _) => Visitor::standing_at(*feet),
            (Mode::Standing, None) => Visitor::standing_at(self.room),
            (Mode::Standing, Some(tracking)) => Visitor {
                head: self.room * Pose::of(tracking.head.as_daffine3()),
                feet: self.room * tracking.footing(),
                hands: self.hands.map(|hand| {
                    hand.map(|hand| Pose::of(self.root_to_world() * hand.as_daffine3()))
                }),
                ..Visitor::default()
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;

    fn with_head_at(player: &mut Player, x: f32) {
        player.track(Some(Tracking {
            feet: Affine3A::IDENTITY,
            head: Affine3A::from_translation(Vec3::new(x, 1.5, 0.0)),
        }));
    }

    fn assert_near(point: DVec3, expected: [f64; 3]) {
        assert!(
            point.distance(expected.into()) < 1e-5,
            "{point} is not {expected:?}"
        );
    }

    #[test]
    fn a_teleport_and_a_turn_are_about_the_head_wherever_that_is_in_the_room() {
        let mut player = Player::default();
        with_head_at(&mut player, 2.0);
        player.teleport(Pose::at(DVec3::new(100.0, 7.0, 0.0)));
        player.turn(3.0);
        assert_near(player.visitor().head.position, [100.0, 8.5, 0.0]);
        assert_near(player.heading() * DVec3::NEG_Z, [1.0, 0.0, 0.0]);
        assert_near(
            player.view().transform_point3(DVec3::new(101.0, 7.0, 0.0)),
            [2.0, 0.0, -1.0],
        );

        with_head_at(&mut player, 3.0);
        assert_near(player.visitor().feet.position, [100.0, 7.0, 1.0]);
    }

    #[test]
    fn over_a_miniature_the_visitor_stays_put_unless_carried_and_comes_back_to_that_spot() {
        let mut player = Player::new(true);
        let world = World::default();
        with_head_at(&mut player, 0.0);
        player.arrive(Pose::at(DVec3::X * 50.0));
        player.update_mode(&world, true);
        assert_near(
            player.view().transform_point3(DVec3::X * 50.0),
            [0.0, 0.95, -0.9],
        );

        with_head_at(&mut player, 1.0);
        assert_near(player.visitor().feet.position, [50.0, 0.0, 0.0]);
        player.carry(Pose::at(DVec3::X * 60.0));
        player.switch_tabletop();
        player.update_mode(&world, true);
        assert!(player.tabletop().is_none());
        assert_near(player.visitor().feet.position, [60.0, 0.0, 0.0]);
    }
}
