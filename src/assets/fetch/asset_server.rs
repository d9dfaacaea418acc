//! What the fetcher needs of a domain's asset server, whatever carries the requests.

use std::{ops::Range, sync::Arc};

use futures_util::future::BoxFuture;

/// The SHA-256 of a file's content.
pub type ContentHash = [u8; 32];

/// Asks nothing until it is polled.
pub type AtpCall<'a, T> = BoxFuture<'a, Result<T, AtpError>>;

pub trait AssetServer: Send + Sync {
    /// The domain's host, under which its files are cached.
    fn host(&self) -> &str;
    /// `path` is percent-encoded.
    fn mapping<'a>(&'a self, path: &'a str) -> AtpCall<'a, AtpMapping>;
    fn size(&self, hash: ContentHash) -> AtpCall<'_, u64>;
    fn bytes(&self, hash: ContentHash, range: Range<u64>) -> AtpCall<'_, Vec<u8>>;

    /// `path` is not percent-encoded.
    fn upload<'a>(&'a self, path: &'a str, content: Arc<Vec<u8>>) -> AtpCall<'a, ()>;
}

pub struct AtpMapping {
    pub hash: ContentHash,
    /// The path of the baked file that `hash` names instead of the one asked for.
    pub redirect: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum AtpError {
    #[error("the domain's asset server has no such file")]
    NotFound,
    #[error("the domain's asset server refused it, with error {0}")]
    Refused(u8),
    #[error("it is larger than the domain's asset server takes")]
    TooLarge,
    #[error("the domain does not let you upload files")]
    NotAllowed,
    #[error("the domain's asset server sent something other than what was asked for")]
    Unexpected,
    #[error("the domain's asset server does not answer; the domain may have none")]
    Silent,
    #[error("the connection to the domain has ended")]
    Disconnected,
}
