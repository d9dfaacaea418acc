//! Writes a stored file off the frame, one state after the other.

use std::sync::{Arc, Mutex};

use anyhow::{Error, Result};
use futures_util::future::join_all;
use tokio::task::JoinHandle;

use crate::base::lock;

#[derive(Default)]
pub struct Saver {
    last: Option<JoinHandle<()>>,
    failure: Arc<Mutex<Option<Error>>>,
}

impl Saver {
    /// A failure costs a warning that names `what`.
    pub fn save(
        &mut self,
        what: &'static str,
        write: impl FnOnce() -> Result<()> + Send + 'static,
    ) {
        let earlier = self.last.take();
        let failure = self.failure.clone();
        self.last = Some(tokio::spawn(async move {
            // So that an older state cannot be written last.
            join_all(earlier).await;
            if let Ok(Err(error)) = tokio::task::spawn_blocking(write).await {
                tracing::warn!("cannot save {what}: {error:#}");
                *lock(&failure) = Some(error.context(format!("Cannot save {what}")));
            }
        }));
    }

    pub fn take_failure(&self) -> Option<Error> {
        lock(&self.failure).take()
    }

    pub async fn finish(&mut self) {
        join_all(self.last.take()).await;
    }
}
