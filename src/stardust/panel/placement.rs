//! Where the panel is. It starts in view, comes along with the user, and can be called back.

use glam::{Affine3A, EulerRot, Quat, Vec3};

use crate::stardust::tracking::Tracking;

/// From the eye to the middle of the bar. The open panel then fills the left half of a view that is 45° high.
const USUAL_OFFSET: Vec3 = Vec3::new(-0.203, -0.228, -0.62);
/// The head may move this many metres, as in leaning toward the panel, before that follows.
const LEEWAY: f32 = 0.6;
/// The seconds that the panel takes to make up two thirds of the way.
const RESPONSE: f32 = 0.15;
/// In metres, and in radians.
const CAUGHT_UP: f32 = 0.008;

pub struct PanelPlacement {
    /// The user's footing that all else is relative to, once it is known.
    feet: Option<Affine3A>,
    /// Where the eye is taken to be.
    eye: (Quat, Vec3),
    /// From there to the panel.
    offset: Affine3A,
    /// Where the head was when the panel last caught up with it. Nothing while it is catching up.
    resting_for: Option<Vec3>,
    keyed: Vec3,
}

impl Default for PanelPlacement {
    fn default() -> Self {
        Self {
            feet: None,
            eye: (Quat::IDENTITY, Vec3::ZERO),
            offset: Affine3A::from_translation(USUAL_OFFSET),
            resting_for: None,
            keyed: Vec3::ZERO,
        }
    }
}

impl PanelPlacement {
    fn eye(&self) -> Affine3A {
        self.feet.unwrap_or_default() * Affine3A::from_rotation_translation(self.eye.0, self.eye.1)
    }

    /// The middle of the bar, relative to the client's root. The panel faces +Z.
    pub fn get(&self) -> Affine3A {
        self.eye() * self.offset
    }

    pub fn set(&mut self, placement: Affine3A) {
        self.offset = self.eye().inverse() * placement;
    }

    /// Puts the panel at its usual place in the view, however far up or down that is.
    pub fn recall(&mut self, tracking: Tracking) {
        let (_, gaze, position) = tracking.head.to_scale_rotation_translation();
        let (yaw, pitch, _) = gaze.to_euler(EulerRot::YXZ);
        *self = Self {
            feet: Some(tracking.feet),
            eye: (Quat::from_euler(EulerRot::YXZ, yaw, pitch, 0.0), position),
            resting_for: Some(position),
            keyed: tracking.keyed,
            ..Self::default()
        };
    }

    /// One frame. True while the panel is catching up, which it does not do while it `is_in_use`.
    pub fn follow(&mut self, tracking: Tracking, is_in_use: bool, seconds: f32) -> bool {
        if self.feet != Some(tracking.feet) {
            self.recall(tracking);
        }
        // A flat window's keys are so quick that the panel must not lag.
        self.eye.1 += tracking.keyed - std::mem::replace(&mut self.keyed, tracking.keyed);
        let head = Vec3::from(tracking.head.translation);
        self.resting_for
            .take_if(|before| before.distance(head) > LEEWAY);
        if self.resting_for.is_some() || is_in_use {
            return false;
        }
        let heading = tracking.footing().rotation.as_quat();
        let share = 1.0 - (-seconds / RESPONSE).exp();
        self.eye = (
            self.eye.0.slerp(heading, share).normalize(),
            self.eye.1.lerp(head, share),
        );
        if self
            .eye
            .1
            .distance(head)
            .max(self.eye.0.angle_between(heading))
            < CAUGHT_UP
        {
            self.resting_for = Some(head);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_for_a_lean_or_a_glance_and_comes_along_for_a_walk() {
        let mut placement = PanelPlacement::default();
        let mut seen_after = |yaw: f32, x: f32| {
            let head = Affine3A::from_rotation_translation(
                Quat::from_rotation_y(yaw),
                Vec3::new(x, 1.6, 0.0),
            );
            (0..200).for_each(|_| _ = placement.follow(Tracking::of_head(head), false, 0.01));
            Vec3::from((head.inverse() * placement.get()).translation)
        };
        assert!(seen_after(0.0, 0.0).distance(USUAL_OFFSET) < 1e-5);
        assert!(seen_after(0.0, 0.3).distance(USUAL_OFFSET - Vec3::X * 0.3) < 1e-5);
        assert!(seen_after(3.0, 0.0).z > 0.0);
        assert!(seen_after(3.0, 5.0).distance(USUAL_OFFSET) < 0.02);
    }
}
