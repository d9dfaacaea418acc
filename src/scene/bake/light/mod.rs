//! Light, worked out at vertices and stored in their colours, since the compositor has none.

mod context;
pub mod environment;
pub mod lamp;
pub mod occlusion;
mod refine;
mod shader;

use std::sync::Arc;

use glam::DVec3;

pub use self::context::{Lit, ShadingContext};
use self::{environment::Environment, lamp::Lamp, occlusion::Occluders};

/// No shadow or occlusion falls further than this from the focus, in metres.
pub const OCCLUSION_REACH: f64 = 300.0;

/// Everything outside an entity that its shading depends on.
#[derive(Clone)]
pub struct LightInput {
    /// Near the visitor. Detail is finest here, and haze is as seen from here.
    pub focus: DVec3,
    pub environment: Arc<Environment>,
    pub environment_hash: blake3::Hash,
    pub lamps: Arc<[Lamp]>,
    /// Absent until the world has loaded, so that the first result is quick.
    pub occluders: Option<Arc<Occluders>>,
}
