//! An FBX mesh as triangles, split by material slot.

use anyhow::Result;
use draco_core::GeometryAttributeType as Kind;
use glam::{Vec2, Vec3, Vec4, Vec4Swizzles};
use rustc_hash::FxHashMap;

use super::{joints, vector};
use crate::assets::formats::{
    draco::{DracoMesh, Values},
    mesh::{Corner, MeshesByMaterial},
    mouth::MouthShapes,
    parts::{PartList, linear_color},
};

/// The ID of the Draco attribute in which Overte's baker puts the material slot.
const MATERIAL_ATTRIBUTE: usize = 1000;
const LIGHT_UV_ATTRIBUTE: usize = 1001;
/// The ID of the attribute for the number that a position had before baking, by which a skin names it.
const POINT_ATTRIBUTE: usize = 1002;

fn channels(mesh: &ufbx::Mesh) -> impl Iterator<Item = &ufbx::BlendChannel> {
    let deformers = mesh.blend_deformers.iter();
    deformers.flat_map(|deformer| &deformer.channels)
}

fn offsets_of(channel: &ufbx::BlendChannel) -> impl Iterator<Item = (u32, Vec3)> {
    channel.target_shape.iter().flat_map(|shape| {
        let offsets = shape.position_offsets.iter().map(vector);
        shape.offset_vertices.iter().copied().zip(offsets)
    })
}

/// `first_point` gives the number by which a shape names a corner's position.
fn add_blend_shapes(
    mesh: &ufbx::Mesh,
    meshes: &mut MeshesByMaterial,
    first_point: impl Fn(u32) -> Option<u32>,
    parts: &mut PartList,
) {
    let vertices = meshes
        .builders()
        .map(|builder| builder.vertex_count())
        .sum();
    for channel in channels(mesh).take_while(|_| parts.admits_blend_shape(vertices)) {
        let offsets = FxHashMap::from_iter(offsets_of(channel));
        for builder in meshes.builders() {
            builder.add_blend_shape(&channel.element.name, channel.weight as f32, |point| {
                offsets.get(&first_point(point)?).copied()
            });
        }
    }
}

/// How far points move as the mouth opens, by the file's number for a position.
fn mouth_offsets(mesh: &ufbx::Mesh, shapes: &MouthShapes) -> FxHashMap<u32, Vec3> {
    let channels = Vec::from_iter(channels(mesh));
    let mut offsets = FxHashMap::default();
    for (place, weight) in shapes.choose(channels.iter().map(|channel| &*channel.element.name)) {
        for (point, offset) in offsets_of(channels[place]) {
            *offsets.entry(point).or_default() += offset * weight;
        }
    }
    offsets
}

pub fn from_polygons(
    mesh: &ufbx::Mesh,
    shapes: &MouthShapes,
    parts: &mut PartList,
) -> Result<MeshesByMaterial> {
    parts.count_triangles(mesh.num_triangles)?;
    let mut meshes = MeshesByMaterial::default();
    let mut indices = vec![0; mesh.max_face_triangles * 3];
    let mut corners = Vec::new();
    let weights = joints::weights(mesh, mesh.num_vertices);
    let mouth = mouth_offsets(mesh, shapes);
    let weighted = |corner: Corner| Corner {
        weights: weights.get(corner.point as usize).copied().flatten(),
        mouth: mouth.get(&corner.point).copied().unwrap_or_default(),
        ..corner
    };
    for (number, face) in mesh
        .faces
        .iter()
        .enumerate()
        .filter(|(_, face)| face.num_indices >= 3)
    {
        let first = face.index_begin;
        corners.clear();
        corners.extend(
            (first..first + face.num_indices)
                .map(|index| corner(mesh, index as usize).map(weighted)),
        );
        let count = mesh.triangulate_face(&mut indices, *face) as usize;
        let builder = meshes.builder(
            mesh.face_material
                .get(number)
                .map_or(0, |slot| *slot as usize),
        );
        for triangle in &indices.as_chunks::<3>().0[..count] {
            builder.add(triangle.map(|index| *corners.get(index.wrapping_sub(first) as usize)?));
        }
    }
    add_blend_shapes(mesh, &mut meshes, Some, parts);
    Ok(meshes)
}

fn corner(mesh: &ufbx::Mesh, index: usize) -> Option<Corner> {
    fn value<'a, T>(values: &'a [T], indices: &[u32], index: usize) -> Option<&'a T> {
        values.get(*indices.get(index)? as usize)
    }
    let point = *mesh.vertex_indices.get(index)?;
    let normals = &mesh.vertex_normal;
    let uv = |uvs: &ufbx::VertexVec2| {
        value(&uvs.values, &uvs.indices, index).map(|uv| Vec2::new(uv.x as f32, 1.0 - uv.y as f32))
    };
    let colors = &mesh.vertex_color;
    Some(Corner {
        point,
        position: vector(mesh.vertices.get(point as usize)?),
        normal: value(&normals.values, &normals.indices, index).map(vector),
        uv: uv(&mesh.vertex_uv),
        second_uv: mesh.uv_sets.get(1).and_then(|set| uv(&set.vertex_uv)),
        color: value(&colors.values, &colors.indices, index)
            .map(|c| linear(Vec4::new(c.x as f32, c.y as f32, c.z as f32, c.w as f32))),
        ..Corner::default()
    })
}

pub fn from_draco(
    bytes: &[u8],
    mesh: &ufbx::Mesh,
    shapes: &MouthShapes,
    parts: &mut PartList,
) -> Result<MeshesByMaterial> {
    let draco = DracoMesh::decode(bytes)?;
    parts.count_triangles(draco.triangles().len())?;
    let [positions, normals, uvs, colors] =
        [Kind::Position, Kind::Normal, Kind::TexCoord, Kind::Color].map(|kind| draco.of_kind(kind));
    let slots = draco.with_id(MATERIAL_ATTRIBUTE, false);
    let second_uvs = draco.with_id(LIGHT_UV_ATTRIBUTE, false);
    let first_points = draco.with_id(POINT_ATTRIBUTE, false);
    let weights = joints::weights(mesh, 3 * draco.triangles().len());
    let mouth = mouth_offsets(mesh, shapes);
    let value = |values: &Option<Values>, point| values.as_ref()?.get(point);
    let corner = |point| {
        Some(Corner {
            point,
            position: value(&positions, point)?.xyz(),
            normal: value(&normals, point).map(Vec4::xyz),
            // The baker stores v negated.
            uv: value(&uvs, point).map(|uv| uv.xy() + Vec2::Y),
            second_uv: value(&second_uvs, point).map(|uv| uv.xy() + Vec2::Y),
            color: value(&colors, point).map(linear),
            weights: value(&first_points, point)
                .and_then(|first| *weights.get(first.x as usize)?),
            mouth: value(&first_points, point)
                .and_then(|first| mouth.get(&(first.x as u32)).copied())
                .unwrap_or_default(),
        })
    };
    let mut meshes = MeshesByMaterial::default();
    for triangle in draco.triangles() {
        let slot = value(&slots, triangle[0]).map_or(0, |slot| slot.x as u16);
        meshes.builder(slot.into()).add(triangle.map(corner));
    }
    add_blend_shapes(
        mesh,
        &mut meshes,
        |point| Some(value(&first_points, point)?.x as u32),
        parts,
    );
    Ok(meshes)
}

fn linear(srgb: Vec4) -> Vec4 {
    linear_color(srgb.xyz()).extend(srgb.w)
}
