//! Small things that every other place may use. Nothing here imports the rest of the crate.

pub mod clock;
pub mod color;
pub mod compression;
pub mod file;
pub mod file_stamp;
pub mod fingerprint;
pub mod json_text;
pub mod load;
pub mod playout;
pub mod pose;
pub mod preferences;
pub mod temporary;
pub mod text;
pub mod typed_url;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in one decoder or bake is caught, and must not spoil a lock for all the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
