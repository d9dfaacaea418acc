//! Removing entries, to make room or because the user asks.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};

use super::{
    layout::{self, CacheLayout},
    lease,
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Freed {
    pub files: u64,
    pub bytes: u64,
    /// Files that were spared because a running process shows them.
    pub in_use: u64,
}

struct Entry {
    name: String,
    path: PathBuf,
    bytes: u64,
    last_used: SystemTime,
}

/// Removes the entries that have not been used for `older_than` and that came from `host`.
pub fn clear(dir: &Path, older_than: Option<Duration>, host: Option<&str>) -> Result<Freed> {
    let layout = CacheLayout::under(dir);
    if !layout::is_real_folder(&layout.root) {
        return Ok(Freed::default());
    }
    let now = SystemTime::now();
    let is_chosen = |entry: &Entry| {
        let age = now.duration_since(entry.last_used).unwrap_or_default();
        older_than.is_none_or(|least| age >= least)
            && host.is_none_or(|host| layout.host_marker(&entry.name, host).exists())
    };
    entries(&layout)
        .and_then(|entries| remove(&layout, entries.into_iter().filter(is_chosen), u64::MAX))
        .with_context(|| {
            let dir = dir.display();
            format!("cannot clear the cache in {dir}; check that you may write there")
        })
}

/// Evicts until at most `target` bytes remain. False if pins keep it above that.
pub fn shrink_to(layout: &CacheLayout, target: u64) -> io::Result<bool> {
    let entries = entries(layout)?;
    let total: u64 = entries.iter().map(|entry| entry.bytes).sum();
    let excess = total.saturating_sub(target);
    Ok(excess == 0 || remove(layout, entries, excess)?.bytes >= excess)
}

pub fn evict(layout: &CacheLayout, wanted_bytes: u64) -> io::Result<Freed> {
    remove(layout, entries(layout)?, wanted_bytes)
}

/// Least recently used first.
fn entries(layout: &CacheLayout) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for folder in [&layout.files, &layout.records] {
        for (name, file) in layout::regular_files(folder)? {
            if layout::is_entry_name(&name)
                && let Ok(metadata) = file.metadata()
            {
                entries.push(Entry {
                    name,
                    path: file.path(),
                    bytes: metadata.len(),
                    last_used: metadata.modified()?,
                });
            }
        }
    }
    entries.sort_by_key(|entry| entry.last_used);
    Ok(entries)
}

fn remove(
    layout: &CacheLayout,
    candidates: impl IntoIterator<Item = Entry>,
    wanted_bytes: u64,
) -> io::Result<Freed> {
    let _removal = layout.lock_for_removal()?;
    let pinned = lease::sweep(layout)?;
    let mut freed = Freed::default();
    for entry in candidates {
        if freed.bytes >= wanted_bytes {
            break;
        }
        if pinned.contains(&entry.name) {
            freed.in_use += 1;
            continue;
        }
        match fs::remove_file(&entry.path) {
            Ok(()) => freed.files += 1,
            // Another process was quicker.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        freed.bytes += entry.bytes;
    }
    remove_orphaned_markers(layout)?;
    Ok(freed)
}

fn remove_orphaned_markers(layout: &CacheLayout) -> io::Result<()> {
    let is_gone =
        |name: &str| !layout.files.join(name).exists() && !layout.records.join(name).exists();
    for (name, marker) in &layout::regular_files(&layout.hosts)? {
        if layout::marked_entry(name).is_some_and(is_gone) {
            let _ = fs::remove_file(marker.path());
        }
    }
    Ok(())
}
