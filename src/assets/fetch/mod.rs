//! Getting the file behind a URL, wherever it is, within what its world is trusted with.

mod asset_server;
mod atp;
mod cached_response;
mod cause;
mod connect;
mod disk;
mod exchange;
mod failure;
mod gate;
mod host;
mod http;
mod in_flight;
mod local;
mod maps;
mod pace;
mod proxy;
#[cfg(test)]
pub mod tests;
mod transfer;
mod trust;
mod watch;

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use tracing::Instrument;
use url::Url;

pub use self::{
    asset_server::{AssetServer, AtpCall, AtpError, AtpMapping, ContentHash},
    cached_response::Rejection,
    cause::tls_failure,
    connect::{Connector, HostConnection, HostPeer},
    exchange::Exchange,
    failure::FetchFailure,
    local::{PART_OF_OVERTE, decode_data},
    proxy::proxy_for,
    transfer::plain_client,
    trust::{Trust, literal_address},
};
use self::{
    atp::Atp,
    disk::Disk,
    http::{Freshness, Http},
    in_flight::InFlight,
    maps::Maps,
    watch::FileWatch,
};
use super::{cache::Cache, file::File};
use crate::base::{compression::MAX_FILE_BYTES, text::printable};

#[derive(Clone, Debug, Default)]
pub struct FetchOptions {
    /// Make no HTTP request.
    pub offline: bool,
    /// URLs that start with the prefix are read from the folder.
    pub maps: Vec<(String, PathBuf)>,
}

/// The rules of downloading that tests replace.
#[derive(Clone, Copy)]
struct Rules {
    max_bytes: u64,
    /// Doubles with each retry.
    first_back_off: Duration,
    longest_retry_after: Duration,
    connect_timeout: Duration,
    /// For a response's head, and then for each further stretch of its body.
    stall_timeout: Duration,
    /// A host that has failed and sent nothing for this long is taken to be down.
    down_after: Duration,
    down_for: Duration,
    trust_of_address: fn(IpAddr) -> Trust,
}

const RULES: Rules = Rules {
    max_bytes: MAX_FILE_BYTES,
    first_back_off: Duration::from_millis(250),
    longest_retry_after: Duration::from_secs(20),
    connect_timeout: Duration::from_secs(6),
    stall_timeout: Duration::from_secs(15),
    down_after: Duration::from_secs(3),
    // Shorter than the wait for the first retry, which would else be in vain.
    down_for: Duration::from_secs(8),
    trust_of_address: Trust::of_address,
};

pub struct Fetcher {
    trust: Trust,
    maps: Maps,
    watch: Arc<FileWatch>,
    disk: Disk,
    http: Http,
    atp: Option<Atp>,
    in_flight: InFlight<Url, File>,
    downloaded: Arc<AtomicU64>,
}

impl Fetcher {
    pub fn new(
        options: FetchOptions,
        cache: Arc<Cache>,
        trust: Trust,
        asset_server: Option<Box<dyn AssetServer>>,
    ) -> Self {
        Self::with_rules(options, cache, trust, asset_server, RULES)
    }

    fn with_rules(
        options: FetchOptions,
        cache: Arc<Cache>,
        trust: Trust,
        asset_server: Option<Box<dyn AssetServer>>,
        rules: Rules,
    ) -> Self {
        let disk = Disk::new(cache);
        let downloaded = Arc::<AtomicU64>::default();
        Self {
            trust,
            maps: Maps::new(options.maps),
            watch: Arc::default(),
            http: Http::new(
                options.offline,
                trust,
                disk.clone(),
                downloaded.clone(),
                rules,
            ),
            atp: asset_server
                .map(|server| Atp::new(server, disk.clone(), downloaded.clone(), rules)),
            disk,
            in_flight: InFlight::default(),
            downloaded,
        }
    }

    /// Of those that must wait, the highest `priority` goes first. The file's URL has no fragment.
    pub async fn get(&self, url: &Url, priority: f32) -> Result<File> {
        let url = without_fragment(url);
        let fetch = async { Ok(self.fetch(&url, priority, Freshness::AsServed).await?.0) };
        self.in_flight.share(url.clone(), fetch).await
    }

    /// Revalidates any cached copy. Also gives the trust that a world from there has earned.
    pub async fn get_latest(&self, url: &Url) -> Result<(File, Trust)> {
        self.fetch(&without_fragment(url), f32::INFINITY, Freshness::Revalidate)
            .await
    }

    /// The copy that a download has replaced in the cache.
    pub async fn earlier_copy(&self, file: &File) -> Option<File> {
        self.http.earlier_copy(file).await
    }

    /// Says that a file did not decode.
    pub async fn reject(&self, file: &File, rejection: Rejection) {
        self.http.reject(file, rejection).await;
    }

    /// Lets hosts that were taken to be down be asked at once.
    pub fn forget_failures(&self) {
        self.http.forget_failures();
    }

    /// Whether the file ships with Overte's own client, and no `--map` says where that is.
    pub fn is_part_of_overte(&self, url: &Url) -> bool {
        (url.scheme() == "qrc" || url.as_str().starts_with("file:///~"))
            && matches!(self.maps.path_of(url), Ok(None))
    }

    /// Whether a `--map` has the last word on this URL.
    pub fn is_mapped(&self, url: &Url) -> bool {
        !matches!(self.maps.path_of(url), Ok(None))
    }

    pub fn connector(&self) -> Connector {
        self.http.connector()
    }

    /// The files on this computer that have been saved since they were asked for. Blocks.
    pub fn take_saved(&self) -> Vec<Url> {
        self.watch.take_saved()
    }

    /// Puts a file on the domain's asset server. `path` starts with a slash, and is not percent-encoded.
    pub async fn upload(&self, path: &str, content: Arc<Vec<u8>>) -> Result<()> {
        let atp = self
            .atp
            .as_ref()
            .context("there is no domain to upload to")?;
        Ok(atp.server().upload(path, content).await?)
    }

    /// Bytes of content received over HTTP and ATP.
    pub fn downloaded_bytes(&self) -> u64 {
        self.downloaded.load(Ordering::Relaxed)
    }

    async fn fetch(&self, url: &Url, priority: f32, freshness: Freshness) -> Result<(File, Trust)> {
        let span = tracing::info_span!("fetch", url = %printable(url.as_str()));
        let outcome = self
            .route(url, priority, freshness)
            .instrument(span.clone())
            .await;
        span.in_scope(|| match &outcome {
            Ok((file, _)) => tracing::debug!(bytes = file.bytes.len(), "fetched"),
            Err(error) => tracing::info!("failed: {}", printable(&format!("{error:#}"))),
        });
        outcome
    }

    async fn read_watched(
        &self,
        url: &Url,
        path: PathBuf,
        priority: f32,
        read: fn(&Path) -> Result<Vec<u8>>,
    ) -> Result<File> {
        let (watch, watched) = (self.watch.clone(), url.clone());
        let bytes = self.disk.run(priority, move |_| {
            watch.note(watched, path.clone());
            read(&path)
        });
        Ok(file_at(url, bytes.await??))
    }

    async fn route(&self, url: &Url, priority: f32, freshness: Freshness) -> Result<(File, Trust)> {
        let file = match (self.maps.path_of(url)?, url.scheme()) {
            (Some(path), _) => {
                self.read_watched(url, path, priority, local::read_mapped)
                    .await?
            }
            (None, "file") => {
                let path = local::path_of(url)?;
                ensure!(
                    self.trust == Trust::Disk,
                    "only a world opened from disk may read this computer's files"
                );
                self.read_watched(url, path, priority, local::read).await?
            }
            (None, "atp") => {
                let atp = self.atp.as_ref().context(
                    "atp: needs a domain; visit the domain, or give its files with --map atp:/=DIR",
                )?;
                atp.get(url, priority).await?
            }
            (None, "http" | "https") => return self.http.get(url, priority, freshness).await,
            (None, "data") => {
                let data = url.clone();
                let decode = self.disk.run(priority, move |_| decode_data(data.as_str()));
                file_at(url, decode.await??)
            }
            (None, "qrc") => bail!(PART_OF_OVERTE),
            (None, scheme) => {
                bail!("{scheme}: addresses cannot be read; use https:, http:, atp:, file: or data:")
            }
        };
        let earned = match url.scheme() {
            "file" => Trust::Disk,
            _ => trust::literal_address(url).map_or(Trust::Public, Trust::of_address),
        };
        Ok((file, earned))
    }
}

/// For a file that the user named, and those that it names. Blocks.
pub fn read_local_file(url: &Url) -> Result<File> {
    let bytes = match url.scheme() {
        "data" => decode_data(without_fragment(url).as_str())?,
        "file" => local::read(&local::path_of(url)?)?,
        _ => bail!("it is not on this computer"),
    };
    Ok(file_at(url, bytes))
}

fn file_at(url: &Url, bytes: Vec<u8>) -> File {
    File {
        url: url.clone(),
        bytes: Arc::new(bytes),
    }
}

pub fn without_fragment(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_fragment(None);
    url
}
