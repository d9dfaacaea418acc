//! The one GLB writer: a `gltf-json` document, and the buffer that it points into.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use bytes::BufMut;
use glam::{DVec3, Mat4, Vec3};
use gltf::json::{
    self, Index, Root,
    accessor::{ComponentType, GenericComponentType, Type},
    buffer::{Target, View},
    extensions::material::Unlit,
    image::MimeType,
    mesh::{Mode, Semantic},
    texture::{Info, MagFilter, MinFilter, Sampler, WrappingMode},
    validation::Checked::Valid,
};

use crate::model::{Mesh, Wrap};

const UNLIT_EXTENSION: &str = "KHR_materials_unlit";
const GLB_VERSION: u32 = 2;
/// The file's header and that of its JSON chunk.
const HEADER_BYTES: usize = 20;

pub enum ImageSource {
    Uri(String),
    /// The content of a PNG or JPEG file.
    Embedded(Vec<u8>),
}

/// The attributes to write besides positions, normals and any colours.
#[derive(Clone, Copy, Default)]
pub struct VertexLayout {
    pub has_uvs: bool,
    pub has_weights: bool,
}

#[derive(Default)]
pub struct GlbWriter {
    root: Root,
    binary: Vec<u8>,
    textures: BTreeMap<(String, [Wrap; 2]), Index<json::Texture>>,
    /// Translations that `gltf-json` would round to `f32`, although glTF's numbers have no such limit.
    exact_translations: Vec<(Index<json::Node>, DVec3)>,
}

impl GlbWriter {
    pub fn node(&mut self, node: json::Node) -> Index<json::Node> {
        self.root.push(node)
    }

    pub fn node_at(&mut self, translation: DVec3, node: json::Node) -> Index<json::Node> {
        let rounded = translation.as_vec3();
        let index = self.node(json::Node {
            translation: Some(rounded.to_array()),
            ..node
        });
        // Even a value that fits in `f32` is printed with too few digits to be read back as `f64`.
        if translation != DVec3::ZERO {
            self.exact_translations.push((index, translation));
        }
        index
    }

    pub fn mesh(&mut self, primitives: Vec<json::mesh::Primitive>) -> Index<json::Mesh> {
        self.root.push(json::Mesh {
            primitives,
            name: None,
            weights: None,
            extensions: None,
            extras: Default::default(),
        })
    }

    /// A skin that is bound at the identity.
    pub fn skin(&mut self, joints: Vec<Index<json::Node>>) -> Index<json::Skin> {
        let binds = vec![Mat4::IDENTITY; joints.len()];
        let binds = self.accessor(&binds, ComponentType::F32, Type::Mat4, None);
        let binds = self.root.push(binds);
        self.root.push(json::Skin {
            joints,
            inverse_bind_matrices: Some(binds),
            name: None,
            skeleton: None,
            extensions: None,
            extras: Default::default(),
        })
    }

    pub fn material(&mut self, material: json::Material) -> Index<json::Material> {
        self.root.push(material)
    }

    pub fn unlit_material(&mut self, mut material: json::Material) -> Index<json::Material> {
        material.extensions.get_or_insert_default().unlit = Some(Unlit {});
        let used = &mut self.root.extensions_used;
        if !used.iter().any(|name| name == UNLIT_EXTENSION) {
            used.push(UNLIT_EXTENSION.into());
        }
        self.material(material)
    }

    pub fn primitive(
        &mut self,
        mesh: &Mesh,
        layout: VertexLayout,
        material: Index<json::Material>,
    ) -> json::mesh::Primitive {
        use ComponentType::{F32, U16, U32};

        let mut min = Vec3::MAX;
        let mut max = Vec3::MIN;
        for position in &mesh.positions {
            min = min.min(*position);
            max = max.max(*position);
        }
        let positions = json::Accessor {
            min: Some(min.to_array().into()),
            max: Some(max.to_array().into()),
            ..self.attribute(&mesh.positions, F32, Type::Vec3)
        };
        let mut accessors = vec![
            (Semantic::Positions, positions),
            (
                Semantic::Normals,
                self.attribute(&mesh.normals, F32, Type::Vec3),
            ),
        ];
        if !mesh.colors.is_empty() {
            let quantize = |channel: f32| (channel * f32::from(u16::MAX) + 0.5) as u16;
            let colors = Vec::from_iter(
                mesh.colors
                    .iter()
                    .map(|color| color.to_array().map(quantize)),
            );
            let colors = json::Accessor {
                normalized: true,
                ..self.attribute(&colors, U16, Type::Vec4)
            };
            accessors.push((Semantic::Colors(0), colors));
        }
        if layout.has_uvs {
            accessors.push((
                Semantic::TexCoords(0),
                self.attribute(&mesh.uvs, F32, Type::Vec2),
            ));
        }
        if layout.has_weights {
            let weights = (0..mesh.positions.len()).map(|vertex| mesh.weights_of(vertex));
            let (bones, shares): (Vec<_>, Vec<_>) = weights
                .map(|weights| (weights.bones, weights.shares))
                .unzip();
            accessors.push((Semantic::Joints(0), self.attribute(&bones, U16, Type::Vec4)));
            accessors.push((
                Semantic::Weights(0),
                self.attribute(&shares, F32, Type::Vec4),
            ));
        }
        let mut attributes = BTreeMap::new();
        for (semantic, accessor) in accessors {
            attributes.insert(Valid(semantic), self.root.push(accessor));
        }
        let indices = self.accessor(
            &mesh.indices,
            U32,
            Type::Scalar,
            Some(Target::ElementArrayBuffer),
        );
        json::mesh::Primitive {
            attributes,
            indices: Some(self.root.push(indices)),
            material: Some(material),
            mode: Valid(Mode::Triangles),
            targets: None,
            extensions: None,
            extras: Default::default(),
        }
    }

    /// What a material says to use a texture. `image` is called only if `name` is new with this `wrap`.
    pub fn texture(
        &mut self,
        name: &str,
        wrap: [Wrap; 2],
        image: impl FnOnce() -> Result<ImageSource>,
    ) -> Result<Info> {
        let key = (name.to_owned(), wrap);
        let index = match self.textures.get(&key) {
            Some(index) => *index,
            None => {
                let texture = json::Texture {
                    source: self.image(image()?),
                    sampler: Some(self.sampler(wrap)),
                    name: None,
                    extensions: None,
                    extras: Default::default(),
                };
                let index = self.root.push(texture);
                self.textures.insert(key, index);
                index
            }
        };
        Ok(Info {
            index,
            tex_coord: 0,
            extensions: None,
            extras: Default::default(),
        })
    }

    /// The file, with one scene that holds these nodes.
    pub fn finish(mut self, nodes: Vec<Index<json::Node>>) -> Result<Vec<u8>> {
        self.root.asset.generator = Some("Planetfall".into());
        self.root.scene = Some(self.root.push(json::Scene {
            nodes,
            name: None,
            extensions: None,
            extras: Default::default(),
        }));
        if !self.binary.is_empty() {
            self.root.push(json::Buffer {
                byte_length: self.binary.len().into(),
                name: None,
                uri: None,
                extensions: None,
                extras: Default::default(),
            });
        }
        let document = self.document()?;
        pack(document, self.binary)
    }

    fn document(&self) -> serde_json::Result<Vec<u8>> {
        if self.exact_translations.is_empty() {
            return self.root.to_vec();
        }
        let mut document = serde_json::to_value(&self.root)?;
        for (node, translation) in &self.exact_translations {
            document["nodes"][node.value()]["translation"] = translation.to_array().into();
        }
        serde_json::to_vec(&document)
    }

    fn image(&mut self, source: ImageSource) -> Index<json::Image> {
        let mut image = json::Image {
            buffer_view: None,
            mime_type: None,
            name: None,
            uri: None,
            extensions: None,
            extras: Default::default(),
        };
        match source {
            ImageSource::Uri(uri) => image.uri = Some(uri),
            ImageSource::Embedded(bytes) => {
                let is_jpeg = bytes.starts_with(&[0xff, 0xd8]);
                let media_type = if is_jpeg { "image/jpeg" } else { "image/png" };
                image.mime_type = Some(MimeType(media_type.into()));
                image.buffer_view = Some(self.view(&bytes, None));
            }
        }
        self.root.push(image)
    }

    fn sampler(&mut self, wrap: [Wrap; 2]) -> Index<Sampler> {
        let [wrap_s, wrap_t] = wrap.map(|wrap| match wrap {
            Wrap::Repeat => WrappingMode::Repeat,
            Wrap::Clamp => WrappingMode::ClampToEdge,
            Wrap::Mirror => WrappingMode::MirroredRepeat,
        });
        self.root.push(Sampler {
            mag_filter: Some(Valid(MagFilter::Linear)),
            min_filter: Some(Valid(MinFilter::Linear)),
            wrap_s: Valid(wrap_s),
            wrap_t: Valid(wrap_t),
            ..Sampler::default()
        })
    }

    fn attribute<T: Pod>(
        &mut self,
        items: &[T],
        component: ComponentType,
        shape: Type,
    ) -> json::Accessor {
        self.accessor(items, component, shape, Some(Target::ArrayBuffer))
    }

    /// Stores the items. The caller adds the accessor to the document.
    fn accessor<T: Pod>(
        &mut self,
        items: &[T],
        component: ComponentType,
        shape: Type,
        target: Option<Target>,
    ) -> json::Accessor {
        json::Accessor {
            buffer_view: Some(self.view(bytemuck::cast_slice(items), target)),
            byte_offset: None,
            count: items.len().into(),
            component_type: Valid(GenericComponentType(component)),
            type_: Valid(shape),
            min: None,
            max: None,
            normalized: false,
            sparse: None,
            name: None,
            extensions: None,
            extras: Default::default(),
        }
    }

    fn view(&mut self, bytes: &[u8], target: Option<Target>) -> Index<View> {
        let view = View {
            buffer: Index::new(0),
            byte_offset: Some(self.binary.len().into()),
            byte_length: bytes.len().into(),
            byte_stride: None,
            target: target.map(Valid),
            name: None,
            extensions: None,
            extras: Default::default(),
        };
        self.binary.extend_from_slice(bytes);
        self.binary.resize(self.binary.len().next_multiple_of(4), 0);
        self.root.push(view)
    }
}

/// Puts the headers and the document in front of the buffer. `gltf::Glb` would copy the buffer, and
/// fresh pages for a second copy cost more than all the rest of writing.
fn pack(mut document: Vec<u8>, mut binary: Vec<u8>) -> Result<Vec<u8>> {
    document.resize(document.len().next_multiple_of(4), b' ');
    let mut binary_header = Vec::new();
    if !binary.is_empty() {
        binary_header.put_u32_le(binary.len() as u32);
        binary_header.put_slice(b"BIN\0");
    }
    let length = HEADER_BYTES + document.len() + binary_header.len() + binary.len();
    ensure!(length < i32::MAX as usize, "it would be larger than 2 GB");
    let mut front = b"glTF".to_vec();
    front.put_u32_le(GLB_VERSION);
    front.put_u32_le(length as u32);
    front.put_u32_le(document.len() as u32);
    front.put_slice(b"JSON");
    front.put_slice(&document);
    front.put_slice(&binary_header);
    binary.splice(..0, front);
    Ok(binary)
}
