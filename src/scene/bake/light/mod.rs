//! Light, worked out at vertices and stored in their colours, since the compositor has none.

mod border;
pub mod box_tree;
mod context;
pub mod environment;
pub mod haze;
pub mod lamp;
pub mod levels;
mod lit;
mod lod;
mod mesh_tree;
pub mod occlusion;
pub mod probe;
pub mod refine;
mod response;
mod shader;
pub mod sky_light;
mod splitting;
pub mod tone;

use std::sync::Arc;

use glam::DVec3;

pub use self::{
    context::{Layer, ShadingContext},
    lit::Lit,
    lod::Focus,
    mesh_tree::MeshTrees,
};
use self::{
    environment::Environment, haze::Haze, lamp::Lamps, levels::Levels, occlusion::Occluders,
    tone::Bloom,
};

/// Nothing that is further than this from the focus casts a shadow, in metres.
pub const OCCLUSION_REACH: f64 = 300.0;

/// Everything outside an entity that its light depends on.
#[derive(Clone, Default)]
pub struct LightInput {
    pub focus: Focus,
    pub environment: Arc<Environment>,
    pub lamps: Arc<Lamps>,
    pub bloom: Option<Bloom>,
    /// The colours that solid surfaces are baked with.
    pub baked: Arc<Levels>,
    /// Absent until the world has loaded, so that the first result is quick.
    pub occluders: Option<Arc<Occluders>>,
    /// These three change often. Filters show them, and only what no filter covers is baked with them.
    pub current: Arc<Levels>,
    pub haze: Option<Haze>,
    pub eye: DVec3,
}
