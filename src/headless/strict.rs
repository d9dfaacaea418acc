//! Loads a GLB, refusing anything outside the subset that real compositors are known to draw right.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use glam::{Affine3A, Mat4, Vec2, Vec3, Vec4};
use gltf::{Gltf, mesh::Mode};

use super::{
    images::Images,
    material::{self, LoadedMaterial, Shading},
};

const MAX_JOINTS: usize = 256;

pub struct LoadedNode {
    /// The node's name, after its parent's and a slash.
    pub path: String,
    /// Parents come first.
    pub parent: Option<usize>,
    pub transform: Affine3A,
    /// The nodes that its primitives' weights refer to.
    pub joints: Vec<usize>,
    pub primitives: Vec<LoadedPrimitive>,
}

#[derive(Clone)]
pub struct LoadedPrimitive {
    pub positions: Vec<Vec3>,
    /// Empty if the material takes no light.
    pub normals: Vec<Vec3>,
    pub colors: Vec<Vec4>,
    pub uvs: Vec<Vec2>,
    /// Empty if the material adds no texture.
    pub emission_uvs: Vec<Vec2>,
    pub weights: Vec<([u16; 4], [f32; 4])>,
    pub indices: Vec<u32>,
    pub material: LoadedMaterial,
}

impl LoadedPrimitive {
    /// Opaque and untextured, with two sides.
    pub fn plain(positions: Vec<Vec3>, colors: Vec<Vec4>, indices: Vec<u32>) -> Self {
        Self {
            positions,
            colors,
            normals: Vec::new(),
            uvs: Vec::new(),
            weights: Vec::new(),
            indices,
            emission_uvs: Vec::new(),
            material: LoadedMaterial::plain(),
        }
    }
}

impl LoadedNode {
    pub fn read_all(file: &Path, images: &Images) -> Result<Vec<Self>> {
        ensure!(
            file.is_absolute() && file.extension().is_some_and(|ending| ending == "glb"),
            "it is not an absolute path ending in .glb"
        );
        let gltf = Gltf::from_slice(&std::fs::read(file)?)?;
        if let Some(extension) = gltf
            .extensions_used()
            .chain(gltf.extensions_required())
            .find(|name| !material::EXTENSIONS.contains(name))
        {
            bail!("it uses {extension}");
        }
        ensure!(gltf.animations().len() == 0, "it has an animation");
        let binary = gltf.blob.as_deref().context("it has no binary chunk")?;
        for view in gltf.views() {
            ensure!(
                view.offset() + view.length() <= binary.len(),
                "a buffer view runs past the buffer"
            );
        }

        let roots = gltf.scenes().next().context("it has no scene")?.nodes();
        let mut order = Vec::from_iter(roots.map(|node| (node, None)));
        for parent in 0..order.len() {
            for child in order[parent].0.children() {
                ensure!(
                    child.children().len() == 0,
                    "its nodes are nested more than once"
                );
                ensure!(
                    order[parent].0.mesh().is_some(),
                    "a node has no mesh, so those under it cannot be addressed"
                );
                order.push((child, Some(parent)));
            }
        }
        let mut nodes = Vec::<Self>::new();
        for (node, parent) in &order {
            let joints = node
                .skin()
                .map(|skin| read_skin(&skin, &order, binary))
                .transpose()?
                .unwrap_or_default();
            let transform =
                Affine3A::from_mat4(Mat4::from_cols_array_2d(&node.transform().matrix()));
            ensure!(
                transform.is_finite() && transform.matrix3.determinant() > 0.0,
                "a node is mirrored, flat or not finite"
            );
            let mut primitives = Vec::new();
            for primitive in node.mesh().iter().flat_map(gltf::Mesh::primitives) {
                let material = LoadedMaterial::read(&primitive.material(), file, binary, images)?;
                primitives.push(read_primitive(&primitive, binary, material, joints.len())?);
            }
            let name = node.name().unwrap_or_default();
            nodes.push(Self {
                path: parent.map_or(name.into(), |parent| {
                    format!("{}/{name}", nodes[parent].path)
                }),
                parent: *parent,
                joints,
                transform,
                primitives,
            });
        }
        Ok(nodes)
    }
}

fn read_skin(
    skin: &gltf::Skin<'_>,
    nodes: &[(gltf::Node<'_>, Option<usize>)],
    binary: &[u8],
) -> Result<Vec<usize>> {
    ensure!(
        skin.joints().count() <= MAX_JOINTS,
        "a skin has more than {MAX_JOINTS} joints"
    );
    let binds = skin.reader(|_| Some(binary)).read_inverse_bind_matrices();
    ensure!(
        binds.is_some_and(|binds| binds.eq(skin.joints().map(|_| Mat4::IDENTITY.to_cols_array_2d()))),
        "a skin is not bound at the identity"
    );
    let place = |joint: gltf::Node<'_>| {
        nodes
            .iter()
            .position(|(node, _)| node.index() == joint.index())
    };
    skin.joints()
        .map(place)
        .collect::<Option<_>>()
        .context("a joint is outside the scene")
}

fn read_primitive(
    primitive: &gltf::Primitive<'_>,
    binary: &[u8],
    material: LoadedMaterial,
    joint_count: usize,
) -> Result<LoadedPrimitive> {
    ensure!(
        primitive.mode() == Mode::Triangles && primitive.morph_targets().len() == 0,
        "a primitive is not plain triangles"
    );
    let reader = primitive.reader(|_| Some(binary));
    let positions = Vec::from_iter(
        reader
            .read_positions()
            .context("a primitive has no positions")?
            .map(Vec3::from),
    );
    let indices = Vec::from_iter(
        reader
            .read_indices()
            .context("a primitive has no indices")?
            .into_u32(),
    );
    ensure!(
        material.shading != Shading::NeverBlack || reader.read_colors(0).is_none(),
        "a material is lit and has vertex colours, so its look would depend on the user's sky"
    );
    let colors = match reader.read_colors(0) {
        Some(colors) => Vec::from_iter(colors.into_rgba_f32().map(Vec4::from)),
        None => vec![Vec4::ONE; positions.len()],
    };
    let read_uvs = |set| {
        let uvs = reader.read_tex_coords(set);
        let uvs = uvs.context("a textured primitive has no texture coordinates")?;
        anyhow::Ok(Vec::from_iter(uvs.into_f32().map(Vec2::from)))
    };
    let uvs = match read_uvs(0) {
        Err(_) if material.diffuse.is_none() && material.shading == Shading::Unlit => {
            vec![Vec2::ZERO; positions.len()]
        }
        uvs => uvs?,
    };
    let emission_uvs = match material.shading {
        Shading::Unlit => Vec::new(),
        Shading::NeverBlack | Shading::Glossy => uvs.clone(),
        Shading::Filter => read_uvs(1)?,
    };

    let mut normals = Vec::from_iter(reader.read_normals().into_iter().flatten().map(Vec3::from));
    ensure!(
        [colors.len(), uvs.len(), normals.len()] == [positions.len(); 3]
            && (material.shading == Shading::Unlit || emission_uvs.len() == positions.len()),
        "a primitive's attributes differ in length"
    );
    ensure!(
        indices.len() % 3 == 0
            && indices
                .iter()
                .all(|index| (*index as usize) < positions.len()),
        "an index is out of range"
    );
    let weights = reader.read_joints(0).zip(reader.read_weights(0));
    let weights = weights.map_or(Vec::new(), |(joints, shares)| {
        joints.into_u16().zip(shares.into_f32()).collect()
    });
    ensure!(
        weights.len() == if joint_count > 0 { positions.len() } else { 0 }
            && weights
                .iter()
                .flat_map(|(joints, _)| joints)
                .all(|joint| usize::from(*joint) < joint_count),
        "a primitive's weights do not match its node's skin"
    );
    // The compositor culls by these bounds.
    let bounds = primitive.bounding_box();
    let inside = |position: &Vec3| {
        position.cmpge(bounds.min.into()).all() && position.cmple(bounds.max.into()).all()
    };
    ensure!(
        positions.iter().all(inside) && uvs.iter().chain(&emission_uvs).all(|uv| uv.is_finite()),
        "a vertex is not finite, or lies outside its bounds"
    );
    if matches!(material.shading, Shading::Unlit | Shading::Filter) {
        normals = Vec::new();
    }
    Ok(LoadedPrimitive {
        positions,
        normals,
        colors,
        uvs,
        weights,
        indices,
        emission_uvs,
        material,
    })
}

#[cfg(test)]
mod tests {
    use image::RgbaImage;
    use serde_json::{Value, json};

    use super::*;

    fn load(change: impl FnOnce(&mut Value), last_index: u32) -> Result<Vec<LoadedNode>> {
        let corners = [0.0_f32, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0];
        let binary = [
            bytemuck::cast_slice(&corners),
            bytemuck::cast_slice(&[0, 1, last_index]),
        ]
        .concat();
        let mut document = json!({
            "asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}],
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "NORMAL": 0, "TEXCOORD_0": 2}, "indices": 1, "material": 0}]}],
            "materials": [{"extensions": {"KHR_materials_unlit": {}}, "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
            "textures": [{"source": 0}], "images": [{"uri": "good.png"}], "buffers": [{"byteLength": 48}],
            "bufferViews": [{"buffer": 0, "byteLength": 36}, {"buffer": 0, "byteOffset": 36, "byteLength": 12}],
            "accessors": [
                {"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": 3, "min": [0, 0, 0], "max": [1, 1, 0]},
                {"bufferView": 1, "componentType": 5125, "type": "SCALAR", "count": 3},
                {"bufferView": 0, "componentType": 5126, "type": "VEC2", "count": 3},
            ],
        });
        change(&mut document);
        let folder = tempfile::tempdir()?;
        RgbaImage::new(1, 1).save(folder.path().join("good.png"))?;
        RgbaImage::new(20_000, 1).save(folder.path().join("wide.png"))?;
        std::fs::copy(
            folder.path().join("good.png"),
            folder.path().join("png.jpg"),
        )?;
        let header = gltf::binary::Header {
            magic: *b"glTF",
            version: 2,
            length: 0,
        };
        let glb = gltf::Glb {
            header,
            json: serde_json::to_vec(&document)?.into(),
            bin: Some(binary.into()),
        };
        std::fs::write(folder.path().join("model.glb"), glb.to_vec()?)?;
        LoadedNode::read_all(&folder.path().join("model.glb"), &Images::default())
    }

    #[test]
    fn what_harms_a_real_compositor_is_refused() {
        assert_eq!(load(|_| {}, 2).unwrap()[0].primitives.len(), 1);
        assert!(load(|_| {}, 3).is_err());
        for (pointer, value, words) in [
            ("/images/0/uri", json!("wide.png"), "pixels wide"),
            ("/images/0/uri", json!("png.jpg"), "png.jpg"),
            ("/images/0/uri", json!("missing.png"), "missing.png"),
            ("/images/0/uri", json!("../good.png"), "not beside"),
            ("/bufferViews/1/byteLength", json!(400), "past the buffer"),
            ("/accessors/0/max", json!([0.5, 1, 0]), "outside its bounds"),
            ("/materials/0/extensions", json!({}), "is lit"),
            (
                "/nodes/0",
                json!({"mesh": 0, "scale": [-1, 1, 1]}),
                "mirrored",
            ),
            ("/nodes/0", json!({"mesh": 0, "children": [0]}), "nested"),
            ("/scenes", json!([]), "no scene"),
        ] {
            let error = load(
                |document| *document.pointer_mut(pointer).unwrap() = value,
                2,
            )
            .err()
            .expect(pointer);
            assert!(format!("{error:#}").contains(words), "{pointer}: {error:#}");
        }
    }

    #[test]
    fn only_the_two_lit_materials_that_ignore_the_sky_are_accepted() {
        let never_black = json!({
            "extensions": {"KHR_materials_specular": {"specularFactor": 0}},
            "pbrMetallicRoughness": {"baseColorFactor": [0.002, 0.002, 0.002, 1], "metallicFactor": 0, "roughnessFactor": 0},
            "emissiveTexture": {"index": 0, "texCoord": 0}, "emissiveFactor": [1, 1, 1], "alphaMode": "OPAQUE",
        });
        let mut filter = never_black.clone();
        filter["extensions"]["KHR_materials_transmission"] = json!({"transmissionFactor": 1});
        filter["emissiveTexture"]["texCoord"] = json!(1);
        let with = |material: &Value, has_colors: bool| {
            let change = |document: &mut Value| {
                document["materials"][0] = material.clone();
                let attributes = &mut document["meshes"][0]["primitives"][0]["attributes"];
                attributes["TEXCOORD_1"] = json!(2);
                if has_colors {
                    attributes["COLOR_0"] = json!(0);
                }
            };
            load(change, 2).map(|nodes| nodes[0].primitives[0].material.shading)
        };
        assert_eq!(with(&never_black, false).unwrap(), Shading::NeverBlack);
        assert_eq!(with(&filter, true).unwrap(), Shading::Filter);
        assert!(with(&never_black, true).is_err());
        for (material, pointer, value) in [
            (
                &never_black,
                "/pbrMetallicRoughness/baseColorFactor/1",
                json!(0.005),
            ),
            (
                &never_black,
                "/pbrMetallicRoughness/metallicFactor",
                json!(1),
            ),
            (
                &never_black,
                "/extensions/KHR_materials_specular",
                json!({}),
            ),
            (&never_black, "/alphaMode", json!("BLEND")),
            (&filter, "/pbrMetallicRoughness/roughnessFactor", json!(0.1)),
            (
                &filter,
                "/extensions/KHR_materials_transmission/transmissionFactor",
                json!(0.9),
            ),
        ] {
            let mut material = material.clone();
            *material.pointer_mut(pointer).unwrap() = value;
            let error = with(&material, false).expect_err(pointer);
            assert!(error.to_string().contains("is lit"), "{pointer}: {error}");
        }
    }
}
