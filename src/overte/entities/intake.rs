//! How many packets a second to ask the entity server for: as many as the frame loop absorbs.

use crate::base::clock::{MILLISECOND, Micros, SECOND};

/// What a server allows by default: ten packets in each of its 90 ticks.
const FIRST_RATE: u32 = 900;
/// One packet in each tick.
const LEAST_RATE: u32 = 90;
const MOST_RATE: u32 = 9000;
const PERIOD: Micros = 500 * MILLISECOND;
/// Changes waiting for the frame loop. More than this is more than it takes in two frames.
const TOLERATED_BACKLOG: usize = 4000;

pub struct Intake {
    pub rate: u32,
    received: u32,
    period_began: Micros,
}

impl Default for Intake {
    fn default() -> Self {
        Self {
            rate: FIRST_RATE,
            received: 0,
            period_began: 0,
        }
    }
}

impl Intake {
    pub fn count_packet(&mut self) {
        self.received += 1;
    }

    /// True if the rate has changed.
    pub fn review(&mut self, backlog: usize, now: Micros) -> bool {
        let elapsed = now.saturating_sub(self.period_began);
        if elapsed < PERIOD {
            return false;
        }
        self.period_began = now;
        let seen = u64::from(std::mem::take(&mut self.received)) * SECOND / elapsed;
        let rate = if backlog > TOLERATED_BACKLOG {
            self.rate / 2
        } else if self.rate < FIRST_RATE || seen * 4 >= u64::from(self.rate) * 3 {
            self.rate * 3 / 2
        } else {
            self.rate
        }
        .clamp(LEAST_RATE, MOST_RATE);
        std::mem::replace(&mut self.rate, rate) != rate
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_rises_while_it_is_used_and_absorbed_and_falls_with_a_backlog() {
        let mut intake = Intake::default();
        let mut now = 0;
        let mut period = |packets, backlog| {
            for _ in 0..packets {
                intake.count_packet();
            }
            now += PERIOD;
            intake.review(backlog, now);
            intake.rate
        };
        assert_eq!(period(10, 0), 900);
        assert_eq!(period(450, 0), 1350);
        assert_eq!(period(450, 0), 1350);
        assert_eq!([(); 5].map(|()| period(450, 5000)), [675, 337, 168, 90, 90]);
        assert_eq!(period(0, 0), 135);
    }
}
