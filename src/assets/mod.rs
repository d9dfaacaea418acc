//! Fetching, caching and decoding. Entities appear here only as the IDs that material files name.

pub mod cache;
pub mod convert;
pub mod derived;
pub mod fetch;
pub mod file;
pub mod formats;
pub mod maps;
mod memory;
mod model_source;
mod outcomes;
pub mod panorama;
mod retry;
mod shrink;
pub mod sound;
mod store;
pub mod texture;

pub use self::store::{AssetStats, Assets};
