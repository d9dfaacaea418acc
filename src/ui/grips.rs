//! Picking a miniature up, turning it and scaling it.

use std::collections::BTreeMap;

use glam::{Affine3A, DQuat, DVec3};

use crate::{
    base::pose::Pose,
    player::{Player, SNAP_DEGREES, tabletop::TableShift},
    stardust::{
        gestures::{Button, Gesture},
        input::Device,
    },
};

const SCALE_STEP: f64 = 1.25;

#[derive(Default)]
pub struct TableGrips {
    grips: BTreeMap<u64, Grip>,
}

#[derive(Clone, Copy)]
struct Grip {
    /// How far along the device's ray the grip is.
    reach: f64,
    /// That point in the room, with the device's heading.
    pose: Pose,
}

impl TableGrips {
    pub fn holders(&self) -> impl Iterator<Item = u64> {
        self.grips.keys().copied()
    }

    /// One grip moves and turns the miniature. Two scale it too.
    pub fn follow(&mut self, gestures: &[Gesture], player: &Player) -> Vec<TableShift> {
        let before = std::mem::take(&mut self.grips);
        let Some(table) = player.tabletop() else {
            return Vec::new();
        };
        let in_room = |pose: Affine3A| Pose::of(player.root_to_room() * pose.as_daffine3());
        let middle = table.middle();
        let radius = table.radius_in_room();
        let mut shifts = Vec::new();
        for Gesture {
            input,
            ray,
            grab,
            step,
            ..
        } in gestures
        {
            let is_pointer = input.device == Device::Pointer;
            let ray = in_room(*ray);
            let nearest = (middle - ray.position)
                .dot(ray.rotation * DVec3::NEG_Z)
                .max(0.0);
            let is_aimed = ray.transform(DVec3::NEG_Z * nearest).distance(middle) < radius;
            let is_inside = !is_pointer && ray.position.distance(middle) < radius;
            let reach = match (grab, before.get(&input.id)) {
                (Button::Pressed, _) if is_aimed => {
                    if is_inside {
                        0.0
                    } else {
                        nearest
                    }
                }
                (Button::Held(_), Some(grip)) => grip.reach,
                (Button::Pressed | Button::Held(_), _) => continue,
                _ => {
                    // A thumbstick pushed forward is aiming a teleport.
                    let growth = if is_pointer { step.y } else { 0.0 };
                    if is_aimed && (step.x, growth) != (0.0, 0.0) {
                        let turn =
                            DQuat::from_rotation_y(-f64::from(step.x) * SNAP_DEGREES.to_radians());
                        shifts.push(TableShift::about(
                            middle,
                            turn,
                            SCALE_STEP.powf(growth.into()),
                        ));
                    }
                    continue;
                }
            };
            let rotation = if is_pointer {
                DQuat::IDENTITY
            } else {
                in_room(input.pose).upright().rotation
            };
            self.grips.insert(
                input.id,
                Grip {
                    reach,
                    pose: Pose {
                        position: ray.transform(DVec3::NEG_Z * reach),
                        rotation,
                    },
                },
            );
        }
        let moves = Vec::from_iter(
            self.grips
                .iter()
                .filter_map(|(id, grip)| Some((before.get(id)?.pose, grip.pose))),
        );
        match moves[..] {
            [] => {}
            [(then, now)] => shifts.push(TableShift {
                from: then.position,
                to: now.position,
                turn: now.rotation * then.rotation.inverse(),
                factor: 1.0,
            }),
            [(first_then, first), (second_then, second), ..] => {
                let then = second_then.position - first_then.position;
                let now = second.position - first.position;
                shifts.push(TableShift {
                    from: first_then.position + then / 2.0,
                    to: first.position + now / 2.0,
                    turn: DQuat::from_rotation_y(
                        f64::atan2(now.x, now.z) - f64::atan2(then.x, then.z),
                    ),
                    factor: now.length() / then.length(),
                });
            }
        }
        shifts
    }
}
