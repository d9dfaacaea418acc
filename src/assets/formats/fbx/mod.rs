//! FBX models, parsed by ufbx and read by Overte's rules.

#[cfg(test)]
pub mod baked_tests;
mod features;
mod geometry;
mod joints;
mod material;
mod mending;
mod outline;
mod records;
#[cfg(test)]
pub mod tests;

use std::{f32::consts::FRAC_PI_2, sync::Arc};

use anyhow::{Result, anyhow, ensure};
use glam::{Affine3A, Vec3};
use percent_encoding::percent_decode_str;
use ufbx::{AllocatorOpts, CoordinateAxis, ErrorType, LoadOpts, SceneRoot};
use url::Url;

use self::{joints::FbxJoints, material::FbxMaterials, outline::Outline};
use super::{
    NotInFile,
    content::{self, ModelFormat},
    mouth::MouthShapes,
    parts::PartList,
    references::file_name,
};
use crate::{assets::file::File, model::skeleton::Clip};

/// For each of the parser's two pools. A model at the triangle limit fits.
const MEMORY_LIMIT: usize = 1_500_000_000;
const DEEPEST_NODE: u32 = 512;
const CUT_SHORT: &str = "its FBX data is cut short";

pub fn decode(file: &File, texture_folder: Option<&Url>, mouth: &MouthShapes) -> Result<PartList> {
    let scene = load(&file.bytes, Wanted::Geometry)?;
    let outline = Outline::of(&file.bytes, scene.meshes.len());
    let mut materials = FbxMaterials::new(&scene, &file.url, texture_folder);
    let to_metres = to_metres_with_y_up(&scene.settings);

    // Overte draws a mesh once, at the last node that uses it, and orders meshes by ID as text.
    let mut meshes: Vec<_> = (scene.meshes.iter().enumerate())
        .filter_map(|(index, mesh)| {
            Some((
                mesh,
                mesh.element.instances.last()?,
                outline.geometries.get(index),
            ))
        })
        .collect();
    meshes.sort_by_key(|(_, node, listed)| listed.map_or(&*node.element.name, |listed| &listed.id));

    let joints = FbxJoints::of(&scene);
    let mut parts = PartList::default();
    parts.features = features::of(&scene);
    parts.skeleton = joints.skeleton(to_metres);
    parts.mesh_joints = joints.of_meshes();
    for (mesh, node, listed) in meshes {
        let baked = listed.and_then(|listed| listed.baked.as_ref());
        let by_material = match baked {
            // The baker keeps a mesh that has no triangles, with no Draco data.
            Some(baked) if baked.draco.is_empty() => continue,
            Some(baked) => geometry::from_draco(baked.draco, mesh, mouth, &mut parts),
            None => geometry::from_polygons(mesh, mouth, &mut parts),
        };
        let by_material = parts.unless_damaged(&node.element.name, by_material)?;
        let transform = to_metres * affine(&node.geometry_to_world);
        for (slot, slot_mesh) in by_material.finish() {
            let material = match baked.and_then(|baked| baked.material_ids.as_ref()) {
                Some(ids) => ids
                    .get(slot)
                    .and_then(|id| scene.materials.get(*outline.materials.get(id)?)),
                None => node.materials.get(slot),
            };
            let material = material.map(|material| materials.convert(material));
            parts.add(
                Arc::new(slot_mesh),
                transform,
                joints.bones(mesh, node),
                material.unwrap_or_default(),
            )?;
        }
    }
    Ok(parts)
}

pub fn decode_clip(file: &File) -> Result<Clip> {
    let scene = load(&file.bytes, Wanted::Animation)?;
    FbxJoints::of(&scene).clip(&scene)
}

/// Prefers the texture with this whole path, then any with this file name.
pub fn embedded_texture(file: &File, name: &str) -> Result<Vec<u8>> {
    let format = content::model_format(&file.bytes)?;
    ensure!(
        format == ModelFormat::Fbx,
        "it is not an FBX model, so no texture in it has a name"
    );
    let scene = load(&file.bytes, Wanted::Textures)?;
    let plain = |path: &str| {
        percent_decode_str(path)
            .decode_utf8_lossy()
            .replace('\\', "/")
            .to_lowercase()
    };
    let wanted = plain(name);
    let videos = scene
        .videos
        .iter()
        .filter(|video| !video.content.is_empty());
    let named = videos.flat_map(|video| {
        [&video.relative_filename, &video.absolute_filename]
            .map(|path| (plain(path), &video.content))
    });
    let (_, content) = named
        .filter(|(path, _)| !path.is_empty() && file_name(path) == file_name(&wanted))
        .min_by_key(|(path, _)| *path != wanted)
        .ok_or_else(|| NotInFile(format!("texture named \"{name}\"")))?;
    Ok(content.to_vec())
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Geometry,
    Textures,
    Animation,
}

fn load(bytes: &[u8], wanted: Wanted) -> Result<SceneRoot> {
    let limited = || AllocatorOpts {
        memory_limit: MEMORY_LIMIT,
        ..Default::default()
    };
    let options = LoadOpts {
        temp_allocator: limited(),
        result_allocator: limited(),
        node_depth_limit: DEEPEST_NODE,
        file_format: ufbx::FileFormat::Fbx,
        load_external_files: false,
        ignore_geometry: wanted != Wanted::Geometry,
        ignore_animation: wanted != Wanted::Animation,
        skip_skin_vertices: true,
        skip_mesh_parts: true,
        ..Default::default()
    };
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    ufbx::load_memory(&mending::mended(bytes)?, options).map_err(|error| match error.type_ {
        ErrorType::TruncatedFile | ErrorType::Io => anyhow!(CUT_SHORT),
        ErrorType::MemoryLimit | ErrorType::OutOfMemory => {
            anyhow!("its FBX data needs too much memory")
        }
        ErrorType::NodeDepthLimit => anyhow!("its nodes nest more than {DEEPEST_NODE} deep"),
        _ => anyhow!(
            "its FBX data is damaged ({})",
            error.description.to_lowercase()
        ),
    })
}

/// Overte heeds only the unit and a Z-up axis, so the file's other axes are left alone.
fn to_metres_with_y_up(settings: &ufbx::SceneSettings) -> Affine3A {
    let unit = Some(settings.unit_meters as f32).filter(|unit| unit.is_normal() && *unit > 0.0);
    let scale = Affine3A::from_scale(Vec3::splat(unit.unwrap_or(0.01)));
    match settings.axes.up {
        CoordinateAxis::PositiveZ | CoordinateAxis::NegativeZ => {
            Affine3A::from_rotation_x(-FRAC_PI_2) * scale
        }
        _ => scale,
    }
}

fn vector(v: &ufbx::Vec3) -> Vec3 {
    Vec3::new(v.x as f32, v.y as f32, v.z as f32)
}

fn affine(m: &ufbx::Matrix) -> Affine3A {
    let columns = [
        m.m00, m.m10, m.m20, m.m01, m.m11, m.m21, m.m02, m.m12, m.m22, m.m03, m.m13, m.m23,
    ];
    Affine3A::from_cols_array(&columns.map(|number| number as f32))
}
