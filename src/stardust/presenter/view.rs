//! Where the world stands in the user's room. No call moves the user, so moving about moves the world.

use glam::{Affine3A, DAffine3, DVec3, Vec3};

use super::Presenter;
use crate::{base::pose::Pose, stardust::tracking::Tracking};

/// Past this many metres from the origin, single precision would make things tremble.
const RECENTRE_DISTANCE: f64 = 500.0;
/// Well above the scale at which a compositor hides a node.
const SMALLEST_SCALE: f32 = 0.01;

impl Presenter {
    pub fn tracking(&self) -> Option<Tracking> {
        self.tracker.get()
    }

    /// `view` is from the world to the frame of the user's first footing. `focus` is the point of the world that
    /// the user is nearest to.
    pub fn set_view(&mut self, view: DAffine3, focus: DVec3) {
        if std::mem::replace(&mut self.view, view) == view {
            return;
        }
        if self.origin.position.distance(focus) > RECENTRE_DISTANCE || self.shown.is_empty() {
            self.origin = Pose::at(focus);
            for key in Vec::from_iter(self.shown.keys().copied()) {
                self.mark_misplaced(key);
            }
        }
    }

    /// The user's head in the world.
    pub(super) fn head(&self) -> Option<Pose> {
        Some(Pose::of(
            self.view.inverse() * self.tracking()?.head.as_daffine3(),
        ))
    }

    pub(super) fn place_world(&mut self) {
        let Some(Tracking { feet, .. }) = self.tracking() else {
            return;
        };
        let whole = feet * (self.view * self.origin.to_precise_affine()).as_affine3a();
        let inner = Affine3A::from_scale(Vec3::splat(if whole.x_axis.length() < SMALLEST_SCALE {
            whole.x_axis.length().sqrt()
        } else {
            1.0
        }));
        for ((node, placed), placement) in self
            .compositor
            .world()
            .into_iter()
            .zip(&mut self.placed_world)
            .zip([whole * inner.inverse(), inner])
        {
            if *placed != Some(placement) && node.place(placement).is_ok() {
                *placed = Some(placement);
                self.calls += 1;
            }
        }
    }
}
