//! Asking for something that loads in the background, without waiting for it.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use anyhow::Result;

pub enum Lookup<T> {
    Ready(Arc<T>),
    Pending(LoadHandle),
    Failed(Arc<str>),
}

impl<T> Lookup<T> {
    /// The error is for one that is still loading. One that has failed is `None`.
    pub fn finished(self) -> Result<Option<Arc<T>>, LoadHandle> {
        match self {
            Self::Ready(asset) => Ok(Some(asset)),
            Self::Pending(load) => Err(load),
            Self::Failed(_) => Ok(None),
        }
    }
}

/// Tells when asking again will give an answer.
#[derive(Clone, Debug, Default)]
pub struct LoadHandle(Arc<AtomicBool>);

impl LoadHandle {
    pub fn finish(&self) {
        self.0.store(true, Ordering::Release);
    }

    pub fn is_done(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}
