//! The world as a miniature in the user's room.

use glam::{DAffine3, DQuat, DVec3};

use crate::{
    base::pose::Pose,
    entity::{Kind, prop},
    world::World,
};

/// From the head: where the middle of the miniature's floor is, and its radius, in metres.
const TABLE: DVec3 = DVec3::new(0.0, -0.55, -0.9);
const TABLE_RADIUS: f64 = 0.5;
/// The share of the entities that the table holds. The rest may be far outliers.
const SHARE_HELD: f64 = 0.9;
/// What is this many times wider than the table is a backdrop.
const BACKDROP_FACTOR: f64 = 4.0;
const SCALES: [f64; 2] = [2e-5, 1.0];

pub struct Tabletop {
    /// From the world to the room.
    view: DAffine3,
    /// What the table holds, in the world.
    centre: DVec3,
    radius: f64,
    is_fitted_to_whole: bool,
}

/// Takes what is at one point of the room to another, turned and scaled about it.
#[derive(Clone, Copy, Debug)]
pub struct TableShift {
    pub from: DVec3,
    pub to: DVec3,
    pub turn: DQuat,
    pub factor: f64,
}

impl TableShift {
    pub fn about(point: DVec3, turn: DQuat, factor: f64) -> Self {
        Self {
            from: point,
            to: point,
            turn,
            factor,
        }
    }
}

impl Tabletop {
    /// `feet` is where the visitor stands in the world, and `eye` is where the user's level gaze starts in the room.
    pub(super) fn fit(world: &World, is_world_whole: bool, feet: Pose, eye: Pose) -> Self {
        let (centre, radius) = extent(world, feet.position);
        let from_world = Pose {
            position: centre,
            ..feet
        }
        .inverse()
        .to_precise_affine();
        let scale = DAffine3::from_scale(DVec3::splat((TABLE_RADIUS / radius).max(SCALES[0])));
        Self {
            view: (eye * Pose::at(TABLE)).to_precise_affine() * scale * from_world,
            centre,
            radius,
            is_fitted_to_whole: is_world_whole,
        }
    }

    pub(super) fn is_fitted_to_whole(&self) -> bool {
        self.is_fitted_to_whole
    }

    pub(super) fn view(&self) -> DAffine3 {
        self.view
    }

    pub(super) fn centre(&self) -> DVec3 {
        self.centre
    }

    /// The miniature's middle in the room.
    pub fn middle(&self) -> DVec3 {
        self.view.transform_point3(self.centre)
    }

    pub fn radius_in_room(&self) -> f64 {
        self.radius * self.view.x_axis.length()
    }

    /// An entity that is larger than this, in metres, would fill the room.
    pub fn largest_entity(&self) -> f32 {
        (2.0 * BACKDROP_FACTOR * self.radius) as f32
    }

    pub(super) fn shift(
        &mut self,
        TableShift {
            from,
            to,
            turn,
            factor,
        }: TableShift,
    ) {
        let scale = self.view.x_axis.length();
        let factor = (scale * factor).clamp(SCALES[0], SCALES[1]) / scale;
        let view = DAffine3::from_scale_rotation_translation(DVec3::splat(factor), turn, to)
            * DAffine3::from_translation(-from)
            * self.view;
        if view.is_finite() {
            self.view = view;
        }
    }
}

/// The middle of what there is to see, at the height of `floor`, and how far it spreads.
fn extent(world: &World, floor: DVec3) -> (DVec3, f64) {
    let seen = world.domain_entities().filter(|entity| {
        entity.flag(prop::VISIBLE)
            && !matches!(entity.kind, Kind::Zone | Kind::Light | Kind::ParticleEffect)
    });
    let mut placed = Vec::from_iter(seen.filter_map(|entity| {
        Some((
            world.pose(entity.id).ok()?.position,
            f64::from(entity.dimensions().max_element()) / 2.0,
        ))
    }));
    keep_densest(&mut placed);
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

/// Leaves out far islands: what would widen the table by more than the square of what it adds.
fn keep_densest(placed: &mut Vec<(DVec3, f64)>) {
    const SMALLEST_RADIUS: f64 = 8.0;
    if placed.is_empty() {
        return;
    }
    let median = |axis: usize| {
        let mut values = Vec::from_iter(placed.iter().map(|(place, _)| place[axis]));
        *values
            .select_nth_unstable_by(placed.len() / 2, f64::total_cmp)
            .1
    };
    let centre = DVec3::from([0, 1, 2].map(median));
    let reach = |(place, size): &(DVec3, f64)| (place.distance(centre) + size).max(SMALLEST_RADIUS);
    placed.sort_by(|a, b| reach(a).total_cmp(&reach(b)));
    let worth = |count: &usize| *count as f64 / reach(&placed[count - 1]).sqrt();
    let count =
        (placed.len().div_ceil(3)..=placed.len()).max_by(|a, b| worth(a).total_cmp(&worth(b)));
    placed.truncate(count.unwrap_or_default());
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{entity::Change, testing::entity};

    #[test]
    fn far_islands_are_left_off_the_table_and_an_even_world_is_not_cropped() {
        let radius = |place: fn(f64) -> f64| {
            let mut world = World::default();
            for number in 0..100 {
                let position = [place(number as f64), 0.0, 0.0];
                world.apply(Change::Add(entity(
                    number + 2,
                    json!({"type": "Box", "position": position}),
                )));
            }
            extent(&world, DVec3::ZERO).1
        };
        assert!(
            radius(|number| if number < 65.0 {
                number / 3.0
            } else {
                number + 100.0
            }) < 12.0
        );
        assert!(radius(|number| number * 3.0) > 130.0);
    }
}
