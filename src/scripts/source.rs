//! Where a script's text comes from, and which files it may read.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result, ensure};
use url::Url;
use uuid::Uuid;

use super::{Setup, calls::Context, quota::Rate};
use crate::{
    assets::{Assets, fetch::Trust, file::File},
    base::{file::is_open_within, text},
};

const MAX_SOURCE_BYTES: usize = 8 << 20;
/// How long one script may keep the others waiting for its files, in all.
const READ_TIMEOUT: Duration = Duration::from_secs(20);

/// What a script may fetch.
#[derive(Clone)]
pub struct ScriptOrigin {
    pub assets: Arc<Assets>,
    /// The folder on this computer whose files it may read.
    pub folder: Option<Url>,
}

/// The user's own scripts fetch apart from any world, each with the trust that its address has earned.
#[derive(Clone)]
pub struct UserAssets {
    pub disk: Arc<Assets>,
    pub private_network: Arc<Assets>,
    pub public: Arc<Assets>,
}

impl UserAssets {
    /// `through` are the assets of whoever has named the script.
    pub async fn fetch_script(
        &self,
        url: &Url,
        through: &Assets,
    ) -> Result<(String, ScriptOrigin)> {
        let (file, trust) = through.fetcher().get_latest(url).await?;
        let assets = match trust {
            Trust::Disk => &self.disk,
            Trust::PrivateNetwork => &self.private_network,
            Trust::Public => &self.public,
        };
        let origin = ScriptOrigin {
            assets: assets.clone(),
            folder: url.join(".").ok().filter(|_| trust == Trust::Disk),
        };
        Ok((text_of(&file)?, origin))
    }
}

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
    text_of(&file)
}

fn text_of(file: &File) -> Result<String> {
    ensure!(
        file.bytes.len() <= MAX_SOURCE_BYTES,
        "it is larger than {} MB",
        MAX_SOURCE_BYTES >> 20
    );
    Ok(text::decode(&file.bytes)?.replace('\0', ""))
}

impl Setup {
    /// What a script reads it could send on, so of this computer's files it gets only those of its own folder.
    pub(super) fn check_local(&self, url: &Url, origin: &ScriptOrigin) -> Result<()> {
        if url.scheme() != "file" || url.path().starts_with("/~/") {
            return Ok(());
        }
        let real = |url: &Url| url.to_file_path().ok()?.canonicalize().ok();
        let folder = origin.folder.as_ref().and_then(real);
        let folder = folder.context("only a script on this computer may read its files")?;
        let path = real(url).context("there is no such file")?;
        ensure!(
            is_open_within(&path, &folder, &self.private_folders),
            "a script may read only the files in its world's or app's folder that are not hidden"
        );
        Ok(())
    }
}

impl Context {
    pub fn read(&mut self, script: Uuid, address: &str) -> Option<String> {
        let quota = self.quota(script);
        let time_limit = READ_TIMEOUT.saturating_sub(quota.waited);
        let began = Instant::now();
        let origin = quota
            .spend(Rate::Downloads)
            .then(|| quota.origin.clone())??;
        self.files
            .entry(script)
            .or_default()
            .extend(Url::parse(address));
        let read = || {
            let url = Url::parse(address).context("it is not a complete URL")?;
            self.setup.check_local(&url, &origin)?;
            let fetching = async {
                tokio::time::timeout(time_limit, fetch(&origin.assets, &url, false)).await
            };
            self.runtime
                .block_on(fetching)
                .context("it is taking too long")?
        };
        let outcome = read();
        self.quota(script).waited += began.elapsed();
        match (&outcome, address.strip_prefix("file:///~/")) {
            (Err(_), Some(library)) => {
                self.note(script, "missing", format!("Overte's own {library}"))
            }
            (Err(error), None) => self.note(
                script,
                "error",
                format!("an error: cannot load {address}: {error:#}"),
            ),
            _ => {}
        }
        outcome.ok()
    }

    pub fn fall_back(&mut self, script: Uuid, address: &str, cause: &str) -> Option<String> {
        let url = Url::parse(address).ok()?;
        let origin = self.quota(script).origin.clone()?;
        self.runtime
            .block_on(origin.assets.fall_back(&url, cause))?;
        self.read(script, address)
    }

    /// Nothing if the script may not have that file, or asks for too many.
    pub fn asset_url(&mut self, script: Uuid, address: String) -> Option<(Url, Arc<Assets>)> {
        let url = Url::parse(&address).ok()?;
        let quota = self.quota(script);
        let is_allowed = quota.asset_urls.contains(&address)
            || quota.spend(Rate::Downloads) && quota.asset_urls.insert(address);
        let origin = quota.origin.clone().filter(|_| is_allowed)?;
        self.setup.check_local(&url, &origin).ok()?;
        // Only the world knows its asset server.
        let assets = match url.scheme() {
            "atp" => self.setup.assets.clone(),
            _ => origin.assets,
        };
        Some((url, assets))
    }
}
