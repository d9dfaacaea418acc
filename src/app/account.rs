//! Logging in and out, for the command line and the panel alike.

use std::io::ErrorKind;

use anyhow::{Context, Result, ensure};

use super::{config::Config, stored::StateFile};
use crate::{
    assets::fetch::{self, Trust},
    base::text::printable,
    directory::{Directory, account::Account},
};

/// The directory service, but only one that a password may be sent to.
pub fn directory(config: &Config) -> Result<Directory> {
    let url = &config.directory_url;
    let is_nearby = url.host_str() == Some("localhost")
        || fetch::literal_address(url).is_some_and(|ip| Trust::of_address(ip) != Trust::Public);
    ensure!(
        url.scheme() == "https" || is_nearby,
        "{url} is not https, so the password would cross the internet in the clear"
    );
    config.directory().context("cannot log in")
}

/// Gives what to tell the user.
pub async fn log_in(directory: Directory, name: String, password: String) -> Result<String> {
    let account = directory
        .log_in(name.trim(), &password)
        .await
        .context("cannot log in")?;
    account.write()?;
    Ok(format!("Logged in as {}", printable(&account.username)))
}

pub fn log_out() -> Result<&'static str> {
    let path = Account::path()?;
    match std::fs::remove_file(&path) {
        Ok(()) => Ok("Logged out"),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok("Nobody was logged in"),
        Err(error) => Err(error).with_context(|| format!("cannot remove {}", path.display())),
    }
}
