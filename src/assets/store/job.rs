//! Making one asset in the background, and again when a file that it lacked arrives.

use std::{
    any::Any,
    collections::BTreeMap,
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use futures_util::future::join_all;
use tokio::runtime::{Builder, Runtime};
use tracing::Span;
use url::{Position, Url};

use super::{Assets, warn_of_earlier_copy};
use crate::{
    assets::{
        fetch::{FetchFailure, Rejection},
        file::{File, ReadFile},
        formats::{self, NotInFile, inside_fbx},
        memory::SharedAsset,
        retry::Backoff,
    },
    base::{lock, text::printable},
};

/// Decoders have threads of their own. Among the many that read files, each would touch fresh memory for its image.
static DECODER_POOL: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_current_thread()
        .thread_name("decode")
        .build()
        .expect("a runtime with no drivers needs no resources")
});

/// Each costs a decoding.
const MOST_EARLIER_COPIES: usize = 4;

/// One asset to make: from the first of `urls` that can be read, unless its content is given.
pub(super) struct LoadRequest {
    pub kind: &'static str,
    pub key: String,
    pub urls: Vec<Url>,
    pub content: Option<Arc<Vec<u8>>>,
    pub priority: f32,
}

impl LoadRequest {
    pub fn of(kind: &'static str, url: &Url, priority: f32) -> Self {
        Self {
            kind,
            key: format!("{kind} {url}"),
            urls: vec![url.clone()],
            content: None,
            priority,
        }
    }
}

/// Gives the asset and its size in bytes.
type Decoder = dyn Fn(&File, ReadFile<'_>) -> Result<(SharedAsset, usize)> + Send + Sync;

pub(super) struct AssetJob {
    request: LoadRequest,
    decode: Box<Decoder>,
    /// The files whose failure was transient in the last attempt, each with the wait that its server
    /// asked for. A decoder may succeed without one, as an OBJ does without its materials.
    missing: Mutex<BTreeMap<Url, Duration>>,
    /// The files that the decoder has been given in this attempt, and whether it asked for one in vain.
    given: Mutex<Vec<File>>,
    lacks_a_file: AtomicBool,
    /// Earlier copies, to be given in place of downloads that may be at fault.
    earlier_copies: Mutex<Vec<File>>,
}

impl AssetJob {
    pub fn new<T: Any + Send + Sync>(
        request: LoadRequest,
        decode: impl Fn(&File, ReadFile<'_>) -> Result<(T, usize)> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            request,
            decode: Box::new(move |file, read| {
                let (asset, bytes) = decode(file, read)?;
                Ok((Arc::new(asset), bytes))
            }),
            missing: Mutex::default(),
            given: Mutex::default(),
            lacks_a_file: AtomicBool::new(false),
            earlier_copies: Mutex::default(),
        })
    }

    pub async fn run(self: Arc<Self>, assets: Arc<Assets>) {
        let outcome = self.attempt(&assets).await;
        let is_ready = outcome.is_ok();
        self.publish(&assets, outcome);
        lock(&assets.loading).remove(&self.request.key);
        assets.finished.fetch_add(1, Ordering::Release);
        // The only error is that the world has been left.
        let _ = assets.until_closed(self.retry(&assets, is_ready)).await;
    }

    async fn retry(self: &Arc<Self>, assets: &Arc<Assets>, mut is_ready: bool) -> Result<()> {
        let mut backoff = Backoff::default();
        loop {
            let Some(retry_after) = lock(&self.missing).values().max().copied() else {
                return Ok(());
            };
            let delay = backoff.next_delay(retry_after);
            tracing::info!(?delay, "will try again");
            assets.wait_to_retry(delay).await;

            let missing = std::mem::take(&mut *lock(&self.missing));
            let arrivals = join_all(missing.keys().map(|url| self.fetch_again(assets, url))).await;
            let has_arrived = arrivals.contains(&true);
            let has_changed = lock(&self.missing).len() < missing.len();
            // Decoding is costly, and would give the same result.
            if !has_changed || is_ready && !has_arrived {
                continue;
            }
            let outcome = self.attempt(assets).await;
            if outcome.is_ok() {
                is_ready = true;
                let url = &self.request.urls[0];
                lock(&assets.outcomes).note_recovery(url.as_str());
                self.publish(assets, outcome);
                lock(&assets.recovered).insert(url.clone());
            } else if !is_ready {
                self.publish(assets, outcome);
            }
        }
    }

    /// True if the file has arrived.
    async fn fetch_again(&self, assets: &Assets, url: &Url) -> bool {
        match assets.file(url, self.request.priority).await {
            Ok(_) => {
                // The asset's own URL stays failed until it has decoded.
                if *url != self.request.urls[0] {
                    lock(&assets.outcomes).note_recovery(url.as_str());
                }
                true
            }
            Err(error) => {
                self.note_missing(url, &error);
                false
            }
        }
    }

    async fn attempt(
        self: &Arc<Self>,
        assets: &Arc<Assets>,
    ) -> Result<(SharedAsset, usize), FetchFailure> {
        lock(&self.missing).clear();
        let began = Instant::now();
        match assets.until_closed(self.make_or_fall_back(assets)).await {
            Ok((asset, bytes)) => {
                tracing::info!(bytes, elapsed = ?began.elapsed(), "ready");
                Ok((asset, bytes))
            }
            Err(error) => {
                let reason = format!("{error:#}");
                tracing::info!(elapsed = ?began.elapsed(), "not usable: {}", printable(&reason));
                Err(FetchFailure {
                    reason: reason.into(),
                    retry_after: lock(&self.missing).values().max().copied(),
                })
            }
        }
    }

    fn publish(&self, assets: &Assets, outcome: Result<(SharedAsset, usize), FetchFailure>) {
        let request = &self.request;
        if request.content.is_none() || outcome.is_err() {
            assets.note(request.urls[0].as_str(), outcome.as_ref().err().cloned());
        }
        if self.lacks_a_file.swap(false, Ordering::Relaxed) {
            lock(&assets.incomplete).insert(request.key.clone(), request.urls[0].clone());
        }
        lock(&assets.memory).finish(request.key.clone(), outcome);
    }

    /// A download that does not decode gives way to the copy that it replaced.
    async fn make_or_fall_back(
        self: &Arc<Self>,
        assets: &Arc<Assets>,
    ) -> Result<(SharedAsset, usize)> {
        lock(&self.earlier_copies).clear();
        let made = self.make(assets).await;
        let suspects = std::mem::take(&mut *lock(&self.given));
        let Some(error) = made
            .as_ref()
            .err()
            .filter(|error| !error.is::<FetchFailure>() && !error.is::<NotInFile>())
        else {
            return made;
        };
        let mut given = suspects.clone();
        let mut replaced = Vec::<File>::new();
        while replaced.len() < MOST_EARLIER_COPIES
            && let Some(file) = given.pop()
        {
            let Some(earlier) = assets.fetcher.earlier_copy(&file).await else {
                continue;
            };
            lock(&self.earlier_copies).push(earlier);
            replaced.push(file);
            let remade = self.make(assets).await;
            given = std::mem::take(&mut *lock(&self.given));
            if remade.is_ok() {
                for file in &replaced {
                    warn_of_earlier_copy(&file.url, &format!("{error:#}"));
                    assets.fetcher.reject(file, Rejection::Restore).await;
                }
                // So that this asset is the same if it is made again.
                for earlier in std::mem::take(&mut *lock(&self.earlier_copies)) {
                    assets.keep(&earlier.url.clone(), Ok(earlier))?;
                }
                return remade;
            }
        }
        for file in &suspects {
            assets.fetcher.reject(file, Rejection::Mark).await;
        }
        made
    }

    async fn make(self: &Arc<Self>, assets: &Arc<Assets>) -> Result<(SharedAsset, usize)> {
        let (mut file, inner_name) = self.source(assets).await?;
        let _thread = assets.threads.acquire().await?;
        let turn = Mutex::new(assets.decoders.clone().acquire_owned().await.ok());
        let job = self.clone();
        let assets = assets.clone();
        let span = Span::current();
        let work = move || {
            let _entered = span.enter();
            // A decoder that waits for another file lets the next one have its core meanwhile.
            let read = |url: &Url| {
                lock(&turn).take();
                let file = assets.runtime.block_on(job.file(&assets, url));
                *lock(&turn) = assets
                    .runtime
                    .block_on(assets.decoders.clone().acquire_owned())
                    .ok();
                assets.note(url.as_str(), file.as_ref().err().map(FetchFailure::of));
                job.lacks_a_file.fetch_or(file.is_err(), Ordering::Relaxed);
                file
            };
            if let Some(name) = inner_name {
                file.bytes = formats::embedded_texture(&file, &name)?.into();
            }
            (job.decode)(&file, &read)
        };
        DECODER_POOL
            .spawn_blocking(work)
            .await
            .map_err(|_| anyhow!("its decoder failed on it; please report this file"))?
    }

    /// The file to decode, or a model and the name of the texture inside it.
    async fn source(&self, assets: &Assets) -> Result<(File, Option<String>)> {
        if let Some(bytes) = self.request.content.clone() {
            let url = self.request.urls[0].clone();
            return Ok((File { url, bytes }, None));
        }
        let mut first_error = None;
        for url in &self.request.urls {
            if let Some((model, name)) = inside_fbx(url)
                && let Ok(file) = self.file(assets, &model).await
            {
                return Ok((file, Some(name)));
            }
            match self.file(assets, url).await {
                Ok(file) => return Ok((file, None)),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| anyhow!("it has no URL")))
    }

    /// A file that is known to fail is left to the timer, so that no attempt waits for it twice.
    async fn file(&self, assets: &Assets, url: &Url) -> Result<File> {
        lock(&assets.reloads).note_use(url, &self.request.key, &self.request.urls[0]);
        let is_wanted =
            |file: &&File| file.url[..Position::AfterQuery] == url[..Position::AfterQuery];
        if let Some(earlier) = lock(&self.earlier_copies).iter().find(is_wanted) {
            return Ok(earlier.clone());
        }
        let file = match assets.file_failure(url) {
            Some(failure) => Err(failure.into()),
            None => assets.file(url, self.request.priority).await,
        };
        lock(&self.given).extend(file.as_ref().ok().cloned());
        file.inspect_err(|error| self.note_missing(url, error))
    }

    fn note_missing(&self, url: &Url, error: &anyhow::Error) {
        if let Some(retry_after) = FetchFailure::of(error).retry_after {
            lock(&self.missing).insert(url.clone(), retry_after);
        }
    }
}
