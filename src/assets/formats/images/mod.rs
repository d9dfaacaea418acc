//! Image files.

mod ktx;
mod ktx2;
mod svg;
mod svg_cost;
mod svg_size;
#[cfg(test)]
pub mod tests;

use std::io::Cursor;

use anyhow::{Context, Result, anyhow, bail, ensure};
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

use super::{
    content,
    json::{self, Lenient},
    references,
};
use crate::{
    assets::file::{File, ReadFile},
    base::text,
};

const LONGEST_SIDE: u32 = 16_384;
/// Room for the largest image at four bytes a pixel.
const MOST_BYTES: u64 = 4 * (LONGEST_SIDE as u64).pow(2);
/// A baker writes one for each kind of GPU. This bounds the downloads that one file can start.
const MOST_COMPRESSED_VERSIONS: usize = 4;

pub fn decode(file: &File, read: ReadFile<'_>) -> Result<DynamicImage> {
    let file = content::unpack(file)?;
    if content::opening(&file.bytes).starts_with('{') {
        decode_baked(&file, read)
    } else {
        decode_pixels(&file.bytes)
    }
}

/// A `.texmeta.json` file, which lists the versions of a baked texture.
fn decode_baked(file: &File, read: ReadFile<'_>) -> Result<DynamicImage> {
    let meta = json::parse(&text::decode(&file.bytes)?)?;
    let compressed = meta["compressed"]
        .as_object()
        .into_iter()
        .flat_map(|versions| versions.values());
    let versions = [&meta["original"], &meta["uncompressed"]]
        .into_iter()
        .chain(compressed.take(MOST_COMPRESSED_VERSIONS));
    let mut first_error = None;
    for name in versions.map(Lenient::text).filter(|name| !name.is_empty()) {
        let url = references::resolve_file(&file.url, name).context("it is not a valid URL");
        match url.and_then(|url| decode_pixels(&content::unpack(&read(&url)?)?.bytes)) {
            Ok(image) => return Ok(image),
            Err(error) => {
                first_error =
                    first_error.or(Some(error.context(format!("cannot use its image {name}"))))
            }
        }
    }
    Err(first_error.unwrap_or(anyhow!("it is JSON that names no image")))
}

fn decode_pixels(bytes: &[u8]) -> Result<DynamicImage> {
    if bytes.starts_with(ktx::MAGIC) {
        return ktx::decode(bytes);
    }
    if bytes.starts_with(ktx2::MAGIC) {
        return ktx2::decode(bytes);
    }
    if bytes.starts_with(ktx2::BASIS_MAGIC) {
        return ktx2::decode_basis(bytes);
    }
    if let Some(format) = image::guess_format(bytes)
        .ok()
        .filter(ImageFormat::reading_enabled)
    {
        return decode_raster(bytes, format);
    }
    if is_tga(bytes) {
        return decode_raster(bytes, ImageFormat::Tga);
    }
    if let Some(error) = content::mistaken(bytes, "an image") {
        return Err(error);
    }
    if content::opening(bytes).starts_with('<') {
        return svg::decode(bytes);
    }
    bail!("it is not a PNG, JPEG, WebP, TGA, BMP, GIF, HDR, EXR, SVG, KTX or Basis image")
}

/// TGA has no signature, so this asks whether the map type, image type and depth make sense.
fn is_tga(bytes: &[u8]) -> bool {
    matches!(bytes, [_, 0 | 1, 1..=3 | 9..=11, ..])
        && matches!(bytes.get(16), Some(8 | 15 | 16 | 24 | 32))
}

fn decode_raster(bytes: &[u8], format: ImageFormat) -> Result<DynamicImage> {
    let explain = |error: ImageError| match error {
        ImageError::Limits(_) => too_much_memory(),
        _ => anyhow!(
            "its {} data cannot be decoded: {error}",
            format!("{format:?}").to_uppercase()
        ),
    };
    // The JPEG decoder would fill the rest with grey.
    ensure!(
        format != ImageFormat::Jpeg || has_jpeg_end(bytes),
        "its JPEG data is cut short"
    );
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(MOST_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);
    let decoder = reader.into_decoder().map_err(explain)?;
    let (width, height) = decoder.dimensions();
    check_size(width, height, decoder.color_type().bytes_per_pixel().into())?;
    DynamicImage::from_decoder(decoder).map_err(explain)
}

/// Skips the segments before the first scan, since a thumbnail among them has an end of its own.
fn has_jpeg_end(bytes: &[u8]) -> bool {
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, 0xc0..=0xcf | 0xdb..=0xfe, high, low, ..] = *rest {
        let length = usize::from(u16::from_be_bytes([high, low]));
        rest = rest.get(2 + length..).unwrap_or_default();
    }
    rest.windows(2).rev().any(|marker| marker == [0xff, 0xd9])
}

fn check_size(width: u32, height: u32, bytes_per_pixel: u64) -> Result<()> {
    ensure!(width > 0 && height > 0, "it has no pixels");
    ensure!(
        width.max(height) <= LONGEST_SIDE,
        "it is {width} x {height} pixels, and the limit is {LONGEST_SIDE} a side"
    );
    ensure!(
        u64::from(width) * u64::from(height) * bytes_per_pixel <= MOST_BYTES,
        too_much_memory()
    );
    Ok(())
}

fn too_much_memory() -> anyhow::Error {
    anyhow!(
        "its pixels would take more than {} GB",
        MOST_BYTES / 1_000_000_000
    )
}
