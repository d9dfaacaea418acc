//! Pointing at the panel, poking it and carrying it.

use glam::{Affine3A, Vec2, Vec3};

use super::{Panel, Press, placement::PanelPlacement};
use crate::{
    base::clock::{MILLISECOND, Micros},
    stardust::{
        gestures::{Button, Gesture},
        input::{Device, Input},
        sheet::{Rect, to_points},
    },
};

/// A hand or a controller this near, in metres, pokes and grabs instead of pointing.
pub const REACH: f32 = 0.08;
/// However short a press is, it shows for this long.
const PRESS_TIME: Micros = 200 * MILLISECOND;

/// The button that is pointed at or pressed.
#[derive(Clone, Copy, PartialEq)]
pub struct Highlight {
    pub rect: Rect,
    pub is_pressed: bool,
}

#[derive(Default)]
pub struct Reach {
    pub highlight: Option<Highlight>,
    /// A pointer is on the panel.
    pub has_pointer: bool,
    /// The button that was pressed last, and until when that shows.
    pressed: Option<(Rect, Micros)>,
    /// The input that holds the panel, and the panel's pose relative to that.
    held: Option<(u64, Affine3A)>,
}

/// What the inputs have done at the panel in one frame.
#[derive(Default)]
pub struct PanelUse {
    /// Those that reach it, as rays and lengths.
    pub beams: Vec<(Affine3A, f32)>,
    /// The inputs that have pressed a button.
    pub pressers: Vec<Input>,
}

impl Highlight {
    /// Metres before the panel.
    pub const LIFT: f32 = 0.001;

    /// Of its outline, in points.
    pub fn width(self) -> f32 {
        if self.is_pressed { 5.0 } else { 2.0 }
    }
}

impl Reach {
    /// The input that holds the panel.
    pub fn holder(&self) -> Option<u64> {
        self.held.map(|(id, _)| id)
    }

    /// Takes out the gestures that are meant for the panel.
    ///
    /// A toolkit takes a pointer's grab, and any grab or pinch from near.
    pub fn take_gestures(
        &mut self,
        (panel, placement): (&mut Panel, &mut PanelPlacement),
        gestures: &mut Vec<Gesture>,
        has_toolkit: bool,
        busy: &[u64],
        now: Micros,
    ) -> PanelUse {
        self.held.take_if(|(id, _)| {
            !gestures
                .iter()
                .any(|gesture| gesture.input.id == *id && matches!(gesture.grab, Button::Held(_)))
        });
        self.pressed.take_if(|(_, until)| now >= *until);
        self.has_pointer = false;
        let mut hovered = None;
        let mut used = PanelUse::default();
        gestures.retain(|gesture| {
            let Gesture { input, ray, .. } = *gesture;
            if let Some((_, grip)) = self.held.filter(|(id, _)| *id == input.id) {
                placement.set(input.pose * grip);
                return false;
            }
            let to_panel = placement.get().inverse();
            let (Some((point, length)), false) = (
                hit(gesture, to_panel, panel.layout.bounds),
                busy.contains(&input.id),
            ) else {
                return true;
            };
            let beam = length.filter(|_| input.device != Device::Pointer);
            used.beams.extend(beam.map(|length| (ray, length)));
            let is_ours = !has_toolkit || beam.is_some();
            let [was_before, is_before] =
                [gesture.last_tip, input.tip].map(|tip| to_panel.transform_point3(tip).z > 0.0);
            let is_poked = length.is_none() && was_before && !is_before;
            let is_clicked = match input.device {
                Device::Pointer => {
                    self.has_pointer = true;
                    gesture.is_click
                }
                Device::Controller => gesture.select == Button::Pressed,
                Device::Hand => is_ours && gesture.select == Button::Pressed,
            };
            let button = panel.layout.button_at(point).cloned();
            hovered = hovered.or(button.as_ref().map(|(rect, _)| *rect));
            if is_ours && gesture.grab == Button::Pressed {
                self.held = Some((input.id, input.pose.inverse() * placement.get()));
            } else if let Some((rect, press)) = button.filter(|_| is_poked || is_clicked) {
                self.pressed = Some((rect, now + PRESS_TIME));
                used.pressers.push(input);
                panel.set_device(input.device);
                panel.press(press);
            } else if gesture.step.y != 0.0 {
                panel.press(Press::Scroll(-gesture.step.y as isize));
            }
            false
        });
        // A press may have turned the page.
        let is_there = |rect: &Rect| {
            panel
                .layout
                .button_at(rect.centre())
                .is_some_and(|(own, _)| own == rect)
        };
        let pressed = self.pressed.map(|(rect, _)| rect).filter(is_there);
        self.highlight = pressed.or(hovered.filter(is_there)).map(|rect| Highlight {
            rect,
            is_pressed: pressed.is_some(),
        });
        used
    }
}

/// Where on the panel, in points, and from how far unless it is touched.
fn hit(
    Gesture { input, ray, .. }: &Gesture,
    to_panel: Affine3A,
    bounds: Rect,
) -> Option<(Vec2, Option<f32>)> {
    let tip = to_panel.transform_point3(input.tip);
    let ray = to_panel * *ray;
    let touched = to_points(tip.truncate());
    if input.device != Device::Pointer && tip.z.abs() < REACH && bounds.holds(touched) {
        return Some((touched, None));
    }
    let length = ray.translation.z / ray.z_axis.z;
    let point = to_points(ray.transform_point3(Vec3::NEG_Z * length).truncate());
    (length > 0.0 && bounds.holds(point)).then_some((point, Some(length)))
}
