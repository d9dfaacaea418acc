//! Tells others which hand holds what, so that they can move it with that hand.

use std::collections::BTreeMap;

use uuid::Uuid;

use crate::{
    base::clock::{MILLISECOND, Micros},
    entity::{
        feed::DomainCommand,
        people::{Grab, PseudoJoint, Visitor},
    },
    world::World,
};

/// A grip that slips by more than these metres or radians, as against a wall, is sent again.
const SLIP: [f64; 2] = [0.02, 0.05];
const RESEND_INTERVAL: Micros = 100 * MILLISECOND;

/// By the entity that is held.
#[derive(Default)]
pub struct OwnGrabs(BTreeMap<Uuid, OwnGrab>);

struct OwnGrab {
    id: Uuid,
    joint: PseudoJoint,
    /// With its time.
    sent: Option<(Grab, Micros)>,
}

impl OwnGrabs {
    /// An entity that is passed to the other hand keeps its grab's ID.
    pub fn begin(&mut self, target: Uuid, joint: PseudoJoint) {
        let new = || OwnGrab {
            id: Uuid::new_v4(),
            joint,
            sent: None,
        };
        self.0.entry(target).or_insert_with(new).joint = joint;
    }

    /// A mouse has no hand, so its joint goes where the entity that it holds is.
    pub fn with_mouse(&self, world: &World, visitor: &Visitor) -> Visitor {
        let held = self
            .0
            .iter()
            .find(|(_, own)| own.joint == PseudoJoint::MouseGrab);
        Visitor {
            mouse_grab: held.and_then(|(target, _)| world.pose(*target).ok()),
            ..*visitor
        }
    }

    /// `held` is all that the visitor still holds.
    pub fn update(
        &mut self,
        world: &World,
        held: &[Uuid],
        visitor: &Visitor,
        now: Micros,
    ) -> Vec<DomainCommand> {
        let ended = self.0.extract_if(.., |target, _| !held.contains(target));
        let mut commands = Vec::from_iter(
            ended.filter_map(|(_, own)| own.sent.map(|_| DomainCommand::Grab(own.id, None))),
        );
        for (target, own) in &mut self.0 {
            let pose = world.pose(*target).ok();
            let Some(grab) = pose.and_then(|pose| visitor.grab(own.joint, *target, pose)) else {
                continue;
            };
            let is_news = own.sent.is_none_or(|(sent, at)| {
                let slip = sent.offset.inverse() * grab.offset;
                let has_slipped = slip.position.length() > SLIP[0]
                    || slip.rotation.angle_between(Default::default()) > SLIP[1];
                (has_slipped || sent.joint != grab.joint) && now >= at + RESEND_INTERVAL
            });
            if is_news {
                own.sent = Some((grab, now));
                commands.push(DomainCommand::Grab(own.id, Some(grab)));
            }
        }
        commands
    }
}

#[cfg(test)]
mod tests {
    use glam::DVec3;
    use serde_json::json;

    use super::*;
    use crate::{
        base::pose::Pose,
        entity::Change,
        testing::{entity, id},
    };

    #[test]
    fn a_grab_is_sent_when_it_begins_slips_and_ends_and_not_while_it_follows_the_hand() {
        let mut grabs = OwnGrabs::default();
        let mut world = World::default();
        grabs.begin(id(5), PseudoJoint::RightHand);
        let frames = [(0, 0, true), (1, 1, true), (2, 1, true), (2, 1, false)];
        let sent = frames.map(|(hand, thing, is_held): (u8, u8, bool)| {
            world.apply(Change::Add(entity(
                5,
                json!({"type": "Box", "position": [thing, 0, 0]}),
            )));
            let visitor = Visitor {
                hands: [None, Some(Pose::at(DVec3::X * f64::from(hand)))],
                ..Visitor::default()
            };
            let held = Vec::from_iter(is_held.then_some(id(5)));
            match grabs.update(
                &world,
                &held,
                &visitor,
                Micros::from(hand) * RESEND_INTERVAL,
            )[..]
            {
                [DomainCommand::Grab(_, grab)] => Some(grab.map(|grab| grab.joint)),
                _ => None,
            }
        });
        assert_eq!(
            sent,
            [Some(Some(65_533)), None, Some(Some(65_533)), Some(None)]
        );
    }
}
