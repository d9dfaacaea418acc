//! One server: its share of the requests, and whether it is worth asking.

use std::{
    sync::{Mutex, MutexGuard},
    time::Instant,
};

use anyhow::{Result, anyhow};

use super::{
    FetchFailure, Rules,
    gate::{Gate, Slot},
};
use crate::base::{lock, text::printable};

pub struct HostLimiter {
    gate: Gate,
    health: Mutex<Health>,
    rules: Rules,
}

#[derive(Default)]
struct Health {
    last_heard: Option<Instant>,
    failing_since: Option<Instant>,
    /// Until when, and why.
    down: Option<(Instant, String)>,
}

impl HostLimiter {
    pub fn new(slots: usize, rules: Rules) -> Self {
        Self {
            gate: Gate::new(slots),
            health: Mutex::default(),
            rules,
        }
    }

    /// Fails while the host is down, so that a long queue does not time out one request at a time.
    pub async fn enter(&self, priority: f32) -> Result<Slot> {
        let slot = self.gate.enter(priority).await;
        let mut health = self.health();
        match &health.down {
            Some((until, reason)) if Instant::now() < *until => {
                return Err(FetchFailure::transient(&anyhow!(reason.clone()), None).into());
            }
            Some(_) => *health = Health::default(),
            None => {}
        }
        Ok(slot)
    }

    pub fn note_answer(&self) {
        *self.health() = Health {
            last_heard: Some(Instant::now()),
            ..Health::default()
        };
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
