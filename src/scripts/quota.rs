//! What one script has made, and how fast it may make more.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use serde_json::{Map, Value as Json};
use uuid::Uuid;

use super::{ScriptOrigin, ScriptStats, notes::ScriptWarnings};
use crate::base::clock::{self, Micros, seconds};

/// Of channels, signals, unknown names, buttons and sounds playing, for each script.
pub const MAX_KEPT: usize = 64;
const MAX_WRITTEN_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rate {
    Entities,
    Edits,
    Packets,
    Sounds,
    Calls,
    Lines,
    Downloads,
    Moves,
    Pushes,
    Loads,
    Requests,
    Buttons,
}

impl Rate {
    /// Each second, and the most at once.
    pub fn limits(self) -> (f64, f64, &'static str) {
        match self {
            Self::Entities => (200.0, 1000.0, "entities"),
            Self::Edits => (2000.0, 4000.0, "edits"),
            Self::Packets => (200.0, 400.0, "packets"),
            Self::Sounds => (20.0, 64.0, "sounds"),
            Self::Calls => (200.0, 1000.0, "calls to other scripts"),
            Self::Lines => (20.0, 100.0, "lines of text"),
            Self::Downloads => (2.0, 200.0, "downloads"),
            Self::Loads => (50.0, 2000.0, "loads"),
            Self::Requests => (10.0, 50.0, "web requests"),
            Self::Buttons => (50.0, 200.0, "changes to buttons"),
            Self::Pushes => (200.0, 200.0, "changes to the avatar"),
            Self::Moves => (10.0, 10.0, "moves of the visitor"),
        }
    }
}

#[derive(Default)]
pub struct Quota {
    /// For messages.
    pub name: String,
    pub warnings: ScriptWarnings,
    /// Known once the script has loaded.
    pub origin: Option<ScriptOrigin>,
    pub entities: BTreeSet<Uuid>,
    pub sounds: BTreeSet<Uuid>,
    /// Of sounds and animations. Each costs one download, however often it is asked for.
    pub asset_urls: BTreeSet<String>,
    pub buttons: BTreeSet<Uuid>,
    /// The reply that the script has paused for.
    pub awaited: Option<Uuid>,
    pub channels: BTreeSet<String>,
    pub signals: BTreeSet<String>,
    pub missing: BTreeSet<String>,
    pub ignored: BTreeSet<String>,
    /// The entities whose presses the script takes.
    pub pressed: BTreeSet<Uuid>,
    pub has_thrown: bool,
    /// It has tried to add an entity where the visitor may not.
    pub was_refused: bool,
    /// How long the script has waited for its files.
    pub waited: Duration,
    /// When the user last took the visitor into the script's entity.
    pub walked_in_at: Option<Micros>,
    /// What is spent, when that was, and whether running out has been reported.
    spent: BTreeMap<Rate, (f64, Micros, bool)>,
}

impl Quota {
    pub fn new(name: String, stats: &Arc<Mutex<ScriptStats>>) -> Self {
        Self {
            warnings: ScriptWarnings::new(&name, stats),
            name,
            ..Self::default()
        }
    }

    /// False if the quota has run out, which is reported the first time.
    pub fn spend(&mut self, rate: Rate) -> bool {
        let now = clock::now();
        let (each_second, most, what) = rate.limits();
        let (spent, at, is_reported) = self.spent.entry(rate).or_default();
        *spent = (*spent - each_second * seconds(now - std::mem::replace(at, now))).max(0.0);
        let has_some = *spent + 1.0 <= most;
        *spent += f64::from(u8::from(has_some));
        if !has_some
            && !std::mem::replace(is_reported, true)
            && !matches!(rate, Rate::Entities | Rate::Lines | Rate::Loads)
        {
            let excess =
                format!("makes more than {each_second} {what} a second; the rest are dropped");
            tracing::warn!("the script {} {excess}", self.name);
            self.warnings.add(&format!("it {excess}"));
        }
        has_some
    }
}

/// How much text scripts have put in each entity. It lies outside their own memory.
#[derive(Default)]
pub struct Written {
    each: BTreeMap<Uuid, BTreeMap<String, usize>>,
    total: usize,
}

impl Written {
    /// Gives why the script must stop, if this is too much.
    pub fn note(&mut self, entity: Uuid, given: &Map<String, Json>) -> Result<(), String> {
        if self.total > MAX_WRITTEN_BYTES {
            return Err(format!(
                "the scripts together have put {} MB in entities",
                MAX_WRITTEN_BYTES >> 20
            ));
        }
        let sizes = self.each.entry(entity).or_default();
        for (name, value) in given {
            let size = name.len() + value.to_string().len();
            self.total = self.total + size - sizes.insert(name.clone(), size).unwrap_or(0);
        }
        Ok(())
    }

    pub fn keep_only(&mut self, is_kept: impl Fn(Uuid) -> bool) {
        self.each.retain(|id, _| is_kept(*id));
        self.total = self.each.values().flat_map(BTreeMap::values).sum();
    }

    pub fn forget(&mut self, entity: Uuid) {
        self.total -= self
            .each
            .remove(&entity)
            .unwrap_or_default()
            .values()
            .sum::<usize>();
    }
}
