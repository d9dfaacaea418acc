//! Pointing at entities, clicking them and picking them up.

use std::collections::BTreeMap;

use glam::{DAffine3, DVec3};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use crate::{
    app::venue::Venue,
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
    fingers: BTreeMap<u64, Finger>,
}

/// What one input is doing.
#[derive(Default)]
struct Finger {
    /// As scripts know it: 0 for a mouse, 1 for the left hand, 2 for the right.
    number: usize,
    hovered: Option<Hit>,
    /// And whether from near.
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

/// It, or the parent that it hands its grabs to.
fn grabbed(world: &World, id: Uuid) -> Option<&Entity> {
    let parent = |entity: &&Entity| {
        Some(
            &**world.get(
                entity
                    .parent()
                    .filter(|_| entity.flag(prop::GRAB_GRAB_DELEGATE_TO_PARENT))?,
            )?,
        )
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

pub fn answers(world: &World, id: Uuid) -> bool {
    world
        .get(id)
        .is_some_and(|entity| !entity.text(prop::SCRIPT).is_empty())
        || can_grab(world, id, false).is_some()
}

impl Touch {
    pub fn holders(&self) -> impl Iterator<Item = u64> {
        self.fingers
            .iter()
            .filter(|(_, finger)| finger.held.is_some())
            .map(|(id, _)| *id)
    }

    pub fn follow(
        &mut self,
        now: Micros,
        gestures: &[Gesture],
        to_world: DAffine3,
        venue: &mut Venue,
    ) {
        for (_, mut finger) in self.fingers.extract_if(.., |id, _| {
            gestures.iter().all(|gesture| gesture.input.id != *id)
        }) {
            finger.hover(None, DVec3::ZERO, false, venue);
            finger.release(DVec3::ZERO, false, venue);
            finger.let_go(now, venue);
        }
        for gesture in gestures {
            let Gesture {
                input,
                select,
                grab,
                ..
            } = *gesture;
            let (finger, hand) = (
                self.fingers.entry(input.id).or_default(),
                Pose::of(to_world * input.pose.as_daffine3()),
            );
            finger.number = if input.device == Device::Pointer {
                0
            } else {
                2 - usize::from(gesture.is_left)
            };
            let direction = -(to_world * gesture.ray.as_daffine3()).z_axis.normalize();
            let target = venue
                .handling
                .sightings
                .get(&input.id)
                .and_then(|sighting| sighting.target);
            let is_near = input.device != Device::Pointer
                && target.is_some_and(|hit| hit.point.distance(hand.position) < ARMS_LENGTH);
            let repeats = now >= finger.next_repeat;
            finger.next_repeat = if repeats {
                now + REPEAT_INTERVAL
            } else {
                finger.next_repeat
            };
            finger.hover(target, direction, repeats, venue);
            match (select, target) {
                (Button::Pressed, Some(hit)) => finger.press(hit, is_near, direction, now, venue),
                (Button::Held(_), _) if repeats => finger.keep_pressing(direction, venue),
                (Button::Released(_) | Button::Up, _) => finger.release(direction, true, venue),
                _ => {}
            }
            match (grab, target) {
                (Button::Pressed, Some(hit)) => finger.pick_up(hit.id, is_near, hand, now, venue),
                (Button::Held(_), _) => finger.carry(hand, repeats, now, venue),
                _ => finger.let_go(now, venue),
            }
        }
    }
}

impl Finger {
    fn point(
        &self,
        venue: &mut Venue,
        methods: &[&'static str],
        kind: &str,
        hit: Hit,
        direction: DVec3,
    ) {
        let world = &venue.session.world;
        let Some((entity, pose)) = world
            .get(hit.id)
            .zip(world.pose(hit.id).ok())
            .filter(|_| venue.scripting.is_running())
        else {
            return;
        };
        // From the top left corner of its face.
        let (local, size) = (
            pose.inverse().transform(hit.point).as_vec3(),
            entity.dimensions(),
        );
        let corner = local - size * (entity.centre_offset() - 0.5);
        let (is_button, is_held) = (kind != "Move", self.pressed.is_some());
        let event = json!({
            "type": kind, "id": self.number, "pos2D": {"x": corner.x, "y": size.y - corner.y}, "pos3D": vector_json(hit.point),
            "normal": vector_json(hit.normal.into()), "direction": vector_json(direction), "keyboardModifiers": 0,
            "button": if is_button { "Primary" } else { "None" }, "isPrimaryButton": is_button, "isLeftButton": is_button,
            "isPrimaryHeld": is_held, "isSecondaryHeld": false, "isTertiaryHeld": false,
        });
        methods.iter().for_each(|method| {
            venue
                .scripting
                .cue(ScriptEvent::Method(hit.id, method, vec![event.clone()]))
        });
    }

    /// Overte's controller scripts call these with the hand and the session.
    fn call(&self, venue: &mut Venue, id: Uuid, method: &'static str) {
        let session = braced(venue.session.admission.unwrap_or_default().id);
        venue.scripting.cue(ScriptEvent::Method(
            id,
            method,
            vec![Json::from_iter([
                ["mouse", "left", "right"][self.number],
                &session,
            ])],
        ));
    }

    fn trigger(&self, venue: &mut Venue, [far, near]: [&'static str; 2]) {
        if let Some((hit, is_near)) = self.pressed.filter(|_| self.number > 0) {
            self.call(venue, hit.id, if is_near { near } else { far });
        }
    }

    fn hover(&mut self, target: Option<Hit>, direction: DVec3, repeats: bool, venue: &mut Venue) {
        let before = self.hovered;
        if before.map(|hit| hit.id) != target.map(|hit| hit.id) {
            before
                .into_iter()
                .for_each(|hit| self.point(venue, &["hoverLeaveEntity"], "Move", hit, direction));
            target
                .into_iter()
                .for_each(|hit| self.point(venue, &["hoverEnterEntity"], "Move", hit, direction));
            self.hovered = target;
        } else if let Some(hit) = target.filter(|_| repeats && before != target) {
            self.point(
                venue,
                &["mouseMoveOnEntity", "hoverOverEntity"],
                "Move",
                hit,
                direction,
            );
            self.hovered = target;
        }
    }

    fn press(&mut self, hit: Hit, is_near: bool, direction: DVec3, now: Micros, venue: &mut Venue) {
        self.pressed = Some((hit, is_near));
        self.point(
            venue,
            &["mousePressOnEntity", "clickDownOnEntity"],
            "Press",
            hit,
            direction,
        );
        if self
            .last_click
            .replace((hit.id, now))
            .is_some_and(|(id, at)| id == hit.id && now < at + DOUBLE_CLICK)
        {
            self.point(
                venue,
                &["mouseDoublePressOnEntity"],
                "DoublePress",
                hit,
                direction,
            );
        }
        self.trigger(venue, ["startFarTrigger", "startNearTrigger"]);
    }

    fn keep_pressing(&self, direction: DVec3, venue: &mut Venue) {
        self.pressed.into_iter().for_each(|(hit, _)| {
            self.point(venue, &["holdingClickOnEntity"], "Move", hit, direction)
        });
        self.trigger(venue, ["continueFarTrigger", "continueNearTrigger"]);
    }

    /// A press that another client has taken over is no click.
    fn release(&mut self, direction: DVec3, is_click: bool, venue: &mut Venue) {
        self.trigger(venue, ["stopFarTrigger", "stopNearTrigger"]);
        if let Some((hit, _)) = self.pressed.take().filter(|_| is_click) {
            self.hovered.into_iter().for_each(|under| {
                self.point(
                    venue,
                    &["mouseReleaseOnEntity"],
                    "Release",
                    under,
                    direction,
                )
            });
            self.point(venue, &["clickReleaseOnEntity"], "Release", hit, direction);
        }
    }

    fn pick_up(&mut self, id: Uuid, is_near: bool, hand: Pose, now: Micros, venue: &mut Venue) {
        let world = &venue.session.world;
        let Some((id, pose)) =
            can_grab(world, id, is_near).and_then(|id| Some((id, world.pose(id).ok()?)))
        else {
            return;
        };
        if venue.handling.grab(&mut venue.session, id, now) {
            self.held = Some(Held {
                id,
                is_near,
                grip: hand.inverse() * pose,
                movement: BodyState {
                    pose,
                    ..BodyState::default()
                },
                moved_at: now,
            });
            self.call(
                venue,
                id,
                if is_near {
                    "startNearGrab"
                } else {
                    "startDistanceGrab"
                },
            );
        }
    }

    fn carry(&mut self, hand: Pose, repeats: bool, now: Micros, venue: &mut Venue) {
        let Some(Held {
            id,
            is_near,
            grip,
            movement,
            moved_at,
        }) = &mut self.held
        else {
            return;
        };
        let (pose, elapsed) = (
            hand * *grip,
            seconds(now - std::mem::replace(moved_at, now)).max(1e-3),
        );
        let (turn, share) = (
            pose.rotation * movement.pose.rotation.inverse(),
            (1.0 - (-elapsed / SWING_TIME).exp()) as f32,
        );
        *movement = BodyState {
            velocity: movement.velocity.lerp(
                ((pose.position - movement.pose.position) / elapsed).as_vec3(),
                share,
            ),
            spin: movement.spin.lerp(
                (if turn.w < 0.0 { -turn } else { turn }.to_scaled_axis() / elapsed).as_vec3(),
                share,
            ),
            pose,
        };
        let (id, method) = (
            *id,
            if *is_near {
                "continueNearGrab"
            } else {
                "continueDistanceGrab"
            },
        );
        if !venue.handling.hold(&mut venue.session, id, *movement, now) {
            self.let_go(now, venue);
        } else if repeats {
            self.call(venue, id, method);
        }
    }

    fn let_go(&mut self, now: Micros, venue: &mut Venue) {
        if let Some(Held { id, movement, .. }) = self.held.take() {
            venue.handling.throw(&mut venue.session, id, movement, now);
            self.call(venue, id, "releaseGrab");
        }
    }
}
