//! Hands stale nodes to the workers, nearest first, and takes in what they make.

use std::sync::{Arc, mpsc};

use anyhow::Result;
use rayon::prelude::*;
use uuid::Uuid;

use super::{
    FrameContext, Scene, animation,
    bake::{
        baker::{self, BakeInput, Baker, Compiled, Job},
        light::LightInput,
    },
    slots::Instance,
};
use crate::{
    model::{
        baked::Baked,
        update::{NodeKey, PartLayout, Swap, Update},
    },
    world::World,
};

/// This many triangles weigh as much as one more entity when regions are sized.
const TRIANGLES_PER_WEIGHT: usize = 500;

pub struct Workers {
    baker: Arc<Baker>,
    pool: rayon::ThreadPool,
    finished: (mpsc::Sender<Vec<Compiled>>, mpsc::Receiver<Vec<Compiled>>),
    running: usize,
}

impl Workers {
    pub fn new(baker: Baker, threads: usize) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|_| "compile".into())
            .build()?;
        Ok(Self {
            baker: Arc::new(baker),
            pool,
            finished: mpsc::channel(),
            running: 0,
        })
    }

    fn start(&mut self, group: Vec<Job>) {
        let (baker, finished) = (self.baker.clone(), self.finished.0.clone());
        self.running += 1;
        // The scene may be gone by the end, and then nobody needs the result.
        self.pool.spawn(move || {
            _ = finished.send(
                group
                    .into_par_iter()
                    .map(|job| baker.compile(job))
                    .collect(),
            )
        });
    }

    /// Waits for the result.
    pub fn bake(&self, mut members: Vec<BakeInput>, lighting: &LightInput) -> Baked {
        let frame = baker::region_frame(&members, lighting.focus);
        self.pool
            .install(|| baker::bake(&mut members, lighting, frame))
    }
}

impl Scene {
    pub(super) fn start_jobs(&mut self) {
        while self.workers.running <= self.settings.threads
            && let Some(group) = self.chunks.next_due(self.moment.loading, self.moment.now)
        {
            if !group.iter().any(|node| self.split_if_heavy(*node)) {
                let jobs = group.into_iter().map(|node| self.job(node)).collect();
                self.workers.start(jobs);
            }
        }
    }

    fn split_if_heavy(&mut self, node: NodeKey) -> bool {
        let members = Vec::from_iter(self.chunks.members(node).map(|id| &self.slots[&id].member));
        let triangles = members
            .iter()
            .flat_map(|member| &member.appearance)
            .map(|appearance| appearance.triangles());
        let heavy = members.len() + triangles.sum::<usize>() / TRIANGLES_PER_WEIGHT
            > self.partition.weight_limit();
        let split = heavy
            && self.partition.split(&Vec::from_iter(
                members.iter().map(|member| member.pose.position),
            ));
        if split {
            Vec::from_iter(self.chunks.members(node))
                .into_iter()
                .for_each(|id| self.rehome(id));
        }
        split
    }

    fn job(&mut self, node: NodeKey) -> Job {
        let lighting = self.surroundings.lighting.clone();
        let is_held_back = self.settings.final_only_until > 0;
        let is_rough = lighting.occluders.is_none() && !is_held_back;
        let gains_shadows = self.chunks.begin(node, is_rough, self.moment.now);
        let member = |slot: &Instance| BakeInput {
            pose: if matches!(node, NodeKey::Entity(_)) {
                slot.shaded_at
            } else {
                slot.member.pose
            },
            ..slot.member.clone()
        };
        let members = Vec::from_iter(self.chunks.members(node).map(|id| member(&self.slots[&id])));
        let (parts, fade_in) = match (node, &members[..]) {
            (NodeKey::Entity(_), [member]) => (animation::parts(&member.input.entity), false),
            _ => (PartLayout::Merged, gains_shadows && self.settings.fades),
        };
        Job {
            node,
            parts,
            members,
            lighting,
            bias: self.ledger.bias,
            fade_in,
            write_files: self.settings.write_files && !is_held_back,
        }
    }

    pub(super) fn collect_jobs(&mut self, world: &mut World) {
        while let Ok(group) = self.workers.finished.1.try_recv() {
            self.workers.running -= 1;
            let mut swap = Swap::new();
            for Compiled {
                node,
                members,
                drawables,
                bounds,
                took,
            } in group
            {
                self.compile_time += took;
                let loads = members
                    .iter()
                    .flat_map(|(member, _)| &member.appearance)
                    .flat_map(|appearance| appearance.loads.clone());
                self.chunks
                    .compiled(node, loads.collect(), bounds, self.moment.now);
                members
                    .into_iter()
                    .for_each(|(member, renewed)| self.take_back(world, member, renewed));
                match drawables {
                    Ok(mut steps) => {
                        let mut first = steps.pop();
                        // It may have moved since the job began.
                        if let (NodeKey::Entity(id), Some(first)) = (node, &mut first) {
                            first.pose = self
                                .slots
                                .get(&id)
                                .filter(|slot| slot.node == node)
                                .map_or(first.pose, |slot| slot.member.pose);
                        }
                        self.ledger.note(node, first.as_ref());
                        self.fades.insert(node, steps);
                        swap.push((node, first));
                    }
                    Err(error) => {
                        self.shown(node, Some(format!("its file could not be made: {error:#}")))
                    }
                }
            }
            self.updates.push(Update::Swap(swap));
        }
    }

    /// Keeps a member's look and shading for next time.
    fn take_back(&mut self, world: &mut World, member: BakeInput, renewed: bool) {
        let id = member.id();
        let Some(held) = self.slots.get_mut(&id).map(|slot| &mut slot.member) else {
            return;
        };
        held.lit = member.lit;
        let Some(appearance) = member.appearance.filter(|_| renewed) else {
            return;
        };
        let lacks_lenders = !member.input.has_all(&appearance.dependencies);
        let needs_joints = appearance
            .rig
            .as_ref()
            .is_some_and(|rig| rig.has_clip() || world.children_on_joints(id).next().is_some());
        held.appearance = Some(appearance);
        held.is_appearance_current =
            member.is_appearance_current && Arc::ptr_eq(&held.input, &member.input);
        if lacks_lenders || needs_joints {
            self.complete(world, id);
        }
    }

    /// Acts on what a look has revealed. That is no edit, and is as old as the change that began its job.
    fn complete(&mut self, world: &mut World, id: Uuid) {
        let present = self.moment;
        self.moment = FrameContext {
            now: self.chunks.backlog_since().unwrap_or(present.now),
            loading: true,
            ..present
        };
        self.refresh(world, id);
        self.hang_children(world, id);
        self.moment = present;
    }
}
