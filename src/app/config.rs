//! What the command line, the environment and the settings have chosen.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use url::Url;

use super::stored::StateFile;
use crate::{
    assets::cache::Cache,
    base::{preferences::Preferences, typed_url},
    directory::{Directory, account::Account},
    overte::address::Address,
};

/// Between a flat window and a recent headset. No compositor says what its display has.
const USUAL_PIXELS_PER_DEGREE: f32 = 18.0;

#[derive(Clone)]
pub struct Config {
    pub cache_dir: PathBuf,
    pub cache_size: ByteSize,
    pub directory_url: Url,
    pub stun_server: String,
    pub offline: bool,
    /// URL prefixes that are read from folders.
    pub map: Vec<(String, PathBuf)>,
    /// How long to stay after loading has finished.
    pub after: Option<Duration>,
    pub timeout: Duration,
    pub no_scripts: bool,
    /// The user's own, from the command line.
    pub scripts: Vec<Url>,
    /// Those that the settings add for a live visit.
    pub usual_scripts: Vec<Url>,
    /// Web pages are shown in every place.
    pub web: bool,
    pub no_audio: bool,
    pub no_sky: bool,
    pub no_gloss: bool,
    /// Of the display, in the middle of the view.
    pub pixels_per_degree: f32,
    pub display_name: Option<String>,
    pub avatar: Option<Url>,
    pub chat: bool,
    pub tabletop: bool,
    pub panel: bool,
    pub raw_motion: bool,
    pub report: Option<PathBuf>,
    pub building: Building,
    pub preferences: Preferences,
}

/// What a visit does about the files of its worlds.
#[derive(Clone, Default)]
pub struct Building {
    /// A world on disk is read again when it, or a file that it names, is saved.
    pub follows_files: bool,
    /// The place where the tools are out on arrival. If it is a file, edits are saved in it.
    pub edited: Option<Address>,
}

impl Building {
    pub fn edits(&self, address: &Address) -> bool {
        self.edited
            .as_ref()
            .is_some_and(|edited| edited.is_same_place(address))
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            cache_dir: dirs::cache_dir()
                .unwrap_or_else(std::env::temp_dir)
                .join("planetfall"),
            cache_size: ByteSize::gb(1),
            directory_url: crate::directory::DEFAULT_URL
                .parse()
                .expect("the default is a URL"),
            stun_server: crate::overte::stun::DEFAULT_SERVER.into(),
            offline: false,
            map: Vec::new(),
            after: None,
            timeout: Duration::from_secs(15),
            no_scripts: false,
            scripts: Vec::new(),
            usual_scripts: Vec::new(),
            web: false,
            no_audio: false,
            no_sky: false,
            no_gloss: false,
            pixels_per_degree: USUAL_PIXELS_PER_DEGREE,
            display_name: None,
            avatar: None,
            chat: false,
            tabletop: false,
            panel: false,
            raw_motion: false,
            report: None,
            building: Building::default(),
            preferences: Preferences::default(),
        }
    }
}

impl Config {
    pub fn directory(&self) -> Result<Directory> {
        ensure!(
            !self.offline,
            "that needs the directory, and --offline allows no HTTP request"
        );
        Directory::new(self.directory_url.clone(), self.timeout)
    }

    /// The stored account, if it is with the directory in use.
    pub fn account(&self) -> Option<Account> {
        Account::read_or_warn().filter(|account| account.belongs_to(&self.directory_url))
    }

    pub fn open_cache(&self) -> Result<Arc<Cache>> {
        Cache::open(&self.cache_dir, self.cache_size.as_u64())
    }
}

pub fn avatar_url(text: &str) -> Result<Url, String> {
    typed_url::parse(text)
        // A bare `me.fst` is a file, and no host.
        .filter(|url| url.path() != "/")
        .filter(|url| matches!(url.scheme(), "http" | "https" | "atp"))
        .ok_or_else(|| {
            "expected an https:, http: or atp: URL, since others must be able to fetch it".into()
        })
}
