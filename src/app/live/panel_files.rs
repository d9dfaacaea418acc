//! The panel's shapes as files in the cache. The compositor loads them again whenever a page opens.

use std::sync::Arc;

use crate::{
    assets::cache::Cache,
    base::file::CachedFile,
    stardust::overlay::{ShapeFiles, shape_files},
};

pub struct PanelFiles {
    cache: Arc<Cache>,
    pub shapes: ShapeFiles,
}

impl PanelFiles {
    pub fn store(cache: Arc<Cache>) -> Self {
        Self {
            shapes: shape_files(|bytes| cache.store(bytes, "glb", "")),
            cache,
        }
    }

    /// A file's path follows from its content, so it returns to where the panel looks for it.
    pub fn restore_if_lost(&mut self) {
        if self.shapes.values().any(CachedFile::is_lost) {
            *self = Self::store(self.cache.clone());
        }
    }
}
