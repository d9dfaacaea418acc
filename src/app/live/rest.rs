//! Says which frames may leave out every stage but input.

use crate::{
    app::active_world::ActiveWorld,
    base::clock::{MILLISECOND, Micros},
};

/// Most of what follows from a change, such as a ray's answer or a script's turn, has come by then.
const QUIET_TIME: Micros = 500 * MILLISECOND;

#[derive(Default)]
pub struct Rest {
    now: Micros,
    begins: Micros,
    is_round_due: bool,
}

impl Rest {
    /// With `is_round_due` every stage runs even at rest, which is how the world's own changes are noticed.
    pub fn begin_frame(&mut self, is_round_due: bool, now: Micros) {
        (self.is_round_due, self.now) = (is_round_due, now);
    }

    /// News ends the rest at once, for the stages that are left of this frame too.
    pub fn note(&mut self, has_news: bool) {
        if has_news {
            self.begins = self.now + QUIET_TIME;
        }
    }

    pub fn skips_stages(&self) -> bool {
        !self.is_round_due && self.now >= self.begins
    }
}

/// Whether anything waits to be published or extracted.
pub fn has_news(world: &ActiveWorld) -> bool {
    world.replica().has_news() || world.scripting().has_news() || world.pages.has_news()
}

/// Whether a change is still on its way to the compositor.
pub fn has_backlog(world: &ActiveWorld) -> bool {
    world.scene().has_changes_waiting() || world.scene().backlog_since().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn news_runs_every_stage_from_its_own_frame_on_and_a_round_does_so_only_once() {
        let mut rest = Rest::default();
        let frames = [
            (1, false, false),
            (2, true, false),
            (3, false, false),
            (4, false, true),
            (3 + QUIET_TIME, false, false),
            (4 + QUIET_TIME, false, false),
        ];
        let skipped = frames.map(|(now, is_round_due, has_news)| {
            rest.begin_frame(is_round_due, now);
            rest.note(has_news);
            rest.skips_stages()
        });
        assert_eq!(skipped, [true, false, true, false, false, true]);
    }
}
