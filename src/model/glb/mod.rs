//! Writes baked meshes as a GLB that uses nothing a compositor could trip on.

mod materials;
#[cfg(test)]
mod tests;
pub mod writer;

use anyhow::Result;
use glam::{DVec3, Vec2, Vec3, Vec4};
use gltf::json::{
    self, Index, Node,
    mesh::{Primitive, Semantic},
};

use self::writer::{AccessorIndex, Attributes, GlbWriter, VertexLayout, primitive};
use super::{
    Mesh,
    baked::{Alpha, Baked, Batch},
    filter::{FILTER_NAME, FilterLayout, PRELOAD_NAME},
    picture::PRELOAD_NAMES,
    update::{HIDDEN_SCALE, PartLayout, RIG_NAME, part_name},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Textures {
    /// Named by file, so that models share them, unless they are short-lived.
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
    if baked.batches.is_empty() {
        return writer.finish(Vec::new());
    }
    let has_weights = matches!(parts, PartLayout::Bones(_));
    let (primitives, filter) = primitives(&mut writer, baked, has_weights, textures)?;

    // Only haze can lie over a picture, and that sorts after it.
    let preloaded = primitives[0]
        .material
        .filter(|_| matches!(parts, PartLayout::Picture { .. }));

    let mut skin = None;
    let mut nodes = Vec::new();
    let mut add_parts = |writer: &mut GlbWriter, meshes: Vec<Index<json::Mesh>>, scale: f32| {
        for (index, mesh) in meshes.into_iter().enumerate() {
            nodes.push(writer.node_at(offset, node(part_name(index), mesh, scale)));
        }
    };
    match parts {
        PartLayout::Merged => {
            let mesh = writer.mesh(primitives);
            add_parts(&mut writer, vec![mesh], 1.0);
        }
        PartLayout::Tinted | PartLayout::Picture { .. } => {
            let meshes = primitives
                .into_iter()
                .map(|each| writer.mesh(vec![each]))
                .collect();
            add_parts(&mut writer, meshes, 1.0);
        }
        PartLayout::Sprites(count) => {
            let mesh = writer.mesh(primitives);
            add_parts(&mut writer, vec![mesh; count], HIDDEN_SCALE);
        }
        PartLayout::Bones(count) => {
            let body = writer.mesh(primitives);
            let (bound, rig) = rig(&mut writer, count);
            skin = Some(bound);
            nodes.extend([
                writer.node(Node {
                    skin,
                    ..node("body".into(), body, 1.0)
                }),
                rig,
            ]);
        }
    }
    if let Some(material) = preloaded {
        let mesh = empty_mesh(&mut writer, material);
        nodes.extend(PRELOAD_NAMES.map(|name| writer.node(node(name.into(), mesh, HIDDEN_SCALE))));
    }
    if let Some(filter) = filter {
        let preload = filter
            .material
            .map(|material| empty_mesh(&mut writer, material));
        let filter = writer.mesh(vec![filter]);
        nodes.push(writer.node(Node {
            skin,
            ..node(FILTER_NAME.into(), filter, HIDDEN_SCALE)
        }));
        nodes
            .extend(preload.map(|mesh| writer.node(node(PRELOAD_NAME.into(), mesh, HIDDEN_SCALE))));
    }
    writer.finish(nodes)
}

/// One for each batch, and the filter's.
fn primitives(
    writer: &mut GlbWriter,
    baked: &Baked,
    has_weights: bool,
    textures: Textures,
) -> Result<(Vec<Primitive>, Option<Primitive>)> {
    let (covered, bare): (Vec<_>, Vec<_>) = baked
        .batches
        .iter()
        .partition(|batch| !batch.filter_uvs.is_empty());
    let mut primitives = Vec::new();
    let mut filter = None;
    if let Some(layout) = &baked.filter {
        // An unlit material has no use for normals, but without them the compositor unshares every vertex.
        let shape = writer.shape(
            &Vec::from_iter(covered.iter().map(|batch| &batch.mesh)),
            has_weights,
            true,
        );
        for (batch, shape) in covered.iter().zip(shape.parts) {
            primitives.push(surface(
                writer,
                batch,
                shape,
                layout.carries_light,
                textures,
            )?);
        }
        let own_indices = match &primitives[..] {
            [only] => only.indices,
            _ => None,
        };
        filter = Some(cover(writer, &covered, shape.whole, own_indices, layout)?);
    }
    for batch in bare {
        let shape = writer.shape(&[&batch.mesh], has_weights, false).whole;
        primitives.push(surface(writer, batch, shape, false, textures)?);
    }
    Ok((primitives, filter))
}

fn surface(
    writer: &mut GlbWriter,
    batch: &Batch,
    mut attributes: Attributes,
    filter_carries_light: bool,
    textures: Textures,
) -> Result<Primitive> {
    let texture = batch
        .texture
        .as_deref()
        .map(|own| materials::texture(writer, own, textures))
        .transpose()?;
    if batch.has_texels() {
        attributes.push((Semantic::TexCoords(0), writer.uvs(&batch.mesh.uvs)));
    }
    let material = match (&batch.gloss, texture) {
        (Some(gloss), texture) => {
            // Those that it shares with a filter are turned.
            attributes.retain(|(semantic, _)| *semantic != Semantic::Normals);
            attributes.push((Semantic::Normals, writer.normals(&batch.mesh.normals)));
            let shares = batch
                .mirror_shares
                .iter()
                .map(|share| Vec3::splat(*share).extend(1.0));
            attributes.push((Semantic::Colors(0), writer.colors(&Vec::from_iter(shares))));
            materials::glossy(writer, gloss, texture, textures)?
        }
        (None, Some(texture)) if filter_carries_light => materials::never_black(writer, texture),
        (None, texture) => {
            attributes.push((Semantic::Colors(0), writer.colors(&batch.mesh.colors)));
            materials::unlit(writer, batch.alpha, texture)
        }
    };
    Ok(primitive(
        attributes,
        writer.indices(&batch.mesh.indices),
        material,
    ))
}

/// The filter over some batches. It has their very vertices, so that it lies at exactly their depth.
fn cover(
    writer: &mut GlbWriter,
    batches: &[&Batch],
    mut attributes: Attributes,
    indices: Option<AccessorIndex>,
    layout: &FilterLayout,
) -> Result<Primitive> {
    for half in 0..2 {
        let uvs = batches.iter().flat_map(|batch| &batch.filter_uvs);
        let uvs = writer.unit_uvs(uvs.map(|uv| uv.with_y((uv.y + half as f32) / 2.0)));
        attributes.push((Semantic::TexCoords(half), uvs));
    }
    if layout.carries_light && batches.iter().any(|batch| batch.has_texels()) {
        let colors = Vec::from_iter(batches.iter().flat_map(|batch| {
            let light = batch.mesh.colors.iter();
            light.map(|color| {
                if batch.has_texels() {
                    *color
                } else {
                    Vec4::ONE
                }
            })
        }));
        attributes.push((Semantic::Colors(0), writer.colors(&colors)));
    }
    let indices = indices.unwrap_or_else(|| {
        let mut all = Vec::new();
        let mut first = 0;
        for Batch { mesh, .. } in batches {
            all.extend(mesh.indices.iter().map(|index| first + index));
            first += mesh.positions.len() as u32;
        }
        writer.indices(&all)
    });
    Ok(primitive(
        attributes,
        indices,
        materials::filter(writer, &layout.placeholder)?,
    ))
}

/// Gives a skin, and the node that its bones hang on. The bones start where they leave the body as it is.
fn rig(writer: &mut GlbWriter, bone_count: usize) -> (Index<json::Skin>, Index<Node>) {
    let material = materials::unlit(writer, Alpha::Opaque, None);
    let empty = empty_mesh(writer, material);
    let bones = Vec::from_iter(
        (0..bone_count).map(|index| writer.node(node(part_name(index), empty, 1.0))),
    );
    let skin = writer.skin(bones.clone());
    let rig = Node {
        children: Some(bones),
        ..node(RIG_NAME.into(), empty, 1.0)
    };
    (skin, writer.node(rig))
}

/// One triangle that shows nothing. Stardust 0.51 can address only nodes that have a mesh.
fn empty_mesh(writer: &mut GlbWriter, material: Index<json::Material>) -> Index<json::Mesh> {
    let point = Mesh {
        positions: vec![Vec3::ZERO; 3],
        normals: vec![Vec3::Y; 3],
        indices: vec![0, 1, 2],
        ..Mesh::default()
    };
    let mut point = writer.primitive(&point, VertexLayout::default(), material);
    let uvs = writer.uvs(&[Vec2::ZERO; 3]);
    point.attributes.extend([0, 1].map(|set| {
        (
            json::validation::Checked::Valid(Semantic::TexCoords(set)),
            uvs,
        )
    }));
    writer.mesh(vec![point])
}

fn node(name: String, mesh: Index<json::Mesh>, scale: f32) -> Node {
    Node {
        name: Some(name),
        mesh: Some(mesh),
        scale: Some([scale; 3]),
        ..Node::default()
    }
}
