//! Reading and writing the entries of one cache folder, and keeping it within its limit.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::SystemTime,
};

use tempfile::TempDir;

use super::{
    layout::{self, CacheLayout},
    lease::{Lease, Pin},
    removal,
};
use crate::base::file::CachedFile;

/// The folder is measured again each time this fraction of the limit has been written.
const MEASURE_EVERY: u64 = 16;
/// Evicted on a full disk on top of what is needed, so that the next writes find room too.
const SPARE_ROOM_BYTES: u64 = 32_000_000;

pub struct Folder {
    layout: CacheLayout,
    lease: Lease,
    limit_bytes: u64,
    /// What may be written before the folder is measured again.
    allowance: AtomicU64,
    is_overfull: AtomicBool,
    /// A link that is later replaced by a copy must still not be evicted.
    link_pins: Vec<Pin>,
    _temporary: Option<TempDir>,
}

impl Folder {
    pub fn open(dir: &Path, limit_bytes: u64) -> io::Result<Self> {
        let layout = CacheLayout::under(&std::path::absolute(dir)?);
        let lease = making_room(&layout, 0, || {
            layout.create()?;
            Lease::begin(&layout)
        })?;
        Ok(Self {
            layout,
            lease,
            limit_bytes,
            allowance: AtomicU64::new(0),
            is_overfull: AtomicBool::new(false),
            link_pins: Vec::new(),
            _temporary: None,
        })
    }

    pub fn temporary(limit_bytes: u64) -> io::Result<Self> {
        let dir = TempDir::with_prefix("planetfall-")?;
        let mut folder = Self::open(dir.path(), limit_bytes)?;
        folder._temporary = Some(dir);
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.layout.root
    }

    pub fn store(self: &Arc<Self>, name: &str, bytes: &[u8], host: &str) -> io::Result<CachedFile> {
        let pin = self.pin(name)?;
        let path = self.layout.files.join(name);
        if read_and_touch(&path).is_none_or(|present| present != bytes) {
            self.write(&path, &[bytes])?;
        }
        self.mark_host(name, host);
        Ok(self.stored(name, pin))
    }

    pub fn store_short_lived(self: &Arc<Self>, name: &str, bytes: &[u8]) -> io::Result<CachedFile> {
        let file = self.persistently(bytes.len() as u64, || {
            let file = self.lease.short_lived(&self.layout, name);
            File::create_new(&file.0)?.write_all(bytes)?;
            Ok(file)
        })?;
        Ok(CachedFile::new(name, file.0.clone(), (file, self.clone())))
    }

    pub fn remove_short_lived(&self) {
        // What stays is swept away by the next process.
        let _ = self.lease.remove_short_lived(&self.layout);
    }

    /// Makes an entry of a file, by a second link to it if the file system allows.
    pub fn keep(self: &Arc<Self>, file: &CachedFile) -> io::Result<CachedFile> {
        let pin = self.pin(file.name())?;
        let path = self.layout.files.join(file.name());
        if path != file.path() {
            if fs::hard_link(file.path(), &path).is_err() {
                return self.store(file.name(), &fs::read(file.path())?, "");
            }
            self.mark_host(file.name(), "");
            self.note_growth(path.metadata()?.len());
        }
        Ok(self.stored(file.name(), pin))
    }

    pub fn reopen(self: &Arc<Self>, name: &str) -> Option<CachedFile> {
        if !layout::is_entry_name(name) {
            return None;
        }
        let pin = self.pin(name).ok()?;
        let hash = blake3::hash(&read_and_touch(&self.layout.files.join(name))?);
        name.starts_with(hash.to_hex().as_str())
            .then(|| self.stored(name, pin))
    }

    pub fn put(&self, key: &str, host: &str, value: &[u8]) -> io::Result<()> {
        let name = layout::record_name(key);
        let path = self.layout.records.join(&name);
        // A value that cannot stay would push everything else out on its way.
        let outcome = if value.len() as u64 > self.target_bytes() {
            Err(io::Error::other("it is larger than the cache"))
        } else {
            self.write(&path, &[value, checksum(&name, value).as_bytes()])
        };
        match outcome {
            Ok(()) => self.mark_host(&name, host),
            // The earlier value must not be taken for this one.
            Err(_) => drop(fs::remove_file(path)),
        }
        outcome
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let name = layout::record_name(key);
        let mut value = read_and_touch(&self.layout.records.join(&name))?;
        let expected = value.split_off(value.len().checked_sub(blake3::OUT_LEN)?);
        (checksum(&name, &value) == expected[..]).then_some(value)
    }

    /// Makes the files that this process holds in `other` reachable here by their bare names.
    pub fn link_files_pinned_in(&mut self, other: &Self) -> io::Result<()> {
        for name in other.lease.pinned_names()? {
            self.link_pins.push(self.pin(&name)?);
            let original = other.layout.files.join(&name);
            std::os::unix::fs::symlink(original, self.layout.files.join(name))?;
        }
        Ok(())
    }

    /// Tries once more if the disk is full or the folder has been deleted.
    fn persistently<T>(
        &self,
        bytes: u64,
        mut attempt: impl FnMut() -> io::Result<T>,
    ) -> io::Result<T> {
        making_room(&self.layout, bytes, &mut attempt).or_else(|error| match error.kind() {
            ErrorKind::NotFound => self.lease.restore(&self.layout).and_then(|()| attempt()),
            _ => Err(error),
        })
    }

    fn pin(&self, name: &str) -> io::Result<Pin> {
        self.persistently(0, || self.lease.pin(&self.layout, name))
    }

    fn stored(self: &Arc<Self>, name: &str, pin: Pin) -> CachedFile {
        CachedFile::new(name, self.layout.files.join(name), (pin, self.clone()))
    }

    fn mark_host(&self, name: &str, host: &str) {
        // Without its marker an entry is only missed by a clearing of that one host.
        let _ = File::create_new(self.layout.host_marker(name, host));
    }

    fn write(&self, path: &Path, pieces: &[&[u8]]) -> io::Result<()> {
        let bytes = pieces.iter().map(|piece| piece.len() as u64).sum();
        self.persistently(bytes, || {
            let partial = self.lease.partial_path();
            write_new(&partial, pieces)
                .and_then(|()| fs::rename(&partial, path))
                .inspect_err(|_| drop(fs::remove_file(&partial)))
        })?;
        self.note_growth(bytes);
        Ok(())
    }

    fn note_growth(&self, bytes: u64) {
        let renewed = self.limit_bytes / MEASURE_EVERY;
        let spend = |left: u64| Some(left.checked_sub(bytes).unwrap_or(renewed));
        let (Ok(before) | Err(before)) = self.allowance.fetch_update(Relaxed, Relaxed, spend);
        if before < bytes {
            self.shrink();
        }
    }

    /// Below the limit by what may be written unmeasured.
    fn target_bytes(&self) -> u64 {
        self.limit_bytes - self.limit_bytes / MEASURE_EVERY
    }

    fn shrink(&self) {
        match removal::shrink_to(&self.layout, self.target_bytes()) {
            Ok(fits) => self.is_overfull.store(!fits, Relaxed),
            Err(error) => tracing::debug!("cannot evict from the cache: {error}"),
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Our pins are gone now, so what they kept over the limit can go.
        if *self.is_overfull.get_mut() {
            self.shrink();
        }
    }
}

/// Tries once more after evicting, if the disk is full.
pub(super) fn making_room<T>(
    layout: &CacheLayout,
    bytes: u64,
    mut attempt: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    attempt().or_else(|error| match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
            if removal::evict(layout, bytes + SPARE_ROOM_BYTES).is_ok() =>
        {
            attempt()
        }
        _ => Err(error),
    })
}

fn write_new(path: &Path, pieces: &[&[u8]]) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    pieces.iter().try_for_each(|piece| file.write_all(piece))?;
    touch(&file);
    Ok(())
}

fn read_and_touch(path: &Path) -> Option<Vec<u8>> {
    // Opening anything else could block, or lead out of the cache.
    if !fs::symlink_metadata(path).ok()?.is_file() {
        return None;
    }
    let mut file = File::open(path).ok()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;
    touch(&file);
    Some(bytes)
}

/// The time of modification is the time of last use, since access times are often switched off.
fn touch(file: &File) {
    let _ = file.set_modified(SystemTime::now());
}

fn checksum(name: &str, value: &[u8]) -> blake3::Hash {
    blake3::Hasher::new()
        .update(name.as_bytes())
        .update(value)
        .finalize()
}
