//! What is remembered of one place: whether its scripts run and its web pages show, and what its scripts have stored.

use super::stored::{DomainChoices, Domains, Saver, StateFile};
use crate::{
    base::clock::{Micros, SECOND},
    overte::address::Address,
    scripts::ScriptSettings,
};

const SAVE_DELAY: Micros = 2 * SECOND;

pub struct PlaceChoices {
    key: String,
    choices: DomainChoices,
    /// When the choices are to be saved, if they have changed.
    save_due: Option<Micros>,
    saver: Saver,
}

impl PlaceChoices {
    pub fn of(address: &Address) -> Self {
        let key = Address {
            path: "/".into(),
            ..address.clone()
        }
        .to_string();
        let mut stored = Domains::read_or_warn().unwrap_or_default().domains;
        // A world file's address may name a spot, and the choices hold for all of it.
        let is_here = |other: &&String| {
            Address::parse_stored(other).is_ok_and(|other| other.is_same_place(address))
        };
        let key = match stored.contains_key(&key) {
            true => key,
            false => stored.keys().find(is_here).cloned().unwrap_or(key),
        };
        let choices = stored.remove(&key);
        Self {
            key,
            choices: choices.unwrap_or_default(),
            save_due: None,
            saver: Saver::default(),
        }
    }

    pub fn allow_scripts(&self) -> bool {
        !self.choices.no_scripts
    }

    pub fn switch_scripts(&mut self) {
        self.choices.no_scripts ^= true;
        self.save();
    }

    pub fn show_pages(&self) -> bool {
        self.choices.web_pages
    }

    pub fn set_pages(&mut self, are_shown: bool) {
        self.choices.web_pages = are_shown;
        self.save();
    }

    pub fn script_settings(&self) -> &ScriptSettings {
        &self.choices.script_settings
    }

    pub fn set_script_settings(&mut self, settings: ScriptSettings, now: Micros) {
        self.choices.script_settings = settings;
        self.save_due.get_or_insert(now + SAVE_DELAY);
    }

    pub fn save_if_due(&mut self, now: Micros) {
        if self.save_due.is_some_and(|due| now >= due) {
            self.save();
        }
    }

    fn save(&mut self) {
        let key = self.key.clone();
        let choices = self.choices.clone();
        self.save_due = None;
        self.saver.save("this place's settings", || {
            Domains::update(|stored| _ = stored.domains.insert(key, choices)).map(drop)
        });
    }

    pub async fn finish_saving(&mut self) {
        self.save_if_due(Micros::MAX);
        self.saver.finish().await;
    }
}
