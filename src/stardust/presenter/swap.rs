//! Swaps that wait: for their models to load, and for their textures and filters.

use std::{collections::HashMap, rc::Rc};

use super::{
    LOAD_TIMEOUT, Shown,
    filter::{Filter, Pictures},
    picture::{PictureFeed, RecentFiles},
    task::Task,
};
use crate::{
    base::clock::{Micros, SECOND},
    model::update::{Drawable, FILE_LOST, NodeKey, Swap},
    stardust::{CallError, Compositor, Loaded, loading::load_world_model},
};

pub const MAX_LOADS_IN_FLIGHT: usize = 6;

pub struct PendingSwap {
    pub changes: Vec<(NodeKey, Option<Drawable>, Load)>,
    /// For the new models that take pictures.
    pub feeds: HashMap<NodeKey, PictureFeed>,
    loaded_at: Option<Micros>,
}

pub enum Load {
    Queued,
    Running(Task<Loaded>),
    Loaded(Loaded, Filter),
    /// The node is being removed, or its file is on show already.
    Needless,
    /// The file is on show as this node, which the swap removes.
    TakenFrom(NodeKey),
    Failed(String),
}

impl PendingSwap {
    pub fn new(swap: Swap, shown: &HashMap<NodeKey, Shown>) -> Self {
        let mut removed = HashMap::<_, Vec<_>>::new();
        for (key, _) in swap.iter().filter(|(_, drawable)| drawable.is_none()) {
            if let Some(Shown {
                drawable,
                feed: None,
                ..
            }) = shown.get(key)
            {
                let alike = removed.entry(drawable.file.name()).or_default();
                alike.push((*key, &drawable.parts));
            }
        }
        let mut load_for = |key: NodeKey, Drawable { file, parts, .. }: &Drawable| {
            if shown.get(&key).is_some_and(|on| on.drawable.file == *file) {
                return Load::Needless;
            }
            let alike = removed.get_mut(file.name());
            let donor = alike.and_then(|alike| alike.pop_if(|(_, bound)| *bound == parts));
            donor.map_or(Load::Queued, |(donor, _)| Load::TakenFrom(donor))
        };
        let changes = swap.into_iter().map(|(key, drawable)| {
            let load = drawable.as_ref().map(|drawable| load_for(key, drawable));
            (key, drawable, load.unwrap_or(Load::Needless))
        });
        let changes = Vec::from_iter(changes);
        let with_pictures = changes.iter().filter(|(_, drawable, load)| {
            matches!(load, Load::Queued)
                && drawable
                    .as_ref()
                    .is_some_and(|drawable| drawable.takes_pictures)
        });
        Self {
            feeds: with_pictures
                .map(|(key, ..)| (*key, PictureFeed::default()))
                .collect(),
            changes,
            loaded_at: None,
        }
    }

    /// `running` counts the loads in flight, over all swaps. Gives the number of calls made.
    pub fn run_loads(
        &mut self,
        compositor: &Rc<dyn Compositor>,
        running: &mut usize,
        now: Micros,
    ) -> u64 {
        let mut calls = 0;
        for (_, drawable, load) in &mut self.changes {
            if let Load::Running(task) = load
                && let Some(outcome) = task.outcome(now)
            {
                *load = match outcome {
                    Ok(loaded) => Load::Loaded(loaded, Filter::default()),
                    Err(CallError::Busy) => Load::Queued,
                    Err(CallError::Late(_)) => Load::Failed(format!(
                        "the compositor did not load it within {} s",
                        LOAD_TIMEOUT / SECOND
                    )),
                    Err(error) => Load::Failed(error.to_string()),
                };
            }
            if let (Load::Queued, Some(drawable), ..MAX_LOADS_IN_FLIGHT) =
                (&*load, drawable, *running)
            {
                if drawable.has_lost_a_file() {
                    *load = Load::Failed(FILE_LOST.into());
                    continue;
                }
                let loading = load_world_model(compositor.clone(), drawable.clone());
                *load = Load::Running(Task::start(now, LOAD_TIMEOUT, loading));
                calls += 1;
            }
            *running += usize::from(matches!(load, Load::Running(..)));
        }
        calls
    }

    /// Gives the hidden models their pictures, and gives the number of calls made.
    pub fn run_filters(&mut self, pictures: &Pictures, now: Micros) -> u64 {
        let mut calls = 0;
        for (key, drawable, load) in &mut self.changes {
            if let Load::Loaded(loaded, filter) = load
                && let Some(tag) = drawable.as_ref().and_then(|drawable| drawable.filter)
                && let Some(picture) = pictures.get(*key, tag)
            {
                filter.want(picture);
                calls += filter.advance(&*loaded.model, now);
            }
        }
        calls
    }

    /// The same for those that show a page or a canvas.
    pub fn run_feeds(&mut self, recent: &mut RecentFiles, now: Micros) -> u64 {
        let calls = self.changes.iter().filter_map(|(key, _, load)| match load {
            Load::Loaded(loaded, _) => Some(self.feeds.get_mut(key)?.advance(
                &*loaded.model,
                recent,
                now,
            )),
            _ => None,
        });
        calls.sum()
    }

    fn are_feeds_fit_to_show(&self) -> bool {
        self.changes.iter().all(|(key, _, load)| {
            matches!(load, Load::Failed(_))
                || self.feeds.get(key).is_none_or(PictureFeed::is_fit_to_show)
        })
    }

    pub fn are_filters_settled(&self) -> bool {
        self.changes.iter().all(|(.., load)| match load {
            Load::Loaded(_, filter) => filter.is_settled(),
            _ => true,
        })
    }

    fn are_filters_fit_to_show(&self, pictures: &Pictures) -> bool {
        self.changes.iter().all(|(key, drawable, load)| {
            let tag = drawable.as_ref().and_then(|drawable| drawable.filter);
            match (tag, load) {
                (None, _) | (_, Load::Failed(_)) => true,
                (Some(tag), _) if pictures.get(*key, tag).is_none() => false,
                (_, Load::Loaded(_, filter)) => filter.is_fit_to_show(),
                _ => true,
            }
        })
    }

    pub fn is_ready(
        &mut self,
        shown: &HashMap<NodeKey, Shown>,
        pictures: &Pictures,
        texture_grace: Micros,
        now: Micros,
    ) -> bool {
        let is_loading =
            |(.., load): &(_, _, Load)| matches!(load, Load::Queued | Load::Running(_));
        if self.changes.iter().any(is_loading) {
            return false;
        }
        let loaded_at = *self.loaded_at.get_or_insert(now);
        // A model in the wrong light is better than none.
        if now <= loaded_at + LOAD_TIMEOUT
            && !(self.are_filters_fit_to_show(pictures) && self.are_feeds_fit_to_show())
        {
            return false;
        }
        let is_loaded = |texture| {
            let mut drawables = shown.values().map(|shown| &shown.drawable);
            drawables.any(|drawable| drawable.textures.contains(texture))
        };
        let replaces = self.changes.iter().any(|(key, ..)| shown.contains_key(key));
        let mut textures = self
            .changes
            .iter()
            .flat_map(|(_, drawable, _)| drawable)
            .flat_map(|drawable| &drawable.textures);
        now >= loaded_at + texture_grace || !replaces || textures.all(is_loaded)
    }
}
