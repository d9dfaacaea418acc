//! All that is needed to paint a node's filter, and to tell when that is no longer enough. It is kept in the cache.

use std::collections::BTreeMap;

use glam::{Affine3A, UVec2, Vec2, Vec3};
use serde::{Deserialize, Serialize};

use super::{atlas::pack, charts::PLACE, fading::Fading};
use crate::scene::bake::light::{levels::LightSource, tone::ToneCurve};

/// How many places are watched for a change of haze.
const MOST_WATCHED: usize = 128;

/// Places are in the node's frame.
#[derive(Default, Serialize, Deserialize)]
pub struct FilterMap {
    /// Of one half of the picture.
    pub size: [u32; 2],
    pub surfaces: Vec<ChartedSurface>,
    /// Each source that a surface answers to, with the level that it was baked at.
    pub sources: Vec<(LightSource, [f32; 3])>,
    pub fixed: Fixed,
    pub bounds: [[f32; 3]; 2],
    /// The filter holds the light of its surfaces, and so must always have a picture.
    pub carries_light: bool,
    pub curve: ToneCurve,
    pub takes_light: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ChartedSurface {
    pub response: Response,
    pub charts: Vec<Chart>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Response {
    pub terms: Vec<Term>,
    /// The average of the texture, if there is one.
    pub mean_texel: Option<[f32; 3]>,
    pub fading: Option<Fading>,
}

/// A surface shows `color` times the source's level times its own amount of that.
#[derive(Clone, Serialize, Deserialize)]
pub struct Term {
    /// Nothing for light that the filter does not change.
    pub source: Option<LightSource>,
    pub color: [f32; 3],
    pub baked: [f32; 3],
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Chart {
    /// Three rows of features: those of its first texel, and the steps from there to its right edge and its bottom.
    pub rows: Vec<f32>,
    pub vertex_count: usize,
    /// The mean of its normals.
    pub facing: [f32; 3],
    /// Along each axis: how much the light changes, and how many texels the haze needs.
    pub light_extent: [f32; 2],
    pub haze_texels: [f32; 2],
    pub corner: [u32; 2],
    pub size: [u32; 2],
}

/// What was baked in and is beyond the filter.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fixed {
    pub lights: Vec<FixedLight>,
    pub hazes: Vec<FixedHaze>,
    pub texts: Vec<FixedText>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FixedLight {
    pub source: LightSource,
    pub level: [f32; 3],
    pub most_share: f32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FixedHaze {
    pub point: [f32; 3],
    /// Premultiplied.
    pub haze: [f32; 4],
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FixedText {
    pub point: [f32; 3],
    /// How far the eye may be from that.
    pub sharp_between: [f32; 2],
}

impl Chart {
    /// Where a point of the chart is in one half of the picture. Its edges are the centres of texels, so that
    /// no neighbour bleeds in.
    pub fn uv(&self, within: Vec2, picture: [u32; 2]) -> Vec2 {
        let [corner, size, picture] =
            [self.corner, self.size, picture].map(|pair| UVec2::from(pair).as_vec2());
        (corner + 0.5 + within * (size - 1.0)) / picture
    }

    pub fn place(&self) -> Vec3 {
        Vec3::from_slice(&self.rows)
    }
}

impl FilterMap {
    pub fn add_surface(&mut self, surface: &ChartedSurface, placement: &Affine3A) {
        let mut surface = surface.clone();
        let width = PLACE + surface.response.terms.len();
        for chart in &mut surface.charts {
            chart.facing = placement.transform_vector3(chart.facing.into()).into();
            placement
                .transform_point3(chart.place())
                .write_to_slice(&mut chart.rows);
            for step in chart.rows.chunks_exact_mut(width).skip(1) {
                placement
                    .transform_vector3(Vec3::from_slice(step))
                    .write_to_slice(step);
            }
        }
        self.surfaces.push(surface);
    }

    pub fn add_fixed(&mut self, fixed: &Fixed, placement: &Affine3A) {
        self.fixed
            .texts
            .extend(fixed.texts.iter().map(|text| FixedText {
                point: placement.transform_point3(text.point.into()).into(),
                ..*text
            }));
        self.fixed.lights.extend_from_slice(&fixed.lights);
        self.fixed
            .hazes
            .extend(fixed.hazes.iter().map(|fixed| FixedHaze {
                point: placement.transform_point3(fixed.point.into()).into(),
                haze: fixed.haze,
            }));
    }

    /// Lays the charts out, once all have been added.
    pub fn finish(&mut self) {
        self.size = pack(
            self.surfaces
                .iter_mut()
                .flat_map(|surface| &mut surface.charts)
                .collect(),
        );
        let terms = self
            .surfaces
            .iter()
            .flat_map(|surface| &surface.response.terms);
        let sources =
            BTreeMap::from_iter(terms.filter_map(|term| Some((term.source?, term.baked))));
        self.sources = sources.into_iter().collect();

        let Fixed { lights, hazes, .. } = &mut self.fixed;
        lights.sort_by(|a, b| {
            a.source
                .cmp(&b.source)
                .then(b.most_share.total_cmp(&a.most_share))
        });
        lights.dedup_by_key(|light| light.source);
        *hazes = hazes
            .iter()
            .step_by(1 + hazes.len() / MOST_WATCHED)
            .cloned()
            .collect();
    }

    pub fn has_filter(&self) -> bool {
        !self.surfaces.is_empty()
    }

    pub fn nearest_to(&self, point: Vec3) -> Vec3 {
        point.max(self.bounds[0].into()).min(self.bounds[1].into())
    }

    pub fn is_fading(&self) -> bool {
        self.surfaces
            .iter()
            .any(|surface| surface.response.fading.is_some())
    }

    /// A few of the places that the filter covers.
    pub fn some_places(&self) -> impl Iterator<Item = Vec3> {
        const FEW: usize = 8;
        let surfaces = self.surfaces.iter().step_by(1 + self.surfaces.len() / FEW);
        surfaces.flat_map(|surface| {
            surface
                .charts
                .iter()
                .step_by(1 + surface.charts.len() / FEW)
                .map(Chart::place)
        })
    }
}
