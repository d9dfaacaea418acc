//! A process's own folder in the cache, which holds its pins and its half-written files.
//!
//! The process keeps the folder locked with one file descriptor. The kernel unlocks it when the process
//! dies, however it dies, and the next process to look sweeps it away.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use super::layout::{self, CacheLayout};

const LEASE_DIGITS: usize = 32;
/// Stands where a pin has the name of an entry.
const PARTIAL: &str = "partial";

pub struct Lease {
    path: PathBuf,
    next_serial: AtomicU64,
    _lock: File,
}

/// An empty file, `<entry name>.<serial>`, that keeps an entry from being removed.
pub struct Pin(PathBuf);

impl Lease {
    pub fn begin(layout: &CacheLayout) -> io::Result<Self> {
        let _removal = layout.lock_for_removal()?;
        sweep(layout)?;
        let path = layout
            .leases
            .join(uuid::Uuid::new_v4().simple().to_string());
        fs::create_dir(&path)?;
        let lock = File::open(&path)?;
        lock.lock()?;
        Ok(Self {
            path,
            next_serial: AtomicU64::new(0),
            _lock: lock,
        })
    }

    /// The entry need not exist yet. If it does once this returns, it stays.
    pub fn pin(&self, layout: &CacheLayout, name: &str) -> io::Result<Pin> {
        let _pinning = layout.lock_for_pinning()?;
        let path = self.unique_path(name);
        File::create_new(&path)?;
        Ok(Pin(path))
    }

    pub fn pinned_names(&self) -> io::Result<HashSet<String>> {
        pinned_in(&self.path)
    }

    pub fn partial_path(&self) -> PathBuf {
        self.unique_path(PARTIAL)
    }

    fn unique_path(&self, stem: &str) -> PathBuf {
        let serial = self.next_serial.fetch_add(1, Ordering::Relaxed);
        self.path.join(format!("{stem}.{serial}"))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.path);
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Removes what dead processes left, and gives the names that live ones have pinned.
/// The caller holds the lock for removal.
pub fn sweep(layout: &CacheLayout) -> io::Result<HashSet<String>> {
    let mut pinned = HashSet::new();
    for (name, lease) in layout::children(&layout.leases)? {
        let path = lease.path();
        if !layout::is_hex(&name, LEASE_DIGITS) || !layout::is_real_folder(&path) {
            continue;
        }
        let is_abandoned = File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok());
        let outcome = if is_abandoned {
            remove_abandoned(&path)
        } else {
            pinned_in(&path).map(|names| pinned.extend(names))
        };
        // Its owner may have just ended it.
        if path.exists() {
            outcome?;
        }
    }
    Ok(pinned)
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
