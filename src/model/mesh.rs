//! Triangle meshes.

use std::sync::Arc;

use glam::{Vec2, Vec3, Vec4};

use super::{blend_shape::BlendShape, skeleton::Weights};

/// Counter-clockwise triangles. Every number is finite and every index is in range.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mesh {
    pub positions: Vec<Vec3>,
    /// Unit length, one for each position.
    pub normals: Vec<Vec3>,
    /// Empty, or one for each position. v = 0 is an image's top row.
    pub uvs: Vec<Vec2>,
    /// Empty, or one for each position: for light maps and the like.
    pub second_uvs: Vec<Vec2>,
    /// Empty, or one for each position. Linear, and from 0 to 1 until light is baked in.
    pub colors: Vec<Vec4>,
    /// Empty, or one for each position.
    pub weights: Vec<Weights>,
    /// Empty, or one for each position: how far it moves as the mouth opens.
    pub mouth: Vec<Vec3>,
    pub indices: Vec<u32>,
    pub blend_shapes: Arc<[BlendShape]>,
}

/// One vertex whole, for cutting triangles.
#[derive(Clone, Copy)]
pub struct MeshVertex {
    pub position: Vec3,
    normal: Vec3,
    pub uv: Vec2,
    pub second_uv: Vec2,
    pub color: Vec4,
    weights: Option<Weights>,
}

impl MeshVertex {
    pub fn lerp(&self, other: &Self, share: f32) -> Self {
        Self {
            position: self.position.lerp(other.position, share),
            normal: self
                .normal
                .lerp(other.normal, share)
                .normalize_or(self.normal),
            uv: self.uv.lerp(other.uv, share),
            second_uv: self.second_uv.lerp(other.second_uv, share),
            color: self.color.lerp(other.color, share),
            weights: if share < 0.5 {
                self.weights
            } else {
                other.weights
            },
        }
    }
}

impl Mesh {
    pub fn of(vertices: &[MeshVertex], indices: Vec<u32>) -> Self {
        let all = || vertices.iter();
        Self {
            positions: all().map(|vertex| vertex.position).collect(),
            normals: all().map(|vertex| vertex.normal).collect(),
            uvs: all().map(|vertex| vertex.uv).collect(),
            second_uvs: all().map(|vertex| vertex.second_uv).collect(),
            colors: all().map(|vertex| vertex.color).collect(),
            weights: all().filter_map(|vertex| vertex.weights).collect(),
            indices,
            ..Self::default()
        }
    }

    /// A mesh with one set of texture coordinates has those as its second too.
    pub fn second_uv(&self, vertex: usize) -> Vec2 {
        let uv = self.second_uvs.get(vertex).or(self.uvs.get(vertex));
        uv.copied().unwrap_or_default()
    }

    pub fn vertices(&self) -> Vec<MeshVertex> {
        let vertex = |index: usize| MeshVertex {
            position: self.positions[index],
            normal: self.normals[index],
            uv: self.uvs.get(index).copied().unwrap_or_default(),
            second_uv: self.second_uv(index),
            color: self.colors.get(index).copied().unwrap_or(Vec4::ONE),
            weights: self.weights.get(index).copied(),
        };
        (0..self.positions.len()).map(vertex).collect()
    }

    /// A mesh without weights follows its first bone.
    pub fn weights_of(&self, vertex: usize) -> Weights {
        self.weights
            .get(vertex)
            .copied()
            .unwrap_or(Weights::only(0))
    }

    /// A mesh of these triangles, with only the vertices that they use.
    pub fn with_only(&self, indices: &[u32]) -> Self {
        let mut kept = Self::default();
        let mut numbers = vec![None; self.positions.len()];
        for index in indices.iter().map(|index| *index as usize) {
            let number = *numbers[index].get_or_insert_with(|| {
                kept.positions.push(self.positions[index]);
                kept.normals.push(self.normals[index]);
                kept.uvs.extend(self.uvs.get(index));
                kept.second_uvs.extend(self.second_uvs.get(index));
                kept.colors.extend(self.colors.get(index));
                kept.weights.extend(self.weights.get(index));
                kept.mouth.extend(self.mouth.get(index));
                kept.positions.len() as u32 - 1
            });
            kept.indices.push(number);
        }
        kept
    }
}
