//! The panel: a bar that is always there, and pages that open above it.
//!
//! It is given a state and gives requests. It acts on nothing itself.

pub mod host;
mod layout;
mod pages;
mod personal;
mod reach;

use glam::{Affine3A, Vec2, Vec3};
use uuid::Uuid;

use self::layout::PanelLayout;
pub use self::reach::REACH;
use super::{keys::Key, overlay::Drawing};
use crate::base::preferences::{BodyPart, Comfort, Preferences, SoundPreferences, WornModel};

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
    /// The avatar that a script wants the visitor to take.
    pub avatar_offer: Option<String>,
    /// `None` with no audio.
    pub microphone: Option<bool>,
    /// How loud the microphone is, from 0 to 1.
    pub level: f32,
    /// The microphone is on, and waits for push to talk.
    pub awaits_push: bool,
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
    pub is_sitting: bool,
    pub is_flying: bool,
    pub passes_walls: bool,
    pub preferences: Preferences,
    pub name: String,
    pub avatar: Option<String>,
    /// As it is in this world.
    pub size: f32,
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
    pub volume: f32,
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
    Volume(Uuid, f32),
    Answer(bool),
    /// To a script's offer of an avatar.
    AnswerOffer(bool),
    StandUp,
    Fly,
    Walls,
    Comfort(Comfort),
    Seated,
    Sound(SoundPreferences),
    Rename(String),
    /// With no URL, to the plain figure.
    ChangeAvatar(String),
    Resize(f32),
    Wear(String, BodyPart),
    /// With no model, everything.
    TakeOff(Option<WornModel>),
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
    Moving,
    Avatar,
    Sound,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum TextField {
    #[default]
    Address,
    Chat,
    Name,
    Password,
    DisplayName,
    Avatar,
    Worn,
}

#[derive(Clone, PartialEq)]
pub enum Press {
    Ask(PanelRequest),
    OpenOrClose,
    Show(Page),
    Focus(TextField),
    Submit,
    /// Submits this field, whichever has the keyboard.
    Enter(TextField),
    NextBodyPart,
    LocalChat,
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
    typed: [String; 7],
    /// Where the next model is to be worn.
    body_part: BodyPart,
    /// What is typed is for those nearby only.
    is_chat_local: bool,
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
            Press::Enter(field) => {
                self.focus = field;
                self.submit();
            }
            Press::NextBodyPart => {
                self.body_part = BodyPart::ALL[(self.body_part as usize + 1) % BodyPart::ALL.len()]
            }
            Press::LocalChat => self.is_chat_local ^= true,
            Press::More => self.leaf += 1,
        }
        self.lay_out();
    }

    fn submit(&mut self) {
        let [address, chat, name, password, display_name, avatar, worn] = &mut self.typed;
        let take =
            |text: &mut String| Some(std::mem::take(text)).filter(|text| !text.trim().is_empty());
        match self.focus {
            TextField::Address => self.requests.extend(take(address).map(PanelRequest::Go)),
            TextField::Chat => {
                let is_plain = self.is_chat_local && !chat.trim_start().starts_with('/');
                let prefix = if is_plain { "/local " } else { "" };
                self.requests
                    .extend(take(chat).map(|line| PanelRequest::Say(format!("{prefix}{line}"))))
            }
            TextField::DisplayName => self
                .requests
                .extend(take(display_name).map(PanelRequest::Rename)),
            TextField::Avatar => self
                .requests
                .extend(take(avatar).map(PanelRequest::ChangeAvatar)),
            TextField::Worn => self
                .requests
                .extend(take(worn).map(|url| PanelRequest::Wear(url, self.body_part))),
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
            (Key::Tab, TextField::DisplayName) => self.focus = TextField::Avatar,
            (Key::Tab, TextField::Avatar) => self.focus = TextField::Worn,
            (Key::Tab, TextField::Worn) => self.focus = TextField::DisplayName,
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
