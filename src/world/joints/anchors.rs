//! Where things can hang on one model or person.

use std::f64::consts::PI;

use glam::DQuat;

use crate::{
    base::pose::Pose,
    entity::people::{PseudoJoint, PseudoJoints},
    model::skeleton::Skeleton,
};

/// Each joint's pose, relative to its entity.
#[derive(Default, PartialEq)]
pub struct Anchors {
    pub(super) joints: Vec<Pose>,
    pub(super) pseudo_joints: PseudoJoints,
}

impl Anchors {
    /// The visitor's joints are those that scripts know: the hips, the head and the hands. Joints face +Z.
    pub(super) fn of_visitor(pseudo_joints: PseudoJoints) -> Self {
        let about = Pose {
            rotation: DQuat::from_rotation_y(PI),
            ..Pose::default()
        };
        let tracked = |joint| pseudo_joints.get(&joint).copied().unwrap_or_default();
        let [left, right] = PseudoJoint::HANDS.map(tracked);
        Self {
            joints: vec![about, tracked(PseudoJoint::Camera) * about, left, right],
            pseudo_joints,
        }
    }

    pub(super) fn get(&self, joint: usize) -> Option<Pose> {
        match PseudoJoint::numbered(joint) {
            Some(joint) => self.pseudo_joints.get(&joint).copied(),
            None => self.joints.get(joint).copied(),
        }
    }

    /// Bones stand in for what a person does not track.
    pub(super) fn fall_back_on(&mut self, skeleton: &Skeleton) {
        for (joint, bone, turn) in [
            (PseudoJoint::LeftHand, "LeftHand", 0.0),
            (PseudoJoint::RightHand, "RightHand", 0.0),
            (PseudoJoint::LeftFarGrab, "LeftHand", 0.0),
            (PseudoJoint::RightFarGrab, "RightHand", 0.0),
            // A head faces +Z.
            (PseudoJoint::Camera, "Head", PI),
        ] {
            if let Some(bone) = skeleton.find(bone).and_then(|bone| self.joints.get(bone)) {
                self.pseudo_joints.entry(joint).or_insert(Pose {
                    rotation: bone.rotation * DQuat::from_rotation_y(turn),
                    ..*bone
                });
            }
        }
    }
}
