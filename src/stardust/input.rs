//! Pointers, controllers, hands and keys, in the terms that both releases share.

use std::collections::{BTreeMap, VecDeque};

use glam::{Affine3A, Vec2, Vec3};

use super::{keys::KeyStroke, panel::PanelView};

/// The field that stands for the whole world begins this many metres from the head. A compositor
/// gives input to the nearest field, so every nearer client comes first.
pub const BACKDROP_DISTANCE: f32 = 20.0;
/// A thumbstick at rest may be off its middle by this much.
const DEAD_ZONE: f32 = 0.15;
const MAX_WAITING: usize = 64;
/// An analogue button goes down above the first, and up again below the second.
const THRESHOLDS: [f32; 2] = [0.85, 0.6];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Device {
    Pointer,
    Controller,
    Hand,
}

impl Device {
    pub fn word(self) -> &'static str {
        ["mouse", "controllers", "hands"][self as usize]
    }
}

/// Each is a field with an input handler.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Region {
    Panel,
    World,
}

/// Relative to the client's root.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Input {
    pub id: u64,
    pub device: Device,
    pub is_left: Option<bool>,
    /// The device points along -Z. For a hand, this is the palm.
    pub pose: Affine3A,
    /// What pokes.
    pub tip: Vec3,
    pub buttons: Buttons,
    /// How far a thumbstick is pushed to the right and forward. It is at most 1 long.
    pub tilt: Vec2,
}

impl Input {
    pub fn is_in_use(&self) -> bool {
        self.buttons != Buttons::default() || self.tilt != Vec2::ZERO
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Buttons {
    pub select: bool,
    pub grab: bool,
    /// A mouse's middle button, or a click of the thumbstick.
    pub middle: bool,
    /// A controller's face button.
    pub face: bool,
    /// A thumbstick or a wheel: -1, 0 or 1 on each axis. Forward is positive.
    pub stick: Vec2,
}

pub enum Signal {
    /// A compositor gives keys to the region that the pointer is on.
    Key(Region, KeyStroke),
    /// Another client asks us to close.
    Dismissed,
    /// The toolkit or another client has put the panel here, relative to the root.
    PanelMoved(Affine3A),
}

pub trait InputSource {
    /// Gives a toolkit its frame. It sees only the latest state of a device, so this must not be put off.
    fn run_toolkit(&self) {}

    /// Every input that is ours just now.
    fn take(&self) -> (Vec<Input>, Vec<Signal>);

    /// Whether Stardust's own toolkit takes grabs from near, and outlines the buttons.
    fn has_toolkit(&self) -> bool;

    /// False if it must be tried again.
    fn place_panel(&self, view: &PanelView) -> bool;

    /// Relative to the client's root.
    fn place_backdrop(&self, centre: Affine3A) -> bool;

    /// Keeps an input from every other client, or gives it back.
    fn capture(&self, id: u64, is_wanted: bool);
}

/// What has come since the last frame. `M` is a release's handle to an input method.
pub struct Inbox<M> {
    methods: BTreeMap<u64, Method<M>>,
    signals: Vec<Signal>,
    /// Each region has its own number for a device, and a hand or a controller reaches both.
    has_copies: bool,
}

struct Method<M> {
    /// For each region that the device reaches.
    handles: [Option<M>; 2],
    /// One for each change of the device's buttons, so that a click between two frames is not lost.
    states: VecDeque<Input>,
}

impl<M> Method<M> {
    /// A device that has left stays until the click that it made has been taken.
    fn is_wanted(&self) -> bool {
        self.handles.iter().any(Option::is_some) || self.states.len() > 1
    }
}

impl<M> Default for Inbox<M> {
    fn default() -> Self {
        Self {
            methods: BTreeMap::new(),
            signals: Vec::new(),
            has_copies: false,
        }
    }
}

impl<M> Inbox<M> {
    pub fn with_copies() -> Self {
        Self {
            has_copies: true,
            ..Self::default()
        }
    }

    pub fn gain(&mut self, region: Region, id: u64, handle: M) {
        let method = self.methods.entry(id).or_insert_with(|| Method {
            handles: [None, None],
            states: VecDeque::new(),
        });
        method.handles[region as usize] = Some(handle);
    }

    /// `value` looks a name up in the input's datamap. A number is the first of the two.
    /// `is_behind` says that another handler has it first.
    pub fn update(
        &mut self,
        region: Region,
        mut input: Input,
        is_behind: bool,
        value: impl Fn(&str) -> Vec2,
    ) {
        // Each region has its own order of messages, so only one is listened to.
        let is_listened_to = self
            .handle(input.id)
            .is_some_and(|(first, _)| first == region);
        let is_sound = input.pose.is_finite() && input.tip.is_finite();
        if !is_listened_to || !is_sound {
            return;
        }
        let Some(Method { states, .. }) = self.methods.get_mut(&input.id) else {
            return;
        };
        // A pointer goes through every field on its way, and is for the first.
        if is_behind && input.device == Device::Pointer {
            return states.clear();
        }
        let before = states.back().map(|last| last.buttons).unwrap_or_default();
        let is_down = |level: f32, was_down: bool| level > THRESHOLDS[usize::from(was_down)];
        let stick = value("scroll") + value("scroll_discrete");
        let grab = is_down(value("grab").x + value("grab_strength").x, before.grab);
        let axis = |axis: usize| {
            f32::from(u8::from(is_down(
                stick[axis].abs(),
                before.stick[axis] != 0.0,
            ))) * stick[axis].signum()
        };
        input.buttons = Buttons {
            // A fist pinches too.
            select: is_down(value("select").x + value("pinch_strength").x, before.select)
                && !(grab && input.device == Device::Hand),
            grab,
            middle: is_down(value("middle").x, before.middle),
            face: is_down(value("context").x, before.face) && input.device == Device::Controller,
            stick: Vec2::new(axis(0), axis(1)),
        };
        if input.device == Device::Controller && stick.is_finite() {
            let share = (stick.length() - DEAD_ZONE) / (1.0 - DEAD_ZONE);
            input.tilt = stick.normalize_or_zero() * share.clamp(0.0, 1.0);
        }
        if input.buttons == before || states.len() >= MAX_WAITING {
            states.pop_back();
        }
        states.push_back(input);
    }

    pub fn lose(&mut self, region: Region, id: u64) {
        self.methods
            .entry(id)
            .and_modify(|method| method.handles[region as usize] = None);
        self.methods.retain(|_, method| method.is_wanted());
    }

    pub fn handle(&self, id: u64) -> Option<(Region, &M)> {
        let handles = &self.methods.get(&id)?.handles;
        [Region::Panel, Region::World]
            .into_iter()
            .find_map(|region| Some((region, handles[region as usize].as_ref()?)))
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.signals.len() < 16 * MAX_WAITING {
            self.signals.push(signal);
        }
    }

    pub fn take(&mut self) -> (Vec<Input>, Vec<Signal>) {
        if self.methods.is_empty() {
            return (Vec::new(), std::mem::take(&mut self.signals));
        }
        let device = |method: &Method<M>| method.states.front().map(|input| input.device);
        let reaches_world = |method: &Method<M>| method.handles[Region::World as usize].is_some();
        let in_world = Vec::from_iter(
            self.methods
                .values()
                .filter(|method| self.has_copies && reaches_world(method))
                .filter_map(device),
        );
        let is_copy = |method: &Method<M>| {
            !reaches_world(method)
                && device(method)
                    .is_some_and(|device| device != Device::Pointer && in_world.contains(&device))
        };
        let next = |method: &mut Method<M>| {
            let input = if is_copy(method) {
                None
            } else {
                method.states.front().copied()
            };
            if method.states.len() > 1 {
                method.states.pop_front();
            }
            input
        };
        let inputs = self.methods.values_mut().filter_map(next).collect();
        self.methods.retain(|_, method| method.is_wanted());
        (inputs, std::mem::take(&mut self.signals))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(inbox: &mut Inbox<()>, region: Region, id: u64, device: Device, is_behind: bool) {
        let input = Input {
            id,
            device,
            is_left: None,
            pose: Affine3A::IDENTITY,
            tip: Vec3::ZERO,
            buttons: Buttons::default(),
            tilt: Vec2::ZERO,
        };
        inbox.gain(region, id, ());
        inbox.update(region, input, is_behind, |_| Vec2::X);
    }

    #[test]
    fn a_hand_that_reaches_only_the_panel_is_dropped_only_where_it_is_a_copy() {
        for (mut inbox, count) in [(Inbox::default(), 2), (Inbox::with_copies(), 1)] {
            report(&mut inbox, Region::Panel, 1, Device::Hand, false);
            report(&mut inbox, Region::World, 2, Device::Hand, false);
            assert_eq!(inbox.take().0.len(), count);
        }
    }

    #[test]
    fn a_click_is_kept_though_the_pointer_has_left_by_the_next_frame() {
        let mut inbox = Inbox::default();
        report(&mut inbox, Region::Panel, 1, Device::Pointer, false);
        let input = inbox.methods[&1].states[0];
        inbox.update(Region::Panel, input, false, |_| Vec2::ZERO);
        inbox.lose(Region::Panel, 1);
        assert!(inbox.take().0[0].buttons.select);
        assert_eq!(inbox.take().0, []);
    }

    #[test]
    fn a_pointer_over_another_client_is_gone_and_not_released() {
        let mut inbox = Inbox::default();
        report(&mut inbox, Region::World, 1, Device::Pointer, false);
        assert!(inbox.take().0[0].buttons.select);
        report(&mut inbox, Region::World, 1, Device::Pointer, true);
        assert_eq!(inbox.take().0, []);
    }
}
