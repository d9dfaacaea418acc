//! `planetfall ADDRESS`: the world in the running Stardust session.

use std::rc::Rc;

use anyhow::Result;

use super::unless_interrupted;
use crate::{
    app::{
        config::Config,
        live::LiveSession,
        report::{Metrics, Report, write_report},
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
    let presenter = Presenter::new(compositor.clone(), TEXTURE_GRACE);
    let mut config = config.clone();
    config.building.follows_files = true;
    let config = &config;
    let demo = (remember == Remember::No).then(|| address.clone());
    let mut session = None;
    let outcome = unless_interrupted(async {
        let session = session.insert(LiveSession::start(config, presenter, demo).await?);
        session.run(address).await
    });
    let outcome = outcome.await.unwrap_or(Ok(()));
    match session {
        Some(session) => session.end(outcome).await,
        None => {
            compositor.leave().await;
            outcome.and(write_report(config, || {
                Metrics::new(0).complete(Report::default())
            }))
        }
    }
}
