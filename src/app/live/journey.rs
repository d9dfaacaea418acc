//! The journey that is under way, from looking a place up until its world is on show.

use std::{rc::Rc, sync::Arc};

use anyhow::Result;
use futures_util::FutureExt;
use tokio::task::JoinHandle;

use crate::{
    app::{
        catch_up::CatchUp,
        config::Config,
        source::{Source, WantedServers},
        travel::Attempt,
    },
    assets::cache::Cache,
};

#[derive(Default)]
pub enum Journey {
    #[default]
    None,
    /// The old world stays until the new one has been found.
    LookingUp(PlaceLookup),
    Loading(Box<Attempt>, CatchUp),
}

/// A search for a place, which is given up when this is dropped.
pub struct PlaceLookup {
    name: String,
    task: JoinHandle<Result<(Attempt, Source)>>,
}

impl PlaceLookup {
    pub fn start(
        name: String,
        mut attempt: Attempt,
        config: Rc<Config>,
        cache: Arc<Cache>,
        wanted: WantedServers,
    ) -> Self {
        let task = tokio::task::spawn_local(async move {
            let source = attempt.open(&config, &cache, wanted).await?;
            Ok((attempt, source))
        });
        Self { name, task }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn poll(&mut self) -> Option<Result<(Attempt, Source)>> {
        Some(
            (&mut self.task)
                .now_or_never()?
                .map_err(anyhow::Error::from)
                .flatten(),
        )
    }
}

impl Drop for PlaceLookup {
    fn drop(&mut self) {
        self.task.abort();
    }
}
