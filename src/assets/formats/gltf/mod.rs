//! glTF 2 models, as JSON or GLB. VRM is GLB too.
//!
//! The document is read as plain JSON: Overte draws many files that a validator would refuse.

mod accessor;
mod animation;
mod document;
mod features;
mod material;
mod meshopt;
mod nodes;
mod primitive;
#[cfg(test)]
pub mod tests;

use std::sync::Arc;

use anyhow::Result;
use glam::Affine3A;
use rustc_hash::FxHashMap;

use self::{document::Document, material::GltfMaterials, nodes::Nodes};
use super::{json::Lenient, mouth::MouthShapes, parts::PartList};
use crate::{
    assets::file::{File, ReadFile},
    model::{Mesh, skeleton::Clip},
};

/// Like Overte, this draws every node, whichever scene it is in.
pub fn decode(file: &File, mouth: &MouthShapes, read: ReadFile<'_>) -> Result<PartList> {
    let document = Document::open(file, read)?;
    let json = &document.json;
    let nodes = Nodes::arrange(json["nodes"].items())?;
    let mut materials = GltfMaterials::new(&document);
    let mut parts = PartList::default();
    parts.features = features::of(json);
    parts.skeleton = nodes.skeleton(json["nodes"].items());
    // Each mesh and whether joints posed it, by mesh, primitive, skin, and node if that has its own weights.
    let mut built: FxHashMap<_, (Arc<Mesh>, bool)> = FxHashMap::default();
    let mut skins = FxHashMap::default();
    let mut mouths = FxHashMap::default();
    for &index in &nodes.order {
        let node = &json["nodes"][index];
        let skin = node["skin"].whole();
        if node["mesh"].whole().is_some() {
            parts.mesh_joints.push(nodes.joint_of[index]);
        }
        for (number, primitive) in json["meshes"].at(&node["mesh"])["primitives"]
            .items()
            .iter()
            .enumerate()
        {
            let (material, uv_sets) = materials.convert(&primitive["material"]);
            let key = (
                node["mesh"].whole(),
                number,
                skin,
                node.get("weights").map(|_| index),
            );
            let (mesh, is_posed) = if let Some((mesh, is_posed)) = built.get(&key) {
                parts.count_triangles(mesh.indices.len() / 3)?;
                (mesh.clone(), *is_posed)
            } else {
                let joints = skins
                    .entry(skin)
                    .or_insert_with(|| nodes.joints(&document, &node["skin"]));
                let joints = if primitive::has_weights(primitive) {
                    joints.as_deref()
                } else {
                    None
                };
                let shapes = mouths.entry(key.0).or_insert_with(|| {
                    let names = json["meshes"].at(&node["mesh"])["extras"]["targetNames"].items();
                    mouth.choose(names.iter().map(|name| name.as_str().unwrap_or_default()))
                });
                let mesh = primitive::build(
                    &document,
                    [node, primitive],
                    uv_sets,
                    joints,
                    shapes,
                    &mut parts,
                );
                let name = json["meshes"].at(&node["mesh"])["name"]
                    .as_str()
                    .map_or_else(|| node["mesh"].to_string(), String::from);
                let mesh = Arc::new(parts.unless_damaged(&name, mesh)?);
                built.insert(key, (mesh.clone(), joints.is_some()));
                (mesh, joints.is_some())
            };
            // Joints place a skinned mesh, and its own node has no say.
            let (transform, bones) = match is_posed {
                true => (
                    Affine3A::IDENTITY,
                    nodes.bones(json["skins"].at(&node["skin"])),
                ),
                false => (nodes.to_model[index], vec![nodes.rigid_bone(index)]),
            };
            parts.add(mesh, transform, bones, material)?;
        }
    }
    Ok(parts)
}

pub fn decode_clip(file: &File, read: ReadFile<'_>) -> Result<Clip> {
    animation::clip(&Document::open(file, read)?)
}
