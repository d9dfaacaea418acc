//! KTX 2 and Basis Universal textures. Only the largest level is read.

use std::io::Read;

use ::ktx2::{Header, Level, LevelIndex, SupercompressionScheme};
use anyhow::{Context, Result, anyhow, bail, ensure};
use basisu::{DecodeFlags, TargetFormat, Transcoder};
use flate2::read::ZlibDecoder;
use image::{DynamicImage, RgbaImage};
use ruzstd::{StreamingDecoder, frame::read_frame_header};

use super::{
    MOST_BYTES, check_size,
    ktx::{self, CUT_SHORT, Encoding},
};

pub const MAGIC: &[u8] = b"\xabKTX 20\xbb\r\n\x1a\n";
pub const BASIS_MAGIC: &[u8] = b"sB\x13\0";

/// In bytes. The window is the largest that Zstandard itself chooses.
const LARGEST_PIXEL: u64 = 16;
const LARGEST_WINDOW: u64 = 128 << 20;

pub fn decode(bytes: &[u8]) -> Result<DynamicImage> {
    let (header, level) = first_level(bytes)?;
    check_packing(&header, &level)?;
    // Basis has no format of Vulkan's.
    let Some(format) = header.format else {
        return decode_basis(bytes);
    };
    let size = [header.pixel_width, header.pixel_height, header.face_count];
    ktx::decode_level(encoding(format.value())?, size, 1, |length| {
        let level = level.data;
        let packed: Box<dyn Read> = match header.supercompression_scheme {
            None => return Ok(level.into()),
            Some(SupercompressionScheme::Zstandard) => {
                Box::new(StreamingDecoder::new(level).context("its Zstandard data is damaged")?)
            }
            Some(SupercompressionScheme::ZLIB) => Box::new(ZlibDecoder::new(level)),
            Some(_) => bail!("its KTX 2 data is packed with neither Zstandard nor zlib"),
        };
        let mut unpacked = Vec::new();
        packed
            .take(length as u64)
            .read_to_end(&mut unpacked)
            .context("its KTX 2 data cannot be unpacked")?;
        Ok(unpacked.into())
    })
}

/// The crate's `Reader` panics on some descriptions of a format, and those are not needed.
fn first_level(bytes: &[u8]) -> Result<(Header, Level<'_>)> {
    let (header, rest) = bytes.split_first_chunk().context(CUT_SHORT)?;
    let header = Header::from_bytes(header)
        .map_err(|error| anyhow!("its KTX 2 data is damaged: {error}"))?;
    let index = LevelIndex::from_bytes(rest.first_chunk().context(CUT_SHORT)?);
    let data = bytes
        .get(index.byte_offset as usize..)
        .and_then(|data| data.get(..index.byte_length as usize));
    let level = Level {
        data: data.context(CUT_SHORT)?,
        uncompressed_byte_length: index.uncompressed_byte_length,
    };
    Ok((header, level))
}

/// The decoders take as much memory as a file says that it needs.
fn check_packing(header: &Header, level: &Level<'_>) -> Result<()> {
    check_size(header.pixel_width, header.pixel_height.max(1), 4)?;
    let sides = [header.pixel_width, header.pixel_height]
        .map(|side| u64::from(side.max(1).next_multiple_of(4)));
    let images = [header.face_count, header.layer_count, header.pixel_depth]
        .map(|count| u64::from(count.max(1)));
    let most = images
        .into_iter()
        .fold(sides[0] * sides[1] * LARGEST_PIXEL, u64::saturating_mul)
        .min(MOST_BYTES);
    ensure!(
        level.uncompressed_byte_length <= most,
        "its KTX 2 data says that it is larger than its pixels need"
    );
    if header.supercompression_scheme == Some(SupercompressionScheme::Zstandard) {
        let window = read_frame_header(level.data)
            .ok()
            .and_then(|(frame, _)| frame.header.window_size().ok());
        ensure!(
            window.is_some_and(|window| window <= most.max(LARGEST_WINDOW)),
            "its Zstandard data is damaged"
        );
    }
    Ok(())
}

pub fn decode_basis(bytes: &[u8]) -> Result<DynamicImage> {
    let explain = |error| match error {
        basisu::Error::Truncated => anyhow!("its Basis data is cut short"),
        basisu::Error::Unsupported { .. } => {
            anyhow!("it is a Basis image of high dynamic range, which cannot be read")
        }
        _ => anyhow!("its Basis data is damaged"),
    };
    let transcoder = Transcoder::new(bytes).map_err(explain)?;
    let (width, height) = transcoder.base_dimensions();
    check_size(width, height, 4)?;
    let pixels = transcoder
        .transcode(0, TargetFormat::Rgba32, DecodeFlags::NONE)
        .map_err(explain)?;
    Ok(RgbaImage::from_raw(width, height, pixels)
        .context("its Basis data is damaged")?
        .into())
}

/// By Vulkan's number for the format. Each has a plain version and an sRGB one, with the same bits.
fn encoding(format: u32) -> Result<Encoding> {
    let bytes = |layout| ktx::uncompressed(ktx::UNSIGNED_BYTE, layout);
    match format {
        9 | 15 => bytes(ktx::RED),
        16 | 22 => bytes(ktx::RG),
        23 | 29 => bytes(ktx::RGB),
        30 | 36 => bytes(ktx::BGR),
        37 | 43 => bytes(ktx::RGBA),
        44 | 50 => bytes(ktx::BGRA),
        90 => ktx::uncompressed(ktx::HALF_FLOAT, ktx::RGB),
        97 => ktx::uncompressed(ktx::HALF_FLOAT, ktx::RGBA),
        106 => ktx::uncompressed(ktx::FLOAT, ktx::RGB),
        109 => ktx::uncompressed(ktx::FLOAT, ktx::RGBA),
        122 => ktx::uncompressed(ktx::PACKED_11_11_10, ktx::RGB),
        123 => ktx::uncompressed(ktx::SHARED_EXPONENT, ktx::RGB),
        // BC1 to BC3, BC4, BC5, BC6H, BC7, ETC2 and EAC, by OpenGL's numbers.
        131..=138 => ktx::compressed(0x83f0 + (format - 131) / 2),
        139 => ktx::compressed(0x8dbb),
        141 => ktx::compressed(0x8dbd),
        143 | 144 => ktx::compressed(0x8e8f - (format - 143)),
        145 | 146 => ktx::compressed(0x8e8c),
        147..=152 => ktx::compressed(0x9274 + (format - 147)),
        153..=156 => ktx::compressed(0x9270 + (format - 153)),
        157..=184 => bail!("it is compressed with ASTC, which cannot be read"),
        _ => bail!("its KTX 2 pixel format ({format}) cannot be read"),
    }
}
