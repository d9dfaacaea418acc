//! Gives models' filters their pictures.
//!
//! A part is not drawn while its picture loads, so each picture goes to a part that shows nothing first.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use glam::{Affine3A, Vec3};

use super::{LOAD_TIMEOUT, task::Task};
use crate::{
    base::{clock::Micros, file::CachedFile},
    model::{
        filter::{FILTER_GAIN, FILTER_NAME, PRELOAD_NAME},
        update::{FilterTag, NodeKey},
    },
    stardust::{CallError, HIDDEN, MaterialPart, ModelNode, Parameter},
};

/// No call says when a picture has loaded. This many frames left no gap in a real compositor.
pub const PRELOAD_FRAMES: u32 = 4;

/// None switches the filter off.
pub type Picture = Option<CachedFile>;

/// The latest pictures that the scene has sent.
#[derive(Default)]
pub struct Pictures {
    latest: HashMap<NodeKey, HashMap<FilterTag, Picture>>,
    /// The nodes whose shown model may not have its latest picture yet.
    pub behind: BTreeSet<NodeKey>,
}

impl Pictures {
    pub fn insert(&mut self, key: NodeKey, tag: FilterTag, picture: Picture) {
        self.latest.entry(key).or_default().insert(tag, picture);
        self.behind.insert(key);
    }

    pub fn get(&self, key: NodeKey, tag: FilterTag) -> Option<&Picture> {
        self.latest.get(&key)?.get(&tag)
    }

    /// Lets go of the node's pictures for any other tags.
    pub fn keep_only(&mut self, key: NodeKey, tags: &[Option<FilterTag>]) {
        if let Some(pictures) = self.latest.get_mut(&key) {
            pictures.retain(|tag, _| tags.contains(&Some(*tag)));
            if pictures.is_empty() {
                self.latest.remove(&key);
            }
        }
    }
}

/// The filter of one model.
#[derive(Default)]
pub struct Filter {
    /// Bound when the first picture comes, because in Stardust 0.52 each holds file descriptors.
    parts: Option<Rc<Parts>>,
    calls: Option<Task<Rc<Parts>>>,
    wanted: Picture,
    /// What the filter has, once `calls` are over.
    applied: Picture,
    /// What the other part has, and for how many frames it has had it.
    preloaded: Option<(CachedFile, u32)>,
    /// Whether a picture has been applied in full.
    has_been_on: bool,
    /// The last calls failed, so the filter's state is unknown. The next picture starts afresh.
    has_failed: bool,
    has_given_up: bool,
}

struct Parts {
    filter: Box<dyn MaterialPart>,
    preload: Box<dyn MaterialPart>,
}

/// The calls of one frame.
struct Step {
    apply: Option<CachedFile>,
    /// Switches the filter on or off.
    switch: Option<bool>,
    preload: Option<CachedFile>,
}

impl Filter {
    pub fn want(&mut self, picture: &Picture) {
        if self.wanted != *picture {
            self.wanted.clone_from(picture);
            self.has_given_up = false;
        }
    }

    pub fn is_wanted_on(&self) -> bool {
        self.wanted.is_some()
    }

    /// Whether nothing is left to do.
    pub fn is_settled(&self) -> bool {
        let is_right = self.applied == self.wanted && !self.has_failed;
        self.calls.is_none() && self.preloaded.is_none() && (is_right || self.has_given_up)
    }

    /// Whether the model may be shown. One whose pictures keep coming is never settled.
    pub fn is_fit_to_show(&self) -> bool {
        self.is_settled() || self.has_failed || self.has_been_on && self.is_wanted_on()
    }

    /// To be called once a frame until it is settled. Gives the number of calls made.
    pub fn advance(&mut self, model: &dyn ModelNode, now: Micros) -> u64 {
        if !self.collect_answers(now) || self.is_settled() {
            return 0;
        }
        let Some(step) = self.next_step() else {
            return 0;
        };
        let count = step.call_count() + if self.parts.is_none() { 2 } else { 0 };
        let bound = self.parts.clone();
        let bound = bound.ok_or_else(|| [FILTER_NAME, PRELOAD_NAME].map(|name| model.bind(name)));
        self.calls = Some(Task::start(now, LOAD_TIMEOUT, async move {
            let parts = match bound {
                Ok(parts) => parts,
                Err([filter, preload]) => Rc::new(Parts {
                    filter: filter.await?,
                    preload: preload.await?,
                }),
            };
            step.run(&parts).await.map(|()| parts)
        }));
        count
    }

    /// False while calls are under way.
    fn collect_answers(&mut self, now: Micros) -> bool {
        match self.calls.as_mut().map(|calls| calls.outcome(now)) {
            None => {}
            Some(None) => return false,
            Some(Some(Ok(parts))) => {
                self.parts = Some(parts);
                self.has_been_on |= self.applied.is_some();
            }
            Some(Some(Err(error))) => {
                if !self.has_failed {
                    tracing::warn!("the light on a model cannot be changed: {error}");
                }
                (self.applied, self.preloaded) = (None, None);
                (self.has_failed, self.has_given_up) = (true, true);
            }
        }
        self.calls = None;
        true
    }

    fn next_step(&mut self) -> Option<Step> {
        let was_on = self.applied.is_some();
        let Some(wanted) = &self.wanted else {
            let may_be_on = was_on || self.has_failed;
            (self.applied, self.preloaded, self.has_failed) = (None, None, false);
            return may_be_on.then_some(Step {
                apply: None,
                switch: Some(false),
                preload: None,
            });
        };
        if let Some((_, frames)) = &mut self.preloaded {
            *frames += 1;
            if *frames < PRELOAD_FRAMES {
                return None;
            }
        }
        let apply = self.preloaded.take().map(|(picture, _)| picture);
        if apply.is_some() {
            (self.applied, self.has_failed) = (apply.clone(), false);
        }
        let preload = (self.applied != self.wanted).then(|| wanted.clone());
        self.preloaded = preload.clone().map(|picture| (picture, 0));
        Some(Step {
            switch: (apply.is_some() && !was_on).then_some(true),
            apply,
            preload,
        })
    }
}

impl Step {
    fn call_count(&self) -> u64 {
        2 * u64::from(self.apply.is_some())
            + self.switch.map_or(0, |on| 1 + u64::from(on))
            + u64::from(self.preload.is_some())
    }

    async fn run(self, Parts { filter, preload }: &Parts) -> Result<(), CallError> {
        if self.switch == Some(true) {
            let gain = Vec3::splat(FILTER_GAIN).extend(1.0);
            filter.set(&[Parameter::Color(gain)]).await?;
        }
        if let Some(path) = self.apply.as_ref().map(CachedFile::path) {
            let halves = [Parameter::Diffuse(path), Parameter::Emission(path)];
            filter.set(&halves).await?;
        }
        if let Some(on) = self.switch {
            // Only the exact identity leaves the filter at the very depth of what it covers.
            let placement = if on { Affine3A::IDENTITY } else { HIDDEN };
            filter.place(placement).await?;
        }
        if let Some(picture) = &self.preload {
            preload.set(&[Parameter::Diffuse(picture.path())]).await?;
        }
        Ok(())
    }
}
