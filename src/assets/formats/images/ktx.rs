//! KTX 1 textures, which Overte's baker writes, and the pixel formats that KTX 2 shares with them.
//! Only the largest level is read.

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow, bail, ensure};
use half::f16;
use image::{DynamicImage, ImageBuffer, Pixel, Rgb, Rgba, RgbaImage, imageops};
use texture2ddecoder as blocks;

use super::check_size;

pub const MAGIC: &[u8] = b"\xabKTX 11\xbb\r\n\x1a\n";
const HEADER_BYTES: usize = 64;
const ROW_ALIGNMENT: usize = 4;
const LITTLE_ENDIAN: u32 = 0x0403_0201;
pub const CUT_SHORT: &str = "its KTX data is cut short";

// OpenGL's numbers for the types and layouts of uncompressed pixels.
pub const UNSIGNED_BYTE: u32 = 0x1401;
pub const FLOAT: u32 = 0x1406;
pub const HALF_FLOAT: u32 = 0x140b;
pub const PACKED_11_11_10: u32 = 0x8c3b;
pub const SHARED_EXPONENT: u32 = 0x8c3e;
pub const RED: u32 = 0x1903;
pub const RGB: u32 = 0x1907;
pub const RGBA: u32 = 0x1908;
const LUMINANCE: u32 = 0x1909;
pub const BGR: u32 = 0x80e0;
pub const BGRA: u32 = 0x80e1;
pub const RG: u32 = 0x8227;

type DecodeBlocks = fn(&[u8], usize, usize, &mut [u32]) -> Result<(), &'static str>;

pub enum Encoding {
    /// Squares of 4 × 4 pixels.
    Blocks {
        decode: DecodeBlocks,
        block_bytes: usize,
        meaning: Meaning,
    },
    /// BC6H: squares of 16 bytes that hold linear light.
    LinearBlocks { is_signed: bool },
    Bytes {
        pixel_bytes: usize,
        decode: fn(&[u8]) -> [u8; 4],
    },
    Linear {
        pixel_bytes: usize,
        decode: fn(&[u8]) -> [f32; 3],
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    Color,
    Grey,
}

pub fn decode(bytes: &[u8]) -> Result<DynamicImage> {
    let header: [u32; 13] =
        bytemuck::pod_read_unaligned(bytes.get(MAGIC.len()..HEADER_BYTES).context(CUT_SHORT)?);
    let [
        order,
        kind,
        _,
        layout,
        format,
        _,
        width,
        height,
        _,
        _,
        faces,
        _,
        notes,
    ] = header.map(u32::from_le);
    ensure!(
        order == LITTLE_ENDIAN,
        "it is a big-endian KTX image, which cannot be read"
    );
    let encoding = if kind == 0 {
        compressed(format)?
    } else {
        uncompressed(kind, layout)?
    };
    // The level starts with its own length, which follows from the header anyway.
    let level = bytes
        .get(HEADER_BYTES + notes as usize + 4..)
        .context(CUT_SHORT)?;
    decode_level(encoding, [width, height, faces], ROW_ALIGNMENT, |_| {
        Ok(level.into())
    })
}

/// `level` is given the number of bytes that are needed, once that is known to be within the limits.
pub fn decode_level<'a>(
    encoding: Encoding,
    [width, height, faces]: [u32; 3],
    row_alignment: usize,
    level: impl FnOnce(usize) -> Result<Cow<'a, [u8]>>,
) -> Result<DynamicImage> {
    ensure!(faces == 1 || faces == 6, "its KTX header is damaged");
    let is_linear = matches!(
        encoding,
        Encoding::Linear { .. } | Encoding::LinearBlocks { .. }
    );
    let height = height.max(1);
    check_size(
        width,
        height,
        u64::from(faces) * if is_linear { 12 } else { 4 },
    )?;

    let columns = width as usize;
    let rows = height as usize;
    let face_bytes = match encoding {
        Encoding::Blocks { block_bytes, .. } => {
            columns.div_ceil(4) * rows.div_ceil(4) * block_bytes
        }
        Encoding::LinearBlocks { .. } => columns.div_ceil(4) * rows.div_ceil(4) * 16,
        Encoding::Bytes { pixel_bytes, .. } | Encoding::Linear { pixel_bytes, .. } => {
            (columns * pixel_bytes).next_multiple_of(row_alignment) * rows
        }
    };
    let length = face_bytes * faces as usize;
    let level = level(length)?;
    let level = level.get(..length).context(CUT_SHORT)?;
    let faces = level.chunks_exact(face_bytes);
    Ok(match encoding {
        Encoding::Bytes {
            pixel_bytes,
            decode,
        } => stack(faces.map(|face| {
            Ok(from_rows(face, width, height, pixel_bytes, |pixel| {
                Rgba(decode(pixel))
            }))
        }))?
        .into(),
        Encoding::Linear {
            pixel_bytes,
            decode,
        } => stack(faces.map(|face| {
            Ok(from_rows(face, width, height, pixel_bytes, |pixel| {
                Rgb(decode(pixel))
            }))
        }))?
        .into(),
        Encoding::Blocks {
            decode, meaning, ..
        } => stack(faces.map(|face| from_blocks(face, width, height, decode, meaning)))?.into(),
        Encoding::LinearBlocks { is_signed } => {
            stack(faces.map(|face| Ok(from_linear_blocks(face, width, height, is_signed))))?.into()
        }
    })
}

/// By OpenGL's number for the format. The sRGB and plain versions hold the same bits.
pub fn compressed(format: u32) -> Result<Encoding> {
    let (decode, block_bytes, meaning): (DecodeBlocks, _, _) = match format {
        0x83f0 | 0x8c4c => (blocks::decode_bc1, 8, Meaning::Color),
        0x83f1 | 0x8c4d => (blocks::decode_bc1a, 8, Meaning::Color),
        0x83f2 | 0x8c4e => (blocks::decode_bc2, 16, Meaning::Color),
        0x83f3 | 0x8c4f => (blocks::decode_bc3, 16, Meaning::Color),
        0x8dbb => (blocks::decode_bc4, 8, Meaning::Grey),
        0x8dbd => (blocks::decode_bc5, 16, Meaning::Color),
        0x8e8e | 0x8e8f => {
            return Ok(Encoding::LinearBlocks {
                is_signed: format == 0x8e8e,
            });
        }
        0x8e8c | 0x8e8d => (blocks::decode_bc7, 16, Meaning::Color),
        0x8d64 => (blocks::decode_etc1, 8, Meaning::Color),
        0x9270 => (blocks::decode_eacr, 8, Meaning::Grey),
        0x9271 => (blocks::decode_eacr_signed, 8, Meaning::Grey),
        0x9272 => (blocks::decode_eacrg, 16, Meaning::Color),
        0x9273 => (blocks::decode_eacrg_signed, 16, Meaning::Color),
        0x9274 | 0x9275 => (blocks::decode_etc2_rgb, 8, Meaning::Color),
        0x9276 | 0x9277 => (blocks::decode_etc2_rgba1, 8, Meaning::Color),
        0x9278 | 0x9279 => (blocks::decode_etc2_rgba8, 16, Meaning::Color),
        _ => bail!("its KTX compression ({format:#x}) is not one of BC1 to BC7, ETC and EAC"),
    };
    Ok(Encoding::Blocks {
        decode,
        block_bytes,
        meaning,
    })
}

pub fn uncompressed(kind: u32, layout: u32) -> Result<Encoding> {
    let bytes = |pixel_bytes, decode| Encoding::Bytes {
        pixel_bytes,
        decode,
    };
    let linear = |pixel_bytes, decode| Encoding::Linear {
        pixel_bytes,
        decode,
    };
    let channels = if layout == RGBA { 4 } else { 3 };
    Ok(match (kind, layout) {
        (UNSIGNED_BYTE, RED | LUMINANCE) => bytes(1, |p| [p[0], p[0], p[0], 255]),
        (UNSIGNED_BYTE, RG) => bytes(2, |p| [p[0], p[1], 0, 255]),
        (UNSIGNED_BYTE, RGB) => bytes(3, |p| [p[0], p[1], p[2], 255]),
        (UNSIGNED_BYTE, BGR) => bytes(3, |p| [p[2], p[1], p[0], 255]),
        (UNSIGNED_BYTE, RGBA) => bytes(4, |p| [p[0], p[1], p[2], p[3]]),
        (UNSIGNED_BYTE, BGRA) => bytes(4, |p| [p[2], p[1], p[0], p[3]]),
        (FLOAT, RGB | RGBA) => linear(4 * channels, |p| {
            [0, 4, 8].map(|at| f32::from_bits(word(&p[at..])))
        }),
        (HALF_FLOAT, RGB | RGBA) => linear(2 * channels, |p| {
            [0, 2, 4].map(|at| usable_light(f16::from_le_bytes([p[at], p[at + 1]])))
        }),
        (PACKED_11_11_10, _) => linear(4, |p| {
            [(0, 6), (11, 6), (22, 5)].map(|(shift, digits)| small_float(word(p) >> shift, digits))
        }),
        (SHARED_EXPONENT, _) => linear(4, |p| {
            let unit = 2_f32.powi((word(p) >> 27) as i32 - 24);
            [0, 9, 18].map(|shift| (word(p) >> shift & 0x1ff) as f32 * unit)
        }),
        _ => bail!("its KTX pixel format ({kind:#x}, {layout:#x}) cannot be read"),
    })
}

fn word(bytes: &[u8]) -> u32 {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
}

/// Negative light and NaN count as none, and infinity as the largest finite value.
fn usable_light(value: f16) -> f32 {
    value.to_f32().max(0.0).min(f16::MAX.to_f32())
}

/// Five bits of exponent above `digits` bits of fraction. Infinity comes out large but finite.
fn small_float(bits: u32, digits: u32) -> f32 {
    let fraction = (bits & ((1 << digits) - 1)) as f32 / (1 << digits) as f32;
    match (bits >> digits & 31) as i32 {
        0 => fraction * 2_f32.powi(-14),
        exponent => (1.0 + fraction) * 2_f32.powi(exponent - 15),
    }
}

type Image<P> = ImageBuffer<P, Vec<<P as Pixel>::Subpixel>>;

fn from_rows<P: Pixel>(
    face: &[u8],
    width: u32,
    height: u32,
    pixel_bytes: usize,
    decode: impl Fn(&[u8]) -> P,
) -> Image<P> {
    let row_bytes = face.len() / height as usize;
    Image::from_fn(width, height, |x, y| {
        decode(&face[y as usize * row_bytes + x as usize * pixel_bytes..])
    })
}

fn from_blocks(
    face: &[u8],
    width: u32,
    height: u32,
    decode: DecodeBlocks,
    meaning: Meaning,
) -> Result<RgbaImage> {
    let mut pixels = vec![0; width as usize * height as usize];
    decode(face, width as usize, height as usize, &mut pixels).map_err(|_| anyhow!(CUT_SHORT))?;
    Ok(RgbaImage::from_fn(width, height, |x, y| {
        let [blue, green, red, alpha] = pixels[(y * width + x) as usize].to_le_bytes();
        Rgba(if meaning == Meaning::Grey {
            [red, red, red, 255]
        } else {
            [red, green, blue, alpha]
        })
    }))
}

/// The other decoder cuts these to 8 bits, and gets their finest mode wrong.
fn from_linear_blocks(face: &[u8], width: u32, height: u32, is_signed: bool) -> Image<Rgb<f32>> {
    let mut image = Image::new(width, height);
    let mut pixels = [[0.0; 3]; 16];
    for (number, block) in (0..).zip(face.chunks_exact(16)) {
        bcdec_rs::bc6h_float(block, pixels.as_flattened_mut(), 4 * 3, is_signed);
        let left = number % width.div_ceil(4) * 4;
        let top = number / width.div_ceil(4) * 4;
        for (place, light) in (0..).zip(pixels) {
            if let Some(pixel) = image.get_pixel_mut_checked(left + place % 4, top + place / 4) {
                *pixel = Rgb(light.map(|channel| channel.max(0.0)));
            }
        }
    }
    image
}

/// One face as it is, or six as Overte's vertical strip: +X, -X, +Y, -Y, +Z, -Z.
fn stack<P: Pixel + 'static>(
    faces: impl ExactSizeIterator<Item = Result<Image<P>>>,
) -> Result<Image<P>> {
    let count = faces.len() as u32;
    let mut strip = None;
    for (number, face) in (0..).zip(faces) {
        let mut face = face?;
        if count == 1 {
            return Ok(face);
        }
        // Overte mirrors each square of a strip to make a face, so this undoes that.
        if matches!(number, 2 | 3) {
            imageops::flip_vertical_in_place(&mut face);
        } else {
            imageops::flip_horizontal_in_place(&mut face);
        }
        let strip = strip.get_or_insert_with(|| Image::new(face.width(), face.height() * count));
        imageops::replace(strip, &face, 0, (number * face.height()).into());
    }
    strip.context("it has no pixels")
}
