//! Turns an address into a stream of events, whether it names a domain or a file.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use tokio::{sync::mpsc, task::JoinHandle};
use url::Url;

use crate::{
    assets::{
        cache::Cache,
        fetch::{AssetServer, FetchOptions, Fetcher, Trust},
    },
    basics::{clock, text},
    cli::Options,
    entity::{Change, feed::Event},
    overte::{
        address::{Address, Place, parse_viewpoint},
        atp::library::AssetLibrary,
        driver::{self, AssetCall, Connection},
    },
    world::file::WorldFile,
};

/// When it is full, a domain's changes merge in SceneSync instead of piling up.
const QUEUE_LENGTH: usize = 16;
const ENTITIES_PER_EVENT: usize = 512;

pub struct Source {
    pub events: mpsc::Receiver<Event>,
    /// For this world's assets, with the trust that it has earned.
    pub fetcher: Fetcher,
    /// Ends, having said goodbye, once `events` is closed.
    pub task: JoinHandle<()>,
}

pub fn cache_dir(options: &Options) -> PathBuf {
    let default = || {
        dirs::cache_dir()
            .unwrap_or_else(std::env::temp_dir)
            .join("planetfall")
    };
    options.cache_dir.clone().unwrap_or_else(default)
}

pub fn open_cache(options: &Options) -> Result<Arc<Cache>> {
    Cache::open(&cache_dir(options), options.cache_size.as_u64())
}

fn fetcher(
    options: &Options,
    cache: &Arc<Cache>,
    trust: Trust,
    server: Option<AssetServer>,
) -> Fetcher {
    Fetcher::new(
        FetchOptions {
            offline: options.offline,
            maps: options.map.clone(),
        },
        cache.clone(),
        trust,
        server,
    )
}

pub async fn open(address: &Address, options: &Options, cache: &Arc<Cache>) -> Result<Source> {
    let (sender, events) = mpsc::channel(QUEUE_LENGTH);
    let (calls, asset_calls) = mpsc::unbounded_channel();
    let (trust, asset_host, task) = match &address.place {
        Place::Domain { host, port } => {
            let lookup = tokio::time::timeout(options.timeout, driver::resolve(host, *port));
            let domain = lookup
                .await
                .with_context(|| format!("cannot find the host \"{host}\"; check the network"))??;
            let connection =
                Connection::open(domain, address.path.clone(), options.timeout).await?;
            (
                Trust::of_address((*domain.ip()).into()),
                Some(host.clone()),
                tokio::spawn(connection.run(sender, asset_calls)),
            )
        }
        Place::WorldFile(url) => {
            let (mut world, trust) = read_world(url, options, cache).await?;
            let assets = std::mem::take(&mut world.assets);
            let asset_host =
                (!assets.is_empty()).then(|| url.host_str().unwrap_or_default().to_owned());
            tokio::spawn(answer_asset_calls(assets, asset_calls));
            (
                trust,
                asset_host,
                tokio::spawn(play(world, address.path.clone(), sender)),
            )
        }
    };
    Ok(Source {
        events,
        task,
        fetcher: fetcher(
            options,
            cache,
            trust,
            asset_host.map(|host| AssetServer { host, calls }),
        ),
    })
}

pub async fn read_world(
    url: &Url,
    options: &Options,
    cache: &Arc<Cache>,
) -> Result<(WorldFile, Trust)> {
    let path = url.to_file_path().ok().filter(|_| url.scheme() == "file");
    let name = path
        .as_ref()
        .map_or_else(|| url.to_string(), |path| path.display().to_string());
    let read = async {
        let (file, trust) = fetcher(options, cache, Trust::Disk, None)
            .get_world(url)
            .await?;
        let parse = move || {
            let mut world =
                WorldFile::parse(Arc::unwrap_or_clone(file.bytes), &file.url, clock::now())?;
            world.add_paths(&path.as_deref().and_then(paths_beside).unwrap_or_default()["Paths"]);
            anyhow::Ok((world, trust))
        };
        tokio::task::spawn_blocking(parse).await?
    };
    read.await
        .with_context(|| format!("cannot open the world {name}"))
}

/// A domain's own save holds no paths, so its keepers put them in a file beside it.
fn paths_beside(world: &Path) -> Option<serde_json::Value> {
    serde_json::from_str(
        &text::decode(&std::fs::read(world.with_file_name("paths.json")).ok()?).ok()?,
    )
    .ok()
}

async fn play(world: WorldFile, path: String, events: mpsc::Sender<Event>) {
    let named = |path: &str| {
        world
            .paths
            .get(&path.to_lowercase())
            .and_then(|viewpoint| parse_viewpoint(viewpoint))
    };
    let wanted = parse_viewpoint(&path).or_else(|| named(&path));
    let unknown = (wanted.is_none() && path != "/")
        .then(|| format!("the world has no path \"{path}\"; using its usual arrival point"));
    let spawn = wanted.or_else(|| named("/")).unwrap_or_default();

    let mut entities = world.entities.into_iter().map(Change::Add);
    let batches = std::iter::from_fn(|| {
        Some(Vec::from_iter(entities.by_ref().take(ENTITIES_PER_EVENT)))
            .filter(|batch| !batch.is_empty())
    });
    let all = (world
        .warnings
        .into_iter()
        .chain(unknown)
        .map(Event::Warning))
    .chain(world.unreadable.into_iter().map(Event::Unreadable))
    .chain([Event::Spawn(spawn), Event::Loading])
    .chain(batches.map(Event::Changes))
    .chain([Event::Loaded { confirmed: true }]);
    for event in all {
        if events.send(event).await.is_err() {
            return;
        }
    }
    events.closed().await;
}

async fn answer_asset_calls(
    files: Vec<(String, Vec<u8>)>,
    mut calls: mpsc::UnboundedReceiver<AssetCall>,
) {
    let Ok(library) = tokio::task::spawn_blocking(|| AssetLibrary::new(files)).await else {
        return;
    };
    while let Some((request, caller)) = calls.recv().await {
        // The caller may have given up.
        let _ = caller.send(library.answer(&request));
    }
}
