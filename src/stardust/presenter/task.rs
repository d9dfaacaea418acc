//! Calls that go on between frames.

use futures_util::FutureExt;
use tokio::task::{JoinHandle, spawn_local};

use crate::{
    base::clock::{Micros, SECOND},
    stardust::CallError,
};

/// Is given up when it takes too long or is dropped, since a compositor may never answer.
pub struct Task<T> {
    handle: JoinHandle<Result<T, CallError>>,
    began: Micros,
    limit: Micros,
}

impl<T: 'static> Task<T> {
    pub fn start(
        now: Micros,
        limit: Micros,
        calls: impl Future<Output = Result<T, CallError>> + 'static,
    ) -> Self {
        Self {
            handle: spawn_local(calls),
            began: now,
            limit,
        }
    }

    /// Must not be asked again once it has given something.
    pub fn outcome(&mut self, now: Micros) -> Option<Result<T, CallError>> {
        // Unconstrained, or tokio would call a finished task unfinished when many are asked in one frame.
        match tokio::task::unconstrained(&mut self.handle).now_or_never() {
            Some(outcome) => Some(outcome.unwrap_or(Err(CallError::Gone))),
            None if now > self.began + self.limit => {
                Some(Err(CallError::Late(self.limit / SECOND)))
            }
            None => None,
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.handle.abort();
    }
}
