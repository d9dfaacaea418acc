//! Files that the user asked for.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::{fd::AsRawFd, unix::fs::PermissionsExt},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use rustix::{
    fs::{AtFlags, CWD, Mode, OFlags, RenameFlags, linkat, renameat_with},
    io::Errno,
};
use tempfile::TempPath;

use super::source::local_path;
use crate::overte::address::Address;

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// The system writes the content to disk when it likes.
    Buffered,
    /// The content is on disk before it replaces the earlier file, so a power cut leaves one or the other.
    Synced,
}

/// Fails before any long work if the file plainly cannot be written.
pub fn check(path: &Path) -> Result<()> {
    ensure!(
        !path.is_dir(),
        "cannot write {}: it is a folder",
        path.display()
    );
    ensure!(
        folder_of(path).is_dir(),
        "cannot write {}: its folder does not exist",
        path.display()
    );
    Ok(())
}

/// As `check`, for what is made from a world. That must not take the place of the world's own file.
pub fn check_for(world: &Address, path: &Path) -> Result<()> {
    let source = world
        .world_url()
        .and_then(|url| local_path(url)?.canonicalize().ok());
    ensure!(
        source.is_none() || source != path.canonicalize().ok(),
        "cannot write {}: it is the world itself",
        path.display()
    );
    check(path)
}

/// Whatever happens, an earlier file is either whole or replaced by a whole one.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_as(path, bytes, 0o666, Durability::Buffered)
}

/// With these permissions, less the umask.
pub fn write_as(path: &Path, bytes: &[u8], mode: u32, durability: Durability) -> Result<()> {
    let replace = || {
        let path = &fs::canonicalize(path).unwrap_or_else(|_| path.into());
        // A pipe, a device or a link to nothing is written through.
        if fs::symlink_metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return fs::write(path, bytes);
        }
        Ok(written_beside(path, bytes, mode, durability)?.persist(path)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// Replaces a file that holds `expected`, or is gone. False, with the file as it was, if another program has changed it.
pub fn replace_unless_changed(path: &Path, bytes: &[u8], expected: &[u8]) -> Result<bool> {
    let replace = || {
        let Ok(path) = fs::canonicalize(path) else {
            return Ok(written_beside(path, bytes, 0o666, Durability::Synced)?
                .persist_noclobber(path)
                .is_ok());
        };
        let permissions = fs::metadata(&path)?.permissions();
        ensure!(!permissions.readonly(), "it is read-only");
        let new = written_beside(&path, bytes, 0o600, Durability::Synced)?;
        fs::set_permissions(&new, permissions)?;
        if fs::read(&path)? != expected {
            return Ok(false);
        }
        let exchange = || renameat_with(CWD, &*new, CWD, &path, RenameFlags::EXCHANGE);
        match exchange() {
            // Not every file system can.
            Err(Errno::INVAL | Errno::NOSYS) => return Ok(new.persist(&path).map(|()| true)?),
            exchanged => exchanged?,
        }
        // The other program may have saved since we looked.
        let is_unchanged = fs::read(&new)? == expected;
        if !is_unchanged {
            exchange()?;
        }
        Ok(is_unchanged)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// A whole temporary file in the folder of `path`.
fn written_beside(
    path: &Path,
    bytes: &[u8],
    mode: u32,
    durability: Durability,
) -> io::Result<TempPath> {
    let fill = |mut file: &File| {
        file.write_all(bytes)?;
        match durability {
            Durability::Synced => file.sync_all(),
            Durability::Buffered => Ok(()),
        }
    };
    let folder = folder_of(path);
    // A file with no name goes with its process, however that ends.
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    if let Ok(file) = rustix::fs::open(folder, flags, Mode::from_raw_mode(mode)).map(File::from) {
        fill(&file)?;
        let open_file = format!("/proc/self/fd/{}", file.as_raw_fd());
        let link = |name: &Path| Ok(linkat(CWD, &open_file, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
        if let Ok(named) = tempfile::Builder::new().make_in(folder, link) {
            return Ok(named.into_temp_path());
        }
    }
    // Not every file system has such files.
    let file = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(mode))
        .tempfile_in(folder)?;
    fill(file.as_file())?;
    Ok(file.into_temp_path())
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{MetadataExt, symlink};

    use super::*;

    #[test]
    fn a_link_stays_and_its_file_is_replaced_whole() {
        let folder = tempfile::tempdir().unwrap();
        let [link, file] = ["link", "file"].map(|name| folder.path().join(name));
        fs::write(&file, "old").unwrap();
        symlink(&file, &link).unwrap();
        write_as(&link, b"new", 0o600, Durability::Synced).unwrap();
        assert!(link.is_symlink());
        assert_eq!(
            (
                fs::read(&file).unwrap(),
                file.metadata().unwrap().mode() & 0o777
            ),
            (b"new".to_vec(), 0o600)
        );
    }
}
