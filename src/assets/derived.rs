//! What is worked out from textures: once for all who ask, and kept in the cache for the next visit.

use std::{
    any::Any,
    num::NonZero,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use image::RgbaImage;
use lru::LruCache;
use serde::{Serialize, de::DeserializeOwned};

use super::{cache::Cache, texture};
use crate::{
    base::{fingerprint::Fingerprint, lock},
    model::texture::Texture,
};

/// Raise this when the same textures would give another result.
const RECIPE: u32 = 1;
const RESULTS_REMEMBERED: NonZero<usize> = NonZero::new(512).unwrap();

/// Locked while its result is made, so that others wait for that.
type Slot = Arc<Mutex<Option<Arc<dyn Any + Send + Sync>>>>;

/// Its methods block, so they are for the bake's workers.
pub struct Derived {
    cache: Arc<Cache>,
    slots: Mutex<LruCache<blake3::Hash, Slot>>,
}

impl Derived {
    pub fn new(cache: Arc<Cache>) -> Self {
        Self {
            cache,
            slots: Mutex::new(LruCache::new(RESULTS_REMEMBERED)),
        }
    }

    /// `recipe` stands for all that `make` depends on, besides the pixels of `input`.
    pub(super) fn value<T>(
        &self,
        recipe: impl Fingerprint,
        input: &Texture,
        make: impl FnOnce(RgbaImage) -> T,
    ) -> Result<Arc<T>>
    where
        T: Serialize + DeserializeOwned + Any + Send + Sync,
    {
        self.once(
            (recipe, input),
            |_| true,
            |key| {
                if let Some(known) = self
                    .cache
                    .get(key)
                    .and_then(|record| postcard::from_bytes(&record).ok())
                {
                    return Ok(known);
                }
                let value = make(pixels(input)?);
                self.cache.put(key, "", &postcard::to_stdvec(&value)?);
                Ok(value)
            },
        )
    }

    /// A texture with the sampler of the first input that there is. `make` gets the inputs' pixels, and the size of the
    /// largest.
    pub(super) fn texture<const N: usize>(
        &self,
        recipe: impl Fingerprint,
        inputs: [Option<&Texture>; N],
        make: impl FnOnce([Option<RgbaImage>; N], [u32; 2]) -> RgbaImage,
    ) -> Result<Arc<Texture>> {
        let given = || inputs.iter().flatten();
        let sampler = given()
            .next()
            .map(|first| first.sampler)
            .unwrap_or_default();
        let area = |[width, height]: &[u32; 2]| u64::from(*width) * u64::from(*height);
        let is_there = |known: &Texture| !known.file.is_lost();
        self.once((&recipe, &inputs[..]), is_there, |key| {
            if let Some(known) = texture::recorded(key, sampler, &self.cache) {
                return Ok(known);
            }
            let mut images = [const { None }; N];
            for (image, input) in images.iter_mut().zip(inputs) {
                *image = input.map(pixels).transpose()?;
            }
            let sizes = images
                .iter()
                .flatten()
                .map(|image| image.dimensions().into());
            let size = sizes.max_by_key(area).unwrap_or([1; 2]);
            let sources = Vec::from_iter(given().map(|input| input.info.source));
            let source = (&recipe, &sources[..]).fingerprint();
            let store = |bytes: &[u8], extension: &str| self.cache.store(bytes, extension, "");
            let mut made = texture::of_pixels(make(images, size), sampler, source, store)?;
            // The budget must know what it would take at full detail.
            made.info.size = given()
                .map(|input| input.info.size)
                .max_by_key(area)
                .unwrap_or(size);
            self.cache.put(
                key,
                "",
                &serde_json::to_vec(&(made.file.name(), &made.info))?,
            );
            Ok(made)
        })
    }

    /// `make` gets the key for a record in the cache.
    fn once<T: Any + Send + Sync>(
        &self,
        recipe: impl Fingerprint,
        is_usable: impl FnOnce(&T) -> bool,
        make: impl FnOnce(&str) -> Result<T>,
    ) -> Result<Arc<T>> {
        let key = (RECIPE, recipe).fingerprint();
        let slot = lock(&self.slots).get_or_insert(key, Slot::default).clone();
        let mut slot = lock(&slot);
        let known = slot.clone().and_then(|known| known.downcast().ok());
        if let Some(known) = known.filter(|known| is_usable(known)) {
            return Ok(known);
        }
        let made = Arc::new(make(&format!("derived {key}"))?);
        *slot = Some(made.clone());
        Ok(made)
    }
}

fn pixels(texture: &Texture) -> Result<RgbaImage> {
    Ok(image::open(texture.file.path())?.into_rgba8())
}
