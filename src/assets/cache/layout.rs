//! Where things are on disk, and which names are ours.

use std::{
    fs::{self, DirBuilder, DirEntry, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

const VERSIONED_FOLDER: &str = "planetfall-v1";
const HASH_DIGITS: usize = 64;
const HOST_DIGITS: usize = 16;
pub const LEASE_DIGITS: usize = 32;
const LONGEST_EXTENSION: usize = 16;

pub struct CacheLayout {
    pub root: PathBuf,
    /// `<hash of content>.<extension>`, for the compositor. Short-lived files are here too, because a model must lie
    /// beside its textures.
    pub files: PathBuf,
    /// `<hash of key>.record`: a value and then its checksum.
    pub records: PathBuf,
    /// An empty `<entry name>.<host tag>` for each host that a file or record came from.
    pub hosts: PathBuf,
    /// A folder for each running process.
    pub leases: PathBuf,
}

impl CacheLayout {
    pub fn under(dir: &Path) -> Self {
        let root = dir.join(VERSIONED_FOLDER);
        Self {
            files: root.join("files"),
            records: root.join("records"),
            hosts: root.join("hosts"),
            leases: root.join("leases"),
            root,
        }
    }

    pub fn create(&self) -> io::Result<()> {
        for folder in [
            &self.root,
            &self.files,
            &self.records,
            &self.hosts,
            &self.leases,
        ] {
            // What is cached tells where the user has been.
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)?;
            if !is_real_folder(folder) {
                let link = folder.display();
                return Err(io::Error::other(format!("{link} is a symbolic link")));
            }
        }
        Ok(())
    }

    /// While the result lives, nothing is removed.
    pub fn lock_for_pinning(&self) -> io::Result<File> {
        let root = File::open(&self.root)?;
        root.lock_shared()?;
        Ok(root)
    }

    /// While the result lives, nothing is pinned and no lease begins.
    pub fn lock_for_removal(&self) -> io::Result<File> {
        let root = File::open(&self.root)?;
        root.lock()?;
        Ok(root)
    }

    pub fn host_marker(&self, entry_name: &str, host: &str) -> PathBuf {
        let hash = blake3::hash(bare_host(host).as_bytes()).to_hex();
        self.hosts
            .join(format!("{entry_name}.{}", &hash[..HOST_DIGITS]))
    }
}

/// One spelling for a host, without its port.
fn bare_host(host: &str) -> String {
    let parse = |host: &str| url::Url::parse(&format!("http://{host}/")).ok();
    let url = parse(host).or_else(|| parse(&format!("[{host}]")));
    let name = url.as_ref().and_then(url::Url::host_str).unwrap_or(host);
    name.trim_end_matches('.').to_lowercase()
}

pub fn record_name(key: &str) -> String {
    format!("{}.record", blake3::hash(key.as_bytes()))
}

pub fn is_entry_name(name: &str) -> bool {
    name.split_once('.').is_some_and(|(hash, extension)| {
        is_hex(hash, HASH_DIGITS)
            && (1..=LONGEST_EXTENSION).contains(&extension.len())
            && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

/// No entry has such a name, so a short-lived file is not counted, evicted or cleared.
pub fn short_lived_name(entry_name: &str, lease: &str, serial: u64) -> String {
    format!("{lease}-{serial}-{entry_name}")
}

/// The lease that a short-lived file belongs to.
pub fn owning_lease(name: &str) -> Option<&str> {
    let (lease, rest) = name.split_once('-')?;
    let (_serial, entry_name) = rest.split_once('-')?;
    (is_hex(lease, LEASE_DIGITS) && is_entry_name(entry_name)).then_some(lease)
}

/// The entry that a host marker is about.
pub fn marked_entry(marker: &str) -> Option<&str> {
    let (name, tag) = marker.rsplit_once('.')?;
    (is_entry_name(name) && is_hex(tag, HOST_DIGITS)).then_some(name)
}

pub fn is_hex(text: &str, digits: usize) -> bool {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.len() == digits && text.bytes().all(is_digit)
}

pub fn is_real_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir())
}

/// What a folder holds, by name. A missing folder or a link to one holds nothing.
pub fn children(folder: &Path) -> io::Result<Vec<(String, DirEntry)>> {
    let mut children = Vec::new();
    if is_real_folder(folder) {
        for child in fs::read_dir(folder)? {
            let child = child?;
            if let Ok(name) = child.file_name().into_string() {
                children.push((name, child));
            }
        }
    }
    Ok(children)
}

pub fn regular_files(folder: &Path) -> io::Result<Vec<(String, DirEntry)>> {
    let mut files = children(folder)?;
    files.retain(|(_, file)| file.file_type().is_ok_and(|kind| kind.is_file()));
    Ok(files)
}
