//! Gives pages what the user does to them.

use uuid::Uuid;

use super::{LivePage, PageNews, WebPages};
use crate::{
    base::clock::{Micros, SECOND},
    entity::prop,
    stardust::keys::{Key, KeyStroke},
    ui::intent::{PageGesture, PageTouch},
    web::{PageCommand, PageInput, PageKey, PageModifiers},
    world::World,
};

/// A text field that gains the focus within this time of a press has been chosen by the user.
const FOCUS_TIME: Micros = 2 * SECOND;
/// Linux's codes.
const PAGE_KEYS: [(u32, PageKey); 2] = [(104, PageKey::PageUp), (109, PageKey::PageDown)];

/// The page that has the keys.
pub struct KeyFocus {
    pub page: Uuid,
    /// When a hand or a controller pressed it, which has no keys of its own.
    touched_at: Option<Micros>,
}

/// Nothing for pasting.
fn page_key(key: Key) -> Option<PageKey> {
    Some(match key {
        Key::Character(character) => PageKey::Character(character),
        Key::Backspace => PageKey::Backspace,
        Key::Delete => PageKey::Delete,
        Key::Tab => PageKey::Tab,
        Key::Enter => PageKey::Enter,
        Key::Escape => PageKey::Escape,
        Key::Left => PageKey::ArrowLeft,
        Key::Right => PageKey::ArrowRight,
        Key::Up => PageKey::ArrowUp,
        Key::Down => PageKey::ArrowDown,
        Key::Home => PageKey::Home,
        Key::End => PageKey::End,
        Key::Paste => return None,
    })
}

impl WebPages {
    pub fn touch(
        &mut self,
        world: &World,
        PageTouch {
            id,
            at,
            gesture,
            is_mouse,
        }: PageTouch,
        now: Micros,
    ) {
        let input = match gesture {
            PageGesture::Move => PageInput::Move(at),
            PageGesture::Leave => PageInput::Leave,
            PageGesture::Release => PageInput::Release(at),
            PageGesture::Press => {
                self.press(world, id, (!is_mouse).then_some(now));
                self.live
                    .entry(id)
                    .and_modify(|live| live.pressed_at = Some(now));
                PageInput::Press(at)
            }
            PageGesture::Scroll(share) => {
                let size = self
                    .live
                    .get(&id)
                    .map(|page| page.request.size)
                    .unwrap_or_default();
                PageInput::Scroll {
                    at,
                    pixels: share * glam::UVec2::from(size).as_vec2(),
                }
            }
        };
        self.browsers.send(id, PageCommand::Input(input));
    }

    fn press(&mut self, world: &World, page: Uuid, touched_at: Option<Micros>) {
        self.news.extend((!self.is_on).then_some(PageNews::Wanted));
        self.is_review_due |= self.failed.remove(&page).is_some();
        let wants_keys = world
            .get(page)
            .is_some_and(|entity| entity.flag(prop::WANTS_KEYBOARD_FOCUS));
        let live = self.live.get(&page).filter(|_| wants_keys);
        self.focus = live.map(|_| KeyFocus { page, touched_at });
        // The field may have had the focus before, and so will not gain it.
        if let Some(LivePage {
            has_text_focus: true,
            ..
        }) = live
        {
            self.note_text_focus(page, true, touched_at.unwrap_or_default());
        }
    }

    /// The user has pressed something else.
    pub fn drop_focus(&mut self) {
        self.focus = None;
    }

    pub fn has_keys(&self) -> bool {
        self.focus.is_some()
    }

    pub(super) fn note_text_focus(&mut self, page: Uuid, has_focus: bool, now: Micros) {
        self.live
            .entry(page)
            .and_modify(|live| live.has_text_focus = has_focus);
        let touched_at = self
            .focus
            .as_ref()
            .filter(|focus| focus.page == page)
            .and_then(|focus| focus.touched_at);
        if touched_at.is_some_and(|at| !has_focus || now < at + FOCUS_TIME) {
            self.news.push(PageNews::Keyboard(has_focus));
        }
    }

    fn send_to_focus(&self, input: PageInput) {
        if let Some(focus) = &self.focus {
            self.browsers.send(focus.page, PageCommand::Input(input));
        }
    }

    pub fn type_key(&mut self, key: Key, modifiers: PageModifiers) {
        match page_key(key) {
            Some(key) => self.send_to_focus(PageInput::Key(key, modifiers)),
            None => self.news.push(PageNews::Paste),
        }
    }

    pub fn strike_key(&mut self, stroke: KeyStroke) {
        let modifiers = PageModifiers {
            alt: stroke.is_alt,
            control: stroke.is_control,
            meta: false,
            shift: stroke.is_shifted,
        };
        let paging = PAGE_KEYS
            .iter()
            .find(|(code, _)| *code == stroke.code)
            .map(|(_, key)| *key);
        match (
            stroke.key(),
            paging.or(stroke.character.map(PageKey::Character)),
        ) {
            (Some(key), _) => self.type_key(key, modifiers),
            (None, Some(key)) if stroke.is_down => {
                self.send_to_focus(PageInput::Key(key, modifiers))
            }
            _ => {}
        }
    }

    pub fn paste(&self, text: String) {
        self.send_to_focus(PageInput::Text(text));
    }
}
