//! Tells scripts what happens: entering, methods, messages and signals.

use serde_json::{Value as Json, json};

use super::{ScriptHost, State};
use crate::{
    base::clock::{self, MILLISECOND, Micros, seconds},
    entity::{braced, people::Message},
    scripts::{ScriptEvent, search},
};

/// The visitor's velocity is measured over this long.
const STRIDE_TIME: Micros = 100 * MILLISECOND;

impl ScriptHost {
    pub(super) fn check_entering(&mut self) {
        let mut context = self.context.borrow_mut();
        let now = clock::now();
        let place = context.visit.visitor.hips();
        if now >= self.stride.1 + STRIDE_TIME {
            let (from, since) = std::mem::replace(&mut self.stride, (place, now));
            context.velocity = (place - from) / seconds(now - since);
        }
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

    pub(super) fn event(&mut self, event: ScriptEvent) {
        match event {
            ScriptEvent::Method(id, method, rest) => {
                let arguments = Json::from_iter([braced(id).into()].into_iter().chain(rest));
                self.dispatch(id, "call", &json!([method, arguments]));
                self.emit(&format!("Entities.{method}"), &arguments);
            }
            ScriptEvent::Remote(call) => self.dispatch(
                call.entity,
                "callRemotely",
                &json!([call.method, [braced(call.entity), call.arguments]]),
            ),
            ScriptEvent::Message(message) => self.deliver(message, false),
        }
    }

    pub(super) fn deliver(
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
