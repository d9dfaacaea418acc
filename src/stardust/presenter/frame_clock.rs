//! Time that passes only while the compositor sends frames, so that nothing times out because it has paused.

use crate::base::clock::{Micros, SECOND};

pub const LONGEST_FRAME: Micros = SECOND;

#[derive(Default)]
pub struct FrameClock {
    last_frame: Micros,
    elapsed: Micros,
}

impl FrameClock {
    pub fn advance(&mut self, now: Micros) -> Micros {
        self.elapsed += now.saturating_sub(self.last_frame).min(LONGEST_FRAME);
        self.last_frame = now;
        self.elapsed
    }
}
