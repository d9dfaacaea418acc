//! What a user in a Stardust session sees and handles besides the world. It reads the world and gives intents.

mod console;
mod devices;
mod grips;
pub mod intent;
mod locomotion;
mod notices;
#[cfg(test)]
mod tests;
mod touch;

use std::{collections::VecDeque, pin::pin, time::Duration};

use glam::{Affine3A, Quat, Vec3};

use self::{
    console::Console,
    devices::Devices,
    grips::TableGrips,
    intent::{Intent, WorldIntent, WorldView},
    notices::Notices,
    touch::Touch,
};
use crate::{
    base::clock::Micros,
    player::Player,
    scripts::Controls,
    stardust::{
        gestures::{Gesture, Gestures},
        input::Device,
        overlay::{Drawing, Shape},
        panel::{PanelRequest, PanelState, host::PanelHost},
    },
};

const BEAM_WIDTH: f32 = 0.003;
const CHAT_LINES: usize = 16;
/// Stands in for the frames while the visit waits for something else.
const TOOLKIT_INTERVAL: Duration = Duration::from_millis(10);

pub struct Ui {
    host: PanelHost,
    devices: Devices,
    gestures: Gestures,
    touch: Touch,
    grips: TableGrips,
    notices: Notices,
    console: Console,
    /// From the terminal, since the last `input`.
    typed: Vec<PanelRequest>,
    chat: VecDeque<String>,
    /// The beams and markers of the last `input`.
    aids: Drawing,
    has_panel_been_open: bool,
}

impl Ui {
    /// With `has_chat`, the terminal is used for chat even if it is not interactive.
    pub fn new(host: PanelHost, has_chat: bool) -> Self {
        Self {
            host,
            devices: Devices::default(),
            gestures: Gestures::default(),
            touch: Touch::default(),
            grips: TableGrips::default(),
            notices: Notices::default(),
            console: Console::open(has_chat),
            typed: Vec::new(),
            chat: VecDeque::new(),
            aids: Drawing::default(),
            has_panel_been_open: false,
        }
    }

    /// Takes what the devices and the terminal have sent. False if `input` would find nothing new in it.
    /// Typed lines wait while `is_joining`, since nobody could read them yet.
    pub fn listen(&mut self, player: &Player, is_joining: bool) -> bool {
        let Some(tracking) = player.tracking() else {
            return false;
        };
        let (inputs, has_signals) = self.host.take_input(tracking);
        if !is_joining {
            self.typed.extend(self.console.requests());
        }
        self.devices.update(inputs) || has_signals || !self.typed.is_empty()
    }

    /// Awaits work that holds up the frames. A click on the panel meanwhile is kept for the next.
    pub async fn listen_during<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            match tokio::time::timeout(TOOLKIT_INTERVAL, &mut work).await {
                Ok(outcome) => return outcome,
                Err(_) => self.host.run_toolkit(),
            }
        }
    }

    /// One frame of input, after `listen`. The panel takes what is meant for it, and the rest goes to the world.
    pub fn input(
        &mut self,
        player: &Player,
        world: Option<&dyn WorldView>,
        now: Micros,
    ) -> Vec<Intent> {
        let Some(tracking) = player.tracking() else {
            return Vec::new();
        };
        let mut gestures =
            self.gestures
                .follow(self.devices.inputs(), tracking.feet * tracking.head, now);
        let hands = [true, false].map(|is_left| {
            gestures
                .iter()
                .filter(|gesture| gesture.is_left == is_left)
                .find_map(palm)
        });
        let mut intents = vec![Intent::MoveHands(hands)];

        let beams = self.host.take_gestures(&mut gestures, &self.holders());
        self.aids = Drawing {
            labels: Vec::new(),
            shapes: beams
                .into_iter()
                .map(|(ray, length)| beam(ray, length))
                .collect(),
        };
        if let Some(world) = world {
            intents.push(Intent::World(WorldIntent::Controls(controls(&gestures))));
            intents.push(Intent::World(WorldIntent::KeepDevices(
                gestures.iter().map(|gesture| gesture.input.id).collect(),
            )));
            let touching = if player.tabletop().is_some() {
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
            intents.extend(
                self.grips
                    .follow(&gestures, player)
                    .into_iter()
                    .map(Intent::ShiftTabletop),
            );
            let holders = self.holders();
            for gesture in gestures
                .iter()
                .filter(|gesture| !holders.contains(&gesture.input.id))
            {
                locomotion::steer(gesture, player, world, &mut intents, &mut self.aids);
            }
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
        self.touch.holders().chain(self.grips.holders()).collect()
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
        }
        self.host.panel.set_state(state);
        if let Some(tracking) = player.tracking() {
            self.notices
                .update(activity, self.is_panel_open(), tracking, now);
        }
    }

    pub fn draw(&mut self, player: &Player) {
        if player.tracking().is_none() {
            return;
        }
        let mut aids = self.aids.clone();
        if let Some(label) = self.notices.label() {
            aids.labels.push(label.clone());
            aids.shapes.push((Shape::Backing, label.backing()));
        }
        self.host.draw(aids);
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
        self.grips = TableGrips::default();
        self.chat.clear();
    }
}

/// The hands and controllers, as scripts read them.
fn controls(gestures: &[Gesture]) -> Controls {
    [true, false].map(|is_left| {
        let gesture = gestures
            .iter()
            .find(|gesture| gesture.is_left == is_left && gesture.input.device != Device::Pointer);
        let held = gesture
            .map(|gesture| gesture.input.buttons)
            .unwrap_or_default();
        [
            held.select.into(),
            held.grab.into(),
            held.stick.x,
            -held.stick.y,
        ]
    })
}

/// A controller is held with the thumb up.
fn palm(gesture: &Gesture) -> Option<Affine3A> {
    let roll = std::f32::consts::FRAC_PI_2 * if gesture.is_left { 1.0 } else { -1.0 };
    match gesture.input.device {
        Device::Pointer => None,
        Device::Hand => Some(gesture.input.pose),
        Device::Controller => Some(gesture.input.pose * Affine3A::from_rotation_z(roll)),
    }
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
