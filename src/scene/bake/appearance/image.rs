//! Image entities: a two-sided picture.

use glam::{Affine2, Affine3A, Vec2};

use super::{Absent, AppearanceBuilder, materials::restyle};
use crate::{
    assets::texture::Purpose,
    entity::{Value, prop},
    model::{Cull, MapAlpha, Material, Sampler, TextureRef, TextureSource, geometry::shapes},
};

impl AppearanceBuilder<'_> {
    pub(super) fn image(&mut self) {
        let entity = self.entity;
        let url = entity.text(prop::IMAGE_URL);
        if url.trim().is_empty() {
            return;
        }
        let picture = self
            .assets
            .url(url)
            .map_err(Absent::Failed)
            .and_then(|url| {
                let map = TextureRef::new(
                    TextureSource::Files(vec![url]),
                    Sampler {
                        is_nearest: entity.has_nearest_sampler(),
                        ..Sampler::CLAMPED
                    },
                );
                Ok((
                    self.take(self.assets.texture(
                        &map,
                        Purpose::Surface,
                        self.appearance.detail.texture_side,
                        self.priority,
                    ))?,
                    map,
                ))
            });
        let (texture, map) = match picture {
            Ok(picture) => picture,
            Err(absent) => {
                return self.stand_in(absent, "picture", entity.dimensions().with_z(0.001));
            }
        };

        let pixels = Vec2::from(texture.info.size.map(|side| side as f32));
        let own = Material {
            albedo: entity.color(prop::COLOR),
            opacity: entity.number(prop::ALPHA),
            unlit: entity.flag(prop::EMISSIVE),
            albedo_map: Some(map),
            map_alpha: MapAlpha::Automatic,
            cull: Cull::None,
            uv_transform: self.sub_image(pixels),
            ..Material::default()
        };
        let mut shrink = Vec2::ONE;
        if entity.flag(prop::KEEP_ASPECT_RATIO) {
            shrink = pixels / entity.dimensions().truncate();
            shrink /= shrink.max_element();
        }
        let transform =
            self.unit_box(entity.dimensions()) * Affine3A::from_scale(shrink.extend(1.0));
        let (material, mapping) = restyle(own, &[], 0, &self.restyles());
        self.add(&shapes::CARD, transform, &material, mapping);
    }

    /// Inset by half a texel, so that neighbours in an atlas do not bleed in.
    fn sub_image(&self, pixels: Vec2) -> Affine2 {
        let Some(Value::Rect(edges)) = self.entity.get(prop::SUB_IMAGE) else {
            return Affine2::IDENTITY;
        };
        let [left, top, right, bottom] = edges.map(|edge| edge as f32);
        let corner = Vec2::new(left, top);
        let size = Vec2::new(right, bottom) - corner + 1.0;
        let size = Vec2::select(size.cmpgt(Vec2::ZERO), size, pixels);
        Affine2::from_scale_angle_translation((size - 1.0) / pixels, 0.0, (corner + 0.5) / pixels)
    }
}
