//! A world and its files as one zip file.

use std::{
    collections::BTreeSet,
    io::{Cursor, Write},
    sync::Arc,
};

use anyhow::{Result, ensure};
use url::Url;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::survey::{Survey, asset_of};
use crate::{
    assets::{bundle::Bundle, formats::script_urls::SCHEMES},
    base::{compression::MAX_FILE_BYTES, text::ends_with_any},
    entity::{Entity, prop},
    world::file::{
        self, Amendments,
        urls::{UrlUse, replace_urls, urls_of},
    },
};

/// As in a domain's backup.
const WORLD_NAME: &str = "models.json";
/// These are compressed already.
const STORED_ENDINGS: [&str; 7] = [".png", ".jpg", ".jpeg", ".webp", ".mp3", ".gz", ".ktx2"];

pub struct Packed {
    pub zip: Vec<u8>,
    pub files: usize,
    /// What the world needs and the zip file lacks, in words for the user.
    pub omissions: BTreeSet<String>,
}

/// A property's URL as a name in the bundle, after `prefix`.
pub fn bundled_url(bundle: &Bundle, prefix: &str, purpose: UrlUse, text: &str) -> Option<String> {
    let url = Url::parse(text).ok().filter(|_| purpose != UrlUse::Link)?;
    // After a material file's name comes the name of one of its materials.
    let tail = match purpose {
        UrlUse::Materials => &url[url::Position::AfterPath..],
        _ => &url[url::Position::AfterQuery..],
    };
    Some(format!("{prefix}{}{tail}", bundle.reference_to(&url)?))
}

pub fn pack(survey: &Survey) -> Result<Packed> {
    let home = survey
        .document
        .as_ref()
        .and_then(|document| document.url.join(".").ok());
    let bundle = Bundle::of(&survey.crawl, home);
    let mut entities = survey.entities.clone();
    for entity in &mut entities {
        replace_urls(entity, &mut |purpose, url| {
            bundled_url(&bundle, "./", purpose, url)
        });
    }
    let world = world_text(survey, entities)?;
    let size = world.len()
        + bundle
            .files
            .values()
            .map(|bytes| bytes.len())
            .sum::<usize>();
    ensure!(
        size as u64 <= MAX_FILE_BYTES,
        "its files come to {} MB, and a zip file of more than {} MB cannot be opened",
        size / 1_000_000,
        MAX_FILE_BYTES / 1_000_000
    );

    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let files = bundle
        .files
        .iter()
        .map(|(name, bytes)| (name.as_str(), &bytes[..]));
    for (name, bytes) in [(WORLD_NAME, &world[..])].into_iter().chain(files) {
        let method = match ends_with_any(name, &STORED_ENDINGS) {
            true => CompressionMethod::Stored,
            false => CompressionMethod::Deflated,
        };
        zip.start_file(
            name,
            SimpleFileOptions::default().compression_method(method),
        )?;
        zip.write_all(bytes)?;
    }
    Ok(Packed {
        zip: zip.finish()?.into_inner(),
        files: bundle.files.len(),
        omissions: omissions(survey),
    })
}

/// A file keeps all that a save would.
fn world_text(survey: &Survey, entities: Vec<Entity>) -> Result<Vec<u8>> {
    let Some(document) = &survey.document else {
        let mut text = Vec::new();
        file::write(&mut text, entities.iter(), &survey.paths)?;
        return Ok(text);
    };
    let mut paths = survey.paths.clone();
    paths.extend(document.world.paths.clone());
    let amendments = Amendments {
        entities: entities
            .into_iter()
            .map(|entity| (entity.id, Some(Arc::new(entity))))
            .collect(),
        paths: paths
            .into_iter()
            .map(|(name, viewpoint)| (name, Some(viewpoint)))
            .collect(),
    };
    Ok(document.amended(&amendments)?.into())
}

fn omissions(survey: &Survey) -> BTreeSet<String> {
    let mut omissions = BTreeSet::new();
    for ((script, _), asset) in &survey.crawl {
        for (url, reason) in &asset.faults {
            omissions.insert(match asset.files.contains_key(url) {
                true => format!("cannot read {url}, so what it names is missing: {reason}"),
                false => format!("cannot get {url}: {reason}"),
            });
        }
        let parts = asset.url_parts.iter();
        omissions.extend(
            parts.map(|part| format!("the script {script} puts a URL together from \"{part}\"")),
        );
    }
    for entity in &survey.entities {
        let name = entity.id.braced();
        for (prop, purpose, url) in urls_of(entity)
            .into_iter()
            .filter(|(_, purpose, url)| asset_of(*purpose, url).is_none())
        {
            omissions.extend(match purpose {
                UrlUse::Link => None,
                UrlUse::Page => Some(format!("the page {url} stays on the web")),
                _ => Some(format!("the {} of {name} is no URL: {url}", prop.name())),
            });
        }
        let texts = [prop::SCRIPT, prop::USER_DATA].map(|prop| (prop, entity.text(prop).trim()));
        for (prop, text) in texts
            .into_iter()
            .filter(|(_, text)| Url::parse(text).is_err() || text.starts_with("javascript:"))
        {
            if SCHEMES.iter().any(|start| text.contains(start)) {
                omissions.insert(format!(
                    "the {} of {name} holds a URL, which is left as it is",
                    prop.name()
                ));
            }
        }
    }
    omissions
}
