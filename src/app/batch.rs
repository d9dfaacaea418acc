//! A visit with no user, which ends in a result: `snapshot` and `export`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use glam::DVec3;

use super::{
    active_world::{ActiveWorld, WorldSetup},
    catch_up::CatchUp,
    config::Config,
    location::Location,
    presence::Outfit,
    report::{Metrics, Report, check_report, write_report},
    scripting::UserScripts,
    sink::FrameSink,
    source::WantedServers,
    terminal::{self, StatusTimer},
    travel::{Attempt, TravelRequest},
};
use crate::{
    assets::cache::Cache,
    base::{
        clock,
        pose::{EYE_HEIGHT, Pose},
        text::printable,
    },
    overte::address::Address,
    player::Player,
    stardust::presenter::Usage,
};

const BAKING_AFTER_TIME_LIMIT: Duration = Duration::from_secs(2);

pub struct BatchRun<S> {
    config: Config,
    sink: S,
    cache: Option<Arc<Cache>>,
    location: Location,
    /// Overrides the place of the visitor's eye. The heading stays the spawn point's.
    eye: Option<DVec3>,
    player: Player,
    metrics: Metrics,
    status: StatusTimer,
}

impl<S: FrameSink> BatchRun<S> {
    pub fn new(config: &Config, sink: S, eye: Option<DVec3>) -> Self {
        Self {
            config: config.clone(),
            sink,
            cache: None,
            location: Location::Nowhere,
            eye,
            player: Player::default(),
            metrics: Metrics::new(clock::now()),
            status: StatusTimer::default(),
        }
    }

    /// Returns once the whole world is on show and `--after` has passed.
    pub async fn run(&mut self, address: &Address) -> Result<&ActiveWorld> {
        check_report(&self.config)?;
        let cache = self.cache.insert(self.config.open_cache()?).clone();
        let mut attempt = Attempt::new(TravelRequest::to(address.clone()));
        loop {
            let name = printable(attempt.address().name());
            terminal::show_progress(Some(&format!("Connecting to {name}")), (0, 0));
            let wanted = if S::DRAWS {
                WantedServers::for_showing(&self.config, None)
            } else {
                WantedServers::default()
            };
            let source = attempt
                .find(&self.config, &cache, wanted)
                .await?
                .join(&self.config, &cache);
            self.location.leave().await;
            self.sink.clear();
            self.location = Location::joining(name, attempt.reached(), source, cache.clone());
            match self.load().await {
                Ok(()) => break,
                Err(error) => attempt.recover(error, &self.config).await?,
            }
        }
        if let Some(stay) = self.config.after {
            let began = Instant::now();
            while began.elapsed() < stay {
                self.frame().await?;
            }
            self.catch_up(CatchUp::of_changes(clock::now())).await?;
        }
        self.location
            .world()
            .context("the world has no arrival point")
    }

    async fn load(&mut self) -> Result<()> {
        let mut feet = loop {
            self.sink.next_frame().await?;
            if let Some(feet) = self.location.advance_joining(clock::now())? {
                break feet;
            }
        };
        if let Some(eye) = self.eye {
            feet.position = eye - DVec3::Y * EYE_HEIGHT;
        }
        self.player.arrive(feet);
        self.sink.follow(&self.player);
        let setup = WorldSetup {
            config: &self.config,
            outfit: &Outfit::of(&self.config),
            is_drawn: S::DRAWS,
            is_live: false,
            translucent_layers: None,
            mix: None,
        };
        self.location.enter(setup, feet, clock::now())?;
        if let Some((world, cache)) = self.location.world_mut().zip(self.cache.as_ref()) {
            world.scripting_mut().user = Some(UserScripts::new(
                self.config.scripts.clone(),
                &self.config,
                cache,
            ));
        }
        self.catch_up(CatchUp::of_load()).await?;
        if let Some(world) = self.location.world_mut() {
            world.complete(&mut self.metrics, clock::now());
        }
        Ok(())
    }

    async fn catch_up(&mut self, mut catch_up: CatchUp) -> Result<()> {
        loop {
            self.frame().await?;
            let now = clock::now();
            if self
                .location
                .world()
                .is_none_or(|world| catch_up.poll(world.progress(now), now))
            {
                return self.finish_presenting().await;
            }
        }
    }

    /// Gives up the downloads, and bakes what has come for a moment longer.
    pub async fn stop_waiting(&mut self) -> Result<()> {
        if let Some(world) = self.location.world() {
            world.assets().close();
        }
        let baked = self.catch_up(CatchUp::of_changes(clock::now()));
        tokio::time::timeout(BAKING_AFTER_TIME_LIMIT, baked)
            .await
            .unwrap_or(Ok(()))
    }

    /// The scene rests meanwhile, so that a world that never stops changing cannot keep us here.
    pub async fn finish_presenting(&mut self) -> Result<()> {
        while !self.sink.is_tidy()
            && let Some(world) = self.location.world_mut()
        {
            if self.sink.next_frame().await? {
                world.present(&mut self.sink, &mut self.metrics, clock::now());
            }
        }
        Ok(())
    }

    /// The stages of a frame, but for input. Nobody is there to be moved or told anything.
    async fn frame(&mut self) -> Result<()> {
        let is_ready = self.sink.next_frame().await?;
        let now = clock::now();
        let visitor = self.player.visitor();
        if self.status.is_due(now) {
            terminal::show_progress(
                self.location.activity().as_deref(),
                self.location.progress(),
            );
        }
        let Some(world) = self.location.world_mut() else {
            return Ok(());
        };
        if world.is_complete() {
            self.metrics.note_frame();
        }
        world.receive(&visitor, now)?;
        world.apply_effects(now);
        world.settle(&visitor, now);
        for update in world.extract(&visitor, now)? {
            self.sink.submit(update);
        }
        if is_ready {
            world.present(&mut self.sink, &mut self.metrics, now);
        }
        Ok(())
    }

    pub fn world(&self) -> Option<&ActiveWorld> {
        self.location.world()
    }

    /// Where the visitor's feet are.
    pub fn feet(&self) -> Pose {
        self.player.visitor().feet
    }

    pub fn usage(&self) -> Usage {
        self.sink.usage()
    }

    /// Writes the report and says goodbye, however the visit went, then passes its `outcome` on.
    pub async fn end(mut self, outcome: Result<()>) -> Result<()> {
        terminal::show_progress(None, (0, 0));
        let reported = write_report(&self.config, || {
            self.metrics.complete(Report {
                compositor: self.sink.usage(),
                visitor: self.location.world().map(|_| self.player.visitor().into()),
                ..self.location.report()
            })
        });
        self.location.leave().await;
        self.sink.leave().await;
        if let Some(cache) = self.cache {
            cache.close();
        }
        outcome.and(reported)
    }
}
