//! What runs a served world's server scripts and plays its sounds. As in Overte, it joins the domain with rights of its own.

use std::{
    net::SocketAddrV4,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use tokio::sync::mpsc;
use tracing::{Instrument, Span};
use uuid::Uuid;

use super::{
    asset_server::AssetChannel,
    config::Config,
    replica::{ConnectionState, Incoming, Replica},
    scripting::Scripting,
    sounds::Sounds,
    source,
    stored::private_folders,
};
use crate::{
    assets::{Assets, fetch::Trust},
    audio::Mix,
    base::{clock::Micros, pose::Pose},
    entity::{
        feed::{DomainCommand, MethodCall},
        people::{AvatarPose, Visitor},
    },
    overte::{
        address::Address,
        domain::packets::NodeType,
        driver::{Channels, Connection},
    },
    scripts::{Effect, ScriptEvent, ScriptKind, ScriptSettings, Setup},
    world::motion::Playback,
};

const EVENTS_WAITING: usize = 16;
const COMMANDS_WAITING: usize = 4096;
const CALLS_PER_TURN: usize = 100;

/// The domain that is served, and the world that it came from.
pub struct ServedWorld<'a> {
    pub domain: SocketAddrV4,
    /// By which the domain knows its script server.
    pub key: Uuid,
    /// What visitors hear.
    pub mix: Arc<Mutex<Mix>>,
    pub address: &'a Address,
    /// For scripts and sounds.
    pub trust: Trust,
}

pub struct ScriptServer {
    replica: Replica,
    assets: Arc<Assets>,
    scripting: Scripting,
    sounds: Sounds,
    is_stopping: bool,
    span: Span,
}

impl ScriptServer {
    pub async fn join(served: ServedWorld<'_>, config: &Config) -> Result<Self> {
        let span = tracing::info_span!("script server");
        let cache = config.open_cache()?;
        let servers = vec![NodeType::AVATAR_MIXER, NodeType::MESSAGES_MIXER];
        let connection = Connection::open_as_server(served.domain, served.key, servers).await?;
        let (event_queue, events) = mpsc::channel(EVENTS_WAITING);
        let (commands, command_queue) = mpsc::channel(COMMANDS_WAITING);
        let (calls, asset_calls) = mpsc::unbounded_channel();
        let task = connection.run(Channels {
            events: event_queue,
            calls: asset_calls,
            commands: command_queue,
            audio_sink: None,
        });
        let task = tokio::spawn(task.instrument(span.clone()));
        let mut replica = Replica::new(events, Some(commands), task);
        replica.world_mut().motion.playback = Playback::Raw;
        // The avatar mixer tells only those who stand somewhere. With no name, nobody is shown this one.
        replica.send(DomainCommand::Stand(AvatarPose::default(), Pose::default()));

        let host = served.domain.ip().to_string();
        let asset_server = Box::new(AssetChannel {
            host: host.clone(),
            calls,
        });
        let fetcher = source::fetcher(config, &cache, served.trust, Some(asset_server));
        let assets = Assets::new(fetcher, cache);
        assets.follow_files();
        let setup = Setup {
            kind: ScriptKind::Server,
            href: format!("hifi://{}", served.domain),
            hostname: host,
            world_url: served
                .address
                .world_url()
                .filter(|_| served.trust == Trust::Disk)
                .cloned(),
            assets: assets.clone(),
            has_audio: true,
            settings: ScriptSettings::default(),
            shared: Default::default(),
            private_folders: private_folders(),
        };
        let scripting = Scripting::new(served.address, setup, config.no_scripts);
        if !config.no_scripts && !scripting.is_allowed() {
            tracing::warn!(
                "no server script runs, since this world's scripts are switched off; open its file, and switch them on in the panel"
            );
        }
        Ok(Self {
            sounds: Sounds::for_domain(replica.world(), served.mix),
            replica,
            assets,
            scripting,
            is_stopping: false,
            span,
        })
    }

    /// One step. Visitors' calls are taken only once the world's scripts have loaded. Gives the calls for visitors.
    pub fn turn(
        &mut self,
        calls: impl Iterator<Item = MethodCall>,
        now: Micros,
    ) -> Result<Vec<MethodCall>> {
        let _span = self.span.clone().entered();
        if self.replica.state() == ConnectionState::Loaded && self.scripting.have_started(now) {
            for call in calls.take(CALLS_PER_TURN) {
                self.scripting.tell(ScriptEvent::Remote(call));
            }
        }
        for incoming in self.replica.receive(now)? {
            if let Incoming::Message(message) = incoming {
                self.scripting.tell(ScriptEvent::Message(message));
            }
        }
        let for_visitors = self.apply_effects(now);
        self.replica
            .world_mut()
            .reload(&self.assets.take_recovered());
        for file in self.assets.take_outdated().files {
            self.scripting.tell(ScriptEvent::Saved(file));
        }

        let changes = self.replica.world_mut().take_changes();
        self.replica.send_edits();
        if !self.is_stopping {
            self.scripting
                .extract(&self.replica, &changes, &Visitor::default(), now)?;
        }
        let world = self.replica.world();
        self.sounds
            .extract(world, &changes, &self.assets, Pose::default(), false);
        Ok(for_visitors)
    }

    fn apply_effects(&mut self, now: Micros) -> Vec<MethodCall> {
        let mut for_visitors = Vec::new();
        for effect in self.scripting.take_effects(now) {
            let editor = &mut self.replica.editor(now);
            match effect {
                Effect::Change(change) => _ = self.scripting.submit(editor, change),
                Effect::Discard(id) => self.scripting.discard(editor, id),
                Effect::Command(DomainCommand::Call(call)) => for_visitors.push(call),
                Effect::Command(command) => self.replica.send(command),
                Effect::Play(id, sound, how) => self.sounds.play(id, &sound, how),
                Effect::Silence(id) => self.sounds.stop(id),
                // The rest are for a visitor, and there is none.
                _ => {}
            }
        }
        for_visitors
    }

    /// Has every script unload, which takes some more turns.
    pub fn stop(&mut self) {
        self.is_stopping = true;
        self.scripting.stop();
    }

    pub fn is_running_scripts(&self) -> bool {
        self.scripting.is_running()
    }

    pub async fn leave(mut self) {
        self.scripting.finish_saving().await;
        self.assets.close();
        self.replica.leave().await;
    }
}
