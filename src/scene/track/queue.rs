//! Sorts entities into regions, hands stale nodes to the workers, nearest first, and swaps in what they make.

use std::time::Duration;

use glam::DVec3;
use uuid::Uuid;

use super::{
    chunks::{Chunks, Downloads},
    instances::{Instance, Instances},
    pace::{Pace, Urgency},
    partition::{Partition, PartitionHistory},
    sky::Sky,
    swaps::{Answered, Swaps, baked_node},
    workers::Workers,
};
use crate::{
    base::clock::Micros,
    model::update::{FILE_LOST, NodeKey, PartLayout, Swap, Update},
    scene::{
        FrameContext, SceneSettings, animation,
        bake::{
            baker::{BakeJob, BakeOutput, Drawn, files_of},
            detail::LodBias,
            finish::Display,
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
    swaps: Swaps,
    pace: Pace,
    settings: SceneSettings,
    /// While this is set, the sky and the regions get no files.
    is_holding_back: bool,
    bake_time: Duration,
}

/// Everything that a job is made from.
pub struct BakeSources<'a> {
    pub instances: &'a mut Instances,
    pub sky: &'a Sky,
    pub light: &'a LightInput,
    pub bias: LodBias,
    pub display: Display,
}

impl BakeQueue {
    pub fn new(workers: Box<dyn Workers>, settings: SceneSettings) -> Self {
        Self {
            chunks: Chunks::default(),
            partition: Partition::default(),
            workers,
            swaps: Swaps::default(),
            pace: Pace::default(),
            settings,
            is_holding_back: false,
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

    pub fn mark_stale(&mut self, node: NodeKey, urgency: Urgency, distance: f64, since: Micros) {
        self.chunks.mark_stale(node, urgency, distance, since);
    }

    /// Marks stale the nodes that come within `reach` of a point.
    pub fn relight(
        &mut self,
        centre: DVec3,
        reach: f64,
        urgency: Urgency,
        eye: DVec3,
        since: Micros,
    ) {
        self.chunks.relight(centre, reach, urgency, eye, since);
    }

    pub fn relight_all(&mut self, urgency: Urgency, eye: DVec3, since: Micros) {
        self.chunks.relight(eye, f64::INFINITY, urgency, eye, since);
    }

    pub fn regions(&self) -> &PartitionHistory {
        self.partition.history()
    }

    /// Starts from an earlier visit's regions, and holds their files back until they can be found in the cache.
    pub fn resume(&mut self, regions: &PartitionHistory) {
        self.partition = Partition::replay(regions);
        self.is_holding_back = true;
    }

    /// Has what was held back baked in earnest, and if it is to replace a preview, swapped in all at once.
    pub fn stop_holding_back(&mut self, at_once: bool, eye: DVec3, since: Micros) {
        self.is_holding_back = false;
        self.relight_all(Urgency::Urgent, eye, since);
        if at_once {
            let held = Vec::from_iter(
                self.chunks
                    .nodes()
                    .filter(|node| !matches!(node, NodeKey::Entity(_))),
            );
            self.chunks.join(&held, since);
        }
    }

    pub fn start_due(&mut self, sources: &mut BakeSources<'_>, frame: FrameContext) {
        let is_paced_allowed = !self.settings.is_watched || self.pace.allows(frame.now);
        let least = if is_paced_allowed {
            Urgency::Paced
        } else {
            Urgency::Urgent
        };
        while self.workers.has_room()
            && let Some(group) = self.chunks.next_due(frame.is_loading, least, frame.now)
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
        let is_held_back = self.is_holding_back && !matches!(node, NodeKey::Entity(_));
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
            (NodeKey::Entity(_), [member]) => animation::parts(&member.input),
            _ => PartLayout::Merged,
        };
        BakeJob {
            node,
            parts,
            members,
            lighting: sources.light.clone(),
            bias: sources.bias,
            display: sources.display,
            fade_in: gains_shadows
                && self.settings.is_watched
                && matches!(node, NodeKey::Region(_)),
            write_files: self.settings.write_files && !is_held_back,
            on_show: files_of(node)
                .into_iter()
                .filter_map(|(key, _)| Some(self.swaps.get(key)?.source.key))
                .collect(),
        }
    }

    /// The results for nodes that are to be swapped together. They are then to be swapped or put off.
    pub fn next_finished(&mut self, now: Micros) -> Option<Vec<BakeOutput>> {
        let group = self.workers.next_finished()?;
        for output in &group {
            self.bake_time += output.took;
            let appearances = output
                .members
                .iter()
                .flat_map(|(member, _)| &member.appearance);
            let loads = appearances.flat_map(|appearance| appearance.loads.clone());
            if self
                .chunks
                .finish_bake(output.node, loads.collect(), output.bounds, now)
                == Urgency::Paced
            {
                let files = output.files.iter().flatten().flat_map(|(_, drawn)| drawn);
                let bytes = files.map(|drawn| drawn.source.facts.bytes as u64).sum();
                // A bake may have had every thread.
                self.pace
                    .charge(output.took * self.settings.threads as u32, bytes, now);
            }
        }
        Some(group)
    }

    /// Gives a baked node's part of a swap.
    pub fn begin_swap(&mut self, node: NodeKey, files: Vec<(NodeKey, Option<Drawn>)>) -> Swap {
        let swap = Swap::from_iter(
            files
                .into_iter()
                .filter_map(|(key, drawn)| self.swaps.begin(key, drawn)),
        );
        if !self.swaps.is_unanswered(node) {
            self.chunks.shown(node, None);
        }
        swap
    }

    /// How many triangles a node will have once these of its files have changed. Nothing if it has no file.
    pub fn triangles_after(
        &self,
        node: NodeKey,
        files: &[(NodeKey, Option<Drawn>)],
    ) -> Option<u64> {
        let drawn = files_of(node).into_iter().filter_map(|(key, _)| {
            match files.iter().find(|(changed, _)| *changed == key) {
                Some((_, drawn)) => drawn.as_ref(),
                None => self.swaps.get(key),
            }
        });
        let triangles = drawn.map(|drawn| drawn.drawable.triangles as u64).sum();
        (triangles > 0).then_some(triangles)
    }

    pub fn fail(&mut self, node: NodeKey, error: &anyhow::Error) {
        self.chunks
            .shown(node, Some(format!("its file could not be made: {error:#}")));
    }

    /// Drops the results for a group, and has it baked again.
    pub fn put_off(&mut self, group: &[NodeKey], since: Micros) {
        self.chunks.put_off(group, since);
    }

    /// Takes the compositor's answer to a swap. Gives the next step of the node's fade, if it has one.
    pub fn shown(&mut self, node: NodeKey, failure: Option<String>) -> Option<Update> {
        match self.swaps.answer(node, failure) {
            Answered::Continue(step) => return Some(Update::Swap(step)),
            Answered::Done(node, Some(failure)) if failure == FILE_LOST => {
                self.chunks.mark_stale(node, Urgency::Urgent, 0.0, 0);
                self.chunks.shown(node, None);
            }
            Answered::Done(node, failure) => self.chunks.shown(node, failure),
            Answered::Nothing => {}
        }
        None
    }

    /// The files on show that lack no asset.
    pub fn complete_files(&self) -> impl Iterator<Item = (NodeKey, &Drawn)> {
        self.swaps
            .iter()
            .filter(|(key, _)| !self.chunks.is_waiting_for_assets(baked_node(*key)))
    }

    pub fn failure(&self, node: NodeKey) -> Option<String> {
        self.chunks.failure(node)
    }

    /// The time of the oldest change that is not on show yet.
    pub fn backlog_since(&self, downloads: Downloads) -> Option<Micros> {
        self.chunks.backlog_since(downloads)
    }

    /// The time that the workers have spent.
    pub fn bake_time(&self) -> Duration {
        self.bake_time
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        scene::tests::{IdleWorkers, SETTINGS, drawn, file},
        testing::id,
    };

    #[test]
    fn a_node_is_in_the_backlog_until_every_step_of_both_its_files_is_on_show_or_has_failed() {
        let mut queue = BakeQueue::new(Box::new(IdleWorkers), SETTINGS);
        let [solid, see_through] = [NodeKey::Region(0), NodeKey::SeeThrough(0)];
        queue.transfer(id(1), None, Some(solid), 0.0, 7);
        queue.chunks.begin(solid, false, 8);
        let fading = Drawn {
            fade: vec![file("second"), file("first")],
            ..drawn(1, &[])
        };
        let swap = queue.begin_swap(
            solid,
            vec![(solid, Some(fading)), (see_through, Some(drawn(1, &[])))],
        );
        assert_eq!(swap[0].1.as_ref().unwrap().file.name(), "first");
        assert!(queue.shown(solid, None).is_some());
        assert!(queue.shown(solid, Some("no room".into())).is_none());
        assert_eq!(queue.backlog_since(Downloads::Counted), Some(7));

        assert!(queue.shown(see_through, None).is_none());
        assert_eq!(
            (
                queue.backlog_since(Downloads::Counted),
                queue.failure(solid)
            ),
            (None, Some("no room".into()))
        );
        assert_eq!(
            Vec::from_iter(queue.complete_files().map(|(key, _)| key)),
            [see_through]
        );
    }
}
