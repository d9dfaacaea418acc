//! Files that the user asked for.

use std::{fs, io::Write, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result, ensure};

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

/// Whatever happens, an earlier file is either whole or replaced by a whole one.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_as(path, bytes, 0o666)
}

/// With these permissions, less the umask.
pub fn write_as(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let replace = || {
        // A pipe, a device or a link is written through.
        if fs::symlink_metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return fs::write(path, bytes);
        }
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(mode))
            .tempfile_in(folder_of(path))?;
        file.write_all(bytes)?;
        // What is stored must outlive a power cut too.
        if mode == 0o600 {
            file.as_file().sync_all()?;
        }
        Ok(file.persist(path).map(drop)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
