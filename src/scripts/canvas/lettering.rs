//! A canvas's text. It is not wrapped. The bundled fonts have one style, so bold and italic are made from that.

use anyhow::{Result, ensure};
use glam::{IVec2, UVec2, Vec2, vec2};
use image::{GrayImage, Rgba, RgbaImage};

use super::command::Area;
use crate::model::text::{Font, Paragraph, Raster};

/// Overte gives Qt the size as points.
const PIXELS_A_POINT: f32 = 96.0 / 72.0;
const DEFAULT_POINTS: f32 = 12.0;
/// A text's characters times the square of its size in pixels.
const MAX_GLYPH_PIXELS: f32 = 32e6;
/// In ems.
const LINE_HEIGHT: f32 = 1.17;
const ASCENT: f32 = 0.93;
const BOLD_GAIN: f32 = 0.05;
const SLANT: f32 = 0.2;
const BOLD_FROM: f32 = 550.0;

const ALIGN_RIGHT: u32 = 0x2;
const ALIGN_CENTRE: u32 = 0x4;
const ALIGN_BOTTOM: u32 = 0x40;
const ALIGN_MIDDLE: u32 = 0x80;

pub struct Typeface {
    /// One of Overte's names for a Text entity's font.
    name: &'static str,
    /// In pixels.
    em: f32,
    is_bold: bool,
    is_italic: bool,
}

/// The part of one line that is on the canvas.
pub struct DrawnLine {
    pub corner: IVec2,
    ink: GrayImage,
    /// Of emoji.
    colors: Option<RgbaImage>,
}

impl Default for Typeface {
    fn default() -> Self {
        Self::new("", DEFAULT_POINTS, 400.0, false)
    }
}

impl Typeface {
    pub fn new(family: &str, points: f32, weight: f32, is_italic: bool) -> Self {
        let family = family.to_lowercase();
        let has_any = |words: &[&str]| words.iter().any(|word| family.contains(word));
        let name = if has_any(&["mono", "courier", "consol"]) {
            "Courier"
        } else if has_any(&["serif", "times", "georgia"]) && !has_any(&["sans"]) {
            "Timeless"
        } else {
            ""
        };
        Self {
            name,
            em: PIXELS_A_POINT
                * if points >= 1.0 {
                    points
                } else {
                    DEFAULT_POINTS
                },
            is_bold: weight >= BOLD_FROM,
            is_italic,
        }
    }

    /// Text is cut off at its area's edge. An area with no size is where the first baseline starts.
    pub fn lines(
        &self,
        text: &str,
        area: Area,
        flags: u32,
        canvas: [u32; 2],
    ) -> Result<Vec<DrawnLine>> {
        let em = self.em;
        ensure!(
            text.chars().count() as f32 * em * em <= MAX_GLYPH_PIXELS,
            "a text is too long for its size of {em:.0} pixels"
        );
        let (mut origin, size) = (vec2(area[0], area[1]), vec2(area[2], area[3]));
        let share = |all, half| match flags {
            _ if size == Vec2::ZERO => 0.0,
            _ if flags & all != 0 => 1.0,
            _ if flags & half != 0 => 0.5,
            _ => 0.0,
        };
        let mut clip = [Vec2::ZERO, UVec2::from(canvas).as_vec2()];
        if size != Vec2::ZERO {
            clip = [clip[0].max(origin), clip[1].min(origin + size)];
            let height = text.split('\n').count() as f32 * LINE_HEIGHT * em;
            origin.y += (size.y - height) * share(ALIGN_BOTTOM, ALIGN_MIDDLE) + ASCENT * em;
        }
        let draw = |(index, text): (usize, &str)| {
            let baseline = (origin.y + index as f32 * LINE_HEIGHT * em).round();
            let layout = Paragraph {
                text,
                font: Font::Named(self.name),
                line_height: LINE_HEIGHT * em,
                area: vec2(1e5, 2.0) * em,
                alignment: Vec2::ZERO,
            }
            .layout();
            let start = vec2(
                origin.x + (size.x - layout.width) * share(ALIGN_RIGHT, ALIGN_CENTRE),
                baseline,
            );
            // With room for accents and tails.
            let least = (start - vec2(0.3, 1.2) * em).max(clip[0]).round();
            let most = (start + vec2(layout.width + 0.5 * em, 0.5 * em))
                .min(clip[1])
                .round();
            if !least.cmplt(most).all() {
                return None;
            }
            let coverage = layout.coverage(Raster {
                // A layout's Y runs up, and its baseline is one em down.
                top_left: vec2(least.x - start.x, start.y - least.y - layout.em),
                pixels_per_metre: 1.0,
                size: (most - least).as_uvec2(),
            });
            Some(DrawnLine {
                corner: least.as_ivec2(),
                ink: self.styled(coverage.ink, start.y - least.y),
                colors: coverage.colors,
            })
        };
        Ok(text.split('\n').enumerate().filter_map(draw).collect())
    }

    /// `baseline` is a row of the image.
    fn styled(&self, ink: GrayImage, baseline: f32) -> GrayImage {
        if !self.is_bold && !self.is_italic {
            return ink;
        }
        let level = |x: f32, y: u32| {
            let at = |x: f32| match x >= 0.0 {
                true => ink
                    .get_pixel_checked(x as u32, y)
                    .map_or(0.0, |pixel| pixel[0].into()),
                false => 0.0,
            };
            let (left, share) = (x.floor(), x - x.floor());
            at(left) * (1.0 - share) + at(left + 1.0) * share
        };
        GrayImage::from_fn(ink.width(), ink.height(), |x, y| {
            let x = x as f32 - f32::from(self.is_italic) * SLANT * (baseline - y as f32);
            let beside = f32::from(self.is_bold) * level(x - BOLD_GAIN * self.em, y);
            [(level(x, y) + beside) as u8].into()
        })
    }
}

impl DrawnLine {
    /// With straight alpha, as `color` is.
    pub fn colored(&self, color: [u8; 4], is_smooth: bool) -> RgbaImage {
        RgbaImage::from_fn(self.ink.width(), self.ink.height(), |x, y| {
            let own = self.colors.as_ref().map(|colors| colors[(x, y)].0);
            let [red, green, blue, share] = own.filter(|own| own[3] > 0).unwrap_or([
                color[0],
                color[1],
                color[2],
                self.ink[(x, y)][0],
            ]);
            let share = if is_smooth {
                share
            } else {
                255 * (share / 128)
            };
            Rgba([
                red,
                green,
                blue,
                (u16::from(share) * u16::from(color[3]) / 255) as u8,
            ])
        })
    }
}
