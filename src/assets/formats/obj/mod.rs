//! Wavefront OBJ models. As in Overte, there is one part for each material.

mod library;

use std::sync::Arc;

use anyhow::Result;
use glam::{Affine3A, Vec2, Vec3, Vec4};
use rustc_hash::FxHashMap;
use url::Url;

use self::library::Library;
use super::{
    ModelFeature,
    mesh::{Corner, MeshesByMaterial},
    parts::{PartList, linear_color},
};
use crate::{
    assets::file::{File, ReadFile},
    base::text,
};

/// The format has no units, so Overte goes by the comment that Maya writes.
const UNIT_COMMENTS: [(&str, f32); 2] = [
    ("This file uses centimeters as units", 0.01),
    ("This file uses millimeters as units", 0.001),
];
/// Bounds the downloads that one file can start.
const MOST_LIBRARIES: usize = 16;

#[derive(Default)]
struct Vertices {
    points: Vec<(Vec3, Option<Vec4>)>,
    normals: Vec<Vec3>,
    uvs: Vec<Vec2>,
}

pub fn decode(file: &File, texture_folder: Option<&Url>, read: ReadFile<'_>) -> Result<PartList> {
    let text = join_continued_lines(text::decode(&file.bytes)?);
    let mut parts = PartList::default();
    let mut vertices = Vertices::default();
    let mut meshes = MeshesByMaterial::default();
    let mut library_names = Vec::new();
    let mut material_names = vec![""];
    let mut material_numbers = FxHashMap::default();
    let mut material = 0;
    let mut metres = 1.0;
    for (keyword, rest) in statements(&text) {
        match keyword {
            "v" => vertices.add_point(rest),
            "vn" => vertices
                .normals
                .push(numbers(rest).map(Option::unwrap_or_default).into()),
            "vt" => {
                let [u, v] = numbers(rest).map(Option::unwrap_or_default);
                vertices.uvs.push(Vec2::new(u, 1.0 - v));
            }
            "f" => {
                let words = rest
                    .split_ascii_whitespace()
                    .take_while(|word| !word.starts_with('#'));
                let mut corners = words.map(|word| vertices.corner(word));
                let (Some(first), Some(mut previous)) = (corners.next(), corners.next()) else {
                    continue;
                };
                let builder = meshes.builder(material);
                for corner in corners {
                    parts.count_triangles(1)?;
                    builder.add([first, std::mem::replace(&mut previous, corner), corner]);
                }
            }
            "l" | "p" => parts.features.note(ModelFeature::PointsAndLines, true),
            "usemtl" => {
                material = *material_numbers.entry(rest).or_insert_with(|| {
                    material_names.push(rest);
                    material_names.len() - 1
                });
            }
            "mtllib" if library_names.len() < MOST_LIBRARIES && !library_names.contains(&rest) => {
                library_names.push(rest);
            }
            "#" => {
                let unit = UNIT_COMMENTS
                    .iter()
                    .find(|(comment, _)| rest.contains(comment));
                metres = unit.map_or(metres, |(_, metres)| *metres);
            }
            _ => {}
        }
    }

    let mut library = Library::new(&file.url, texture_folder);
    // Blender writes "None" and names a library even for a model with no materials.
    if material_names[1..]
        .iter()
        .any(|name| !name.eq_ignore_ascii_case("none"))
    {
        for name in library_names.iter() {
            library.load(name, read);
        }
    }
    let transform = Affine3A::from_scale(Vec3::splat(metres));
    for (material, mesh) in meshes.finish() {
        library.note_features(material_names[material], &mut parts.features);
        parts.add(
            Arc::new(mesh),
            transform,
            Vec::new(),
            library.material(material_names[material]),
        )?;
    }
    Ok(parts)
}

impl Vertices {
    fn add_point(&mut self, text: &str) {
        let [x, y, z, red, green, blue] = numbers(text);
        let color = || Some(linear_color(Vec3::new(red?, green?, blue?)).extend(1.0));
        self.points.push((
            [x, y, z].map(|number| number.unwrap_or(f32::NAN)).into(),
            color(),
        ));
    }

    /// `point/uv/normal`
    fn corner(&self, word: &str) -> Option<Corner> {
        let mut fields = word.split('/');
        let mut index = |length: usize| {
            let number: isize = fields.next()?.parse().ok()?;
            let index = if number < 0 {
                length.checked_add_signed(number)?
            } else {
                (number as usize).checked_sub(1)?
            };
            (index < length).then_some(index)
        };
        let point = index(self.points.len())?;
        let (position, color) = self.points[point];
        let uv = index(self.uvs.len()).map(|index| self.uvs[index]);
        let normal = index(self.normals.len()).map(|index| self.normals[index]);
        Some(Corner {
            point: point as u32,
            position,
            normal,
            uv,
            color,
            ..Corner::default()
        })
    }
}

fn join_continued_lines(text: String) -> String {
    if text.contains('\\') {
        text.replace("\\\r\n", " ").replace("\\\n", " ")
    } else {
        text
    }
}

/// Each line's first word, and the rest of it.
fn statements(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = text
        .split(['\n', '\r'])
        .filter_map(|line| line.trim().split_once([' ', '\t']));
    lines.map(|(keyword, rest)| (keyword, rest.trim_start()))
}

fn numbers<const N: usize>(text: &str) -> [Option<f32>; N] {
    let mut words = text.split_ascii_whitespace();
    std::array::from_fn(|_| words.next()?.parse().ok())
}

#[cfg(test)]
mod tests {
    use glam::{vec2, vec3};

    use super::*;
    use crate::{
        assets::formats::tests::{candidates, decode_first},
        model::MapAlpha,
    };

    #[test]
    fn faces_gather_by_material_in_order_of_first_use() {
        let obj = "# This file uses centimeters as units for non-parametric coordinates.\n\
            mtllib gone.mtl\nv 0 0 0 1 0 0\nv 100 0 0\nv 100 200 0\nv 0 200 0\nvt 0.25 0.25\nvn 0 2 0\n\
            usemtl unused\nusemtl b\nf 1/1/1 2/1/1 \\\n 3/1/1 4/1/1 # a quad\n\
            usemtl a\nf -4 -3 -2\nf 1 2 9\nusemtl b\nf 1//1 2//1 3//1";
        let model = decode_first(&[("m.obj", obj)]).unwrap();
        let [b, a] = &model.parts[..] else {
            panic!("{model:?}")
        };
        assert_eq!((&*b.material.name, b.mesh.indices.len()), ("b", 9));
        assert_eq!((&*a.material.name, a.mesh.indices.len()), ("a", 3));
        assert_eq!(
            (b.mesh.uvs[0], b.mesh.normals[0]),
            (vec2(0.25, 0.75), Vec3::Y)
        );
        assert_eq!(
            (a.mesh.colors[0], a.mesh.normals[0]),
            (Vec4::new(1.0, 0.0, 0.0, 1.0), Vec3::Z)
        );
        assert_eq!(model.max, vec3(1.0, 2.0, 0.0));
    }

    #[test]
    fn materials_come_from_the_library() {
        let obj = "mtllib C:\\art\\my lib.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl leaf\nf 1 2 3";
        let mtl = "newmtl leaf\nKd 1 0.5 0\nKs 0.3 0.4 0\nTr 0.25\n\
            map_Kd -s 2 2 -clamp on maps\\2 leaves.png\nmap_d maps\\2 leaves.png\nmap_Ke glow.png";
        let model = decode_first(&[("m.obj", obj), ("my%20lib.mtl", mtl)]).unwrap();
        let material = &model.parts[0].material;
        assert!(material.albedo.abs_diff_eq(vec3(1.0, 0.214, 0.0), 1e-3));
        assert_eq!(
            (material.opacity, material.metallic, material.emissive),
            (0.75, 0.5, Vec3::ONE)
        );
        assert_eq!(
            candidates(&material.albedo_map),
            ["atp:/maps/2%20leaves.png", "atp:/2%20leaves.png"]
        );
        assert_eq!(material.map_alpha, MapAlpha::Automatic);
    }
}
