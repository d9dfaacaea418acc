//! Smaller copies of images.

use std::{
    num::NonZero,
    sync::{LazyLock, Mutex},
};

use anyhow::{Context, Result};
use fast_image_resize::{
    FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer,
    images::{TypedImage, TypedImageRef},
    pixels::{U8x3, U8x4},
};
use image::{DynamicImage, ImageBuffer, Pixel};
use lru::LruCache;

use crate::base::lock;

/// The longest side of the copy that is remembered of a large image. That takes 1 MB at most.
const SMALL_SIDE: u32 = 512;
const IMAGES_REMEMBERED: NonZero<usize> = NonZero::new(128).unwrap();

/// An image, or a smaller copy of it, and the size of the original.
type SizedImage = (DynamicImage, [u32; 2]);

/// A world is found to be over its budget only once its images are decoded. These spare decoding them again.
static SMALL_COPIES: LazyLock<Mutex<LruCache<blake3::Hash, SizedImage>>> =
    LazyLock::new(|| Mutex::new(LruCache::new(IMAGES_REMEMBERED)));

/// Gives an image that can be shrunk to `longest_side`. `source` stands for all that `decode` reads.
pub fn decode_for(
    source: blake3::Hash,
    longest_side: u32,
    decode: impl FnOnce() -> Result<DynamicImage>,
) -> Result<SizedImage> {
    let is_small_enough = longest_side <= SMALL_SIDE;
    if is_small_enough && let Some(copy) = lock(&SMALL_COPIES).get(&source) {
        return Ok(copy.clone());
    }
    let image = decode()?;
    let size = [image.width(), image.height()];
    if size[0].max(size[1]) <= 2 * SMALL_SIDE {
        return Ok((image, size));
    }
    let copy = shrunk(&image, SMALL_SIDE)?;
    lock(&SMALL_COPIES).put(source, (copy.clone(), size));
    Ok((if is_small_enough { copy } else { image }, size))
}

pub fn shrunk(image: &DynamicImage, longest_side: u32) -> Result<DynamicImage> {
    Ok(match image {
        DynamicImage::ImageRgb8(pixels) => averaged::<_, U8x3>(pixels, longest_side)?.into(),
        DynamicImage::ImageRgba8(pixels) => averaged::<_, U8x4>(pixels, longest_side)?.into(),
        // Each further kind of pixel would add much code to the program, and these are rare.
        _ => image.thumbnail(longest_side, longest_side),
    })
}

/// `Layout` is the resizer's name for `Color`.
fn averaged<Color: Pixel<Subpixel = u8>, Layout: PixelTrait>(
    image: &ImageBuffer<Color, Vec<u8>>,
    longest_side: u32,
) -> Result<ImageBuffer<Color, Vec<u8>>> {
    let size = [image.width(), image.height()];
    let [width, height] = size.map(|side| (side * longest_side / size[0].max(size[1])).max(1));
    let mut bytes = vec![0; (width * height) as usize * usize::from(Color::CHANNEL_COUNT)];
    Resizer::new().resize_typed::<Layout>(
        &TypedImageRef::from_buffer(size[0], size[1], image.as_raw())?,
        &mut TypedImage::from_buffer(width, height, &mut bytes)?,
        &ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Box)),
    )?;
    ImageBuffer::from_raw(width, height, bytes).context("it cannot be scaled down")
}

#[cfg(test)]
mod tests {
    use image::RgbImage;

    use super::*;

    #[test]
    fn a_small_size_of_a_large_image_needs_no_second_decoding_and_is_the_same_without_a_first() {
        let stripes =
            || Ok(RgbImage::from_fn(2048, 8, |x, _| [200 * (x % 2) as u8; 3].into()).into());
        let [first, other] = [b"first", b"other"].map(|source| blake3::hash(source));
        assert_eq!(decode_for(first, 2048, stripes).unwrap().0.width(), 2048);
        let small = decode_for(first, 64, || unreachable!()).unwrap();
        assert!(
            small
                == (
                    RgbImage::from_pixel(512, 2, [100; 3].into()).into(),
                    [2048, 8]
                )
        );
        assert!(small == decode_for(other, 64, stripes).unwrap());
    }
}
