//! A world of the shared corpus.

use std::{collections::HashMap, path::PathBuf};

use super::{Home, Snapshot, shared};

pub struct World {
    pub file: String,
    pub folder: PathBuf,
}

impl World {
    pub fn named(path: &str) -> Option<Self> {
        let file = shared()?.join("corpus/worlds").join(path);
        Some(Self {
            folder: file.parent().unwrap().into(),
            file: file.to_str().unwrap().into(),
        })
    }

    pub fn snapshot(&self, home: &Home, address: &str) -> Snapshot {
        self.snapshot_with(home, address, &[])
    }

    /// Offline, with the world's own assets mapped.
    pub fn snapshot_with(&self, home: &Home, address: &str, more: &[&str]) -> Snapshot {
        let urls: HashMap<String, String> =
            serde_json::from_slice(&std::fs::read(self.folder.join("urls.json")).unwrap()).unwrap();
        let maps = Vec::from_iter(urls.iter().map(|(prefix, folder)| {
            format!("--map={prefix}={}", self.folder.join(folder).display())
        }));
        let mut options = vec!["--offline"];
        if !more.contains(&"--size") {
            options.extend(["--size", "320x180"]);
        }
        options.extend(maps.iter().map(String::as_str));
        options.extend(more);
        home.snapshot(address, &options)
    }
}
