//! Entities that motion or their joints move, frame by frame.

use glam::{Affine3A, Vec4};
use uuid::Uuid;

use super::{
    Scene,
    animation::{
        self,
        rig::{MAX_BONES, Rig},
    },
    slots::Instance,
    surroundings::SKY,
};
use crate::{
    base::clock::{Micros, SECOND},
    model::update::{NodeKey, PartPose, Update},
    world::World,
};

/// A moving entity is shaded again after this many metres.
pub const RESHADE_DISTANCE: f64 = 1.0;
/// Between any two entities being shaded again, since each costs a file and a load.
const RESHADE_INTERVAL: Micros = SECOND / 4;
/// Movers that have no node are brought up to date this often.
const STRAGGLER_INTERVAL: Micros = 3 * SECOND;
/// A straggler takes the node of a mover that is this many times further away.
const DISPLACEMENT_FACTOR: f64 = 2.0;

impl Scene {
    pub(super) fn follow_motion(&mut self, world: &mut World) {
        let now = self.moment.now;
        let mut stalest = None;
        for id in world.take_moved() {
            let has_node = |slot: &&mut Instance| slot.node == NodeKey::Entity(id);
            let Some((slot, pose)) = self
                .slots
                .get_mut(&id)
                .filter(has_node)
                .zip(world.pose(id).ok())
            else {
                self.follow_without_node(world, id);
                continue;
            };
            slot.changed_at = Some(now);
            let billboard = self.lively.contains(&id).then(|| world.get(id)).flatten();
            slot.member.pose = billboard.map_or(pose, |entity| {
                animation::pose_for(entity, pose, self.moment.visitor)
            });
            self.updates.push(Update::Move(slot.node, slot.member.pose));
            let strayed = pose.position.distance(slot.shaded_at.position);
            if strayed > RESHADE_DISTANCE {
                let claim = strayed / pose.position.distance(self.moment.visitor).max(1.0);
                stalest = stalest
                    .filter(|(most, _)| *most > claim)
                    .or(Some((claim, id)));
            }
        }
        if let Some((_, id)) = stalest.filter(|_| now >= self.reshaded_at + RESHADE_INTERVAL) {
            self.reshaded_at = now;
            self.reshade(id);
        }
        if !self.stragglers.is_empty() && now >= self.stragglers_due {
            self.stragglers_due = now + STRAGGLER_INTERVAL;
            self.catch_up_stragglers(world);
        }
    }

    fn follow_without_node(&mut self, world: &World, id: Uuid) {
        let is_merged = self
            .slots
            .get(&id)
            .is_some_and(|slot| slot.node != NodeKey::Entity(id));
        if is_merged && !self.has_room_to_move() {
            self.stragglers.insert(id);
            return;
        }
        if self.surroundings.sky_zone == Some(id)
            && let Some((sky, pose)) = self.slots.get_mut(&SKY).zip(world.pose(id).ok())
        {
            sky.member.pose.rotation = pose.rotation;
            self.updates.push(Update::Move(sky.node, sky.member.pose));
        }
        self.surroundings.note(world, id, false, self.moment.now);
        self.refresh(world, id);
    }

    /// The light changes with the place only. A spinner keeps its shading, or that would jump as it turned.
    fn reshade(&mut self, id: Uuid) {
        if let Some(slot) = self.slots.get_mut(&id) {
            let step = RESHADE_DISTANCE / 2.0;
            // On a grid, so that coming round again finds the file in the cache.
            slot.shaded_at.position = (slot.member.pose.position / step).round() * step;
            self.chunks
                .transfer(id, slot.node, slot.node, f64::MAX, self.moment.now);
        }
    }

    /// Gives the nearest of them the nodes of far movers, and merges the rest where they are now.
    fn catch_up_stragglers(&mut self, world: &World) {
        let by_distance = |ids: &mut dyn Iterator<Item = Uuid>| {
            let distance = |id| {
                Some((
                    world.pose(id).ok()?.position.distance(self.moment.visitor),
                    id,
                ))
            };
            let mut placed = Vec::from_iter(ids.filter_map(distance));
            placed.sort_by(|a, b| a.0.total_cmp(&b.0));
            placed
        };
        let stragglers = by_distance(&mut self.stragglers.iter().copied());
        let mut holders = by_distance(&mut self.restless.iter().copied());
        self.stragglers.clear();
        for (distance, id) in stragglers {
            if !self.has_room_to_move()
                && let Some((_, far)) =
                    holders.pop_if(|(far, _)| *far > DISPLACEMENT_FACTOR * distance)
            {
                self.restless.remove(&far);
                self.rehome(far);
            }
            // Turning on the spot is not worth compiling a region for ever.
            let has_strayed =
                self.slots
                    .get(&id)
                    .zip(world.pose(id).ok())
                    .is_some_and(|(slot, pose)| {
                        slot.member.pose.position.distance(pose.position) > 0.01 * distance
                    });
            if self.has_room_to_move() || has_strayed || !world.is_moving(id) {
                self.refresh(world, id);
            } else {
                self.stragglers.insert(id);
            }
        }
    }

    /// Moves the bones of the models that play, and the entities that hang on their joints.
    pub(super) fn play_rigs(&mut self, world: &mut World) {
        if !self.understudies.is_empty()
            && self.has_room_to_play()
            && let Some(id) = self.understudies.pop_first()
        {
            self.refresh(world, id);
        }
        for (id, playhead) in &mut self.players {
            let Some((rig, entity)) = self
                .slots
                .get(id)
                .and_then(Instance::rig)
                .zip(world.get(*id))
            else {
                continue;
            };
            let frames_run = playhead.advance(entity, self.moment.running);
            let joints = rig.joints(
                entity,
                if rig.bones.is_empty() {
                    0.0
                } else {
                    frames_run
                },
            );
            self.updates.extend(move_joints(world, *id, rig, &joints));
        }
    }

    /// Puts in place what hangs on the joints of a model at rest.
    pub(super) fn hang_children(&mut self, world: &mut World, id: Uuid) {
        if world.children_on_joints(id).next().is_none() {
            return;
        }
        let rig = self
            .slots
            .get(&id)
            .and_then(Instance::rig)
            .zip(world.get(id));
        let anchors = rig.map(|(rig, entity)| rig.anchors(&rig.joints(entity, 0.0)));
        for child in world.set_joints_quietly(id, anchors.unwrap_or_default()) {
            self.surroundings.note(world, child, true, self.moment.now);
            self.refresh(world, child);
        }
    }

    /// Whether the compositor can move one more model's joints. One that is not compiled yet counts as large.
    pub(super) fn has_room_to_play(&self) -> bool {
        let bones = |id| {
            let appearance = self.slots.get(id).and_then(|slot| {
                slot.member
                    .appearance
                    .as_ref()
                    .filter(|_| slot.member.is_appearance_current)
            });
            match appearance {
                Some(appearance) => appearance.skin().map_or(0, |rig| rig.bones.len()),
                _ => MAX_BONES / 4,
            }
        };
        self.players.len() < self.settings.moving_nodes
            && self.players.keys().map(bones).sum::<usize>() < self.settings.moving_nodes
    }
}

/// Moves what hangs on the joints, and gives the update for the bones.
pub(super) fn move_joints(
    world: &mut World,
    id: Uuid,
    rig: &Rig,
    joints: &[Affine3A],
) -> Option<Update> {
    if world.children_on_joints(id).next().is_some() {
        world.set_joints(id, rig.anchors(joints));
    }
    let part = |placement| PartPose {
        placement: Some(placement),
        tint: Vec4::ONE,
    };
    (!rig.bones.is_empty()).then(|| {
        Update::Parts(
            NodeKey::Entity(id),
            rig.bone_placements(joints).map(part).collect(),
        )
    })
}
