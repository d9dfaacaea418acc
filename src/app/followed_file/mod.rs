//! A world file on disk that is read again when it is saved, and that may be given the edits made in the world.

mod link;
#[cfg(test)]
mod tests;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail};
use url::Url;

pub use self::link::FileLink;
use super::{
    output::{self, Durability},
    source::{local_path, parse_document},
};
use crate::{
    assets::fetch::read_local_file,
    base::{
        clock::{MILLISECOND, Micros, SECOND},
        file_stamp::{FileStamp, SaveWatch},
    },
    entity::{Change, feed::Paths},
    world::file::{
        WorldDocument,
        working_copy::{WorkingCopy, WorldEdit},
    },
};

/// From an edit to its save, so that a drag is not written on every frame.
const SAVE_DELAY: Micros = 500 * MILLISECOND;
const RETRY_DELAY: Micros = 2 * SECOND;

#[derive(Clone, Copy, PartialEq)]
pub enum Saving {
    On,
    Off,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum SaveState {
    #[default]
    Saved,
    Unsaved,
    /// With the reason.
    Failing(String),
}

#[derive(Debug, PartialEq)]
pub enum FileEvent {
    /// Another program has saved the file.
    Changed(Vec<Change>, Paths),
    /// In words for the user.
    Warning(String),
}

pub struct FollowedFile {
    url: Url,
    path: PathBuf,
    copy: WorkingCopy,
    /// What the file held when we last read or wrote it.
    on_disk: Vec<u8>,
    watch: SaveWatch,
    /// The file as it was opened, until that has been kept.
    backup: Option<Vec<u8>>,
    /// Why the file cannot be read now. Saves wait, or they would replace what someone is typing.
    fault: Option<String>,
    save_at: Option<Micros>,
    failure: Option<String>,
    events: Vec<FileEvent>,
}

impl FollowedFile {
    /// Blocks. Gives the file as it is now too.
    pub fn open(url: &Url, saving: Saving) -> Result<(Self, WorldDocument)> {
        let path = local_path(url).context(
            "it is not on this computer; get a copy with `planetfall pack`, and unzip that",
        )?;
        let watch = SaveWatch::since(FileStamp::of(&path));
        let bytes = read(url)?;
        let mut document = parse_document(bytes.clone(), url)?;
        if let Some(obstacle) = document
            .obstacle_to_saving()
            .filter(|_| saving == Saving::On)
        {
            bail!("edits cannot be saved in it, since {obstacle}");
        }
        let assets = std::mem::take(&mut document.world.assets);
        let file = Self {
            url: url.clone(),
            path,
            copy: WorkingCopy::new(document.clone()),
            backup: (saving == Saving::On).then(|| bytes.clone()),
            on_disk: bytes,
            watch,
            fault: None,
            save_at: None,
            failure: None,
            events: Vec::new(),
        };
        document.world.assets = assets;
        Ok((file, document))
    }

    /// False for an edit of an entity that the file does not have.
    pub fn edit(&mut self, edit: WorldEdit) -> bool {
        self.copy.edit(edit)
    }

    /// Reads the file if another program has saved it, and saves it if that is due.
    pub fn poll(&mut self, now: Micros) -> Vec<FileEvent> {
        if self.watch.is_due(FileStamp::of(&self.path)) {
            self.read_again();
        }
        if self.copy.has_unsaved() && now >= *self.save_at.get_or_insert(now + SAVE_DELAY) {
            let failure = self.save().err().map(|error| format!("{error:#}"));
            self.save_at = failure.as_ref().map(|_| now + RETRY_DELAY);
            if let Some(reason) = failure.as_ref().filter(|_| failure != self.failure) {
                self.warn(format!("the edits are not saved yet: {reason}"));
            }
            self.failure = failure;
        }
        std::mem::take(&mut self.events)
    }

    pub fn state(&self) -> SaveState {
        match &self.failure {
            _ if !self.copy.has_unsaved() => SaveState::Saved,
            Some(reason) => SaveState::Failing(reason.clone()),
            None => SaveState::Unsaved,
        }
    }

    fn warn(&mut self, warning: String) {
        self.events.push(FileEvent::Warning(warning));
    }

    fn name(&self) -> String {
        self.path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into()
    }

    fn read_again(&mut self) {
        let saved = read(&self.url).and_then(|bytes| match bytes == self.on_disk {
            true => Ok(None),
            false => Ok(Some((parse_document(bytes.clone(), &self.url)?, bytes))),
        });
        let fault = saved.as_ref().err().map(|error| format!("{error:#}"));
        if let Some(fault) = fault.as_ref().filter(|_| fault != self.fault) {
            self.warn(format!(
                "cannot open the world {}: {fault}; the world stays as it was",
                self.path.display()
            ));
        }
        self.fault = fault;
        if let Ok(Some((document, bytes))) = saved {
            self.merge(document, bytes);
        }
    }

    fn merge(&mut self, mut document: WorldDocument, bytes: Vec<u8>) {
        document.world.assets.clear();
        let warnings = std::mem::take(&mut document.world.warnings);
        self.events
            .extend(warnings.into_iter().map(FileEvent::Warning));
        let replaced = std::mem::replace(&mut self.on_disk, bytes);
        let merge = self.copy.merge(document);
        let name = self.name();
        if merge.is_restored {
            let mut endings = (1..).map(|number| format!("undone-{number}"));
            let ending = endings
                .find(|ending| !self.path.with_added_extension(ending).exists())
                .unwrap_or_default();
            let outcome = match self.write_beside(&ending, &replaced) {
                Ok(()) => format!("it is kept in {name}.{ending}"),
                Err(error) => format!("{error:#}"),
            };
            self.warn(format!("{name} was saved without the last edit made in the world, so that is undone; {outcome}"));
        } else if merge.kept > 0 {
            self.warn(format!("{name} was saved from an older copy; the edits made in the world since then are kept"));
        }
        self.save_at = None;
        self.events
            .push(FileEvent::Changed(merge.changes, self.copy.paths()));
    }

    fn save(&mut self) -> Result<()> {
        // A program that is still writing has the next try.
        const TRIES: usize = 3;
        if let Some(opened) = &self.backup {
            self.write_beside("bak", opened)?;
            self.backup = None;
        }
        for _ in 0..TRIES {
            let bytes = self.copy.to_bytes()?;
            if output::replace_unless_changed(&self.path, &bytes, &self.on_disk)? {
                self.copy.note_saved();
                (self.on_disk, self.fault) = (bytes, None);
                return Ok(());
            }
            self.read_again();
            if let Some(fault) = &self.fault {
                bail!("{} must be mended first, since {fault}", self.name());
            }
        }
        bail!("another program keeps changing {}", self.name())
    }

    /// The copy is no more readable to others than the file is.
    fn write_beside(&self, ending: &str, bytes: &[u8]) -> Result<()> {
        let mode = fs::metadata(&self.path)
            .map_or(0o600, |file| file.permissions().mode() & 0o666 | 0o600);
        output::write_as(
            &self.path.with_added_extension(ending),
            bytes,
            mode,
            Durability::Synced,
        )
    }

    /// Saves what is left. If that fails, the error says where the edits are instead.
    pub fn close(mut self) -> Result<()> {
        if !self.copy.has_unsaved() {
            return Ok(());
        }
        let Err(error) = self.save() else {
            return Ok(());
        };
        let bytes = self.copy.to_bytes()?;
        let keep_in = |folder: &Path| {
            let file = tempfile::Builder::new()
                .prefix("unsaved-")
                .suffix(&format!("-{}", self.name()))
                .tempfile_in(folder)
                .ok()?;
            fs::write(&file, &bytes).ok()?;
            file.keep().ok().map(|(_, path)| path)
        };
        let mut folders = self
            .path
            .parent()
            .map(PathBuf::from)
            .into_iter()
            .chain([std::env::temp_dir()]);
        Err(match folders.find_map(|folder| keep_in(&folder)) {
            Some(kept) => anyhow!(
                "{error:#}. The world with its edits is in {}",
                kept.display()
            ),
            None => {
                anyhow!("{error:#}. No other file could be written, so the last edits are lost")
            }
        })
    }
}

fn read(url: &Url) -> Result<Vec<u8>> {
    Ok(std::sync::Arc::unwrap_or_clone(read_local_file(url)?.bytes))
}
