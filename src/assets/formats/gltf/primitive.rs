//! A glTF primitive as a mesh.

use anyhow::Result;
use glam::{Mat4, Vec3, Vec4, Vec4Swizzles};
use serde_json::Value;

use super::{accessor::Accessor, document::Document};
use crate::{
    assets::formats::{
        draco::{DracoMesh, Values},
        json::Lenient,
        mesh::{Corner, MeshBuilder},
        parts::PartList,
    },
    model::{Mesh, skeleton::Weights},
};

const TRIANGLES: usize = 4;
const STRIP: usize = 5;
const FAN: usize = 6;

enum Attribute<'a> {
    Plain(Accessor<'a>),
    Draco(Values),
}

struct Vertices<'a> {
    positions: Attribute<'a>,
    normals: Option<Attribute<'a>>,
    uvs: Option<Attribute<'a>>,
    second_uvs: Option<Attribute<'a>>,
    colors: Option<Attribute<'a>>,
    skin: Option<Skin<'a>>,
    /// The blend shapes that open the mouth, with their weights.
    mouth: Vec<(Accessor<'a>, f32)>,
}

struct Skin<'a> {
    transforms: &'a [Mat4],
    joints: Attribute<'a>,
    weights: Attribute<'a>,
}

pub fn has_weights(primitive: &Value) -> bool {
    ["JOINTS_0", "WEIGHTS_0"]
        .iter()
        .all(|name| primitive["attributes"].get(name).is_some())
}

pub fn is_triangles(primitive: &Value) -> bool {
    matches!(
        primitive["mode"].whole(),
        None | Some(TRIANGLES | STRIP | FAN)
    )
}

/// Points and lines give an empty mesh. Only broken positions or indices are an error.
pub fn build(
    document: &Document,
    [node, primitive]: [&Value; 2],
    [first_uvs, second_uvs]: [usize; 2],
    joints: Option<&[Mat4]>,
    mouth_shapes: &[(usize, f32)],
    parts: &mut PartList,
) -> Result<Mesh> {
    let mode = primitive["mode"].whole().unwrap_or(TRIANGLES);
    let attributes = &primitive["attributes"];
    if !is_triangles(primitive) || attributes["POSITION"].is_null() {
        return Ok(Mesh::default());
    }
    let packing = &primitive["extensions"]["KHR_draco_mesh_compression"];
    let draco = packing
        .get("bufferView")
        .map(|view| DracoMesh::decode(document.view(view)?))
        .transpose()?;
    let attribute = |name: &str| {
        let is_fraction = matches!(name, "COLOR_0" | "WEIGHTS_0");
        let normalized =
            is_fraction || document.json["accessors"].at(&attributes[name])["normalized"] == true;
        let packed = draco.as_ref().zip(packing["attributes"][name].whole());
        if let Some(values) = packed.and_then(|(draco, id)| draco.with_id(id, normalized)) {
            return Ok(Attribute::Draco(values));
        }
        let accessor = Accessor::open(document, &attributes[name])?;
        anyhow::Ok(Attribute::Plain(if is_fraction {
            accessor.into_normalized()
        } else {
            accessor
        }))
    };
    let optional = |name: &str| attributes.get(name).and_then(|_| attribute(name).ok());
    let vertices = Vertices {
        positions: attribute("POSITION")?,
        normals: optional("NORMAL"),
        uvs: optional(&format!("TEXCOORD_{first_uvs}")).or_else(|| optional("TEXCOORD_0")),
        second_uvs: optional(&format!("TEXCOORD_{second_uvs}")),
        colors: optional("COLOR_0"),
        mouth: Vec::from_iter(mouth_shapes.iter().filter_map(|(target, weight)| {
            let offsets = primitive["targets"][target].get("POSITION")?;
            Some((Accessor::open(document, offsets).ok()?, *weight))
        })),
        skin: joints.and_then(|transforms| {
            Some(Skin {
                transforms,
                joints: optional("JOINTS_0")?,
                weights: optional("WEIGHTS_0")?,
            })
        }),
    };

    let mut builder = MeshBuilder::default();
    // A mirror in the joints goes into the vertices, which turns the triangles over.
    let is_mirrored = joints
        .and_then(<[_]>::first)
        .is_some_and(|joint| joint.determinant() < 0.0);
    let mut add = |[a, b, c]: [Option<Corner>; 3]| {
        builder.add(if is_mirrored { [a, c, b] } else { [a, b, c] })
    };
    if let Some(draco) = &draco {
        parts.count_triangles(draco.triangles().len())?;
        for points in draco.triangles() {
            add(points.map(|point| vertices.corner(point)));
        }
        return Ok(vertices.with_blend_shapes(builder, document, [node, primitive], parts));
    }
    let indices = primitive
        .get("indices")
        .map(|index| Accessor::open(document, index))
        .transpose()?;
    let corners = match &indices {
        Some(indices) => indices.count,
        None => Accessor::open(document, &attributes["POSITION"])?.count,
    };
    let triangles = if mode == TRIANGLES {
        corners / 3
    } else {
        corners.saturating_sub(2)
    };
    parts.count_triangles(triangles)?;
    let point = |place: usize| {
        indices
            .as_ref()
            .map_or(Some(place as u32), |indices| indices.whole(place))
    };
    for n in 0..triangles {
        let places = match mode {
            STRIP => [n, n + 1 + n % 2, n + 2 - n % 2],
            FAN => [0, n + 1, n + 2],
            _ => [3 * n, 3 * n + 1, 3 * n + 2],
        };
        add(places.map(|place| vertices.corner(point(place)?)));
    }
    Ok(vertices.with_blend_shapes(builder, document, [node, primitive], parts))
}

impl Attribute<'_> {
    fn get(&self, point: u32) -> Option<Vec4> {
        match self {
            Self::Plain(accessor) => accessor.vector(point as usize),
            Self::Draco(values) => values.get(point),
        }
    }
}

impl Vertices<'_> {
    fn with_blend_shapes(
        &self,
        mut builder: MeshBuilder,
        document: &Document,
        [node, primitive]: [&Value; 2],
        parts: &mut PartList,
    ) -> Mesh {
        let mesh = document.json["meshes"].at(&node["mesh"]);
        let weights = node.get("weights").unwrap_or(&mesh["weights"]);
        for (index, target) in primitive["targets"].items().iter().enumerate() {
            if !parts.admits_blend_shape(builder.vertex_count()) {
                break;
            }
            let Ok(offsets) = Accessor::open(document, &target["POSITION"]) else {
                continue;
            };
            let name = mesh["extras"]["targetNames"][index].text();
            builder.add_blend_shape(name, weights[index].number().unwrap_or(0.0), |point| {
                let offset = offsets.vector(point as usize)?.xyz();
                let pose = (offset != Vec3::ZERO).then(|| self.pose(self.weights(point)))?;
                Some(pose.map_or(offset, |pose| (pose * offset.extend(0.0)).xyz()))
            });
        }
        builder.finish()
    }

    fn weights(&self, point: u32) -> Option<Weights> {
        self.skin.as_ref()?.weights(point)
    }

    /// What the joints do at rest to a point with these weights.
    fn pose(&self, weights: Option<Weights>) -> Option<Mat4> {
        let skin = self.skin.as_ref()?;
        let pairs = weights?.pairs();
        Some(
            pairs
                .map(|(joint, share)| skin.transforms[joint] * share)
                .sum(),
        )
    }

    fn corner(&self, point: u32) -> Option<Corner> {
        let value = |attribute: &Option<Attribute>| attribute.as_ref()?.get(point);
        let mut position = self.positions.get(point)?.xyz();
        let mut normal = value(&self.normals).map(Vec4::xyz);
        let shapes = self.mouth.iter();
        let mut mouth: Vec3 = shapes
            .filter_map(|(offsets, weight)| Some(offsets.vector(point as usize)?.xyz() * weight))
            .sum();
        let weights = self.weights(point);
        if let Some(pose) = self.pose(weights) {
            position = (pose * position.extend(1.0)).xyz();
            mouth = (pose * mouth.extend(0.0)).xyz();
            normal = normal.map(|normal| (pose * normal.extend(0.0)).xyz());
        }
        Some(Corner {
            point,
            position,
            normal,
            uv: value(&self.uvs).map(Vec4::xy),
            second_uv: value(&self.second_uvs).map(Vec4::xy),
            color: value(&self.colors),
            weights,
            mouth,
        })
    }
}

impl Skin<'_> {
    fn weights(&self, point: u32) -> Option<Weights> {
        let joints = self
            .joints
            .get(point)?
            .to_array()
            .map(|joint| joint as usize);
        let pairs = joints.into_iter().zip(self.weights.get(point)?.to_array());
        Weights::of(pairs.filter(|(joint, _)| *joint < self.transforms.len()))
    }
}
