//! How a session leaves one world for the next, and what it does when that fails.

use anyhow::{Error, Result};

use super::{
    LiveSession,
    journey::{Journey, PlaceLookup},
    muted::MutedPeople,
    summary,
    walking::Walking,
};
use crate::{
    app::{
        active_world::ActiveWorld,
        catch_up::CatchUp,
        location::Location,
        navigator::FailedJourney,
        portals::Portals,
        sink::FrameSink,
        source::WantedServers,
        travel::{Attempt, TravelCause, TravelRequest},
    },
    base::{clock::Micros, text::printable},
};

impl LiveSession {
    pub(super) fn depart(&mut self, request: TravelRequest) {
        let loaded = self.location.world().filter(|world| world.is_complete());
        let here = loaded.map(|world| TravelRequest {
            arrival: Some(self.player.visitor().feet),
            cause: TravelCause::Return,
            ..world.request().clone()
        });
        self.navigator.depart(request.clone(), here);
        self.look_up(Attempt::new(request));
    }

    fn look_up(&mut self, attempt: Attempt) {
        let name = match self.demo.as_ref() == Some(attempt.address()) {
            true => "the demo".into(),
            false => printable(attempt.address().name()),
        };
        let wanted = WantedServers::for_showing(&self.config, self.audio.mix());
        self.journey = Journey::LookingUp(PlaceLookup::start(
            name,
            attempt,
            self.config.clone(),
            self.cache.clone(),
            wanted,
        ));
    }

    pub(super) async fn advance_journey(&mut self, now: Micros) -> Result<()> {
        match &mut self.journey {
            Journey::None => {}
            Journey::LookingUp(lookup) => match lookup.poll() {
                None => {}
                Some(Ok((attempt, source))) => {
                    let name = lookup.name().into();
                    self.vacate().await;
                    self.location =
                        Location::joining(name, attempt.reached(), source, self.cache.clone());
                    self.journey = Journey::Loading(attempt.into(), CatchUp::of_load());
                }
                Some(Err(error)) => {
                    let is_intact = self.location.world().is_some_and(ActiveWorld::is_complete);
                    self.give_up(error, is_intact, now).await?;
                }
            },
            Journey::Loading(_, catch_up) => {
                if let Some(world) = self.location.world_mut()
                    && catch_up.poll(world.progress(now), now)
                {
                    world.complete(&mut self.metrics, now);
                    let welcome = summary::welcome(world);
                    self.arrive(welcome, now);
                }
            }
        }
        Ok(())
    }

    fn arrive(&mut self, welcome: String, now: Micros) {
        self.journey = Journey::None;
        let Some(request) = self.navigator.arrive() else {
            return;
        };
        let notices = self.ui.notices();
        if request.cause != TravelCause::Return {
            notices.set_notice(String::new());
        }
        // One who has been brought back is told why.
        let greeting = if notices.notice().is_empty() {
            welcome
        } else {
            notices.notice().into()
        };
        notices.announce(greeting, now);
        if self.demo.as_ref() != Some(&request.address) {
            self.tasks.note_visit(request.address.to_string());
        }
    }

    /// The world that the visitor is in or is joining has failed.
    pub(super) async fn world_failed(&mut self, error: Error, now: Micros) -> Result<()> {
        match std::mem::take(&mut self.journey) {
            Journey::None => self.give_up(error, false, now).await?,
            Journey::Loading(mut attempt, _) => match self
                .ui
                .listen_during(attempt.recover(error, &self.config))
                .await
            {
                Ok(()) => {
                    self.vacate().await;
                    self.look_up(*attempt);
                }
                Err(error) => self.give_up(error, false, now).await?,
            },
            looking_up @ Journey::LookingUp(_) => {
                tracing::warn!("{}", printable(&format!("{error:#}")));
                self.vacate().await;
                self.journey = looking_up;
            }
        }
        Ok(())
    }

    /// Ends the journey. The error ends the program too if there is neither a world nor a panel to go on with.
    async fn give_up(&mut self, error: Error, is_world_intact: bool, now: Micros) -> Result<()> {
        self.journey = Journey::None;
        let FailedJourney {
            portal_to,
            fallback,
        } = self.navigator.fail(is_world_intact);
        let is_stranded = !is_world_intact && fallback.is_none();
        if is_stranded && !self.ui.has_panel_been_open() {
            return Err(error);
        }
        let message = match portal_to {
            Some(place) => format!("The portal to {place} failed: {error:#}"),
            None => format!("{error:#}"),
        };
        tracing::warn!("{}", printable(&message));
        self.ui.notices().show_error(&message, now);
        if is_stranded {
            self.ui.open_panel();
        }
        if !is_world_intact {
            self.vacate().await;
        }
        if let Some(request) = fallback {
            self.depart(request);
        }
        Ok(())
    }

    async fn vacate(&mut self) {
        self.ui.listen_during(self.location.leave()).await;
        self.sink.clear();
        self.ui.forget_world();
        self.navigator.forget_world();
        self.audio.forget_world();
        self.profile.forget_world();
        self.player.stand_up();
        self.walking = Walking::default();
        self.portals = Portals::default();
        self.muted = MutedPeople::default();
    }
}
