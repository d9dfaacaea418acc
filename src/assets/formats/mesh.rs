//! The one way that a decoder makes a [`Mesh`], which is what keeps a mesh's promises.

use glam::{Vec2, Vec3, Vec4};
use rustc_hash::FxHashMap;

use crate::model::{
    Mesh,
    blend_shape::{BlendShape, shape_name},
    skeleton::Weights,
};

/// Far beyond any real coordinate, and small enough to multiply by another.
pub const LARGEST_NUMBER: f32 = 1e15;
/// Bounds the work at a point that thousands of differing corners share.
const WELD_TRIES: usize = 12;
const NO_VERTEX: u32 = u32::MAX;

/// A triangle's corner as a file gives it. Its numbers may be anything.
#[derive(Clone, Copy, Default)]
pub struct Corner {
    /// The file's number for the position. Only corners that share it are welded.
    pub point: u32,
    pub position: Vec3,
    pub normal: Option<Vec3>,
    pub uv: Option<Vec2>,
    pub second_uv: Option<Vec2>,
    /// Linear.
    pub color: Option<Vec4>,
    pub weights: Option<Weights>,
    /// How far it moves as the mouth opens.
    pub mouth: Vec3,
}

#[derive(Default)]
pub struct MeshBuilder {
    mesh: Mesh,
    newest_at_point: FxHashMap<u32, u32>,
    /// For each vertex, the one made before it at the same point.
    older: Vec<u32>,
    /// For each vertex, the file's number for its position.
    points: Vec<u32>,
    blend_shapes: Vec<BlendShape>,
}

impl MeshBuilder {
    /// Drops a triangle with a missing or absurd position, and repairs anything else.
    pub fn add(&mut self, corners: [Option<Corner>; 3]) {
        let [Some(a), Some(b), Some(c)] = &corners else {
            return;
        };
        if ![a, b, c].iter().all(|corner| is_sane(corner.position)) {
            return;
        }
        let flat = || {
            let [a, b, c] = [a, b, c].map(|corner| corner.position.as_dvec3());
            (b - a)
                .cross(c - a)
                .try_normalize()
                .map_or(Vec3::Y, |normal| normal.as_vec3())
        };
        for corner in [a, b, c] {
            let usable = |normal: &Vec3| (1e-20..1e20).contains(&normal.length_squared());
            let normal = corner
                .normal
                .filter(usable)
                .map_or_else(flat, Vec3::normalize);
            let index = self.vertex(corner, normal);
            self.mesh.indices.push(index);
        }
    }

    pub fn vertex_count(&self) -> usize {
        self.points.len()
    }

    /// Call this after the last triangle. `offset_of` takes the file's number for a position.
    pub fn add_blend_shape(
        &mut self,
        name: &str,
        weight: f32,
        offset_of: impl Fn(u32) -> Option<Vec3>,
    ) {
        let offsets = (0..).zip(&self.points).filter_map(|(vertex, point)| {
            let offset =
                offset_of(*point).filter(|offset| *offset != Vec3::ZERO && is_sane(*offset))?;
            Some((vertex, offset))
        });
        let offsets = Vec::from_iter(offsets);
        if !offsets.is_empty() {
            self.blend_shapes.push(BlendShape {
                name: shape_name(name),
                weight,
                offsets,
            });
        }
    }

    pub fn finish(self) -> Mesh {
        Mesh {
            blend_shapes: self.blend_shapes.into(),
            ..self.mesh
        }
    }

    fn vertex(&mut self, corner: &Corner, normal: Vec3) -> u32 {
        let [uv, second_uv] =
            [corner.uv, corner.second_uv].map(|uv| uv.filter(|uv| is_sane(uv.extend(0.0))));
        let color = corner.color.filter(|color| color.is_finite());
        let color = color.map(|color| color.clamp(Vec4::ZERO, Vec4::ONE));
        let mesh = &mut self.mesh;
        let newest = self
            .newest_at_point
            .entry(corner.point)
            .or_insert(NO_VERTEX);
        let mut candidate = *newest;
        for _ in 0..WELD_TRIES {
            let index = candidate as usize;
            let Some(older) = self.older.get(index) else {
                break;
            };
            if mesh.normals[index] == normal
                && mesh.uvs.get(index).copied().unwrap_or_default() == uv.unwrap_or_default()
                && mesh.second_uvs.get(index).copied().unwrap_or_default()
                    == second_uv.unwrap_or_default()
                && mesh.colors.get(index).copied().unwrap_or(Vec4::ONE)
                    == color.unwrap_or(Vec4::ONE)
            {
                return candidate;
            }
            candidate = *older;
        }
        let index = mesh.positions.len();
        mesh.positions.push(corner.position);
        mesh.normals.push(normal);
        push_optional(&mut mesh.uvs, index, uv, Vec2::ZERO);
        push_optional(&mut mesh.second_uvs, index, second_uv, Vec2::ZERO);
        push_optional(
            &mut mesh.colors,
            index,
            color.filter(|color| *color != Vec4::ONE),
            Vec4::ONE,
        );
        push_optional(&mut mesh.weights, index, corner.weights, Weights::only(0));
        let mouth = Some(corner.mouth).filter(|mouth| *mouth != Vec3::ZERO && is_sane(*mouth));
        push_optional(&mut mesh.mouth, index, mouth, Vec3::ZERO);
        self.points.push(corner.point);
        self.older.push(std::mem::replace(newest, index as u32));
        index as u32
    }
}

/// Leaves `values` empty until some vertex has a value, and from then on full.
fn push_optional<T: Copy>(values: &mut Vec<T>, index: usize, value: Option<T>, filler: T) {
    if value.is_some() || !values.is_empty() {
        values.resize(index, filler);
        values.push(value.unwrap_or(filler));
    }
}

pub fn is_sane(vector: Vec3) -> bool {
    vector.abs().cmple(Vec3::splat(LARGEST_NUMBER)).all()
}

/// One builder for each material, in the order of first use, as Overte numbers parts.
#[derive(Default)]
pub struct MeshesByMaterial {
    builders: Vec<(usize, MeshBuilder)>,
    places: FxHashMap<usize, usize>,
}

impl MeshesByMaterial {
    pub fn builder(&mut self, material: usize) -> &mut MeshBuilder {
        let place = *self.places.entry(material).or_insert(self.builders.len());
        if place == self.builders.len() {
            self.builders.push((material, MeshBuilder::default()));
        }
        &mut self.builders[place].1
    }

    pub fn builders(&mut self) -> impl Iterator<Item = &mut MeshBuilder> {
        self.builders.iter_mut().map(|(_, builder)| builder)
    }

    pub fn finish(self) -> impl Iterator<Item = (usize, Mesh)> {
        self.builders
            .into_iter()
            .map(|(material, builder)| (material, builder.finish()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn corner(point: u32) -> Corner {
        let position = [Vec3::ZERO, Vec3::X, Vec3::Y, Vec3::X + Vec3::Y, Vec3::NAN][point as usize];
        Corner {
            point,
            position,
            ..Corner::default()
        }
    }

    #[test]
    fn equal_corners_are_welded_and_broken_triangles_dropped() {
        let mut builder = MeshBuilder::default();
        for points in [[0, 1, 2], [0, 1, 4], [2, 1, 3]] {
            builder.add(points.map(|point| Some(corner(point))));
        }
        builder.add([Some(corner(0)), None, Some(corner(2))]);
        let mesh = builder.finish();
        assert_eq!(mesh.indices, [0, 1, 2, 2, 1, 3]);
        assert_eq!(mesh.normals, [Vec3::Z; 4]);
        assert!(mesh.uvs.is_empty() && mesh.colors.is_empty());
    }

    #[test]
    fn attributes_are_repaired_and_filled_in() {
        let mut builder = MeshBuilder::default();
        builder.add([
            Some(Corner {
                normal: Some(Vec3::X * 5.0),
                uv: Some(Vec2::NAN),
                ..corner(0)
            }),
            Some(Corner {
                normal: Some(Vec3::ZERO),
                uv: Some(Vec2::ONE),
                ..corner(1)
            }),
            Some(Corner {
                color: Some(Vec4::new(9.0, -1.0, 0.5, 1.0)),
                ..corner(2)
            }),
        ]);
        let mesh = builder.finish();
        assert_eq!(mesh.normals, [Vec3::X, Vec3::Z, Vec3::Z]);
        assert_eq!(mesh.uvs, [Vec2::ZERO, Vec2::ONE, Vec2::ZERO]);
        assert_eq!(
            mesh.colors,
            [Vec4::ONE, Vec4::ONE, Vec4::new(1.0, 0.0, 0.5, 1.0)]
        );
    }
}
