//! The first two steps of simulating: what devices, scripts and physics do to the world.

use super::ActiveWorld;
use crate::{
    app::chat,
    base::clock::Micros,
    entity::{Change, MOTION, feed::DomainCommand, people::Visitor, prop},
    scripts::{Effect, ScriptEvent, VisitorRequest},
    ui::intent::WorldIntent,
    world::edits::rules::clone_of,
};

impl ActiveWorld {
    /// Simulate, first: what a device does.
    pub fn apply_intent(&mut self, intent: WorldIntent, visitor: &Visitor, now: Micros) {
        let editor = &mut self.replica.editor(now);
        match intent {
            WorldIntent::Probe(device, from, direction) => {
                self.physics.probe(device, from, direction)
            }
            WorldIntent::KeepDevices(devices) => self.physics.keep_hits_of(&devices),
            WorldIntent::Clone { source, id } => {
                if let Some(change) = clone_of(editor.world, source, id) {
                    // After a refusal the hand lets go of what is not there.
                    let refusal = editor.edits.submit(editor.world, change).err();
                    self.failures
                        .extend(refusal.map(|error| format!("You cannot take a copy: {error}")));
                }
            }
            WorldIntent::Grab(id, joint) => {
                self.physics.ownership().grab(editor, id);
                self.grabs.begin(id, joint);
            }
            WorldIntent::Hold(id, state) => {
                let state =
                    self.physics
                        .stop_at_solids(editor.world, id, state, visitor.head.position);
                self.physics.ownership().hold(editor, id, state);
            }
            WorldIntent::Throw(id, state) => {
                let state =
                    self.physics
                        .stop_at_solids(editor.world, id, state, visitor.head.position);
                self.physics.ownership().throw(editor, id, state);
            }
            WorldIntent::Page(Some(touch)) => self.pages.touch(editor.world, touch, now),
            WorldIntent::Page(None) => self.pages.drop_focus(),
            WorldIntent::Key(stroke) if stroke.is_down && self.pages.has_keys() => {
                self.pages.strike_key(stroke)
            }
            WorldIntent::Key(stroke) => self.scripting.tell_of_key(stroke),
            WorldIntent::Script(event) => self.scripting.tell(event),
            WorldIntent::Controls(controls) => self.scripting.set_controls(controls),
        }
    }

    /// Simulate, second: what the scripts and physics have done. Gives what the scripts want done with the visitor.
    pub fn apply_effects(&mut self, now: Micros) -> Vec<VisitorRequest> {
        let _span = self.span.clone().entered();
        let mut requests = Vec::new();
        for effect in self.scripting.take_effects(now) {
            match effect {
                Effect::Change(change) => self.submit_for_script(change, now),
                Effect::Discard(id) => self.scripting.discard(&mut self.replica.editor(now), id),
                // The chat stays subscribed to, whatever scripts did with its channel.
                Effect::Command(DomainCommand::Subscribe(channel, false))
                    if channel == chat::CHANNEL => {}
                Effect::Command(command) => self.replica.send(command),
                Effect::Play(id, sound, how) => self.sounds.play(id, &sound, how),
                Effect::Silence(id) => self.sounds.stop(id),
                // Nobody is there to ask.
                Effect::Visitor(VisitorRequest::Ask(ticket, ..)) if !self.is_live => self
                    .scripting
                    .tell(ScriptEvent::Answer(ticket, Default::default())),
                Effect::Picture(id, picture) => self.scene.show_picture(id, Some(picture)),
                Effect::Animate(played) => self.presence.animate(played),
                Effect::NarrowPhysics(may_narrow) => self.physics.keeps_far_bodies = !may_narrow,
                Effect::ToPage(id, message) => self.pages.tell(id, message),
                Effect::OwnPage(id, page) => self.pages.note_own(id, page),
                Effect::Visitor(request) => requests.push(request),
                Effect::Wear(id) => self.wearables.add_scripted(id),
                // `Scripting` has kept these.
                Effect::Settings(_)
                | Effect::Settled
                | Effect::TakesPresses(..)
                | Effect::Relay(_)
                | Effect::Button(..)
                | Effect::Arrived => {}
            }
        }
        for contact in self.physics.simulate(&mut self.replica.editor(now)) {
            self.sounds
                .strike(self.replica.world(), &self.assets, &contact);
            self.scripting.tell_of_contact(contact);
        }
        requests
    }

    fn submit_for_script(&mut self, change: Change, now: Micros) {
        let id = change.id();
        let may_set_going = match &change {
            Change::Edit(edit) => {
                edit.sets_any(&MOTION) || edit.sets_any(&[prop::GRAVITY, prop::DYNAMIC])
            }
            _ => true,
        };
        let editor = &mut self.replica.editor(now);
        if self.scripting.submit(editor, change) && may_set_going {
            self.physics.ownership().poke(editor, id);
        }
    }
}
