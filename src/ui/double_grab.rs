//! The gesture that calls the panel: grabbing at nothing, twice.

use crate::{
    base::clock::{Micros, SECOND},
    stardust::input::Input,
};

const LONGEST_INTERVAL: Micros = SECOND;

/// It reads the buttons themselves. A gesture waits for other clients, and so takes two quick grabs for one.
#[derive(Default)]
pub struct DoubleGrab {
    grabbing: Vec<u64>,
    /// The device that has grabbed once, and when.
    first: Option<(u64, Micros)>,
}

impl DoubleGrab {
    /// True on the second grab. `holders` are the devices that have taken hold of something.
    pub fn follow(
        &mut self,
        inputs: impl Iterator<Item = Input>,
        holders: &[u64],
        now: Micros,
    ) -> bool {
        let grabbing = inputs
            .filter(|input| input.buttons.grab)
            .map(|input| input.id)
            .collect();
        let before = std::mem::replace(&mut self.grabbing, grabbing);
        self.first
            .take_if(|(id, at)| holders.contains(id) || now >= *at + LONGEST_INTERVAL);
        let Some(id) = self.grabbing.iter().find(|id| !before.contains(id)) else {
            return false;
        };
        let is_second = self.first.take().is_some_and(|(first, _)| first == *id);
        self.first = (!is_second).then_some((*id, now));
        is_second
    }
}
