//! Builders' light maps, and occlusion maps on the second UVs. A surface has one texture, so beside an albedo map these
//! go into the vertices.

use std::sync::Arc;

use glam::{Affine2, Affine3A, Vec2, Vec3};
use image::{Rgb32FImage, imageops::sample_bilinear};
use rustc_hash::FxHashMap;

use super::{AppearanceBuilder, surface::Mapping};
use crate::{
    assets::{maps::AMBIENT_SHARE, texture::Purpose},
    base::color::{bytes_to_linear, visible_difference},
    model::{MapAlpha, Material, Mesh, MeshVertex, Wrap, texture::Texture},
    scene::bake::light::refine::{Refiner, refine},
};

/// Vertices cannot hold more detail than a map of this side has.
const SAMPLED_SIDE: u32 = 512;
/// What one entity may gain.
const MOST_VERTICES: usize = 60_000;
/// An edge of more texels than this could pass a shadow by.
const LONGEST_EDGE: f32 = 24.0;
/// As a share of the map's side.
const SHORTEST_EDGE: f32 = 2.0 / SAMPLED_SIDE as f32;
/// Errors below this share of the sRGB range are not worth a vertex.
const TOLERANCE: f32 = 0.02;

/// What the parts of one entity share.
#[derive(Default)]
pub(super) struct LightMaps {
    /// By the name of the texture's file, and whether it is of occlusion.
    decoded: FxHashMap<(String, bool), Option<Arc<LightMap>>>,
    added_vertices: usize,
}

struct LightMap {
    /// Linear.
    pixels: Rgb32FImage,
    wrap: [Wrap; 2],
}

impl AppearanceBuilder<'_> {
    /// Adds nothing if the material has no light map, or that cannot be had.
    pub(super) fn add_light_mapped(
        &mut self,
        mesh: &Mesh,
        transform: Affine3A,
        material: &Material,
        mapping: &Mapping,
    ) -> bool {
        let Some(map) = material.light_map.as_ref().filter(|_| !material.unlit) else {
            return false;
        };
        let mut unlit = Material {
            unlit: true,
            light_map: None,
            ..material.clone()
        };
        let mut mapping = mapping.clone();
        let mut vertices = with_second_transform(mesh, material);
        let indices = if self
            .texture(material.albedo_map.as_ref(), Purpose::Surface)
            .is_some()
        {
            let texture = self.texture_within(map, Purpose::Surface, Some(SAMPLED_SIDE));
            let Some(light) = texture.and_then(|texture| self.light_map(&texture, false)) else {
                return false;
            };
            self.paint(&light, &mut vertices, &mesh.indices)
        } else {
            if self.texture(Some(map), Purpose::Surface).is_none() {
                return false;
            }
            for vertex in &mut vertices {
                vertex.uv = vertex.second_uv;
            }
            (unlit.albedo_map, unlit.map_alpha) = (Some(map.clone()), MapAlpha::Ignored);
            (unlit.uv_transform, mapping) = (Affine2::IDENTITY, Mapping::Mesh);
            mesh.indices.clone()
        };
        self.add(
            &Arc::new(Mesh::of(&vertices, indices)),
            transform,
            &unlit,
            mapping,
        );
        true
    }

    /// Adds nothing unless the material has an occlusion map that lies otherwise than its other maps.
    pub(super) fn add_occluded(
        &mut self,
        mesh: &Arc<Mesh>,
        transform: Affine3A,
        material: &Material,
        mapping: &Mapping,
    ) -> bool {
        let are_uvs_alike = (mesh.second_uvs.is_empty() || mesh.second_uvs == mesh.uvs)
            && material.second_uv_transform == material.uv_transform;
        let map = material.occlusion_map.as_ref();
        let Some(map) =
            map.filter(|map| map.image.is_on_second_uvs && !are_uvs_alike && !material.unlit)
        else {
            return false;
        };
        let texture = self.later_texture(&map.image, SAMPLED_SIDE);
        let painted = texture
            .and_then(|texture| self.light_map(&texture, true))
            .map(|light| {
                let mut vertices = with_second_transform(mesh, material);
                let indices = self.paint(&light, &mut vertices, &mesh.indices);
                Arc::new(Mesh::of(&vertices, indices))
            });
        let rest = Material {
            occlusion_map: None,
            second_uv_transform: painted
                .as_ref()
                .map_or(material.second_uv_transform, |_| Affine2::IDENTITY),
            ..material.clone()
        };
        self.add(
            painted.as_ref().unwrap_or(mesh),
            transform,
            &rest,
            mapping.clone(),
        );
        true
    }

    /// Multiplies the vertices' colours by a map, with more vertices where it needs them. Gives the new triangles.
    fn paint(
        &mut self,
        light: &LightMap,
        vertices: &mut Vec<MeshVertex>,
        indices: &[u32],
    ) -> Vec<u32> {
        let before = vertices.len();
        let even_share = light_area(vertices, indices) * MOST_VERTICES as f32;
        let budget = (even_share as usize).min(MOST_VERTICES - self.light_maps.added_vertices);
        let indices = refine(light, vertices, indices, budget);
        self.light_maps.added_vertices += vertices.len() - before;
        for vertex in vertices {
            vertex.color *= light.at(vertex.second_uv).extend(1.0);
        }
        indices
    }

    fn light_map(&mut self, texture: &Texture, is_occlusion: bool) -> Option<Arc<LightMap>> {
        let decoded = self
            .light_maps
            .decoded
            .entry((texture.file.name().into(), is_occlusion));
        let light = |bytes @ [red, ..]: [u8; 3]| match is_occlusion {
            true => Vec3::splat(1.0 + AMBIENT_SHARE * (f32::from(red) / 255.0 - 1.0)),
            false => bytes_to_linear(bytes),
        };
        let decode = || {
            let bytes = image::open(texture.file.path()).ok()?.into_rgb8();
            let pixels = Rgb32FImage::from_fn(bytes.width(), bytes.height(), |x, y| {
                light(bytes.get_pixel(x, y).0).to_array().into()
            });
            Some(Arc::new(LightMap {
                pixels,
                wrap: texture.sampler.wrap,
            }))
        };
        decoded.or_insert_with(decode).clone()
    }
}

fn with_second_transform(mesh: &Mesh, material: &Material) -> Vec<MeshVertex> {
    let mut vertices = mesh.vertices();
    for vertex in &mut vertices {
        vertex.second_uv = material
            .second_uv_transform
            .transform_point2(vertex.second_uv);
    }
    vertices
}

/// The share of the map that a mesh covers.
fn light_area(vertices: &[MeshVertex], indices: &[u32]) -> f32 {
    let triangles = indices.chunks_exact(3);
    triangles
        .map(|corners| triangle_area([0, 1, 2].map(|corner| &vertices[corners[corner] as usize])))
        .sum()
}

fn triangle_area(corners: [&MeshVertex; 3]) -> f32 {
    let [a, b, c] = corners.map(|corner| corner.second_uv);
    (b - a).perp_dot(c - a).abs() / 2.0
}

impl LightMap {
    fn at(&self, uv: Vec2) -> Vec3 {
        let [u, v] = [0, 1].map(|axis| match (self.wrap[axis], uv[axis]) {
            // A vertex on the map's edge belongs to this side of it.
            (_, at @ 0.0..=1.0) => at,
            (Wrap::Repeat, at) => at.rem_euclid(1.0),
            (Wrap::Clamp, at) => at.clamp(0.0, 1.0),
            (Wrap::Mirror, at) => 1.0 - (at.rem_euclid(2.0) - 1.0).abs(),
        });
        sample_bilinear(&self.pixels, u, v).map_or(Vec3::ZERO, |pixel| pixel.0.into())
    }
}

impl Refiner for LightMap {
    type Vertex = MeshVertex;

    fn split(&self, a: &MeshVertex, b: &MeshVertex) -> Option<MeshVertex> {
        let side = self.pixels.width().max(self.pixels.height()) as f32;
        let length = a.second_uv.distance(b.second_uv);
        let [from, to] = [a, b].map(|end| self.at(end.second_uv));
        let is_wrong = |share: f32| {
            let truth = self.at(a.second_uv.lerp(b.second_uv, share));
            visible_difference(from.lerp(to, share), truth) > TOLERANCE
        };
        let is_needed = length * side > LONGEST_EDGE
            || length > SHORTEST_EDGE && [0.25, 0.5, 0.75].into_iter().any(is_wrong);
        is_needed.then(|| a.lerp(b, 0.5))
    }

    fn prominence(&self, corners: [&MeshVertex; 3]) -> f32 {
        // Without a least area, the slivers across a sharp border would be split for ever.
        Some(triangle_area(corners))
            .filter(|area| *area > SHORTEST_EDGE.powi(2))
            .unwrap_or_default()
    }
}
