//! Short texts for the user: the one that stays on the panel, and the one that floats ahead while that is closed.

use glam::{Affine3A, Vec3};

use super::advice::for_the_panel;
use crate::{
    base::{
        clock::{Micros, SECOND},
        text::printable,
    },
    stardust::{Label, tracking::Tracking},
};

/// From the head: a little below the eyes, beside the panel's bar, and nearer than an app's page, which would hide it.
const LABEL_OFFSET: Vec3 = Vec3::new(0.125, -0.1, -0.6);
/// That far off, it looks as large as the panel's text.
const LABEL_SCALE: f32 = 0.95;
const ANNOUNCEMENT_TIME: Micros = 4 * SECOND;

#[derive(Default)]
pub struct Notices {
    /// The last error, or the outcome of the last request.
    notice: String,
    is_script_failure: bool,
    /// The text that floats, and until when.
    announcement: Option<(String, Micros)>,
    label: Option<Label>,
}

impl Notices {
    pub fn notice(&self) -> &str {
        &self.notice
    }

    pub fn set_notice(&mut self, notice: String) {
        (self.notice, self.is_script_failure) = (notice, false);
    }

    pub fn announce(&mut self, text: String, now: Micros) {
        self.announcement = Some((text, now + ANNOUNCEMENT_TIME));
    }

    /// On the panel, or floating if that is closed.
    pub fn tell(&mut self, text: &str, now: Micros) {
        self.set_notice(printable(text));
        self.announce(self.notice.clone(), now);
    }

    pub fn show_error(&mut self, error: &str, now: Micros) {
        self.tell(&for_the_panel(error), now);
    }

    pub fn show_script_failure(&mut self, error: &str, now: Micros) {
        self.show_error(error, now);
        self.is_script_failure = true;
    }

    /// Clears what was said on the way. A script's failure stays, since apps start while the world loads.
    pub fn note_arrival(&mut self) {
        if !self.is_script_failure {
            self.notice.clear();
        }
    }

    /// The label stays where it first appeared, for as long as there is something to say.
    pub(super) fn update(
        &mut self,
        activity: Option<String>,
        is_panel_open: bool,
        tracking: Tracking,
        now: Micros,
    ) {
        self.announcement.take_if(|(_, until)| now >= *until);
        let text = activity.or_else(|| self.announcement.clone().map(|(text, _)| text));
        let ahead = tracking.feet
            * tracking.footing().to_affine()
            * Affine3A::from_translation(Vec3::Y * tracking.head.translation.y + LABEL_OFFSET)
            * Affine3A::from_scale(Vec3::splat(LABEL_SCALE));
        let placement = self.label.take().map_or(ahead, |label| label.placement);
        if let Some(text) = text
            && !is_panel_open
            && !text.trim().is_empty()
        {
            self.label = Some(Label {
                text: printable(&text),
                placement,
            });
        }
    }

    pub(super) fn label(&self) -> Option<&Label> {
        self.label.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_floats_in_one_place_for_a_while_as_plain_text_and_stays_on_the_panel() {
        let mut notices = Notices::default();
        notices.show_error("no\u{1b}[2J", 0);
        let labels = [0, ANNOUNCEMENT_TIME - 1, ANNOUNCEMENT_TIME].map(|now| {
            let head = Affine3A::from_translation(Vec3::X * now as f32);
            notices.update(None, false, Tracking::of_head(head), now);
            notices
                .label()
                .map(|label| (label.text.clone(), label.placement.translation.x))
        });
        let shown = Some(("no\u{fffd}[2J".to_owned(), LABEL_OFFSET.x));
        assert_eq!(labels, [shown.clone(), shown, None]);
        assert_eq!(notices.notice(), "no\u{fffd}[2J");
    }
}
