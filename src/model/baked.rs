//! Meshes with their light baked in, ready to be written as a file.

use std::sync::Arc;

use glam::{Vec2, Vec3, Vec4};

use super::{Mesh, texture::Texture};
use crate::base::fingerprint::Fingerprint;
use crate::base::pose::Pose;

/// How far a skin may stray from its entity, as a multiple of its radius at rest.
const SKIN_REACH: f32 = 4.0;

pub struct Baked {
    /// Where the meshes' origin stands in the world.
    pub frame: Pose,
    pub batches: Vec<Batch>,
}

/// One-sided and unlit. Its mesh has colours, and has texture coordinates if it has a texture.
pub struct Batch {
    pub texture: Option<Arc<Texture>>,
    pub alpha: Alpha,
    pub mesh: Mesh,
    /// The mesh's colours without shadows and occlusion, for fading those in.
    pub unoccluded: Vec<Vec4>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alpha {
    Opaque,
    /// Cuts out below this many 255ths.
    Mask(u8),
    Blend,
}

impl Baked {
    /// Takes away this share of what is left of the shadows and occlusion.
    pub fn fade_occlusion(&mut self, share: f32) {
        for batch in &mut self.batches {
            for (color, unoccluded) in batch.mesh.colors.iter_mut().zip(&batch.unoccluded) {
                *color = color.lerp(*unoccluded, share);
            }
        }
    }

    /// Takes out the scale that its node will have. A compositor culls a skin by its bounds at rest, so
    /// two vertices that no triangle uses widen those.
    pub fn prepare_skin(&mut self, scale: Vec3, radius: f32) {
        for Batch { mesh, texture, .. } in &mut self.batches {
            mesh.positions
                .extend([1.0, -1.0].map(|side| Vec3::splat(side * SKIN_REACH * radius)));
            for position in &mut mesh.positions {
                *position /= scale;
            }
            mesh.normals.extend([Vec3::Y; 2]);
            mesh.colors.extend([Vec4::ONE; 2]);
            mesh.uvs
                .extend(texture.iter().flat_map(|_| [Vec2::ZERO; 2]));
        }
    }

    pub fn triangles(&self) -> usize {
        self.batches
            .iter()
            .map(|batch| batch.mesh.indices.len() / 3)
            .sum()
    }
}

impl Fingerprint for Alpha {
    fn write_to(&self, hasher: &mut blake3::Hasher) {
        match *self {
            Self::Opaque => 0_u8.write_to(hasher),
            Self::Mask(cutoff) => (1_u8, cutoff).write_to(hasher),
            Self::Blend => 2_u8.write_to(hasher),
        }
    }
}
