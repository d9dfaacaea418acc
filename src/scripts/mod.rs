//! Scripts, on a thread of their own. Each has its own QuickJS runtime, and all share a copy of the world.

mod api;
mod avatar;
mod calls;
mod canvas;
mod controls;
mod entities;
mod hands;
mod host;
mod interface;
mod joints;
mod messages;
mod notes;
mod properties;
mod quota;
mod rays;
mod requests;
mod sandbox;
mod search;
mod sounds;
mod source;
mod watchdog;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{
        Arc, Mutex,
        mpsc::{self, Receiver, SyncSender, TrySendError},
    },
};

use anyhow::Result;
use glam::Vec3;
use serde::Serialize;
use serde_json::Value as Json;
use url::Url;
use uuid::Uuid;

pub use self::{
    avatar::{Action, AvatarState, HOME_LINK, PersonState},
    controls::{Controls, HandControls, MouseControls},
    interface::{AppButton, ScriptQuestion},
    messages::LocalCall,
    notes::ScriptStats,
    properties::vector_json,
    source::{ScriptOrigin, UserAssets},
};
use crate::{
    assets::{
        Assets,
        sound::{Playing, Sound},
    },
    base::{clock::Micros, lock, pose::Pose},
    entity::{
        Change, Prop,
        feed::{Admission, DomainCommand, MethodCall},
        people::{Message, Visitor},
        prop,
    },
    model::{picture::LivePicture, skeleton::PlayedClip},
    world::{World, mirror::EntityState, roles::Role},
};

const THREAD_STACK_BYTES: usize = 16 << 20;
const BATCHES_WAITING: usize = 2;
const EFFECTS_WAITING: usize = 4096;

pub type ScriptSettings = serde_json::Map<String, Json>;
/// Entities that a script from elsewhere has given a script.
pub type Foreign = Arc<Mutex<BTreeSet<Uuid>>>;

/// Which scripts a thread runs. Its name is the scripts' `Script.context`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum ScriptKind {
    #[serde(rename = "entity_client")]
    Client,
    #[serde(rename = "entity_server")]
    Server,
    /// The user's own scripts, which belong to no entity.
    #[serde(rename = "client")]
    Interface,
}

impl ScriptKind {
    /// The property that names an entity's script.
    fn property(self) -> Option<Prop> {
        match self {
            Self::Client => Some(prop::SCRIPT),
            Self::Server => Some(prop::SERVER_SCRIPTS),
            Self::Interface => None,
        }
    }

    /// The entities that have a script of this kind.
    pub fn entities_in(self, world: &World) -> impl Iterator<Item = Uuid> {
        let role = match self {
            Self::Client => Some(Role::Scripted),
            Self::Server => Some(Role::ServerScripted),
            Self::Interface => None,
        };
        role.into_iter()
            .flat_map(|role| world.with_role(role))
            .map(|entity| entity.id)
    }
}

#[derive(Clone)]
pub struct Setup {
    pub kind: ScriptKind,
    /// The world's address, and its host or file name.
    pub href: String,
    pub hostname: String,
    /// `None` in a domain.
    pub world_url: Option<Url>,
    pub assets: Arc<Assets>,
    pub has_audio: bool,
    pub settings: ScriptSettings,
    /// No script may read from these, wherever its world is.
    pub private_folders: Vec<PathBuf>,
    pub shared: SharedState,
}

/// What the world's scripts and the user's must agree on.
#[derive(Clone)]
pub struct SharedState {
    /// Stands for the session in a world file.
    serverless_id: Uuid,
    /// The local entities of the user's scripts, each with its maker. They go on to other worlds, so no other script may change them.
    app_entities: Arc<Mutex<BTreeMap<Uuid, Uuid>>>,
    pub hands: hands::TakenHands,
}

impl Default for SharedState {
    fn default() -> Self {
        Self {
            serverless_id: Uuid::new_v4(),
            app_entities: Arc::default(),
            hands: Default::default(),
        }
    }
}

/// What scripts can see besides entities.
#[derive(Clone, Default, PartialEq)]
pub struct VisitState {
    pub visitor: Visitor,
    pub avatar: AvatarState,
    /// A script, and not the user, has just moved the visitor.
    pub was_carried: bool,
    pub people: Vec<PersonState>,
    /// Since when the world's animations have been running.
    pub animated_since: Option<Micros>,
    /// `None` in a world file.
    pub admission: Option<Admission>,
}

#[derive(Default)]
pub struct ScriptInput {
    /// The user's scripts have come to another world, which the rest of this is about.
    pub arrival: Option<(Setup, Foreign)>,
    pub server_time: Micros,
    /// Each entity that has changed, or `None` for one that has gone.
    pub changes: Vec<(Uuid, Option<EntityState>)>,
    /// No script starts until the whole world has been sent.
    pub is_whole: bool,
    /// How many of the scripts' own changes the world had taken when `changes` were read from it.
    pub changes_taken: u64,
    pub visit: Option<VisitState>,
    pub events: Vec<ScriptEvent>,
}

#[derive(Clone)]
pub enum ScriptEvent {
    /// Calls an entity's method with its ID and these arguments, and emits the signal of that name.
    Method(Uuid, &'static str, Vec<Json>),
    /// Emits a signal with these arguments.
    Signal(&'static str, Json),
    Remote(MethodCall),
    /// From the scripts of the client's other thread.
    Relayed(LocalCall),
    Controls(Controls),
    /// Of a script's button on the panel.
    Press(Uuid),
    /// To the question with this ticket.
    Answer(Uuid, Json),
    /// Loads one of the user's own scripts, as far as the last of these may fetch it.
    Start(Url, UserAssets, Arc<Assets>),
    Message(Message),
    Action(Action, f32),
    /// Whichever script has read this file is loaded again.
    Saved(Url),
}

pub enum Effect {
    Change(Change),
    /// Clears away an entity that a script made, without telling a server.
    Discard(Uuid),
    Command(DomainCommand),
    Play(Uuid, Arc<Sound>, Playing),
    Silence(Uuid),
    Visitor(VisitorRequest),
    /// Whether a script has a method for a press on this entity.
    TakesPresses(Uuid, bool),
    /// An entity that a script has just added is an avatar entity, which others see too.
    Wear(Uuid),
    Settings(ScriptSettings),
    /// For the scripts of the client's other thread.
    Relay(LocalCall),
    /// Puts a button on the panel, changes it or takes it off.
    Button(Uuid, Option<AppButton>),
    /// What has been painted on a Canvas entity.
    Picture(Uuid, LivePicture),
    /// A message for a Web entity's page.
    ToPage(Uuid, Json),
    /// The Web entity of one of the user's scripts, whose page is fetched as that script's files are.
    OwnPage(Uuid, ScriptOrigin),
    /// What the visitor's body does in the eyes of others. With nothing, it follows the user.
    Animate(Option<PlayedClip>),
    /// Whether a crowded world's physics may be kept to what is near.
    NarrowPhysics(bool),
    /// The effects from here on are for the world of the last `arrival`.
    Arrived,
    /// Every script so far has been loaded, or has failed to.
    Settled,
}

/// What a script or a portal wants done with the visitor.
#[derive(Debug, PartialEq)]
pub enum VisitorRequest {
    /// Where the feet go.
    Teleport(Pose),
    /// With no link, back to the last place. `is_portal` if the visitor has just walked into what asks.
    Travel {
        link: Option<String>,
        is_portal: bool,
    },
    Announce(String),
    /// A script has failed on something that the visitor did.
    TellOfFailure(String),
    /// Where the hips go.
    Sit(Pose),
    /// Where the feet go.
    StandUp(Pose),
    Push(Vec3),
    Resize(f32),
    Gravity(f32),
    Collisions(bool),
    OfferAvatar(String),
    /// The script gets an `Answer` with this ticket.
    Ask(Uuid, ScriptQuestion, ScriptKind),
    /// From one of the user's own scripts on this computer, which may go wherever the user may.
    TravelAsUser(String),
}

pub struct Scripts {
    batches: Option<SyncSender<ScriptInput>>,
    effects: Receiver<Effect>,
    stats: Arc<Mutex<ScriptStats>>,
}

impl Scripts {
    /// Must be called inside the runtime that is to do the downloading.
    pub fn start(setup: Setup, foreign: Foreign) -> Result<Self> {
        let (batches, inbox) = mpsc::sync_channel(BATCHES_WAITING);
        let (outbox, effects) = mpsc::sync_channel(EFFECTS_WAITING);
        let stats = Arc::<Mutex<ScriptStats>>::default();
        let runtime = tokio::runtime::Handle::current();
        let shared = stats.clone();
        let thread = std::thread::Builder::new()
            .name("scripts".into())
            .stack_size(THREAD_STACK_BYTES);
        thread.spawn(move || {
            // On Linux this is for the one thread, so that a busy script never delays a frame.
            let _ = rustix::process::nice(5);
            host::ScriptHost::new(calls::Context::new(setup, runtime, shared, foreign))
                .run(&inbox, &outbox);
        })?;
        Ok(Self {
            batches: Some(batches),
            effects,
            stats,
        })
    }

    /// Gives the batch back while the scripts are busy.
    pub fn send(&self, batch: ScriptInput) -> Option<ScriptInput> {
        match self.batches.as_ref()?.try_send(batch) {
            Err(TrySendError::Full(batch)) => Some(batch),
            _ => None,
        }
    }

    /// An error once the thread has ended and all its effects have been taken.
    pub fn next_effect(&self) -> Result<Option<Effect>, mpsc::RecvError> {
        match self.effects.try_recv() {
            Err(mpsc::TryRecvError::Disconnected) => Err(mpsc::RecvError),
            effect => Ok(effect.ok()),
        }
    }

    /// Every script unloads, and then the thread ends.
    pub fn finish(&mut self) {
        self.batches = None;
    }

    pub fn stats(&self) -> ScriptStats {
        lock(&self.stats).clone()
    }
}
