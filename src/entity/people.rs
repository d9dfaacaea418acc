//! What is known of the people in a world, the visitor among them.

use std::{collections::BTreeMap, f64::consts::FRAC_1_SQRT_2, sync::Arc};

use glam::{DQuat, DVec3, Quat, Vec3};
use serde::Serialize;
use uuid::Uuid;

use super::Entity;
use crate::base::pose::{EYE_HEIGHT, Pose};

/// From the feet, in metres, for an avatar of the usual size.
pub const HIPS_HEIGHT: f64 = 0.95;
/// A hand's pose is its palm's, this many metres beyond the wrist.
pub const PALM: f64 = 0.06;
/// Overte keeps no more than this of one person's grabs, and of what they wear.
pub const MAX_GRABS: usize = 6;
pub const MAX_WORN: usize = 42;

/// `None` stands for the default pose.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AvatarJoint {
    /// In the frame of the whole model, which faces +Z.
    pub rotation: Option<Quat>,
    /// Relative to the parent joint, in the model file's units.
    pub translation: Option<Vec3>,
}

/// A joint in its default pose, in the same terms.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedJoint {
    pub name: String,
    pub parent: Option<usize>,
    /// The joint is the hips, or hangs from them.
    pub is_bone: bool,
    pub rotation: Quat,
    pub translation: Vec3,
    pub scale: f32,
}

/// What things can hang from besides a skeleton's joints, with Overte's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PseudoJoint {
    MouseGrab = 65_526,
    LeftFarGrab = 65_527,
    RightFarGrab = 65_528,
    /// Faces -Z.
    Camera = 65_529,
    /// A controller, at the wrist. The fingers point along +Y, and the palm faces +Z.
    LeftHand = 65_532,
    RightHand = 65_533,
    PlayArea = 65_534,
}

pub type PseudoJoints = BTreeMap<PseudoJoint, Pose>;

impl PseudoJoint {
    /// Left and right.
    pub const HANDS: [Self; 2] = [Self::LeftHand, Self::RightHand];

    pub fn numbered(index: usize) -> Option<Self> {
        Some(match index {
            65_526 => Self::MouseGrab,
            65_527 => Self::LeftFarGrab,
            65_528 => Self::RightFarGrab,
            65_529 => Self::Camera,
            // The lower numbers are relative to the camera, which differs only for their owner.
            65_530 | 65_532 => Self::LeftHand,
            65_531 | 65_533 => Self::RightHand,
            65_534 => Self::PlayArea,
            _ => return None,
        })
    }
}

/// A person holds an entity. Each viewer puts it at avatar × joint × offset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grab {
    pub target: Uuid,
    /// A joint of the skeleton, or a `PseudoJoint`.
    pub joint: usize,
    pub offset: Pose,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AvatarPose {
    /// Where the hips are in the default pose, facing -Z.
    pub pose: Pose,
    /// The entity that the rotation is relative to.
    pub parent: Option<Uuid>,
    pub scale: f32,
    pub joints: Arc<[AvatarJoint]>,
    /// Those that are tracked, in metres from `pose`.
    pub pseudo_joints: PseudoJoints,
    /// The mean size of their microphone's 16-bit samples. Our own is taken from what we say.
    pub loudness: f32,
}

#[derive(Debug)]
pub enum AvatarUpdate {
    Moved(AvatarPose),
    Named(String),
    /// An empty URL stands for the viewer's own figure.
    Dressed(String),
    Skeleton(Arc<[NamedJoint]>),
    PutOn(Entity),
    TookOff(Uuid),
    /// By the grab's own ID. `None` ends it.
    Grabbed(Uuid, Option<Grab>),
    Left,
}

/// How the visitor appears to others.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AvatarProfile {
    pub name: String,
    pub url: String,
    pub skeleton: Vec<NamedJoint>,
}

/// Where the user is in the world.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Visitor {
    pub head: Pose,
    /// Under the head, and level. A seated visitor's are as far below the hips as a standing one's.
    pub feet: Pose,
    /// Left and right. The fingers point along -Z, and the back of the hand faces +Y.
    pub hands: [Option<Pose>; 2],
    /// What carries the thing that the mouse holds, while it holds one.
    pub mouse_grab: Option<Pose>,
    pub stance: Stance,
    /// In metres a second, relative to whatever carries the visitor.
    pub velocity: Vec3,
    /// 1 at life size.
    pub scale: f32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stance {
    #[default]
    Standing,
    Flying,
    Falling,
    Sitting,
}

/// From a palm to its wrist, where the fingers point along +Y and the palm faces +Z.
pub fn wrist(scale: f64) -> Pose {
    Pose {
        position: DVec3::Z * PALM * scale,
        rotation: DQuat::from_xyzw(0.0, FRAC_1_SQRT_2, -FRAC_1_SQRT_2, 0.0),
    }
}

impl Default for Visitor {
    fn default() -> Self {
        Self::standing_at(Pose::default())
    }
}

impl Visitor {
    pub fn standing_at(feet: Pose) -> Self {
        Self {
            head: feet * Pose::at(DVec3::Y * EYE_HEIGHT),
            feet,
            hands: [None; 2],
            mouse_grab: None,
            stance: Stance::Standing,
            velocity: Vec3::ZERO,
            scale: 1.0,
        }
    }

    /// What Overte calls an avatar's position.
    pub fn hips(&self) -> DVec3 {
        self.feet.position + DVec3::Y * HIPS_HEIGHT * f64::from(self.scale)
    }

    /// In the world. Nothing for a joint that is not tracked.
    pub fn pseudo_joint(&self, joint: PseudoJoint) -> Option<Pose> {
        let wrist = wrist(self.scale.into());
        match joint {
            PseudoJoint::LeftHand => Some(self.hands[0]? * wrist),
            PseudoJoint::RightHand => Some(self.hands[1]? * wrist),
            PseudoJoint::MouseGrab => self.mouse_grab,
            PseudoJoint::Camera => Some(self.head),
            PseudoJoint::PlayArea => Some(self.feet),
            PseudoJoint::LeftFarGrab | PseudoJoint::RightFarGrab => None,
        }
    }

    /// All that are tracked, relative to an avatar that is at `origin`.
    pub fn pseudo_joints(&self, origin: Pose) -> PseudoJoints {
        (PseudoJoint::MouseGrab as usize..=PseudoJoint::PlayArea as usize)
            .filter_map(PseudoJoint::numbered)
            .filter_map(|joint| Some((joint, origin.inverse() * self.pseudo_joint(joint)?)))
            .collect()
    }

    /// The grab that keeps a thing, now at `pose` in the world, where it is on a tracked joint.
    pub fn grab(&self, joint: PseudoJoint, target: Uuid, pose: Pose) -> Option<Grab> {
        Some(Grab {
            target,
            joint: joint as usize,
            offset: self.pseudo_joint(joint)?.inverse() * pose,
        })
    }
}

/// What passes through the messages mixer.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub channel: String,
    pub is_text: bool,
    pub payload: Vec<u8>,
    /// As the sender claims.
    pub sender: Uuid,
}
