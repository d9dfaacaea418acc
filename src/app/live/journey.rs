//! The journey that is under way, from looking a place up until its world is on show.

use std::{net::SocketAddrV4, rc::Rc, sync::Arc};

use anyhow::Result;
use futures_util::FutureExt;
use tokio::task::JoinHandle;

use crate::{
    app::{
        catch_up::CatchUp,
        config::Config,
        location::Location,
        source::{Found, WantedServers},
        travel::Attempt,
    },
    assets::cache::Cache,
};

#[derive(Default)]
pub enum Journey {
    #[default]
    None,
    LookingUp(PlaceLookup),
    /// The old world stays until the new one has answered. A domain's socket is given.
    Calling(Box<Attempt>, Location, Option<SocketAddrV4>),
    Loading(Box<Attempt>, CatchUp),
}

impl Journey {
    /// The place that is being tried while the old world stays.
    pub fn tried_place(&self) -> Option<&str> {
        match self {
            Self::LookingUp(lookup) => Some(lookup.name()),
            Self::Calling(_, location, _) => Some(location.name()),
            Self::None | Self::Loading(..) => None,
        }
    }
}

/// A search for a place, which is given up when this is dropped.
pub struct PlaceLookup {
    name: String,
    task: JoinHandle<Result<(Attempt, Found)>>,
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
            let found = attempt.find(&config, &cache, wanted).await?;
            Ok((attempt, found))
        });
        Self { name, task }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn poll(&mut self) -> Option<Result<(Attempt, Found)>> {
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
