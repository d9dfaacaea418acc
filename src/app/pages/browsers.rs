//! One browser for the world's pages, and one for each other origin that a page has.

use std::{path::PathBuf, sync::Arc};

use tokio::runtime::Handle;
use uuid::Uuid;

use crate::{
    scripts::ScriptOrigin,
    web::{Browser, BrowserSettings, PageCommand, PageEvent, PageRequest},
};

pub struct Browsers {
    no_audio: bool,
    private_folders: Vec<PathBuf>,
    /// Each starts with its first page.
    all: Vec<(ScriptOrigin, Browser)>,
}

impl Browsers {
    pub fn new(no_audio: bool, private_folders: Vec<PathBuf>) -> Self {
        Self {
            no_audio,
            private_folders,
            all: Vec::new(),
        }
    }

    pub fn open(&mut self, id: Uuid, request: PageRequest, origin: &ScriptOrigin) {
        self.close(id);
        let is_same = |own: &ScriptOrigin| {
            Arc::ptr_eq(&own.assets, &origin.assets) && own.folder == origin.folder
        };
        let index = self
            .all
            .iter()
            .position(|(own, _)| is_same(own))
            .unwrap_or_else(|| {
                let settings = BrowserSettings {
                    program: None,
                    no_audio: self.no_audio,
                    folders: Vec::from_iter(
                        origin
                            .folder
                            .iter()
                            .flat_map(|folder| folder.to_file_path()),
                    ),
                    private_folders: self.private_folders.clone(),
                };
                self.all.push((
                    origin.clone(),
                    Browser::new(Handle::current(), origin.assets.clone(), settings),
                ));
                self.all.len() - 1
            });
        self.all[index].1.open(id, request);
    }

    pub fn close(&mut self, id: Uuid) {
        self.all
            .iter_mut()
            .for_each(|(_, browser)| browser.close(id));
    }

    pub fn send(&self, id: Uuid, command: PageCommand) {
        if let Some((_, browser)) = self.all.iter().find(|(_, browser)| browser.has(id)) {
            browser.send(id, command);
        }
    }

    pub fn take_events(&mut self) -> Vec<(Uuid, PageEvent)> {
        self.all
            .iter_mut()
            .flat_map(|(_, browser)| browser.take_events())
            .collect()
    }

    /// How many they have sent.
    pub fn frames(&self) -> u64 {
        self.all
            .iter()
            .map(|(_, browser)| browser.frame_counts().delivered)
            .sum()
    }
}
