//! What the scene asks of a compositor.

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
    pub pose: Pose,
}

/// Nodes whose content must change in the same instant, because entities moved between them.
/// A node is in no other swap until this one has been answered.
pub type Swap = Vec<(NodeKey, Option<Drawable>)>;

pub enum Update {
    Swap(Swap),
    Move(NodeKey, Pose),
}
