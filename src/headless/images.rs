//! The images that models and their parts use.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use anyhow::{Context, Result, bail, ensure};
use glam::{Vec2, Vec4};
use gltf::{
    image::Source,
    texture::{MagFilter, WrappingMode},
};
use image::{DynamicImage, ImageFormat, RgbaImage};

use crate::base::{color::byte_to_linear, lock};

const MAX_IMAGE_SIDE: u32 = 16_384;
/// For how long a real compositor leaves out a part that has been given a new picture.
const LOADING_FRAMES: u64 = 2;

#[derive(Clone, Copy, PartialEq)]
struct Sampling {
    wrap: [WrappingMode; 2],
    is_nearest: bool,
}

pub struct DecodedTexture {
    pixels: RgbaImage,
    sampling: Sampling,
    /// The first frame in which it can be drawn.
    loaded_at: AtomicU64,
    has_been_drawn: AtomicBool,
}

/// Images are shared by path for as long as anything uses them, sampler and all.
#[derive(Default)]
pub struct Images(Mutex<HashMap<PathBuf, Weak<DecodedTexture>>>);

impl Images {
    pub fn of_model(
        &self,
        model: &Path,
        binary: &[u8],
        texture: &gltf::Texture<'_>,
    ) -> Result<Arc<DecodedTexture>> {
        let sampler = texture.sampler();
        let sampling = Sampling {
            wrap: [sampler.wrap_s(), sampler.wrap_t()],
            // A real compositor takes the nearest texel where no filter is named.
            is_nearest: sampler.mag_filter() != Some(MagFilter::Linear),
        };
        let uri = match texture.source().context("a texture has no image")?.source() {
            Source::Uri { uri, .. } => uri,
            Source::View { view, .. } => {
                let pixels = decode(&binary[view.offset()..][..view.length()], ImageFormat::Png)
                    .context("an embedded image")?;
                return Ok(Arc::new(DecodedTexture::new(pixels, sampling, 0)));
            }
        };
        ensure!(
            !uri.contains(['/', '\\', '%', ':']),
            "the image {uri} is not beside it"
        );
        self.get(&model.with_file_name(uri), sampling, 0)
            .with_context(|| format!("the image {uri}"))
    }

    /// An image that a part is given in this frame.
    pub fn picture(&self, file: &Path, frame: u64) -> Result<Arc<DecodedTexture>> {
        ensure!(
            file.is_absolute(),
            "a part's picture is not an absolute path"
        );
        let sampling = Sampling {
            wrap: [WrappingMode::ClampToEdge; 2],
            is_nearest: false,
        };
        self.get(file, sampling, frame + LOADING_FRAMES)
            .with_context(|| format!("the picture {}", file.display()))
    }

    /// A real compositor reads a picture after the call, and never draws one whose file has gone by then.
    pub fn finish_loads(&self, frame: u64) {
        for (path, texture) in &*lock(&self.0) {
            if let Some(texture) = texture.upgrade()
                && texture.loaded_at.load(Relaxed) == frame
                && !path.exists()
            {
                texture.loaded_at.store(u64::MAX, Relaxed);
            }
        }
    }

    fn get(&self, path: &Path, sampling: Sampling, loaded_at: u64) -> Result<Arc<DecodedTexture>> {
        let find = |known: &HashMap<PathBuf, Weak<DecodedTexture>>| {
            known.get(path).and_then(Weak::upgrade)
        };
        let known = find(&lock(&self.0));
        let texture = match known {
            Some(texture) => texture,
            None => {
                let pixels = read_image(path)?;
                let mut known = lock(&self.0);
                // Pictures keep coming, each under a new name.
                known.retain(|_, texture| texture.strong_count() > 0);
                // Another thread may have read it meanwhile.
                let texture = find(&known)
                    .unwrap_or_else(|| Arc::new(DecodedTexture::new(pixels, sampling, loaded_at)));
                known.insert(path.into(), Arc::downgrade(&texture));
                texture
            }
        };
        ensure!(texture.sampling == sampling, "it is used with two samplers");
        Ok(texture)
    }
}

/// The name decides the format, as it does in a real compositor.
fn read_image(path: &Path) -> Result<RgbaImage> {
    let format = match path.extension().and_then(|ending| ending.to_str()) {
        Some("png") => ImageFormat::Png,
        Some("jpg") => ImageFormat::Jpeg,
        _ => bail!("its name ends in neither .png nor .jpg"),
    };
    decode(&std::fs::read(path)?, format)
}

fn decode(bytes: &[u8], format: ImageFormat) -> Result<RgbaImage> {
    let image = image::load_from_memory_with_format(bytes, format)?;
    ensure!(
        image.width().max(image.height()) <= MAX_IMAGE_SIDE,
        "it is over {MAX_IMAGE_SIDE} pixels wide"
    );
    ensure!(
        matches!(
            image,
            DynamicImage::ImageRgb8(_) | DynamicImage::ImageRgba8(_)
        ),
        "it is not 8-bit colour"
    );
    Ok(image.into_rgba8())
}

impl DecodedTexture {
    fn new(pixels: RgbaImage, sampling: Sampling, loaded_at: u64) -> Self {
        Self {
            pixels,
            sampling,
            loaded_at: loaded_at.into(),
            has_been_drawn: false.into(),
        }
    }

    pub fn is_loaded(&self, frame: u64) -> bool {
        frame >= self.loaded_at.load(Relaxed)
    }

    /// True the first time.
    pub fn note_drawn(&self) -> bool {
        !self.has_been_drawn.swap(true, Relaxed)
    }

    pub fn is_black(&self) -> bool {
        self.pixels.pixels().all(|pixel| pixel.0[..3] == [0; 3])
    }

    /// Texels are mixed after the sRGB curve has been undone.
    pub fn sample(&self, uv: Vec2) -> Vec4 {
        self.sample_with(uv, byte_to_linear)
    }

    /// For a map that holds numbers, not colours.
    pub fn sample_data(&self, uv: Vec2) -> Vec4 {
        self.sample_with(uv, |byte| f32::from(byte) / 255.0)
    }

    fn sample_with(&self, uv: Vec2, level: impl Fn(u8) -> f32) -> Vec4 {
        let size = [self.pixels.width(), self.pixels.height()];
        let at = uv * Vec2::from(size.map(|side| side as f32)) - 0.5;
        let at = if self.sampling.is_nearest {
            (at + 0.5).floor()
        } else {
            at
        };
        let corner = at.floor();
        let share = at - at.floor();
        let wrapped = |axis: usize, step: i64| {
            let index = (corner[axis] as i64).saturating_add(step);
            let side = i64::from(size[axis]);
            (match self.sampling.wrap[axis] {
                WrappingMode::Repeat => index.rem_euclid(side),
                WrappingMode::ClampToEdge => index.clamp(0, side - 1),
                WrappingMode::MirroredRepeat => index
                    .rem_euclid(2 * side)
                    .min(2 * side - 1 - index.rem_euclid(2 * side)),
            }) as u32
        };
        let texel = |x: u32, y: u32| {
            let [red, green, blue, alpha] = self.pixels.get_pixel(x, y).0;
            Vec4::new(
                level(red),
                level(green),
                level(blue),
                f32::from(alpha) / 255.0,
            )
        };
        let left = wrapped(0, 0);
        let right = wrapped(0, 1);
        let row = |y: u32| texel(left, y).lerp(texel(right, y), share.x);
        row(wrapped(1, 0)).lerp(row(wrapped(1, 1)), share.y)
    }
}
