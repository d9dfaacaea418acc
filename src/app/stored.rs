//! The small JSON files that outlive a run. Each has a version.

use std::{collections::BTreeMap, fs, io, path::PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value as Json;

use super::output;
use crate::{base::text, directory::account::Account, overte::address::Address};

const FORMAT_VERSION: u64 = 1;

pub trait StateFile: DeserializeOwned {
    const NAME: &str;

    fn folder() -> Option<PathBuf> {
        dirs::state_dir()
    }

    fn path() -> Result<PathBuf> {
        Ok(Self::folder()
            .context("there is no home folder")?
            .join("planetfall")
            .join(Self::NAME))
    }

    /// Nothing if there is no such file.
    fn read() -> Result<Option<Self>> {
        let Ok(path) = Self::path() else {
            return Ok(None);
        };
        let parse = || {
            let bytes = match fs::read(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                other => other?,
            };
            let text = text::decode(&bytes)?;
            let version = serde_json::from_str::<Json>(&text)?["version"]
                .as_u64()
                .unwrap_or(FORMAT_VERSION);
            ensure!(
                version <= FORMAT_VERSION,
                "it is of version {version}, from a later Planetfall"
            );
            Ok(Some(serde_json::from_str(&text)?))
        };
        parse().with_context(|| format!("cannot read {}", path.display()))
    }

    /// A file that cannot be read costs a warning.
    fn read_or_warn() -> Option<Self> {
        Self::read()
            .inspect_err(|error| tracing::warn!("{error:#}"))
            .ok()?
    }

    /// Only its owner can read it.
    fn write(&self) -> Result<()>
    where
        Self: Serialize,
    {
        let (path, mut json) = (Self::path()?, serde_json::to_value(self)?);
        json["version"] = FORMAT_VERSION.into();
        path.parent().map(fs::create_dir_all).transpose()?;
        output::write_as(&path, &serde_json::to_vec(&json)?, 0o600)
    }

    /// One process at a time. A file that cannot be read is left as it is.
    fn update(change: impl FnOnce(&mut Self)) -> Result<Self>
    where
        Self: Serialize + Default,
    {
        let path = Self::path()?;
        let lock = || {
            let folder = path.parent().unwrap_or(&path);
            let folder = fs::create_dir_all(folder).and_then(|()| fs::File::open(folder))?;
            folder.lock().map(|()| folder)
        };
        let _lock = lock().with_context(|| format!("cannot write {}", path.display()))?;
        let mut stored = Self::read()?.unwrap_or_default();
        change(&mut stored);
        stored.write().map(|()| stored)
    }
}

/// So that `planetfall` by itself goes back there.
#[derive(Serialize, Deserialize)]
pub struct LastAddress {
    pub address: String,
}

/// Addresses, newest first.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Places {
    pub bookmarks: Vec<String>,
    pub recent: Vec<String>,
}

/// By the address of each domain or world file.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Domains {
    pub domains: BTreeMap<String, DomainChoices>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DomainChoices {
    pub no_scripts: bool,
    /// What its scripts have stored.
    pub script_settings: serde_json::Map<String, Json>,
}

/// The user writes these; Planetfall only reads them.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub directory: Option<String>,
    pub stun_server: Option<String>,
    pub cache_size: Option<String>,
    pub no_sky: bool,
    pub no_audio: bool,
    pub name: Option<String>,
    pub avatar: Option<String>,
    #[serde(flatten)]
    pub others: serde_json::Map<String, Json>,
}

impl StateFile for LastAddress {
    const NAME: &str = "last-address.json";
}

impl StateFile for Places {
    const NAME: &str = "places.json";
}

impl StateFile for Domains {
    const NAME: &str = "domains.json";
}

impl StateFile for Account {
    const NAME: &str = "account.json";
}

impl StateFile for Settings {
    const NAME: &str = "settings.json";

    fn folder() -> Option<PathBuf> {
        dirs::config_dir()
    }
}

impl LastAddress {
    pub fn recall() -> Option<Address> {
        Address::parse(&Self::read_or_warn()?.address)
            .inspect_err(|error| tracing::warn!("cannot go back to the last address: {error:#}"))
            .ok()
    }
}
