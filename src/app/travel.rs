//! Getting to one place: its redirects, and a second try once the account has been mended.

use std::sync::Arc;

use anyhow::{Error, Result};

use super::{
    config::Config,
    source::{self, Source, WantedServers},
    stored::StateFile,
};
use crate::{
    assets::{cache::Cache, fetch::Trust},
    base::{pose::Pose, text::printable},
    overte::{
        address::Address,
        domain::{packets::Denial, refusal::Refusal},
    },
};

const MAX_REDIRECTS: usize = 3;

#[derive(Clone)]
pub struct TravelRequest {
    pub address: Address,
    /// The trust of whoever gave the address. The user's own is `Trust::Disk`.
    pub origin: Trust,
    /// Where to stand in place of the spawn point.
    pub arrival: Option<Pose>,
    pub cause: TravelCause,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TravelCause {
    User,
    Portal,
    /// Going back adds nothing to the way back.
    Return,
}

impl TravelRequest {
    pub fn to(address: Address) -> Self {
        Self {
            address,
            origin: Trust::Disk,
            arrival: None,
            cause: TravelCause::User,
        }
    }

    /// Where a link in the place that this request led to goes.
    pub fn follow(&self, link: &str) -> anyhow::Result<Self> {
        Ok(Self {
            address: self.address.follow(link)?,
            origin: self.origin,
            arrival: None,
            cause: TravelCause::Portal,
        })
    }
}

pub struct Attempt {
    request: TravelRequest,
    /// Why the first place sent us on, and how many have.
    first_refusal: Option<String>,
    redirects: usize,
    has_mended_account: bool,
    /// The trust that the place last opened has earned, which is all that its redirect gets.
    earned: Trust,
}

impl Attempt {
    pub fn new(request: TravelRequest) -> Self {
        Self {
            earned: request.origin,
            request,
            first_refusal: None,
            redirects: 0,
            has_mended_account: false,
        }
    }

    pub fn address(&self) -> &Address {
        &self.request.address
    }

    /// The request that has led to the place last opened, with the trust that this has earned.
    pub fn reached(&self) -> TravelRequest {
        TravelRequest {
            origin: self.earned,
            ..self.request.clone()
        }
    }

    pub async fn open(
        &mut self,
        config: &Config,
        cache: &Arc<Cache>,
        wanted: WantedServers,
    ) -> Result<Source> {
        let source = source::open(
            &self.request.address,
            self.request.origin,
            config,
            cache,
            wanted,
        )
        .await;
        let source = source.map_err(|error| self.explain(error))?;
        self.earned = source.trust;
        Ok(source)
    }

    /// Takes the failure of the place that was opened. `Ok` if there is more to try, by opening again.
    pub async fn recover(&mut self, error: Error, config: &Config) -> Result<()> {
        tracing::info!(
            "{} failed: {}",
            printable(self.address().name()),
            printable(&format!("{error:#}"))
        );
        if self.redirects < MAX_REDIRECTS
            && let Some(link) = redirect(&error)
        {
            tracing::warn!(
                "{} is full, and sends its visitors to {}",
                printable(self.address().name()),
                printable(link)
            );
            self.request = TravelRequest {
                cause: self.request.cause,
                ..self.reached().follow(link)?
            };
            self.redirects += 1;
            self.first_refusal.get_or_insert_with(|| error.to_string());
            return Ok(());
        }
        if !std::mem::replace(&mut self.has_mended_account, true)
            && mend_account(&error, config).await
        {
            return Ok(());
        }
        Err(self.explain(error))
    }

    fn explain(&self, error: Error) -> Error {
        match self.first_refusal.clone() {
            Some(refusal) => error.context(refusal),
            None => error,
        }
    }
}

fn denial(error: &Error) -> Option<&Denial> {
    match error.downcast_ref()? {
        Refusal::Denied(denial) => Some(denial),
        _ => None,
    }
}

/// Where a full domain sends its visitors.
fn redirect(error: &Error) -> Option<&str> {
    denial(error)
        .filter(|denial| denial.code == Denial::FULL && !denial.extra.trim().is_empty())
        .map(|denial| &*denial.extra)
}

/// True if the domain refused the account, and the directory has taken its key anew.
async fn mend_account(error: &Error, config: &Config) -> bool {
    if !denial(error).is_some_and(Denial::is_about_account) {
        return false;
    }
    let Some(mut account) = config.account() else {
        return false;
    };
    let mend = async {
        let restored = config.directory()?.restore_key(&mut account).await;
        // The tokens may be new even if the key was not taken.
        account.write().and(restored)
    };
    mend.await
        .inspect_err(|error| tracing::warn!("cannot renew the login: {error:#}"))
        .is_ok()
}
