//! Wires the places together: a source feeds a world, which feeds a scene, which feeds a stage.

pub mod output;
pub mod report;
mod session;
pub mod source;
pub mod stored;
pub mod terminal;
mod travel;
pub mod visit;
