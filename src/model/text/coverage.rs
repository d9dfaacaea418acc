//! Draws laid-out text into pixels.

use cosmic_text::{SwashContent, SwashImage};
use glam::{IVec2, UVec2, Vec2, ivec2};
use image::{GrayImage, Rgba, RgbaImage};
use rustc_hash::FxHashMap;

use super::{
    atlas::{AtlasFont, AtlasGlyph},
    typeset::{Font, Glyph, Layout},
};

/// A grid of pixels over a layout.
#[derive(Clone, Copy)]
pub struct Raster {
    pub top_left: Vec2,
    pub pixels_per_metre: f32,
    pub size: UVec2,
}

pub struct Coverage {
    /// How much of each pixel has the text's own colour.
    pub ink: GrayImage,
    /// The glyphs that have colours of their own, if there are any.
    pub colors: Option<RgbaImage>,
}

impl Layout<'_> {
    pub fn coverage(&self, raster: Raster) -> Coverage {
        let mut coverage = Coverage {
            ink: GrayImage::new(raster.size.x, raster.size.y),
            colors: None,
        };
        let pixels_per_em = self.em * raster.pixels_per_metre;
        let mut images = FxHashMap::default();
        for (start, glyph) in &self.glyphs {
            let start = (*start - raster.top_left) * raster.pixels_per_metre;
            match (glyph, self.font) {
                (Glyph::Shaped(id), _) => {
                    let (key, x, y) = id.key(pixels_per_em, start);
                    let image = images
                        .entry(key)
                        .or_insert_with(|| self.fonts.with(|shaper| shaper.image(key)));
                    if let Some(image) = image {
                        coverage.add_image(
                            image,
                            ivec2(x + image.placement.left, -y - image.placement.top),
                        );
                    }
                }
                (Glyph::Atlas(glyph), Font::Atlas(font)) => {
                    coverage.add_from_atlas(font, glyph, start, pixels_per_em)
                }
                (Glyph::Atlas(_), _) => {}
            }
        }
        coverage
    }
}

impl Coverage {
    /// The pixels from one corner up to another that are in the picture.
    fn within(&self, from: IVec2, to: IVec2) -> impl Iterator<Item = UVec2> + use<> {
        let size = UVec2::from(self.ink.dimensions()).as_ivec2();
        let [from, to] = [from, to].map(|corner| corner.clamp(IVec2::ZERO, size).as_uvec2());
        (from.y..to.y).flat_map(move |y| (from.x..to.x).map(move |x| UVec2::new(x, y)))
    }

    fn add_ink(&mut self, at: UVec2, share: u8) {
        let ink = &mut self.ink.get_pixel_mut(at.x, at.y).0[0];
        *ink = ink.saturating_add(share);
    }

    fn add_image(&mut self, image: &SwashImage, top_left: IVec2) {
        let size = UVec2::new(image.placement.width, image.placement.height).as_ivec2();
        for at in self.within(top_left, top_left + size) {
            let index = (at.as_ivec2() - top_left).dot(ivec2(1, size.x)) as usize;
            if image.content != SwashContent::Color {
                self.add_ink(at, image.data[index]);
            } else if let [red, green, blue, alpha @ 1..=255, ..] = image.data[4 * index..] {
                let colors = self
                    .colors
                    .get_or_insert_with(|| RgbaImage::new(self.ink.width(), self.ink.height()));
                colors.put_pixel(at.x, at.y, Rgba([red, green, blue, alpha]));
            }
        }
    }

    /// `start` is in pixels, with Y up.
    fn add_from_atlas(
        &mut self,
        font: &AtlasFont,
        glyph: &AtlasGlyph,
        start: Vec2,
        pixels_per_em: f32,
    ) {
        let downward = Vec2::new(1.0, -1.0);
        let [first, second] = glyph
            .plane
            .map(|corner| (start + corner * pixels_per_em) * downward);
        for at in self.within(
            first.min(second).floor().as_ivec2(),
            first.max(second).ceil().as_ivec2(),
        ) {
            let centre = ((at.as_vec2() + 0.5) * downward - start) / pixels_per_em;
            self.add_ink(
                at,
                (font.coverage(glyph, centre, pixels_per_em.recip()) * 255.0) as u8,
            );
        }
    }
}
