//! A file in the cache that is in use.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

/// A file that no process evicts or clears while a clone of this lives.
#[derive(Clone)]
pub struct CachedFile(Arc<PinnedFile>);

struct PinnedFile {
    name: String,
    path: PathBuf,
    _pin: Box<dyn Send + Sync>,
}

impl CachedFile {
    /// `pin` keeps the file in place until it is dropped.
    pub fn new(name: &str, path: PathBuf, pin: impl Send + Sync + 'static) -> Self {
        Self(Arc::new(PinnedFile {
            name: name.to_owned(),
            path,
            _pin: Box::new(pin),
        }))
    }

    /// The path is absolute.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Whether someone has deleted it all the same.
    pub fn is_lost(&self) -> bool {
        !self.path().exists()
    }

    /// Whether it lies under its own name, so that a model beside it can refer to it.
    pub fn is_shared(&self) -> bool {
        self.path().ends_with(self.name())
    }

    /// Made from the content, so files with one name are equal wherever they lie.
    pub fn name(&self) -> &str {
        &self.0.name
    }
}

impl PartialEq for CachedFile {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for CachedFile {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_tuple("CachedFile")
            .field(&self.path())
            .finish()
    }
}

/// Whether a path with no links in it is inside `folder`, is not hidden there, and is in none of the `private` folders.
pub fn is_open_within(path: &Path, folder: &Path, private: &[PathBuf]) -> bool {
    let within = |folder: &Path| path.strip_prefix(folder.canonicalize().ok()?).ok();
    let is_hidden = |part: Component<'_>| part.as_os_str().as_encoded_bytes().starts_with(b".");
    within(folder).is_some_and(|rest| !rest.components().any(is_hidden))
        && private.iter().all(|private| within(private).is_none())
}
