//! Asking for something that loads in the background, without waiting for it.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

pub enum Lookup<T> {
    Ready(Arc<T>),
    Pending(LoadHandle),
    Failed(Arc<str>),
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
