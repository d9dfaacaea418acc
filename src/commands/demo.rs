//! `planetfall --demo`: our own world, served by the built-in domain and joined like any other.

use std::path::Path;

use anyhow::Result;

use super::{block_on, print_line, show, snapshot};
use crate::{
    app::config::Config,
    base::clock,
    cli::Camera,
    entity::tables::Generation,
    headless::isolation::isolate,
    overte::{
        address::{Address, Place},
        atp::library::AssetLibrary,
    },
    server::{
        DomainContent, WRITABLE,
        driver::{Hosted, host},
    },
    stardust::{self, Bus},
    world::file::WorldFile,
};

const WORLD: &[u8] = include_bytes!("../../assets/demo/world.json");
const SKY: &[u8] = include_bytes!("../../assets/demo/sky.svg");
const LESSON: &[u8] = include_bytes!("../../assets/demo/lesson.js");
const PICTURE: &str = "planetfall-demo.png";

pub fn run(config: &Config) -> Result<()> {
    let shown = block_on(async {
        let Some(compositor) = stardust::connect(Bus::IfPresent).await? else {
            return Ok(false);
        };
        let (_domain, address) = start_domain().await?;
        show::run(compositor, &address, config, show::Remember::No)
            .await
            .map(|()| true)
    })?;
    if shown {
        return Ok(());
    }
    let _runtime_dir = isolate()?;
    block_on(async {
        let (_domain, address) = start_domain().await?;
        snapshot::run(
            &address,
            Path::new(PICTURE),
            &Camera::default(),
            None,
            config,
        )
        .await
    })?;
    print_line(format!(
        "No Stardust session is running, so the demo world was drawn to {PICTURE}"
    ))
}

async fn start_domain() -> Result<(Hosted, Address)> {
    let world = WorldFile::parse(WORLD.to_vec(), &"atp:/world.json".parse()?, clock::now())?;
    let library = AssetLibrary::new(
        [("/sky.svg", SKY), ("/lesson.js", LESSON)]
            .map(|(path, bytes)| (path.to_owned(), bytes.to_vec())),
    );
    let mut domain = host(
        Generation::newest(),
        0,
        DomainContent {
            entities: world.entities,
            paths: world.paths,
            permissions: WRITABLE,
            runs_scripts: false,
        },
        library.into(),
    )
    .await?;
    domain.changes.close();
    let place = Place::Domain {
        host: domain.address.ip().to_string(),
        port: domain.address.port(),
    };
    Ok((
        domain,
        Address {
            place,
            path: "/".into(),
        },
    ))
}
