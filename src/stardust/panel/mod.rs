//! The panel: a bar that is always there, and pages that open above it.
//!
//! It is told facts and gives requests. It acts on nothing itself.

mod layout;
mod pages;

use glam::{Affine3A, Vec2, Vec3};
use uuid::Uuid;

use self::layout::Layout;
use super::{
    gestures::{Button, Gesture},
    input::Device,
    keys::Key,
    overlay::Drawing,
};

const MAX_TYPED: usize = 1000;
/// A hand or a controller this near, in metres, pokes and grabs instead of pointing.
const REACH: f32 = 0.08;

#[derive(Clone, Default, PartialEq)]
pub struct Facts {
    pub place: String,
    pub state: String,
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
    pub people: Vec<Neighbour>,
}

#[derive(Clone, PartialEq)]
pub struct Destination {
    pub title: String,
    pub address: String,
}

#[derive(Clone, PartialEq)]
pub struct Neighbour {
    pub id: Uuid,
    pub name: String,
    pub is_muted: bool,
    pub is_ignored: bool,
}

/// Where something is on or off, its request switches it.
#[derive(Clone, PartialEq)]
pub enum Request {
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
enum Page {
    #[default]
    Places,
    Saved,
    People,
    World,
    Failures,
    Account,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Field {
    #[default]
    Address,
    Chat,
    Name,
    Password,
}

#[derive(Clone, PartialEq)]
enum Press {
    Ask(Request),
    OpenOrClose,
    Show(Page),
    Focus(Field),
    Submit,
    More,
}

/// What a drawing of it depends on, in a form that is cheap to compare.
#[derive(PartialEq)]
pub struct Appearance(Affine3A, Option<usize>, u64);

#[derive(Default)]
pub struct Panel {
    /// Of the middle of its bar, relative to the client's root. It faces +Z.
    pub placement: Affine3A,
    facts: Facts,
    is_open: bool,
    page: Page,
    focus: Field,
    typed: [String; 4],
    /// How many times "More" has been pressed on this page.
    leaf: usize,
    layout: Layout,
    hovered: Option<usize>,
    /// The input that holds it, and the panel relative to that.
    held: Option<(u64, Affine3A)>,
    pub requests: Vec<Request>,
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

    pub fn tell(&mut self, facts: Facts) {
        if facts != self.facts || self.layout.is_empty() {
            self.facts = facts;
            self.lay_out();
        }
    }

    fn lay_out(&mut self) {
        self.layout = Layout::of(self.rows());
    }

    fn press(&mut self, press: Press) {
        match press {
            Press::Ask(request) => self.requests.push(request),
            Press::OpenOrClose => {
                self.is_open ^= true;
                self.press(Press::Show(self.page));
            }
            Press::Show(page) => {
                (self.page, self.leaf) = (page, 0);
                self.typed[Field::Password as usize].clear();
                self.focus = page.field().unwrap_or_default();
                self.requests
                    .extend((self.is_open && page == Page::Places).then_some(Request::ListPlaces));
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
            Field::Address => self.requests.extend(take(address).map(Request::Go)),
            Field::Chat => self.requests.extend(take(chat).map(Request::Say)),
            _ if password.is_empty() => self.focus = Field::Password,
            _ => self.requests.push(Request::LogIn {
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
                typed.extend((typed.len() < MAX_TYPED).then_some(character))
            }
            (Key::Backspace, _) => _ = typed.pop(),
            (Key::Tab, Field::Name) => self.focus = Field::Password,
            (Key::Tab, Field::Password) => self.focus = Field::Name,
            (Key::Tab, _) => {}
            (Key::Enter, _) => self.submit(),
        }
        self.lay_out();
    }

    /// The input that holds it.
    pub fn holder(&self) -> Option<u64> {
        self.held.map(|(id, _)| id)
    }

    /// Takes out the gestures that are meant for it. Gives the beams that reach it, as rays and lengths.
    pub fn take_gestures(
        &mut self,
        gestures: &mut Vec<Gesture>,
        is_busy: impl Fn(u64) -> bool,
    ) -> Vec<(Affine3A, f32)> {
        self.held.take_if(|(id, _)| {
            !gestures
                .iter()
                .any(|gesture| gesture.input.id == *id && matches!(gesture.grab, Button::Held(_)))
        });
        self.hovered = None;
        let mut beams = Vec::new();
        gestures.retain(|gesture| {
            let Gesture { input, ray, .. } = *gesture;
            if let Some((_, grip)) = self.held.filter(|(id, _)| *id == input.id) {
                self.placement = input.pose * grip;
                return false;
            }
            let Some((point, length)) = self.hit(gesture).filter(|_| !is_busy(input.id)) else {
                return true;
            };
            beams.extend(
                length
                    .filter(|_| input.device != Device::Pointer)
                    .map(|length| (ray, length)),
            );
            let to_panel = self.placement.inverse();
            let is_poked = length.is_none()
                && to_panel.transform_point3(gesture.last_tip).z > 0.0
                && to_panel.transform_point3(input.tip).z <= 0.0;
            let cell = self.layout.button_at(point);
            self.hovered = self.hovered.or(cell);
            if gesture.grab == Button::Pressed {
                self.held = Some((input.id, input.pose.inverse() * self.placement));
            } else if let Some(press) = cell
                .filter(|_| is_poked || gesture.select == Button::Pressed)
                .and_then(|cell| self.layout.press(cell))
            {
                self.press(press);
            }
            false
        });
        beams
    }

    /// Where on the panel, and from how far unless it is touched.
    fn hit(&self, Gesture { input, ray, .. }: &Gesture) -> Option<(Vec2, Option<f32>)> {
        let to_panel = self.placement.inverse();
        let (tip, ray) = (to_panel.transform_point3(input.tip), to_panel * *ray);
        if input.device != Device::Pointer
            && tip.z.abs() < REACH
            && self.layout.holds(tip.truncate())
        {
            return Some((tip.truncate(), None));
        }
        let length = ray.translation.z / ray.z_axis.z;
        let point = ray.transform_point3(Vec3::NEG_Z * length).truncate();
        (length > 0.0 && self.layout.holds(point)).then_some((point, Some(length)))
    }

    /// Its centre and its size.
    pub fn bounds(&self) -> (Affine3A, Vec3) {
        let (centre, size) = self.layout.bounds();
        (
            self.placement * Affine3A::from_translation(centre.extend(0.0)),
            size.extend(0.01),
        )
    }

    pub fn appearance(&self) -> Appearance {
        Appearance(self.placement, self.hovered, self.layout.serial)
    }

    pub fn draw(&self) -> Drawing {
        self.layout.draw(self.placement, self.hovered)
    }
}
