//! Pointing at entities, clicking them and reaching for them.

use std::{collections::BTreeMap, f32::consts::FRAC_PI_2};

use glam::{Affine3A, DAffine3, DVec3, Quat, Vec3};
use serde_json::json;
use uuid::Uuid;

use super::{
    hold::{Held, can_grab},
    intent::{WorldIntent, WorldView},
};
use crate::{
    base::{
        clock::{MILLISECOND, Micros},
        pose::Pose,
    },
    entity::{braced, prop},
    physics::Hit,
    scripts::{ScriptEvent, vector_json},
    stardust::{
        gestures::{Button, Gesture},
        input::Device,
    },
    world::World,
};

/// Within this many metres a hand touches; beyond, it points.
const ARMS_LENGTH: f64 = 0.3;
const DOUBLE_CLICK: Micros = 400 * MILLISECOND;
const REPEAT_INTERVAL: Micros = 50 * MILLISECOND;
/// The devices as Overte's controller scripts name them, by their numbers.
const HANDS: [&str; 3] = ["mouse", "left", "right"];
/// From a mouse's pointer, which starts at the eye, to where it holds a tool.
const MOUSE_HAND: Vec3 = Vec3::new(0.15, -0.2, -0.45);

#[derive(Default)]
pub struct Touch {
    devices: BTreeMap<u64, Toucher>,
}

/// What one device is doing.
#[derive(Default)]
struct Toucher {
    /// The device as scripts know it: 0 for a mouse, 1 for the left hand, 2 for the right.
    number: usize,
    hovered: Option<Hit>,
    /// What the device has pressed, and whether from near.
    pressed: Option<(Hit, bool)>,
    /// The last press went to a script or to what the other hand holds, and therefore does not teleport.
    is_press_taken: bool,
    last_click: Option<(Uuid, Micros)>,
    held: Option<Held>,
    next_repeat: Micros,
}

/// Whether a click or a grab would do anything.
pub fn is_interactive(world: &World, id: Uuid) -> bool {
    world
        .get(id)
        .is_some_and(|entity| !entity.text(prop::SCRIPT).is_empty())
        || can_grab(world, id, false).is_some()
}

/// One device's frame: what it can see, and where its intents go.
pub struct TouchFrame<'a> {
    pub view: &'a dyn WorldView,
    pub intents: &'a mut Vec<WorldIntent>,
    /// The way that the device points, and the pose of the hand that holds it, in the world.
    direction: DVec3,
    pub palm: Pose,
    /// Metres of the world for each metre of the room.
    pub scale: f64,
    pub now: Micros,
}

impl TouchFrame<'_> {
    /// Overte's controller scripts call an entity's methods with the hand and the session.
    pub fn call(&mut self, id: Uuid, method: &'static str, hand: &str) {
        if let Some(session) = self.view.script_session() {
            let arguments = vec![json!([hand, braced(session)])];
            self.intents.push(WorldIntent::Script(ScriptEvent::Method(
                id, method, arguments,
            )));
        }
    }
}

impl Touch {
    pub fn is_press_taken(&self, device: u64) -> bool {
        self.devices
            .get(&device)
            .is_some_and(|toucher| toucher.is_press_taken)
    }

    pub fn has_equipped(&self, device: u64) -> bool {
        let held = self
            .devices
            .get(&device)
            .and_then(|toucher| toucher.held.as_ref());
        held.is_some_and(Held::is_equipped)
    }

    pub fn holders(&self) -> impl Iterator<Item = u64> {
        self.devices
            .iter()
            .filter(|(_, toucher)| toucher.held.is_some())
            .map(|(id, _)| *id)
    }

    pub fn follow(
        &mut self,
        gestures: &[Gesture],
        to_world: DAffine3,
        view: &dyn WorldView,
        now: Micros,
    ) -> Vec<WorldIntent> {
        let mut intents = Vec::new();
        let frame = &mut TouchFrame {
            view,
            intents: &mut intents,
            direction: DVec3::ZERO,
            palm: Pose::default(),
            scale: to_world.x_axis.length(),
            now,
        };
        for (_, mut toucher) in self.devices.extract_if(.., |id, _| {
            gestures.iter().all(|gesture| gesture.input.id != *id)
        }) {
            toucher.hover(None, false, frame);
            toucher.release(false, frame);
            if let Some(held) = toucher.held {
                held.let_go(frame);
            }
        }
        let held = Vec::from_iter(
            self.devices
                .values()
                .filter_map(|toucher| Some(toucher.held.as_ref()?.id())),
        );
        for gesture in gestures {
            let Gesture {
                input,
                select,
                grab,
                ..
            } = *gesture;
            let is_pointer = input.device == Device::Pointer;
            let toucher = self.devices.entry(input.id).or_default();
            toucher.number = if is_pointer {
                0
            } else {
                2 - usize::from(gesture.is_left)
            };
            frame.direction = -(to_world * gesture.ray.as_daffine3()).z_axis.normalize();
            let palm = gesture.palm().unwrap_or_else(|| {
                input.pose
                    * Affine3A::from_rotation_translation(
                        Quat::from_rotation_z(-FRAC_PI_2),
                        MOUSE_HAND,
                    )
            });
            frame.palm = Pose::of(to_world * palm.as_daffine3());
            let target = view.hits(input.id).target;
            let is_near = !is_pointer
                && target.is_some_and(|hit| {
                    hit.point.distance(frame.palm.position) < ARMS_LENGTH * frame.scale
                });
            let repeats = now >= toucher.next_repeat;
            if repeats {
                toucher.next_repeat = now + REPEAT_INTERVAL;
            }

            toucher.hover(target, repeats, frame);
            toucher.is_press_taken &= select != Button::Up && select != Button::Pressed;
            match (select, target) {
                (Button::Pressed, Some(hit)) => {
                    toucher.press(hit, is_near, frame);
                    toucher.is_press_taken |= held.contains(&hit.id);
                }
                (Button::Held(_), _) if repeats => toucher.keep_pressing(frame),
                (Button::Released(_) | Button::Up, _) => toucher.release(true, frame),
                _ => {}
            }
            toucher.hold(grab, target.map(|hit| (hit, is_near)), repeats, frame);
        }
        intents
    }
}

impl Toucher {
    fn point(&self, methods: &[&'static str], kind: &str, hit: Hit, frame: &mut TouchFrame<'_>) {
        let (Some((entity, pose)), Some(_)) = (
            frame.view.world().seen_from(hit.id, frame.view.eye()),
            frame.view.script_session(),
        ) else {
            return;
        };
        // From the top left corner of its face.
        let size = entity.dimensions();
        let corner =
            pose.inverse().transform(hit.point).as_vec3() - size * (entity.centre_offset() - 0.5);
        let is_button = kind != "Move";
        let event = json!({
            "type": kind, "id": self.number, "pos2D": {"x": corner.x, "y": size.y - corner.y}, "pos3D": vector_json(hit.point),
            "normal": vector_json(hit.normal.into()), "direction": vector_json(frame.direction), "keyboardModifiers": 0,
            "button": if is_button { "Primary" } else { "None" }, "isPrimaryButton": is_button, "isLeftButton": is_button,
            "isPrimaryHeld": self.pressed.is_some(), "isSecondaryHeld": false, "isTertiaryHeld": false,
        });
        for method in methods {
            frame.intents.push(WorldIntent::Script(ScriptEvent::Method(
                hit.id,
                method,
                vec![event.clone()],
            )));
        }
    }

    fn trigger(&self, [far, near]: [&'static str; 2], frame: &mut TouchFrame<'_>) {
        if self.number > 0
            && let Some((hit, is_near)) = self.pressed
        {
            frame.call(hit.id, if is_near { near } else { far }, HANDS[self.number]);
        }
    }

    fn hover(&mut self, target: Option<Hit>, repeats: bool, frame: &mut TouchFrame<'_>) {
        let before = self.hovered;
        if before.map(|hit| hit.id) != target.map(|hit| hit.id) {
            if let Some(hit) = before {
                self.point(&["hoverLeaveEntity"], "Move", hit, frame);
            }
            if let Some(hit) = target {
                self.point(&["hoverEnterEntity"], "Move", hit, frame);
            }
            self.hovered = target;
        } else if repeats
            && before != target
            && let Some(hit) = target
        {
            self.point(
                &["mouseMoveOnEntity", "hoverOverEntity"],
                "Move",
                hit,
                frame,
            );
            self.hovered = target;
        }
    }

    fn press(&mut self, hit: Hit, is_near: bool, frame: &mut TouchFrame<'_>) {
        self.pressed = Some((hit, is_near));
        self.is_press_taken = frame.view.takes_presses(hit.id);
        self.point(
            &["mousePressOnEntity", "clickDownOnEntity"],
            "Press",
            hit,
            frame,
        );
        let last_click = self.last_click.replace((hit.id, frame.now));
        if last_click.is_some_and(|(id, at)| id == hit.id && frame.now < at + DOUBLE_CLICK) {
            self.point(&["mouseDoublePressOnEntity"], "DoublePress", hit, frame);
        }
        self.trigger(["startFarTrigger", "startNearTrigger"], frame);
    }

    fn keep_pressing(&self, frame: &mut TouchFrame<'_>) {
        if let Some((hit, _)) = self.pressed {
            self.point(&["holdingClickOnEntity"], "Move", hit, frame);
        }
        self.trigger(["continueFarTrigger", "continueNearTrigger"], frame);
    }

    /// A press that another client has taken over is no click.
    fn release(&mut self, is_click: bool, frame: &mut TouchFrame<'_>) {
        self.trigger(["stopFarTrigger", "stopNearTrigger"], frame);
        if let Some((hit, _)) = self.pressed.take()
            && is_click
        {
            if let Some(under) = self.hovered {
                self.point(&["mouseReleaseOnEntity"], "Release", under, frame);
            }
            self.point(&["clickReleaseOnEntity"], "Release", hit, frame);
        }
    }

    /// A grab holds until it ends. An equipped entity stays until the next grab.
    fn hold(
        &mut self,
        grab: Button,
        target: Option<(Hit, bool)>,
        repeats: bool,
        frame: &mut TouchFrame<'_>,
    ) {
        let hand = HANDS[self.number];
        match (self.held.take(), grab) {
            (None, Button::Pressed) => {
                self.held =
                    target.and_then(|(hit, is_near)| Held::pick_up(hit.id, is_near, hand, frame));
            }
            (None, _) => {}
            (Some(mut held), _) => {
                let is_kept = match held.is_equipped() {
                    true => grab != Button::Pressed,
                    false => matches!(grab, Button::Held(_)),
                };
                match is_kept && held.carry(repeats, frame) {
                    true => self.held = Some(held),
                    false => held.let_go(frame),
                }
            }
        }
    }
}
