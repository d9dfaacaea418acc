//! The work done off the frame thread: entities to appearances, appearances to light, and all of it to
//! one file. Nothing in here sees the world.

pub mod appearance;
pub mod baker;
pub mod detail;
pub mod filter;
pub mod finish;
pub mod input;
pub mod light;
pub mod merge;
pub mod mouth;
pub mod node_file;
pub mod skin;
