//! The user's own scripts. Their thread goes from world to world.

use std::sync::Arc;

use anyhow::Result;
use url::Url;

use super::thread::ScriptThread;
use crate::{
    app::{
        config::Config,
        source::fetcher,
        stored::{Saver, StateFile, UserScriptSettings},
    },
    assets::{Assets, cache::Cache, fetch::Trust},
    base::clock::{Micros, SECOND},
    scripts::{Foreign, ScriptEvent, ScriptKind, ScriptSettings, Scripts, Setup, UserAssets},
    world::World,
};

const SAVE_DELAY: Micros = 2 * SECOND;

pub struct UserScripts {
    assets: UserAssets,
    /// Each with the assets of whoever has named it.
    unstarted: Vec<(Url, Arc<Assets>)>,
    pub(super) thread: Option<ScriptThread>,
    /// The thread has yet to be told of the world that holds these scripts now.
    is_travelling: bool,
    /// With when they are to be saved.
    unsaved: Option<(ScriptSettings, Micros)>,
    saver: Saver,
}

impl UserScripts {
    pub fn new(urls: Vec<Url>, config: &Config, cache: &Arc<Cache>) -> Self {
        let assets = |trust| Assets::new(fetcher(config, cache, trust, None), cache.clone());
        let disk = assets(Trust::Disk);
        Self {
            unstarted: urls.into_iter().map(|url| (url, disk.clone())).collect(),
            assets: UserAssets {
                disk,
                private_network: assets(Trust::PrivateNetwork),
                public: assets(Trust::Public),
            },
            thread: None,
            is_travelling: false,
            unsaved: None,
            saver: Saver::default(),
        }
    }

    /// For one that a world has offered.
    pub fn start(&mut self, url: Url, world: Arc<Assets>) {
        self.unstarted.push((url, world));
    }

    pub(super) fn leave_world(&mut self) {
        self.is_travelling = true;
    }

    /// Nothing between two worlds.
    pub(super) fn thread_here(&mut self) -> Option<&mut ScriptThread> {
        self.thread.as_mut().filter(|_| !self.is_travelling)
    }

    pub(super) fn is_waiting_for_world(&self) -> bool {
        !self.unstarted.is_empty() || self.is_travelling && self.thread.is_some()
    }

    /// For a world that has loaded. `setup` is that of its own scripts.
    pub(super) fn enter(
        &mut self,
        setup: &Setup,
        foreign: &Foreign,
        world: &World,
        now: Micros,
    ) -> Result<()> {
        let setup = |settings| Setup {
            kind: ScriptKind::Interface,
            settings,
            ..setup.clone()
        };
        let has_travelled = std::mem::take(&mut self.is_travelling);
        let thread = match &mut self.thread {
            Some(thread) => {
                if has_travelled {
                    thread.arrive(
                        setup(ScriptSettings::default()),
                        foreign.clone(),
                        world,
                        now,
                    );
                }
                thread
            }
            None => {
                let stored = UserScriptSettings::read_or_warn().unwrap_or_default();
                let scripts = Scripts::start(setup(stored.settings), foreign.clone())?;
                self.thread.insert(ScriptThread::new(scripts, world, now))
            }
        };
        for (url, through) in self.unstarted.drain(..) {
            thread.tell(ScriptEvent::Start(url, self.assets.clone(), through));
        }
        Ok(())
    }

    pub(super) fn set_settings(&mut self, settings: ScriptSettings, now: Micros) {
        let due = self.unsaved.take().map_or(now + SAVE_DELAY, |(_, due)| due);
        self.unsaved = Some((settings, due));
    }

    pub(super) fn save_if_due(&mut self, now: Micros) {
        if let Some((settings, _)) = self.unsaved.take_if(|(_, due)| now >= *due) {
            self.saver.save("your scripts' settings", || {
                UserScriptSettings::update(|stored| stored.settings = settings).map(drop)
            });
        }
    }

    pub async fn finish_saving(&mut self) {
        self.save_if_due(Micros::MAX);
        self.saver.finish().await;
    }
}
