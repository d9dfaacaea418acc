//! The scene's bookkeeping, on the frame thread. Each component reads the world and is given the time.

pub mod animator;
pub mod avatars;
pub mod budget;
pub mod chunks;
pub mod detail;
pub mod faces;
pub mod filters;
pub mod instances;
pub mod last_bake;
pub mod later_maps;
pub mod lighting;
pub mod movers;
pub mod occluders;
pub mod pace;
mod partition;
pub mod placer;
pub mod queue;
pub mod sky;
pub mod sky_light;
mod sprites;
pub mod swaps;
mod turns;
pub mod workers;
