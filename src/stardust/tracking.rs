//! Puts the user's feet at the world's arrival point, and follows their head from then on.

use std::{cell::Cell, rc::Rc, time::Duration};

use anyhow::Result;
use glam::{Affine3A, Vec3};
use tokio::{
    sync::Notify,
    task::{JoinHandle, spawn_local},
};

use super::Compositor;
use crate::base::{
    clock::{MILLISECOND, Micros},
    pose::{EYE_HEIGHT, Pose},
};

/// Three frames at 90 Hz, or two at 60, with room for one that is late.
const LONGEST_POLL_INTERVAL: Micros = 37 * MILLISECOND;
/// For this long after a flat window's keys have moved the head, it is asked for on every frame.
const KEYED_TIME: Micros = 200 * MILLISECOND;
/// The keys move the head by 3 m a second, and by 0.75 m in the slowest frame. A longer step is not theirs.
const LONGEST_KEYED_STEP: f32 = 0.8;
/// The sine of a roll that only a head in a headset makes.
const LEAST_ROLL: f32 = 1e-3;
const POLLS_PER_FLOOR: u64 = 30;
const FLOOR_TOLERANCE: f32 = 0.03;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tracking {
    /// On the floor under the head when it was first seen, facing its way. Relative to the client's root.
    pub feet: Affine3A,
    /// Where the head is now, relative to `feet`.
    pub head: Affine3A,
    /// How far a flat window's keys have moved the head in all, relative to `feet`.
    pub keyed: Vec3,
    /// The origin of the play space, relative to the client's root, if the compositor has said where that is.
    pub floor: Option<Affine3A>,
}

impl Tracking {
    #[cfg(test)]
    pub fn of_head(head: Affine3A) -> Self {
        Self {
            feet: Affine3A::IDENTITY,
            head,
            keyed: Vec3::ZERO,
            floor: None,
        }
    }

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

/// Asks for the head on frames, since a compositor moves it only then and a timer would wake the thread once more.
pub struct Tracker {
    tracking: Rc<Cell<Option<Tracking>>>,
    pace: Cell<Pace>,
    is_due: Rc<Notify>,
    follower: JoinHandle<()>,
}

impl Tracker {
    /// Asks for the first time at once.
    pub fn start(compositor: Rc<dyn Compositor>) -> Self {
        let (tracking, is_due) = (Rc::<Cell<_>>::default(), Rc::<Notify>::default());
        Self {
            follower: spawn_local(follow(compositor, tracking.clone(), is_due.clone())),
            pace: Cell::default(),
            tracking,
            is_due,
        }
    }

    pub fn get(&self) -> Option<Tracking> {
        self.tracking.get()
    }

    pub fn note_frame(&self, now: Micros) {
        let keyed = self.get().map(|tracking| tracking.keyed);
        self.pace
            .set(self.pace.get().after_frame(now, keyed.unwrap_or_default()));
        if self.is_asking() {
            self.is_due.notify_one();
        }
    }

    /// Whether the latest frame is one of the thirty or so a second on which the head is asked for.
    pub fn is_asking(&self) -> bool {
        self.pace.get().is_poll()
    }

    pub fn stop(&self) {
        self.follower.abort();
    }
}

#[derive(Clone, Copy, Default)]
struct Pace {
    last_frame: Micros,
    last_poll: Micros,
    keyed: Vec3,
    keyed_until: Micros,
}

impl Pace {
    /// Polls now if the next frame would be too late.
    fn after_frame(self, now: Micros, keyed: Vec3) -> Self {
        let next_frame = now + now.saturating_sub(self.last_frame);
        // A wall holds the head back only once its move is known, so slower polls would shake the view.
        let keyed_until = if keyed == self.keyed {
            self.keyed_until
        } else {
            now + KEYED_TIME
        };
        let is_due = next_frame > self.last_poll + LONGEST_POLL_INTERVAL || now < keyed_until;
        Self {
            keyed,
            keyed_until,
            last_frame: now,
            last_poll: if is_due { now } else { self.last_poll },
        }
    }

    fn is_poll(self) -> bool {
        self.last_poll == self.last_frame
    }
}

/// Runs until dropped. A head that is tracked late moves the feet, once. So does a floor that moves as
/// tracking starts, since a compositor gives a placeholder until then. Later, a floor that moves is another
/// client's locomotion, and the world stays where it is.
async fn follow(
    compositor: Rc<dyn Compositor>,
    tracking: Rc<Cell<Option<Tracking>>>,
    is_due: Rc<Notify>,
) {
    let usable = |answer: Result<Option<Affine3A>, _>| {
        answer
            .ok()
            .flatten()
            .filter(|pose: &Affine3A| pose.inverse().is_finite())
    };
    let mut settled_feet = None;
    let mut floor = None;
    let mut head_moves = 0;
    let mut has_rolled = false;
    let mut keyed = Vec3::ZERO;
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
        has_rolled |= head.is_some_and(|head| head.x_axis.y.abs() > LEAST_ROLL);
        let is_same_room = tracking.get().is_some_and(|last| last.feet == feet);
        let step = Vec3::from(head.unwrap_or(last_head).translation - last_head.translation);
        if !has_rolled && is_same_room && step.length() < LONGEST_KEYED_STEP {
            keyed += step;
        }
        tracking.set(Some(Tracking {
            feet,
            head: head.unwrap_or(last_head),
            keyed,
            floor,
        }));
        is_due.notified().await;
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
    use crate::base::clock::SECOND;

    #[test]
    fn the_head_is_asked_for_about_thirty_times_a_second_at_any_frame_rate() {
        for (rate, wanted) in [(20, 20), (60, 30), (72, 36), (90, 30), (120, 30), (144, 29)] {
            let mut pace = Pace::default();
            let polls = (0..rate).filter(|frame| {
                pace = pace.after_frame(SECOND + frame * SECOND / rate, Vec3::ZERO);
                pace.is_poll()
            });
            assert_eq!(polls.count(), wanted, "at {rate} Hz");
        }
    }

    #[test]
    fn the_head_is_asked_for_on_every_frame_while_keys_move_it() {
        let mut pace = Pace::default();
        let polls = (1..=90).filter(|frame| {
            pace = pace.after_frame(
                SECOND + frame * SECOND / 90,
                Vec3::X * frame.div_ceil(3) as f32,
            );
            pace.is_poll()
        });
        assert_eq!(polls.count(), 90);
    }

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
