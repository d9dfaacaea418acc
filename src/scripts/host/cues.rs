//! Tells scripts what happens: entering, methods, messages and signals.

use serde_json::{Value as Json, json};

use super::{Host, State};
use crate::{
    basics::clock::{self, MILLISECOND, Micros, seconds},
    entity::{braced, people::Message},
    scripts::{Cue, search},
};

/// The visitor's velocity is measured over this long.
const STRIDE_TIME: Micros = 100 * MILLISECOND;

impl Host {
    pub(super) fn judge_entering(&mut self) {
        let (mut context, now) = (self.context.borrow_mut(), clock::now());
        let place = context.surroundings.visitor.hips();
        if now >= self.stride.1 + STRIDE_TIME {
            let (from, since) = std::mem::replace(&mut self.stride, (place, now));
            context.velocity = (place - from) / seconds(now - since);
        }
        let mut cues = Vec::new();
        for (id, script) in self
            .scripts
            .iter_mut()
            .filter(|(_, script)| matches!(script.state, State::Running(..)))
        {
            let holds = search::contains(&context.world, *id, place);
            let is_walked_into = script.approach.follow(
                &context.world,
                *id,
                place,
                context.surroundings.was_carried,
            ) && holds;
            if std::mem::replace(&mut script.holds_visitor, holds) != holds {
                context.allowance(*id).walked_in_at = is_walked_into.then_some(now);
                cues.push(Cue::Method(
                    *id,
                    if holds { "enterEntity" } else { "leaveEntity" },
                    vec![json!([])],
                ));
            }
        }
        context.surroundings.was_carried = false;
        drop(context);
        cues.into_iter().for_each(|cue| self.cue(cue));
    }

    pub(super) fn cue(&mut self, cue: Cue) {
        match cue {
            Cue::Method(id, method, rest) => {
                let arguments = Json::from_iter([braced(id).into()].into_iter().chain(rest));
                self.dispatch(id, "call", &json!([method, arguments]));
                self.emit(&format!("Entities.{method}"), &arguments);
            }
            Cue::Remote(call) => self.dispatch(
                call.entity,
                "callRemotely",
                &json!([call.method, [braced(call.entity), call.arguments]]),
            ),
            Cue::Message(message) => self.deliver(message, false),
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
                .allowances
                .values()
                .any(|allowance| allowance.channels.contains(&channel))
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
                .allowances
                .iter()
                .filter(|(_, allowance)| allowance.signals.contains(signal))
                .map(|(id, _)| *id),
        );
        listeners
            .into_iter()
            .for_each(|id| self.dispatch(id, "emit", &json!([signal, arguments])));
    }
}
