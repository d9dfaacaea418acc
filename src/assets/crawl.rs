//! Fetching and reading assets with all the files that they name, for those who need the files themselves.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
};

use anyhow::{Error, Result, anyhow};
use glam::Vec3;
use url::Url;

use super::{
    fetch::{PART_OF_OVERTE, without_fragment},
    file::{File, ReadFile},
    formats::{self, MaterialEntry, NotInFile, script_urls::script_urls},
    sound::Sound,
};
use crate::{
    base::{lock, text},
    model::{Material, MaterialLayer, TextureRef, TextureSource},
};

/// Most of their time goes on waiting for downloads.
const THREADS: usize = 4;
/// For one asset. Scripts can name each other without end.
const MAX_FILES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AssetKind {
    Model,
    Animation,
    Image,
    Materials,
    Script,
    Sound,
    Font,
    /// Only fetched.
    Other,
}

#[derive(Default)]
pub struct CrawledAsset {
    /// By the URL that each was asked for with. Its own is among them.
    pub files: BTreeMap<Url, File>,
    /// The files that could not be had or read, each with the reason.
    pub faults: BTreeMap<Url, String>,
    pub triangles: usize,
    /// A model's, in metres.
    pub size: Vec3,
    pub images: BTreeMap<Url, [u32; 2]>,
    /// The textures that were not in the first place that they were looked for.
    pub moved_textures: BTreeSet<Url>,
    pub scripts: BTreeSet<Url>,
    /// The strings of those scripts that may be parts of URLs.
    pub url_parts: BTreeSet<String>,
}

pub type Crawl = BTreeMap<(Url, AssetKind), CrawledAsset>;

/// The size of each image that has been decoded, or why it has none.
type ImageSizes = Mutex<BTreeMap<Url, Result<[u32; 2], String>>>;

/// Blocks.
pub fn crawl(roots: BTreeSet<(Url, AssetKind)>, read: ReadFile<'_>) -> Crawl {
    let (waiting, done, sizes) = (
        Mutex::new(roots),
        Mutex::new(Crawl::new()),
        ImageSizes::default(),
    );
    let next = || lock(&waiting).pop_first();
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                while let Some((url, kind)) = next() {
                    let crawler = Crawler {
                        read,
                        sizes: &sizes,
                        asset: Mutex::default(),
                    };
                    crawler.visit(&url, kind);
                    let asset = std::mem::take(&mut *lock(&crawler.asset));
                    lock(&done).insert((url, kind), asset);
                }
            });
        }
    });
    std::mem::take(&mut *lock(&done))
}

struct Crawler<'a> {
    read: ReadFile<'a>,
    sizes: &'a ImageSizes,
    asset: Mutex<CrawledAsset>,
}

impl Crawler<'_> {
    fn file(&self, url: &Url) -> Result<File> {
        let url = without_fragment(url);
        if let Some(known) = lock(&self.asset).files.get(&url) {
            return Ok(known.clone());
        }
        anyhow::ensure!(
            lock(&self.asset).files.len() < MAX_FILES,
            "its asset names more than {MAX_FILES} files"
        );
        let file = (self.read)(&url)?;
        lock(&self.asset).files.insert(url, file.clone());
        Ok(file)
    }

    /// A decoder may do without a file that it asks for.
    fn needed_file(&self, url: &Url) -> Result<File> {
        self.file(url).inspect_err(|error| self.fault(url, error))
    }

    fn fault(&self, url: &Url, error: &Error) {
        let reason = format!("{error:#}");
        if !reason.contains(PART_OF_OVERTE) && !error.is::<NotInFile>() {
            lock(&self.asset)
                .faults
                .entry(without_fragment(url))
                .or_insert(reason);
        }
    }

    fn visit(&self, url: &Url, kind: AssetKind) {
        let read = &|url: &Url| self.needed_file(url);
        let outcome = match kind {
            AssetKind::Image => return self.texture(&TextureSource::Files(vec![url.clone()])),
            AssetKind::Model => self.file(url).and_then(|file| self.model(&file)),
            AssetKind::Animation => self
                .file(url)
                .and_then(|file| formats::decode_clip(&file, read).map(drop)),
            AssetKind::Materials => self.file(url).and_then(|file| self.materials(&file)),
            AssetKind::Script => self.script(url),
            AssetKind::Sound => self
                .file(url)
                .and_then(|file| Sound::decode(&file).map(drop)),
            AssetKind::Font => self
                .file(url)
                .and_then(|file| formats::decode_font(&file, read).map(drop)),
            AssetKind::Other => self.file(url).map(drop),
        };
        outcome.unwrap_or_else(|error| self.fault(url, &error));
    }

    fn model(&self, file: &File) -> Result<()> {
        let model = formats::decode_model(file, &|url| self.needed_file(url))?;
        for part in &model.parts {
            lock(&self.asset).triangles += part.mesh.indices.len() / 3;
            self.maps(part.material.maps());
            part.layers.iter().for_each(|layer| self.layer(layer));
        }
        let asset = &mut *lock(&self.asset);
        asset.size = model.max - model.min;
        // An OBJ's library is sought in two places.
        let name = |url: &Url| url.path().rsplit('/').next().map(String::from);
        let found = BTreeSet::from_iter(asset.files.keys().filter_map(name));
        asset.faults.retain(|url, _| {
            !url.path().ends_with(".mtl") || name(url).is_none_or(|name| !found.contains(&name))
        });
        Ok(())
    }

    fn materials(&self, file: &File) -> Result<()> {
        for entry in formats::parse_materials(&text::decode(&file.bytes)?, Some(&file.url))? {
            if let MaterialEntry::Layer(layer) = entry {
                self.layer(&layer);
            }
        }
        Ok(())
    }

    fn layer(&self, layer: &MaterialLayer) {
        self.maps(layer.over(Material::default()).maps());
    }

    fn maps<'a>(&self, maps: impl Iterator<Item = &'a TextureRef>) {
        maps.for_each(|map| self.texture(&map.source));
    }

    fn texture(&self, source: &TextureSource) {
        let (url, file) = match source {
            TextureSource::Entity(_) => return,
            TextureSource::Embedded(url, bytes) => (
                url,
                File {
                    url: url.clone(),
                    bytes: bytes.clone(),
                },
            ),
            TextureSource::Files(urls) => match self.first_image(urls) {
                Ok(found) => found,
                Err(error) => return urls.iter().take(1).for_each(|url| self.fault(url, &error)),
            },
        };
        // A texmeta file is read again, for the files that it names.
        let known = lock(self.sizes)
            .get(url)
            .filter(|_| !file.bytes.trim_ascii_start().starts_with(b"{"))
            .cloned();
        let size = known.unwrap_or_else(|| {
            let image = formats::decode_image(&file, &|url| self.file(url));
            image
                .map(|image| [image.width(), image.height()])
                .map_err(|error| format!("{error:#}"))
        });
        lock(self.sizes).insert(url.clone(), size.clone());
        match size {
            Ok(size) => _ = lock(&self.asset).images.insert(url.clone(), size),
            Err(reason) => self.fault(url, &anyhow!(reason)),
        }
    }

    fn first_image<'a>(&self, urls: &'a [Url]) -> Result<(&'a Url, File)> {
        let mut first_error = None;
        for url in urls {
            if let Some((model, name)) = formats::inside_fbx(url)
                && let Ok(model) = self.file(&model)
            {
                let bytes = formats::embedded_texture(&model, &name)?.into();
                return Ok((url, File { bytes, ..model }));
            }
            match self.file(url) {
                Ok(file) => {
                    lock(&self.asset)
                        .moved_textures
                        .extend(first_error.map(|_| without_fragment(url)));
                    return Ok((url, file));
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| anyhow!("it has no URL")))
    }

    /// A string may only look like a file's name, so a relative one that leads nowhere is no fault.
    fn script(&self, url: &Url) -> Result<()> {
        let mut waiting = vec![url.clone()];
        while let Some(url) = waiting.pop() {
            let file = self.needed_file(&url)?;
            if !lock(&self.asset).scripts.insert(without_fragment(&url)) {
                continue;
            }
            for named in script_urls(&text::decode(&file.bytes)?) {
                let target = url
                    .join(named.text)
                    .ok()
                    .filter(|_| named.is_whole || !named.is_absolute);
                // As when it runs, only a script on this computer may name its files.
                let target =
                    target.filter(|target| target.scheme() != "file" || url.scheme() == "file");
                let found = target.filter(|target| match named.is_absolute {
                    true => self.needed_file(target).is_ok(),
                    false => self.file(target).is_ok(),
                });
                match found.map(|target| (kind_by_name(&target), target)) {
                    Some((AssetKind::Script, target)) => waiting.push(target),
                    Some((kind, target)) => self.visit(&target, kind),
                    None if !named.is_whole => {
                        _ = lock(&self.asset).url_parts.insert(named.text.into())
                    }
                    None => {}
                }
            }
        }
        Ok(())
    }
}

/// Only what may name other files matters.
fn kind_by_name(url: &Url) -> AssetKind {
    let name = url.path().to_ascii_lowercase();
    match name.rsplit('.').next() {
        Some("js") => AssetKind::Script,
        Some("glb" | "gltf" | "vrm" | "fbx" | "obj" | "fst") => AssetKind::Model,
        _ => AssetKind::Other,
    }
}
