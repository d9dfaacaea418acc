//! The panel: a bar that is always there, and pages that open above it.
//!
//! It is given a state and gives requests. It acts on nothing itself.

pub mod host;
mod layout;
mod pages;
mod reach;

use glam::{Affine3A, Vec2, Vec3};
use uuid::Uuid;

use self::layout::PanelLayout;
pub use self::reach::REACH;
use super::{keys::Key, overlay::Drawing};

const MAX_TYPED: usize = 1000;
const THICKNESS: f32 = 0.01;

#[derive(Clone, Default, PartialEq)]
pub struct PanelState {
    pub place: String,
    pub status: String,
    /// The last error, or the outcome of the last request.
    pub notice: String,
    /// Where a script wants to send the visitor.
    pub question: Option<String>,
    /// `None` with no audio.
    pub microphone: Option<bool>,
    pub busy_places: Vec<Destination>,
    pub bookmarks: Vec<Destination>,
    pub recent: Vec<Destination>,
    pub can_go_back: bool,
    pub is_bookmarked: bool,
    pub is_tabletop: bool,
    pub runs_scripts: bool,
    pub account: Option<String>,
    pub failures: Vec<String>,
    pub chat: Vec<String>,
    pub people: Vec<PersonRow>,
}

#[derive(Clone, PartialEq)]
pub struct Destination {
    pub title: String,
    pub address: String,
}

#[derive(Clone, PartialEq)]
pub struct PersonRow {
    pub id: Uuid,
    pub name: String,
    pub is_muted: bool,
    pub is_ignored: bool,
}

/// Where something is on or off, its request switches it.
#[derive(Clone, PartialEq)]
pub enum PanelRequest {
    Go(String),
    Back,
    Bookmark,
    ListPlaces,
    Respawn,
    /// To the right by this many steps.
    Turn(f32),
    Tabletop,
    Scripts,
    ClearCache,
    /// Whatever has failed to load.
    TryAgain,
    LogIn {
        name: String,
        password: String,
    },
    LogOut,
    Leave,
    Microphone,
    Say(String),
    Mute(Uuid),
    Ignore(Uuid),
    Answer(bool),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Page {
    #[default]
    Places,
    Saved,
    People,
    World,
    Failures,
    Account,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum TextField {
    #[default]
    Address,
    Chat,
    Name,
    Password,
}

#[derive(Clone, PartialEq)]
pub enum Press {
    Ask(PanelRequest),
    OpenOrClose,
    Show(Page),
    Focus(TextField),
    Submit,
    More,
}

/// All that it takes to show the panel. Everything else is relative to the placement.
#[derive(Clone)]
pub struct PanelView {
    pub placement: Affine3A,
    pub centre: Vec3,
    pub size: Vec3,
    pub drawing: Drawing,
    pub hotspots: Vec<Hotspot>,
}

#[derive(Clone)]
pub struct Hotspot {
    pub press: Press,
    pub centre: Vec2,
    pub size: Vec2,
}

/// What the panel's view depends on, in a form that is cheap to compare.
#[derive(PartialEq)]
pub struct PanelRevision(Affine3A, Option<usize>, u64);

#[derive(Default)]
pub struct Panel {
    /// The middle of the panel's bar, relative to the client's root. It faces +Z.
    placement: Affine3A,
    state: PanelState,
    is_open: bool,
    page: Page,
    focus: TextField,
    typed: [String; 4],
    /// How many times "More" has been pressed on this page.
    leaf: usize,
    layout: PanelLayout,
    hovered: Option<usize>,
    /// The input that holds the panel, and the panel's pose relative to that.
    held: Option<(u64, Affine3A)>,
    requests: Vec<PanelRequest>,
}

impl Panel {
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn open(&mut self) {
        if !self.is_open {
            self.press(Press::OpenOrClose);
        }
    }

    pub fn take_requests(&mut self) -> Vec<PanelRequest> {
        std::mem::take(&mut self.requests)
    }

    pub fn set_state(&mut self, state: PanelState) {
        if state != self.state || self.layout.is_empty() {
            self.state = state;
            self.lay_out();
        }
    }

    fn lay_out(&mut self) {
        self.layout = PanelLayout::of(self.rows());
    }

    pub fn press(&mut self, press: Press) {
        match press {
            Press::Ask(request) => self.requests.push(request),
            Press::OpenOrClose => {
                self.is_open ^= true;
                self.press(Press::Show(self.page));
            }
            Press::Show(page) => {
                self.page = page;
                self.leaf = 0;
                self.typed[TextField::Password as usize].clear();
                self.focus = page.field().unwrap_or_default();
                if self.is_open && page == Page::Places {
                    self.requests.push(PanelRequest::ListPlaces);
                }
            }
            Press::Focus(field) => self.focus = field,
            Press::Submit => self.submit(),
            Press::More => self.leaf += 1,
        }
        self.lay_out();
    }

    fn submit(&mut self) {
        let [address, chat, name, password] = &mut self.typed;
        let take =
            |text: &mut String| Some(std::mem::take(text)).filter(|text| !text.trim().is_empty());
        match self.focus {
            TextField::Address => self.requests.extend(take(address).map(PanelRequest::Go)),
            TextField::Chat => self.requests.extend(take(chat).map(PanelRequest::Say)),
            _ if password.is_empty() => self.focus = TextField::Password,
            _ => self.requests.push(PanelRequest::LogIn {
                name: name.clone(),
                password: std::mem::take(password),
            }),
        }
    }

    pub fn key(&mut self, key: Key) {
        if !self.is_open || self.page.field().is_none() {
            return;
        }
        let typed = &mut self.typed[self.focus as usize];
        match (key, self.focus) {
            (Key::Character(character), _) => {
                if typed.len() < MAX_TYPED {
                    typed.push(character);
                }
            }
            (Key::Backspace, _) => _ = typed.pop(),
            (Key::Tab, TextField::Name) => self.focus = TextField::Password,
            (Key::Tab, TextField::Password) => self.focus = TextField::Name,
            (Key::Tab, _) => {}
            (Key::Enter, _) => self.submit(),
        }
        self.lay_out();
    }

    pub fn revision(&self) -> PanelRevision {
        PanelRevision(self.placement, self.hovered, self.layout.serial)
    }

    pub fn view(&self) -> PanelView {
        let (centre, size) = self.layout.bounds();
        PanelView {
            placement: self.placement,
            centre: centre.extend(0.0),
            size: size.extend(THICKNESS),
            drawing: self.layout.draw(self.hovered),
            hotspots: self.layout.hotspots(),
        }
    }
}
