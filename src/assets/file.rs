//! A fetched file, as decoders get it.

use std::sync::Arc;

use anyhow::Result;
use url::Url;

/// A file's content, and the URL that the names in it count from.
#[derive(Clone, Debug)]
pub struct File {
    pub url: Url,
    pub bytes: Arc<Vec<u8>>,
}

/// How a decoder gets the other files that a file names. It may block.
pub type ReadFile<'a> = &'a (dyn Fn(&Url) -> Result<File> + Sync);
