//! Keeps a crowded world within what a compositor can draw, by giving less to what looks small.

use std::{
    collections::{HashMap, hash_map::Entry},
    num::NonZero,
    sync::{Arc, LazyLock, Mutex},
};

use lru::LruCache;
use meshopt::{SimplifyOptions, VertexDataAdapter};

use crate::{
    assets::texture::MAX_SIDE,
    base::{file::CachedFile, lock},
    model::{
        Mesh,
        update::{Drawable, NodeKey},
    },
};

const TRIANGLE_BUDGET: usize = 4_000_000;
/// A compositor keeps four bytes for each, so this is 1 GB.
const PIXEL_BUDGET: u64 = 250_000_000;
/// A world with this many entities is thinned from the start, before its triangles can be counted.
const CROWD: usize = 10_000;
const MAX_BIAS: u8 = 8;
/// At the first step of pressure, for an entity that is as wide as it is far.
const GENEROUS_TRIANGLES: f32 = 65_536.0;
const GENEROUS_SIDE: f32 = 4096.0;
const FEWEST_TRIANGLES: usize = 16;
const SMALLEST_SIDE: u32 = 64;
const MESHES_REMEMBERED: NonZero<usize> = NonZero::new(512).unwrap();

/// Each step quarters what entities are allowed. At 0 nothing is reduced.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct LodBias {
    triangles: u8,
    pixels: u8,
}

/// What one entity is allowed, in powers of two so that it seldom changes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Detail {
    pub triangles: Option<usize>,
    pub texture_side: Option<u32>,
}

/// What the compiled nodes come to.
#[derive(Default)]
pub struct DetailBudget {
    pub bias: LodBias,
    nodes: HashMap<NodeKey, (usize, Vec<(CachedFile, u64)>)>,
    /// How many nodes use each texture.
    users: HashMap<String, usize>,
    triangles: usize,
    pixels: u64,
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

impl DetailBudget {
    pub fn note(&mut self, node: NodeKey, drawable: Option<&Drawable>) {
        let new = drawable.map(|drawable| (drawable.triangles, drawable.textures.clone()));
        let (triangles, textures) = self.nodes.remove(&node).unwrap_or_default();
        self.triangles -= triangles;
        for (file, pixels) in textures {
            if let Entry::Occupied(mut users) = self.users.entry(file.name().into()) {
                *users.get_mut() -= 1;
                if *users.get() == 0 {
                    users.remove();
                    self.pixels -= pixels;
                }
            }
        }
        if let Some((triangles, textures)) = new {
            self.triangles += triangles;
            for (file, pixels) in &textures {
                let users = self.users.entry(file.name().into()).or_default();
                self.pixels += if *users == 0 { *pixels } else { 0 };
                *users += 1;
            }
            self.nodes.insert(node, (triangles, textures));
        }
    }

    /// True if the pressure has risen. The totals count only once the last rise has taken effect everywhere.
    pub fn review(&mut self, entities: usize, has_taken_effect: impl Fn() -> bool) -> bool {
        let LodBias { triangles, pixels } = self.bias;
        let raised = |steps: u8, is_over: bool| {
            (steps + u8::from(is_over && (steps == 0 || has_taken_effect()))).min(MAX_BIAS)
        };
        let bias = LodBias {
            triangles: raised(triangles, self.triangles > TRIANGLE_BUDGET)
                .max((entities > CROWD).into()),
            pixels: raised(pixels, self.pixels > PIXEL_BUDGET),
        };
        std::mem::replace(&mut self.bias, bias) != bias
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

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;
    use crate::assets::cache::Cache;

    #[test]
    fn textures_count_once_and_shrink_while_they_are_over_budget() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(folder.path(), 1 << 20).unwrap();
        let using = |texture: &[u8]| Drawable {
            file: cache.store(b"model", "glb", "").unwrap(),
            textures: vec![(cache.store(texture, "png", "").unwrap(), 200_000_000)],
            triangles: 1,
            parts: Vec::new(),
            pose: Default::default(),
            scale: Vec3::ONE,
            radius: 1.0,
        };
        let mut ledger = DetailBudget::default();
        (0..2).for_each(|region| ledger.note(NodeKey::Region(region), Some(&using(b"shared"))));
        assert!(!ledger.review(2, || true));
        ledger.note(NodeKey::Region(1), Some(&using(b"other")));
        let mut side = |has_taken_effect| {
            ledger.review(2, || has_taken_effect);
            ledger.bias.detail(0.125).texture_side
        };
        assert_eq!(
            [side(false), side(false), side(true)],
            [Some(512), Some(512), Some(256)]
        );
        ledger.note(NodeKey::Region(0), None);
        assert!(!ledger.review(1, || true));
    }
}
