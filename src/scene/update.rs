//! What the scene asks of a compositor.

use glam::{Affine3A, Vec4};
use uuid::Uuid;

use crate::{assets::cache::Stored, basics::pose::Pose};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NodeKey {
    Region(u32),
    Entity(Uuid),
}

/// A file and where it stands in the world. While it exists, its files stay in the cache.
#[derive(Clone, Debug)]
pub struct Drawable {
    pub file: Stored,
    pub textures: Vec<Stored>,
    pub triangles: usize,
    /// How many of its nodes can be tinted and moved. `part_name` gives their names.
    pub parts: usize,
    pub pose: Pose,
}

/// Nodes whose content must change in the same instant, because entities moved between them.
/// A node is in no other swap until this one has been answered.
pub type Swap = Vec<(NodeKey, Option<Drawable>)>;

pub enum Update {
    Swap(Swap),
    Move(NodeKey, Pose),
    /// One for each part. The last serves for any parts beyond it.
    Parts(NodeKey, Vec<PartPose>),
}

/// How a file is divided into nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parts {
    Merged,
    /// One for each surface, because a tint reaches only a node's first.
    Tinted,
    /// This many copies, hidden until they are placed.
    Sprites(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PartPose {
    /// Relative to the model. `None` leaves it where the file has it.
    pub placement: Option<Affine3A>,
    /// Linear, with straight alpha.
    pub tint: Vec4,
}

/// A compositor does not draw a node this small.
pub const HIDDEN_SCALE: f32 = 1e-4;

pub fn part_name(index: usize) -> String {
    format!("part {index}")
}
