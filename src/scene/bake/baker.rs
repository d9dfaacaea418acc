//! Bakes one node: its entities' appearances, their light, and its files.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use glam::{DVec3, Vec3};
use rayon::prelude::*;

use super::{
    appearance::Appearance,
    detail::{Demand, LodBias},
    filter::map::FilterMap,
    finish::{Display, Finish},
    input::BakeInput,
    light::{Layer, LightInput, Lit},
    merge::merge,
    node_file::{FileFacts, NodeFile},
};
use crate::{
    assets::{Assets, texture::placeholder},
    base::{file::CachedFile, fingerprint::Fingerprint, lock, pose::Pose},
    model::{
        baked::{Baked, Batch},
        filter::FilterLayout,
        glb::{self, Textures},
        picture::PRELOAD_NAMES,
        update::{Drawable, NodeKey, PartLayout},
    },
};

/// A fingerprint covers a bake's inputs, and this covers its code: raise it when the same inputs would bake differently.
const RECIPE: u32 = 10;
const FADE_STEPS: usize = 4;
/// Each step of a fade is a whole file, so a node with more triangles than this gets its shadows at once.
const MOST_FADED_TRIANGLES: usize = 100_000;

pub struct Baker {
    assets: Arc<Assets>,
    /// The image that every filter names.
    placeholder: std::sync::Mutex<Option<CachedFile>>,
}

pub struct BakeJob {
    pub node: NodeKey,
    pub parts: PartLayout,
    pub members: Vec<BakeInput>,
    pub lighting: LightInput,
    pub bias: LodBias,
    pub display: Display,
    /// Shadows are new to the node, and someone is watching.
    pub fade_in: bool,
    pub write_files: bool,
    /// The keys of the node's files that are on show.
    pub on_show: Vec<blake3::Hash>,
}

pub struct BakeOutput {
    pub node: NodeKey,
    /// Each entity with the appearance and the shading that it has now, and whether the appearance is new.
    pub members: Vec<(BakeInput, bool)>,
    /// The files that are to change, each to something or to nothing.
    pub files: Result<Vec<(NodeKey, Option<Drawn>)>>,
    pub bias: LodBias,
    pub demand: Demand,
    /// The node's least and greatest corners in the world.
    pub bounds: [DVec3; 2],
    pub took: Duration,
}

#[derive(Clone)]
pub struct Drawn {
    pub drawable: Drawable,
    pub source: NodeFile,
    /// To be shown before the drawable's own file, last first.
    pub fade: Vec<CachedFile>,
}

/// The files that a node is drawn as, and the surfaces in each.
pub fn files_of(node: NodeKey) -> Vec<(NodeKey, &'static [Layer])> {
    match node {
        NodeKey::Region(region) => vec![
            (node, &[Layer::Solid]),
            (NodeKey::SeeThrough(region), &[Layer::SeeThrough]),
        ],
        _ => vec![(node, &[Layer::Solid, Layer::SeeThrough])],
    }
}

impl Baker {
    pub fn new(assets: Arc<Assets>) -> Self {
        Self {
            assets,
            placeholder: Default::default(),
        }
    }

    pub fn run(&self, mut job: BakeJob) -> BakeOutput {
        let _span = tracing::debug_span!("bake", node = ?job.node).entered();
        let began = Instant::now();
        let members = std::mem::take(&mut job.members);
        let (mut members, renewed): (Vec<_>, Vec<_>) = members
            .into_par_iter()
            .map(|member| self.with_appearance(member, &job))
            .unzip();
        let files = catch_unwind(AssertUnwindSafe(|| {
            let mut files = Vec::new();
            for (node, layers) in files_of(job.node).into_iter().filter(|_| job.write_files) {
                files.extend(
                    self.draw(&job, layers, &mut members)?
                        .map(|drawn| (node, drawn)),
                );
            }
            Ok(files)
        }));
        let mut demand = Demand::default();
        let mut bounds = [DVec3::MAX, DVec3::MIN];
        for member in &members {
            if let Some(appearance) = &member.appearance {
                demand.add(appearance, member.apparent_size(job.lighting.focus.centre));
                let (centre, radius) = (member.pose.position, f64::from(appearance.radius()));
                bounds = [
                    bounds[0].min(centre - radius),
                    bounds[1].max(centre + radius),
                ];
            }
        }
        tracing::debug!(entities = members.len(), shadows = job.lighting.occluders.is_some(), took = ?began.elapsed(), "baked");
        BakeOutput {
            node: job.node,
            files: files.unwrap_or_else(|_| {
                Err(anyhow!("Planetfall failed on it; please report this world"))
            }),
            bias: job.bias,
            demand,
            bounds,
            members: members.into_iter().zip(renewed).collect(),
            took: began.elapsed(),
        }
    }

    fn with_appearance(&self, member: BakeInput, job: &BakeJob) -> (BakeInput, bool) {
        let detail = job
            .bias
            .detail(member.apparent_size(job.lighting.focus.centre));
        let finish = Finish::of(&member, job.node, &job.lighting, job.display);
        let last = member
            .appearance
            .as_deref()
            .filter(|appearance| !appearance.has_lost_a_texture());
        if member.is_appearance_current
            && last.is_some_and(|appearance| appearance.suits(detail, &finish))
        {
            return (member, false);
        }
        // What looks largest is downloaded first.
        let priority = member.apparent_size(job.lighting.eye);
        let appearance =
            Appearance::of(&member.input, last, &self.assets, priority, detail, finish);
        let member = BakeInput {
            is_appearance_current: appearance.loads.is_empty(),
            appearance: Some(Arc::new(appearance)),
            ..member
        };
        (member, true)
    }

    /// Finds the file from an earlier bake of the same content, or makes it. Gives nothing if that is on show.
    fn draw(
        &self,
        job: &BakeJob,
        layers: &[Layer],
        members: &mut [BakeInput],
    ) -> Result<Option<Option<Drawn>>> {
        let (pose, own_appearance) = match (job.node, &*members) {
            (NodeKey::Entity(_) | NodeKey::Sky, [member]) => {
                (member.pose, member.appearance.clone())
            }
            _ => (region_frame(members), None),
        };
        let radius = own_appearance
            .as_ref()
            .map_or(f32::MAX, |appearance| appearance.radius());
        let (parts, scale) = match own_appearance
            .as_ref()
            .and_then(|appearance| appearance.skin.as_ref())
        {
            Some(skin) => (PartLayout::Bones(skin.bones.len()), skin.scale()),
            None => (job.parts, Vec3::ONE),
        };
        let fingerprints = |member: &BakeInput| {
            Vec::from_iter(
                layers
                    .iter()
                    .filter_map(|layer| Some(member.context(&job.lighting, *layer)?.fingerprint)),
            )
        };
        let fingerprints: Vec<_> = members.par_iter().flat_map_iter(fingerprints).collect();
        if fingerprints.is_empty() {
            return Ok(Some(None));
        }
        let key = (
            (RECIPE, env!("CARGO_PKG_VERSION")),
            (parts, pose),
            &fingerprints[..],
        )
            .fingerprint();
        if job.on_show.contains(&key) {
            return Ok(None);
        }

        let placeholder = self.placeholder()?;
        let (source, fade) = match NodeFile::find(key, &self.assets.cache) {
            Some(found) => {
                tracing::debug!(
                    triangles = found.facts.triangles,
                    "found an earlier bake in the cache"
                );
                (found, Vec::new())
            }
            None => {
                let (mut baked, mut map) = bake(members, &job.lighting, layers, pose);
                if baked.batches.is_empty() {
                    return Ok(Some(None));
                }
                map.curve = job.lighting.environment.curve;
                let is_glossy =
                    |batch: &Batch| batch.gloss.is_some() && !batch.filter_uvs.is_empty();
                map.carries_light = job.lighting.environment.haze_scale.is_some()
                    || map.is_fading()
                    || baked.batches.iter().any(is_glossy);
                baked.filter = map.has_filter().then(|| FilterLayout {
                    placeholder: placeholder.clone(),
                    carries_light: map.carries_light,
                });
                if matches!(parts, PartLayout::Bones(_)) {
                    baked.prepare_skin(scale, radius);
                }
                self.write(key, baked, map, parts, job.fade_in)?
            }
        };
        let has_filter = source.facts.map.has_filter();
        let mut textures = textures(members, layers);
        textures.extend(has_filter.then(|| (placeholder.clone(), 1)));
        let drawable = Drawable {
            file: source.file.clone(),
            textures,
            triangles: source.facts.triangles,
            parts: parts.paths(source.facts.parts),
            pose,
            scale,
            radius,
            filter: has_filter.then_some(key),
            takes_pictures: matches!(parts, PartLayout::Picture { .. }),
        };
        Ok(Some(Some(Drawn {
            drawable,
            source,
            fade,
        })))
    }

    fn placeholder(&self) -> Result<CachedFile> {
        let mut held = lock(&self.placeholder);
        let file = held.take().filter(|file| !file.is_lost());
        let file = file.map_or_else(|| placeholder(&self.assets.cache), Ok)?;
        Ok(held.insert(file).clone())
    }

    /// Gives the steps of its fade too.
    fn write(
        &self,
        key: blake3::Hash,
        mut baked: Baked,
        map: FilterMap,
        parts: PartLayout,
        fades: bool,
    ) -> Result<(NodeFile, Vec<CachedFile>)> {
        let cache = &self.assets.cache;
        let content = glb::write(&baked, parts, Textures::Beside, DVec3::ZERO)?;
        let file = cache.store_short_lived(&content, "glb")?;
        let mut fade = Vec::new();
        if fades && baked.triangles() <= MOST_FADED_TRIANGLES && baked.has_occlusion() {
            for steps_left in (2..=FADE_STEPS).rev() {
                baked.fade_occlusion(1.0 / steps_left as f32);
                fade.push(cache.store_short_lived(
                    &glb::write(&baked, parts, Textures::Beside, DVec3::ZERO)?,
                    "glb",
                )?);
            }
        }
        let (triangles, parts) = match parts {
            PartLayout::Merged => (baked.triangles(), 0),
            // Each bone and the rig hold an empty triangle.
            PartLayout::Bones(count) => (baked.triangles() + count + 1, count),
            PartLayout::Tinted => (baked.triangles(), baked.batches.len()),
            PartLayout::Picture { is_tinted } => (
                baked.triangles() + PRELOAD_NAMES.len(),
                usize::from(is_tinted) * baked.batches.len(),
            ),
            PartLayout::Sprites(count) => (baked.triangles() * count, count),
        };
        let facts = Arc::new(FileFacts {
            triangles,
            parts,
            bytes: content.len(),
            map: Arc::new(map),
        });
        Ok((NodeFile { key, file, facts }, fade))
    }
}

/// Each with its number of pixels.
fn textures(members: &[BakeInput], layers: &[Layer]) -> Vec<(CachedFile, u64)> {
    let primitives = members
        .iter()
        .flat_map(|member| &member.appearance)
        .flat_map(|appearance| &appearance.primitives);
    let drawn = primitives.filter(|primitive| layers.iter().any(|layer| layer.holds(primitive)));
    let mut textures = Vec::from_iter(drawn.flat_map(|primitive| primitive.surface.textures()));
    textures.sort_by_key(|texture| texture.file.name());
    textures.dedup_by_key(|texture| texture.file.name());
    textures
        .iter()
        .map(|texture| (texture.file.clone(), texture.info.pixel_count))
        .collect()
}

/// Single precision is finest near the origin, so that goes where most of the entities are.
pub fn region_frame(members: &[BakeInput]) -> Pose {
    let median = |axis: usize| {
        let mut along = Vec::from_iter(members.iter().map(|member| member.pose.position[axis]));
        along.sort_by(f64::total_cmp);
        along
            .get(along.len() / 2)
            .map_or(0.0, |middle| middle.round())
    };
    Pose::at(DVec3::from([0, 1, 2].map(median)))
}

/// Shades only the entities whose appearance, place or light has changed since they were last shaded.
pub fn bake(
    members: &mut [BakeInput],
    lighting: &LightInput,
    layers: &[Layer],
    frame: Pose,
) -> (Baked, FilterMap) {
    let shade = |member: &mut BakeInput, layer: Layer| {
        let context = member.context(lighting, layer)?;
        let slot = usize::from(layer != Layer::Solid);
        let known = member.lit[slot]
            .clone()
            .filter(|lit| lit.fingerprint == context.fingerprint);
        let lit = known.unwrap_or_else(|| Arc::new(Lit::of(&context)));
        member.lit[slot] = lit.costly.then(|| lit.clone());
        Some((lit, member.pose))
    };
    let shaded: Vec<_> = members
        .par_iter_mut()
        .with_max_len(4)
        .flat_map_iter(|member| layers.iter().filter_map(move |layer| shade(member, *layer)))
        .collect();
    merge(
        &Vec::from_iter(shaded.iter().map(|(lit, pose)| (&**lit, *pose))),
        frame,
    )
}
