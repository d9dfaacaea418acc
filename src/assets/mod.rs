//! Fetching, caching and decoding. Entities appear here only as the IDs that material files name.

pub mod cache;
pub mod fetch;
pub mod figure;
pub mod formats;
mod memory;
pub mod model;
pub mod panorama;
pub mod skeleton;
pub mod sound;
mod store;
pub mod texture;

pub use self::{
    memory::{Lookup, Ticket},
    store::{Assets, Tally},
};
