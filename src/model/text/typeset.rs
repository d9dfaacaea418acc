//! Lays text out: wrapped and aligned as Overte does it, but shaped, and with right-to-left text in its own order.

use cosmic_text::{LayoutGlyph, LayoutLine};
use glam::{Vec2, Vec3, vec2};

use super::{
    atlas::{AtlasFont, AtlasGlyph},
    fonts::{FontSet, GlyphId, family, is_emoji},
};
use crate::model::Mesh;

/// More than any server can send in one property.
pub const MAX_CHARACTERS: usize = 20_000;

pub struct Paragraph<'a> {
    pub text: &'a str,
    pub font: Font<'a>,
    pub line_height: f32,
    /// Width and height, in metres.
    pub area: Vec2,
    /// The share of the spare room that goes to the left, and above.
    pub alignment: Vec2,
}

#[derive(Clone, Copy)]
pub enum Font<'a> {
    /// One of Overte's names. Any other means its usual font.
    Named(&'a str),
    Atlas(&'a AtlasFont),
    /// For Planetfall's own interface, where what does not fit ends in an ellipsis.
    Interface,
    /// Each character is an icon that fills its line.
    Icons,
}

/// In metres. The area's top left corner is the origin, and Y runs up.
pub struct Layout<'a> {
    pub em: f32,
    /// The corners of the part of the area that has text. Nothing if none has.
    pub bounds: Option<[Vec2; 2]>,
    /// Of the longest line.
    pub width: f32,
    /// Some character is in no font.
    pub lacks_a_glyph: bool,
    /// Each with the start of its baseline.
    pub(super) glyphs: Vec<(Vec2, Glyph)>,
    pub(super) font: Font<'a>,
    pub(super) fonts: FontSet,
    area: Vec2,
}

#[derive(Clone, Copy)]
pub(super) enum Glyph {
    Shaped(GlyphId),
    Atlas(AtlasGlyph),
}

/// In ems.
#[derive(Default)]
pub(super) struct Line {
    pub glyphs: Vec<(Vec2, Glyph)>,
    pub width: f32,
    pub lacks_a_glyph: bool,
}

impl<'a> Paragraph<'a> {
    pub fn layout(&self) -> Layout<'a> {
        let characters = self.text.chars().take(MAX_CHARACTERS);
        // These would show as boxes, or end a paragraph in the middle of a line.
        let is_shown = |character: &char| {
            "\n\t".contains(*character) || !character.is_control() && *character != '\u{2029}'
        };
        let text = String::from_iter(characters.filter(is_shown));
        let is_named = !matches!(self.font, Font::Atlas(_));
        let bundled =
            (!text.chars().any(is_emoji)).then(|| self.layout_with(&text, FontSet::Bundled));
        let whole = bundled.filter(|layout| !(is_named && layout.lacks_a_glyph));
        whole.unwrap_or_else(|| self.layout_with(&text, FontSet::Installed))
    }

    fn layout_with(&self, text: &str, fonts: FontSet) -> Layout<'a> {
        let em = self.line_height
            / match self.font {
                Font::Named(name) => family(name).1,
                Font::Atlas(font) => font.height,
                Font::Interface => family("").1,
                Font::Icons => 1.0,
            };
        let mut layout = Layout {
            em,
            bounds: None,
            width: 0.0,
            lacks_a_glyph: false,
            glyphs: Vec::new(),
            font: self.font,
            fonts,
            area: self.area,
        };
        let width = self.area.x / em;
        if ![em, width, self.area.y]
            .into_iter()
            .all(|length| length > 0.0 && length.is_finite())
        {
            return layout;
        }
        let shape = |text: &str, family: &str, most: Option<usize>| {
            let lines = fonts.with(|shaper| shaper.lines(text, family, width, most));
            lines
                .iter()
                .map(|line| Line::of(line, text, most.is_some()))
                .collect()
        };
        let fitting = ((self.area.y / self.line_height) as usize).max(1);
        let wrap = |text: &str| match self.font {
            Font::Named(name) => shape(text, family(name).0, None),
            Font::Atlas(font) => font.lines(text, width),
            Font::Interface => shape(text, family("").0, Some(fitting)),
            Font::Icons => shape(text, "lucide", None),
        };
        let room = ((self.area.y / self.line_height) as usize).saturating_add(1);
        let lines = Vec::from_iter(text.split('\n').flat_map(wrap).take(room));

        let spare_height = (self.area.y - lines.len() as f32 * self.line_height).max(0.0);
        for (index, line) in lines
            .iter()
            .enumerate()
            .filter(|(_, line)| !line.glyphs.is_empty())
        {
            let left = (self.area.x - line.width * em).max(0.0) * self.alignment.x;
            let start = vec2(
                left,
                -(spare_height * self.alignment.y + index as f32 * self.line_height + em),
            );
            // A word that is wider than a whole line is cut off, not continued.
            let glyphs = line.glyphs.iter().filter(|(at, _)| at.x <= width);
            layout
                .glyphs
                .extend(glyphs.map(|(at, glyph)| (start + *at * em, *glyph)));
            layout.lacks_a_glyph |= line.lacks_a_glyph;
            layout.width = layout.width.max(line.width * em);
            // With room for accents, tails and effects.
            let [least, most] = [vec2(-0.3, -0.5), vec2(line.width + 0.3, 1.2)]
                .map(|corner| layout.clipped(start + corner * em));
            layout.bounds = Some(layout.bounds.map_or([least, most], |[low, high]| {
                [low.min(least), high.max(most)]
            }));
        }
        layout
    }
}

impl Line {
    fn of(line: &LayoutLine, text: &str, trims_start: bool) -> Self {
        // An ellipsis stands for none of the text.
        let is_inked = |glyph: &&LayoutGlyph| {
            text.get(glyph.start..glyph.end)
                .is_none_or(|own| own.is_empty() || !own.trim().is_empty())
        };
        let inked = line.glyphs.iter().filter(is_inked);
        let counted = line
            .glyphs
            .iter()
            .filter(|glyph| !trims_start || is_inked(glyph));
        let left = counted.map(|glyph| glyph.x).fold(f32::MAX, f32::min);
        let placed = inked.clone().map(|glyph| {
            let id = GlyphId {
                font: glyph.font_id,
                index: glyph.glyph_id,
            };
            (
                vec2(glyph.x - left + glyph.x_offset, glyph.y_offset - glyph.y),
                Glyph::Shaped(id),
            )
        });
        Self {
            glyphs: placed.collect(),
            width: inked
                .clone()
                .map(|glyph| glyph.x - left + glyph.w)
                .fold(0.0, f32::max),
            lacks_a_glyph: inked.clone().any(|glyph| glyph.glyph_id == 0),
        }
    }
}

impl Layout<'_> {
    /// Squashing against the edge stands in for clipping.
    fn clipped(&self, point: Vec2) -> Vec2 {
        point
            .max(vec2(0.0, -self.area.y))
            .min(vec2(self.area.x, 0.0))
    }

    /// How many the mesh would have. Nothing if that would leave a glyph out.
    pub fn triangles(&self) -> Option<usize> {
        self.fonts.with(|shaper| {
            let counts = self.glyphs.iter().map(|(_, glyph)| match glyph {
                Glyph::Shaped(id) => Some(shaper.shape(*id)?.triangles.len()),
                Glyph::Atlas(_) => None,
            });
            counts.sum()
        })
    }

    /// It faces +Z. With an `outline` width, in ems, it gives the glyphs' edges instead of their faces.
    pub fn mesh(&self, outline: Option<f32>) -> Mesh {
        let mut mesh = Mesh::default();
        for (start, glyph) in &self.glyphs {
            let Glyph::Shaped(id) = glyph else { continue };
            let Some(shape) = self.fonts.with(|shaper| shaper.shape(*id)) else {
                continue;
            };
            let edges = outline.map(|width| shape.outline(width));
            let shape = edges.as_ref().unwrap_or(&shape);
            let first = mesh.positions.len() as u32;
            let points = shape
                .points
                .iter()
                .map(|point| self.clipped(*start + *point * self.em));
            mesh.positions.extend(points.map(|point| point.extend(0.0)));
            mesh.indices
                .extend(shape.triangles.iter().flatten().map(|index| first + index));
        }
        mesh.normals.resize(mesh.positions.len(), Vec3::Z);
        mesh
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout<'a>(text: &'a str, font: &'a str, area: Vec2, alignment: Vec2) -> Layout<'a> {
        Paragraph {
            text,
            font: Font::Named(font),
            line_height: 0.1,
            area,
            alignment,
        }
        .layout()
    }

    fn ink(text: &str, alignment: Vec2) -> (Vec3, Vec3) {
        let mesh = layout(text, "", Vec2::ONE, alignment).mesh(None);
        mesh.positions
            .iter()
            .fold((Vec3::MAX, Vec3::MIN), |(min, max), point| {
                (min.min(*point), max.max(*point))
            })
    }

    /// From left to right.
    fn glyphs(text: &str) -> Vec<u16> {
        let mut glyphs = layout(text, "", Vec2::ONE, Vec2::ZERO).glyphs;
        glyphs.sort_by(|a, b| a.0.x.total_cmp(&b.0.x));
        let index = |(_, glyph)| match glyph {
            Glyph::Shaped(id) => id.index,
            Glyph::Atlas(_) => unreachable!(),
        };
        glyphs.into_iter().map(index).collect()
    }

    #[test]
    fn wraps_at_spaces_and_line_breaks_and_cuts_long_words() {
        // Every monospaced glyph is 5.17 cm wide, so five fit.
        let layout = layout(
            "ab cd efg\r\n\nabcdefghij k",
            "Courier",
            vec2(0.26, 1.0),
            Vec2::ZERO,
        );
        let on_line = |line| {
            layout
                .glyphs
                .iter()
                .filter(|(at, _)| (-at.y / 0.1) as usize == line)
                .count()
        };
        assert_eq!([0, 1, 2, 3, 4].map(on_line), [4, 3, 0, 6, 1]);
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
    fn the_interfaces_text_ends_in_an_ellipsis_where_it_does_not_fit() {
        let last = |text| {
            let paragraph = Paragraph {
                text,
                font: Font::Interface,
                line_height: 0.1,
                area: vec2(0.5, 0.1),
                alignment: Vec2::ZERO,
            };
            match paragraph.layout().glyphs.pop() {
                Some((_, Glyph::Shaped(id))) => id.index,
                _ => unreachable!(),
            }
        };
        assert_eq!(last("far too many words for one line"), last("…"));
    }

    #[test]
    fn nothing_leaves_the_area() {
        let (min, max) = ink(&"Wwwwwwwwwwwwwwwwwwwwwwwwwwwg\n".repeat(30), Vec2::ZERO);
        assert_eq!((min.y, max.x), (-1.0, 1.0));
    }

    #[test]
    fn hebrew_runs_from_the_right_and_arabic_letters_join() {
        assert_eq!(
            glyphs("a אב"),
            [glyphs("a"), glyphs("ב"), glyphs("א")].concat()
        );
        assert!(ink("אב", Vec2::ZERO).1.x < 0.2);
        let (alone, joined) = (glyphs("ب"), glyphs("ببب"));
        assert!(joined.len() == 3 && !joined.contains(&alone[0]));
    }

    #[test]
    fn a_character_in_no_font_is_noticed_and_others_fall_back() {
        let lacks = |text| layout(text, "", Vec2::ONE, Vec2::ZERO).lacks_a_glyph;
        assert_eq!(
            ["\u{10fffd}", "♞", "a\u{200b}\u{7}\tb\u{feff}"].map(lacks),
            [true, false, false]
        );
    }
}
