//! Triangle meshes.

use glam::{Vec2, Vec3, Vec4};

use super::skeleton::Weights;

/// Counter-clockwise triangles. Every number is finite and every index is in range.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mesh {
    pub positions: Vec<Vec3>,
    /// Unit length, one for each position.
    pub normals: Vec<Vec3>,
    /// Empty, or one for each position. v = 0 is an image's top row.
    pub uvs: Vec<Vec2>,
    /// Empty, or one for each position. Linear, and from 0 to 1 until light is baked in.
    pub colors: Vec<Vec4>,
    /// Empty, or one for each position.
    pub weights: Vec<Weights>,
    /// Empty, or one for each position: how far it moves as the mouth opens.
    pub mouth: Vec<Vec3>,
    pub indices: Vec<u32>,
}

impl Mesh {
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
