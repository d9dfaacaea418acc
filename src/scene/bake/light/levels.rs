//! The colour and strength of each source of light, apart from where it shines.

use glam::Vec3;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum LightSource {
    Ambient,
    Key,
    Lamp(Uuid),
}

#[derive(Clone, Default)]
pub struct Levels {
    pub colors: FxHashMap<LightSource, Vec3>,
    /// The sources that have been edited, and so are likely to be again.
    pub edited: FxHashSet<LightSource>,
}

impl Levels {
    /// A source that is gone is dark.
    pub fn of(&self, source: LightSource) -> Vec3 {
        self.colors.get(&source).copied().unwrap_or_default()
    }
}
