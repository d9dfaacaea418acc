//! Turns the joints that a person sends into those of the model that is shown for them.

use std::sync::Arc;

use glam::{Affine3A, Quat};

use crate::{
    entity::people::AvatarJoint,
    model::{
        Mesh,
        skeleton::{JointPose, Skeleton, plain_name},
    },
    world::people::AvatarAppearance,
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
    pub still: Arc<[AvatarJoint]>,
}

impl Retarget {
    /// Joints go by name where the person has given names, and else by number on their own model.
    pub fn new(skeleton: Arc<Skeleton>, likeness: &AvatarAppearance, is_their_model: bool) -> Self {
        let (theirs, rest) = (&likeness.skeleton, skeleton.rest_rotations());
        let source = |(index, joint): (usize, &crate::model::skeleton::Joint)| {
            let is_namesake = |source: &usize| {
                theirs
                    .get(*source)
                    .is_some_and(|other| plain_name(&other.name) == plain_name(&joint.name))
            };
            let named = [index].into_iter().chain(0..theirs.len()).find(is_namesake);
            match (named, is_their_model) {
                (_, true) => named
                    .or(theirs.is_empty().then_some(index))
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
            still: likeness.still.clone(),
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
                let sent = source
                    .filter(|_| posture.len() == self.count)
                    .map(|(index, change)| (posture[index], change));
                // A default rotation is the model's, not the parent's. A joint that they lack just follows.
                let rotation = sent.map_or(above * joint.rest.rotation, |(sent, change)| {
                    sent.rotation.map_or(*rest, |rotation| rotation * change)
                });
                rotations.push(rotation);
                let translation = sent
                    .and_then(|(sent, _)| sent.translation)
                    .filter(|_| self.translates);
                JointPose::new(
                    joint.rest.scale,
                    above.inverse() * rotation,
                    translation.unwrap_or(joint.rest.translation),
                )
            });
        self.skeleton.to_model(poses)
    }
}

/// For each joint, itself or the nearest above it among the `most` whose turning moves the skin furthest.
/// The meshes' weights name joints.
pub fn keepers(
    skeleton: &Skeleton,
    rest: &[Affine3A],
    meshes: &[Mesh],
    most: usize,
) -> impl Iterator<Item = usize> {
    let (mut reach, mut is_used) = (vec![0.0_f32; rest.len()], vec![false; rest.len()]);
    for (position, weights) in meshes
        .iter()
        .flat_map(|mesh| mesh.positions.iter().zip(&mesh.weights))
    {
        for (joint, share) in weights.pairs().filter(|(joint, _)| *joint < rest.len()) {
            is_used[joint] = true;
            reach[joint] =
                reach[joint].max(share * position.distance(rest[joint].translation.into()));
        }
    }
    let parent = |joint: usize| {
        skeleton.joints[joint]
            .parent
            .filter(|parent| *parent < joint)
    };
    for (joint, parent) in (0..rest.len())
        .rev()
        .filter_map(|joint| Some((joint, parent(joint)?)))
    {
        if reach[joint] > 0.0 {
            reach[parent] = reach[parent]
                .max(reach[joint] + rest[joint].translation.distance(rest[parent].translation));
        }
    }
    let mut kept = Vec::from_iter((0..rest.len()).filter(|joint| is_used[*joint]));
    kept.sort_by(|a, b| reach[*b].total_cmp(&reach[*a]));
    kept.truncate(most);
    let keeper = move |joint: usize| {
        let mut lineage = std::iter::successors(Some(joint), |joint| parent(*joint));
        lineage
            .find(|joint| kept.contains(joint))
            .or(kept.first().copied())
            .unwrap_or(joint)
    };
    (0..rest.len()).map(keeper)
}
