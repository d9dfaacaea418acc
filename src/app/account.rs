//! Logging in, staying so and logging out, for the command line and the panel alike.

use std::{io::ErrorKind, time::Duration};

use anyhow::{Context, Result, ensure};
use tokio::sync::Mutex;
use url::Url;

use super::{config::Config, stored::StateFile};
use crate::{
    assets::fetch::{self, Trust},
    base::text::printable,
    directory::{Directory, NotLoggedIn, account::Account},
};

/// Joining and logging out wait for the directory no longer than this.
const ERRAND_TIMEOUT: Duration = Duration::from_secs(4);

/// Held while the stored token is replaced or removed.
static CHANGING: Mutex<()> = Mutex::const_new(());

/// The directory service, but only one that a password may be sent to.
pub fn directory(config: &Config) -> Result<Directory> {
    let url = &config.directory_url;
    let is_nearby = |url: &Url| {
        url.host_str() == Some("localhost")
            || fetch::literal_address(url).is_some_and(|ip| Trust::of_address(ip) != Trust::Public)
    };
    ensure!(
        url.scheme() == "https"
            || is_nearby(url) && fetch::proxy_for(url).as_ref().is_none_or(is_nearby),
        "{url} is not https, so the password would cross the internet in the clear"
    );
    Account::read().context(
        "cannot log in; move the stored account away, or delete it with `planetfall logout`",
    )?;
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

/// The stored account, with a new token if one is due. If the directory gives none, the old one serves on.
pub async fn renewed(config: &Config) -> Option<Account> {
    let _changing = CHANGING.lock().await;
    let account = config.account()?;
    if config.offline || !account.is_due_for_renewal() {
        return Some(account);
    }
    match renew(account.clone(), config).await {
        Ok(()) => {}
        Err(error) if error.is::<NotLoggedIn>() => tracing::warn!("{error:#}"),
        Err(error) => tracing::info!("cannot renew the login now: {error:#}"),
    }
    config.account()
}

async fn renew(mut account: Account, config: &Config) -> Result<()> {
    let directory = Directory::new(
        config.directory_url.clone(),
        ERRAND_TIMEOUT.min(config.timeout),
    )?;
    let old_token = account.access_token.clone();
    directory.renew(&mut account).await?;
    // Another process may have logged out or renewed meanwhile.
    let unwanted = match config.account() {
        Some(stored) if stored.access_token == old_token => account.write().map(|()| old_token)?,
        _ => account.access_token,
    };
    directory.revoke(&unwanted).await
}

/// Gives what to tell the user. The account leaves this computer even if its token cannot be revoked.
pub async fn log_out(is_offline: bool) -> Result<&'static str> {
    let _changing = CHANGING.lock().await;
    let account = Account::read().unwrap_or_default();
    let path = Account::path()?;
    match std::fs::remove_file(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok("Nobody was logged in"),
        removed => removed.with_context(|| format!("cannot remove {}", path.display()))?,
    }
    let revoke = async |account: Account| {
        ensure!(!is_offline, "--offline allows no HTTP request");
        Directory::new(account.directory.parse()?, ERRAND_TIMEOUT)?
            .revoke(&account.access_token)
            .await
    };
    if let Some(account) = account
        && let Err(error) = revoke(account).await
    {
        tracing::warn!("the token was not revoked, and is valid until it lapses: {error:#}");
    }
    Ok("Logged out")
}
