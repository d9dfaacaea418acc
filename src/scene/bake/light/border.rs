//! Finds exactly where the border of a shadow crosses an edge, so that triangles can be cut along it.

use glam::{Affine3A, Vec3A};
use obvhs::{aabb::Aabb, triangle::Triangle};

/// More casters' triangles than this over one edge are more than its vertices could show.
const MOST_SPANS: usize = 256;
/// Spans that are closer than this, in metres, are of triangles that meet.
const SEAM: f32 = 1e-3;

/// The plane that holds an edge and the way to the sun. What crosses it above the edge shades the edge.
pub struct Sweep {
    start: Vec3A,
    /// These give a point's offset from the plane, its share of the way along the edge, and how far toward the sun it is.
    measures: [Vec3A; 3],
}

/// The shaded parts of an edge, each from one share of its length to another.
pub struct Spans {
    /// In order, and more than `seam` apart.
    parts: Vec<[f32; 2]>,
    seam: f32,
    triangles: usize,
}

impl Sweep {
    /// Nothing if the edge points at the sun.
    pub fn new([start, end]: [Vec3A; 2], toward_sun: Vec3A, into: &Affine3A) -> Option<Self> {
        let [along, toward] =
            [end - start, toward_sun].map(|vector| into.transform_vector3a(vector));
        let normal = along.cross(toward);
        let dual = normal / normal.length_squared();
        dual.is_finite().then(|| Self {
            start: into.transform_point3a(start),
            measures: [normal, toward.cross(dual), dual.cross(along)],
        })
    }

    fn measure(&self, point: Vec3A) -> Vec3A {
        self.measures
            .map(|measure| measure.dot(point - self.start))
            .into()
    }

    /// Whether something in the box may shade a part of the edge that is not known to be shaded.
    pub fn may_add_to(&self, spans: &Spans, bounds: &Aabb) -> bool {
        let centre = self.measure(bounds.center());
        let spread = Vec3A::from(
            self.measures
                .map(|measure| measure.abs().dot(bounds.diagonal())),
        ) / 2.0;
        let (least, most) = (centre - spread, centre + spread);
        most.cmpge(Vec3A::ZERO).all()
            && least.x <= 0.0
            && least.y <= 1.0
            && !spans.cover([least.y.max(0.0), most.y.min(1.0)])
    }

    fn span(&self, triangle: &Triangle) -> Option<[f32; 2]> {
        let corners = [triangle.v0, triangle.v1, triangle.v2].map(|corner| self.measure(corner));
        let sides = (0..3).map(|side| (corners[side], corners[(side + 1) % 3]));
        let mut crossings = sides
            .filter(|(a, b)| (a.x > 0.0) != (b.x > 0.0))
            .map(|(a, b)| a.lerp(b, a.x / (a.x - b.x)));
        let (a, b) = (crossings.next()?, crossings.next()?);
        let (low, high) = if a.z < b.z { (a, b) } else { (b, a) };
        let low = if low.z < 0.0 {
            low.lerp(high, low.z / (low.z - high.z))
        } else {
            low
        };
        let span = [low.y.min(high.y).max(0.0), low.y.max(high.y).min(1.0)];
        (high.z > 0.0 && span[0] < span[1]).then_some(span)
    }
}

impl Spans {
    /// For an edge of this many metres.
    pub fn new(length: f32) -> Self {
        Self {
            parts: Vec::new(),
            seam: SEAM / length,
            triangles: 0,
        }
    }

    fn cover(&self, [from, to]: [f32; 2]) -> bool {
        self.parts
            .iter()
            .any(|part| part[0] <= from && to <= part[1])
    }

    /// True if there is no need to look further.
    pub fn add(&mut self, sweep: &Sweep, triangle: &Triangle) -> bool {
        let Some([from, to]) = sweep.span(triangle) else {
            return false;
        };
        let first = self
            .parts
            .partition_point(|part| part[1] + self.seam < from);
        let end = self.parts.partition_point(|part| part[0] <= to + self.seam);
        let joined = self.parts[first..end]
            .iter()
            .fold([from, to], |[from, to], part| {
                [from.min(part[0]), to.max(part[1])]
            });
        self.parts.splice(first..end, [joined]);
        self.triangles += 1;
        joined == [0.0, 1.0] || self.triangles >= MOST_SPANS
    }

    /// Where light and shadow meet, in order.
    pub fn borders(self) -> Vec<f32> {
        let mut borders = self.parts.into_flattened();
        borders.retain(|border| (0.01 * self.seam..1.0 - 0.01 * self.seam).contains(border));
        borders
    }
}

/// Where to put the next vertex on an edge, so that each border ends up between two that are `width` apart across it.
/// `slant` says how many times as far that is along the edge. All else is in shares of the edge.
pub fn next_cut(borders: &[f32], width: f32, slant: impl Fn(f32) -> f32) -> Option<f32> {
    let is_inside = |cut: &f32, margin: f32| (margin..=1.0 - margin).contains(cut);
    let between = borders
        .windows(2)
        .map(|pair| pair[0].midpoint(pair[1]))
        .filter(|cut| is_inside(cut, width / 8.0));
    let beside = borders.iter().flat_map(|border| {
        let width = width * slant(*border);
        // An edge that runs along a border so gets no cut, or it would be cut without end.
        [border - width / 2.0, border + width / 2.0]
            .into_iter()
            .filter(move |cut| is_inside(cut, width / 3.0))
    });
    let nearer_the_middle = |a: &f32, b: &f32| (a - 0.5).abs().total_cmp(&(b - 0.5).abs());
    between
        .min_by(nearer_the_middle)
        .or_else(|| beside.min_by(nearer_the_middle))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_above_an_edge_shades_it_and_triangles_that_meet_leave_no_gap() {
        let sweep = Sweep::new(
            [Vec3A::ZERO, Vec3A::X * 10.0],
            Vec3A::Z,
            &Affine3A::IDENTITY,
        )
        .unwrap();
        let mut spans = Spans::new(10.0);
        // Each crosses the plane from one x and height to another.
        for [from, low, to, high] in [
            [1.0, 1.0, 2.0, 1.0],
            [2.0, 1.0, 3.0, 2.0],
            [4.0, -1.0, 5.0, -1.0],
            [6.0, -1.0, 8.0, 1.0],
            [9.5, 1.0, 12.0, 1.0],
        ] {
            let (a, b) = (Vec3A::new(from, 0.0, low), Vec3A::new(to, 0.0, high));
            let tip = a.midpoint(b) + Vec3A::Y;
            assert!(!spans.add(
                &sweep,
                &Triangle {
                    v0: tip,
                    v1: 2.0 * a - tip,
                    v2: 2.0 * b - tip
                }
            ));
        }
        let over = |from, to| Aabb::new(Vec3A::new(from, -1.0, 1.0), Vec3A::new(to, 1.0, 2.0));
        assert!(!sweep.may_add_to(&spans, &over(1.5, 2.5)));
        assert!(sweep.may_add_to(&spans, &over(1.5, 3.5)));
        let borders = spans
            .borders()
            .into_iter()
            .map(|border| (border * 100.0).round());
        assert_eq!(Vec::from_iter(borders), [10.0, 30.0, 70.0, 80.0, 95.0]);
    }

    #[test]
    fn a_cut_parts_two_borders_first_and_then_goes_beside_each() {
        let cuts = [&[0.25, 0.5][..], &[0.25], &[0.0625], &[]]
            .map(|borders| next_cut(borders, 0.125, |_| 1.0));
        assert_eq!(cuts, [Some(0.375), Some(0.3125), Some(0.125), None]);
        assert_eq!(next_cut(&[0.5], 0.125, |_| 8.0), None);
    }
}
