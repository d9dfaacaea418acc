//! One world, for as long as the visitor is in it. Its methods are the stages of a frame.

mod effects;
#[cfg(test)]
mod tests;
mod view;

use std::{
    num::NonZero,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use glam::DVec3;
use serde_json::json;
use tokio::task::JoinSet;
use tracing::Span;
use url::Url;
use uuid::Uuid;

use super::{
    catch_up::LoadProgress,
    chat,
    config::Config,
    grabs::OwnGrabs,
    location::Joining,
    pages::{PageNews, WebPages},
    physics::{PhysicsFrame, PhysicsLink},
    presence::{Outfit, Presence},
    replica::{ConnectionState, Incoming, Replica},
    report::{Metrics, Report},
    scripting::Scripting,
    sink::FrameSink,
    sounds::Sounds,
    stored::private_folders,
    travel::TravelRequest,
    wearables::Wearables,
};
use crate::{
    assets::Assets,
    audio::Mix,
    base::{
        clock::{self, Micros, SECOND},
        pose::Pose,
        text::printable,
    },
    entity::{SELF_ID, braced, feed::DomainCommand, people::Visitor},
    model::update::Update,
    physics::walker::{Walker, WalkerInput, WalkerStep},
    scene::{FrameContext, Scene, SceneSettings},
    scripts::{AvatarState, ScriptEvent, ScriptKind, ScriptSettings, Setup},
    world::{changes::EntityChange, motion::Playback},
};

const UNLOADING_TIMEOUT: Duration = Duration::from_millis(1500);
/// A domain may have no avatar mixer to name the visitor.
const NAMING_TIMEOUT: Micros = 3 * SECOND;

/// How much of a world's life a visit takes part in.
#[derive(Clone, Copy)]
pub struct WorldSetup<'a> {
    pub config: &'a Config,
    pub outfit: &'a Outfit,
    /// A compositor shows it.
    pub is_drawn: bool,
    /// A user is there: others see them, and a core is left for everything else.
    pub is_live: bool,
    /// How many a pixel of the compositor keeps, if there is a limit.
    pub translucent_layers: Option<usize>,
    pub mix: Option<&'a Arc<Mutex<Mix>>>,
}

/// What a world has for the user.
pub enum WorldEvent {
    Chat(String),
    /// The domain asks for the microphone to be turned off.
    Muted,
    /// Something that the user asked for, in words for them.
    Failed(String),
    /// Where a path that was looked for is, if there is one of that name.
    Path(String, Option<Pose>),
    /// The user has clicked a Web entity while pages are off.
    PagesWanted,
    /// Whether a page needs the panel's keyboard.
    Keyboard(bool),
    /// Into the page that has the keys.
    Paste,
}

pub struct ActiveWorld {
    name: String,
    /// How the visitor came. Its trust is what this world has earned, which is all that its links get.
    request: TravelRequest,
    replica: Replica,
    assets: Arc<Assets>,
    scene: Scene,
    scripting: Scripting,
    pub pages: WebPages,
    physics: PhysicsLink,
    presence: Presence,
    grabs: OwnGrabs,
    wearables: Wearables,
    /// Until the next `receive`.
    failures: Vec<String>,
    sounds: Sounds,
    is_drawn: bool,
    is_live: bool,
    playback: Playback,
    entered_at: Micros,
    /// When the whole world had been shown for the first time, and what the workers had spent by then.
    completion: Option<(Micros, Duration)>,
    /// Files on their way into the cache.
    keeping: JoinSet<()>,
    span: Span,
}

impl ActiveWorld {
    pub fn new(
        Joining {
            name,
            request,
            mut replica,
            assets,
            span,
        }: Joining,
        setup: WorldSetup<'_>,
        feet: Pose,
        now: Micros,
    ) -> Result<Self> {
        let WorldSetup {
            config,
            outfit,
            is_drawn,
            is_live,
            translucent_layers,
            mix,
        } = setup;
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);

        let settings = SceneSettings {
            threads: (cores - usize::from(is_live)).max(1),
            write_files: is_drawn,
            sky: is_drawn && !config.no_sky,
            gloss: is_drawn && !config.no_sky && !config.no_gloss,
            pixels_per_radian: is_drawn.then_some(config.pixels_per_degree.to_degrees()),
            is_watched: is_live,
            translucent_layers,
            moving_nodes: crate::stardust::moving_nodes(),
        };
        let playback = if config.raw_motion {
            Playback::Raw
        } else {
            Playback::Buffered
        };
        // A picture must not depend on how long loading took, so with no user nothing moves until it has loaded.
        if is_live {
            replica.world_mut().motion.playback = playback;
        }
        let world_url = request.address.world_url();
        let is_on_disk = world_url.is_some_and(|url| url.scheme() == "file");
        if config.building.follows_files && is_on_disk {
            assets.follow_files();
        }
        let presence = Presence::new(outfit.clone(), is_live);
        let script_setup = Setup {
            kind: ScriptKind::Client,
            href: request.address.to_string(),
            hostname: request.address.name().into(),
            world_url: world_url.cloned(),
            assets: assets.clone(),
            has_audio: mix.is_some(),
            settings: ScriptSettings::default(),
            shared: Default::default(),
            private_folders: private_folders(),
        };
        let scripting = Scripting::new(&request.address, script_setup.clone(), config.no_scripts);
        // A picture depends only on the command line.
        let shows_pages = config.web || is_live && scripting.choices.show_pages();
        let mut world = Self {
            pages: WebPages::new(&script_setup, scripting.foreign(), shows_pages, is_live),
            scene: Scene::new(
                replica.world(),
                request.address.to_string(),
                assets.clone(),
                settings,
                FrameContext {
                    now,
                    eye: Visitor::standing_at(feet).head.position,
                    ..FrameContext::default()
                },
            )?,
            scripting,
            physics: PhysicsLink::default(),
            grabs: OwnGrabs::default(),
            wearables: Wearables::default(),
            failures: Vec::new(),
            sounds: Sounds::new(replica.world(), mix.cloned()),
            span,
            name,
            request,
            replica,
            assets,
            presence,
            is_drawn,
            is_live,
            playback,
            entered_at: now,
            completion: None,
            keeping: JoinSet::new(),
        };
        world.describe_avatar(&Walker::default(), false);
        Ok(world)
    }

    /// Receive: applies what the domain or the file has sent.
    pub fn receive(&mut self, visitor: &Visitor, now: Micros) -> Result<Vec<WorldEvent>> {
        let _span = self.span.enter();
        let failures = self.failures.drain(..).chain(self.presence.take_failure());
        let mut events = Vec::from_iter(failures.map(WorldEvent::Failed));
        for incoming in self.replica.receive(now)? {
            match incoming {
                Incoming::Message(message) => {
                    events.extend(
                        chat::read(&message, self.replica.world(), visitor.hips())
                            .map(WorldEvent::Chat),
                    );
                    self.scripting.tell(ScriptEvent::Message(message));
                }
                Incoming::Call(call) => self.scripting.tell(ScriptEvent::Remote(call)),
                Incoming::Path(path, pose) => events.push(WorldEvent::Path(path, pose)),
                Incoming::Muted => events.push(WorldEvent::Muted),
                Incoming::Warning(warning) => {
                    tracing::warn!("{}", printable(&warning));
                    events.push(WorldEvent::Failed(warning));
                }
            }
        }
        for news in self.pages.take_news() {
            match news {
                PageNews::Message {
                    page,
                    message,
                    is_own,
                } => {
                    let event = ScriptEvent::Signal(
                        "Entities.webEventReceived",
                        json!([braced(page), message]),
                    );
                    match is_own {
                        true => self.scripting.tell_user_scripts(event),
                        false => self.scripting.tell(event),
                    }
                }
                PageNews::Wanted => events.push(WorldEvent::PagesWanted),
                PageNews::Keyboard(is_needed) => events.push(WorldEvent::Keyboard(is_needed)),
                PageNews::Paste => events.push(WorldEvent::Paste),
                PageNews::Refused(reason) => events.push(WorldEvent::Failed(reason)),
            }
        }
        Ok(events)
    }

    /// Simulate, third: the visitor's own move, among the solids as they are now.
    pub fn step_walker(
        &mut self,
        walker: &mut Walker,
        input: WalkerInput,
        now: Micros,
    ) -> Option<WalkerStep> {
        let is_loading =
            self.replica.state() != ConnectionState::Loaded || !self.scripting.have_started(now);
        let world = self.replica.world_mut();
        world.update_index();
        self.physics.walk(walker, input, world, is_loading)
    }

    /// Simulate, last: the joints and the visitor's zones, once everything has moved.
    pub fn settle(&mut self, visitor: &Visitor, now: Micros) {
        let _span = self.span.enter();
        let running = self.running(now);
        let world = self.replica.world_mut();
        let outdated = self.assets.take_outdated();
        let recovered = self.assets.take_recovered();
        if !recovered.is_empty() || !outdated.assets.is_empty() {
            world.reload(&recovered);
            self.scene.retry_assets(&outdated.assets, now);
        }
        for file in outdated.files {
            self.pages.reload_users_of(&file, &mut self.scene);
            self.scripting.tell(ScriptEvent::Saved(file));
        }
        if world.children(SELF_ID).next().is_some() {
            world.place_visitor(visitor);
        }
        world.advance_joints(running, &self.assets);
        world.advance_zones(visitor.head.position, &self.assets);
    }

    /// Publish and extract: gives every consumer this frame's changes. Nothing writes an entity from here on.
    pub fn extract(&mut self, visitor: &Visitor, now: Micros) -> Result<Vec<Update>> {
        let _span = self.span.clone().entered();
        let changes = self.replica.world_mut().take_changes();
        self.replica.send_edits();
        self.publish_visitor(visitor, &changes, now);

        let world = self.replica.world();
        let state = self.replica.state();
        let is_in_a_file = self.replica.commands().is_none();
        self.scripting
            .extract(&self.replica, &changes, visitor, now)?;
        // With no user, nothing falls until the world has loaded.
        let may_start = self.is_complete() || self.is_live && state == ConnectionState::Loaded;
        self.physics.extract(
            world,
            &changes,
            &self.assets,
            PhysicsFrame {
                eye: visitor.head.position,
                may_start,
                is_walked: self.is_live,
                drops_all: is_in_a_file,
            },
        )?;
        self.sounds
            .extract(world, &changes, &self.assets, visitor.head, is_in_a_file);
        self.pages
            .extract(world, &changes, visitor.head.position, &mut self.scene, now);
        let frame = FrameContext {
            now,
            running: self.running(now),
            eye: visitor.head.position,
            is_loading: matches!(
                state,
                ConnectionState::Connecting | ConnectionState::Loading
            ),
        };
        Ok(self.scene.update(world, &changes, frame))
    }

    /// Tells the domain how the visitor stands, and what they hold and wear.
    fn publish_visitor(&mut self, visitor: &Visitor, changes: &[EntityChange], now: Micros) {
        let world = self.replica.world();
        let visitor = self.grabs.with_mouse(world, visitor);
        let mut commands = self
            .presence
            .update(&self.replica, &self.assets, &visitor, now);
        commands.extend(
            self.grabs
                .update(world, &self.physics.ownership().held(), &visitor, now),
        );
        commands.extend(self.wearables.update(
            world,
            changes,
            &self.assets,
            self.presence.joints(),
            now,
        ));
        for command in commands {
            self.replica.send(command);
        }
    }

    /// Present: makes this frame's calls, and tells the scene of the swaps that are over.
    pub fn present(&mut self, sink: &mut impl FrameSink, metrics: &mut Metrics, now: Micros) {
        let _span = self.span.enter();
        self.scene.note_sky_light(sink.sky_light());
        for (node, failure) in sink.present(now) {
            if let Some(next_step) = self.scene.shown(node, failure) {
                sink.submit(next_step);
            }
        }
        if let Some(keeping) = self.scene.due_keeping(now) {
            self.keeping.spawn_blocking(|| keeping.run());
        }
        metrics.note_shown(
            sink.usage().models > 0,
            self.is_drawn && self.scene.has_first_light(),
            now,
        );
    }

    /// Seconds that animations and particles have been running.
    fn running(&self, now: Micros) -> f64 {
        self.completion
            .map_or(0.0, |(at, _)| clock::seconds(now.saturating_sub(at)))
    }

    pub fn progress(&self, now: Micros) -> LoadProgress {
        let world = self.replica.world();
        LoadProgress {
            has_all_entities: self.replica.state() == ConnectionState::Loaded,
            have_scripts_started: self.scripting.have_started(now),
            // A user need not wait for them.
            are_pages_loading: !self.is_live && !self.pages.have_settled(now),
            models_since: world
                .waiting_since()
                .map(|since| now.saturating_sub(world.server_time().saturating_sub(since))),
            has_changes_waiting: self.scene.has_changes_waiting(),
            backlog_since: self.scene.backlog_since(),
        }
    }

    /// Says that the whole world has been shown. From now on it moves, with or without a user.
    pub fn complete(&mut self, metrics: &mut Metrics, now: Micros) {
        let bake_time = self.scene.bake_time();
        tracing::info!(parent: &self.span, ?bake_time, "the whole world is on show");
        metrics.note_complete(bake_time, now);
        self.completion = Some((now, bake_time));
        self.scripting.animated_since = Some(now);
        self.replica.world_mut().motion.playback = self.playback;
    }

    pub fn is_complete(&self) -> bool {
        self.completion.is_some()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn request(&self) -> &TravelRequest {
        &self.request
    }

    pub fn replica(&self) -> &Replica {
        &self.replica
    }

    pub fn replica_mut(&mut self) -> &mut Replica {
        &mut self.replica
    }

    /// Keeps things from falling while the tools are out, and the selected entity quick to change.
    pub fn note_building(&mut self, are_tools_out: bool, selected: Option<Uuid>) {
        self.physics.holds_drops = are_tools_out;
        self.scene.pin(selected);
    }

    pub fn assets(&self) -> &Arc<Assets> {
        &self.assets
    }

    pub fn scene(&self) -> &Scene {
        &self.scene
    }

    pub fn scripting(&self) -> &Scripting {
        &self.scripting
    }

    pub fn scripting_mut(&mut self) -> &mut Scripting {
        &mut self.scripting
    }

    /// For this visit and later ones.
    pub fn show_pages(&mut self, are_shown: bool) {
        self.pages.set_on(are_shown);
        self.scripting.choices.set_pages(are_shown);
    }

    pub fn find_path(&mut self, path: &str) {
        self.replica.find_path(path);
    }

    pub fn tell_scripts(&mut self, event: ScriptEvent) {
        self.scripting.tell(event);
    }

    pub fn set_outfit(&mut self, outfit: &Outfit) {
        self.presence.set_outfit(outfit);
        self.wearables.choose(&outfit.worn);
    }

    /// Brings what scripts know of the avatar up to date.
    pub fn describe_avatar(&mut self, walker: &Walker, has_home: bool) {
        let outfit = self.presence.outfit();
        self.scripting.set_avatar(AvatarState {
            name: outfit.name.clone(),
            url: outfit.avatar.iter().map(Url::as_str).collect(),
            gravity: walker.gravity(),
            has_collisions: !walker.wants_no_walls(),
            scales: self.replica.scales(),
            has_home,
        });
    }

    /// Tells the scripts that one of them, and not the user, has moved the visitor.
    pub fn note_carried(&mut self) {
        self.scripting.note_carried();
    }

    /// As a miniature, the world has no sky, no entity that is wider than `largest` metres, and no roof over `feet`.
    pub fn show_as_miniature(&mut self, largest: Option<f32>, feet: DVec3, now: Micros) {
        self.scene.limit_size(self.replica.world(), largest, now);
        self.scene
            .cut_roof(largest.filter(|_| self.is_complete()).map(|_| feet));
    }

    pub fn send(&mut self, command: DomainCommand) {
        self.replica.send(command);
    }

    /// Whether a line that was said now might bear another visitor's name.
    pub fn awaits_name(&self, now: Micros) -> bool {
        self.replica.commands().is_some()
            && self.replica.given_name().is_none()
            && now < self.entered_at + NAMING_TIMEOUT
    }

    /// False in a world file, where nobody could read it.
    pub fn say(&mut self, text: &str, is_local: bool, visitor: &Visitor) -> bool {
        let Some(own) = self.replica.admission() else {
            return false;
        };
        self.replica.send(DomainCommand::Send(chat::compose(
            text,
            is_local,
            self.replica
                .given_name()
                .unwrap_or(&self.presence.outfit().name),
            own.id,
            visitor.hips(),
        )));
        true
    }

    pub fn report(&self) -> Report {
        let mut report = self.replica.report();
        report
            .skipped
            .extend(self.scene.skipped(self.replica.world()));
        report.assets = self.assets.stats().into();
        report.scripts = self.scripting.stats();
        report.pages = self.pages.report();
        if let Some((_, bake_time)) = self.completion {
            report.seconds.recompiling = (self.scene.bake_time() - bake_time).as_secs_f64();
        }
        report
    }

    /// Lets every script unload, so that it can tidy up in the domain, and then says goodbye.
    pub async fn leave(mut self) {
        self.scripting.stop();
        let unload = async {
            while self.scripting.is_running() {
                self.apply_effects(clock::now());
                self.replica.send_edits();
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        // A script that takes longer is left to its thread, which nobody listens to.
        let _ = tokio::time::timeout(UNLOADING_TIMEOUT, unload).await;
        self.scripting.finish_saving().await;
        if let Some(keeping) = self.scene.last_keeping() {
            while self.keeping.join_next().await.is_some() {}
            self.keeping.spawn_blocking(|| keeping.run());
        }
        self.keeping.join_all().await;
        self.assets.close();
        self.replica.leave().await;
    }
}
