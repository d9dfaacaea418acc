//! The cache, the directory and the account that the options choose.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use url::Url;

use super::stored::Stored;
use crate::{
    assets::cache::Cache,
    cli::Options,
    directory::{self, Directory, account::Account},
};

pub fn cache_dir(options: &Options) -> PathBuf {
    let default = || {
        dirs::cache_dir()
            .unwrap_or_else(std::env::temp_dir)
            .join("planetfall")
    };
    options.cache_dir.clone().unwrap_or_else(default)
}

pub fn cache_size(options: &Options) -> ByteSize {
    options.cache_size.unwrap_or(ByteSize::gb(1))
}

pub fn directory_url(options: &Options) -> Result<Url> {
    Ok(options
        .directory
        .clone()
        .unwrap_or(directory::DEFAULT_URL.parse()?))
}

pub fn directory(options: &Options) -> Result<Directory> {
    ensure!(
        !options.offline,
        "that needs the directory, and --offline allows no HTTP request"
    );
    Directory::new(directory_url(options)?, options.timeout)
}

/// The stored account, if it is with the directory in use.
pub fn account(options: &Options) -> Option<Account> {
    let directory = directory_url(options).ok()?;
    Account::read_or_warn().filter(|account| account.belongs_to(&directory))
}

pub fn open_cache(options: &Options) -> Result<Arc<Cache>> {
    Cache::open(&cache_dir(options), cache_size(options).as_u64())
}
