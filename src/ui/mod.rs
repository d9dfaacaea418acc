//! What a user in a Stardust session sees and handles besides the world. It reads the world and gives intents.

mod advice;
mod console;
mod controls;
mod devices;
mod double_grab;
mod first_visit;
mod grips;
mod hold;
pub mod intent;
mod locomotion;
mod notices;
mod pages;
mod question_guard;
mod steering;
#[cfg(test)]
mod tests;
mod tools;
mod touch;

use std::collections::VecDeque;

use glam::{Affine3A, Quat, Vec2, Vec3};

pub use self::tools::ToolSettings;
use self::{
    console::Console,
    devices::Devices,
    double_grab::DoubleGrab,
    first_visit::FirstVisit,
    grips::TableGrips,
    intent::{Intent, WorldIntent, WorldView},
    notices::Notices,
    pages::PagePointers,
    question_guard::QuestionGuard,
    steering::{Steering, is_walking_stick},
    tools::Tools,
    touch::Touch,
};
use crate::{
    base::{clock::Micros, preferences::Preferences},
    player::Player,
    stardust::{
        gestures::{Button, Gesture, Gestures},
        input::Device,
        overlay::{Drawing, Shape},
        panel::{Panel, PanelRequest, PanelState, host::PanelHost},
    },
};

const BEAM_WIDTH: f32 = 0.003;
/// A hand that pinches this many metres from the head is at the mouth.
const MOUTH_RANGE: f32 = 0.25;
const CHAT_LINES: usize = 16;

pub struct Ui {
    host: PanelHost,
    devices: Devices,
    gestures: Gestures,
    touch: Touch,
    pages: PagePointers,
    /// While they are out.
    tools: Option<Tools>,
    steering: Steering,
    grips: TableGrips,
    double_grab: DoubleGrab,
    first_visit: FirstVisit,
    notices: Notices,
    question_guard: QuestionGuard,
    console: Console,
    /// From the terminal, since the last `input`.
    typed: Vec<PanelRequest>,
    chat: VecDeque<String>,
    /// The beams and markers of the last `input`.
    aids: Drawing,
    has_panel_been_open: bool,
    is_open_for_question: bool,
}

impl Ui {
    /// With `has_chat`, the terminal is used for chat even if it is not interactive.
    pub fn new(host: PanelHost, has_chat: bool) -> Self {
        Self {
            host,
            devices: Devices::default(),
            gestures: Gestures::default(),
            touch: Touch::default(),
            pages: PagePointers::default(),
            tools: None,
            steering: Steering::default(),
            grips: TableGrips::default(),
            double_grab: DoubleGrab::default(),
            first_visit: FirstVisit::default(),
            notices: Notices::default(),
            question_guard: QuestionGuard::default(),
            console: Console::open(has_chat),
            typed: Vec::new(),
            chat: VecDeque::new(),
            aids: Drawing::default(),
            has_panel_been_open: false,
            is_open_for_question: false,
        }
    }

    /// Takes what the devices and the terminal have sent. False if `input` would find nothing new in it.
    /// Typed lines wait while `is_joining`, since nobody could read them yet.
    pub fn listen(&mut self, player: &Player, is_joining: bool, now: Micros) -> bool {
        let Some(tracking) = player.tracking() else {
            return false;
        };
        let (inputs, has_signals) = self.host.take_input(tracking, now);
        if !is_joining {
            self.typed.extend(self.console.requests());
        }
        self.devices.update(inputs) || has_signals || !self.typed.is_empty()
    }

    /// One frame of input, after `listen`. The panel takes what is meant for it, and the rest goes to the world.
    pub fn input(
        &mut self,
        player: &Player,
        world: Option<&dyn WorldView>,
        tools: Option<ToolSettings>,
        preferences: &Preferences,
        now: Micros,
    ) -> Vec<Intent> {
        let Some(tracking) = player.tracking() else {
            return Vec::new();
        };
        let (comfort, pushes_to_talk) = (preferences.comfort, preferences.sound.push_to_talk);
        let head = tracking.feet * tracking.head;
        let all = self.gestures.follow(self.devices.inputs(), head, now);
        let mut gestures = all.clone();
        let hands = [true, false].map(|is_left| {
            gestures
                .iter()
                .filter(|gesture| gesture.is_left == is_left)
                .find_map(Gesture::palm)
        });
        let mut intents = vec![Intent::MoveHands(hands)];

        let has_world = world.is_some_and(WorldView::has_loaded);
        let card = self.first_visit.follow(
            self.devices.inputs(),
            &mut self.host.panel,
            preferences,
            has_world,
            now,
        );
        intents.extend(card.map(Intent::Panel));
        let taken = self.host.take_gestures(&mut gestures, &self.holders(), now);
        // If a press has closed the panel, the world must not get the rest of it.
        taken
            .pressers
            .iter()
            .for_each(|input| self.gestures.disown_press(input));
        self.aids = Drawing {
            shapes: taken
                .beams
                .into_iter()
                .map(|(ray, length)| beam(ray, length))
                .collect(),
        };
        match tools.zip(world) {
            Some((settings, world)) => {
                let tools = self.tools.get_or_insert_default();
                intents.extend(tools.follow(
                    settings,
                    &mut gestures,
                    player,
                    world,
                    &mut self.aids,
                    now,
                ));
            }
            None => self.tools = None,
        }
        let keys = std::mem::take(&mut self.host.world_keys);
        if let Some(world) = world {
            intents.push(Intent::World(WorldIntent::Controls(controls::for_scripts(
                &gestures,
                &self.touch,
                player.root_to_world(),
            ))));
            intents.extend(keys.into_iter().map(WorldIntent::Key).map(Intent::World));
            intents.push(Intent::World(WorldIntent::KeepDevices(
                gestures.iter().map(|gesture| gesture.input.id).collect(),
            )));
            let touching = if player.tabletop().is_some() || self.tools.is_some() {
                &[]
            } else {
                &gestures[..]
            };
            intents.extend(
                self.touch
                    .follow(touching, player.root_to_world(), world, now)
                    .into_iter()
                    .map(Intent::World),
            );
            let may_scroll = |gesture: &Gesture| !is_walking_stick(gesture, comfort);
            intents.extend(
                self.pages
                    .follow(touching, may_scroll, world, now)
                    .into_iter()
                    .map(Intent::World),
            );
            intents.extend(
                self.grips
                    .follow(&gestures, player)
                    .into_iter()
                    .map(Intent::ShiftTabletop),
            );
            let holders = self.holders();
            let free = gestures.iter().map(|gesture| gesture.input.id);
            let free = Vec::from_iter(free.filter(|id| !holders.contains(id)));
            let is_life_size = player.tabletop().is_none();
            if is_life_size {
                intents.push(Intent::Drive(self.steering.follow(
                    &all,
                    &free,
                    player,
                    comfort,
                    &mut self.aids,
                )));
                intents.extend(self.steering.turn(&all, comfort, now));
            }
            let talks =
                |gesture: &Gesture| is_talking(gesture, free.contains(&gesture.input.id), head);
            intents.push(Intent::Talk(all.iter().any(talks)));
            for mut gesture in gestures.iter().copied() {
                let is_free = free.contains(&gesture.input.id);
                let is_controller = gesture.input.device == Device::Controller;
                // To scripts the mouse is the right hand.
                let is_left_hand = gesture.is_left && gesture.input.device != Device::Pointer;
                if !is_free
                    || self.touch.is_press_taken(gesture.input.id)
                    || is_life_size && world.takes_hand(is_left_hand)
                    || pushes_to_talk && is_at_mouth(&gesture, head)
                {
                    gesture.select = Button::Up;
                }
                if is_life_size && is_walking_stick(&gesture, comfort)
                    || self.pages.is_on_a_page(gesture.input.id)
                {
                    (gesture.push, gesture.step) = (Button::Up, Vec2::ZERO);
                } else if is_life_size && is_controller && comfort.smooth_turning {
                    gesture.step = Vec2::ZERO;
                }
                // A controller that holds something keeps its stick.
                let uses_stick = gesture.push != Button::Up || gesture.step != Vec2::ZERO;
                if is_free || is_life_size && is_controller && uses_stick {
                    locomotion::steer(&gesture, player, world, &mut intents, &mut self.aids);
                }
            }
        }
        if self.double_grab.follow(
            gestures.iter().map(|gesture| gesture.input),
            &self.holders(),
            now,
        ) {
            self.host.recall(tracking);
        }
        self.host.keep_captures(self.holders());
        self.has_panel_been_open |= self.is_panel_open();
        intents.extend(
            self.host
                .panel
                .take_requests()
                .into_iter()
                .chain(self.typed.drain(..))
                .map(Intent::Panel),
        );
        intents
    }

    fn holders(&self) -> Vec<u64> {
        let holders = self.touch.holders().chain(self.grips.holders());
        holders
            .chain(self.tools.as_ref().and_then(Tools::holder))
            .collect()
    }

    /// `state` lacks only what the interface itself knows. `activity` is what the visit is waiting for.
    pub fn refresh(
        &mut self,
        mut state: PanelState,
        activity: Option<String>,
        player: &Player,
        now: Micros,
    ) {
        if self.is_panel_open() {
            state.status = activity.clone().unwrap_or(state.status);
            state.notice = self.notices.notice().into();
            state.chat = self.chat.iter().cloned().collect();
            for text in state.failures.iter_mut().chain([&mut state.places_note]) {
                *text = advice::for_the_panel(text);
            }
        }
        self.is_open_for_question &= self.is_panel_open();
        self.question_guard
            .apply(&mut state, self.host.panel.typing_state(), now);
        self.host.panel.set_state(state);
        if let Some(tracking) = player.tracking() {
            self.notices
                .update(activity, self.is_panel_open(), tracking, now);
        }
    }

    /// `level` is the microphone's.
    pub fn draw(&mut self, player: &Player, level: f32) {
        if player.tracking().is_some() {
            let markers = self
                .tools
                .as_ref()
                .and_then(|tools| tools.markers.drawing(player.root_to_world().inverse()));
            self.host.markers.show(markers);
            self.host
                .draw(self.aids.clone(), self.notices.label(), level);
        }
    }

    pub fn panel(&mut self) -> &mut Panel {
        &mut self.host.panel
    }

    /// Opens the panel where the user is looking.
    pub fn call_panel(&mut self, player: &Player) {
        player
            .tracking()
            .inspect(|tracking| self.host.recall(*tracking));
        self.open_panel();
    }

    /// A closed panel may be out of view. An open one stays, or a world could move its buttons under the pointer.
    pub fn show_panel(&mut self, player: &Player) {
        self.is_open_for_question = false;
        if !self.is_panel_open() {
            self.call_panel(player);
        }
    }

    /// For a question that `end_question` will follow.
    pub fn show_question(&mut self, player: &Player) {
        let is_its_only_use = self.is_open_for_question || !self.is_panel_open();
        self.show_panel(player);
        self.is_open_for_question = is_its_only_use;
    }

    /// Closes the panel again if the question opened it.
    pub fn end_question(&mut self) {
        if std::mem::take(&mut self.is_open_for_question) {
            self.host.panel.close();
        }
    }

    /// A script's text, which floats, or is on the panel if that is open.
    pub fn announce(&mut self, text: String, now: Micros) {
        match self.is_panel_open() {
            true => self.notices.tell(&format!("A script says: {text}"), now),
            false => self.notices.announce(text, now),
        }
    }

    pub fn is_panel_open(&self) -> bool {
        self.host.panel.is_open()
    }

    pub fn open_panel(&mut self) {
        self.host.panel.open();
        self.has_panel_been_open = true;
    }

    /// The user has the panel to go on with, so a failure need not end the program.
    pub fn has_panel_been_open(&self) -> bool {
        self.has_panel_been_open
    }

    pub fn notices(&mut self) -> &mut Notices {
        &mut self.notices
    }

    pub fn show_chat(&mut self, line: String, now: Micros) {
        self.console.print(&line);
        self.notices.announce(line.clone(), now);
        self.chat.push_back(line);
        if self.chat.len() > CHAT_LINES {
            self.chat.pop_front();
        }
    }

    pub fn forget_world(&mut self) {
        self.touch = Touch::default();
        self.pages = PagePointers::default();
        self.tools = None;
        self.grips = TableGrips::default();
        self.chat.clear();
    }
}

fn is_at_mouth(gesture: &Gesture, head: Affine3A) -> bool {
    let distance = gesture.input.pose.translation.distance(head.translation);
    gesture.input.device == Device::Hand && distance < MOUTH_RANGE
}

fn is_talking(gesture: &Gesture, is_free: bool, head: Affine3A) -> bool {
    let button = match gesture.input.device {
        Device::Controller if gesture.is_left => gesture.face,
        Device::Hand if is_at_mouth(gesture, head) => gesture.select,
        Device::Pointer if is_free => gesture.grab,
        _ => Button::Up,
    };
    matches!(button, Button::Held(_))
}

fn beam(ray: Affine3A, length: f32) -> (Shape, Affine3A) {
    let size = Vec3::new(BEAM_WIDTH, BEAM_WIDTH, length.max(0.01));
    (
        Shape::Beam,
        ray * Affine3A::from_scale_rotation_translation(
            size,
            Quat::IDENTITY,
            Vec3::NEG_Z * size.z / 2.0,
        ),
    )
}
