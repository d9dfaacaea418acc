//! Turns the joints that a person sends into those of the model that is shown for them.

use std::sync::Arc;

use glam::{Affine3A, Quat};

use crate::{
    entity::people::{AvatarJoint, NamedJoint},
    model::skeleton::{JointPose, Skeleton, plain_name},
};

pub struct Retarget {
    skeleton: Arc<Skeleton>,
    rest: Vec<Quat>,
    /// For each of our joints, which of theirs drives it, and what makes their rotation ours.
    sources: Vec<Option<(usize, Quat)>>,
    /// How many joints a posture must have, as in Overte, for any of it to count.
    count: usize,
    /// Translations are in a file's own units, so they fit no other model.
    translates: bool,
}

impl Retarget {
    /// Joints go by name where the person has given names, and else by number on their own model if the counts agree.
    pub fn new(skeleton: Arc<Skeleton>, theirs: &[NamedJoint], is_their_model: bool) -> Self {
        let rest = skeleton.rest_rotations();
        let source = |(index, joint): (usize, &crate::model::skeleton::Joint)| {
            let is_namesake = |source: &usize| {
                theirs
                    .get(*source)
                    .is_some_and(|other| plain_name(&other.name) == plain_name(&joint.name))
            };
            let named = [index].into_iter().chain(0..theirs.len()).find(is_namesake);
            match (named, is_their_model) {
                (_, true) => named
                    .or([0, rest.len()].contains(&theirs.len()).then_some(index))
                    .map(|source| (source, Quat::IDENTITY)),
                (named, false) => {
                    named.map(|source| (source, theirs[source].rotation.inverse() * rest[index]))
                }
            }
        };
        let has_our_joints = theirs
            .iter()
            .map(|joint| &joint.name)
            .eq(skeleton.joints.iter().map(|joint| &joint.name));
        Self {
            sources: skeleton.joints.iter().enumerate().map(source).collect(),
            count: if theirs.is_empty() {
                skeleton.joints.len()
            } else {
                theirs.len()
            },
            translates: is_their_model || has_our_joints,

            skeleton,
            rest,
        }
    }

    /// From each joint to the model.
    pub fn joints(&self, posture: &[AvatarJoint]) -> Vec<Affine3A> {
        let mut rotations = Vec::with_capacity(self.rest.len());
        let poses = self
            .skeleton
            .joints
            .iter()
            .zip(&self.sources)
            .zip(&self.rest)
            .map(|((joint, source), rest)| {
                let above = self.skeleton.rotation_above(joint, &rotations);
                let sent = match *source {
                    Some((index, change)) if posture.len() == self.count => {
                        Some((posture[index], change))
                    }
                    _ => None,
                };
                // A default rotation is the model's, not the parent's. A joint that they lack just follows.
                let rotation = sent.map_or(above * joint.rest.rotation, |(sent, change)| {
                    sent.rotation.map_or(*rest, |rotation| rotation * change)
                });
                rotations.push(rotation);
                let translation = match sent {
                    Some((sent, _)) if self.translates => sent.translation,
                    _ => None,
                };
                JointPose::new(
                    joint.rest.scale,
                    above.inverse() * rotation,
                    translation.unwrap_or(joint.rest.translation),
                )
            });
        self.skeleton.to_model(poses)
    }
}
