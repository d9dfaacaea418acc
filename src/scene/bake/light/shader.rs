//! The light at the vertices of one surface, and where that surface needs more of them.

use glam::{Mat3A, Vec2, Vec3, Vec4};
use obvhs::aabb::Aabb;

use super::{
    box_tree::{BoxTree, widened},
    context::{LampInReach, Layer, ShadingContext, occlusion_range, shadow_range},
    lod::Lod,
    occlusion::Rays,
    refine::Refiner,
};
use crate::{
    base::color::visible_difference,
    model::filter::DARKEST,
    scene::bake::appearance::{Primitive, Reflectance, Surface},
};

/// Errors below this share of the sRGB range are not worth a vertex.
const TOLERANCE: f32 = 0.012;
/// Half the shortest edge that is split, as an angle seen from the viewing distance.
const FINEST_ANGLE: f32 = 0.003;
pub const OCCLUSION_RADIUS: f32 = 0.8;
/// The remoteness at which ambient occlusion ends.
pub const OCCLUSION_RANGE: f32 = 8.0;
const OCCLUSION_RAYS: usize = 12;
/// Occlusion is soft, so below this edge length it is interpolated.
const OCCLUSION_GRAIN: f32 = 0.25;
const OCCLUSION_STRENGTH: f32 = 0.75;
const SUN_RADIUS: f32 = 0.012;
/// How far toward the sun a caster is looked for when deciding where shadows may fall.
const CASTER_SEARCH: f32 = 40.0;
const FADE_WIDTH: f32 = 8.0;
/// Light over a texture may be this strong, since the texture darkens it again.
const BRIGHTEST: f32 = 16.0;
/// An edge may be this many times as long as a texel of the haze is wide.
const HAZE_TEXELS_TO_AN_EDGE: f32 = 48.0;

#[derive(Clone, Copy, Default)]
pub struct Vertex {
    /// In the entity's frame.
    pub local: Vec3,
    pub position: Vec3,
    pub normal: Vec3,
    pub uv: Vec2,
    pub tint: Vec4,
    /// The shares of the ambient light and of the key light that nothing blocks.
    openness: f32,
    sunlit: f32,
    /// The shares of the sources' colours that arrive.
    pub key: f32,
    /// What a toon surface shows in its shade colour.
    pub shade: f32,
    pub ambient: Vec3,
    /// What the lamps that no filter follows come to.
    pub unfiltered: Vec3,
    /// What the sources that are off would add, so that there are vertices for their light too.
    dormant: f32,
    pub color: Vec4,
    pub unoccluded: Vec4,
    /// Haze that the colour could not take in.
    pub haze_layer: Vec4,
}

pub struct Shader<'a> {
    pub context: &'a ShadingContext<'a>,
    pub surface: &'a Surface,
    pub reflectance: Reflectance,
    rays: Option<Rays<'a>>,
    /// The context's lamps, if there are too many to try each.
    lamp_tree: Option<&'a BoxTree>,
    darkest: f32,
}

/// Does away with what is not a number, too.
fn limited(color: Vec3, darkest: f32, brightest: f32) -> Vec3 {
    let darkest = Vec3::splat(darkest);
    Vec3::select(
        color.cmpgt(darkest),
        color.min(Vec3::splat(brightest)),
        darkest,
    )
}

fn nearest_on_edge(a: Vec3, b: Vec3, point: Vec3) -> Vec3 {
    a.lerp(
        b,
        ((point - a).dot(b - a) / a.distance_squared(b)).clamp(0.0, 1.0),
    )
}

impl<'a> Shader<'a> {
    pub fn new(
        context: &'a ShadingContext<'a>,
        surface: &'a Surface,
        lamp_tree: Option<&'a BoxTree>,
    ) -> Self {
        let environment = context.environment;
        let has_dark_source = environment.key.is_some() && context.key == Vec3::ZERO
            || environment.ambient.is_some() && context.ambient == Vec3::ZERO
            || context.lamps.iter().any(|lamp| lamp.level == Vec3::ZERO);
        let may_get_addition =
            environment.haze_scale.is_some() || has_dark_source && !surface.unlit;
        let matt_gain = environment
            .ambient
            .as_ref()
            .map_or(1.0, |ambient| ambient.matt_gain);
        Self {
            context,
            surface,
            reflectance: surface.reflectance(matt_gain, environment.exposure),
            rays: context.rays.filter(|_| !surface.unlit),
            lamp_tree,
            darkest: if context.layer == Layer::Solid && may_get_addition {
                DARKEST
            } else {
                0.0
            },
        }
    }

    /// Whether the light may differ across a flat triangle.
    pub fn varies(&self) -> bool {
        let context = self.context;
        self.rays.is_some()
            || self.surface.toon.is_some()
            || context.haze.is_some()
            || context.environment.haze_scale.is_some() && matches!(context.lod, Lod::Graded(_))
            || !self.surface.unlit && !context.lamps.is_empty()
    }

    pub fn corners(&self, primitive: &Primitive, side: f32) -> (Vec<Vertex>, Vec<u32>) {
        let mesh = &*primitive.mesh;
        let matrix = primitive.transform.matrix3;
        // The cofactor matrix turns normals correctly even when an axis is squashed to nothing.
        let mirrored = matrix.determinant() < 0.0;
        let [x, y, z] = [matrix.x_axis, matrix.y_axis, matrix.z_axis];
        let normal_matrix = Mat3A::from_cols(y.cross(z), z.cross(x), x.cross(y))
            * if mirrored { -side } else { side };
        let vertex = |index: usize| {
            let normal = (normal_matrix * mesh.normals[index]).normalize_or(Vec3::Y);
            let local = primitive.transform.transform_point3(mesh.positions[index])
                + normal * self.surface.lift;
            let local = if local.abs().cmplt(Vec3::splat(1e9)).all() {
                local
            } else {
                Vec3::ZERO
            };
            let mut vertex = Vertex {
                local,
                position: self.context.placement.transform_point3(local),
                normal: self.context.placement.transform_vector3(normal),
                uv: Some(self.surface.uv(primitive, index))
                    .filter(|uv| uv.is_finite())
                    .unwrap_or_default(),
                tint: mesh.colors.get(index).copied().unwrap_or(Vec4::ONE),
                ..Vertex::default()
            };
            vertex.openness = self.openness(&vertex);
            vertex.sunlit = self.sunlit(&vertex);
            self.shaded(vertex)
        };
        let order = if mirrored == (side < 0.0) {
            [0, 1, 2]
        } else {
            [0, 2, 1]
        };
        let indices = mesh
            .indices
            .chunks_exact(3)
            .flat_map(|corners| order.map(|corner| corners[corner]));
        (
            (0..mesh.positions.len()).map(vertex).collect(),
            indices.collect(),
        )
    }

    /// Whether `is_found` says so of any lamp that may reach into a box.
    fn any_lamp(&self, region: Aabb, mut is_found: impl FnMut(&LampInReach<'_>) -> bool) -> bool {
        let lamps = &self.context.lamps;
        match self.lamp_tree {
            _ if self.surface.unlit => false,
            Some(tree) => tree.any(
                |bounds| bounds.intersect_aabb(&region),
                |index| is_found(&lamps[index]),
            ),
            None => lamps.iter().any(is_found),
        }
    }

    fn shaded(&self, mut vertex: Vertex) -> Vertex {
        let context = self.context;
        let environment = context.environment;
        let mut lamps = Vec3::ZERO;
        self.any_lamp(Aabb::from_point(vertex.position.into()), |each| {
            let share = each.lamp.share(
                vertex.position - context.position_of(each.lamp),
                vertex.normal,
            );
            lamps += each.level * share;
            if !each.is_filtered {
                vertex.unfiltered += each.level * share;
            } else if each.level == Vec3::ZERO {
                vertex.dormant += each.lamp.strength * share;
            }
            false
        });
        let let_through = environment.lets_through(context.height_of(vertex.position));
        let key = environment.key.as_ref().map_or(0.0, |key| {
            let_through
                * match self.surface.toon {
                    Some(toon) => toon.lit_share(key.toward.dot(vertex.normal)),
                    None => key.share(vertex.normal),
                }
        });
        let is_toon = self.surface.toon.is_some() && environment.key.is_some();
        let shade = |key: f32| if is_toon { let_through - key } else { 0.0 };
        let ambient = environment.ambient.as_ref().map_or(Vec3::ZERO, |ambient| {
            ambient.share(vertex.normal) * let_through
        });
        vertex.key = key * vertex.sunlit;
        vertex.shade = shade(vertex.key);
        vertex.ambient = ambient * vertex.openness;
        if context.key == Vec3::ZERO && !self.surface.unlit {
            vertex.dormant += vertex.key;
        }

        let haze = context.haze.map_or(Vec4::ZERO, |(haze, eye)| {
            haze.color_and_opacity(vertex.position - eye, context.height_of(eye))
        });
        let is_layered = self.surface.texture.is_some() && self.surface.is_solid();
        if is_layered {
            vertex.haze_layer = limited(haze.truncate(), 0.0, 1.0).extend(haze.w.max(0.0));
        }
        let finish = |key: f32, ambient: Vec3| {
            let color =
                self.reflectance.shown(
                    vertex.tint.truncate(),
                    lamps,
                    context.key * key,
                    context.ambient * ambient,
                ) + vertex.tint.truncate() * self.reflectance.shade * context.key * shade(key);
            // A layer would fill a texture's holes, so such a one is tinted to average out as the haze.
            let tinted = haze.truncate() / self.surface.mean_texel().max(Vec3::splat(0.01));
            let color = color.lerp(tinted, if is_layered { 0.0 } else { haze.w });
            let brightest = if self.surface.texture.is_some() {
                BRIGHTEST
            } else {
                1.0
            };
            limited(color, self.darkest, brightest).extend(self.surface.opacity_with(vertex.tint))
        };
        Vertex {
            color: finish(vertex.key, vertex.ambient),
            unoccluded: finish(key, ambient),
            ..vertex
        }
    }

    /// The rays for a vertex, where they start, and how much they count. They end at the remoteness `range`.
    fn rays_from(&self, vertex: &Vertex, range: f32) -> Option<(Rays<'a>, Vec3, f32)> {
        let distance = vertex.position.length();
        let strength = ((range - self.context.lod.remoteness(distance)) / FADE_WIDTH).min(1.0);
        // Off the surface, so that a ray does not hit the face it starts from.
        let lift = 0.012 + 2e-4 * self.context.lod.viewing_distance(distance);
        self.rays
            .filter(|_| strength > 0.0)
            .map(|rays| (rays, vertex.position + vertex.normal * lift, strength))
    }

    fn sunlit(&self, vertex: &Vertex) -> f32 {
        let environment = self.context.environment;
        let toward = environment
            .shadows_from()
            .filter(|toward| toward.dot(vertex.normal) > 0.0);
        let Some((toward, (rays, from, strength))) =
            toward.zip(self.rays_from(vertex, shadow_range(environment)))
        else {
            return 1.0;
        };
        let (right, up) = toward.any_orthonormal_pair();
        let blocked_of_two = |across: Vec3| -> f32 {
            let is_blocked =
                |side: f32| rays.is_shadowed(from, toward + across * side * SUN_RADIUS);
            f32::from(is_blocked(1.0)) + f32::from(is_blocked(-1.0))
        };
        // Where two opposite edges of the sun agree, the other two are taken to.
        let first = blocked_of_two(0.9 * right + 0.3 * up);
        let second = if first == 1.0 {
            blocked_of_two(0.9 * up - 0.3 * right)
        } else {
            first
        };
        1.0 - strength * (first + second) / 4.0
    }

    fn openness(&self, vertex: &Vertex) -> f32 {
        const GOLDEN_ANGLE: f32 = 2.399_963;
        let normal = vertex.normal.normalize_or(Vec3::Y);
        let Some((rays, from, strength)) = self
            .rays_from(vertex, occlusion_range(self.context.environment))
            .filter(|(rays, from, _)| rays.any_above([*from; 2], normal, OCCLUSION_RADIUS, 0.0))
        else {
            return 1.0;
        };
        let (right, up) = normal.any_orthonormal_pair();
        let blocked = (0..OCCLUSION_RAYS).map(|ray| {
            let spread = (ray as f32 + 0.5) / OCCLUSION_RAYS as f32;
            let sideways = Vec2::from_angle(ray as f32 * GOLDEN_ANGLE) * spread.sqrt();
            let direction = right * sideways.x + up * sideways.y + normal * (1.0 - spread).sqrt();
            1.0 - rays.clearance(from, direction, OCCLUSION_RADIUS) / OCCLUSION_RADIUS
        });
        1.0 - OCCLUSION_STRENGTH * strength * blocked.sum::<f32>() / OCCLUSION_RAYS as f32
    }

    /// How wide a texel of the filter's picture may be here, if there is haze.
    pub fn haze_texel(&self, distance: f32) -> Option<f32> {
        let scale = self.context.environment.haze_scale?;
        let remoteness = self.context.lod.remoteness(distance);
        // In thin haze it is the glare and the layers that need texels, and those go by angle.
        let by_angle = (self.context.light.focus.radius + remoteness) / 48.0;
        Some(
            (scale / 160.0)
                .min(2.0 * by_angle)
                .max(remoteness / 48.0)
                .max(0.6),
        )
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
                .haze_texel(distance)
                .is_some_and(|texel| length > HAZE_TEXELS_TO_AN_EDGE * texel),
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
        if length < 2.0 * FINEST_ANGLE * viewing_distance || distance.is_nan() {
            return None;
        }
        // The normal is left short, so that a smooth mesh is not split just for being coarse.
        let mut middle = Vertex {
            local: a.local.midpoint(b.local),
            position: a.position.midpoint(b.position),
            normal: a.normal.midpoint(b.normal),
            uv: a.uv.midpoint(b.uv),
            tint: a.tint.midpoint(b.tint),
            openness: a.openness.midpoint(b.openness),
            sunlit: a.sunlit,
            ..Vertex::default()
        };
        let is_short = length < OCCLUSION_GRAIN * viewing_distance / 8.0;
        if !is_short {
            middle.openness = self.openness(&middle);
        }
        if !is_short || a.sunlit != b.sunlit {
            middle.sunlit = self.sunlit(&middle);
        } else if self.context.lamps.is_empty() && self.surface.toon.is_none() {
            return None;
        }
        let middle = self.shaded(middle);
        let error = |of: fn(&Vertex) -> Vec4| {
            let (guess, truth) = (of(a).midpoint(of(b)), of(&middle));
            visible_difference(guess.truncate(), truth.truncate())
                .max((guess.w.sqrt() - truth.w.sqrt()).abs())
        };
        let error = error(|vertex| vertex.color)
            .max(error(|vertex| vertex.haze_layer))
            .max(error(|vertex| Vec4::splat(vertex.dormant.min(1.0))));
        (error > TOLERANCE || self.could_miss_something(a, b, distance)).then_some(middle)
    }

    fn prominence(&self, corners: [&Vertex; 3]) -> f32 {
        let [a, b, c] = corners.map(|corner| corner.position);
        let longest = a.distance(b).max(b.distance(c)).max(c.distance(a));
        let distance = ((a + b + c).length() / 3.0 - longest / 2.0).max(0.0);
        let distance = self.context.lod.viewing_distance(distance);
        if (b - a).cross(c - a).length() > (FINEST_ANGLE * distance).powi(2) / 2.0 {
            longest / distance
        } else {
            0.0
        }
    }
}
