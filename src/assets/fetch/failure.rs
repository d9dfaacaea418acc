//! Why a file could not be had, and whether asking again later may help.

use std::{sync::Arc, time::Duration};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct FetchFailure {
    pub reason: Arc<str>,
    /// `None` if the failure is permanent. Else the wait that the server asked for, or zero.
    pub retry_after: Option<Duration>,
}

impl FetchFailure {
    pub fn transient(error: &anyhow::Error, retry_after: Option<Duration>) -> Self {
        Self {
            reason: format!("{error:#}").into(),
            retry_after: Some(retry_after.unwrap_or_default()),
        }
    }

    /// Permanent, unless a transient failure caused the error.
    pub fn of(error: &anyhow::Error) -> Self {
        Self {
            reason: format!("{error:#}").into(),
            retry_after: error
                .downcast_ref::<Self>()
                .and_then(|cause| cause.retry_after),
        }
    }

    pub fn is_transient(&self) -> bool {
        self.retry_after.is_some()
    }
}
