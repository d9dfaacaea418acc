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

    pub(super) fn question_rows(&self, question: &PanelQuestion) -> PageRows {
        let [yes, no] = question.choices;
        let words = Row::paragraph(Caption::new(&question.words, TEXT_SIZE, INK), 6);
        let no = Cell::button(None, no, PanelRequest::AnswerScript(None));
        if question.text.is_none() {
            let yes = Cell::button(None, yes, PanelRequest::AnswerScript(Some(String::new())));
            return PageRows::of(vec![words, Row::of([yes, no.on(ACCENT)])]);
        }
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
