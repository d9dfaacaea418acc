//! Everything that a script can ask of the client. assets/scripts builds Overte's API on these.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, Mutex},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use tokio::runtime::Handle;
use url::Url;
use uuid::Uuid;

use super::{
    Controls, Effect, Foreign, LocalCall, ScriptKind, ScriptStats, Setup, VisitState,
    VisitorRequest,
    canvas::Canvases,
    interface::ScriptChange,
    properties,
    quota::{MAX_KEPT, Quota, Rate, Written},
    requests::Ticket,
    sandbox::CallResult,
    search,
};
use crate::{
    base::{
        clock::{self, Micros, SECOND},
        text::printable,
    },
    entity::{
        braced,
        feed::{DomainCommand, MethodCall},
        tables::Generation,
    },
    world::World,
};

/// For this long after the visitor has walked in, an entity counts as a portal.
const PORTAL_TIME: Micros = 3 * SECOND;
const MAX_SETTINGS_BYTES: usize = 64 << 10;
const MAX_USER_SETTINGS_BYTES: usize = 1 << 20;

/// What all the scripts share.
pub struct Context {
    pub setup: Setup,
    pub runtime: Handle,
    pub world: World,
    pub visit: VisitState,
    pub controls: Controls,
    pub canvases: Canvases,
    /// The script whose animation the visitor's body plays.
    pub animator: Option<Uuid>,
    /// The value of each action, by its number.
    pub actions: BTreeMap<u8, f32>,
    pub quotas: BTreeMap<Uuid, Quota>,
    /// How many entities the quotas hold.
    pub made: usize,
    pub foreign: Foreign,
    /// What all the scripts have spent, since one can make many.
    pub together: Quota,
    pub written: Written,
    /// The local entities that are avatar entities.
    pub worn: BTreeSet<Uuid>,
    /// The files that each script has asked for since it was loaded, its own among them.
    pub files: BTreeMap<Uuid, BTreeSet<Url>>,

    pub effects: Vec<Effect>,
    pub deferred_calls: VecDeque<LocalCall>,
    /// The replies that scripts wait for.
    pub tickets: BTreeMap<Uuid, Ticket>,
    /// What scripts have asked to be started or ended.
    pub script_changes: Vec<ScriptChange>,
    pub stats: Arc<Mutex<ScriptStats>>,
    /// The scripts are being told of a press, a grab or a step of the visitor's.
    pub is_visitors_action: bool,
    pub has_new_settings: bool,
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
            controls: Controls::default(),
            canvases: Canvases::default(),
            animator: None,
            actions: BTreeMap::new(),
            quotas: BTreeMap::new(),
            made: 0,
            foreign,
            together: Quota::new("of this world, counted with the others,".into(), &stats),
            written: Written::default(),
            worn: BTreeSet::new(),
            files: BTreeMap::new(),

            effects: Vec::new(),
            deferred_calls: VecDeque::new(),
            tickets: BTreeMap::new(),
            script_changes: Vec::new(),
            stats,
            is_visitors_action: false,
            has_new_settings: false,
        }
    }

    pub fn quota(&mut self, script: Uuid) -> &mut Quota {
        self.quotas.entry(script).or_default()
    }

    /// For what leaves the sandbox: it counts against the script, and against them all.
    pub fn spend(&mut self, script: Uuid, rate: Rate) -> bool {
        // A script server's packets serve every visitor, so only each script is held to the rate.
        let is_shared = self.setup.kind != ScriptKind::Server || rate != Rate::Packets;
        self.quota(script).spend(rate) && (!is_shared || self.together.spend(rate))
    }

    pub fn own_id(&self) -> Uuid {
        self.visit
            .admission
            .map_or(self.setup.shared.serverless_id, |admission| admission.id)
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
            "ray" => with(arguments, |(query,)| self.cast_ray(&query)),
            "jointNames" => with(arguments, |(id,)| self.joint_names(id)),
            "joint" => with(arguments, |(id, index)| self.joint(id, index)),
            "clip" => with(arguments, |(url, frame)| self.clip(script, url, frame)),
            "animate" => with(arguments, |arguments| self.animate(script, arguments)),
            "endAnimation" => with(arguments, |[]: [(); 0]| self.end_animation()),
            // A canvas's pixels stay where they are painted, and nobody looks at a server's.
            "canvas" if self.setup.kind == ScriptKind::Server => Json::Null,
            "canvas" => self
                .canvases
                .answer(&self.world, &arguments)
                .unwrap_or_else(|error| {
                    self.note(script, "error", format!("an error: {error:#}"));
                    Json::Null
                }),
            "prefetch" => with(arguments, |(url,)| self.prefetch(script, url)),
            "request" => with(arguments, |(request,)| self.send_request(script, request)),
            "cancel" => with(arguments, |(ticket,)| self.cancel(script, ticket)),
            "await" => with(arguments, |(ticket,)| self.await_reply(script, ticket)),
            "ask" => with(arguments, |(question,)| self.ask(script, question)),
            "button" => with(arguments, |(id, button)| {
                self.set_button(script, id, button)
            }),
            "toPage" => with(arguments, |(id, text)| self.tell_page(script, id, text)),
            "scripts" => self.user_scripts(),
            "start" => with(arguments, |(url,)| self.start_script(script, url)),
            "end" => with(arguments, |(url,)| self.end_script(script, url)),
            "narrowPhysics" => with(arguments, |(may,)| self.narrow_physics(script, may)),
            "call" => with(arguments, |(id, method, texts)| {
                self.defer(script, LocalCall::Method(id, method, texts))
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
            "visitor" => self.visitor(arguments[0].as_str().unwrap_or_default()),
            "controls" => self.controls.to_json(),
            "worn" => self.worn.iter().copied().map(braced).collect(),
            "signature" => BASE64_STANDARD
                .encode(Generation::newest().signature())
                .into(),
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
            "newID" => braced(Uuid::new_v4()).into(),
            "listen" | "print" | "announce" | "error" | "ignored" | "missing" => {
                with(arguments, |(text,)| self.note(script, name, text))
            }
            _ => return Err(format!("it made the unknown call {}", printable(name))),
        })
    }

    fn take_presses(&mut self, script: Uuid, entity: Uuid) {
        let pressed = &mut self.quota(script).pressed;
        if pressed.len() < MAX_KEPT && pressed.insert(entity) {
            self.effects.push(Effect::TakesPresses(entity, true));
        }
    }

    fn travel(&mut self, script: Uuid, link: Option<String>) {
        let quota = self.quota(script);
        let has_walked_in = quota
            .walked_in_at
            .is_some_and(|at| clock::now() < at + PORTAL_TIME);
        let is_from_disk = quota
            .origin
            .as_ref()
            .is_some_and(|origin| origin.folder.is_some());
        let is_app = self.setup.kind == ScriptKind::Interface;
        let request = match link {
            Some(link) if is_app && is_from_disk => VisitorRequest::TravelAsUser(link),
            // The user's own scripts need no yes either.
            link => VisitorRequest::Travel {
                link,
                is_portal: has_walked_in || is_app,
            },
        };
        if self.spend(script, Rate::Moves) {
            self.effects.push(Effect::Visitor(request));
        }
    }

    fn narrow_physics(&mut self, script: Uuid, may_narrow: bool) {
        if self.spend(script, Rate::Pushes) {
            self.effects.push(Effect::NarrowPhysics(may_narrow));
        }
    }

    fn store(&mut self, script: Uuid, key: String, value: Json) {
        let mut settings = self.setup.settings.clone();
        settings.insert(key, value);
        settings.retain(|_, value| !value.is_null());
        if settings == self.setup.settings {
            return;
        }
        let (whose, most) = match self.setup.kind {
            ScriptKind::Interface => ("your scripts'", MAX_USER_SETTINGS_BYTES),
            _ => ("a place's", MAX_SETTINGS_BYTES),
        };
        if json!(settings).to_string().len() > most {
            let reason = format!("an error: {whose} settings hold at most {} KiB", most >> 10);
            self.note(script, "error", reason);
        } else {
            self.setup.settings = settings;
            self.has_new_settings = true;
        }
    }
}

/// A path that starts with `/~/` is one of Overte's own files. As in Overte, a space stays a space.
fn resolve(base: String, path: String) -> String {
    let base = if path.starts_with("/~/") {
        "file:///"
    } else {
        &base
    };
    match Url::parse(base).and_then(|base| base.join(&path)) {
        Ok(url) if Url::parse(&path).is_err() => url.as_str().replace("%20", " "),
        _ => path,
    }
}
