//! Everything that a script can ask of the client. assets/scripts builds Overte's API on these.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Context as _;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use tokio::runtime::Handle;
use url::Url;
use uuid::Uuid;

use super::{
    Effect, Foreign, ScriptFailure, ScriptStats, Setup, VisitState, VisitorRequest,
    canvas::Canvases,
    properties::{self, Vector, pose_json},
    quota::{Quota, Rate, Written},
    sandbox::CallResult,
    search, source,
};
use crate::{
    assets::sound::{Playing, Sound},
    base::{
        clock::{self, Micros, SECOND},
        load::Lookup,
        lock,
        pose::Pose,
        text::printable,
    },
    entity::{
        braced,
        feed::{DomainCommand, MethodCall},
        people::Message,
        prop,
    },
    world::World,
};

/// How long one script may keep the others waiting for its files, in all.
const READ_TIMEOUT: Duration = Duration::from_secs(20);
/// For this long after the visitor has walked in, an entity counts as a portal.
const PORTAL_TIME: Micros = 3 * SECOND;
const MAX_SETTINGS_BYTES: usize = 64 << 10;
const MAX_MESSAGE_BYTES: usize = 64 << 10;
/// Of channels, signals, unknown names and sounds playing, for each script.
const MAX_KEPT: usize = 64;
const MAX_REPORTED: usize = 1000;
/// What a sound's length is taken for when there is nothing to play it on.
const UNHEARD_SECONDS: f64 = 1.0;

/// What one script's call asks of another, to be done once it has returned.
pub enum DeferredCall {
    Call(Uuid, String, Vec<String>),
    Message(Message, bool),
}

/// What all the scripts share.
pub struct Context {
    pub setup: Setup,
    pub runtime: Handle,
    pub world: World,
    pub visit: VisitState,
    /// The value of each action, by its number.
    pub actions: BTreeMap<u8, f32>,
    pub quotas: BTreeMap<Uuid, Quota>,
    /// How many entities the quotas hold.
    pub made: usize,
    pub foreign: Foreign,
    /// What all the scripts have spent, since one can make many.
    pub together: Quota,
    pub written: Written,
    pub canvases: Canvases,
    /// The local entities that are avatar entities.
    pub worn: BTreeSet<Uuid>,
    /// The files that each script has asked for since it was loaded, its own among them.
    pub files: BTreeMap<Uuid, BTreeSet<Url>>,

    pub effects: Vec<Effect>,
    pub deferred_calls: VecDeque<DeferredCall>,
    pub stats: Arc<Mutex<ScriptStats>>,
    /// The scripts are being told of a press, a grab or a step of the visitor's.
    pub is_visitors_action: bool,
    pub has_new_settings: bool,
    /// Stands for the session in a world file.
    serverless_id: Uuid,
}

pub fn note_failure(list: &mut Vec<ScriptFailure>, script: &str, reason: &str) -> bool {
    let failure = ScriptFailure {
        script: script.into(),
        reason: printable(reason).chars().take(300).collect(),
    };
    let is_new = list.len() < MAX_REPORTED && !list.contains(&failure);
    if is_new {
        list.push(failure);
    }
    is_new
}

impl Context {
    pub fn new(
        setup: Setup,
        runtime: Handle,
        stats: Arc<Mutex<ScriptStats>>,
        foreign: Foreign,
    ) -> Self {
        Self {
            setup,
            runtime,
            world: World::default(),
            visit: VisitState::default(),
            actions: BTreeMap::new(),
            quotas: BTreeMap::new(),
            made: 0,
            foreign,
            together: Quota::new("of this world, counted with the others,".into(), false),
            written: Written::default(),
            canvases: Canvases::default(),
            worn: BTreeSet::new(),
            files: BTreeMap::new(),

            effects: Vec::new(),
            deferred_calls: VecDeque::new(),
            stats,
            is_visitors_action: false,
            has_new_settings: false,
            serverless_id: Uuid::new_v4(),
        }
    }

    pub fn quota(&mut self, script: Uuid) -> &mut Quota {
        self.quotas.entry(script).or_default()
    }

    /// For what leaves the sandbox: it counts against the script, and against them all.
    pub fn spend(&mut self, script: Uuid, rate: Rate) -> bool {
        self.quota(script).spend(rate) && self.together.spend(rate)
    }

    pub fn own_id(&self) -> Uuid {
        self.visit
            .admission
            .map_or(self.serverless_id, |admission| admission.id)
    }

    /// A call whose arguments make no sense gives null.
    pub fn answer(&mut self, script: Uuid, name: &str, arguments: Json) -> CallResult {
        fn with<T: DeserializeOwned, R: Into<Json>>(
            arguments: Json,
            call: impl FnOnce(T) -> R,
        ) -> Json {
            serde_json::from_value(arguments).map_or(Json::Null, |arguments| call(arguments).into())
        }
        Ok(match name {
            "stop" => return Err(printable(arguments[0].as_str().unwrap_or_default())),
            "add" => {
                return serde_json::from_value(arguments)
                    .map_or(Ok(Json::Null), |arguments| self.add(script, arguments));
            }
            "edit" => {
                return serde_json::from_value(arguments)
                    .map_or(Ok(Json::Null), |arguments| self.edit(script, arguments));
            }
            "clone" => {
                return serde_json::from_value(arguments)
                    .map_or(Ok(Json::Null), |(id,)| self.add_clone(script, id));
            }
            "erase" => with(arguments, |(id,)| self.erase(script, id)),
            "properties" => with(arguments, |(id, names): (_, Vec<_>)| {
                self.world.get(id).map_or(json!({}), |entity| {
                    properties::read(&self.world, entity, &names, self.worn.contains(&id))
                })
            }),
            "children" => with(arguments, |(id,)| {
                Vec::from_iter(
                    self.world
                        .children(id)
                        .filter(|id| self.world.get(*id).is_some())
                        .map(braced),
                )
            }),
            "find" => with(arguments, |(query,)| search::find(&mut self.world, &query)),
            "ray" => with(arguments, |arguments| {
                search::ray(&mut self.world, arguments)
            }),
            "call" => with(arguments, |(id, method, texts)| {
                self.defer(script, DeferredCall::Call(id, method, texts))
            }),
            "callRemotely" => with(arguments, |(client, entity, method, arguments)| {
                self.command(
                    script,
                    DomainCommand::Call(MethodCall {
                        entity,
                        method,
                        arguments,
                        client,
                    }),
                )
            }),
            "visitor" => self.visitor(),
            "controls" => json!(self.visit.controls),
            "people" => self.people(),
            "teleport" => with(arguments, |(feet, heading)| {
                self.teleport(script, feet, heading)
            }),
            "sit" => with(arguments, |(hips, heading)| self.sit(script, hips, heading)),
            "standUp" => with(arguments, |(feet, heading)| {
                self.stand_up(script, feet, heading)
            }),
            "push" => with(arguments, |(velocity,)| self.push(script, velocity)),
            "resize" => with(arguments, |(scale,)| self.resize(script, scale)),
            "gravity" => with(arguments, |(gravity,)| self.set_gravity(script, gravity)),
            "collisions" => with(arguments, |(are_on,)| self.set_collisions(script, are_on)),
            "offerAvatar" => with(arguments, |(url,)| self.offer_avatar(script, url)),
            "takePresses" => with(arguments, |(id,)| self.take_presses(script, id)),
            "action" => with(arguments, |(number,): (u8,)| {
                self.actions.get(&number).copied()
            }),
            "travel" => with(arguments, |(link,)| self.travel(script, link)),
            "subscribe" => with(arguments, |(channel, is_wanted)| {
                self.subscribe(script, channel, is_wanted)
            }),
            "send" => with(arguments, |arguments| self.send(script, arguments)),
            "setting" => with(arguments, |(key,): (String,)| {
                self.setup.settings.get(&key).cloned()
            }),
            "store" => with(arguments, |(key, value)| self.store(script, key, value)),
            "soundLength" => with(arguments, |(url,)| self.sound_length(script, url)),
            "play" => with(arguments, |arguments| self.play(script, arguments)),
            "silence" => with(arguments, |(id,)| self.silence(script, id)),
            "resolve" => with(arguments, |(base, path)| resolve(base, path)),
            "read" => with(arguments, |(url,): (String,)| self.read(script, &url)),
            "fallBack" => with(arguments, |(url, cause): (String, String)| {
                self.fall_back(script, &url, &cause)
            }),
            "canvas" => self
                .canvases
                .answer(&self.world, &arguments)
                .unwrap_or_else(|error| {
                    self.note(script, "error", format!("an error: {error:#}"));
                    Json::Null
                }),
            "newID" => braced(Uuid::new_v4()).into(),
            "listen" | "print" | "announce" | "error" | "ignored" | "missing" => {
                with(arguments, |(text,)| self.note(script, name, text))
            }
            _ => return Err(format!("it made the unknown call {}", printable(name))),
        })
    }

    /// Tells the visitor of a script's failure, if it came of something that they have just done.
    pub fn note_failed_action(&mut self, script: Uuid, reason: &str) {
        const LONGEST: usize = 80;
        // One action may reach many scripts, and is worth one notice.
        if std::mem::take(&mut self.is_visitors_action) {
            let short =
                |text: &str| String::from_iter(printable(text.trim()).chars().take(LONGEST));
            let name = self
                .world
                .get(script)
                .map(|entity| short(entity.text(prop::NAME)))
                .filter(|name| !name.is_empty());
            let reason = short(reason.split(" at ").next().unwrap_or_default());
            let notice = format!(
                "The script of {} failed: {reason}",
                name.as_deref().unwrap_or("that thing")
            );
            self.effects
                .push(Effect::Visitor(VisitorRequest::TellOfFailure(notice)));
        }
    }

    fn note(&mut self, script: Uuid, kind: &str, text: String) {
        if kind == "error" {
            self.note_failed_action(script, &text);
        }
        let stats = &self.stats;
        let quota = self.quotas.entry(script).or_default();
        let text = String::from_iter(printable(&text).chars().take(1000));
        match kind {
            "listen" if quota.signals.len() < MAX_KEPT => _ = quota.signals.insert(text),
            "print" if quota.spend(Rate::Lines) => tracing::info!("{}: {text}", quota.name),
            "announce" if quota.spend(Rate::Lines) => self
                .effects
                .push(Effect::Visitor(VisitorRequest::Announce(text))),
            "error" if !quota.has_thrown => {
                quota.has_thrown = true;
                if note_failure(&mut lock(stats).errors, &quota.name, &text)
                    && quota.missing.is_empty()
                {
                    tracing::warn!("the script {} threw {text}", quota.name);
                }
            }
            "ignored" if quota.ignored.len() < MAX_KEPT && quota.ignored.insert(text.clone()) => {
                *lock(stats).ignored.entry(text).or_default() += 1
            }
            "missing" if quota.missing.len() < MAX_KEPT && quota.missing.insert(text.clone()) => {
                let missing = &mut lock(stats).missing;
                if !missing.contains_key(&text) && missing.len() < MAX_REPORTED {
                    tracing::warn!(
                        "the script {} uses {text}, which Planetfall lacks",
                        quota.name
                    );
                    missing.insert(text.clone(), 0);
                }
                missing.entry(text).and_modify(|count| *count += 1);
            }
            _ => {}
        }
    }

    fn read(&mut self, script: Uuid, address: &str) -> Option<String> {
        let quota = self.quota(script);
        let time_limit = READ_TIMEOUT.saturating_sub(quota.waited);
        let began = Instant::now();
        let is_from_disk = quota.spend(Rate::Downloads).then_some(quota.is_from_disk)?;
        self.files
            .entry(script)
            .or_default()
            .extend(Url::parse(address));
        let read = || {
            let url = Url::parse(address).context("it is not a complete URL")?;
            self.setup.check_local(&url, is_from_disk)?;
            let fetch = async {
                tokio::time::timeout(time_limit, source::fetch(&self.setup.assets, &url, false))
                    .await
            };
            self.runtime
                .block_on(fetch)
                .context("it is taking too long")?
        };
        let outcome = read();
        self.quota(script).waited += began.elapsed();
        match (&outcome, address.strip_prefix("file:///~/")) {
            (Err(_), Some(library)) => {
                self.note(script, "missing", format!("Overte's own {library}"))
            }
            (Err(error), None) => self.note(
                script,
                "error",
                format!("an error: cannot load {address}: {error:#}"),
            ),
            _ => {}
        }
        outcome.ok()
    }

    fn fall_back(&mut self, script: Uuid, address: &str, cause: &str) -> Option<String> {
        let url = Url::parse(address).ok()?;
        self.runtime
            .block_on(self.setup.assets.fall_back(&url, cause))?;
        self.read(script, address)
    }

    fn command(&mut self, script: Uuid, command: DomainCommand) {
        if self.spend(script, Rate::Packets) {
            self.effects.push(Effect::Command(command));
        }
    }

    fn defer(&mut self, script: Uuid, call: DeferredCall) {
        if self.quota(script).spend(Rate::Calls) {
            self.deferred_calls.push_back(call);
        }
    }

    fn take_presses(&mut self, script: Uuid, entity: Uuid) {
        let pressed = &mut self.quota(script).pressed;
        if pressed.len() < MAX_KEPT && pressed.insert(entity) {
            self.effects.push(Effect::TakesPresses(entity, true));
        }
    }

    fn people(&self) -> Json {
        let describe = |(id, name, pose): &(Uuid, String, Pose)| {
            let pose = pose_json(*pose);
            json!({"sessionUUID": braced(*id), "displayName": name, "sessionDisplayName": name, "position": pose["position"], "orientation": pose["rotation"]})
        };
        self.visit.people.iter().map(describe).collect()
    }

    fn travel(&mut self, script: Uuid, link: Option<String>) {
        let quota = self.quota(script);
        let is_portal = quota
            .walked_in_at
            .is_some_and(|at| clock::now() < at + PORTAL_TIME);
        if self.spend(script, Rate::Moves) {
            self.effects
                .push(Effect::Visitor(VisitorRequest::Travel { link, is_portal }));
        }
    }

    pub fn subscribe(&mut self, script: Uuid, channel: String, is_wanted: bool) {
        let channels = &mut self.quota(script).channels;
        let is_changed = match is_wanted {
            true => {
                channels.len() < MAX_KEPT
                    && channel.len() <= u8::MAX.into()
                    && channels.insert(channel.clone())
            }
            false => channels.remove(&channel),
        };
        let is_shared = self
            .quotas
            .iter()
            .any(|(other, quota)| *other != script && quota.channels.contains(&channel));
        if is_changed && !is_shared {
            self.command(script, DomainCommand::Subscribe(channel, is_wanted));
        }
    }

    fn send(&mut self, script: Uuid, (channel, content, stays_here): (String, Json, bool)) {
        let payload = match content.as_str() {
            Some(text) => text.into(),
            None => serde_json::from_value(content.clone()).unwrap_or_default(),
        };
        let message = Message {
            channel,
            is_text: content.is_string(),
            payload,
            sender: self.own_id(),
        };
        match stays_here || self.visit.admission.is_none() {
            _ if message.payload.len() + message.channel.len() > MAX_MESSAGE_BYTES => self.note(
                script,
                "error",
                format!("an error: a message is over {MAX_MESSAGE_BYTES} bytes"),
            ),
            true => self.defer(script, DeferredCall::Message(message, stays_here)),
            false => self.command(script, DomainCommand::Send(message)),
        }
    }

    fn store(&mut self, script: Uuid, key: String, value: Json) {
        let mut settings = self.setup.settings.clone();
        settings.insert(key, value);
        settings.retain(|_, value| !value.is_null());
        if settings == self.setup.settings {
            return;
        }
        if json!(settings).to_string().len() > MAX_SETTINGS_BYTES {
            let reason = format!(
                "an error: a place's settings hold at most {} KiB",
                MAX_SETTINGS_BYTES >> 10
            );
            self.note(script, "error", reason);
        } else {
            self.setup.settings = settings;
            self.has_new_settings = true;
        }
    }

    fn sound(&mut self, script: Uuid, address: String) -> Option<Lookup<Sound>> {
        let url = Url::parse(&address).ok()?;
        let quota = self.quota(script);
        let is_allowed = quota.sound_urls.contains(&address)
            || quota.spend(Rate::Downloads) && quota.sound_urls.insert(address);
        let is_from_disk = quota.is_from_disk;
        (is_allowed && self.setup.check_local(&url, is_from_disk).is_ok())
            .then(|| self.setup.assets.sound(&url))
    }

    fn sound_length(&mut self, script: Uuid, url: String) -> Json {
        match self.setup.has_audio.then(|| self.sound(script, url)) {
            None => UNHEARD_SECONDS.into(),
            Some(Some(Lookup::Ready(sound))) => sound.seconds().into(),
            Some(Some(Lookup::Pending(_))) => "pending".into(),
            Some(_) => Json::Null,
        }
    }

    /// False if the script plays too much.
    fn play(
        &mut self,
        script: Uuid,
        (id, url, position, [volume, pitch, start], loops): (
            Uuid,
            String,
            Option<Vector>,
            [f32; 3],
            bool,
        ),
    ) -> bool {
        let quota = self.quota(script);
        let is_allowed = quota.sounds.contains(&id)
            || quota.sounds.len() < MAX_KEPT
                && quota.spend(Rate::Sounds)
                && quota.sounds.insert(id);
        if is_allowed
            && self.setup.has_audio
            && let Some(Lookup::Ready(sound)) = self.sound(script, url)
        {
            let position = position.map(Vector::point);
            self.effects.push(Effect::Play(
                id,
                sound,
                Playing {
                    position,
                    volume,
                    pitch,
                    loops,
                    start,
                },
            ));
        }
        is_allowed
    }

    pub fn silence(&mut self, script: Uuid, id: Uuid) {
        if self.quota(script).sounds.remove(&id) {
            self.effects.push(Effect::Silence(id));
        }
    }
}

/// A path that starts with `/~/` is one of Overte's own files.
fn resolve(base: String, path: String) -> String {
    let base = if path.starts_with("/~/") {
        "file:///"
    } else {
        &base
    };
    match Url::parse(base).and_then(|base| base.join(&path)) {
        Ok(url) if Url::parse(&path).is_err() => url.into(),
        _ => path,
    }
}
