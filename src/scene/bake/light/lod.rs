//! How finely an entity's light is worked out. It has a few levels, so that a step of the visitor changes nothing.

use glam::{DVec3, Vec3};
use obvhs::aabb::Aabb;

use super::box_tree::distance_to;
use crate::base::fingerprint::Fingerprint;

/// The remoteness of the second level, in metres. Each further level is four times as remote.
const SECOND_LEVEL: f32 = 8.0;
/// An entity that is wider than this, and than half its remoteness, has no one level.
const WIDEST_EVEN: f32 = 48.0;

/// A ball round the visitor, in which light has all its detail. It moves seldom, and only on a grid.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Focus {
    pub centre: DVec3,
    pub radius: f32,
    /// How many times the vertices that light may add are quartered, in a crowded world.
    pub thinning: u8,
}

/// A point's remoteness is how far it lies outside the focus.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lod {
    /// All of the entity counts as this remote.
    Even(f32),
    Graded(Focus),
}

impl Lod {
    /// The bounds, and all points in here, are relative to the centre of the focus.
    pub fn of(bounds: &Aabb, focus: Focus) -> Self {
        let remoteness = distance_to(bounds, Vec3::ZERO) - focus.radius;
        let is_inside = bounds.min.abs().max(bounds.max.abs()).length() <= focus.radius;
        if !is_inside && bounds.diagonal().max_element() > WIDEST_EVEN.max(remoteness / 2.0) {
            Self::Graded(focus)
        } else if remoteness <= 0.0 {
            Self::Even(0.0)
        } else {
            Self::Even(
                SECOND_LEVEL
                    * (remoteness / SECOND_LEVEL)
                        .max(1.0)
                        .log(4.0)
                        .floor()
                        .exp2()
                        .powi(2),
            )
        }
    }

    pub fn remoteness(self, distance: f32) -> f32 {
        match self {
            Self::Even(remoteness) => remoteness,
            Self::Graded(focus) => (distance - focus.radius).max(0.0),
        }
    }

    /// How far from the eye a point is taken to be. A graded entity's vertices go to the centre first.
    pub fn viewing_distance(self, distance: f32) -> f32 {
        const NEAREST: f32 = 8.0;
        NEAREST
            + match self {
                Self::Even(remoteness) => 4.0 * remoteness,
                Self::Graded(_) => distance / 2.0 + self.remoteness(distance) / 2.0,
            }
    }
}

impl Fingerprint for Lod {
    fn write_to(&self, hasher: &mut blake3::Hasher) {
        match *self {
            Self::Even(remoteness) => (0_u8, remoteness).write_to(hasher),
            Self::Graded(focus) => (1_u8, focus.centre, focus.radius).write_to(hasher),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_thing_has_a_few_levels_and_only_a_wide_one_depends_on_the_centre() {
        let focus = Focus {
            centre: DVec3::ZERO,
            radius: 80.0,
            thinning: 0,
        };
        let lod = |distance: f32, width: f32| {
            Lod::of(
                &Aabb::new(
                    (Vec3::X * distance).into(),
                    (Vec3::X * distance + width).into(),
                ),
                focus,
            )
        };
        let levels = [0.0, 79.0, 81.0, 111.0, 113.0, 300.0].map(|distance| lod(distance, 1.0));
        assert_eq!(levels, [0.0, 0.0, 8.0, 8.0, 32.0, 128.0].map(Lod::Even));
        assert_eq!(
            [lod(0.0, 100.0), lod(400.0, 100.0)],
            [Lod::Graded(focus), Lod::Even(128.0)]
        );
    }
}
