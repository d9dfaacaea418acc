//! The last place visited, so that `planetfall` by itself goes back there.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::output;
use crate::overte::address::Address;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    address: String,
}

fn path() -> Option<PathBuf> {
    Some(dirs::state_dir()?.join("planetfall/last-address.json"))
}

pub fn read() -> Option<Address> {
    let path = path()?;
    let parse = |bytes: Vec<u8>| Address::parse(&serde_json::from_slice::<Stored>(&bytes)?.address);
    parse(fs::read(&path).ok()?)
        .inspect_err(|error| tracing::warn!("cannot read {}: {error:#}", path.display()))
        .ok()
}

pub fn write(address: &Address) -> Result<()> {
    let path = path().context("there is no home folder")?;
    path.parent().map(fs::create_dir_all).transpose()?;
    output::write(
        &path,
        &serde_json::to_vec(&Stored {
            version: FORMAT_VERSION,
            address: address.to_string(),
        })?,
    )
}
