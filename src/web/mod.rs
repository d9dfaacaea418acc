//! Live web pages, drawn by an installed Chromium that has no window. docs/web.md says what a page may reach.

mod bridge;
mod devtools;
mod files;
mod frames;
mod input;
mod launch;
mod outbox;
mod page;
mod process;
mod program;
mod proxy;
mod screencast;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use serde_json::Value;
use tokio::{runtime::Handle, sync::mpsc};
use url::Url;
use uuid::Uuid;

use self::{files::PageFiles, frames::FrameFolder, launch::Launcher, outbox::Outbox};
pub use self::{
    frames::{FrameCounts, PageFrame},
    input::{PageInput, PageKey, PageModifiers},
    program::find_browser,
};
use crate::assets::{Assets, fetch::Connector};

/// How long a page or the browser may leave a question unanswered.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
pub struct BrowserSettings {
    /// Else the one that `PLANETFALL_BROWSER` names, or the first on the PATH.
    pub program: Option<PathBuf>,
    pub no_audio: bool,
    /// Where `file:` pages may lie, such as the folder of a world that was opened from disk.
    pub folders: Vec<PathBuf>,
    /// Never served, even inside `folders`.
    pub private_folders: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PageRequest {
    pub url: Url,
    /// In pixels.
    pub size: [u32; 2],
    /// Whether the frames are clear where the page paints no background.
    pub is_transparent: bool,
    /// Run in each document that the page shows, once it is parsed.
    pub script_url: Option<Url>,
    /// In place of the browser's own.
    pub user_agent: Option<String>,
}

pub enum PageCommand {
    Resize([u32; 2]),
    /// The least time between two frames.
    SetInterval(Duration),
    /// From 0 to 1.
    SetVolume(f32),
    Input(PageInput),
    /// For the page's `EventBridge.scriptEventReceived`.
    ScriptEvent(Value),
}

#[derive(Debug, PartialEq)]
pub enum PageEvent {
    Frame(PageFrame),
    /// From the page's `EventBridge.emitWebEvent`.
    WebEvent(Value),
    /// Whether a text field has the focus.
    TextFocus(bool),
    Navigated(Url),
    /// For the report: something that the page was refused or could not get. The page carries on.
    Warning(String),
    /// The page's last event. It is closed, and may be opened again.
    Failed(String),
}

/// The pages of one world. No method waits. The browser runs only while there are pages, and ends when this is dropped.
pub struct Browser {
    runtime: Handle,
    services: Arc<Services>,
    pages: BTreeMap<Uuid, OpenPage>,
}

/// What all pages share.
struct Services {
    launcher: Launcher,
    files: Arc<PageFiles>,
    frames: FrameFolder,
    connector: Connector,
    patience: Duration,
}

struct OpenPage {
    /// Dropping it closes the page.
    commands: mpsc::UnboundedSender<PageCommand>,
    outbox: Arc<Outbox>,
}

impl Browser {
    pub fn new(runtime: Handle, assets: Arc<Assets>, settings: BrowserSettings) -> Self {
        let connector = assets.fetcher().connector();
        Self::with_rules(runtime, assets, settings, connector, PATIENCE)
    }

    fn with_rules(
        runtime: Handle,
        assets: Arc<Assets>,
        settings: BrowserSettings,
        connector: Connector,
        patience: Duration,
    ) -> Self {
        let files = Arc::new(PageFiles::new(assets, &settings));
        let services = Services {
            launcher: Launcher::new(settings, files.clone()),
            files,
            frames: FrameFolder::default(),
            connector,
            patience,
        };
        Self {
            runtime,
            services: services.into(),
            pages: BTreeMap::new(),
        }
    }

    /// Starts the browser with no page, and gives its name and version.
    pub async fn version(&self) -> anyhow::Result<String> {
        let browser = self.services.launcher.browser().await?;
        let asking = browser
            .devtools
            .call("Browser.getVersion", serde_json::json!({}));
        let version = tokio::time::timeout(self.services.patience, asking).await??;
        Ok(devtools::text(&version["product"]).into())
    }

    /// Replaces any page that has this ID. A page starts at full volume, and at 30 frames a second at most.
    pub fn open(&mut self, id: Uuid, request: PageRequest) {
        let (commands, received) = mpsc::unbounded_channel();
        let outbox = Arc::<Outbox>::default();
        let services = self.services.clone();
        self.runtime
            .spawn(page::run(services, request, received, outbox.clone()));
        self.pages.insert(id, OpenPage { commands, outbox });
    }

    pub fn close(&mut self, id: Uuid) {
        self.pages.remove(&id);
    }

    pub fn has(&self, id: Uuid) -> bool {
        self.pages.contains_key(&id)
    }

    /// Does nothing if the page is not open.
    pub fn send(&self, id: Uuid, command: PageCommand) {
        if let Some(page) = self.pages.get(&id) {
            // A page that has just failed says so in its next event.
            let _ = page.commands.send(command);
        }
    }

    /// Of the frames that a page has made since the last call, only the newest is given.
    pub fn take_events(&mut self) -> Vec<(Uuid, PageEvent)> {
        let mut events = Vec::new();
        self.pages.retain(|&id, page| {
            let taken = page.outbox.take();
            let has_failed = matches!(taken.last(), Some(PageEvent::Failed(_)));
            events.extend(taken.into_iter().map(|event| (id, event)));
            !has_failed
        });
        events
    }

    /// Of all pages so far.
    pub fn frame_counts(&self) -> FrameCounts {
        self.services.frames.counts()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.services.launcher.close();
    }
}
