//! PolyVox entities.

use std::sync::Arc;

use anyhow::Result;
use glam::{Affine3A, Vec3};

use super::{AppearanceBuilder, surface::Mapping};
use crate::{
    entity::prop,
    model::{Material, geometry::voxels::Volume},
};

impl AppearanceBuilder<'_> {
    pub(super) fn voxels(&mut self) {
        if let Err(error) = self.try_voxels() {
            self.appearance.problem = Some(format!("its voxelData cannot be used: {error:#}"));
        }
    }

    fn try_voxels(&mut self) -> Result<()> {
        let entity = self.entity;
        let Some(data) = entity.voxel_data() else {
            return Ok(());
        };
        let volume = Volume::decode(data)?;
        let transform =
            self.unit_box(entity.dimensions()) * Affine3A::from_translation(Vec3::splat(-0.5));
        // Overte crosses the X and Z textures over.
        for (axis, texture) in [
            prop::Z_TEXTURE_URL,
            prop::Y_TEXTURE_URL,
            prop::X_TEXTURE_URL,
        ]
        .into_iter()
        .enumerate()
        {
            let material = Material {
                albedo_map: self.picture_at(texture),
                ..Material::default()
            };
            self.add(
                &Arc::new(volume.faces(axis, entity.integer(prop::VOXEL_SURFACE_STYLE))?),
                transform,
                &material,
                Mapping::Mesh,
            );
        }
        Ok(())
    }
}
