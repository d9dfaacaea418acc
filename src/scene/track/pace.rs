//! Keeps the bakes that follow moving light within a share of one core.

use std::time::Duration;

use crate::base::clock::{Micros, SECOND};

/// Paced bakes take one part in this many of a core's time.
const PARTS: u64 = 4;
/// They may run this far ahead of that, so that a single change shows at once.
const BURST: Micros = 4 * SECOND;
/// Writing this much counts as a second of work, since the compositor must load it too.
const BYTES_A_SECOND: u64 = 32_000_000;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Urgency {
    Paced,
    Urgent,
}

#[derive(Default)]
pub struct Pace {
    /// When the work so far will have been paid for by rest.
    paid_at: Micros,
}

impl Pace {
    pub fn allows(&self, now: Micros) -> bool {
        self.paid_at <= now + BURST
    }

    pub fn charge(&mut self, work: Duration, bytes: u64, now: Micros) {
        let cost = (work.as_micros() as Micros).max(bytes * SECOND / BYTES_A_SECOND);
        self.paid_at = self.paid_at.max(now) + PARTS * cost;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_work_gets_a_quarter_of_the_time_and_large_files_count_as_work() {
        for (work, bytes) in [
            (Duration::from_millis(100), 0),
            (Duration::ZERO, BYTES_A_SECOND / 10),
        ] {
            let mut pace = Pace::default();
            let bakes = (0..4000).map(|tenth| tenth * SECOND / 10).filter(|now| {
                let is_allowed = pace.allows(*now);
                if is_allowed {
                    pace.charge(work, bytes, *now);
                }
                is_allowed
            });
            assert_eq!(bakes.count(), 1010);
        }
    }
}
