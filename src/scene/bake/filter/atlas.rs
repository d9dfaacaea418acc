//! Gives each chart its rectangle of the picture.

use glam::{UVec2, Vec2};

use super::map::Chart;

/// The difference in light between two texels, while there is room.
const LIGHT_STEP: f32 = 0.04;
/// Each change is a new file, so the picture must stay small. These are the texels for each purpose.
const LIGHT_TEXELS: u32 = 4096;
const HAZE_TEXELS: u32 = 65_536;
const LONGEST_SIDE: f32 = 128.0;
/// Spans of fewer texels than this need no second one.
const NEGLIGIBLE: f32 = 0.05;

/// Texels along each axis, at 1 for each `coarseness` that it asks for.
fn size(wanted: Vec2, coarseness: f32) -> UVec2 {
    let along = |wanted: f32| match wanted > NEGLIGIBLE {
        true => 1.0 + (wanted / coarseness).ceil().min(LONGEST_SIDE),
        false => 1.0,
    };
    wanted.map(along).as_uvec2()
}

/// Sizes that stay within `budget`, beyond the four texels that a chart may always have.
fn sizes(wanted: &[Vec2], budget: u32) -> impl Iterator<Item = UVec2> {
    let total = |coarseness: f32| -> u64 {
        wanted
            .iter()
            .map(|wanted| {
                u64::from(
                    size(*wanted, coarseness)
                        .element_product()
                        .saturating_sub(4),
                )
            })
            .sum()
    };
    let steps = std::iter::successors(Some(1.0_f32), |coarseness| Some(coarseness * 1.25));
    let coarseness = steps
        .take(64)
        .find(|coarseness| total(*coarseness) <= budget.into())
        .unwrap_or(f32::MAX);
    wanted.iter().map(move |wanted| size(*wanted, coarseness))
}

/// In rows, tallest first. Gives the size of the whole.
pub fn pack(mut charts: Vec<&mut Chart>) -> [u32; 2] {
    let light = Vec::from_iter(
        charts
            .iter()
            .map(|chart| Vec2::from(chart.light_extent) / LIGHT_STEP),
    );
    let haze = Vec::from_iter(charts.iter().map(|chart| Vec2::from(chart.haze_texels)));
    let (mut area, mut widest) = (0, 1);
    for (chart, (light, haze)) in charts
        .iter_mut()
        .zip(sizes(&light, LIGHT_TEXELS).zip(sizes(&haze, HAZE_TEXELS)))
    {
        chart.size = light.max(haze).into();
        area += chart.size[0] * chart.size[1];
        widest = widest.max(chart.size[0]);
    }
    let width = area.isqrt().max(widest);
    charts.sort_by_key(|chart| std::cmp::Reverse(chart.size[1]));
    let (mut left, mut top, mut bottom) = (0, 0, 0);
    for chart in charts {
        if left + chart.size[0] > width {
            (left, top) = (0, bottom);
        }
        chart.corner = [left, top];
        left += chart.size[0];
        bottom = bottom.max(top + chart.size[1]);
    }
    [width, bottom]
}
