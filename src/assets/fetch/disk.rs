//! Blocking work, kept off the async threads and to a few file descriptors at a time.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::gate::Gate;
use crate::assets::cache::Cache;

const AT_ONCE: usize = 8;
/// Bytes that wait to be written take up memory, so they go before any read.
pub const WRITE_PRIORITY: f32 = f32::INFINITY;

#[derive(Clone)]
pub struct Disk {
    cache: Arc<Cache>,
    gate: Gate,
}

impl Disk {
    pub fn new(cache: Arc<Cache>) -> Self {
        Self {
            cache,
            gate: Gate::new(AT_ONCE),
        }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        priority: f32,
        work: impl FnOnce(&Cache) -> T + Send + 'static,
    ) -> Result<T> {
        let _slot = self.gate.enter(priority).await;
        let cache = self.cache.clone();
        tokio::task::spawn_blocking(move || work(&cache))
            .await
            .context("reading it was interrupted")
    }
}
