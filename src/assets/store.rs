//! Assets on request, without waiting: ask, and ask again when the ticket is due.

use std::{
    any::Any,
    collections::{BTreeMap, HashSet},
    num::NonZero,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use anyhow::{Result, anyhow};
use percent_encoding::percent_decode_str;
use tokio::{
    runtime::Handle,
    sync::{Semaphore, watch},
};
use url::Url;

use super::{
    cache::Cache,
    fetch::{Fetcher, PART_OF_OVERTE},
    file::{File, ReadFile},
    formats::{self, MaterialEntry},
    memory::Memory,
    panorama::Irradiance,
    sound::Sound,
    texture::{self, Purpose},
};
use crate::{
    base::{
        load::Lookup,
        lock,
        text::{self, printable},
    },
    model::{
        Model, TextureRef, TextureSource,
        skeleton::{Clip, JointPose},
        texture::Texture,
    },
};

const MEMORY_BUDGET_BYTES: usize = 256 << 20;
/// A decoder keeps its thread while it waits for a file, and reading that file takes another from the same pool.
const MAX_DECODER_THREADS: usize = 64;

pub struct Assets {
    pub cache: Arc<Cache>,
    fetcher: Fetcher,
    runtime: Handle,
    decoders: Arc<Semaphore>,
    threads: Semaphore,
    is_closed: watch::Sender<bool>,
    memory: Mutex<Memory>,
    /// By URL: nothing if it was usable, else why not.
    outcomes: Mutex<BTreeMap<String, Option<Arc<str>>>>,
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

/// One asset to make: from the first of `urls` that can be read, unless its content is given.
struct Order {
    key: String,
    urls: Vec<Url>,
    content: Option<Arc<Vec<u8>>>,
    priority: f32,
}

impl Order {
    fn of(kind: &str, url: &Url, priority: f32) -> Self {
        Self {
            key: format!("{kind} {url}"),
            urls: vec![url.clone()],
            content: None,
            priority,
        }
    }
}

impl Assets {
    /// Must be called inside the runtime that is to do the downloading.
    pub fn new(fetcher: Fetcher, cache: Arc<Cache>) -> Arc<Self> {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Arc::new(Self {
            cache,
            fetcher,
            runtime: Handle::current(),
            decoders: Arc::new(Semaphore::new(cores)),
            threads: Semaphore::new(MAX_DECODER_THREADS),
            is_closed: watch::Sender::new(false),
            memory: Mutex::new(Memory::new(MEMORY_BUDGET_BYTES)),
            outcomes: Mutex::default(),
            begun: AtomicUsize::new(0),
            finished: AtomicUsize::new(0),
        })
    }

    pub fn model(self: &Arc<Self>, url: &Url, priority: f32) -> Lookup<Model> {
        self.order(Order::of("model", url, priority), |file, read| {
            let model = formats::decode_model(file, read)?;
            let bytes = model_bytes(&model);
            Ok((model, bytes))
        })
    }

    pub fn clip(self: &Arc<Self>, url: &Url, priority: f32) -> Lookup<Clip> {
        self.order(Order::of("clip", url, priority), |file, read| {
            let clip = formats::decode_clip(file, read)?;
            let bytes = clip.tracks.len() * clip.frames() * size_of::<JointPose>();
            Ok((clip, bytes))
        })
    }

    pub fn sound(self: &Arc<Self>, url: &Url) -> Lookup<Sound> {
        self.order(Order::of("sound", url, 0.0), |file, _| {
            let sound = Sound::decode(file)?;
            let bytes = size_of_val(&sound.samples[..]);
            Ok((sound, bytes))
        })
    }

    pub fn materials(self: &Arc<Self>, url: &Url, priority: f32) -> Lookup<Vec<MaterialEntry>> {
        self.order(Order::of("materials", url, priority), |file, _| {
            Ok((
                formats::parse_materials(&text::decode(&file.bytes)?, Some(&file.url))?,
                file.bytes.len(),
            ))
        })
    }

    /// The light that a sky image gives.
    pub fn irradiance(self: &Arc<Self>, url: &Url) -> Lookup<Irradiance> {
        let cache = self.cache.clone();
        self.order(Order::of("irradiance", url, f32::MAX), move |file, read| {
            Ok((
                Irradiance::read(file, &cache, read)?,
                size_of::<Irradiance>(),
            ))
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
        let (wrap, cache) = (texture.wrap, self.cache.clone());
        let key = format!(
            "texture {purpose:?} {longest_side:?} {wrap:?} {}",
            Vec::from_iter(urls.iter().map(Url::as_str)).join(" ")
        );
        self.order(
            Order {
                key,
                urls,
                content,
                priority,
            },
            move |file, read| {
                let texture = texture::prepare(file, purpose, longest_side, wrap, &cache, read)?;
                let bytes = texture.info.file_bytes;
                Ok((texture, bytes))
            },
        )
    }

    /// `decode` gives the asset and its size in bytes.
    fn order<T: Any + Send + Sync>(
        self: &Arc<Self>,
        order: Order,
        decode: impl FnOnce(&File, ReadFile<'_>) -> Result<(T, usize)> + Send + 'static,
    ) -> Lookup<T> {
        if order
            .urls
            .iter()
            .all(|url| self.fetcher.is_part_of_overte(url))
        {
            return Lookup::Failed(PART_OF_OVERTE.into());
        }
        let mut memory = lock(&self.memory);
        if let Some(known) = memory.get(&order.key) {
            return known;
        }
        let load = memory.begin(order.key.clone());
        self.begun.fetch_add(1, Ordering::Relaxed);
        let assets = self.clone();
        self.runtime.spawn(async move {
            let outcome = assets
                .until_closed(assets.make(&order, decode))
                .await
                .map_err(|error| Arc::from(format!("{error:#}")));
            if order.content.is_none() || outcome.is_err() {
                assets.note(order.urls[0].as_str(), outcome.as_ref().err().cloned());
            }
            lock(&assets.memory).finish(
                order.key,
                outcome.map(|(asset, bytes)| (Arc::new(asset) as _, bytes)),
            );
            assets.finished.fetch_add(1, Ordering::Release);
        });
        Lookup::Pending(load)
    }

    /// Gives up whatever is still on its way.
    pub fn close(&self) {
        self.is_closed.send_replace(true);
    }

    async fn until_closed<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut is_closed = self.is_closed.subscribe();
        tokio::select! {
            biased;
            _ = is_closed.wait_for(|is_closed| *is_closed) => Err(anyhow!("its world has been left")),
            outcome = work => outcome,
        }
    }

    async fn make<T: Send + 'static>(
        self: &Arc<Self>,
        order: &Order,
        decode: impl FnOnce(&File, ReadFile<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (file, inner_name) = self.source(order).await?;
        let (assets, priority) = (self.clone(), order.priority);
        let _thread = self.threads.acquire().await?;
        let turn = Mutex::new(self.decoders.clone().acquire_owned().await.ok());
        let work = move || {
            // A decoder that waits for another file lets the next one have its core meanwhile.
            let read = |url: &Url| {
                lock(&turn).take();
                let file = assets.runtime.block_on(assets.file(url, priority));
                *lock(&turn) = assets
                    .runtime
                    .block_on(assets.decoders.clone().acquire_owned())
                    .ok();
                assets.note(
                    url.as_str(),
                    file.as_ref().err().map(|error| format!("{error:#}").into()),
                );
                file
            };
            match inner_name {
                Some(name) => decode(
                    &File {
                        bytes: formats::embedded_texture(&file, &name)?.into(),
                        ..file
                    },
                    &read,
                ),
                None => decode(&file, &read),
            }
        };
        tokio::task::spawn_blocking(work)
            .await
            .map_err(|_| anyhow!("its decoder failed on it; please report this file"))?
    }

    /// The file to decode, or a model and the name of the texture inside it.
    async fn source(&self, order: &Order) -> Result<(File, Option<String>)> {
        if let Some(bytes) = order.content.clone() {
            return Ok((
                File {
                    url: order.urls[0].clone(),
                    bytes,
                },
                None,
            ));
        }
        let mut first_error = None;
        for url in &order.urls {
            if let Some((model, name)) = inside_fbx(url)
                && let Ok(file) = self.file(&model, order.priority).await
            {
                return Ok((file, Some(name)));
            }
            match self.file(url, order.priority).await {
                Ok(file) => return Ok((file, None)),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| anyhow!("it has no URL")))
    }

    /// Kept for a while, since one file often serves several assets.
    pub async fn file(&self, url: &Url, priority: f32) -> Result<File> {
        match lock(&self.memory).get::<File>(&file_key(url)) {
            Some(Lookup::Ready(file)) => return Ok(File::clone(&file)),
            Some(Lookup::Failed(reason)) => return Err(anyhow!(reason)),
            _ => {}
        }
        self.keep(
            url,
            self.until_closed(self.fetcher.get(url, priority)).await,
        )
    }

    /// Asks its source, whatever is kept or cached.
    pub async fn latest_file(&self, url: &Url) -> Result<File> {
        let latest = self.until_closed(self.fetcher.get_latest(url)).await;
        self.keep(url, latest.map(|(file, _)| file))
    }

    fn keep(&self, url: &Url, file: Result<File>) -> Result<File> {
        let outcome = file
            .as_ref()
            .map(|file| (Arc::new(file.clone()) as _, file.bytes.len()));
        lock(&self.memory).finish(
            file_key(url),
            outcome.map_err(|error| format!("{error:#}").into()),
        );
        file
    }

    /// Parses an entity's URL. One that is no URL counts as a failed asset.
    pub fn url(&self, text: &str) -> Result<Url, Arc<str>> {
        Url::parse(text.trim()).map_err(|_| {
            let reason = Arc::<str>::from("it is not a complete URL");
            self.note(text, Some(reason.clone()));
            reason
        })
    }

    fn note(&self, url: &str, failure: Option<Arc<str>>) {
        if *self.is_closed.borrow() {
            return;
        }
        let mut outcomes = lock(&self.outcomes);
        let outcome = outcomes.entry(url.to_owned()).or_default();
        if let (None, Some(reason)) = (&outcome, failure) {
            tracing::warn!("cannot load {}: {}", printable(url), printable(&reason));
            *outcome = Some(reason);
        }
    }

    pub fn take_recovered(&self) -> Vec<Url> {
        Vec::new()
    }

    /// Assets finished, one way or the other, and assets asked for.
    pub fn progress(&self) -> (usize, usize) {
        (
            self.finished.load(Ordering::Acquire),
            self.begun.load(Ordering::Relaxed),
        )
    }

    pub fn stats(&self) -> AssetStats {
        let outcomes = lock(&self.outcomes);
        let failed = Vec::from_iter(
            outcomes
                .iter()
                .filter_map(|(url, reason)| Some((url.clone(), reason.clone()?))),
        );
        AssetStats {
            ready: outcomes.len() - failed.len(),
            failed,
            downloaded_bytes: self.fetcher.downloaded_bytes(),
        }
    }
}

fn file_key(url: &Url) -> String {
    format!("file {}", &url[..url::Position::AfterQuery])
}

/// Old worlds name a texture embedded in a model as `model.fbx/texture.png`.
fn inside_fbx(url: &Url) -> Option<(Url, String)> {
    let text = &url[..url::Position::AfterPath];
    let (model, name) = text.split_at(text.to_ascii_lowercase().find(".fbx/")? + ".fbx".len());
    Some((
        model.parse().ok()?,
        percent_decode_str(&name[1..])
            .decode_utf8_lossy()
            .into_owned(),
    ))
}

fn model_bytes(model: &Model) -> usize {
    const VERTEX_BYTES: usize = 48;
    let mut counted = HashSet::new();
    let mut bytes = 0;
    for part in &model.parts {
        if counted.insert(Arc::as_ptr(&part.mesh).addr()) {
            bytes += part.mesh.positions.len() * VERTEX_BYTES + size_of_val(&part.mesh.indices[..]);
        }
        for map in part
            .material
            .albedo_map
            .iter()
            .chain(&part.material.emissive_map)
        {
            if let TextureSource::Embedded(_, content) = &map.source
                && counted.insert(Arc::as_ptr(content).addr())
            {
                bytes += content.len();
            }
        }
    }
    bytes
}
