//! The panel's errands that are done off the frame: the account, the cache, the clipboard and the browser.

use std::{
    process::{Command, Stdio},
    rc::Rc,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use tokio::task::JoinSet;
use url::Url;

use crate::{
    app::{account, config::Config},
    assets::cache,
    base::lock,
};

const RENEWAL_CHECK_INTERVAL: Duration = Duration::from_secs(3600);

pub struct PanelTasks {
    config: Rc<Config>,
    tasks: JoinSet<Result<TaskResult>>,
    account: Option<String>,
    /// What has been copied is there only while this is.
    clipboard: Arc<Mutex<Option<arboard::Clipboard>>>,
}

pub enum TaskResult {
    Notice(String),
    Pasted(String),
}

/// A session may last longer than a token.
async fn keep_logged_in(config: Config) -> Result<TaskResult> {
    loop {
        account::renewed(&config).await;
        tokio::time::sleep(RENEWAL_CHECK_INTERVAL).await;
    }
}

fn open_clipboard() -> Result<arboard::Clipboard> {
    arboard::Clipboard::new()
        .ok()
        .context("No clipboard can be reached from here")
}

impl PanelTasks {
    pub fn new(config: Rc<Config>) -> Self {
        let mut tasks = JoinSet::new();
        tasks.spawn(keep_logged_in(Config::clone(&config)));
        Self {
            tasks,
            clipboard: Default::default(),
            account: config.account().map(|account| account.username),
            config,
        }
    }

    /// The name that the user is logged in with.
    pub fn account(&self) -> Option<String> {
        self.account.clone()
    }

    pub fn clear_cache(&mut self) {
        let folder = self.config.cache_dir.clone();
        self.tasks.spawn_blocking(move || {
            let freed = ByteSize(cache::clear(&folder, None, None)?.bytes);
            Ok(TaskResult::Notice(format!(
                "Freed {}",
                freed.display().si()
            )))
        });
    }

    pub fn log_in(&mut self, name: String, password: String) -> Result<()> {
        let logging_in = account::log_in(account::directory(&self.config)?, name, password);
        self.tasks
            .spawn(async { logging_in.await.map(TaskResult::Notice) });
        Ok(())
    }

    pub fn log_out(&mut self) {
        let logging_out = account::log_out(self.config.offline);
        self.tasks
            .spawn(async { Ok(TaskResult::Notice(logging_out.await?.into())) });
    }

    /// Stardust has no clipboard, so this is the desktop's.
    pub fn paste(&mut self) {
        self.tasks.spawn_blocking(|| {
            let mut clipboard = open_clipboard()?;
            Ok(TaskResult::Pasted(
                clipboard
                    .get_text()
                    .ok()
                    .context("The clipboard holds no text")?,
            ))
        });
    }

    pub fn copy(&mut self, text: String) {
        let kept = self.clipboard.clone();
        self.tasks.spawn_blocking(move || {
            let clipboard = open_clipboard()?;
            lock(&kept)
                .insert(clipboard)
                .set_text(text)
                .context("Cannot copy")?;
            Ok(TaskResult::Notice("Copied".into()))
        });
    }

    /// In the desktop's browser.
    pub fn open(&mut self, url: Url) {
        self.tasks.spawn_blocking(move || {
            let mut opener = Command::new("xdg-open");
            opener
                .arg(url.as_str())
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            let mut opener = opener
                .spawn()
                .context("Cannot open a browser; install xdg-utils")?;
            // It may run for as long as the browser does.
            std::thread::spawn(move || opener.wait());
            Ok(TaskResult::Notice("Sent to your browser".into()))
        });
    }

    pub fn next_finished(&mut self) -> Option<Result<TaskResult>> {
        let result = self
            .tasks
            .try_join_next()?
            .map_err(anyhow::Error::from)
            .flatten();
        self.account = self.config.account().map(|account| account.username);
        Some(result)
    }
}
