//! Blend shapes, which glTF calls morph targets. No compositor drives them, so they are put into the vertices.

use std::sync::Arc;

use glam::Vec3;
use rustc_hash::FxHashMap;

use super::{Mesh, Model};

/// Beyond this a weight only throws vertices away.
const LARGEST_WEIGHT: f32 = 100.0;

#[derive(Debug, PartialEq)]
pub struct BlendShape {
    /// As [`shape_name`] gives it.
    pub name: String,
    /// The file's own.
    pub weight: f32,
    /// The vertices that it moves, and how far.
    pub offsets: Vec<(u32, Vec3)>,
}

/// Without case, punctuation, or what an editor has put before it, as in `blendShape1.Jaw_Open`.
pub fn shape_name(name: &str) -> String {
    let own = name.rsplit(['.', ':']).next().unwrap_or(name);
    own.to_lowercase().replace(['_', '-', ' '], "")
}

/// The model with its shapes at these weights, and at the file's where none is named. Its bounds stay, so that it is
/// fitted as before.
pub fn morphed(model: Arc<Model>, named: &FxHashMap<String, f32>) -> Arc<Model> {
    let weight = |shape: &BlendShape| {
        let weight = named.get(&shape.name).copied().unwrap_or(shape.weight);
        Some(weight.clamp(-LARGEST_WEIGHT, LARGEST_WEIGHT)).filter(|weight| weight.is_normal())
    };
    let is_changed = |mesh: &Mesh| {
        mesh.blend_shapes
            .iter()
            .any(|shape| weight(shape).is_some())
    };
    let mut meshes = FxHashMap::default();
    for part in &model.parts {
        meshes.entry(Arc::as_ptr(&part.mesh)).or_insert_with(|| {
            is_changed(&part.mesh).then(|| {
                let mut mesh = Mesh::clone(&part.mesh);
                for shape in part.mesh.blend_shapes.iter() {
                    let Some(weight) = weight(shape) else {
                        continue;
                    };
                    for (vertex, offset) in &shape.offsets {
                        mesh.positions[*vertex as usize] += offset * weight;
                    }
                }
                Arc::new(mesh)
            })
        });
    }
    if meshes.values().all(Option::is_none) {
        return model;
    }
    let mut morphed = Model::clone(&model);
    for part in &mut morphed.parts {
        if let Some(mesh) = &meshes[&Arc::as_ptr(&part.mesh)] {
            part.mesh = mesh.clone();
        }
    }
    Arc::new(morphed)
}
