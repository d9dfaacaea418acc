//! Text: laid out once, and then drawn as triangles or into a picture.

mod atlas;
mod coverage;
mod fonts;
mod glyphs;
mod typeset;

pub use self::{
    atlas::{AtlasFont, AtlasGlyph},
    coverage::Raster,
    fonts::OVERTE_FONTS,
    typeset::{Font, Layout, MAX_CHARACTERS, Paragraph},
};
