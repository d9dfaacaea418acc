//! A tree of boxes, for finding those that a box or a ray meets.

use std::time::Duration;

use glam::{Affine3A, Vec3, Vec3A};
use obvhs::{
    BvhBuildParams,
    aabb::Aabb,
    bvh2::{Bvh2, builder::build_bvh2},
    ray::{Ray, RayHit},
};

/// Its items are known by their places in the list that it was made from.
pub struct BoxTree(Bvh2);

/// How much of a ray's way is wanted.
#[derive(Clone, Copy)]
pub enum WantedHit {
    Any,
    Nearest,
}

impl BoxTree {
    pub fn new(boxes: &[Aabb]) -> Self {
        Self(build_bvh2(
            boxes,
            BvhBuildParams::fast_build(),
            &mut Duration::default(),
        ))
    }

    /// Visits the items under every box that `may_hold` accepts, until `is_found` says so.
    pub fn any(
        &self,
        may_hold: impl Fn(&Aabb) -> bool,
        mut is_found: impl FnMut(usize) -> bool,
    ) -> bool {
        !self.0.nodes.is_empty() && self.any_under(0, &may_hold, &mut is_found)
    }

    fn any_under(
        &self,
        node: u32,
        may_hold: &impl Fn(&Aabb) -> bool,
        is_found: &mut impl FnMut(usize) -> bool,
    ) -> bool {
        let node = &self.0.nodes[node as usize];
        if !may_hold(node.aabb()) {
            return false;
        }
        if node.is_leaf() {
            let items =
                &self.0.primitive_indices[node.first_index as usize..][..node.prim_count as usize];
            return items.iter().any(|item| is_found(*item as usize));
        }
        (0..2).any(|child| self.any_under(node.first_index + child, may_hold, is_found))
    }

    /// Visits the items whose boxes meet `region`, and a few beside them.
    pub fn visit(&self, region: &Aabb, mut visit: impl FnMut(usize)) {
        self.any(
            |bounds| bounds.intersect_aabb(region),
            |item| {
                visit(item);
                false
            },
        );
    }

    /// How far along the ray an item is hit, or infinity. `test` says the same of one item.
    pub fn cast(&self, ray: Ray, wanted: WantedHit, test: impl Fn(&Ray, usize) -> f32) -> f32 {
        let test = |ray: &Ray, place: usize| test(ray, self.0.primitive_indices[place] as usize);
        let mut hit = RayHit::none();
        match wanted {
            _ if self.0.nodes.is_empty() => f32::INFINITY,
            WantedHit::Any if !self.0.ray_traverse_miss(ray, test) => 0.0,
            WantedHit::Nearest if self.0.ray_traverse(ray, &mut hit, test) => hit.t,
            _ => f32::INFINITY,
        }
    }
}

pub fn distance_to(bounds: &Aabb, point: Vec3) -> f32 {
    Vec3A::from(point)
        .max(bounds.min)
        .min(bounds.max)
        .distance(point.into())
}

pub fn widened(bounds: &Aabb, margin: f32) -> Aabb {
    Aabb::new(bounds.min - margin, bounds.max + margin)
}

pub fn transformed(bounds: &Aabb, transform: &Affine3A) -> Aabb {
    let centre = transform.transform_point3a(bounds.center());
    let half = transform.matrix3.abs() * bounds.diagonal() / 2.0;
    Aabb::new(centre - half, centre + half)
}
