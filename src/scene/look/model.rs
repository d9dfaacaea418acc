//! Model entities: a file stretched to fill the entity's box.

use glam::{Affine3A, Vec3};

use super::{Absent, Draft, materials::restyle};
use crate::{
    assets::{
        formats::parse_texture_overrides,
        model::{MapAlpha, Material, Model, TextureSource},
    },
    entity::prop,
};

impl Draft<'_> {
    pub(super) fn model(&mut self) {
        let url = self.entity.text(prop::MODEL_URL);
        if url.trim().is_empty() {
            return;
        }
        let restyles = self.restyles();
        let model = self
            .assets
            .url(url)
            .map_err(Absent::Failed)
            .and_then(|url| self.take(self.assets.model(&url, self.priority)));
        let model = match model {
            Ok(model) => model,
            Err(absent) => return self.stand_in(absent, "model", self.entity.dimensions()),
        };
        let fit = self.fit(&model);
        let overrides = parse_texture_overrides(self.entity.text(prop::TEXTURES));
        let tint = self.entity.color(prop::COLOR);
        for (index, part) in model.parts.iter().enumerate() {
            let own = self.with_overrides(part.material.clone(), &overrides);
            let (mut material, mapping) = restyle(own, &part.layers, index, &restyles);
            material.albedo *= tint;
            material.emissive *= tint;
            self.add(&part.mesh, fit * part.transform, &material, mapping);
        }
    }

    fn fit(&self, model: &Model) -> Affine3A {
        let natural = model.max - model.min;
        let size = if self.entity.natural_size {
            natural
        } else {
            self.entity.dimensions()
        };
        let centre = if self.entity.flag(prop::USE_ORIGINAL_PIVOT) {
            Vec3::ZERO
        } else {
            model.min.midpoint(model.max)
        };
        // A flat model stays flat, rather than having its rounding errors stretched.
        let scale = Vec3::select(natural.cmplt(Vec3::splat(1e-6)), Vec3::ONE, size / natural);
        Affine3A::from_scale(scale)
            * Affine3A::from_translation(natural * self.entity.centre_offset() - centre)
    }

    fn with_overrides(&self, mut material: Material, overrides: &[(String, String)]) -> Material {
        for (map, is_albedo) in [
            (&mut material.albedo_map, true),
            (&mut material.emissive_map, false),
        ] {
            if let Some(map) = map
                && let Some((_, url)) = overrides
                    .iter()
                    .find(|(name, url)| *name == map.name && !name.is_empty() && !url.is_empty())
                && let Ok(url) = self.assets.url(url)
            {
                map.source = TextureSource::Files(vec![url]);
                if is_albedo {
                    material.map_alpha = MapAlpha::Automatic;
                }
            }
        }
        material
    }
}
