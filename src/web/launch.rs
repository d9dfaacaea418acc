//! One browser for all pages, started when a page needs it and again after it has ended.

use std::{
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use serde_json::json;
use tokio::{io::AsyncReadExt, net::unix::pipe, time::timeout};

use super::{
    BrowserSettings,
    devtools::{BrowserEnded, DevToolsSession, WHOLE_BROWSER},
    files::PageFiles,
    process::BrowserProcess,
    program::{explain_failed_start, find_browser},
};
use crate::base::{lock, temporary::TemporaryFolder};

pub const START_TIMEOUT: Duration = Duration::from_secs(60);
const LAST_WORDS_TIMEOUT: Duration = Duration::from_secs(2);
const LAST_WORDS_BYTES: usize = 16 << 10;

pub struct Launcher {
    settings: BrowserSettings,
    files: Arc<PageFiles>,
    /// Held while a browser starts.
    turn: tokio::sync::Mutex<()>,
    running: Mutex<Weak<RunningBrowser>>,
    is_closed: AtomicBool,
}

/// Dropping it kills the browser.
pub struct RunningBrowser {
    pub devtools: DevToolsSession,
    folder: Mutex<Option<TemporaryFolder>>,
}

impl Launcher {
    pub fn new(settings: BrowserSettings, files: Arc<PageFiles>) -> Self {
        Self {
            settings,
            files,
            turn: tokio::sync::Mutex::default(),
            running: Mutex::default(),
            is_closed: AtomicBool::new(false),
        }
    }

    pub async fn browser(&self) -> Result<Arc<RunningBrowser>> {
        let _turn = self.turn.lock().await;
        let running = lock(&self.running).upgrade();
        match running.filter(|running| !running.devtools.has_ended()) {
            Some(running) => Ok(running),
            None => self.start().await,
        }
    }

    /// Kills the browser, and starts no other.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        if let Some(running) = lock(&self.running).upgrade() {
            running.kill();
        }
    }

    async fn start(&self) -> Result<Arc<RunningBrowser>> {
        ensure!(!self.is_closed.load(Ordering::SeqCst), BrowserEnded);
        let settings = self.settings.clone();
        let start = tokio::task::spawn_blocking(move || {
            let program = find_browser(settings.program.as_deref())?;
            anyhow::Ok((BrowserProcess::start(&program, settings.no_audio)?, program))
        });
        let (process, program) = start.await??;
        let last_words = tokio::spawn(last_words(process.errors));
        let running = Arc::new(RunningBrowser {
            devtools: DevToolsSession::connect(process.input, process.output),
            folder: Mutex::new(Some(process.folder)),
        });
        *lock(&self.running) = Arc::downgrade(&running);
        ensure!(!self.is_closed.load(Ordering::SeqCst), BrowserEnded);
        match timeout(START_TIMEOUT, self.prepare(&running.devtools)).await {
            Ok(Ok(())) => return Ok(running),
            Ok(Err(error)) if !error.is::<BrowserEnded>() => return Err(error),
            _ => running.kill(),
        }
        let output = timeout(LAST_WORDS_TIMEOUT, last_words).await;
        let output = output.ok().and_then(Result::ok).unwrap_or_default();
        bail!(explain_failed_start(&program, &output))
    }

    async fn prepare(&self, browser: &DevToolsSession) -> Result<()> {
        let mut events = browser.listen(WHOLE_BROWSER);
        let (session, files) = (browser.clone(), self.files.clone());
        tokio::spawn(async move {
            while let Some(event) = events.recv().await {
                if event.method == "Fetch.requestPaused" {
                    files.answer(&session, &event.params);
                }
            }
        });
        // Asked of the whole browser, this takes in frames and workers.
        let everything = json!({ "patterns": [{ "urlPattern": "*" }] });
        browser.call("Fetch.enable", everything).await?;
        // Each new window waits, so that a pop-up can be closed before it loads.
        let windows = json!({
            "autoAttach": true,
            "waitForDebuggerOnStart": true,
            "flatten": true,
            "filter": [{ "type": "page" }],
        });
        browser.call("Target.setAutoAttach", windows).await?;
        Ok(())
    }
}

impl RunningBrowser {
    pub fn kill(&self) {
        self.devtools.end();
        lock(&self.folder).take();
    }
}

impl Drop for RunningBrowser {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Reads to the end, since a browser would stop at a full pipe.
async fn last_words(mut errors: pipe::Receiver) -> String {
    let mut kept = Vec::new();
    while matches!(errors.read_buf(&mut kept).await, Ok(1..)) {
        kept.drain(..kept.len().saturating_sub(LAST_WORDS_BYTES));
    }
    String::from_utf8_lossy(&kept).into_owned()
}
