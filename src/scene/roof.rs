//! Cuts the roof off a miniature, so that one can look into the room where the visitor stands.

use glam::{DVec3, Vec3, Vec3Swizzles};

use super::{Scene, bake::appearance::Primitive, track::pace::Urgency};
use crate::world::build::picking::Cutaway;

/// From the feet, in metres. A roof is over at least four of these.
const PROBES: [[f64; 2]; 5] = [[0.0, 0.0], [1.0, 0.0], [-1.0, 0.0], [0.0, 1.0], [0.0, -1.0]];
/// The heights at which a roof may be.
const ROOF_HEIGHTS: std::ops::Range<f32> = 1.8..40.0;
/// The cut is this share of the way up to the roof, and so also takes its beams and lamps.
const CUT_SHARE: f32 = 0.8;

#[derive(Default)]
pub struct RoofCut {
    /// A roof has been looked for since the world became a miniature.
    is_known: bool,
}

/// The heights of the triangles that are over the origin.
fn heights_over(primitive: &Primitive, to_probe: glam::Affine3A) -> impl Iterator<Item = f32> {
    let transform = to_probe * primitive.transform;
    primitive
        .mesh
        .indices
        .chunks_exact(3)
        .filter_map(move |corners| {
            let [a, b, c] = [0, 1, 2].map(|corner| {
                transform.transform_point3(primitive.mesh.positions[corners[corner] as usize])
            });
            let areas = Vec3::new(
                b.xz().perp_dot(c.xz()),
                c.xz().perp_dot(a.xz()),
                a.xz().perp_dot(b.xz()),
            );
            let shares = areas / areas.element_sum();
            shares
                .cmpge(Vec3::ZERO)
                .all()
                .then(|| shares.dot(Vec3::new(a.y, b.y, c.y)))
        })
}

impl Scene {
    /// With no `feet`, the roof comes back.
    pub fn cut_roof(&mut self, feet: Option<DVec3>) {
        if std::mem::replace(&mut self.roof.is_known, feet.is_some()) == feet.is_some() {
            return;
        }
        let cut = feet.and_then(|feet| {
            let heights = Vec::from_iter(
                PROBES
                    .iter()
                    .filter_map(|[x, z]| self.roof_over(feet + DVec3::new(*x, 0.0, *z))),
            );
            let lowest = heights
                .iter()
                .copied()
                .reduce(f32::min)
                .filter(|_| heights.len() + 1 >= PROBES.len())?;
            Some(feet.y + f64::from(lowest * CUT_SHARE))
        });
        if std::mem::replace(&mut self.display.cut_at, cut) != cut {
            self.queue.relight_all(
                Urgency::Urgent,
                feet.unwrap_or(self.lighting.input().eye),
                0,
            );
        }
    }

    pub fn cutaway(&self) -> Cutaway {
        Cutaway {
            roof: self.display.cut_at,
            largest: self.placer.instances().size_limit(),
        }
    }

    fn roof_over(&self, point: DVec3) -> Option<f32> {
        let heights = self.placer.instances().iter().filter_map(|(_, instance)| {
            let (appearance, mut pose) = (instance.appearance()?, instance.pose());
            pose.position -= point;
            let bounds = appearance.bounds_at(pose);
            let is_over = bounds.min.xz().max_element() <= 0.0
                && bounds.max.xz().min_element() >= 0.0
                && bounds.max.y > ROOF_HEIGHTS.start;
            is_over.then(|| {
                appearance
                    .solids()
                    .flat_map(move |(primitive, _)| heights_over(primitive, pose.to_affine()))
            })
        });
        heights
            .flatten()
            .filter(|height| ROOF_HEIGHTS.contains(height))
            .reduce(f32::min)
    }
}
