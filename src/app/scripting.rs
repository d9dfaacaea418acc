//! The frame's side of the scripts: it tells them of the world, and does what they ask.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use serde_json::json;
use tokio::task::JoinHandle;

use super::{
    chat,
    ownership::PhysicsOwnership,
    replica::{ConnectionState, Replica},
    stored::{DomainChoices, Domains, StateFile},
};
use crate::{
    base::clock::{self, MILLISECOND, Micros, SECOND},
    entity::{Change, Host, MOTION, braced, feed::DomainCommand, people::Visitor, prop},
    overte::address::Address,
    physics::Contact,
    scripts::{
        Controls, Effect, Foreign, ScriptEvent, ScriptInput, ScriptSettings, ScriptStats, Scripts,
        Setup, VisitState, vector_json,
    },
    world::{Role, Watcher},
};

const CHANGES_PER_BATCH: usize = 500;
const EFFECTS_PER_FRAME: usize = 100;
const MAX_WAITING_CUES: usize = 1000;
/// Scripts hear of moves this often.
const BATCH_INTERVAL: Micros = 33 * MILLISECOND;
const SAVE_INTERVAL: Micros = 2 * SECOND;
/// A picture does not wait longer for scripts to load.
const SETTLING_TIMEOUT: Micros = 15 * SECOND;
const UNLOADING_TIMEOUT: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Scripting {
    key: String,
    choices: DomainChoices,
    scripts: Option<Scripts>,
    is_finishing: bool,
    /// Their thread has died, so they stay off for this visit.
    has_failed: bool,
    saving: Option<JoinHandle<()>>,
    unsettled_since: Option<Micros>,
    /// It waits for the scripts to take it.
    unsent: Option<ScriptInput>,
    cues: Vec<ScriptEvent>,
    told: Option<VisitState>,
    changes_taken: u64,
    /// It outlasts a switching off and on.
    foreign: Foreign,
    next_batch: Micros,
    /// When the settings are to be saved, if they have changed.
    save_due: Option<Micros>,
    pub was_carried: bool,
    pub controls: Controls,
    /// What only the cockpit can do.
    pub wishes: Vec<Effect>,
}

impl Scripting {
    pub fn of(address: &Address) -> Self {
        let key = Address {
            path: "/".into(),
            ..address.clone()
        }
        .to_string();
        let choices = Domains::read_or_warn().and_then(|mut stored| stored.domains.remove(&key));
        Self {
            key,
            choices: choices.unwrap_or_default(),
            ..Self::default()
        }
    }

    pub fn is_allowed(&self) -> bool {
        !self.choices.no_scripts
    }

    /// Turns them off here, or on again, for this visit and later ones.
    pub fn switch(&mut self) {
        self.choices.no_scripts ^= true;
        self.save();
    }

    fn save(&mut self) {
        let (key, choices) = (self.key.clone(), self.choices.clone());
        self.save_due = None;
        let earlier = self.saving.take();
        self.saving = Some(tokio::spawn(async {
            // So that an older state cannot be written last.
            join_all(earlier).await;
            let write = || Domains::update(|stored| _ = stored.domains.insert(key, choices));
            if let Ok(Err(error)) = tokio::task::spawn_blocking(write).await {
                tracing::warn!("cannot save this place's settings: {error:#}");
            }
        }));
    }

    pub fn cue(&mut self, cue: ScriptEvent) {
        self.cues
            .extend((self.scripts.is_some() && self.cues.len() < MAX_WAITING_CUES).then_some(cue));
    }

    pub fn is_running(&self) -> bool {
        self.scripts.is_some()
    }

    /// Whether the scripts that the world came with have all had their first turn.
    pub fn has_settled(&self, now: Micros) -> bool {
        self.unsettled_since
            .is_none_or(|since| now > since + SETTLING_TIMEOUT)
    }

    pub fn stats(&self) -> ScriptStats {
        self.scripts
            .as_ref()
            .map(Scripts::stats)
            .unwrap_or_default()
    }

    /// Starts the thread once there is a script to run.
    pub fn start_if_needed(
        &mut self,
        session: &Replica,
        now: Micros,
        setup: impl FnOnce(ScriptSettings) -> Setup,
    ) -> Result<()> {
        if self.scripts.is_none()
            && self.is_allowed()
            && !self.has_failed
            && session.link == ConnectionState::Loaded
            && session.world.with_role(Role::Scripted).next().is_some()
        {
            self.scripts = Some(Scripts::start(
                setup(self.choices.script_settings.clone()),
                self.foreign.clone(),
            )?);
            self.changes_taken = 0;
            (self.unsettled_since, self.is_finishing, self.told) = (Some(now), false, None);
        }
        Ok(())
    }

    pub fn advance(
        &mut self,
        now: Micros,
        session: &mut Replica,
        handling: &mut PhysicsOwnership,
        visitor: Visitor,
    ) {
        for Contact {
            entities: [a, b],
            has_begun,
            point,
            penetration,
            velocity_change,
        } in std::mem::take(&mut handling.contacts)
        {
            let [point, penetration, change] =
                [point, penetration.into(), velocity_change.into()].map(vector_json);
            let contact = json!({
                "type": if has_begun { 0 } else { 2 }, "idA": braced(a), "idB": braced(b),
                "contactPoint": point, "penetration": penetration, "velocityChange": change,
            });
            for (id, other) in [(a, b), (b, a)] {
                self.cue(ScriptEvent::Method(
                    id,
                    "collisionWithEntity",
                    vec![braced(other).into(), contact.clone()],
                ));
            }
        }
        if self.save_due.is_some_and(|due| now >= due) {
            self.save();
        }
        if let Some(scripts) = self.scripts.as_mut().filter(|_| self.choices.no_scripts) {
            scripts.finish();
            self.is_finishing = true;
        }
        self.take_effects(now, session, handling);
        if let Some(batch) = self
            .unsent
            .take()
            .or_else(|| self.next_batch(now, session, visitor))
        {
            self.unsent = self
                .scripts
                .as_ref()
                .and_then(|scripts| scripts.send(batch));
        }
    }

    fn next_batch(
        &mut self,
        now: Micros,
        session: &mut Replica,
        visitor: Visitor,
    ) -> Option<ScriptInput> {
        let is_due = now >= self.next_batch || !self.cues.is_empty();
        self.scripts
            .as_ref()
            .filter(|_| is_due && !self.is_finishing)?;
        let world = &mut session.world;
        let (ids, is_whole) = world.take_unseen(Watcher::Scripts, CHANGES_PER_BATCH);
        self.next_batch = if ids.len() < CHANGES_PER_BATCH {
            now + BATCH_INTERVAL
        } else {
            now
        };
        let changes = Vec::from_iter(ids.into_iter().filter_map(
            |id| match world.as_it_stands(id) {
                Some(entity) => {
                    matches!(entity.host, Host::Domain | Host::Local).then_some(Change::Add(entity))
                }
                None => Some(Change::Erase(id)),
            },
        ));
        let people = world
            .people()
            .filter_map(|(id, person)| Some((id, person.name.clone(), world.pose(id).ok()?)))
            .collect();
        let surroundings = VisitState {
            visitor,
            was_carried: std::mem::take(&mut self.was_carried),
            controls: self.controls,
            people,
            admission: session.admission,
        };
        let surroundings =
            Some(surroundings).filter(|surroundings| self.told.as_ref() != Some(surroundings));
        self.told = surroundings.clone().or(self.told.take());
        let has_news = !changes.is_empty()
            || surroundings.is_some()
            || !self.cues.is_empty()
            || self.unsettled_since.is_some();
        has_news.then(|| ScriptInput {
            server_time: session.server_time(now),
            changes,
            is_whole,
            changes_taken: self.changes_taken,
            visit: surroundings,
            events: std::mem::take(&mut self.cues),
        })
    }

    fn take_effects(
        &mut self,
        now: Micros,
        session: &mut Replica,
        handling: &mut PhysicsOwnership,
    ) {
        for _ in 0..EFFECTS_PER_FRAME {
            match self.scripts.as_ref().map_or(Ok(None), Scripts::next_effect) {
                Ok(None) => return,
                Ok(Some(Effect::Change(change))) => {
                    self.changes_taken += 1;
                    let (id, stirs) = (
                        change.id(),
                        !matches!(&change, Change::Edit(edit) if !edit.sets_any(&MOTION) && !edit.sets_any(&[prop::GRAVITY, prop::DYNAMIC])),
                    );
                    session
                        .world
                        .unseen_by(Watcher::Scripts, |world| world.apply_own(change));
                    if stirs {
                        handling.poke(session, id, now);
                    }
                }
                Ok(Some(Effect::Order(DomainCommand::Subscribe(channel, false))))
                    if channel == chat::CHANNEL => {}
                Ok(Some(Effect::Order(order))) => session.order(order),
                Ok(Some(Effect::Settings(settings))) => {
                    self.choices.script_settings = settings;
                    self.save_due.get_or_insert(now + SAVE_INTERVAL);
                }
                Ok(Some(Effect::Settled)) => self.unsettled_since = None,
                Ok(Some(wish)) => self.wishes.push(wish),
                Err(_) => {
                    if !self.is_finishing {
                        tracing::warn!(
                            "the scripts have stopped by a fault in Planetfall; please report this world"
                        );
                        self.has_failed = true;
                    }
                    (self.scripts, self.unsent, self.unsettled_since) = (None, None, None);
                    session.world.stop_watching(Watcher::Scripts);
                }
            }
        }
    }

    /// Lets every script unload, so that it can tidy up in the domain.
    pub async fn finish(&mut self, session: &mut Replica) {
        self.scripts.iter_mut().for_each(Scripts::finish);
        self.is_finishing = true;
        let unload = async {
            while self.scripts.is_some() {
                self.take_effects(clock::now(), session, &mut PhysicsOwnership::default());
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        // A script that takes longer is left to its thread, which nobody listens to.
        let _ = tokio::time::timeout(UNLOADING_TIMEOUT, unload).await;
        if self.save_due.is_some() {
            self.save();
        }
        join_all(self.saving.take()).await;
    }
}
