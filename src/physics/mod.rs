//! Floors, rays and falling things, worked out on a thread of their own by rapier.

pub mod feed;
pub mod holding;
mod hull;
pub mod ownership;
mod shapes;
mod simulation;
pub mod solids;
pub mod walker;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use glam::{DVec3, Vec3};
use rapier3d::prelude::SharedShape;
use uuid::Uuid;

pub use self::shapes::is_grabbable;
use self::simulation::Simulation;
use crate::{
    assets::Assets,
    base::{clock, pose::Pose},
    entity::Entity,
};

/// The cosine of the steepest slope that counts as a floor.
pub const LEVEL_ENOUGH: f32 = 0.64;
const STEP: Duration = Duration::from_micros(11_111);
/// How often the thread checks again while it waits for models.
const IDLE_PAUSE: Duration = Duration::from_millis(50);
/// After a longer stall, the time is lost and not made up.
const MAX_STEPS_AT_ONCE: u32 = 10;

/// An entity as physics needs it.
pub struct BodyInput {
    pub entity: Arc<Entity>,
    pub pose: Pose,
    /// The entity hangs from a dynamic one, and so must not be in that one's way.
    pub is_passenger: bool,
    /// The priority of the downloads for the entity's shape.
    pub priority: f32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BodyState {
    pub pose: Pose,
    pub velocity: Vec3,
    pub spin: Vec3,
}

pub enum PhysicsCommand {
    /// Makes an entity's body, or makes it again with a new shape.
    Build(Uuid, BodyInput),
    /// The entity has moved, and its collider is as it was.
    Place(Uuid, BodyInput),
    Remove(Uuid),
    /// Billboards turn to this eye before the next rays.
    Face(DVec3),
    /// From a point along a direction. Only the latest under each number is answered.
    Probe(u64, DVec3, DVec3),
    /// Lets the entity fall and collide, starting from this state.
    Launch(Uuid, BodyState),
    Hold(Uuid, Pose),
    /// Someone else moves the entity now, or nobody does.
    Yield(Uuid),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub id: Uuid,
    pub point: DVec3,
    pub normal: Vec3,
}

/// What a ray meets first.
#[derive(Clone, Copy, Debug, Default)]
pub struct RayHits {
    /// Of what a visitor cannot walk through, visible or not.
    pub obstacle: Option<Hit>,
    /// Of what can be seen and pointed at.
    pub target: Option<Hit>,
}

#[derive(Clone, Copy, Debug)]
pub struct Contact {
    pub entities: [Uuid; 2],
    pub has_begun: bool,
    pub point: DVec3,
    pub penetration: Vec3,
    pub velocity_change: Vec3,
}

pub enum Outcome {
    RayCast(u64, RayHits),
    /// A body that was launched, or was struck by one that was.
    Moved(Uuid, BodyState),
    CameToRest(Uuid, Pose),
    Touched(Contact),
    /// An entity's collision shape, if it has one, is ready.
    Shaped(Uuid, Option<SharedShape>),
    Removed(Uuid),
}

/// Runs until dropped.
pub struct Physics {
    commands: Sender<Vec<PhysicsCommand>>,
    outcomes: Receiver<Vec<Outcome>>,
}

impl Physics {
    /// Single precision is finest near `origin`.
    pub fn start(assets: Arc<Assets>, origin: DVec3) -> Result<Self> {
        let (commands, inbox) = mpsc::channel();
        let (outbox, outcomes) = mpsc::sync_channel(MAX_STEPS_AT_ONCE as usize * 4);
        std::thread::Builder::new()
            .name("physics".into())
            .spawn(move || {
                if catch_unwind(AssertUnwindSafe(|| {
                    run(
                        Simulation::new(assets, origin, clock::now()),
                        &inbox,
                        &outbox,
                    )
                }))
                .is_err()
                {
                    tracing::warn!(
                        "physics has stopped by a fault in Planetfall; please report this world"
                    );
                }
            })?;
        Ok(Self { commands, outcomes })
    }

    pub fn send(&self, commands: Vec<PhysicsCommand>) {
        // If the thread has failed, it has said so.
        let _ = self.commands.send(commands);
    }

    pub fn outcomes(&self) -> impl Iterator<Item = Outcome> {
        self.outcomes.try_iter().flatten()
    }
}

fn run(
    mut simulation: Simulation,
    inbox: &Receiver<Vec<PhysicsCommand>>,
    outbox: &mpsc::SyncSender<Vec<Outcome>>,
) {
    let mut next_step = Instant::now();
    loop {
        let pause = if simulation.is_active() {
            next_step.saturating_duration_since(Instant::now())
        } else {
            IDLE_PAUSE
        };
        let first = match inbox.recv_timeout(pause) {
            Err(RecvTimeoutError::Disconnected) => return,
            first => first.ok(),
        };
        let was_active = simulation.is_active();
        let mut outcomes = simulation.apply(
            first.into_iter().chain(inbox.try_iter()).flatten(),
            clock::now(),
        );
        let now = Instant::now();
        next_step = next_step.max(now - STEP * if was_active { MAX_STEPS_AT_ONCE } else { 0 });
        while next_step <= now && simulation.is_active() {
            next_step += STEP;
            simulation.step(STEP.as_secs_f32(), &mut outcomes);
        }
        if !outcomes.is_empty() && outbox.send(outcomes).is_err() {
            return;
        }
    }
}
