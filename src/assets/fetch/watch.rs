//! The files on this computer that have been asked for, and which of them have been saved since.

use std::{collections::BTreeMap, path::PathBuf, sync::Mutex};

use url::Url;

use crate::base::{
    file_stamp::{FileStamp, SaveWatch},
    lock,
};

#[derive(Default)]
pub struct FileWatch(Mutex<BTreeMap<Url, (PathBuf, SaveWatch)>>);

impl FileWatch {
    /// To be called before the file is read. One that is missing may come.
    pub fn note(&self, url: Url, path: PathBuf) {
        let watch = SaveWatch::since(FileStamp::of(&path));
        lock(&self.0).entry(url).or_insert((path, watch));
    }

    /// Blocks.
    pub fn take_saved(&self) -> Vec<Url> {
        let mut files = lock(&self.0);
        let saved = files.iter_mut().filter_map(|(url, (path, watch))| {
            watch.is_due(FileStamp::of(path)).then(|| url.clone())
        });
        saved.collect()
    }
}
