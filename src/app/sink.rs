//! Where a scene's updates go, and what paces the frames.

use std::{pin::Pin, time::Duration};

use anyhow::Result;
use tokio::time::{Instant, Sleep, sleep};

use super::config::Config;
use crate::{
    base::clock::{self, Micros, SECOND},
    model::update::{SkyLightState, Update},
    player::Player,
    stardust::{
        CallError,
        presenter::{Presenter, SwapResult, Usage},
    },
};

/// A compositor sends no frames while the headset sleeps, but the world must still keep up.
const FRAME_TIMEOUT: Duration = Duration::from_millis(100);
const FRAME_WITHOUT_COMPOSITOR: Duration = Duration::from_millis(1);
/// With no user to wait for it, a compositor that stays silent this long has hung.
const STALL_LIMIT: Micros = 30 * SECOND;

pub trait FrameSink {
    /// Whether the sink shows anything, and so needs files, people and messages.
    const DRAWS: bool;

    /// False if no frame came in time, so that calls would only pile up.
    async fn next_frame(&mut self) -> Result<bool>;

    /// Places the world as the player sees it.
    fn follow(&mut self, player: &Player);

    fn submit(&mut self, update: Update);

    /// Makes one frame's calls, and gives the swaps that are over.
    fn present(&mut self, now: Micros) -> Vec<SwapResult>;

    /// Whether every model that was replaced is gone, and every filter has its picture.
    fn is_tidy(&self) -> bool;

    fn usage(&self) -> Usage;

    fn sky_light(&self) -> SkyLightState;

    /// Takes the whole world away.
    fn clear(&mut self);

    async fn leave(self);
}

pub struct CompositorSink {
    presenter: Presenter,
    /// When the last frame came, if nobody is there to wait for the next.
    last_frame: Option<Micros>,
    /// Kept, since putting a timer off costs far less than setting a new one.
    timeout: Pin<Box<Sleep>>,
}

impl CompositorSink {
    /// A visit with `--after` is unattended, and gives up on a compositor that has hung.
    pub fn new(presenter: Presenter, config: &Config) -> Self {
        Self {
            presenter,
            last_frame: config.after.is_some().then(clock::now),
            timeout: Box::pin(sleep(FRAME_TIMEOUT)),
        }
    }

    pub fn presenter(&self) -> &Presenter {
        &self.presenter
    }
}

impl FrameSink for CompositorSink {
    const DRAWS: bool = true;

    async fn next_frame(&mut self) -> Result<bool> {
        self.timeout.as_mut().reset(Instant::now() + FRAME_TIMEOUT);
        let is_ready = tokio::select! {
            biased;
            frame = self.presenter.next_frame() => frame.map(|()| true)?,
            () = &mut self.timeout => false,
        };
        match &mut self.last_frame {
            Some(last_frame) if is_ready => *last_frame = clock::now(),
            Some(last_frame) if clock::now() > *last_frame + STALL_LIMIT => {
                return Err(CallError::Hung(STALL_LIMIT / SECOND).into());
            }
            _ => {}
        }
        Ok(is_ready)
    }

    fn follow(&mut self, player: &Player) {
        self.presenter.set_view(player.view(), player.focus());
    }

    fn submit(&mut self, update: Update) {
        self.presenter.submit(update);
    }

    fn present(&mut self, now: Micros) -> Vec<SwapResult> {
        self.presenter.advance(now)
    }

    fn is_tidy(&self) -> bool {
        self.presenter.is_tidy()
    }

    fn usage(&self) -> Usage {
        self.presenter.usage()
    }

    fn sky_light(&self) -> SkyLightState {
        self.presenter.sky_light()
    }

    fn clear(&mut self) {
        self.presenter.clear();
    }

    async fn leave(self) {
        self.presenter.leave().await;
    }
}

/// A sink that only says that each swap is over.
#[derive(Default)]
pub struct NullSink {
    swapped: Vec<SwapResult>,
}

impl FrameSink for NullSink {
    const DRAWS: bool = false;

    async fn next_frame(&mut self) -> Result<bool> {
        sleep(FRAME_WITHOUT_COMPOSITOR).await;
        Ok(true)
    }

    fn follow(&mut self, _: &Player) {}

    fn submit(&mut self, update: Update) {
        if let Update::Swap(swap) = update {
            self.swapped
                .extend(swap.into_iter().map(|(node, _)| (node, None)));
        }
    }

    fn present(&mut self, _: Micros) -> Vec<SwapResult> {
        std::mem::take(&mut self.swapped)
    }

    fn is_tidy(&self) -> bool {
        true
    }

    fn usage(&self) -> Usage {
        Usage::default()
    }

    fn sky_light(&self) -> SkyLightState {
        SkyLightState::Unavailable
    }

    fn clear(&mut self) {
        self.swapped.clear();
    }

    async fn leave(self) {}
}
