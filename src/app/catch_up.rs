//! Waits until everything that has been received so far is on show. Later changes do not prolong the wait.

use std::time::Duration;

use crate::base::clock::{Micros, SECOND};

/// A world that never stops changing may never leave the scene with nothing waiting.
const QUEUE_TIMEOUT: Micros = 30 * SECOND;

/// How far a world has got.
#[derive(Clone, Copy, Default)]
pub struct LoadProgress {
    pub has_all_entities: bool,
    pub have_scripts_started: bool,
    pub are_pages_loading: bool,
    /// Since when joints or a zone's shape have waited for a model.
    pub models_since: Option<Micros>,
    pub has_changes_waiting: bool,
    /// The time of the oldest change that is not on show yet.
    pub backlog_since: Option<Micros>,
}

/// Each step holds the time at which it began.
#[derive(Clone, Copy)]
pub enum CatchUp {
    Entities,
    Scripts,
    Models(Micros),
    Changes(Micros),
    Bakes(Micros),
}

impl CatchUp {
    pub fn of_load() -> Self {
        Self::Entities
    }

    /// For a world that has loaded before.
    pub fn of_changes(now: Micros) -> Self {
        Self::Models(now)
    }

    /// True when the wait is over.
    pub fn poll(&mut self, progress: LoadProgress, now: Micros) -> bool {
        let is_later = |since: Option<Micros>, began| since.is_none_or(|since| since > began);
        loop {
            *self = match *self {
                Self::Entities if progress.has_all_entities => Self::Scripts,
                Self::Scripts if progress.have_scripts_started => Self::Models(now),
                Self::Models(began)
                    if is_later(progress.models_since, began) && !progress.are_pages_loading =>
                {
                    Self::Changes(now)
                }
                Self::Changes(began)
                    if !progress.has_changes_waiting || now >= began + QUEUE_TIMEOUT =>
                {
                    Self::Bakes(now)
                }
                Self::Bakes(began) => return is_later(progress.backlog_since, began),
                _ => return false,
            };
        }
    }
}

/// How long a visit lasts after loading: for ever, or for `--after` and then until that moment is on show.
pub struct Stay {
    length: Option<Micros>,
    began: Option<Micros>,
    ending: Option<CatchUp>,
}

impl Stay {
    pub fn new(length: Option<Duration>) -> Self {
        Self {
            length: length.map(|length| length.as_micros() as Micros),
            began: None,
            ending: None,
        }
    }

    /// The stay begins with the first call.
    pub fn is_over(&mut self, progress: impl FnOnce() -> LoadProgress, now: Micros) -> bool {
        let began = *self.began.get_or_insert(now);
        self.length.is_some_and(|length| now >= began + length)
            && self
                .ending
                .get_or_insert(CatchUp::of_changes(now))
                .poll(progress(), now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_waits_for_each_step_in_turn_and_not_for_changes_that_came_later() {
        let loaded = LoadProgress {
            has_all_entities: true,
            have_scripts_started: true,
            ..LoadProgress::default()
        };
        let mut catch_up = CatchUp::of_load();
        let frames = [
            LoadProgress::default(),
            LoadProgress {
                have_scripts_started: false,
                ..loaded
            },
            LoadProgress {
                models_since: Some(1),
                ..loaded
            },
            LoadProgress {
                has_changes_waiting: true,
                ..loaded
            },
            LoadProgress {
                backlog_since: Some(4),
                ..loaded
            },
            LoadProgress {
                backlog_since: Some(5),
                has_changes_waiting: true,
                models_since: Some(5),
                ..loaded
            },
        ];
        let done = Vec::from_iter(
            (0..)
                .zip(frames)
                .map(|(now, progress)| catch_up.poll(progress, now)),
        );
        assert_eq!(done, [false, false, false, false, false, true]);
    }

    #[test]
    fn a_stay_ends_once_its_last_moment_is_on_show_and_never_without_a_length() {
        let behind = |since| {
            move || LoadProgress {
                backlog_since: Some(since * SECOND),
                ..LoadProgress::default()
            }
        };
        let mut stay = Stay::new(Some(Duration::from_secs(2)));
        let ends = [(10, 99), (11, 99), (12, 11), (13, 12), (14, 13)]
            .map(|(now, since)| stay.is_over(behind(since), now * SECOND));
        assert_eq!(ends, [false, false, false, false, true]);
        assert!(!Stay::new(None).is_over(LoadProgress::default, Micros::MAX));
    }
}
