//! Meshes, materials and skeletons: what every model file is decoded into, and what a compositor is sent.

pub mod baked;
pub mod blend_shape;
pub mod figure;
pub mod filter;
pub mod geometry;
pub mod glb;
pub mod gloss;
mod material;
mod mesh;
pub mod picture;
pub mod skeleton;
pub mod text;
pub mod texture;
pub mod update;

use std::sync::Arc;

use glam::{Affine3A, Vec3};

use self::skeleton::{Bone, Clip, Skeleton};
pub use self::{
    material::{
        Cull, DataMap, MapAlpha, Material, MaterialLayer, Reading, Sampler, TextureRef,
        TextureSource, Toon, Wrap, roughness_of_shininess,
    },
    mesh::{Mesh, MeshVertex},
};
use crate::base::load::Lookup;

/// A model in its rest pose, in metres with +Y up.
#[derive(Clone, Debug, Default)]
pub struct Model {
    /// In Overte's order, because Material entities select parts by number.
    pub parts: Vec<Part>,
    pub skeleton: Arc<Skeleton>,
    /// The box that an entity's dimensions are fitted to.
    pub min: Vec3,
    pub max: Vec3,
    /// What could not be read and has been left out, in words for the user.
    pub omissions: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub mesh: Arc<Mesh>,
    /// From the mesh to the model. It may mirror.
    pub transform: Affine3A,
    /// What the mesh's weights refer to. Empty if no joint moves it.
    pub bones: Vec<Bone>,
    pub material: Material,
    /// From an FST's material map, with priorities 1, 2 and so on.
    pub layers: Vec<MaterialLayer>,
}

/// Where the world gets the models that its joints and zone shapes come from.
pub trait ModelSource {
    fn model_at(&self, url: &str) -> Lookup<Model>;
    fn clip_at(&self, url: &str) -> Lookup<Clip>;
}
