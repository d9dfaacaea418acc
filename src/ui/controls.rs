//! The devices, as scripts read them.

use glam::{DAffine3, Vec2};

use super::touch::Touch;
use crate::{
    scripts::{Controls, HandControls, MouseControls},
    stardust::{gestures::Gesture, input::Device},
};

/// A mouse with a tool stands in for the right hand too.
pub fn for_scripts(gestures: &[Gesture], touch: &Touch, to_world: DAffine3) -> Controls {
    let hands = [true, false].map(|is_left| {
        let gesture = gestures.iter().find(|gesture| match gesture.input.device {
            Device::Pointer => !is_left && touch.has_equipped(gesture.input.id),
            _ => gesture.is_left == is_left,
        });
        let held = gesture
            .map(|gesture| gesture.input.buttons)
            .unwrap_or_default();
        HandControls {
            trigger: held.select,
            grip: held.grab,
            stick: Vec2::new(held.stick.x, 0.0 - held.stick.y),
            stick_click: held.middle,
            face_button: held.face,
        }
    });
    let mouse = gestures
        .iter()
        .find(|gesture| gesture.input.device == Device::Pointer);
    let mouse = mouse.map(|gesture| {
        let held = gesture.input.buttons;
        MouseControls {
            direction: -(to_world * gesture.ray.as_daffine3()).z_axis.normalize(),
            buttons: [held.select, held.grab, held.middle],
            wheel: held.stick.y,
        }
    });
    Controls { hands, mouse }
}
