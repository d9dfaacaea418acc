//! The one GLB writer: a `gltf-json` document, and the buffer that it points into.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use anyhow::{Result, ensure};
use bytemuck::Pod;
use bytes::BufMut;
use glam::{DVec3, Mat4, Vec2, Vec3, Vec4};
use gltf::json::{
    self, Index, Root,
    accessor::{ComponentType, GenericComponentType, Type},
    buffer::{Target, View},
    extensions::material::Unlit,
    image::MimeType,
    mesh::{Mode, Semantic},
    texture::{Info, MagFilter, MinFilter, WrappingMode},
    validation::Checked::Valid,
};

use crate::model::{Mesh, Sampler, Wrap};

const UNLIT_EXTENSION: &str = "KHR_materials_unlit";
const GLB_VERSION: u32 = 2;
/// The file's header and that of its JSON chunk.
const HEADER_BYTES: usize = 20;

pub type AccessorIndex = Index<json::Accessor>;
pub type Attributes = Vec<(Semantic, AccessorIndex)>;

/// Vertices that are stored once, and used both mesh by mesh and all together.
pub struct SharedShape {
    pub parts: Vec<Attributes>,
    pub whole: Attributes,
}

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
    textures: BTreeMap<(String, Sampler), Index<json::Texture>>,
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
        let view = self.view(bytemuck::cast_slice(&binds), None);
        let binds = self
            .root
            .push(accessor(view, binds.len(), ComponentType::F32, Type::Mat4));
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
        let extensions = material.extensions.iter().flat_map(|extensions| {
            let unlit = extensions.unlit.as_ref().map(|_| UNLIT_EXTENSION);
            extensions.others.keys().map(String::as_str).chain(unlit)
        });
        for extension in extensions {
            if !self
                .root
                .extensions_used
                .iter()
                .any(|used| used == extension)
            {
                self.root.extensions_used.push(extension.into());
            }
        }
        self.root.push(material)
    }

    pub fn unlit_material(&mut self, mut material: json::Material) -> Index<json::Material> {
        material.extensions.get_or_insert_default().unlit = Some(Unlit {});
        self.material(material)
    }

    pub fn primitive(
        &mut self,
        mesh: &Mesh,
        layout: VertexLayout,
        material: Index<json::Material>,
    ) -> json::mesh::Primitive {
        let mut attributes = self
            .shape(&[mesh], layout.has_weights, false)
            .parts
            .remove(0);
        if !mesh.colors.is_empty() {
            attributes.push((Semantic::Colors(0), self.colors(&mesh.colors)));
        }
        if layout.has_uvs {
            attributes.push((Semantic::TexCoords(0), self.uvs(&mesh.uvs)));
        }
        primitive(attributes, self.indices(&mesh.indices), material)
    }

    /// Stores the positions, the normals and perhaps the weights of some meshes, end to end.
    ///
    /// Under a filter, normals are turned to lie in the surface. Bevy draws glass black where its normal points at the eye.
    pub fn shape(&mut self, meshes: &[&Mesh], has_weights: bool, is_covered: bool) -> SharedShape {
        use ComponentType::{F32, U16};

        let mut shape = SharedShape {
            parts: vec![Vec::new(); meshes.len()],
            whole: Vec::new(),
        };
        let positions = Vec::from_iter(meshes.iter().map(|mesh| &mesh.positions[..]));
        self.share(&mut shape, Semantic::Positions, &positions, F32, Type::Vec3);
        let along_surface = |normal: &Vec3| normal.cross(Vec3::Y).normalize_or(Vec3::X);
        let normals = Vec::from_iter(meshes.iter().map(|mesh| match is_covered {
            true => Cow::Owned(mesh.normals.iter().map(along_surface).collect()),
            false => Cow::Borrowed(&mesh.normals[..]),
        }));
        self.share(&mut shape, Semantic::Normals, &normals, F32, Type::Vec3);
        if has_weights {
            let split = |mesh: &&Mesh| -> (Vec<_>, Vec<_>) {
                let weights = (0..mesh.positions.len()).map(|vertex| mesh.weights_of(vertex));
                weights
                    .map(|weights| (weights.bones, weights.shares))
                    .unzip()
            };
            let (bones, shares): (Vec<_>, Vec<_>) = meshes.iter().map(split).unzip();
            self.share(&mut shape, Semantic::Joints(0), &bones, U16, Type::Vec4);
            self.share(&mut shape, Semantic::Weights(0), &shares, F32, Type::Vec4);
        }

        let mut whole = [Vec3::MAX, Vec3::MIN];
        let widen = |[min, max]: [Vec3; 2], point: &Vec3| [min.min(*point), max.max(*point)];
        for (part, mesh) in shape.parts.iter().zip(meshes) {
            let bounds = mesh.positions.iter().fold([Vec3::MAX, Vec3::MIN], widen);
            whole = bounds.iter().fold(whole, widen);
            self.set_bounds(part[0].1, bounds);
        }
        self.set_bounds(shape.whole[0].1, whole);
        shape
    }

    fn set_bounds(&mut self, positions: AccessorIndex, [min, max]: [Vec3; 2]) {
        let accessor = &mut self.root.accessors[positions.value()];
        accessor.min = Some(min.to_array().into());
        accessor.max = Some(max.to_array().into());
    }

    fn share<T: Pod>(
        &mut self,
        shape: &mut SharedShape,
        semantic: Semantic,
        lists: &[impl AsRef<[T]>],
        component: ComponentType,
        kind: Type,
    ) {
        let start = self.binary.len();
        let mut count = 0;
        for (part, list) in shape.parts.iter_mut().zip(lists) {
            part.push((
                semantic.clone(),
                self.attribute(list.as_ref(), component, kind, false),
            ));
            count += list.as_ref().len();
        }
        let whole = match &shape.parts[..] {
            [only] => only[only.len() - 1].1,
            _ => {
                let view = self.view_of(start..self.binary.len(), Some(Target::ArrayBuffer));
                self.root.push(accessor(view, count, component, kind))
            }
        };
        shape.whole.push((semantic, whole));
    }

    /// Two bytes a channel, unless one exceeds 1.
    pub fn colors(&mut self, colors: &[Vec4]) -> AccessorIndex {
        if colors.iter().any(|color| color.max_element() > 1.0) {
            return self.attribute(colors, ComponentType::F32, Type::Vec4, false);
        }
        let colors = Vec::from_iter(colors.iter().map(|color| color.to_array().map(quantize)));
        self.attribute(&colors, ComponentType::U16, Type::Vec4, true)
    }

    pub fn normals(&mut self, normals: &[Vec3]) -> AccessorIndex {
        self.attribute(normals, ComponentType::F32, Type::Vec3, false)
    }

    pub fn uvs(&mut self, uvs: &[Vec2]) -> AccessorIndex {
        self.attribute(uvs, ComponentType::F32, Type::Vec2, false)
    }

    /// Half the size of `uvs`, for coordinates from 0 to 1.
    pub fn unit_uvs(&mut self, uvs: impl Iterator<Item = Vec2>) -> AccessorIndex {
        let uvs = Vec::from_iter(uvs.map(|uv| uv.to_array().map(quantize)));
        self.attribute(&uvs, ComponentType::U16, Type::Vec2, true)
    }

    pub fn indices(&mut self, indices: &[u32]) -> AccessorIndex {
        let view = self.view(
            bytemuck::cast_slice(indices),
            Some(Target::ElementArrayBuffer),
        );
        self.root.push(accessor(
            view,
            indices.len(),
            ComponentType::U32,
            Type::Scalar,
        ))
    }

    /// What a material says to use a texture. `image` is called only if `name` is new with this `sampler`.
    pub fn texture(
        &mut self,
        name: &str,
        sampler: Sampler,
        image: impl FnOnce() -> Result<ImageSource>,
    ) -> Result<Info> {
        let key = (name.to_owned(), sampler);
        let index = match self.textures.get(&key) {
            Some(index) => *index,
            None => {
                let texture = json::Texture {
                    source: self.image(image()?),
                    sampler: Some(self.sampler(sampler)),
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

    fn sampler(&mut self, sampler: Sampler) -> Index<json::texture::Sampler> {
        let [wrap_s, wrap_t] = sampler.wrap.map(|wrap| match wrap {
            Wrap::Repeat => WrappingMode::Repeat,
            Wrap::Clamp => WrappingMode::ClampToEdge,
            Wrap::Mirror => WrappingMode::MirroredRepeat,
        });
        let (near, far) = match sampler.is_nearest {
            true => (MagFilter::Nearest, MinFilter::Nearest),
            false => (MagFilter::Linear, MinFilter::Linear),
        };
        self.root.push(json::texture::Sampler {
            mag_filter: Some(Valid(near)),
            min_filter: Some(Valid(far)),
            wrap_s: Valid(wrap_s),
            wrap_t: Valid(wrap_t),
            ..Default::default()
        })
    }

    fn attribute<T: Pod>(
        &mut self,
        items: &[T],
        component: ComponentType,
        kind: Type,
        normalized: bool,
    ) -> AccessorIndex {
        let view = self.view(bytemuck::cast_slice(items), Some(Target::ArrayBuffer));
        self.root.push(json::Accessor {
            normalized,
            ..accessor(view, items.len(), component, kind)
        })
    }

    fn view(&mut self, bytes: &[u8], target: Option<Target>) -> Index<View> {
        let start = self.binary.len();
        self.binary.extend_from_slice(bytes);
        self.binary.resize(self.binary.len().next_multiple_of(4), 0);
        self.view_of(start..start + bytes.len(), target)
    }

    fn view_of(&mut self, bytes: Range<usize>, target: Option<Target>) -> Index<View> {
        self.root.push(View {
            buffer: Index::new(0),
            byte_offset: Some(bytes.start.into()),
            byte_length: bytes.len().into(),
            byte_stride: None,
            target: target.map(Valid),
            name: None,
            extensions: None,
            extras: Default::default(),
        })
    }
}

pub fn primitive(
    attributes: Attributes,
    indices: AccessorIndex,
    material: Index<json::Material>,
) -> json::mesh::Primitive {
    let attributes = attributes
        .into_iter()
        .map(|(semantic, accessor)| (Valid(semantic), accessor));
    json::mesh::Primitive {
        attributes: attributes.collect(),
        indices: Some(indices),
        material: Some(material),
        mode: Valid(Mode::Triangles),
        targets: None,
        extensions: None,
        extras: Default::default(),
    }
}

fn accessor(
    view: Index<View>,
    count: usize,
    component: ComponentType,
    kind: Type,
) -> json::Accessor {
    json::Accessor {
        buffer_view: Some(view),
        byte_offset: None,
        count: count.into(),
        component_type: Valid(GenericComponentType(component)),
        type_: Valid(kind),
        min: None,
        max: None,
        normalized: false,
        sparse: None,
        name: None,
        extensions: None,
        extras: Default::default(),
    }
}

fn quantize(share: f32) -> u16 {
    (share * f32::from(u16::MAX) + 0.5) as u16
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
