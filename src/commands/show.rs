//! `planetfall ADDRESS`: the world in the running Stardust session.

use std::rc::Rc;

use anyhow::Result;

use super::unless_interrupted;
use crate::{
    app::{
        config::Config,
        visit::{Depth, Visit},
    },
    base::clock::{MILLISECOND, Micros},
    overte::address::Address,
    stardust::{Compositor, presenter::Presenter},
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
    config: &Config,
    remember: Remember,
) -> Result<()> {
    let mut visit = Visit::new(
        config,
        Depth::Picture(Box::new(Presenter::new(compositor, TEXTURE_GRACE))),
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
