//! Wires the places together: a source feeds a world, which feeds a scene, which feeds a stage.

pub mod account;
pub mod asset_server;
pub mod body;
mod chat;
mod cockpit;
pub mod config;
mod journey;
pub mod output;
mod ownership;
mod presence;
mod replica;
pub mod report;
mod scripting;
mod sounds;
pub mod source;
pub mod stored;
pub mod terminal;
mod travel;
mod venue;
pub mod visit;
