//! Web and Canvas entities that have a picture.

use std::sync::Arc;

use glam::Vec3;

use super::{AppearanceBuilder, Primitive, surface::Surface};
use crate::{
    assets::texture::placeholder,
    entity::{Kind, prop},
    model::{
        Cull, Sampler,
        baked::Alpha,
        geometry::shapes,
        picture::LivePicture,
        texture::{Texture, TextureInfo, Transparency},
    },
};

impl AppearanceBuilder<'_> {
    /// A two-sided sheet. With no `still` picture, its texture is one that the compositor is to replace.
    pub(super) fn picture(&mut self, still: Option<&LivePicture>) {
        let entity = self.entity;
        let file = match still {
            Some(picture) => Ok(picture.file().clone()),
            None => placeholder(&self.assets.cache),
        };
        let file = match file {
            Ok(file) => file,
            Err(error) => {
                return self.note_problem(format!("its file could not be made: {error:#}"));
            }
        };
        let (albedo, opacity, unlit, shows_through) = match entity.kind {
            Kind::Web => (
                entity.color(prop::COLOR),
                entity.number(prop::ALPHA).min(1.0),
                true,
                !entity.flag(prop::USE_BACKGROUND),
            ),
            _ => (
                Vec3::ONE,
                1.0,
                entity.flag(prop::UNLIT),
                entity.flag(prop::TRANSPARENT),
            ),
        };
        if opacity <= 0.0 {
            return;
        }
        let texture = Texture {
            file,
            sampler: Sampler::CLAMPED,
            info: TextureInfo {
                size: [1; 2],
                transparency: Transparency::None,
                file_bytes: 0,
                pixel_count: 1,
                source: 0,
                mean: [1.0; 3],
            },
        };
        let mut surface = Surface::flat(albedo, Some(Arc::new(texture)));
        (surface.opacity, surface.unlit, surface.cull) = (opacity, unlit, Cull::None);
        // A mask that cuts nothing out is opaque, but gets no filter, under which a texture is not the diffuse one.
        surface.alpha = match shows_through || opacity < 1.0 || self.has_alpha_pulse() {
            true => Alpha::Blend,
            false => Alpha::Mask(0),
        };
        self.appearance.primitives.push(Primitive {
            mesh: shapes::CARD.clone(),
            transform: self.unit_box(entity.dimensions()),
            surface,
        });
    }
}
