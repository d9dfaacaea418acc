//! A keyboard on the panel, for those who have only hands or controllers.

use lucide_icons::Icon;

use super::{
    Panel, Press,
    cells::Cell,
    layout::{PageRows, Row},
};
use crate::stardust::{
    keys::Key,
    sheet::{ACCENT, PLATE, SELECTED},
};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum KeyboardLevel {
    #[default]
    Letters,
    /// For one key.
    Capitals,
    Symbols,
}

const LETTERS: [&str; 3] = ["qwertyuiop", "asdfghjkl/", "zxcvbnm."];
const SYMBOLS: [&str; 3] = ["1234567890", "@:-_,?!'=/", "#&%+()~."];
const RARE_SYMBOLS: &str = "$*;\"<>[]{}\\|^`";

impl Panel {
    /// The button that brings the keyboard out, for those who do not get it by pressing a field.
    pub(super) fn keyboard_button(&self) -> Cell {
        let level = self.keyboard.xor(Some(KeyboardLevel::Letters));
        Cell::icon(Icon::Keyboard, "Keyboard", Press::Keyboard(level)).on(if level.is_none() {
            SELECTED
        } else {
            PLATE
        })
    }

    pub(super) fn with_keyboard(&self, mut rows: PageRows) -> PageRows {
        let Some(level) = self.keyboard else {
            return rows;
        };
        // Only the field that is being typed into is sure of its room.
        if rows.above.len() > 2 {
            rows.above.retain(|row| {
                row.cells
                    .iter()
                    .any(|cell| cell.press == Some(Press::Focus(self.focus)))
            });
        }
        let is_symbols = level == KeyboardLevel::Symbols;
        let key = |character: char| {
            let character = if level == KeyboardLevel::Capitals {
                character.to_ascii_uppercase()
            } else {
                character
            };
            Cell::button(
                None,
                &character.to_string(),
                Press::Key(Key::Character(character)),
            )
        };
        let toggle = |other| {
            Press::Keyboard(Some(if level == other {
                KeyboardLevel::Letters
            } else {
                other
            }))
        };
        let [top, middle, mut bottom] =
            if is_symbols { SYMBOLS } else { LETTERS }.map(|keys| Row::of(keys.chars().map(key)));
        let shift = Cell::icon(Icon::ArrowBigUp, "Shift", toggle(KeyboardLevel::Capitals));
        bottom.cells.insert(
            0,
            shift.on(if level == KeyboardLevel::Capitals {
                SELECTED
            } else {
                PLATE
            }),
        );
        bottom.cells.push(Cell::icon(
            Icon::Delete,
            "Backspace",
            Press::Key(Key::Backspace),
        ));
        let last = Row::of([
            Cell::button(
                None,
                if is_symbols { "abc" } else { "123" },
                toggle(KeyboardLevel::Symbols),
            )
            .wide(60.0),
            Cell::icon(Icon::ClipboardPaste, "Paste", Press::Key(Key::Paste)),
            Cell::button(None, "Space", Press::Key(Key::Character(' '))),
            Cell::icon(Icon::ChevronLeft, "Left", Press::Key(Key::Left)),
            Cell::icon(Icon::ChevronRight, "Right", Press::Key(Key::Right)),
            Cell::icon(
                Icon::KeyboardOff,
                "Hide the keyboard",
                Press::Keyboard(None),
            ),
            Cell::icon(Icon::CornerDownLeft, "Enter", Press::Key(Key::Enter))
                .wide(60.0)
                .on(ACCENT),
        ]);
        rows.below
            .extend(is_symbols.then(|| Row::of(RARE_SYMBOLS.chars().map(key)).high(36.0)));
        rows.below.extend([top, middle, bottom, last]);
        rows
    }
}
