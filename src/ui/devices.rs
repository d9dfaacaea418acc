//! The latest state of every device, and whether the user is doing anything with them.

use crate::stardust::input::Input;

#[derive(Default)]
pub struct Devices(Vec<Input>);

impl Devices {
    /// True unless every device is as it was, with nothing held down.
    pub fn update(&mut self, inputs: Vec<Input>) -> bool {
        let is_in_use = inputs != self.0 || inputs.iter().any(Input::is_in_use);
        self.0 = inputs;
        is_in_use
    }

    pub fn inputs(&self) -> &[Input] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use glam::{Affine3A, Vec3};

    use super::*;
    use crate::stardust::input::{Buttons, Device};

    #[test]
    fn coming_moving_holding_releasing_and_going_are_use_and_lying_still_is_not() {
        let mut devices = Devices::default();
        let mut frame = |state: Option<(f32, bool)>| {
            devices.update(Vec::from_iter(state.map(|(x, select)| Input {
                id: 1,
                device: Device::Pointer,
                is_left: None,
                pose: Affine3A::from_translation(Vec3::X * x),
                tip: Vec3::ZERO,
                tilt: glam::Vec2::ZERO,
                buttons: Buttons {
                    select,
                    ..Buttons::default()
                },
            })))
        };
        for (state, stays_in_use) in [
            (Some((0.0, false)), false),
            (Some((0.001, false)), false),
            (Some((0.001, true)), true),
            (Some((0.001, false)), false),
            (None, false),
        ] {
            assert_eq!([frame(state), frame(state)], [true, stays_in_use]);
        }
    }
}
