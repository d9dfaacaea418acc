//! Has the compositor's sky light made and set, when the first glossy surface needs it.

use std::sync::{Arc, mpsc};

use anyhow::Result;

use super::{
    lighting::{Choice, ambient_url},
    workers::TaskRunner,
};
use crate::{
    assets::Assets,
    base::{file::CachedFile, load::LoadHandle},
    entity::prop,
    model::update::{SkyLightState, Update},
    scene::bake::light::{environment::Environment, sky_light::paint},
    world::World,
};

#[derive(Default)]
pub struct SkyLighting {
    /// As the compositor has it.
    state: SkyLightState,
    stage: Stage,
}

#[derive(Default)]
enum Stage {
    #[default]
    Unwanted,
    /// With the image that it waits for.
    Wanted(Option<LoadHandle>),
    Painting(mpsc::Receiver<Result<CachedFile>>),
    Sent,
    Failed,
}

impl SkyLighting {
    pub fn set_state(&mut self, state: SkyLightState) {
        self.state = state;
    }

    /// Surfaces are baked glossy before the light is set, since it is seldom refused.
    pub fn is_available(&self) -> bool {
        self.state != SkyLightState::Unavailable && !matches!(self.stage, Stage::Failed)
    }

    pub fn want(&mut self) {
        if matches!(self.stage, Stage::Unwanted) {
            self.stage = Stage::Wanted(None);
        }
    }

    pub fn is_awaited(&self) -> bool {
        !matches!(self.stage, Stage::Unwanted)
            && self.is_available()
            && self.state != SkyLightState::Ours
    }

    pub fn update(
        &mut self,
        world: &World,
        environment: &Arc<Environment>,
        assets: &Arc<Assets>,
        run: &TaskRunner,
    ) -> Option<Update> {
        let SkyLightState::Free(into_room) = self.state else {
            return None;
        };
        match &self.stage {
            Stage::Wanted(load) if load.as_ref().is_none_or(LoadHandle::is_done) => {
                let url = Choice::of(world, prop::AMBIENT_LIGHT_MODE)
                    .zone()
                    .and_then(ambient_url);
                let image = url
                    .and_then(|url| assets.url(url).ok())
                    .map(|url| assets.panorama(&url).finished());
                self.stage = match image.transpose() {
                    Err(load) => Stage::Wanted(Some(load)),
                    Ok(panorama) => {
                        let (sender, painted) = mpsc::channel();
                        let (environment, cache) = (environment.clone(), assets.cache.clone());
                        run(Box::new(move || {
                            let image =
                                paint(panorama.flatten().as_deref(), &environment, into_room);
                            // A compositor knows an image by its path, and takes no more memory for one that it has had.
                            let file = image.and_then(|image| cache.store(&image, "hdr", ""));
                            // The scene may be gone, and then nobody needs it.
                            let _ = sender.send(file);
                        }));
                        Stage::Painting(painted)
                    }
                };
            }
            Stage::Painting(painted) => match painted.try_recv().ok()? {
                Ok(file) => {
                    self.stage = Stage::Sent;
                    return Some(Update::SkyLight(file));
                }
                Err(error) => {
                    tracing::warn!(
                        "nothing is glossy, since no sky light could be made: {error:#}"
                    );
                    self.stage = Stage::Failed;
                }
            },
            _ => {}
        }
        None
    }
}
