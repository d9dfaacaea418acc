//! How a session leaves one world for the next, and what it does when that fails.

use std::net::SocketAddrV4;

use anyhow::{Error, Result, anyhow};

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
        build::Builder,
        catch_up::CatchUp,
        location::Location,
        navigator::FailedJourney,
        portals::Portals,
        sink::FrameSink,
        source::{Found, WantedServers},
        travel::{Attempt, TravelCause, TravelRequest},
    },
    base::{
        clock::{self, Micros},
        pose::Pose,
        text::printable,
    },
    overte::address::{Address, format_viewpoint},
    scripts::ScriptEvent,
};

impl LiveSession {
    pub(super) fn depart(&mut self, request: TravelRequest) {
        let world = self.location.world();
        if let Some(path) = world.and_then(|world| request.path_within(&world.request().address)) {
            return self.move_within(path, request);
        }
        let here = self
            .way_back(&request)
            .filter(|_| request.cause != TravelCause::Redirect);
        self.navigator.depart(request.clone(), here);
        self.look_up(Attempt::new(request));
    }

    fn way_back(&self, request: &TravelRequest) -> Option<TravelRequest> {
        let world = self.location.world().filter(|world| world.is_complete())?;
        let feet = self.player.visitor().feet;
        Some(TravelRequest {
            arrival: Some(if request.cause == TravelCause::Portal {
                self.portals.outside(feet)
            } else {
                feet
            }),
            cause: TravelCause::Return,
            hops_left: 0,
            ..world.request().clone()
        })
    }

    fn move_within(&mut self, path: String, request: TravelRequest) {
        let here = self.way_back(&request);
        if let Some(world) = self.location.world_mut() {
            world.find_path(&path);
            self.navigator.begin_local_move(path, request, here);
        }
    }

    /// Takes the answer that a move within the world has waited for.
    pub(super) fn reach_path(&mut self, path: &str, feet: Option<Pose>, now: Micros) {
        let request = self.navigator.end_local_move(path, feet.is_some());
        let Some((request, world)) = request.zip(self.location.world_mut()) else {
            return;
        };
        let Some(feet) = feet.map(Pose::upright) else {
            return self.show_error(&anyhow!("This place has no spot called \"{path}\""), now);
        };
        match request.cause {
            TravelCause::Script => self.walking.carry(&mut self.player, feet),
            _ => self.walking.teleport(&mut self.player, world, feet),
        }
        world.note_carried();
        // Arriving inside a portal does not send the visitor on, but a script must not hide that it carried them.
        match request.cause {
            TravelCause::Script => self.portals.note_carried(),
            _ => self.portals = Portals::default(),
        }
        if request.cause == TravelCause::User {
            self.ui.panel().forget_address();
        }
    }

    fn is_demo(&self, address: &Address) -> bool {
        self.demo
            .as_ref()
            .is_some_and(|demo| demo.is_same_place(address))
    }

    fn look_up(&mut self, attempt: Attempt) {
        let name = match self.is_demo(attempt.address()) {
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
                Some(Ok((attempt, found))) => {
                    let name = lookup.name().into();
                    self.call(name, attempt, found).await;
                }
                Some(Err(error)) => self.give_up(error, self.is_world_intact(), now).await?,
            },
            Journey::Calling(_, location, _) => {
                let outcome = location.advance_joining(now);
                if (outcome.is_err() || location.has_answered())
                    && let Journey::Calling(attempt, location, domain) =
                        std::mem::take(&mut self.journey)
                {
                    match outcome {
                        Ok(_) => self.enter(attempt, location, domain).await,
                        Err(error) => {
                            self.try_again(attempt, error, self.is_world_intact(), now)
                                .await?
                        }
                    }
                }
            }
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

    fn is_world_intact(&self) -> bool {
        self.location.world().is_some_and(ActiveWorld::is_complete)
    }

    async fn call(&mut self, name: String, attempt: Attempt, found: Found) {
        let (domain, path) = found.domain().unzip();
        if let Some(path) = path.filter(|_| domain == self.domain && self.is_world_intact()) {
            let request = attempt.reached();
            self.journey = Journey::None;
            self.navigator.stay();
            return self.move_within(
                request
                    .arrival
                    .map_or_else(|| path.into(), format_viewpoint),
                request,
            );
        }
        let source = found.join(&self.config, &self.cache);
        let location = Location::joining(name, attempt.reached(), source, self.cache.clone());
        match self.is_world_intact() {
            true => self.journey = Journey::Calling(attempt.into(), location, domain),
            false => self.enter(attempt.into(), location, domain).await,
        }
    }

    async fn enter(
        &mut self,
        attempt: Box<Attempt>,
        location: Location,
        domain: Option<SocketAddrV4>,
    ) {
        self.vacate().await;
        (self.location, self.domain) = (location, domain);
        self.journey = Journey::Loading(attempt, CatchUp::of_load());
    }

    /// Follows a redirect or mends the account if that may help, and else gives up.
    async fn try_again(
        &mut self,
        mut attempt: Box<Attempt>,
        error: Error,
        is_world_intact: bool,
        now: Micros,
    ) -> Result<()> {
        if let Err(error) = attempt.recover(error, &self.config).await {
            return self.give_up(error, is_world_intact, now).await;
        }
        if !is_world_intact {
            self.vacate().await;
        }
        self.look_up(*attempt);
        Ok(())
    }

    fn arrive(&mut self, welcome: String, now: Micros) {
        self.journey = Journey::None;
        let Some(request) = self.navigator.arrive(now) else {
            return;
        };
        let notices = self.ui.notices();
        if request.cause != TravelCause::Return {
            notices.note_arrival();
        }
        // One who has been brought back is told why.
        let greeting = if notices.notice().is_empty() {
            welcome
        } else {
            notices.notice().into()
        };
        match self.player.wants_tabletop() && notices.notice().is_empty() {
            true => {
                notices.set_notice(summary::TABLETOP_HINT.into());
                notices.announce(format!("{greeting}. {}", summary::TABLETOP_HINT), now);
            }
            false => notices.announce(greeting, now),
        }
        if request.cause == TravelCause::User {
            self.ui.panel().forget_address();
        }
        if !self.is_demo(&request.address) {
            self.saved.note_visit(request.address.to_string());
        }
    }

    /// The world that the visitor is in or is joining has failed.
    pub(super) async fn world_failed(&mut self, error: Error, now: Micros) -> Result<()> {
        match std::mem::take(&mut self.journey) {
            Journey::None => self.give_up(error, false, now).await?,
            Journey::Loading(attempt, _) => self.try_again(attempt, error, false, now).await?,
            under_way @ (Journey::LookingUp(_) | Journey::Calling(..)) => {
                tracing::warn!("{}", printable(&format!("{error:#}")));
                self.vacate().await;
                self.journey = under_way;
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
        if let Err(error) = self.location.close_file().await {
            self.show_error(&error, clock::now());
        }
        self.builder = Builder::default();
        if let Some(world) = self.location.world_mut() {
            if let Some(ticket) = self.questions.forget_world() {
                world.tell_scripts(ScriptEvent::Answer(ticket, Default::default()));
            }
            self.user_scripts = world.scripting_mut().take_user_scripts();
        }
        self.location.leave().await;
        self.domain = None;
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
