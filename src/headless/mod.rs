//! A headless compositor that speaks the real protocols, loads the real files and draws on the CPU.
//!
//! What would abort, hang or misdraw in a real compositor is a fault here.

mod blending;
mod images;
pub mod input;
pub mod isolation;
mod lettering;
mod material;
mod raster;
mod room;
mod sky_light;
mod space;
mod strict;
mod strokes;
#[cfg(test)]
mod tests;
mod v051;
mod v052;

use std::{any::Any, sync::Arc, time::Duration};

use anyhow::Result;
use glam::Affine3A;
use tokio::task::JoinSet;

pub use self::{blending::Blending, raster::Lens, room::Room};

const FRAME_INTERVAL: Duration = Duration::from_micros(11_111);

#[derive(Clone, Copy)]
pub enum StardustVersion {
    V051,
    V052,
}

impl StardustVersion {
    pub fn blending(self) -> Blending {
        match self {
            Self::V051 => Blending::FirstLayers,
            Self::V052 => Blending::Weighted,
        }
    }
}

/// Serves until dropped.
pub struct LocalCompositor {
    pub room: Arc<Room>,
    _sockets: Box<dyn Any>,
    _tasks: JoinSet<()>,
}

impl LocalCompositor {
    /// Listens where a real server of that release would, under `XDG_RUNTIME_DIR`.
    pub async fn start(release: StardustVersion, instance: &str) -> Result<Self> {
        let room = Arc::new(Room::new());
        let mut tasks = JoinSet::new();
        let sockets: Box<dyn Any> = match release {
            StardustVersion::V051 => Box::new(v051::listen(&room, instance, &mut tasks).await?),
            StardustVersion::V052 => Box::new(v052::listen(&room, instance)?),
        };
        let ticking = room.clone();
        tasks.spawn(async move {
            let mut interval = tokio::time::interval(FRAME_INTERVAL);
            interval.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
            loop {
                interval.tick().await;
                ticking.tick();
            }
        });
        Ok(Self {
            room,
            _sockets: sockets,
            _tasks: tasks,
        })
    }
}

/// The parts that a call leaves out keep their old values.
fn updated(
    old: Affine3A,
    translation: Option<impl Into<glam::Vec3>>,
    rotation: Option<impl Into<glam::Quat>>,
    scale: Option<impl Into<glam::Vec3>>,
) -> Affine3A {
    let old = old.to_scale_rotation_translation();
    Affine3A::from_scale_rotation_translation(
        scale.map_or(old.0, Into::into),
        rotation.map_or(old.1, Into::into),
        translation.map_or(old.2, Into::into),
    )
}
