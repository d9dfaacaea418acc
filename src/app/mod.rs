//! Wires the layers together: a source feeds a world, which feeds a scene, which feeds a compositor.

pub mod account;
pub mod active_world;
pub mod asset_server;
pub mod batch;
pub mod body;
mod catch_up;
mod chat;
pub mod config;
pub mod inspection;
pub mod live;
mod location;
mod lone_model;
mod navigator;
pub mod output;
mod physics;
mod place_choices;
mod portals;
mod presence;
pub mod replica;
pub mod report;
mod scripting;
pub mod sink;
mod sounds;
pub mod source;
pub mod stored;
pub mod terminal;
mod travel;
