//! Files from a domain's asset server: a path gives a hash, and the hash gives the bytes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, stream};
use sha2::{Digest, Sha256};
use tokio::sync::{mpsc, oneshot};
use url::Url;

use super::{
    Rules,
    disk::{Disk, WRITE_PRIORITY},
    host::HostLimiter,
    in_flight::InFlight,
};
use crate::{
    assets::file::File,
    base::compression::over_limit,
    overte::{
        atp::packets::{AssetHash, AssetReply, AssetRequest, NOT_FOUND},
        driver::AssetCall,
    },
};

/// A reply cannot be cancelled, so none is allowed to be long.
const RANGE_BYTES: u64 = 256 * 1024;
const RANGES_PER_FILE: usize = 4;
const CALLS_AT_ONCE: usize = 16;

const ABSENT: &str = "the domain's asset server has no such file";
const SILENT: &str = "the domain's asset server does not answer; the domain may have none";
const UNEXPECTED: &str = "the domain's asset server sent something other than what was asked for";

pub struct AssetServer {
    /// The domain's host, under which its files are cached.
    pub host: String,
    pub calls: mpsc::UnboundedSender<AssetCall>,
}

/// `None` if the server does not have it.
type Content = Option<Arc<Vec<u8>>>;

pub struct Atp {
    server: AssetServer,
    host: HostLimiter,
    disk: Disk,
    in_flight: InFlight<AssetHash, Content>,
    downloaded: Arc<AtomicU64>,
    max_bytes: u64,
}

impl Atp {
    pub fn new(server: AssetServer, disk: Disk, downloaded: Arc<AtomicU64>, rules: Rules) -> Self {
        Self {
            server,
            host: HostLimiter::new(CALLS_AT_ONCE, rules),
            disk,
            in_flight: InFlight::default(),
            downloaded,
            max_bytes: rules.max_bytes,
        }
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
        let bytes = self.content(hash, priority).await?.context(ABSENT)?;
        Ok(File { url, bytes })
    }

    /// The path stays percent-encoded, because the server parses it as a URL.
    async fn look_up(&self, path: &str, priority: f32) -> Result<(AssetHash, Option<String>)> {
        ensure!(
            path.starts_with('/'),
            "an atp: address needs a path that starts with a slash, or a hash"
        );
        let request = AssetRequest::Mapping { path: path.into() };
        match self.call(request, priority).await?.context(ABSENT)? {
            AssetReply::Mapping { hash, redirect } => Ok((hash, redirect)),
            _ => bail!(UNEXPECTED),
        }
    }

    async fn content(&self, hash: AssetHash, priority: f32) -> Result<Content> {
        let work = self.cached_or_downloaded(hash, priority);
        self.in_flight.share(hash, work).await
    }

    async fn cached_or_downloaded(&self, hash: AssetHash, priority: f32) -> Result<Content> {
        let key = move || format!("atp {}", hex::encode(hash));
        let cached = self.disk.run(priority, move |cache| cache.get(&key()));
        if let Some(bytes) = cached.await? {
            return Ok(Some(Arc::new(bytes)));
        }
        let Some(bytes) = self.download(hash, priority).await? else {
            return Ok(None);
        };
        let host = self.server.host.clone();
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

    async fn download(&self, hash: AssetHash, priority: f32) -> Result<Option<Vec<u8>>> {
        let size = match self.call(AssetRequest::Size { hash }, priority).await? {
            Some(AssetReply::Size(size)) => size,
            Some(_) => bail!(UNEXPECTED),
            None => return Ok(None),
        };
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
        hash: AssetHash,
        from: u64,
        to: u64,
        priority: f32,
    ) -> Result<Option<Vec<u8>>> {
        let request = AssetRequest::Bytes {
            hash,
            from: from as i64,
            to: to as i64,
        };
        match self.call(request, priority).await? {
            Some(AssetReply::Bytes(bytes)) if bytes.len() as u64 == to - from => {
                self.downloaded.fetch_add(to - from, Ordering::Relaxed);
                Ok(Some(bytes))
            }
            Some(_) => bail!(UNEXPECTED),
            None => Ok(None),
        }
    }

    /// `None` if the server does not have what was asked about.
    async fn call(&self, request: AssetRequest, priority: f32) -> Result<Option<AssetReply>> {
        let _slot = self.host.enter(priority).await?;
        let asked = Instant::now();
        let (answer, answered) = oneshot::channel();
        let sent = self.server.calls.send((request, answer));
        ensure!(sent.is_ok(), "the connection to the domain has ended");
        let Ok(reply) = answered.await else {
            self.host.note_silence(asked, SILENT);
            bail!(SILENT);
        };
        self.host.note_answer();
        match reply {
            AssetReply::Error(NOT_FOUND) => Ok(None),
            AssetReply::Error(code) => {
                bail!("the domain's asset server refused it, with error {code}")
            }
            reply => Ok(Some(reply)),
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

fn hash_in(name: &str) -> Option<AssetHash> {
    hex::decode(name.split('.').next()?).ok()?.try_into().ok()
}

fn original_of(baked_path: &str) -> Option<AssetHash> {
    hash_in(baked_path.strip_prefix("/.baked/")?.split('/').next()?)
}
