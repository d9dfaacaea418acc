//! Keeps a run with the built-in compositor away from any real Stardust session.

use anyhow::{Context, Result};
use tempfile::TempDir;

pub const INSTANCE: &str = "stardust-0";
/// A Unix socket's whole path must fit in 108 bytes.
const LONGEST_TEMPORARY_PATH: usize = 50;

/// Points the Stardust libraries, which look only at the environment, at a private folder.
/// No other thread may be running.
pub fn isolate() -> Result<TempDir> {
    let mut parent = std::env::temp_dir();
    if parent.as_os_str().len() > LONGEST_TEMPORARY_PATH || !parent.is_absolute() {
        parent = "/tmp".into();
    }
    let folder = tempfile::Builder::new()
        .prefix("planetfall-")
        .tempdir_in(parent)
        .context("cannot make a temporary folder")?;
    // SAFETY: callers run this before starting a runtime, or after shutting one down.
    unsafe {
        std::env::set_var("XDG_RUNTIME_DIR", folder.path());
        std::env::set_var("STARDUST_INSTANCE", INSTANCE);
    }
    Ok(folder)
}
