//! Key codes to characters: by the user's own layout where libxkbcommon is installed, else by the US one.

use std::{collections::BTreeSet, ffi::CString};

use serde::Serialize;
use xkbcommon_dl::{
    XkbCommon, xkb_context_flags, xkb_key_direction, xkb_keymap_compile_flags, xkb_keymap_format,
    xkb_state, xkbcommon_option,
};

/// XKB's codes are Linux's plus this.
pub const XKB_OFFSET: u32 = 8;
pub const ENTER: u32 = 28;
pub const SHIFTS: [u32; 2] = [42, 54];
pub const SHIFT_MASK: u32 = 1;
const KEYPAD_ENTER: u32 = 96;
const BACKSPACE: u32 = 14;
const TAB: u32 = 15;
const INSERT: u32 = 110;
const CONTROLS: [u32; 2] = [29, 97];
const ALT: u32 = 56;
const CONTROL_MASK: u32 = 4;
const EDITING_KEYS: [(u32, Key); 12] = [
    (ENTER, Key::Enter),
    (KEYPAD_ENTER, Key::Enter),
    (BACKSPACE, Key::Backspace),
    (TAB, Key::Tab),
    (1, Key::Escape),
    (102, Key::Home),
    (103, Key::Up),
    (105, Key::Left),
    (106, Key::Right),
    (107, Key::End),
    (108, Key::Down),
    (111, Key::Delete),
];
/// The code of each row's first key, and its characters without and with Shift.
pub const US_LAYOUT: [(u32, [&str; 2]); 5] = [
    (2, ["1234567890-=", "!@#$%^&*()_+"]),
    (16, ["qwertyuiop[]", "QWERTYUIOP{}"]),
    (30, ["asdfghjkl;'`", "ASDFGHJKL:\"~"]),
    (43, ["\\zxcvbnm,./", "|ZXCVBNM<>?"]),
    (57, [" ", " "]),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Character(char),
    Backspace,
    Delete,
    Tab,
    Enter,
    Escape,
    Left,
    Right,
    Up,
    Down,
    Home,
    End,
    Paste,
}

/// A key that goes down or comes up, for those who want more than what it types.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KeyStroke {
    /// Linux's.
    pub code: u32,
    /// With Control too, it is the key's own.
    pub character: Option<char>,
    pub is_down: bool,
    pub is_auto_repeat: bool,
    pub is_shifted: bool,
    pub is_control: bool,
    pub is_alt: bool,
}

impl KeyStroke {
    /// What it does in a text field.
    pub fn key(self) -> Option<Key> {
        let editing = EDITING_KEYS.iter().find(|(own, _)| *own == self.code);
        match (editing, self.character) {
            _ if !self.is_down => None,
            (Some((_, key)), _) => Some(*key),
            _ if self.code == INSERT && self.is_shifted => Some(Key::Paste),
            (_, Some('v')) if self.is_control => Some(Key::Paste),
            (_, character) => character.filter(|_| !self.is_control).map(Key::Character),
        }
    }
}

#[derive(Default)]
pub struct Keyboard {
    layout: Option<Layout>,
    down: BTreeSet<u32>,
    /// The sender says which modifiers are held, so we need not follow their keys.
    is_told_modifiers: bool,
}

struct Layout(&'static XkbCommon, *mut xkb_state);

// SAFETY: nothing else refers to the state, or to the keymap and the context that it keeps alive.
unsafe impl Send for Layout {}

impl Drop for Layout {
    fn drop(&mut self) {
        // SAFETY: this is the one reference to the state.
        unsafe { (self.0.xkb_state_unref)(self.1) }
    }
}

impl Layout {
    fn compile(keymap: &str) -> Option<Self> {
        let xkb = xkbcommon_option()?;
        let text = CString::new(keymap.trim_end_matches('\0')).ok()?;
        // SAFETY: each pointer is checked before it is used, and each reference made here is released once.
        unsafe {
            let context = Some((xkb.xkb_context_new)(
                xkb_context_flags::XKB_CONTEXT_NO_DEFAULT_INCLUDES,
            ))
            .filter(|context| !context.is_null())?;
            let keymap = (xkb.xkb_keymap_new_from_string)(
                context,
                text.as_ptr(),
                xkb_keymap_format::XKB_KEYMAP_FORMAT_TEXT_V1,
                xkb_keymap_compile_flags::XKB_KEYMAP_COMPILE_NO_FLAGS,
            );
            (xkb.xkb_context_unref)(context);
            let state = (!keymap.is_null()).then(|| (xkb.xkb_state_new)(keymap))?;
            (xkb.xkb_keymap_unref)(keymap);
            (!state.is_null()).then(|| Self(xkb, state))
        }
    }

    fn character(&self, code: u32) -> Option<char> {
        // SAFETY: the state is alive, and any key code is allowed.
        char::from_u32(unsafe { (self.0.xkb_state_key_get_utf32)(self.1, code) })
    }

    fn follow(&mut self, code: u32, is_down: bool) {
        let direction = if is_down {
            xkb_key_direction::XKB_KEY_DOWN
        } else {
            xkb_key_direction::XKB_KEY_UP
        };
        // SAFETY: as above.
        unsafe { (self.0.xkb_state_update_key)(self.1, code, direction) };
    }
}

impl Keyboard {
    /// Takes an XKB keymap as text.
    pub fn set_layout(&mut self, keymap: &str) {
        self.layout = Layout::compile(keymap);
    }

    /// XKB's masks of those that are held, latched and locked.
    pub fn set_modifiers(&mut self, [held, latched, locked]: [u32; 3], group: u32) {
        self.is_told_modifiers = true;
        // Their release goes elsewhere if the pointer has left the panel.
        for (mask, codes) in [(SHIFT_MASK, SHIFTS), (CONTROL_MASK, CONTROLS)] {
            if (held | latched) & mask == 0 {
                self.down.retain(|code| !codes.contains(code));
            }
        }
        if let Some(Layout(xkb, state)) = &self.layout {
            // SAFETY: the state is alive, and any mask is allowed.
            unsafe { (xkb.xkb_state_update_mask)(*state, held, latched, locked, 0, 0, group) };
        }
    }

    pub fn release_all(&mut self) -> Vec<KeyStroke> {
        let down = self.down.clone();
        down.into_iter()
            .map(|code| self.stroke(code, false))
            .collect()
    }

    /// `code` is Linux's.
    pub fn stroke(&mut self, code: u32, is_down: bool) -> KeyStroke {
        // XKB counts presses, so a repeated one would never be undone.
        let is_change = if is_down {
            self.down.insert(code)
        } else {
            self.down.remove(&code)
        };
        let [is_shifted, is_control] =
            [SHIFTS, CONTROLS].map(|codes| codes.iter().any(|code| self.down.contains(code)));
        let character = match &mut self.layout {
            Some(layout) => {
                let code = code.saturating_add(XKB_OFFSET);
                let character = layout.character(code);
                if is_change && !self.is_told_modifiers {
                    layout.follow(code, is_down);
                }
                character
            }
            None => US_LAYOUT.iter().find_map(|(first, rows)| {
                rows[usize::from(is_shifted)]
                    .chars()
                    .nth(code.checked_sub(*first)? as usize)
            }),
        };
        // With Control, XKB makes the control characters of letters.
        let character = character.map(|character| match character {
            '\u{1}'..='\u{1a}' if is_control => char::from(character as u8 + b'`'),
            other => other,
        });
        KeyStroke {
            code,
            character: character.filter(|character| !character.is_control()),
            is_down,
            is_auto_repeat: is_down && !is_change,
            is_shifted,
            is_control,
            is_alt: self.down.contains(&ALT),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_v_and_shift_insert_paste_and_control_types_nothing() {
        let with = |modifier, code| {
            let mut keyboard = Keyboard::default();
            keyboard.stroke(modifier, true);
            keyboard.stroke(code, true).key()
        };
        assert_eq!(
            [with(29, 47), with(42, 110), with(29, 30), with(42, 47)],
            [
                Some(Key::Paste),
                Some(Key::Paste),
                None,
                Some(Key::Character('V'))
            ]
        );
    }
}
