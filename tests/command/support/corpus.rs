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

    /// Offline, with the world's own assets mapped.
    pub fn snapshot(&self, home: &Home, address: &str) -> Snapshot {
        let urls: HashMap<String, String> =
            serde_json::from_slice(&std::fs::read(self.folder.join("urls.json")).unwrap()).unwrap();
        let maps = Vec::from_iter(urls.iter().map(|(prefix, folder)| {
            format!("--map={prefix}={}", self.folder.join(folder).display())
        }));
        home.snapshot(
            address,
            &Vec::from_iter(maps.iter().map(String::as_str).chain([
                "--offline",
                "--size",
                "320x180",
            ])),
        )
    }
}
