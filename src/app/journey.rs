//! From place to place: arriving, staying, and what to do when a place cannot be reached.

use std::time::Instant;

use anyhow::{Error, Result};

use super::{
    output,
    replica::ConnectionState,
    source::{self, WantedServers},
    travel::{self, Cause, Diversion, TravelRequest},
    venue::Venue,
    visit::{Diverted, Visit},
};
use crate::{
    audio::Mix,
    base::{clock, text::printable},
    overte::{address::Address, domain::packets::NodeType},
    stardust::CallError,
};

const MAX_REDIRECTS: usize = 3;

impl Visit<'_> {
    /// Returns once the whole world is on show.
    pub async fn load(&mut self, address: &Address) -> Result<()> {
        self.check_report()?;
        self.go(TravelRequest::to(address.clone())).await
    }

    /// Stays for `--after`, or if that is not given and the visit is live, until interrupted.
    pub async fn stay(&mut self) -> Result<()> {
        if self.config.after.is_none() && self.cockpit.is_none() {
            return Ok(());
        }
        let began = *self.staying_since.get_or_insert_with(Instant::now);
        while self.config.after.is_none_or(|stay| began.elapsed() < stay) {
            self.frame().await?;
        }
        self.catch_up().await
    }

    /// A live visit, with all its travels. A trip that fails leaves the visitor where they were.
    pub async fn roam(&mut self, address: &Address) -> Result<()> {
        self.check_report()?;
        let (mut next, mut left) = (Some(TravelRequest::to(address.clone())), None);
        loop {
            let trip = next.take();
            left = self.way_back().or(left);
            let outcome = match &trip {
                Some(trip) => self.go(trip.clone()).await,
                None => self.stay().await,
            };
            let Some(cockpit) = &mut self.cockpit else {
                return outcome;
            };
            match (outcome, trip) {
                (Ok(()), None) => return Ok(()),
                (Ok(()), Some(trip)) => cockpit.arrived(&trip, left.take()),
                (Err(error), _) if error.is::<Diverted>() => match cockpit.diversion.take() {
                    Some(Diversion::Go(trip)) => next = Some(trip),
                    _ => return Ok(()),
                },
                (Err(error), trip) => {
                    let is_intact = trip.is_some() && self.venue.complete_at.is_some();
                    next = left.take().filter(|_| trip.is_some() && !is_intact);
                    if is_fatal(&error) || !is_intact && next.is_none() && !cockpit.is_in_use() {
                        return Err(error);
                    }
                    let mishap =
                        printable(&match trip.filter(|trip| trip.cause == Cause::Portal) {
                            Some(trip) => {
                                format!("The portal to {} failed: {error:#}", trip.address.name())
                            }
                            None => format!("{error:#}"),
                        });
                    tracing::warn!("{mishap}");
                    cockpit.tell_of(mishap, !is_intact && next.is_none());
                    if !is_intact {
                        self.vacate().await;
                    }
                }
            }
        }
    }

    fn check_report(&self) -> Result<()> {
        self.config.report.as_deref().map_or(Ok(()), output::check)
    }

    fn way_back(&self) -> Option<TravelRequest> {
        let here = self
            .venue
            .trip
            .clone()
            .filter(|_| self.venue.complete_at.is_some())?;
        Some(TravelRequest {
            arrival: self.visitor().map(|visitor| visitor.feet),
            cause: Cause::Return,
            ..here
        })
    }

    /// Follows redirects, and tries once more if the account can be mended.
    async fn go(&mut self, mut trip: TravelRequest) -> Result<()> {
        let (mut refusals, mut mended) = (Vec::new(), false);
        loop {
            let Err(error) = self.enter(&trip).await else {
                return Ok(());
            };
            if let Some(link) = travel::redirect(&error).filter(|_| refusals.len() < MAX_REDIRECTS)
            {
                tracing::warn!(
                    "{} is full, and sends its visitors to {}",
                    printable(trip.address.name()),
                    printable(link)
                );
                trip = TravelRequest {
                    origin: self.venue.trust(),
                    cause: trip.cause,
                    ..trip.follow(link)?
                };
                refusals.push(error.to_string());
            } else if std::mem::replace(&mut mended, true)
                || !travel::mend_account(&error, self.config).await
            {
                return Err(refusals.into_iter().take(1).fold(error, Error::context));
            }
        }
    }

    fn company(&self) -> WantedServers {
        let mix = self.cockpit.as_ref().and_then(|cockpit| cockpit.mix());
        let servers = [
            (NodeType::AVATAR_MIXER, self.stage.is_some()),
            (NodeType::MESSAGES_MIXER, self.stage.is_some()),
            (
                NodeType::SCRIPT_SERVER,
                self.stage.is_some() && !self.config.no_scripts,
            ),
            (NodeType::AUDIO_MIXER, mix.is_some()),
        ];
        WantedServers {
            servers: servers
                .into_iter()
                .filter_map(|(server, is_wanted)| is_wanted.then_some(server))
                .collect(),
            audio_sink: mix.map(Mix::audio_sink),
        }
    }

    /// The old world stays until the new one has been found.
    async fn enter(&mut self, trip: &TravelRequest) -> Result<()> {
        let (cache, config, company) = (self.cache()?, self.config, self.company());
        let name = match &self.cockpit {
            Some(cockpit) if cockpit.is_demo(&trip.address) => "the demo".into(),
            _ => printable(trip.address.name()),
        };
        self.sought = Some(name.clone());
        let mut opening = std::pin::pin!(source::open(
            &trip.address,
            trip.origin,
            config,
            &cache,
            company
        ));
        let source = loop {
            tokio::select! {
                source = &mut opening => break source,
                frame = self.frame() => if let Err(error) = frame { break Err(error) },
            }
        };
        self.sought = None;
        let source = source?;
        self.vacate().await;
        self.venue = Venue::new(trip, name, source, cache.clone(), config, self.wants_scene);

        while self.venue.session.link != ConnectionState::Loaded
            || self.venue.session.spawn.is_none()
        {
            self.frame().await?;
        }
        while !self.venue.scripting.has_settled(clock::now()) {
            self.frame().await?;
        }
        self.catch_up().await?;
        self.note_completion();
        if self.stage.is_some() {
            let (cache, address) = (cache.clone(), trip.address.to_string());
            tokio::task::spawn_blocking(move || cache.put(&address, "", b"shown"));
        }
        Ok(())
    }

    async fn vacate(&mut self) {
        std::mem::take(&mut self.venue).leave().await;
        self.stage.iter_mut().for_each(|stage| stage.clear());
        self.cockpit
            .iter_mut()
            .for_each(|cockpit| cockpit.forget_world());
    }
}

/// With no compositor there is no panel to say it in.
fn is_fatal(error: &Error) -> bool {
    error.is::<CallError>()
}
