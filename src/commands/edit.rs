//! `planetfall edit`: a visit with the tools out, in a world file that is made if it is not there.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::show;
use crate::{
    app::{
        config::Config,
        followed_file::{FileLink, Saving},
        output,
        source::local_path,
    },
    base::compression::gzip,
    overte::address::{Address, Place},
    stardust,
    world::build::templates::new_world,
};

pub async fn run(address: &Address, config: &Config) -> Result<()> {
    let mut new_file = None;
    if let Place::WorldFile(url) = &address.place {
        new_file =
            local_path(url).filter(|path| path.metadata().map_or(true, |file| file.len() == 0));
        match &new_file {
            Some(path) => check_name(path)?,
            // With the panel open, a file that cannot be edited would not end the program.
            None => FileLink::open(url, Saving::On).await?.0.close().await?,
        }
    }
    let Some(compositor) = stardust::connect(stardust::Bus::IfPresent).await? else {
        bail!(stardust::no_session_message());
    };
    if let Some(path) = new_file {
        create(&path)?;
    }
    let mut config = config.clone();
    config.building.edited = Some(address.clone());
    show::run(compositor, address, &config, show::Remember::Yes).await
}

fn check_name(path: &Path) -> Result<()> {
    let name = path.to_string_lossy().to_ascii_lowercase();
    ensure!(
        name.trim_end_matches(".gz").ends_with(".json"),
        "there is no world {}, and a new one's name must end in .json or .json.gz",
        path.display()
    );
    output::check(path)
}

fn create(path: &Path) -> Result<()> {
    let mut bytes = format!("{:#}\n", new_world()).into_bytes();
    if path
        .extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("gz"))
    {
        bytes = gzip(&bytes)?;
    }
    output::write(path, &bytes).context("cannot make the world")
}
