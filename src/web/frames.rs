//! A page's pictures, as files that the compositor can load.

use std::{
    fs,
    io::Cursor,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use image::{ColorType, ImageFormat, ImageReader, Limits};
use uuid::Uuid;

use crate::base::{file::CachedFile, lock, temporary::TemporaryFolder};

/// A larger page is scaled down.
pub const LONGEST_FRAME_SIDE: u32 = 2048;
const JPEG_END: [u8; 2] = [0xff, 0xd9];

#[derive(Clone, Debug, PartialEq)]
pub struct PageFrame {
    /// A JPEG, or a PNG for a transparent page. No other has its name. It is deleted when its last clone is dropped.
    pub file: CachedFile,
    /// In pixels.
    pub size: [u32; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FrameCounts {
    /// By the browser.
    pub delivered: u64,
    /// Those of them that were the same as the one before.
    pub unchanged: u64,
    /// Those that were checked and handed on.
    pub written: u64,
}

#[derive(Default)]
pub struct FrameFolder {
    /// Made with the first frame, and kept until the last has gone.
    folder: Mutex<Option<Arc<TemporaryFolder>>>,
    counts: Mutex<FrameCounts>,
}

struct FrameFile {
    path: PathBuf,
    _folder: Arc<TemporaryFolder>,
}

impl FrameFolder {
    pub fn counts(&self) -> FrameCounts {
        *lock(&self.counts)
    }

    pub fn count_delivery(&self, is_unchanged: bool) {
        let mut counts = lock(&self.counts);
        counts.delivered += 1;
        counts.unchanged += u64::from(is_unchanged);
    }

    /// Blocks.
    pub fn write(&self, base64: &str, format: ImageFormat) -> Result<PageFrame> {
        let bytes = STANDARD.decode(base64)?;
        let size = check(&bytes, format).context("the browser sent a damaged picture")?;
        let folder = self.folder()?;
        let name = format!("{}.{}", Uuid::new_v4().simple(), format.extensions_str()[0]);
        let path = folder.path().join(&name);
        let file = FrameFile {
            path: path.clone(),
            _folder: folder,
        };
        fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        lock(&self.counts).written += 1;
        Ok(PageFrame {
            file: CachedFile::new(&name, path, file),
            size,
        })
    }

    fn folder(&self) -> Result<Arc<TemporaryFolder>> {
        Ok(match &mut *lock(&self.folder) {
            Some(folder) => folder.clone(),
            none => none
                .insert(TemporaryFolder::new("planetfall-frames-")?.into())
                .clone(),
        })
    }
}

impl Drop for FrameFile {
    fn drop(&mut self) {
        // What is left goes with the folder.
        let _ = fs::remove_file(&self.path);
    }
}

/// Decodes the whole image, since one that the compositor cannot read may take it down. Gives its size.
fn check(bytes: &[u8], format: ImageFormat) -> Result<[u32; 2]> {
    // The JPEG decoder would fill the rest with grey.
    ensure!(
        format != ImageFormat::Jpeg || bytes.ends_with(&JPEG_END),
        "it is cut short"
    );
    let mut limits = Limits::default();
    limits.max_image_width = Some(LONGEST_FRAME_SIDE);
    limits.max_image_height = Some(LONGEST_FRAME_SIDE);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);
    let image = reader.decode()?;
    ensure!(
        matches!(image.color(), ColorType::Rgb8 | ColorType::Rgba8),
        "it is not in 8-bit colour"
    );
    Ok([image.width(), image.height()])
}

#[cfg(test)]
mod tests {
    use image::{DynamicImage, ImageFormat::*};

    use super::*;

    #[test]
    fn only_a_whole_colour_image_within_the_limit_is_written() {
        let folder = FrameFolder::default();
        for format in [Jpeg, Png] {
            let write = |image: DynamicImage, cut: usize| {
                let mut bytes = Vec::new();
                image.write_to(Cursor::new(&mut bytes), format).unwrap();
                folder.write(&STANDARD.encode(&bytes[..bytes.len() - cut]), format)
            };
            assert_eq!(
                write(DynamicImage::new_rgb8(64, 8), 0).unwrap().size,
                [64, 8]
            );
            assert!(write(DynamicImage::new_rgb8(64, 8), 24).is_err());
            assert!(write(DynamicImage::new_luma8(64, 8), 0).is_err());
            assert!(write(DynamicImage::new_rgb8(2049, 1), 0).is_err());
        }
        assert_eq!(folder.counts().written, 2);
    }
}
