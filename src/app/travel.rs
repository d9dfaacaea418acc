//! Getting to one place: its redirects, and a second try once the account has been mended.

use std::sync::Arc;

use anyhow::{Error, Result};

use super::{
    config::Config,
    source::{self, Found, WantedServers},
    stored::StateFile,
};
use crate::{
    assets::{cache::Cache, fetch::Trust},
    base::{pose::Pose, text::printable},
    overte::{
        address::{Address, Place, format_viewpoint, parse_viewpoint},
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
    /// How many more times a place may send the visitor straight on, with no yes.
    pub hops_left: u8,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TravelCause {
    User,
    Portal,
    /// A place that a portal led to has sent the visitor on, so it is no part of the way back.
    Redirect,
    /// A script's link to a spot in its own world.
    Script,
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
            hops_left: 0,
        }
    }

    /// A viewpoint in a world file's address becomes the arrival, so that all spots in the file share its cached copy.
    pub fn to_spot(address: Address) -> Self {
        match parse_viewpoint(&address.path)
            .filter(|_| matches!(address.place, Place::WorldFile(_)))
        {
            Some(feet) => Self {
                arrival: Some(feet),
                ..Self::to(address.at(""))
            },
            None => Self::to(address),
        }
    }

    /// The path that this names, if it needs no journey from the place `here`.
    pub fn path_within(&self, here: &Address) -> Option<String> {
        let needs_opening = self.arrival.is_none()
            && self.address.path == "/"
            && match self.address.place {
                // Only the directory knows where a place's name arrives.
                Place::Listed(_) => true,
                // Typing a file's name again reads it again.
                Place::WorldFile(_) => self.cause == TravelCause::User,
                Place::Domain { .. } => false,
            };
        let path = || {
            self.arrival
                .map_or_else(|| self.address.path.clone(), format_viewpoint)
        };
        (self.address.is_same_place(here) && !needs_opening).then(path)
    }

    /// Where a link in the place that this request led to goes.
    pub fn follow(&self, link: &str) -> anyhow::Result<Self> {
        Ok(Self {
            address: self.address.follow(link)?,
            origin: self.origin,
            arrival: None,
            cause: TravelCause::Portal,
            hops_left: 0,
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

    pub async fn find(
        &mut self,
        config: &Config,
        cache: &Arc<Cache>,
        wanted: WantedServers,
    ) -> Result<Found> {
        let found = source::find(
            &self.request.address,
            self.request.origin,
            config,
            cache,
            wanted,
        )
        .await;
        let found = found.map_err(|error| self.explain(error))?;
        self.earned = found.trust;
        Ok(found)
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
                hops_left: self.request.hops_left,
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
