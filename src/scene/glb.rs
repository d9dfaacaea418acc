//! Writes baked meshes as a GLB that uses nothing a compositor could trip on.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use glam::{DVec3, Mat4, Vec3};
use serde_json::{Value as Json, json};

use super::{
    bake::{Baked, Batch},
    look::Alpha,
    update::{HIDDEN_SCALE, Parts, RIG_NAME, part_name},
};
use crate::assets::{
    model::{Mesh, Wrap},
    texture::Texture,
};

/// Stardust 0.51 replaces a material by any other that looks alike, ignoring whether it is lit.
/// A roughness that nobody else uses keeps ours apart; unlit materials do not show it.
const SIGNATURE_ROUGHNESS: f64 = 0.9137;
const UNSIGNED_SHORT: u32 = 5123;
const UNSIGNED_INT: u32 = 5125;
const FLOAT: u32 = 5126;
const VERTEX_BUFFER: u32 = 34962;
const INDEX_BUFFER: u32 = 34963;
const LINEAR: u32 = 9729;

#[derive(Clone, Copy, PartialEq)]
pub enum Textures {
    /// Named by file, so that models share them.
    Beside,
    Embedded,
}

#[derive(Default)]
struct Writer<'a> {
    json: Json,
    binary: Vec<u8>,
    texture_names: Vec<&'a str>,
}

/// The meshes' origin is put at `offset`.
pub fn write(baked: &Baked, parts: Parts, textures: Textures, offset: DVec3) -> Result<Vec<u8>> {
    let json =
        json!({"asset": {"version": "2.0", "generator": "Planetfall"}, "scene": 0, "scenes": [{}]});
    let mut writer = Writer {
        json,
        ..Writer::default()
    };
    let is_skinned = matches!(parts, Parts::Bones(_));
    let primitives: Vec<_> = baked
        .batches
        .iter()
        .map(|batch| writer.primitive(batch, textures, is_skinned))
        .collect::<Result<_>>()?;
    let groups = primitives.chunks(if parts == Parts::Tinted {
        1
    } else {
        usize::MAX
    });
    let meshes = Vec::from_iter(
        groups.map(|primitives| writer.push("meshes", json!({"primitives": primitives}))),
    );
    let (copies, scale) = if let Parts::Sprites(count) = parts {
        (count, HIDDEN_SCALE)
    } else {
        (1, 1.0)
    };
    let mut nodes = Vec::from_iter(meshes.repeat(copies).into_iter().enumerate().map(|(index, mesh)| {
        writer.push("nodes", json!({"name": part_name(index), "mesh": mesh, "translation": offset.to_array(), "scale": ([scale; 3])}))
    }));
    if let Some(body) = nodes.first().copied() {
        if let Parts::Bones(count) = parts {
            nodes.push(writer.rig(body, count));
        }
        writer.json["scenes"][0]["nodes"] = json!(nodes);
        writer.json["extensionsUsed"] = json!(["KHR_materials_unlit"]);
        writer.json["buffers"] = json!([{"byteLength": writer.binary.len()}]);
    }

    let json = serde_json::to_vec(&writer.json)?;
    ensure!(
        json.len() + writer.binary.len() < i32::MAX as usize,
        "it would be larger than 2 GB"
    );
    let header = gltf::binary::Header {
        magic: *b"glTF",
        version: 2,
        length: 0,
    };
    let bin = (!writer.binary.is_empty()).then_some(Cow::Owned(writer.binary));
    Ok(gltf::Glb {
        header,
        json: Cow::Owned(json),
        bin,
    }
    .to_vec()?)
}

impl<'a> Writer<'a> {
    fn push(&mut self, list: &str, item: Json) -> usize {
        match &mut self.json[list] {
            Json::Array(items) => {
                items.push(item);
                items.len() - 1
            }
            absent => {
                *absent = Json::Array(vec![item]);
                0
            }
        }
    }

    fn view(&mut self, bytes: &[u8], target: Option<u32>) -> usize {
        let mut view =
            json!({"buffer": 0, "byteOffset": self.binary.len(), "byteLength": bytes.len()});
        if let Some(target) = target {
            view["target"] = json!(target);
        }
        self.binary.extend_from_slice(bytes);
        self.binary.resize(self.binary.len().next_multiple_of(4), 0);
        self.push("bufferViews", view)
    }

    fn accessor<T: bytemuck::Pod>(
        &mut self,
        items: &[T],
        target: u32,
        mut accessor: Json,
    ) -> usize {
        accessor["bufferView"] = json!(self.view(bytemuck::cast_slice(items), Some(target)));
        accessor["count"] = json!(items.len());
        self.push("accessors", accessor)
    }

    /// Gives the node that the bones hang on. They start where they leave the body as it is.
    fn rig(&mut self, body: usize, count: usize) -> usize {
        // Stardust 0.51 can address only nodes that have a mesh, so each gets one that shows nothing.
        let point =
            json!({"componentType": FLOAT, "type": "VEC3", "min": [0, 0, 0], "max": [0, 0, 0]});
        let attributes = json!({
            "POSITION": self.accessor(&[Vec3::ZERO; 3], VERTEX_BUFFER, point),
            "NORMAL": self.accessor(&[Vec3::Y; 3], VERTEX_BUFFER, json!({"componentType": FLOAT, "type": "VEC3"})),
        });
        let indices = self.accessor(
            &[0_u32, 1, 2],
            INDEX_BUFFER,
            json!({"componentType": UNSIGNED_INT, "type": "SCALAR"}),
        );
        let material = self.push("materials", plain_material());
        let primitive = json!({"attributes": attributes, "indices": indices, "material": material});
        let mesh = self.push("meshes", json!({"primitives": [primitive]}));
        let bones = Vec::from_iter(
            (0..count)
                .map(|index| self.push("nodes", json!({"name": part_name(index), "mesh": mesh}))),
        );

        let binds = vec![Mat4::IDENTITY; count];
        let view = self.view(bytemuck::cast_slice(&binds), None);
        let binds = self.push(
            "accessors",
            json!({"bufferView": view, "componentType": FLOAT, "type": "MAT4", "count": count}),
        );
        let skin = self.push(
            "skins",
            json!({"joints": bones, "inverseBindMatrices": binds}),
        );
        self.json["nodes"][body] =
            json!({"name": "body", "mesh": self.json["nodes"][body]["mesh"], "skin": skin});
        self.push(
            "nodes",
            json!({"name": RIG_NAME, "mesh": mesh, "children": bones}),
        )
    }

    fn weights(&mut self, mesh: &Mesh) -> [usize; 2] {
        let weights = (0..mesh.positions.len()).map(|vertex| mesh.weights_of(vertex));
        let (bones, shares): (Vec<_>, Vec<_>) = weights
            .map(|weights| (weights.bones, weights.shares))
            .unzip();
        [
            self.accessor(
                &bones,
                VERTEX_BUFFER,
                json!({"componentType": UNSIGNED_SHORT, "type": "VEC4"}),
            ),
            self.accessor(
                &shares,
                VERTEX_BUFFER,
                json!({"componentType": FLOAT, "type": "VEC4"}),
            ),
        ]
    }

    fn primitive(
        &mut self,
        batch: &'a Batch,
        textures: Textures,
        is_skinned: bool,
    ) -> Result<Json> {
        let mesh = &batch.mesh;
        let (min, max) = bounds(&mesh.positions);
        let colors = Vec::from_iter(mesh.colors.iter().map(|color| {
            color
                .to_array()
                .map(|channel| (channel * 65535.0 + 0.5) as u16)
        }));
        let floats = |shape: &str| json!({"componentType": FLOAT, "type": shape});
        let bounded = json!({"componentType": FLOAT, "type": "VEC3", "min": min.to_array(), "max": max.to_array()});
        let normalized =
            json!({"componentType": UNSIGNED_SHORT, "type": "VEC4", "normalized": true});
        let mut attributes = json!({
            "POSITION": self.accessor(&mesh.positions, VERTEX_BUFFER, bounded),
            // Unused by an unlit material, but without them the compositor unshares every vertex.
            "NORMAL": self.accessor(&mesh.normals, VERTEX_BUFFER, floats("VEC3")),
            "COLOR_0": self.accessor(&colors, VERTEX_BUFFER, normalized),
        });
        if batch.texture.is_some() {
            attributes["TEXCOORD_0"] =
                json!(self.accessor(&mesh.uvs, VERTEX_BUFFER, floats("VEC2")));
        }
        if is_skinned {
            [attributes["JOINTS_0"], attributes["WEIGHTS_0"]] = self.weights(mesh).map(Json::from);
        }
        let indices = self.accessor(
            &mesh.indices,
            INDEX_BUFFER,
            json!({"componentType": UNSIGNED_INT, "type": "SCALAR"}),
        );
        Ok(
            json!({"attributes": attributes, "indices": indices, "material": self.material(batch, textures)?}),
        )
    }

    fn material(&mut self, batch: &'a Batch, textures: Textures) -> Result<usize> {
        let mut material = plain_material();
        match batch.alpha {
            Alpha::Opaque => {}
            Alpha::Mask(cutoff) => {
                material["alphaMode"] = json!("MASK");
                material["alphaCutoff"] = json!(f64::from(cutoff) / 255.0);
            }
            Alpha::Blend => material["alphaMode"] = json!("BLEND"),
        }
        if let Some(texture) = &batch.texture {
            material["pbrMetallicRoughness"]["baseColorTexture"] =
                json!({"index": self.texture(texture, textures)?});
        }
        Ok(self.push("materials", material))
    }

    fn texture(&mut self, texture: &'a Texture, textures: Textures) -> Result<usize> {
        let name = texture.file.name();
        if let Some(index) = self.texture_names.iter().position(|known| *known == name) {
            return Ok(index);
        }
        self.texture_names.push(name);
        let image = match textures {
            Textures::Beside => json!({"uri": name}),
            Textures::Embedded => {
                let bytes = std::fs::read(texture.file.path())
                    .context("cannot read a converted texture")?;
                let media_type = if name.ends_with(".jpg") {
                    "image/jpeg"
                } else {
                    "image/png"
                };
                json!({"bufferView": self.view(&bytes, None), "mimeType": media_type})
            }
        };
        let [wrap_s, wrap_t] = texture.wrap.map(|wrap| match wrap {
            Wrap::Repeat => 10497,
            Wrap::Clamp => 33071,
            Wrap::Mirror => 33648,
        });
        let sampler = self.push(
            "samplers",
            json!({"magFilter": LINEAR, "wrapS": wrap_s, "wrapT": wrap_t}),
        );
        let source = self.push("images", image);
        Ok(self.push("textures", json!({"source": source, "sampler": sampler})))
    }
}

fn plain_material() -> Json {
    json!({
        "pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": SIGNATURE_ROUGHNESS},
        "extensions": {"KHR_materials_unlit": {}},
    })
}

fn bounds(positions: &[Vec3]) -> (Vec3, Vec3) {
    positions
        .iter()
        .fold((Vec3::MAX, Vec3::MIN), |(min, max), position| {
            (min.min(*position), max.max(*position))
        })
}
