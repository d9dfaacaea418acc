//! The light at the vertices of one surface.

use glam::{Mat3A, Vec2, Vec3, Vec4};
use obvhs::aabb::Aabb;

use super::{
    box_tree::BoxTree,
    context::{LampInReach, Layer, ShadingContext, occlusion_range, shadow_range},
    environment::KeyLight,
    lod::Lod,
    occlusion::Rays,
};
use crate::{
    model::filter::DARKEST,
    scene::bake::appearance::{Primitive, Reflectance, Surface},
};

pub const OCCLUSION_RADIUS: f32 = 0.8;
/// The remoteness at which ambient occlusion ends.
pub const OCCLUSION_RANGE: f32 = 8.0;
/// A ray to the sun starts this many metres along, or the floor that a thing stands on would shade its foot.
pub const SUNWARD_LIFT: f32 = 0.005;
const OCCLUSION_RAYS: usize = 12;
const OCCLUSION_STRENGTH: f32 = 0.85;
/// The share that is blocked at the foot of a wall. A vertex just inside the wall must be no darker, or it leaves a spot.
const MOST_BLOCKED: f32 = 0.36;
const REFLECTION_LOST_IN_SHADOW: f32 = 0.7;
const FADE_WIDTH: f32 = 8.0;
/// Light over a texture may be this strong, since the texture darkens it again.
const BRIGHTEST: f32 = 16.0;
#[derive(Clone, Copy, Default)]
pub struct Vertex {
    /// In the entity's frame.
    pub local: Vec3,
    pub position: Vec3,
    pub normal: Vec3,
    pub uv: Vec2,
    pub tint: Vec4,
    /// The share of the ambient light that nothing blocks.
    pub(super) openness: f32,
    pub(super) is_shadowed: bool,
    /// It was put beside the border of a shadow.
    pub(super) is_on_border: bool,
    /// The shares of the sources' colours that arrive.
    pub key: f32,
    /// What a toon surface shows in its shade colour.
    pub shade: f32,
    pub ambient: Vec3,
    /// What the lamps that no filter follows come to.
    pub unfiltered: Vec3,
    /// What the sources that are off would add, so that there are vertices for their light too.
    pub(super) dormant: f32,
    pub color: Vec4,
    pub unoccluded: Vec4,
    /// Haze that the colour could not take in.
    pub haze_layer: Vec4,
}

pub struct Shader<'a> {
    pub context: &'a ShadingContext<'a>,
    pub surface: &'a Surface,
    pub reflectance: Reflectance,
    pub(super) rays: Option<Rays<'a>>,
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

/// Polished metal that cannot mirror is painted as it would look out of doors: bright above the horizon, and dark below.
fn painted_reflection(normal: Vec3) -> f32 {
    1.0 + 0.85 * (normal.y * 8.0).clamp(-1.0, 1.0) * (1.0 - 0.8 * normal.y.abs())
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
            || (context.environment.haze_scale.is_some() || self.surface.fading.is_some())
                && matches!(context.lod, Lod::Graded(_))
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
            vertex.is_shadowed = self.is_shadowed(&vertex);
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
    pub(super) fn any_lamp(
        &self,
        region: Aabb,
        mut is_found: impl FnMut(&LampInReach<'_>) -> bool,
    ) -> bool {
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

    pub(super) fn shaded(&self, mut vertex: Vertex) -> Vertex {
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
                    None => self.key_share(key, vertex.normal),
                }
        });
        let is_toon = self.surface.toon.is_some() && environment.key.is_some();
        let shade = |key: f32| if is_toon { let_through - key } else { 0.0 };
        let ambient = environment.ambient.as_ref().map_or(Vec3::ZERO, |ambient| {
            let even = match self.surface.gloss {
                Some(_) => ambient.mean_share(),
                None => ambient.share(vertex.normal) * painted_reflection(vertex.normal),
            };
            ambient.share(vertex.normal).lerp(even, self.surface.polish) * let_through
        });
        vertex.key = key * self.sunlit(&vertex);
        vertex.shade = shade(vertex.key);
        vertex.ambient = ambient * vertex.openness;
        if context.key == Vec3::ZERO && !self.surface.unlit {
            vertex.dormant += vertex.key;
        }

        let haze = context.haze.map_or(Vec4::ZERO, |(haze, eye)| {
            haze.color_and_opacity(vertex.position - eye, context.height_of(eye))
        });
        let mean_texel = self.surface.mean_texel();
        let is_layered = mean_texel.is_some() && self.surface.has_no_holes();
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
            let tinted = haze.truncate() / mean_texel.unwrap_or(Vec3::ONE).max(Vec3::splat(0.01));
            let color = environment
                .curve
                .apply_over(color, mean_texel)
                .lerp(tinted, if is_layered { 0.0 } else { haze.w });
            let brightest = if mean_texel.is_some() { BRIGHTEST } else { 1.0 };
            limited(color, self.darkest, brightest).extend(self.surface.opacity_with(vertex.tint))
        };
        Vertex {
            color: finish(vertex.key, vertex.ambient),
            unoccluded: finish(key, ambient),
            ..vertex
        }
    }

    /// A matt surface's share of the key light, or what polish makes of that.
    fn key_share(&self, light: &KeyLight, normal: Vec3) -> f32 {
        let matt = light.share(normal);
        if self.surface.polish == 0.0 {
            return matt;
        }
        let polished = match self.surface.gloss {
            // The sky light holds the highlight, but shows only as brightly as the surface is lit.
            Some(_) => {
                let [ambient, key] =
                    [self.context.ambient, self.context.key].map(Vec3::max_element);
                0.3 * matt * (1.0 - 20.0 * ambient / key.max(f32::MIN_POSITIVE)).max(0.0)
            }
            None => 2.0 * light.toward.dot(normal).max(0.0).powi(12),
        };
        matt + (polished - matt) * self.surface.polish
    }

    /// The rays for a vertex, where they start, and how much they count. They end at the remoteness `range`.
    pub(super) fn rays_from(&self, vertex: &Vertex, range: f32) -> Option<(Rays<'a>, Vec3, f32)> {
        let distance = vertex.position.length();
        let strength = ((range - self.context.lod.remoteness(distance)) / FADE_WIDTH).min(1.0);
        // Off the surface, so that a ray does not hit the face it starts from.
        let lift = 0.012 + 2e-4 * self.context.lod.viewing_distance(distance);
        self.rays
            .filter(|_| strength > 0.0)
            .map(|rays| (rays, vertex.position + vertex.normal * lift, strength))
    }

    /// As `rays_from`, if the vertex faces a key light that casts shadows.
    fn sun_rays_from(&self, vertex: &Vertex) -> Option<(Rays<'a>, Vec3, f32)> {
        let environment = self.context.environment;
        let toward = environment
            .shadows_from()
            .filter(|toward| toward.dot(vertex.normal) > 0.0)?;
        let (rays, from, strength) = self.rays_from(vertex, shadow_range(environment))?;
        Some((rays, from + toward * SUNWARD_LIFT, strength))
    }

    pub(super) fn is_shadowed(&self, vertex: &Vertex) -> bool {
        let both = self
            .sun_rays_from(vertex)
            .zip(self.context.environment.shadows_from());
        both.is_some_and(|((rays, from, _), toward)| rays.is_shadowed(from, toward))
    }

    /// The sun is in the sky light for all to mirror, so in its shadow what is not metal mirrors less.
    pub fn mirror_share(&self, vertex: &Vertex) -> f32 {
        1.0 - (1.0 - self.sunlit(vertex)) * (1.0 - self.surface.polish) * REFLECTION_LOST_IN_SHADOW
    }

    fn sunlit(&self, vertex: &Vertex) -> f32 {
        let rays = self.sun_rays_from(vertex).filter(|_| vertex.is_shadowed);
        rays.map_or(1.0, |(.., strength)| 1.0 - strength)
    }

    pub(super) fn openness(&self, vertex: &Vertex) -> f32 {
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
        1.0 - OCCLUSION_STRENGTH
            * strength
            * (blocked.sum::<f32>() / OCCLUSION_RAYS as f32).min(MOST_BLOCKED)
    }

    /// How wide a texel of the filter's picture may be here, if what it shows depends on the eye.
    pub fn filter_texel(&self, distance: f32) -> Option<f32> {
        let remoteness = self.context.lod.remoteness(distance);
        // In thin haze it is the glare and the layers that need texels, and those go by angle.
        let by_angle = (self.context.light.focus.radius + remoteness) / 48.0;
        let for_haze = self.context.environment.haze_scale.map(|scale| {
            (scale / 160.0)
                .min(2.0 * by_angle)
                .max(remoteness / 48.0)
                .max(0.6)
        });
        let for_fading = self.surface.fading.map(|_| 1.0 + remoteness / 8.0);
        for_haze.into_iter().chain(for_fading).reduce(f32::min)
    }
}
