//! The world as a miniature, to be picked up, turned and scaled.

use std::collections::BTreeMap;

use glam::{DAffine3, DQuat, DVec3};

use super::Cockpit;
use crate::{
    app::{replica::ConnectionState, venue::Venue},
    base::pose::Pose,
    entity::{Kind, prop},
    stardust::{
        gestures::{Button, Gesture},
        input::Device,
        presenter::Presenter,
    },
    world::World,
};

/// From the head: where the middle of its floor is, and its radius, in metres.
const TABLE: DVec3 = DVec3::new(0.0, -0.55, -0.9);
const TABLE_RADIUS: f64 = 0.5;
/// The share of the entities that the table holds. The rest may be far outliers.
const SHARE_HELD: f64 = 0.9;
/// What is this many times wider than the table is a backdrop.
const BACKDROP_FACTOR: f64 = 4.0;
const SCALE_STEP: f64 = 1.25;
const SCALES: [f64; 2] = [2e-5, 1.0];

pub struct Tabletop {
    pub left_at: Pose,
    /// In the world.
    centre: DVec3,
    radius: f64,
    is_fitted: bool,
    /// For each input that holds it: how far along its ray, and where that point and its heading were.
    grips: BTreeMap<u64, (f64, Pose)>,
}

/// The middle of what there is to see, at the height of `floor`, and how far it spreads.
fn extent(world: &World, floor: DVec3) -> (DVec3, f64) {
    let seen = world.domain_entities().filter(|entity| {
        entity.flag(prop::VISIBLE)
            && !matches!(entity.kind, Kind::Zone | Kind::Light | Kind::ParticleEffect)
    });
    let placed = Vec::from_iter(seen.filter_map(|entity| {
        Some((
            world.pose(entity.id).ok()?.position,
            f64::from(entity.dimensions().max_element()) / 2.0,
        ))
    }));
    let ranked = |share: f64, measure: &dyn Fn(&(DVec3, f64)) -> f64| {
        let mut values = Vec::from_iter(placed.iter().map(measure));
        let rank = (values.len() as f64 * share) as usize;
        (rank < values.len()).then(|| *values.select_nth_unstable_by(rank, f64::total_cmp).1)
    };
    let middle = |axis: usize| {
        let [low, high] = [1.0 - SHARE_HELD, SHARE_HELD]
            .map(|share| ranked(share, &|(place, _)| place[axis]).unwrap_or(floor[axis]));
        low.midpoint(high)
    };
    let centre = DVec3::new(middle(0), floor.y, middle(2));
    (
        centre,
        ranked(SHARE_HELD, &|(place, size)| place.distance(centre) + size)
            .unwrap_or_default()
            .max(2.0),
    )
}

impl Cockpit {
    /// Makes it as the user wants it, and fits it again once the whole world has come.
    pub(super) fn follow_tabletop(&mut self, stage: &mut Presenter, venue: &mut Venue) {
        let is_whole = venue.session.link == ConnectionState::Loaded;
        match (self.wants_tabletop, &self.tabletop) {
            (false, Some(tabletop)) => self.step_in(stage, venue, tabletop.left_at),
            (true, tabletop)
                if tabletop
                    .as_ref()
                    .is_none_or(|tabletop| is_whole && !tabletop.is_fitted) =>
            {
                let Some((left_at, standing)) = self
                    .visitor(stage)
                    .map(|visitor| visitor.feet)
                    .zip(stage.tracking())
                else {
                    return;
                };
                let (centre, radius) = extent(&venue.session.world, left_at.position);
                let table = stage.footing()
                    * Pose::at(TABLE + DVec3::Y * f64::from(standing.head.translation.y));
                let from_world = Pose {
                    position: centre,
                    ..left_at
                }
                .inverse()
                .to_precise_affine();
                let scale =
                    DAffine3::from_scale(DVec3::splat((TABLE_RADIUS / radius).max(SCALES[0])));
                stage.set_view(table.to_precise_affine() * scale * from_world, centre);
                venue.scene.iter_mut().for_each(|scene| {
                    scene.limit_size(
                        &venue.session.world,
                        Some((2.0 * BACKDROP_FACTOR * radius) as f32),
                    )
                });
                self.tabletop = Some(Tabletop {
                    left_at,
                    centre,
                    radius,
                    is_fitted: is_whole,
                    grips: BTreeMap::new(),
                });
            }
            _ => {}
        }
    }
}

impl Tabletop {
    pub fn holders(&self) -> impl Iterator<Item = u64> {
        self.grips.keys().copied()
    }

    pub fn turn_and_scale(&self, stage: &mut Presenter, turn: DQuat, factor: f64) {
        let middle = stage.view().transform_point3(self.centre);
        self.shift(stage, [middle; 2], turn, factor);
    }

    /// Takes what is at one point of the room to another, turned and scaled about it.
    fn shift(&self, stage: &mut Presenter, [from, to]: [DVec3; 2], turn: DQuat, factor: f64) {
        let scale = stage.view().x_axis.length();
        let factor = (scale * factor).clamp(SCALES[0], SCALES[1]) / scale;
        let view = DAffine3::from_scale_rotation_translation(DVec3::splat(factor), turn, to)
            * DAffine3::from_translation(-from)
            * stage.view();
        if view.is_finite() {
            stage.set_view(view, self.centre);
        }
    }

    /// One grip moves and turns it. Two scale it too.
    pub fn handle(&mut self, gestures: &[Gesture], stage: &mut Presenter) {
        let (to_room, before) = (
            stage.view() * stage.to_world(),
            std::mem::take(&mut self.grips),
        );
        let (middle, radius) = (
            stage.view().transform_point3(self.centre),
            self.radius * stage.view().x_axis.length(),
        );
        for Gesture {
            input,
            ray,
            grab,
            step,
            ..
        } in gestures
        {
            let ray = Pose::of(to_room * ray.as_daffine3());
            let nearest = (middle - ray.position)
                .dot(ray.rotation * DVec3::NEG_Z)
                .max(0.0);
            let is_inside =
                input.device != Device::Pointer && ray.position.distance(middle) < radius;
            let reach = (ray.transform(DVec3::NEG_Z * nearest).distance(middle) < radius)
                .then_some(if is_inside { 0.0 } else { nearest });
            let reach = match grab {
                Button::Pressed => reach,
                Button::Held(_) => before.get(&input.id).map(|(reach, _)| *reach),
                _ => {
                    // A thumbstick pushed forward is aiming a teleport.
                    let growth = if input.device == Device::Pointer {
                        step.y
                    } else {
                        0.0
                    };
                    if reach.is_some() && (step.x, growth) != (0.0, 0.0) {
                        self.turn_and_scale(
                            stage,
                            DQuat::from_rotation_y(-f64::from(step.x) * 30_f64.to_radians()),
                            SCALE_STEP.powf(growth.into()),
                        );
                    }
                    None
                }
            };
            let heading = if input.device == Device::Pointer {
                DQuat::IDENTITY
            } else {
                Pose::of(to_room * input.pose.as_daffine3())
                    .upright()
                    .rotation
            };
            self.grips.extend(reach.map(|reach| {
                (
                    input.id,
                    (
                        reach,
                        Pose {
                            position: ray.transform(DVec3::NEG_Z * reach),
                            rotation: heading,
                        },
                    ),
                )
            }));
        }
        match Vec::from_iter(
            self.grips
                .iter()
                .filter_map(|(id, (_, now))| Some((before.get(id)?.1, *now))),
        )[..]
        {
            [] => {}
            [(then, now)] => self.shift(
                stage,
                [then.position, now.position],
                now.rotation * then.rotation.inverse(),
                1.0,
            ),
            [(first_then, first), (second_then, second), ..] => {
                let [then, now] = [
                    second_then.position - first_then.position,
                    second.position - first.position,
                ];
                let turn =
                    DQuat::from_rotation_y(f64::atan2(now.x, now.z) - f64::atan2(then.x, then.z));
                self.shift(
                    stage,
                    [first_then.position + then / 2.0, first.position + now / 2.0],
                    turn,
                    now.length() / then.length(),
                );
            }
        }
    }
}
