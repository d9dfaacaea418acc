//! What stands in the way of light: the still entities near the visitor, ready for rays.
//!
//! They are held in a frame whose +Z points at the sun, so that all that can shade a box lies in one column.

use std::{
    cell::RefCell,
    sync::{Arc, OnceLock},
};

use glam::{Affine3A, DVec3, Mat3A, Quat, Vec3, Vec3A};
use obvhs::{aabb::Aabb, ray::Ray};
use uuid::Uuid;

use super::{
    OCCLUSION_REACH,
    border::{Spans, Sweep},
    box_tree::{BoxTree, WantedHit, transformed, widened},
    mesh_tree::{LazyMeshTree, MeshTree, MeshTrees},
};
use crate::{base::pose::Pose, model::Mesh, scene::bake::appearance::Appearance};

pub const LONGEST_SHADOW: f32 = 2.0 * OCCLUSION_REACH as f32;
/// Metres that a flat entity counts as thick, so that rays can be brought into its frame.
const THINNEST: f32 = 1e-4;

/// Made cheaply on the frame thread; the workers fill in the rest when they first need it.
pub struct Occluders {
    /// The points that this is asked about are relative to here.
    pub origin: DVec3,
    pub shadows_from: Option<Vec3>,
    into_sun: Mat3A,
    candidates: Vec<(Uuid, Arc<Appearance>, Pose)>,
    meshes: Arc<MeshTrees>,
    casters: OnceLock<(BoxTree, Vec<Caster>)>,
}

/// One solid surface.
struct Caster {
    id: Uuid,
    /// Of its whole entity.
    fingerprint: u64,
    casts_shadows: bool,
    bounds: Aabb,
    placement: Affine3A,
    into_mesh: Affine3A,
    mesh: Arc<Mesh>,
    tree: LazyMeshTree,
}

/// Rays on behalf of one entity. They pass through its former self, if it has changed since the gathering.
#[derive(Clone, Copy)]
pub struct Rays<'a> {
    occluders: &'a Occluders,
    id: Uuid,
    fingerprint: u64,
}

impl Occluders {
    pub fn new(
        origin: DVec3,
        shadows_from: Option<Vec3>,
        candidates: impl Iterator<Item = (Uuid, Arc<Appearance>, Pose)>,
        meshes: Arc<MeshTrees>,
    ) -> Self {
        let is_near = |appearance: &Appearance, pose: &Pose| {
            pose.position.distance(origin) < OCCLUSION_REACH + f64::from(appearance.radius())
        };
        Self {
            origin,
            shadows_from,
            into_sun: Mat3A::from_quat(Quat::from_rotation_arc(
                shadows_from.unwrap_or(Vec3::Z),
                Vec3::Z,
            )),
            candidates: candidates
                .filter(|(_, appearance, pose)| is_near(appearance, pose))
                .collect(),
            meshes,
            casters: OnceLock::new(),
        }
    }

    fn turned(&self, pose: Pose) -> Affine3A {
        Affine3A::from_mat3(self.into_sun.into()) * (Pose::at(-self.origin) * pose).to_affine()
    }

    fn casters(&self) -> &(BoxTree, Vec<Caster>) {
        self.casters.get_or_init(|| {
            self.meshes.forget_dropped();
            let mut casters = Vec::new();
            for (id, appearance, pose) in &self.candidates {
                let turned = self.turned(*pose);
                let fingerprint = appearance.shape_fingerprint_at(*pose);
                for (primitive, bounds) in appearance.solids() {
                    let placement = thickened(turned * primitive.transform);
                    let caster = Caster {
                        id: *id,
                        fingerprint,
                        casts_shadows: appearance.casts_shadows,
                        bounds: widened(&transformed(bounds, &turned), THINNEST),
                        placement,
                        into_mesh: placement.inverse(),
                        mesh: primitive.mesh.clone(),
                        tree: self.meshes.of(&primitive.mesh),
                    };
                    if caster.into_mesh.is_finite() && caster.bounds.surface_area().is_finite() {
                        casters.push(caster);
                    }
                }
            }
            let boxes = Vec::from_iter(casters.iter().map(|caster| caster.bounds));
            (BoxTree::new(&boxes), casters)
        })
    }

    /// Changes with anything that is within `margin` of an entity, or between it and the sun.
    pub fn fingerprint(&self, appearance: &Appearance, pose: Pose, margin: f32) -> u64 {
        let bounds = transformed(appearance.bounds(), &self.turned(pose));
        let region = self.column(&bounds, margin, LONGEST_SHADOW);
        let (tree, casters) = self.casters();
        let mut sum = 0_u64;
        tree.visit(&region, |index| {
            if casters[index].bounds.intersect_aabb(&region) {
                sum = sum.wrapping_add(casters[index].fingerprint);
            }
        });
        sum
    }

    fn column(&self, bounds: &Aabb, margin: f32, toward_sun: f32) -> Aabb {
        let mut column = widened(bounds, margin);
        column.max.z += self.shadows_from.map_or(0.0, |_| toward_sun);
        column
    }

    /// Takes the entity's ID and its present fingerprint.
    pub fn rays(&self, id: Uuid, fingerprint: u64) -> Rays<'_> {
        Rays {
            occluders: self,
            id,
            fingerprint,
        }
    }
}

fn thickened(mut placement: Affine3A) -> Affine3A {
    for axis in 0..3 {
        let matrix = placement.matrix3;
        if matrix.col(axis) == Vec3A::ZERO {
            let across = matrix.col((axis + 1) % 3).cross(matrix.col((axis + 2) % 3));
            *placement.matrix3.col_mut(axis) = across.normalize_or_zero() * THINNEST;
        }
    }
    placement
}

impl Caster {
    fn tree(&self) -> &MeshTree {
        self.tree.get_or_init(|| MeshTree::new(&self.mesh))
    }
}

impl Rays<'_> {
    fn is_stopped_by(&self, caster: &Caster) -> bool {
        caster.id != self.id || caster.fingerprint == self.fingerprint
    }

    fn cast(&self, from: Vec3, direction: Vec3, limit: f32, wanted: WantedHit) -> f32 {
        let (tree, casters) = self.occluders.casters();
        let [from, direction] =
            [from, direction].map(|vector| self.occluders.into_sun * Vec3A::from(vector));
        if !from.is_finite() {
            return f32::INFINITY;
        }
        tree.cast(
            Ray::new(from, direction, 0.0, limit),
            wanted,
            |ray, index| {
                let caster = &casters[index];
                let from = caster.into_mesh.transform_point3a(from);
                let direction = caster.into_mesh.transform_vector3a(direction);
                let counts = caster.casts_shadows || matches!(wanted, WantedHit::Nearest);
                if !counts || !self.is_stopped_by(caster) || !(from + direction).is_finite() {
                    return f32::INFINITY;
                }
                caster
                    .tree()
                    .cast(Ray::new(from, direction, 0.0, ray.tmax), wanted)
            },
        )
    }

    pub fn is_shadowed(&self, from: Vec3, direction: Vec3) -> bool {
        self.cast(from, direction, LONGEST_SHADOW, WantedHit::Any)
            .is_finite()
    }

    /// The shares of an edge's length at which the sun's shadows begin or end.
    pub fn shadow_borders(&self, edge: [Vec3; 2]) -> Vec<f32> {
        let (tree, casters) = self.occluders.casters();
        let edge = edge.map(|end| self.occluders.into_sun * Vec3A::from(end));
        let Some(sweep) = Sweep::new(edge, Vec3A::Z, &Affine3A::IDENTITY) else {
            return Vec::new();
        };
        let spans = RefCell::new(Spans::new(edge[0].distance(edge[1])));
        tree.any(
            |bounds| sweep.may_add_to(&spans.borrow(), bounds),
            |index| {
                let caster = &casters[index];
                caster.casts_shadows
                    && self.is_stopped_by(caster)
                    && Sweep::new(edge, Vec3A::Z, &caster.into_mesh)
                        .is_some_and(|own| caster.tree().shade(&own, &spans))
            },
        );
        spans.into_inner().borders()
    }

    /// How far a ray gets, up to `limit`.
    pub fn clearance(&self, from: Vec3, direction: Vec3, limit: f32) -> f32 {
        self.cast(from, direction, limit, WantedHit::Nearest)
            .min(limit)
    }

    /// Whether anything rises above the plane of an edge, within `margin` of it or so far toward the sun.
    pub fn any_above(&self, edge: [Vec3; 2], normal: Vec3, margin: f32, toward_sun: f32) -> bool {
        const FLUSH: f32 = 0.02;
        let (tree, casters) = self.occluders.casters();
        let turn = |vector: Vec3| self.occluders.into_sun * Vec3A::from(vector);
        let region = self
            .occluders
            .column(&Aabb::from_points(&edge.map(turn)), margin, toward_sun);
        let height = normal.dot(edge[0]) + FLUSH;
        tree.any(
            |bounds| bounds.intersect_aabb(&region),
            |index| {
                let caster = &casters[index];
                self.is_stopped_by(caster)
                    && caster
                        .tree()
                        .any_above(&caster.placement, &region, turn(normal), height)
            },
        )
    }
}
