//! What the scene asks of a compositor.

use glam::{Affine3A, Quat, Vec3, Vec4};

use uuid::Uuid;

use super::picture::LivePicture;
use crate::base::fingerprint::Fingerprint;
use crate::base::{file::CachedFile, pose::Pose};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NodeKey {
    Region(u32),
    /// A region's cut-out and translucent surfaces, which no filter covers, and which so are baked more often.
    SeeThrough(u32),
    Entity(Uuid),
    Sky,
    /// A part of the last visit's bake, on show until this visit's is ready.
    Preview(u32),
}

/// A file and where it stands in the world. While it exists, its files stay in the cache.
#[derive(Clone, Debug)]
pub struct Drawable {
    pub file: CachedFile,
    /// With how many pixels each has.
    pub textures: Vec<(CachedFile, u64)>,
    pub triangles: usize,
    /// The paths of the nodes that can be tinted and moved.
    pub parts: Vec<String>,
    pub pose: Pose,
    pub scale: Vec3,
    /// From its origin to its furthest point, roughly.
    pub radius: f32,
    /// If the file has a filter, it is not shown until an `Update::Filter` with this tag has come.
    pub filter: Option<FilterTag>,
    /// The file shows what `Update::Picture` sends.
    pub takes_pictures: bool,
}

impl Drawable {
    pub fn has_lost_a_file(&self) -> bool {
        self.file.is_lost() || self.textures.iter().any(|(texture, _)| texture.is_lost())
    }
}

/// The failure of a swap that another bake will mend.
pub const FILE_LOST: &str = "its files were deleted from the cache";

/// Equal for files whose filters take the same pictures.
pub type FilterTag = blake3::Hash;

/// Nodes whose content must change in the same instant, because entities moved between them.
/// A node is in no other swap until this one has been answered.
pub type Swap = Vec<(NodeKey, Option<Drawable>)>;

pub enum Update {
    Swap(Swap),
    Move(NodeKey, Pose),
    /// One for each part. The last serves for any parts beyond it.
    Parts(NodeKey, Vec<PartPose>),
    /// A picture for the node's filter, or none to switch it off.
    Filter(NodeKey, FilterTag, Option<CachedFile>),
    /// For the model of the node that is on show, and for the one that is on its way.
    Picture(NodeKey, LivePicture),
    /// An equirectangular HDR image, for the compositor's sky light.
    SkyLight(CachedFile),
}

/// The compositor's sky light, which is set at most once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SkyLightState {
    #[default]
    Unavailable,
    /// With the turn from the world to the compositor's own frame.
    Free(Quat),
    Pending,
    Ours,
}

/// How a file is divided into nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PartLayout {
    Merged,
    /// One for each surface, because a tint reaches only a node's first.
    Tinted,
    /// This many copies, hidden until they are placed.
    Sprites(usize),
    /// A skin with this many bones.
    Bones(usize),
    /// As `Tinted`, with the changing picture first, and parts in which its next states load.
    Picture {
        is_tinted: bool,
    },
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

/// The node that a skin's bones hang on.
pub const RIG_NAME: &str = "rig";

impl PartLayout {
    pub fn paths(self, count: usize) -> Vec<String> {
        let path = |index| match self {
            Self::Bones(_) => format!("{RIG_NAME}/{}", part_name(index)),
            _ => part_name(index),
        };
        (0..count).map(path).collect()
    }
}

impl Fingerprint for PartLayout {
    fn write_to(&self, hasher: &mut blake3::Hasher) {
        match *self {
            Self::Merged => 0_u8.write_to(hasher),
            Self::Tinted => 1_u8.write_to(hasher),
            Self::Sprites(count) => (2_u8, count).write_to(hasher),
            Self::Bones(count) => (3_u8, count).write_to(hasher),
            Self::Picture { is_tinted } => (4_u8, is_tinted).write_to(hasher),
        }
    }
}
