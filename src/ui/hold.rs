//! An entity in a hand: grabbed from near or far, cloned, or equipped.

use glam::DVec3;
use uuid::Uuid;

use super::{intent::WorldIntent, touch::TouchFrame};
use crate::{
    base::{
        clock::{Micros, seconds},
        pose::{Pose, unit_rotation},
    },
    entity::{
        Entity,
        people::{PseudoJoint, wrist},
        prop,
    },
    physics::{BodyState, is_grabbable},
    world::World,
};

/// From afar, only what is dynamic or smaller than this can be picked up: not a wall that nobody locked.
const LARGEST_FROM_AFAR: f32 = 2.0;
/// A throw has the speed of about this many seconds before it.
const SWING_TIME: f64 = 0.06;

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Near,
    Far,
    /// The entity stays in the hand when that opens.
    Equipped,
}

impl Manner {
    /// The methods that Overte calls at the start, meanwhile and at the end.
    fn methods(self) -> [&'static str; 3] {
        match self {
            Self::Near => ["startNearGrab", "continueNearGrab", "releaseGrab"],
            Self::Far => ["startDistanceGrab", "continueDistanceGrab", "releaseGrab"],
            Self::Equipped => ["startEquip", "continueEquip", "releaseEquip"],
        }
    }
}

pub struct Held {
    id: Uuid,
    manner: Manner,
    /// The hand as scripts know it.
    hand: &'static str,
    /// Relative to the palm.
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

pub fn can_grab(world: &World, id: Uuid, is_near: bool) -> Option<&Entity> {
    grabbed(world, id).filter(|entity| {
        is_near
            || entity.flag(prop::DYNAMIC)
            || entity.dimensions().max_element() < LARGEST_FROM_AFAR
    })
}

/// Where an equipped entity sits, relative to the palm.
fn equipped_grip(entity: &Entity, is_left: bool, scale: f64) -> Pose {
    let [position, rotation] = match is_left {
        true => [
            prop::GRAB_EQUIPPABLE_LEFT_POSITION,
            prop::GRAB_EQUIPPABLE_LEFT_ROTATION,
        ],
        false => [
            prop::GRAB_EQUIPPABLE_RIGHT_POSITION,
            prop::GRAB_EQUIPPABLE_RIGHT_ROTATION,
        ],
    };
    let turn = <[f32; 4]>::try_from(entity.numbers(rotation)).unwrap_or_default();
    let offset = entity.vec3(position).as_dvec3();
    wrist(scale)
        * Pose {
            position: if offset.is_finite() {
                offset
            } else {
                DVec3::ZERO
            },
            rotation: unit_rotation(turn.map(f64::from)),
        }
}

impl Held {
    pub fn id(&self) -> Uuid {
        self.id
    }

    /// `hand` is "left", "right" or "mouse".
    pub fn pick_up(
        id: Uuid,
        is_near: bool,
        hand: &'static str,
        frame: &mut TouchFrame<'_>,
    ) -> Option<Self> {
        let entity = can_grab(frame.view.world(), id, is_near)?;
        let pose = frame.view.world().pose(entity.id).ok()?;
        let id = match entity.flag(prop::CLONEABLE) {
            true => Uuid::new_v4(),
            false => frame.view.may_grab(entity.id).then_some(entity.id)?,
        };
        if id != entity.id {
            frame.intents.push(WorldIntent::Clone {
                source: entity.id,
                id,
            });
        }
        let joint = match hand {
            "left" => PseudoJoint::LeftHand,
            "right" => PseudoJoint::RightHand,
            _ => PseudoJoint::MouseGrab,
        };
        let (manner, hand, grip) = match (entity.flag(prop::GRAB_EQUIPPABLE), hand) {
            // Tools' scripts know of two hands only.
            (true, "mouse" | "right") => (
                Manner::Equipped,
                "right",
                equipped_grip(entity, false, frame.scale),
            ),
            (true, _) => (
                Manner::Equipped,
                hand,
                equipped_grip(entity, true, frame.scale),
            ),
            _ if is_near => (Manner::Near, hand, frame.palm.inverse() * pose),
            _ => (Manner::Far, hand, frame.palm.inverse() * pose),
        };
        let held = Self {
            id,
            manner,
            hand,
            grip,
            movement: BodyState {
                pose: frame.palm * grip,
                ..BodyState::default()
            },
            moved_at: frame.now,
        };
        frame.intents.push(WorldIntent::Grab(id, joint));
        frame.call(id, manner.methods()[0], hand);
        Some(held)
    }

    pub fn is_equipped(&self) -> bool {
        self.manner == Manner::Equipped
    }

    /// False if someone else has taken the entity, or it has gone.
    pub fn carry(&mut self, repeats: bool, frame: &mut TouchFrame<'_>) -> bool {
        if !frame.view.world().is_carried(self.id) {
            return false;
        }
        self.follow(frame.palm, frame.now);
        frame
            .intents
            .push(WorldIntent::Hold(self.id, self.movement));
        if repeats {
            frame.call(self.id, self.manner.methods()[1], self.hand);
        }
        true
    }

    pub fn let_go(self, frame: &mut TouchFrame<'_>) {
        frame
            .intents
            .push(WorldIntent::Throw(self.id, self.movement));
        frame.call(self.id, self.manner.methods()[2], self.hand);
    }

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
