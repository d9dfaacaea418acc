//! The scripts' thread: it loads, runs and unloads them as the world changes.

mod arrival;
mod events;
mod loading;
mod running;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, VecDeque},
    rc::Rc,
    sync::mpsc::{Receiver, RecvTimeoutError, SyncSender},
    time::Duration,
};

use anyhow::Result;
use serde_json::json;
use tokio::task::JoinHandle;
use uuid::Uuid;

use self::{loading::MAX_SCRIPTS, running::HeldCommands};
use super::{
    Effect, ScriptEvent, ScriptInput, ScriptOrigin, UserAssets, VisitState,
    calls::Context,
    requests::Ticket,
    sandbox::{Readiness, Sandbox},
};
use crate::{
    base::{
        clock::{self, MILLISECOND, Micros, seconds},
        lock,
    },
    entity::{Aspects, Change, braced, prop},
    world::approach::Approach,
};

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
    /// What has come before the whole world had.
    events: Vec<ScriptEvent>,
    /// Known once one of the user's scripts has been started.
    user_assets: Option<UserAssets>,
}

struct Script {
    /// The entity's `script` and `scriptTimestamp`. A change to either reloads the script.
    version: (String, u64),
    state: State,
    holds_visitor: bool,
    approach: Approach,
    /// What is to be told to the script once it has loaded.
    early_events: Vec<ScriptEvent>,
    /// The commands that have come while it was paused.
    held: HeldCommands,
}

enum State {
    /// With what its paths are relative to.
    Loading(String, JoinHandle<Result<(String, ScriptOrigin)>>),
    Running(Sandbox, Readiness),
    /// Its download has failed, and is being tried again.
    Waiting(JoinHandle<()>),
    Stopped,
    /// By its own wish.
    Ended,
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
            events: Vec::new(),
            user_assets: None,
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
            State::Running(_, Readiness::Idle(due)) => Some(due?.saturating_sub(now)),
            _ => None,
        };
        let context = self.context.borrow();
        let has_work = !context.deferred_calls.is_empty()
            || !context.script_changes.is_empty()
            || context.world.has_changes();
        let longest = match context.tickets.values().any(Ticket::is_polled) {
            _ if !self.is_whole => return LONGEST_PAUSE,
            _ if has_work => MILLISECOND,
            true => DOWNLOAD_POLL,
            false => LONGEST_PAUSE,
        };
        let painted = context
            .canvases
            .next_due()
            .map(|due| due.saturating_sub(now));
        self.scripts
            .values()
            .filter_map(pause)
            .chain(painted)
            .fold(longest, Micros::min)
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
        let has_input = input.map(|input| self.take_input(input)).is_some();
        let has_changes = self.advance_world();
        if !self.is_whole {
            return;
        }
        self.follow_world();
        self.load_recovered();
        let has_started = self.start_downloaded();
        if has_input || has_changes || has_started {
            self.check_entering();
        }
        for event in std::mem::take(&mut self.events) {
            self.event(event);
        }
        let now = clock::now();
        let deferred_calls = std::mem::take(&mut self.context.borrow_mut().deferred_calls);
        for call in deferred_calls {
            self.call_locally(call);
        }
        let replies = self.context.borrow_mut().take_replies();
        for (ticket, reply) in replies {
            self.reply(ticket, reply);
        }
        let is_due = |(_, script): &(&Uuid, &Script)| matches!(script.state, State::Running(_, Readiness::Idle(Some(due))) if due <= now);
        for id in Vec::from_iter(self.scripts.iter().filter(is_due).map(|(id, _)| *id)) {
            self.run_turn(id, |sandbox| sandbox.dispatch(None));
        }
        self.change_scripts();

        let context = &mut *self.context.borrow_mut();
        for (id, picture) in context.canvases.take_pictures(&context.world, clock::now()) {
            context.effects.push(Effect::Picture(id, picture));
        }
        if context.visit.was_carried {
            let visitor = context.visit.visitor;
            context.world.place_visitor(&visitor);
        }
        if !self.has_settled && self.are_all_loaded(context) {
            self.has_settled = true;
            context.effects.push(Effect::Settled);
        }
    }

    /// True if an entity or the visitor has changed since the last turn.
    fn advance_world(&mut self) -> bool {
        let now = clock::now();
        let mut context = self.context.borrow_mut();
        let animated_for = now.saturating_sub(context.visit.animated_since.unwrap_or(now));
        context.world.advance(now.saturating_add_signed(self.skew));
        context.world.set_animation_time(seconds(animated_for));
        context.world.has_changes() || context.visit.was_carried
    }

    fn are_all_loaded(&self, context: &Context) -> bool {
        let is_loading = |script: &Script| matches!(script.state, State::Loading(..));
        let mut scripted = context.setup.kind.entities_in(&context.world);
        !self.scripts.values().any(is_loading)
            && (self.scripts.len() >= MAX_SCRIPTS
                || scripted.all(|id| self.scripts.contains_key(&id)))
    }

    fn take_input(&mut self, input: ScriptInput) {
        if let Some((setup, foreign)) = input.arrival {
            self.arrive(setup, foreign, input.server_time);
        }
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
                    visit.people.iter().any(|other| other.entity.id == id)
                };
                let ids = among.people.iter().map(|person| person.entity.id);
                for id in ids.filter(|id| !is_in(not_among, *id)) {
                    self.emit(signal, &json!([braced(id)]));
                }
            }
        }
        self.events.extend(input.events);
    }

    fn follow_world(&mut self) {
        let kind = self.context.borrow().setup.kind;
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
            let Some(property) = kind.property() else {
                continue;
            };
            let version = entity.map(|entity| {
                (
                    entity.text(property).trim().to_owned(),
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
        lock(&context.setup.shared.app_entities).remove(&id);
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
}
