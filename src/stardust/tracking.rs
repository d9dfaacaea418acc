//! Puts the user's feet at the world's arrival point, and follows their head from then on.

use std::{cell::Cell, rc::Rc, time::Duration};

use anyhow::Result;
use glam::{Affine3A, Vec3};

use super::Compositor;
use crate::base::pose::{EYE_HEIGHT, Pose};

const POLL_INTERVAL: Duration = Duration::from_millis(33);
const POLLS_PER_FLOOR: u64 = 30;
const FLOOR_TOLERANCE: f32 = 0.03;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tracking {
    /// On the floor under the head when it was first seen, facing its way. Relative to the client's root.
    pub feet: Affine3A,
    /// Where the head is now, relative to `feet`.
    pub head: Affine3A,
}

impl Tracking {
    /// The floor under the head, facing its way, relative to `feet`.
    pub fn footing(&self) -> Pose {
        let head = Pose::of(self.head.as_daffine3());
        Pose {
            position: head.position.with_y(0.0),
            ..head
        }
        .upright()
    }
}

/// Runs until dropped. A head that is tracked late moves the feet, once. So does a floor that moves as
/// tracking starts, since a compositor gives a placeholder until then. Later, a floor that moves is another
/// client's locomotion, and the world stays where it is.
pub async fn follow(compositor: Rc<dyn Compositor>, tracking: Rc<Cell<Option<Tracking>>>) {
    let usable = |answer: Result<Option<Affine3A>, _>| {
        answer
            .ok()
            .flatten()
            .filter(|pose: &Affine3A| pose.inverse().is_finite())
    };
    let mut settled_feet = None;
    let mut floor = None;
    let mut head_moves = 0;
    for poll in 0_u64.. {
        let head = usable(tokio::time::timeout(ANSWER_TIMEOUT, compositor.head()).await);
        let floor_is_due = poll % POLLS_PER_FLOOR == 0 && head_moves < 2 * POLLS_PER_FLOOR;
        if head.is_some() && (settled_feet.is_none() || floor_is_due) || poll == 0 {
            let found = usable(tokio::time::timeout(ANSWER_TIMEOUT, compositor.floor()).await);
            if found.is_some_and(|found| {
                floor.is_none_or(|floor| !found.abs_diff_eq(floor, FLOOR_TOLERANCE))
            }) {
                settled_feet = None;
                floor = found;
            }
        }
        let feet = match (settled_feet, tracking.get()) {
            (Some(feet), _) => feet,
            (None, Some(guess)) if head.is_none() => guess.feet,
            _ => feet_under(head, floor),
        };
        settled_feet = settled_feet.or(head.map(|_| feet));
        let head = head.map(|head| feet.inverse() * head);
        let last_head = tracking.get().map_or(
            Affine3A::from_translation(Vec3::Y * EYE_HEIGHT as f32),
            |last| last.head,
        );
        head_moves += u64::from(head.is_some_and(|head| head != last_head));
        tracking.set(Some(Tracking {
            feet,
            head: head.unwrap_or(last_head),
        }));
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// With no head, the client's root stands in for it; with no floor, it lies at a usual height below.
fn feet_under(head: Option<Affine3A>, floor: Option<Affine3A>) -> Affine3A {
    let head = head.unwrap_or_default();
    let floor = floor.unwrap_or_else(|| {
        Affine3A::from_translation(Vec3::from(head.translation) - Vec3::Y * EYE_HEIGHT as f32)
    });
    let (_, rotation, position) = (floor.inverse() * head).to_scale_rotation_translation();
    floor
        * Pose {
            position: position.with_y(0.0).into(),
            rotation: rotation.as_dquat(),
        }
        .upright()
        .to_affine()
}

#[cfg(test)]
mod tests {
    use glam::Quat;

    use super::*;

    #[test]
    fn the_world_is_level_with_the_floor_even_when_a_launcher_tilts_the_root() {
        let root = Affine3A::from_rotation_translation(
            Quat::from_rotation_z(0.7),
            Vec3::new(3.0, 1.0, 0.0),
        );
        let heading = Quat::from_rotation_y(1.0);
        let head = Affine3A::from_rotation_translation(
            heading * Quat::from_rotation_x(-0.5),
            Vec3::new(1.0, 1.8, 2.0),
        );
        let feet = root * feet_under(Some(root.inverse() * head), Some(root.inverse()));
        assert!(feet.abs_diff_eq(
            Affine3A::from_rotation_translation(heading, Vec3::new(1.0, 0.0, 2.0)),
            1e-5
        ));
    }

    #[test]
    fn with_no_tracking_the_floor_is_below_the_root() {
        assert_eq!(
            feet_under(None, None),
            Affine3A::from_translation(Vec3::new(0.0, -1.6, 0.0))
        );
    }
}
