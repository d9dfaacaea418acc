//! A process's own folder in the cache, which holds its pins and its half-written files.
//!
//! The process keeps the folder locked with one file descriptor. The kernel unlocks it when the process
//! dies, however it dies, and the next process to look sweeps it away, with its short-lived files.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use super::layout::{self, CacheLayout, LEASE_DIGITS};
use crate::base::lock;

/// Stands where a pin has the name of an entry.
const PARTIAL: &str = "partial";

pub struct Lease {
    name: String,
    path: PathBuf,
    next_serial: AtomicU64,
    lock: Mutex<File>,
}

/// A file that is removed when this is dropped.
pub struct OwnedFile(pub PathBuf);

/// An empty file, `<entry name>.<serial>`, that keeps an entry from being removed.
pub type Pin = OwnedFile;

impl Lease {
    pub fn begin(layout: &CacheLayout) -> io::Result<Self> {
        let _removal = layout.lock_for_removal()?;
        sweep(layout)?;
        let name = uuid::Uuid::new_v4().simple().to_string();
        let path = layout.leases.join(&name);
        Ok(Self {
            name,
            lock: Mutex::new(create_locked(&path)?),
            path,
            next_serial: AtomicU64::new(0),
        })
    }

    /// For when someone has deleted the cache, or a part of it.
    pub fn restore(&self, layout: &CacheLayout) -> io::Result<()> {
        layout.create()?;
        let _removal = layout.lock_for_removal()?;
        if !self.path.exists() {
            *lock(&self.lock) = create_locked(&self.path)?;
        }
        Ok(())
    }

    /// The entry need not exist yet. If it does once this returns, it stays.
    pub fn pin(&self, layout: &CacheLayout, name: &str) -> io::Result<Pin> {
        let _pinning = layout.lock_for_pinning()?;
        let path = self.unique_path(name);
        File::create_new(&path)?;
        Ok(OwnedFile(path))
    }

    pub fn pinned_names(&self) -> io::Result<HashSet<String>> {
        pinned_in(&self.path)
    }

    pub fn partial_path(&self) -> PathBuf {
        self.unique_path(PARTIAL)
    }

    /// The file is yet to be written.
    pub fn short_lived(&self, layout: &CacheLayout, entry_name: &str) -> OwnedFile {
        let serial = self.next_serial.fetch_add(1, Ordering::Relaxed);
        OwnedFile(
            layout
                .files
                .join(layout::short_lived_name(entry_name, &self.name, serial)),
        )
    }

    pub fn remove_short_lived(&self, layout: &CacheLayout) -> io::Result<()> {
        remove_short_lived(layout, |lease| lease == self.name)
    }

    fn unique_path(&self, stem: &str) -> PathBuf {
        let serial = self.next_serial.fetch_add(1, Ordering::Relaxed);
        self.path.join(format!("{stem}.{serial}"))
    }
}

fn create_locked(folder: &Path) -> io::Result<File> {
    fs::create_dir(folder)?;
    let file = File::open(folder)?;
    file.lock().map(|()| file)
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.path);
    }
}

impl Drop for OwnedFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Removes what dead processes left, and gives the names that live ones have pinned.
/// The caller holds the lock for removal.
pub fn sweep(layout: &CacheLayout) -> io::Result<HashSet<String>> {
    let mut pinned = HashSet::new();
    let mut living = HashSet::new();
    for (name, lease) in layout::children(&layout.leases)? {
        let path = lease.path();
        if !layout::is_hex(&name, LEASE_DIGITS) || !layout::is_real_folder(&path) {
            continue;
        }
        let is_abandoned = File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok());
        let outcome = if is_abandoned {
            remove_abandoned(&path)
        } else {
            living.insert(name);
            pinned_in(&path).map(|names| pinned.extend(names))
        };
        // Its owner may have just ended it.
        if path.exists() {
            outcome?;
        }
    }
    remove_short_lived(layout, |lease| !living.contains(lease))?;
    Ok(pinned)
}

fn remove_short_lived(layout: &CacheLayout, is_ended: impl Fn(&str) -> bool) -> io::Result<()> {
    for (name, file) in layout::regular_files(&layout.files)? {
        if layout::owning_lease(&name).is_some_and(&is_ended) {
            let _ = fs::remove_file(file.path());
        }
    }
    Ok(())
}

fn remove_abandoned(lease: &Path) -> io::Result<()> {
    for (name, file) in layout::regular_files(lease)? {
        if stem(&name).is_some_and(|stem| stem == PARTIAL || layout::is_entry_name(stem)) {
            let _ = fs::remove_file(file.path());
        }
    }
    // This fails, as it should, if the folder holds something that is not ours.
    let _ = fs::remove_dir(lease);
    Ok(())
}

fn pinned_in(lease: &Path) -> io::Result<HashSet<String>> {
    let files = layout::regular_files(lease)?;
    let stems = files.iter().filter_map(|(name, _)| stem(name));
    Ok(stems
        .filter(|stem| layout::is_entry_name(stem))
        .map(str::to_owned)
        .collect())
}

fn stem(name: &str) -> Option<&str> {
    let (stem, serial) = name.rsplit_once('.')?;
    serial.parse::<u64>().is_ok().then_some(stem)
}
