//! The JSON that `--report` writes.

use std::{collections::VecDeque, time::Duration};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::{config::Config, output};
use crate::{
    assets::AssetStats,
    base::clock::{self, Micros},
    entity::{
        feed::Skipped,
        people::{Stance, Visitor},
    },
    scripts::ScriptStats,
    stardust::presenter::Usage,
};

/// About twenty minutes of frames. Percentiles are of these latest ones.
const FRAMES_KEPT: usize = 100_000;

#[derive(Default, Serialize)]
pub struct Report {
    pub entities: usize,
    pub skipped: Vec<Skipped>,
    pub assets: AssetReport,
    pub scripts: ScriptStats,
    pub pages: PageReport,
    pub people: Vec<String>,
    /// `None` if nobody was in a world at the end.
    pub visitor: Option<VisitorReport>,
    pub compositor: Usage,
    pub frames: Json,
    pub seconds: Milestones,
    /// `None` for a world file.
    pub protocol: Option<&'static str>,
}

#[derive(Default, Serialize)]
pub struct PageReport {
    pub live: usize,
    /// How many frames the browser has sent.
    pub frames: u64,
    /// What pages have been refused or could not get.
    pub warnings: Vec<PageWarning>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct PageWarning {
    pub page: String,
    pub reason: String,
}

#[derive(Serialize)]
pub struct VisitorReport {
    /// Of the feet.
    position: [f64; 3],
    state: Stance,
}

impl From<Visitor> for VisitorReport {
    fn from(visitor: Visitor) -> Self {
        Self {
            position: visitor.feet.position.into(),
            state: visitor.stance,
        }
    }
}

/// Since the visit began.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Milestones {
    pub first_drawn: Option<f64>,
    /// Everything is on show in its lights, though not yet with shadows.
    pub first_light: Option<f64>,
    pub complete: Option<f64>,
    /// What the workers spent baking until the world was complete, and since.
    pub compiling: f64,
    pub recompiling: f64,
}

#[derive(Default, Serialize)]
pub struct AssetReport {
    ready: usize,
    failed: Vec<Json>,
    downloaded_bytes: u64,
}

impl From<AssetStats> for AssetReport {
    fn from(stats: AssetStats) -> Self {
        let failed = stats
            .failed
            .iter()
            .map(|(url, reason)| json!({"url": url, "reason": reason}));
        Self {
            ready: stats.ready,
            failed: failed.collect(),
            downloaded_bytes: stats.downloaded_bytes,
        }
    }
}

/// Fails before any long work if a report is wanted and plainly cannot be written.
pub fn check_report(config: &Config) -> Result<()> {
    config.report.as_deref().map_or(Ok(()), output::check)
}

pub fn write_report(config: &Config, report: impl FnOnce() -> Report) -> Result<()> {
    match &config.report {
        Some(path) => output::write(path, &serde_json::to_vec_pretty(&report())?),
        None => Ok(()),
    }
}

/// The times of a whole visit, with all its travels.
pub struct Metrics {
    began: Micros,
    milestones: Milestones,
    frame_costs: FrameCosts,
}

impl Metrics {
    pub fn new(now: Micros) -> Self {
        Self {
            began: now,
            milestones: Milestones::default(),
            frame_costs: FrameCosts::default(),
        }
    }

    fn elapsed(&self, now: Micros) -> f64 {
        clock::seconds(now.saturating_sub(self.began))
    }

    /// For frames after loading.
    pub fn note_frame(&mut self) {
        self.frame_costs.note_frame();
    }

    pub fn note_shown(&mut self, is_drawn: bool, is_lit: bool, now: Micros) {
        let elapsed = self.elapsed(now);
        if is_drawn {
            self.milestones.first_drawn.get_or_insert(elapsed);
        }
        if is_lit {
            self.milestones.first_light.get_or_insert(elapsed);
        }
    }

    pub fn note_complete(&mut self, bake_time: Duration, now: Micros) {
        self.milestones.complete = Some(self.elapsed(now));
        self.milestones.compiling = bake_time.as_secs_f64();
    }

    /// Adds the times to what a world says of itself.
    pub fn complete(&self, report: Report) -> Report {
        Report {
            frames: self.frame_costs.summary(),
            seconds: Milestones {
                recompiling: report.seconds.recompiling,
                ..self.milestones
            },
            ..report
        }
    }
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
        let mean = sorted.iter().sum::<f64>() / sorted.len().max(1) as f64;
        json!({"count": self.count, "cpu_ms_p50": percentile(50), "cpu_ms_p99": percentile(99), "cpu_ms_mean": mean})
    }
}
