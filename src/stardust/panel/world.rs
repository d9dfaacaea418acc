//! The pages about this world and this visit.

use lucide_icons::Icon;

use super::{
    Page, Panel, PanelRequest, Press, TextField,
    cells::{Cell, SMALL_SIZE},
    layout::{PageRows, Row},
};
use crate::stardust::sheet::{ACCENT, ALERT, Caption, INK, NOTE};

impl Panel {
    pub(super) fn world(&self) -> PageRows {
        let state = &self.state;
        let (icon, size) = if state.is_tabletop {
            (Icon::Maximize, "Life size")
        } else {
            (Icon::Minimize, "Tabletop")
        };
        let mut list = vec![
            Row::of([
                Cell::tab(Icon::RotateCcw, "Turn left", PanelRequest::Turn(-1.0)),
                Cell::tab(Icon::Flag, "Respawn", PanelRequest::Respawn),
                Cell::tab(icon, size, PanelRequest::Tabletop),
                Cell::tab(Icon::RotateCw, "Turn right", PanelRequest::Turn(1.0)),
            ])
            .high(72.0),
            Row::of([Cell::switch(
                "Scripts here",
                state.runs_scripts,
                PanelRequest::Scripts,
            )]),
            Row::of([Cell::switch(
                "Web pages here",
                state.shows_pages,
                PanelRequest::WebPages,
            )]),
        ];
        list.extend(state.failures.first().map(|_| {
            let words = format!("What failed to load ({})", state.failures.len());
            Row::of([
                Cell::button(Icon::TriangleAlert, &words, Press::Show(Page::Failures)).on(NOTE),
            ])
        }));
        let account = match &state.account {
            Some(name) => Cell::button(
                Icon::LogOut,
                &format!("Log out {name}"),
                PanelRequest::LogOut,
            ),
            None => Cell::button(Icon::LogIn, "Account", Press::Show(Page::Account)),
        };
        let below = vec![
            Row::of([
                account,
                Cell::button(Icon::Eraser, "Clear cache", PanelRequest::ClearCache),
            ]),
            Row::of([Cell::button(Icon::Power, "Leave Planetfall", PanelRequest::Leave).on(ALERT)]),
        ];
        PageRows {
            above: Vec::new(),
            list,
            below,
        }
    }

    pub(super) fn failures(&self) -> PageRows {
        let failures = self.state.failures.iter();
        let list = Vec::from_iter(
            failures.map(|failure| Row::paragraph(Caption::new(failure, SMALL_SIZE, INK), 4)),
        );
        let above = vec![match list.is_empty() {
            true => Row::note("Nothing has failed"),
            false => Row::of([
                Cell::button(Icon::RefreshCw, "Try again", PanelRequest::TryAgain).on(ACCENT),
            ]),
        }];
        PageRows {
            above,
            list,
            below: Vec::new(),
        }
    }

    pub(super) fn account(&self) -> PageRows {
        let above = match &self.state.account {
            Some(name) => vec![Row::note(&format!("You are logged in as {name}."))],
            None => vec![
                Row::of([
                    self.field(TextField::Name, "User name"),
                    self.keyboard_button(),
                ]),
                Row::of(self.entry(TextField::Password, "Password", "Log in")),
            ],
        };
        PageRows {
            above,
            ..PageRows::of(vec![Row::note("Most places need no account.")])
        }
    }
}
