//! `planetfall serve`: a world file as a domain.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail};
use url::Url;

use super::{print_line, unless_interrupted};
use crate::{
    app::{
        config::Config,
        followed_file::{FileEvent, FileLink, Saving},
        source,
    },
    assets::fetch::Trust,
    base::text::printable,
    entity::{Change, Entity, feed::Admission, tables::Generation},
    overte::{
        address::{Address, Place},
        atp::library::AssetLibrary,
    },
    server::{
        DomainAssets, DomainContent, WRITABLE,
        driver::{Hosted, host},
    },
    world::file::{
        urls::{replace_urls, replace_urls_in_change, urls_of},
        working_copy::WorldEdit,
    },
};

const RELAY_INTERVAL: Duration = Duration::from_millis(50);

/// What visitors' edits do.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    ReadOnly,
    Writable,
    Saved,
}

pub async fn run(
    world: &Address,
    port: u16,
    generation: &'static Generation,
    folder: Option<&Path>,
    access: Access,
    config: &Config,
) -> Result<()> {
    let Place::WorldFile(url) = &world.place else {
        bail!("serve needs a world file, and {world} is a domain")
    };
    let saving = if access == Access::Saved {
        Saving::On
    } else {
        Saving::Off
    };
    let (mut link, document) = match source::local_path(url) {
        None if saving == Saving::Off => (
            None,
            source::read_world(url, Trust::Disk, config, &config.open_cache()?)
                .await?
                .0,
        ),
        _ => FileLink::open(url, saving)
            .await
            .map(|(link, document)| (Some(link), document))?,
    };
    let mut file = document.world;
    for warning in &file.warnings {
        tracing::warn!("{}", printable(warning));
    }
    let mut assets = DomainAssets::from(AssetLibrary::new(file.assets));
    if let Some(folder) = folder {
        assets
            .add_folder(folder)
            .with_context(|| format!("cannot read the assets in {}", folder.display()))?;
    }
    let mut names = AssetNames::new(folder, &file.entities);
    for entity in &mut file.entities {
        replace_urls(entity, &mut |_, url| names.for_visitors(url));
    }
    let content = DomainContent {
        entities: file.entities,
        paths: file.paths,
        permissions: match (access, folder) {
            (Access::ReadOnly, _) => 0,
            (Access::Writable, _) => WRITABLE,
            (Access::Saved, None) => WRITABLE | Admission::ADJUST_LOCKS,
            (Access::Saved, Some(_)) => WRITABLE | Admission::ADJUST_LOCKS | Admission::UPLOAD,
        },
    };
    let mut domain = host(generation, port, content, assets).await?;
    let serve = async {
        print_line(domain.address)?;
        loop {
            relay(&mut domain, link.as_mut(), &mut names)?;
            tokio::time::sleep(RELAY_INTERVAL).await;
        }
    };
    let outcome = unless_interrupted(serve).await.unwrap_or(Ok(()));
    let relayed = relay(&mut domain, link.as_mut(), &mut names);
    match link {
        Some(link) => link.close().await.and(outcome).and(relayed),
        None => outcome,
    }
}

/// Takes visitors' changes to the file, and the file's to the domain.
fn relay(domain: &mut Hosted, link: Option<&mut FileLink>, names: &mut AssetNames) -> Result<()> {
    let Some(link) = link else {
        domain.changes.close();
        return Ok(());
    };
    while let Ok(mut change) = domain.changes.try_recv() {
        replace_urls_in_change(&mut change, &mut |_, url| names.for_the_file(url));
        link.send(WorldEdit::Entity(change));
    }
    for event in link.take_events() {
        match event {
            FileEvent::Warning(warning) => tracing::warn!("{}", printable(&warning)),
            FileEvent::Changed(mut changes, paths) => {
                let rename = |change: &mut Change| {
                    replace_urls_in_change(change, &mut |_, url| names.for_visitors(url))
                };
                changes.iter_mut().for_each(rename);
                domain
                    .amend
                    .send((changes, paths))
                    .ok()
                    .context("the domain has stopped")?;
            }
        }
    }
    Ok(())
}

/// A domain may not name local files, so those inside the assets folder get their `atp:` names.
struct AssetNames {
    folder: Option<Url>,
    /// The file has `atp:` names of its own, so new ones are saved as they are.
    file_uses_atp: bool,
    has_warned: bool,
}

impl AssetNames {
    fn new(folder: Option<&Path>, entities: &[Entity]) -> Self {
        // Parsing takes out any `..`.
        let url_of = |folder: &Path| {
            Url::from_directory_path(std::path::absolute(folder).ok()?)
                .ok()?
                .as_str()
                .parse()
                .ok()
        };
        Self {
            folder: folder.and_then(url_of),
            file_uses_atp: entities
                .iter()
                .flat_map(urls_of)
                .any(|(.., url)| url.starts_with("atp:")),
            has_warned: false,
        }
    }

    fn for_visitors(&mut self, url: &str) -> Option<String> {
        let inside = self
            .folder
            .as_ref()
            .and_then(|folder| url.strip_prefix(folder.as_str()));
        let is_local = url.starts_with("file:") && !url.starts_with("file:///~");
        if is_local && inside.is_none() && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(
                "the world names local files, which visitors will refuse; serve their folder with --assets"
            );
        }
        Some(format!("atp:/{}", inside?))
    }

    fn for_the_file(&self, url: &str) -> Option<String> {
        let folder = self.folder.as_ref().filter(|_| !self.file_uses_atp)?;
        let file = folder
            .join(&format!("./{}", url.strip_prefix("atp:/")?))
            .ok()?;
        file.as_str()
            .starts_with(folder.as_str())
            .then(|| file.into())
    }
}
