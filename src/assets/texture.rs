//! Images rewritten as the plain 8-bit PNG or JPEG files that a compositor can be trusted with.

use anyhow::Result;
use glam::Vec3;
use image::{
    DynamicImage, RgbaImage,
    codecs::{
        jpeg::JpegEncoder,
        png::{CompressionType, FilterType, PngEncoder},
    },
};

use super::{
    cache::Cache,
    file::{File, ReadFile},
    formats::decode_image,
    panorama::SkyLayout,
};
use crate::{
    base::{
        color::{byte_to_linear, bytes_to_linear, to_srgb_byte},
        fingerprint::{Fingerprint, fingerprint_variants},
    },
    model::{
        Wrap,
        texture::{Texture, TextureInfo, Transparency},
    },
};

/// Raise this when the same source would convert differently.
const RECIPE: u32 = 2;
pub const MAX_SIDE: u32 = 2048;
const MAX_SKY_SIDE: u32 = 8192;
const MAX_GAIN: f32 = 8.0;
/// The share of an image that may saturate when it is brightened.
const SATURATED_SHARE: f32 = 0.0005;
const JPEG_QUALITY: u8 = 92;
/// With more than this share of half-clear pixels an image blends; with fewer it is a cut-out.
const BLENDED_SHARE: f32 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Surface,
    /// An emissive map, made clear where it is dark so that it can lie over the lit surface.
    Glow,
    Sky,
}

fingerprint_variants!(Purpose);

/// Names a result made from this file. A texmeta file has none: the files it names may have changed.
pub(super) fn recipe_key(recipe: impl Fingerprint, source: &File) -> Option<String> {
    let stands_alone = !source.bytes.trim_ascii_start().starts_with(b"{");
    stands_alone.then(|| {
        (recipe, RECIPE, blake3::hash(&source.bytes))
            .fingerprint()
            .to_string()
    })
}

/// Converts an image, or finds the result of having done so before.
pub fn prepare(
    source: &File,
    purpose: Purpose,
    longest_side: Option<u32>,
    wrap: [Wrap; 2],
    cache: &Cache,
    read: ReadFile<'_>,
) -> Result<Texture> {
    let longest_side = match purpose {
        Purpose::Sky => MAX_SKY_SIDE,
        _ => longest_side.unwrap_or(MAX_SIDE),
    };
    let key = recipe_key(("texture", (purpose, longest_side, &wrap[..])), source);
    let earlier = key
        .as_ref()
        .and_then(|key| cache.get(key))
        .and_then(|record| {
            let (name, info): (String, TextureInfo) = serde_json::from_slice(&record).ok()?;
            Some(Texture {
                file: cache.reopen(&name)?,
                wrap,
                info,
            })
        });
    if let Some(texture) = earlier {
        return Ok(texture);
    }

    let image = decode_image(source, read)?;
    let size = [image.width(), image.height()];
    let mut pixels = to_srgb(shrink(image, longest_side));
    let mut gain = 1.0;
    let pixel_count = u64::from(pixels.width()) * u64::from(pixels.height());
    match purpose {
        Purpose::Surface => gain = brighten(&mut pixels),
        Purpose::Glow => darkness_to_alpha(&mut pixels),
        Purpose::Sky => SkyLayout::of(size).map(drop)?,
    }
    let mean = mean_color(&pixels).to_array();
    let transparency = transparency(&pixels);
    let lossy = source.bytes.starts_with(&[0xff, 0xd8]) && transparency == Transparency::None;
    let (mut bytes, extension) = encode(pixels, lossy)?;
    if wrap != [Wrap::Repeat; 2] {
        // The compositor keeps one sampler for each file, so each wrap mode needs a file of its
        // own. Decoders ignore what follows the image.
        bytes.extend(wrap.map(|mode| mode as u8));
    }
    let host = source.url.host_str().unwrap_or_default();
    let info = TextureInfo {
        size,
        transparency,
        file_bytes: bytes.len(),
        pixel_count,
        gain,
        mean,
    };
    let file = cache.store(&bytes, extension, host)?;
    if let Some(key) = key {
        cache.put(&key, host, &serde_json::to_vec(&(file.name(), &info))?);
    }
    Ok(Texture { file, wrap, info })
}

fn shrink(image: DynamicImage, max_side: u32) -> DynamicImage {
    if image.width().max(image.height()) <= max_side {
        image
    } else {
        image.thumbnail(max_side, max_side)
    }
}

/// Floating-point images are linear; all others are sRGB already.
fn to_srgb(image: DynamicImage) -> RgbaImage {
    if !matches!(
        image,
        DynamicImage::ImageRgb32F(_) | DynamicImage::ImageRgba32F(_)
    ) {
        return image.into_rgba8();
    }
    let linear = image.into_rgba32f();
    RgbaImage::from_fn(linear.width(), linear.height(), |x, y| {
        let [red, green, blue, alpha] = linear.get_pixel(x, y).0;
        image::Rgba([
            to_srgb_byte(red),
            to_srgb_byte(green),
            to_srgb_byte(blue),
            (alpha * 255.0) as u8,
        ])
    })
}

/// Gives the factor used.
fn brighten(pixels: &mut RgbaImage) -> f32 {
    let mut histogram = [0_usize; 256];
    for pixel in pixels.pixels() {
        histogram[usize::from(pixel[0].max(pixel[1]).max(pixel[2]))] += 1;
    }
    let mut spare = (pixels.pixels().len() as f32 * SATURATED_SHARE) as usize;
    let brightest = (0..=u8::MAX).rev().find(|level| {
        spare
            .checked_sub(histogram[usize::from(*level)])
            .inspect(|left| spare = *left)
            .is_none()
    });
    let gain = byte_to_linear(brightest.unwrap_or(u8::MAX))
        .recip()
        .min(MAX_GAIN);
    if gain > 1.0 {
        let table: [u8; 256] =
            std::array::from_fn(|level| to_srgb_byte(byte_to_linear(level as u8) * gain));
        for level in pixels.pixels_mut().flat_map(|pixel| &mut pixel.0[..3]) {
            *level = table[usize::from(*level)];
        }
    }
    gain
}

fn mean_color(pixels: &RgbaImage) -> Vec3 {
    let samples = pixels.pixels().step_by((pixels.pixels().len() / 4096) | 1);
    samples
        .clone()
        .map(|pixel| bytes_to_linear([pixel[0], pixel[1], pixel[2]]))
        .sum::<Vec3>()
        / samples.count() as f32
}

fn darkness_to_alpha(pixels: &mut RgbaImage) {
    for pixel in pixels.pixels_mut() {
        let light = bytes_to_linear([pixel[0], pixel[1], pixel[2]]);
        let light = light * f32::from(pixel[3]) / 255.0;
        let alpha = (light.max_element() * 255.0).ceil();
        let color = if alpha > 0.0 {
            light * 255.0 / alpha
        } else {
            Vec3::ZERO
        };
        pixel.0 = [
            to_srgb_byte(color.x),
            to_srgb_byte(color.y),
            to_srgb_byte(color.z),
            alpha as u8,
        ];
    }
}

fn transparency(pixels: &RgbaImage) -> Transparency {
    let alphas = || pixels.pixels().map(|pixel| pixel[3]);
    if alphas().all(|alpha| alpha == u8::MAX) {
        return Transparency::None;
    }
    let partial = alphas()
        .filter(|alpha| (1..u8::MAX).contains(alpha))
        .count();
    if partial as f32 > BLENDED_SHARE * alphas().len() as f32 {
        Transparency::Blended
    } else {
        Transparency::CutOut
    }
}

/// Gives the file's content and its extension.
fn encode(pixels: RgbaImage, lossy: bool) -> Result<(Vec<u8>, &'static str)> {
    let mut bytes = Vec::new();
    if lossy {
        let opaque = DynamicImage::from(pixels).into_rgb8();
        opaque.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?;
        return Ok((bytes, "jpg"));
    }
    pixels.write_with_encoder(PngEncoder::new_with_quality(
        &mut bytes,
        CompressionType::Fast,
        // The compositor decodes it on every visit, and this filter is several times quicker to undo.
        FilterType::Up,
    ))?;
    Ok((bytes, "png"))
}
