//! `planetfall inspect`: the entities as a world file.

use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};

use super::to_the_end;
use crate::{
    app::{config::Config, inspection::Inspection, replica::Replica},
    overte::address::Address,
    world,
};

pub async fn run(address: &Address, config: &Config) -> Result<()> {
    let mut visit = Inspection::new(config);
    let outcome = to_the_end(async {
        match print(visit.run(address).await?) {
            // As in `planetfall inspect … | head`.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            printed => printed.context("cannot write to standard output"),
        }
    });
    let outcome = outcome.await;
    visit.end(outcome).await
}

fn print(replica: &Replica) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    world::file::write(
        &mut out,
        replica.world().domain_entities(),
        &replica.paths_from_here(),
    )?;
    writeln!(out)?;
    out.flush()
}
