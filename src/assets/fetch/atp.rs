//! Files from a domain's asset server: a path gives a hash, and the hash gives the bytes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, stream};
use sha2::{Digest, Sha256};
use url::Url;

use super::{
    AssetServer, AtpCall, AtpError, AtpMapping, ContentHash, FetchFailure, Rules,
    disk::{Disk, WRITE_PRIORITY},
    host::HostLimiter,
    in_flight::InFlight,
};
use crate::{
    assets::file::File,
    base::{compression::over_limit, text::printable},
};

/// A reply cannot be cancelled, so none is allowed to be long.
const RANGE_BYTES: u64 = 256 * 1024;
const RANGES_PER_FILE: usize = 4;
const CALLS_AT_ONCE: usize = 16;

/// A file's bytes, or `None` if the server does not have the file.
type Content = Option<Arc<Vec<u8>>>;

pub struct Atp {
    server: Box<dyn AssetServer>,
    host: HostLimiter,
    disk: Disk,
    in_flight: InFlight<ContentHash, Content>,
    downloaded: Arc<AtomicU64>,
    max_bytes: u64,
}

impl Atp {
    pub fn new(
        server: Box<dyn AssetServer>,
        disk: Disk,
        downloaded: Arc<AtomicU64>,
        rules: Rules,
    ) -> Self {
        Self {
            server,
            host: HostLimiter::new(CALLS_AT_ONCE, rules),
            disk,
            in_flight: InFlight::default(),
            downloaded,
            max_bytes: rules.max_bytes,
        }
    }

    pub fn server(&self) -> &dyn AssetServer {
        &*self.server
    }

    pub async fn get(&self, url: &Url, priority: f32) -> Result<File> {
        let name = name_of(url);
        let mut url = url.clone();
        let (hash, redirect) = match hash_in(name) {
            Some(hash) => (hash, None),
            None => self.look_up(name, priority).await?,
        };
        if let Some(baked_path) = redirect {
            // The original is in a plainer format, and its textures have lost nothing.
            if let Some(original) = original_of(&baked_path)
                && let Some(bytes) = self.content(original, priority).await?
            {
                return Ok(File { url, bytes });
            }
            url = Url::parse("atp:/")?;
            url.set_path(&baked_path);
        }
        let bytes = self
            .content(hash, priority)
            .await?
            .context(AtpError::NotFound)?;
        Ok(File { url, bytes })
    }

    /// The path stays percent-encoded, because the server parses it as a URL.
    async fn look_up(&self, path: &str, priority: f32) -> Result<(ContentHash, Option<String>)> {
        ensure!(
            path.starts_with('/'),
            "an atp: address needs a path that starts with a slash, or a hash"
        );
        let mapping = self.call(self.server.mapping(path), priority).await?;
        let AtpMapping { hash, redirect } = mapping.context(AtpError::NotFound)?;
        tracing::debug!(hash = %hex::encode(hash), baked = redirect.as_deref().map(printable), "mapped");
        Ok((hash, redirect))
    }

    async fn content(&self, hash: ContentHash, priority: f32) -> Result<Content> {
        let work = self.cached_or_downloaded(hash, priority);
        self.in_flight.share(hash, work).await
    }

    async fn cached_or_downloaded(&self, hash: ContentHash, priority: f32) -> Result<Content> {
        let key = move || format!("atp {}", hex::encode(hash));
        let cached = self.disk.run(priority, move |cache| cache.get(&key()));
        if let Some(bytes) = cached.await? {
            tracing::debug!("cache hit");
            return Ok(Some(Arc::new(bytes)));
        }
        let began = Instant::now();
        let Some(bytes) = self.download(hash, priority).await? else {
            return Ok(None);
        };
        tracing::info!(bytes = bytes.len(), elapsed = ?began.elapsed(), "downloaded");
        let host = self.server.host().to_owned();
        let keep = self.disk.run(WRITE_PRIORITY, move |cache| {
            ensure!(
                Sha256::digest(&bytes)[..] == hash,
                "its content does not match its hash; the domain's copy is damaged"
            );
            cache.put(&key(), &host, &bytes);
            Ok(Some(Arc::new(bytes)))
        });
        keep.await?
    }

    async fn download(&self, hash: ContentHash, priority: f32) -> Result<Option<Vec<u8>>> {
        let Some(size) = self.call(self.server.size(hash), priority).await? else {
            return Ok(None);
        };
        tracing::debug!(bytes = size, "requesting");
        ensure!(size <= self.max_bytes, over_limit(self.max_bytes));
        let mut ranges = stream::iter((0..size).step_by(RANGE_BYTES as usize))
            .map(|from| self.range(hash, from, size.min(from + RANGE_BYTES), priority))
            .buffered(RANGES_PER_FILE);
        let mut bytes = Vec::new();
        while let Some(range) = ranges.next().await {
            let Some(range) = range? else { return Ok(None) };
            bytes.extend(range);
        }
        Ok(Some(bytes))
    }

    async fn range(
        &self,
        hash: ContentHash,
        from: u64,
        to: u64,
        priority: f32,
    ) -> Result<Option<Vec<u8>>> {
        let Some(bytes) = self
            .call(self.server.bytes(hash, from..to), priority)
            .await?
        else {
            return Ok(None);
        };
        ensure!(bytes.len() as u64 == to - from, AtpError::Unexpected);
        self.downloaded.fetch_add(to - from, Ordering::Relaxed);
        Ok(Some(bytes))
    }

    /// `None` if the server does not have what was asked about.
    async fn call<T>(&self, request: AtpCall<'_, T>, priority: f32) -> Result<Option<T>> {
        let _slot = self.host.enter(priority).await?;
        let asked = Instant::now();
        let reply = match request.await {
            Err(error @ AtpError::Disconnected) => return Err(error.into()),
            Err(error @ AtpError::Silent) => {
                self.host.note_silence(asked, &error.to_string());
                return Err(FetchFailure::transient(&error.into(), None).into());
            }
            reply => reply,
        };
        self.host.note_answer();
        match reply {
            Err(AtpError::NotFound) => Ok(None),
            reply => Ok(Some(reply?)),
        }
    }
}

/// The part of an `atp:` URL that names the file: `/path` or `<hash>[.extension]`.
pub fn name_of(url: &Url) -> &str {
    match url.host_str() {
        Some(host) if matches!(url.path(), "" | "/") && hash_in(host).is_some() => host,
        _ => url.path(),
    }
}

fn hash_in(name: &str) -> Option<ContentHash> {
    hex::decode(name.split('.').next()?).ok()?.try_into().ok()
}

fn original_of(baked_path: &str) -> Option<ContentHash> {
    hash_in(baked_path.strip_prefix("/.baked/")?.split('/').next()?)
}
