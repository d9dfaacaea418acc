//! The frame loop.

use std::{
    num::NonZero,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use glam::DVec3;

use super::{
    cockpit::Cockpit,
    config::Config,
    output,
    replica::ConnectionState,
    report::{self, FrameCosts, Milestones, Report},
    terminal,
    venue::{Part, Venue},
};
use crate::{
    assets::cache::Cache,
    base::{
        clock::{self, MILLISECOND, Micros, SECOND},
        pose::{EYE_HEIGHT, Pose},
    },
    entity::people::Visitor,
    model::update::Update,
    scene::{FrameContext, Scene, SceneSettings},
    stardust::{CallError, presenter::Presenter},
    world::{World, motion::Playback},
};

/// A compositor sends no frames while the headset sleeps, but the world must still keep up.
const FRAME_TIMEOUT: Duration = Duration::from_millis(100);
const FRAME_WITHOUT_COMPOSITOR: Duration = Duration::from_millis(1);
/// With no user to wait for it, a compositor that stays silent this long has hung.
const STALL_LIMIT: Micros = 30 * SECOND;
const STATUS_INTERVAL: Micros = 250 * MILLISECOND;
/// How long a world that has been shown before may take to come whole from the cache.
const RETURN_TIMEOUT: Micros = SECOND;

/// How far down the pipeline a visit goes.
pub enum Depth {
    Entities,
    Looks,
    Picture(Box<Presenter>),
}

#[derive(Debug, thiserror::Error)]
#[error("the user has asked for something else")]
pub(super) struct Diverted;

pub struct Visit<'a> {
    pub(super) config: &'a Config,
    pub(super) venue: Venue,
    pub(super) stage: Option<Presenter>,
    pub(super) cockpit: Option<Cockpit>,
    pub(super) wants_scene: bool,
    /// The name of a place that is being looked up.
    pub(super) sought: Option<String>,
    pub(super) staying_since: Option<Instant>,
    cache: Option<Arc<Cache>>,
    /// Overrides the place of the visitor's eye; the heading stays the spawn point's.
    eye: Option<DVec3>,
    began: Micros,
    last_frame: Micros,
    next_status: Micros,
    milestones: Milestones,
    frame_costs: FrameCosts,
}

impl<'a> Visit<'a> {
    pub fn new(config: &'a Config, depth: Depth, eye: Option<DVec3>) -> Self {
        Self {
            config,
            venue: Venue::default(),
            cockpit: None,
            wants_scene: !matches!(depth, Depth::Entities),
            stage: if let Depth::Picture(stage) = depth {
                Some(*stage)
            } else {
                None
            },
            sought: None,
            staying_since: None,
            cache: None,
            eye,
            began: clock::now(),
            last_frame: clock::now(),
            next_status: 0,
            milestones: Milestones::default(),
            frame_costs: FrameCosts::default(),
        }
    }

    /// Makes it a visit in a user's session: with a panel, input and sound, and a core left for everything else.
    /// `demo` is the built-in domain's address, if it is running.
    pub async fn go_live(&mut self, demo: Option<String>) -> Result<()> {
        let cache = self.cache()?;
        let compositor = self
            .stage
            .as_ref()
            .context("there is no compositor")?
            .compositor()
            .clone();
        self.cockpit = Some(Cockpit::new(compositor, cache, self.config, demo).await?);
        Ok(())
    }

    pub(super) fn cache(&mut self) -> Result<Arc<Cache>> {
        let cache = self
            .cache
            .take()
            .map_or_else(|| self.config.open_cache(), Ok)?;
        Ok(self.cache.insert(cache).clone())
    }

    pub(super) fn note_completion(&mut self) {
        self.venue.complete_at = Some(clock::now());
        self.milestones.complete = Some(self.elapsed());
        self.milestones.compiling = self.compile_seconds();
    }

    /// Runs until everything received so far is on show. Later changes do not prolong it.
    pub(super) async fn catch_up(&mut self) -> Result<()> {
        let patience = clock::now() + STALL_LIMIT;
        while self.wants_scene
            && self.arrival().is_some()
            && (self.venue.scene.is_none() || self.world().has_touched() && clock::now() < patience)
        {
            self.frame().await?;
        }
        let moment = clock::now();
        while self
            .scene()
            .and_then(Scene::backlog_since)
            .is_some_and(|since| since <= moment)
        {
            self.frame().await?;
        }
        // The scene rests meanwhile, so that a world that never stops changing cannot keep us here.
        while self.stage.as_ref().is_some_and(|stage| !stage.is_tidy()) {
            if self.wait_for_compositor().await? {
                self.advance_stage(clock::now());
            }
        }
        Ok(())
    }

    /// False if no frame came, so that calls would only pile up.
    async fn wait_for_compositor(&mut self) -> Result<bool> {
        let Some(stage) = &self.stage else {
            tokio::time::sleep(FRAME_WITHOUT_COMPOSITOR).await;
            return Ok(true);
        };
        let ready = tokio::time::timeout(FRAME_TIMEOUT, stage.next_frame())
            .await
            .ok()
            .transpose()?
            .is_some();
        if ready {
            self.last_frame = clock::now();
        } else if self.config.after.is_some() && clock::now() > self.last_frame + STALL_LIMIT {
            return Err(CallError::Hung(STALL_LIMIT / SECOND).into());
        }
        Ok(ready)
    }

    pub(super) async fn frame(&mut self) -> Result<()> {
        let compositor_ready = self.wait_for_compositor().await?;
        let (now, is_live) = (clock::now(), self.cockpit.is_some());
        if self.venue.complete_at.is_some() {
            self.frame_costs.note_frame();
        }

        self.venue.session.advance(now)?;
        self.venue.session.world.motion.playback = match self.config.raw_motion {
            _ if !self.wants_scene || !is_live && self.venue.complete_at.is_none() => {
                Playback::Paused
            }
            true => Playback::Raw,
            false => Playback::Buffered,
        };
        self.begin_scene(now)?;
        let status_is_due = compositor_ready && now >= self.next_status;
        if status_is_due {
            self.next_status = now + STATUS_INTERVAL;
            terminal::show_progress(self.activity().as_deref(), self.venue.progress());
        }
        let activity = status_is_due.then(|| self.activity());
        if let Some((cockpit, stage)) = self
            .cockpit
            .as_mut()
            .zip(self.stage.as_mut())
            .filter(|_| compositor_ready)
        {
            cockpit.advance(now, stage, &mut self.venue, self.config, activity);
        }
        if let Some(visitor) = self.visitor() {
            let mix = self.cockpit.as_ref().and_then(Cockpit::mix);
            self.venue.live(
                now,
                visitor,
                Part {
                    config: self.config,
                    is_seen: is_live,
                    mix,
                },
            )?;
            self.advance_scene(now, visitor);
        }
        if self.cockpit.is_none() {
            self.venue.scripting.wishes.clear();
        }
        if compositor_ready {
            self.advance_stage(now);
        }
        match self
            .cockpit
            .as_ref()
            .is_some_and(|cockpit| cockpit.diversion.is_some())
        {
            true => Err(Diverted.into()),
            false => Ok(()),
        }
    }

    fn activity(&self) -> Option<String> {
        self.sought
            .as_ref()
            .map(|place| format!("Connecting to {place}"))
            .or_else(|| self.venue.activity())
    }

    /// The spot of the world under the visitor's feet as they come.
    pub fn arrival(&self) -> Option<Pose> {
        let spawn = self.venue.session.spawn?.upright();
        let spawn = self
            .venue
            .trip
            .as_ref()
            .and_then(|trip| trip.arrival)
            .unwrap_or(spawn);
        Some(Pose {
            position: self
                .eye
                .map_or(spawn.position, |eye| eye - DVec3::Y * EYE_HEIGHT),
            ..spawn
        })
    }

    /// Nothing until they have arrived.
    pub(super) fn visitor(&self) -> Option<Visitor> {
        let arrival = self.arrival().filter(|_| self.venue.scene.is_some())?;
        let tracked = self
            .cockpit
            .as_ref()
            .zip(self.stage.as_ref())
            .and_then(|(cockpit, stage)| cockpit.visitor(stage));
        Some(tracked.unwrap_or(Visitor::standing_at(arrival)))
    }

    fn begin_scene(&mut self, now: Micros) -> Result<()> {
        let arrival = self
            .arrival()
            .filter(|_| self.wants_scene && self.venue.scene.is_none());
        let (Some(arrival), Some(assets), Some(trip)) =
            (arrival, &self.venue.assets, &self.venue.trip)
        else {
            return Ok(());
        };
        self.stage
            .iter_mut()
            .for_each(|stage| stage.arrive_at(arrival));
        let (cores, is_live) = (
            std::thread::available_parallelism().map_or(1, NonZero::get),
            self.cockpit.is_some(),
        );
        let settings = SceneSettings {
            threads: (cores - usize::from(is_live)).max(1),
            write_files: self.stage.is_some(),
            sky: self.stage.is_some() && !self.config.no_sky,
            fades: is_live,
            final_only_until: assets
                .cache
                .get(&trip.address.to_string())
                .map_or(0, |_| now + RETURN_TIMEOUT),
            moving_nodes: crate::stardust::moving_nodes(),
        };
        self.venue.scene = Some(Scene::new(
            assets.clone(),
            settings,
            Visitor::standing_at(arrival).head.position,
        )?);
        Ok(())
    }

    fn advance_scene(&mut self, now: Micros, visitor: Visitor) {
        let Venue {
            scene: Some(scene),
            session,
            complete_at,
            ..
        } = &mut self.venue
        else {
            return;
        };
        let moment = FrameContext {
            now,
            server_time: session.server_time(now),
            running: complete_at.map_or(0.0, |complete_at| {
                clock::seconds(now.saturating_sub(complete_at))
            }),
            visitor: visitor.head.position,
            loading: matches!(
                session.link,
                ConnectionState::Connecting | ConnectionState::Loading
            ),
        };
        for update in scene.advance(&mut session.world, moment) {
            match (&mut self.stage, update) {
                (Some(stage), update) => stage.submit(update),
                (None, Update::Swap(swap)) => swap
                    .into_iter()
                    .for_each(|(node, _)| scene.shown(node, None)),
                (None, _) => {}
            }
        }
    }

    fn advance_stage(&mut self, now: Micros) {
        let Some(stage) = &mut self.stage else { return };
        for (node, failure) in stage.advance(now) {
            self.venue
                .scene
                .iter_mut()
                .for_each(|scene| scene.shown(node, failure.clone()));
        }
        let (drawn, lit, elapsed) = (
            stage.usage().models > 0,
            self.scene().is_some_and(Scene::has_first_light),
            self.elapsed(),
        );
        self.milestones.first_drawn = self.milestones.first_drawn.or(drawn.then_some(elapsed));
        self.milestones.first_light = self.milestones.first_light.or(lit.then_some(elapsed));
    }

    fn compile_seconds(&self) -> f64 {
        self.scene()
            .map_or(0.0, |scene| scene.compile_time.as_secs_f64())
    }

    fn elapsed(&self) -> f64 {
        clock::seconds(clock::now() - self.began)
    }

    pub fn world(&self) -> &World {
        &self.venue.session.world
    }

    pub fn spawn(&self) -> Pose {
        self.venue.session.spawn.unwrap_or_default()
    }

    pub fn scene(&self) -> Option<&Scene> {
        self.venue.scene.as_ref()
    }

    pub fn stage(&self) -> Option<&Presenter> {
        self.stage.as_ref()
    }

    fn report(&self) -> Report {
        let Venue {
            session,
            assets,
            scripting,
            complete_at,
            ..
        } = &self.venue;
        Report {
            entities: self.world().domain_entities().count(),
            skipped: session
                .unreadable
                .iter()
                .cloned()
                .chain(
                    self.scene()
                        .into_iter()
                        .flat_map(|scene| scene.skipped(self.world())),
                )
                .collect(),
            assets: report::assets(
                &assets
                    .as_ref()
                    .map(|assets| assets.stats())
                    .unwrap_or_default(),
            ),
            scripts: scripting.stats(),
            people: self
                .world()
                .people()
                .map(|(_, person)| person.name.clone())
                .collect(),
            compositor: self
                .stage
                .as_ref()
                .map(Presenter::usage)
                .unwrap_or_default(),
            frames: self.frame_costs.summary(),
            seconds: Milestones {
                recompiling: complete_at
                    .map_or(0.0, |_| self.compile_seconds() - self.milestones.compiling),
                ..self.milestones
            },
            protocol: session.generation,
        }
    }

    /// Writes the report and says goodbye, however the visit went, then passes its `outcome` on.
    pub async fn end(mut self, outcome: Result<()>) -> Result<()> {
        terminal::show_progress(None, (0, 0));
        let reported = self
            .config
            .report
            .as_deref()
            .map(|path| output::write(path, &serde_json::to_vec_pretty(&self.report())?));
        self.cockpit = None;
        self.venue.leave().await;
        if let Some(stage) = self.stage.take() {
            stage.leave().await;
        }
        outcome.and(reported.unwrap_or(Ok(())))
    }
}
