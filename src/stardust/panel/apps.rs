//! What scripts put on the panel: their buttons and their questions.

use super::{
    AppRow, Panel, PanelQuestion, PanelRequest, Press, TextField,
    cells::{Cell, TEXT_SIZE},
    layout::{PageRows, Row},
};
use crate::stardust::sheet::{ACCENT, Caption, INK, PLATE, SELECTED};

fn button(app: &AppRow) -> Cell {
    let press = match app.closes_panel {
        true => Press::AskAndClose(PanelRequest::PressApp(app.id)),
        false => PanelRequest::PressApp(app.id).into(),
    };
    Cell::button(None, &app.text, press).on(if app.is_active { SELECTED } else { PLATE })
}

impl Panel {
    pub(super) fn has_apps(&self) -> bool {
        self.state.apps.iter().any(|apps| !apps.is_empty())
    }

    pub(super) fn apps(&self) -> PageRows {
        let mut list = Vec::new();
        for (heading, apps) in ["Your own", "From this place"]
            .into_iter()
            .zip(&self.state.apps)
        {
            list.extend(apps.first().map(|_| Row::note(heading)));
            list.extend(apps.chunks(2).map(|pair| Row::of(pair.iter().map(button))));
        }
        if list.is_empty() {
            list.push(Row::note("No script has a button now"));
        }
        PageRows::of(list)
    }

    /// The script's question, unless one about travel or the avatar is before it.
    pub(super) fn script_question(&self) -> Option<&PanelQuestion> {
        let state = &self.state;
        state
            .script_question
            .as_ref()
            .filter(|_| state.question.is_none() && state.avatar_offer.is_none())
    }

    pub(super) fn yes_or_no(
        &self,
        words: &str,
        [yes, no]: [&str; 2],
        answer: fn(bool) -> PanelRequest,
    ) -> PageRows {
        let yes = match self.state.withholds_yes {
            true => Cell::text(Caption::new("", TEXT_SIZE, INK)),
            false => Cell::button(None, yes, answer(true)),
        };
        PageRows::of(vec![
            Row::paragraph(Caption::new(words, TEXT_SIZE, INK), 8),
            Row::of([yes, Cell::button(None, no, answer(false)).on(ACCENT)]),
        ])
    }

    pub(super) fn question_rows(&self, question: &PanelQuestion) -> PageRows {
        if question.text.is_none() {
            let answer = |is_yes: bool| PanelRequest::AnswerScript(is_yes.then(String::new));
            return self.yes_or_no(&question.words, question.choices, answer);
        }
        let [yes, no] = question.choices;
        let words = Row::paragraph(Caption::new(&question.words, TEXT_SIZE, INK), 6);
        let no = Cell::button(None, no, PanelRequest::AnswerScript(None));
        let [field, yes] = self.entry(TextField::Answer, "Your answer", yes);
        self.with_keyboard(PageRows {
            above: vec![words, Row::of([field, self.keyboard_button()])],
            ..PageRows::of(vec![Row::of([Cell { width: None, ..yes }, no])])
        })
    }

    /// Gives the keyboard to a question that has just come, or back to the page.
    pub(super) fn follow_question(&mut self) {
        let editor = &mut self.editors[TextField::Answer as usize];
        editor.take();
        editor.insert(
            self.state
                .script_question
                .iter()
                .find_map(|question| question.text.as_deref())
                .unwrap_or_default(),
        );
        editor.set_selected(true);
        self.focus = self.fields().first().copied().unwrap_or_default();
        self.keyboard = self.is_only_a_keyboard().then(Default::default);
    }
}
