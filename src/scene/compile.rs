//! The work done off the frame thread: entities to looks, and looks to one file.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use anyhow::{Result, anyhow};
use glam::DVec3;
use rayon::prelude::*;

use super::{
    bake::{Baked, bake},
    glb::{self, Textures},
    item::Item,
    look::Look,
    update::{Drawable, NodeKey},
};
use crate::{assets::Assets, basics::pose::Pose};

pub struct Workshop {
    pub assets: Arc<Assets>,
    pub arrival: DVec3,
    pub write_files: bool,
}

pub struct Job {
    pub node: NodeKey,
    pub members: Vec<Member>,
    pub visitor: DVec3,
}

pub struct Member {
    pub item: Arc<Item>,
    pub pose: Pose,
    /// Its last look, and whether that still holds.
    pub look: Option<(Arc<Look>, bool)>,
}

pub struct Compiled {
    pub node: NodeKey,
    pub new_looks: Vec<(Arc<Item>, Arc<Look>)>,
    /// `None` if there is nothing to draw.
    pub drawable: Result<Option<Drawable>>,
}

impl Workshop {
    pub fn compile(&self, jobs: Vec<Job>) -> Vec<Compiled> {
        jobs.into_par_iter()
            .map(|job| self.compile_node(job))
            .collect()
    }

    fn compile_node(&self, job: Job) -> Compiled {
        let mut new_looks = Vec::new();
        let mut look_of = |member: &Member| match &member.look {
            Some((look, true)) => look.clone(),
            last => {
                // Nearest and largest first: the share of the view that it may fill.
                let distance = member.pose.position.distance(job.visitor) as f32;
                let priority = member.item.entity.dimensions().length() / distance.max(1.0);
                let look = Arc::new(Look::of(
                    &member.item,
                    last.as_ref().map(|(look, _)| &**look),
                    &self.assets,
                    priority,
                ));
                new_looks.push((member.item.clone(), look.clone()));
                look
            }
        };
        let looks = Vec::from_iter(
            job.members
                .iter()
                .map(|member| (look_of(member), member.pose)),
        );
        let looks = Vec::from_iter(looks.iter().map(|(look, pose)| (&**look, *pose)));
        let drawable = catch_unwind(AssertUnwindSafe(|| match (job.node, &looks[..]) {
            _ if !self.write_files => Ok(None),
            (NodeKey::Entity(_), [(_, pose)]) => self.write(&bake(&looks, *pose)),
            _ => self.write(&self.bake_region(looks)),
        }));
        let drawable = drawable
            .unwrap_or_else(|_| Err(anyhow!("Planetfall failed on it; please report this world")));
        Compiled {
            node: job.node,
            new_looks,
            drawable,
        }
    }

    pub fn bake_region(&self, mut looks: Vec<(&Look, Pose)>) -> Baked {
        // The compositor does not sort translucent triangles, so put them in the likeliest order.
        looks.sort_by(|a, b| {
            b.1.position
                .distance(self.arrival)
                .total_cmp(&a.1.position.distance(self.arrival))
        });
        // Single precision is finest near the origin, so put that where the visitor is likeliest to be.
        let origin = looks
            .last()
            .map_or(DVec3::ZERO, |(_, nearest)| nearest.position.round());
        bake(&looks, Pose::at(origin))
    }

    fn write(&self, baked: &Baked) -> Result<Option<Drawable>> {
        if baked.batches.is_empty() {
            return Ok(None);
        }
        let bytes = glb::write(baked, Textures::Beside, DVec3::ZERO)?;
        Ok(Some(Drawable {
            file: self.assets.cache.store(&bytes, "glb", "")?,
            textures: baked
                .batches
                .iter()
                .filter_map(|batch| Some(batch.texture.as_ref()?.file.clone()))
                .collect(),
            triangles: baked.triangles(),
            pose: baked.frame,
        }))
    }
}
