//! The compositor's sky light. Each new one stalls a compositor and costs it memory for good, so it is set only once.

use std::rc::Rc;

use super::{LOAD_TIMEOUT, Presenter, task::Task};
use crate::{
    base::{clock::Micros, file::CachedFile},
    model::update::SkyLightState,
    stardust::{Compositor, SkyLightGuard},
};

#[derive(Default)]
pub enum SkyLight {
    #[default]
    Unset,
    Wanted(CachedFile),
    Asked(Task<Option<Held>>),
    Set {
        _held: Held,
    },
    Refused,
}

/// The compositor reads the file some time after it has answered.
type Held = (SkyLightGuard, CachedFile);

impl SkyLight {
    pub fn want(&mut self, file: CachedFile) {
        if matches!(self, Self::Unset) {
            *self = Self::Wanted(file);
        }
    }

    pub fn advance(&mut self, compositor: &Rc<dyn Compositor>, now: Micros) {
        *self = match self {
            Self::Wanted(file) => {
                let (compositor, file) = (compositor.clone(), file.clone());
                Self::Asked(Task::start(now, LOAD_TIMEOUT, async move {
                    let guard = compositor.set_sky_light(file.path()).await?;
                    Ok(guard.map(|guard| (guard, file)))
                }))
            }
            Self::Asked(task) => match task.outcome(now) {
                None => return,
                Some(Ok(Some(held))) => Self::Set { _held: held },
                Some(outcome) => {
                    let cause = outcome
                        .err()
                        .map_or("another client has set it".into(), |error| {
                            error.to_string()
                        });
                    tracing::info!("the sky light cannot be set, so nothing is glossy: {cause}");
                    Self::Refused
                }
            },
            _ => return,
        }
    }
}

impl Presenter {
    pub fn sky_light(&self) -> SkyLightState {
        match (&self.sky_light, self.tracking()) {
            (SkyLight::Unset, Some(tracking)) => {
                // The sky is fixed to the compositor's own frame, which no call gives. The play space starts in it.
                let feet = tracking.floor.unwrap_or_default().inverse() * tracking.feet;
                let (_, turn, _) = (feet * self.view.as_affine3a()).to_scale_rotation_translation();
                SkyLightState::Free(turn)
            }
            (SkyLight::Set { .. }, _) => SkyLightState::Ours,
            (SkyLight::Refused, _) => SkyLightState::Unavailable,
            _ => SkyLightState::Pending,
        }
    }
}
