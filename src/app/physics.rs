//! The frame's side of physics: it starts the thread when that is needed, feeds it, and takes its results.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::Result;
use glam::DVec3;
use uuid::Uuid;

use crate::{
    assets::Assets,
    entity::prop,
    physics::{
        BodyState, Contact, Outcome, Physics, PhysicsCommand, RayHits,
        feed::BodyFeed,
        holding,
        ownership::{Editor, PhysicsOwnership},
        solids::Solids,
        walker::{Surroundings, Walker, WalkerInput, WalkerStep},
    },
    world::{World, billboard::NOTICED_STEP, changes::EntityChange, roles::Role},
};

#[derive(Default)]
pub struct PhysicsLink {
    thread: Option<(Physics, BodyFeed)>,
    ownership: PhysicsOwnership,
    solids: Solids,
    /// A shape has come or gone since the walker last looked.
    has_new_solids: bool,
    /// The latest ray of each input device that has not been sent, and the latest answer.
    probes: BTreeMap<u64, (DVec3, DVec3)>,
    hits: BTreeMap<u64, RayHits>,
    /// The eye that billboards face for those rays.
    pub eye: DVec3,
    /// The dynamic entities of a world file that have been set going, and those that are to be.
    dropped: BTreeSet<Uuid>,
    undropped: Vec<Uuid>,
    /// Those wait while someone builds, or they would fall from where they are put.
    pub holds_drops: bool,
    /// A script has asked that a crowded world's physics not be kept to what is near.
    pub keeps_far_bodies: bool,
}

#[derive(Clone, Copy)]
pub struct PhysicsFrame {
    pub eye: DVec3,
    pub may_start: bool,
    /// A user is there, and needs floors.
    pub is_walked: bool,
    /// In a world file nobody else moves anything, so every dynamic entity is set going.
    pub drops_all: bool,
}

impl PhysicsLink {
    pub fn ownership(&mut self) -> &mut PhysicsOwnership {
        &mut self.ownership
    }

    /// The answer is in `hits` a frame or more later.
    pub fn probe(&mut self, device: u64, from: DVec3, direction: DVec3) {
        self.probes.insert(device, (from, direction));
    }

    pub fn hits(&self, device: u64) -> RayHits {
        self.hits.get(&device).copied().unwrap_or_default()
    }

    pub fn keep_hits_of(&mut self, devices: &[u64]) {
        self.hits.retain(|device, _| devices.contains(device));
    }

    /// The world's index must be up to date.
    pub fn walk(
        &mut self,
        walker: &mut Walker,
        input: WalkerInput,
        world: &World,
        is_loading: bool,
    ) -> Option<WalkerStep> {
        let around = Surroundings {
            world,
            solids: &self.solids,
            held: &self.ownership.held(),
            has_changed: std::mem::take(&mut self.has_new_solids) || world.has_changes(),
            is_loading,
        };
        walker.step(input, &around)
    }

    /// As much of a hand's move of an entity as the solids allow.
    pub fn stop_at_solids(
        &self,
        world: &World,
        id: Uuid,
        state: BodyState,
        eye: DVec3,
    ) -> BodyState {
        BodyState {
            pose: holding::stop_at_solids(world, &self.solids, id, state.pose, eye),
            ..state
        }
    }

    /// Moves the entities as the simulation has. Gives the contacts that have begun or ended.
    pub fn simulate(&mut self, editor: &mut Editor<'_>) -> Vec<Contact> {
        let mut contacts = Vec::new();
        for outcome in self
            .thread
            .iter()
            .flat_map(|(physics, _)| physics.outcomes())
        {
            match outcome {
                Outcome::RayCast(device, hits) => _ = self.hits.insert(device, hits),
                Outcome::Touched(contact) => contacts.push(contact),
                Outcome::Shaped(id, shape) => {
                    self.solids.insert(id, shape);
                    self.has_new_solids = true;
                }
                Outcome::Removed(id) => self.solids.remove(id),
                Outcome::Moved(id, state) => self.ownership.moved(editor, id, state),
                Outcome::CameToRest(id, pose) => self.ownership.came_to_rest(editor, id, pose),
            }
        }
        self.ownership.check_claims(editor);
        for id in self.undropped.extract_if(.., |_| !self.holds_drops) {
            if !editor.world.is_carried(id) {
                self.ownership.poke(editor, id);
            }
        }
        contacts
    }

    pub fn extract(
        &mut self,
        world: &World,
        changes: &[EntityChange],
        assets: &Arc<Assets>,
        frame: PhysicsFrame,
    ) -> Result<()> {
        let PhysicsFrame {
            eye,
            may_start,
            is_walked,
            drops_all,
        } = frame;
        let has_dynamic = || drops_all && world.with_role(Role::Dynamic).next().is_some();
        if self.thread.is_none()
            && may_start
            && (is_walked
                || !self.probes.is_empty()
                || self.ownership.has_commands()
                || has_dynamic())
        {
            self.thread = Some((Physics::start(assets.clone(), eye)?, BodyFeed::new(world)));
        }
        let Some((physics, feed)) = &mut self.thread else {
            return Ok(());
        };
        feed.keeps_far_bodies = self.keeps_far_bodies;
        let mut commands = feed.update(world, changes, eye);
        for command in &commands {
            match command {
                PhysicsCommand::Build(id, input)
                    if drops_all
                        && input.entity.flag(prop::DYNAMIC)
                        && self.dropped.insert(*id) =>
                {
                    self.undropped.push(*id)
                }
                PhysicsCommand::Remove(id) => _ = self.dropped.remove(id),
                _ => {}
            }
        }
        // Nothing falls, and no ray is cast, until everything that it could meet has been sent.
        if feed.has_sent_all() {
            commands.extend(self.ownership.take_commands());
            if self.eye.distance(eye) > NOTICED_STEP {
                self.eye = eye;
            }
            commands.extend((!self.probes.is_empty()).then_some(PhysicsCommand::Face(self.eye)));
            let probes = std::mem::take(&mut self.probes).into_iter();
            commands.extend(
                probes.map(|(device, (from, direction))| {
                    PhysicsCommand::Probe(device, from, direction)
                }),
            );
        }
        if !commands.is_empty() {
            physics.send(commands);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        entity::Change,
        testing::{OfflineAssets, entity, id},
    };

    #[test]
    fn the_thread_starts_only_for_a_ray_or_a_files_dynamic_entity_which_is_dropped_once() {
        let assets = OfflineAssets::new();
        let mut world = World::default();
        world.apply(Change::Add(entity(
            2,
            json!({"type": "Box", "dynamic": true}),
        )));
        let changes = world.take_changes();
        let extract = |link: &mut PhysicsLink, may_start, drops_all| {
            let frame = PhysicsFrame {
                eye: DVec3::ZERO,
                is_walked: false,
                may_start,
                drops_all,
            };
            link.extract(&world, &changes, &assets.get(), frame)
                .unwrap();
            link.thread.is_some()
        };
        let mut in_domain = PhysicsLink::default();
        assert!(!extract(&mut in_domain, true, false));
        in_domain.probe(0, DVec3::ZERO, DVec3::NEG_Y);
        assert!(!extract(&mut in_domain, false, false));
        assert!(extract(&mut in_domain, true, false));
        assert!(in_domain.undropped.is_empty());

        let mut in_file = PhysicsLink::default();
        assert!(extract(&mut in_file, true, true));
        extract(&mut in_file, true, true);
        assert_eq!(in_file.undropped, [id(2)]);
    }
}
