//! The built-in domain's asset server: fixed files, and a folder that is looked at for each request.

use std::{
    collections::{HashMap, VecDeque},
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::{
    base::{file_stamp::FileStamp, text::printable},
    overte::atp::{
        library::AssetLibrary,
        packets::{
            AssetHash, AssetReply, AssetRequest, MAPPING_FAILED, MAX_UPLOAD_BYTES, TOO_LARGE,
        },
    },
};

/// Links may lead in a circle.
const MAX_FOLDER_DEPTH: usize = 32;
/// Uploads that have no path yet.
const MAX_UNNAMED: usize = 8;

#[derive(Default)]
pub struct DomainAssets {
    library: AssetLibrary,
    folder: Option<PathBuf>,
    /// Of the folder's files, as the library has them.
    stamps: HashMap<String, FileStamp>,
    unnamed: VecDeque<(AssetHash, Arc<Vec<u8>>)>,
}

impl From<AssetLibrary> for DomainAssets {
    fn from(library: AssetLibrary) -> Self {
        Self {
            library,
            ..Self::default()
        }
    }
}

impl DomainAssets {
    /// Reads all of it now, since a file may be asked for by its hash alone.
    pub fn add_folder(&mut self, folder: &Path) -> Result<()> {
        self.folder = Some(folder.into());
        self.read_folder(folder, "")
    }

    fn read_folder(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = format!("{prefix}/{}", entry.file_name().to_string_lossy());
            match entry.path() {
                path if !path.is_dir() => self.read_file(&name, &path)?,
                path if name.matches('/').count() < MAX_FOLDER_DEPTH => {
                    self.read_folder(&path, &name)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Does nothing if the file is as it was.
    fn read_file(&mut self, name: &str, path: &Path) -> Result<()> {
        let stamp = FileStamp::of(path);
        if stamp.as_ref() != self.stamps.get(name) {
            let content = stamp.map(|_| fs::read(path)).transpose();
            self.library
                .set(name, content.with_context(|| path.display().to_string())?);
            self.stamps.remove(name);
            self.stamps.extend(stamp.map(|stamp| (name.into(), stamp)));
        }
        Ok(())
    }

    /// Nothing for a name that is not plainly inside the folder.
    fn path_of(&self, name: &str) -> Option<PathBuf> {
        let relative = name.strip_prefix('/')?;
        let is_plain = relative
            .split('/')
            .all(|part| !["", ".", ".."].contains(&part));
        Some(self.folder.as_ref().filter(|_| is_plain)?.join(relative))
    }

    pub fn answer(&mut self, request: &AssetRequest, may_upload: bool) -> AssetReply {
        let warn = |error: anyhow::Error| tracing::warn!("{}", printable(&format!("{error:#}")));
        match request {
            AssetRequest::Mapping { path } => {
                let name = AssetLibrary::path_in(path);
                if let Some(path) = self.path_of(&name) {
                    self.read_file(&name, &path).unwrap_or_else(warn);
                }
            }
            AssetRequest::Upload { content } if may_upload => {
                if content.len() > MAX_UPLOAD_BYTES {
                    return AssetReply::Error(TOO_LARGE);
                }
                let hash = Sha256::digest(&**content).into();
                self.unnamed.push_front((hash, content.clone()));
                self.unnamed.truncate(MAX_UNNAMED);
                return AssetReply::Uploaded(hash);
            }
            AssetRequest::SetMapping { path, hash } if may_upload => {
                let kept = self
                    .keep(path, hash)
                    .with_context(|| format!("a visitor's upload to {path} is refused"));
                return kept
                    .map_err(warn)
                    .map_or(AssetReply::Error(MAPPING_FAILED), |()| {
                        AssetReply::MappingSet
                    });
            }
            _ => {}
        }
        self.library.answer(request)
    }

    /// A visitor may add files, but replace none, and write no hidden one.
    fn keep(&mut self, name: &str, hash: &AssetHash) -> Result<()> {
        let path = self
            .path_of(name)
            .filter(|_| !name.contains("/."))
            .context("that is no plain path")?;
        let upload = self.unnamed.iter().find(|(known, _)| known == hash);
        let (_, content) = upload.context("its content has not come")?;
        if let Ok(existing) = fs::read(&path) {
            ensure!(existing == **content, "another file has that name");
            return Ok(());
        }
        let folder = path.parent().context("that is no plain path")?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        file.write_all(content)?;
        file.persist_noclobber(&path)?;
        self.read_file(name, &path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::overte::atp::packets::{NOT_ALLOWED, NOT_FOUND};

    fn content(assets: &mut DomainAssets, path: &str) -> AssetReply {
        match assets.answer(&AssetRequest::Mapping { path: path.into() }, false) {
            AssetReply::Mapping { hash, .. } => assets.answer(
                &AssetRequest::Bytes {
                    hash,
                    from: 0,
                    to: 0,
                },
                false,
            ),
            other => other,
        }
    }

    #[test]
    fn the_folder_is_served_as_it_is_now_and_takes_only_new_plain_names() {
        let outer = tempfile::tempdir().unwrap();
        let folder = outer.path().join("assets");
        fs::create_dir(&folder).unwrap();
        fs::write(outer.path().join("beside"), "private").unwrap();
        let mut assets = DomainAssets::default();
        assets.add_folder(&folder).unwrap();
        for text in ["one", "three"] {
            fs::write(folder.join("a b"), text).unwrap();
            assert_eq!(
                content(&mut assets, "/a%20b?v=2"),
                AssetReply::Bytes(text.into())
            );
        }
        assert_eq!(
            content(&mut assets, "/%2E%2E/beside"),
            AssetReply::Error(NOT_FOUND)
        );

        let upload = AssetRequest::Upload {
            content: b"new".to_vec().into(),
        };
        assert_eq!(
            assets.answer(&upload, false),
            AssetReply::Error(NOT_ALLOWED)
        );
        let AssetReply::Uploaded(hash) = assets.answer(&upload, true) else {
            panic!()
        };
        let mut name = |path: &str| {
            assets.answer(
                &AssetRequest::SetMapping {
                    path: path.into(),
                    hash,
                },
                true,
            )
        };
        for refused in ["/a b", "/../out", "/.hidden/file", "relative"] {
            assert_eq!(name(refused), AssetReply::Error(MAPPING_FAILED));
        }
        assert_eq!(name("/sub/new"), AssetReply::MappingSet);
        assert_eq!(fs::read(folder.join("sub/new")).unwrap(), b"new");

        fs::remove_file(folder.join("a b")).unwrap();
        assert_eq!(content(&mut assets, "/a%20b"), AssetReply::Error(NOT_FOUND));
    }
}
