//! The interface's models as files in the cache.

use std::sync::Arc;

use anyhow::Result;
use glam::DVec3;
use image::RgbaImage;

use crate::{
    assets::{cache::Cache, texture},
    base::file::CachedFile,
    model::{
        Mesh, Sampler,
        baked::{Baked, Batch},
        glb::{self, Textures},
        update::PartLayout,
    },
    stardust::{
        overlay::{ShapeFiles, shape_files},
        slot::ModelStore,
    },
};

pub struct PanelFiles {
    cache: Arc<Cache>,
    /// The compositor loads these again whenever one more is needed.
    pub shapes: ShapeFiles,
}

fn glb_of(mesh: Mesh, picture: Option<RgbaImage>, cache: &Cache) -> Result<Vec<u8>> {
    let texture = picture.map(|pixels| {
        let source = blake3::hash(&pixels);
        texture::of_pixels(pixels, Sampler::CLAMPED, source, |bytes, extension| {
            cache.store_short_lived(bytes, extension)
        })
    });
    let batch = Batch {
        mesh,
        texture: texture.transpose()?.map(Arc::new),
        ..Batch::default()
    };
    let baked = Baked {
        batches: vec![batch],
        ..Baked::default()
    };
    glb::write(&baked, PartLayout::Merged, Textures::Embedded, DVec3::ZERO)
}

impl PanelFiles {
    pub fn store(cache: Arc<Cache>) -> Self {
        Self {
            shapes: shape_files(|mesh| cache.store(&glb_of(mesh, None, &cache)?, "glb", "")),
            cache,
        }
    }

    pub fn model_store(&self) -> ModelStore {
        let cache = self.cache.clone();
        Arc::new(move |mesh, picture| {
            cache.store_short_lived(&glb_of(mesh, picture, &cache)?, "glb")
        })
    }

    /// A file's path follows from its content, so it returns to where the panel looks for it.
    pub fn restore_if_lost(&mut self) {
        if self.shapes.values().any(CachedFile::is_lost) {
            *self = Self::store(self.cache.clone());
        }
    }
}
