//! A world as its builder left it, with every file that it needs, for `check` and `pack`.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use url::Url;

use super::{config::Config, inspection::Inspection, source, terminal};
use crate::{
    assets::{
        crawl::{AssetKind, Crawl, crawl},
        fetch::{Trust, without_fragment},
        file::File,
    },
    entity::{Entity, feed::Paths},
    overte::address::Address,
    world::file::{
        WorldDocument,
        urls::{UrlUse, urls_of},
    },
};

pub struct Survey {
    /// No script has run on them.
    pub entities: Vec<Entity>,
    pub paths: Paths,
    /// Nothing for a domain.
    pub document: Option<WorldDocument>,
    pub crawl: Crawl,
}

/// The asset that a property's URL names. Pages and links are not followed.
pub fn asset_of(purpose: UrlUse, text: &str) -> Option<(Url, AssetKind)> {
    let kind = match purpose {
        UrlUse::Model => AssetKind::Model,
        UrlUse::Animation => AssetKind::Animation,
        UrlUse::Image => AssetKind::Image,
        UrlUse::Materials => AssetKind::Materials,
        UrlUse::Script => AssetKind::Script,
        UrlUse::Sound => AssetKind::Sound,
        UrlUse::Font => AssetKind::Font,
        UrlUse::Page if text.starts_with("file:") || text.starts_with("atp:") => AssetKind::Other,
        UrlUse::Page | UrlUse::Link => return None,
    };
    let url = Url::parse(text)
        .ok()
        .filter(|url| url.scheme() != "javascript")?;
    Some((without_fragment(&url), kind))
}

/// `read` may wait, and is called on other threads.
pub async fn crawl_assets<F: Future<Output = Result<File>>>(
    urls: impl Iterator<Item = (UrlUse, String)>,
    read: impl Fn(Url) -> F + Send + Sync + 'static,
) -> Result<Crawl> {
    let roots = urls
        .filter_map(|(purpose, text)| asset_of(purpose, &text))
        .collect();
    let runtime = tokio::runtime::Handle::current();
    let work = move || crawl(roots, &|url| runtime.block_on(read(url.clone())));
    Ok(tokio::task::spawn_blocking(work).await?)
}

/// Keys and accounts are kept in such places, and a stranger's world could name them.
fn is_hidden_outside(folder: &Url, url: &Url) -> bool {
    let real = |url: &Url| source::local_path(url)?.canonicalize().ok();
    let Some((folder, file)) = real(folder).zip(real(url)) else {
        return false;
    };
    let shared = folder.iter().zip(&file).take_while(|(a, b)| a == b).count();
    !file.starts_with(&folder)
        && file
            .iter()
            .skip(shared)
            .any(|part| part.as_encoded_bytes().starts_with(b"."))
}

impl Survey {
    pub async fn of(address: &Address, visit: &mut Inspection, config: &Config) -> Result<Self> {
        let replica = visit.run(address).await?;
        let paths = replica.paths_from_here();
        let (entities, document) = match address.world_url() {
            Some(url) => {
                let cache = config.open_cache()?;
                let (document, _) = source::read_world(url, Trust::Disk, config, &cache).await?;
                (document.world.entities.clone(), Some(document))
            }
            None => {
                let mut entities = Vec::from_iter(replica.world().domain_entities().cloned());
                entities.sort_by_key(|entity| entity.id);
                (entities, None)
            }
        };
        let assets = visit.assets().context("the world was not reached")?;
        terminal::show_progress(Some("Reading the assets"), (0, 0));
        let urls = entities
            .iter()
            .flat_map(urls_of)
            .map(|(_, purpose, url)| (purpose, url));
        let home = document
            .as_ref()
            .and_then(|document| document.url.join(".").ok());
        let read = move |url: Url| {
            let assets = Arc::clone(&assets);
            let is_private = home
                .as_ref()
                .is_some_and(|home| is_hidden_outside(home, &url));
            async move {
                ensure!(
                    !is_private,
                    "it is in a hidden place outside the world's folder, and so is not passed on"
                );
                assets.file(&url, 0.0).await
            }
        };
        let crawl = crawl_assets(urls, read).await?;
        terminal::show_progress(None, (0, 0));
        Ok(Self {
            entities,
            paths,
            document,
            crawl,
        })
    }
}
