//! The work done off the frame thread: entities to looks, looks to light, and all of it to one file.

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
    bake::{Baked, merge},
    detail::Pressure,
    glb::{self, Textures},
    item::Item,
    light::{Lighting, Lit, Site},
    look::Look,
    update::{Drawable, NodeKey, Parts},
};
use crate::{
    assets::{Assets, cache::Stored},
    basics::pose::Pose,
};

/// Raise this when the same entities would compile differently.
const RECIPE: u32 = 2;
const FADE_STEPS: usize = 4;

pub struct Workshop {
    pub assets: Arc<Assets>,
}

pub struct Job {
    pub node: NodeKey,
    pub parts: Parts,
    pub members: Vec<Member>,
    pub lighting: Lighting,
    pub pressure: Pressure,
    /// Shadows are new to it, and someone is watching.
    pub fade_in: bool,
    pub write_files: bool,
}

#[derive(Clone)]
pub struct Member {
    pub item: Arc<Item>,
    pub pose: Pose,
    /// Its last one.
    pub look: Option<Arc<Look>>,
    /// Nothing that the look was made from has changed or come since.
    pub look_holds: bool,
    /// Its last shading, if that was costly.
    pub lit: Option<Arc<Lit>>,
}

pub struct Compiled {
    pub node: NodeKey,
    /// Each with the look and the shading that it has now, and whether the look is new.
    pub members: Vec<(Member, bool)>,
    /// To be shown in turn, last first. Empty if there is nothing to draw.
    pub drawables: Result<Vec<Drawable>>,
    /// Its least and greatest corners in the world.
    pub bounds: [DVec3; 2],
    pub took: Duration,
}

impl Member {
    pub fn id(&self) -> Uuid {
        self.item.entity.id
    }

    fn site<'a>(&'a self, lighting: &'a Lighting) -> Option<Site<'a>> {
        Some(Site::new(
            self.id(),
            self.look.as_ref()?,
            self.pose,
            lighting,
        ))
    }
}

impl Workshop {
    pub fn compile(&self, mut job: Job) -> Compiled {
        let began = Instant::now();
        let members = std::mem::take(&mut job.members);
        let (mut members, renewed): (Vec<_>, Vec<_>) = members
            .into_par_iter()
            .map(|member| self.with_look(member, job.lighting.focus, job.pressure))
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
                f64::from(member.look.as_ref()?.radius()),
            ))
        });
        Compiled {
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

    fn with_look(&self, member: Member, visitor: DVec3, pressure: Pressure) -> (Member, bool) {
        // Nearest and largest first: the share of the view that it may fill.
        let priority = member.item.entity.dimensions().length()
            / (member.pose.position.distance(visitor) as f32).max(1.0);
        let detail = pressure.detail(priority);
        if member.look_holds
            && member
                .look
                .as_ref()
                .is_some_and(|look| look.detail == detail)
        {
            return (member, false);
        }
        let look = Look::of(
            &member.item,
            member.look.as_deref(),
            &self.assets,
            priority,
            detail,
        );
        (
            Member {
                look_holds: look.tickets.is_empty(),
                look: Some(Arc::new(look)),
                ..member
            },
            true,
        )
    }

    /// Finds the file from an earlier bake of the same content, or makes it.
    fn draw(&self, job: &Job, members: &mut [Member]) -> Result<Vec<Drawable>> {
        let Job {
            node,
            parts,
            ref lighting,
            fade_in,
            ..
        } = *job;
        let (pose, own_look) = match (node, &*members) {
            (NodeKey::Entity(_), [member]) => (member.pose, member.look.as_ref()),
            _ => (region_frame(members, lighting.focus), None),
        };
        let radius = own_look.map_or(f32::MAX, |look| look.radius());
        let (parts, scale) = match own_look.and_then(|look| look.skin()) {
            Some(rig) => (Parts::Bones(rig.bones.len()), rig.scale()),
            None => (parts, Vec3::ONE),
        };
        let mut hasher = blake3::Hasher::new();
        members
            .iter()
            .filter_map(|member| member.site(lighting))
            .for_each(|site| _ = hasher.update(site.fingerprint.as_bytes()));
        let key = format!(
            "node {RECIPE} {} {parts:?} {pose:?} {}",
            env!("CARGO_PKG_VERSION"),
            hasher.finalize()
        );
        let pieces = members
            .iter()
            .flat_map(|member| &member.look)
            .flat_map(|look| &look.pieces);
        let mut textures = Vec::from_iter(pieces.filter_map(|piece| piece.paint.texture.clone()));
        textures.sort_by(|a, b| a.file.name().cmp(b.file.name()));
        textures.dedup_by(|a, b| a.file == b.file);
        let cache = &self.assets.cache;
        let steps = if fade_in { FADE_STEPS } else { 1 };
        let drawables = |files: Vec<Stored>, triangles, part_count| {
            Vec::from_iter(files.into_iter().map(|file| {
                Drawable {
                    file,
                    textures: textures
                        .iter()
                        .map(|texture| (texture.file.clone(), texture.facts.pixel_count))
                        .collect(),
                    triangles,
                    parts: parts.paths(part_count),
                    pose,
                    scale,
                    radius,
                }
            }))
        };
        if let Some((names, triangles, parts)) = cache
            .recall(&key)
            .and_then(|record| serde_json::from_slice::<(Vec<String>, _, _)>(&record).ok())
            && let Some(files) = names
                .iter()
                .take(steps)
                .map(|name| cache.reopen(name))
                .collect()
        {
            return Ok(drawables(files, triangles, parts));
        }

        let mut baked = bake(members, lighting, pose);
        if matches!(parts, Parts::Bones(_)) {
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
            Parts::Merged => (baked.triangles(), 0),
            // Each bone and the rig hold an empty triangle.
            Parts::Bones(count) => (baked.triangles() + count + 1, count),
            Parts::Tinted => (baked.triangles(), baked.batches.len()),
            Parts::Sprites(count) => (baked.triangles() * count, count),
        };
        cache.remember(
            &key,
            "",
            &serde_json::to_vec(&(
                Vec::from_iter(files.iter().map(Stored::name)),
                triangles,
                parts,
            ))?,
        );
        Ok(drawables(files, triangles, parts))
    }
}

/// Single precision is finest near the origin, so that goes where the visitor is likeliest to be.
pub fn region_frame(members: &[Member], focus: DVec3) -> Pose {
    let nearest = members
        .iter()
        .map(|member| member.pose.position)
        .min_by(|a, b| a.distance(focus).total_cmp(&b.distance(focus)));
    Pose::at(nearest.unwrap_or_default().round())
}

/// Shades only the members whose look, place or light has changed since they were last shaded.
pub fn bake(members: &mut [Member], lighting: &Lighting, frame: Pose) -> Baked {
    let shade = |member: &mut Member| {
        let site = member.site(lighting)?;
        let lit = member
            .lit
            .clone()
            .filter(|lit| lit.fingerprint == site.fingerprint)
            .unwrap_or_else(|| Arc::new(site.shade()));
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
