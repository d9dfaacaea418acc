//! The text of one field, and its cursor.

use unicode_segmentation::UnicodeSegmentation;

use crate::stardust::keys::Key;

pub const MAX_TYPED: usize = 1000;

#[derive(Default)]
pub struct TextEditor {
    text: String,
    /// A byte of the text.
    cursor: usize,
    /// All of the text is selected, so that typing replaces it.
    is_selected: bool,
}

impl TextEditor {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    pub fn is_selected(&self) -> bool {
        self.is_selected
    }

    pub fn set_selected(&mut self, is_selected: bool) {
        (self.is_selected, self.cursor) = (is_selected, self.text.len());
    }

    pub fn take(&mut self) -> String {
        std::mem::take(self).text
    }

    /// False, with nothing changed, if the text would be too long.
    pub fn insert(&mut self, text: &str) -> bool {
        let kept = if self.is_selected { 0 } else { self.text.len() };
        if kept + text.len() > MAX_TYPED {
            return false;
        }
        if self.is_selected {
            self.take();
        }
        self.text.insert_str(self.cursor, text);
        self.cursor += text.len();
        true
    }

    pub fn edit(&mut self, key: Key) {
        let (before, after) = self.text.split_at(self.cursor);
        let left = self.cursor - before.graphemes(true).next_back().map_or(0, str::len);
        let right = self.cursor + after.graphemes(true).next().map_or(0, str::len);
        match key {
            Key::Character(character) => _ = self.insert(character.encode_utf8(&mut [0; 4])),
            Key::Escape => _ = self.take(),
            Key::Backspace | Key::Delete if self.is_selected => _ = self.take(),
            Key::Backspace => {
                self.text.drain(left..self.cursor);
                self.cursor = left;
            }
            Key::Delete => _ = self.text.drain(self.cursor..right),
            Key::Left => self.cursor = left,
            Key::Right => self.cursor = right,
            Key::Home => self.cursor = 0,
            Key::End => self.cursor = self.text.len(),
            Key::Tab | Key::Enter | Key::Up | Key::Down | Key::Paste => return,
        }
        self.is_selected = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(text: &str, is_selected: bool, keys: &[Key]) -> String {
        let mut editor = TextEditor::default();
        editor.insert(text);
        editor.set_selected(is_selected);
        keys.iter().for_each(|key| editor.edit(*key));
        editor.take()
    }

    #[test]
    fn the_cursor_moves_by_whole_letters_and_stops_at_the_ends() {
        let keys = [
            Key::Right,
            Key::Left,
            Key::Backspace,
            Key::Character('x'),
            Key::Home,
            Key::Left,
            Key::Delete,
        ];
        assert_eq!(edited("abe\u{301}c", false, &keys), "bxc");
    }

    #[test]
    fn typing_replaces_what_is_selected_unless_the_cursor_has_moved() {
        assert_eq!(edited("old", true, &[Key::Character('n')]), "n");
        assert_eq!(
            edited("old", true, &[Key::Left, Key::Character('n')]),
            "olnd"
        );
    }
}
