//! `planetfall serve`: a world file as a domain.

mod asset_names;
mod scripts;

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use self::{asset_names::AssetNames, scripts::ScriptRunner};
use super::{print_line, unless_interrupted};
use crate::{
    app::{
        config::Config,
        followed_file::{FileEvent, FileLink, Saving},
        source,
    },
    assets::fetch::Trust,
    base::text::printable,
    entity::{
        Change,
        feed::{Admission, Paths},
        tables::Generation,
    },
    overte::{
        address::{Address, Place},
        atp::library::AssetLibrary,
    },
    server::{
        DomainAssets, DomainContent, WRITABLE,
        driver::{Hosted, host},
    },
    world::file::working_copy::WorldEdit,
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
    let (link, document, trust) = match source::local_path(url) {
        None if saving == Saving::Off => {
            let (document, trust) =
                source::read_world(url, Trust::Disk, config, &config.open_cache()?).await?;
            (None, document, trust)
        }
        _ => {
            let (link, document) = FileLink::open(url, saving).await?;
            (Some(link), document, Trust::Disk)
        }
    };
    // A visitor who may edit can give any entity a server script or a sound.
    let trust = match access {
        Access::ReadOnly => trust,
        _ => Trust::Public,
    };
    let mut file = document.world;
    for warning in &file.warnings {
        tracing::warn!("{}", printable(warning));
    }
    let mut script_config = config.clone();
    // Read straight from the folder, a script is loaded again when it is saved.
    script_config.map.extend(
        folder
            .filter(|_| file.assets.is_empty())
            .map(|folder| ("atp:/".into(), folder.into())),
    );
    let mut assets = DomainAssets::from(AssetLibrary::new(file.assets));
    if let Some(folder) = folder {
        assets
            .add_folder(folder)
            .with_context(|| format!("cannot read the assets in {}", folder.display()))?;
    }
    let mut names = AssetNames::new(folder, &file.entities, access == Access::ReadOnly);
    for entity in &mut file.entities {
        names.rename_entity_for_visitors(entity);
    }
    let content = DomainContent {
        entities: file.entities,
        paths: file.paths,
        runs_scripts: !config.no_scripts,
        permissions: match (access, folder) {
            (Access::ReadOnly, _) => 0,
            (Access::Writable, _) => WRITABLE,
            (Access::Saved, None) => WRITABLE | Admission::ADJUST_LOCKS,
            (Access::Saved, Some(_)) => WRITABLE | Admission::ADJUST_LOCKS | Admission::UPLOAD,
        },
    };
    let Hosted {
        address,
        amend,
        changes,
        script_server,
    } = host(generation, port, content, assets).await?;
    let mut relay = FileRelay {
        link,
        names,
        amend,
        changes,
    };
    let mut scripts = ScriptRunner::new(script_server);
    let serve = async {
        print_line(address)?;
        tokio::select! {
            outcome = relay.run() => outcome,
            outcome = scripts.run(address, world, trust, &script_config) => outcome,
        }
    };
    let outcome = unless_interrupted(serve).await.unwrap_or(Ok(()));
    scripts.stop().await;
    let relayed = relay.turn();
    match relay.link {
        Some(link) => link.close().await.and(outcome).and(relayed),
        None => outcome,
    }
}

/// Takes visitors' changes to the file, and the file's to the domain.
struct FileRelay {
    link: Option<FileLink>,
    names: AssetNames,
    amend: UnboundedSender<(Vec<Change>, Paths)>,
    changes: UnboundedReceiver<Change>,
}

impl FileRelay {
    async fn run(&mut self) -> Result<()> {
        loop {
            self.turn()?;
            tokio::time::sleep(RELAY_INTERVAL).await;
        }
    }

    fn turn(&mut self) -> Result<()> {
        let Some(link) = &mut self.link else {
            self.changes.close();
            return Ok(());
        };
        while let Ok(mut change) = self.changes.try_recv() {
            self.names.rename_for_the_file(&mut change);
            link.send(WorldEdit::Entity(change));
        }
        for event in link.take_events() {
            match event {
                FileEvent::Warning(warning) => tracing::warn!("{}", printable(&warning)),
                FileEvent::Changed(mut changes, paths) => {
                    for change in &mut changes {
                        self.names.rename_for_visitors(change);
                    }
                    self.amend
                        .send((changes, paths))
                        .ok()
                        .context("the domain has stopped")?;
                }
            }
        }
        Ok(())
    }
}
