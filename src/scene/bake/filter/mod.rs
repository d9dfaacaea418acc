//! What a node's [filter](crate::model::filter) shows: the light and haze of now, over the light that was baked.
//!
//! A surface is cut into charts, and each gets a rectangle of the picture. Across a chart, the place and the amount of
//! light from each source are near enough to a plane that a texel's coordinates say both. So a picture can be painted for
//! any colours and any eye without a look at the mesh.

mod atlas;
pub mod charts;
pub mod fading;
pub mod map;
pub mod painter;
mod picture;
mod plane;
#[cfg(test)]
mod tests;
