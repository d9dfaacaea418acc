//! How much detail one entity gets in a crowded world, and meshes reduced to that.

use std::{
    num::NonZero,
    sync::{Arc, LazyLock, Mutex},
};

use lru::LruCache;
use meshopt::{SimplifyOptions, VertexDataAdapter};
use serde::{Deserialize, Serialize};

use super::appearance::{Appearance, Primitive};

use crate::{assets::texture::MAX_SIDE, base::lock, model::Mesh};

/// At the first step of bias, for an entity that is as wide as it is far.
const GENEROUS_TRIANGLES: f32 = 65_536.0;
const GENEROUS_SIDE: f32 = 4096.0;
const FEWEST_TRIANGLES: usize = 16;
const SMALLEST_SIDE: u32 = 64;
const MESHES_REMEMBERED: NonZero<usize> = NonZero::new(512).unwrap();

/// How many steps of bias there are, with the one that reduces nothing.
pub const STEPS: usize = 9;

/// Each step quarters what entities are allowed. At 0 nothing is reduced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LodBias {
    pub triangles: u8,
    pub pixels: u8,
}

/// What one entity is allowed, in powers of two so that it seldom changes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Detail {
    pub triangles: Option<usize>,
    pub texture_side: Option<u32>,
}

impl LodBias {
    /// `apparent_size` is an entity's width over its distance.
    pub fn detail(self, apparent_size: f32) -> Detail {
        let size = apparent_size.clamp(0.0, 2.0);
        let triangles = |steps| (GENEROUS_TRIANGLES * size * size) as usize >> (2 * steps);
        let side = |steps| (GENEROUS_SIDE * size) as u32 >> steps;
        Detail {
            triangles: self
                .triangles
                .checked_sub(1)
                .map(|steps| triangles(steps).next_power_of_two().max(FEWEST_TRIANGLES)),
            texture_side: self.pixels.checked_sub(1).map(|steps| {
                side(steps)
                    .next_power_of_two()
                    .clamp(SMALLEST_SIDE, MAX_SIDE)
            }),
        }
    }
}

/// What a node would take at each step of bias.
#[derive(Default)]
pub struct Demand {
    pub triangles: [u64; STEPS],
    /// By their sources, in pixels.
    pub textures: Vec<(u64, [u64; STEPS])>,
    /// Some of what was baked still has the detail of an earlier bias.
    pub has_former_detail: bool,
}

impl Demand {
    pub fn add(&mut self, appearance: &Appearance, apparent_size: f32) {
        self.has_former_detail |= appearance.has_former_detail;
        let details: [Detail; STEPS] = std::array::from_fn(|step| {
            LodBias {
                triangles: step as u8,
                pixels: step as u8,
            }
            .detail(apparent_size)
        });
        for (total, detail) in self.triangles.iter_mut().zip(details) {
            let reduced = appearance
                .reducible_triangles
                .map(|full| full.min(detail.triangles.unwrap_or(full)));
            *total += reduced.unwrap_or_else(|| appearance.triangles()) as u64;
        }
        for (surface, texture) in
            appearance
                .primitives
                .iter()
                .flat_map(|Primitive { surface, .. }| {
                    surface.textures().map(move |texture| (surface, texture))
                })
        {
            let [width, height] = texture.info.size.map(u64::from);
            let longest = width.max(height);
            let pixels = details.map(|detail| {
                match longest.min(
                    detail
                        .texture_side
                        .unwrap_or(MAX_SIDE)
                        .min(surface.useful_side)
                        .into(),
                ) {
                    _ if texture.info.pixel_count > u64::from(MAX_SIDE).pow(2) => {
                        texture.info.pixel_count
                    }
                    side => side * (width.min(height) * side / longest).max(1),
                }
            });
            self.textures.push((texture.info.source, pixels));
        }
    }
}

/// The source is kept, so that its address stays its own.
type Simplified = LruCache<(usize, usize), [Arc<Mesh>; 2]>;

static SIMPLIFIED: LazyLock<Mutex<Simplified>> =
    LazyLock::new(|| Mutex::new(LruCache::new(MESHES_REMEMBERED)));

/// A mesh of about this many triangles. Entities that share a mesh share the result.
pub fn simplified(mesh: &Arc<Mesh>, triangles: usize) -> Arc<Mesh> {
    let triangles = triangles.next_power_of_two().max(FEWEST_TRIANGLES);
    if mesh.indices.len() / 3 <= triangles {
        return mesh.clone();
    }
    let key = (Arc::as_ptr(mesh) as usize, triangles);
    if let Some([_, known]) = lock(&SIMPLIFIED).get(&key) {
        return known.clone();
    }
    let Ok(vertices) = VertexDataAdapter::new(bytemuck::cast_slice(&mesh.positions), 12, 0) else {
        return mesh.clone();
    };
    let mut indices = meshopt::simplify(
        &mesh.indices,
        &vertices,
        3 * triangles,
        0.3,
        SimplifyOptions::None,
        None,
    );
    // Seams and hard edges can stop the careful way early.
    if indices.len() > 3 * triangles * 3 / 2 {
        let rough = [1, 2, 4].into_iter().map(|slack| {
            meshopt::simplify_sloppy(&mesh.indices, &vertices, 3 * triangles * slack, 1.0, None)
        });
        indices = rough
            .into_iter()
            .find(|rough| rough.len() >= 3 * 8)
            .unwrap_or(indices);
    }
    let result = if indices.is_empty() {
        mesh.clone()
    } else {
        Arc::new(mesh.with_only(&indices))
    };
    lock(&SIMPLIFIED).put(key, [mesh.clone(), result.clone()]);
    result
}
