//! Presses, holds and turns, from the states of the inputs.

use std::collections::BTreeMap;

use glam::{Affine3A, Quat, Vec3};

use super::input::{Device, Input};
use crate::base::clock::{MILLISECOND, Micros};

/// A client that wants a press captures its input, and then we lose it. This gives it the time to.
const SETTLING_TIME: Micros = 80 * MILLISECOND;
/// A pointer that comes this soon after another has gone is the same one. Stardust 0.51 numbers it anew for each field.
const HANDOVER_TIME: Micros = 100 * MILLISECOND;
/// From the head, to the right shoulder.
const SHOULDER: Vec3 = Vec3::new(0.15, -0.2, 0.0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Button {
    Up,
    Pressed,
    /// For this long.
    Held(Micros),
    Released(Micros),
}

/// One input in one frame.
#[derive(Clone, Copy)]
pub struct Gesture {
    pub input: Input,
    pub is_left: bool,
    /// The ray points along -Z.
    pub ray: Affine3A,
    pub select: Button,
    /// `select` has gone down in this frame. It is `Pressed` only once other clients have had their time.
    pub is_click: bool,
    pub grab: Button,
    pub middle: Button,
    pub face: Button,
    /// A thumbstick pushed forward.
    pub push: Button,
    /// A thumbstick's or a wheel's new step: sideways, and forward.
    pub step: glam::Vec2,
    pub last_tip: Vec3,
    /// How far the input has moved to the right of the head since `select` went down.
    pub swept: f32,
}

impl Gesture {
    /// A controller is held with the thumb up. A pointer has no hand.
    pub fn palm(&self) -> Option<Affine3A> {
        let roll = std::f32::consts::FRAC_PI_2 * if self.is_left { 1.0 } else { -1.0 };
        match self.input.device {
            Device::Pointer => None,
            Device::Hand => Some(self.input.pose),
            Device::Controller => Some(self.input.pose * Affine3A::from_rotation_z(roll)),
        }
    }
}

#[derive(Clone, Copy)]
enum Switch {
    /// The press is someone else's: the button was down when the input came to us, or the panel has had it.
    Foreign,
    Up,
    Settling(Micros),
    Down(Micros),
}

impl Switch {
    fn follow(&mut self, is_down: bool, now: Micros) -> Button {
        let button;
        (*self, button) = match (*self, is_down) {
            (Self::Foreign | Self::Up, false) => (Self::Up, Button::Up),
            (Self::Up, true) => (Self::Settling(now), Button::Up),
            (Self::Settling(since), _) if !is_down || now >= since + SETTLING_TIME => {
                (Self::Down(since), Button::Pressed)
            }
            (Self::Down(since), true) => (Self::Down(since), Button::Held(now - since)),
            (Self::Down(since), false) => (Self::Up, Button::Released(now - since)),
            (same, _) => (same, Button::Up),
        };
        button
    }
}

struct Watched {
    last: Input,
    is_left: Option<bool>,
    switches: [Switch; 5],
    selected_at: Vec3,
}

#[derive(Default)]
pub struct Gestures {
    devices: BTreeMap<u64, Watched>,
    /// When a pointer was last seen with its button up.
    pointer_idle_at: Option<Micros>,
}

/// For a compositor that does not say which hand holds a controller: to the left of the other one, or else of the head.
fn is_on_the_left(input: &Input, inputs: &[Input], head: Affine3A) -> bool {
    let other = inputs
        .iter()
        .find(|other| other.id != input.id && other.device == input.device);
    let middle = other.map_or(head, |other| other.pose).translation;
    (input.pose.translation - middle).dot(head.x_axis) < 0.0
}

impl Gestures {
    /// Nothing more is heard of this input's `select` until it has come up.
    pub fn disown_press(&mut self, input: &Input) {
        let is_pointer = |input: &Input| input.device == Device::Pointer;
        for watched in self.devices.values_mut() {
            if watched.last.id == input.id || is_pointer(input) && is_pointer(&watched.last) {
                watched.switches[0] = Switch::Foreign;
            }
        }
        self.pointer_idle_at.take_if(|_| is_pointer(input));
    }

    /// `head` is relative to the client's root, as the inputs are.
    pub fn follow(&mut self, inputs: &[Input], head: Affine3A, now: Micros) -> Vec<Gesture> {
        let is_idle_pointer = |watched: &Watched| {
            watched.last.device == Device::Pointer && !watched.last.buttons.select
        };
        if self.devices.values().any(is_idle_pointer) {
            self.pointer_idle_at = Some(now);
        }
        let was_pointer_idle = self
            .pointer_idle_at
            .is_some_and(|at| now < at + HANDOVER_TIME);
        self.devices
            .retain(|id, _| inputs.iter().any(|input| input.id == *id));
        let gesture = |input: &Input| {
            let place = Vec3::from(input.pose.translation);
            let buttons = input.buttons;
            let mut switches = [Switch::Foreign; 5];
            if was_pointer_idle && input.device == Device::Pointer {
                switches[0] = Switch::Up;
            }
            let watched = self.devices.entry(input.id).or_insert(Watched {
                last: *input,
                is_left: None,
                switches,
                selected_at: place,
            });
            let last = std::mem::replace(&mut watched.last, *input);
            if buttons.select && !last.buttons.select {
                watched.selected_at = place;
            }
            // A device that is in use stays on its side, wherever it is moved.
            let is_in_use = last.is_in_use() && input.is_in_use();
            let is_left = input
                .is_left
                .or(watched.is_left.filter(|_| is_in_use))
                .unwrap_or_else(|| is_on_the_left(input, inputs, head));
            watched.is_left = Some(is_left);
            let shoulder = Vec3::from(
                head.translation + head.x_axis * if is_left { -SHOULDER.x } else { SHOULDER.x },
            ) + Vec3::Y * SHOULDER.y;
            let [select, grab, middle, face, push] = &mut watched.switches;
            let mut own = *input;
            own.buttons.select &= !matches!(select, Switch::Foreign);
            Gesture {
                input: own,
                is_left,
                // A line from the shoulder is far steadier than any finger.
                ray: match input.device {
                    Device::Hand => Affine3A::from_rotation_translation(
                        Quat::from_rotation_arc(
                            Vec3::NEG_Z,
                            (place - shoulder).normalize_or(Vec3::NEG_Z),
                        ),
                        place,
                    ),
                    _ => input.pose,
                },
                is_click: buttons.select && matches!(select, Switch::Up),
                select: select.follow(buttons.select, now),
                grab: grab.follow(buttons.grab, now),
                middle: middle.follow(buttons.middle, now),
                face: face.follow(buttons.face, now),
                push: push.follow(
                    input.device == Device::Controller && buttons.stick.y > 0.0,
                    now,
                ),
                step: glam::Vec2::select(
                    buttons.stick.cmpeq(last.buttons.stick),
                    glam::Vec2::ZERO,
                    buttons.stick,
                ),
                last_tip: last.tip,
                swept: (place - watched.selected_at).dot(head.x_axis.into()),
            }
        };
        inputs.iter().map(gesture).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stardust::input::Buttons;

    #[test]
    fn a_pointer_that_is_pressed_as_it_enters_a_field_clicks_unless_the_press_is_anothers() {
        // The pointer's number, and whether it is down. The panel takes each click.
        for (frames, clicks) in [
            ([(1, false), (1, false), (2, true)], [false, false, true]),
            ([(1, true), (1, true), (2, true)], [false; 3]),
            ([(1, false), (1, true), (2, true)], [false, true, false]),
        ] {
            let mut gestures = Gestures::default();
            let heard = frames.map(|(id, select)| {
                let input = Input {
                    id,
                    device: Device::Pointer,
                    is_left: None,
                    pose: Affine3A::IDENTITY,
                    tip: Vec3::ZERO,
                    buttons: Buttons {
                        select,
                        ..Buttons::default()
                    },
                    tilt: glam::Vec2::ZERO,
                };
                let gesture = gestures.follow(&[input], Affine3A::IDENTITY, id)[0];
                if gesture.is_click {
                    gestures.disown_press(&input);
                }
                (gesture.is_click, gesture.input.buttons.select)
            });
            assert_eq!(heard, clicks.map(|click| (click, click)));
        }
    }
}
