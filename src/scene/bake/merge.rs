//! Merges shaded entities into one mesh for each kind of surface.

use std::collections::BTreeMap;

use super::light::Lit;
use crate::{
    base::pose::Pose,
    model::baked::{Baked, Batch},
};

pub fn merge<'a>(entities: impl Iterator<Item = (&'a Lit, Pose)>, frame: Pose) -> Baked {
    let mut batches = BTreeMap::new();
    for (lit, pose) in entities {
        let placement = (frame.inverse() * pose).to_affine();
        for Batch {
            texture,
            alpha,
            mesh,
            unoccluded,
            ..
        } in &lit.batches
        {
            let key = (*alpha, texture.as_ref().map(|texture| texture.file.name()));
            let batch = batches.entry(key).or_insert_with(|| Batch {
                texture: texture.clone(),
                alpha: *alpha,
                ..Batch::default()
            });
            batch.unoccluded.extend(unoccluded);
            let merged = &mut batch.mesh;
            merged.indices.extend(
                mesh.indices
                    .iter()
                    .map(|index| merged.positions.len() as u32 + index),
            );
            merged.positions.extend(
                mesh.positions
                    .iter()
                    .map(|position| placement.transform_point3(*position)),
            );
            merged.normals.extend(&mesh.normals);
            merged.colors.extend(&mesh.colors);
            merged.uvs.extend(&mesh.uvs);
            merged.weights.extend(&mesh.weights);
        }
    }
    Baked {
        frame,
        batches: batches.into_values().collect(),
        filter: None,
    }
}
