//! An entity's meshes with their light.

use std::sync::Arc;

use glam::{Vec3, Vec4};
use obvhs::aabb::Aabb;

use super::{
    box_tree::{BoxTree, distance_to, widened},
    context::{Layer, ShadingContext},
    haze::premultiplied,
    levels::LightSource,
    refine::refine,
    response::by_source,
    shader::{Shader, Vertex},
};
use crate::{
    model::{
        Cull, Mesh,
        baked::{Alpha, Batch},
        gloss::Gloss,
    },
    scene::bake::{
        appearance::Primitive,
        filter::{
            charts::chart,
            map::{ChartedSurface, Fixed, FixedHaze, FixedLight, FixedText},
        },
    },
};

/// The triangle budget: vertices that an entity may gain for each steradian that it could fill.
const VERTICES_PER_STERADIAN: f32 = 3000.0;
/// Borders are lines, so what they take goes by an entity's width: this many more for each radian.
const SHADOW_VERTICES: f32 = 3000.0;
const FEWEST_VERTICES: f32 = 48.0;
const MOST_VERTICES: f32 = 80_000.0;
/// Haze thinner than this is not worth a layer of its own.
const THIN_HAZE: f32 = 0.02;
/// With more lamps than this in reach, a vertex looks its own up in a tree.
const FEW_LAMPS: usize = 32;

/// In the entity's own frame.
pub struct Lit {
    pub fingerprint: blake3::Hash,
    /// A solid one comes with its charts, and its filter's coordinates are those within a chart.
    pub batches: Vec<(Batch, Option<ChartedSurface>)>,
    pub fixed: Fixed,
    pub takes_light: bool,
    /// The shading took rays or splitting, so it is worth keeping.
    pub costly: bool,
}

impl Lit {
    pub fn of(context: &ShadingContext<'_>) -> Self {
        let distance = context
            .lod
            .viewing_distance(distance_to(&context.bounds, Vec3::ZERO));
        let steradians = context.bounds.surface_area() / distance.powi(2);
        let share = 0.25_f32.powi(context.light.focus.thinning.into());
        let for_shadows = match context.rays.zip(context.environment.shadows_from()) {
            Some(_) => SHADOW_VERTICES * steradians.sqrt(),
            None => 0.0,
        };
        let mut budget = (share
            * (FEWEST_VERTICES + VERTICES_PER_STERADIAN * steradians + for_shadows))
            .min(MOST_VERTICES) as usize;
        let lamp_tree = (context.lamps.len() > FEW_LAMPS).then(|| {
            let reaches = context.lamps.iter().map(|each| {
                widened(
                    &Aabb::from_point(context.position_of(each.lamp).into()),
                    each.lamp.reach,
                )
            });
            BoxTree::new(&Vec::from_iter(reaches))
        });

        let primitives = context.appearance.primitives.iter();
        let primitives = primitives.filter(|primitive| {
            context.layer.holds(primitive) && !primitive.mesh.indices.is_empty()
        });
        let surfaces = Vec::from_iter(primitives.flat_map(sides));
        let mut lit = Self {
            fingerprint: context.fingerprint,
            batches: Vec::new(),
            fixed: fixed(context),
            takes_light: surfaces
                .iter()
                .any(|(primitive, _)| !primitive.surface.unlit),
            costly: context.rays.is_some(),
        };
        for (index, (primitive, side)) in surfaces.iter().enumerate() {
            let shader = Shader::new(context, &primitive.surface, lamp_tree.as_ref());
            let (mut vertices, mut indices) = shader.corners(primitive, *side);
            // Light that is baked on a limb moves with it, so finer light would only look wrong.
            if shader.varies() && context.appearance.skin.is_none() {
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
            lit.add(&shader, primitive, &vertices, indices);
        }
        lit
    }

    fn add(
        &mut self,
        shader: &Shader<'_>,
        primitive: &Primitive,
        vertices: &[Vertex],
        mut indices: Vec<u32>,
    ) {
        let context = shader.context;
        let mut batch = Batch {
            texture: primitive.surface.texture.clone(),
            gloss: primitive.surface.gloss.clone(),
            alpha: primitive.surface.alpha,
            ..Batch::default()
        };
        let mut charted = None;
        let mut order = Vec::from_iter(0..vertices.len() as u32);
        if context.layer == Layer::Solid {
            let (response, features) = by_source(shader, vertices);
            let result = chart(&features, &indices);
            charted = Some(ChartedSurface {
                response,
                charts: result.charts,
            });
            (order, indices, batch.filter_uvs) = (result.vertices, result.indices, result.uvs);
        } else {
            self.batches
                .extend(haze_batch(context, vertices, &indices).map(|batch| (batch, None)));
        }
        let ordered = || order.iter().map(|index| &vertices[*index as usize]);
        batch.mesh = mesh_of(context, ordered(), indices, |vertex| {
            (vertex.local, vertex.color)
        });
        batch.unoccluded = ordered().map(|vertex| vertex.unoccluded).collect();
        if let Some(glass) = batch.gloss.as_mut().filter(|gloss| gloss.opacity < 1.0) {
            *glass = Arc::new(in_its_light(glass, shader, vertices));
        }
        if batch.gloss.is_some() {
            batch.mirror_shares = ordered()
                .map(|vertex| shader.mirror_share(vertex))
                .collect();
        }
        if batch.has_texels() {
            batch.mesh.uvs = ordered().map(|vertex| vertex.uv).collect();
        }
        if context.appearance.skin.is_some() {
            batch.mesh.weights = order
                .iter()
                .map(|index| primitive.mesh.weights_of(*index as usize))
                .collect();
        }
        self.batches.push((batch, charted));
    }
}

/// Glass has one colour, which holds the mean of its light. That is in steps, so that like panes share a material.
fn in_its_light(glass: &Gloss, shader: &Shader<'_>, vertices: &[Vertex]) -> Gloss {
    let mean = |of: &dyn Fn(&Vertex) -> Vec3| {
        let mean = vertices.iter().map(of).sum::<Vec3>() / vertices.len() as f32;
        mean.map(|level| ((level.sqrt() * 64.0).round() / 64.0).powi(2))
    };
    let context = shader.context;
    let light = mean(&|vertex| {
        (context.key * vertex.key + context.ambient * vertex.ambient) * context.environment.exposure
    });
    Gloss {
        matt: mean(&|vertex| vertex.color.truncate()),
        // Blending dims a reflection as much as the rest.
        mirror: (glass.mirror * light.max_element().min(1.0) / glass.opacity).min(Vec3::splat(0.5)),
        ..glass.clone()
    }
}

/// Each side is lit differently, so a two-sided surface becomes two.
fn sides(primitive: &Primitive) -> impl Iterator<Item = (&Primitive, f32)> {
    let sides: &[f32] = match primitive.surface.cull {
        Cull::Back => &[1.0],
        Cull::Front => &[-1.0],
        Cull::None => &[-1.0, 1.0],
    };
    sides.iter().map(move |side| (primitive, *side))
}

/// The light and the haze that only another bake can change.
fn fixed(context: &ShadingContext<'_>) -> Fixed {
    let mut fixed = Fixed::default();
    let mut add = |source, level: Vec3, most_share| {
        fixed.lights.push(FixedLight {
            source,
            level: level.into(),
            most_share,
        });
    };
    for each in context.lamps.iter().filter(|each| !each.is_filtered) {
        let distance = distance_to(&context.bounds, context.position_of(each.lamp));
        // No surface is likely to be as near as the nearest point of its box.
        add(
            each.lamp.source(),
            each.level,
            each.lamp.share_at(distance + 0.1 * each.lamp.reach),
        );
    }
    if context.layer == Layer::Solid {
        return fixed;
    }
    let mut primitives = context.appearance.primitives.iter();
    if primitives.any(|primitive| context.layer.holds(primitive) && !primitive.surface.unlit) {
        add(LightSource::Key, context.key, 1.0);
        add(LightSource::Ambient, context.ambient, 1.0);
    }
    fixed.texts.extend(
        context
            .appearance
            .sharp_between
            .map(|sharp_between| FixedText {
                point: [0.0; 3],
                sharp_between,
            }),
    );
    let (haze, eye) = context.haze.unzip();
    let eye = eye.unwrap_or_default();
    let nearest = eye
        .max(context.bounds.min.into())
        .min(context.bounds.max.into());
    fixed.hazes.push(FixedHaze {
        point: context.placement.inverse().transform_point3(nearest).into(),
        haze: premultiplied(haze, nearest - eye, context.height_of(eye).into()).into(),
    });
    fixed
}

/// Where there is no filter, haze lies over a texture as a translucent copy, drawn a little toward the eye.
fn haze_batch(context: &ShadingContext<'_>, vertices: &[Vertex], indices: &[u32]) -> Option<Batch> {
    let (_, eye) = context.haze?;
    let is_hazy = |corners: &&[u32]| {
        corners
            .iter()
            .any(|corner| vertices[*corner as usize].haze_layer.w > THIN_HAZE)
    };
    let indices = Vec::from_iter(indices.chunks_exact(3).filter(is_hazy).flatten().copied());
    let local_eye = context.placement.inverse().transform_point3(eye);
    let lifted = |vertex: &Vertex| {
        vertex.local.lerp(
            local_eye,
            (3e-5 * vertex.position.distance(eye)).clamp(5e-4, 0.5),
        )
    };
    (!indices.is_empty()).then(|| Batch {
        alpha: Alpha::Blend,
        mesh: mesh_of(context, vertices.iter(), indices, |vertex| {
            (lifted(vertex), vertex.haze_layer)
        }),
        ..Batch::default()
    })
}

fn mesh_of<'a>(
    context: &ShadingContext<'_>,
    vertices: impl Iterator<Item = &'a Vertex> + Clone,
    indices: Vec<u32>,
    position_and_color: impl Fn(&Vertex) -> (Vec3, Vec4),
) -> Mesh {
    let into_entity = context.placement.matrix3.transpose();
    let (positions, colors) = vertices.clone().map(position_and_color).unzip();
    Mesh {
        positions,
        colors,
        normals: vertices
            .map(|vertex| (into_entity * vertex.normal).normalize_or(Vec3::Y))
            .collect(),
        indices,
        ..Mesh::default()
    }
}
