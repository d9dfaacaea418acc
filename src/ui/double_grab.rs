//! The gesture that calls the panel: grabbing at nothing, twice.

use crate::{
    base::clock::{MILLISECOND, Micros},
    stardust::gestures::{Button, Gesture},
};

const LONGEST_INTERVAL: Micros = 700 * MILLISECOND;

/// The device that has grabbed once, and when.
#[derive(Default)]
pub struct DoubleGrab(Option<(u64, Micros)>);

impl DoubleGrab {
    /// True on the second grab. `holders` are the devices that have taken hold of something.
    pub fn follow(&mut self, gestures: &[Gesture], holders: &[u64], now: Micros) -> bool {
        let Some(id) = gestures
            .iter()
            .find(|gesture| gesture.grab == Button::Pressed)
            .map(|gesture| gesture.input.id)
        else {
            return false;
        };
        let first = self.0.take();
        if holders.contains(&id) {
            return false;
        }
        let is_second = first.is_some_and(|(first, at)| first == id && now < at + LONGEST_INTERVAL);
        self.0 = (!is_second).then_some((id, now));
        is_second
    }
}
