//! Lays text out as Overte does: wrapped at spaces, with no kerning and no shaping.

use std::sync::Arc;

use glam::{Vec2, Vec3, vec2};

use super::glyphs::{Font, Glyph};
use crate::model::Mesh;

/// More than any server can send in one property.
pub const MAX_CHARACTERS: usize = 20_000;

pub struct Paragraph<'a> {
    pub text: &'a str,
    pub font: &'a str,
    pub line_height: f32,
    /// Width and height, in metres.
    pub area: Vec2,
    /// The share of the spare room that goes to the left, and above.
    pub alignment: Vec2,
}

#[derive(Default)]
struct Line {
    /// Each with its start, in ems.
    glyphs: Vec<(f32, Arc<Glyph>)>,
    width: f32,
}

impl Paragraph<'_> {
    /// The area's top left corner is the origin, and the text faces +Z.
    /// With an `outline` width, in ems, it gives the glyphs' edges instead of their faces.
    pub fn mesh(&self, outline: Option<f32>) -> Mesh {
        let mut mesh = Mesh::default();
        let usable = |length: f32| length > 0.0 && length.is_finite();
        if ![self.line_height, self.area.x, self.area.y]
            .into_iter()
            .all(usable)
        {
            return mesh;
        }
        let font = Font::named(self.font);
        let em = self.line_height / font.height();
        let mut lines = wrap(self.text, font, self.area.x / em);
        lines.truncate(((self.area.y / self.line_height) as usize).saturating_add(1));

        let spare_height = (self.area.y - lines.len() as f32 * self.line_height).max(0.0);
        for (index, line) in lines.iter().enumerate() {
            let left = (self.area.x - line.width * em).max(0.0) * self.alignment.x;
            let baseline = spare_height * self.alignment.y + index as f32 * self.line_height + em;
            for (start, glyph) in &line.glyphs {
                let glyph =
                    outline.map_or_else(|| glyph.clone(), |width| Arc::new(glyph.outline(width)));
                let first = mesh.positions.len() as u32;
                let place = |point: &Vec2| vec2(left + start * em, -baseline) + *point * em;
                // Squashing against the edge stands in for clipping.
                let clipped = glyph.points.iter().map(|point| {
                    place(point)
                        .min(vec2(self.area.x, f32::MAX))
                        .max(vec2(f32::MIN, -self.area.y))
                });
                mesh.positions
                    .extend(clipped.map(|point| point.extend(0.0)));
                mesh.indices
                    .extend(glyph.triangles.iter().flatten().map(|index| first + index));
            }
        }
        mesh.normals.resize(mesh.positions.len(), Vec3::Z);
        mesh
    }
}

/// `width` is in ems. A word wider than a whole line is cut off, not continued.
fn wrap(text: &str, font: &Font, width: f32) -> Vec<Line> {
    let text = &text[..text
        .char_indices()
        .nth(MAX_CHARACTERS)
        .map_or(text.len(), |(end, _)| end)];
    let space = font.glyph(' ').advance;
    let mut lines = Vec::new();
    for paragraph in text.split('\n') {
        let mut line = Line::default();
        let mut pen = 0.0;
        for word in paragraph.split(' ') {
            let glyphs = Vec::from_iter(word.chars().map(|character| font.glyph(character)));
            if pen > 0.0 && pen + glyphs.iter().map(|glyph| glyph.advance).sum::<f32>() > width {
                lines.push(std::mem::take(&mut line));
                pen = 0.0;
            }
            for glyph in glyphs {
                if pen <= width {
                    line.width = pen + glyph.advance;
                    line.glyphs.push((pen, glyph));
                    pen = line.width;
                }
            }
            pen += space;
        }
        lines.push(line);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ink(text: &str, alignment: Vec2) -> (Vec3, Vec3) {
        let mesh = Paragraph {
            text,
            font: "",
            line_height: 0.1,
            area: Vec2::ONE,
            alignment,
        }
        .mesh(None);
        mesh.positions
            .iter()
            .fold((Vec3::MAX, Vec3::MIN), |(min, max), point| {
                (min.min(*point), max.max(*point))
            })
    }

    #[test]
    fn wraps_at_spaces_and_line_breaks_and_cuts_long_words() {
        // Every monospaced glyph is 0.602 em wide, so five fit.
        let lines = wrap("ab cd efg\r\n\nabcdefghij k", Font::named("Courier"), 3.02);
        assert_eq!(
            Vec::from_iter(lines.iter().map(|line| line.glyphs.len())),
            [4, 4, 0, 6, 1]
        );
    }

    #[test]
    fn the_first_baseline_is_one_em_down_and_alignment_moves_the_block() {
        let (min, max) = ink("H", Vec2::ZERO);
        assert!(
            (min.y + 0.0853).abs() < 0.0005 && max.x < 0.07,
            "{min} {max}"
        );
        let (min, max) = ink("H", Vec2::splat(0.5));
        assert!(
            (min.midpoint(max).truncate() - vec2(0.5, -0.5)).length() < 0.01,
            "{min} {max}"
        );
        let (min, max) = ink("H", Vec2::ONE);
        assert!(max.x > 0.98 && min.y < -0.98, "{min} {max}");
    }

    #[test]
    fn nothing_leaves_the_area() {
        let (min, max) = ink(&"Wwwwwwwwwwwwwwwwwwwwwwwwwwwg\n".repeat(30), Vec2::ZERO);
        assert_eq!((min.y, max.x), (-1.0, 1.0));
    }

    #[test]
    fn a_character_in_no_font_is_a_box_and_others_fall_back() {
        assert_eq!(Font::named("").glyph('漢').triangles.len(), 8);
        assert!(Font::named("").glyph('♞').triangles.len() > 8);
    }
}
