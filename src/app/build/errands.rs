//! The builder's requests that wait for a disk or a network: adding a file, importing, and uploading.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use glam::Vec3;
use percent_encoding::percent_decode_str;
use url::Url;

use super::site::Site;
use crate::{
    app::{
        pack::bundled_url,
        source::{self, local_path},
        survey::{asset_of, crawl_assets},
    },
    assets::{
        bundle::Bundle,
        crawl::Crawl,
        fetch::{Trust, read_local_file},
    },
    base::{text::ends_with_any, typed_url::MODEL_ENDINGS},
    entity::{Change, Entity, Value, feed::Admission, prop},
    overte::atp::packets::MAX_UPLOAD_BYTES,
    world::{
        build::{
            operations::{import, rounded_value},
            templates::template,
        },
        edits::rules::allows,
        file::urls::{UrlUse, replace_urls_in_change},
    },
};

const IMAGE_ENDINGS: [&str; 9] = [
    ".png", ".jpg", ".jpeg", ".webp", ".svg", ".gif", ".tga", ".bmp", ".ktx2",
];
const ENTITY_ENDINGS: [&str; 2] = [".json", ".json.gz"];
/// A model whose longest side is outside these, in metres, was probably made in other units.
const USUAL_SIZES: [f32; 2] = [0.05, 50.0];
const MOST_FILES_LISTED: usize = 300;
const DEEPEST_LISTED: usize = 3;

pub enum Errand {
    ListFiles,
    Add(Url),
    /// With the name of its step.
    Upload(String, Change),
}

/// The notes say what fell short.
pub enum Finished {
    Files(Vec<String>),
    Entities {
        name: String,
        entities: Vec<Entity>,
        notes: Vec<String>,
    },
    Edit {
        name: String,
        change: Change,
        notes: Vec<String>,
    },
}

fn file_name(url: &Url) -> String {
    percent_decode_str(url.path().rsplit('/').next().unwrap_or_default())
        .decode_utf8_lossy()
        .into()
}

impl Errand {
    pub async fn run(self, site: Site) -> Result<Finished> {
        match self {
            Self::ListFiles => {
                let own = site.world_url.as_ref().and_then(local_path);
                let list = move || {
                    site.folder()
                        .map(|folder| list_files(&folder, own.as_deref()))
                        .unwrap_or_default()
                };
                Ok(Finished::Files(tokio::task::spawn_blocking(list).await?))
            }
            Self::Add(url) => add(&url, &site)
                .await
                .with_context(|| format!("Cannot add {}", file_name(&url))),
            Self::Upload(name, change) => {
                let first = site
                    .local_files(&change)
                    .first()
                    .and_then(|(_, url)| url.parse().ok());
                let mut changes = [change];
                let notes = upload(&mut changes, &first.context("it names no file")?, &site).await;
                let ([change], notes) = (changes, notes.with_context(|| format!("Cannot {name}"))?);
                Ok(Finished::Edit {
                    name,
                    change,
                    notes,
                })
            }
        }
    }
}

/// Models first, and then images and files of entities.
fn list_files(folder: &Path, own: Option<&Path>) -> Vec<String> {
    let mut files = Vec::new();
    let mut level = vec![PathBuf::from(folder)];
    for _ in 0..DEEPEST_LISTED {
        let entries = level
            .iter()
            .take(MOST_FILES_LISTED)
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        let shown = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        let (folders, others): (Vec<_>, Vec<_>) = shown
            .map(|entry| entry.path())
            .partition(|path| path.is_dir());
        let names = others
            .iter()
            .filter(|path| Some(path.as_path()) != own)
            .filter_map(|path| path.strip_prefix(folder).ok()?.to_str());
        let kinds = [&MODEL_ENDINGS[..], &IMAGE_ENDINGS, &ENTITY_ENDINGS];
        files.extend(names.filter_map(|name| {
            Some((
                kinds
                    .iter()
                    .position(|endings| ends_with_any(name, endings))?,
                name.to_owned(),
            ))
        }));
        level = folders;
    }
    files.sort();
    files
        .into_iter()
        .map(|(_, name)| name)
        .take(MOST_FILES_LISTED)
        .collect()
}

async fn add(url: &Url, site: &Site) -> Result<Finished> {
    ensure!(
        allows(site.admission, Admission::ADD | Admission::ADD_TEMPORARY),
        "this domain does not let you add entities"
    );
    let (name, entities, mut notes) = match ends_with_any(url.path(), &ENTITY_ENDINGS) {
        true => imported(url, site).await?,
        false => shown_file(url, site).await?,
    };
    let mut changes = Vec::from_iter(entities.into_iter().map(Change::Add));
    let uploaded = upload(&mut changes, url, site).await?;
    notes.retain(|note| !uploaded.contains(note));
    notes.extend(uploaded);
    let entities = changes
        .into_iter()
        .filter_map(|change| change.applied_to(None))
        .collect();
    Ok(Finished::Entities {
        name,
        entities,
        notes,
    })
}

async fn imported(url: &Url, site: &Site) -> Result<(String, Vec<Entity>, Vec<String>)> {
    let read = source::read_world(url, Trust::Disk, &site.config, &site.assets.cache).await;
    let world = read
        .map_err(|error| anyhow!("{}", error.root_cause()))?
        .0
        .world;
    ensure!(!world.entities.is_empty(), "it has no entities");
    let name = format!(
        "import {} entities from {}",
        world.entities.len(),
        file_name(url)
    );
    Ok((
        name,
        import(&world.entities, |size| site.spot(size)),
        world.warnings.into_iter().take(1).collect(),
    ))
}

/// A Model or an Image of the file's own proportions.
async fn shown_file(url: &Url, site: &Site) -> Result<(String, Vec<Entity>, Vec<String>)> {
    let (word, prop, purpose) = match ends_with_any(url.path(), &IMAGE_ENDINGS) {
        true => ("Image", prop::IMAGE_URL, UrlUse::Image),
        false => ("Model", prop::MODEL_URL, UrlUse::Model),
    };
    let crawl = crawl_from(url, vec![(purpose, url.to_string())], site).await?;
    let ((root, _), asset) = crawl.first_key_value().context("it is no file's URL")?;
    if let Some(reason) = asset.faults.get(root) {
        bail!("{reason}");
    }
    let mut notes = missing(&crawl);
    let size = match asset
        .images
        .values()
        .next()
        .filter(|_| purpose == UrlUse::Image)
    {
        Some([width, height]) => {
            (Vec3::new(*width as f32, *height as f32, 0.0) / *width.max(height) as f32).with_z(0.01)
        }
        None if (USUAL_SIZES[0]..=USUAL_SIZES[1]).contains(&asset.size.max_element()) => asset.size,
        None => {
            notes.push(format!(
                "It is {:.3} m long in its file, and is shown 2 m long",
                asset.size.max_element()
            ));
            asset.size * 2.0 / asset.size.max_element().max(f32::MIN_POSITIVE)
        }
    };
    let name = file_name(url);
    let entity = template(word).context("it is of no known type")?.with([
        (prop, Value::Text(url.as_str().into())),
        (
            prop::NAME,
            Value::Text(name.split('.').next().unwrap_or_default().into()),
        ),
        (
            prop::DIMENSIONS,
            rounded_value(&size.max(Vec3::splat(0.001)).as_dvec3().to_array()),
        ),
    ]);
    Ok((format!("add {name}"), vec![site.placed(entity)], notes))
}

/// What is read in a domain is sent to it. So of this computer's files, that is only what lies with the one that the user named.
async fn crawl_from(named: &Url, urls: Vec<(UrlUse, String)>, site: &Site) -> Result<Crawl> {
    let real = |url: &Url| local_path(url)?.canonicalize().ok();
    let folder = named.join(".").ok().and_then(|folder| real(&folder));
    let (assets, is_in_a_domain) = (site.assets.clone(), site.admission.is_some());
    let read = move |url: Url| {
        let (assets, folder) = (assets.clone(), folder.clone());
        async move {
            if url.scheme() != "file" || !is_in_a_domain {
                // The file may have been mended since it last failed.
                return assets.latest_file(&url).await;
            }
            let path = real(&url).context("there is no such file")?;
            let inside = folder
                .as_ref()
                .and_then(|folder| path.strip_prefix(folder).ok());
            let is_plain = |inside: &Path| {
                inside
                    .iter()
                    .all(|part| !part.as_encoded_bytes().starts_with(b"."))
            };
            ensure!(
                inside.is_some_and(is_plain),
                "it is hidden, or outside the folder of the file that you named"
            );
            read_local_file(&url)
        }
    };
    crawl_assets(urls.into_iter(), read).await
}

fn missing(crawl: &Crawl) -> Vec<String> {
    let faults = crawl.values().flat_map(|asset| &asset.faults);
    faults
        .map(|(url, reason)| format!("{} is missing: {reason}", file_name(url)))
        .take(2)
        .collect()
}

/// Puts the local files that the changes name on the domain's asset server, and has the changes name those.
async fn upload(changes: &mut [Change], named: &Url, site: &Site) -> Result<Vec<String>> {
    let files = Vec::from_iter(changes.iter().flat_map(|change| site.local_files(change)));
    if files.is_empty() {
        return Ok(Vec::new());
    }
    ensure!(
        allows(site.admission, Admission::UPLOAD),
        "this domain does not let you upload files. Put it on a web server, and give its URL"
    );
    let crawl = crawl_from(named, files.clone(), site).await?;
    for (root, kind) in files
        .iter()
        .filter_map(|(purpose, url)| asset_of(*purpose, url))
    {
        if let Some(reason) = crawl
            .get(&(root.clone(), kind))
            .and_then(|asset| asset.faults.get(&root))
        {
            bail!("cannot use {}: {reason}", file_name(&root));
        }
    }
    let bundle = Bundle::of(&crawl, named.join(".").ok());
    // The folder is named by the content, so no upload replaces another.
    let mut hasher = blake3::Hasher::new();
    for (name, bytes) in &bundle.files {
        ensure!(
            bytes.len() <= MAX_UPLOAD_BYTES,
            "{name} is larger than the limit of {} MB for an upload",
            MAX_UPLOAD_BYTES / 1_000_000
        );
        hasher.update(name.as_bytes()).update(bytes);
    }
    let folder = format!("/uploads/{}/", &hasher.finalize().to_hex()[..8]);
    for (name, bytes) in &bundle.files {
        let uploaded = site
            .assets
            .fetcher()
            .upload(&format!("{folder}{name}"), bytes.clone())
            .await;
        uploaded.map_err(|error| anyhow!("cannot upload {name}: {error:#}"))?;
    }
    for change in changes {
        replace_urls_in_change(change, &mut |purpose, url| {
            bundled_url(&bundle, &format!("atp:{folder}"), purpose, url)
        });
    }
    Ok(Vec::from_iter(
        [format!("Uploaded to atp:{folder}")]
            .into_iter()
            .chain(missing(&crawl)),
    ))
}
