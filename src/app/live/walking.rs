//! Moves the player as the walker says, and tells scripts of the user's steering.

use glam::Vec3;

use crate::{
    app::active_world::ActiveWorld,
    base::{
        clock::{MILLISECOND, Micros, seconds},
        pose::Pose,
    },
    entity::people::Stance,
    physics::walker::{Drive, Walker, WalkerInput},
    player::Player,
    scripts::{Action, ScriptEvent},
};

/// After a longer frame the time is lost, so that a stall cannot throw the visitor far.
const LONGEST_STEP: Micros = 100 * MILLISECOND;
/// Walking for the first of these times while seated counts as the jump that seats' scripts wait for.
/// After the second, the visitor stands up even if no script has answered.
const LEAVING_TIMES: [Micros; 2] = [400 * MILLISECOND, 1500 * MILLISECOND];
/// After a jump, a seat's script has this long to let go in its own way.
const JUMP_PATIENCE: Micros = 1000 * MILLISECOND;
/// A flat window's keys count as held this long after the head last moved.
const KEY_TIME: Micros = 150 * MILLISECOND;
/// A head that is this many metres from the seat, at life size, has walked off.
const SEAT_RANGE: f32 = 1.2;

#[derive(Default)]
pub struct Walking {
    pub walker: Walker,
    drive: Drive,
    stepped_at: Micros,
    keyed_at: Micros,
    /// What scripts were last told: to the right, up and backward.
    steering: Vec3,
    /// Since when a seated user has tried to walk.
    leaving_since: Option<Micros>,
    /// When a seated user jumped.
    jumped_at: Option<Micros>,
}

/// What one frame has done to the visitor.
#[derive(Default)]
pub struct Walked {
    pub is_moving: bool,
    /// By a platform or a script.
    pub was_carried: bool,
}

impl Walking {
    /// For the next frame only.
    pub fn set_drive(&mut self, drive: Drive) {
        self.drive = drive;
    }

    pub fn advance(
        &mut self,
        player: &mut Player,
        world: &mut ActiveWorld,
        speed: f32,
        now: Micros,
    ) -> Walked {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.stepped_at, now));
        let seconds = seconds(elapsed.clamp(1, LONGEST_STEP)) as f32;
        let keyed = player.take_keyed();
        let mut drive = std::mem::take(&mut self.drive);
        drive.takes_off |= keyed.is_upward;
        if keyed.shift != Vec3::ZERO {
            self.keyed_at = now;
        }
        if player.tabletop().is_some() {
            return Walked::default();
        }
        let visitor = player.visitor();
        let head = (visitor.head.position - visitor.feet.position).as_vec3();
        let is_leaving = player.is_sitting()
            && (drive.walk != Vec3::ZERO || drive.takes_off || now < self.keyed_at + KEY_TIME);
        self.leaving_since = is_leaving.then(|| self.leaving_since.unwrap_or(now));
        let [asks, insists] =
            LEAVING_TIMES.map(|time| self.leaving_since.is_some_and(|since| now >= since + time));
        self.jumped_at = self
            .jumped_at
            .or(drive.jumps.then_some(now))
            .filter(|_| player.is_sitting());
        let insists = insists || self.jumped_at.is_some_and(|at| now >= at + JUMP_PATIENCE);
        let steering = visitor.feet.rotation.inverse().as_quat() * drive.walk;
        let is_up = drive.jumps || drive.takes_off || asks;
        self.tell_scripts(steering.with_y(is_up.into()), world);
        if player.is_sitting() {
            if insists || head.with_y(0.0).length() > SEAT_RANGE * visitor.scale {
                self.stand_up(player, world);
            }
            return Walked {
                is_moving: is_leaving || self.jumped_at.is_some(),
                was_carried: false,
            };
        }

        let input = WalkerInput {
            feet: visitor.feet.position,
            head,
            keyed: keyed.shift,
            drive,
            scale: visitor.scale,
            speed,
            seconds,
        };
        let step = world.step_walker(&mut self.walker, input, now);
        if let Some(step) = step {
            player.walk(step.feet, step.lean, step.climbed);
            player.set_gait(self.walker.stance(), self.walker.velocity());
        }
        Walked {
            is_moving: player.ease_eye(seconds) || self.walker.is_moving(),
            was_carried: step.is_some_and(|step| step.was_carried),
        }
    }

    fn tell_scripts(&mut self, steering: Vec3, world: &mut ActiveWorld) {
        // In tenths, so that a thumb at rest on the stick is no news.
        let steering = (steering * 10.0).round() / 10.0;
        let before = std::mem::replace(&mut self.steering, steering);
        for (action, axis) in [
            (Action::TranslateX, 0),
            (Action::TranslateY, 1),
            (Action::TranslateZ, 2),
            (Action::Up, 1),
        ] {
            if steering[axis] != before[axis] {
                world.tell_scripts(ScriptEvent::Action(action, steering[axis]));
            }
        }
    }

    /// Leaves a seat whatever its script thinks. That is told of a jump, so that it lets go too.
    fn leave_seat(&mut self, player: &mut Player, world: &mut ActiveWorld) -> Option<Pose> {
        let came_from = player.stand_up()?;
        for up in [1.0, 0.0] {
            self.tell_scripts(Vec3::Y * up, world);
        }
        Some(came_from)
    }

    pub fn stand_up(&mut self, player: &mut Player, world: &mut ActiveWorld) {
        if let Some(came_from) = self.leave_seat(player, world) {
            self.carry(player, came_from);
        }
    }

    pub fn teleport(&mut self, player: &mut Player, world: &mut ActiveWorld, feet: Pose) {
        self.leave_seat(player, world);
        player.teleport(feet);
        self.walker.restart();
    }

    pub fn carry(&mut self, player: &mut Player, feet: Pose) {
        player.carry(feet);
        player.set_gait(Stance::Standing, Vec3::ZERO);
        self.walker.restart();
    }
}
