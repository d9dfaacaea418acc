//! Wires the places together: a source feeds a world, which feeds a scene, which feeds a stage.

pub mod account;
pub mod body;
mod chat;
pub mod chosen;
mod cockpit;
mod handling;
mod journey;
pub mod output;
mod presence;
pub mod report;
mod scripting;
mod session;
mod sounds;
pub mod source;
pub mod stored;
pub mod terminal;
mod travel;
mod venue;
pub mod visit;
