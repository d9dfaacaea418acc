//! `planetfall export`: the world as one self-contained GLB.

use std::path::Path;

use anyhow::{Context, Result};

use super::to_the_end;
use crate::{
    app::{batch::BatchRun, config::Config, output, sink::NullSink},
    assets::texture::brightened,
    model::{
        glb::{self, Textures},
        update::PartLayout,
    },
    overte::address::Address,
};

pub async fn run(address: &Address, file: &Path, config: &Config) -> Result<()> {
    output::check_for(address, file)?;
    if file
        .extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
    {
        tracing::warn!(
            "export writes a GLB, whatever the file is called. For the world's JSON, use `planetfall inspect`"
        );
    }
    let mut visit = BatchRun::new(config, NullSink::default(), None);
    let outcome = to_the_end(async {
        let world = visit.run(address).await?;
        let mut baked = world.scene().bake_whole();
        baked.limit_colors(|texture, most| brightened(texture, most, &world.assets().cache))?;
        if baked.batches.is_empty() {
            tracing::warn!("there is nothing to draw in this world, so the file is an empty scene");
        }
        output::write(
            file,
            &glb::write(
                &baked,
                PartLayout::Merged,
                Textures::Embedded,
                baked.frame.position,
            )
            .context("cannot make the GLB")?,
        )
    });
    let outcome = outcome.await;
    visit.end(outcome).await
}
