//! Which node each entity belongs in.

use std::sync::Arc;

use uuid::Uuid;

use super::{
    Scene,
    animation::{self, rig},
    compile::Member,
    item::Item,
    moving::RESHADE_DISTANCE,
    set_membership,
    surroundings::SKY,
    update::{NodeKey, Parts, Update},
};
use crate::{
    basics::{
        clock::{Micros, SECOND},
        pose::Pose,
    },
    entity::{Entity, Kind},
    world::World,
};

/// Each node costs the compositor descriptors, and time on every frame.
const MAX_LIVELY: usize = 32;
const SETTLE_TIME: Micros = 5 * SECOND;
/// A billboard is shaded again once it has turned this many radians.
const RESHADE_ANGLE: f64 = 0.4;

pub struct Slot {
    pub member: Member,
    pub node: NodeKey,
    pub changed_at: Option<Micros>,
    /// The pose that it is shaded for while it has a node of its own.
    pub shaded_at: Pose,
}

impl Slot {
    pub fn rig(&self) -> Option<&rig::Rig> {
        self.member.look.as_ref()?.rig.as_deref()
    }
}

impl Scene {
    /// Brings the books up to date with one entity.
    pub(super) fn refresh(&mut self, world: &World, id: Uuid) {
        let old = self.slots.remove(&id);
        let borrowed = old
            .as_ref()
            .and_then(|slot| slot.member.look.as_ref())
            .map_or(&[][..], |look| &look.borrowed);
        let mut placed = self.placed(world, id, borrowed);
        let wants_to_play = placed
            .as_ref()
            .is_some_and(|(item, _)| self.wants_to_play(&item.entity, old.as_ref()));
        let plays = wants_to_play && (self.players.contains_key(&id) || self.has_room_to_play());
        match placed.as_mut().filter(|_| plays) {
            Some((item, _)) => {
                item.plays = Some(self.settings.moving_nodes.min(rig::MAX_BONES));
                self.players.entry(id).or_default();
            }
            None => _ = self.players.remove(&id),
        }
        if let Some((item, _)) = placed.as_mut().filter(|(item, _)| item.person.is_some()) {
            item.plays = self.cast.most_bones(id);
        }
        set_membership(&mut self.understudies, id, wants_to_play && !plays);
        for lender in old.iter().flat_map(|slot| slot.member.item.lenders()) {
            self.loans.remove(&(lender, id));
        }
        let animated = |item: &Item| {
            animation::follows_visitor(&item.entity)
                || animation::parts(&item.entity) == Parts::Tinted
        };
        let has_room = self.lively.contains(&id) || self.lively.len() < MAX_LIVELY;
        set_membership(
            &mut self.lively,
            id,
            has_room && placed.as_ref().is_some_and(|(item, _)| animated(item)),
        );

        let Some((item, pose)) = placed else {
            if let Some(old) = old {
                self.restless.remove(&id);
                self.chunks.remove(old.node, id, self.moment.now);
                self.disturb(old.node);
            }
            return;
        };
        self.loans.extend(item.lenders().map(|lender| (lender, id)));
        let slot = match old {
            Some(old) => self.change(id, old, item, pose),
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
                Slot {
                    member: Member {
                        item: Arc::new(item),
                        pose,
                        look: None,
                        look_holds: false,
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

    fn placed(&self, world: &World, id: Uuid, borrowed: &[Uuid]) -> Option<(Item, Pose)> {
        if id == SKY {
            return self
                .surroundings
                .sky
                .clone()
                .filter(|_| self.settings.sky && self.largest_shown.is_none())
                .map(|(sky, pose)| (Item::alone(sky), pose));
        }
        let item = self.wanted(world, id, borrowed).filter(|item| {
            item.entity.kind != Kind::ParticleEffect || self.emitters.contains_key(&id)
        })?;
        let pose = animation::pose_for(&item.entity, world.pose(id).ok()?, self.moment.visitor);
        Some((item, pose))
    }

    /// Only once it has loaded. Joints that were set once are posed in the file; those that a script
    /// keeps setting are played.
    fn wants_to_play(&self, entity: &Entity, old: Option<&Slot>) -> bool {
        let Some((old, rig)) = old
            .zip(old.and_then(Slot::rig))
            .filter(|_| self.settings.write_files)
        else {
            return false;
        };
        let item = &old.member.item;
        let is_being_posed = || {
            item.plays.is_some()
                || !self.moment.loading
                    && rig::PLAYED
                        .iter()
                        .any(|prop| item.entity.get(*prop) != entity.get(*prop))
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

    fn change(&mut self, id: Uuid, mut slot: Slot, item: Item, pose: Pose) -> Slot {
        let (now, member) = (self.moment.now, &mut slot.member);
        let is_skinned = member
            .look
            .as_ref()
            .is_some_and(|look| look.skin().is_some());
        let (restyled, moved) = (
            !item.looks_like(&member.item, is_skinned),
            pose != member.pose,
        );
        if !restyled && !moved {
            return slot;
        }
        // Fetching a lender that its look asked for is no sign of restlessness.
        let edited = !self.moment.loading
            && member
                .look
                .as_ref()
                .is_some_and(|look| member.item.has_all(&look.borrowed));
        if restyled {
            member.item = Arc::new(item);
            member.look_holds = false;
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
        Slot { node, ..slot }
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
