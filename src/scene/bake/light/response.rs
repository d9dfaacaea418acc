//! Takes a shaded surface's light apart by source, for its filter.

use glam::Vec3;

use super::{
    levels::LightSource,
    shader::{Shader, Vertex},
};
use crate::scene::bake::filter::{
    charts::Features,
    map::{Response, Term},
};

/// A source that gives a surface less than this anywhere is left out.
const FAINTEST: f32 = 1e-5;
/// Amounts stop here, so that their squares stay finite.
const LARGEST: f32 = 1e6;

/// The mean of some colours, scaled so that its strongest channel is 1.
fn hue(colors: impl Iterator<Item = Vec3>) -> Vec3 {
    let sum: Vec3 = colors.sum();
    sum / sum.max_element().max(f32::MIN_POSITIVE)
}

/// How the surface answers to each source, and how much each vertex gets of each.
pub fn by_source(shader: &Shader<'_>, vertices: &[Vertex]) -> (Response, Features) {
    let Shader {
        context,
        surface,
        reflectance,
        ..
    } = shader;
    let tint = vertices
        .iter()
        .map(|vertex| vertex.tint.truncate())
        .sum::<Vec3>()
        / vertices.len() as f32;
    let mut terms = Vec::new();
    let mut columns = Vec::<Vec<f32>>::new();
    // `likely` is the strength to reckon with while a source is off.
    let mut add =
        |source, color: Vec3, level: Vec3, likely: f32, share: &dyn Fn(&Vertex) -> f32| {
            let weight = color.max_element()
                * if level == Vec3::ZERO {
                    likely
                } else {
                    level.max_element()
                };
            if !weight.is_normal() {
                return;
            }
            // `max` does away with what is not a number, which `clamp` would keep.
            let amounts = vertices
                .iter()
                .map(|vertex| (share(vertex) * weight).max(0.0));
            let column = Vec::from_iter(amounts.map(|amount| amount.min(LARGEST)));
            if column.iter().any(|amount| *amount > FAINTEST) {
                terms.push(Term {
                    source,
                    color: (color / weight).into(),
                    baked: level.into(),
                });
                columns.push(column);
            }
        };
    let shown = |lamps, key, ambient| reflectance.reflected(tint, lamps, key, ambient);
    let [none, full] = [Vec3::ZERO, Vec3::ONE];
    add(
        None,
        reflectance.shown(tint, none, none, none),
        full,
        1.0,
        &|_| 1.0,
    );
    if !surface.unlit {
        let sky = hue(vertices.iter().map(|vertex| vertex.ambient));
        add(
            Some(LightSource::Ambient),
            shown(none, none, sky),
            context.ambient,
            0.5,
            &|vertex| vertex.ambient.max_element(),
        );
        add(
            Some(LightSource::Key),
            shown(none, full, none),
            context.key,
            1.0,
            &|vertex| vertex.key,
        );
        add(
            Some(LightSource::Key),
            tint * reflectance.shade,
            context.key,
            1.0,
            &|vertex| vertex.shade,
        );
        let others = hue(vertices.iter().map(|vertex| vertex.unfiltered));
        add(None, shown(others, none, none), full, 1.0, &|vertex| {
            vertex.unfiltered.max_element()
        });
        for each in context.lamps.iter().filter(|each| each.is_filtered) {
            let position = context.position_of(each.lamp);
            let share =
                |vertex: &Vertex| each.lamp.share(vertex.position - position, vertex.normal);
            add(
                Some(each.lamp.source()),
                shown(full, none, none),
                each.level,
                each.lamp.strength,
                &share,
            );
        }
    }

    let mut features = Features::new(terms.len(), surface.fading.is_some());
    for (index, vertex) in vertices.iter().enumerate() {
        let amounts = columns.iter().map(|column| column[index]);
        features.push(
            vertex.local,
            amounts,
            shader.filter_texel(vertex.position.length()),
        );
    }
    let response = Response {
        terms,
        mean_texel: surface.mean_texel().map(Into::into),
        fading: surface.fading,
    };
    (response, features)
}
