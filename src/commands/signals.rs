//! Ending in good order when a signal asks for it.

use std::{mem::MaybeUninit, ptr::null};

use anyhow::{Result, anyhow};
use futures_util::{FutureExt, future::select_all};
use tokio::signal::unix::{SignalKind, signal};

/// Nothing if such a signal came first.
pub async fn unless_interrupted(work: impl Future<Output = Result<()>>) -> Option<Result<()>> {
    // `nohup` and a shell's `&` have a program ignore these two.
    let unless_ignored = [SignalKind::hangup(), SignalKind::quit()]
        .into_iter()
        .filter(|kind| !is_ignored(*kind));
    let kinds = unless_ignored.chain([SignalKind::interrupt(), SignalKind::terminate()]);
    let Ok(mut signals) = Result::<Vec<_>, _>::from_iter(kinds.map(signal)) else {
        return Some(work.await);
    };
    // In a task of its own, so that the signals are not looked at on every frame.
    let signalled = tokio::spawn(async move {
        select_all(signals.iter_mut().map(|signal| signal.recv().boxed())).await;
    });
    tokio::select! {
        biased;
        _ = signalled => None,
        outcome = work => Some(outcome),
    }
}

/// For commands with a result to give, which an interruption spoils.
pub async fn to_the_end(work: impl Future<Output = Result<()>>) -> Result<()> {
    unless_interrupted(work)
        .await
        .unwrap_or_else(|| Err(anyhow!("interrupted before the result was ready")))
}

fn is_ignored(kind: SignalKind) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only writes the present one, and zeros are a valid action too.
    unsafe {
        libc::sigaction(kind.as_raw_value(), null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
