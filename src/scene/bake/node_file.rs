//! A baked file with what is known of it, and the record by which a later bake finds it in the cache.

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::filter::map::FilterMap;
use crate::{assets::cache::Cache, base::file::CachedFile};

#[derive(Clone)]
pub struct NodeFile {
    /// The fingerprint of all that it was made from.
    pub key: blake3::Hash,
    pub file: CachedFile,
    pub facts: Arc<FileFacts>,
}

#[derive(Serialize, Deserialize)]
pub struct FileFacts {
    pub triangles: usize,
    pub parts: usize,
    pub bytes: usize,
    pub map: Arc<FilterMap>,
}

fn record_key(key: &blake3::Hash) -> String {
    format!("node {key}")
}

impl NodeFile {
    pub fn find(key: blake3::Hash, cache: &Cache) -> Option<Self> {
        let (name, facts): (String, _) =
            postcard::from_bytes(&cache.get(&record_key(&key))?).ok()?;
        Some(Self {
            key,
            file: cache.reopen(&name)?,
            facts,
        })
    }

    /// A file is short-lived until this is called.
    pub fn keep(&self, cache: &Cache) -> Result<()> {
        cache.keep(&self.file)?;
        cache.put(
            &record_key(&self.key),
            "",
            &postcard::to_stdvec(&(self.file.name(), &self.facts))?,
        );
        Ok(())
    }
}
