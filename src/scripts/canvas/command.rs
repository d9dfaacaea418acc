//! The commands of a canvas, as assets/scripts/canvas.js sends them.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use resvg::tiny_skia::Pixmap;
use serde::Deserialize;
use serde_json::Value as Json;

/// Of a path's elements, and of a text's characters.
const LONGEST: usize = 2000;

/// Left, top, width and height, in pixels.
pub type Area = [f32; 4];
/// Its kind, where it ends, and a curve's two control points.
pub type PathElement = [f32; 7];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CanvasCommand {
    StrokeWidth(f32),
    /// From 0 to 255, with straight alpha.
    Color([f32; 4]),
    Hints(f32),
    BlendMode(f32),
    /// The family, the size in points, the weight, and whether it is italic.
    Font(String, f32, f32, bool),
    ClearRect(Area),
    FillRect(Area),
    FillEllipse(Area),
    FillPath(Vec<PathElement>),
    /// With Qt's flags of alignment.
    FillText(String, Area, u32),
    StrokeRect(Area),
    StrokeEllipse(Area),
    /// An ellipse's area, then the start and the span in degrees.
    StrokeArc([f32; 6]),
    StrokePath(Vec<PathElement>),
    Point([f32; 2]),
    Line([f32; 4]),
    /// From an area of the image, which is sent by itself, to one of the canvas.
    ImageCopy(Area, Area, #[serde(skip)] Option<Arc<Pixmap>>),
}

impl CanvasCommand {
    pub fn read(json: &Json) -> Result<Self> {
        let command = Self::deserialize(json).map_err(|_| {
            let kind = json.as_object().and_then(|entry| entry.keys().next());
            anyhow!(
                "{} is no type of command",
                kind.map_or("nothing", |kind| kind)
            )
        })?;
        match &command {
            Self::FillPath(path) | Self::StrokePath(path) => {
                ensure!(
                    path.len() <= LONGEST,
                    "a path has more than {LONGEST} elements"
                );
            }
            Self::FillText(text, ..) => {
                ensure!(
                    text.encode_utf16().count() <= LONGEST,
                    "a text has more than {LONGEST} characters"
                );
            }
            _ => {}
        }
        Ok(command)
    }

    /// The memory that it takes, but for its image.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::FillPath(path) | Self::StrokePath(path) => size_of_val(&path[..]),
                Self::FillText(text, ..) | Self::Font(text, ..) => text.len(),
                _ => 0,
            }
    }
}
