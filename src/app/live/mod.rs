//! A visit in a user's Stardust session, with all its travels.

mod audio_io;
mod journey;
mod listed_places;
mod muted;
mod panel_files;
mod panel_state;
mod profile;
mod questions;
mod requests;
mod rest;
mod saved_places;
mod summary;
mod tasks;
mod travelling;
mod typed;
mod walking;

use std::{net::SocketAddrV4, ops::ControlFlow, rc::Rc, sync::Arc};

use anyhow::{Error, Result, anyhow};

use self::{
    audio_io::AudioIo,
    journey::Journey,
    listed_places::ListedPlaces,
    muted::MutedPeople,
    panel_files::PanelFiles,
    profile::Profile,
    questions::Questions,
    requests::Requests,
    rest::Rest,
    saved_places::SavedPlaces,
    tasks::{PanelTasks, TaskResult},
    walking::Walking,
};
use super::{
    active_world::{WorldEvent, WorldSetup},
    build::Builder,
    catch_up::Stay,
    config::Config,
    location::Location,
    navigator::{Navigation, Navigator},
    portals::Portals,
    replica::ConnectionState,
    report::{Metrics, Report, check_report, write_report},
    scripting::UserScripts,
    sink::{CompositorSink, FrameSink},
    terminal::{self, StatusTimer},
    travel::{TravelCause, TravelRequest},
};
use crate::{
    assets::cache::Cache,
    base::{
        clock::{self, Micros},
        pose::Pose,
        text::printable,
    },
    entity::people::Visitor,
    overte::address::Address,
    player::{Player, tabletop::Tabletop},
    stardust::{panel::host::PanelHost, presenter::Presenter},
    ui::{
        Ui,
        intent::{Intent, WorldIntent, WorldView},
    },
};

pub struct LiveSession {
    config: Rc<Config>,
    cache: Arc<Cache>,
    /// The built-in domain's address, if it is running. That does not last, so it is not remembered.
    demo: Option<Address>,
    sink: CompositorSink,
    location: Location,
    /// The socket of the domain that the visitor is in.
    domain: Option<SocketAddrV4>,
    journey: Journey,
    player: Player,
    walking: Walking,
    profile: Profile,
    /// Where the player was when the world was last simulated.
    visitor: Visitor,
    navigator: Navigator,
    portals: Portals,
    /// Between two worlds. In one, the world holds them.
    user_scripts: Option<UserScripts>,
    questions: Questions,
    builder: Builder,
    ui: Ui,
    panel_files: PanelFiles,
    tasks: PanelTasks,
    saved: SavedPlaces,
    listed: ListedPlaces,
    audio: AudioIo,
    muted: MutedPeople,
    metrics: Metrics,
    status: StatusTimer,
    rest: Rest,
}

impl LiveSession {
    pub async fn start(
        config: &Config,
        presenter: Presenter,
        demo: Option<Address>,
    ) -> Result<Self> {
        let metrics = Metrics::new(clock::now());
        let (config, cache) = (Rc::new(config.clone()), config.open_cache()?);
        let panel_files = tokio::task::spawn_blocking({
            let cache = cache.clone();
            move || PanelFiles::store(cache)
        })
        .await?;
        let mut ui = Ui::new(
            PanelHost::new(
                presenter.compositor().clone(),
                panel_files.shapes.clone(),
                &panel_files.model_store(),
                config.pixels_per_degree,
            )
            .await?,
            config.chat,
        );
        if config.panel {
            ui.open_panel();
        }
        let scripts = [&config.usual_scripts[..], &config.scripts].concat();
        Ok(Self {
            user_scripts: Some(UserScripts::new(scripts, &config, &cache)),
            questions: Questions::default(),
            saved: SavedPlaces::read(),
            listed: ListedPlaces::new(config.clone(), &cache),
            cache,
            demo,
            sink: CompositorSink::new(presenter, &config),
            location: Location::Nowhere,
            domain: None,
            journey: Journey::None,
            player: Player::new(config.tabletop),
            walking: Walking::default(),
            profile: Profile::new(&config),
            visitor: Visitor::default(),
            navigator: Navigator::default(),
            portals: Portals::default(),
            builder: Builder::default(),
            ui,
            panel_files,
            tasks: PanelTasks::new(config.clone()),
            audio: AudioIo::open(&config).await,
            muted: MutedPeople::default(),
            metrics,
            status: StatusTimer::default(),
            rest: Rest::default(),
            config,
        })
    }

    /// Runs until the user leaves, or `--after` has passed. A journey that fails leaves the visitor where they were.
    pub async fn run(&mut self, address: &Address) -> Result<()> {
        check_report(&self.config)?;
        self.depart(TravelRequest::to(address.clone()));
        let mut stay = Stay::new(self.config.after);
        loop {
            let is_ready = self.sink.next_frame().await?;
            let now = clock::now();
            match self.frame(is_ready, now) {
                Ok(ControlFlow::Continue(())) => self.advance_journey(now).await?,
                Ok(ControlFlow::Break(Navigation::Go(request))) => {
                    if request.cause != TravelCause::Script {
                        self.ui.notices().set_notice(String::new());
                    }
                    self.depart(request);
                }
                Ok(ControlFlow::Break(Navigation::Leave)) => return Ok(()),
                Err(error) => self.world_failed(error, now).await?,
            }
            let progress = || {
                self.location
                    .world()
                    .map(|world| world.progress(now))
                    .unwrap_or_default()
            };
            if matches!(self.journey, Journey::None) && stay.is_over(progress, now) {
                return Ok(());
            }
        }
    }

    /// The stages of a frame, in order. With no frame from the compositor, the world still keeps up.
    ///
    /// At rest, most frames only look for input.
    fn frame(&mut self, is_ready: bool, now: Micros) -> Result<ControlFlow<Navigation>> {
        let tracker = &self.sink.presenter().tracker;
        // These frames have work to do in any case.
        self.rest.begin_frame(!is_ready || tracker.is_asking(), now);
        self.rest.note(self.player.track(tracker.get()));
        self.rest.note(!matches!(self.journey, Journey::None));
        self.receive(now)?;
        let intents = if is_ready {
            self.input(now)
        } else {
            Vec::new()
        };
        let has_request = intents
            .iter()
            .any(|intent| matches!(intent, Intent::Panel(_)));
        let navigation = self.simulate(intents, now);
        if !self.rest.skips_stages() {
            self.extract(now)?;
        }
        let has_result = self.take_results(now);
        self.rest.note(has_result);
        if is_ready && !self.rest.skips_stages() {
            self.present(has_request || has_result, now);
        }
        Ok(navigation.map_or(ControlFlow::Continue(()), ControlFlow::Break))
    }

    fn receive(&mut self, now: Micros) -> Result<()> {
        if let Some(feet) = self.location.advance_joining(now)? {
            self.player.arrive(feet);
            self.visitor = self.player.visitor();
            let setup = WorldSetup {
                config: &self.config,
                outfit: self.profile.outfit(),
                is_drawn: true,
                is_live: true,
                translucent_layers: self.sink.presenter().compositor().translucent_layers(),
                mix: self.audio.mix(),
            };
            self.location.enter(setup, feet, now)?;
            if let Some(world) = self.location.world_mut() {
                world.scripting_mut().user = self.user_scripts.take();
            }
            if self
                .location
                .world()
                .is_some_and(|world| self.config.building.edits(&world.request().address))
            {
                self.builder.take_tools_out();
                self.ui.panel().show_tools();
                self.ui.open_panel();
            }
            return Ok(());
        }
        let Some(world) = self.location.world_mut() else {
            return Ok(());
        };
        if world.is_complete() {
            self.metrics.note_frame();
        }
        if self.rest.skips_stages() {
            return Ok(());
        }
        for event in world.receive(&self.visitor, now)? {
            self.rest.note(true);
            match event {
                WorldEvent::Chat(line) => self.ui.show_chat(line, now),
                WorldEvent::Muted if self.audio.is_recording() == Some(true) => {
                    self.audio.mute();
                    self.show_error(&anyhow!("The domain has turned your microphone off"), now);
                }
                WorldEvent::Path(path, feet) => self.reach_path(&path, feet, now),
                WorldEvent::Muted => {}
                WorldEvent::PagesWanted => {
                    self.questions.ask_about_pages();
                    self.ui.show_question(&self.player);
                }
                WorldEvent::Keyboard(true) => {
                    self.ui.show_panel(&self.player);
                    self.ui.panel().show_page_keyboard();
                }
                WorldEvent::Keyboard(false) => self.ui.panel().hide_page_keyboard(),
                WorldEvent::Paste => self.tasks.paste(),
                WorldEvent::Failed(text) => self.ui.notices().show_error(&text, now),
            }
        }
        Ok(())
    }

    fn input(&mut self, now: Micros) -> Vec<Intent> {
        let is_joining = match self.location.world() {
            Some(world) => world.awaits_name(now),
            None => !matches!(self.journey, Journey::None),
        };
        self.rest
            .note(self.ui.listen(&self.player, is_joining, now));
        if self.rest.skips_stages() {
            return Vec::new();
        }
        let world = self.location.world().map(|world| world as &dyn WorldView);
        self.ui.input(
            &self.player,
            world,
            self.builder.tools(),
            self.profile.preferences(),
            now,
        )
    }

    /// Gives where the user, a portal or a script has asked to go.
    fn simulate(&mut self, intents: Vec<Intent>, now: Micros) -> Option<Navigation> {
        let mut navigation = None;
        let mut holds = Vec::new();
        let mut is_talk_held = false;
        let was_seen_from = self.player.view();
        for intent in intents {
            match (intent, self.location.world_mut()) {
                (Intent::Panel(request), _) => match self.requests().handle_panel(request, now) {
                    Ok(asked) => navigation = asked.or(navigation),
                    Err(error) => self.show_error(&error, now),
                },
                (Intent::MoveHands(hands), _) => self.player.set_hands(hands),
                (Intent::Drive(drive), _) => self.walking.set_drive(drive),
                (Intent::Talk(is_held), _) => is_talk_held = is_held,
                (Intent::Teleport(feet), Some(world)) => {
                    self.walking.teleport(&mut self.player, world, feet)
                }
                (Intent::Turn(steps), _) => self.player.turn(steps),
                (Intent::ShiftTabletop(shift), _) => self.player.shift_tabletop(shift),
                (Intent::World(WorldIntent::Hold(id, state)), _) => holds.push((id, state)),
                (Intent::World(intent), Some(world)) => {
                    world.apply_intent(intent, &self.visitor, now)
                }
                (Intent::Drag(to), Some(world)) => {
                    if let Err(error) = self.builder.drag(to, world.replica_mut(), now) {
                        self.show_error(&error, now);
                    }
                }
                (Intent::World(_) | Intent::Teleport(_) | Intent::Drag(_), None) => {}
            }
        }
        self.advance_builder(now);
        self.audio
            .choose(self.profile.preferences().sound, is_talk_held);
        let Some(world) = self
            .location
            .world_mut()
            .filter(|_| !self.rest.skips_stages())
        else {
            return navigation;
        };
        let mut requests = world.apply_effects(now);
        self.rest
            .note(!requests.is_empty() || rest::has_news(world));
        // A builder must be able to stand in a portal.
        if world.is_complete() && self.player.tabletop().is_none() && self.builder.tools().is_none()
        {
            requests.extend(
                self.portals
                    .entered(world.replica().world(), self.player.visitor().head.position),
            );
        }
        for request in requests {
            navigation = navigation.or(self
                .requests()
                .handle_visitor(request, now)
                .map(Navigation::Go));
        }
        self.move_visitor(now);
        if let Some(world) = self.location.world_mut() {
            // What is held goes along with the step that the visitor has just made.
            for (id, mut state) in holds {
                let step = self.player.view().inverse() * was_seen_from;
                state.pose = Pose::of(step * state.pose.to_precise_affine());
                world.apply_intent(WorldIntent::Hold(id, state), &self.visitor, now);
            }
            world.settle(&self.visitor, now);
            self.rest.note(rest::has_news(world));
        }
        navigation
    }

    fn advance_builder(&mut self, now: Micros) {
        let news = self
            .location
            .world_mut()
            .and_then(|world| self.builder.advance(world, now));
        self.rest.note(news.is_some());
        match news {
            Some(Ok(notice)) => {
                tracing::info!("{}", printable(&notice));
                self.ui.notices().tell(&notice, now);
            }
            Some(Err(error)) => self.show_error(&error, now),
            None => {}
        }
    }

    fn move_visitor(&mut self, now: Micros) {
        let Some(world) = self.location.world_mut() else {
            return;
        };
        let comfort = self.profile.preferences().comfort;
        let [least, most] = world.replica().scales();
        self.player
            .set_scale(self.profile.size().clamp(least, most));
        self.player
            .set_lift(comfort.seated_lift.unwrap_or_default());
        self.player.update_mode(
            world.replica().world(),
            world.replica().state() == ConnectionState::Loaded,
        );
        let walked = self
            .walking
            .advance(&mut self.player, world, comfort.speed, now);
        if walked.was_carried {
            self.portals.note_carried();
            world.note_carried();
        }
        self.visitor = self.player.visitor();
        self.portals.note_feet(self.visitor.feet);
        world.set_outfit(self.profile.outfit());
        world
            .pages
            .set_volume(self.profile.preferences().sound.world_volume);
        world.describe_avatar(&self.walking.walker, self.saved.has_home());
        self.rest.note(walked.is_moving);
    }

    fn extract(&mut self, now: Micros) -> Result<()> {
        if let Some(world) = self.location.world_mut() {
            world.show_as_miniature(
                self.player.tabletop().map(Tabletop::largest_entity),
                self.visitor.feet.position,
                now,
            );
            let updates = world.extract(&self.visitor, now)?;
            self.rest
                .note(!updates.is_empty() || rest::has_backlog(world));
            for update in updates {
                self.sink.submit(update);
            }
        }
        Ok(())
    }

    fn present(&mut self, is_panel_stale: bool, now: Micros) {
        let has_new_level = self.audio.update_meter();
        let meter = self.audio.meter();
        if self.status.is_due(now)
            || is_panel_stale
            || self.ui.panel().lacks_its_state()
            || has_new_level
        {
            self.panel_files.restore_if_lost();
            let activity = match (self.journey.tried_place(), self.navigator.awaited_path()) {
                (Some(place), _) => Some(format!("Connecting to {place}")),
                (_, Some(path)) => Some(format!("Looking for {path}")),
                _ => self.location.activity(),
            };
            terminal::show_progress(activity.as_deref(), self.location.progress());
            self.ui
                .refresh(self.panel_state(), activity, &self.player, now);
            self.listed
                .ask_for_pictures(self.ui.panel().wanted_pictures());
        }
        self.ui.draw(&self.player, meter.level);
        if let Some(world) = self.location.world_mut() {
            self.sink.follow(&self.player);
            world.present(&mut self.sink, &mut self.metrics, now);
        }
    }

    fn requests(&mut self) -> Requests<'_> {
        Requests {
            config: &self.config,
            demo: self.demo.as_ref(),
            world: self.location.world_mut(),
            player: &mut self.player,
            navigator: &mut self.navigator,
            portals: &mut self.portals,
            builder: &mut self.builder,
            ui: &mut self.ui,
            tasks: &mut self.tasks,
            saved: &mut self.saved,
            listed: &mut self.listed,
            audio: &mut self.audio,
            muted: &mut self.muted,
            profile: &mut self.profile,
            walking: &mut self.walking,
            questions: &mut self.questions,
        }
    }

    /// Takes what has ended off the frame. True if anything has.
    fn take_results(&mut self, now: Micros) -> bool {
        let mut has_result = self.listed.take_fetched();
        while let Some(result) = self.next_result() {
            has_result = true;
            if let Err(error) = result {
                self.show_error(&error, now);
            }
        }
        if let Some(error) = self.profile.saving_failure() {
            has_result = true;
            self.show_logged_error(&error, now);
        }
        has_result
    }

    fn next_result(&mut self) -> Option<Result<()>> {
        let errand = self.tasks.next_finished().map(|result| match result? {
            TaskResult::Notice(notice) => {
                self.ui.notices().set_notice(notice);
                Ok(())
            }
            TaskResult::Pasted(text) => match self.location.world() {
                Some(world) if !self.ui.panel().expects_keys() => {
                    world.pages.paste(text);
                    Ok(())
                }
                _ => self.ui.panel().paste(&text),
            },
        });
        errand
            .or_else(|| self.saved.next_saved())
            .or_else(|| self.audio.failure().map(Err))
    }

    fn show_error(&mut self, error: &Error, now: Micros) {
        tracing::warn!("{}", printable(&format!("{error:#}")));
        self.show_logged_error(error, now);
    }

    fn show_logged_error(&mut self, error: &Error, now: Micros) {
        self.ui.notices().show_error(&summary::error(error), now);
    }

    /// Writes the report and says goodbye, however the visit went, then passes its `outcome` on.
    pub async fn end(self, outcome: Result<()>) -> Result<()> {
        terminal::show_progress(None, (0, 0));
        let Self {
            config,
            sink,
            mut location,
            ui,
            audio,
            journey,
            metrics,
            cache,
            player,
            mut profile,
            mut user_scripts,
            ..
        } = self;
        let reported = write_report(&config, || {
            metrics.complete(Report {
                compositor: sink.usage(),
                visitor: location.world().map(|_| player.visitor().into()),
                ..location.report()
            })
        });
        drop((ui, audio, journey));
        profile.finish_saving().await;
        if let Some(scripts) = &mut user_scripts {
            scripts.finish_saving().await;
        }
        let saved = location.close_file().await;
        location.leave().await;
        sink.leave().await;
        cache.close();
        saved.and(outcome).and(reported)
    }
}
