//! Sorts entities into regions, hands stale nodes to the workers, nearest first, and swaps in what they make.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use glam::DVec3;
use uuid::Uuid;

use super::{
    chunks::Chunks,
    instances::{Instance, Instances},
    partition::Partition,
    sky::Sky,
    workers::Workers,
};
use crate::{
    base::clock::Micros,
    model::update::{Drawable, NodeKey, PartLayout, Update},
    scene::{
        FrameContext, SceneSettings, animation,
        bake::{
            baker::{BakeJob, BakeOutput},
            detail::LodBias,
            light::LightInput,
        },
    },
};

/// This many triangles weigh as much as one more entity when regions are sized.
const TRIANGLES_PER_WEIGHT: usize = 500;

pub struct BakeQueue {
    chunks: Chunks,
    partition: Partition,
    workers: Box<dyn Workers>,
    write_files: bool,
    has_fades: bool,
    /// Until this time, or the first light, no file is written.
    hold_until: Option<Micros>,
    /// The steps of each node's fade that are still to be shown, last first.
    fades: HashMap<NodeKey, Vec<Drawable>>,
    bake_time: Duration,
}

/// Everything that a job is made from.
pub struct BakeSources<'a> {
    pub instances: &'a mut Instances,
    pub sky: &'a Sky,
    pub light: &'a LightInput,
    pub bias: LodBias,
}

impl BakeQueue {
    pub fn new(workers: Box<dyn Workers>, settings: SceneSettings) -> Self {
        Self {
            chunks: Chunks::default(),
            partition: Partition::default(),
            workers,
            write_files: settings.write_files,
            has_fades: settings.fades,
            hold_until: settings.final_only_until,
            fades: HashMap::new(),
            bake_time: Duration::ZERO,
        }
    }

    pub fn region_at(&self, position: DVec3) -> NodeKey {
        self.partition.region_at(position)
    }

    /// Takes an entity from one node, if it was in one, to another, if it is to be. They may be the same.
    pub fn transfer(
        &mut self,
        id: Uuid,
        from: Option<NodeKey>,
        to: Option<NodeKey>,
        distance: f64,
        since: Micros,
    ) {
        match (from, to) {
            (Some(from), Some(to)) => self.chunks.transfer(id, from, to, distance, since),
            (Some(from), None) => self.chunks.remove(from, id, since),
            (None, Some(to)) => self.chunks.insert(to, id, distance, since),
            (None, None) => {}
        }
    }

    pub fn mark_stale(&mut self, node: NodeKey, since: Micros) {
        self.chunks.mark_stale(node, f64::MAX, since);
    }

    /// Marks stale the nodes that come within `reach` of a point.
    pub fn relight(&mut self, centre: DVec3, reach: f64, eye: DVec3, since: Micros) {
        self.chunks.relight(centre, reach, eye, since);
    }

    pub fn relight_all(&mut self, eye: DVec3, since: Micros) {
        self.chunks.relight(eye, f64::INFINITY, eye, since);
    }

    /// True once, when the wait for the final files is over and everything is to be baked in earnest.
    pub fn stop_holding_back(&mut self, has_first_light: bool, now: Micros) -> bool {
        self.hold_until
            .take_if(|until| has_first_light || now >= *until)
            .is_some()
    }

    pub fn start_due(&mut self, sources: &mut BakeSources<'_>, frame: FrameContext) {
        while self.workers.has_room()
            && let Some(group) = self.chunks.next_due(frame.is_loading, frame.now)
        {
            if !group
                .iter()
                .any(|node| self.split_if_heavy(*node, sources.instances, frame))
            {
                let jobs = group
                    .into_iter()
                    .map(|node| self.job(node, sources, frame.now))
                    .collect();
                self.workers.start(jobs);
            }
        }
    }

    fn split_if_heavy(
        &mut self,
        node: NodeKey,
        instances: &mut Instances,
        frame: FrameContext,
    ) -> bool {
        let mut ids = Vec::new();
        let mut positions = Vec::new();
        let mut triangles = 0;
        for id in self.chunks.members(node) {
            if let Some(instance) = instances.get(id) {
                ids.push(id);
                positions.push(instance.pose().position);
                triangles += instance
                    .appearance()
                    .map_or(0, |appearance| appearance.triangles());
            }
        }
        let is_heavy = ids.len() + triangles / TRIANGLES_PER_WEIGHT > self.partition.weight_limit();
        if !is_heavy || !self.partition.split(&positions) {
            return false;
        }
        tracing::debug!(?node, entities = ids.len(), triangles, "split a region");
        for (id, position) in ids.into_iter().zip(positions) {
            let region = self.partition.region_at(position);
            instances.set_node(id, region);
            self.chunks
                .transfer(id, node, region, position.distance(frame.eye), frame.now);
        }
        true
    }

    fn job(&mut self, node: NodeKey, sources: &BakeSources<'_>, now: Micros) -> BakeJob {
        let is_held_back = self.hold_until.is_some();
        let is_rough = sources.light.occluders.is_none() && !is_held_back;
        let gains_shadows = self.chunks.begin(node, is_rough, now);
        let members = match node {
            NodeKey::Sky => Vec::from_iter(sources.sky.bake_input()),
            _ => self
                .chunks
                .members(node)
                .filter_map(|id| sources.instances.get(id))
                .map(Instance::bake_input)
                .collect(),
        };
        let parts = match (node, &members[..]) {
            (NodeKey::Entity(_), [member]) => animation::parts(&member.input.entity),
            _ => PartLayout::Merged,
        };
        BakeJob {
            node,
            parts,
            members,
            lighting: sources.light.clone(),
            bias: sources.bias,
            fade_in: gains_shadows && self.has_fades && matches!(node, NodeKey::Region(_)),
            write_files: self.write_files && !is_held_back,
        }
    }

    /// The results for nodes that are to be swapped together. Each is then to be passed to `begin_swap`.
    pub fn next_finished(&mut self, now: Micros) -> Option<Vec<BakeOutput>> {
        let group = self.workers.next_finished()?;
        for output in &group {
            self.bake_time += output.took;
            let appearances = output
                .members
                .iter()
                .flat_map(|(member, _)| &member.appearance);
            let loads = appearances.flat_map(|appearance| appearance.loads.clone());
            self.chunks
                .finish_bake(output.node, loads.collect(), output.bounds, now);
        }
        Some(group)
    }

    /// Gives the node's part of a swap, unless its bake has failed.
    pub fn begin_swap(
        &mut self,
        node: NodeKey,
        drawables: Result<Vec<Drawable>>,
    ) -> Option<(NodeKey, Option<Drawable>)> {
        match drawables {
            Ok(mut steps) => {
                let first = steps.pop();
                self.fades.insert(node, steps);
                Some((node, first))
            }
            Err(error) => {
                self.shown(node, Some(format!("its file could not be made: {error:#}")));
                None
            }
        }
    }

    /// Takes the compositor's answer to a swap. Gives the next step of the node's fade, if it has one.
    pub fn shown(&mut self, node: NodeKey, failure: Option<String>) -> Option<Update> {
        if failure.is_none()
            && let Some(step) = self.fades.get_mut(&node).and_then(Vec::pop)
        {
            return Some(Update::Swap(vec![(node, Some(step))]));
        }
        self.fades.remove(&node);
        self.chunks.shown(node, failure);
        None
    }

    pub fn failure(&self, node: NodeKey) -> Option<String> {
        self.chunks.failure(node)
    }

    /// The time of the oldest change that is not on show yet.
    pub fn backlog_since(&self) -> Option<Micros> {
        self.chunks.backlog_since()
    }

    /// The time that the workers have spent.
    pub fn bake_time(&self) -> Duration {
        self.bake_time
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;
    use crate::{
        base::{file::CachedFile, pose::Pose},
        scene::tests::{IdleWorkers, SETTINGS},
        testing::id,
    };

    #[test]
    fn a_node_is_in_the_backlog_until_every_step_of_its_fade_is_on_show_or_one_fails() {
        let step = |name: &str| Drawable {
            file: CachedFile::new(name, name.into(), ()),
            textures: Vec::new(),
            triangles: 1,
            parts: Vec::new(),
            pose: Pose::default(),
            scale: Vec3::ONE,
            radius: 1.0,
            filter: None,
        };
        let mut queue = BakeQueue::new(Box::new(IdleWorkers), SETTINGS);
        let node = NodeKey::Region(0);
        queue.transfer(id(1), None, Some(node), 0.0, 7);
        queue.chunks.begin(node, false, 8);
        let (_, first) = queue
            .begin_swap(node, Ok(vec![step("third"), step("second"), step("first")]))
            .unwrap();
        assert_eq!(first.unwrap().file.name(), "first");
        assert!(queue.shown(node, None).is_some());
        assert_eq!(queue.backlog_since(), Some(7));

        assert!(queue.shown(node, Some("no room".into())).is_none());
        assert_eq!(
            (queue.backlog_since(), queue.failure(node)),
            (None, Some("no room".into()))
        );
    }
}
