//! Cuts a surface into charts, by halving whichever is furthest from flat.

use std::collections::BinaryHeap;

use glam::{Vec2, Vec3};

use super::{
    map::Chart,
    plane::{Plane, add_scaled, dot},
};

/// By how much a chart may miss a triangle's light, as a share of the sRGB range. Haze takes up both of a chart's
/// axes, so with it a tight limit would need very many.
const TOLERANCE: f32 = 0.015;
const TOLERANCE_IN_HAZE: f32 = 0.05;
/// Where a texture has faded, the light that is seen is the chart's own.
const TOLERANCE_WHEN_FADING: f32 = 0.015;
/// By how many of the haze's texels a chart may miss a vertex's place.
const PLACE_TOLERANCE: f32 = 0.2;
/// A plane is fitted as if places counted this many times more, so that a flat surface has no seams in its haze.
const PLACE_EMPHASIS: f32 = 4.0;
const MOST_CHARTS: usize = 768;
const MOST_TEXELS_ALONG: f32 = 96.0;
/// How many triangles a plane is fitted to.
const SAMPLE: usize = 16;
/// How many numbers of a row are its place.
pub const PLACE: usize = 3;

/// A row for each vertex: its place, and then its amount of light from each source over the root of their sum.
/// Distances between such rows go by how different they look.
pub struct Features {
    width: usize,
    rows: Vec<f32>,
    /// For each vertex, how wide a texel of the haze may be. Empty if there is no haze.
    haze_texels: Vec<f32>,
    is_fading: bool,
}

/// A surface whose vertices are in the order of their charts. One on a border is in each.
#[derive(Default)]
pub struct Charted {
    pub charts: Vec<Chart>,
    /// What each vertex's number was.
    pub vertices: Vec<u32>,
    /// From 0 to 1 across the chart.
    pub uvs: Vec<Vec2>,
    pub indices: Vec<u32>,
}

struct Patch {
    triangles: Vec<[u32; 3]>,
    /// Metres to a texel of the haze, and what a metre counts for beside light.
    haze_texel: f32,
    place_weight: f32,
    plane: Plane,
    least: Vec2,
    extent: Vec2,
    /// Over 1 if it should be split, and along what.
    error: f32,
    across: Vec<f32>,
}

impl Features {
    pub fn new(sources: usize, is_fading: bool) -> Self {
        Self {
            width: PLACE + sources,
            rows: Vec::new(),
            haze_texels: Vec::new(),
            is_fading,
        }
    }

    pub fn push(
        &mut self,
        place: Vec3,
        amounts: impl Iterator<Item = f32> + Clone,
        haze_texel: Option<f32>,
    ) {
        let root = amounts.clone().sum::<f32>().sqrt().max(1e-6);
        self.rows.extend(
            place
                .to_array()
                .into_iter()
                .chain(amounts.map(|amount| amount / root)),
        );
        self.haze_texels.extend(haze_texel);
    }

    fn row(&self, vertex: u32) -> &[f32] {
        &self.rows[vertex as usize * self.width..][..self.width]
    }

    fn weighted(&self, vertex: u32, place_weight: f32, into: &mut [f32]) {
        for (index, (into, feature)) in into.iter_mut().zip(self.row(vertex)).enumerate() {
            *into = feature * if index < PLACE { place_weight } else { 1.0 };
        }
    }
}

impl Patch {
    fn new(features: &Features, triangles: Vec<[u32; 3]>) -> Self {
        let width = features.width;
        let texels = triangles
            .iter()
            .flatten()
            .map_while(|vertex| features.haze_texels.get(*vertex as usize));
        let haze_texel = texels.copied().fold(f32::INFINITY, f32::min);
        let tolerance = if features.is_fading {
            TOLERANCE_WHEN_FADING
        } else if haze_texel.is_finite() {
            TOLERANCE_IN_HAZE
        } else {
            TOLERANCE
        };
        let place_weight = PLACE_EMPHASIS * tolerance / (PLACE_TOLERANCE * haze_texel);

        let stride = (triangles.len() / SAMPLE) | 1;
        let sample = Vec::from_iter(triangles.iter().step_by(stride).flatten());
        let mut points = vec![0.0; sample.len() * width];
        for (vertex, point) in sample.into_iter().zip(points.chunks_exact_mut(width)) {
            features.weighted(*vertex, place_weight, point);
        }
        let mut patch = Self {
            triangles,
            haze_texel,
            place_weight,
            plane: Plane::through(points, width),
            least: Vec2::ZERO,
            extent: Vec2::ZERO,
            error: 0.0,
            across: vec![0.0; width],
        };
        // The sample is enough to condemn most patches.
        patch.measure(features, tolerance, stride);
        if stride > 1 && patch.error <= 1.0 {
            patch.measure(features, tolerance, 1);
        }
        patch
    }

    /// Finds the extent and the error, going by one in `stride` of the triangles.
    fn measure(&mut self, features: &Features, tolerance: f32, stride: usize) {
        let (mut least, mut most) = (Vec2::MAX, Vec2::MIN);
        let [mut miss, mut middle] = [(); 2].map(|()| vec![0.0; features.width]);
        let mut worst_square = 0.0;
        let mut note = |miss: &[f32], square: f32| {
            if square > worst_square {
                worst_square = square;
                self.across.copy_from_slice(miss);
            }
        };
        for triangle in self.triangles.iter().step_by(stride) {
            middle.fill(0.0);
            for vertex in triangle {
                features.weighted(*vertex, self.place_weight, &mut miss);
                let at = Vec2::from(self.plane.project(&mut miss));
                (least, most) = (least.min(at), most.max(at));
                add_scaled(&mut middle, &miss, 1.0 / 3.0);
                note(
                    &miss,
                    dot(&miss[..PLACE], &miss[..PLACE]) / PLACE_EMPHASIS.powi(2),
                );
            }
            // Light is judged in the middle of a triangle, or each one at the edge of a shadow would need a chart.
            note(&middle, dot(&middle[PLACE..], &middle[PLACE..]));
        }
        (self.least, self.extent) = (least, most - least);

        // What is round is cut into pieces, and what is nearly flat into slices.
        let length = |row: &[f32]| dot(row, row).sqrt();
        let is_round = length(&self.across[..PLACE]) > self.extent.y / 8.0
            && self.extent.x > 2.0 * length(&self.across);
        let (error, oversize) = (
            worst_square.sqrt() / tolerance,
            self.haze_texels().max_element() / MOST_TEXELS_ALONG,
        );
        if is_round || oversize > error {
            self.across.clone_from(&self.plane.axes[0]);
        }
        self.error = error.max(oversize);
    }

    /// How much of each axis lies in these dimensions, times its length.
    fn extent_in(&self, dimensions: std::ops::Range<usize>) -> Vec2 {
        let share =
            |axis: &Vec<f32>| dot(&axis[dimensions.clone()], &axis[dimensions.clone()]).sqrt();
        Vec2::from(self.plane.axes.each_ref().map(share)) * self.extent
    }

    fn haze_texels(&self) -> Vec2 {
        match self.place_weight {
            0.0 => Vec2::ZERO,
            weight => self.extent_in(0..PLACE) / (weight * self.haze_texel),
        }
    }

    fn halves(self, features: &Features) -> [Vec<[u32; 3]>; 2] {
        for direction in [&self.across, &self.plane.axes[0]] {
            let (of_place, of_light) = (
                Vec3::from_slice(direction) * self.place_weight,
                &direction[PLACE..],
            );
            let along = |vertex: u32| {
                let row = features.row(vertex);
                Vec3::from_slice(row).dot(of_place) + dot(&row[PLACE..], of_light)
            };
            let places = Vec::from_iter(
                self.triangles
                    .iter()
                    .map(|triangle| triangle.map(along).iter().sum::<f32>()),
            );
            let [least, most] = places
                .iter()
                .fold([f32::MAX, f32::MIN], |[least, most], place| {
                    [least.min(*place), most.max(*place)]
                });
            let mut halves = [Vec::new(), Vec::new()];
            for (triangle, place) in self.triangles.iter().zip(places) {
                halves[usize::from(place > least.midpoint(most))].push(*triangle);
            }
            if halves.iter().all(|half| !half.is_empty()) {
                return halves;
            }
        }
        let (first, second) = self.triangles.split_at(self.triangles.len() / 2);
        [first.into(), second.into()]
    }

    fn facing(&self, features: &Features) -> Vec3 {
        let normals = self
            .triangles
            .iter()
            .step_by((self.triangles.len() / SAMPLE) | 1)
            .map(|triangle| {
                let [a, b, c] = triangle.map(|vertex| Vec3::from_slice(features.row(vertex)));
                (b - a).cross(c - a)
            });
        normals.clone().sum::<Vec3>()
            / normals
                .map(Vec3::length)
                .sum::<f32>()
                .max(f32::MIN_POSITIVE)
    }

    /// `numbers` holds, for each vertex, the last chart that it was in and its number there.
    fn add_to(mut self, charted: &mut Charted, features: &Features, numbers: &mut [(usize, u32)]) {
        if self.error > 1.0 {
            // There was no room to split it, and only its sample has been measured.
            self.measure(features, TOLERANCE, 1);
        }
        let first = charted.vertices.len();
        let mut row = vec![0.0; features.width];
        let mut place_sum = Vec3::ZERO;
        for vertex in self.triangles.iter().flatten() {
            let (chart, number) = &mut numbers[*vertex as usize];
            if *chart != charted.charts.len() {
                (*chart, *number) = (charted.charts.len(), charted.vertices.len() as u32);
                features.weighted(*vertex, self.place_weight, &mut row);
                let at = (Vec2::from(self.plane.project(&mut row)) - self.least) / self.extent;
                charted
                    .uvs
                    .push(at.map(|share| if share > 0.0 { share.min(1.0) } else { 0.0 }));
                charted.vertices.push(*vertex);
                place_sum += Vec3::from_slice(features.row(*vertex));
            }
            charted.indices.push(*number);
        }

        let vertex_count = charted.vertices.len() - first;
        let Plane { centre, axes } = &self.plane;
        let mut rows = [&centre[..], &vec![0.0; 2 * features.width]].concat();
        for (index, axis) in axes.iter().enumerate() {
            add_scaled(&mut rows, axis, self.least[index]);
            add_scaled(
                &mut rows[(index + 1) * features.width..],
                axis,
                self.extent[index],
            );
        }
        if self.place_weight == 0.0 {
            (place_sum / vertex_count as f32).write_to_slice(&mut rows);
        } else {
            for coordinate in rows
                .chunks_exact_mut(features.width)
                .flat_map(|row| &mut row[..PLACE])
            {
                *coordinate /= self.place_weight;
            }
        }
        charted.charts.push(Chart {
            rows,
            vertex_count,
            facing: self.facing(features).into(),
            light_extent: self.extent_in(PLACE..features.width).into(),
            haze_texels: self.haze_texels().into(),
            corner: [0; 2],
            size: [1; 2],
        });
    }
}

pub fn chart(features: &Features, indices: &[u32]) -> Charted {
    let mut patches = Vec::new();
    // The bits of positive floats sort as the floats do.
    let mut worst_first = BinaryHeap::new();
    let mut unfitted = vec![bytemuck::cast_slice(indices).to_vec()];
    for count in 1.. {
        for triangles in unfitted.drain(..) {
            let patch = Patch::new(features, triangles);
            if patch.error > 1.0 && patch.triangles.len() > 1 {
                let claim = patch.error * (patch.triangles.len() as f32).powf(0.25);
                worst_first.push((claim.to_bits(), patches.len()));
            }
            patches.push(Some(patch));
        }
        let worst = worst_first.pop().filter(|_| count < MOST_CHARTS);
        match worst.and_then(|(_, index)| patches[index].take()) {
            Some(patch) => unfitted.extend(patch.halves(features)),
            None => break,
        }
    }
    let mut charted = Charted::default();
    let mut numbers = vec![(usize::MAX, 0); features.rows.len() / features.width];
    for patch in patches.into_iter().flatten() {
        patch.add_to(&mut charted, features, &mut numbers);
    }
    charted
}
