//! Content archives: the zip files that a domain's backup page makes.

use std::{collections::BTreeMap, io::Cursor};

use anyhow::{Context, Result};
use serde_json::Value as Json;
use url::Url;
use zip::ZipArchive;

use crate::base::{
    compression::{MAX_FILE_BYTES, over_limit, read_at_most},
    text,
};

/// Where the archive's own files are among its `atp:` paths.
const FOLDER: &str = "/.archive/";
const MAPPINGS: &str = "mappings.json";
const SETTINGS: &str = "settings.json";

pub struct Archive {
    pub world: Vec<u8>,
    /// What the world's relative URLs count from, for the files that the archive holds.
    pub world_url: Url,
    pub settings: Json,
    pub assets: Vec<(String, Vec<u8>)>,
}

pub fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK")
}

pub fn read(bytes: &[u8]) -> Result<Archive> {
    let mut files = unpack(bytes).context("cannot unpack the zip file")?;
    let file_name = |path: &str| {
        path.rsplit('/')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase()
    };
    // People unpack an archive and zip the folder again, or zip a lone world file.
    let candidates = files.keys().filter(|path| {
        let name = file_name(path);
        name.trim_end_matches(".gz").ends_with(".json")
            && ![MAPPINGS, SETTINGS].contains(&&*name)
            && !name.starts_with("._")
    });
    // Material files are JSON too.
    let is_world = |path: &str| {
        let content = &files[path];
        content.starts_with(&[0x1f, 0x8b])
            || text::decode(content).is_ok_and(|text| text.contains("ntities\""))
    };
    let world_path = candidates
        .min_by_key(|path| {
            (
                !file_name(path).starts_with("models.json"),
                !is_world(path),
                path.matches('/').count(),
            )
        })
        .context("the zip file holds no models.json.gz or other world file")?
        .clone();
    let folder = &world_path[..world_path.rfind('/').map_or(0, |slash| slash + 1)];

    let json = |name: &str| -> Option<Json> {
        serde_json::from_str(&text::decode(files.get(&format!("{folder}{name}"))?).ok()?).ok()
    };
    let settings = json(SETTINGS).unwrap_or_default();
    let mappings = json(MAPPINGS).unwrap_or_default();
    let mut assets = Vec::new();
    let mut room = MAX_FILE_BYTES;
    for (path, hash) in mappings.as_object().into_iter().flatten() {
        if let Some(content) = files.get(&format!(
            "{folder}files/{}",
            hash.as_str().unwrap_or_default()
        )) {
            room = room
                .checked_sub(content.len() as u64)
                .with_context(|| over_limit(MAX_FILE_BYTES))?;
            assets.push((path.clone(), content.clone()));
        }
    }
    let world = files.remove(&world_path).unwrap_or_default();
    let mut world_url = Url::parse("atp:/")?;
    world_url.set_path(&format!("{FOLDER}{}", world_path.replace('%', "%25")));
    // A domain's backup has only `atp:` files, and settings that `serve` must not hand out.
    files.retain(|path, _| !mappings.is_object() && file_name(path) != SETTINGS);
    assets.extend(
        files
            .into_iter()
            .map(|(path, content)| (format!("{FOLDER}{path}"), content)),
    );
    Ok(Archive {
        world,
        world_url,
        settings,
        assets,
    })
}

fn unpack(bytes: &[u8]) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut zip = ZipArchive::new(Cursor::new(bytes))?;
    let mut files = BTreeMap::new();
    let mut room = MAX_FILE_BYTES;
    for index in 0..zip.len() {
        let entry = zip.by_index(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
        anyhow::ensure!(entry.size() <= room, over_limit(MAX_FILE_BYTES));
        let content = read_at_most(entry, room)?;
        room -= content.len() as u64;
        files.insert(name, content);
    }
    Ok(files)
}
