//! Merges shaded entities into one mesh for each kind of surface, and their charts into one map.

use std::collections::BTreeMap;

use glam::Vec3;

use super::{filter::map::FilterMap, light::Lit};
use crate::{
    base::{fingerprint::Fingerprint, pose::Pose},
    model::baked::{Baked, Batch},
};

pub fn merge(entities: &[(&Lit, Pose)], frame: Pose) -> (Baked, FilterMap) {
    let placement = |pose: &Pose| (frame.inverse() * *pose).to_affine();
    let mut map = FilterMap::default();
    for (lit, pose) in entities {
        map.add_fixed(&lit.fixed, &placement(pose));
        map.takes_light |= lit.takes_light;
        for surface in lit.batches.iter().flat_map(|(_, surface)| surface) {
            map.add_surface(surface, &placement(pose));
        }
    }
    map.finish();

    let mut batches = BTreeMap::new();
    let mut laid_out = map.surfaces.iter();
    for (lit, pose) in entities {
        let placement = placement(pose);
        for (
            Batch {
                texture,
                gloss,
                alpha,
                mesh,
                unoccluded,
                mirror_shares,
                filter_uvs,
            },
            surface,
        ) in &lit.batches
        {
            let key = (
                *alpha,
                texture.as_ref().map(|texture| texture.file.name()),
                gloss.as_ref().map(|gloss| *gloss.fingerprint().as_bytes()),
            );
            let batch = batches.entry(key).or_insert_with(|| Batch {
                texture: texture.clone(),
                gloss: gloss.clone(),
                alpha: *alpha,
                ..Batch::default()
            });
            batch.unoccluded.extend(unoccluded);
            batch.mirror_shares.extend(mirror_shares);
            if let Some(surface) = surface.as_ref().and_then(|_| laid_out.next()) {
                let charts = surface
                    .charts
                    .iter()
                    .flat_map(|chart| std::iter::repeat_n(chart, chart.vertex_count));
                batch.filter_uvs.extend(
                    charts
                        .zip(filter_uvs)
                        .map(|(chart, uv)| chart.uv(*uv, map.size)),
                );
            }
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
            merged.normals.extend(
                mesh.normals
                    .iter()
                    .map(|normal| placement.transform_vector3(*normal)),
            );
            merged.colors.extend(&mesh.colors);
            merged.uvs.extend(&mesh.uvs);
            merged.weights.extend(&mesh.weights);
        }
    }
    let positions = batches.values().flat_map(|batch| &batch.mesh.positions);
    let bounds = positions.fold([Vec3::MAX, Vec3::MIN], |[least, most], at| {
        [least.min(*at), most.max(*at)]
    });
    map.bounds = bounds.map(Into::into);
    let baked = Baked {
        frame,
        batches: batches.into_values().collect(),
        filter: None,
    };
    (baked, map)
}
