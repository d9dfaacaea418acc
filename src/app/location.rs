//! Where the client is: nowhere, on its way into a world, or in one.

use std::sync::Arc;

use anyhow::Result;
use tracing::Span;

use super::{
    active_world::{ActiveWorld, WorldSetup},
    chat,
    replica::{ConnectionState, Replica},
    report::Report,
    source::Source,
    travel::TravelRequest,
};
use crate::{
    assets::{Assets, cache::Cache},
    base::{clock::Micros, pose::Pose},
    entity::feed::DomainCommand,
};

#[derive(Default)]
pub enum Location {
    #[default]
    Nowhere,
    Joining(Box<Joining>),
    In(Box<ActiveWorld>),
}

/// A source that has been opened, and has not said where the visitor arrives.
pub struct Joining {
    pub name: String,
    /// How the visitor came. Its trust is what this world has earned, which is all that its links get.
    pub request: TravelRequest,
    pub replica: Replica,
    pub assets: Arc<Assets>,
    pub span: Span,
}

impl Location {
    pub fn joining(
        name: String,
        request: TravelRequest,
        source: Source,
        cache: Arc<Cache>,
    ) -> Self {
        let (mut replica, fetcher) = source.into_replica();
        replica.send(DomainCommand::Subscribe(chat::CHANNEL.into(), true));
        Self::Joining(Box::new(Joining {
            span: tracing::info_span!("world", place = name),
            name,
            request,
            replica,
            assets: Assets::new(fetcher, cache),
        }))
    }

    /// One frame of joining. If the visitor can arrive now, gives the spot of the world that is to be under their feet.
    pub fn advance_joining(&mut self, now: Micros) -> Result<Option<Pose>> {
        let Self::Joining(joining) = self else {
            return Ok(None);
        };
        let _span = joining.span.enter();
        joining.replica.receive(now)?;
        joining.replica.world_mut().take_changes();
        Ok(joining
            .replica
            .spawn()
            .map(|spawn| joining.request.arrival.unwrap_or(spawn.upright())))
    }

    /// Whether any of the world has come, or all of an empty one.
    pub fn has_answered(&self) -> bool {
        matches!(self, Self::Joining(joining) if joining.replica.state() == ConnectionState::Loaded || joining.replica.world().len() > 0)
    }

    /// Turns joining into being there.
    pub fn enter(&mut self, setup: WorldSetup<'_>, feet: Pose, now: Micros) -> Result<()> {
        *self = match std::mem::take(self) {
            Self::Joining(joining) => {
                Self::In(Box::new(ActiveWorld::new(*joining, setup, feet, now)?))
            }
            other => other,
        };
        Ok(())
    }

    pub fn world(&self) -> Option<&ActiveWorld> {
        match self {
            Self::In(world) => Some(world),
            _ => None,
        }
    }

    pub fn world_mut(&mut self) -> Option<&mut ActiveWorld> {
        match self {
            Self::In(world) => Some(world),
            _ => None,
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Nowhere => "Nowhere",
            Self::Joining(joining) => &joining.name,
            Self::In(world) => world.name(),
        }
    }

    /// Assets finished, and assets asked for.
    pub fn progress(&self) -> (usize, usize) {
        self.world()
            .map_or((0, 0), |world| world.assets().progress())
    }

    /// What the visit is still waiting for.
    pub fn activity(&self) -> Option<String> {
        match self {
            Self::Nowhere => None,
            Self::Joining(joining) => activity(&joining.name, &joining.replica, (0, 0), false),
            Self::In(world) => activity(
                world.name(),
                world.replica(),
                self.progress(),
                world.is_complete(),
            ),
        }
    }

    pub fn report(&self) -> Report {
        match self {
            Self::Nowhere => Report::default(),
            Self::Joining(joining) => joining.replica.report(),
            Self::In(world) => world.report(),
        }
    }

    /// Waits for the last save, if edits are saved here.
    pub async fn close_file(&mut self) -> Result<()> {
        match self {
            Self::Nowhere => Ok(()),
            Self::Joining(joining) => joining.replica.close_file().await,
            Self::In(world) => world.replica_mut().close_file().await,
        }
    }

    pub async fn leave(&mut self) {
        match std::mem::take(self) {
            Self::Nowhere => {}
            Self::Joining(mut joining) => joining.replica.leave().await,
            Self::In(world) => world.leave().await,
        }
    }
}

pub fn activity(
    place: &str,
    replica: &Replica,
    (done, wanted): (usize, usize),
    is_complete: bool,
) -> Option<String> {
    let entities = replica.world().len();
    match replica.state() {
        ConnectionState::Connecting => Some(format!("Connecting to {place}")),
        ConnectionState::Reconnecting => Some(format!("Lost {place}; trying again")),
        _ if done < wanted => Some(format!(
            "Loading {place}: {entities} entities, {done} of {wanted} assets"
        )),
        ConnectionState::Loaded if is_complete => None,
        _ => Some(format!("Loading {place}: {entities} entities")),
    }
}
