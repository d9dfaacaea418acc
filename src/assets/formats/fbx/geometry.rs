//! An FBX mesh as triangles, split by material slot.

use anyhow::Result;
use draco_core::GeometryAttributeType as Kind;
use glam::{Vec2, Vec3, Vec4, Vec4Swizzles};
use rustc_hash::FxHashMap;

use super::joints;
use crate::assets::formats::{
    draco::{DracoMesh, Values},
    mesh::{Corner, MeshesByMaterial},
    mouth::MouthShapes,
    parts::{PartList, linear_color},
};

/// The ID of the Draco attribute in which Overte's baker puts the material slot.
const MATERIAL_ATTRIBUTE: usize = 1000;
/// The ID of the attribute for the number that a position had before baking, by which a skin names it.
const POINT_ATTRIBUTE: usize = 1002;

/// How far points move as the mouth opens, by the file's number for a position.
fn mouth_offsets(mesh: &ufbx::Mesh, shapes: &MouthShapes) -> FxHashMap<u32, Vec3> {
    let channels = Vec::from_iter(
        mesh.blend_deformers
            .iter()
            .flat_map(|deformer| deformer.channels.iter()),
    );
    let mut offsets = FxHashMap::default();
    for (place, weight) in shapes.choose(channels.iter().map(|channel| &*channel.element.name)) {
        let Some(shape) = &channels[place].target_shape else {
            continue;
        };
        for (point, offset) in shape
            .offset_vertices
            .iter()
            .zip(shape.position_offsets.iter())
        {
            *offsets.entry(*point).or_default() += vector(offset) * weight;
        }
    }
    offsets
}

fn vector(v: &ufbx::Vec3) -> Vec3 {
    Vec3::new(v.x as f32, v.y as f32, v.z as f32)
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
    Ok(meshes)
}

fn corner(mesh: &ufbx::Mesh, index: usize) -> Option<Corner> {
    fn value<'a, T>(values: &'a [T], indices: &[u32], index: usize) -> Option<&'a T> {
        values.get(*indices.get(index)? as usize)
    }
    let point = *mesh.vertex_indices.get(index)?;
    let normals = &mesh.vertex_normal;
    let uvs = &mesh.vertex_uv;
    let colors = &mesh.vertex_color;
    Some(Corner {
        point,
        position: vector(mesh.vertices.get(point as usize)?),
        normal: value(&normals.values, &normals.indices, index).map(vector),
        uv: value(&uvs.values, &uvs.indices, index)
            .map(|uv| Vec2::new(uv.x as f32, 1.0 - uv.y as f32)),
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
    Ok(meshes)
}

fn linear(srgb: Vec4) -> Vec4 {
    linear_color(srgb.xyz()).extend(srgb.w)
}
