//! The gap between requests to a host that limits their rate. It doubles with a refusal and shrinks with each answer.

use std::time::{Duration, Instant};

/// The gap stays within this factor of the first back-off.
const RANGE: u32 = 8;
const SPEED_UP: f32 = 0.95;

pub struct RequestPace {
    first_back_off: Duration,
    gap: Duration,
    next_turn: Option<Instant>,
    slowed_at: Option<Instant>,
}

impl RequestPace {
    pub fn new(first_back_off: Duration) -> Self {
        Self {
            first_back_off,
            gap: Duration::ZERO,
            next_turn: None,
            slowed_at: None,
        }
    }

    /// When to ask again. Nothing means that the caller has taken this turn.
    pub fn wait_until(&mut self, now: Instant) -> Option<Instant> {
        let later = self.next_turn.filter(|turn| *turn > now);
        self.next_turn = later.or(Some(now + self.gap));
        later
    }

    /// False for a request that was already on its way at the last slowing down, and so says nothing new.
    pub fn slow_down(&mut self, asked: Instant, pause: Duration, now: Instant) -> bool {
        if self.slowed_at > Some(asked) {
            return false;
        }
        self.gap = (self.gap * 2).clamp(self.first_back_off / RANGE, self.first_back_off * RANGE);
        self.next_turn = Some(now + self.gap.max(pause));
        self.slowed_at = Some(now);
        true
    }

    pub fn speed_up(&mut self) {
        self.gap = self.gap.mul_f32(SPEED_UP);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behind_ten_requests_a_second_few_are_refused_and_little_time_is_lost() {
        let began = Instant::now();
        let mut pace = RequestPace::new(Duration::from_millis(250));
        let (mut now, mut allowed_from, mut served, mut refused) = (began, began, 0, 0);
        while served < 200 {
            match pace.wait_until(now) {
                Some(turn) => now = turn,
                None if now < allowed_from => {
                    refused += 1;
                    pace.slow_down(now, Duration::ZERO, now);
                }
                None => {
                    served += 1;
                    allowed_from = now + Duration::from_millis(100);
                    pace.speed_up();
                }
            }
        }
        assert!(refused < 25, "{refused}");
        assert!((now - began).as_secs() < 35, "{:?}", now - began);
    }
}
