//! `planetfall serve`: a world file as a domain.

use std::{
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail};
use url::Url;

use super::{print_line, unless_interrupted};
use crate::{
    app::{config::Config, source},
    assets::fetch::Trust,
    base::text::printable,
    entity::{Value, tables::Generation},
    overte::{
        address::{Address, Place},
        atp::library::AssetLibrary,
    },
    server::{DomainContent, driver::host},
    world::file::{URL_PROPERTIES, WorldFile},
};

const WATCH_INTERVAL: Duration = Duration::from_millis(200);
/// Links may lead in a circle.
const MAX_FOLDER_DEPTH: usize = 32;

pub async fn run(
    world: &Address,
    port: u16,
    generation: &'static Generation,
    assets: Option<&Path>,
    is_writable: bool,
    config: &Config,
) -> Result<()> {
    let Place::WorldFile(url) = &world.place else {
        bail!("serve needs a world file, and {world} is a domain")
    };
    let cache = config.open_cache()?;
    let mut last_saved = saved_at(url);
    let (mut file, _) = source::read_world(url, Trust::Disk, config, &cache).await?;
    let mut files = std::mem::take(&mut file.assets);
    if let Some(folder) = assets {
        read_folder(folder, "", &mut files)
            .with_context(|| format!("cannot read the assets in {}", folder.display()))?;
    }
    let domain = host(
        generation,
        port,
        content(file, assets, is_writable),
        AssetLibrary::new(files),
    )
    .await?;

    let watch = async {
        print_line(domain.address)?;
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            let saved = saved_at(url);
            if saved.is_some() && std::mem::replace(&mut last_saved, saved) != saved {
                match source::read_world(url, Trust::Disk, config, &cache).await {
                    Ok((file, _)) => domain
                        .replace_content
                        .send(content(file, assets, is_writable))
                        .ok()
                        .context("the domain has stopped")?,
                    Err(error) => tracing::warn!(
                        "{}; the world stays as it was",
                        printable(&format!("{error:#}"))
                    ),
                }
            }
        }
    };
    unless_interrupted(watch).await.unwrap_or(Ok(()))
}

fn saved_at(url: &Url) -> Option<(SystemTime, u64)> {
    let metadata = fs::metadata(source::local_path(url)?).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

/// A domain may not name local files, so those inside the assets folder get their `atp:` names.
fn content(mut file: WorldFile, assets: Option<&Path>, is_writable: bool) -> DomainContent {
    for warning in &file.warnings {
        tracing::warn!("{}", printable(warning));
    }
    let folder = assets.and_then(|folder| {
        Url::from_directory_path(std::path::absolute(folder).ok()?)
            .ok()?
            .as_str()
            .parse::<Url>()
            .ok()
    });
    let mut names_local_files = false;
    for entity in &mut file.entities {
        for prop in URL_PROPERTIES {
            if let Some(folder) = folder
                .as_ref()
                .map(Url::as_str)
                .filter(|folder| entity.text(prop).contains(folder))
            {
                entity.set(
                    prop,
                    Value::Text(entity.text(prop).replace(folder, "atp:/").into()),
                );
            }
            names_local_files |= entity.text(prop).starts_with("file:")
                && !entity.text(prop).starts_with("file:///~");
        }
    }
    if names_local_files {
        tracing::warn!(
            "the world names local files, which visitors will refuse; serve their folder with --assets"
        );
    }
    DomainContent {
        entities: file.entities,
        paths: file.paths,
        is_writable,
    }
}

fn read_folder(folder: &Path, prefix: &str, files: &mut Vec<(String, Vec<u8>)>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let name = format!("{prefix}/{}", entry.file_name().to_string_lossy());
        if path.is_dir() && name.matches('/').count() < MAX_FOLDER_DEPTH {
            read_folder(&path, &name, files)?;
        } else if path.is_file() {
            files.push((
                name,
                fs::read(&path).with_context(|| path.display().to_string())?,
            ));
        }
    }
    Ok(())
}
