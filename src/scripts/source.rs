//! Where a script's text comes from, and which files it may read.

use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use url::Url;

use super::Setup;
use crate::{assets::Assets, base::text};

const MAX_SOURCE_BYTES: usize = 8 << 20;

pub enum ScriptSource {
    Inline(String),
    At(Url),
}

impl ScriptSource {
    /// `world` is what a relative URL is relative to.
    pub fn of(property: &str, world: Option<&Url>) -> Result<Self> {
        let property = property.trim();
        if let Some(code) = property.strip_prefix("javascript:") {
            return Ok(Self::Inline(code.into()));
        }
        let is_code = String::from_iter(property.split_whitespace()).contains("(function(");
        match Url::parse(property) {
            Ok(url) => Ok(Self::At(url)),
            Err(_) if is_code => Ok(Self::Inline(property.into())),
            Err(_) => world
                .and_then(|world| world.join(property).ok())
                .map(Self::At)
                .context("it is neither a URL nor a function"),
        }
    }
}

pub async fn fetch(assets: &Assets, url: &Url, is_reload: bool) -> Result<String> {
    let file = match is_reload {
        true => assets.latest_file(url).await?,
        false => assets.file(url, f32::MAX).await?,
    };
    ensure!(
        file.bytes.len() <= MAX_SOURCE_BYTES,
        "it is larger than {} MB",
        MAX_SOURCE_BYTES >> 20
    );
    Ok(text::decode(&file.bytes)?.replace('\0', ""))
}

impl Setup {
    /// What a script reads it could send on, so of this computer's files it gets only its own world's.
    pub(super) fn check_local(&self, url: &Url, is_from_disk: bool) -> Result<()> {
        if url.scheme() != "file" || url.path().starts_with("/~/") {
            return Ok(());
        }
        let real = |url: &Url| url.to_file_path().ok()?.canonicalize().ok();
        let folder = match &self.world_url {
            Some(world) if is_from_disk => world.join(".").ok().and_then(|folder| real(&folder)),
            _ => None,
        };
        let folder = folder.context("only a script on this computer may read its files")?;
        let path = real(url).context("there is no such file")?;
        let is_hidden = |part: Component<'_>| part.as_os_str().as_encoded_bytes().starts_with(b".");
        let is_private = |private: &Path| {
            private
                .canonicalize()
                .is_ok_and(|private| path.starts_with(private))
        };
        ensure!(
            path.strip_prefix(folder)
                .is_ok_and(|rest| !rest.components().any(is_hidden))
                && !self
                    .private_folders
                    .iter()
                    .any(|private| is_private(private)),
            "a script may read only the files in its world's folder that are not hidden"
        );
        Ok(())
    }
}
