//! A world's last complete bake: kept in the cache, and shown on the next visit until that has its own.

use std::sync::{Arc, mpsc};

use anyhow::Result;
use glam::{DQuat, Vec3};
use serde::{Deserialize, Serialize};

use super::{detail::DetailPlan, partition::PartitionHistory, workers::TaskRunner};
use crate::{
    assets::cache::Cache,
    base::{
        clock::{Micros, SECOND},
        file::CachedFile,
        pose::Pose,
    },
    model::update::{Drawable, NodeKey, Swap, Update},
    scene::bake::baker::Drawn,
};

/// How long the last bake may stand in for a world that is slow to come.
const LONGEST_PREVIEW: Micros = 15 * SECOND;
/// With nothing to show meanwhile, how long a world may take to come whole from the cache.
const LONGEST_BLANK: Micros = SECOND;

#[derive(Serialize, Deserialize)]
pub struct LastBake {
    pub plan: BakePlan,
    files: Vec<StoredFile>,
}

/// What a visit must start from to make the same files.
#[derive(Clone, Serialize, Deserialize)]
pub struct BakePlan {
    pub detail: DetailPlan,
    pub regions: PartitionHistory,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredFile {
    is_sky: bool,
    name: String,
    textures: Vec<(String, u64)>,
    picture: Option<String>,
    triangles: usize,
    position: [f64; 3],
    rotation: [f64; 4],
}

/// With its filter's picture.
type OpenedFile = (Drawable, Option<CachedFile>);

/// What is on show at one moment, ready to be kept. It takes the disk, so it is not for the frame thread.
pub struct Keeping {
    pub cache: Arc<Cache>,
    /// With their filters' pictures.
    pub files: Vec<(NodeKey, Drawn, Option<CachedFile>)>,
    /// The world's address and its plan, if these files are the whole of it.
    pub whole: Option<(String, BakePlan)>,
    /// They may mirror the sky light.
    pub is_glossy: bool,
}

/// The stages of a return to a world.
pub struct Preview {
    /// Nothing once the scene writes its own files.
    holds_until: Option<Micros>,
    opening: Option<mpsc::Receiver<Vec<OpenedFile>>>,
    shown: u32,
    unanswered: u32,
}

fn record_key(address: &str, is_glossy: bool) -> String {
    format!(
        "last {}bake {address}",
        if is_glossy { "glossy " } else { "" }
    )
}

impl LastBake {
    /// A glossy one would be wrong without the sky light.
    pub fn find(address: &str, may_be_glossy: bool, cache: &Cache) -> Option<Self> {
        let find =
            |is_glossy| postcard::from_bytes(&cache.get(&record_key(address, is_glossy))?).ok();
        may_be_glossy
            .then(|| find(true))
            .flatten()
            .or_else(|| find(false))
    }
}

impl StoredFile {
    /// Nothing if any of it has been evicted.
    fn open(&self, cache: &Cache) -> Option<OpenedFile> {
        let picture = match &self.picture {
            Some(name) => Some(cache.reopen(name)?),
            None => None,
        };
        let textures = self
            .textures
            .iter()
            .map(|(name, pixels)| Some((cache.reopen(name)?, *pixels)));
        let drawable = Drawable {
            file: cache.reopen(&self.name)?,
            textures: textures.collect::<Option<_>>()?,
            triangles: self.triangles,
            parts: Vec::new(),
            pose: Pose {
                position: self.position.into(),
                rotation: DQuat::from_array(self.rotation),
            },
            scale: Vec3::ONE,
            radius: f32::MAX,
            filter: picture.as_ref().map(|_| blake3::hash(self.name.as_bytes())),
            takes_pictures: false,
        };
        Some((drawable, picture))
    }
}

impl Keeping {
    pub fn run(self) {
        if let Err(error) = self.keep() {
            tracing::debug!("the next visit must bake again: {error:#}");
        }
    }

    fn keep(&self) -> Result<()> {
        let mut files = Vec::new();
        for (
            key,
            Drawn {
                drawable, source, ..
            },
            picture,
        ) in &self.files
        {
            source.keep(&self.cache)?;
            if matches!(key, NodeKey::Entity(_)) || self.whole.is_none() {
                continue;
            }
            for (texture, _) in drawable
                .textures
                .iter()
                .filter(|(texture, _)| !texture.is_shared())
            {
                self.cache.keep(texture)?;
            }
            let picture = picture
                .as_ref()
                .map(|picture| self.cache.keep(picture))
                .transpose()?;
            files.push(StoredFile {
                is_sky: *key == NodeKey::Sky,
                name: source.file.name().into(),
                textures: drawable
                    .textures
                    .iter()
                    .map(|(file, pixels)| (file.name().into(), *pixels))
                    .collect(),
                picture: picture.map(|picture| picture.name().into()),
                triangles: drawable.triangles,
                position: drawable.pose.position.into(),
                rotation: drawable.pose.rotation.to_array(),
            });
        }
        if let Some((address, plan)) = &self.whole {
            // An older glossy bake would be preferred to this one.
            if !self.is_glossy && self.cache.get(&record_key(address, true)).is_some() {
                self.cache.put(&record_key(address, true), "", &[]);
            }

            self.cache.put(
                &record_key(address, self.is_glossy),
                "",
                &postcard::to_stdvec(&LastBake {
                    plan: plan.clone(),
                    files,
                })?,
            );
        }
        Ok(())
    }
}

impl Preview {
    /// With nobody to show it to, the scene only waits until it can write its final files.
    pub fn unseen() -> Self {
        Self {
            holds_until: Some(Micros::MAX),
            opening: None,
            shown: 0,
            unanswered: 0,
        }
    }

    pub fn open(
        last: LastBake,
        with_sky: bool,
        cache: Arc<Cache>,
        run: &TaskRunner,
        now: Micros,
    ) -> Self {
        let (sender, opening) = mpsc::channel();
        run(Box::new(move || {
            let wanted = last.files.iter().filter(|file| with_sky || !file.is_sky);
            let files: Option<_> = wanted.map(|file| file.open(&cache)).collect();
            // The scene may be gone, and then nobody needs them.
            let _ = sender.send(files.unwrap_or_default());
        }));
        Self {
            holds_until: Some(now + LONGEST_PREVIEW),
            opening: Some(opening),
            ..Self::unseen()
        }
    }

    /// Shows the last bake once it has been opened.
    pub fn update(&mut self, now: Micros) -> Vec<Update> {
        let Some(files) = self
            .opening
            .as_ref()
            .and_then(|opening| opening.try_recv().ok())
        else {
            return Vec::new();
        };
        self.opening = None;
        if files.is_empty() {
            self.holds_until = self.holds_until.map(|_| now + LONGEST_BLANK);
        }
        (self.shown, self.unanswered) = (files.len() as u32, files.len() as u32);
        let mut updates = Vec::new();
        for (key, (drawable, picture)) in (0..).map(NodeKey::Preview).zip(files) {
            let filter = drawable.filter.map(|tag| Update::Filter(key, tag, picture));
            updates.push(Update::Swap(vec![(key, Some(drawable))]));
            updates.extend(filter);
        }
        updates
    }

    pub fn note_answer(&mut self) {
        self.unanswered = self.unanswered.saturating_sub(1);
    }

    pub fn is_shown(&self) -> bool {
        self.shown > 0
    }

    pub fn is_holding(&self) -> bool {
        self.holds_until.is_some()
    }

    /// True once, when the scene is to write its own files.
    pub fn release(&mut self, is_scene_ready: bool, now: Micros) -> bool {
        let is_due = self.unanswered == 0
            && self
                .holds_until
                .take_if(|until| is_scene_ready || now >= *until)
                .is_some();
        if is_due {
            self.opening = None;
        }
        is_due
    }

    /// The part of a swap that takes the last bake away.
    pub fn take_removal(&mut self) -> Swap {
        (0..std::mem::take(&mut self.shown))
            .map(|index| (NodeKey::Preview(index), None))
            .collect()
    }
}
