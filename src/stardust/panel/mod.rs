//! The panel: a bar that is always there, and pages that open above it.
//!
//! It is given a state and gives requests. It acts on nothing itself.

mod apps;
mod build;
mod cells;
mod editor;
mod frame;
mod help;
pub mod host;
mod key_repeat;
mod keyboard;
mod layout;
mod people;
mod personal;
mod placement;
mod places;
mod reach;
mod screen;
mod state;
#[cfg(test)]
mod tests;
mod typing;
mod world;

use glam::{Affine3A, Vec3};

pub use self::{
    build::state::{
        BuildRequest, BuildState, EntityRow, PropertyControl, PropertyRow, SelectedEntity, Tool,
    },
    reach::{Highlight, REACH},
    state::{AppRow, Destination, PanelQuestion, PanelRequest, PanelState, PersonRow, TypingState},
};
use self::{editor::TextEditor, keyboard::KeyboardLevel, layout::PanelLayout};
use super::{input::Device, keys::Key};
use crate::base::preferences::BodyPart;

#[derive(Clone, Copy, Default, PartialEq)]
enum Page {
    #[default]
    Places,
    Saved,
    People,
    World,
    Apps,
    /// Only a keyboard, which types into a web page.
    WebKeyboard,
    Failures,
    Account,
    Moving,
    Avatar,
    Sound,
    Help,
    Tools,
    Find,
    Add,
    Properties,
    Property(&'static str),
    Paths,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum TextField {
    #[default]
    Address,
    Chat,
    Name,
    Password,
    DisplayName,
    Avatar,
    Worn,
    EntitySearch,
    NewEntity,
    PropertySearch,
    PropertyValue,
    PathName,
    Answer,
}

#[derive(Clone, PartialEq)]
enum Press {
    Ask(PanelRequest),
    OpenOrClose,
    Show(Page),
    Focus(TextField),
    /// Submits this field, whichever has the keyboard.
    Enter(TextField),
    Key(Key),
    /// With no level, it puts the keyboard away.
    Keyboard(Option<KeyboardLevel>),
    NextBodyPart,
    LocalChat,
    /// Down by this many rows.
    Scroll(isize),
    CloseCard,
    AskAndClose(PanelRequest),
}

/// Where a compositor is to take input for the panel. Everything else is relative to the placement.
#[derive(Clone, PartialEq)]
pub struct PanelView {
    pub placement: Affine3A,
    pub centre: Vec3,
    pub size: Vec3,
    pub highlight: Option<Highlight>,
}

#[derive(Default)]
pub struct Panel {
    state: PanelState,
    is_open: bool,
    page: Page,
    focus: TextField,
    editors: [TextEditor; 13],
    /// The keyboard on the panel, while it is out.
    keyboard: Option<KeyboardLevel>,
    /// Where the next model is to be worn.
    body_part: BodyPart,
    /// What is typed is for those nearby only.
    is_chat_local: bool,
    /// The first row of the page's list that is in view.
    scroll: usize,
    /// What the user has last used.
    device: Option<Device>,
    /// Its controls are on show beside the page.
    has_card: bool,
    keys_typed: u64,
    layout: PanelLayout,
    requests: Vec<PanelRequest>,
}

impl Panel {
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Whether keys are meant for the panel, even if the pointer has slipped off it.
    pub fn expects_keys(&self) -> bool {
        self.is_open && !(self.fields().is_empty() && self.page.fields().is_empty())
    }

    pub fn typing_state(&self) -> TypingState {
        TypingState {
            keys_typed: self.keys_typed,
            is_logging_in: self.page == Page::Account,
        }
    }

    pub fn open(&mut self) {
        if !self.is_open {
            self.press(Press::OpenOrClose);
        }
    }

    pub fn close(&mut self) {
        if self.is_open {
            self.press(Press::OpenOrClose);
        }
    }

    pub fn show_page_keyboard(&mut self) {
        self.is_open = true;
        self.turn_to(Page::WebKeyboard);
        self.press(Press::Keyboard(Some(KeyboardLevel::Letters)));
    }

    pub fn hide_page_keyboard(&mut self) {
        if self.page == Page::WebKeyboard {
            self.close();
        }
    }

    pub fn take_requests(&mut self) -> Vec<PanelRequest> {
        std::mem::take(&mut self.requests)
    }

    pub fn set_state(&mut self, state: PanelState) {
        if state != self.state || self.layout.sheet.backings.is_empty() {
            let selected = |state: &PanelState| {
                state
                    .build
                    .selected
                    .as_ref()
                    .map(|selected| selected.row.id)
            };
            if selected(&state) != selected(&self.state) {
                self.editors[TextField::PropertySearch as usize].take();
            }
            let edited = self.edited_text();
            let question = self.script_question().cloned();
            self.state = state;
            if self.script_question() != question.as_ref() {
                self.follow_question();
            }
            if self.edited_text() != edited {
                self.fill_value_field();
            }
            self.lay_out();
        }
    }

    /// A closed panel is told only what its bar shows.
    pub fn lacks_its_state(&self) -> bool {
        self.is_open && self.state.place.is_empty()
    }

    pub fn set_device(&mut self, device: Device) {
        if self.device.replace(device) != Some(device) {
            self.lay_out();
        }
    }

    pub fn set_card(&mut self, is_shown: bool) {
        self.has_card = is_shown;
        self.lay_out();
    }

    /// The URLs of the pictures of the places that are in view.
    pub fn wanted_pictures(&self) -> &[String] {
        &self.layout.picture_urls
    }

    fn lay_out(&mut self) {
        self.layout = self.arranged();
        self.scroll = self.layout.first_row;
    }

    fn press(&mut self, press: Press) {
        match press {
            Press::Ask(request) => self.requests.push(request),
            Press::OpenOrClose => {
                self.is_open ^= true;
                self.turn_to(
                    Some(self.page)
                        .filter(|page| *page != Page::WebKeyboard)
                        .unwrap_or_default(),
                );
            }
            Press::Show(page) => self.turn_to(page),
            Press::Focus(field) => self.focus_on(field),
            Press::Enter(field) => {
                self.focus = field;
                self.submit();
            }
            Press::Key(key) => self.type_key(key),
            Press::Keyboard(None) if self.page == Page::WebKeyboard => self.close(),
            Press::Keyboard(level) => self.keyboard = level,
            Press::NextBodyPart => {
                self.body_part = BodyPart::ALL[(self.body_part as usize + 1) % BodyPart::ALL.len()]
            }
            Press::LocalChat => self.is_chat_local ^= true,
            Press::Scroll(rows) => self.scroll = self.scroll.saturating_add_signed(rows),
            Press::AskAndClose(request) => {
                self.requests.push(request);
                self.is_open = false;
            }
            Press::CloseCard => self.has_card = false,
        }
        self.lay_out();
    }

    fn turn_to(&mut self, page: Page) {
        (self.page, self.scroll, self.keyboard) = (page, 0, None);
        self.editors[TextField::Password as usize].take();
        self.focus = self.fields().first().copied().unwrap_or_default();
        self.fill_value_field();
        self.requests.extend(match page {
            _ if !self.is_open => None,
            Page::Places => Some(PanelRequest::ListPlaces),
            Page::Add => Some(BuildRequest::ListFiles.into()),
            _ => self.search_request(),
        });
    }
}
