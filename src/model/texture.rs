//! An image that is ready for a compositor.

use serde::{Deserialize, Serialize};

use super::Sampler;
use crate::base::file::CachedFile;
use crate::base::fingerprint::Fingerprint;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Transparency {
    None,
    CutOut,
    Blended,
}

#[derive(Debug)]
pub struct Texture {
    pub file: CachedFile,
    pub sampler: Sampler,
    pub info: TextureInfo,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TextureInfo {
    /// Of the source, before any scaling.
    pub size: [u32; 2],
    pub transparency: Transparency,
    pub file_bytes: usize,
    /// Of the file.
    pub pixel_count: u64,
    /// Equal for all sizes that are made of one source.
    pub source: u64,
    /// The file's average colour, linear.
    pub mean: [f32; 3],
}

/// A texture's file is named by its content.
impl Fingerprint for Texture {
    fn write_to(&self, hasher: &mut blake3::Hasher) {
        (self.file.name(), self.sampler).write_to(hasher);
    }
}
