//! Images as the plain 8-bit PNG or JPEG files that a compositor can be trusted with.

use anyhow::Result;
use glam::Vec3;
use image::{
    DynamicImage, GenericImageView, RgbaImage,
    codecs::{
        jpeg::JpegEncoder,
        png::{CompressionType, FilterType, PngEncoder},
    },
};

use super::{
    cache::Cache,
    file::{File, ReadFile},
    formats::decode_image,
    panorama::{SKY_GAMMA, SkyLayout},
    shrink::{decode_for, shrunk},
};
use crate::{
    base::{
        color::{byte_to_linear, bytes_to_linear, to_srgb_byte},
        file::CachedFile,
        fingerprint::{Fingerprint, fingerprint_variants},
    },
    model::{
        Sampler,
        texture::{Texture, TextureInfo, Transparency},
    },
};

/// Raise this when the same source would convert differently.
const RECIPE: u32 = 3;
pub const MAX_SIDE: u32 = 2048;
const MAX_SKY_SIDE: u32 = 8192;

/// The share of an image that may saturate when it is brightened.
const SATURATED_SHARE: f32 = 0.0005;
/// A larger copy of a JPEG is a JPEG too, for its size. A PNG is several times quicker to write.
const MOST_LOSSLESS_PIXELS: u64 = 1 << 20;
const JPEG_QUALITY: u8 = 92;
const JPEG_START: &[u8] = &[0xff, 0xd8];
const JPEG_END: &[u8] = &[0xff, 0xd9];
const PNG_START: &[u8] = b"\x89PNG";
const PNG_END: &[u8] = b"IEND\xae\x42\x60\x82";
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
    sampler: Sampler,
    cache: &Cache,
    read: ReadFile<'_>,
) -> Result<Texture> {
    let longest_side = match purpose {
        Purpose::Sky => MAX_SKY_SIDE,
        _ => longest_side.unwrap_or(MAX_SIDE),
    };
    let key = recipe_key(("texture", (purpose, longest_side, sampler)), source);
    if let Some(texture) = key.as_ref().and_then(|key| recorded(key, sampler, cache)) {
        return Ok(texture);
    }

    let content = blake3::hash(&source.bytes);
    // A texmeta file is known by its URL too, since that says which files it names.
    let identity = (&content.as_bytes()[..], source.url.as_str()).fingerprint();
    let (image, size) = decode_for(identity, longest_side, || decode_image(source, read))?;
    if purpose == Purpose::Sky {
        SkyLayout::of(size)?;
    }
    let as_it_is = safe_extension(&source.bytes, &image)
        .filter(|_| purpose == Purpose::Surface && size[0].max(size[1]) <= longest_side);
    let image = convert(image, purpose, longest_side)?;
    let mut info = TextureInfo {
        size,
        ..describe(&image, content)
    };
    let (bytes, extension) = match as_it_is {
        Some(extension) => (source.bytes.to_vec(), extension),
        None => encode(
            image,
            source.bytes.starts_with(JPEG_START)
                && info.transparency == Transparency::None
                && info.pixel_count > MOST_LOSSLESS_PIXELS,
        )?,
    };
    info.file_bytes = bytes.len();
    let host = source.url.host_str().unwrap_or_default();
    let file = cache.store(&tagged(bytes, sampler), extension, host)?;
    if let Some(key) = key {
        cache.put(&key, host, &serde_json::to_vec(&(file.name(), &info))?);
    }
    Ok(Texture {
        file,
        sampler,
        info,
    })
}

/// Of an image at its own size, whose file is still to be written.
fn describe(image: &DynamicImage, source: blake3::Hash) -> TextureInfo {
    TextureInfo {
        size: [image.width(), image.height()],
        transparency: image.as_rgba8().map_or(Transparency::None, transparency),
        file_bytes: 0,
        pixel_count: u64::from(image.width()) * u64::from(image.height()),
        source: bytemuck::pod_read_unaligned(&source.as_bytes()[..8]),
        mean: mean_color(image).to_array(),
    }
}

/// A texture of pixels that Planetfall has made. `source` is equal for all sizes of it, and `store` takes a file's
/// content and extension.
pub fn of_pixels(
    pixels: RgbaImage,
    sampler: Sampler,
    source: blake3::Hash,
    store: impl FnOnce(&[u8], &str) -> Result<CachedFile>,
) -> Result<Texture> {
    let image = pixels.into();
    let info = describe(&image, source);
    let (bytes, extension) = encode(image, false)?;
    Ok(Texture {
        info: TextureInfo {
            file_bytes: bytes.len(),
            ..info
        },
        file: store(&tagged(bytes, sampler), extension)?,
        sampler,
    })
}

/// The texture that a record in the cache names, if its file is still there.
pub(super) fn recorded(key: &str, sampler: Sampler, cache: &Cache) -> Option<Texture> {
    let (name, info): (String, TextureInfo) = serde_json::from_slice(&cache.get(key)?).ok()?;
    Some(Texture {
        file: cache.reopen(&name)?,
        sampler,
        info,
    })
}

/// One black pixel.
pub fn placeholder(cache: &Cache) -> Result<CachedFile> {
    let (bytes, extension) = encode(DynamicImage::new_rgb8(1, 1), false)?;
    cache.store(&tagged(bytes, Sampler::CLAMPED), extension, "")
}

/// A copy that is up to `most` times as bright, and by how much it is. It is for files whose vertex colours may
/// only darken. Nothing if the image is too bright for that.
pub fn brightened(texture: &Texture, most: f32, cache: &Cache) -> Result<Option<(Texture, f32)>> {
    let mut pixels = image::open(texture.file.path())?.into_rgba8();
    let gain = headroom(&pixels).min(most);
    if gain <= 1.0 {
        return Ok(None);
    }
    map_levels(&mut pixels, |level| byte_to_linear(level) * gain);
    let (bytes, extension) = encode(pixels.into(), texture.file.name().ends_with("jpg"))?;
    let texture = Texture {
        file: cache.store_short_lived(&bytes, extension)?,
        sampler: texture.sampler,
        info: texture.info.clone(),
    };
    Ok(Some((texture, gain)))
}

/// The extension under which a file that has decoded may go to a compositor as it is: a whole JPEG or PNG of
/// 8-bit colour.
fn safe_extension(bytes: &[u8], image: &DynamicImage) -> Option<&'static str> {
    match image {
        DynamicImage::ImageRgb8(_)
            if bytes.starts_with(JPEG_START) && bytes.ends_with(JPEG_END) =>
        {
            Some("jpg")
        }
        DynamicImage::ImageRgb8(_) | DynamicImage::ImageRgba8(_)
            if bytes.starts_with(PNG_START) && bytes.ends_with(PNG_END) =>
        {
            Some("png")
        }
        _ => None,
    }
}

/// The compositor keeps one sampler for each file, so each sampler needs a file of its own. Decoders ignore
/// what follows the image.
fn tagged(mut bytes: Vec<u8>, sampler: Sampler) -> Vec<u8> {
    if sampler != Sampler::default() {
        bytes.extend(sampler.wrap.map(|mode| mode as u8));
        bytes.extend(sampler.is_nearest.then_some(1));
    }
    bytes
}

fn convert(image: DynamicImage, purpose: Purpose, longest_side: u32) -> Result<DynamicImage> {
    let fits = image.width().max(image.height()) <= longest_side;
    let image = if fits {
        image
    } else {
        shrunk(&image, longest_side)?
    };
    if purpose == Purpose::Surface && image.as_rgb8().is_some() {
        return Ok(image);
    }
    let is_linear = is_linear(&image);
    let mut pixels = to_srgb(image);
    match purpose {
        Purpose::Glow => darkness_to_alpha(&mut pixels),
        Purpose::Sky if !is_linear => {
            map_levels(&mut pixels, |level| {
                (f32::from(level) / 255.0).powf(SKY_GAMMA)
            });
        }
        Purpose::Surface | Purpose::Sky => {}
    }
    Ok(pixels.into())
}

/// `light` gives the linear value that a byte is to stand for.
fn map_levels(pixels: &mut RgbaImage, light: impl Fn(u8) -> f32) {
    let table: [u8; 256] = std::array::from_fn(|level| to_srgb_byte(light(level as u8)));
    for level in pixels.pixels_mut().flat_map(|pixel| &mut pixel.0[..3]) {
        *level = table[usize::from(*level)];
    }
}

fn is_linear(image: &DynamicImage) -> bool {
    matches!(
        image,
        DynamicImage::ImageRgb32F(_) | DynamicImage::ImageRgba32F(_)
    )
}

fn to_srgb(image: DynamicImage) -> RgbaImage {
    if !is_linear(&image) {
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

/// How many times brighter an image could be.
fn headroom(pixels: &RgbaImage) -> f32 {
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
    byte_to_linear(brightest.unwrap_or(u8::MAX)).recip()
}

fn mean_color(image: &DynamicImage) -> Vec3 {
    let count = image.width() as usize * image.height() as usize;
    let samples = (0..count as u32).step_by((count / 4096) | 1);
    let color = |index: u32| {
        let pixel = image.get_pixel(index % image.width(), index / image.width());
        bytes_to_linear([pixel[0], pixel[1], pixel[2]])
    };
    samples.clone().map(color).sum::<Vec3>() / samples.count() as f32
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
fn encode(image: DynamicImage, lossy: bool) -> Result<(Vec<u8>, &'static str)> {
    let mut bytes = Vec::new();
    if lossy {
        let opaque = image.into_rgb8();
        opaque.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?;
        return Ok((bytes, "jpg"));
    }
    image.write_with_encoder(PngEncoder::new_with_quality(
        &mut bytes,
        CompressionType::Fast,
        // The compositor decodes it on every visit, and this filter is several times quicker to undo.
        FilterType::Up,
    ))?;
    Ok((bytes, "png"))
}
