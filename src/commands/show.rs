//! `planetfall ADDRESS`: the world in the running Stardust session.

use std::rc::Rc;

use anyhow::Result;

use super::unless_interrupted;
use crate::{
    app::{
        stored::{LastAddress, Stored},
        visit::{Depth, Visit},
    },
    basics::clock::{MILLISECOND, Micros},
    cli::Options,
    overte::address::Address,
    stardust::{Compositor, stage::Stage},
};

const TEXTURE_GRACE: Micros = 400 * MILLISECOND;

#[derive(PartialEq)]
pub enum Remember {
    Yes,
    No,
}

pub async fn run(
    compositor: Rc<dyn Compositor>,
    address: &Address,
    options: &Options,
    remember: Remember,
) -> Result<()> {
    let mut visit = Visit::new(
        address,
        options,
        Depth::Live(Stage::new(compositor, TEXTURE_GRACE)),
        None,
    );
    let outcome = unless_interrupted(async {
        visit.load().await?;
        if remember == Remember::Yes {
            let last = LastAddress {
                address: address.to_string(),
            };
            let write = move || {
                last.write()
                    .inspect_err(|error| tracing::warn!("cannot remember this address: {error:#}"))
            };
            tokio::task::spawn_blocking(write);
        }
        visit.stay().await
    });
    let outcome = outcome.await.unwrap_or(Ok(()));
    visit.end(outcome).await
}
