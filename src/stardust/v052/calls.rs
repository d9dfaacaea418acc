//! Makes a call of the 0.52 libraries, whose failures come in several forms.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::FutureExt;
use gluon_ipc::SendError;
use stardust_xr_fusion::Error;

use crate::stardust::CallError;

const BUSY_PAUSE: Duration = Duration::from_millis(2);

/// The library panics when a reply can no longer come.
pub async fn call<T>(
    call: impl Future<Output = Result<T, impl Into<Error>>>,
) -> Result<T, CallError> {
    let outcome = AssertUnwindSafe(call)
        .catch_unwind()
        .await
        .map_err(|_| CallError::Gone)?;
    outcome.map_err(|error| classify(error.into()))
}

/// Waits while the compositor is busy, and asks once more if it seems to be gone.
///
/// The library looks for a reply and then for the end of its socket. If both come between those two looks, as on a
/// busy machine, the reply is lost and the compositor looks dead.
pub async fn insist<T, E: Into<Error>, F: Future<Output = Result<T, E>>>(
    make_call: impl Fn() -> F,
) -> Result<T, CallError> {
    let mut has_lost_a_reply = false;
    loop {
        match call(make_call()).await {
            Err(CallError::Busy) => tokio::time::sleep(BUSY_PAUSE).await,
            Err(CallError::Gone) if !has_lost_a_reply => has_lost_a_reply = true,
            outcome => return outcome,
        }
    }
}

pub fn classify(error: Error) -> CallError {
    match error {
        Error::GluonSend(SendError::Full) => CallError::Busy,
        Error::GluonSend(SendError::Closed) => CallError::Gone,
        other => CallError::Refused(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[tokio::test]
    async fn one_lost_reply_is_asked_for_again_and_two_mean_that_the_compositor_is_gone() {
        let after = async |failures: Vec<SendError>| {
            let failures = RefCell::new(failures);
            insist(|| async { failures.borrow_mut().pop().map_or(Ok(7), Err) }).await
        };
        assert_eq!(
            after(vec![SendError::Full, SendError::Closed, SendError::Full]).await,
            Ok(7)
        );
        assert_eq!(
            after(vec![SendError::Closed, SendError::Closed]).await,
            Err(CallError::Gone)
        );
    }
}
