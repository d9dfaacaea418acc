//! Files over HTTP: the cache first, then redirects and retries, then the cache as a last resort.

use std::{
    sync::{Arc, atomic::AtomicU64},
    time::Instant,
};

use anyhow::{Context, Result, anyhow};
use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

use super::{
    Connector, FetchFailure, Rules, Trust,
    cached_response::{CachedResponse, CachedRoute, Rejection},
    disk::{Disk, WRITE_PRIORITY},
    file_at,
    transfer::{HttpReply, HttpRequest, ResponseBody, TransferError, Transfers},
    without_fragment,
};
use crate::{
    assets::{cache::Cache, file::File, formats::is_web_page},
    base::text::printable,
};

const RETRIES: u32 = 4;
pub const MAX_REDIRECTS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// For as long as the server said.
    AsServed,
    Revalidate,
}

pub struct Http {
    pub offline: bool,
    trust: Trust,
    disk: Disk,
    pub transfers: Transfers,
    rules: Rules,
}

struct Download {
    response: CachedResponse,
    has_new_body: bool,
}

impl Http {
    pub fn new(
        offline: bool,
        trust: Trust,
        disk: Disk,
        downloaded: Arc<AtomicU64>,
        rules: Rules,
    ) -> Self {
        Self {
            offline,
            trust,
            disk,
            transfers: Transfers::new(downloaded, rules),
            rules,
        }
    }

    pub async fn get(
        &self,
        url: &Url,
        priority: f32,
        freshness: Freshness,
    ) -> Result<(File, Trust)> {
        let key = url.clone();
        let recall = self
            .disk
            .run(priority, move |cache| CachedResponse::get(cache, &key));
        let mut cached = recall.await?.filter(|cached| self.may_use(cached));
        if self.offline {
            let cached = cached.context("it is not in the cache; run once without --offline")?;
            tracing::debug!("cache hit, offline");
            return Ok(cached.into_file(url));
        }
        if let Some(fresh) =
            cached.take_if(|cached| freshness == Freshness::AsServed && cached.is_fresh())
        {
            tracing::debug!("cache hit");
            return Ok(fresh.into_file(url));
        }
        let began = Instant::now();
        let good = cached
            .as_ref()
            .filter(|cached| !cached.is_suspect && !is_web_page(&cached.file.bytes));
        let has_good = good.is_some();
        let download = match self.download(url, good, priority).await {
            // A captive portal answers every request with its page, and nothing that Planetfall asks for is one.
            Ok(download) if has_good && download.response.is_suspect => Err(
                TransferError::Unavailable(anyhow!("the server sent a web page or an empty file")),
            ),
            download => download,
        };
        match (download, cached.filter(|_| has_good)) {
            (Ok(download), _) => {
                let elapsed = began.elapsed();
                if download.has_new_body {
                    let bytes = download.response.file.bytes.len();
                    tracing::info!(bytes, ?elapsed, "downloaded");
                } else {
                    tracing::debug!(?elapsed, "cache hit, revalidated");
                }
                let key = url.clone();
                let keep = self.disk.run(WRITE_PRIORITY, move |cache| {
                    if has_good && download.has_new_body {
                        CachedResponse::set_aside(cache, &key);
                    }
                    download.response.put(cache, &key, download.has_new_body);
                    download.response.into_file(&key)
                });
                keep.await
            }
            (
                Err(
                    TransferError::Passing(error, _)
                    | TransferError::Busy(error, _)
                    | TransferError::Unavailable(error),
                ),
                Some(stale),
            ) => {
                tracing::info!(
                    "using an earlier copy: {}",
                    printable(&format!("{error:#}"))
                );
                Ok(stale.into_file(url))
            }
            (Err(TransferError::Passing(error, wait) | TransferError::Busy(error, wait)), None) => {
                Err(FetchFailure::transient(&error, wait).into())
            }
            (Err(TransferError::Unavailable(error)), None) => {
                Err(FetchFailure::transient(&error, None).into())
            }
            (Err(TransferError::Final(error)), _) => Err(error),
        }
    }

    pub async fn earlier_copy(&self, file: &File) -> Option<File> {
        let earlier = self.with_cache(file, CachedResponse::before).await??;
        self.may_use(&earlier)
            .then(|| earlier.into_file(&file.url).0)
    }

    pub async fn reject(&self, file: &File, rejection: Rejection) {
        self.with_cache(file, move |cache, file| {
            CachedResponse::reject(cache, file, rejection)
        })
        .await;
    }

    /// Nothing for a file that cannot have been downloaded in this visit.
    async fn with_cache<T: Send + 'static>(
        &self,
        file: &File,
        work: impl FnOnce(&Cache, &File) -> T + Send + 'static,
    ) -> Option<T> {
        if self.offline || !matches!(file.url.scheme(), "http" | "https") {
            return None;
        }
        let file = file.clone();
        self.disk
            .run(WRITE_PRIORITY, move |cache| work(cache, &file))
            .await
            .ok()
    }

    fn may_use(&self, cached: &CachedResponse) -> bool {
        self.trust != Trust::Public || !cached.route.starts_private
    }

    pub fn connector(&self) -> Connector {
        Connector {
            offline: self.offline,
            trust: self.trust,
            trust_of_address: self.rules.trust_of_address,
            proxies: Matcher::from_env().into(),
        }
    }

    pub fn forget_failures(&self) {
        self.transfers.forget_failures();
    }

    async fn download(
        &self,
        url: &Url,
        cached: Option<&CachedResponse>,
        priority: f32,
    ) -> Result<Download, TransferError> {
        let mut url = url.clone();
        let mut route = CachedRoute::default();
        let mut public_only = self.trust == Trust::Public;
        for _ in 0..=MAX_REDIRECTS {
            let cached = cached.filter(|cached| cached.file.url == url);
            let request = HttpRequest {
                url: &url,
                conditions: cached.map(CachedResponse::conditions).unwrap_or_default(),
                public_only,
                priority,
            };
            let answer = self.ask_with_retries(&request).await?;
            route.starts_private |= answer.is_from_private;
            route.ends_private = answer.is_from_private;
            match answer.content {
                ResponseBody::Body(bytes) => {
                    let mut response =
                        CachedResponse::new(file_at(&url, bytes), route, answer.headers);
                    response.is_suspect =
                        response.file.bytes.is_empty() || is_web_page(&response.file.bytes);
                    return Ok(Download {
                        response,
                        has_new_body: true,
                    });
                }
                ResponseBody::Unchanged => {
                    let cached = cached.context("the server sent no content")?;
                    // A copy is trusted no further than the host that it first came from.
                    route.ends_private &= cached.route.ends_private;
                    return Ok(Download {
                        response: cached.confirmed(route, answer.headers),
                        has_new_body: false,
                    });
                }
                ResponseBody::Redirect {
                    location,
                    is_permanent,
                } => {
                    url = redirect_target(&url, &location)?;
                    route.has_temporary_redirect |= !is_permanent;
                    // A public host is a stranger, whoever asked it.
                    public_only |= !answer.is_from_private;
                }
            }
        }
        Err(anyhow!("it redirects more than {MAX_REDIRECTS} times").into())
    }

    async fn ask_with_retries(
        &self,
        request: &HttpRequest<'_>,
    ) -> Result<HttpReply, TransferError> {
        let host = self.transfers.host(request.url);
        let (mut retry, mut refusals) = (0, 0);
        let mut last_failure = Instant::now();
        loop {
            let outcome = self.transfers.ask(request, refusals).await;
            refusals += u32::from(matches!(outcome, Err(TransferError::Busy(..))));
            let (error, asked_wait) = match outcome {
                // While a host serves others, being turned away costs no try.
                Err(TransferError::Busy(error, wait)) if host.has_answered_since(last_failure) => {
                    retry = 0;
                    (error, wait)
                }
                Err(TransferError::Passing(error, wait) | TransferError::Busy(error, wait))
                    if retry < RETRIES =>
                {
                    (error, wait)
                }
                outcome => return outcome,
            };
            last_failure = Instant::now();
            // Jitter keeps requests that failed together from returning together.
            let jitter = 1.0 + fastrand::f32() / 4.0;
            let back_off = (self.rules.first_back_off
                * (1 << refusals.saturating_sub(1).clamp(retry, RETRIES)))
            .mul_f32(jitter);
            let wait = back_off.max(
                asked_wait
                    .unwrap_or_default()
                    .min(self.rules.longest_retry_after),
            );
            tracing::info!(?wait, "retrying: {}", printable(&format!("{error:#}")));
            tokio::time::sleep(wait).await;
            retry += 1;
        }
    }
}

pub fn redirect_target(from: &Url, location: &str) -> Result<Url> {
    let target = from.join(location).ok();
    target
        .filter(|target| matches!(target.scheme(), "http" | "https"))
        .map(|target| without_fragment(&target))
        .context("it redirects to something that is not a web address")
}
