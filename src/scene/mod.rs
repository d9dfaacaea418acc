//! Bakes a world into a few plain GLB files.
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

use self::{
    bake::{
        baker::{self, BakeInput, BakeOutput, Baker},
        light::{LightInput, OCCLUSION_REACH},
    },
    track::{
        detail::DetailBudget,
        instances::Instance,
        lighting::{Lighting, SkyChoice},
        occluders::{OccluderSchedule, gather_occluders},
        placer::{Pass, Placer},
        queue::{BakeQueue, BakeSources},
        sky::Sky,
        workers::{WorkerPool, Workers},
    },
};
use crate::{
    assets::Assets,
    base::clock::Micros,
    entity::{Aspects, Kind, feed::Skipped},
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

pub struct Scene {
    settings: SceneSettings,
    changes: ChangeQueue,
    placer: Placer,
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
            placer: Placer::new(settings),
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
        self.collect_bakes(world, frame, &mut updates);
        let pass = &mut Pass {
            world,
            frame,
            queue: &mut self.queue,
            occluders: &mut self.occluders,
            updates: &mut updates,
        };
        self.placer.follow_movers(pass);
        self.placer.follow_eye(pass);
        self.placer.hand_out_nodes(pass);
        self.follow_light(world, frame);
        self.start_bakes(world, frame);
        updates.extend(self.sky.turn(world));
        updates.extend(self.placer.animate(world, frame));
        updates
    }

    /// Every move is shown on its own frame. Other changes wait their turn.
    fn take_changes(
        &mut self,
        world: &World,
        changes: &[EntityChange],
        frame: FrameContext,
        updates: &mut Vec<Update>,
    ) {
        let has_first_light = self.has_first_light();
        let pass = &mut Pass {
            world,
            frame,
            queue: &mut self.queue,
            occluders: &mut self.occluders,
            updates,
        };
        for &(id, aspects) in changes {
            if aspects & INTEREST == Aspects::POSE {
                self.lighting
                    .note(world, id, Aspects::POSE, frame.is_loading, frame.now);
                self.placer.follow_move(id, pass);
            } else {
                self.changes.push(id, aspects);
            }
        }
        // Until the first light, entities that wait their turn count as part of the load.
        pass.frame.is_loading |= !has_first_light;
        for (id, aspects) in self.changes.take(ENTITIES_PER_FRAME) {
            self.lighting
                .note(world, id, aspects, pass.frame.is_loading, frame.now);
            self.placer.take_change(id, aspects, pass);
        }
    }

    fn collect_bakes(&mut self, world: &World, frame: FrameContext, updates: &mut Vec<Update>) {
        let pass = &mut Pass {
            world,
            frame,
            queue: &mut self.queue,
            occluders: &mut self.occluders,
            updates,
        };
        while let Some(group) = pass.queue.next_finished(frame.now) {
            let mut swap = Swap::new();
            for BakeOutput {
                node,
                members,
                drawables,
                ..
            } in group
            {
                for (member, has_new_appearance) in members {
                    match node {
                        NodeKey::Sky => self.sky.keep_results(member, has_new_appearance),
                        _ => self.placer.keep_results(member, has_new_appearance, pass),
                    }
                }
                let Some((node, mut drawable)) = pass.queue.begin_swap(node, drawables) else {
                    continue;
                };
                // The node may have moved since its bake began.
                let pose = match node {
                    NodeKey::Region(_) | NodeKey::SeeThrough(_) | NodeKey::Preview(_) => None,
                    NodeKey::Entity(id) => self
                        .placer
                        .instances()
                        .get(id)
                        .filter(|instance| instance.node() == node)
                        .map(Instance::pose),
                    NodeKey::Sky => Some(self.sky.pose()),
                };
                if let (Some(drawable), Some(pose)) = (&mut drawable, pose) {
                    drawable.pose = pose;
                }
                self.detail.note(node, drawable.as_ref());
                swap.push((node, drawable));
            }
            pass.updates.push(Update::Swap(swap));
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
                self.placer.budget().stale_since(),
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
                .set_occluders(gather_occluders(world, self.placer.instances(), focus));
            self.queue
                .relight(focus, OCCLUSION_REACH, eye, due.unwrap_or(since));
        }
    }

    fn choose_sky(&mut self, world: &World, now: Micros) {
        let is_shown = self.settings.sky && self.placer.instances().size_limit().is_none();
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
            instances: self.placer.instances_mut(),
            sky: &self.sky,
            light: self.lighting.input(),
            bias: self.detail.bias(),
        };
        self.queue.start_due(&mut sources, frame);
    }

    /// Takes the compositor's answer to a swap, for one of its nodes. Gives the next step of a fade.
    pub fn shown(&mut self, node: NodeKey, failure: Option<String>) -> Option<Update> {
        self.queue.shown(node, failure)
    }

    /// A miniature has no sky, nor any backdrop that would fill the room. `None` brings them back.
    pub fn limit_size(&mut self, world: &World, largest: Option<f32>, now: Micros) {
        if self.placer.instances().size_limit() == largest {
            return;
        }
        for id in self.placer.instances_mut().limit_size(world, largest) {
            self.changes.push(id, Aspects::EXISTENCE);
        }
        self.choose_sky(world, now);
    }

    /// Bakes again whatever lacked an asset, since one that had failed has loaded.
    pub fn retry_assets(&mut self, now: Micros) {
        for (id, instance) in self.placer.instances().iter() {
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
            self.placer.budget().stale_since(),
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
        skipped::list(
            world,
            self.placer.instances(),
            self.placer.budget(),
            &self.queue,
        )
    }

    /// Everything but the sky and the particles in one piece, as it looks now.
    pub fn bake_whole(&self) -> Baked {
        let mut members =
            Vec::from_iter(
                self.placer
                    .instances()
                    .iter()
                    .map(|(_, instance)| BakeInput {
                        pose: instance.pose(),
                        ..instance.bake_input()
                    }),
            );
        members.retain(|member| member.input.entity.kind != Kind::ParticleEffect);
        members.sort_by_key(BakeInput::id);
        let light = self.lighting.input();
        let frame = baker::region_frame(&members, light.focus);
        baker::bake(&mut members, light, frame)
    }
}

fn earliest(times: impl IntoIterator<Item = Option<Micros>>) -> Option<Micros> {
    times.into_iter().flatten().min()
}
