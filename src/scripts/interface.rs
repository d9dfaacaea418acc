//! What scripts put before the user, and the user's own scripts' say over each other.

use serde::Deserialize;
use serde_json::{Value as Json, json};
use url::Url;
use uuid::Uuid;

use super::{
    Effect, ScriptKind, ScriptOrigin, VisitorRequest,
    calls::Context,
    quota::{MAX_KEPT, Rate},
    requests::Ticket,
};
use crate::{
    base::{lock, text::excerpt},
    entity::{Host, Kind},
};

const MAX_LABEL_LENGTH: usize = 40;

/// On the panel's Apps page.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AppButton {
    pub text: String,
    pub is_active: bool,
    /// It may open a page, which the panel would hide.
    pub closes_panel: bool,
}

/// What a script asks of the user. With no answer, it gets null.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ScriptQuestion {
    /// With the text that the answer starts as.
    Prompt(String, String),
    Confirm(String),
    /// In the desktop's browser.
    OpenUrl(String),
    /// To the desktop's clipboard.
    Copy(String),
    /// As one of the user's own.
    RunScript(String),
}

pub enum ScriptChange {
    /// The new script may fetch only what the one that asks may.
    Start(Url, ScriptOrigin),
    End(Uuid),
}

impl Context {
    pub fn ask(&mut self, script: Uuid, question: ScriptQuestion) -> Option<String> {
        if self.setup.kind == ScriptKind::Server || !self.spend(script, Rate::Moves) {
            return None;
        }
        let ticket = self.open_ticket(Ticket::for_question(script))?;
        self.effects.push(Effect::Visitor(VisitorRequest::Ask(
            ticket,
            question,
            self.setup.kind,
        )));
        Some(ticket.to_string())
    }

    pub fn set_button(&mut self, script: Uuid, id: Uuid, button: Option<AppButton>) {
        let quota = self.quota(script);
        let is_allowed = match button {
            None => quota.buttons.remove(&id),
            Some(_) => {
                (quota.buttons.contains(&id) || quota.buttons.len() < MAX_KEPT)
                    && quota.spend(Rate::Buttons)
            }
        };
        if is_allowed {
            quota.buttons.extend(button.as_ref().map(|_| id));
            let button = button.map(|button| {
                let words = Vec::from_iter(button.text.split_whitespace()).join(" ");
                AppButton {
                    text: excerpt(&words, MAX_LABEL_LENGTH),
                    ..button
                }
            });
            self.effects.push(Effect::Button(id, button));
        }
    }

    pub fn tell_page(&mut self, script: Uuid, entity: Uuid, message: Json) {
        if self.world.kind(entity) == Some(Kind::Web)
            && self.may_change(script, entity)
            && self.quota(script).spend(Rate::Calls)
        {
            self.effects.push(Effect::ToPage(entity, message));
        }
    }

    /// An app's local entity is only for that app, and for the entity's own script.
    pub fn may_change(&self, script: Uuid, entity: Uuid) -> bool {
        let makers = lock(&self.setup.shared.app_entities);
        makers
            .get(&entity)
            .is_none_or(|maker| [*maker, entity].contains(&script))
    }

    /// For an entity that the script has just added.
    pub fn note_app_entity(&mut self, script: Uuid, id: Uuid) {
        let entity = self.world.get(id).filter(|entity| {
            entity.host == Host::Local && self.setup.kind == ScriptKind::Interface
        });
        let Some(kind) = entity.map(|entity| entity.kind) else {
            return;
        };
        lock(&self.setup.shared.app_entities).insert(id, script);
        let origin = self
            .quota(script)
            .origin
            .clone()
            .filter(|_| kind == Kind::Web);
        self.effects
            .extend(origin.map(|origin| Effect::OwnPage(id, origin)));
    }

    /// Each with its URL. A world's scripts are told of none.
    fn running_user_scripts(&self) -> impl Iterator<Item = (Uuid, &str)> {
        let loaded = self
            .quotas
            .iter()
            .filter(|(id, _)| !id.is_nil() && self.setup.kind == ScriptKind::Interface);
        loaded.map(|(id, quota)| (*id, quota.name.as_str()))
    }

    pub fn user_scripts(&self) -> Json {
        json!(Vec::from_iter(
            self.running_user_scripts().map(|(_, url)| url)
        ))
    }

    pub fn start_script(&mut self, script: Uuid, address: String) -> bool {
        let url = Url::parse(&address).ok();
        let url = url.filter(|_| {
            self.setup.kind == ScriptKind::Interface && self.spend(script, Rate::Moves)
        });
        let start = url.zip(self.quota(script).origin.clone());
        start
            .map(|(url, origin)| self.script_changes.push(ScriptChange::Start(url, origin)))
            .is_some()
    }

    /// With no address, the script ends itself.
    pub fn end_script(&mut self, script: Uuid, address: Option<String>) -> bool {
        let id = match address.map(|address| Url::parse(&address)) {
            None => Some(script),
            Some(url) => self
                .running_user_scripts()
                .find_map(|(id, own)| (Url::parse(own) == url).then_some(id)),
        };
        let id = id.filter(|_| self.quota(script).spend(Rate::Calls));
        self.script_changes.extend(id.map(ScriptChange::End));
        id.is_some()
    }
}
