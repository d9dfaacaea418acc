//! Tells scripts what happens: entering, methods, messages and signals.

use serde_json::{Value as Json, json};

use super::{Script, ScriptHost, State};
use crate::{
    base::clock,
    entity::{braced, people::Message},
    scripts::{LocalCall, ScriptEvent, ScriptKind, VisitState, search},
};

/// For each script that is still loading.
const MAX_EARLY_EVENTS: usize = 8;
/// How the names of the methods start that the visitor calls on purpose, and once.
const ACTIONS: [&str; 8] = [
    "mousePress",
    "mouseDouble",
    "mouseRelease",
    "click",
    "start",
    "stop",
    "release",
    "enter",
];

impl ScriptHost {
    pub(super) fn check_entering(&mut self) {
        let mut context = self.context.borrow_mut();
        if context.setup.kind != ScriptKind::Client {
            context.visit.was_carried = false;
            return;
        }
        let now = clock::now();
        let place = context.visit.visitor.hips();
        let mut events = Vec::new();
        for (id, script) in self
            .scripts
            .iter_mut()
            .filter(|(_, script)| matches!(script.state, State::Running(..)))
        {
            let holds =
                search::contains(&context.world, *id, place).unwrap_or(script.holds_visitor);
            let is_walked_into =
                script
                    .approach
                    .follow(&context.world, *id, place, context.visit.was_carried)
                    && holds;
            if std::mem::replace(&mut script.holds_visitor, holds) != holds {
                context.quota(*id).walked_in_at = is_walked_into.then_some(now);
                events.push(ScriptEvent::Method(
                    *id,
                    if holds { "enterEntity" } else { "leaveEntity" },
                    vec![json!([])],
                ));
            }
        }
        context.visit.was_carried = false;
        drop(context);
        for event in events {
            self.event(event);
        }
    }

    pub(super) fn tell_of_avatar(&mut self, visit: &VisitState) {
        let now = (visit.visitor.scale, visit.avatar.url.clone());
        let Some((scale, url)) = self.avatar.replace(now) else {
            return;
        };
        if scale != visit.visitor.scale {
            self.emit("MyAvatar.scaleChanged", &json!([]));
            self.emit(
                "MyAvatar.sensorToWorldScaleChanged",
                &json!([visit.visitor.scale]),
            );
        }
        if url != visit.avatar.url {
            self.emit("MyAvatar.skeletonModelURLChanged", &json!([]));
            self.emit("MyAvatar.skeletonChanged", &json!([]));
        }
    }

    pub(super) fn event(&mut self, event: ScriptEvent) {
        match event {
            // It is a file of the world's.
            ScriptEvent::Saved(_) if self.user_assets.is_some() => {}
            ScriptEvent::Saved(file) => self.reload_readers_of(&file),
            ScriptEvent::Signal(name, arguments) => self.emit(name, &arguments),
            ScriptEvent::Press(button) => {
                self.context.borrow_mut().is_visitors_action = true;
                self.emit("Tablet.pressed", &json!([braced(button)]));
                self.context.borrow_mut().is_visitors_action = false;
            }
            ScriptEvent::Relayed(call) => self.call_locally(call),
            ScriptEvent::Answer(ticket, answer) => self.reply(ticket, answer),
            ScriptEvent::Start(url, assets, through) => {
                self.user_assets = Some(assets.clone());
                self.load_user_script(&url.clone(), async move {
                    assets.fetch_script(&url, &through).await
                })
            }
            ScriptEvent::Controls(controls) => {
                let before = std::mem::replace(&mut self.context.borrow_mut().controls, controls);
                self.emit(
                    "Controller.changed",
                    &json!([before.to_json(), controls.to_json()]),
                );
            }
            ScriptEvent::Action(action, value) => {
                self.context
                    .borrow_mut()
                    .actions
                    .insert(action as u8, value);
                self.emit("Controller.actionEvent", &json!([action as u8, value]));
            }
            ScriptEvent::Method(id, method, rest) => {
                // A clone is grabbed before its script has loaded.
                if let Some(Script {
                    state: State::Loading(..),
                    early_events,
                    ..
                }) = self.scripts.get_mut(&id)
                    && (method.starts_with("start")
                        || method.starts_with("stop")
                        || method.starts_with("release"))
                    && early_events.len() < MAX_EARLY_EVENTS
                {
                    return early_events.push(ScriptEvent::Method(id, method, rest));
                }
                let arguments = Json::from_iter([braced(id).into()].into_iter().chain(rest));
                let is_action = ACTIONS.iter().any(|start| method.starts_with(start));
                self.context.borrow_mut().is_visitors_action = is_action;
                let is_broken =
                    |script: &Script| matches!(script.state, State::Stopped | State::Waiting(_));
                if method == "mousePressOnEntity" && self.scripts.get(&id).is_some_and(is_broken) {
                    self.context
                        .borrow_mut()
                        .note_failed_action(id, "it is not running");
                }
                self.dispatch(id, "call", &json!([method, arguments]));
                self.emit(&format!("Entities.{method}"), &arguments);
                self.context.borrow_mut().is_visitors_action = false;
            }
            ScriptEvent::Remote(call) => self.dispatch(
                call.entity,
                "callRemotely",
                &json!([
                    call.method,
                    [braced(call.entity), call.arguments],
                    braced(call.client)
                ]),
            ),
            ScriptEvent::Message(message) => self.deliver(message, false),
        }
    }

    pub(super) fn call_locally(&mut self, call: LocalCall) {
        match call {
            LocalCall::Method(id, method, texts) => {
                self.dispatch(id, "call", &json!([method, [braced(id), texts]]))
            }
            LocalCall::Message(message, stays_here) => self.deliver(message, stays_here),
        }
    }

    fn deliver(
        &mut self,
        Message {
            channel,
            is_text,
            payload,
            sender,
        }: Message,
        stays_here: bool,
    ) {
        if stays_here
            || self
                .context
                .borrow()
                .quotas
                .values()
                .any(|quota| quota.channels.contains(&channel))
        {
            let (signal, content) = match is_text {
                true => (
                    "Messages.messageReceived",
                    json!(String::from_utf8_lossy(&payload)),
                ),
                false => ("Messages.bytes", json!(payload)),
            };
            self.emit(
                signal,
                &json!([channel, content, braced(sender), stays_here]),
            );
        }
    }

    pub(super) fn emit(&mut self, signal: &str, arguments: &Json) {
        let listeners = Vec::from_iter(
            self.context
                .borrow()
                .quotas
                .iter()
                .filter(|(_, quota)| quota.signals.contains(signal))
                .map(|(id, _)| *id),
        );
        for id in listeners {
            self.dispatch(id, "emit", &json!([signal, arguments]));
        }
    }
}
