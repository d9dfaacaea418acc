//! The light at the vertices of one surface, and where that surface needs more of them.

use glam::{Mat3A, Vec2, Vec3, Vec3A, Vec4};
use obvhs::aabb::Aabb;

use super::{
    context::{ROAMING, ShadingContext},
    environment::Environment,
    lamp::Lamp,
    occlusion::Rays,
    refine::Refiner,
};
use crate::scene::bake::appearance::{Primitive, Surface};

/// Errors below this share of the sRGB range are not worth a vertex.
const TOLERANCE: f32 = 0.012;
/// The shortest edge made, as an angle seen from the focus.
const FINEST_ANGLE: f32 = 0.003;
pub const OCCLUSION_RADIUS: f32 = 0.8;
const OCCLUSION_RANGE: f32 = 30.0;
const OCCLUSION_RAYS: usize = 12;
/// Occlusion is soft, so below this edge length it is interpolated.
const OCCLUSION_GRAIN: f32 = 0.2;
const OCCLUSION_STRENGTH: f32 = 0.75;
/// Shadows reach this much further than asked, because the focus lags behind the visitor.
const SHADOW_MARGIN: f32 = 15.0;
const SUN_RADIUS: f32 = 0.012;
/// How far toward the sun a caster is looked for when deciding where shadows may fall.
const CASTER_SEARCH: f32 = 40.0;
const FADE_WIDTH: f32 = 8.0;

#[derive(Clone, Copy, Default)]
pub struct Vertex {
    /// In the entity's frame.
    pub local: Vec3,
    pub position: Vec3,
    pub normal: Vec3,
    pub uv: Vec2,
    tint: Vec4,
    /// The share of the ambient light that gets here.
    ambient_occlusion: f32,
    pub color: Vec4,
    pub unoccluded: Vec4,
    /// Haze that the colour could not take in.
    pub haze_layer: Vec4,
}

pub struct Shader<'a> {
    pub context: &'a ShadingContext<'a>,
    pub environment: &'a Environment,
    pub surface: &'a Surface,
    pub rays: Option<Rays<'a>>,
}

pub fn shadow_range(environment: &Environment) -> Option<f32> {
    Some(environment.key.as_ref()?.shadow_range? + SHADOW_MARGIN)
}

pub fn occlusion_range(environment: &Environment) -> Option<f32> {
    (environment.ambient_occlusion && environment.ambient.is_some()).then_some(OCCLUSION_RANGE)
}

/// Where things may stand that darken something inside `bounds`.
pub fn influence(bounds: &Aabb, environment: &Environment, margin: f32, toward_sun: f32) -> Aabb {
    let sweep = environment
        .key
        .as_ref()
        .filter(|key| key.shadow_range.is_some())
        .map_or(Vec3A::ZERO, |key| (key.toward * toward_sun).into());
    Aabb::new(
        bounds.min - margin + sweep.min(Vec3A::ZERO),
        bounds.max + margin + sweep.max(Vec3A::ZERO),
    )
}

fn unit_range(color: Vec4) -> Vec4 {
    Vec4::select(color.cmpgt(Vec4::ZERO), color.min(Vec4::ONE), Vec4::ZERO)
}

/// 1 well inside `range`, and 0 from there on.
fn fade(position: Vec3, range: Option<f32>) -> f32 {
    range.map_or(0.0, |range| {
        ((range - position.length()) / FADE_WIDTH).clamp(0.0, 1.0)
    })
}

fn nearest_on_edge(a: Vec3, b: Vec3, point: Vec3) -> Vec3 {
    a.lerp(
        b,
        ((point - a).dot(b - a) / a.distance_squared(b)).clamp(0.0, 1.0),
    )
}

impl Shader<'_> {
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
            vertex.ambient_occlusion = self.ambient_occlusion(&vertex);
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

    fn shaded(&self, vertex: Vertex) -> Vertex {
        let environment = self.environment;
        let surface = self.surface;
        let haze = environment.haze.as_ref().map_or(Vec4::ZERO, |haze| {
            haze.color_and_opacity(
                vertex.position,
                self.context.lighting.focus.y as f32,
                environment.key.as_ref(),
            )
        });
        let layered = surface.texture.is_some() && surface.is_solid();
        let finish = |direct: Vec3, ambient: Vec3| {
            let color = surface.shade(vertex.tint, direct, ambient);
            // A layer would fill a texture's holes, so such a one is tinted to average out as the haze.
            let mean = surface.texture.as_ref().map_or(Vec3::ONE, |texture| {
                Vec3::from(texture.info.mean).max(Vec3::splat(0.01))
            });
            let hazed = color
                .truncate()
                .lerp(haze.truncate() / mean, if layered { 0.0 } else { haze.w });
            unit_range((hazed * environment.exposure).extend(color.w))
        };
        let [lamps, key, ambient] = if surface.unlit {
            Default::default()
        } else {
            self.light(&vertex)
        };
        let sunlit = match &environment.key {
            Some(light) if key != Vec3::ZERO => self.sunlit(&vertex, light.toward),
            _ => 1.0,
        };
        Vertex {
            color: finish(lamps + key * sunlit, ambient * vertex.ambient_occlusion),
            unoccluded: finish(lamps + key, ambient),
            haze_layer: if layered {
                unit_range((haze.truncate() * environment.exposure).extend(haze.w))
            } else {
                Vec4::ZERO
            },
            ..vertex
        }
    }

    /// From the lamps, the key light and the ambient light, with nothing in the way.
    fn light(&self, vertex: &Vertex) -> [Vec3; 3] {
        let environment = self.environment;
        let lamps = self
            .context
            .lamps
            .iter()
            .map(|(position, lamp)| lamp.light(vertex.position - *position, vertex.normal))
            .sum();
        let key = environment.key.as_ref().map_or(Vec3::ZERO, |key| {
            let height = self.context.lighting.focus.y as f32 + vertex.position.y;
            key.color
                * key.toward.dot(vertex.normal).max(0.0)
                * environment
                    .haze
                    .as_ref()
                    .map_or(1.0, |haze| haze.lets_through(key, height))
        });
        [
            lamps,
            key,
            environment
                .ambient
                .as_ref()
                .map_or(Vec3::ZERO, |ambient| ambient.light(vertex.normal)),
        ]
    }

    /// Off the surface, so that a ray does not hit the face it starts from.
    fn ray_origin(vertex: &Vertex) -> Vec3 {
        vertex.position + vertex.normal * (0.012 + 2e-4 * vertex.position.length())
    }

    fn sunlit(&self, vertex: &Vertex, toward: Vec3) -> f32 {
        let strength = fade(vertex.position, shadow_range(self.environment));
        let (Some(rays), true) = (self.rays, strength > 0.0) else {
            return 1.0;
        };
        let (right, up) = toward.any_orthonormal_pair();
        let across_the_sun = [
            0.9 * right + 0.3 * up,
            0.9 * up - 0.3 * right,
            -0.9 * right - 0.3 * up,
            0.3 * right - 0.9 * up,
        ];
        let blocked = across_the_sun.iter().filter(|offset| {
            rays.is_shadowed(Self::ray_origin(vertex), toward + **offset * SUN_RADIUS)
        });
        1.0 - strength * blocked.count() as f32 / 4.0
    }

    fn ambient_occlusion(&self, vertex: &Vertex) -> f32 {
        const GOLDEN_ANGLE: f32 = 2.399_963;
        let strength =
            OCCLUSION_STRENGTH * fade(vertex.position, occlusion_range(self.environment));
        let (Some(rays), true) = (self.rays, strength > 0.0) else {
            return 1.0;
        };
        let normal = vertex.normal.normalize_or(Vec3::Y);
        let (right, up) = normal.any_orthonormal_pair();
        let blocked = (0..OCCLUSION_RAYS).map(|ray| {
            let spread = (ray as f32 + 0.5) / OCCLUSION_RAYS as f32;
            let sideways = Vec2::from_angle(ray as f32 * GOLDEN_ANGLE) * spread.sqrt();
            let direction = right * sideways.x + up * sideways.y + normal * (1.0 - spread).sqrt();
            1.0 - rays.clearance(Self::ray_origin(vertex), direction, OCCLUSION_RADIUS)
                / OCCLUSION_RADIUS
        });
        1.0 - strength * blocked.sum::<f32>() / OCCLUSION_RAYS as f32
    }

    /// Whether something could lie beside this edge that none of its three points would notice.
    fn could_miss_something(&self, a: &Vertex, b: &Vertex, distance: f32) -> bool {
        let environment = self.environment;
        let length = a.position.distance(b.position);
        let normal = a.normal.midpoint(b.normal);
        let hides = |(position, lamp): &(Vec3, &Lamp)| {
            lamp.could_hide_beside(
                nearest_on_edge(a.position, b.position, *position) - *position,
                length,
                normal,
            )
        };
        if !self.surface.unlit && self.context.lamps.iter().any(hides) {
            return true;
        }
        if environment.haze.as_ref().is_some_and(|haze| {
            length > distance.max(0.05 * haze.range) && distance - length < 2.0 * haze.range
        }) {
            return true;
        }
        let sunny = environment
            .key
            .as_ref()
            .is_some_and(|key| key.toward.dot(normal) > 0.0);
        let shadows = shadow_range(environment).filter(|range| sunny && distance - length < *range);
        let occlusion = occlusion_range(environment).filter(|range| distance - length < *range);
        let is_worth_rays = length > (0.06 * distance).max(0.5) && shadows.or(occlusion).is_some();
        is_worth_rays
            && self.rays.is_some_and(|rays| {
                let edge = Aabb::from_points(&[a.position.into(), b.position.into()]);
                rays.any_above(
                    influence(
                        &edge,
                        environment,
                        0.5 * length,
                        shadows.map_or(0.0, |_| CASTER_SEARCH),
                    ),
                    a.position,
                    normal,
                )
            })
    }
}

impl Refiner for Shader<'_> {
    type Vertex = Vertex;

    fn split(&self, a: &Vertex, b: &Vertex) -> Option<Vertex> {
        let length = a.position.distance(b.position);
        let distance = nearest_on_edge(a.position, b.position, Vec3::ZERO).length();
        if length < 2.0 * FINEST_ANGLE * (distance + ROAMING) || distance.is_nan() {
            return None;
        }
        // The normal is left short, so that a smooth mesh is not split just for being coarse.
        let mut middle = Vertex {
            local: a.local.midpoint(b.local),
            position: a.position.midpoint(b.position),
            normal: a.normal.midpoint(b.normal),
            uv: a.uv.midpoint(b.uv),
            tint: a.tint.midpoint(b.tint),
            ambient_occlusion: a.ambient_occlusion.midpoint(b.ambient_occlusion),
            ..Vertex::default()
        };
        if length > OCCLUSION_GRAIN * (1.0 + distance / 10.0) {
            middle.ambient_occlusion = self.ambient_occlusion(&middle);
        }
        let middle = self.shaded(middle);
        // Square roots are near enough to the sRGB curve.
        let error = |a: Vec4, b: Vec4, middle: Vec4| {
            (a.midpoint(b).map(f32::sqrt) - middle.map(f32::sqrt))
                .abs()
                .max_element()
        };
        let error = error(a.color, b.color, middle.color).max(error(
            a.haze_layer,
            b.haze_layer,
            middle.haze_layer,
        ));
        (error > TOLERANCE || self.could_miss_something(a, b, distance)).then_some(middle)
    }

    fn prominence(&self, corners: [&Vertex; 3]) -> f32 {
        let [a, b, c] = corners.map(|corner| corner.position);
        let longest = a.distance(b).max(b.distance(c)).max(c.distance(a));
        let distance = ((a + b + c).length() / 3.0 - longest / 2.0).max(0.0) + ROAMING;
        if (b - a).cross(c - a).length() > (FINEST_ANGLE * distance).powi(2) / 2.0 {
            longest / distance
        } else {
            0.0
        }
    }
}
