//! Writes canvases as PNG files in a private folder, no faster than a stated number of pixels a second.

use std::{io::Write, sync::Arc};

use anyhow::Result;
use image::{
    RgbaImage,
    codecs::png::{CompressionType, FilterType, PngEncoder},
};

use crate::{
    base::{
        clock::{Micros, SECOND},
        temporary::TemporaryFolder,
    },
    model::picture::LivePicture,
};

const PIXELS_A_SECOND: u64 = 20_000_000;
/// So much of that may be spent at once, which lets every canvas have its first picture together.
const SAVED_UP: Micros = SECOND;
/// A compositor smooths every picture that it is given, so a pixelated one is enlarged up to this side.
const PIXELATED_SIDE: u32 = 1024;

#[derive(Default)]
pub struct PictureFiles {
    /// Made for the first picture, and removed after the last.
    folder: Option<Arc<TemporaryFolder>>,
    written: u64,
    /// When the pixels so far would be done at the steady rate.
    paid_until: Micros,
    has_failed: bool,
}

pub fn png(pixels: &RgbaImage) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pixels.write_with_encoder(PngEncoder::new_with_quality(
        &mut bytes,
        CompressionType::Fast,
        FilterType::Up,
    ))?;
    Ok(bytes)
}

fn enlarged(pixels: &RgbaImage, factor: u32) -> Option<RgbaImage> {
    let (width, height) = (pixels.width() * factor, pixels.height() * factor);
    let mut bytes = Vec::with_capacity(4 * width as usize * height as usize);
    for row in pixels.chunks_exact(4 * pixels.width() as usize) {
        let start = bytes.len();
        for pixel in row.chunks_exact(4) {
            (0..factor).for_each(|_| bytes.extend_from_slice(pixel));
        }
        let row = start..bytes.len();
        (1..factor).for_each(|_| bytes.extend_from_within(row.clone()));
    }
    RgbaImage::from_raw(width, height, bytes)
}

impl PictureFiles {
    /// When the next picture may be written.
    pub fn free_at(&self) -> Micros {
        self.paid_until.saturating_sub(SAVED_UP)
    }

    /// Nothing if that fails, which is logged the first time.
    pub fn write(
        &mut self,
        pixels: &RgbaImage,
        is_pixelated: bool,
        now: Micros,
    ) -> Option<LivePicture> {
        let factor = PIXELATED_SIDE / pixels.width().max(pixels.height());
        let larger = (is_pixelated && factor > 1)
            .then(|| enlarged(pixels, factor))
            .flatten();
        let pixels = larger.as_ref().unwrap_or(pixels);
        self.paid_until =
            self.paid_until.max(now) + pixels.len() as u64 / 4 * SECOND / PIXELS_A_SECOND;
        let picture = self.store(pixels);
        if let Err(error) = &picture {
            // Someone may have deleted it.
            self.folder = None;
            if !std::mem::replace(&mut self.has_failed, true) {
                tracing::warn!("what a script has painted on a canvas cannot be shown: {error:#}");
            }
        }
        picture.ok()
    }

    fn store(&mut self, pixels: &RgbaImage) -> Result<LivePicture> {
        let folder = match &self.folder {
            Some(folder) => folder.clone(),
            None => self.folder.insert(private_folder()?.into()).clone(),
        };
        self.written += 1;
        let name = self.written.to_string();
        let mut file = tempfile::Builder::new()
            .prefix(&name)
            .rand_bytes(0)
            .suffix(".png")
            .tempfile_in(folder.path())?;
        file.write_all(&png(pixels)?)?;
        let path = file.into_temp_path();
        Ok(LivePicture::new(
            path.to_path_buf(),
            pixels.dimensions().into(),
            (path, folder),
        ))
    }
}

/// The runtime folder is in memory, which spares the disk.
fn private_folder() -> Result<TemporaryFolder> {
    let parent = dirs::runtime_dir().filter(|folder| folder.is_dir());
    TemporaryFolder::inside(
        &parent.unwrap_or_else(std::env::temp_dir),
        "planetfall-canvas-",
    )
}
