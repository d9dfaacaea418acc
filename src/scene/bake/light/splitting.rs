//! Where a lit surface needs more vertices.

use std::cell::LazyCell;

use glam::{Vec3, Vec4};
use obvhs::aabb::Aabb;

use super::{
    border::next_cut,
    box_tree::widened,
    context::{occlusion_range, shadow_range},
    refine::Refiner,
    shader::{SUNWARD_LIFT, Shader, Vertex},
};
use crate::base::color::visible_difference;

/// Errors below this share of the sRGB range are not worth a vertex.
const TOLERANCE: f32 = 0.012;
/// The width of a shadow's border, and half the shortest edge that other light splits, as an angle seen from the
/// viewing distance.
const FINEST_ANGLE: f32 = 0.003;
/// Occlusion is soft, so below this edge length it is interpolated.
const OCCLUSION_GRAIN: f32 = 0.25;
/// How far toward the sun a caster is looked for when deciding where shadows may fall.
const CASTER_SEARCH: f32 = 40.0;
/// An edge may be this many times as long as a texel of the filter's picture is wide.
const FILTER_TEXELS_TO_AN_EDGE: f32 = 48.0;
/// A surface that faces the sun less than this gets too little of it for its shadows to be seen.
const GRAZING: f32 = 0.08;

/// A border is looked for again this many metres to the side, to find its slant.
const SLANT_PROBE: f32 = 0.002;

fn nearest_on_edge(a: Vec3, b: Vec3, point: Vec3) -> Vec3 {
    a.lerp(
        b,
        ((point - a).dot(b - a) / a.distance_squared(b)).clamp(0.0, 1.0),
    )
}

/// Not yet shaded. The normal is left short, so that a smooth mesh is not split just for being coarse.
fn between(a: &Vertex, b: &Vertex, share: f32) -> Vertex {
    Vertex {
        local: a.local.lerp(b.local, share),
        position: a.position.lerp(b.position, share),
        normal: a.normal.lerp(b.normal, share),
        uv: a.uv.lerp(b.uv, share),
        tint: a.tint.lerp(b.tint, share),
        openness: a.openness + (b.openness - a.openness) * share,
        is_shadowed: a.is_shadowed,
        is_on_border: a.is_on_border && b.is_on_border,
        ..Vertex::default()
    }
}

impl Shader<'_> {
    /// The share of the way from `a` to `b` at which a shadow's border needs a vertex. It is `width` metres wide.
    fn shadow_cut(&self, a: &Vertex, b: &Vertex, width: f32) -> Option<f32> {
        let environment = self.context.environment;
        let toward = environment.shadows_from()?;
        if toward.dot(a.normal).max(toward.dot(b.normal)) < GRAZING {
            return None;
        }
        let range = shadow_range(environment);
        let ((rays, from, _), (_, to, _)) =
            self.rays_from(a, range).zip(self.rays_from(b, range))?;
        let [from, to] = [from, to].map(|end| end + toward * SUNWARD_LIFT);
        let length = from.distance(to);
        let beside = LazyCell::new(|| {
            let aside = (a.normal + b.normal).cross(to - from).normalize_or_zero() * SLANT_PROBE;
            rays.shadow_borders([from + aside, to + aside])
        });
        let slant = |border: f32| {
            let shift = beside
                .iter()
                .map(|other| (other - border).abs())
                .reduce(f32::min);
            shift.map_or(1.0, |shift| (shift * length / SLANT_PROBE).hypot(1.0))
        };
        next_cut(&rays.shadow_borders([from, to]), width / length, slant)
    }

    /// Whether something could lie beside this edge that none of its three points would notice.
    fn could_miss_something(&self, a: &Vertex, b: &Vertex, distance: f32) -> bool {
        let context = self.context;
        let edge = [a.position, b.position];
        let length = a.position.distance(b.position);
        let normal = a.normal.midpoint(b.normal);
        let from_nearest = |point: Vec3| nearest_on_edge(a.position, b.position, point) - point;
        let around = widened(&Aabb::from_points(&edge.map(Into::into)), length);
        if self.any_lamp(around, |each| {
            each.lamp.could_hide_beside(
                from_nearest(context.position_of(each.lamp)),
                length,
                normal,
            )
        }) {
            return true;
        }
        let is_too_long_for_haze = match context.haze {
            Some((haze, eye)) => {
                let distance = from_nearest(eye).length();
                length > distance.max(0.05 * haze.range) && distance - length < 2.0 * haze.range
            }
            None => self
                .filter_texel(distance)
                .is_some_and(|texel| length > FILTER_TEXELS_TO_AN_EDGE * texel),
        };
        let remoteness = context.lod.remoteness(distance - length);
        let is_sunny = context
            .environment
            .shadows_from()
            .is_some_and(|toward| toward.dot(normal) > 0.0);
        let has_shadows = is_sunny && remoteness < shadow_range(context.environment);
        let is_worth_rays = length > (0.06 * context.lod.viewing_distance(distance)).max(0.5)
            && (has_shadows || remoteness < occlusion_range(context.environment));
        let search = if has_shadows { CASTER_SEARCH } else { 0.0 };
        is_too_long_for_haze
            || is_worth_rays
                && self
                    .rays
                    .is_some_and(|rays| rays.any_above(edge, normal, 0.5 * length, search))
    }
}

impl Refiner for Shader<'_> {
    type Vertex = Vertex;

    fn split(&self, a: &Vertex, b: &Vertex) -> Option<Vertex> {
        let length = a.position.distance(b.position);
        let distance = nearest_on_edge(a.position, b.position, Vec3::ZERO).length();
        let viewing_distance = self.context.lod.viewing_distance(distance);
        let finest = FINEST_ANGLE * viewing_distance;
        if length < finest / 2.0 || distance.is_nan() {
            return None;
        }
        let is_short = length < OCCLUSION_GRAIN * viewing_distance / 8.0;
        let at = |share: f32| {
            let mut vertex = between(a, b, share);
            if !is_short {
                vertex.openness = self.openness(&vertex);
            }
            vertex
        };
        let with_its_shadow = |vertex: Vertex, is_on_border: bool| {
            Some(self.shaded(Vertex {
                is_shadowed: self.is_shadowed(&vertex),
                is_on_border,
                ..vertex
            }))
        };
        let may_halve = length >= 2.0 * finest;
        if may_halve && self.could_miss_something(a, b, distance) {
            return with_its_shadow(at(0.5), false);
        }
        if let Some(share) = self.shadow_cut(a, b, finest) {
            return with_its_shadow(at(share), true);
        }
        let is_even = is_short && self.context.lamps.is_empty() && self.surface.toon.is_none();
        if !may_halve
            || is_even
            || a.is_shadowed != b.is_shadowed && (a.is_on_border || b.is_on_border)
        {
            return None;
        }
        let middle = match a.is_shadowed == b.is_shadowed {
            true => self.shaded(at(0.5)),
            false => with_its_shadow(at(0.5), false)?,
        };
        let error = |of: fn(&Vertex) -> Vec4| {
            let (guess, truth) = (of(a).midpoint(of(b)), of(&middle));
            visible_difference(guess.truncate(), truth.truncate())
                .max((guess.w.sqrt() - truth.w.sqrt()).abs())
        };
        let error = error(|vertex| vertex.color)
            .max(error(|vertex| vertex.haze_layer))
            .max(error(|vertex| Vec4::splat(vertex.dormant.min(1.0))));
        (error > TOLERANCE).then_some(middle)
    }

    fn prominence(&self, corners: [&Vertex; 3]) -> f32 {
        let [a, b, c] = corners.map(|corner| corner.position);
        let longest = a.distance(b).max(b.distance(c)).max(c.distance(a));
        let distance = ((a + b + c).length() / 3.0 - longest / 2.0).max(0.0);
        let distance = self.context.lod.viewing_distance(distance);
        if (b - a).cross(c - a).length() > (FINEST_ANGLE * distance).powi(2) / 32.0 {
            longest / distance
        } else {
            0.0
        }
    }
}
