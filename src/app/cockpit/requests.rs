//! Does what the user asks in the panel.

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use uuid::Uuid;

use super::Cockpit;
use crate::{
    app::{
        account, chat,
        config::Config,
        stored::{LastAddress, Places, StateFile},
        travel::{Cause, Diversion, TravelRequest},
        venue::Venue,
    },
    assets::cache,
    base::text::printable,
    directory::places::Listing,
    entity::feed::DomainCommand,
    overte::address::{Address, Place},
    stardust::{
        panel::{Destination, PanelRequest, PersonRow},
        presenter::Presenter,
    },
};

const RECENT_PLACES: usize = 12;
const WAY_BACK: usize = 32;
const CHAT_LINES: usize = 16;

/// What work that was done off the frame comes to.
pub enum Done {
    Listed(Vec<Listing>),
    Saved(Places),
    Said(String),
    LoggedInOrOut(String),
}

impl Cockpit {
    /// Its address does not last, so it is not remembered.
    pub fn is_demo(&self, address: &Address) -> bool {
        self.demo == Some(address.to_string())
    }

    pub fn arrived(&mut self, trip: &TravelRequest, left: Option<TravelRequest>) {
        if trip.cause != Cause::Return {
            self.way_back.extend(left);
            self.way_back
                .drain(..self.way_back.len().saturating_sub(WAY_BACK));
            self.notice.clear();
        } else {
            self.way_back.pop_if(|last| last.address == trip.address);
        }
        self.has_arrived = true;
        let address = trip.address.to_string();
        if !self.is_demo(&trip.address) {
            self.errands.spawn_blocking(move || {
                LastAddress {
                    address: address.clone(),
                }
                .write()
                .context("cannot remember this address")?;
                let note = |places: &mut Places| {
                    places.recent.retain(|recent| *recent != address);
                    places.recent.insert(0, address);
                    places.recent.truncate(RECENT_PLACES);
                };
                Places::update(note)
                    .map(Done::Saved)
                    .context("cannot remember this address")
            });
        }
    }

    /// True if anything came of it.
    pub(super) fn answer_requests(
        &mut self,
        stage: &mut Presenter,
        venue: &mut Venue,
        config: &Config,
    ) -> bool {
        let mut outcomes = Vec::new();
        for request in std::mem::take(&mut self.panel.requests) {
            outcomes.push(self.answer(request, stage, venue, config));
        }
        while let Some(done) = self.errands.try_join_next() {
            outcomes.push(
                done.map_err(anyhow::Error::from)
                    .flatten()
                    .map(|done| self.take(done, config)),
            );
        }
        outcomes.extend(self.voice.failure().map(Err));
        if std::mem::take(&mut venue.was_told_to_mute) && self.voice.is_recording() == Some(true) {
            self.voice.mute();
            outcomes.push(Err(anyhow::anyhow!(
                "The domain has turned your microphone off"
            )));
        }
        if std::mem::take(&mut self.has_arrived) {
            self.welcome(venue);
        }
        for line in std::mem::take(&mut venue.unread) {
            self.console.print(&line);
            self.announce(line.clone());
            self.chat.push_back(line);
            self.chat
                .drain(..self.chat.len().saturating_sub(CHAT_LINES));
        }
        for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
            tracing::warn!("{}", printable(&format!("{error:#}")));
            // The deeper causes are in the words of libraries.
            let causes = Vec::from_iter(error.chain().take(2).map(ToString::to_string));
            self.tell_of(causes.join(": "), false);
        }
        !outcomes.is_empty()
    }

    fn welcome(&mut self, venue: &Venue) {
        let place = venue.name();
        self.announce(
            match venue
                .assets
                .as_ref()
                .map_or(0, |assets| assets.stats().failed.len())
            {
                _ if !self.notice.is_empty() => self.notice.clone(),
                0 => format!("Welcome to {place}"),
                failed => format!("Welcome to {place}. {failed} of its assets could not be loaded"),
            },
        );
    }

    fn take(&mut self, done: Done, config: &Config) {
        match done {
            Done::Listed(places) => {
                let destination = |Listing { name, people, .. }| Destination {
                    title: format!("{name} ({people})"),
                    address: Address {
                        place: Place::Listed(name),
                        path: "/".into(),
                    }
                    .to_string(),
                };
                self.busy_places = places.into_iter().map(destination).collect();
            }
            Done::Saved(places) => self.places = places,
            Done::Said(notice) => self.notice = notice,
            Done::LoggedInOrOut(notice) => {
                (self.notice, self.account) =
                    (notice, config.account().map(|account| account.username))
            }
        }
    }

    fn answer(
        &mut self,
        request: PanelRequest,
        stage: &mut Presenter,
        venue: &mut Venue,
        config: &Config,
    ) -> Result<()> {
        match request {
            PanelRequest::Go(address) => self.set_out(TravelRequest::to(Address::parse(&address)?)),
            PanelRequest::Back => self.go_back(),
            PanelRequest::Answer(is_accepted) => match self.question.take().filter(|_| is_accepted)
            {
                Some(Some(trip)) => self.set_out(trip),
                Some(None) => self.go_back(),
                None => self.has_refused = true,
            },
            PanelRequest::Leave => self.diversion = Some(Diversion::Leave),
            PanelRequest::Bookmark => self.bookmark(venue)?,
            PanelRequest::ListPlaces if config.offline => {}
            PanelRequest::ListPlaces => {
                let directory = config.directory()?;
                self.errands.spawn(async move {
                    directory
                        .places(None)
                        .await
                        .map(Done::Listed)
                        .context("cannot list the busy places")
                });
            }
            PanelRequest::Respawn => self.step_in(
                stage,
                venue,
                venue
                    .session
                    .spawn
                    .context("There is no world to go to the start of")?,
            ),
            PanelRequest::Turn(steps) => self.turn(stage, steps),
            PanelRequest::Tabletop => self.wants_tabletop ^= true,
            PanelRequest::Scripts => {
                ensure!(
                    !config.no_scripts,
                    "Planetfall was started with --no-scripts"
                );
                venue.scripting.switch();
            }
            PanelRequest::ClearCache => {
                let folder = config.cache_dir.clone();
                let clear = move || {
                    Ok(Done::Said(format!(
                        "Freed {}",
                        ByteSize(cache::clear(&folder, None, None)?.bytes)
                            .display()
                            .si()
                    )))
                };
                self.errands.spawn_blocking(clear);
            }
            PanelRequest::LogIn { name, password } => {
                let logging_in = account::log_in(account::directory(config)?, name, password);
                self.errands
                    .spawn(async { logging_in.await.map(Done::LoggedInOrOut) });
                self.notice = "Logging in".into();
            }
            PanelRequest::LogOut => {
                self.take(Done::LoggedInOrOut(account::log_out()?.into()), config)
            }
            PanelRequest::Microphone => self.voice.switch(venue.session.commands.clone())?,
            PanelRequest::Say(text) => {
                let own = venue
                    .session
                    .admission
                    .context("Nobody can read it, since this is no domain")?;
                let place = self.visitor(stage).unwrap_or_default().hips();
                venue.session.order(DomainCommand::Send(chat::compose(
                    &text,
                    &venue.presence.name,
                    own.id,
                    place,
                )));
            }
            PanelRequest::Mute(id) => self.shun(venue, id, |person| {
                person.is_muted ^= true;
                DomainCommand::SetGain(id, if person.is_muted { 0.0 } else { 1.0 })
            }),
            PanelRequest::Ignore(id) => self.shun(venue, id, |person| {
                person.is_ignored ^= true;
                DomainCommand::Ignore(id, person.is_ignored)
            }),
        }
        Ok(())
    }

    pub(super) fn set_out(&mut self, trip: TravelRequest) {
        self.notice.clear();
        self.diversion = Some(Diversion::Go(trip));
    }

    pub(super) fn go_back(&mut self) {
        self.way_back
            .last()
            .cloned()
            .into_iter()
            .for_each(|trip| self.set_out(trip));
    }

    fn bookmark(&mut self, venue: &Venue) -> Result<()> {
        let address = venue
            .trip
            .as_ref()
            .filter(|trip| !self.is_demo(&trip.address))
            .map(|trip| trip.address.to_string());
        let address = address.context("This place has no lasting address")?;
        let switch = |places: &mut Places| match places
            .bookmarks
            .iter()
            .position(|bookmark| *bookmark == address)
        {
            Some(index) => _ = places.bookmarks.remove(index),
            None => places.bookmarks.insert(0, address),
        };
        self.errands.spawn_blocking(move || {
            Places::update(switch)
                .map(Done::Saved)
                .context("cannot save the bookmark")
        });
        Ok(())
    }

    fn shun(
        &mut self,
        venue: &Venue,
        id: Uuid,
        switch: impl FnOnce(&mut PersonRow) -> DomainCommand,
    ) {
        let Some(mut person) = self
            .neighbours(venue)
            .into_iter()
            .find(|person| person.id == id)
        else {
            return;
        };
        venue.session.order(switch(&mut person));
        self.shunned.retain(|shunned| shunned.id != id);
        self.shunned
            .extend((person.is_muted || person.is_ignored).then_some(person));
    }
}
