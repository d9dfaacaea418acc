//! Assets on request, without waiting: ask, and ask again when the load is done.

mod job;
mod reload;

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet, HashSet},
    num::NonZero,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::{Result, anyhow};
use tokio::{
    runtime::Handle,
    sync::{Notify, Semaphore, watch},
};
use tracing::Instrument;
use url::Url;

use self::{
    job::{AssetJob, LoadRequest},
    reload::Reloads,
};
use super::{
    cache::Cache,
    derived::Derived,
    fetch::{FetchFailure, Fetcher, PART_OF_OVERTE, Rejection},
    file::{File, ReadFile},
    formats::{self, MaterialEntry},
    memory::{FILE_KEY_START, Memory},
    outcomes::Outcomes,
    panorama::{Irradiance, Panorama},
    retry::{self, Backoff, RetryTimer},
    sound::Sound,
    texture::{self, Purpose},
};
use crate::{
    base::{
        fingerprint::Fingerprint,
        load::Lookup,
        lock,
        text::{self, printable},
    },
    model::{
        Model, TextureRef, TextureSource,
        skeleton::{Clip, JointPose},
        text::AtlasFont,
        texture::Texture,
    },
};

const MEMORY_BUDGET_BYTES: usize = 256 << 20;
/// A decoder keeps its thread while it waits for a file.
const MAX_DECODER_THREADS: usize = 64;

pub struct Assets {
    pub cache: Arc<Cache>,
    pub derived: Derived,
    fetcher: Fetcher,
    runtime: Handle,
    decoders: Arc<Semaphore>,
    threads: Semaphore,
    is_closed: watch::Sender<bool>,
    memory: Mutex<Memory>,
    outcomes: Mutex<Outcomes>,
    retry_timer: RetryTimer,
    retry_now: Notify,
    recovered: Mutex<BTreeSet<Url>>,
    reloads: Mutex<Reloads>,
    /// By the key of each job that has not ended its first attempt.
    loading: Mutex<BTreeMap<String, Url>>,
    /// The same for the assets that were made without a file that they name.
    incomplete: Mutex<BTreeMap<String, Url>>,
    begun: AtomicUsize,
    finished: AtomicUsize,
}

#[derive(Default)]
pub struct AssetStats {
    pub ready: usize,
    /// Each URL with its reason.
    pub failed: Vec<(String, Arc<str>)>,
    pub downloaded_bytes: u64,
}

impl Assets {
    /// Must be called inside the runtime that is to do the downloading.
    pub fn new(fetcher: Fetcher, cache: Arc<Cache>) -> Arc<Self> {
        Self::with_timer(fetcher, cache, retry::real_timer())
    }

    pub(super) fn with_timer(
        fetcher: Fetcher,
        cache: Arc<Cache>,
        retry_timer: RetryTimer,
    ) -> Arc<Self> {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Arc::new(Self {
            derived: Derived::new(cache.clone()),
            cache,
            fetcher,
            runtime: Handle::current(),
            decoders: Arc::new(Semaphore::new(cores)),
            threads: Semaphore::new(MAX_DECODER_THREADS),
            is_closed: watch::Sender::new(false),
            memory: Mutex::new(Memory::new(MEMORY_BUDGET_BYTES)),
            outcomes: Mutex::default(),
            retry_timer,
            retry_now: Notify::new(),
            recovered: Mutex::default(),
            reloads: Mutex::default(),
            loading: Mutex::default(),
            incomplete: Mutex::default(),
            begun: AtomicUsize::new(0),
            finished: AtomicUsize::new(0),
        })
    }

    pub fn model(self: &Arc<Self>, url: &Url, priority: f32) -> Lookup<Model> {
        self.request(LoadRequest::of("model", url, priority), |file, read| {
            let model = formats::decode_model(file, read)?;
            formats::warn_of_omissions(&file.url, &model);
            let bytes = model_bytes(&model);
            Ok((model, bytes))
        })
    }

    pub fn clip(self: &Arc<Self>, url: &Url, priority: f32) -> Lookup<Clip> {
        self.request(LoadRequest::of("clip", url, priority), |file, read| {
            let clip = formats::decode_clip(file, read)?;
            let bytes = clip.tracks.len() * clip.frames() * size_of::<JointPose>();
            Ok((clip, bytes))
        })
    }

    pub fn sound(self: &Arc<Self>, url: &Url) -> Lookup<Sound> {
        self.request(LoadRequest::of("sound", url, 0.0), |file, _| {
            let sound = Sound::decode(file)?;
            let bytes = size_of_val(&sound.samples[..]);
            Ok((sound, bytes))
        })
    }

    pub fn materials(self: &Arc<Self>, url: &Url, priority: f32) -> Lookup<Vec<MaterialEntry>> {
        self.request(LoadRequest::of("materials", url, priority), |file, _| {
            Ok((
                formats::parse_materials(&text::decode(&file.bytes)?, Some(&file.url))?,
                file.bytes.len(),
            ))
        })
    }

    /// The light that a sky image gives.
    pub fn irradiance(self: &Arc<Self>, url: &Url) -> Lookup<Irradiance> {
        let cache = self.cache.clone();
        self.request(
            LoadRequest::of("irradiance", url, f32::MAX),
            move |file, read| {
                Ok((
                    Irradiance::read(file, &cache, read)?,
                    size_of::<Irradiance>(),
                ))
            },
        )
    }

    /// What mirrors a sky image shows.
    pub fn panorama(self: &Arc<Self>, url: &Url) -> Lookup<Panorama> {
        let cache = self.cache.clone();
        self.request(
            LoadRequest::of("panorama", url, f32::MAX),
            move |file, read| {
                let panorama = Panorama::read(file, &cache, read)?;
                let bytes = panorama.bytes();
                Ok((panorama, bytes))
            },
        )
    }

    pub fn font(self: &Arc<Self>, url: &Url, priority: f32) -> Lookup<AtlasFont> {
        self.request(LoadRequest::of("font", url, priority), |file, read| {
            let font = formats::decode_font(file, read)?;
            let bytes = font.atlas.len();
            Ok((font, bytes))
        })
    }

    pub fn texture(
        self: &Arc<Self>,
        texture: &TextureRef,
        purpose: Purpose,
        longest_side: Option<u32>,
        priority: f32,
    ) -> Lookup<Texture> {
        let (urls, content) = match &texture.source {
            TextureSource::Files(urls) => (urls.clone(), None),
            TextureSource::Embedded(url, content) => (vec![url.clone()], Some(content.clone())),
            TextureSource::Entity(_) => {
                return Lookup::Failed("it names an entity that has no picture".into());
            }
        };
        let sampler = texture.sampler;
        let cache = self.cache.clone();
        let key = format!(
            "texture {} {}",
            (purpose, longest_side, sampler).fingerprint(),
            Vec::from_iter(urls.iter().map(Url::as_str)).join(" ")
        );
        // Someone may have deleted the cache.
        let known = lock(&self.memory).get::<Texture>(&key);
        if matches!(known, Some(Lookup::Ready(texture)) if texture.file.is_lost()) {
            lock(&self.memory).forget(&key);
        }
        self.request(
            LoadRequest {
                kind: "texture",
                key,
                urls,
                content,
                priority,
            },
            move |file, read| {
                let texture = texture::prepare(file, purpose, longest_side, sampler, &cache, read)?;
                let bytes = texture.info.file_bytes;
                Ok((texture, bytes))
            },
        )
    }

    /// `decode` gives the asset and its size in bytes.
    fn request<T: Any + Send + Sync>(
        self: &Arc<Self>,
        request: LoadRequest,
        decode: impl Fn(&File, ReadFile<'_>) -> Result<(T, usize)> + Send + Sync + 'static,
    ) -> Lookup<T> {
        if request
            .urls
            .iter()
            .all(|url| self.fetcher.is_part_of_overte(url))
        {
            return Lookup::Failed(PART_OF_OVERTE.into());
        }
        let mut memory = lock(&self.memory);
        if let Some(known) = memory.get(&request.key) {
            return known;
        }
        let load = memory.begin(request.key.clone());
        self.begun.fetch_add(1, Ordering::Relaxed);
        lock(&self.loading).insert(request.key.clone(), request.urls[0].clone());
        lock(&self.reloads).note_use(&request.urls[0], &request.key, &request.urls[0]);
        let span = tracing::info_span!("asset", kind = %request.kind, url = %printable(request.urls[0].as_str()));
        let job = AssetJob::new(request, decode);
        self.runtime.spawn(job.run(self.clone()).instrument(span));
        Lookup::Pending(load)
    }

    /// The URLs of assets that are worth asking for again, since a retry has made them ready or the user wants one.
    /// A texture with several possible URLs is named by its first.
    pub fn take_recovered(&self) -> Vec<Url> {
        Vec::from_iter(std::mem::take(&mut *lock(&self.recovered)))
    }

    /// Asks again at once for everything that has failed, for whatever reason.
    pub fn try_again(&self) {
        self.fetcher.forget_failures();
        lock(&self.memory).forget_permanent_failures();
        let forgotten = lock(&self.outcomes).forget_permanent_failures();
        lock(&self.recovered).extend(forgotten.iter().filter_map(|url| url.parse().ok()));
        for (key, url) in std::mem::take(&mut *lock(&self.incomplete)) {
            lock(&self.memory).forget(&key);
            lock(&self.recovered).insert(url);
        }
        self.retry_now.notify_waiters();
    }

    async fn wait_to_retry(&self, delay: Duration) {
        tokio::select! {
            () = (self.retry_timer)(delay) => {}
            () = self.retry_now.notified() => {}
        }
    }

    /// For a file that is no asset and has failed. Returns when a retry has brought it.
    pub async fn wait_for_file(&self, url: &Url) {
        let mut backoff = Backoff::default();
        while let Some(failure) = self.file_failure(url) {
            match failure.retry_after {
                Some(retry_after) => self.wait_to_retry(backoff.next_delay(retry_after)).await,
                None => self.retry_now.notified().await,
            }
            // The outcome is kept, and read above.
            let _ = self.file(url, 0.0).await;
        }
    }

    /// The URLs of the assets that are on their way.
    pub fn loading(&self) -> Vec<String> {
        lock(&self.loading).values().map(Url::to_string).collect()
    }

    /// Gives up whatever is still on its way, and all retries.
    pub fn close(&self) {
        self.is_closed.send_replace(true);
    }

    async fn until_closed<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut is_closed = self.is_closed.subscribe();
        tokio::select! {
            biased;
            _ = is_closed.wait_for(|is_closed| *is_closed) => Err(anyhow!("Planetfall has stopped waiting for it")),
            outcome = work => outcome,
        }
    }

    /// Kept for a while, since one file often serves several assets. After a transient failure its
    /// source is asked again.
    pub async fn file(&self, url: &Url, priority: f32) -> Result<File> {
        if let Some(Lookup::Ready(file)) = lock(&self.memory).get::<File>(&file_key(url)) {
            return Ok(File::clone(&file));
        }
        if let Some(failure) = self.file_failure(url)
            && !failure.is_transient()
        {
            return Err(failure.into());
        }
        self.keep(
            url,
            self.until_closed(self.fetcher.get(url, priority)).await,
        )
    }

    fn file_failure(&self, url: &Url) -> Option<FetchFailure> {
        lock(&self.memory).failure(&file_key(url))
    }

    /// Asks its source, whatever is kept or cached.
    pub async fn latest_file(&self, url: &Url) -> Result<File> {
        let latest = self.until_closed(self.fetcher.get_latest(url)).await;
        self.keep(url, latest.map(|(file, _)| file))
    }

    /// For a file that is no asset and has not parsed. Gives the copy that it replaced, which takes its place.
    pub async fn fall_back(&self, url: &Url, cause: &str) -> Option<File> {
        let Lookup::Ready(file) = lock(&self.memory).get::<File>(&file_key(url))? else {
            return None;
        };
        let earlier = self.fetcher.earlier_copy(&file).await;
        self.fetcher.reject(&file, Rejection::Restore).await;
        let earlier = self.keep(url, Ok(earlier?)).ok()?;
        warn_of_earlier_copy(url, cause);
        Some(earlier)
    }

    fn keep(&self, url: &Url, file: Result<File>) -> Result<File> {
        let outcome = file
            .as_ref()
            .map(|file| (Arc::new(file.clone()) as _, file.bytes.len()));
        lock(&self.memory).finish(file_key(url), outcome.map_err(FetchFailure::of));
        file
    }

    pub fn fetcher(&self) -> &Fetcher {
        &self.fetcher
    }

    /// Parses an entity's URL. One that is no URL counts as a failed asset.
    pub fn url(&self, text: &str) -> Result<Url, Arc<str>> {
        Url::parse(text.trim()).map_err(|_| {
            let failure = FetchFailure::of(&anyhow!("it is not a complete URL"));
            self.note(text, Some(failure.clone()));
            failure.reason
        })
    }

    fn note(&self, url: &str, failure: Option<FetchFailure>) {
        if !*self.is_closed.borrow() {
            lock(&self.outcomes).note(url, failure);
        }
    }

    /// Assets finished, one way or the other, and assets asked for. One that waits for a retry is finished.
    pub fn progress(&self) -> (usize, usize) {
        (
            self.finished.load(Ordering::Acquire),
            self.begun.load(Ordering::Relaxed),
        )
    }

    pub fn stats(&self) -> AssetStats {
        let outcomes = lock(&self.outcomes);
        AssetStats {
            ready: outcomes.usable(),
            failed: outcomes.failed(),
            downloaded_bytes: self.fetcher.downloaded_bytes(),
        }
    }
}

fn warn_of_earlier_copy(url: &Url, cause: &str) {
    tracing::warn!(
        "using an earlier copy of {}, since the new one is not usable: {}",
        printable(url.as_str()),
        printable(cause)
    );
}

fn file_key(url: &Url) -> String {
    format!("{FILE_KEY_START}{}", &url[..url::Position::AfterQuery])
}

fn model_bytes(model: &Model) -> usize {
    const VERTEX_BYTES: usize = 48;
    let mut counted = HashSet::new();
    let mut bytes = 0;
    for part in &model.parts {
        if counted.insert(Arc::as_ptr(&part.mesh).addr()) {
            bytes += part.mesh.positions.len() * VERTEX_BYTES + size_of_val(&part.mesh.indices[..]);
            let shapes = part.mesh.blend_shapes.iter();
            bytes += size_of_val(&part.mesh.second_uvs[..])
                + shapes
                    .map(|shape| size_of_val(&shape.offsets[..]))
                    .sum::<usize>();
        }
        for map in part.material.maps() {
            if let TextureSource::Embedded(_, content) = &map.source
                && counted.insert(Arc::as_ptr(content).addr())
            {
                bytes += content.len();
            }
        }
    }
    bytes
}
