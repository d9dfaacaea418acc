//! Teleporting, and turning by steps.

use glam::{Affine3A, DVec3, Quat, Vec3};

use super::{
    beam,
    intent::{Intent, WorldIntent, WorldView},
    touch,
};
use crate::{
    base::{
        clock::{MILLISECOND, Micros},
        pose::Pose,
    },
    physics::{Hit, LEVEL_ENOUGH, RayHits},
    player::Player,
    stardust::{
        gestures::{Button, Gesture},
        input::Device,
        overlay::{Drawing, Shape},
    },
};

/// A shorter press is a click, and goes nowhere.
const AIMING_TIME: Micros = 350 * MILLISECOND;
/// How far a pinching hand must move sideways to turn, in metres.
const FLICK: f32 = 0.08;
const MARKER_SIZE: Vec3 = Vec3::new(0.4, 0.02, 0.4);
/// The ray starts this far behind the hand, so that what the hand is in is found.
const SETBACK: f32 = 0.1;

fn floor_in(hits: RayHits) -> Option<Hit> {
    hits.obstacle.filter(|hit| hit.normal.y > LEVEL_ENOUGH)
}

/// Whether a press has just ended that neither teleports nor turns.
pub fn is_click(gesture: &Gesture, hits: RayHits) -> bool {
    let is_flick = gesture.input.device == Device::Hand && gesture.swept.abs() > FLICK;
    matches!(gesture.select, Button::Released(held) if held < AIMING_TIME || floor_in(hits).is_none())
        && !is_flick
}

/// One frame of a device.
pub fn steer(
    gesture: &Gesture,
    player: &Player,
    view: &dyn WorldView,
    intents: &mut Vec<Intent>,
    aids: &mut Drawing,
) {
    let Gesture {
        input,
        select,
        push,
        step,
        ..
    } = *gesture;
    let is_pointer = input.device == Device::Pointer;
    let to_world = player.root_to_world();
    let ray = to_world * gesture.ray.as_daffine3();
    let setback = if is_pointer { 0.0 } else { f64::from(SETBACK) };
    intents.push(Intent::World(WorldIntent::Probe(
        input.id,
        ray.transform_point3(DVec3::Z * setback),
        -ray.z_axis.normalize(),
    )));

    let hits = view.hits(input.id);
    let floor = floor_in(hits);
    let from_root = |hit: Hit| to_world.inverse().transform_point3(hit.point).as_vec3();
    let distance = |hit: Hit| from_root(hit).distance(gesture.ray.translation.into());
    match (select, push) {
        (Button::Held(AIMING_TIME..), _) | (_, Button::Held(_)) => {
            if !is_pointer {
                aids.shapes
                    .push(beam(gesture.ray, hits.obstacle.map_or(2.0, distance)));
            }
            if let Some(hit) = floor {
                let level = Quat::from_rotation_arc(
                    Vec3::Y,
                    to_world.inverse().y_axis.as_vec3().normalize_or(Vec3::Y),
                );
                let size = MARKER_SIZE
                    * if player.tabletop().is_some() {
                        0.08
                    } else {
                        1.0
                    };
                aids.shapes.push((
                    Shape::Marker,
                    Affine3A::from_scale_rotation_translation(size, level, from_root(hit)),
                ));
            }
        }
        (Button::Released(AIMING_TIME..), _) | (_, Button::Released(_)) => {
            if let Some(hit) = floor {
                intents.push(Intent::Teleport(Pose {
                    position: hit.point,
                    rotation: player.heading(),
                }));
            }
        }
        _ if player.tabletop().is_some() => {}
        (Button::Released(_), _) if input.device == Device::Hand && gesture.swept.abs() > FLICK => {
            intents.push(Intent::Turn(gesture.swept.signum()))
        }
        _ if is_pointer && step.y != 0.0 => intents.push(Intent::Turn(-step.y)),
        _ if step.x != 0.0 => intents.push(Intent::Turn(step.x)),
        // A beam shows what a click or a grab would reach.
        _ => {
            if !is_pointer
                && let Some(hit) = hits.target
                && touch::is_interactive(view.world(), hit.id)
            {
                aids.shapes.push(beam(gesture.ray, distance(hit)));
            }
        }
    }
}
