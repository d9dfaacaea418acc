//! The parts of a GLB file, gathered one by one.

use anyhow::{Result, ensure};
use bytes::BufMut;
use glam::Vec3;
use serde_json::{Value as Json, json};

use crate::model::{Mesh, Wrap};

pub const UNSIGNED_SHORT: u32 = 5123;
pub const FLOAT: u32 = 5126;
pub const VERTEX_BUFFER: u32 = 34962;
const UNSIGNED_INT: u32 = 5125;
const INDEX_BUFFER: u32 = 34963;
const LINEAR: u32 = 9729;

pub struct GlbFile {
    pub json: Json,
    binary: Vec<u8>,
    texture_names: Vec<String>,
}

impl GlbFile {
    pub fn new() -> Self {
        Self {
            json: json!({"asset": {"version": "2.0", "generator": "Planetfall"}, "scene": 0, "scenes": [{}]}),
            binary: Vec::new(),
            texture_names: Vec::new(),
        }
    }

    pub fn push(&mut self, list: &str, item: Json) -> usize {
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

    pub fn view(&mut self, bytes: &[u8], target: Option<u32>) -> usize {
        let mut view =
            json!({"buffer": 0, "byteOffset": self.binary.len(), "byteLength": bytes.len()});
        if let Some(target) = target {
            view["target"] = json!(target);
        }
        self.binary.extend_from_slice(bytes);
        self.binary.resize(self.binary.len().next_multiple_of(4), 0);
        self.push("bufferViews", view)
    }

    pub fn accessor<T: bytemuck::Pod>(
        &mut self,
        items: &[T],
        target: u32,
        mut accessor: Json,
    ) -> usize {
        accessor["bufferView"] = json!(self.view(bytemuck::cast_slice(items), Some(target)));
        accessor["count"] = json!(items.len());
        self.push("accessors", accessor)
    }

    pub fn indices(&mut self, indices: &[u32]) -> usize {
        self.accessor(
            indices,
            INDEX_BUFFER,
            json!({"componentType": UNSIGNED_INT, "type": "SCALAR"}),
        )
    }

    pub fn attributes(&mut self, mesh: &Mesh, is_textured: bool) -> Json {
        let widen =
            |(min, max): (Vec3, Vec3), position: &Vec3| (min.min(*position), max.max(*position));
        let (min, max) = mesh.positions.iter().fold((Vec3::MAX, Vec3::MIN), widen);
        let floats = |shape: &str| json!({"componentType": FLOAT, "type": shape});
        let bounded = json!({"componentType": FLOAT, "type": "VEC3", "min": min.to_array(), "max": max.to_array()});
        let mut attributes = json!({
            "POSITION": self.accessor(&mesh.positions, VERTEX_BUFFER, bounded),
            "NORMAL": self.accessor(&mesh.normals, VERTEX_BUFFER, floats("VEC3")),
        });
        if !mesh.colors.is_empty() {
            let colors = Vec::from_iter(mesh.colors.iter().map(|color| {
                color
                    .to_array()
                    .map(|channel| (channel * 65535.0 + 0.5) as u16)
            }));
            let normalized =
                json!({"componentType": UNSIGNED_SHORT, "type": "VEC4", "normalized": true});
            attributes["COLOR_0"] = json!(self.accessor(&colors, VERTEX_BUFFER, normalized));
        }
        if is_textured {
            attributes["TEXCOORD_0"] =
                json!(self.accessor(&mesh.uvs, VERTEX_BUFFER, floats("VEC2")));
        }
        attributes
    }

    /// The image must be a PNG or a JPEG.
    pub fn embed(&mut self, image: &[u8]) -> Json {
        let media_type = if image.starts_with(&[0xff, 0xd8]) {
            "image/jpeg"
        } else {
            "image/png"
        };
        json!({"bufferView": self.view(image, None), "mimeType": media_type})
    }

    /// What a material says to use a texture. `image` is called only for a name that is new.
    pub fn texture(
        &mut self,
        name: &str,
        wrap: [Wrap; 2],
        image: impl FnOnce(&mut Self) -> Result<Json>,
    ) -> Result<Json> {
        let name = format!("{name} {wrap:?}");
        if let Some(index) = self.texture_names.iter().position(|known| *known == name) {
            return Ok(json!({"index": index}));
        }
        let image = image(self)?;
        self.texture_names.push(name);
        let [wrap_s, wrap_t] = wrap.map(|wrap| match wrap {
            Wrap::Repeat => 10497,
            Wrap::Clamp => 33071,
            Wrap::Mirror => 33648,
        });
        let sampler = self.push(
            "samplers",
            json!({"magFilter": LINEAR, "minFilter": LINEAR, "wrapS": wrap_s, "wrapT": wrap_t}),
        );
        let source = self.push("images", image);
        Ok(json!({"index": self.push("textures", json!({"source": source, "sampler": sampler}))}))
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        let mut binary_head = Vec::new();
        if !self.binary.is_empty() {
            self.json["buffers"] = json!([{"byteLength": self.binary.len()}]);
            binary_head.put_u32_le(self.binary.len() as u32);
            binary_head.put_slice(b"BIN\0");
        }
        let mut json = serde_json::to_vec(&self.json)?;
        json.resize(json.len().next_multiple_of(4), b' ');
        let length = 20 + json.len() + binary_head.len() + self.binary.len();
        ensure!(length < i32::MAX as usize, "it would be larger than 2 GB");
        let mut head = b"glTF".to_vec();
        [2, length, json.len()]
            .into_iter()
            .for_each(|word| head.put_u32_le(word as u32));
        // In place: fresh pages for a second copy cost more than all the rest of writing.
        self.binary
            .splice(..0, [&head[..], b"JSON", &json, &binary_head].concat());
        Ok(self.binary)
    }
}
