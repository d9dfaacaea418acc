//! Pictures that keep changing: a web page's frames, and what a script paints on a canvas.

use std::path::{Path, PathBuf};

use crate::base::file::CachedFile;

/// The node of a file that shows the picture. It is the first of those that can be tinted.
pub const PICTURE_NAME: &str = "part 0";
/// Parts that show nothing, in which pictures load. With one for each frame that a load takes, every frame can
/// have a new picture.
pub const PRELOAD_NAMES: [&str; 4] = ["preload 0", "preload 1", "preload 2", "preload 3"];

/// One state of a changing picture. It is cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct LivePicture {
    file: CachedFile,
    size: [u32; 2],
}

impl LivePicture {
    /// The file is an 8-bit colour image. Its path is absolute, ends in `.png` or `.jpg`, and is never used again,
    /// since a compositor knows an image by its path. `guard` keeps the file in place until it is dropped.
    pub fn new(path: PathBuf, size: [u32; 2], guard: impl Send + Sync + 'static) -> Self {
        let name = path.display().to_string();
        Self {
            file: CachedFile::new(&name, path, guard),
            size,
        }
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn file(&self) -> &CachedFile {
        &self.file
    }

    pub fn pixel_count(&self) -> u64 {
        u64::from(self.size[0]) * u64::from(self.size[1])
    }
}
