//! What is on show, and the paced queue of calls that changes it.
//!
//! A replacement is loaded hidden, and given its filter's picture. It is then shown as the old model is hidden.

mod filter;
mod frame_clock;
mod handover;
mod parts;
mod picture;
mod sky_light;
mod swap;
mod task;
#[cfg(test)]
mod tests;
mod view;

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap, VecDeque},
    rc::Rc,
};

use anyhow::Result;
use glam::{Affine3A, DAffine3};

use self::{
    filter::{Filter, Pictures},
    frame_clock::FrameClock,
    handover::Handovers,
    parts::{PartState, PartUpdater},
    picture::{PictureFeed, RecentFiles},
    sky_light::SkyLight,
    swap::{Load, PendingSwap},
};
use super::{CallError, Compositor, Loaded, ModelNode, tracking::Tracker};
use crate::{
    base::{
        clock::{self, Micros, SECOND},
        pose::Pose,
    },
    model::{
        picture::LivePicture,
        update::{Drawable, FilterTag, NodeKey, Update},
    },
};

const LOAD_TIMEOUT: Micros = 30 * SECOND;
const PLACEMENTS_PER_FRAME: usize = 512;

pub struct Presenter {
    compositor: Rc<dyn Compositor>,
    /// A real compositor says that a model is ready before its textures are, and hides it until then.
    texture_grace: Micros,
    /// Nodes are placed relative to this, so that the compositor sees small numbers.
    origin: Pose,
    /// From the world to the frame of the user's first footing.
    view: DAffine3,
    pub tracker: Tracker,
    /// What the two nodes above the world were last told.
    placed_world: [Option<Affine3A>; 2],
    shown: HashMap<NodeKey, Shown>,
    swaps: VecDeque<PendingSwap>,
    /// Nodes that are not where they should be.
    misplaced: Vec<NodeKey>,
    /// Moves that are later than the swaps that wait.
    later_poses: HashMap<NodeKey, Pose>,
    clock: FrameClock,
    handovers: Handovers,
    pictures: Pictures,
    /// The nodes whose shown model's feed is not settled.
    busy_feeds: BTreeSet<NodeKey>,
    recent_files: RecentFiles,
    pictures_shown: u64,
    part_updater: PartUpdater,
    sky_light: SkyLight,
    calls: u64,
    most_calls: u64,
}

struct Shown {
    /// Declared first, so that they go before their model does.
    parts: Vec<PartState>,
    filter: Filter,
    feed: Option<PictureFeed>,
    node: Box<dyn ModelNode>,
    drawable: Drawable,
    /// For how many frames the node has not been where it should be.
    frames_misplaced: u32,
    has_been_placed: bool,
}

#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Usage {
    pub models: usize,
    pub triangles: usize,
    pub calls: u64,
    pub most_calls_in_a_frame: u64,
    /// How many pictures of pages and canvases have been put on show.
    pub pictures: u64,
}

/// A node whose swap is over, and why it failed if it did.
pub type SwapResult = (NodeKey, Option<String>);

impl Shown {
    /// False if the node was marked already.
    fn mark_misplaced(&mut self) -> bool {
        let was_placed = self.frames_misplaced == 0;
        self.frames_misplaced = self.frames_misplaced.max(1);
        was_placed
    }

    /// False if the compositor is too busy.
    fn place(&mut self, origin: Pose) -> bool {
        let Drawable { pose, scale, .. } = self.drawable;
        let placement = (origin.inverse() * pose).to_affine() * Affine3A::from_scale(scale);
        if self.node.place(parts::sound_or_hidden(placement)) == Err(CallError::Busy) {
            return false;
        }
        self.frames_misplaced = 0;
        self.has_been_placed = true;
        true
    }
}

impl Presenter {
    pub fn new(compositor: Rc<dyn Compositor>, texture_grace: Micros) -> Self {
        Self {
            tracker: Tracker::start(compositor.clone()),
            compositor,
            texture_grace,
            origin: Pose::default(),
            view: DAffine3::IDENTITY,
            placed_world: [None; 2],
            shown: HashMap::new(),
            swaps: VecDeque::new(),
            misplaced: Vec::new(),
            later_poses: HashMap::new(),
            clock: FrameClock::default(),
            handovers: Handovers::default(),
            pictures: Pictures::default(),
            busy_feeds: BTreeSet::new(),
            recent_files: RecentFiles::default(),
            pictures_shown: 0,
            part_updater: PartUpdater::default(),
            sky_light: SkyLight::Unset,
            calls: 0,
            most_calls: 0,
        }
    }

    pub async fn next_frame(&self) -> Result<(), CallError> {
        self.compositor.frame().await?;
        self.tracker.note_frame(clock::now());
        Ok(())
    }

    pub fn compositor(&self) -> &Rc<dyn Compositor> {
        &self.compositor
    }

    pub fn submit(&mut self, update: Update) {
        match update {
            Update::Swap(swap) => {
                for (key, _) in &swap {
                    self.later_poses.remove(key);
                }
                self.swaps.push_back(PendingSwap::new(swap, &self.shown));
            }
            Update::Parts(key, poses) => drop(self.part_updater.wanted.insert(key, poses)),
            Update::Filter(key, tag, picture) => self.pictures.insert(key, tag, picture),
            Update::Picture(key, picture) => self.want_picture(key, &picture),
            Update::SkyLight(file) => self.sky_light.want(file),
            Update::Move(key, pose) => {
                if !self.swaps.is_empty() {
                    self.later_poses.insert(key, pose);
                }
                if let Some(shown) = self.shown.get_mut(&key) {
                    shown.drawable.pose = pose;
                    if shown.mark_misplaced() {
                        self.misplaced.push(key);
                    }
                }
            }
        }
    }

    fn want_picture(&mut self, key: NodeKey, picture: &LivePicture) {
        for feed in self
            .swaps
            .iter_mut()
            .filter_map(|swap| swap.feeds.get_mut(&key))
        {
            feed.want(picture);
        }
        if let Some(Shown {
            feed: Some(feed), ..
        }) = self.shown.get_mut(&key)
        {
            feed.want(picture);
            self.busy_feeds.insert(key);
        }
    }

    fn mark_misplaced(&mut self, key: NodeKey) {
        if self.shown.get_mut(&key).is_some_and(Shown::mark_misplaced) {
            self.misplaced.push(key);
        }
    }

    /// One frame's calls.
    pub fn advance(&mut self, now: Micros) -> Vec<SwapResult> {
        let now = self.clock.advance(now);
        let calls_before = self.calls;
        self.place_world();
        self.sky_light.advance(&self.compositor, now);
        self.run_filters(now);
        self.run_feeds(now);
        let mut answers = Vec::new();
        let mut running = 0;
        for mut swap in std::mem::take(&mut self.swaps) {
            self.calls += swap.run_loads(&self.compositor, &mut running, now);
            self.calls += swap.run_filters(&self.pictures, now);
            self.calls += swap.run_feeds(&mut self.recent_files, now);
            if self.placed_world[0].is_some()
                && swap.is_ready(&self.shown, &self.pictures, self.texture_grace, now)
            {
                self.commit(swap, &mut answers);
            } else {
                self.swaps.push_back(swap);
            }
        }
        if self.swaps.is_empty() && !self.later_poses.is_empty() {
            self.later_poses.clear();
        }
        let animated = self
            .shown
            .iter_mut()
            .filter(|(_, shown)| !shown.parts.is_empty());
        let animated = animated.map(|(key, shown)| (key, &mut shown.parts));
        self.calls += self.part_updater.advance(animated) as u64;
        self.calls += self.handovers.advance(&mut self.shown, self.origin, now);
        self.place_nodes();
        self.most_calls = self.most_calls.max(self.calls - calls_before);
        answers
    }

    /// Gives the models on show their pictures.
    fn run_filters(&mut self, now: Micros) {
        if self.pictures.behind.is_empty() {
            return;
        }
        let mut behind = std::mem::take(&mut self.pictures.behind);
        behind.retain(|key| {
            let Some(shown) = self.shown.get_mut(key) else {
                let mut changes = self.swaps.iter().flat_map(|swap| &swap.changes);
                if !changes.any(|(pending, ..)| pending == key) {
                    self.pictures.keep_only(*key, &[]);
                }
                return false;
            };
            let tag = shown.drawable.filter;
            if let Some(picture) = tag.map_or(Some(&None), |tag| self.pictures.get(*key, tag)) {
                shown.filter.want(picture);
            }
            self.calls += shown.filter.advance(&*shown.node, now);
            !shown.filter.is_settled()
        });
        self.pictures.behind = behind;
    }

    /// The same for those that show a page or a canvas.
    fn run_feeds(&mut self, now: Micros) {
        self.recent_files.release_old(now);
        self.busy_feeds.retain(|key| {
            let Some(Shown {
                feed: Some(feed),
                node,
                ..
            }) = self.shown.get_mut(key)
            else {
                return false;
            };
            let before = feed.swaps();
            self.calls += feed.advance(&**node, &mut self.recent_files, now);
            self.pictures_shown += feed.swaps() - before;
            !feed.is_settled()
        });
    }

    fn commit(&mut self, mut swap: PendingSwap, answers: &mut Vec<SwapResult>) {
        let mut taken = HashMap::new();
        for (key, _, load) in &swap.changes {
            if let Load::TakenFrom(donor) = load {
                taken.extend(self.shown.remove(donor).map(|shown| (*key, shown)));
            }
        }
        let mut successors = Vec::new();
        let mut replaced = Vec::new();
        for (key, mut drawable, load) in swap.changes {
            let mut failure = None;
            let tag = drawable.as_ref().and_then(|drawable| drawable.filter);
            if let Some((pose, drawable)) = self.later_poses.remove(&key).zip(drawable.as_mut()) {
                drawable.pose = pose;
            }
            let mut successor = None;
            match (drawable, load) {
                (None, _) => {
                    self.part_updater.wanted.remove(&key);
                    replaced.extend(self.shown.remove(&key));
                }
                (_, Load::Failed(reason)) => failure = Some(reason),
                (Some(drawable), Load::Loaded(Loaded { model, parts }, filter)) => {
                    let feed = swap.feeds.remove(&key);
                    if let Some(feed) = &feed {
                        // A model that replaces one with pictures starts with a picture that has been counted.
                        let is_first = self.shown.get(&key).is_none_or(|old| old.feed.is_none());
                        self.pictures_shown += u64::from(is_first && feed.swaps() > 0);
                        self.busy_feeds.insert(key);
                    }
                    successor = Some(Shown {
                        feed,
                        parts: parts.into_iter().map(PartState::new).collect(),
                        filter,
                        node: model,
                        drawable,
                        frames_misplaced: 0,
                        has_been_placed: false,
                    });
                }
                (Some(drawable), Load::TakenFrom(_)) => {
                    successor = taken.remove(&key).map(|shown| Shown {
                        drawable,
                        frames_misplaced: 0,
                        has_been_placed: false,
                        ..shown
                    });
                }
                (Some(drawable), _) => {
                    if let Some(shown) = self.shown.get_mut(&key) {
                        let before = std::mem::replace(&mut shown.drawable, drawable);
                        if (before.pose, before.scale)
                            != (shown.drawable.pose, shown.drawable.scale)
                        {
                            shown.has_been_placed = false;
                            successors.push(key);
                        }
                    }
                }
            }
            if let Some(successor) = successor {
                replaced.extend(self.shown.insert(key, successor));
                successors.push(key);
            }
            self.note_filter(key, tag);
            tracing::debug!(node = ?key, failure, is_shown = self.shown.contains_key(&key), "swapped");
            answers.push((key, failure));
        }
        self.handovers.add(successors, replaced);
    }

    /// After a swap. `tag` is the one that it asked for, whose picture is kept for a second try if it failed.
    fn note_filter(&mut self, key: NodeKey, tag: Option<FilterTag>) {
        let shown = self.shown.get(&key);
        let shown_tag = shown.and_then(|shown| shown.drawable.filter);
        self.pictures.keep_only(key, &[tag, shown_tag]);
        if shown.is_some_and(|shown| shown_tag.is_some() || shown.filter.is_wanted_on()) {
            self.pictures.behind.insert(key);
        }
    }

    /// Past the budget, the nodes that look largest go first. Waiting adds to a node's claim, so none starves.
    fn place_nodes(&mut self) {
        let mut misplaced = std::mem::take(&mut self.misplaced);
        if misplaced.len() > PLACEMENTS_PER_FRAME {
            let visitor = self.head().unwrap_or(self.origin).position;
            misplaced.sort_by_cached_key(|key| {
                let claim = self.shown.get(key).map_or(0.0, |shown| {
                    let Drawable { radius, pose, .. } = shown.drawable;
                    let size = (radius / pose.position.distance(visitor) as f32).clamp(0.01, 1.0);
                    size * (shown.frames_misplaced as f32).powi(2)
                });
                Reverse(claim.to_bits())
            });
        }
        let mut budget = PLACEMENTS_PER_FRAME;
        misplaced.retain(|key| {
            let Some(shown) = self
                .shown
                .get_mut(key)
                .filter(|shown| shown.frames_misplaced > 0)
            else {
                return false;
            };
            if budget == 0 || !shown.place(self.origin) {
                shown.frames_misplaced += 1;
                return true;
            }
            budget -= 1;
            false
        });
        self.calls += (PLACEMENTS_PER_FRAME - budget) as u64;
        self.misplaced = misplaced;
    }

    /// Whether every model that was replaced is gone, and every filter, page and canvas has its picture.
    pub fn is_tidy(&self) -> bool {
        self.handovers.is_empty()
            && self.pictures.behind.is_empty()
            && self.busy_feeds.is_empty()
            && self.swaps.iter().all(PendingSwap::are_filters_settled)
    }

    pub fn usage(&self) -> Usage {
        let triangles = self
            .shown
            .values()
            .map(|shown| shown.drawable.triangles)
            .sum();
        Usage {
            models: self.shown.len(),
            triangles,
            calls: self.calls,
            most_calls_in_a_frame: self.most_calls,
            pictures: self.pictures_shown,
        }
    }

    /// Takes the whole world away.
    pub fn clear(&mut self) {
        self.swaps.clear();
        self.shown.clear();
        self.handovers = Handovers::default();
        self.pictures = Pictures::default();
        self.part_updater.wanted.clear();
    }

    pub async fn leave(mut self) {
        self.clear();
        self.sky_light = SkyLight::Unset;
        self.tracker.stop();
        self.compositor.leave().await;
    }
}
