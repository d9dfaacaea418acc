//! The JSON that `--report` writes.

use std::{collections::VecDeque, time::Duration};

use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::{
    assets::AssetStats, base::clock, entity::feed::Skipped, scripts, stardust::presenter::Usage,
};

/// About twenty minutes of frames. Percentiles are of these latest ones.
const FRAMES_KEPT: usize = 100_000;

#[derive(Serialize)]
pub struct Report {
    pub entities: usize,
    pub skipped: Vec<Skipped>,
    pub assets: Json,
    pub scripts: scripts::ScriptStats,
    pub people: Vec<String>,
    pub compositor: Usage,
    pub frames: Json,
    pub seconds: Milestones,
    /// `None` for a world file.
    pub protocol: Option<&'static str>,
}

/// Since the visit began.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Milestones {
    pub first_drawn: Option<f64>,
    /// Everything is on show in its lights, though not yet with shadows.
    pub first_light: Option<f64>,
    pub complete: Option<f64>,
    /// What the workers spent compiling until it was complete, and since.
    pub compiling: f64,
    pub recompiling: f64,
}

pub fn assets(stats: &AssetStats) -> Json {
    let failed = Vec::from_iter(
        stats
            .failed
            .iter()
            .map(|(url, reason)| json!({"url": url, "reason": reason})),
    );
    json!({"ready": stats.ready, "failed": failed, "downloaded_bytes": stats.downloaded_bytes})
}

/// The frame thread's CPU time from one frame to the next.
#[derive(Default)]
pub struct FrameCosts {
    count: u64,
    milliseconds: VecDeque<f64>,
    last_reading: Option<Duration>,
}

impl FrameCosts {
    pub fn note_frame(&mut self) {
        let reading = clock::thread_cpu_time();
        if let Some(last) = self.last_reading.replace(reading) {
            self.count += 1;
            self.milliseconds
                .push_front(reading.saturating_sub(last).as_secs_f64() * 1e3);
            self.milliseconds.truncate(FRAMES_KEPT);
        }
    }

    pub fn summary(&self) -> Json {
        let mut sorted = Vec::from(self.milliseconds.clone());
        sorted.sort_by(f64::total_cmp);
        let percentile = |percent: usize| {
            sorted
                .get(sorted.len() * percent / 100)
                .copied()
                .unwrap_or_default()
        };
        json!({"count": self.count, "cpu_ms_p50": percentile(50), "cpu_ms_p99": percentile(99)})
    }
}
