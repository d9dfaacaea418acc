//! The scene's bookkeeping, on the frame thread. Each component reads the world and is given the time.

pub mod animator;
pub mod avatars;
pub mod budget;
mod chunks;
pub mod detail;
pub mod instances;
pub mod lighting;
pub mod movers;
pub mod occluders;
mod partition;
pub mod placer;
pub mod queue;
pub mod sky;
pub mod workers;
