//! Turns a sheet into a mesh and its picture.
//!
//! The picture has smooth letters, which a compositor's own text has not. It is opaque, so nothing behind can erase it.

use std::f32::consts::FRAC_PI_2;

use glam::{UVec2, Vec2, Vec3, Vec4, vec2};
use image::{Pixel, Rgb, Rgba, RgbaImage, imageops};

use super::{ACCENT, BACKING, CORNER, Caption, Color, LEADING, Mark, Rect, Sheet, to_metres};
use crate::model::{
    Mesh,
    text::{Font, Paragraph, Raster},
};

const BACKING_CORNER: f32 = 18.0;
const CORNER_STEPS: usize = 6;
/// No field shows more characters than this before its cursor.
const LONGEST_START: usize = 100;

struct Canvas {
    image: RgbaImage,
    bounds: Rect,
    /// Pixels to a point.
    scale: f32,
}

impl Rect {
    /// In metres, counter-clockwise.
    pub fn outline(self, radius: f32) -> impl Iterator<Item = Vec2> {
        let inner = self.size / 2.0 - radius;
        let corners = [
            vec2(1.0, 1.0),
            vec2(-1.0, 1.0),
            vec2(-1.0, -1.0),
            vec2(1.0, -1.0),
        ];
        corners
            .into_iter()
            .enumerate()
            .flat_map(move |(quarter, side)| {
                (0..=CORNER_STEPS).map(move |step| {
                    let angle = (quarter as f32 + step as f32 / CORNER_STEPS as f32) * FRAC_PI_2;
                    let offset = side * inner + Vec2::from_angle(angle) * radius;
                    to_metres(self.centre() + offset * vec2(1.0, -1.0))
                })
            })
    }
}

impl Sheet {
    /// `scale` is in pixels to a point.
    pub fn paint(&self, scale: f32) -> (Mesh, RgbaImage) {
        let bounds = self
            .backings
            .iter()
            .copied()
            .reduce(Rect::union)
            .unwrap_or_default();
        let size = (bounds.size * scale).ceil();
        let mut canvas = Canvas {
            image: RgbaImage::from_pixel(size.x as u32, size.y as u32, Rgb(BACKING).to_rgba()),
            bounds,
            scale,
        };
        for (rect, mark) in &self.marks {
            canvas.draw(*rect, mark);
        }
        let mut mesh = Mesh::default();
        for backing in &self.backings {
            let first = mesh.positions.len() as u32;
            mesh.positions.extend(
                backing
                    .outline(BACKING_CORNER)
                    .map(|point| point.extend(0.0)),
            );
            // Both sides are drawn, so that a panel that has been turned round is not lost.
            let fan = (first + 2..mesh.positions.len() as u32)
                .flat_map(|last| [first, last - 1, last, first, last, last - 1]);
            mesh.indices.extend(fan);
        }
        let uv = |position: &Vec3| {
            (super::to_points(position.truncate()) - bounds.corner) * scale / size
        };
        mesh.uvs = mesh.positions.iter().map(uv).collect();
        mesh.normals = vec![Vec3::Z; mesh.positions.len()];
        mesh.colors = vec![Vec4::ONE; mesh.positions.len()];
        (mesh, canvas.image)
    }
}

fn paragraph(caption: &Caption, area: Vec2) -> Paragraph<'_> {
    Paragraph {
        text: &caption.text,
        font: Font::Interface,
        line_height: caption.size * LEADING,
        area,
        alignment: vec2(if caption.is_centred { 0.5 } else { 0.0 }, 0.5),
    }
}

impl Canvas {
    fn draw(&mut self, rect: Rect, mark: &Mark) {
        match mark {
            Mark::Plate(color) => self.fill(rect, |_| *color),
            Mark::Text(caption) => self.write(rect, &paragraph(caption, rect.size), caption.color),
            Mark::Typed(caption, cursor) => self.write_typed(rect, caption, *cursor),
            Mark::Icon(icon, color) => {
                let paragraph = Paragraph {
                    text: &icon.to_string(),
                    font: Font::Icons,
                    line_height: rect.size.y,
                    area: rect.size,
                    alignment: Vec2::ZERO,
                };
                self.write(rect, &paragraph, *color);
            }
            Mark::Picture(picture) => {
                let size = self.pixels(rect).1;
                let fitted = imageops::resize(&*picture.0, size.x, size.y, imageops::Triangle);
                self.fill(rect, |at| fitted[(at.x, at.y)].0);
            }
        }
    }

    /// The first pixel, and how many there are.
    fn pixels(&self, rect: Rect) -> (UVec2, UVec2) {
        let [corner, size] = [rect.corner - self.bounds.corner, rect.size]
            .map(|points| (points * self.scale).round().as_uvec2());
        (corner, size.max(UVec2::ONE))
    }

    /// `source` gets each pixel's place in the rectangle.
    fn blend(&mut self, rect: Rect, source: impl Fn(UVec2) -> Rgba<u8>) {
        let (corner, size) = self.pixels(rect);
        for at in (0..size.y).flat_map(|y| (0..size.x).map(move |x| UVec2::new(x, y))) {
            if let Some(pixel) = self
                .image
                .get_pixel_mut_checked(corner.x + at.x, corner.y + at.y)
            {
                pixel.blend(&source(at));
                // Blending rounds down.
                pixel[3] = u8::MAX;
            }
        }
    }

    fn fill(&mut self, rect: Rect, color: impl Fn(UVec2) -> Color) {
        let half = self.pixels(rect).1.as_vec2() / 2.0;
        // What is as low as a line of text gets round ends.
        let radius = if rect.size.y < 3.0 * CORNER {
            half.y
        } else {
            CORNER * self.scale
        }
        .min(half.min_element());
        self.blend(rect, |at| {
            let beyond = ((at.as_vec2() + 0.5 - half).abs() - half + radius).max(Vec2::ZERO);
            let [red, green, blue] = color(at);
            Rgba([
                red,
                green,
                blue,
                ((radius + 0.5 - beyond.length()) * 255.0) as u8,
            ])
        });
    }

    fn write(&mut self, rect: Rect, paragraph: &Paragraph<'_>, [red, green, blue]: Color) {
        // Tails reach below the last line.
        let rect = Rect {
            size: rect.size + Vec2::Y * 4.0,
            ..rect
        };
        let coverage = paragraph.layout().coverage(Raster {
            top_left: Vec2::ZERO,
            pixels_per_metre: self.scale,
            size: self.pixels(rect).1,
        });
        self.blend(rect, |at| {
            Rgba([red, green, blue, coverage.ink[(at.x, at.y)][0]])
        });
        if let Some(colors) = &coverage.colors {
            self.blend(rect, |at| colors[(at.x, at.y)]);
        }
    }

    fn write_typed(&mut self, rect: Rect, caption: &Caption, cursor: usize) {
        let with_text = |text: String| Caption {
            text,
            ..caption.clone()
        };
        // Spaces at the ends have no width of their own.
        let width = |text: &str| {
            paragraph(&with_text(format!("|{text}|")), vec2(1e5, rect.size.y))
                .layout()
                .width
        };
        let before = caption.text.get(..cursor).unwrap_or(&caption.text);
        let starts = Vec::from_iter(
            before
                .char_indices()
                .map(|(at, _)| at)
                .chain([before.len()]),
        );
        let starts = &starts[starts.len().saturating_sub(LONGEST_START)..];
        let hidden = starts
            .partition_point(|start| width(&before[*start..]) > rect.size.x - 2.0 * caption.size);
        let start = starts[hidden.min(starts.len() - 1)];
        let line = Rect::around(
            rect.centre(),
            rect.size.with_y(caption.size * LEADING + 1.0),
        );
        let shown = with_text(caption.text[start..].into());
        // The rectangle cuts it off, so that it is never wrapped.
        self.write(
            line,
            &paragraph(&shown, line.size.with_x(1e5)),
            caption.color,
        );
        let left = line.corner.x + width(&before[start..]) - width("");
        self.fill(
            Rect::new(left - 1.0, line.corner.y, 2.0, line.size.y),
            |_| ACCENT,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stardust::sheet::INK;

    fn painted(mark: Mark) -> RgbaImage {
        let rect = Rect::new(0.0, 0.0, 200.0, 40.0);
        let sheet = Sheet {
            backings: vec![rect],
            marks: vec![(rect, mark)],
            ..Sheet::default()
        };
        sheet.paint(1.0).1
    }

    #[test]
    fn the_cursor_stands_after_its_characters_and_stays_in_view_in_a_long_text() {
        let cursor_of = |text: &str, cursor| {
            let image = painted(Mark::Typed(Caption::new(text, 20.0, INK), cursor));
            (0..200)
                .find(|x| image[(*x, 20)].to_rgb().0 == ACCENT)
                .unwrap()
        };
        assert_eq!(cursor_of("0000", 0), 0);
        assert_eq!(cursor_of("0000", 2), 21);
        assert!(cursor_of("00 ", 3) > 25);
        assert!((140..170).contains(&cursor_of(&"0".repeat(500), 500)));
    }

    #[test]
    fn a_plate_has_round_corners_and_the_picture_stays_opaque() {
        let image = painted(Mark::Plate(INK));
        assert_eq!(
            [(0, 0), (20, 0)].map(|at| image[at].to_rgb().0),
            [BACKING, INK]
        );
        assert!(image.pixels().all(|pixel| pixel[3] == 255));
    }
}
