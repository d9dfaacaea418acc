//! Small things that every other place may use. Nothing here imports the rest of the crate.

pub mod clock;
pub mod color;
pub mod compression;
pub mod pose;
pub mod text;
