//! What stands in the way of light: the still entities near the visitor, ready for rays.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use glam::{DVec3, Vec3, Vec3A};
use obvhs::{
    BvhBuildParams,
    aabb::Aabb,
    bvh2::{Bvh2, builder::build_bvh2},
    ray::{Ray, RayHit},
    triangle::Triangle,
};
use uuid::Uuid;

use super::OCCLUSION_REACH as RANGE;
use crate::{base::pose::Pose, scene::bake::appearance::Appearance};

const MAX_CASTERS: usize = 3000;
const MAX_TRIANGLES: usize = 1_500_000;

/// Made cheaply on the frame thread; the workers fill in the rest when they first need it.
pub struct Occluders {
    /// Coordinates in here are relative to this.
    pub origin: DVec3,
    candidates: Vec<(Uuid, Arc<Appearance>, Pose)>,
    casters: OnceLock<Vec<Caster>>,
    tree: OnceLock<Tree>,
}

struct Caster {
    candidate: usize,
    bounds: Aabb,
    fingerprint: u64,
}

struct Tree {
    bvh: Bvh2,
    /// In the tree's order, each with its candidate's index and whether it casts shadows.
    triangles: Vec<(Triangle, u32, bool)>,
}

/// Rays on behalf of one entity.
#[derive(Clone, Copy)]
pub struct Rays<'a> {
    tree: &'a Tree,
    /// The entity's own former self, if it has changed since the occluders were gathered.
    ignored: u32,
}

impl Occluders {
    pub fn new(
        origin: DVec3,
        candidates: impl Iterator<Item = (Uuid, Arc<Appearance>, Pose)>,
    ) -> Self {
        let near = |appearance: &Appearance, pose: &Pose| {
            pose.position.distance(origin) < RANGE + f64::from(appearance.radius())
        };
        let candidates = candidates
            .filter(|(_, appearance, pose)| appearance.is_solid() && near(appearance, pose))
            .collect();
        Self {
            origin,
            candidates,
            casters: OnceLock::new(),
            tree: OnceLock::new(),
        }
    }

    /// The candidates that look largest from the origin, within the budgets.
    fn casters(&self) -> &[Caster] {
        self.casters.get_or_init(|| {
            let caster =
                |(candidate, (_, appearance, pose)): (usize, &(Uuid, Arc<Appearance>, Pose))| {
                    Caster {
                        candidate,
                        bounds: appearance.bounds_at(Pose::at(-self.origin) * *pose),
                        fingerprint: appearance.shape_fingerprint_at(*pose),
                    }
                };
            let mut casters = Vec::from_iter(self.candidates.iter().enumerate().map(caster));
            let remoteness = |caster: &Caster| {
                (distance_to(&caster.bounds, Vec3::ZERO) + 1.0) / caster.bounds.diagonal().length()
            };
            casters.sort_by(|a, b| {
                remoteness(a)
                    .total_cmp(&remoteness(b))
                    .then(a.fingerprint.cmp(&b.fingerprint))
            });
            casters.truncate(MAX_CASTERS);
            let mut room = MAX_TRIANGLES;
            casters.retain(|caster| {
                room.checked_sub(self.candidates[caster.candidate].1.triangles())
                    .inspect(|left| room = *left)
                    .is_some()
            });
            casters
        })
    }

    /// Changes when anything inside `region` does.
    pub fn fingerprint(&self, region: &Aabb) -> u64 {
        self.casters()
            .iter()
            .filter(|caster| caster.bounds.intersect_aabb(region))
            .fold(0, |sum, caster| sum.wrapping_add(caster.fingerprint))
    }

    /// Takes the entity's ID and its present fingerprint.
    pub fn rays(&self, id: Uuid, fingerprint: u64) -> Rays<'_> {
        let outdated = self.casters().iter().find(|caster| {
            self.candidates[caster.candidate].0 == id && caster.fingerprint != fingerprint
        });
        Rays {
            tree: self.tree.get_or_init(|| self.build()),
            ignored: outdated.map_or(u32::MAX, |caster| caster.candidate as u32),
        }
    }

    fn build(&self) -> Tree {
        let mut triangles = Vec::new();
        for caster in self.casters() {
            let (_, appearance, pose) = &self.candidates[caster.candidate];
            for primitive in appearance
                .primitives
                .iter()
                .filter(|primitive| primitive.surface.is_solid())
            {
                let transform = (Pose::at(-self.origin) * *pose).to_affine() * primitive.transform;
                for corners in primitive.mesh.indices.chunks_exact(3) {
                    let [v0, v1, v2] = [0, 1, 2].map(|corner| {
                        transform.transform_point3a(
                            primitive.mesh.positions[corners[corner] as usize].into(),
                        )
                    });
                    if (v1 - v0).cross(v2 - v0).length_squared().is_normal() {
                        triangles.push((
                            Triangle { v0, v1, v2 },
                            caster.candidate as u32,
                            appearance.casts_shadows,
                        ));
                    }
                }
            }
        }
        let boxes = Vec::from_iter(triangles.iter().map(|(triangle, ..)| triangle.aabb()));
        let bvh = build_bvh2(
            &boxes,
            BvhBuildParams::fast_build(),
            &mut Duration::default(),
        );
        Tree {
            triangles: bvh
                .primitive_indices
                .iter()
                .map(|index| triangles[*index as usize])
                .collect(),
            bvh,
        }
    }
}

pub fn distance_to(bounds: &Aabb, point: Vec3) -> f32 {
    Vec3A::from(point)
        .max(bounds.min)
        .min(bounds.max)
        .distance(point.into())
}

impl Rays<'_> {
    fn hit(&self, ray: &Ray, index: usize, shadows_only: bool) -> f32 {
        let (triangle, owner, casts_shadows) = &self.tree.triangles[index];
        if *owner == self.ignored || shadows_only && !casts_shadows {
            f32::INFINITY
        } else {
            triangle.intersect(ray)
        }
    }

    pub fn is_shadowed(&self, from: Vec3, direction: Vec3) -> bool {
        !self.tree.triangles.is_empty()
            && !self.tree.bvh.ray_traverse_miss(
                Ray::new(from.into(), direction.into(), 0.0, 2.0 * RANGE as f32),
                |ray, index| self.hit(ray, index, true),
            )
    }

    /// How far a ray gets, up to `limit`.
    pub fn clearance(&self, from: Vec3, direction: Vec3, limit: f32) -> f32 {
        let mut hit = RayHit::none();
        if !self.tree.triangles.is_empty() {
            self.tree.bvh.ray_traverse(
                Ray::new(from.into(), direction.into(), 0.0, limit),
                &mut hit,
                |ray, index| self.hit(ray, index, false),
            );
        }
        hit.t.min(limit)
    }

    /// Whether anything in `region` rises above the plane through `point`.
    pub fn any_above(&self, region: Aabb, point: Vec3, normal: Vec3) -> bool {
        const FLUSH: f32 = 0.02;
        let mut found = false;
        self.tree.bvh.aabb_traverse(region, |bvh, leaf| {
            let leaf = &bvh.nodes[leaf as usize];
            found |= self.tree.triangles[leaf.first_index as usize..][..leaf.prim_count as usize]
                .iter()
                .any(|(triangle, owner, _)| {
                    *owner != self.ignored
                        && [triangle.v0, triangle.v1, triangle.v2]
                            .iter()
                            .any(|corner| normal.dot(Vec3::from(*corner) - point) > FLUSH)
                });
            !found
        });
        found
    }
}
