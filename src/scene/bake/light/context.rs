//! One entity in its surroundings: the light that reaches it, and its meshes shaded by that.

use std::f32::consts::TAU;

use glam::{Affine3A, Vec3, Vec4};
use obvhs::aabb::Aabb;
use uuid::Uuid;

use super::{
    LightInput,
    lamp::Lamp,
    occlusion::{Occluders, distance_to},
    refine::refine,
    shader::{OCCLUSION_RADIUS, Shader, Vertex, influence, occlusion_range, shadow_range},
};
use crate::{
    base::fingerprint::Fingerprint,
    base::pose::Pose,
    model::{
        Cull, Mesh,
        baked::{Alpha, Batch},
    },
    scene::bake::appearance::{Appearance, Primitive},
};

/// The visitor moves about, so nothing counts as nearer than this, in metres.
pub const ROAMING: f32 = 6.0;
/// The triangle budget: vertices that an entity may gain for each steradian that it could fill.
const VERTICES_PER_STERADIAN: f32 = 8000.0;
const FEWEST_VERTICES: f32 = 48.0;
/// Haze thinner than this is not worth a layer of its own.
const THIN_HAZE: f32 = 0.02;

/// An entity's shaded meshes, in its own frame.
pub struct Lit {
    pub fingerprint: blake3::Hash,
    pub batches: Vec<Batch>,
    /// The shading took rays or splitting, so it is worth keeping.
    pub costly: bool,
}

/// Coordinates in here are the world's, less the focus.
pub struct ShadingContext<'a> {
    id: Uuid,
    appearance: &'a Appearance,
    pose: Pose,
    pub(super) lighting: &'a LightInput,
    pub(super) placement: Affine3A,
    bounds: Aabb,
    pub(super) lamps: Vec<(Vec3, &'a Lamp)>,
    occluders: Option<&'a Occluders>,
    pub fingerprint: blake3::Hash,
}

impl<'a> ShadingContext<'a> {
    pub fn new(id: Uuid, appearance: &'a Appearance, pose: Pose, lighting: &'a LightInput) -> Self {
        let environment = &*lighting.environment;
        let relative = Pose::at(-lighting.focus) * pose;
        let bounds = appearance.bounds_at(relative);
        let takes_light = appearance
            .primitives
            .iter()
            .any(|primitive| !primitive.surface.unlit);
        let lamps = if takes_light {
            &lighting.lamps[..]
        } else {
            &[]
        };
        let lamps = lamps
            .iter()
            .map(|lamp| ((lamp.position - lighting.focus).as_vec3(), lamp));
        let lamps = Vec::from_iter(
            lamps.filter(|(position, lamp)| distance_to(&bounds, *position) < lamp.reach),
        );
        let range = [shadow_range(environment), occlusion_range(environment)]
            .into_iter()
            .flatten()
            .fold(0.0, f32::max);
        let is_occluded = takes_light && distance_to(&bounds, Vec3::ZERO) < range;
        let occluders = if is_occluded {
            lighting.occluders.as_deref()
        } else {
            None
        };

        let mut hasher = blake3::Hasher::new();
        hasher.update(&appearance.fingerprint_at(pose).to_le_bytes());
        if occluders.is_some() || !lamps.is_empty() || environment.haze.is_some() {
            let casters = occluders.map(|occluders| {
                occluders.fingerprint(&influence(&bounds, environment, OCCLUSION_RADIUS, 1000.0))
            });
            (lighting.focus, &lamps[..], casters).write_to(&mut hasher);
        }
        hasher.update(lighting.environment_hash.as_bytes());
        Self {
            id,
            appearance,
            pose,
            lighting,
            placement: relative.to_affine(),
            bounds,
            lamps,
            occluders,
            fingerprint: hasher.finalize(),
        }
    }

    pub fn shade(&self) -> Lit {
        let environment = &*self.lighting.environment;
        let rays = self.occluders.map(|occluders| {
            occluders.rays(self.id, self.appearance.shape_fingerprint_at(self.pose))
        });
        let steradians =
            self.bounds.surface_area() / (distance_to(&self.bounds, Vec3::ZERO) + ROAMING).powi(2);
        let mut budget = (FEWEST_VERTICES + VERTICES_PER_STERADIAN * steradians.min(TAU)) as usize;

        let sides = |primitive: &'a Primitive| {
            // Each side is lit differently, so a two-sided surface becomes two.
            let sides: &[f32] = match primitive.surface.cull {
                Cull::Back => &[1.0],
                Cull::Front => &[-1.0],
                Cull::None => &[-1.0, 1.0],
            };
            sides.iter().map(move |side| (primitive, *side))
        };
        let surfaces = Vec::from_iter(self.appearance.primitives.iter().flat_map(sides));
        let mut lit = Lit {
            fingerprint: self.fingerprint,
            batches: Vec::new(),
            costly: rays.is_some(),
        };
        for (index, (primitive, side)) in surfaces.iter().enumerate() {
            let shader = Shader {
                context: self,
                environment,
                surface: &primitive.surface,
                rays: if primitive.surface.unlit { None } else { rays },
            };
            let (mut vertices, mut indices) = shader.corners(primitive, *side);
            let weights = match self.appearance.skin {
                Some(_) => Vec::from_iter(
                    (0..vertices.len()).map(|vertex| primitive.mesh.weights_of(vertex)),
                ),
                None => Vec::new(),
            };
            let varies = shader.rays.is_some()
                || environment.haze.is_some()
                || !primitive.surface.unlit && !self.lamps.is_empty();
            // Light that is baked on a limb moves with it, so finer light would only look wrong.
            if varies && weights.is_empty() {
                let before = vertices.len();
                // Most surfaces need less than an even share, so each may take more.
                indices = refine(
                    &shader,
                    &mut vertices,
                    &indices,
                    budget / (surfaces.len() - index).isqrt(),
                );
                budget -= vertices.len() - before;
                lit.costly |= vertices.len() > before;
            }
            let first = lit.batches.len();
            lit.batches.extend(self.haze_batch(&vertices, &indices));
            let mut mesh = mesh_of(&vertices, indices, |vertex| (vertex.local, vertex.color));
            if primitive.surface.texture.is_some() {
                mesh.uvs.extend(vertices.iter().map(|vertex| vertex.uv));
            }
            lit.batches.push(Batch {
                texture: primitive.surface.texture.clone(),
                alpha: primitive.surface.alpha,
                mesh,
                unoccluded: vertices.iter().map(|vertex| vertex.unoccluded).collect(),
                filter_uvs: Vec::new(),
            });
            for batch in lit.batches[first..].iter_mut() {
                batch.mesh.weights = weights.clone();
            }
        }
        lit
    }

    /// A texture can only be darkened, so haze lies over it as a translucent copy, drawn a little
    /// toward the focus because compositors store a translucent pixel's depth coarsely.
    fn haze_batch(&self, vertices: &[Vertex], indices: &[u32]) -> Option<Batch> {
        let hazy = indices.chunks_exact(3).filter(|corners| {
            corners
                .iter()
                .any(|corner| vertices[*corner as usize].haze_layer.w > THIN_HAZE)
        });
        let indices =
            Some(Vec::from_iter(hazy.flatten().copied())).filter(|indices| !indices.is_empty())?;
        let focus = self.placement.inverse().transform_point3(Vec3::ZERO);
        let lifted = |vertex: &Vertex| {
            vertex
                .local
                .lerp(focus, (3e-5 * vertex.position.length()).clamp(5e-4, 0.5))
        };
        let mesh = mesh_of(vertices, indices, |vertex| {
            (lifted(vertex), vertex.haze_layer)
        });
        Some(Batch {
            texture: None,
            alpha: Alpha::Blend,
            unoccluded: mesh.colors.clone(),
            mesh,
            filter_uvs: Vec::new(),
        })
    }
}

fn mesh_of(
    vertices: &[Vertex],
    indices: Vec<u32>,
    position_and_color: impl Fn(&Vertex) -> (Vec3, Vec4),
) -> Mesh {
    let (positions, colors) = vertices.iter().map(position_and_color).unzip();
    Mesh {
        positions,
        colors,
        normals: vertices
            .iter()
            .map(|vertex| vertex.normal.normalize_or(Vec3::Y))
            .collect(),
        indices,
        ..Mesh::default()
    }
}
