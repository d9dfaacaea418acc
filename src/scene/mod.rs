//! Compiles a world into a few plain GLB files.
//!
//! Still entities are merged into regions. One that moves or keeps changing gets a node of its own
//! until it has settled. The frame thread only keeps the books, in `track`; appearances, light and files are
//! made on worker threads, in `bake`.

mod animation;
mod bake;
mod skipped;
#[cfg(test)]
mod tests;
mod track;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use glam::DVec3;
use uuid::Uuid;

use self::{
    bake::{
        baker::{self, BakeInput, BakeOutput, Baker},
        light::{LightInput, OCCLUSION_REACH},
        skin::MAX_BONES,
    },
    track::{
        animator::Animator,
        avatars::AvatarLod,
        budget::{Grant, NodeBudget, NodeRequest, PartRequest},
        detail::DetailBudget,
        instances::{Instance, Instances, Placement, RESHADE_DISTANCE},
        lighting::{Lighting, SkyChoice},
        movers::Movers,
        occluders::{OccluderSchedule, gather_occluders},
        queue::{BakeQueue, BakeSources},
        sky::Sky,
        workers::{WorkerPool, Workers},
    },
};
use crate::{
    assets::Assets,
    base::{clock::Micros, pose::Pose},
    entity::{Aspects, Entity, Kind, feed::Skipped},
    model::{
        baked::Baked,
        update::{NodeKey, Swap, Update},
    },
    world::{
        World,
        changes::{ChangeQueue, EntityChange},
    },
};

const ENTITIES_PER_FRAME: usize = 2000;
const INTEREST: Aspects = Aspects::EXISTENCE
    .union(Aspects::POSE)
    .union(Aspects::APPEARANCE)
    .union(Aspects::JOINTS)
    .union(Aspects::LIGHT)
    .union(Aspects::ZONE);

#[derive(Clone, Copy)]
pub struct SceneSettings {
    pub threads: usize,
    /// Without files the scene only gathers appearances, for `bake_whole`.
    pub write_files: bool,
    pub sky: bool,
    /// Someone is watching, so shadows come in by steps.
    pub fades: bool,
    /// How many entities may have a node of their own, and how many bones may be moved.
    pub moving_nodes: usize,
    /// Nothing is shown before this time unless it is final, since the final files are likely to be cached.
    pub final_only_until: Option<Micros>,
}

#[derive(Clone, Copy, Default)]
pub struct FrameContext {
    pub now: Micros,
    /// Seconds that particles have been running.
    pub running: f64,
    pub eye: DVec3,
    /// While more entities are known to be coming, regions are baked less eagerly.
    pub is_loading: bool,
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

pub struct Scene {
    settings: SceneSettings,
    changes: ChangeQueue,
    instances: Instances,
    movers: Movers,
    avatars: AvatarLod,
    budget: NodeBudget,
    animator: Animator,
    lighting: Lighting,
    sky: Sky,
    occluders: OccluderSchedule,
    detail: DetailBudget,
    queue: BakeQueue,
}

impl Scene {
    pub fn new(
        world: &World,
        assets: Arc<Assets>,
        settings: SceneSettings,
        eye: DVec3,
    ) -> Result<Self> {
        let workers = WorkerPool::new(
            Baker {
                assets: assets.clone(),
            },
            settings.threads,
        )?;
        Ok(Self::with_workers(
            world,
            assets,
            Box::new(workers),
            settings,
            eye,
        ))
    }

    fn with_workers(
        world: &World,
        assets: Arc<Assets>,
        workers: Box<dyn Workers>,
        settings: SceneSettings,
        eye: DVec3,
    ) -> Self {
        Self {
            settings,
            changes: ChangeQueue::new(world, INTEREST),
            instances: Instances::default(),
            movers: Movers::default(),
            avatars: AvatarLod::new(settings.moving_nodes),
            budget: NodeBudget::new(settings.moving_nodes),
            animator: Animator::default(),
            lighting: Lighting::new(assets, eye),
            sky: Sky::new(eye),
            occluders: OccluderSchedule::default(),
            detail: DetailBudget::default(),
            queue: BakeQueue::new(workers, settings),
        }
    }

    /// One frame. Everything that can make a node stale comes before the bakes start, so that none waits a frame.
    pub fn update(
        &mut self,
        world: &World,
        changes: &[EntityChange],
        mut frame: FrameContext,
    ) -> Vec<Update> {
        let mut updates = Vec::new();
        self.take_changes(world, changes, frame, &mut updates);
        frame.is_loading |= self.has_changes_waiting();
        self.follow_movers(world, frame, &mut updates);
        self.follow_eye(world, frame, &mut updates);
        self.collect_bakes(world, frame, &mut updates);
        self.hand_out_nodes(world, frame, &mut updates);
        self.follow_light(world, frame);
        self.start_bakes(world, frame);
        updates.extend(self.sky.turn(world));
        updates.extend(
            self.animator
                .animate(world, &self.instances, &self.avatars, frame),
        );
        updates
    }

    /// Every move is shown on its own frame. Other changes wait their turn.
    fn take_changes(
        &mut self,
        world: &World,
        changes: &[EntityChange],
        mut frame: FrameContext,
        updates: &mut Vec<Update>,
    ) {
        for &(id, aspects) in changes {
            if aspects & INTEREST == Aspects::POSE {
                self.follow_move(world, id, frame, updates);
            } else {
                self.changes.push(id, aspects);
            }
        }
        // Until the first light, entities that wait their turn count as part of the load.
        frame.is_loading |= !self.has_first_light() && self.has_changes_waiting();
        for (id, aspects) in self.changes.take(ENTITIES_PER_FRAME) {
            self.lighting
                .note(world, id, aspects, frame.is_loading, frame.now);
            self.take_change(world, id, aspects, frame, updates);
            if aspects.intersects(Aspects::APPEARANCE) {
                for dependent in self.instances.dependents(world, id) {
                    self.take_change(world, dependent, Aspects::MATERIAL, frame, updates);
                }
            }
        }
    }

    fn take_change(
        &mut self,
        world: &World,
        id: Uuid,
        aspects: Aspects,
        frame: FrameContext,
        updates: &mut Vec<Update>,
    ) {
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
            world,
            id,
            Cause {
                aspects,
                since: frame.now,
            },
            frame,
            updates,
        );
    }

    fn follow_move(
        &mut self,
        world: &World,
        id: Uuid,
        frame: FrameContext,
        updates: &mut Vec<Update>,
    ) {
        self.budget.invalidate(frame.now);
        let (Some(instance), Some((entity, mut pose))) = (self.instances.get(id), world.placed(id))
        else {
            self.lighting
                .note(world, id, Aspects::POSE, frame.is_loading, frame.now);
            return self.take_change(world, id, Aspects::POSE, frame, updates);
        };
        let has_node = instance.node() == NodeKey::Entity(id);
        if self.animator.billboards().contains(&id) {
            pose = animation::pose_for(entity, pose, frame.eye);
        }
        if pose == instance.pose() {
            return;
        }
        let is_part_of_load = frame.is_loading && !has_node && !self.movers.contains(id);
        if !is_part_of_load && self.movers.note_move(id, frame.now) {
            self.request_node(entity, frame.now);
        }
        if has_node {
            updates.push(Update::Move(NodeKey::Entity(id), pose));
            let strayed = self.instances.move_node(id, pose);
            if strayed > RESHADE_DISTANCE {
                self.movers
                    .note_strayed(id, strayed / pose.position.distance(frame.eye).max(1.0));
            }
        } else if is_part_of_load || self.budget.grant(id) != Grant::Merged {
            self.refresh(world, id, Cause::placement(frame.now), frame, updates);
        } else {
            self.movers.note_behind(id);
        }
    }

    /// Merges the movers that have settled, and now and then bakes others where they have got to.
    fn follow_movers(&mut self, world: &World, frame: FrameContext, updates: &mut Vec<Update>) {
        if let Some(node) = self
            .movers
            .take_reshade(frame.now)
            .and_then(|id| self.instances.reshade(id))
        {
            self.queue.mark_stale(node, frame.now);
        }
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
            self.refresh(world, id, Cause::placement(frame.now), frame, updates);
        }
    }

    /// Turns the billboards, and chooses how finely each person moves.
    fn follow_eye(&mut self, world: &World, frame: FrameContext, updates: &mut Vec<Update>) {
        let mut ids = Vec::new();
        if self.settings.write_files {
            ids = self.avatars.update(world, frame.eye, frame.now);
        }
        if self.animator.follow_eye(frame.eye) {
            self.budget.invalidate(frame.now);
            ids.extend(self.animator.billboards());
        }
        for id in ids {
            self.refresh(world, id, Cause::placement(frame.now), frame, updates);
        }
    }

    fn collect_bakes(&mut self, world: &World, frame: FrameContext, updates: &mut Vec<Update>) {
        while let Some(group) = self.queue.next_finished(frame.now) {
            let mut swap = Swap::new();
            for BakeOutput {
                node,
                members,
                drawables,
                ..
            } in group
            {
                for (member, has_new_appearance) in members {
                    let id = member.id();
                    if node == NodeKey::Sky {
                        self.sky.keep_results(member, has_new_appearance);
                    } else if let Some(aspects) =
                        self.instances.keep_results(member, has_new_appearance)
                    {
                        // What an appearance has revealed is as old as the change that began its bake.
                        let since = self.queue.backlog_since().unwrap_or(frame.now);
                        self.refresh(world, id, Cause { aspects, since }, frame, updates);
                    }
                }
                if let Some((node, mut drawable)) = self.queue.begin_swap(node, drawables) {
                    // It may have moved since its bake began.
                    if let (Some(drawable), Some(pose)) =
                        (&mut drawable, self.pose_of_own_node(node))
                    {
                        drawable.pose = pose;
                    }
                    self.detail.note(node, drawable.as_ref());
                    swap.push((node, drawable));
                }
            }
            updates.push(Update::Swap(swap));
        }
    }

    fn pose_of_own_node(&self, node: NodeKey) -> Option<Pose> {
        match node {
            NodeKey::Region(_) => None,
            NodeKey::Entity(id) => self
                .instances
                .get(id)
                .filter(|instance| instance.node() == node)
                .map(Instance::pose),
            NodeKey::Sky => Some(self.sky.pose()),
        }
    }

    fn hand_out_nodes(&mut self, world: &World, frame: FrameContext, updates: &mut Vec<Update>) {
        let since = self.budget.stale_since().unwrap_or(frame.now);
        let size = |id| {
            world
                .placed(id)
                .map_or(0.0, |(entity, pose)| apparent_size(entity, pose, frame.eye))
        };
        for id in self.budget.rank(size, frame.is_loading, frame.now) {
            self.refresh(world, id, Cause::placement(since), frame, updates);
        }
    }

    fn follow_light(&mut self, world: &World, frame: FrameContext) {
        let FrameContext { now, eye, .. } = frame;
        // Light that waited for its image is as overdue as the wait.
        let since = self.lighting.waiting_since().unwrap_or(now);
        let change = self.lighting.update(world, eye, now);
        if change.sky {
            self.choose_sky(world, now);
        }
        if change.everything {
            self.queue.relight_all(eye, since);
        }
        for lamp in change.lamps {
            self.queue
                .relight(lamp.position, lamp.reach.into(), eye, now);
        }

        let backlog = || {
            earliest([
                self.queue.backlog_since(),
                self.lighting.waiting_since(),
                self.budget.stale_since(),
            ])
        };
        let due = self.occluders.poll(backlog, frame.is_loading, now);
        let LightInput {
            focus, occluders, ..
        } = self.lighting.input();
        let (focus, is_off_centre) = (
            *focus,
            occluders
                .as_ref()
                .is_some_and(|occluders| occluders.origin != *focus),
        );
        if due.is_some() || is_off_centre {
            tracing::debug!(%focus, "gathering what blocks light");
            self.lighting
                .set_occluders(gather_occluders(world, &self.instances, focus));
            self.queue
                .relight(focus, OCCLUSION_REACH, eye, due.unwrap_or(since));
        }
    }

    fn choose_sky(&mut self, world: &World, now: Micros) {
        let is_shown = self.settings.sky && self.instances.size_limit().is_none();
        if self.sky.choose(
            world,
            if is_shown {
                self.lighting.sky()
            } else {
                SkyChoice::Disabled
            },
        ) {
            self.queue.mark_stale(NodeKey::Sky, now);
        }
    }

    fn start_bakes(&mut self, world: &World, frame: FrameContext) {
        let has_new_bias =
            self.detail
                .review(world.len(), || self.queue.backlog_since(), frame.now);
        if self
            .queue
            .stop_holding_back(self.has_first_light(), frame.now)
            || has_new_bias
        {
            self.queue
                .relight_all(frame.eye, self.backlog_since().unwrap_or(frame.now));
        }
        let mut sources = BakeSources {
            instances: &mut self.instances,
            sky: &self.sky,
            light: self.lighting.input(),
            bias: self.detail.bias(),
        };
        self.queue.start_due(&mut sources, frame);
    }

    /// Puts one entity in the node that it belongs in now, and has it baked or moved if it must be.
    fn refresh(
        &mut self,
        world: &World,
        id: Uuid,
        cause: Cause,
        frame: FrameContext,
        updates: &mut Vec<Update>,
    ) {
        let Some((entity, pose)) = world
            .placed(id)
            .filter(|(entity, _)| self.instances.is_wanted(world, entity))
        else {
            self.movers.forget(id);
            self.budget.withdraw(id, cause.since);
            return self.hide(id, cause.since);
        };
        let (grant, max_bones) = self.request_node(entity, cause.since);
        if entity.kind == Kind::ParticleEffect && grant == Grant::Merged {
            return self.hide(id, cause.since);
        }
        self.animator.set(entity, grant);
        let pose = animation::pose_for(entity, pose, frame.eye);
        let node = match grant {
            Grant::Merged => self.queue.region_at(pose.position),
            _ => NodeKey::Entity(id),
        };
        let placement = Placement {
            pose,
            node,
            max_bones,
        };
        let distance = pose.position.distance(frame.eye);
        if self.instances.get(id).is_none() {
            self.instances.insert(world, entity, placement);
            return self.rebake(id, None, Some(node), distance, cause.since);
        }
        let change = self
            .instances
            .update(world, entity, cause.aspects, placement);
        if change.moves_node {
            updates.push(Update::Move(node, pose));
        }
        if let Some(from) = change.rebake_from {
            self.rebake(id, Some(from), Some(node), distance, cause.since);
        }
    }

    /// Gives what the entity gets, and how many bones its skin may have if it gets one.
    fn request_node(&mut self, entity: &Entity, now: Micros) -> (Grant, Option<usize>) {
        let model_limit = self.settings.moving_nodes.min(MAX_BONES);
        let (parts, max_bones) =
            match (self.avatars.level(entity.id), self.instances.get(entity.id)) {
                _ if entity.kind == Kind::ParticleEffect => (Some(PartRequest::Sprites), None),
                (Some(level), _) => (
                    Some(PartRequest::AvatarBones(level.bones)),
                    Some(level.bones),
                ),
                (None, Some(instance)) if self.settings.write_files => (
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

    fn hide(&mut self, id: Uuid, since: Micros) {
        if let Some(node) = self.instances.remove(id) {
            self.animator.forget(id);
            self.rebake(id, Some(node), None, f64::MAX, since);
        }
    }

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

    /// Takes the compositor's answer to a swap, for one of its nodes. Gives the next step of a fade.
    pub fn shown(&mut self, node: NodeKey, failure: Option<String>) -> Option<Update> {
        self.queue.shown(node, failure)
    }

    /// A miniature has no sky, nor any backdrop that would fill the room. `None` brings them back.
    pub fn limit_size(&mut self, world: &World, largest: Option<f32>, now: Micros) {
        if self.instances.size_limit() == largest {
            return;
        }
        for id in self.instances.limit_size(world, largest) {
            self.changes.push(id, Aspects::EXISTENCE);
        }
        self.choose_sky(world, now);
    }

    /// Bakes again whatever lacked an asset, since one that had failed has loaded.
    pub fn retry_assets(&mut self, now: Micros) {
        for (id, instance) in self.instances.iter() {
            if instance
                .appearance()
                .is_some_and(|appearance| appearance.lacks_an_asset)
            {
                self.changes
                    .push(id, Aspects::EXISTENCE | Aspects::APPEARANCE);
            }
        }
        self.lighting.retry_images();
        if self.sky.retry_image() {
            self.queue.mark_stale(NodeKey::Sky, now);
        }
    }

    /// Whether changes wait for their turn. They are not in the backlog until they have had it.
    pub fn has_changes_waiting(&self) -> bool {
        !self.changes.is_empty()
    }

    /// The time of the oldest change that is not on show yet.
    pub fn backlog_since(&self) -> Option<Micros> {
        earliest([
            self.queue.backlog_since(),
            self.lighting.waiting_since(),
            self.budget.stale_since(),
            self.occluders.due_since(),
        ])
    }

    /// Whether the whole world has been shown in its lights, though perhaps not yet with shadows.
    pub fn has_first_light(&self) -> bool {
        self.lighting.input().occluders.is_some()
    }

    pub fn bake_time(&self) -> Duration {
        self.queue.bake_time()
    }

    pub fn skipped(&self, world: &World) -> Vec<Skipped> {
        skipped::list(world, &self.instances, &self.budget, &self.queue)
    }

    /// Everything but the sky and the particles in one piece, as it looks now.
    pub fn bake_whole(&self) -> Baked {
        let mut members = Vec::from_iter(self.instances.iter().map(|(_, instance)| BakeInput {
            pose: instance.pose(),
            ..instance.bake_input()
        }));
        members.retain(|member| member.input.entity.kind != Kind::ParticleEffect);
        members.sort_by_key(BakeInput::id);
        let light = self.lighting.input();
        let frame = baker::region_frame(&members, light.focus);
        baker::bake(&mut members, light, frame)
    }
}

/// An entity's width over its distance. A particle effect's dimensions say nothing of how large it looks.
fn apparent_size(entity: &Entity, pose: Pose, eye: DVec3) -> f32 {
    let width = match entity.kind {
        Kind::ParticleEffect => 1.0,
        _ => entity.dimensions().max_element(),
    };
    width / (pose.position.distance(eye) as f32).max(0.1)
}

fn earliest(times: impl IntoIterator<Item = Option<Micros>>) -> Option<Micros> {
    times.into_iter().flatten().min()
}
