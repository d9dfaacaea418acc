//! Collecting a model's parts within the limits, and making a model of them.

use std::sync::Arc;

use anyhow::{Error, Result, anyhow, ensure};
use glam::{Affine2, Affine3A, Vec3};

use super::{
    ModelFeatures,
    mesh::{LARGEST_NUMBER, is_sane},
};
use crate::{
    base::color::to_linear,
    model::{
        Material, Mesh, Model, Part,
        skeleton::{Bone, Skeleton},
    },
};

pub const MAX_TRIANGLES: usize = 5_000_000;
/// Each blend shape counts every vertex of its mesh.
const MAX_SHAPED_VERTICES: usize = 20_000_000;
const MAX_PARTS: usize = 100_000;
/// Each may have cost a decoding, so a file with more is refused.
const MAX_DAMAGED_MESHES: usize = 100;
const BRIGHTEST_EMISSION: f32 = 10_000.0;

#[derive(Debug, thiserror::Error)]
#[error("it has more than {} million triangles", MAX_TRIANGLES / 1_000_000)]
pub struct TooManyTriangles;

#[derive(Default)]
pub struct PartList {
    pub parts: Vec<Part>,
    pub skeleton: Skeleton,
    /// The joints that are only the nodes of meshes.
    pub mesh_joints: Vec<usize>,
    pub features: ModelFeatures,
    /// What has been left out, in words for the user.
    pub omissions: Vec<String>,
    damaged_meshes: Vec<Error>,
    triangles: usize,
    shaped_vertices: usize,
}

impl PartList {
    /// A mesh that could not be built is left empty, so that it does not cost the others.
    pub fn unless_damaged<T: Default>(&mut self, name: &str, built: Result<T>) -> Result<T> {
        built.or_else(|error| {
            if error.is::<TooManyTriangles>() || self.damaged_meshes.len() == MAX_DAMAGED_MESHES {
                return Err(error);
            }
            self.omissions
                .push(format!("the mesh \"{name}\" is left out: {error:#}"));
            self.damaged_meshes.push(error);
            Ok(T::default())
        })
    }

    /// Call this before building or repeating triangles, so that no count is trusted unchecked.
    pub fn count_triangles(&mut self, triangles: usize) -> Result<()> {
        self.triangles = self.triangles.saturating_add(triangles);
        ensure!(self.triangles <= MAX_TRIANGLES, TooManyTriangles);
        Ok(())
    }

    /// Whether there is room for one more blend shape of a mesh with so many vertices.
    pub fn admits_blend_shape(&mut self, vertices: usize) -> bool {
        let had_room = self.shaped_vertices <= MAX_SHAPED_VERTICES;
        self.shaped_vertices = self.shaped_vertices.saturating_add(vertices);
        let has_room = self.shaped_vertices <= MAX_SHAPED_VERTICES;
        if had_room && !has_room {
            self.omissions.push(format!(
                "some blend shapes are left out: together they cover more than {} million vertices",
                MAX_SHAPED_VERTICES / 1_000_000
            ));
        }
        has_room
    }

    pub fn add(
        &mut self,
        mesh: Arc<Mesh>,
        transform: Affine3A,
        bones: Vec<Bone>,
        material: Material,
    ) -> Result<()> {
        ensure!(
            self.parts.len() < MAX_PARTS,
            "it has more than {MAX_PARTS} parts"
        );
        self.parts.push(Part {
            mesh,
            transform,
            bones,
            material: repaired(material),
            layers: Vec::new(),
        });
        Ok(())
    }
}

/// Measures the parts, and empties any that its transform throws out of range.
pub fn into_model(
    PartList {
        mut parts,
        skeleton,
        omissions,
        damaged_meshes,
        ..
    }: PartList,
) -> Result<Model> {
    let mut min = Vec3::INFINITY;
    let mut max = Vec3::NEG_INFINITY;
    for part in &mut parts {
        match bounds(part) {
            Some((low, high)) => {
                min = min.min(low);
                max = max.max(high);
            }
            None => (part.mesh, part.transform) = Default::default(),
        }
    }
    if !min.is_finite() {
        let cause = damaged_meshes.into_iter().next();
        return Err(cause.unwrap_or(anyhow!("it has no triangles to draw")));
    }
    Ok(Model {
        parts,
        skeleton: Arc::new(skeleton),
        min,
        max,
        omissions,
    })
}

fn bounds(part: &Part) -> Option<(Vec3, Vec3)> {
    if !part
        .transform
        .to_cols_array()
        .iter()
        .all(|number| number.abs() <= LARGEST_NUMBER)
    {
        return None;
    }
    let points = part
        .mesh
        .positions
        .iter()
        .map(|point| part.transform.transform_point3(*point));
    let (low, high) = points.fold(
        (Vec3::INFINITY, Vec3::NEG_INFINITY),
        |(low, high), point| (low.min(point), high.max(point)),
    );
    (is_sane(low) && is_sane(high)).then_some((low, high))
}

pub fn linear_color(srgb: Vec3) -> Vec3 {
    srgb.map(|channel| {
        if channel == 1.0 {
            1.0
        } else {
            to_linear(channel)
        }
    })
}

/// Overte shows an emissive map at full strength when no colour goes with it.
pub fn glow_of_map(emissive: Vec3) -> Vec3 {
    if emissive.max_element() > 0.0 {
        emissive
    } else {
        Vec3::ONE
    }
}

/// Brings every number into its range.
pub fn repaired(material: Material) -> Material {
    let within = |number: f32, most: f32| {
        if number.is_nan() {
            0.0
        } else {
            number.clamp(0.0, most)
        }
    };
    let usable = |transform: Affine2| {
        let mut numbers = transform.to_cols_array().into_iter();
        match numbers.all(|number| number.abs() <= LARGEST_NUMBER) {
            true => transform,
            false => Affine2::IDENTITY,
        }
    };
    Material {
        albedo: material.albedo.map(|channel| within(channel, 1.0)),
        opacity: within(material.opacity, 1.0),
        emissive: material
            .emissive
            .map(|channel| within(channel, BRIGHTEST_EMISSION)),
        metallic: within(material.metallic, 1.0),
        roughness: within(material.roughness, 1.0),
        uv_transform: usable(material.uv_transform),
        second_uv_transform: usable(material.second_uv_transform),
        ..material
    }
}
