//! Plain Stardust clients to compare with. Each prints its frame costs as the report gives them.

use std::{cell::RefCell, path::Path};

use anyhow::{Context as _, Result};
use glam::{Affine3A, Vec3};
use planetfall::internal;
use planetfall::internal::{Bus, FrameCosts};
use serde::{Deserialize, Serialize};
use stardust_xr_asteroids::{
    ClientState, Context, CustomElement, Element, Migrate, Reify, Tasker, client, elements,
};
use stardust_xr_fusion::client::FrameInfo;

const WARM_UP_FRAMES: usize = 600;
const FRAMES: usize = 900;

thread_local! {
    static COSTS: RefCell<FrameCosts> = RefCell::default();
}

/// Ends the process after the last frame.
fn note_frame(number: usize) {
    COSTS.with_borrow_mut(|costs| {
        if number > WARM_UP_FRAMES {
            costs.note_frame();
        }
        if number == WARM_UP_FRAMES + FRAMES {
            println!("{}", costs.summary());
            std::process::exit(0);
        }
    });
}

/// Moves this many models on every frame, and does nothing else.
pub async fn transforms(file: &Path, count: usize) -> Result<()> {
    let compositor = internal::connect(Bus::IfPresent)
        .await?
        .context("no session")?;
    let mut models = Vec::new();
    for _ in 0..count {
        models.push(
            compositor
                .load(file, &[], internal::Parent::World)
                .await?
                .model,
        );
    }
    for number in 0.. {
        compositor.frame().await?;
        note_frame(number);
        for model in &models {
            _ = model.place(Affine3A::from_translation(Vec3::X * number as f32));
        }
    }
    Ok(())
}

#[derive(Default, Serialize, Deserialize)]
struct OneModelEach {
    frames: usize,
    file: String,
}

impl Migrate for OneModelEach {
    type Old = Self;
}

impl ClientState for OneModelEach {
    const APP_ID: &'static str = "org.stardustxr.PlanetfallBaseline";

    fn initial_state_update(&mut self) {
        self.file = std::env::args().next_back().unwrap();
    }

    fn on_frame(&mut self, _: &FrameInfo) {
        self.frames += 1;
        note_frame(self.frames);
    }
}

impl Reify for OneModelEach {
    fn reify(&self, _: &Context, _: impl Tasker<Self>) -> impl Element<Self> {
        let model = |_| elements::Model::direct(&self.file).unwrap().build();
        elements::Spatial::default()
            .build()
            .children((0..1000).map(model))
    }
}

/// One asteroids `Model` for each of 1,000 entities, with nothing changing.
pub async fn asteroids() -> Result<()> {
    _ = client::run::<OneModelEach>(&[]).await;
    Ok(())
}
