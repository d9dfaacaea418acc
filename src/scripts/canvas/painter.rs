//! Carries out a canvas's commands, with the meanings that Qt's painter gives them in Overte.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use glam::{Vec2, vec2};
use image::RgbaImage;
use resvg::tiny_skia::{
    BlendMode, ColorU8, FillRule, FilterQuality, LineCap, Paint, Path, PathBuilder, Pattern,
    Pixmap, PixmapPaint, Rect, SpreadMode, Stroke, Transform,
};

use super::{
    command::{Area, CanvasCommand, PathElement},
    lettering::Typeface,
};
use crate::base::clock::thread_cpu_time;

/// Of the processor's time. A script cannot be interrupted while it paints.
pub const LONGEST_COMMIT: Duration = Duration::from_millis(500);
const NO_SMOOTH_SHAPES: u32 = 1;
const NO_SMOOTH_TEXT: u32 = 2;
const NO_SMOOTH_IMAGES: u32 = 4;
/// By Qt's numbers.
const BLEND_MODES: [BlendMode; 24] = {
    use BlendMode::*;
    [
        SourceOver,
        DestinationOver,
        Clear,
        Source,
        Destination,
        SourceIn,
        DestinationIn,
        SourceOut,
        DestinationOut,
        SourceAtop,
        DestinationAtop,
        Xor,
        Plus,
        Multiply,
        Screen,
        Overlay,
        Darken,
        Lighten,
        ColorDodge,
        ColorBurn,
        HardLight,
        SoftLight,
        Difference,
        Exclusion,
    ]
};

/// Each commit starts with the same pen, colour and font.
struct Painter {
    pixmap: Pixmap,
    color: [u8; 4],
    width: f32,
    hints: u32,
    blend_mode: BlendMode,
    typeface: Typeface,
}

pub fn premultiplied(image: &RgbaImage) -> Result<Pixmap> {
    let mut pixmap =
        Pixmap::new(image.width(), image.height()).context("an image has no pixels")?;
    for (to, from) in pixmap.pixels_mut().iter_mut().zip(image.chunks_exact(4)) {
        *to = ColorU8::from_rgba(from[0], from[1], from[2], from[3]).premultiply();
    }
    Ok(pixmap)
}

/// A command that fails leaves the others to be carried out. Gives the first such error.
pub fn paint(
    image: &mut RgbaImage,
    commands: &[CanvasCommand],
    time_limit: Duration,
) -> Result<()> {
    let mut painter = Painter {
        pixmap: premultiplied(image)?,
        color: [0, 0, 0, 255],
        width: 1.0,
        hints: 0,
        blend_mode: BlendMode::SourceOver,
        typeface: Typeface::default(),
    };
    let began = thread_cpu_time();
    let mut outcome = Ok(());
    for (index, command) in commands.iter().enumerate() {
        if index > 0 && thread_cpu_time() - began >= time_limit {
            outcome = Err(anyhow!(
                "a commit may take {} ms, so its last {} commands were left out",
                time_limit.as_millis(),
                commands.len() - index
            ));
            break;
        }
        let done = catch_unwind(AssertUnwindSafe(|| painter.run(command)));
        outcome =
            outcome.and(done.unwrap_or_else(|_| Err(anyhow!("Planetfall failed on a command"))));
    }
    // Multiplying by alpha loses colour, so what was not painted stays as it was.
    for (to, painted) in image.chunks_exact_mut(4).zip(painter.pixmap.pixels()) {
        if ColorU8::from_rgba(to[0], to[1], to[2], to[3]).premultiply() != *painted {
            let color = painted.demultiply();
            to.copy_from_slice(&[color.red(), color.green(), color.blue(), color.alpha()]);
        }
    }
    outcome
}

/// A width or a height may be negative.
fn rect([x, y, width, height]: Area) -> Option<Rect> {
    Rect::from_xywh(
        x.min(x + width),
        y.min(y + height),
        width.abs(),
        height.abs(),
    )
}

fn path(elements: &[PathElement]) -> Option<Path> {
    let mut path = PathBuilder::new();
    for &[kind, x, y, x1, y1, x2, y2] in elements {
        match kind as u32 {
            1 => path.line_to(x, y),
            2 => path.cubic_to(x1, y1, x2, y2, x, y),
            _ => path.move_to(x, y),
        }
    }
    path.finish()
}

/// Angles run anticlockwise from the right.
fn arc([x, y, width, height, start, span]: [f32; 6]) -> Option<Path> {
    const PIECES: u8 = 8;
    let radii = vec2(width, -height) / 2.0;
    let centre = vec2(x + width / 2.0, y + height / 2.0);
    let step = span.clamp(-360.0, 360.0).to_radians() / f32::from(PIECES);
    let pull = 4.0 / 3.0 * (step / 4.0).tan();
    let point_and_tangent = |piece: u8| {
        let toward = Vec2::from_angle(start.to_radians() + step * f32::from(piece));
        (centre + radii * toward, radii * toward.perp() * pull)
    };
    let mut path = PathBuilder::new();
    let (first, _) = point_and_tangent(0);
    path.move_to(first.x, first.y);
    for piece in 0..PIECES {
        let [(from, leaving), (to, arriving)] = [piece, piece + 1].map(point_and_tangent);
        let (one, other) = (from + leaving, to - arriving);
        path.cubic_to(one.x, one.y, other.x, other.y, to.x, to.y);
    }
    path.finish()
}

impl Painter {
    fn run(&mut self, command: &CanvasCommand) -> Result<()> {
        let outline = |area: &Area| rect(*area).map(PathBuilder::from_rect);
        let oval = |area: &Area| PathBuilder::from_oval(rect(*area)?);
        match command {
            // A pen with no width draws one pixel wide.
            CanvasCommand::StrokeWidth(width) => {
                self.width = if *width > 0.0 { *width } else { 1.0 }
            }
            CanvasCommand::Color(color) => self.color = color.map(|channel| channel as u8),
            CanvasCommand::Hints(hints) => self.hints = *hints as u32,
            CanvasCommand::BlendMode(number) => {
                let mode = BLEND_MODES.get(*number as usize);
                self.blend_mode = *mode.with_context(|| format!("{number} is no blend mode"))?;
            }
            CanvasCommand::Font(family, points, weight, is_italic) => {
                self.typeface = Typeface::new(family, *points, *weight, *is_italic);
            }
            CanvasCommand::ClearRect(area) => {
                let brush = Paint {
                    blend_mode: BlendMode::Clear,
                    anti_alias: false,
                    ..Paint::default()
                };
                self.fill_with(outline(area), &brush);
            }
            CanvasCommand::FillRect(area) => self.fill(outline(area)),
            CanvasCommand::FillEllipse(area) => self.fill(oval(area)),
            CanvasCommand::FillPath(elements) => self.fill(path(elements)),
            CanvasCommand::FillText(text, area, flags) => self.write(text, *area, *flags)?,
            CanvasCommand::StrokeRect(area) => self.stroke(outline(area)),
            CanvasCommand::StrokeEllipse(area) => self.stroke(oval(area)),
            CanvasCommand::StrokeArc(numbers) => self.stroke(arc(*numbers)),
            CanvasCommand::StrokePath(elements) => self.stroke(path(elements)),
            &CanvasCommand::Point([x, y]) => {
                let side = self.width;
                self.fill(outline(&[x - side / 2.0, y - side / 2.0, side, side]));
            }
            &CanvasCommand::Line([x1, y1, x2, y2]) => {
                let mut line = PathBuilder::new();
                line.move_to(x1, y1);
                line.line_to(x2, y2);
                self.stroke(line.finish());
            }
            CanvasCommand::ImageCopy(from, to, image) => {
                self.copy(
                    image.as_ref().context("a command has no image")?,
                    *from,
                    *to,
                )?;
            }
        }
        Ok(())
    }

    fn brush(&self) -> Paint<'static> {
        let mut brush = Paint {
            blend_mode: self.blend_mode,
            anti_alias: self.hints & NO_SMOOTH_SHAPES == 0,
            ..Paint::default()
        };
        let [red, green, blue, alpha] = self.color;
        brush.set_color_rgba8(red, green, blue, alpha);
        brush
    }

    fn fill(&mut self, path: Option<Path>) {
        self.fill_with(path, &self.brush());
    }

    fn fill_with(&mut self, path: Option<Path>, brush: &Paint<'_>) {
        if let Some(path) = path {
            self.pixmap
                .fill_path(&path, brush, FillRule::EvenOdd, Transform::identity(), None);
        }
    }

    fn stroke(&mut self, path: Option<Path>) {
        let pen = Stroke {
            width: self.width,
            line_cap: LineCap::Square,
            ..Stroke::default()
        };
        if let Some(path) = path {
            self.pixmap
                .stroke_path(&path, &self.brush(), &pen, Transform::identity(), None);
        }
    }

    /// A source with no size reaches to the image's edge, and a target with a negative one has the source's.
    fn copy(&mut self, image: &Pixmap, from: Area, to: Area) -> Result<()> {
        let whole = vec2(image.width() as f32, image.height() as f32);
        let [(from, size), (to, target)] =
            [from, to].map(|[x, y, width, height]| (vec2(x, y), vec2(width, height)));
        let size = Vec2::select(size.cmpgt(Vec2::ZERO), size, whole - from);
        ensure!(
            size.min_element() > 0.0,
            "an area to copy lies outside its image"
        );
        let scale = Vec2::select(target.cmplt(Vec2::ZERO), size, target) / size;
        let offset = to - from * scale;
        let quality = match self.hints & NO_SMOOTH_IMAGES {
            0 => FilterQuality::Bilinear,
            _ => FilterQuality::Nearest,
        };
        let placement = Transform::from_row(scale.x, 0.0, 0.0, scale.y, offset.x, offset.y);
        let brush = Paint {
            shader: Pattern::new(image.as_ref(), SpreadMode::Pad, quality, 1.0, placement),
            ..self.brush()
        };
        let [least, most] =
            [from, from + size].map(|corner| offset + corner.clamp(Vec2::ZERO, whole) * scale);
        let covered = Rect::from_ltrb(least.x, least.y, most.x, most.y);
        self.fill_with(covered.map(PathBuilder::from_rect), &brush);
        Ok(())
    }

    fn write(&mut self, text: &str, area: Area, flags: u32) -> Result<()> {
        let size = [self.pixmap.width(), self.pixmap.height()];
        let is_smooth = self.hints & NO_SMOOTH_TEXT == 0;
        let brush = PixmapPaint {
            // These two would also empty the space between the letters.
            blend_mode: match self.blend_mode {
                BlendMode::Clear => BlendMode::DestinationOut,
                BlendMode::Source => BlendMode::SourceOver,
                other => other,
            },
            ..PixmapPaint::default()
        };
        for line in self.typeface.lines(text, area, flags, size)? {
            let image = premultiplied(&line.colored(self.color, is_smooth))?;
            self.pixmap.draw_pixmap(
                line.corner.x,
                line.corner.y,
                image.as_ref(),
                &brush,
                Transform::identity(),
                None,
            );
        }
        Ok(())
    }
}
