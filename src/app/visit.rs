//! The frame loop.

use std::{num::NonZero, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use glam::DVec3;

use super::{
    output,
    report::{self, FrameCosts, Milestones, Report},
    session::{Link, Session},
    source, terminal,
    travel::{self, Portals},
};
use crate::{
    assets::{Assets, fetch::Trust},
    basics::{
        clock::{self, MILLISECOND, Micros, SECOND},
        pose::{EYE_HEIGHT, Pose},
        text::printable,
    },
    cli::Options,
    overte::address::Address,
    scene::{Moment, Scene, Settings, update::Update},
    stardust::stage::Stage,
    world::{World, motion::Playback},
};

/// A compositor sends no frames while the headset sleeps, but the world must still keep up.
const FRAME_PATIENCE: Duration = Duration::from_millis(100);
const FRAME_WITHOUT_COMPOSITOR: Duration = Duration::from_millis(1);
/// With no user to wait for it, a compositor that stays silent this long has hung.
const STALL_LIMIT: Micros = 30 * SECOND;
const MAX_REDIRECTS: usize = 3;
const STATUS_INTERVAL: Micros = 250 * MILLISECOND;
const WELCOME_TIME: Micros = 3 * SECOND;

/// How far down the pipeline a visit goes.
pub enum Depth {
    Entities,
    Looks,
    /// In the built-in compositor.
    Picture(Stage),
    /// In a user's session, where one core is left for everything else.
    Live(Stage),
}

pub struct Visit<'a> {
    address: Address,
    /// What the present world has earned, which is all that its links get.
    trust: Trust,
    portals: Portals,
    /// What went wrong with the last portal.
    mishap: Option<String>,
    options: &'a Options,
    session: Session,
    assets: Option<Arc<Assets>>,
    wants_scene: bool,
    live: bool,
    scene: Option<Scene>,
    stage: Option<Stage>,
    /// Overrides the place of the visitor's eye; the heading stays the spawn point's.
    eye: Option<DVec3>,
    began: Micros,
    complete_at: Option<Micros>,
    last_frame: Micros,
    next_status: Micros,
    milestones: Milestones,
    frame_costs: FrameCosts,
}

impl<'a> Visit<'a> {
    pub fn new(address: &Address, options: &'a Options, depth: Depth, eye: Option<DVec3>) -> Self {
        Self {
            address: address.clone(),
            trust: Trust::Disk,
            portals: Portals::default(),
            mishap: None,
            options,
            session: Session::default(),
            assets: None,
            wants_scene: !matches!(depth, Depth::Entities),
            live: matches!(depth, Depth::Live(_)),
            scene: None,
            stage: if let Depth::Picture(stage) | Depth::Live(stage) = depth {
                Some(stage)
            } else {
                None
            },
            eye,
            began: clock::now(),
            complete_at: None,
            last_frame: clock::now(),
            next_status: 0,
            milestones: Milestones::default(),
            frame_costs: FrameCosts::default(),
        }
    }

    /// Returns once the whole world is on show.
    pub async fn load(&mut self) -> Result<()> {
        self.options
            .report
            .as_deref()
            .map(output::check)
            .transpose()?;
        self.go(self.address.clone(), Trust::Disk).await
    }

    /// Follows redirects, and tries once more if the account can be mended.
    async fn go(&mut self, mut address: Address, mut origin: Trust) -> Result<()> {
        let (mut refusals, mut mended) = (Vec::new(), false);
        loop {
            let Err(error) = self.enter(address.clone(), origin).await else {
                return Ok(());
            };
            if let Some(link) = travel::redirect(&error).filter(|_| refusals.len() < MAX_REDIRECTS)
            {
                tracing::warn!(
                    "{} is full, and sends its visitors to {}",
                    printable(address.name()),
                    printable(link)
                );
                (address, origin) = (address.follow(link)?, self.trust);
                refusals.push(error.to_string());
            } else if std::mem::replace(&mut mended, true)
                || !travel::mend_account(&error, self.options).await
            {
                return Err(refusals
                    .into_iter()
                    .take(1)
                    .fold(error, anyhow::Error::context));
            }
        }
    }

    async fn enter(&mut self, address: Address, origin: Trust) -> Result<()> {
        if self.assets.take().is_some() {
            std::mem::take(&mut self.session).leave().await;
            self.stage.iter_mut().for_each(Stage::begin_again);
            (self.scene, self.complete_at, self.portals) = Default::default();
        }
        self.address = address.clone();
        let cache = source::open_cache(self.options)?;
        let mut opening = std::pin::pin!(source::open(&address, origin, self.options, &cache));
        let source = loop {
            tokio::select! {
                source = &mut opening => break source?,
                frame = self.frame() => frame?,
            }
        };
        self.trust = source.trust;
        self.session.attach(source.events, source.task);
        self.assets = Some(Assets::new(source.fetcher, cache.clone()));

        while self.session.link != Link::Loaded || self.session.spawn.is_none() {
            self.frame().await?;
        }
        self.catch_up().await?;
        self.complete_at = Some(clock::now());
        if self.stage.is_some() {
            cache.remember(&address.to_string(), "", b"shown");
        }
        self.milestones.complete = Some(self.elapsed());
        self.milestones.compiling = self.compile_seconds();
        Ok(())
    }

    /// Stays for `--after`, or if that is not given and the visit is live, until interrupted.
    pub async fn stay(&mut self) -> Result<()> {
        let Some(stay) = self.options.after.or(self.live.then_some(Duration::MAX)) else {
            return Ok(());
        };
        let began = std::time::Instant::now();
        while began.elapsed() < stay {
            self.frame().await?;
            let head = self.tracked_head();
            if let Some(link) =
                head.and_then(|head| self.portals.entered(&self.session.world, head))
            {
                self.take_portal(&link).await?;
            }
        }
        self.catch_up().await
    }

    /// One that leads nowhere brings the visitor back.
    async fn take_portal(&mut self, link: &str) -> Result<()> {
        let (here, trust) = (self.address.clone(), self.trust);
        self.mishap = None;
        let Err(error) = async { self.go(here.follow(link)?, trust).await }.await else {
            return Ok(());
        };
        let mishap = printable(&format!("The portal to {link} failed: {error:#}"));
        tracing::warn!("{mishap}");
        self.mishap = Some(mishap);
        self.go(here, trust).await
    }

    /// Runs until everything received so far is on show. Later changes do not prolong it.
    async fn catch_up(&mut self) -> Result<()> {
        while self.wants_scene && (self.scene.is_none() || self.session.world.has_touched()) {
            self.frame().await?;
        }
        let moment = clock::now();
        while self
            .scene
            .as_ref()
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
        let ready = tokio::time::timeout(FRAME_PATIENCE, stage.next_frame())
            .await
            .ok()
            .transpose()?
            .is_some();
        if ready {
            self.last_frame = clock::now();
        } else if self.options.after.is_some() && clock::now() > self.last_frame + STALL_LIMIT {
            bail!(
                "the Stardust compositor has sent no frame for {} s; it may have hung",
                STALL_LIMIT / SECOND
            );
        }
        Ok(ready)
    }

    async fn frame(&mut self) -> Result<()> {
        let compositor_ready = self.wait_for_compositor().await?;
        let now = clock::now();
        if self.complete_at.is_some() {
            self.frame_costs.note_frame();
        }

        self.session.advance(now)?;
        self.session.world.motion.playback = match self.options.raw_motion {
            _ if !self.wants_scene || !self.live && self.complete_at.is_none() => Playback::Paused,
            true => Playback::Raw,
            false => Playback::Buffered,
        };
        self.advance_scene(now)?;
        if compositor_ready {
            self.advance_stage(now);
        }
        if compositor_ready && now >= self.next_status {
            self.next_status = now + STATUS_INTERVAL;
            self.show_status(now);
        }
        Ok(())
    }

    fn tracked_head(&self) -> Option<DVec3> {
        self.stage.as_ref().filter(|_| self.live)?.visitor()
    }

    /// The spot of the world under the visitor's feet.
    pub fn arrival(&self) -> Option<Pose> {
        let spawn = self.session.spawn?.upright();
        Some(Pose {
            position: self
                .eye
                .map_or(spawn.position, |eye| eye - DVec3::Y * EYE_HEIGHT),
            ..spawn
        })
    }

    fn advance_scene(&mut self, now: Micros) -> Result<()> {
        let Some((arrival, assets)) = self
            .arrival()
            .zip(self.assets.as_ref())
            .filter(|_| self.wants_scene)
        else {
            return Ok(());
        };
        let eye = arrival.position + DVec3::Y * EYE_HEIGHT;
        let head = self.tracked_head();
        let scene = match &mut self.scene {
            Some(scene) => scene,
            None => {
                self.stage
                    .iter_mut()
                    .for_each(|stage| stage.arrive_at(arrival));
                let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
                let settings = Settings {
                    threads: (cores - usize::from(self.live)).max(1),
                    write_files: self.stage.is_some(),
                    sky: self.stage.is_some() && !self.options.no_sky,
                    fades: self.live,
                    final_only_until: match assets.cache.recall(&self.address.to_string()) {
                        Some(_) => now + SECOND,
                        None => 0,
                    },
                    moving_nodes: crate::stardust::moving_nodes(),
                };
                self.scene
                    .insert(Scene::new(assets.clone(), settings, eye)?)
            }
        };
        let moment = Moment {
            now,
            server_time: self.session.server_time(now),
            running: self.complete_at.map_or(0.0, |complete_at| {
                clock::seconds(now.saturating_sub(complete_at))
            }),
            visitor: head.unwrap_or(eye),
            loading: matches!(self.session.link, Link::Connecting | Link::Loading),
        };
        for update in scene.advance(&mut self.session.world, moment) {
            match (&mut self.stage, update) {
                (Some(stage), update) => stage.submit(update),
                (None, Update::Swap(swap)) => swap
                    .into_iter()
                    .for_each(|(node, _)| scene.shown(node, None)),
                (None, _) => {}
            }
        }
        Ok(())
    }

    fn advance_stage(&mut self, now: Micros) {
        let Some(stage) = &mut self.stage else { return };
        for (node, failure) in stage.advance(now) {
            self.scene
                .iter_mut()
                .for_each(|scene| scene.shown(node, failure.clone()));
        }
        let (drawn, lit, elapsed) = (
            stage.usage().models > 0,
            self.scene.as_ref().is_some_and(Scene::has_first_light),
            self.elapsed(),
        );
        self.milestones.first_drawn = self.milestones.first_drawn.or(drawn.then_some(elapsed));
        self.milestones.first_light = self.milestones.first_light.or(lit.then_some(elapsed));
    }

    fn show_status(&mut self, now: Micros) {
        let place = printable(self.address.name());
        let entities = self.session.world.held();
        let progress @ (done, wanted) = self
            .assets
            .as_ref()
            .map_or((0, 0), |assets| assets.progress());
        let busy = match self.session.link {
            Link::Connecting => Some(format!("Connecting to {place}")),
            Link::Reconnecting => Some(format!("Lost {place}; trying again")),
            _ if done < wanted => Some(format!(
                "Loading {place}: {entities} entities, {done} of {wanted} assets"
            )),
            link if link == Link::Loading || self.complete_at.is_none() => {
                Some(format!("Loading {place}: {entities} entities"))
            }
            _ => None,
        };
        terminal::show_progress(busy.as_deref(), progress);
        let welcome = || match self
            .assets
            .as_ref()
            .map_or(0, |assets| assets.tally().failed.len())
        {
            0 => format!("Welcome to {place}"),
            failed => format!("Welcome to {place}. {failed} of its assets could not be loaded"),
        };
        let just_arrived = self
            .complete_at
            .is_some_and(|complete_at| now < complete_at + WELCOME_TIME);
        let status =
            busy.or_else(|| just_arrived.then(|| self.mishap.clone().unwrap_or_else(welcome)));
        self.stage
            .iter_mut()
            .for_each(|stage| stage.show_status(status.as_deref()));
    }

    fn compile_seconds(&self) -> f64 {
        self.scene
            .as_ref()
            .map_or(0.0, |scene| scene.compile_time.as_secs_f64())
    }

    fn elapsed(&self) -> f64 {
        clock::seconds(clock::now() - self.began)
    }

    pub fn world(&self) -> &World {
        &self.session.world
    }

    pub fn spawn(&self) -> Pose {
        self.session.spawn.unwrap_or_default()
    }

    pub fn scene(&self) -> Option<&Scene> {
        self.scene.as_ref()
    }

    pub fn stage(&self) -> Option<&Stage> {
        self.stage.as_ref()
    }

    fn report(&self) -> Report {
        let mut skipped = self.session.unreadable.clone();
        skipped.extend(
            self.scene
                .iter()
                .flat_map(|scene| scene.skipped(self.world())),
        );
        Report {
            entities: self.world().entities().count(),
            skipped,
            assets: report::assets(
                &self
                    .assets
                    .as_ref()
                    .map(|assets| assets.tally())
                    .unwrap_or_default(),
            ),
            compositor: self.stage.as_ref().map(Stage::usage).unwrap_or_default(),
            frames: self.frame_costs.summary(),
            seconds: Milestones {
                recompiling: self
                    .complete_at
                    .map_or(0.0, |_| self.compile_seconds() - self.milestones.compiling),
                ..self.milestones
            },
            protocol: self.session.generation,
        }
    }

    /// Writes the report and says goodbye, however the visit went, then passes its `outcome` on.
    pub async fn end(mut self, outcome: Result<()>) -> Result<()> {
        terminal::show_progress(None, (0, 0));
        let reported = self
            .options
            .report
            .as_deref()
            .map(|path| output::write(path, &serde_json::to_vec_pretty(&self.report())?));
        self.session.leave().await;
        if let Some(stage) = self.stage.take() {
            stage.leave().await;
        }
        outcome.and(reported.unwrap_or(Ok(())))
    }
}
