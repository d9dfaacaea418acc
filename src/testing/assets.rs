//! An asset store that reaches no network, with a cache of its own.

use std::{path::PathBuf, sync::Arc};

use crate::assets::{
    Assets,
    cache::Cache,
    fetch::{FetchOptions, Fetcher, Trust},
};

pub struct OfflineAssets {
    assets: Arc<Assets>,
    runtime: tokio::runtime::Runtime,
    _folder: tempfile::TempDir,
}

impl OfflineAssets {
    pub fn new() -> Self {
        Self::with_maps(Vec::new())
    }

    /// URLs that start with a prefix are read from its folder.
    pub fn with_maps(maps: Vec<(String, PathBuf)>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let cache = Cache::open(folder.path(), 1 << 30).unwrap();
        let assets = runtime.block_on(async {
            let options = FetchOptions {
                offline: true,
                maps,
            };
            Assets::new(
                Fetcher::new(options, cache.clone(), Trust::Disk, None),
                cache,
            )
        });
        Self {
            assets,
            runtime,
            _folder: folder,
        }
    }

    pub fn runtime(&self) -> &tokio::runtime::Runtime {
        &self.runtime
    }

    pub fn get(&self) -> Arc<Assets> {
        self.assets.clone()
    }
}
