//! A mesh that is ready for rays. Every entity that shows the mesh shares one.

use std::{
    cell::RefCell,
    sync::{Arc, Mutex, OnceLock, Weak},
};

use glam::{Affine3A, Vec3A};
use obvhs::{aabb::Aabb, ray::Ray, triangle::Triangle};
use rustc_hash::FxHashMap;

use super::{
    border::{Spans, Sweep},
    box_tree::{BoxTree, WantedHit, transformed},
};
use crate::{base::lock, model::Mesh};

pub struct MeshTree {
    tree: BoxTree,
    triangles: Vec<Triangle>,
}

/// Built by the first ray that needs it.
pub type LazyMeshTree = Arc<OnceLock<MeshTree>>;

/// By the meshes' addresses, which the weak references keep from being used again.
#[derive(Default)]
pub struct MeshTrees(Mutex<FxHashMap<usize, (Weak<Mesh>, LazyMeshTree)>>);

impl MeshTrees {
    pub fn of(&self, mesh: &Arc<Mesh>) -> LazyMeshTree {
        let mut trees = lock(&self.0);
        let entry = trees.entry(Arc::as_ptr(mesh).addr());
        entry
            .or_insert_with(|| (Arc::downgrade(mesh), Arc::default()))
            .1
            .clone()
    }

    pub fn forget_dropped(&self) {
        lock(&self.0).retain(|_, (mesh, _)| mesh.strong_count() > 0);
    }
}

impl MeshTree {
    pub fn new(mesh: &Mesh) -> Self {
        let triangles = mesh.indices.chunks_exact(3).filter_map(|corners| {
            let [v0, v1, v2] =
                [0, 1, 2].map(|corner| Vec3A::from(mesh.positions[corners[corner] as usize]));
            (v1 - v0)
                .cross(v2 - v0)
                .length_squared()
                .is_normal()
                .then_some(Triangle { v0, v1, v2 })
        });
        let triangles = Vec::from_iter(triangles);
        Self {
            tree: BoxTree::new(&Vec::from_iter(triangles.iter().map(Triangle::aabb))),
            triangles,
        }
    }

    pub fn cast(&self, ray: Ray, wanted: WantedHit) -> f32 {
        self.tree.cast(ray, wanted, |ray, index| {
            self.triangles[index].intersect(ray)
        })
    }

    /// True if there is no need to look further.
    pub fn shade(&self, sweep: &Sweep, spans: &RefCell<Spans>) -> bool {
        self.tree.any(
            |bounds| sweep.may_add_to(&spans.borrow(), bounds),
            |index| spans.borrow_mut().add(sweep, &self.triangles[index]),
        )
    }

    /// Whether a triangle in `region` has a corner that lies further along `normal` than `height`, once the
    /// mesh has been given its `placement`.
    pub fn any_above(
        &self,
        placement: &Affine3A,
        region: &Aabb,
        normal: Vec3A,
        height: f32,
    ) -> bool {
        let height = height - normal.dot(placement.translation);
        let normal = placement.matrix3.transpose() * normal;
        let may_hold = |bounds: &Aabb| {
            normal.dot(bounds.center()) + normal.abs().dot(bounds.diagonal()) / 2.0 > height
                && transformed(bounds, placement).intersect_aabb(region)
        };
        self.tree.any(may_hold, |index| {
            let Triangle { v0, v1, v2 } = self.triangles[index];
            [v0, v1, v2]
                .iter()
                .any(|corner| normal.dot(*corner) > height)
        })
    }
}
