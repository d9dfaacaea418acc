//! Writes baked meshes as a GLB that uses nothing a compositor could trip on.

#[cfg(test)]
mod tests;
pub mod writer;

use anyhow::{Context, Result};
use glam::{DVec3, Vec3};
use gltf::json::{
    self, Index, Node,
    material::{AlphaCutoff, AlphaMode, PbrMetallicRoughness, StrengthFactor},
    validation::Checked::Valid,
};

use self::writer::{GlbWriter, ImageSource, VertexLayout};
use super::{
    Mesh,
    baked::{Alpha, Baked, Batch},
    texture::Texture,
    update::{HIDDEN_SCALE, PartLayout, RIG_NAME, part_name},
};

/// Stardust 0.51 replaces a material by any other that looks alike, ignoring whether it is lit.
/// A roughness that nobody else uses keeps ours apart; unlit materials do not show it.
const SIGNATURE_ROUGHNESS: f32 = 0.9137;

#[derive(Clone, Copy, PartialEq)]
pub enum Textures {
    /// Named by file, so that models share them.
    Beside,
    Embedded,
}

/// The meshes' origin is put at `offset`.
pub fn write(
    baked: &Baked,
    parts: PartLayout,
    textures: Textures,
    offset: DVec3,
) -> Result<Vec<u8>> {
    let mut writer = GlbWriter::default();
    let mut primitives = Vec::new();
    for batch in &baked.batches {
        let material = material(&mut writer, batch, textures)?;
        let layout = VertexLayout {
            has_uvs: batch.texture.is_some(),
            has_weights: matches!(parts, PartLayout::Bones(_)),
        };
        // An unlit material has no use for normals, but without them the compositor unshares every vertex.
        primitives.push(writer.primitive(&batch.mesh, layout, material));
    }
    if primitives.is_empty() {
        return writer.finish(Vec::new());
    }

    let mut scale = 1.0;
    let meshes = match parts {
        PartLayout::Merged => vec![writer.mesh(primitives)],
        PartLayout::Tinted => Vec::from_iter(
            primitives
                .into_iter()
                .map(|primitive| writer.mesh(vec![primitive])),
        ),
        PartLayout::Sprites(count) => {
            scale = HIDDEN_SCALE;
            vec![writer.mesh(primitives); count]
        }
        PartLayout::Bones(count) => {
            let body = writer.mesh(primitives);
            let nodes = rig(&mut writer, body, count);
            return writer.finish(nodes.into());
        }
    };
    let mut nodes = Vec::new();
    for (index, mesh) in meshes.into_iter().enumerate() {
        let node = Node {
            scale: Some([scale; 3]),
            ..named_node(part_name(index), mesh)
        };
        nodes.push(writer.node_at(offset, node));
    }
    writer.finish(nodes)
}

/// Gives the skinned body, and the node that its bones hang on. The bones start where they leave the body as it is.
fn rig(writer: &mut GlbWriter, body: Index<json::Mesh>, bone_count: usize) -> [Index<Node>; 2] {
    // Stardust 0.51 can address only nodes that have a mesh, so each gets one that shows nothing.
    let point = Mesh {
        positions: vec![Vec3::ZERO; 3],
        normals: vec![Vec3::Y; 3],
        indices: vec![0, 1, 2],
        ..Mesh::default()
    };
    let material = writer.unlit_material(plain_material());
    let point = writer.primitive(&point, VertexLayout::default(), material);
    let point = writer.mesh(vec![point]);

    let bones = Vec::from_iter(
        (0..bone_count).map(|index| writer.node(named_node(part_name(index), point))),
    );
    let body = Node {
        skin: Some(writer.skin(bones.clone())),
        ..named_node("body".into(), body)
    };
    let rig = Node {
        children: Some(bones),
        ..named_node(RIG_NAME.into(), point)
    };
    [writer.node(body), writer.node(rig)]
}

fn named_node(name: String, mesh: Index<json::Mesh>) -> Node {
    Node {
        name: Some(name),
        mesh: Some(mesh),
        ..Node::default()
    }
}

fn material(
    writer: &mut GlbWriter,
    batch: &Batch,
    textures: Textures,
) -> Result<Index<json::Material>> {
    let mut material = plain_material();
    match batch.alpha {
        Alpha::Opaque => {}
        Alpha::Mask(cutoff) => {
            material.alpha_mode = Valid(AlphaMode::Mask);
            material.alpha_cutoff = Some(AlphaCutoff(f32::from(cutoff) / 255.0));
        }
        Alpha::Blend => material.alpha_mode = Valid(AlphaMode::Blend),
    }
    if let Some(Texture { file, wrap, .. }) = batch.texture.as_deref() {
        let image = || match textures {
            Textures::Beside => Ok(ImageSource::Uri(file.name().into())),
            Textures::Embedded => std::fs::read(file.path())
                .map(ImageSource::Embedded)
                .context("cannot read a converted texture"),
        };
        material.pbr_metallic_roughness.base_color_texture =
            Some(writer.texture(file.name(), *wrap, image)?);
    }
    Ok(writer.unlit_material(material))
}

fn plain_material() -> json::Material {
    json::Material {
        pbr_metallic_roughness: PbrMetallicRoughness {
            metallic_factor: StrengthFactor(0.0),
            roughness_factor: StrengthFactor(SIGNATURE_ROUGHNESS),
            ..PbrMetallicRoughness::default()
        },
        ..json::Material::default()
    }
}
