//! Decides for each entity whether it is drawn and in which node, and has it moved or baked to match.

use std::collections::BTreeSet;

use glam::DVec3;
use uuid::Uuid;

use super::{
    animator::Animator,
    avatars::AvatarLod,
    budget::{Grant, NodeBudget, NodeRequest, PartRequest},
    chunks::Downloads,
    instances::{Instances, Placement},
    movers::Movers,
    occluders::OccluderSchedule,
    queue::BakeQueue,
    sprites::SpriteBudget,
};
use crate::{
    base::{clock::Micros, pose::Pose},
    entity::{Aspects, Entity, Kind},
    model::update::{NodeKey, Update},
    scene::{
        FrameContext, SceneSettings,
        animation::{
            self,
            particles::{self, sprite_count},
        },
        bake::{input::BakeInput, skin::MAX_BONES},
    },
    world::{World, billboard, changes::EntityChange},
};

pub struct Placer {
    instances: Instances,
    movers: Movers,
    avatars: AvatarLod,
    budget: NodeBudget,
    sprites: SpriteBudget,
    animator: Animator,
    /// With no compositor to move them, every model is posed in its file.
    moves_joints: bool,
    max_model_bones: usize,
}

/// What a frame's placing reads, and where its results go.
pub struct Pass<'a> {
    pub world: &'a World,
    pub frame: FrameContext,
    pub queue: &'a mut BakeQueue,
    pub occluders: &'a mut OccluderSchedule,
    pub updates: &'a mut Vec<Update>,
}

impl Pass<'_> {
    fn rebake(
        &mut self,
        id: Uuid,
        from: Option<NodeKey>,
        to: Option<NodeKey>,
        distance: f64,
        since: Micros,
    ) {
        self.queue.transfer(id, from, to, distance, since);
        for node in from.into_iter().chain(to) {
            self.occluders.note_change(node, since);
        }
    }
}

/// Why an entity is looked at again.
#[derive(Clone, Copy)]
struct Cause {
    aspects: Aspects,
    /// When the change happened that this follows from.
    since: Micros,
}

impl Cause {
    /// The entity is as it was, but where or how it is to be drawn may not be.
    fn placement(since: Micros) -> Self {
        Self {
            aspects: Aspects::empty(),
            since,
        }
    }
}

impl Placer {
    pub fn new(settings: SceneSettings) -> Self {
        Self {
            instances: Instances::default(),
            movers: Movers::default(),
            avatars: AvatarLod::new(settings.moving_nodes),
            budget: NodeBudget::new(settings.moving_nodes),
            sprites: SpriteBudget::new(settings.moving_nodes),
            animator: Animator::new(settings.translucent_layers),
            moves_joints: settings.write_files,
            max_model_bones: settings.moving_nodes.min(MAX_BONES),
        }
    }

    pub fn instances(&self) -> &Instances {
        &self.instances
    }

    /// For the size limit and the pictures, and for the queue when it splits a region.
    pub fn instances_mut(&mut self) -> &mut Instances {
        &mut self.instances
    }

    /// Gives the entity that was pinned before.
    pub fn pin(&mut self, id: Option<Uuid>) -> Option<Uuid> {
        std::mem::replace(&mut self.movers.pinned, id)
    }

    pub fn budget(&self) -> &NodeBudget {
        &self.budget
    }

    /// Keeps what a bake made of one entity, and acts on what its appearance has revealed.
    pub fn keep_results(
        &mut self,
        baked: BakeInput,
        has_new_appearance: bool,
        pass: &mut Pass<'_>,
    ) {
        let id = baked.id();
        // Shadows do not wait for a slow download, so what it brings must be gathered afterwards.
        if let Some(instance) = self.instances.get(id).filter(|_| has_new_appearance)
            && let Some((before, after)) = instance.appearance().zip(baked.appearance.as_ref())
            && before.shape_fingerprint_at(baked.pose) != after.shape_fingerprint_at(baked.pose)
        {
            pass.occluders
                .note_new_shape(instance.node(), pass.frame.now);
        }
        if let Some(aspects) = self.instances.keep_results(baked, has_new_appearance) {
            // That is as old as the change that began the bake.
            let since = pass
                .queue
                .backlog_since(Downloads::Counted)
                .unwrap_or(pass.frame.now);
            self.refresh(id, Cause { aspects, since }, pass);
        }
    }

    pub fn animate(&mut self, world: &World, frame: FrameContext) -> Vec<Update> {
        self.animator
            .animate(world, &self.instances, &self.avatars, frame)
    }

    /// Takes changes to more than the pose, for the entities and for those that use their materials or pictures.
    pub fn take_changes(&mut self, changes: &[EntityChange], pass: &mut Pass<'_>) {
        // Each only once, since one may have any number of Materials.
        let mut dependents = BTreeSet::new();
        for (id, aspects) in changes {
            self.take_own_change(*id, *aspects, pass);
            if aspects.intersects(Aspects::APPEARANCE) {
                dependents.extend(self.instances.dependents(pass.world, *id));
            }
        }
        for dependent in dependents {
            self.take_own_change(dependent, Aspects::MATERIAL, pass);
        }
    }

    fn take_own_change(&mut self, id: Uuid, aspects: Aspects, pass: &mut Pass<'_>) {
        let Pass { world, frame, .. } = *pass;
        let is_edit = !frame.is_loading && !aspects.contains(Aspects::EXISTENCE);
        match self.instances.get(id) {
            None if world.is_moving(id) => _ = self.movers.note_move(id, frame.now),
            Some(instance) if is_edit && instance.appearance().is_some() => {
                if aspects.contains(Aspects::POSE) {
                    self.movers.note_move(id, frame.now);
                } else if instance.is_restyled_by(aspects) {
                    self.movers.note_edit(id, frame.now);
                }
                if aspects.contains(Aspects::JOINTS) {
                    self.instances.note_posed_live(id);
                }
            }
            _ => {}
        }
        self.refresh(
            id,
            Cause {
                aspects,
                since: frame.now,
            },
            pass,
        );
    }

    pub fn follow_move(&mut self, id: Uuid, pass: &mut Pass<'_>) {
        let Pass { world, frame, .. } = *pass;
        self.budget.invalidate(frame.now);
        self.sprites.invalidate();
        let (Some(instance), Some((entity, mut pose))) = (self.instances.get(id), world.placed(id))
        else {
            return self.take_own_change(id, Aspects::POSE, pass);
        };
        let has_node = instance.node() == NodeKey::Entity(id);
        if self.animator.billboards().contains(&id) {
            pose = billboard::pose_for(entity, pose, frame.eye);
        }
        if pose == instance.pose() {
            return;
        }
        let is_part_of_load = frame.is_loading && !has_node && !self.movers.contains(id);
        if !is_part_of_load && self.movers.note_move(id, frame.now) {
            self.request_node(entity, frame.now);
        }
        if has_node {
            pass.updates.push(Update::Move(NodeKey::Entity(id), pose));
            self.instances.move_node(id, pose);
        } else if is_part_of_load || self.budget.grant(id) != Grant::Merged {
            self.refresh(id, Cause::placement(frame.now), pass);
        } else {
            self.movers.note_behind(id);
        }
    }

    /// Merges the movers that have settled, and now and then bakes those with no node where they have got to.
    pub fn follow_movers(&mut self, pass: &mut Pass<'_>) {
        let Pass { world, frame, .. } = *pass;

        // Turning on the spot is not worth baking a region for ever.
        let is_worth_baking = |id| match (self.instances.get(id), world.pose(id)) {
            (Some(instance), Ok(pose)) if world.is_moving(id) => {
                instance.pose().position.distance(pose.position)
                    > 0.01 * pose.position.distance(frame.eye)
            }
            _ => true,
        };
        let behind = self.movers.take_behind(is_worth_baking, frame.now);
        for id in [behind, self.movers.take_settled(world, frame.now)].concat() {
            self.refresh(id, Cause::placement(frame.now), pass);
        }
    }

    /// Turns the billboards, and chooses how finely each person moves.
    pub fn follow_eye(&mut self, pass: &mut Pass<'_>) {
        let Pass { world, frame, .. } = *pass;
        let mut ids = Vec::new();
        if self.moves_joints {
            ids = self.avatars.update(world, frame.eye, frame.now);
        }
        if self.animator.follow_eye(frame.eye) {
            self.budget.invalidate(frame.now);
            self.sprites.invalidate();
            ids.extend(self.animator.billboards());
        }
        for id in ids {
            self.refresh(id, Cause::placement(frame.now), pass);
        }
    }

    pub fn hand_out_nodes(&mut self, pass: &mut Pass<'_>) {
        let Pass { world, frame, .. } = *pass;
        let since = self.budget.stale_since().unwrap_or(frame.now);
        let size = |id| {
            world
                .placed(id)
                .map_or(0.0, |(entity, pose)| apparent_size(entity, pose, frame.eye))
        };
        for id in self.budget.rank(size, frame.is_loading, frame.now) {
            self.refresh(id, Cause::placement(since), pass);
        }
        for id in self.sprites.share(size, frame.now) {
            self.refresh(id, Cause::placement(frame.now), pass);
        }
    }

    /// Puts one entity in the node that it belongs in now, and has it baked or moved if it must be.
    fn refresh(&mut self, id: Uuid, cause: Cause, pass: &mut Pass<'_>) {
        let Pass { world, frame, .. } = *pass;
        let Some((entity, pose)) = world
            .placed(id)
            .filter(|(entity, _)| self.instances.is_wanted(world, entity))
        else {
            if world.get(id).is_none() {
                self.instances.faces.forget(id);
            }
            self.movers.forget(id);
            self.budget.withdraw(id, cause.since);
            return self.hide(id, cause.since, pass);
        };
        let (grant, max_bones) = self.request_node(entity, cause.since);
        self.animator.set(entity, grant);
        let pose = billboard::pose_for(entity, pose, frame.eye);
        let node = match grant {
            Grant::Merged => pass.queue.region_at(pose.position),
            _ => NodeKey::Entity(id),
        };
        let max_parts = match entity.kind {
            Kind::ParticleEffect if grant == Grant::Merged => {
                self.sprites.withdraw(id);
                None
            }
            Kind::ParticleEffect => Some(self.sprites.request(id, sprite_count(entity))),
            _ => max_bones,
        };
        let placement = Placement {
            pose,
            node,
            max_parts,
        };
        let distance = pose.position.distance(frame.eye);
        if self.instances.get(id).is_none() {
            self.instances.insert(world, entity, placement);
            return pass.rebake(id, None, Some(node), distance, cause.since);
        }
        let change = self
            .instances
            .update(world, entity, cause.aspects, placement);
        if change.moves_node {
            pass.updates.push(Update::Move(node, pose));
        }
        if let Some(from) = change.rebake_from {
            pass.rebake(id, Some(from), Some(node), distance, cause.since);
        }
    }

    /// Gives what the entity gets, and how many bones its skin may have if it gets one.
    fn request_node(&mut self, entity: &Entity, now: Micros) -> (Grant, Option<usize>) {
        // Whoever makes pictures limits their number.
        if self.instances.faces.picture(entity).is_some() {
            self.budget.withdraw(entity.id, now);
            return (Grant::Node, None);
        }
        let model_limit = self.max_model_bones;
        let (parts, max_bones) =
            match (self.avatars.level(entity.id), self.instances.get(entity.id)) {
                _ if entity.kind == Kind::ParticleEffect => (Some(PartRequest::Sprites), None),
                (Some(level), _) => (
                    Some(PartRequest::AvatarBones(level.bones)),
                    Some(level.bones),
                ),
                (None, Some(instance)) if self.moves_joints => (
                    instance
                        .moving_bones(entity, model_limit)
                        .map(PartRequest::ModelBones),
                    Some(model_limit),
                ),
                _ => (None, None),
            };
        let is_whole_animated =
            self.movers.contains(entity.id) || animation::turns_or_pulses(entity);
        match self.budget.request(
            entity.id,
            NodeRequest {
                is_whole_animated,
                parts,
            },
            now,
        ) {
            Grant::NodeAndParts => (Grant::NodeAndParts, max_bones),
            grant => (grant, None),
        }
    }

    fn hide(&mut self, id: Uuid, since: Micros, pass: &mut Pass<'_>) {
        self.sprites.withdraw(id);
        if let Some(node) = self.instances.remove(id) {
            self.animator.forget(id);
            pass.rebake(id, Some(node), None, f64::MAX, since);
        }
    }
}

/// An entity's width over its distance. A particle effect's dimensions say nothing of how large it looks.
fn apparent_size(entity: &Entity, pose: Pose, eye: DVec3) -> f32 {
    let width = match entity.kind {
        Kind::ParticleEffect => particles::width(entity),
        _ => entity.dimensions().max_element(),
    };
    width / (pose.position.distance(eye) as f32).max(0.1)
}
