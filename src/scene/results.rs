//! Turns finished bakes into swaps, within the budgets.

use super::{
    FrameContext, Scene,
    bake::baker::{BakeOutput, Drawn},
    track::{chunks::Downloads, instances::Instance, placer::Pass},
};
use crate::{
    base::pose::Pose,
    model::update::{NodeKey, Swap, Update},
    world::World,
};

type NodeFiles = (NodeKey, Vec<(NodeKey, Option<Drawn>)>);

impl Scene {
    pub(super) fn collect_bakes(
        &mut self,
        world: &World,
        frame: FrameContext,
        updates: &mut Vec<Update>,
    ) {
        while let Some(group) = self.queue.next_finished(frame.now) {
            let group = Vec::from_iter(
                group
                    .into_iter()
                    .filter_map(|output| self.keep_results(output, world, frame, updates)),
            );
            self.review_detail(world, frame);
            let files = group.iter().flat_map(|(_, files)| files);
            if !self.detail.admit(
                files.map(|(key, drawn)| (*key, drawn.as_ref().map(|drawn| &drawn.drawable))),
            ) {
                let since = self
                    .queue
                    .backlog_since(Downloads::Counted)
                    .unwrap_or(frame.now);
                self.queue
                    .put_off(&Vec::from_iter(group.iter().map(|(node, _)| *node)), since);
                continue;
            }
            let replaces_preview = group
                .iter()
                .any(|(node, files)| !matches!(node, NodeKey::Entity(_)) && !files.is_empty());
            let mut swap = Swap::new();
            for (node, files) in group {
                swap.extend(self.begin_swap(node, files, frame));
            }
            if let Some(mut preview) = self.preview.take_if(|_| replaces_preview) {
                swap.extend(preview.take_removal());
            }
            if !swap.is_empty() {
                updates.push(Update::Swap(swap));
            }
        }
    }

    /// Gives the node's files, unless they could not be made.
    fn keep_results(
        &mut self,
        output: BakeOutput,
        world: &World,
        frame: FrameContext,
        updates: &mut Vec<Update>,
    ) -> Option<NodeFiles> {
        let BakeOutput {
            node,
            members,
            files,
            bias,
            demand,
            ..
        } = output;
        let pass = &mut Pass {
            world,
            frame,
            queue: &mut self.queue,
            occluders: &mut self.occluders,
            updates,
        };
        for (member, has_new_appearance) in members {
            if has_new_appearance
                && member
                    .appearance
                    .as_ref()
                    .is_some_and(|appearance| appearance.is_glossy())
            {
                self.sky_light.want();
            }
            match node {
                NodeKey::Sky => self.sky.keep_results(member, has_new_appearance),
                _ => self.placer.keep_results(member, has_new_appearance, pass),
            }
        }
        let files = files
            .inspect_err(|error| self.queue.fail(node, error))
            .ok()?;
        self.detail
            .note_bake(node, demand, bias, self.queue.triangles_after(node, &files));
        Some((node, files))
    }

    fn begin_swap(
        &mut self,
        node: NodeKey,
        mut files: Vec<(NodeKey, Option<Drawn>)>,
        frame: FrameContext,
    ) -> Swap {
        for (key, drawn) in &mut files {
            let placed = drawn
                .as_ref()
                .map(|drawn| (drawn, self.pose_of(node).unwrap_or(drawn.drawable.pose)));
            self.filters.set(*key, placed, frame.now);
            if let NodeKey::Entity(id) = key {
                self.placer.instances_mut().faces.send_again(*id);
            }
            if let Some((drawn, pose)) = drawn.as_mut().zip(self.pose_of(node)) {
                drawn.drawable.pose = pose;
            }
        }
        self.queue.begin_swap(node, files)
    }

    /// Where a node is that may have moved since its bake began.
    fn pose_of(&self, node: NodeKey) -> Option<Pose> {
        match node {
            NodeKey::Entity(id) => self
                .placer
                .instances()
                .get(id)
                .filter(|instance| instance.node() == node)
                .map(Instance::pose),
            NodeKey::Sky => Some(self.sky.pose()),
            _ => None,
        }
    }
}
