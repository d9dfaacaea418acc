//! Which bakes outlast the visit, and the return to a world that has one.
//!
//! Every file starts short-lived. Those on show are kept when the world has settled after a change that is likely to come
//! again, such as arriving, walking on or crossing into a zone, and on leaving. So flicker and motion fill no cache.

use super::{
    FrameContext, Scene,
    track::{
        chunks::Downloads,
        last_bake::{BakePlan, Keeping},
    },
};
use crate::{
    base::clock::{Micros, SECOND},
    model::update::{NodeKey, Update},
};

/// While assets keep coming, the files are kept no more often than this.
const INTERVAL: Micros = 10 * SECOND;

pub struct KeepSchedule {
    address: String,
    /// The time of the change that the files on show must catch up with.
    due_since: Option<Micros>,
    /// When the files were last kept, and how many assets had finished by then.
    last: Option<(Micros, usize)>,
}

impl KeepSchedule {
    pub fn new(address: String) -> Self {
        Self {
            address,
            due_since: None,
            last: None,
        }
    }

    pub fn note_lasting_change(&mut self, now: Micros) {
        self.due_since.get_or_insert(now);
    }
}

impl Scene {
    /// The files on show, if it is time to keep them.
    pub fn due_keeping(&mut self, now: Micros) -> Option<Keeping> {
        let (finished, _) = self.assets.progress();
        if self
            .keeping
            .last
            .is_some_and(|(at, before)| before != finished && now >= at + INTERVAL)
        {
            self.keeping.note_lasting_change(now);
        }
        let due = self.keeping.due_since?;
        if !self.has_shadows() {
            self.keeping.due_since = Some(now);
            return None;
        }
        if self
            .backlog(Downloads::Ignored)
            .is_some_and(|since| since <= due)
        {
            return None;
        }
        // People and movers are seldom seen twice in one place, but what turns or pulses on arrival will be.
        let keeping = self.files_to_keep(self.keeping.last.is_none());
        (self.keeping.due_since, self.keeping.last) = (None, Some((now, finished)));
        Some(keeping)
    }

    /// The files on show, if they have their shadows.
    pub fn last_keeping(&self) -> Option<Keeping> {
        let has_shadows = self.keeping.last.is_some() && self.preview.is_none();
        has_shadows.then(|| self.files_to_keep(false))
    }

    fn files_to_keep(&self, with_entities: bool) -> Keeping {
        let files = self
            .queue
            .complete_files()
            .filter(|(key, _)| with_entities || !matches!(key, NodeKey::Entity(_)));
        // The next visit starts at full size.
        let is_whole = self.settings.write_files && self.placer.instances().size_limit().is_none();
        Keeping {
            cache: self.assets.cache.clone(),
            files: files
                .map(|(key, drawn)| (key, drawn.clone(), self.filters.picture(key).cloned()))
                .collect(),
            is_glossy: self.display.has_sky_light,
            whole: is_whole.then(|| {
                (
                    self.keeping.address.clone(),
                    BakePlan {
                        detail: self.detail.plan(),
                        regions: self.queue.regions().clone(),
                    },
                )
            }),
        }
    }

    pub(super) fn follow_preview(&mut self, frame: FrameContext, updates: &mut Vec<Update>) {
        if self.preview.is_none() {
            return;
        }
        let (finished, begun) = self.assets.progress();
        let has_all = self.has_shadows() && (finished == begun || !self.settings.is_watched);
        let is_ready = has_all || self.placer.instances().size_limit().is_some();
        let backlog = self.queue.backlog_since(Downloads::Ignored);
        let Some(preview) = &mut self.preview else {
            return;
        };
        updates.extend(preview.update(frame.now));
        if preview.release(is_ready, frame.now) {
            // The load is not over until these files are on show.
            self.queue
                .stop_holding_back(preview.is_shown(), frame.eye, 0);
        } else if !preview.is_holding() && (backlog.is_none() || !preview.is_shown()) {
            updates.push(Update::Swap(preview.take_removal()));
            self.preview = None;
        }
    }
}
