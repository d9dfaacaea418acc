//! Walking, jumping, flying and smooth turning, by a stick, a fist or a mouse.

use std::collections::BTreeMap;

use glam::{Affine3A, Vec2, Vec3};

use super::intent::Intent;
use crate::{
    base::{
        clock::{MILLISECOND, Micros, seconds},
        pose::Pose,
        preferences::Comfort,
    },
    physics::walker::Drive,
    player::{Player, SNAP_DEGREES},
    stardust::{
        gestures::{Button, Gesture},
        input::Device,
        overlay::{Drawing, Shape},
    },
};

/// A jump button that is held this long starts flying.
const TAKE_OFF_TIME: Micros = 600 * MILLISECOND;
/// The sine of the angle above which a mouse or a fist starts flying.
const TAKE_OFF_SLOPE: f32 = 0.6;
/// A fist steers once it is the first of these metres from where it closed, and fully at the second.
const FIST_RANGE: [f32; 2] = [0.05, 0.2];
const FIST_MARKER_SIZE: f32 = 0.02;
const SMOOTH_DEGREES_PER_SECOND: f64 = 120.0;
const LONGEST_TURN: Micros = 100 * MILLISECOND;

#[derive(Default)]
pub struct Steering {
    /// Where each fist closed, from the head.
    fists: BTreeMap<u64, Vec3>,
    turned_at: Micros,
}

/// Whether this device's stick walks, and so neither teleports nor turns.
pub fn is_walking_stick(gesture: &Gesture, comfort: Comfort) -> bool {
    gesture.input.device == Device::Controller && gesture.is_left && !comfort.teleport_only
}

/// Walks, or flies, along a direction of the world that is at most 1 long.
fn toward(course: Vec3) -> Drive {
    Drive {
        walk: course.with_y(0.0),
        fly: course,
        jumps: false,
        takes_off: course.y > TAKE_OFF_SLOPE,
    }
}

fn combined(a: Drive, b: Drive) -> Drive {
    Drive {
        walk: (a.walk + b.walk).clamp_length_max(1.0),
        fly: (a.fly + b.fly).clamp_length_max(1.0),
        jumps: a.jumps || b.jumps,
        takes_off: a.takes_off || b.takes_off,
    }
}

impl Steering {
    /// A controller steers wherever it points and whatever it holds. A hand or a mouse must be among the `free`.
    pub fn follow(
        &mut self,
        gestures: &[Gesture],
        free: &[u64],
        player: &Player,
        comfort: Comfort,
        aids: &mut Drawing,
    ) -> Drive {
        let before = std::mem::take(&mut self.fists);
        let (Some(tracking), false) = (player.tracking(), comfort.teleport_only) else {
            return Drive::default();
        };
        let head = Vec3::from((tracking.feet * tracking.head).translation);
        let to_world = || Pose::of(player.root_to_world()).rotation.as_quat();
        let mut drive = Drive::default();
        for gesture in gestures {
            let input = gesture.input;
            let own = match (input.device, gesture.middle, gesture.grab) {
                (Device::Controller, ..) => by_controller(gesture, player, comfort),
                _ if !free.contains(&input.id) => continue,
                (Device::Pointer, Button::Held(_), _) => {
                    let course = to_world() * -Vec3::from(gesture.ray.z_axis);
                    Drive {
                        walk: course.with_y(0.0).normalize_or_zero(),
                        ..toward(course)
                    }
                }
                (Device::Hand, _, Button::Held(_)) => {
                    let place = Vec3::from(input.pose.translation) - head;
                    let closed_at = before.get(&input.id).copied().unwrap_or(place);
                    self.fists.insert(input.id, closed_at);
                    let marker = Affine3A::from_translation(head + closed_at)
                        * Affine3A::from_scale(Vec3::splat(FIST_MARKER_SIZE));
                    aids.shapes.push((Shape::Marker, marker));
                    let (direction, distance) = (place - closed_at).normalize_and_length();
                    let [least, most] = FIST_RANGE;
                    let share = ((distance - least) / (most - least)).clamp(0.0, 1.0);
                    toward(to_world() * direction * share)
                }
                _ => continue,
            };
            drive = combined(drive, own);
        }
        drive
    }

    pub fn turn(&mut self, gestures: &[Gesture], comfort: Comfort, now: Micros) -> Option<Intent> {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.turned_at, now));
        let turns = |gesture: &&Gesture| {
            // A stick that is pushed forward is aiming a teleport.
            comfort.smooth_turning
                && !is_walking_stick(gesture, comfort)
                && gesture.input.tilt.x.abs() > gesture.input.tilt.y.abs()
        };
        let tilt = gestures.iter().find(turns)?.input.tilt.x;
        let degrees = SMOOTH_DEGREES_PER_SECOND * seconds(elapsed.min(LONGEST_TURN));
        Some(Intent::Turn(tilt * (degrees / SNAP_DEGREES) as f32))
    }
}

fn by_controller(gesture: &Gesture, player: &Player, comfort: Comfort) -> Drive {
    let jump = match (gesture.middle, gesture.is_left) {
        (Button::Up, false) => gesture.face,
        (click, _) => click,
    };
    let mut drive = Drive {
        fly: Vec3::Y * f32::from(matches!(jump, Button::Held(_))),
        jumps: jump == Button::Pressed,
        takes_off: matches!(jump, Button::Held(TAKE_OFF_TIME..)),
        ..Drive::default()
    };
    let tilt = gesture.input.tilt;
    if tilt != Vec2::ZERO && is_walking_stick(gesture, comfort) {
        let ahead = Vec3::new(tilt.x, 0.0, -tilt.y);
        let head = player.visitor().head;
        drive.walk = head.upright().rotation.as_quat() * ahead;
        drive.fly += head.rotation.as_quat() * ahead;
    }
    drive
}
