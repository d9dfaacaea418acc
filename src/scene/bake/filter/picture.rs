//! Paints the picture of a filter.

use glam::{Affine3A, Vec3};
use image::{Rgb, RgbImage};

use super::{
    charts::PLACE,
    map::{Chart, FilterMap, Response},
    plane::add_scaled,
};
use crate::{
    base::{color::to_srgb_byte_quickly, fingerprint::fingerprint_fields},
    model::filter::FILTER_GAIN,
    scene::bake::light::{
        haze::{Haze, premultiplied},
        levels::LightSource,
    },
};

/// A texel with no light at all takes this much from the middle of its chart, to know whose darkness it is.
const TRACE: f32 = 1e-3;

/// Where a node is seen from, and through what.
#[derive(Clone, Copy)]
pub struct Sight {
    pub haze: Option<Haze>,
    /// From the node to the eye, with the world's axes.
    pub to_eye: Affine3A,
    pub eye_height: f64,
}

fingerprint_fields!(Sight: haze, to_eye, eye_height);

impl Sight {
    /// In the node's frame.
    pub fn eye(&self) -> Vec3 {
        self.to_eye.inverse().translation.into()
    }

    pub fn haze_at(&self, place: Vec3) -> glam::Vec4 {
        premultiplied(
            self.haze.as_ref(),
            self.to_eye.transform_point3(place),
            self.eye_height,
        )
    }
}

pub fn paint(map: &FilterMap, level: impl Fn(LightSource) -> Vec3, sight: &Sight) -> RgbImage {
    let [width, height] = map.size;
    let mut picture = RgbImage::new(width, 2 * height);
    let pixel = |color: Vec3| Rgb(color.to_array().map(to_srgb_byte_quickly));
    for surface in &map.surfaces {
        let Response {
            terms,
            mean_texel,
            fading,
        } = &surface.response;
        let mean_texel = mean_texel.map(Vec3::from);
        let colors = Vec::from_iter(terms.iter().map(|term| {
            let baked = Vec3::from(term.baked);
            [baked, term.source.map_or(baked, &level)].map(|level| Vec3::from(term.color) * level)
        }));
        for chart in &surface.charts {
            let facing = sight.to_eye.transform_vector3(chart.facing.into());
            each_texel(chart, &colors, |[x, y], place, light| {
                let [baked, wanted] = light.map(|light| map.curve.apply_over(light, mean_texel));
                let haze = sight.haze_at(place);
                let (factor, rest) = correction(baked, wanted * (1.0 - haze.w), mean_texel);
                // Where nothing shows, any factor will do, and one like its neighbours' blends best.
                let factor =
                    Vec3::select(baked.cmpgt(Vec3::ZERO), factor, Vec3::splat(1.0 - haze.w));
                let kept = fading.map_or(1.0, |fading| {
                    fading.kept(sight.to_eye.transform_point3(place), facing)
                });
                let faded = factor * baked * mean_texel.unwrap_or_default() * (1.0 - kept);
                picture.put_pixel(x, y, pixel(factor * kept / FILTER_GAIN));
                picture.put_pixel(x, height + y, pixel(rest + faded + haze.truncate()));
            });
        }
    }
    picture
}

/// The factor that brings baked light nearest to what is wanted, and what must then be added.
fn correction(baked: Vec3, wanted: Vec3, mean_texel: Option<Vec3>) -> (Vec3, Vec3) {
    // Only light over a texture is baked brighter than white.
    let [baked, wanted] =
        [baked, wanted].map(|light| mean_texel.map_or(light.min(Vec3::ONE), |_| light));
    let factor = (wanted / baked.max(Vec3::splat(f32::MIN_POSITIVE))).min(Vec3::splat(FILTER_GAIN));
    (
        factor,
        (wanted - factor * baked) * mean_texel.unwrap_or(Vec3::ONE),
    )
}

/// `colors` holds each term's, as baked and as wanted. `visit` gets a texel, its place, and its light in both ways.
fn each_texel(
    chart: &Chart,
    colors: &[[Vec3; 2]],
    mut visit: impl FnMut([u32; 2], Vec3, [Vec3; 2]),
) {
    let width = PLACE + colors.len();
    let (first, steps) = chart.rows.split_at(width);
    let (right, down) = steps.split_at(width);
    let row_at = |row: &mut Vec<f32>, across: f32, along: f32| {
        row.copy_from_slice(first);
        add_scaled(row, right, across);
        add_scaled(row, down, along);
    };
    let [mut row, mut middle] = [(); 2].map(|()| vec![0.0; width]);
    row_at(&mut middle, 0.5, 0.5);
    let share = |texel: u32, size: u32| {
        if size > 1 {
            texel as f32 / (size - 1) as f32
        } else {
            0.5
        }
    };
    for (x, y) in (0..chart.size[1]).flat_map(|y| (0..chart.size[0]).map(move |x| (x, y))) {
        row_at(&mut row, share(x, chart.size[0]), share(y, chart.size[1]));
        let mut root = 0.0;
        let mut light = [Vec3::ZERO; 2];
        for ((feature, middle), colors) in row[PLACE..].iter().zip(&middle[PLACE..]).zip(colors) {
            let feature = feature.max(TRACE * middle).max(0.0);
            root += feature;
            light = [0, 1].map(|way| light[way] + colors[way] * feature);
        }
        visit(
            [chart.corner[0] + x, chart.corner[1] + y],
            Vec3::from_slice(&row),
            light.map(|light| light * root),
        );
    }
}
