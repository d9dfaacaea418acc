//! The buttons and sticks of the user's devices, as scripts read them.

use glam::{DVec3, Vec2};
use serde_json::{Value as Json, json};

use super::vector_json;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Controls {
    /// Left and right.
    pub hands: [HandControls; 2],
    pub mouse: Option<MouseControls>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct HandControls {
    pub trigger: bool,
    pub grip: bool,
    /// To the right and backward.
    pub stick: Vec2,
    pub stick_click: bool,
    pub face_button: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct MouseControls {
    /// Where it points, in the world.
    pub direction: DVec3,
    /// Left, right and middle.
    pub buttons: [bool; 3],
    /// Forward is positive.
    pub wheel: f32,
}

impl Controls {
    /// Whether they differ in more than where the mouse points.
    pub fn differ_in_buttons(&self, other: &Self) -> bool {
        let pressed = |controls: &Self| {
            let mouse = controls.mouse.unwrap_or_default();
            (controls.hands, mouse.buttons, mouse.wheel)
        };
        pressed(self) != pressed(other)
    }

    pub(super) fn to_json(self) -> Json {
        let hands = self.hands.map(|hand| {
            let level = f32::from;
            [
                level(hand.trigger),
                level(hand.grip),
                hand.stick.x,
                hand.stick.y,
                level(hand.stick_click),
                level(hand.face_button),
            ]
        });
        let mouse = self.mouse.map(|mouse| json!({"direction": vector_json(mouse.direction), "buttons": mouse.buttons, "wheel": mouse.wheel}));
        json!({"hands": hands, "mouse": mouse})
    }
}
