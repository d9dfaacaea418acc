//! A font that is an atlas of distance fields. It has no shaping, and no outlines to make triangles of.

use glam::{Vec2, Vec3, vec2};
use image::{RgbImage, imageops::interpolate_bilinear};
use rustc_hash::FxHashMap;

use super::typeset::{Glyph, Line};

pub struct AtlasFont {
    /// The middle one of a texel's channels says how far inside a glyph it is.
    pub atlas: RgbImage,
    pub glyphs: FxHashMap<char, AtlasGlyph>,
    /// Ascender plus descender, in ems.
    pub height: f32,
    /// The distance from black to white.
    pub ems_per_range: f32,
}

#[derive(Clone, Copy)]
pub struct AtlasGlyph {
    pub advance: f32,
    /// Its bottom left and top right corners: in ems, and from the atlas's bottom left.
    pub plane: [Vec2; 2],
    pub texels: [Vec2; 2],
}

impl AtlasFont {
    /// Wraps text that has no line break at its spaces. `width` is in ems.
    pub(super) fn lines(&self, text: &str, width: f32) -> Vec<Line> {
        let space = self.glyphs.get(&' ').map_or(0.5, |space| space.advance);
        let (mut lines, mut line, mut pen) = (Vec::new(), Line::default(), 0.0);
        for word in text.split([' ', '\t']) {
            let find = |character| self.glyphs.get(&character).or(self.glyphs.get(&'?'));
            let glyphs = Vec::from_iter(word.chars().filter_map(find));
            if pen > 0.0 && pen + glyphs.iter().map(|glyph| glyph.advance).sum::<f32>() > width {
                lines.push(std::mem::take(&mut line));
                pen = 0.0;
            }
            line.lacks_a_glyph |= word
                .chars()
                .any(|character| !self.glyphs.contains_key(&character));
            for glyph in glyphs {
                line.glyphs.push((vec2(pen, 0.0), Glyph::Atlas(*glyph)));
                pen += glyph.advance;
                line.width = pen;
            }
            pen += space;
        }
        lines.push(line);
        lines
    }

    /// The share of a square, `side` ems wide, that a glyph covers.
    pub(super) fn coverage(&self, glyph: &AtlasGlyph, centre: Vec2, side: f32) -> f32 {
        // The field says nothing of what is further away than its range.
        let steps = (side / self.ems_per_range).ceil().clamp(1.0, 4.0);
        let sample = |index: u32| {
            let within =
                (vec2(index as f32 % steps, (index as f32 / steps).floor()) + 0.5) / steps - 0.5;
            let share =
                (centre + within * side - glyph.plane[0]) / (glyph.plane[1] - glyph.plane[0]);
            let at = glyph.texels[0] + share * (glyph.texels[1] - glyph.texels[0]);
            let is_inside = share.cmpge(Vec2::ZERO).all() && share.cmple(Vec2::ONE).all();
            let texel = interpolate_bilinear(
                &self.atlas,
                at.x - 0.5,
                self.atlas.height() as f32 - at.y - 0.5,
            )
            .filter(|_| is_inside)?;
            let field = Vec3::from(texel.0.map(f32::from)) / 255.0;
            let middle = field.element_sum() - field.min_element() - field.max_element();
            Some(
                (0.5 + (middle - 0.5) * (self.ems_per_range * steps / side).max(1.0))
                    .clamp(0.0, 1.0),
            )
        };
        (0..(steps * steps) as u32).filter_map(sample).sum::<f32>() / (steps * steps)
    }
}
