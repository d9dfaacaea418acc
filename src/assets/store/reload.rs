//! Making assets again when a file on this computer that they were made from is saved.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use url::Url;

use super::{Assets, file_key};
use crate::{assets::memory::SharedAsset, base::lock};

const POLL_INTERVAL: Duration = Duration::from_millis(300);

#[derive(Default)]
pub(super) struct Reloads {
    /// By a file's key: the keys and URLs of the assets that have asked for it.
    users: HashMap<String, BTreeMap<String, Url>>,
    outdated: Outdated,
}

#[derive(Default)]
pub struct Outdated {
    pub files: Vec<Url>,
    /// Whoever holds one of these is to ask for it again.
    pub assets: Vec<SharedAsset>,
}

impl Reloads {
    pub fn note_use(&mut self, file: &Url, key: &str, asset: &Url) {
        let users = self.users.entry(file_key(file)).or_default();
        users.insert(key.into(), asset.clone());
    }

    /// With the textures inside those assets.
    fn users_of(&self, file: &Url) -> BTreeMap<String, Url> {
        let direct = |file: &Url| self.users.get(&file_key(file)).into_iter().flatten();
        let all = direct(file)
            .flat_map(|(_, asset)| direct(asset))
            .chain(direct(file));
        all.map(|(key, url)| (key.clone(), url.clone())).collect()
    }
}

impl Assets {
    /// Looks for saves from now until the assets are closed.
    pub fn follow_files(self: &Arc<Self>) {
        let assets = self.clone();
        self.runtime
            .spawn(async move { assets.until_closed(assets.poll_files()).await });
    }

    async fn poll_files(self: &Arc<Self>) -> Result<()> {
        let mut saved = Vec::new();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let assets = self.clone();
            saved.extend(tokio::task::spawn_blocking(move || assets.fetcher.take_saved()).await?);
            saved.retain(|file| !self.forget_file(file));
        }
    }

    /// False while an asset is being made from it, which may be from its old content.
    fn forget_file(&self, file: &Url) -> bool {
        let users = lock(&self.reloads).users_of(file);
        let mut memory = lock(&self.memory);
        if users.keys().any(|key| memory.is_loading(key)) {
            return false;
        }
        memory.take(&file_key(file));
        let assets = Vec::from_iter(users.keys().filter_map(|key| memory.take(key)));
        drop(memory);
        tracing::info!("{file} was saved");
        for url in users.into_values().chain([file.clone()]) {
            lock(&self.outcomes).forget(url.as_str());
            lock(&self.recovered).insert(url);
        }
        let outdated = &mut lock(&self.reloads).outdated;
        outdated.files.push(file.clone());
        outdated.assets.extend(assets);
        true
    }

    pub fn take_outdated(&self) -> Outdated {
        std::mem::take(&mut lock(&self.reloads).outdated)
    }
}
