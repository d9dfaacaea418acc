//! When to ask again for files whose failure may pass.

use std::time::Duration;

use futures_util::future::BoxFuture;

const FIRST_DELAY: Duration = Duration::from_secs(10);
const LONGEST_DELAY: Duration = Duration::from_secs(5 * 60);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60 * 60);

/// Waits for a time. Tests put a made-up clock here.
pub type RetryTimer = Box<dyn Fn(Duration) -> BoxFuture<'static, ()> + Send + Sync>;

pub fn real_timer() -> RetryTimer {
    Box::new(|delay| Box::pin(tokio::time::sleep(delay)))
}

/// Has no jitter, so that assets which lack the same file share one request for it.
pub struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(FIRST_DELAY)
    }
}

impl Backoff {
    /// `retry_after` is the wait that the server asked for.
    pub fn next_delay(&mut self, retry_after: Duration) -> Duration {
        let delay = self.0;
        self.0 = LONGEST_DELAY.min(delay * 2);
        delay.max(retry_after.min(LONGEST_RETRY_AFTER))
    }
}
