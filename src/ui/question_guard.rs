//! Keeps a world's question from taking a click or keys that were meant for something else.

use crate::{
    base::clock::{MILLISECOND, Micros, SECOND},
    stardust::panel::{PanelQuestion, PanelState, TypingState},
};

/// A question's yes appears this long after the question.
const READING_TIME: Micros = 700 * MILLISECOND;
/// A script's question waits this long after the user's last key.
const TYPING_PAUSE: Micros = 2 * SECOND;

#[derive(Default)]
pub struct QuestionGuard {
    shown: (Option<String>, Option<String>, Option<PanelQuestion>),
    readable_at: Micros,
    keys_typed: u64,
    quiet_at: Micros,
}

impl QuestionGuard {
    pub fn apply(&mut self, state: &mut PanelState, typing: TypingState, now: Micros) {
        if std::mem::replace(&mut self.keys_typed, typing.keys_typed) != typing.keys_typed {
            self.quiet_at = now + TYPING_PAUSE;
        }
        if (typing.is_logging_in || now < self.quiet_at) && state.script_question != self.shown.2 {
            state.script_question = None;
        }
        let shown = (
            state.question.clone(),
            state.avatar_offer.clone(),
            state.script_question.clone(),
        );
        if shown != self.shown {
            (self.shown, self.readable_at) = (shown, now + READING_TIME);
        }
        state.withholds_yes = now < self.readable_at;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_waits_for_typing_to_end_and_its_yes_for_each_change_to_be_read() {
        let mut guard = QuestionGuard::default();
        let mut at = |seconds: u64, keys_typed, is_logging_in, place: Option<&str>| {
            let question = PanelQuestion {
                words: "Name?".into(),
                choices: ["Yes", "No"],
                text: None,
            };
            let mut state = PanelState {
                script_question: Some(question),
                question: place.map(String::from),
                ..PanelState::default()
            };
            guard.apply(
                &mut state,
                TypingState {
                    keys_typed,
                    is_logging_in,
                },
                seconds * SECOND,
            );
            state.script_question.map(|_| state.withholds_yes)
        };
        assert_eq!(
            [
                at(1, 1, false, None),
                at(2, 1, false, None),
                at(9, 1, true, None)
            ],
            [None; 3]
        );
        assert_eq!(
            [
                at(10, 1, false, None),
                at(11, 2, false, None),
                at(12, 2, false, Some("there"))
            ],
            [true, false, true].map(Some)
        );
    }
}
