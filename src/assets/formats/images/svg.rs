//! SVG drawings. They see only the bundled fonts, and no other file.

use anyhow::{Context, Result};
use image::{DynamicImage, RgbaImage};
use resvg::{
    tiny_skia::{Pixmap, Transform},
    usvg::{
        Font, FontData, FontFamily, FontKey, FontResolver, FontStyle, ImageHrefResolver, Options,
        Resolvers, Tree,
    },
};

use super::{svg_cost, svg_size};
use crate::base::text;

const SHORTEST_LONG_SIDE: f32 = 1024.0;
const LONGEST_LONG_SIDE: f32 = 2048.0;
const LIGHTEST_BOLD: u16 = 600;
const UNDRAWABLE: &str = "it is not an SVG image that can be drawn";

pub fn decode(bytes: &[u8]) -> Result<DynamicImage> {
    // The default resolver would open any local path that the drawing names.
    let image_href = ImageHrefResolver {
        resolve_string: Box::new(|_, _, _| None),
        ..Default::default()
    };
    let options = Options {
        font_family: "sans-serif".into(),
        ..Options::default()
    };
    let text = text::decode(bytes)?;
    let document = svg_size::parse(&text).context(UNDRAWABLE)?;
    svg_size::check(&document)?;
    let tree = Tree::from_xmltree(
        &document,
        &options,
        &Resolvers {
            image_href,
            font: &BundledFonts,
        },
    )
    .context(UNDRAWABLE)?;

    let size = tree.size();
    let long_side = size.width().max(size.height());
    let pixels = |side: f32| {
        (side / long_side * long_side.clamp(SHORTEST_LONG_SIDE, LONGEST_LONG_SIDE))
            .round()
            .max(1.0)
    };
    let width = pixels(size.width());
    let height = pixels(size.height());
    let transform = Transform::from_scale(width / size.width(), height / size.height());
    svg_cost::check(&tree, transform, [width, height])?;
    let mut canvas = Pixmap::new(width as u32, height as u32).context("it has no pixels")?;
    resvg::render(&tree, transform, &mut canvas.as_mut());
    let image = RgbaImage::from_raw(canvas.width(), canvas.height(), canvas.take_demultiplied());
    Ok(image.context("it has no pixels")?.into())
}

#[derive(Clone, Copy)]
enum Face {
    Sans,
    SansBold,
    SansItalic,
    Serif,
    Monospace,
    /// Covers far more scripts and symbols than the others.
    Fallback,
}

impl Face {
    const ALL: [Self; 6] = [
        Self::Sans,
        Self::SansBold,
        Self::SansItalic,
        Self::Serif,
        Self::Monospace,
        Self::Fallback,
    ];

    fn key(self) -> FontKey {
        FontKey(self as u64)
    }

    fn bytes(self) -> &'static [u8] {
        match self {
            Self::Sans => damascene_fonts_roboto::ROBOTO_REGULAR,
            Self::SansBold => damascene_fonts_roboto::ROBOTO_BOLD,
            Self::SansItalic => damascene_fonts_roboto::ROBOTO_ITALIC,
            Self::Serif => dejavu::serif::regular(),
            Self::Monospace => dejavu::sans_mono::regular(),
            Self::Fallback => dejavu::sans::regular(),
        }
    }
}

struct BundledFonts;

impl FontResolver for BundledFonts {
    fn select_font(&self, font: &Font) -> Option<FontKey> {
        let generic = font
            .families()
            .iter()
            .find(|family| !matches!(family, FontFamily::Named(_)));
        let face = match generic {
            Some(FontFamily::Monospace) => Face::Monospace,
            Some(FontFamily::Serif) => Face::Serif,
            _ if font.weight() >= LIGHTEST_BOLD => Face::SansBold,
            _ if font.style() != FontStyle::Normal => Face::SansItalic,
            _ => Face::Sans,
        };
        Some(face.key())
    }

    fn select_fallback(&self, _: char, _: &Font, used: &[FontKey]) -> Option<FontKey> {
        Some(Face::Fallback.key()).filter(|key| !used.contains(key))
    }

    fn load(&self, key: FontKey) -> Option<FontData> {
        Face::ALL
            .into_iter()
            .find(|face| face.key() == key)
            .map(|face| FontData::new(face.bytes(), 0))
    }
}
