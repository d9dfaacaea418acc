//! What the panel is told, and what it asks for.

use std::{collections::BTreeMap, sync::Arc};

use uuid::Uuid;

use super::{BuildRequest, BuildState};
use crate::{
    base::preferences::{BodyPart, Comfort, Preferences, SoundPreferences, WornModel},
    stardust::{input::Device, keys::Key, sheet::SheetPicture},
};

#[derive(Clone, Default, PartialEq)]
pub struct PanelState {
    pub place: String,
    pub status: String,
    /// Where the visitor stands, as the address field would take it.
    pub position: String,
    /// The last error, or the outcome of the last request.
    pub notice: String,
    /// Where a script wants to send the visitor.
    pub question: Option<String>,
    /// The avatar that a script wants the visitor to take.
    pub avatar_offer: Option<String>,
    pub script_question: Option<PanelQuestion>,
    /// The question is too new to be agreed to.
    pub withholds_yes: bool,
    /// The buttons of the user's own scripts, and of the world's.
    pub apps: [Vec<AppRow>; 2],
    /// `None` with no audio.
    pub microphone: Option<bool>,
    /// The microphone is on, and waits for push to talk.
    pub awaits_push: bool,
    pub busy_places: Arc<[Destination]>,
    /// Why there are none.
    pub places_note: String,
    /// By URL.
    pub pictures: BTreeMap<String, SheetPicture>,
    pub home: Option<Destination>,
    pub bookmarks: Vec<Destination>,
    pub recent: Vec<Destination>,
    pub can_go_back: bool,
    pub is_bookmarked: bool,
    pub is_tabletop: bool,
    pub runs_scripts: bool,
    pub shows_pages: bool,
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
    pub build: BuildState,
}

#[derive(Clone, Default, PartialEq)]
pub struct Destination {
    pub title: String,
    pub description: String,
    pub people: Option<u64>,
    pub picture_url: Option<String>,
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

#[derive(Clone, PartialEq)]
pub struct PanelQuestion {
    pub words: String,
    /// Yes and no.
    pub choices: [&'static str; 2],
    /// What the answer starts as, if it is to be typed.
    pub text: Option<String>,
}

#[derive(Clone, Copy)]
pub struct TypingState {
    /// Since the start.
    pub keys_typed: u64,
    pub is_logging_in: bool,
}

#[derive(Clone, PartialEq)]
pub struct AppRow {
    pub id: Uuid,
    pub text: String,
    pub is_active: bool,
    pub closes_panel: bool,
}

/// Where something is on or off, its request switches it.
#[derive(Clone, PartialEq)]
pub enum PanelRequest {
    Go(String),
    Back,
    Bookmark,
    DropBookmark(String),
    GoHome,
    SetHome,
    /// To a person.
    GoTo(Uuid),
    ListPlaces,
    Paste,
    ClearNotice,
    /// The card of this device's controls has been shown.
    NoteControlsSeen(Device),
    /// Brings the panel into view.
    CallPanel,
    Respawn,
    /// To the right by this many steps.
    Turn(f32),
    Tabletop,
    Scripts,
    WebPages,
    TypeIntoPage(Key),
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
    /// What was typed, if anything was to be. `None` is a no.
    AnswerScript(Option<String>),
    PressApp(Uuid),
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
    Build(BuildRequest),
}
