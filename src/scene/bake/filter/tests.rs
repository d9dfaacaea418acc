//! A filter over baked light, against the light that it is to show.

use glam::{Affine3A, Vec2, Vec3};
use image::{RgbImage, imageops::interpolate_bilinear};
use uuid::Uuid;

use super::{
    charts::{Features, chart},
    map::{ChartedSurface, FilterMap, Response, Term},
    picture::{Sight, paint},
};
use crate::{
    base::color::{bytes_to_linear, visible_difference},
    model::filter::FILTER_GAIN,
    scene::bake::light::levels::LightSource,
};

/// Vertices along each side of a floor of 10 m.
const SIDE: u32 = 41;
const LAMPS: [Vec2; 4] = [
    Vec2::new(2.0, 2.0),
    Vec2::new(4.0, 3.0),
    Vec2::new(7.0, 8.0),
    Vec2::new(3.0, 6.0),
];

fn place(vertex: u32) -> Vec2 {
    Vec2::new((vertex % SIDE) as f32, (vertex / SIDE) as f32) / 4.0
}

fn shares(vertex: u32) -> [f32; 4] {
    LAMPS.map(|lamp| 0.4 / (1.0 + lamp.distance_squared(place(vertex))))
}

fn source(lamp: usize) -> LightSource {
    LightSource::Lamp(Uuid::from_u128(lamp as u128))
}

/// Gives the map of a white floor that was baked under white lamps, and each vertex with its place in the picture.
fn floor() -> (FilterMap, Vec<(u32, Vec2)>) {
    let mut features = Features::new(LAMPS.len(), false);
    for vertex in 0..SIDE * SIDE {
        features.push(place(vertex).extend(0.0), shares(vertex).into_iter(), None);
    }
    let cells = (0..SIDE * (SIDE - 1)).filter(|corner| corner % SIDE < SIDE - 1);
    let indices = Vec::from_iter(
        cells.flat_map(|corner| [0, SIDE, 1, 1, SIDE, SIDE + 1].map(|step| corner + step)),
    );
    let charted = chart(&features, &indices);
    assert_eq!(charted.indices.len(), indices.len());

    let term = |lamp| Term {
        source: Some(source(lamp)),
        color: [1.0; 3],
        baked: [1.0; 3],
    };
    let response = Response {
        fading: None,
        terms: (0..LAMPS.len()).map(term).collect(),
        mean_texel: None,
    };
    let mut map = FilterMap::default();
    map.add_surface(
        &ChartedSurface {
            response,
            charts: charted.charts,
        },
        &Affine3A::IDENTITY,
    );
    map.finish();
    let charts = map.surfaces[0]
        .charts
        .iter()
        .flat_map(|chart| std::iter::repeat_n(chart, chart.vertex_count));
    let uvs = charts
        .zip(charted.uvs)
        .map(|(chart, uv)| chart.uv(uv, map.size));
    let vertices = charted.vertices.into_iter().zip(uvs).collect();
    (map, vertices)
}

fn seen_through(picture: &RgbImage, uv: Vec2, baked: Vec3) -> Vec3 {
    let half = Vec2::new(picture.width() as f32, picture.height() as f32 / 2.0);
    let at = (uv * half - 0.5).clamp(Vec2::ZERO, half - 1.0);
    let [factor, added] = [0.0, half.y]
        .map(|top| bytes_to_linear(interpolate_bilinear(picture, at.x, top + at.y).unwrap().0));
    baked * factor * FILTER_GAIN + added
}

#[test]
fn overlapping_lamps_each_take_any_colour_from_a_small_picture() {
    let (map, vertices) = floor();
    let sight = Sight {
        haze: None,
        to_eye: Affine3A::IDENTITY,
        eye_height: 0.0,
    };
    for (levels, tolerance) in [
        ([Vec3::ONE; 4], 0.002),
        ([Vec3::X, Vec3::Y, Vec3::Z * 2.0, Vec3::ZERO], 0.015),
        ([Vec3::ZERO, Vec3::ZERO, Vec3::ZERO, Vec3::ONE], 0.015),
    ] {
        let picture = paint(
            &map,
            |wanted| levels[(0..4).position(|lamp| source(lamp) == wanted).unwrap()],
            &sight,
        );
        assert!(picture.len() < 50_000);
        let misses = vertices.iter().map(|(vertex, uv)| {
            let wanted = shares(*vertex)
                .iter()
                .zip(levels)
                .map(|(share, level)| share * level)
                .sum();
            let baked = Vec3::splat(shares(*vertex).iter().sum());
            visible_difference(seen_through(&picture, *uv, baked), wanted)
        });
        let mean = misses.sum::<f32>() / vertices.len() as f32;
        assert!(mean < tolerance, "{mean} under {levels:?}");
    }
}
