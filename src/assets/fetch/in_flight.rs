//! Doing a piece of work once, however many ask for it at the same time.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard},
};

use anyhow::Result;
use tokio::sync::OnceCell;

use super::FetchFailure;
use crate::base::lock;

type Outcome<V> = Arc<OnceCell<Result<V, FetchFailure>>>;

/// Each outcome with the number of callers that wait for it.
pub struct InFlight<K, V>(Mutex<HashMap<K, (Outcome<V>, usize)>>);

struct Interest<'a, K: Eq + Hash, V> {
    work: &'a InFlight<K, V>,
    key: K,
}

impl<K, V> Default for InFlight<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> InFlight<K, V> {
    /// If the caller whose `work` is running is cancelled, the next caller's takes over.
    pub async fn share(&self, key: K, work: impl Future<Output = Result<V>>) -> Result<V>
    where
        K: Clone,
        V: Clone,
    {
        let outcome = {
            let mut open = self.open();
            let (outcome, callers) = open.entry(key.clone()).or_default();
            *callers += 1;
            outcome.clone()
        };
        let _interest = Interest { work: self, key };
        let run = || async { work.await.map_err(|error| FetchFailure::of(&error)) };
        Ok(outcome.get_or_init(run).await.clone()?)
    }

    fn open(&self) -> MutexGuard<'_, HashMap<K, (Outcome<V>, usize)>> {
        lock(&self.0)
    }
}

impl<K: Eq + Hash, V> Drop for Interest<'_, K, V> {
    fn drop(&mut self) {
        let mut open = self.work.open();
        if let Some((_, callers)) = open.get_mut(&self.key) {
            *callers -= 1;
            if *callers == 0 {
                open.remove(&self.key);
            }
        }
    }
}
