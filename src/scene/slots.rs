//! Which node each entity belongs in.

use std::sync::Arc;

use uuid::Uuid;

use super::{
    Scene,
    animation::{self, rig},
    bake::{baker::BakeInput, input::RenderInput},
    moving::RESHADE_DISTANCE,
    set_membership,
    surroundings::SKY,
};
use crate::{
    base::{
        clock::{Micros, SECOND},
        pose::Pose,
    },
    entity::{Entity, Kind},
    model::update::{NodeKey, PartLayout, Update},
    world::World,
};

/// Each node costs the compositor descriptors, and time on every frame.
const MAX_LIVELY: usize = 32;
const SETTLE_TIME: Micros = 5 * SECOND;
/// A billboard is shaded again once it has turned this many radians.
const RESHADE_ANGLE: f64 = 0.4;

pub struct Instance {
    pub member: BakeInput,
    pub node: NodeKey,
    pub changed_at: Option<Micros>,
    /// The pose that it is shaded for while it has a node of its own.
    pub shaded_at: Pose,
}

impl Instance {
    pub fn rig(&self) -> Option<&rig::Rig> {
        self.member.appearance.as_ref()?.rig.as_deref()
    }
}

impl Scene {
    /// Brings the books up to date with one entity.
    pub(super) fn refresh(&mut self, world: &World, id: Uuid) {
        let old = self.slots.remove(&id);
        let dependencies = old
            .as_ref()
            .and_then(|slot| slot.member.appearance.as_ref())
            .map_or(&[][..], |appearance| &appearance.dependencies);
        let mut placed = self.placed(world, id, dependencies);
        let wants_to_play = placed
            .as_ref()
            .is_some_and(|(input, _)| self.wants_to_play(&input.entity, old.as_ref()));
        let plays = wants_to_play && (self.players.contains_key(&id) || self.has_room_to_play());
        match placed.as_mut().filter(|_| plays) {
            Some((input, _)) => {
                input.plays = Some(self.settings.moving_nodes.min(rig::MAX_BONES));
                self.players.entry(id).or_default();
            }
            None => _ = self.players.remove(&id),
        }
        if let Some((input, _)) = placed.as_mut().filter(|(input, _)| input.person.is_some()) {
            input.plays = self.cast.most_bones(id);
        }
        set_membership(&mut self.understudies, id, wants_to_play && !plays);
        for dependency in old
            .iter()
            .flat_map(|slot| slot.member.input.dependency_ids())
        {
            self.loans.remove(&(dependency, id));
        }
        let animated = |input: &RenderInput| {
            animation::follows_visitor(&input.entity)
                || animation::parts(&input.entity) == PartLayout::Tinted
        };
        let has_room = self.lively.contains(&id) || self.lively.len() < MAX_LIVELY;
        set_membership(
            &mut self.lively,
            id,
            has_room && placed.as_ref().is_some_and(|(input, _)| animated(input)),
        );

        let Some((input, pose)) = placed else {
            if let Some(old) = old {
                self.restless.remove(&id);
                self.chunks.remove(old.node, id, self.moment.now);
                self.disturb(old.node);
            }
            return;
        };
        self.loans
            .extend(input.dependency_ids().map(|dependency| (dependency, id)));
        let slot = match old {
            Some(old) => self.change(id, old, input, pose),
            None => {
                if world.is_moving(id) && self.has_room_to_move() && !self.keeps_a_node(id) {
                    self.restless.insert(id);
                }
                let node = self.node_for(id, pose);
                self.chunks.insert(
                    node,
                    id,
                    pose.position.distance(self.moment.visitor),
                    self.moment.now,
                );
                self.disturb(node);
                Instance {
                    member: BakeInput {
                        input: Arc::new(input),
                        pose,
                        appearance: None,
                        is_appearance_current: false,
                        lit: None,
                    },
                    node,
                    changed_at: None,
                    shaded_at: pose,
                }
            }
        };
        self.slots.insert(id, slot);
    }

    fn placed(
        &self,
        world: &World,
        id: Uuid,
        dependencies: &[Uuid],
    ) -> Option<(RenderInput, Pose)> {
        if id == SKY {
            return self
                .surroundings
                .sky
                .clone()
                .filter(|_| self.settings.sky && self.largest_shown.is_none())
                .map(|(sky, pose)| (RenderInput::alone(sky), pose));
        }
        let input = self.wanted(world, id, dependencies).filter(|input| {
            input.entity.kind != Kind::ParticleEffect || self.emitters.contains_key(&id)
        })?;
        let pose = animation::pose_for(&input.entity, world.pose(id).ok()?, self.moment.visitor);
        Some((input, pose))
    }

    /// Only once it has loaded. Joints that were set once are posed in the file; those that a script
    /// keeps setting are played.
    fn wants_to_play(&self, entity: &Entity, old: Option<&Instance>) -> bool {
        let Some((old, rig)) = old
            .zip(old.and_then(Instance::rig))
            .filter(|_| self.settings.write_files)
        else {
            return false;
        };
        let input = &old.member.input;
        let is_being_posed = || {
            input.plays.is_some()
                || !self.moment.loading
                    && rig::PLAYED
                        .iter()
                        .any(|prop| input.entity.get(*prop) != entity.get(*prop))
        };
        rig.has_clip() && rig::is_running(entity) || rig::is_overridden(entity) && is_being_posed()
    }

    pub(super) fn has_room_to_move(&self) -> bool {
        self.restless.len() < self.settings.moving_nodes
    }

    fn keeps_a_node(&self, id: Uuid) -> bool {
        id == SKY
            || self.players.contains_key(&id)
            || self.cast.most_bones(id).is_some()
            || self.lively.contains(&id)
            || self.emitters.contains_key(&id)
    }

    fn node_for(&self, id: Uuid, pose: Pose) -> NodeKey {
        if self.keeps_a_node(id) || self.restless.contains(&id) {
            NodeKey::Entity(id)
        } else {
            self.partition.region_at(pose.position)
        }
    }

    /// Only merged entities block light.
    fn disturb(&mut self, node: NodeKey) {
        if matches!(node, NodeKey::Region(_)) {
            self.disturbed_at = self.disturbed_at.max(self.moment.now);
            self.survey_due.get_or_insert(self.disturbed_at);
        }
    }

    fn change(&mut self, id: Uuid, mut slot: Instance, input: RenderInput, pose: Pose) -> Instance {
        let (now, member) = (self.moment.now, &mut slot.member);
        let is_skinned = member
            .appearance
            .as_ref()
            .is_some_and(|appearance| appearance.skin().is_some());
        let (restyled, moved) = (
            !input.looks_like(&member.input, is_skinned),
            pose != member.pose,
        );
        if !restyled && !moved {
            return slot;
        }
        // Fetching a lender that its look asked for is no sign of restlessness.
        let edited = !self.moment.loading
            && member
                .appearance
                .as_ref()
                .is_some_and(|appearance| member.input.has_all(&appearance.dependencies));
        if restyled {
            member.input = Arc::new(input);
            member.is_appearance_current = false;
        }
        member.pose = pose;
        let again = slot
            .changed_at
            .is_some_and(|changed_at| now < changed_at + SETTLE_TIME);
        slot.changed_at = edited.then_some(now).or(slot.changed_at);
        let promoted =
            edited && (moved || again) && self.has_room_to_move() && !self.keeps_a_node(id);
        if promoted {
            self.restless.insert(id);
        }

        let node = self.node_for(id, pose);
        let stays_apart = node == slot.node && node == NodeKey::Entity(id);
        if stays_apart && moved {
            self.updates.push(Update::Move(node, pose));
        }
        let strayed = pose.position.distance(slot.shaded_at.position) > RESHADE_DISTANCE
            || self.lively.contains(&id)
                && pose.rotation.angle_between(slot.shaded_at.rotation) > RESHADE_ANGLE;
        if restyled || !stays_apart || strayed {
            slot.shaded_at = pose;
            self.chunks.transfer(
                id,
                slot.node,
                node,
                pose.position.distance(self.moment.visitor),
                now,
            );
            self.disturb(slot.node);
            self.disturb(node);
        }
        Instance { node, ..slot }
    }

    pub(super) fn merge_settled(&mut self, world: &World) {
        let now = self.moment.now;
        if now < self.settling_due {
            return;
        }
        self.settling_due = now + SETTLE_TIME / 10;
        let has_settled = |id: &Uuid| {
            let changed_at = self.slots.get(id).and_then(|slot| slot.changed_at);
            changed_at.is_none_or(|changed_at| now >= changed_at + SETTLE_TIME)
                && !world.is_moving(*id)
        };
        for id in Vec::from_iter(self.restless.extract_if(.., has_settled)) {
            self.rehome(id);
            self.survey_due.get_or_insert(now);
        }
    }

    /// Moves an entity to the node that it now belongs in.
    pub(super) fn rehome(&mut self, id: Uuid) {
        let Some(pose) = self.slots.get(&id).map(|slot| slot.member.pose) else {
            return;
        };
        let node = self.node_for(id, pose);
        if let Some(slot) = self.slots.get_mut(&id) {
            self.chunks.transfer(
                id,
                std::mem::replace(&mut slot.node, node),
                node,
                pose.position.distance(self.moment.visitor),
                self.moment.now,
            );
        }
    }
}
