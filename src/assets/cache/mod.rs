//! The disk cache: files for the compositor, named by content, and checksummed records.
//!
//! Every call touches the disk. Nothing is flushed, because everything is verified when it is read.

mod folder;
mod layout;
mod lease;
mod removal;
#[cfg(test)]
mod tests;

use std::{
    path::Path,
    sync::{
        Arc, PoisonError, RwLock,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Context, Result, ensure};

use self::folder::Folder;
pub use self::removal::{Freed, clear};
use crate::base::file::CachedFile;

const NO_TEMPORARY_FOLDER: &str = "cannot write to the cache or to a temporary folder; \
    free some disk space, or name another folder with --cache-dir";

pub struct Cache {
    home: Arc<Folder>,
    /// Takes every stored file once `home` has refused one: a model and its textures must be
    /// neighbours.
    overflow: RwLock<Option<Arc<Folder>>>,
    limit_bytes: u64,
    is_closed: AtomicBool,
}

impl Cache {
    pub fn open(dir: &Path, limit_bytes: u64) -> Result<Arc<Self>> {
        let home = Folder::open(dir, limit_bytes).or_else(|error| {
            warn_of_temporary_folder(dir, &error);
            Folder::temporary(limit_bytes).context(NO_TEMPORARY_FOLDER)
        })?;
        Ok(Arc::new(Self {
            home: Arc::new(home),
            overflow: RwLock::default(),
            is_closed: AtomicBool::new(false),
            limit_bytes,
        }))
    }

    /// Writes `<hash>.<extension>`, unless it is there and intact. The files that it names must
    /// be held as [`CachedFile`] already; they are then in the same folder.
    pub fn store(&self, bytes: &[u8], extension: &str, host: &str) -> Result<CachedFile> {
        let name = entry_name(bytes, extension)?;
        self.write(|folder| folder.store(&name, bytes, host))
    }

    /// As `store`, but the file is removed with the last clone of the result, and pushes no entry out.
    pub fn store_short_lived(&self, bytes: &[u8], extension: &str) -> Result<CachedFile> {
        ensure!(!self.is_closed.load(Ordering::Relaxed), "the visit is over");
        let name = entry_name(bytes, extension)?;
        self.write(|folder| folder.store_short_lived(&name, bytes))
    }

    /// Lets `reopen` find a short-lived file later.
    pub fn keep(&self, file: &CachedFile) -> Result<CachedFile> {
        self.home
            .keep(file)
            .context("cannot keep a file in the cache")
    }

    /// Removes the short-lived files, which threads that are still running would leave behind at exit.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        self.home.remove_short_lived();
    }

    fn write(
        &self,
        write: impl Fn(&Arc<Folder>) -> std::io::Result<CachedFile>,
    ) -> Result<CachedFile> {
        let overflow = self.overflow.read().unwrap_or_else(PoisonError::into_inner);
        let folder = match overflow.clone() {
            Some(folder) => folder,
            None => match write(&self.home) {
                Ok(stored) => return Ok(stored),
                Err(error) => {
                    drop(overflow);
                    self.start_overflow(&error).context(NO_TEMPORARY_FOLDER)?
                }
            },
        };
        write(&folder).context(NO_TEMPORARY_FOLDER)
    }

    /// A file stored earlier, if it is still there and intact.
    pub fn reopen(&self, name: &str) -> Option<CachedFile> {
        let overflow = self.overflow.read().unwrap_or_else(PoisonError::into_inner);
        overflow.as_ref().unwrap_or(&self.home).reopen(name)
    }

    pub fn put(&self, key: &str, host: &str, value: &[u8]) {
        if let Err(error) = self.home.put(key, host, value) {
            tracing::debug!("cannot write a record to the cache: {error}");
        }
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.home.get(key)
    }

    fn start_overflow(&self, cause: &std::io::Error) -> std::io::Result<Arc<Folder>> {
        let mut overflow = self
            .overflow
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(folder) = &*overflow {
            return Ok(folder.clone());
        }
        let mut folder = Folder::temporary(self.limit_bytes)?;
        folder.link_files_pinned_in(&self.home)?;
        warn_of_temporary_folder(self.home.path(), cause);
        Ok(overflow.insert(Arc::new(folder)).clone())
    }
}

fn entry_name(bytes: &[u8], extension: &str) -> Result<String> {
    let name = format!("{}.{extension}", blake3::hash(bytes));
    ensure!(
        layout::is_entry_name(&name),
        "{extension:?} is not a file extension"
    );
    Ok(name)
}

fn warn_of_temporary_folder(dir: &Path, cause: &std::io::Error) {
    tracing::warn!(
        "cannot write to the cache in {}: {cause}; using a temporary folder for now \
         (--cache-dir names another place)",
        dir.display()
    );
}
