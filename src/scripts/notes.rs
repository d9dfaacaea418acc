//! What is logged and reported of scripts: their output, their failures and the names that they lack.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use serde::Serialize;
use uuid::Uuid;

use super::{
    Effect, ScriptKind, VisitorRequest,
    calls::Context,
    quota::{MAX_KEPT, Rate},
};
use crate::{
    base::{
        lock,
        text::{excerpt, printable},
    },
    entity::prop,
};

const MAX_REPORTED: usize = 1000;
const MAX_WARNINGS_EACH: usize = 20;

#[derive(Clone, Default, Serialize)]
pub struct ScriptStats {
    pub running: usize,
    pub failed: Vec<ScriptFailure>,
    /// Each unknown call, and how many scripts made it.
    pub missing: BTreeMap<String, usize>,
    /// Each call that is accepted and does nothing, and how many scripts made it.
    pub ignored: BTreeMap<String, usize>,
    /// The first error that each script threw.
    pub errors: Vec<ScriptFailure>,
    /// What scripts were refused or could not get, though they run on.
    pub warnings: Vec<ScriptFailure>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct ScriptFailure {
    pub script: String,
    pub reason: String,
}

impl ScriptStats {
    /// Counts another thread's scripts too.
    pub fn add(&mut self, other: Self) {
        self.running += other.running;
        self.failed.extend(other.failed);
        self.errors.extend(other.errors);
        self.warnings.extend(other.warnings);
        for (counts, more) in [
            (&mut self.missing, other.missing),
            (&mut self.ignored, other.ignored),
        ] {
            for (name, count) in more {
                *counts.entry(name).or_default() += count;
            }
        }
    }
}

pub fn note_failure(list: &mut Vec<ScriptFailure>, script: &str, reason: &str) -> bool {
    let failure = ScriptFailure {
        script: script.into(),
        reason: excerpt(reason, 300),
    };
    let is_new = list.len() < MAX_REPORTED && !list.contains(&failure);
    if is_new {
        list.push(failure);
    }
    is_new
}

/// Puts one script's warnings in the report, from any thread.
#[derive(Clone, Default)]
pub struct ScriptWarnings {
    script: String,
    stats: Arc<Mutex<ScriptStats>>,
}

impl ScriptWarnings {
    pub fn new(script: &str, stats: &Arc<Mutex<ScriptStats>>) -> Self {
        Self {
            script: script.into(),
            stats: stats.clone(),
        }
    }

    /// True if it is news, and so worth a line in the log.
    pub fn add(&self, reason: &str) -> bool {
        let warnings = &mut lock(&self.stats).warnings;
        let own = warnings
            .iter()
            .filter(|warning| warning.script == self.script);
        own.count() < MAX_WARNINGS_EACH && note_failure(warnings, &self.script, reason)
    }
}

impl Context {
    /// Tells the visitor of a script's failure, if it came of something that they have just done.
    pub fn note_failed_action(&mut self, script: Uuid, reason: &str) {
        // One action may reach many scripts, and is worth one notice.
        if std::mem::take(&mut self.is_visitors_action) {
            self.tell(script, "failed", reason);
        }
    }

    /// Of their own scripts' failures the user is told in any case.
    pub fn note_first_failure(&mut self, script: Uuid, reason: &str) {
        match self.setup.kind {
            ScriptKind::Interface => self.tell(script, "failed", reason),
            _ => self.note_failed_action(script, reason),
        }
    }

    /// Scripts seldom look at the result, so an app would otherwise seem to do nothing.
    pub fn note_refused_add(&mut self, script: Uuid) {
        const REASON: &str = "this domain does not let you add entities";
        if !std::mem::replace(&mut self.quota(script).was_refused, true) {
            self.quota(script).warnings.add(REASON);
            tracing::info!("{}: {REASON}", self.quota(script).name);
            if self.setup.kind == ScriptKind::Interface {
                self.tell(script, "was refused", REASON);
            }
        }
    }

    fn tell(&mut self, script: Uuid, verb: &str, reason: &str) {
        const LONGEST: usize = 80;
        let short = |text: &str| excerpt(text.trim(), LONGEST);
        let entity = self.world.get(script);
        let name = entity.map(|entity| short(entity.text(prop::NAME)));
        let subject = match name.filter(|name| !name.is_empty()) {
            _ if self.setup.kind == ScriptKind::Interface => {
                let file = self.quota(script).name.rsplit('/').next();
                format!("Your app {}", short(file.unwrap_or_default()))
            }
            Some(name) => format!("The script of {name}"),
            None => "The script of that thing".into(),
        };
        let reason = short(reason.split(" at ").next().unwrap_or_default());
        let notice = format!("{subject} {verb}: {reason}");
        self.effects
            .push(Effect::Visitor(VisitorRequest::TellOfFailure(notice)));
    }

    pub fn note(&mut self, script: Uuid, kind: &str, text: String) {
        if kind == "error" {
            match self.quota(script).has_thrown {
                false => self.note_first_failure(script, &text),
                true => self.note_failed_action(script, &text),
            }
        }
        let stats = &self.stats;
        let quota = self.quotas.entry(script).or_default();
        let text = printable(&text);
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
                let ignored = &mut lock(stats).ignored;
                if ignored.len() < MAX_REPORTED || ignored.contains_key(&text) {
                    *ignored.entry(text).or_default() += 1
                }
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
}
