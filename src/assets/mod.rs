//! Fetching, caching and decoding. Entities appear here only as the IDs that material files name.

pub mod bundle;
pub mod cache;
pub mod convert;
pub mod crawl;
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

pub use self::{
    memory::SharedAsset,
    store::{AssetStats, Assets},
};
