//! The scripts' thread: it loads, runs and unloads them as the world changes.

mod events;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, VecDeque},
    rc::Rc,
    sync::mpsc::{Receiver, RecvTimeoutError, SyncSender},
    time::Duration,
};

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use serde_json::{Value as Json, json};
use tokio::task::JoinHandle;
use url::Url;
use uuid::Uuid;

use super::{
    Effect, ScriptEvent, ScriptInput, VisitState,
    calls::{Context, DeferredCall, note_failure},
    quota::{Quota, Rate},
    sandbox::Sandbox,
    source::{self, ScriptSource},
};
use crate::{
    assets::fetch::FetchFailure,
    base::{
        clock::{self, MILLISECOND, Micros},
        lock,
        text::printable,
    },
    entity::{self, Aspects, Change, braced, prop},
    world::approach::Approach,
};

const MAX_SCRIPTS: usize = 1000;
/// Each can cost a second, and can leave another like it behind. After these, no more are loaded.
const MAX_STOPS: usize = 30;
const DOWNLOAD_POLL: Micros = 5 * MILLISECOND;
const LONGEST_PAUSE: Micros = 250 * MILLISECOND;

pub struct ScriptHost {
    context: Rc<RefCell<Context>>,
    scripts: BTreeMap<Uuid, Script>,
    known: BTreeSet<Uuid>,
    is_whole: bool,
    has_settled: bool,
    /// The server's clock minus ours.
    skew: i64,
    stops: usize,
    /// Our changes that the world has yet to take, and how many came before them.
    untaken: (VecDeque<Change>, u64),
    /// The visitor's scale and avatar, as the scripts were last told.
    avatar: Option<(f32, String)>,
}

struct Script {
    /// The entity's `script` and `scriptTimestamp`. A change to either reloads the script.
    version: (String, u64),
    state: State,
    holds_visitor: bool,
    approach: Approach,
    /// What is to be told to the script once it has loaded.
    early_events: Vec<ScriptEvent>,
}

enum State {
    /// With what its paths are relative to.
    Loading(String, JoinHandle<Result<String>>),
    Running(Sandbox, Option<Micros>),
    /// Its download has failed, and is being tried again.
    Waiting(JoinHandle<()>),
    Stopped,
}

impl ScriptHost {
    pub fn new(context: Context) -> Self {
        Self {
            context: Rc::new(RefCell::new(context)),
            scripts: BTreeMap::new(),
            known: BTreeSet::new(),
            is_whole: false,
            has_settled: false,
            skew: 0,
            stops: 0,
            untaken: Default::default(),
            avatar: None,
        }
    }

    pub fn run(mut self, inbox: &Receiver<ScriptInput>, outbox: &SyncSender<Effect>) {
        loop {
            let input = match inbox.recv_timeout(Duration::from_micros(self.pause())) {
                Err(RecvTimeoutError::Disconnected) => break,
                input => input.ok(),
            };
            self.turn(input);
            if !self.flush(outbox) {
                break;
            }
        }
        for id in Vec::from_iter(self.scripts.keys().copied()) {
            self.unload(id);
        }
        self.flush(outbox);
    }

    fn pause(&self) -> Micros {
        let now = clock::now();
        let pause = |script: &Script| match script.state {
            State::Loading(..) => Some(DOWNLOAD_POLL),
            State::Running(_, due) => Some(due?.saturating_sub(now)),
            State::Waiting(_) | State::Stopped => None,
        };
        let context = self.context.borrow();
        let has_work =
            !context.deferred_calls.is_empty() || self.is_whole && context.world.has_changes();
        let painted = context
            .canvases
            .next_due()
            .map(|due| due.saturating_sub(now));
        self.scripts.values().filter_map(pause).chain(painted).fold(
            if has_work { MILLISECOND } else { LONGEST_PAUSE },
            Micros::min,
        )
    }

    /// False if nobody is listening any more.
    fn flush(&mut self, outbox: &SyncSender<Effect>) -> bool {
        let mut context = self.context.borrow_mut();
        lock(&context.stats).running = self
            .scripts
            .values()
            .filter(|script| matches!(script.state, State::Running(..)))
            .count();
        let settings = std::mem::take(&mut context.has_new_settings)
            .then(|| Effect::Settings(context.setup.settings.clone()));
        self.untaken
            .0
            .extend(context.effects.iter().filter_map(|effect| match effect {
                Effect::Change(change) => Some(change.clone()),
                _ => None,
            }));
        context
            .effects
            .drain(..)
            .chain(settings)
            .all(|effect| outbox.send(effect).is_ok())
    }

    fn turn(&mut self, input: Option<ScriptInput>) {
        let events = input.map(|input| self.take_input(input));
        self.context
            .borrow_mut()
            .world
            .advance(clock::now().saturating_add_signed(self.skew));
        if !self.is_whole {
            return;
        }
        self.follow_world();
        self.load_recovered();
        self.start_downloaded();
        self.check_entering();
        for event in events.into_iter().flatten() {
            self.event(event);
        }
        let now = clock::now();
        let deferred_calls = std::mem::take(&mut self.context.borrow_mut().deferred_calls);
        for call in deferred_calls {
            match call {
                DeferredCall::Call(id, method, texts) => {
                    self.dispatch(id, "call", &json!([method, [braced(id), texts]]))
                }
                DeferredCall::Message(message, stays_here) => self.deliver(message, stays_here),
            }
        }
        let is_due = |(_, script): &(&Uuid, &Script)| matches!(script.state, State::Running(_, Some(due)) if due <= now);
        for id in Vec::from_iter(self.scripts.iter().filter(is_due).map(|(id, _)| *id)) {
            self.dispatch(id, "tick", &json!([]));
        }

        let context = &mut *self.context.borrow_mut();
        for (id, picture) in context.canvases.take_pictures(&context.world, clock::now()) {
            context.effects.push(Effect::Picture(id, picture));
        }
        let is_loading = self
            .scripts
            .values()
            .any(|script| matches!(script.state, State::Loading(..)));
        let has_unloaded = context
            .world
            .with_role(context.setup.side.role())
            .any(|entity| !self.scripts.contains_key(&entity.id));
        let visitor = context.visit.visitor;
        context.world.place_visitor(&visitor);
        if !self.has_settled && !is_loading && (!has_unloaded || self.scripts.len() >= MAX_SCRIPTS)
        {
            self.has_settled = true;
            context.effects.push(Effect::Settled);
        }
    }

    fn take_input(&mut self, input: ScriptInput) -> Vec<ScriptEvent> {
        self.skew = input.server_time.wrapping_sub(clock::now()) as i64;
        self.is_whole |= input.is_whole;
        let mut context = self.context.borrow_mut();
        context.world.advance(input.server_time);
        let (untaken, earlier) = &mut self.untaken;
        untaken.drain(..untaken.len().min((input.changes_taken - *earlier) as usize));
        *earlier = input.changes_taken;
        let told = BTreeSet::from_iter(input.changes.iter().map(|(id, _)| *id));
        for (id, state) in input.changes {
            match state {
                Some(state) => context.world.import(state),
                None => context.world.apply(Change::Erase(id)),
            }
        }
        // The batch is older than these, and must not undo them.
        for change in untaken.iter().filter(|change| told.contains(&change.id())) {
            context.world.apply(change.clone());
        }
        let before = input
            .visit
            .map(|visit| std::mem::replace(&mut context.visit, visit));
        let visitor = context.visit.visitor;
        context.world.place_visitor(&visitor);
        let after = context.visit.clone();
        drop(context);
        if let Some(before) = before {
            self.tell_of_avatar(&after);
            for (signal, among, not_among) in [
                ("AvatarList.avatarAddedEvent", &after, &before),
                ("AvatarList.avatarRemovedEvent", &before, &after),
            ] {
                let is_in = |visit: &VisitState, id: Uuid| {
                    visit.people.iter().any(|(other, ..)| *other == id)
                };
                for (id, ..) in among
                    .people
                    .iter()
                    .filter(|(id, ..)| !is_in(not_among, *id))
                {
                    self.emit(signal, &json!([braced(*id)]));
                }
            }
        }
        input.events
    }

    fn follow_world(&mut self) {
        let side = self.context.borrow().setup.side;
        let changes = self.context.borrow_mut().world.take_changes();
        let scripted = changes
            .into_iter()
            .filter(|(_, aspects)| aspects.contains(Aspects::SCRIPT));
        for id in BTreeSet::from_iter(scripted.map(|(id, _)| id)) {
            let entity = self.context.borrow().world.get(id).cloned();
            match &entity {
                Some(_) if self.known.insert(id) => {
                    self.emit("Entities.addingEntity", &json!([braced(id)]))
                }
                None if self.known.remove(&id) => self.forget(id),
                _ => {}
            }
            let version = entity.map(|entity| {
                (
                    entity.text(side.property()).trim().to_owned(),
                    entity.integer(prop::SCRIPT_TIMESTAMP),
                )
            });
            let version = version.filter(|(script, _)| !script.is_empty());
            if version.as_ref() != self.scripts.get(&id).map(|script| &script.version) {
                let is_reload = self.scripts.contains_key(&id);
                self.unload(id);
                if let Some(version) = version {
                    self.load(id, version, is_reload);
                }
            }
        }
    }

    fn forget(&mut self, id: Uuid) {
        self.emit("Entities.deletingEntity", &json!([braced(id)]));
        let mut context = self.context.borrow_mut();
        lock(&context.foreign).remove(&id);
        context.written.forget(id);
        context.worn.remove(&id);
        context.files.remove(&id);
        if context
            .quotas
            .values_mut()
            .any(|quota| quota.entities.remove(&id))
        {
            context.made -= 1;
            // No server will say that its lifetime has ended.
            context.discard(id);
        }
    }

    fn load(&mut self, id: Uuid, version: (String, u64), is_reload: bool) {
        let context = &mut *self.context.borrow_mut();
        let world = context.setup.world_url.as_ref();
        let assets = context.setup.assets.clone();
        let source = match ScriptSource::of(&version.0, world) {
            _ if self.scripts.len() >= MAX_SCRIPTS => {
                if note_failure(
                    &mut lock(&context.stats).failed,
                    "others",
                    &format!("only {MAX_SCRIPTS} scripts run"),
                ) {
                    tracing::warn!(
                        "the world has more than {MAX_SCRIPTS} scripts; the rest do not run"
                    );
                }
                return;
            }
            _ if self.stops >= MAX_STOPS => Err(anyhow!(
                "{MAX_STOPS} of this world's scripts have had to be stopped"
            )),
            _ if !context.together.spend(Rate::Loads) => {
                Err(anyhow!("this world's scripts are changing too fast"))
            }
            source => source,
        };
        // Code that a script from elsewhere has put in an entity is from elsewhere too.
        let is_trusted = !lock(&context.foreign).contains(&id);
        let (name, base) = match &source {
            Ok(ScriptSource::At(url)) => (printable(url.as_str()), url.to_string()),
            _ => (
                format!("of {}", braced(id)),
                world.map(ToString::to_string).unwrap_or_default(),
            ),
        };
        context
            .files
            .insert(id, BTreeSet::from_iter(Url::parse(&base)));
        let is_from_disk = is_trusted && base.starts_with("file:");
        let text = context.runtime.spawn(async move {
            match source? {
                ScriptSource::At(url) if url.scheme() == "file" && !is_trusted => {
                    Err(anyhow!("only a script on this computer may name its files"))
                }
                ScriptSource::At(url) => source::fetch(&assets, &url, is_reload).await,
                ScriptSource::Inline(code) => Ok(code),
            }
        });
        context.quotas.insert(id, Quota::new(name, is_from_disk));
        self.scripts.insert(
            id,
            Script {
                version,
                state: State::Loading(base, text),
                holds_visitor: false,
                approach: Approach::default(),
                early_events: Vec::new(),
            },
        );
    }

    fn start_downloaded(&mut self) {
        let come = self
            .scripts
            .iter_mut()
            .filter_map(|(id, script)| match &mut script.state {
                State::Loading(base, text) => {
                    Some((*id, text.now_or_never()?, std::mem::take(base)))
                }
                _ => None,
            });
        for (id, text, base) in Vec::from_iter(come) {
            // Weak, since a sandbox whose turn is abandoned is never freed.
            let context = Rc::downgrade(&self.context);
            let sandbox = || {
                Sandbox::new(move |name, arguments| {
                    let context = context.upgrade().ok_or("its world has been left")?;
                    context.borrow_mut().answer(id, name, arguments)
                })
            };
            match text
                .map_err(anyhow::Error::from)
                .flatten()
                .and_then(|text| Ok((text, sandbox()?)))
            {
                Ok((text, sandbox)) => {
                    self.scripts
                        .entry(id)
                        .and_modify(|script| script.state = State::Running(sandbox, None));
                    let side = self.context.borrow().setup.side;
                    self.dispatch(id, "load", &json!([side, braced(id), base, text]));
                    let early_events = self
                        .scripts
                        .get_mut(&id)
                        .map(|script| std::mem::take(&mut script.early_events));
                    for event in early_events.into_iter().flatten() {
                        self.event(event);
                    }
                }
                Err(error) => {
                    self.stop(id, "cannot be loaded", &format!("{error:#}"));
                    if error.is::<FetchFailure>() {
                        self.wait_for_download(id);
                    }
                }
            }
        }
    }

    fn wait_for_download(&mut self, id: Uuid) {
        let context = self.context.borrow();
        let assets = context.setup.assets.clone();
        if let Some(script) = self.scripts.get_mut(&id)
            && let Ok(ScriptSource::At(url)) =
                ScriptSource::of(&script.version.0, context.setup.world_url.as_ref())
        {
            script.state = State::Waiting(
                context
                    .runtime
                    .spawn(async move { assets.wait_for_file(&url).await }),
            );
        }
    }

    fn load_recovered(&mut self) {
        let ended = self.scripts.iter_mut().filter_map(|(id, script)| {
            let State::Waiting(download) = &mut script.state else {
                return None;
            };
            let has_come = download.now_or_never()?.is_ok();
            script.state = State::Stopped;
            has_come.then(|| (*id, script.version.clone()))
        });
        for (id, version) in Vec::from_iter(ended) {
            self.load_afresh(id, version);
        }
    }

    fn reload_readers_of(&mut self, file: &Url) {
        let has_read = |id: &Uuid| {
            self.context
                .borrow()
                .files
                .get(id)
                .is_some_and(|files| files.contains(file))
        };
        let readers = self.scripts.iter().filter(|(id, _)| has_read(id));
        for (id, version) in
            Vec::from_iter(readers.map(|(id, script)| (*id, script.version.clone())))
        {
            self.unload(id);
            self.load_afresh(id, version);
        }
    }

    /// Forgets how the script has failed before.
    fn load_afresh(&mut self, id: Uuid, version: (String, u64)) {
        self.load(id, version, false);
        let mut context = self.context.borrow_mut();
        let name = context.quota(id).name.clone();
        let stats = &mut *lock(&context.stats);
        for failures in [&mut stats.failed, &mut stats.errors] {
            failures.retain(|failure| failure.script != name);
        }
    }

    fn dispatch(&mut self, id: Uuid, command: &str, arguments: &Json) {
        let Some(State::Running(sandbox, due)) =
            self.scripts.get_mut(&id).map(|script| &mut script.state)
        else {
            return;
        };
        let earlier = self.context.borrow().effects.len();
        match sandbox.dispatch(command, arguments) {
            Ok(next) => *due = next,
            Err(reason) => {
                // What it was making when it was stopped never reaches a frame or the domain.
                let mut context = self.context.borrow_mut();
                let unsent = Vec::from_iter(context.effects.extract_if(earlier.., |effect| {
                    matches!(effect, Effect::Change(Change::Add(_)))
                }));
                for effect in unsent {
                    if let Effect::Change(change) = effect {
                        context.world.apply(Change::Erase(change.id()));
                        context.written.forget(change.id());
                        context.made -=
                            usize::from(context.quota(id).entities.remove(&change.id()));
                    }
                }
                drop(context);
                self.stops += 1;
                self.stop(id, "was stopped", &reason);
            }
        }
    }

    fn stop(&mut self, id: Uuid, outcome: &str, reason: &str) {
        self.scripts
            .entry(id)
            .and_modify(|script| script.state = State::Stopped);
        let name = self.context.borrow_mut().quota(id).name.clone();
        if note_failure(
            &mut lock(&self.context.borrow().stats).failed,
            &name,
            reason,
        ) {
            tracing::warn!("the script {name} {outcome}: {}", printable(reason));
        }
        self.context.borrow_mut().note_failed_action(id, reason);
        self.take_back(id, true);
    }

    fn unload(&mut self, id: Uuid) {
        if self
            .scripts
            .get(&id)
            .is_some_and(|script| script.holds_visitor)
        {
            self.event(ScriptEvent::Method(id, "leaveEntity", vec![json!([])]));
        }
        self.dispatch(id, "unload", &json!([]));
        match self.scripts.remove(&id).map(|script| script.state) {
            Some(State::Loading(_, text)) => text.abort(),
            Some(State::Waiting(download)) => download.abort(),
            _ => {}
        }
        self.take_back(id, false);
    }

    /// What a script added to the domain stays, unless it was stopped in a world file.
    fn take_back(&mut self, id: Uuid, was_stopped: bool) {
        let context = &mut *self.context.borrow_mut();
        let Some((sounds, channels)) = context
            .quotas
            .get(&id)
            .map(|quota| (quota.sounds.clone(), quota.channels.clone()))
        else {
            return;
        };
        for sound in sounds {
            context.silence(id, sound);
        }
        for channel in channels {
            context.subscribe(id, channel, false);
        }
        for entity in std::mem::take(&mut context.quota(id).pressed) {
            let is_taken = context
                .quotas
                .values()
                .any(|quota| quota.pressed.contains(&entity));
            context.effects.push(Effect::TakesPresses(entity, is_taken));
        }
        let takes_all = was_stopped && context.visit.admission.is_none();
        for made in context.quotas.remove(&id).unwrap_or_default().entities {
            match context
                .world
                .get(made)
                .is_some_and(|entity| entity.host == entity::Host::Domain && !takes_all)
            {
                // It still counts, under no script.
                true => _ = context.quota(Uuid::nil()).entities.insert(made),
                false => {
                    context.made -= 1;
                    context.discard(made);
                }
            }
        }
    }
}
