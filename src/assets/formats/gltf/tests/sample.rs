//! Small glTF files, built to order.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::{
    assets::formats::tests::{decode_first, draco_triangles},
    model::Model,
};

pub const SQUARE: [[f32; 3]; 4] = [
    [0.0, 0.0, 0.0],
    [1.0, 0.0, 0.0],
    [0.0, 1.0, 0.0],
    [1.0, 1.0, 0.0],
];
const PRIMITIVE: &str = "/meshes/0/primitives/0";
pub const U8: u32 = 5121;
pub const I16: u32 = 5122;
pub const F32: u32 = 5126;

pub struct Sample {
    json: Value,
    pub binary: Vec<u8>,
}

impl Sample {
    /// A unit square with no normals, scene or position bounds.
    pub fn square() -> Self {
        let json = json!({"asset": {}, "nodes": [{"mesh": 0}], "meshes": [{"primitives": [{}]}],
            "buffers": [{}], "bufferViews": [], "accessors": []});
        let mut sample = Self {
            json,
            binary: Vec::new(),
        }
        .attribute("POSITION", "VEC3", F32, &SQUARE);
        let indices = sample.accessor("SCALAR", U8, &[0_u8, 1, 2, 2, 1, 3]);
        sample.primitive("indices", json!(indices))
    }

    pub fn view(&mut self, bytes: &[u8]) -> usize {
        let views = self.json["bufferViews"].as_array_mut().unwrap();
        views
            .push(json!({"buffer": 0, "byteOffset": self.binary.len(), "byteLength": bytes.len()}));
        self.binary.extend(bytes);
        views.len() - 1
    }

    pub fn accessor<T: bytemuck::Pod>(
        &mut self,
        shape: &str,
        component: u32,
        items: &[T],
    ) -> usize {
        let view = self.view(bytemuck::cast_slice(items));
        let accessors = self.json["accessors"].as_array_mut().unwrap();
        accessors.push(json!({"bufferView": view, "type": shape, "componentType": component, "count": items.len()}));
        accessors.len() - 1
    }

    pub fn attribute<T: bytemuck::Pod>(
        mut self,
        name: &str,
        shape: &str,
        component: u32,
        items: &[T],
    ) -> Self {
        let index = self.accessor(shape, component, items);
        self.primitive(&format!("attributes/{name}"), json!(index))
    }

    pub fn primitive(self, path: &str, value: Value) -> Self {
        self.with(&format!("{PRIMITIVE}/{path}"), value)
    }

    pub fn with(mut self, path: &str, value: Value) -> Self {
        let place =
            path.split('/')
                .skip(1)
                .fold(&mut self.json, |json, key| match key.parse::<usize>() {
                    Ok(index) => &mut json[index],
                    Err(_) => &mut json[key],
                });
        *place = value;
        self
    }

    pub fn without_indices(mut self) -> Self {
        self.json
            .pointer_mut(PRIMITIVE)
            .unwrap()
            .as_object_mut()
            .unwrap()
            .remove("indices");
        self
    }

    pub fn textured(self, image: Value) -> Self {
        self.primitive("material", json!(0))
            .with(
                "/materials",
                json!([{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}]),
            )
            .with("/textures", json!([{"source": 0}]))
            .with("/images", json!([image]))
    }

    pub fn glb(&self) -> Vec<u8> {
        let chunk =
            |kind: &[u8], bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), kind, bytes].concat();
        let chunks = [
            chunk(b"JSON", self.json.to_string().as_bytes()),
            chunk(b"BIN\0", &self.binary),
        ]
        .concat();
        [
            b"glTF\x02\0\0\0",
            &(chunks.len() as u32 + 12).to_le_bytes()[..],
            &chunks,
        ]
        .concat()
    }

    pub fn gltf(self) -> Vec<u8> {
        let uri = format!(
            "data:application/octet-stream;base64,{}",
            STANDARD.encode(&self.binary)
        );
        self.with("/buffers/0/uri", json!(uri))
            .json
            .to_string()
            .into()
    }

    pub fn decode(&self) -> Result<Model> {
        decode_first(&[("m.glb", self.glb())])
    }
}

pub fn draco() -> Sample {
    let mut sample = Sample::square().primitive("attributes/TEXCOORD_0", json!(0));
    let view = sample.view(&draco_triangles([0, 0]));
    let packing = json!({"bufferView": view, "attributes": {"POSITION": 0, "TEXCOORD_0": 1}});
    sample.primitive("extensions/KHR_draco_mesh_compression", packing)
}

pub fn meshopt() -> Sample {
    let mut sample = Sample::square().with("/accessors/1/componentType", json!(5123));
    let vertices = meshopt::encode_vertex_buffer(&SQUARE).unwrap();
    let indices = meshopt::encode_index_buffer(&[0, 1, 2, 2, 1, 3], 4).unwrap();
    for (target, bytes, mode, count, stride) in [
        (0, vertices, "ATTRIBUTES", 4, 12),
        (1, indices, "TRIANGLES", 6, 2),
    ] {
        let packing = json!({"buffer": 0, "byteOffset": sample.binary.len(), "byteLength": bytes.len(),
            "mode": mode, "count": count, "byteStride": stride});
        sample.binary.extend(bytes);
        sample.json["bufferViews"][target] =
            json!({"buffer": 1, "extensions": {"EXT_meshopt_compression": packing}});
    }
    sample
}

pub fn sparse() -> Sample {
    let mut sample = Sample::square();
    let indices = sample.view(&[3]);
    let values = sample.view(bytemuck::bytes_of(&[4.0_f32, 5.0, 6.0]));
    let sparse = json!({"count": 1, "indices": {"bufferView": indices, "componentType": U8}, "values": {"bufferView": values}});
    sample.with("/accessors/0/sparse", sparse)
}

/// A skinned mesh whose joint is 7 m along z, and whose own node is 100 m along x.
pub fn skinned() -> Sample {
    Sample::square()
        .attribute("JOINTS_0", "VEC4", U8, &[[0_u8; 4]; 4])
        .attribute("WEIGHTS_0", "VEC4", U8, &[[255_u8, 0, 0, 0]; 4])
        .with(
            "/nodes",
            json!([{"mesh": 0, "skin": 0, "translation": [100, 0, 0]}, {"translation": [0, 0, 7]}]),
        )
        .with("/skins", json!([{"joints": [1]}]))
}
