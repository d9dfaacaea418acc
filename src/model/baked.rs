//! Meshes with their light baked in, ready to be written as a file.

use std::sync::Arc;

use anyhow::Result;
use glam::{Vec2, Vec3, Vec4};

use super::{Mesh, filter::FilterLayout, gloss::Gloss, texture::Texture};
use crate::base::fingerprint::Fingerprint;
use crate::base::pose::Pose;

/// How far a skin may stray from its entity, as a multiple of its radius at rest.
const SKIN_REACH: f32 = 4.0;

#[derive(Default)]
pub struct Baked {
    /// Where the meshes' origin stands in the world.
    pub frame: Pose,
    pub batches: Vec<Batch>,
    pub filter: Option<FilterLayout>,
}

/// One-sided. Its mesh has colours, which may exceed 1 over a texture, and has texture coordinates if it has one.
#[derive(Default)]
pub struct Batch {
    pub texture: Option<Arc<Texture>>,
    /// Without this it is unlit.
    pub gloss: Option<Arc<Gloss>>,
    pub alpha: Alpha,
    pub mesh: Mesh,
    /// The mesh's colours without shadows and occlusion, for fading those in.
    pub unoccluded: Vec<Vec4>,
    /// How much of its reflection each vertex of a glossy batch shows.
    pub mirror_shares: Vec<f32>,
    /// Where each vertex lies in one half of the filter's picture. Empty if the filter does not cover the batch.
    pub filter_uvs: Vec<Vec2>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alpha {
    #[default]
    Opaque,
    /// Cuts out below this many 255ths.
    Mask(u8),
    Blend,
}

impl Batch {
    /// Whether its material has a colour of its own, so that its mesh's colours are only light.
    pub fn has_texels(&self) -> bool {
        self.texture.is_some() || self.gloss.is_some()
    }
}

impl Baked {
    pub fn has_occlusion(&self) -> bool {
        self.batches
            .iter()
            .any(|batch| batch.mesh.colors != batch.unoccluded)
    }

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
        for Batch {
            mesh,
            texture,
            filter_uvs,
            ..
        } in &mut self.batches
        {
            if !filter_uvs.is_empty() {
                filter_uvs.extend([Vec2::ZERO; 2]);
            }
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

    /// Brings every colour within 0 to 1, as glTF asks. `brighten` may give a texture that is up to so many times as
    /// bright, and by how much it is.
    pub fn limit_colors(
        &mut self,
        brighten: impl Fn(&Texture, f32) -> Result<Option<(Texture, f32)>>,
    ) -> Result<()> {
        for Batch { texture, mesh, .. } in &mut self.batches {
            let brightest = mesh
                .colors
                .iter()
                .map(|color| color.max_element())
                .fold(0.0, f32::max);
            let mut gain = 1.0;
            if let Some(texture) = texture
                && brightest > 1.0
                && let Some(brighter) = brighten(texture, brightest)?
            {
                (*texture, gain) = (Arc::new(brighter.0), brighter.1);
            }
            for color in &mut mesh.colors {
                *color = (color.truncate() / gain).min(Vec3::ONE).extend(color.w);
            }
        }
        Ok(())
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
