//! Pointing at entities, clicking them and picking them up.

use std::collections::BTreeMap;

use glam::{DAffine3, DVec3};
use serde_json::json;
use uuid::Uuid;

use super::intent::{WorldIntent, WorldView};
use crate::{
    base::{
        clock::{MILLISECOND, Micros, seconds},
        pose::Pose,
    },
    entity::{Entity, braced, prop},
    physics::{BodyState, Hit, is_grabbable},
    scripts::{ScriptEvent, vector_json},
    stardust::{
        gestures::{Button, Gesture},
        input::Device,
    },
    world::World,
};

/// Within this many metres a hand touches; beyond, it points.
const ARMS_LENGTH: f64 = 0.3;
/// From afar, only what is dynamic or smaller than this can be picked up: not a wall that nobody locked.
const LARGEST_FROM_AFAR: f32 = 2.0;
const DOUBLE_CLICK: Micros = 400 * MILLISECOND;
const REPEAT_INTERVAL: Micros = 50 * MILLISECOND;
/// A throw has the speed of about this many seconds before it.
const SWING_TIME: f64 = 0.06;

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
    last_click: Option<(Uuid, Micros)>,
    held: Option<Held>,
    next_repeat: Micros,
}

struct Held {
    id: Uuid,
    is_near: bool,
    /// Relative to the input.
    grip: Pose,
    movement: BodyState,
    moved_at: Micros,
}

/// An entity, or the parent that it hands its grabs to.
fn grabbed(world: &World, id: Uuid) -> Option<&Entity> {
    let parent = |entity: &&Entity| {
        if !entity.flag(prop::GRAB_GRAB_DELEGATE_TO_PARENT) {
            return None;
        }
        Some(&**world.get(entity.parent()?)?)
    };
    std::iter::successors(world.get(id).map(|entity| &**entity), parent)
        .take(64)
        .filter(|entity| is_grabbable(entity))
        .last()
}

fn can_grab(world: &World, id: Uuid, is_near: bool) -> Option<Uuid> {
    let entity = grabbed(world, id)?;
    (is_near || entity.flag(prop::DYNAMIC) || entity.dimensions().max_element() < LARGEST_FROM_AFAR)
        .then_some(entity.id)
}

/// Whether a click or a grab would do anything.
pub fn is_interactive(world: &World, id: Uuid) -> bool {
    world
        .get(id)
        .is_some_and(|entity| !entity.text(prop::SCRIPT).is_empty())
        || can_grab(world, id, false).is_some()
}

/// One device's frame: what it can see, and where its intents go.
struct TouchFrame<'a> {
    view: &'a dyn WorldView,
    intents: &'a mut Vec<WorldIntent>,
    /// The way that the device points, in the world.
    direction: DVec3,
    now: Micros,
}

impl Touch {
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
            now,
        };
        for (_, mut toucher) in self.devices.extract_if(.., |id, _| {
            gestures.iter().all(|gesture| gesture.input.id != *id)
        }) {
            toucher.hover(None, false, frame);
            toucher.release(false, frame);
            toucher.let_go(frame);
        }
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
            let hand = Pose::of(to_world * input.pose.as_daffine3());
            let target = view.hits(input.id).target;
            let is_near = !is_pointer
                && target.is_some_and(|hit| hit.point.distance(hand.position) < ARMS_LENGTH);
            let repeats = now >= toucher.next_repeat;
            if repeats {
                toucher.next_repeat = now + REPEAT_INTERVAL;
            }

            toucher.hover(target, repeats, frame);
            match (select, target) {
                (Button::Pressed, Some(hit)) => toucher.press(hit, is_near, frame),
                (Button::Held(_), _) if repeats => toucher.keep_pressing(frame),
                (Button::Released(_) | Button::Up, _) => toucher.release(true, frame),
                _ => {}
            }
            match (grab, target) {
                (Button::Pressed, Some(hit)) => toucher.pick_up(hit.id, is_near, hand, frame),
                (Button::Held(_), _) => toucher.carry(hand, repeats, frame),
                _ => toucher.let_go(frame),
            }
        }
        intents
    }
}

impl Toucher {
    fn point(&self, methods: &[&'static str], kind: &str, hit: Hit, frame: &mut TouchFrame<'_>) {
        let (Some((entity, pose)), Some(_)) = (
            frame.view.world().placed(hit.id),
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

    /// Overte's controller scripts call these with the hand and the session.
    fn call(&self, id: Uuid, method: &'static str, frame: &mut TouchFrame<'_>) {
        if let Some(session) = frame.view.script_session() {
            let arguments = json!([(["mouse", "left", "right"][self.number]), braced(session)]);
            frame.intents.push(WorldIntent::Script(ScriptEvent::Method(
                id,
                method,
                vec![arguments],
            )));
        }
    }

    fn trigger(&self, [far, near]: [&'static str; 2], frame: &mut TouchFrame<'_>) {
        if self.number > 0
            && let Some((hit, is_near)) = self.pressed
        {
            self.call(hit.id, if is_near { near } else { far }, frame);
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

    fn pick_up(&mut self, id: Uuid, is_near: bool, hand: Pose, frame: &mut TouchFrame<'_>) {
        let world = frame.view.world();
        if let Some(id) = can_grab(world, id, is_near)
            && let Ok(pose) = world.pose(id)
            && frame.view.may_grab(id)
        {
            let movement = BodyState {
                pose,
                ..BodyState::default()
            };
            self.held = Some(Held {
                id,
                is_near,
                grip: hand.inverse() * pose,
                movement,
                moved_at: frame.now,
            });
            frame.intents.push(WorldIntent::Grab(id));
            self.call(
                id,
                if is_near {
                    "startNearGrab"
                } else {
                    "startDistanceGrab"
                },
                frame,
            );
        }
    }

    fn carry(&mut self, hand: Pose, repeats: bool, frame: &mut TouchFrame<'_>) {
        let Some(held) = &mut self.held else {
            return;
        };
        // Someone else has taken it, or it has gone.
        if !frame.view.world().is_carried(held.id) {
            return self.let_go(frame);
        }
        held.follow(hand, frame.now);
        frame
            .intents
            .push(WorldIntent::Hold(held.id, held.movement));
        let id = held.id;
        let is_near = held.is_near;
        if repeats {
            self.call(
                id,
                if is_near {
                    "continueNearGrab"
                } else {
                    "continueDistanceGrab"
                },
                frame,
            );
        }
    }

    fn let_go(&mut self, frame: &mut TouchFrame<'_>) {
        if let Some(Held { id, movement, .. }) = self.held.take() {
            frame.intents.push(WorldIntent::Throw(id, movement));
            self.call(id, "releaseGrab", frame);
        }
    }
}

impl Held {
    fn follow(&mut self, hand: Pose, now: Micros) {
        let pose = hand * self.grip;
        let before = self.movement;
        let elapsed = seconds(now - std::mem::replace(&mut self.moved_at, now)).max(1e-3);
        let share = (1.0 - (-elapsed / SWING_TIME).exp()) as f32;
        let turn = pose.rotation * before.pose.rotation.inverse();
        let shortest_turn = if turn.w < 0.0 { -turn } else { turn };
        self.movement = BodyState {
            pose,
            velocity: before.velocity.lerp(
                ((pose.position - before.pose.position) / elapsed).as_vec3(),
                share,
            ),
            spin: before
                .spin
                .lerp((shortest_turn.to_scaled_axis() / elapsed).as_vec3(), share),
        };
    }
}
