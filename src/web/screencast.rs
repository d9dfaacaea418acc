//! Takes a page's frames from the browser, no faster than they are wanted.
//!
//! The browser sends a frame when the page changes, unless a few are still unacknowledged. So one acknowledgement in
//! each interval sets its pace.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use anyhow::Result;
use image::ImageFormat;
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use super::{
    PageEvent, Services, devtools::DevToolsSession, frames::LONGEST_FRAME_SIDE, outbox::Outbox,
};

const USUAL_INTERVAL: Duration = Duration::from_millis(33);
const LONGEST_INTERVAL: Duration = Duration::from_secs(3600);
const START_AGAIN: Duration = Duration::from_millis(20);
const JPEG_QUALITY: u8 = 90;
/// A page has come to rest when the browser could have sent a frame for this long, and has not.
const QUIET: Duration = Duration::from_millis(250);

pub enum ScreencastInput {
    /// For each document, and each size.
    Start,
    Interval(Duration),
    /// The parameters of `Page.screencastFrame`.
    Frame(Value),
}

pub struct Screencast {
    page: DevToolsSession,
    services: Arc<Services>,
    outbox: Arc<Outbox>,
    format: ImageFormat,
    interval: Duration,
    /// In base64.
    newest: Arc<str>,
    is_newest_shown: bool,
    unacknowledged: VecDeque<Value>,
    changes_since_start: u32,
    shown_at: Option<Instant>,
    acknowledged_at: Instant,
}

impl Screencast {
    pub fn new(
        page: DevToolsSession,
        services: Arc<Services>,
        outbox: Arc<Outbox>,
        is_transparent: bool,
    ) -> Self {
        Self {
            page,
            services,
            outbox,
            // A JPEG is far quicker to make and to read.
            format: match is_transparent {
                true => ImageFormat::Png,
                false => ImageFormat::Jpeg,
            },
            interval: USUAL_INTERVAL,
            newest: "".into(),
            is_newest_shown: true,
            unacknowledged: VecDeque::new(),
            changes_since_start: 0,
            shown_at: None,
            acknowledged_at: Instant::now(),
        }
    }

    pub async fn run(mut self, mut inputs: mpsc::UnboundedReceiver<ScreencastInput>) -> Result<()> {
        loop {
            let next_showing = self
                .shown_at
                .map_or_else(Instant::now, |at| at + self.interval);
            let is_owed = !self.unacknowledged.is_empty();
            // The browser forgets a change that it could not send, so the last of several may be missing.
            let may_be_stale = !is_owed && self.changes_since_start > 1;
            tokio::select! {
                biased;
                () = until(next_showing), if !self.is_newest_shown => self.show().await?,
                () = until(self.acknowledged_at + self.interval), if is_owed => self.acknowledge(),
                input = inputs.recv() => match input {
                    Some(input) => self.take(input).await?,
                    None => return Ok(()),
                },
                () = until(self.acknowledged_at + QUIET), if may_be_stale => self.start().await?,
            }
        }
    }

    async fn take(&mut self, input: ScreencastInput) -> Result<()> {
        match input {
            ScreencastInput::Start => self.start().await?,
            ScreencastInput::Interval(interval) => self.interval = interval.min(LONGEST_INTERVAL),
            ScreencastInput::Frame(mut frame) => {
                self.unacknowledged.push_back(frame["sessionId"].take());
                let data = frame["data"].as_str().unwrap_or_default();
                let is_unchanged = data == &*self.newest;
                self.services.frames.count_delivery(is_unchanged);
                if !is_unchanged {
                    self.newest = data.into();
                    self.is_newest_shown = false;
                    self.changes_since_start = self.changes_since_start.saturating_add(1);
                }
            }
        }
        Ok(())
    }

    /// A screencast begins with a frame of the page as it is.
    async fn start(&mut self) -> Result<()> {
        self.unacknowledged.clear();
        self.changes_since_start = 0;
        self.page.send("Page.stopScreencast", json!({}));
        let settings = json!({
            "format": if self.format == ImageFormat::Png { "png" } else { "jpeg" },
            "quality": JPEG_QUALITY,
            "maxWidth": LONGEST_FRAME_SIDE,
            "maxHeight": LONGEST_FRAME_SIDE,
        });
        // The browser refuses while one document gives way to the next.
        let began = Instant::now();
        loop {
            match self
                .page
                .call("Page.startScreencast", settings.clone())
                .await
            {
                Err(_) if began.elapsed() < self.services.patience => sleep(START_AGAIN).await,
                outcome => return outcome.map(drop),
            }
        }
    }

    fn acknowledge(&mut self) {
        self.acknowledged_at = Instant::now();
        let frame = json!({ "sessionId": self.unacknowledged.pop_front() });
        self.page.send("Page.screencastFrameAck", frame);
    }

    async fn show(&mut self) -> Result<()> {
        self.shown_at = Some(Instant::now());
        self.is_newest_shown = true;
        let (services, data, format) = (self.services.clone(), self.newest.clone(), self.format);
        let frame = tokio::task::spawn_blocking(move || services.frames.write(&data, format));
        self.outbox.replace(PageEvent::Frame(frame.await??));
        Ok(())
    }
}

/// Unlike a timer, it is ready at once if the time has passed.
async fn until(time: Instant) {
    if time > Instant::now() {
        sleep_until(time).await;
    }
}
