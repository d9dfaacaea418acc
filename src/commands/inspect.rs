//! `planetfall inspect`: the entities as a world file.

use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};

use super::to_the_end;
use crate::{
    app::{
        config::Config,
        terminal,
        visit::{Depth, Visit},
    },
    overte::address::{Address, format_viewpoint},
    world,
};

pub async fn run(address: &Address, config: &Config) -> Result<()> {
    let mut visit = Visit::new(config, Depth::Entities, None);
    let outcome = to_the_end(async {
        visit.load(address).await?;
        visit.stay().await?;
        terminal::show_progress(None, (0, 0));
        match print(&visit) {
            // As in `planetfall inspect … | head`.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            printed => printed.context("cannot write to standard output"),
        }
    });
    let outcome = outcome.await;
    visit.end(outcome).await
}

fn print(visit: &Visit<'_>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    world::file::write(
        &mut out,
        visit.world().domain_entities(),
        &format_viewpoint(visit.spawn()),
    )?;
    writeln!(out)?;
    out.flush()
}
