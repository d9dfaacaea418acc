//! Collecting a model's parts within the limits, and making a model of them.

use std::sync::Arc;

use anyhow::{Result, ensure};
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
const MAX_PARTS: usize = 100_000;
const BRIGHTEST_EMISSION: f32 = 10_000.0;

#[derive(Default)]
pub struct PartList {
    pub parts: Vec<Part>,
    pub skeleton: Skeleton,
    pub features: ModelFeatures,
    triangles: usize,
}

impl PartList {
    /// Call this before building or repeating triangles, so that no count is trusted unchecked.
    pub fn count_triangles(&mut self, triangles: usize) -> Result<()> {
        self.triangles = self.triangles.saturating_add(triangles);
        ensure!(self.triangles <= MAX_TRIANGLES, "{}", too_many_triangles());
        Ok(())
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

pub fn too_many_triangles() -> String {
    format!(
        "it has more than {} million triangles",
        MAX_TRIANGLES / 1_000_000
    )
}

/// Measures the parts, and empties any that its transform throws out of range.
pub fn into_model(
    PartList {
        mut parts,
        skeleton,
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
    ensure!(min.is_finite(), "it has no triangles to draw");
    Ok(Model {
        parts,
        skeleton: Arc::new(skeleton),
        min,
        max,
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
    let uv_numbers = material.uv_transform.to_cols_array();
    let uv_is_sane = uv_numbers
        .iter()
        .all(|number| number.abs() <= LARGEST_NUMBER);
    Material {
        albedo: material.albedo.map(|channel| within(channel, 1.0)),
        opacity: within(material.opacity, 1.0),
        emissive: material
            .emissive
            .map(|channel| within(channel, BRIGHTEST_EMISSION)),
        metallic: within(material.metallic, 1.0),
        uv_transform: if uv_is_sane {
            material.uv_transform
        } else {
            Affine2::IDENTITY
        },
        ..material
    }
}
