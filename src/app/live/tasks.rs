//! The panel's errands that are done off the frame: the account, the cache and the clipboard.

use std::{rc::Rc, time::Duration};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use tokio::task::JoinSet;

use crate::{
    app::{account, config::Config},
    assets::cache,
};

const RENEWAL_CHECK_INTERVAL: Duration = Duration::from_secs(3600);

pub struct PanelTasks {
    config: Rc<Config>,
    tasks: JoinSet<Result<TaskResult>>,
    account: Option<String>,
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

impl PanelTasks {
    pub fn new(config: Rc<Config>) -> Self {
        let mut tasks = JoinSet::new();
        tasks.spawn(keep_logged_in(Config::clone(&config)));
        Self {
            tasks,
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
            let mut clipboard = arboard::Clipboard::new()
                .ok()
                .context("No clipboard can be reached from here")?;
            Ok(TaskResult::Pasted(
                clipboard
                    .get_text()
                    .ok()
                    .context("The clipboard holds no text")?,
            ))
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
