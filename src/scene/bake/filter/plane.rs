//! The plane that lies nearest to some points, in any number of dimensions.

const ITERATIONS: usize = 3;
/// The variance below which points count as not spread along an axis at all.
const NO_SPREAD: f32 = 1e-9;

pub struct Plane {
    pub centre: Vec<f32>,
    /// At right angles, and each of length 1 or 0. The points spread most along the first.
    pub axes: [Vec<f32>; 2],
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn add_scaled(sum: &mut [f32], term: &[f32], factor: f32) {
    for (sum, term) in sum.iter_mut().zip(term) {
        *sum += term * factor;
    }
}

impl Plane {
    /// `points` holds `width` numbers for each point.
    pub fn through(mut points: Vec<f32>, width: usize) -> Self {
        let mut centre = vec![0.0; width];
        let count = (points.len() / width) as f32;
        for point in points.chunks_exact(width) {
            add_scaled(&mut centre, point, count.recip());
        }
        for point in points.chunks_exact_mut(width) {
            add_scaled(point, &centre, -1.0);
        }
        let axes = [(); 2].map(|()| {
            let axis = main_axis(&points, width);
            for point in points.chunks_exact_mut(width) {
                add_scaled(point, &axis, -dot(point, &axis));
            }
            axis
        });
        Self { centre, axes }
    }

    /// Gives a point's coordinates in the plane, and leaves in it what the plane misses it by.
    pub fn project(&self, point: &mut [f32]) -> [f32; 2] {
        add_scaled(point, &self.centre, -1.0);
        self.axes.each_ref().map(|axis| {
            let along = dot(point, axis);
            add_scaled(point, axis, -along);
            along
        })
    }
}

/// By power iteration, from the furthest point.
fn main_axis(points: &[f32], width: usize) -> Vec<f32> {
    let furthest = points
        .chunks_exact(width)
        .max_by(|a, b| dot(a, a).total_cmp(&dot(b, b)));
    let Some(furthest) = furthest.filter(|point| dot(point, point) > NO_SPREAD) else {
        return vec![0.0; width];
    };
    let mut axis = furthest.to_vec();
    let mut next = vec![0.0; width];
    for _ in 0..ITERATIONS {
        let scale = dot(&axis, &axis).sqrt().recip();
        next.fill(0.0);
        for point in points.chunks_exact(width) {
            add_scaled(&mut next, point, dot(point, &axis) * scale);
        }
        let scale = dot(&next, &next).sqrt().recip();
        axis.fill(0.0);
        if !scale.is_normal() {
            break;
        }
        add_scaled(&mut axis, &next, scale);
    }
    axis
}
