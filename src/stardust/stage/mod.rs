//! What is on show, and the paced queue of calls that changes it.
//!
//! A replacement is loaded hidden, then shown, and only a frame later is the old model dropped.

mod parts;
#[cfg(test)]
mod tests;

use std::{
    cell::Cell,
    collections::{HashMap, VecDeque},
    rc::Rc,
};

use futures_util::FutureExt;
use glam::{Affine3A, DVec3, Vec3};
use tokio::task::{JoinHandle, spawn_local};

use self::parts::{Puppet, Puppeteer};
use super::{
    CallError, Compositor, Label, Loaded, Node,
    standing::{self, Standing},
};
use crate::{
    basics::{
        clock::{Micros, SECOND},
        pose::Pose,
    },
    scene::update::{Drawable, NodeKey, Update},
};

const LOAD_TIMEOUT: Micros = 30 * SECOND;
const MAX_LOADS_IN_FLIGHT: usize = 6;
const PLACEMENTS_PER_FRAME: usize = 64;
/// From the feet: ahead, and a little below the eyes.
const LABEL_POSITION: Vec3 = Vec3::new(0.0, 1.3, -1.2);

pub struct Stage {
    compositor: Rc<dyn Compositor>,
    /// A real compositor says that a model is ready before its textures are, and hides it until then.
    texture_grace: Micros,
    arrival: Pose,
    standing: Rc<Cell<Option<Standing>>>,
    follower: JoinHandle<()>,
    placed_feet: Option<Affine3A>,
    label: Option<Label>,
    shown: HashMap<NodeKey, Shown>,
    swaps: VecDeque<PendingSwap>,
    /// Nodes that are not where they should be, longest waiting first.
    misplaced: VecDeque<NodeKey>,
    /// Replaced models, each list kept until the nodes beside it have been placed.
    retiring: Vec<(Vec<NodeKey>, Vec<Shown>)>,
    puppeteer: Puppeteer,
    calls: u64,
}

struct Shown {
    /// Declared first, so that they go before their model does.
    puppets: Vec<Puppet>,
    node: Box<dyn Node>,
    drawable: Drawable,
}

struct PendingSwap {
    changes: Vec<(NodeKey, Option<Drawable>, Load)>,
    loaded_at: Option<Micros>,
}

enum Load {
    Queued,
    Running(Micros, JoinHandle<Result<Loaded, CallError>>),
    Loaded(Loaded),
    /// It is being removed, or its file is on show already.
    Needless,
    Failed(String),
}

#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Usage {
    pub models: usize,
    pub triangles: usize,
    pub calls: u64,
}

/// A node whose swap is over, and why it failed if it did.
pub type Answer = (NodeKey, Option<String>);

impl Stage {
    pub fn new(compositor: Rc<dyn Compositor>, texture_grace: Micros) -> Self {
        let standing = Rc::new(Cell::new(None));
        Self {
            follower: spawn_local(standing::follow(compositor.clone(), standing.clone())),
            compositor,
            texture_grace,
            arrival: Pose::default(),
            standing,
            placed_feet: None,
            label: None,
            shown: HashMap::new(),
            swaps: VecDeque::new(),
            misplaced: VecDeque::new(),
            retiring: Vec::new(),
            puppeteer: Puppeteer::default(),
            calls: 0,
        }
    }

    pub async fn next_frame(&self) -> Result<(), CallError> {
        self.compositor.frame().await
    }

    /// Puts this spot of the world under the user's feet.
    pub fn arrive_at(&mut self, arrival: Pose) {
        self.arrival = arrival;
        self.misplaced = self.shown.keys().copied().collect();
    }

    /// Where the user's head is in the world.
    pub fn visitor(&self) -> Option<DVec3> {
        Some(self.arrival.transform(self.standing.get()?.head.into()))
    }

    pub fn show_status(&mut self, text: Option<&str>) {
        let placement = self
            .placed_feet
            .map(|feet| feet * Affine3A::from_translation(LABEL_POSITION));
        if self
            .label
            .as_ref()
            .map(|label| (&*label.text, label.placement))
            != text.zip(placement)
        {
            self.label = text.zip(placement).map(|(text, placement)| Label {
                text: text.into(),
                placement,
            });
            self.compositor.show_label(self.label.clone());
            self.calls += 1;
        }
    }

    pub fn submit(&mut self, update: Update) {
        match update {
            Update::Swap(swap) => {
                let changes = swap.into_iter().map(|(key, drawable)| {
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
            Update::Parts(key, poses) => drop(self.puppeteer.wanted.insert(key, poses)),
            Update::Move(key, pose) => {
                let changes = self.swaps.iter_mut().flat_map(|swap| &mut swap.changes);
                let incoming = changes
                    .filter(|change| change.0 == key)
                    .filter_map(|change| change.1.as_mut());
                let shown = self.shown.get_mut(&key).map(|shown| &mut shown.drawable);
                incoming
                    .chain(shown)
                    .for_each(|drawable| drawable.pose = pose);
                self.mark_misplaced(key);
            }
        }
    }

    fn mark_misplaced(&mut self, key: NodeKey) {
        if !self.misplaced.contains(&key) {
            self.misplaced.push_back(key);
        }
    }

    /// One frame's calls.
    pub fn advance(&mut self, now: Micros) -> Vec<Answer> {
        let misplaced = &self.misplaced;
        let retired = self.retiring.extract_if(.., |(successors, _)| {
            !successors.iter().any(|key| misplaced.contains(key))
        });
        self.calls += retired.map(|(_, models)| models.len() as u64).sum::<u64>();

        self.place_world();
        self.run_loads(now);
        let mut answers = Vec::new();
        for mut swap in std::mem::take(&mut self.swaps) {
            if self.placed_feet.is_some() && self.is_ready(&mut swap, now) {
                self.commit(swap, &mut answers);
            } else {
                self.swaps.push_back(swap);
            }
        }
        let animated = self
            .shown
            .iter_mut()
            .map(|(key, shown)| (key, &mut shown.puppets));
        self.calls += self.puppeteer.advance(animated) as u64;
        self.place_nodes();
        answers
    }

    fn place_world(&mut self) {
        if let Some(Standing { feet, .. }) = self
            .standing
            .get()
            .filter(|standing| Some(standing.feet) != self.placed_feet)
            && self.compositor.world().place(feet).is_ok()
        {
            self.placed_feet = Some(feet);
            self.calls += 1;
        }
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
                let (compositor, file, parts) = (
                    self.compositor.clone(),
                    drawable.file.clone(),
                    drawable.parts,
                );
                *load = Load::Running(
                    now,
                    spawn_local(async move { compositor.load(file.path(), parts).await }),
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

    fn commit(&mut self, swap: PendingSwap, answers: &mut Vec<Answer>) {
        let (mut successors, mut replaced) = (Vec::new(), Vec::new());
        for (key, drawable, load) in swap.changes {
            let mut failure = None;
            match (drawable, load) {
                (None, _) => {
                    self.puppeteer.wanted.remove(&key);
                    replaced.extend(self.shown.remove(&key));
                }
                (_, Load::Failed(reason)) => failure = Some(reason),
                (Some(drawable), Load::Loaded(Loaded { model, parts })) => {
                    let puppets = parts.into_iter().map(Puppet::new).collect();
                    replaced.extend(self.shown.insert(
                        key,
                        Shown {
                            puppets,
                            node: model,
                            drawable,
                        },
                    ));
                    successors.push(key);
                }
                (Some(drawable), _) => {
                    if let Some(shown) = self
                        .shown
                        .get_mut(&key)
                        .filter(|shown| shown.drawable.pose != drawable.pose)
                    {
                        shown.drawable = drawable;
                        successors.push(key);
                    }
                }
            }
            answers.push((key, failure));
        }
        successors.iter().for_each(|key| self.mark_misplaced(*key));
        if !successors.is_empty() || !replaced.is_empty() {
            self.retiring.push((successors, replaced));
        }
    }

    fn place_nodes(&mut self) {
        for _ in 0..self.misplaced.len().min(PLACEMENTS_PER_FRAME) {
            let Some((key, shown)) = self
                .misplaced
                .pop_front()
                .and_then(|key| Some((key, self.shown.get(&key)?)))
            else {
                continue;
            };
            // Relative to the arrival point, so that the compositor sees small numbers.
            match shown
                .node
                .place((self.arrival.inverse() * shown.drawable.pose).to_affine())
            {
                Err(CallError::Busy) => self.misplaced.push_back(key),
                _ => self.calls += 1,
            }
        }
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
        }
    }

    pub async fn leave(mut self) {
        self.follower.abort();
        for (.., load) in self.swaps.drain(..).flat_map(|swap| swap.changes) {
            if let Load::Running(_, task) = load {
                task.abort();
            }
        }
        self.shown.clear();
        self.retiring.clear();
        self.compositor.show_label(None);
        self.compositor.leave().await;
    }
}
