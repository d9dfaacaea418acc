//! Gives a model its changing picture.
//!
//! A part is not drawn while its picture loads, so each picture goes to a part that shows nothing first. A model has
//! several of those. While all are taken, or the compositor has not answered, only the latest picture waits.

use std::{collections::VecDeque, rc::Rc};

use futures_util::future::try_join_all;

use super::{LOAD_TIMEOUT, filter::PRELOAD_FRAMES, task::Task};
use crate::{
    base::clock::{MILLISECOND, Micros, SECOND},
    model::picture::{LivePicture, PICTURE_NAME, PRELOAD_NAMES},
    stardust::{CallError, MaterialPart, ModelNode, Parameter},
};

/// A compositor decodes on other threads while its frames go on, so a large picture is given time as well as frames.
const PIXELS_A_MILLISECOND: u64 = 25_000;
/// A compositor reads a file some time after it has answered the call that names it.
const FILE_KEPT_FOR: Micros = SECOND;

/// The files that the compositor may still be reading, each with the time at which it was last needed.
#[derive(Default)]
pub struct RecentFiles(VecDeque<(Micros, LivePicture)>);

impl RecentFiles {
    pub fn release_old(&mut self, now: Micros) {
        while self
            .0
            .front()
            .is_some_and(|(at, _)| now >= at + FILE_KEPT_FOR)
        {
            self.0.pop_front();
        }
    }
}

/// The pictures of one model.
#[derive(Default)]
pub struct PictureFeed {
    parts: Option<Rc<Parts>>,
    calls: Option<(Task<Rc<Parts>>, Step)>,
    latest: Option<LivePicture>,
    /// The latest picture has not been given to any part.
    is_waiting: bool,
    /// Oldest first.
    loading: VecDeque<Preload>,
    /// The preloading parts that keep an earlier picture in the compositor's memory.
    are_stale: [bool; PRELOAD_NAMES.len()],
    /// How many pictures the visible part has had.
    swaps: u64,
    has_failed: bool,
}

struct Parts {
    visible: Box<dyn MaterialPart>,
    preloads: Vec<Box<dyn MaterialPart>>,
}

struct Preload {
    slot: usize,
    picture: LivePicture,
    frames_left: u32,
    loaded_at: Micros,
}

/// The calls of one frame.
#[derive(Clone, Default)]
struct Step {
    show: Option<LivePicture>,
    preload: Option<(usize, LivePicture)>,
    /// Parts that get the picture on show, so that the compositor can free theirs.
    overwrite: Vec<(usize, LivePicture)>,
}

impl PictureFeed {
    pub fn want(&mut self, picture: &LivePicture) {
        if self.latest.as_ref() != Some(picture) {
            (self.latest, self.is_waiting) = (Some(picture.clone()), true);
        }
    }

    pub fn swaps(&self) -> u64 {
        self.swaps
    }

    /// Whether nothing is left to do.
    pub fn is_settled(&self) -> bool {
        self.calls.is_none()
            && !self.is_waiting
            && self.loading.is_empty()
            && !self.are_stale.contains(&true)
    }

    /// Whether the model may be shown. One whose pictures keep coming is never settled.
    pub fn is_fit_to_show(&self) -> bool {
        self.swaps > 0 || self.has_failed || self.is_settled()
    }

    /// To be called once a frame until it is settled. Gives the number of calls made.
    pub fn advance(&mut self, model: &dyn ModelNode, recent: &mut RecentFiles, now: Micros) -> u64 {
        let has_answers = self.collect_answers(recent, now);
        for preload in &mut self.loading {
            preload.frames_left = preload.frames_left.saturating_sub(1);
        }
        if !has_answers {
            return 0;
        }
        let step = self.next_step(now);
        let mut count = step.pictures().count();
        if count == 0 {
            return 0;
        }
        let bound = self.parts.clone().ok_or_else(|| {
            count += 1 + PRELOAD_NAMES.len();
            (
                model.bind(PICTURE_NAME),
                PRELOAD_NAMES.map(|name| model.bind(name)),
            )
        });
        let calls = step.clone();
        let task = Task::start(now, LOAD_TIMEOUT, async move {
            let parts = match bound {
                Ok(parts) => parts,
                Err((visible, preloads)) => Rc::new(Parts {
                    visible: visible.await?,
                    preloads: try_join_all(preloads).await?,
                }),
            };
            calls.run(&parts).await.map(|()| parts)
        });
        self.calls = Some((task, step));
        count as u64
    }

    /// False while calls are under way.
    fn collect_answers(&mut self, recent: &mut RecentFiles, now: Micros) -> bool {
        let Some((mut task, step)) = self.calls.take() else {
            return true;
        };
        let Some(outcome) = task.outcome(now) else {
            self.calls = Some((task, step));
            return false;
        };
        recent
            .0
            .extend(step.pictures().map(|picture| (now, picture.clone())));
        match outcome {
            Ok(parts) => {
                self.parts = Some(parts);
                self.swaps += u64::from(step.show.is_some());
                self.loading
                    .extend(step.preload.map(|(slot, picture)| Preload {
                        slot,
                        frames_left: PRELOAD_FRAMES,
                        loaded_at: now + picture.pixel_count() / PIXELS_A_MILLISECOND * MILLISECOND,
                        picture,
                    }));
            }
            Err(error) if !std::mem::replace(&mut self.has_failed, true) => {
                tracing::warn!("the picture of a page or a canvas cannot be changed: {error}");
            }
            Err(_) => {}
        }
        true
    }

    fn next_step(&mut self, now: Micros) -> Step {
        let mut step = Step::default();
        let has_loaded = |preload: &Preload| preload.frames_left == 0 && now >= preload.loaded_at;
        if let Some(newest) = self.loading.iter().rposition(has_loaded) {
            for preload in self.loading.drain(..=newest) {
                self.are_stale[preload.slot] = true;
                step.show = Some(preload.picture);
            }
        }
        let mut slots = 0..PRELOAD_NAMES.len();
        let is_free = |slot: &usize| self.loading.iter().all(|preload| preload.slot != *slot);
        let Some(latest) = &self.latest else {
            return step;
        };
        if self.is_waiting {
            if let Some(slot) = slots.find(is_free) {
                (self.is_waiting, self.are_stale[slot]) = (false, false);
                step.preload = Some((slot, latest.clone()));
            }
        } else if self.loading.is_empty() {
            let are_stale = std::mem::take(&mut self.are_stale);
            // One part with one old picture is no waste, and is all that a slow page uses.
            let stale = slots.skip(1).filter(|slot| are_stale[*slot]);
            step.overwrite
                .extend(stale.map(|slot| (slot, latest.clone())));
        }
        step
    }
}

impl Step {
    fn hidden(&self) -> impl Iterator<Item = &(usize, LivePicture)> {
        self.preload.iter().chain(&self.overwrite)
    }

    fn pictures(&self) -> impl Iterator<Item = &LivePicture> {
        self.show
            .iter()
            .chain(self.hidden().map(|(_, picture)| picture))
    }

    async fn run(self, Parts { visible, preloads }: &Parts) -> Result<(), CallError> {
        // First, since the part that it loaded in may get the next picture.
        if let Some(picture) = &self.show {
            visible.set(&[Parameter::Diffuse(picture.path())]).await?;
        }
        for (slot, picture) in self.hidden() {
            preloads[*slot]
                .set(&[Parameter::Diffuse(picture.path())])
                .await?;
        }
        visible.delivery().await
    }
}
