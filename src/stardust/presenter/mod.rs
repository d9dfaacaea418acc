//! What is on show, and the paced queue of calls that changes it.
//!
//! A replacement is loaded hidden, then shown, and only a frame later is the old model dropped.

mod parts;
#[cfg(test)]
mod tests;
mod view;

use std::{
    cell::Cell,
    cmp::Reverse,
    collections::{HashMap, VecDeque},
    rc::Rc,
};

use anyhow::Result;
use futures_util::FutureExt;
use glam::{Affine3A, DAffine3};
use tokio::task::{JoinHandle, spawn_local};

use self::parts::{PartState, PartUpdater};
use super::{
    CallError, Compositor, Loaded, Node, Parent,
    tracking::{self, Tracking},
};
use crate::{
    base::{
        clock::{Micros, SECOND},
        pose::Pose,
    },
    model::update::{Drawable, NodeKey, Update},
};

const LOAD_TIMEOUT: Micros = 30 * SECOND;
const MAX_LOADS_IN_FLIGHT: usize = 6;
const PLACEMENTS_PER_FRAME: usize = 512;

pub struct Presenter {
    compositor: Rc<dyn Compositor>,
    /// A real compositor says that a model is ready before its textures are, and hides it until then.
    texture_grace: Micros,
    /// Nodes are placed relative to this, so that the compositor sees small numbers.
    origin: Pose,
    /// From the world to the frame of the user's first footing.
    view: DAffine3,
    tracking: Rc<Cell<Option<Tracking>>>,
    follower: JoinHandle<()>,
    /// What the two nodes above the world were last told.
    placed_world: [Option<Affine3A>; 2],
    shown: HashMap<NodeKey, Shown>,
    swaps: VecDeque<PendingSwap>,
    /// Nodes that are not where they should be.
    misplaced: Vec<NodeKey>,
    /// Moves that are later than the swaps that wait.
    later_poses: HashMap<NodeKey, Pose>,
    /// Replaced models, each list kept until the nodes beside it have been placed.
    retiring: Vec<(Vec<NodeKey>, Vec<Shown>)>,
    part_updater: PartUpdater,
    calls: u64,
    most_calls: u64,
}

struct Shown {
    /// Declared first, so that they go before their model does.
    parts: Vec<PartState>,
    node: Box<dyn Node>,
    drawable: Drawable,
    /// For how many frames the node has not been where it should be.
    frames_misplaced: u32,
    has_been_placed: bool,
}

struct PendingSwap {
    changes: Vec<(NodeKey, Option<Drawable>, Load)>,
    loaded_at: Option<Micros>,
}

enum Load {
    Queued,
    Running(Micros, JoinHandle<Result<Loaded, CallError>>),
    Loaded(Loaded),
    /// The node is being removed, or its file is on show already.
    Needless,
    Failed(String),
}

#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Usage {
    pub models: usize,
    pub triangles: usize,
    pub calls: u64,
    pub most_calls_in_a_frame: u64,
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
}

impl Presenter {
    pub fn new(compositor: Rc<dyn Compositor>, texture_grace: Micros) -> Self {
        let tracking = Rc::new(Cell::new(None));
        Self {
            follower: spawn_local(tracking::follow(compositor.clone(), tracking.clone())),
            compositor,
            texture_grace,
            origin: Pose::default(),
            view: DAffine3::IDENTITY,
            tracking,
            placed_world: [None; 2],
            shown: HashMap::new(),
            swaps: VecDeque::new(),
            misplaced: Vec::new(),
            later_poses: HashMap::new(),
            retiring: Vec::new(),
            part_updater: PartUpdater::default(),
            calls: 0,
            most_calls: 0,
        }
    }

    pub async fn next_frame(&self) -> Result<(), CallError> {
        self.compositor.frame().await
    }

    pub fn compositor(&self) -> &Rc<dyn Compositor> {
        &self.compositor
    }

    pub fn submit(&mut self, update: Update) {
        match update {
            Update::Swap(swap) => {
                let changes = swap.into_iter().map(|(key, drawable)| {
                    self.later_poses.remove(&key);
                    let on_show = self.shown.get(&key).map(|shown| &shown.drawable.file);
                    let needed = drawable
                        .as_ref()
                        .is_some_and(|drawable| Some(&drawable.file) != on_show);
                    (
                        key,
                        drawable,
                        if needed { Load::Queued } else { Load::Needless },
                    )
                });
                self.swaps.push_back(PendingSwap {
                    changes: changes.collect(),
                    loaded_at: None,
                });
            }
            Update::Parts(key, poses) => drop(self.part_updater.wanted.insert(key, poses)),
            Update::Filter(..) => {}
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

    fn mark_misplaced(&mut self, key: NodeKey) {
        if self.shown.get_mut(&key).is_some_and(Shown::mark_misplaced) {
            self.misplaced.push(key);
        }
    }

    /// One frame's calls.
    pub fn advance(&mut self, now: Micros) -> Vec<SwapResult> {
        let calls_before = self.calls;
        let is_placed = |key: &NodeKey| {
            self.shown
                .get(key)
                .is_none_or(|shown| shown.has_been_placed)
        };
        let retired = self
            .retiring
            .extract_if(.., |(successors, _)| successors.iter().all(is_placed));
        self.calls += retired.map(|(_, models)| models.len() as u64).sum::<u64>();

        self.place_world();
        self.run_loads(now);
        let mut answers = Vec::new();
        for mut swap in std::mem::take(&mut self.swaps) {
            if self.placed_world[0].is_some() && self.is_ready(&mut swap, now) {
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
        self.place_nodes();
        self.most_calls = self.most_calls.max(self.calls - calls_before);
        answers
    }

    fn run_loads(&mut self, now: Micros) {
        let mut running = 0;
        for (_, drawable, load) in self.swaps.iter_mut().flat_map(|swap| &mut swap.changes) {
            if let Load::Running(began, task) = load {
                match task.now_or_never() {
                    Some(Ok(Ok(node))) => *load = Load::Loaded(node),
                    Some(Ok(Err(CallError::Busy))) => *load = Load::Queued,
                    Some(Ok(Err(error))) => *load = Load::Failed(error.to_string()),
                    Some(Err(_)) => *load = Load::Failed(CallError::Gone.to_string()),
                    None if now > *began + LOAD_TIMEOUT => {
                        task.abort();
                        *load = Load::Failed(format!(
                            "the compositor did not load it within {} s",
                            LOAD_TIMEOUT / SECOND
                        ));
                    }
                    None => {}
                }
            }
            if let (Load::Queued, Some(drawable), ..MAX_LOADS_IN_FLIGHT) =
                (&*load, drawable, running)
            {
                let compositor = self.compositor.clone();
                let file = drawable.file.clone();
                let parts = drawable.parts.clone();
                *load = Load::Running(
                    now,
                    spawn_local(async move {
                        let load = || compositor.load(file.path(), &parts, Parent::World);
                        // A reply that is lost in a burst of calls looks like a dead compositor.
                        match load().await {
                            Err(CallError::Gone) => load().await,
                            outcome => outcome,
                        }
                    }),
                );
                self.calls += 1;
            }
            running += usize::from(matches!(load, Load::Running(..)));
        }
    }

    fn is_ready(&self, swap: &mut PendingSwap, now: Micros) -> bool {
        if swap
            .changes
            .iter()
            .any(|(.., load)| matches!(load, Load::Queued | Load::Running(..)))
        {
            return false;
        }
        let is_loaded = |texture| {
            self.shown
                .values()
                .any(|shown| shown.drawable.textures.contains(texture))
        };
        let replaces = swap
            .changes
            .iter()
            .any(|(key, ..)| self.shown.contains_key(key));
        let mut textures = swap
            .changes
            .iter()
            .flat_map(|(_, drawable, _)| drawable)
            .flat_map(|drawable| &drawable.textures);
        now >= *swap.loaded_at.get_or_insert(now) + self.texture_grace
            || !replaces
            || textures.all(is_loaded)
    }

    fn commit(&mut self, swap: PendingSwap, answers: &mut Vec<SwapResult>) {
        let mut successors = Vec::new();
        let mut replaced = Vec::new();
        for (key, mut drawable, load) in swap.changes {
            let mut failure = None;
            if let Some((pose, drawable)) = self.later_poses.remove(&key).zip(drawable.as_mut()) {
                drawable.pose = pose;
            }
            match (drawable, load) {
                (None, _) => {
                    self.part_updater.wanted.remove(&key);
                    replaced.extend(self.shown.remove(&key));
                }
                (_, Load::Failed(reason)) => failure = Some(reason),
                (Some(drawable), Load::Loaded(Loaded { model, parts })) => {
                    let parts = parts.into_iter().map(PartState::new).collect();
                    replaced.extend(self.shown.insert(
                        key,
                        Shown {
                            parts,
                            node: model,
                            drawable,
                            frames_misplaced: 0,
                            has_been_placed: false,
                        },
                    ));
                    successors.push(key);
                }
                (Some(drawable), _) => {
                    if let Some(shown) = self.shown.get_mut(&key).filter(|shown| {
                        (shown.drawable.pose, shown.drawable.scale)
                            != (drawable.pose, drawable.scale)
                    }) {
                        shown.drawable = drawable;
                        successors.push(key);
                    }
                }
            }
            tracing::debug!(node = ?key, failure, is_shown = self.shown.contains_key(&key), "swapped");
            answers.push((key, failure));
        }
        for key in successors.iter() {
            self.mark_misplaced(*key);
        }
        if !successors.is_empty() || !replaced.is_empty() {
            self.retiring.push((successors, replaced));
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
        let from_world = self.origin.inverse();
        let mut budget = PLACEMENTS_PER_FRAME;
        misplaced.retain(|key| {
            let Some(shown) = self
                .shown
                .get_mut(key)
                .filter(|shown| shown.frames_misplaced > 0)
            else {
                return false;
            };
            let Drawable { pose, scale, .. } = shown.drawable;
            let placement = (from_world * pose).to_affine() * Affine3A::from_scale(scale);
            if budget == 0
                || shown.node.place(parts::sound_or_hidden(placement)) == Err(CallError::Busy)
            {
                shown.frames_misplaced += 1;
                return true;
            }
            shown.frames_misplaced = 0;
            shown.has_been_placed = true;
            budget -= 1;
            false
        });
        self.calls += (PLACEMENTS_PER_FRAME - budget) as u64;
        self.misplaced = misplaced;
    }

    /// Whether every model that was replaced is gone.
    pub fn is_tidy(&self) -> bool {
        self.retiring.is_empty()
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
        }
    }

    /// Takes the whole world away.
    pub fn clear(&mut self) {
        for (.., load) in self.swaps.drain(..).flat_map(|swap| swap.changes) {
            if let Load::Running(_, task) = load {
                task.abort();
            }
        }
        self.shown.clear();
        self.retiring.clear();
        self.part_updater.wanted.clear();
    }

    pub async fn leave(mut self) {
        self.clear();
        self.follower.abort();
        self.compositor.leave().await;
    }
}
