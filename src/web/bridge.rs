//! Our side of the scripts in `assets/web/`, which run in each document of a page before its own.

use std::{collections::HashMap, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    PageEvent,
    devtools::{DevToolsSession, text},
    outbox::Outbox,
};

const SCRIPTS: [&str; 3] = [
    include_str!("../../assets/web/bridge.js"),
    include_str!("../../assets/web/volume.js"),
    include_str!("../../assets/web/window.js"),
];
/// The function by which those scripts send us a `Posted`.
const BINDING: &str = "planetfallPost";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Posted {
    WebEvent(Value),
    TextFocus(bool),
    PopUp(String),
}

/// The ID of a session, and of an execution context in it.
type DocumentId = (String, i64);

pub struct PageBridge {
    page: DevToolsSession,
    main_frame: String,
    outbox: Arc<Outbox>,
    /// With the ID of its frame.
    documents: HashMap<DocumentId, String>,
    /// The document in which a text field has the focus.
    focused: Option<DocumentId>,
    volume: f32,
}

/// For a page, and for each frame of it that has a process of its own. Lets it run.
pub fn install(session: &DevToolsSession) {
    session.send("Page.enable", json!({}));
    session.send("Runtime.enable", json!({}));
    session.send("Runtime.addBinding", json!({ "name": BINDING }));
    for source in SCRIPTS {
        let script = json!({ "source": source });
        session.send("Page.addScriptToEvaluateOnNewDocument", script);
    }
    let no_chooser = json!({ "enabled": true, "cancel": true });
    session.send("Page.setInterceptFileChooserDialog", no_chooser);
    // With a filter for frames, workers would wait all the same, and for ever.
    let frames = json!({ "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true });
    session.send("Target.setAutoAttach", frames);
    session.send("Runtime.runIfWaitingForDebugger", json!({}));
}

impl PageBridge {
    pub fn new(page: DevToolsSession, main_frame: String, outbox: Arc<Outbox>) -> Self {
        Self {
            page,
            main_frame,
            outbox,
            documents: HashMap::new(),
            focused: None,
            volume: 1.0,
        }
    }

    pub fn add_document(&mut self, session: &str, context: &Value) {
        let frame = &context["auxData"];
        if let (Some(id), true) = (context["id"].as_i64(), frame["isDefault"] == true) {
            let id = (session.to_owned(), id);
            self.send_volume(&id);
            self.documents.insert(id, text(&frame["frameId"]).into());
        }
    }

    /// All those of the session, if no context is named.
    pub fn remove_documents(&mut self, session: &str, context: Option<i64>) {
        let is_gone = |id: &DocumentId| id.0 == session && context.is_none_or(|gone| gone == id.1);
        self.documents.retain(|id, _| !is_gone(id));
        if self.focused.take_if(|id| is_gone(id)).is_some() {
            self.outbox.replace(PageEvent::TextFocus(false));
        }
    }

    /// `call` has the parameters of `Runtime.bindingCalled`. The page can make one up.
    pub fn receive(&mut self, session: &str, call: &Value) {
        let context = call["executionContextId"].as_i64().unwrap_or_default();
        let (id, payload) = ((session.to_owned(), context), text(&call["payload"]));
        let is_main = self.documents.get(&id) == Some(&self.main_frame);
        match serde_json::from_str(payload) {
            Ok(Posted::WebEvent(message)) if is_main => {
                self.outbox.web_event(message, payload.len());
            }
            Ok(Posted::WebEvent(_)) => {}
            Ok(Posted::TextFocus(true)) => {
                self.focused = Some(id);
                self.outbox.replace(PageEvent::TextFocus(true));
            }
            Ok(Posted::TextFocus(false)) => {
                if self.focused.take_if(|focused| *focused == id).is_some() {
                    self.outbox.replace(PageEvent::TextFocus(false));
                }
            }
            Ok(Posted::PopUp(url)) => {
                let warning = format!("it may not open another window, for {url}");
                self.outbox.warn(&warning);
            }
            Err(_) => self.outbox.warn("one of its events could not be read"),
        }
    }

    pub fn emit_script_event(&self, message: &Value) {
        // As a literal, an object with the key `__proto__` would mean something else.
        let json = Value::from(message.to_string());
        self.run_script(&format!("planetfallScriptEvent(JSON.parse({json}))"));
    }

    pub fn run_script(&self, source: &str) {
        let call = json!({ "expression": source, "silent": true, "objectGroup": BINDING });
        self.page.send("Runtime.evaluate", call);
        let group = json!({ "objectGroup": BINDING });
        self.page.send("Runtime.releaseObjectGroup", group);
    }

    pub fn set_volume(&mut self, volume: f32) {
        let volume = if volume > 0.0 { volume.min(1.0) } else { 0.0 };
        if std::mem::replace(&mut self.volume, volume) != volume {
            self.documents.keys().for_each(|id| self.send_volume(id));
        }
    }

    fn send_volume(&self, (session, context): &DocumentId) {
        let expression = format!("planetfallSetVolume({})", self.volume);
        let call = json!({ "expression": expression, "contextId": context, "silent": true });
        self.page.other(session).send("Runtime.evaluate", call);
    }
}
