//! Splits triangles where the light on them varies more than their corners can show.
//!
//! Each edge is judged once, by itself, so neighbours agree and no cracks open. The triangles that
//! look largest go first, so that a budget that runs out leaves the detail even.

use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

pub trait Refiner {
    type Vertex;

    /// The vertex to put in the middle of an edge, if it needs one.
    fn split(&self, a: &Self::Vertex, b: &Self::Vertex) -> Option<Self::Vertex>;

    /// How large a triangle looks; 0 if it is too small to be worth splitting.
    fn prominence(&self, corners: [&Self::Vertex; 3]) -> f32;
}

/// Adds at most `budget` vertices, and so about twice as many triangles.
pub fn refine<J: Refiner>(
    refiner: &J,
    vertices: &mut Vec<J::Vertex>,
    indices: &[u32],
    budget: usize,
) -> Vec<u32> {
    let limit = vertices.len() + budget;
    // The bits of positive floats sort as the floats do.
    let ranked = |vertices: &[J::Vertex], triangle: [u32; 3]| {
        (
            refiner
                .prominence(triangle.map(|index| &vertices[index as usize]))
                .to_bits(),
            triangle,
        )
    };
    let mut open = BinaryHeap::from_iter(
        indices
            .chunks_exact(3)
            .map(|corners| ranked(vertices, [corners[0], corners[1], corners[2]])),
    );
    let mut verdicts = FxHashMap::<(u32, u32), Option<u32>>::default();
    let mut finished = Vec::with_capacity(indices.len());

    while let Some((prominence, corners)) = open.pop() {
        let middles = [0, 1, 2].map(|edge| {
            let a = corners[edge];
            let b = corners[(edge + 1) % 3];
            *verdicts.entry((a.min(b), a.max(b))).or_insert_with(|| {
                let middle = (prominence != 0 && vertices.len() < limit)
                    .then(|| refiner.split(&vertices[a as usize], &vertices[b as usize]))??;
                vertices.push(middle);
                Some(vertices.len() as u32 - 1)
            })
        });
        // Turned so that the first edge is split and, if any is not, the last is not.
        let turn = (0..3)
            .find(|turn| middles[*turn].is_some() && middles[(turn + 2) % 3].is_none())
            .unwrap_or(0);
        let [a, b, c] = [0, 1, 2].map(|corner| corners[(corner + turn) % 3]);
        let mut reopen =
            |parts: &[[u32; 3]]| open.extend(parts.iter().map(|part| ranked(vertices, *part)));
        match [0, 1, 2].map(|edge| middles[(edge + turn) % 3]) {
            [Some(ab), Some(bc), Some(ca)] => {
                reopen(&[[a, ab, ca], [ab, b, bc], [ca, bc, c], [ab, bc, ca]])
            }
            [Some(ab), Some(bc), None] => reopen(&[[ab, b, bc], [a, ab, bc], [a, bc, c]]),
            [Some(ab), None, _] => reopen(&[[a, ab, c], [ab, b, c]]),
            [None, ..] => finished.extend(corners),
        }
    }
    finished
}

#[cfg(test)]
mod tests {
    use glam::{Vec2, vec2};

    use super::*;

    /// Wants detail near one spot.
    struct Spot;

    impl Refiner for Spot {
        type Vertex = Vec2;

        fn split(&self, a: &Vec2, b: &Vec2) -> Option<Vec2> {
            Some(a.midpoint(*b))
                .filter(|middle| a.distance(*b) > 0.01 + 0.5 * middle.distance(vec2(0.3, 0.6)))
        }

        fn prominence(&self, [a, b, c]: [&Vec2; 3]) -> f32 {
            (b - a).perp_dot(c - a)
        }
    }

    #[test]
    fn the_surface_stays_whole_and_within_budget() {
        for budget in [0, 7, 40, 100_000] {
            let mut vertices = vec![Vec2::ZERO, Vec2::X, Vec2::ONE, Vec2::Y];
            let indices = refine(&Spot, &mut vertices, &[0, 1, 2, 0, 2, 3], budget);
            assert!(vertices.len() == 4 + budget || (budget == 100_000 && vertices.len() > 100));
            let areas = Vec::from_iter(indices.chunks(3).map(|corners| {
                Spot.prominence([0, 1, 2].map(|corner| &vertices[corners[corner] as usize]))
            }));
            assert!(
                areas.iter().all(|area| *area > 0.0)
                    && (areas.iter().sum::<f32>() - 2.0).abs() < 1e-4
            );

            let edges = Vec::from_iter(indices.chunks(3).flat_map(|corners| {
                [0, 1, 2].map(|edge| (corners[edge], corners[(edge + 1) % 3]))
            }));
            let unshared = edges.iter().filter(|(a, b)| !edges.contains(&(*b, *a)));
            assert!(
                (unshared
                    .map(|(a, b)| vertices[*a as usize].distance(vertices[*b as usize]))
                    .sum::<f32>()
                    - 4.0)
                    .abs()
                    < 1e-4
            );
        }
    }
}
