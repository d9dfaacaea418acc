//! When the entities that block light are gathered, for shadows and ambient occlusion.

use std::sync::Arc;

use super::{chunks::Downloads, instances::Instances};
use crate::{
    base::clock::{Micros, SECOND},
    model::update::NodeKey,
    scene::bake::light::{LightInput, MeshTrees, OCCLUSION_REACH, occlusion::Occluders},
    world::{World, index::Bounds},
};

const INTERVAL: Micros = SECOND;
/// Shadows wait for downloads, so as not to be cast again for each, but only while one ends this often, and only so long.
const LONGEST_PAUSE: Micros = 3 * SECOND / 2;
const LONGEST_WAIT: Micros = 8 * SECOND;

#[derive(Default)]
pub struct OccluderSchedule {
    /// The oldest change to what blocks light that the last gathering does not know of.
    due_since: Option<Micros>,
    changed_at: Micros,
    gathered_at: Option<Micros>,
    was_loading: bool,
    /// How many assets have finished, and when the last did.
    progress: (usize, Micros),
    meshes: Arc<MeshTrees>,
}

impl OccluderSchedule {
    /// Only merged entities block light.
    pub fn note_change(&mut self, node: NodeKey, since: Micros) {
        if matches!(node, NodeKey::Region(_)) {
            self.changed_at = self.changed_at.max(since);
            self.due_since.get_or_insert(self.changed_at);
        }
    }

    /// A bake has given an entity another shape. A gathering that is still to come will find that.
    pub fn note_new_shape(&mut self, node: NodeKey, now: Micros) {
        if self.gathered_at.is_some() && self.due_since.is_none() {
            self.note_change(node, now);
        }
    }

    pub fn due_since(&self) -> Option<Micros> {
        self.due_since
    }

    /// Whether the next gathering is still to wait for downloads.
    pub fn patience(&mut self, finished_assets: usize, now: Micros) -> Downloads {
        if self.progress.0 != finished_assets {
            self.progress = (finished_assets, now);
        }
        let due = self.due_since.unwrap_or(now);
        match now < self.progress.1.max(due) + LONGEST_PAUSE && now < due + LONGEST_WAIT {
            true => Downloads::Counted,
            false => Downloads::Ignored,
        }
    }

    /// If the occluders are to be gathered now, gives the time of the change that caused it. That is once everything
    /// they depend on is on show. Only the load itself puts the first gathering off, or a world that changes
    /// on every frame would never have shadows.
    pub fn poll(
        &mut self,
        backlog_since: impl FnOnce() -> Option<Micros>,
        is_loading: bool,
        now: Micros,
    ) -> Option<Micros> {
        let was_loading = std::mem::replace(&mut self.was_loading, is_loading);
        if self.gathered_at.is_none() && (is_loading || was_loading || self.due_since.is_none()) {
            self.due_since = Some(now);
        }
        let due = self.due_since?;
        if is_loading || self.gathered_at.is_some_and(|at| now < at + INTERVAL) {
            return None;
        }
        self.due_since = match backlog_since() {
            Some(since) if since <= due => return None,
            // A later change that is not baked yet needs a gathering of its own.
            Some(since) if since <= self.changed_at => Some(self.changed_at),
            _ => None,
        };
        self.gathered_at = Some(now);
        Some(due)
    }

    /// Takes back the first gathering, which is to wait for more.
    pub fn put_off(&mut self, since: Micros) {
        (self.gathered_at, self.due_since) = (None, Some(since));
    }

    pub fn gather(&self, world: &World, instances: &Instances, light: &LightInput) -> Occluders {
        let focus = light.focus.centre;
        // A model may be larger than its entity's box, so `Occluders` judges each by its own size.
        let near = world
            .index()
            .overlapping(Bounds::cube(focus, 2.0 * OCCLUSION_REACH));
        let merged = near.filter_map(|id| {
            let instance = instances
                .get(id)
                .filter(|instance| matches!(instance.node(), NodeKey::Region(_)))?;
            Some((id, instance.appearance()?.clone(), instance.pose()))
        });
        Occluders::new(
            focus,
            light.environment.shadows_from(),
            merged,
            self.meshes.clone(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::id;

    #[test]
    fn downloads_are_waited_for_only_while_they_keep_ending_and_not_for_long() {
        let waited = |ends_every: Micros| {
            let mut schedule = OccluderSchedule::default();
            schedule.poll(|| Some(0), false, 0);
            (0..99).position(|second| {
                schedule.patience((second / ends_every) as usize, second * SECOND)
                    == Downloads::Ignored
            })
        };
        assert_eq!([waited(1), waited(50)], [Some(8), Some(2)]);
    }

    #[test]
    fn the_first_gathering_waits_for_the_load_to_show_but_not_for_later_changes() {
        let mut schedule = OccluderSchedule::default();
        assert_eq!(schedule.poll(|| None, true, 1), None);
        assert_eq!(schedule.poll(|| Some(1), false, 2), None);
        schedule.note_change(NodeKey::Region(0), 3);
        assert_eq!(schedule.poll(|| Some(3), false, 4), Some(2));
        assert_eq!(schedule.poll(|| None, false, 5), None);
        assert_eq!(schedule.poll(|| None, false, 4 + INTERVAL), Some(3));

        schedule.note_change(NodeKey::Entity(id(1)), 9 * INTERVAL);
        assert_eq!(schedule.poll(|| None, false, 10 * INTERVAL), None);
    }
}
