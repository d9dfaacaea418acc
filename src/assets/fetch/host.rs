//! One server: its share of the requests, how fast it takes them, and whether it is worth asking.

use std::{
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use tokio::sync::OnceCell;

use super::{
    FetchFailure, Rules,
    gate::{Gate, Slot},
    pace::RequestPace,
};
use crate::base::{lock, text::printable};

/// A host that is still busy after slowing down this often has no limit that waiting would meet.
const SLOW_DOWNS_UNTIL_DOWN: u32 = 5;

pub struct HostLimiter {
    /// Looked up once, and only for a host that is reached through a proxy.
    pub seems_private: OnceCell<bool>,
    gate: Gate,
    health: Mutex<Health>,
    pace: Mutex<RequestPace>,
    rules: Rules,
}

#[derive(Default)]
struct Health {
    last_heard: Option<Instant>,
    failing_since: Option<Instant>,
    /// Since the last answer.
    slow_downs: u32,
    /// Until when, and why.
    down: Option<(Instant, String)>,
}

impl HostLimiter {
    pub fn new(slots: usize, rules: Rules) -> Self {
        Self {
            seems_private: OnceCell::new(),
            gate: Gate::new(slots),
            health: Mutex::default(),
            pace: Mutex::new(RequestPace::new(rules.first_back_off)),
            rules,
        }
    }

    /// Fails while the host is down, so that a long queue does not time out one request at a time.
    pub async fn enter(&self, priority: f32) -> Result<Slot> {
        let slot = self.gate.enter(priority).await;
        loop {
            self.check_is_up()?;
            let Some(turn) = lock(&self.pace).wait_until(Instant::now()) else {
                return Ok(slot);
            };
            tokio::time::sleep_until(turn.into()).await;
        }
    }

    fn check_is_up(&self) -> Result<()> {
        match self.health().down.clone() {
            Some((until, reason)) if Instant::now() < until => {
                return Err(FetchFailure::transient(&anyhow!(reason), None).into());
            }
            None => return Ok(()),
            Some(_) => {}
        }
        self.forget_failures();
        Ok(())
    }

    pub fn forget_failures(&self) {
        *self.health() = Health::default();
        *lock(&self.pace) = RequestPace::new(self.rules.first_back_off);
    }

    pub fn note_answer(&self) {
        *self.health() = Health {
            last_heard: Some(Instant::now()),
            ..Health::default()
        };
    }

    /// The host has taken a request.
    pub fn note_served(&self) {
        self.note_answer();
        lock(&self.pace).speed_up();
    }

    pub fn has_answered_since(&self, time: Instant) -> bool {
        self.health().last_heard > Some(time)
    }

    /// A request made at `asked` was turned away as one too many. No other is made for `pause`.
    pub fn note_busy(&self, asked: Instant, pause: Duration, reason: &str) {
        let pause = pause.min(self.rules.longest_retry_after);
        if lock(&self.pace).slow_down(asked, pause, Instant::now()) {
            let mut health = self.health();
            health.slow_downs += 1;
            health.failing_since.get_or_insert(asked);
            if health.slow_downs >= SLOW_DOWNS_UNTIL_DOWN {
                drop(health);
                self.note_silence(asked, reason);
            }
        }
    }

    /// A request made at `asked` got no answer.
    pub fn note_silence(&self, asked: Instant, reason: &str) {
        let mut health = self.health();
        let silent_since = health.last_heard.map_or(asked, |heard| heard.max(asked));
        if health.failing_since.get_or_insert(silent_since).elapsed() >= self.rules.down_after {
            if health.down.is_none() {
                tracing::info!(pause = ?self.rules.down_for, "the host is down: {}", printable(reason));
            }
            health.down = Some((Instant::now() + self.rules.down_for, reason.to_owned()));
        }
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        lock(&self.health)
    }
}
