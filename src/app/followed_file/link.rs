//! A followed file on a thread of its own, so that no frame waits for the disk.

use std::{
    collections::VecDeque,
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use url::Url;

use super::{FileEvent, FollowedFile, SaveState, Saving};
use crate::{
    app::source::describe_world,
    base::clock,
    entity::Change,
    world::file::{WorldDocument, working_copy::WorldEdit},
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct FileLink {
    saving: Saving,
    edits: Sender<WorldEdit>,
    rounds: Receiver<Round>,
    thread: JoinHandle<Result<()>>,
    /// Edits that the thread has not said that it has taken.
    untaken: VecDeque<WorldEdit>,
    state: SaveState,
}

/// What the thread has done in one look at the file, after taking some edits.
struct Round {
    taken: usize,
    events: Vec<FileEvent>,
    state: SaveState,
}

impl FileLink {
    /// Gives the file as it is now too.
    pub async fn open(url: &Url, saving: Saving) -> Result<(Self, WorldDocument)> {
        let own_url = url.clone();
        let (file, document) =
            tokio::task::spawn_blocking(move || FollowedFile::open(&own_url, saving))
                .await?
                .with_context(|| format!("cannot open the world {}", describe_world(url)))?;
        let (edits, inbox) = mpsc::channel();
        let (outbox, rounds) = mpsc::channel();
        let thread = std::thread::Builder::new().name("world file".into());
        let link = Self {
            saving,
            edits,
            rounds,
            thread: thread.spawn(move || run(file, &inbox, &outbox))?,
            untaken: VecDeque::new(),
            state: SaveState::Saved,
        };
        Ok((link, document))
    }

    /// Does nothing unless the file is being saved.
    pub fn send(&mut self, edit: WorldEdit) {
        if self.saving == Saving::On {
            self.untaken.push_back(edit.clone());
            if self.edits.send(edit).is_err() {
                self.state = SaveState::Failing(STOPPED.into());
            }
        }
    }

    pub fn take_events(&mut self) -> Vec<FileEvent> {
        let mut events = Vec::new();
        for round in self.rounds.try_iter() {
            self.untaken.drain(..round.taken);
            self.state = round.state;
            events.extend(round.events);
        }
        // The file will get these edits after the other program's, so the world must too.
        if let Some(FileEvent::Changed(changes, paths)) = events
            .iter_mut()
            .rfind(|event| matches!(event, FileEvent::Changed(..)))
        {
            for edit in self.untaken.iter().cloned() {
                match edit {
                    WorldEdit::Entity(change) => changes.push(change),
                    WorldEdit::Path(name, Some(viewpoint)) => _ = paths.insert(name, viewpoint),
                    WorldEdit::Path(name, None) => _ = paths.remove(&name),
                }
            }
        }
        events
    }

    /// Nothing unless the file is being saved.
    pub fn state(&self) -> Option<SaveState> {
        (self.saving == Saving::On).then(|| match &self.state {
            SaveState::Saved if !self.untaken.is_empty() => SaveState::Unsaved,
            state => state.clone(),
        })
    }

    /// Waits for the last save.
    pub async fn close(self) -> Result<()> {
        drop(self.edits);
        let ended = tokio::task::spawn_blocking(|| self.thread.join()).await?;
        ended.unwrap_or_else(|_| Err(anyhow!(STOPPED)))
    }
}

const STOPPED: &str = "saving has stopped by a fault in Planetfall; please report this world";

fn run(mut file: FollowedFile, inbox: &Receiver<WorldEdit>, outbox: &Sender<Round>) -> Result<()> {
    let mut last_state = SaveState::Saved;
    let mut has_warned = false;
    loop {
        let deadline = Instant::now() + POLL_INTERVAL;
        let mut taken = 0;
        let mut events = Vec::new();
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            let edit = match inbox.recv_timeout(left) {
                Ok(edit) => edit,
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return file.close(),
            };
            taken += 1;
            let is_erase = matches!(edit, WorldEdit::Entity(Change::Erase(_)));
            if !file.edit(edit) && !is_erase && !std::mem::replace(&mut has_warned, true) {
                events.push(FileEvent::Warning(
                    "edits of entities that a script has made are not saved".into(),
                ));
            }
        }
        events.extend(file.poll(clock::now()));
        let state = file.state();
        if std::mem::replace(&mut last_state, state.clone()) != state
            || taken > 0
            || !events.is_empty()
        {
            // With nobody to hear of it, the next turn ends the thread.
            let _ = outbox.send(Round {
                taken,
                events,
                state,
            });
        }
    }
}
