//! The panel's work that is done off the frame: lists of places, the account and the cache.

use std::{rc::Rc, time::Duration};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use tokio::task::JoinSet;

use crate::{
    app::{
        account,
        config::Config,
        stored::{LastAddress, Places, StateFile},
    },
    assets::cache,
    directory::places::Listing,
    overte::address::{Address, Place},
    stardust::panel::{Destination, PanelState},
};

const RECENT_PLACES: usize = 12;
const RENEWAL_CHECK_INTERVAL: Duration = Duration::from_secs(3600);

pub struct PanelTasks {
    config: Rc<Config>,
    tasks: JoinSet<Result<Done>>,
    saved: Places,
    busy_places: Vec<Destination>,
    account: Option<String>,
}

enum Done {
    Listed(Vec<Listing>),
    Saved(Places),
    /// Each of these has what to tell the user.
    Cleared(String),
    LoggedInOrOut(String),
}

fn destination(address: &str) -> Destination {
    let title = Address::parse_stored(address).map(|address| {
        match (&address.place, address.path.trim_end_matches('/')) {
            (Place::Domain { host, port }, path) => format!("{host}:{port}{path}"),
            (Place::Listed(name), path) => format!("{name}{path}"),
            (Place::WorldFile(_), _) => address.name().into(),
        }
    });
    Destination {
        title: title.unwrap_or_else(|_| address.into()),
        address: address.into(),
    }
}

/// A session may last longer than a token.
async fn keep_logged_in(config: Config) -> Result<Done> {
    loop {
        account::renewed(&config).await;
        tokio::time::sleep(RENEWAL_CHECK_INTERVAL).await;
    }
}

impl PanelTasks {
    pub fn new(config: Rc<Config>) -> Self {
        let mut tasks = JoinSet::new();
        tasks.spawn(keep_logged_in(Config::clone(&config)));
        Self {
            tasks,
            saved: Places::read_or_warn().unwrap_or_default(),
            busy_places: Vec::new(),
            account: config.account().map(|account| account.username),
            config,
        }
    }

    pub fn note_visit(&mut self, address: String) {
        self.tasks.spawn_blocking(move || {
            let last = LastAddress {
                address: address.clone(),
            };
            let note = |places: &mut Places| {
                places.recent.retain(|recent| *recent != address);
                places.recent.insert(0, address);
                places.recent.truncate(RECENT_PLACES);
            };
            last.write()
                .and(Places::update(note))
                .map(Done::Saved)
                .context("cannot remember this address")
        });
    }

    pub fn switch_bookmark(&mut self, address: String) {
        let switch = |places: &mut Places| match places
            .bookmarks
            .iter()
            .position(|bookmark| *bookmark == address)
        {
            Some(index) => _ = places.bookmarks.remove(index),
            None => places.bookmarks.insert(0, address),
        };
        self.tasks.spawn_blocking(move || {
            Places::update(switch)
                .map(Done::Saved)
                .context("cannot save the bookmark")
        });
    }

    pub fn list_places(&mut self) -> Result<()> {
        if !self.config.offline {
            let directory = self.config.directory()?;
            self.tasks.spawn(async move {
                directory
                    .places(None)
                    .await
                    .map(|places| Done::Listed(places.open))
                    .context("cannot list the busy places")
            });
        }
        Ok(())
    }

    pub fn clear_cache(&mut self) {
        let folder = self.config.cache_dir.clone();
        self.tasks.spawn_blocking(move || {
            let freed = ByteSize(cache::clear(&folder, None, None)?.bytes);
            Ok(Done::Cleared(format!("Freed {}", freed.display().si())))
        });
    }

    pub fn log_in(&mut self, name: String, password: String) -> Result<()> {
        let logging_in = account::log_in(account::directory(&self.config)?, name, password);
        self.tasks
            .spawn(async { logging_in.await.map(Done::LoggedInOrOut) });
        Ok(())
    }

    pub fn log_out(&mut self) {
        let logging_out = account::log_out(self.config.offline);
        self.tasks
            .spawn(async { Ok(Done::LoggedInOrOut(logging_out.await?.into())) });
    }

    /// Takes the result of a task that has ended. Gives its error, or what to tell the user if anything.
    pub fn next_finished(&mut self) -> Option<Result<Option<String>>> {
        let done = self
            .tasks
            .try_join_next()?
            .map_err(anyhow::Error::from)
            .flatten();
        Some(done.map(|done| self.take(done)))
    }

    fn take(&mut self, done: Done) -> Option<String> {
        match done {
            Done::Listed(places) => {
                let destination = |Listing { name, people, .. }| Destination {
                    title: format!("{name} ({people})"),
                    address: Address {
                        place: Place::Listed(name),
                        path: "/".into(),
                    }
                    .to_string(),
                };
                self.busy_places = places.into_iter().map(destination).collect();
            }
            Done::Saved(places) => self.saved = places,
            Done::Cleared(notice) => return Some(notice),
            Done::LoggedInOrOut(notice) => {
                self.account = self.config.account().map(|account| account.username);
                return Some(notice);
            }
        }
        None
    }

    /// The tasks' part of what the panel shows.
    pub fn panel_state(&self, here: Option<&Address>) -> PanelState {
        let destinations = |addresses: &[String]| {
            addresses
                .iter()
                .map(|address| destination(address))
                .collect()
        };
        PanelState {
            busy_places: self.busy_places.clone(),
            bookmarks: destinations(&self.saved.bookmarks),
            recent: destinations(&self.saved.recent),
            is_bookmarked: here
                .is_some_and(|here| self.saved.bookmarks.contains(&here.to_string())),
            account: self.account.clone(),
            ..PanelState::default()
        }
    }
}
