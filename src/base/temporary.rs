//! Folders and processes that do not outlast Planetfall, however it ends.

use std::{
    fs::Permissions,
    io::Write,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
};

use anyhow::{Context, Result};

/// The browser makes a Unix socket in its folder, and a socket's whole path must fit in 108 bytes.
const LONGEST_PARENT: usize = 30;

/// Takes the numbers of process groups until its input ends, which the kernel sees to even after SIGKILL.
/// A process that is dying may still write a file, so the folder is removed twice.
const CLEANER: &str = r#"
trap '' HUP INT TERM
while read -r group; do groups="$groups -$group"; done
[ -z "$groups" ] || { kill -s KILL -- $groups; rm -rf -- "$1"; sleep 1; }
rm -rf -- "$1"
"#;

/// A folder that only this user can open. A shell waits beside us to delete it.
pub struct TemporaryFolder {
    path: PathBuf,
    /// The cleaner, and then the processes that it is to kill.
    processes: Vec<Child>,
}

impl TemporaryFolder {
    pub fn new(prefix: &str) -> Result<Self> {
        let mut parent = std::env::temp_dir();
        if parent.as_os_str().len() > LONGEST_PARENT || !parent.is_absolute() {
            parent = "/tmp".into();
        }
        Self::inside(&parent, prefix)
    }

    pub fn inside(parent: &Path, prefix: &str) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix(prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .with_context(|| format!("cannot make a folder in {}", parent.display()))?;
        let cleaner = Command::new("/bin/sh")
            .args(["-c", CLEANER, "planetfall-cleaner"])
            .arg(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("cannot start /bin/sh")?;
        Ok(Self {
            path: folder.keep(),
            processes: vec![cleaner],
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The process and all that it starts are killed before the folder is deleted.
    pub fn spawn(&mut self, command: &mut Command) -> Result<&mut Child> {
        let child = command.process_group(0).spawn()?;
        let (line, place) = (format!("{}\n", child.id()), self.processes.len());
        self.processes.push(child);
        if let Some(cleaner) = &mut self.processes[0].stdin {
            cleaner.write_all(line.as_bytes())?;
        }
        Ok(&mut self.processes[place])
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        let mut processes = std::mem::take(&mut self.processes);
        drop(processes[0].stdin.take());
        // The cleaner is waited for first, so that the numbers that it kills cannot have been given to others.
        thread::spawn(move || {
            for mut process in processes {
                let _ = process.wait();
            }
        });
    }
}
