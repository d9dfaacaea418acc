//! Which entities each node holds, and which nodes are due to be baked again.

use std::collections::{BTreeMap, BTreeSet};

use glam::DVec3;
use uuid::Uuid;

use super::pace::Urgency;
use crate::{
    base::{
        clock::{MILLISECOND, Micros, seconds},
        load::LoadHandle,
        text::printable,
    },
    model::update::NodeKey,
};

/// While more is known to be coming, a node rests for this many times what its last bake took.
const REST_FACTOR: u64 = 3;
const MIN_REST: Micros = 400 * MILLISECOND;
const FARTHEST_RANK: f64 = 1000.0;

/// Whether a node that is shown as well as it can be without its downloads is behind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Downloads {
    Counted,
    Ignored,
}

#[derive(Default)]
pub struct Chunks(BTreeMap<NodeKey, Chunk>);

#[derive(Default)]
struct Chunk {
    members: BTreeSet<Uuid>,
    /// Nodes that gave this one members or took some. They must be swapped together.
    partners: BTreeSet<NodeKey>,
    /// The time of the node's oldest change that is in no job yet, and its distance from the visitor.
    stale: Option<(Micros, f64)>,
    /// Everything that has made the node stale may wait for its turn in the pace.
    is_paced: bool,
    /// The assets that the node lacks, and since when it has.
    waiting: Option<(Micros, Vec<LoadHandle>)>,
    in_progress: Option<Progress>,
    rests_until: Micros,
    /// The last bake was dropped. The next would most likely be too, if it came at once.
    is_put_off: bool,
    failure: Option<String>,
    /// The node's least and greatest corners, as last baked.
    bounds: Option<[DVec3; 2]>,
    /// The node is on show without shadows and occlusion.
    is_rough: bool,
}

struct Progress {
    oldest_change: Micros,
    /// The same, of the changes that wait for no download.
    oldest_ready: Option<Micros>,
    began: Micros,
    urgency: Urgency,
}

impl Chunk {
    fn mark_stale(&mut self, distance: f64, now: Micros) {
        self.mark(Urgency::Urgent, distance, now);
    }

    fn mark(&mut self, urgency: Urgency, distance: f64, now: Micros) {
        self.is_paced = urgency == Urgency::Paced && (self.is_paced || self.stale.is_none());
        let (since, nearest) = self.stale.unwrap_or((now, distance));
        self.stale = Some((since.min(now), nearest.min(distance)));
    }

    fn oldest_unstarted(&self) -> Option<Micros> {
        self.stale
            .iter()
            .map(|(since, _)| *since)
            .chain(self.waiting.iter().map(|(since, _)| *since))
            .min()
    }

    /// The oldest of the unstarted changes that wait for no download.
    fn oldest_ready(&self) -> Option<Micros> {
        match &self.waiting {
            Some((_, loads)) if loads.iter().all(LoadHandle::is_done) => self.oldest_unstarted(),
            _ => self.stale.map(|(since, _)| since),
        }
    }

    /// The least goes first. Waiting brings a node forward, or a busy place nearby would starve the rest.
    fn rank(&self, now: Micros) -> f64 {
        let distance = match self.stale {
            _ if self.members.is_empty() => 0.0,
            Some((_, distance)) => distance.min(FARTHEST_RANK),
            None => FARTHEST_RANK,
        };
        let waited = seconds(now.saturating_sub(self.oldest_unstarted().unwrap_or(now)));
        (1.0 + distance) / (1.0 + waited).powi(2)
    }

    fn is_due(&self, loading: bool, least: Urgency, now: Micros) -> bool {
        let mut loads = self.waiting.iter().flat_map(|(_, loads)| loads);
        let rested = now >= self.rests_until;
        match (self.stale, &self.waiting) {
            _ if self.in_progress.is_some() || (loading || self.is_put_off) && !rested => false,
            (Some(_), _) if !self.is_paced || least == Urgency::Paced => true,
            (_, Some(_)) if rested => loads.any(LoadHandle::is_done),
            (_, Some(_)) => loads.all(LoadHandle::is_done),
            (_, None) => false,
        }
    }
}

impl Chunks {
    pub fn members(&self, node: NodeKey) -> impl Iterator<Item = Uuid> {
        self.0
            .get(&node)
            .into_iter()
            .flat_map(|chunk| chunk.members.iter().copied())
    }

    pub fn failure(&self, node: NodeKey) -> Option<String> {
        self.0.get(&node)?.failure.clone()
    }

    pub fn insert(&mut self, node: NodeKey, id: Uuid, distance: f64, now: Micros) {
        let chunk = self.0.entry(node).or_default();
        chunk.members.insert(id);
        chunk.mark_stale(distance, now);
    }

    pub fn remove(&mut self, node: NodeKey, id: Uuid, now: Micros) {
        let chunk = self.0.entry(node).or_default();
        chunk.members.remove(&id);
        chunk.mark_stale(f64::MAX, now);
    }

    /// For a node whose members are the same as before.
    pub fn mark_stale(&mut self, node: NodeKey, urgency: Urgency, distance: f64, now: Micros) {
        self.0.entry(node).or_default().mark(urgency, distance, now);
    }

    /// Marks the nodes stale, to be swapped together.
    pub fn join(&mut self, nodes: &[NodeKey], now: Micros) {
        for node in nodes {
            let chunk = self.0.entry(*node).or_default();
            chunk.mark_stale(f64::MAX, now);
            chunk.partners.extend(nodes);
        }
    }

    /// Drops the bake of these nodes. They are due again, together, once they have rested.
    pub fn put_off(&mut self, nodes: &[NodeKey], since: Micros) {
        self.join(nodes, since);
        for node in nodes {
            let chunk = self.0.entry(*node).or_default();
            (chunk.in_progress, chunk.is_put_off) = (None, true);
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeKey> {
        self.0.keys().copied()
    }

    /// Marks both nodes stale. They may be the same one.
    pub fn transfer(&mut self, id: Uuid, from: NodeKey, to: NodeKey, distance: f64, now: Micros) {
        self.remove(from, id, now);
        // An entity that is not on show yet is as overdue in its new node as in the old.
        let since = self.0[&from].oldest_unstarted().unwrap_or(now);
        self.insert(to, id, distance, since);
        for (node, partner) in [(from, to), (to, from)] {
            self.0.entry(node).or_default().partners.insert(partner);
        }
    }

    /// Marks stale the nodes that come within `reach` of a point, or may do by now.
    pub fn relight(
        &mut self,
        centre: DVec3,
        reach: f64,
        urgency: Urgency,
        visitor: DVec3,
        since: Micros,
    ) {
        for chunk in self.0.values_mut() {
            let is_growing = chunk
                .in_progress
                .as_ref()
                .is_some_and(|progress| progress.urgency == Urgency::Urgent);
            let bounds = chunk.bounds.filter(|_| !is_growing);
            let distance = |point: DVec3| {
                bounds.map_or(0.0, |[min, max]| point.max(min).min(max).distance(point))
            };
            if distance(centre) <= reach {
                chunk.mark(urgency, distance(visitor), since);
            }
        }
    }

    /// The nearest node that is due and at least so urgent, with all that must be swapped along with it.
    pub fn next_due(
        &self,
        loading: bool,
        least: Urgency,
        now: Micros,
    ) -> Option<BTreeSet<NodeKey>> {
        let due = self
            .0
            .iter()
            .filter(|(_, chunk)| chunk.is_due(loading, least, now));
        let mut due = Vec::from_iter(due.map(|(node, chunk)| (chunk.rank(now), *node)));
        due.sort_by(|a, b| a.0.total_cmp(&b.0));
        due.into_iter().find_map(|(_, node)| self.idle_group(node))
    }

    fn idle_group(&self, first: NodeKey) -> Option<BTreeSet<NodeKey>> {
        let mut group = BTreeSet::from([first]);
        let mut unvisited = vec![first];
        while let Some(node) = unvisited.pop() {
            let chunk = self
                .0
                .get(&node)
                .filter(|chunk| chunk.in_progress.is_none())?;
            unvisited.extend(
                chunk
                    .partners
                    .iter()
                    .filter(|partner| group.insert(**partner)),
            );
        }
        Some(group)
    }

    /// True if this is the first time that the node is baked with occlusion, having been shown without.
    pub fn begin(&mut self, node: NodeKey, is_rough: bool, now: Micros) -> bool {
        let chunk = self.0.entry(node).or_default();
        chunk.in_progress = Some(Progress {
            oldest_change: chunk.oldest_unstarted().unwrap_or(now),
            oldest_ready: chunk.oldest_ready(),
            began: now,
            urgency: if chunk.is_paced && chunk.stale.is_some() {
                Urgency::Paced
            } else {
                Urgency::Urgent
            },
        });
        chunk.stale = None;
        chunk.is_put_off = false;
        chunk.waiting = None;
        chunk.partners.clear();
        std::mem::replace(&mut chunk.is_rough, is_rough) && !is_rough
    }

    /// Gives how urgent the bake was.
    pub fn finish_bake(
        &mut self,
        node: NodeKey,
        loads: Vec<LoadHandle>,
        bounds: [DVec3; 2],
        now: Micros,
    ) -> Urgency {
        let chunk = self.0.entry(node).or_default();
        chunk.bounds = Some(bounds);
        let Some(progress) = &chunk.in_progress else {
            return Urgency::Urgent;
        };
        chunk.rests_until = now + (REST_FACTOR * (now - progress.began)).max(MIN_REST);
        chunk.waiting = (!loads.is_empty()).then_some((progress.oldest_change, loads));
        progress.urgency
    }

    pub fn is_waiting_for_assets(&self, node: NodeKey) -> bool {
        self.0
            .get(&node)
            .is_some_and(|chunk| chunk.waiting.is_some())
    }

    pub fn shown(&mut self, node: NodeKey, failure: Option<String>) {
        let chunk = self.0.entry(node).or_default();
        if let (None, Some(failure)) = (&chunk.failure, &failure) {
            let what = match node {
                NodeKey::Sky => "the sky is not drawn as it is now".into(),
                _ => format!(
                    "{} of the entities are not drawn as they are now",
                    chunk.members.len()
                ),
            };
            tracing::warn!("{what}: {}", printable(failure));
        }
        chunk.in_progress = None;
        chunk.failure = failure;
        if chunk.members.is_empty() && chunk.stale.is_none() && node != NodeKey::Sky {
            tracing::debug!(?node, "dropped an empty node");
            self.0.remove(&node);
        }
    }

    /// The time of the oldest change that is not on show yet.
    pub fn backlog_since(&self, downloads: Downloads) -> Option<Micros> {
        let oldest = |chunk: &Chunk| {
            let progress = chunk.in_progress.as_ref();
            let times = match downloads {
                Downloads::Counted => [
                    chunk.oldest_unstarted(),
                    progress.map(|progress| progress.oldest_change),
                ],
                Downloads::Ignored => [
                    chunk.oldest_ready(),
                    progress.and_then(|progress| progress.oldest_ready),
                ],
            };
            times.into_iter().flatten().min()
        };
        self.0.values().filter_map(oldest).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::SECOND;

    #[test]
    fn the_nearest_node_goes_first_until_a_far_one_has_waited() {
        let [near, far] = [0, 1].map(NodeKey::Region);
        for (now, first) in [(SECOND, near), (20 * SECOND, far)] {
            let mut chunks = Chunks::default();
            chunks.insert(far, Uuid::nil(), 100.0, 0);
            chunks.insert(near, Uuid::max(), 1.0, now);
            assert_eq!(
                chunks.next_due(false, Urgency::Paced, now),
                Some([first].into())
            );
        }
    }

    #[test]
    fn a_node_that_is_put_off_rests_before_its_next_bake() {
        let node = NodeKey::Region(0);
        let mut chunks = Chunks::default();
        chunks.insert(node, Uuid::nil(), 1.0, 0);
        chunks.begin(node, false, 0);
        chunks.finish_bake(node, Vec::new(), [DVec3::ZERO; 2], 1);
        chunks.put_off(&[node], 0);
        let is_due = |now| chunks.next_due(false, Urgency::Paced, now).is_some();
        assert_eq!([is_due(2), is_due(1 + MIN_REST)], [false, true]);
    }
}
