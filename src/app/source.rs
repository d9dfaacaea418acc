//! Turns an address into a stream of events, whether it names a domain or a file.

use std::{
    net::SocketAddrV4,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, bail};
use tokio::{sync::mpsc, task::JoinHandle};
use tracing::{Instrument, Span};
use url::Url;

use super::{
    account,
    asset_server::AssetChannel,
    config::Config,
    followed_file::{FileLink, Saving},
    lone_model,
    replica::Replica,
};
use crate::{
    assets::{
        cache::Cache,
        fetch::{AssetServer, FetchOptions, Fetcher, Rejection, Trust},
    },
    audio::Mix,
    base::{
        clock,
        text::{self, printable},
    },
    directory::account::Account,
    entity::{
        Change,
        feed::{DomainCommand, Event, named_path},
    },
    overte::{
        address::{Address, DEFAULT_PORT, Place, Route, parse_viewpoint},
        atp::library::AssetLibrary,
        domain::packets::NodeType,
        driver::{AssetCall, AudioSink, Channels, Connection, Plan, UnknownHost},
    },
    world::file::{WorldDocument, WorldFile, is_model},
};

/// When the queue of events is full, a domain's changes merge in SceneSync instead of piling up.
const QUEUE_LENGTH: usize = 16;
const ENTITIES_PER_EVENT: usize = 512;
const COMMANDS_WAITING: usize = 4096;

/// What is wanted of a domain besides its entities and assets.
#[derive(Default)]
pub struct WantedServers {
    pub servers: Vec<NodeType>,
    pub audio_sink: Option<AudioSink>,
}

pub struct Source {
    pub events: mpsc::Receiver<Event>,
    /// A world file takes no commands.
    pub commands: Option<mpsc::Sender<DomainCommand>>,
    /// For this world's assets, with the trust that it has earned.
    pub fetcher: Fetcher,
    /// Ends, having said goodbye, once `events` is closed.
    pub task: JoinHandle<()>,
    pub file: Option<FileLink>,
}

impl Source {
    pub fn into_replica(self) -> (Replica, Fetcher) {
        let mut replica = Replica::new(self.events, self.commands, self.task);
        replica.follow(self.file);
        (replica, self.fetcher)
    }
}

pub fn fetcher(
    config: &Config,
    cache: &Arc<Cache>,
    trust: Trust,
    server: Option<Box<dyn AssetServer>>,
) -> Fetcher {
    Fetcher::new(
        FetchOptions {
            offline: config.offline,
            maps: config.map.clone(),
        },
        cache.clone(),
        trust,
        server,
    )
}

impl WantedServers {
    /// For a visit that shows people and runs scripts, with sound if there is a mix.
    pub fn for_showing(config: &Config, mix: Option<&Arc<Mutex<Mix>>>) -> Self {
        let mut servers = vec![NodeType::AVATAR_MIXER, NodeType::MESSAGES_MIXER];
        if !config.no_scripts {
            servers.push(NodeType::SCRIPT_SERVER);
        }
        if mix.is_some() {
            servers.push(NodeType::AUDIO_MIXER);
        }
        Self {
            servers,
            audio_sink: mix.map(Mix::audio_sink),
        }
    }
}

/// A place that has been found, and has not been joined yet.
pub struct Found {
    pub trust: Trust,
    /// The name that its `atp:` assets are cached under, if it has any.
    asset_host: Option<String>,
    content: FoundContent,
}

enum FoundContent {
    Domain(Box<Connection>, Option<AudioSink>, Span),
    /// With the path to arrive at.
    File(Box<WorldFile>, String, Option<FileLink>),
}

/// `origin` is the trust of whoever gave the address. The user's own is `Trust::Disk`.
pub async fn find(
    address: &Address,
    origin: Trust,
    config: &Config,
    cache: &Arc<Cache>,
    wanted: WantedServers,
) -> Result<Found> {
    Ok(match &address.place {
        Place::Domain { .. } | Place::Listed(_) => {
            let span = tracing::info_span!("domain", address = printable(&address.to_string()));
            let connection = connect(address, origin, config, 0, wanted.servers)
                .instrument(span.clone())
                .await?;
            Found {
                trust: Trust::of_address((*connection.domain.ip()).into()),
                asset_host: Some(address.name().to_owned()),
                content: FoundContent::Domain(connection.into(), wanted.audio_sink, span),
            }
        }
        Place::WorldFile(url) => {
            let building = &config.building;
            let (document, trust, file) = match local_path(url) {
                Some(_) if building.follows_files && origin == Trust::Disk && !is_model(url) => {
                    let saving = if building.edits(address) {
                        Saving::On
                    } else {
                        Saving::Off
                    };
                    let (file, document) = FileLink::open(url, saving).await?;
                    (document, origin, Some(file))
                }
                _ => {
                    let (document, trust) = read_world(url, origin, config, cache).await?;
                    (document, trust, None)
                }
            };
            let mut world = document.world;
            if is_model(url) {
                lone_model::bring_into_view(&mut world, url, fetcher(config, cache, trust, None))
                    .await;
            }
            Found {
                trust,
                asset_host: (!world.assets.is_empty())
                    .then(|| url.host_str().unwrap_or_default().to_owned()),
                content: FoundContent::File(world.into(), address.path.clone(), file),
            }
        }
    })
}

/// Finds a place and joins it.
pub async fn open(
    address: &Address,
    origin: Trust,
    config: &Config,
    cache: &Arc<Cache>,
    wanted: WantedServers,
) -> Result<Source> {
    Ok(find(address, origin, config, cache, wanted)
        .await?
        .join(config, cache))
}

impl Found {
    /// A domain's socket, and the path to arrive at. Several names may lead to one domain.
    pub fn domain(&self) -> Option<(SocketAddrV4, &str)> {
        match &self.content {
            FoundContent::Domain(connection, ..) => Some((connection.domain, connection.path())),
            FoundContent::File(..) => None,
        }
    }

    pub fn join(self, config: &Config, cache: &Arc<Cache>) -> Source {
        let (sender, events) = mpsc::channel(QUEUE_LENGTH);
        let (calls, asset_calls) = mpsc::unbounded_channel();
        let (commands, task, file) = match self.content {
            FoundContent::Domain(connection, audio_sink, span) => {
                let (commands, command_queue) = mpsc::channel(COMMANDS_WAITING);
                let channels = Channels {
                    events: sender,
                    calls: asset_calls,
                    commands: command_queue,
                    audio_sink,
                };
                (
                    Some(commands),
                    tokio::spawn(connection.run(channels).instrument(span)),
                    None,
                )
            }
            FoundContent::File(mut world, path, file) => {
                tokio::spawn(answer_asset_calls(
                    std::mem::take(&mut world.assets),
                    asset_calls,
                ));
                (None, tokio::spawn(play(*world, path, sender)), file)
            }
        };
        let server = self
            .asset_host
            .map(|host| Box::new(AssetChannel { host, calls }) as _);
        Source {
            events,
            commands,
            task,
            file,
            fetcher: fetcher(config, cache, self.trust, server),
        }
    }
}

pub async fn connect(
    address: &Address,
    origin: Trust,
    config: &Config,
    packets_to_record: usize,
    interests: Vec<NodeType>,
) -> Result<Connection> {
    let account = account::renewed(config).await;
    let look_up = async |name: &str| {
        let token = account
            .as_ref()
            .map(|account| account.access_token.as_str());
        config.directory()?.locate(name, token).await
    };
    let open = async |(route, listed_path): (Route, Option<String>)| {
        let plan = Plan {
            path: match listed_path {
                Some(path) if address.path == "/" => path,
                _ => address.path.clone(),
            },
            timeout: config.timeout,
            credentials: account.as_ref().map(Account::credentials),
            stun_server: &config.stun_server,
            may_reach: match origin {
                Trust::Public => is_public,
                _ => |_| true,
            },
            is_public,
            packets_to_record,
            interests: interests.clone(),
        };
        Connection::open(&route, plan).await
    };
    match &address.place {
        Place::Domain { host, port } => {
            let route = Route::Direct {
                host: host.clone(),
                port: *port,
            };
            match open((route, None)).await {
                // A place's name may have a dot too.
                Err(error) if error.is::<UnknownHost>() && *port == DEFAULT_PORT => {
                    open(look_up(host).await.or(Err(error))?).await
                }
                connection => connection,
            }
        }
        Place::Listed(name) => match look_up(name).await {
            Err(_) if origin == Trust::Disk && Path::new(name).is_dir() => bail!(
                "\"{name}{}\" is no world file, nor a folder with one. Nor could a place of that name be found",
                address.path.trim_end_matches('/')
            ),
            found => open(found?).await,
        },
        Place::WorldFile(_) => bail!("a world file is not a domain"),
    }
}

fn is_public(peer: SocketAddrV4) -> bool {
    Trust::of_address((*peer.ip()).into()) == Trust::Public
}

pub async fn read_world(
    url: &Url,
    origin: Trust,
    config: &Config,
    cache: &Arc<Cache>,
) -> Result<(WorldDocument, Trust)> {
    let read = async {
        let fetcher = fetcher(config, cache, origin, None);
        let (file, trust) = fetcher.get_latest(url).await?;
        let fetched = local_path(url).is_none().then(|| file.clone());
        let parse = move || {
            anyhow::Ok((
                parse_document(Arc::unwrap_or_clone(file.bytes), &file.url)?,
                trust,
            ))
        };
        let world = tokio::task::spawn_blocking(parse).await?;
        if let (Err(_), Some(file)) = (&world, fetched) {
            // The earlier copy is kept for `--offline`. Now the user is better served by the error.
            fetcher.reject(&file, Rejection::Restore).await;
        }
        world
    };
    read.await
        .with_context(|| format!("cannot open the world {}", describe_world(url)))
}

pub fn describe_world(url: &Url) -> String {
    local_path(url).map_or_else(|| url.to_string(), |path| path.display().to_string())
}

/// Blocks.
pub fn parse_document(bytes: Vec<u8>, url: &Url) -> Result<WorldDocument> {
    let mut document = WorldDocument::parse(bytes, url, clock::now())?;
    let beside = local_path(url).as_deref().and_then(paths_beside);
    document
        .world
        .add_paths(&beside.unwrap_or_default()["Paths"]);
    Ok(document)
}

/// The `url` crate would give a path for some other schemes too.
pub fn local_path(url: &Url) -> Option<PathBuf> {
    if url.scheme() == "file" {
        url.to_file_path().ok()
    } else {
        None
    }
}

/// A domain's own save holds no paths, so its keepers put them in a file beside it.
pub fn paths_beside(world: &Path) -> Option<serde_json::Value> {
    serde_json::from_str(
        &text::decode(&std::fs::read(world.with_file_name("paths.json")).ok()?).ok()?,
    )
    .ok()
}

async fn play(world: WorldFile, path: String, events: mpsc::Sender<Event>) {
    let paths = world.paths;
    let named = |path: &str| parse_viewpoint(named_path(&paths, path)?.1);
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
    .chain([Event::Paths(paths), Event::Spawn(spawn), Event::Loading])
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
