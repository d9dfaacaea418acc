//! Pointing at the panel, poking it and carrying it.

use glam::{Affine3A, Vec2, Vec3};

use super::Panel;
use crate::stardust::{
    gestures::{Button, Gesture},
    input::Device,
};

/// A hand or a controller this near, in metres, pokes and grabs instead of pointing.
pub const REACH: f32 = 0.08;

impl Panel {
    /// The input that holds the panel.
    pub fn holder(&self) -> Option<u64> {
        self.held.map(|(id, _)| id)
    }

    /// Takes out the gestures that are meant for the panel. Gives the beams that reach it, as rays and lengths.
    ///
    /// A toolkit acts on pointers, pokes and grabs from near. It knows nothing of beams or of a controller's trigger.
    pub fn take_gestures(
        &mut self,
        gestures: &mut Vec<Gesture>,
        has_toolkit: bool,
        is_busy: impl Fn(u64) -> bool,
    ) -> Vec<(Affine3A, f32)> {
        self.held.take_if(|(id, _)| {
            !gestures
                .iter()
                .any(|gesture| gesture.input.id == *id && matches!(gesture.grab, Button::Held(_)))
        });
        self.hovered = None;
        let mut beams = Vec::new();
        gestures.retain(|gesture| {
            let Gesture { input, ray, .. } = *gesture;
            if let Some((_, grip)) = self.held.filter(|(id, _)| *id == input.id) {
                self.placement = input.pose * grip;
                return false;
            }
            let (Some((point, length)), false) = (self.hit(gesture), is_busy(input.id)) else {
                return true;
            };
            let beam = if input.device == Device::Pointer {
                None
            } else {
                length
            };
            beams.extend(beam.map(|length| (ray, length)));
            let is_ours = !has_toolkit || beam.is_some();
            let to_panel = self.placement.inverse();
            let is_poked = is_ours
                && length.is_none()
                && to_panel.transform_point3(gesture.last_tip).z > 0.0
                && to_panel.transform_point3(input.tip).z <= 0.0;
            let is_clicked = (is_ours || input.device == Device::Controller)
                && gesture.select == Button::Pressed;
            let cell = self.layout.button_at(point);
            self.hovered = self.hovered.or(cell);
            if is_ours && gesture.grab == Button::Pressed {
                self.held = Some((input.id, input.pose.inverse() * self.placement));
            } else if (is_poked || is_clicked)
                && let Some(press) = cell.and_then(|cell| self.layout.press(cell))
            {
                self.press(press);
            }
            false
        });
        beams
    }

    /// Where on the panel, and from how far unless it is touched.
    fn hit(&self, Gesture { input, ray, .. }: &Gesture) -> Option<(Vec2, Option<f32>)> {
        let to_panel = self.placement.inverse();
        let tip = to_panel.transform_point3(input.tip);
        let ray = to_panel * *ray;
        if input.device != Device::Pointer
            && tip.z.abs() < REACH
            && self.layout.holds(tip.truncate())
        {
            return Some((tip.truncate(), None));
        }
        let length = ray.translation.z / ray.z_axis.z;
        let point = ray.transform_point3(Vec3::NEG_Z * length).truncate();
        (length > 0.0 && self.layout.holds(point)).then_some((point, Some(length)))
    }
}
