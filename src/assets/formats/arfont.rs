//! Artery atlas fonts, which are the only ones that Overte loads from a URL.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use glam::vec2;

use super::{content, decode_image};
use crate::{
    assets::file::{File, ReadFile},
    model::text::{AtlasFont, AtlasGlyph},
};

const TAG: &[u8] = b"ARTERY/FONT\0\0\0\0\0";
const SINGLE_PRECISION: u32 = 0x14;
const PNG_ENCODING: u32 = 8;
/// No glyph reaches further from its start than this many ems.
const LARGEST_GLYPH: f32 = 8.0;

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    /// Every piece is padded to four bytes.
    fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        let (piece, rest) = self
            .0
            .split_at_checked(length.next_multiple_of(4))
            .context("its font data is cut short")?;
        self.0 = rest;
        Ok(&piece[..length])
    }

    fn take<T: Pod>(&mut self) -> Result<T> {
        self.bytes(size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    /// Text that is not empty ends in a zero that its length leaves out.
    fn skip_text(&mut self, length: u32) -> Result<()> {
        self.bytes(length as usize + usize::from(length > 0))
            .map(drop)
    }
}

/// As in Overte, only the first variant and the first image count.
pub fn decode_font(file: &File, read: ReadFile<'_>) -> Result<AtlasFont> {
    if let Some(error) = content::mistaken(&file.bytes, "a font") {
        return Err(error);
    }
    let body = file.bytes.strip_prefix(TAG);
    let mut cursor = Cursor(
        body.context("it is not an .arfont file, which is the one kind of font that Overte loads")?,
    );
    let [
        _,
        _,
        _,
        precision,
        _,
        _,
        _,
        _,
        _,
        notes,
        _,
        variant_bytes,
        ..,
    ]: [u32; 24] = cursor.take()?;
    ensure!(
        precision == SINGLE_PRECISION,
        "its numbers are not of single precision"
    );
    cursor.skip_text(notes)?;

    let mut variant = Cursor(cursor.bytes(variant_bytes as usize)?);
    variant.take::<[u32; 12]>()?;
    let [texels_per_em, distance_range, em, ascender, descender, ..]: [f32; 32] = variant.take()?;
    let [name, notes, glyph_count, _]: [u32; 4] = variant.take()?;
    variant.skip_text(name)?;
    variant.skip_text(notes)?;
    let height = (ascender + descender.abs()) / em;
    let is_usable = |number: f32| number.is_normal() && number > 0.0;
    ensure!(
        [texels_per_em, distance_range, height]
            .into_iter()
            .all(is_usable),
        "its measures are damaged"
    );

    let [_, encoding, .., notes, length]: [u32; 16] = cursor.take()?;
    ensure!(encoding == PNG_ENCODING, "its atlas is not a PNG image");
    cursor.skip_text(notes)?;
    let image = File {
        url: file.url.clone(),
        bytes: Arc::new(cursor.bytes(length as usize)?.into()),
    };
    let atlas = decode_image(&image, read)
        .context("its atlas cannot be read")?
        .into_rgb8();

    let mut font = AtlasFont {
        atlas,
        height,
        ems_per_range: distance_range / texels_per_em,
        glyphs: Default::default(),
    };
    for _ in 0..glyph_count {
        let [code, _]: [u32; 2] = variant.take()?;
        let [plane, texels]: [[f32; 4]; 2] = variant.take()?;
        let [advance, _]: [f32; 2] = variant.take()?;
        let corners = |[left, bottom, right, top]: [f32; 4]| [vec2(left, bottom), vec2(right, top)];
        let is_sane = plane
            .iter()
            .chain([&advance])
            .all(|number| (number / em).abs() <= LARGEST_GLYPH);
        let glyph = AtlasGlyph {
            advance: advance / em,
            plane: corners(plane).map(|corner| corner / em),
            texels: corners(texels),
        };
        font.glyphs.extend(
            char::from_u32(code)
                .filter(|_| is_sane)
                .map(|character| (character, glyph)),
        );
    }
    Ok(font)
}
