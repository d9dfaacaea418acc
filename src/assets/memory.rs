//! Decoded assets in memory: those in use, and a bounded number of recently used ones.

use std::{
    any::Any,
    collections::HashMap,
    sync::{Arc, Weak},
};

use anyhow::Result;
use lru::LruCache;

use super::fetch::FetchFailure;
use crate::base::load::{LoadHandle, Lookup};

pub const FILE_KEY_START: &str = "file ";

pub type SharedAsset = Arc<dyn Any + Send + Sync>;

enum Entry {
    Loading(LoadHandle),
    Ready(Weak<dyn Any + Send + Sync>),
    Failed(FetchFailure),
}

/// Each key must always be used with the same type.
pub struct Memory {
    entries: HashMap<String, Entry>,
    recent: LruCache<String, (SharedAsset, usize)>,
    recent_bytes: usize,
    budget_bytes: usize,
}

impl Memory {
    pub fn new(budget_bytes: usize) -> Self {
        Self {
            entries: HashMap::new(),
            recent: LruCache::unbounded(),
            recent_bytes: 0,
            budget_bytes,
        }
    }

    /// Nothing if the asset was never asked for, or has been dropped since.
    pub fn get<T: Any + Send + Sync>(&mut self, key: &str) -> Option<Lookup<T>> {
        self.recent.promote(key);
        Some(match self.entries.get(key)? {
            Entry::Loading(load) => Lookup::Pending(load.clone()),
            Entry::Ready(asset) => Lookup::Ready(asset.upgrade()?.downcast().ok()?),
            Entry::Failed(failure) => Lookup::Failed(failure.reason.clone()),
        })
    }

    pub fn failure(&self, key: &str) -> Option<FetchFailure> {
        match self.entries.get(key)? {
            Entry::Failed(failure) => Some(failure.clone()),
            _ => None,
        }
    }

    /// The next to ask for it will have it made again.
    pub fn forget(&mut self, key: &str) {
        if let Some(Entry::Ready(_)) = self.entries.get(key) {
            self.entries.remove(key);
        }
    }

    pub fn is_loading(&self, key: &str) -> bool {
        matches!(self.entries.get(key), Some(Entry::Loading(_)))
    }

    /// Forgets an asset or its failure, and gives the asset if anyone still has it.
    pub fn take(&mut self, key: &str) -> Option<SharedAsset> {
        let recent = self.recent.pop(key);
        self.recent_bytes -= recent.as_ref().map_or(0, |(_, bytes)| *bytes);
        match self.entries.remove(key)? {
            Entry::Ready(asset) => asset.upgrade(),
            _ => None,
        }
    }

    /// A transient failure stays, since its job is still trying.
    pub fn forget_permanent_failures(&mut self) {
        self.entries.retain(|key, entry| match entry {
            Entry::Failed(failure) => failure.is_transient(),
            // A file may be why an asset failed.
            Entry::Ready(_) => !key.starts_with(FILE_KEY_START),
            Entry::Loading(_) => true,
        });
    }

    pub fn begin(&mut self, key: String) -> LoadHandle {
        let load = LoadHandle::default();
        self.entries.insert(key, Entry::Loading(load.clone()));
        load
    }

    /// Takes the asset and its size in bytes, or why there is none.
    pub fn finish(&mut self, key: String, outcome: Result<(SharedAsset, usize), FetchFailure>) {
        let entry = match outcome {
            Ok((asset, bytes)) => {
                let entry = Entry::Ready(Arc::downgrade(&asset));
                self.recent_bytes += bytes;
                self.recent_bytes -= self
                    .recent
                    .put(key.clone(), (asset, bytes))
                    .map_or(0, |(_, replaced)| replaced);
                entry
            }
            Err(failure) => Entry::Failed(failure),
        };
        if let Some(Entry::Loading(load)) = self.entries.insert(key, entry) {
            load.finish();
        }
        // The newest always stays, however large, or whoever asked for it could never collect it.
        while self.recent_bytes > self.budget_bytes
            && self.recent.len() > 1
            && let Some((key, (asset, bytes))) = self.recent.pop_lru()
        {
            self.recent_bytes -= bytes;
            if Arc::strong_count(&asset) == 1
                && matches!(self.entries.get(&key), Some(Entry::Ready(_)))
            {
                self.entries.remove(&key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_goes_first_unless_it_is_in_use() {
        let mut memory = Memory::new(20);
        let load = memory.begin("held".into());
        assert!(!load.is_done());
        let held = Arc::new(0_u8);
        memory.finish("held".into(), Ok((held.clone(), 10)));
        assert!(load.is_done());
        for key in ["used", "idle", "new"] {
            memory.get::<u8>("used");
            memory.finish(key.into(), Ok((Arc::new(0_u8), 10)));
        }
        let kept = ["held", "used", "idle", "new"].map(|key| memory.get::<u8>(key).is_some());
        assert_eq!(kept, [true, true, false, true]);
    }
}
