//! Takes the user's own scripts from one world to the next.

use serde_json::json;

use super::ScriptHost;
use crate::{
    base::{clock::Micros, lock},
    entity::{Change, Entity, Host, Value, feed::DomainCommand, prop},
    scripts::{Effect, Foreign, ScriptEvent, Setup},
};

impl ScriptHost {
    /// As in Overte, the scripts' local and worn entities come along.
    pub(super) fn arrive(&mut self, setup: Setup, foreign: Foreign, server_time: Micros) {
        let context = &mut *self.context.borrow_mut();
        let left = std::mem::take(&mut context.world);
        context.world.advance(server_time);
        let was_foreign = std::mem::replace(&mut context.foreign, foreign);
        let settings = std::mem::take(&mut context.setup.settings);
        let is_app = |script: &_| context.quotas.contains_key(script);
        setup
            .shared
            .hands
            .carry_over(&context.setup.shared.hands, is_app);
        context.setup = Setup { settings, ..setup };
        context.effects.push(Effect::Arrived);
        (self.is_whole, self.has_settled) = (false, false);
        self.untaken = Default::default();
        self.known.clear();
        context.canvases.show_all_again();
        context.animator = None;

        for script in Vec::from_iter(context.quotas.keys().copied()) {
            let quota = context.quota(script);
            quota.sounds.clear();
            let (channels, made) = (quota.channels.clone(), std::mem::take(&mut quota.entities));
            let subscriptions = channels
                .into_iter()
                .map(|channel| Effect::Command(DomainCommand::Subscribe(channel, true)));
            context.effects.extend(subscriptions);
            for id in made {
                let Some(entity) = left.get(id).filter(|entity| entity.host == Host::Local) else {
                    context.made -= 1;
                    continue;
                };
                // Each server has a clock of its own.
                let age = left
                    .server_time()
                    .saturating_sub(entity.integer(prop::CREATED));
                let created = Value::Integer(server_time.saturating_sub(age));
                context.quota(script).entities.insert(id);
                context.submit(Change::Add(
                    Entity::clone(entity).with([(prop::CREATED, created)]),
                ));
                context
                    .effects
                    .extend(context.worn.contains(&id).then_some(Effect::Wear(id)));
                context.note_app_entity(script, id);
                if lock(&was_foreign).contains(&id) {
                    lock(&context.foreign).insert(id);
                }
            }
        }
        context
            .written
            .keep_only(|id| context.world.get(id).is_some());
        context.worn.retain(|id| context.world.get(*id).is_some());
        let (href, hostname) = (&context.setup.href, &context.setup.hostname);
        self.events.extend([
            ScriptEvent::Signal("location.possibleDomainChangeRequired", json!([href, null])),
            ScriptEvent::Signal("Window.domainChanged", json!([href])),
            ScriptEvent::Signal("location.hostChanged", json!([hostname])),
            ScriptEvent::Signal("MyAvatar.sessionUUIDChanged", json!([])),
        ]);
    }
}
