//! Bakes one node: its entities' appearances, their light, and its file.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use glam::{DVec3, Vec3};
use rayon::prelude::*;
use uuid::Uuid;

use super::{
    appearance::Appearance,
    detail::LodBias,
    input::RenderInput,
    light::{LightInput, Lit, ShadingContext},
    merge::merge,
};
use crate::{
    assets::Assets,
    base::{file::CachedFile, fingerprint::Fingerprint, pose::Pose},
    model::{
        baked::Baked,
        glb::{self, Textures},
        update::{Drawable, NodeKey, PartLayout},
    },
};

/// A fingerprint covers a bake's inputs, and this covers its code: raise it when the same inputs would bake differently.
const RECIPE: u32 = 3;
const FADE_STEPS: usize = 4;

pub struct Baker {
    pub assets: Arc<Assets>,
}

pub struct BakeJob {
    pub node: NodeKey,
    pub parts: PartLayout,
    pub members: Vec<BakeInput>,
    pub lighting: LightInput,
    pub bias: LodBias,
    /// Shadows are new to the node, and someone is watching.
    pub fade_in: bool,
    pub write_files: bool,
}

#[derive(Clone)]
pub struct BakeInput {
    pub input: Arc<RenderInput>,
    pub pose: Pose,
    /// The appearance from the entity's last bake.
    pub appearance: Option<Arc<Appearance>>,
    /// Nothing that the appearance was made from has changed or come since.
    pub is_appearance_current: bool,
    /// The entity's last shading, if that was costly.
    pub lit: Option<Arc<Lit>>,
}

pub struct BakeOutput {
    pub node: NodeKey,
    /// Each entity with the appearance and the shading that it has now, and whether the appearance is new.
    pub members: Vec<(BakeInput, bool)>,
    /// To be shown in turn, last first. Empty if there is nothing to draw.
    pub drawables: Result<Vec<Drawable>>,
    /// The node's least and greatest corners in the world.
    pub bounds: [DVec3; 2],
    pub took: Duration,
}

impl BakeInput {
    pub fn new(input: RenderInput, pose: Pose) -> Self {
        Self {
            input: Arc::new(input),
            pose,
            appearance: None,
            is_appearance_current: false,
            lit: None,
        }
    }

    /// The entity's last appearance stays on show until the new one is ready.
    pub fn set_input(&mut self, input: RenderInput) {
        self.input = Arc::new(input);
        self.is_appearance_current = false;
    }

    /// Keeps the appearance and the shading from a bake of this entity, for the next one.
    pub fn keep_results(&mut self, baked: Self, has_new_appearance: bool) {
        self.lit = baked.lit;
        if has_new_appearance {
            self.appearance = baked.appearance;
            self.is_appearance_current =
                baked.is_appearance_current && Arc::ptr_eq(&self.input, &baked.input);
        }
    }

    pub fn id(&self) -> Uuid {
        self.input.entity.id
    }

    fn context<'a>(&'a self, lighting: &'a LightInput) -> Option<ShadingContext<'a>> {
        Some(ShadingContext::new(
            self.id(),
            self.appearance.as_ref()?,
            self.pose,
            lighting,
        ))
    }
}

impl Baker {
    pub fn run(&self, mut job: BakeJob) -> BakeOutput {
        let _span = tracing::debug_span!("bake", node = ?job.node).entered();
        let began = Instant::now();
        let members = std::mem::take(&mut job.members);
        let (mut members, renewed): (Vec<_>, Vec<_>) = members
            .into_par_iter()
            .map(|member| self.with_appearance(member, job.lighting.focus, job.bias))
            .unzip();
        let drawables = catch_unwind(AssertUnwindSafe(|| {
            if job.write_files {
                self.draw(&job, &mut members)
            } else {
                Ok(Vec::new())
            }
        }));
        let corners = members.iter().filter_map(|member| {
            Some((
                member.pose.position,
                f64::from(member.appearance.as_ref()?.radius()),
            ))
        });
        tracing::debug!(entities = members.len(), shadows = job.lighting.occluders.is_some(), took = ?began.elapsed(), "baked");
        BakeOutput {
            node: job.node,
            drawables: drawables.unwrap_or_else(|_| {
                Err(anyhow!("Planetfall failed on it; please report this world"))
            }),
            bounds: corners.fold([DVec3::MAX, DVec3::MIN], |[min, max], (centre, radius)| {
                [min.min(centre - radius), max.max(centre + radius)]
            }),
            members: members.into_iter().zip(renewed).collect(),
            took: began.elapsed(),
        }
    }

    fn with_appearance(
        &self,
        member: BakeInput,
        visitor: DVec3,
        bias: LodBias,
    ) -> (BakeInput, bool) {
        // Nearest and largest first: the share of the view that it may fill.
        let priority = member.input.entity.dimensions().length()
            / (member.pose.position.distance(visitor) as f32).max(1.0);
        let detail = bias.detail(priority);
        if member.is_appearance_current
            && member
                .appearance
                .as_ref()
                .is_some_and(|appearance| appearance.detail == detail)
        {
            return (member, false);
        }
        let appearance = Appearance::of(
            &member.input,
            member.appearance.as_deref(),
            &self.assets,
            priority,
            detail,
        );
        (
            BakeInput {
                is_appearance_current: appearance.loads.is_empty(),
                appearance: Some(Arc::new(appearance)),
                ..member
            },
            true,
        )
    }

    /// Finds the file from an earlier bake of the same content, or makes it.
    fn draw(&self, job: &BakeJob, members: &mut [BakeInput]) -> Result<Vec<Drawable>> {
        let BakeJob {
            node,
            parts,
            ref lighting,
            fade_in,
            ..
        } = *job;
        let (pose, own_appearance) = match (node, &*members) {
            (NodeKey::Entity(_) | NodeKey::Sky, [member]) => {
                (member.pose, member.appearance.as_ref())
            }
            _ => (region_frame(members, lighting.focus), None),
        };
        let radius = own_appearance.map_or(f32::MAX, |appearance| appearance.radius());
        let (parts, scale) = match own_appearance.and_then(|appearance| appearance.skin.as_ref()) {
            Some(skin) => (PartLayout::Bones(skin.bones.len()), skin.scale()),
            None => (parts, Vec3::ONE),
        };
        let mut hasher = blake3::Hasher::new();
        ((RECIPE, env!("CARGO_PKG_VERSION")), parts, pose).write_to(&mut hasher);
        for context in members.iter().filter_map(|member| member.context(lighting)) {
            context.fingerprint.write_to(&mut hasher);
        }
        let key = format!("node {}", hasher.finalize());

        let primitives = members
            .iter()
            .flat_map(|member| &member.appearance)
            .flat_map(|appearance| &appearance.primitives);
        let mut textures =
            Vec::from_iter(primitives.filter_map(|primitive| primitive.surface.texture.clone()));
        textures.sort_by(|a, b| a.file.name().cmp(b.file.name()));
        textures.dedup_by(|a, b| a.file == b.file);
        let cache = &self.assets.cache;
        let steps = if fade_in { FADE_STEPS } else { 1 };
        let drawables = |files: Vec<CachedFile>, triangles, part_count| {
            Vec::from_iter(files.into_iter().map(|file| {
                Drawable {
                    file,
                    textures: textures
                        .iter()
                        .map(|texture| (texture.file.clone(), texture.info.pixel_count))
                        .collect(),
                    triangles,
                    parts: parts.paths(part_count),
                    pose,
                    scale,
                    radius,
                    filter: None,
                }
            }))
        };
        if let Some((names, triangles, parts)) = cache
            .get(&key)
            .and_then(|record| serde_json::from_slice::<(Vec<String>, _, _)>(&record).ok())
            && let Some(files) = names
                .iter()
                .take(steps)
                .map(|name| cache.reopen(name))
                .collect()
        {
            tracing::debug!(triangles, "found an earlier bake in the cache");
            return Ok(drawables(files, triangles, parts));
        }

        let mut baked = bake(members, lighting, pose);
        if matches!(parts, PartLayout::Bones(_)) {
            baked.prepare_skin(scale, radius);
        }
        let mut files = Vec::new();
        for steps_left in (1..=steps)
            .rev()
            .take(if baked.batches.is_empty() { 0 } else { steps })
        {
            files.push(cache.store(
                &glb::write(&baked, parts, Textures::Beside, DVec3::ZERO)?,
                "glb",
                "",
            )?);
            baked.fade_occlusion(1.0 / steps_left as f32);
        }
        files.dedup();
        let (triangles, parts) = match parts {
            PartLayout::Merged => (baked.triangles(), 0),
            // Each bone and the rig hold an empty triangle.
            PartLayout::Bones(count) => (baked.triangles() + count + 1, count),
            PartLayout::Tinted => (baked.triangles(), baked.batches.len()),
            PartLayout::Sprites(count) => (baked.triangles() * count, count),
        };
        cache.put(
            &key,
            "",
            &serde_json::to_vec(&(
                Vec::from_iter(files.iter().map(CachedFile::name)),
                triangles,
                parts,
            ))?,
        );
        Ok(drawables(files, triangles, parts))
    }
}

/// Single precision is finest near the origin, so that goes where the visitor is likeliest to be.
pub fn region_frame(members: &[BakeInput], focus: DVec3) -> Pose {
    let nearest = members
        .iter()
        .map(|member| member.pose.position)
        .min_by(|a, b| a.distance(focus).total_cmp(&b.distance(focus)));
    Pose::at(nearest.unwrap_or_default().round())
}

/// Shades only the entities whose appearance, place or light has changed since they were last shaded.
pub fn bake(members: &mut [BakeInput], lighting: &LightInput, frame: Pose) -> Baked {
    let shade = |member: &mut BakeInput| {
        let context = member.context(lighting)?;
        let lit = member
            .lit
            .clone()
            .filter(|lit| lit.fingerprint == context.fingerprint)
            .unwrap_or_else(|| Arc::new(context.shade()));
        member.lit = lit.costly.then(|| lit.clone());
        Some((lit, member.pose))
    };
    let shaded: Vec<_> = members
        .par_iter_mut()
        .with_max_len(4)
        .filter_map(shade)
        .collect();
    merge(shaded.iter().map(|(lit, pose)| (&**lit, *pose)), frame)
}
