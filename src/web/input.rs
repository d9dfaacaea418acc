//! The pointer and the keyboard, as the browser wants to be told of them.

use std::time::{Duration, Instant};

use glam::Vec2;
use serde_json::{Value, json};

use super::devtools::DevToolsSession;

const DOUBLE_CLICK_TIME: Duration = Duration::from_millis(400);
const DOUBLE_CLICK_PIXELS: f32 = 6.0;

/// A place on the page runs from (0, 0) at its top left to (1, 1) at its bottom right.
#[derive(Clone, Debug, PartialEq)]
pub enum PageInput {
    Move(Vec2),
    /// Of the left button. The others have jobs in the world.
    Press(Vec2),
    Release(Vec2),
    /// The pointer has left the page.
    Leave,
    /// Positive `pixels` bring in what lies to the right and below.
    Scroll {
        at: Vec2,
        pixels: Vec2,
    },
    /// A press and its release.
    Key(PageKey, PageModifiers),
    /// Put into the field that has the focus, as by pasting.
    Text(String),
}

/// But for `Character`, each has the DOM's name for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PageKey {
    Character(char),
    Backspace,
    Tab,
    Enter,
    Escape,
    PageUp,
    PageDown,
    End,
    Home,
    ArrowLeft,
    ArrowUp,
    ArrowRight,
    ArrowDown,
    Delete,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PageModifiers {
    pub alt: bool,
    pub control: bool,
    pub meta: bool,
    pub shift: bool,
}

#[derive(Default)]
pub struct PageDevices {
    is_held: bool,
    last_press: Option<(Instant, Vec2)>,
    clicks: u32,
}

impl PageDevices {
    /// `size` is the page's, in pixels.
    pub fn send(&mut self, page: &DevToolsSession, size: Vec2, input: PageInput, now: Instant) {
        let (kind, at, mut event) = match input {
            PageInput::Key(key, modifiers) => return press_key(page, key, modifiers),
            PageInput::Text(text) => return page.send("Input.insertText", json!({ "text": text })),
            PageInput::Leave => ("mouseMoved", Vec2::NEG_ONE, json!({})),
            PageInput::Move(at) => {
                let button = if self.is_held { "left" } else { "none" };
                ("mouseMoved", at, json!({ "button": button }))
            }
            PageInput::Press(at) => {
                self.count_click(at * size, now);
                self.is_held = true;
                ("mousePressed", at, self.click())
            }
            PageInput::Release(at) => {
                self.is_held = false;
                ("mouseReleased", at, self.click())
            }
            PageInput::Scroll { at, pixels } => {
                let deltas = json!({ "deltaX": pixels.x, "deltaY": pixels.y });
                ("mouseWheel", at, deltas)
            }
        };
        event["type"] = kind.into();
        event["x"] = (at.x * size.x).into();
        event["y"] = (at.y * size.y).into();
        event["buttons"] = u8::from(self.is_held).into();
        page.send("Input.dispatchMouseEvent", event);
    }

    fn count_click(&mut self, pixel: Vec2, now: Instant) {
        let earlier = self.last_press.replace((now, pixel));
        let is_repeat = earlier.is_some_and(|(time, place)| {
            now - time < DOUBLE_CLICK_TIME && place.distance(pixel) < DOUBLE_CLICK_PIXELS
        });
        self.clicks = if is_repeat { self.clicks % 3 + 1 } else { 1 };
    }

    fn click(&self) -> Value {
        json!({ "button": "left", "clickCount": self.clicks })
    }
}

impl PageKey {
    /// The DOM's `key`, `code` and `keyCode`. The last two are those of a US keyboard, for the keys that games use.
    fn names(self) -> (String, String, u32) {
        let number = match self {
            Self::Character(character) => {
                let upper = character.to_ascii_uppercase();
                let (code, number) = match upper {
                    'A'..='Z' => (format!("Key{upper}"), upper.into()),
                    '0'..='9' => (format!("Digit{upper}"), upper.into()),
                    ' ' => ("Space".into(), upper.into()),
                    _ => (String::new(), 0),
                };
                return (character.into(), code, number);
            }
            Self::Backspace => 8,
            Self::Tab => 9,
            Self::Enter => 13,
            Self::Escape => 27,
            Self::PageUp => 33,
            Self::PageDown => 34,
            Self::End => 35,
            Self::Home => 36,
            Self::ArrowLeft => 37,
            Self::ArrowUp => 38,
            Self::ArrowRight => 39,
            Self::ArrowDown => 40,
            Self::Delete => 46,
        };
        (format!("{self:?}"), format!("{self:?}"), number)
    }
}

fn press_key(page: &DevToolsSession, key: PageKey, held: PageModifiers) {
    let (name, code, number) = key.names();
    let text = match key {
        _ if held.alt || held.control || held.meta => "",
        PageKey::Character(_) => &name,
        PageKey::Enter => "\r",
        _ => "",
    };
    let bits = [held.shift, held.meta, held.control, held.alt].into_iter();
    let modifiers = bits.fold(0, |bits, is_held| bits << 1 | u8::from(is_held));
    let down = if text.is_empty() {
        "rawKeyDown"
    } else {
        "keyDown"
    };
    for (kind, text) in [(down, text), ("keyUp", "")] {
        let event = json!({
            "type": kind,
            "key": name,
            "code": code,
            "windowsVirtualKeyCode": number,
            "modifiers": modifiers,
            "text": text,
        });
        page.send("Input.dispatchKeyEvent", event);
    }
}
