//! A visit that only receives entities, for `inspect`, `check` and `pack`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{
    config::Config,
    location::activity,
    replica::{ConnectionState, Replica},
    report::{Metrics, check_report, write_report},
    source::WantedServers,
    terminal::{self, StatusTimer},
    travel::{Attempt, TravelRequest},
};
use crate::{
    assets::Assets,
    base::{clock, text::printable},
    overte::address::Address,
};

const POLL_INTERVAL: Duration = Duration::from_millis(1);

pub struct Inspection {
    config: Config,
    replica: Replica,
    assets: Option<Arc<Assets>>,
    metrics: Metrics,
    status: StatusTimer,
}

impl Inspection {
    pub fn new(config: &Config) -> Self {
        Self {
            config: config.clone(),
            replica: Replica::default(),
            assets: None,
            metrics: Metrics::new(clock::now()),
            status: StatusTimer::default(),
        }
    }

    /// Returns once every entity has come and `--after` has passed.
    pub async fn run(&mut self, address: &Address) -> Result<&Replica> {
        check_report(&self.config)?;
        let cache = self.config.open_cache()?;
        let mut attempt = Attempt::new(TravelRequest::to(address.clone()));
        loop {
            let name = printable(attempt.address().name());
            terminal::show_progress(Some(&format!("Connecting to {name}")), (0, 0));
            let source = attempt
                .find(&self.config, &cache, WantedServers::default())
                .await?
                .join(&self.config, &cache);
            self.replica.leave().await;
            let (replica, fetcher) = source.into_replica();
            (self.replica, self.assets) = (replica, Some(Assets::new(fetcher, cache.clone())));
            match self.load(&name).await {
                Ok(()) => break,
                Err(error) => attempt.recover(error, &self.config).await?,
            }
        }
        terminal::show_progress(None, (0, 0));
        let began = Instant::now();
        self.metrics.note_complete(Duration::ZERO, clock::now());
        while self.config.after.is_some_and(|stay| began.elapsed() < stay) {
            self.frame().await?;
            self.metrics.note_frame();
        }
        Ok(&self.replica)
    }

    /// What fetches the files of the world that `run` has reached, with the trust that it has earned.
    pub fn assets(&self) -> Option<Arc<Assets>> {
        self.assets.clone()
    }

    async fn load(&mut self, name: &str) -> Result<()> {
        while self.replica.state() != ConnectionState::Loaded || self.replica.spawn().is_none() {
            self.frame().await?;
            if self.status.is_due(clock::now()) {
                terminal::show_progress(
                    activity(name, &self.replica, (0, 0), false).as_deref(),
                    (0, 0),
                );
            }
        }
        Ok(())
    }

    async fn frame(&mut self) -> Result<()> {
        tokio::time::sleep(POLL_INTERVAL).await;
        self.replica.receive(clock::now())?;
        self.replica.world_mut().take_changes();
        Ok(())
    }

    /// Writes the report and says goodbye, however the visit went, then passes its `outcome` on.
    pub async fn end(mut self, outcome: Result<()>) -> Result<()> {
        terminal::show_progress(None, (0, 0));
        let reported = write_report(&self.config, || {
            self.metrics.complete(self.replica.report())
        });
        self.replica.leave().await;
        outcome.and(reported)
    }
}
