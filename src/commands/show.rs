//! `planetfall ADDRESS`: the world in the running Stardust session.

use std::rc::Rc;

use anyhow::Result;

use super::unless_interrupted;
use crate::{
    app::visit::{Depth, Visit},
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
        options,
        Depth::Picture(Box::new(Stage::new(compositor, TEXTURE_GRACE))),
        None,
    );
    let outcome = unless_interrupted(async {
        visit
            .go_live((remember == Remember::No).then(|| address.to_string()))
            .await?;
        visit.roam(address).await
    });
    let outcome = outcome.await.unwrap_or(Ok(()));
    visit.end(outcome).await
}
