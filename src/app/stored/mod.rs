//! The small JSON files that outlive a run. Each has its own version and migrations.

mod saver;
mod state_file;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use self::state_file::Migration;
pub use self::{saver::Saver, state_file::StateFile};
use crate::{
    base::preferences::Preferences, directory::account::Account, overte::address::Address,
};

/// Where these files are, which no script or page may read.
pub fn private_folders() -> Vec<PathBuf> {
    let files = [Places::path(), Settings::path()].into_iter();
    files
        .filter_map(|file| Some(file.ok()?.parent()?.into()))
        .collect()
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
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
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub web_pages: bool,
    /// What the place's scripts have stored.
    pub script_settings: serde_json::Map<String, Json>,
}

/// What the user's own scripts have stored.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UserScriptSettings {
    pub settings: serde_json::Map<String, Json>,
}

/// The user writes the settings; Planetfall only reads them.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub directory: Option<String>,
    pub stun_server: Option<String>,
    pub cache_size: Option<String>,
    pub no_sky: bool,
    pub no_gloss: bool,
    pub pixels_per_degree: Option<f32>,
    pub no_audio: bool,
    pub name: Option<String>,
    pub avatar: Option<String>,
    pub scripts: Vec<String>,
    #[serde(flatten)]
    pub others: serde_json::Map<String, Json>,
}

impl StateFile for LastAddress {
    const NAME: &str = "last-address.json";
    const MIGRATIONS: &[Migration] = &[];
}

impl StateFile for Places {
    const NAME: &str = "places.json";
    const MIGRATIONS: &[Migration] = &[];
}

impl StateFile for Domains {
    const NAME: &str = "domains.json";
    const MIGRATIONS: &[Migration] = &[];
}

impl StateFile for UserScriptSettings {
    const NAME: &str = "script-settings.json";
    const MIGRATIONS: &[Migration] = &[];
}

impl StateFile for Preferences {
    const NAME: &str = "preferences.json";
    const MIGRATIONS: &[Migration] = &[];
}

impl StateFile for Account {
    const NAME: &str = "account.json";
    const MIGRATIONS: &[Migration] = &[];
}

impl StateFile for Settings {
    const NAME: &str = "settings.json";
    const MIGRATIONS: &[Migration] = &[];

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
