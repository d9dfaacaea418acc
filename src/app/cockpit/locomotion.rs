//! Teleporting and turning.

use glam::{Affine3A, DQuat, DVec3, Quat, Vec3};

use super::{Cockpit, beam};
use crate::{
    app::venue::Venue,
    base::{
        clock::{MILLISECOND, Micros},
        pose::Pose,
    },
    physics::Hit,
    stardust::{
        gestures::{Button, Gesture},
        input::Device,
        overlay::{Drawing, Shape},
        presenter::Presenter,
    },
};

/// A shorter press is a click, and goes nowhere.
const AIMING_TIME: Micros = 350 * MILLISECOND;
const SNAP_DEGREES: f64 = 30.0;
/// How far a pinching hand must move sideways to turn, in metres.
const FLICK: f32 = 0.08;
/// The cosine of the steepest slope that counts as a floor.
const LEVEL_ENOUGH: f32 = 0.64;
const MARKER_SIZE: Vec3 = Vec3::new(0.4, 0.02, 0.4);
/// The ray starts this far behind the hand, so that what the hand is in is found.
const SETBACK: f32 = 0.1;

impl Cockpit {
    pub(super) fn steer(
        &mut self,
        now: Micros,
        gestures: &[Gesture],
        stage: &mut Presenter,
        venue: &mut Venue,
        aids: &mut Drawing,
    ) {
        let to_world = stage.to_world();
        venue
            .handling
            .sightings
            .retain(|id, _| gestures.iter().any(|gesture| gesture.input.id == *id));
        match &mut self.tabletop {
            Some(tabletop) => {
                self.touch.follow(now, &[], to_world, venue);
                tabletop.handle(gestures, stage);
            }
            None => self.touch.follow(now, gestures, to_world, venue),
        }
        let holders = Vec::from_iter(self.holders());
        for gesture in gestures
            .iter()
            .filter(|gesture| !holders.contains(&gesture.input.id))
        {
            let Gesture {
                input,
                select,
                push,
                step,
                ..
            } = *gesture;
            let ray = to_world * gesture.ray.as_daffine3();
            let setback = if input.device == Device::Pointer {
                0.0
            } else {
                SETBACK
            };
            venue.handling.probe(
                input.id,
                ray.transform_point3(DVec3::Z * f64::from(setback)),
                -ray.z_axis.normalize(),
            );
            let sighting = venue
                .handling
                .sightings
                .get(&input.id)
                .copied()
                .unwrap_or_default();
            let floor = sighting.obstacle.filter(|hit| hit.normal.y > LEVEL_ENOUGH);
            let in_room = |hit: Hit| to_world.inverse().transform_point3(hit.point).as_vec3();
            match (select, push) {
                (Button::Held(AIMING_TIME..), _) | (_, Button::Held(_)) => {
                    let length = sighting.obstacle.map_or(2.0, |hit| {
                        in_room(hit).distance(gesture.ray.translation.into())
                    });
                    aids.shapes.extend(
                        (input.device != Device::Pointer).then(|| beam(gesture.ray, length)),
                    );
                    let level = Quat::from_rotation_arc(
                        Vec3::Y,
                        to_world.inverse().y_axis.as_vec3().normalize_or(Vec3::Y),
                    );
                    let size = MARKER_SIZE * if self.tabletop.is_some() { 0.08 } else { 1.0 };
                    aids.shapes.extend(floor.map(|hit| {
                        (
                            Shape::Marker,
                            Affine3A::from_scale_rotation_translation(size, level, in_room(hit)),
                        )
                    }));
                }
                (Button::Released(AIMING_TIME..), _) | (_, Button::Released(_)) => {
                    let rotation = (Pose::of(stage.view().inverse()) * stage.footing()).rotation;
                    floor.into_iter().for_each(|hit| {
                        self.step_in(
                            stage,
                            venue,
                            Pose {
                                position: hit.point,
                                rotation,
                            },
                        )
                    });
                }
                _ if self.tabletop.is_some() => {}
                (Button::Released(_), _)
                    if input.device == Device::Hand && gesture.swept.abs() > FLICK =>
                {
                    self.turn(stage, gesture.swept.signum())
                }
                _ if input.device == Device::Pointer && step.y != 0.0 => self.turn(stage, -step.y),
                _ if step.x != 0.0 => self.turn(stage, step.x),
                // A beam shows what a click or a grab would reach.
                _ => {
                    let target = sighting.target.filter(|hit| {
                        input.device != Device::Pointer
                            && super::touch::answers(&venue.session.world, hit.id)
                    });
                    aids.shapes.extend(target.map(|hit| {
                        beam(
                            gesture.ray,
                            in_room(hit).distance(gesture.ray.translation.into()),
                        )
                    }));
                }
            }
        }
    }

    /// Puts the visitor there at life size.
    pub(super) fn step_in(&mut self, stage: &mut Presenter, venue: &mut Venue, feet: Pose) {
        (self.wants_tabletop, self.tabletop) = (false, None);
        venue
            .scene
            .iter_mut()
            .for_each(|scene| scene.limit_size(&venue.session.world, None));
        stage.arrive_at(feet.upright());
    }

    /// A move that the user did not make.
    pub(super) fn carry(&mut self, stage: &mut Presenter, venue: &mut Venue, feet: Pose) {
        (self.was_carried, venue.scripting.was_carried) = (true, true);
        match &mut self.tabletop {
            Some(tabletop) => tabletop.left_at = feet.upright(),
            None => stage.arrive_at(feet.upright()),
        }
    }

    /// To the right, about the head. A miniature turns about its middle.
    pub(super) fn turn(&mut self, stage: &mut Presenter, steps: f32) {
        let turn = DQuat::from_rotation_y(-f64::from(steps) * SNAP_DEGREES.to_radians());
        match &self.tabletop {
            Some(tabletop) => tabletop.turn_and_scale(stage, turn, 1.0),
            None => stage.arrive_at(
                Pose::of(stage.view().inverse())
                    * stage.footing()
                    * Pose {
                        position: DVec3::ZERO,
                        rotation: turn,
                    },
            ),
        }
    }
}
