//! Writes a stored file off the frame, one state after the other.

use anyhow::Result;
use futures_util::future::join_all;
use tokio::task::JoinHandle;

#[derive(Default)]
pub struct Saver(Option<JoinHandle<()>>);

impl Saver {
    /// A failure costs a warning that names `what`.
    pub fn save(
        &mut self,
        what: &'static str,
        write: impl FnOnce() -> Result<()> + Send + 'static,
    ) {
        let earlier = self.0.take();
        self.0 = Some(tokio::spawn(async move {
            // So that an older state cannot be written last.
            join_all(earlier).await;
            if let Ok(Err(error)) = tokio::task::spawn_blocking(write).await {
                tracing::warn!("cannot save {what}: {error:#}");
            }
        }));
    }

    pub async fn finish(&mut self) {
        join_all(self.0.take()).await;
    }
}
