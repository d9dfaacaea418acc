//! Merges looks into one mesh for each kind of surface, with colour and light in the vertices.

use std::{collections::BTreeMap, sync::Arc};

use glam::{Affine3A, Vec3};

use super::{
    light,
    look::{Alpha, Look, Piece},
};
use crate::{
    assets::{
        model::{Cull, Mesh},
        texture::Texture,
    },
    basics::pose::Pose,
};

pub struct Baked {
    /// Where the meshes' origin stands in the world.
    pub frame: Pose,
    pub batches: Vec<Batch>,
}

/// One-sided and unlit. Its mesh has colours, and has texture coordinates if it has a texture.
pub struct Batch {
    pub texture: Option<Arc<Texture>>,
    pub alpha: Alpha,
    pub mesh: Mesh,
}

impl Baked {
    pub fn triangles(&self) -> usize {
        self.batches
            .iter()
            .map(|batch| batch.mesh.indices.len() / 3)
            .sum()
    }
}

pub fn bake(looks: &[(&Look, Pose)], frame: Pose) -> Baked {
    let mut batches = BTreeMap::new();
    for (look, pose) in looks {
        let placement = (frame.inverse() * *pose).to_affine();
        for piece in &look.pieces {
            let paint = &piece.paint;
            let key = (
                paint.alpha,
                paint.texture.as_ref().map(|texture| texture.file.name()),
            );
            let batch = batches.entry(key).or_insert_with(|| Batch {
                texture: paint.texture.clone(),
                alpha: paint.alpha,
                mesh: Mesh::default(),
            });
            // Each side is lit differently, so a two-sided surface becomes two.
            let sides: &[f32] = match paint.cull {
                Cull::Back => &[1.0],
                Cull::Front => &[-1.0],
                Cull::None => &[-1.0, 1.0],
            };
            sides
                .iter()
                .for_each(|side| append(&mut batch.mesh, piece, placement, frame, *side));
        }
    }
    Baked {
        frame,
        batches: batches
            .into_values()
            .filter(|batch| !batch.mesh.indices.is_empty())
            .collect(),
    }
}

fn append(merged: &mut Mesh, piece: &Piece, placement: Affine3A, frame: Pose, side: f32) {
    let (mesh, paint) = (&*piece.mesh, &piece.paint);
    let transform = placement * piece.transform;
    // The cofactor matrix turns normals correctly even when an axis is squashed to nothing.
    let [x, y, z] = [0, 1, 2].map(|axis| transform.matrix3.col(axis));
    let mirrored = transform.matrix3.determinant() < 0.0;
    let normal_matrix = glam::Mat3A::from_cols(y.cross(z), z.cross(x), x.cross(y))
        * if mirrored { -side } else { side };
    let to_world = frame.rotation.as_quat();

    let first = merged.positions.len();
    for (index, (position, normal)) in mesh.positions.iter().zip(&mesh.normals).enumerate() {
        let turned = (normal_matrix * *normal).normalize_or(Vec3::Y);
        merged
            .positions
            .push(finite(transform.transform_point3(*position)) + turned * paint.lift);
        merged.normals.push(turned);
        merged.colors.push(paint.shade(
            mesh.colors.get(index).copied(),
            light::shade(to_world * turned),
        ));
        if paint.texture.is_some() {
            let uv = paint.uv(piece, index);
            merged
                .uvs
                .push(if uv.is_finite() { uv } else { glam::Vec2::ZERO });
        }
    }
    let order = if mirrored == (side < 0.0) {
        [0, 1, 2]
    } else {
        [0, 2, 1]
    };
    merged.indices.extend(
        mesh.indices
            .chunks_exact(3)
            .flat_map(|corners| order.map(|corner| first as u32 + corners[corner])),
    );
}

fn finite(position: Vec3) -> Vec3 {
    const LIMIT: f32 = 1e9;
    if position.is_nan() {
        Vec3::ZERO
    } else {
        position.clamp(Vec3::splat(-LIMIT), Vec3::splat(LIMIT))
    }
}
