//! Lets the world ask for models without knowing how they are fetched.

use std::sync::Arc;

use super::Assets;
use crate::{
    base::load::Lookup,
    model::{Model, ModelSource, skeleton::Clip},
};

/// The priority of an entity which is as wide as it is far: others cannot be placed until these have come.
const PRIORITY: f32 = 1.0;

impl ModelSource for Arc<Assets> {
    fn model_at(&self, url: &str) -> Lookup<Model> {
        self.url(url)
            .map_or_else(Lookup::Failed, |url| self.model(&url, PRIORITY))
    }

    fn clip_at(&self, url: &str) -> Lookup<Clip> {
        self.url(url)
            .map_or_else(Lookup::Failed, |url| self.clip(&url, PRIORITY))
    }
}
