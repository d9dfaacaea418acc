//! What is known of the people in a world, the visitor among them.

use std::sync::Arc;

use glam::{DVec3, Quat, Vec3};
use serde::Serialize;
use uuid::Uuid;

use super::Entity;
use crate::base::pose::{EYE_HEIGHT, Pose};

/// From the feet, in metres, for an avatar of the usual size.
pub const HIPS_HEIGHT: f64 = 0.95;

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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AvatarPose {
    /// Where the hips are in the default pose, facing -Z.
    pub pose: Pose,
    /// The entity that the rotation is relative to.
    pub parent: Option<Uuid>,
    pub scale: f32,
    pub joints: Arc<[AvatarJoint]>,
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
            stance: Stance::Standing,
            velocity: Vec3::ZERO,
            scale: 1.0,
        }
    }

    /// What Overte calls an avatar's position.
    pub fn hips(&self) -> DVec3 {
        self.feet.position + DVec3::Y * HIPS_HEIGHT * f64::from(self.scale)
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
