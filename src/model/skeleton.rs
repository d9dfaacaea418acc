//! The joints of a model, and the animations that move them.

use std::sync::Arc;

use glam::{Affine3A, Quat, Vec3};

/// Every node of a file is a joint. They are in Overte's order, in which parents come first.
#[derive(Clone, Debug, Default)]
pub struct Skeleton {
    pub joints: Vec<Joint>,
    /// From the file's own units and axes to the model's.
    pub root: Affine3A,
}

#[derive(Clone, Debug)]
pub struct Joint {
    pub name: String,
    pub parent: Option<usize>,
    pub rest: JointPose,
}

/// Relative to the parent joint.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct JointPose {
    pub scale: Vec3,
    pub rotation: Quat,
    pub translation: Vec3,
}

/// A joint's hold on a mesh.
#[derive(Clone, Copy, Debug)]
pub struct Bone {
    pub joint: usize,
    /// From the mesh to the joint.
    pub bind: Affine3A,
}

/// The bones that move a vertex. The shares add up to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Weights {
    pub bones: [u16; 4],
    pub shares: [f32; 4],
}

/// An animation, as Overte plays it: frame by frame, whatever times the file gives them.
#[derive(Debug, Default)]
pub struct Clip {
    /// Each joint's name, and its pose in every frame. All have the same length, which is not 0.
    pub tracks: Vec<(String, Vec<JointPose>)>,
}

/// Part of a clip, and how it is played.
#[derive(Clone, Debug)]
pub struct PlayedClip {
    pub clip: Arc<Clip>,
    pub frames_per_second: f32,
    pub loops: bool,
    /// The first and the last.
    pub frames: [f32; 2],
}

impl PlayedClip {
    /// The pose of a track after this many seconds.
    pub fn pose(&self, track: usize, seconds: f32) -> JointPose {
        let poses = &self.clip.tracks[track].1;
        let [first, last] = self
            .frames
            .map(|frame| (frame as usize).min(poses.len() - 1));
        let length = last.saturating_sub(first) + 1;
        let run = (seconds * self.frames_per_second).clamp(0.0, 1e9);
        let at = |step: usize| {
            poses[first
                + if self.loops {
                    step % length
                } else {
                    step.min(length - 1)
                }]
        };
        let (from, to) = (at(run as usize), at(run as usize + 1));
        JointPose {
            rotation: from.rotation.slerp(to.rotation, run.fract()),
            translation: from.translation.lerp(to.translation, run.fract()),
            ..from
        }
    }
}

impl JointPose {
    /// Numbers that cannot be used count as no change.
    pub fn new(scale: Vec3, rotation: Quat, translation: Vec3) -> Self {
        let rotation = glam::Vec4::from(rotation).try_normalize();
        Self {
            scale: if scale.is_finite() { scale } else { Vec3::ONE },
            rotation: rotation.map_or(Quat::IDENTITY, Quat::from_vec4),
            translation: if translation.is_finite() {
                translation
            } else {
                Vec3::ZERO
            },
        }
    }

    pub fn of(transform: Affine3A) -> Self {
        let (scale, rotation, translation) = transform.to_scale_rotation_translation();
        Self::new(scale, rotation, translation)
    }
}

/// A joint's name without what an editor has put before it, as in `mixamorig:Hips`.
pub fn plain_name(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

impl Skeleton {
    pub fn find(&self, name: &str) -> Option<usize> {
        self.joints
            .iter()
            .position(|joint| plain_name(&joint.name) == name)
    }

    /// From each joint to the model, in the default pose.
    pub fn at_rest(&self) -> Vec<Affine3A> {
        self.to_model(self.joints.iter().map(|joint| joint.rest))
    }

    /// Each joint's default rotation in the model's frame, leaving out scales as Overte does.
    pub fn rest_rotations(&self) -> Vec<Quat> {
        let mut rotations = Vec::with_capacity(self.joints.len());
        for joint in &self.joints {
            rotations.push(self.rotation_above(joint, &rotations) * joint.rest.rotation);
        }
        rotations
    }

    /// The rotation of a joint's parent in the model's frame, given those of the earlier joints.
    pub fn rotation_above(&self, joint: &Joint, rotations: &[Quat]) -> Quat {
        let parent = joint
            .parent
            .and_then(|parent| rotations.get(parent))
            .copied();
        parent.unwrap_or_else(|| JointPose::of(self.root).rotation)
    }

    /// From each joint to the model, given each joint's own pose.
    pub fn to_model(&self, poses: impl Iterator<Item = JointPose>) -> Vec<Affine3A> {
        let mut placed = Vec::<Affine3A>::with_capacity(self.joints.len());
        for (joint, pose) in self.joints.iter().zip(poses) {
            let above = joint
                .parent
                .and_then(|parent| placed.get(parent))
                .unwrap_or(&self.root);
            let own = Affine3A::from_scale_rotation_translation(
                pose.scale,
                pose.rotation,
                pose.translation,
            );
            placed.push(*above * own);
        }
        placed
    }
}

impl Weights {
    pub fn only(bone: u16) -> Self {
        Self {
            bones: [bone, 0, 0, 0],
            shares: [1.0, 0.0, 0.0, 0.0],
        }
    }

    /// From the first four usable pairs of bone and weight.
    pub fn of(pairs: impl IntoIterator<Item = (usize, f32)>) -> Option<Self> {
        let mut weights = Self {
            bones: [0; 4],
            shares: [0.0; 4],
        };
        let usable = pairs
            .into_iter()
            .filter(|(_, share)| *share > 1e-6 && *share < 1e6);
        let mut count = 0;
        for (bone, share) in usable
            .filter_map(|(bone, share)| Some((u16::try_from(bone).ok()?, share)))
            .take(4)
        {
            let place = weights.bones[..count]
                .iter()
                .position(|held| *held == bone)
                .unwrap_or(count);
            weights.bones[place] = bone;
            weights.shares[place] += share;
            count = count.max(place + 1);
        }
        let total: f32 = weights.shares.iter().sum();
        weights.shares = weights.shares.map(|share| share / total);
        (count > 0).then_some(weights)
    }

    pub fn pairs(self) -> impl Iterator<Item = (usize, f32)> {
        self.bones
            .into_iter()
            .map(usize::from)
            .zip(self.shares)
            .filter(|(_, share)| *share > 0.0)
    }

    /// What the bones together do to the vertex.
    pub fn blend(self, bones: &[Affine3A]) -> Affine3A {
        self.pairs().fold(Affine3A::ZERO, |sum, (bone, share)| {
            let bone = bones.get(bone).unwrap_or(&Affine3A::IDENTITY);
            Affine3A {
                matrix3: sum.matrix3 + bone.matrix3 * share,
                translation: sum.translation + bone.translation * share,
            }
        })
    }
}

impl Clip {
    /// More poses than this in one file are refused.
    pub const MAX_POSES: usize = 4_000_000;

    pub fn frames(&self) -> usize {
        self.tracks.first().map_or(0, |(_, poses)| poses.len())
    }
}
