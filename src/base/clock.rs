//! Time as Overte counts it: microseconds since 1970.

use std::{
    sync::LazyLock,
    time::{Duration, Instant, SystemTime},
};

use rustix::time::{ClockId, clock_gettime};

pub type Micros = u64;

pub const MILLISECOND: Micros = 1_000;
pub const SECOND: Micros = 1_000_000;

/// The wall clock at start-up plus monotonic time, so that timers survive a clock being set.
pub fn now() -> Micros {
    static START: LazyLock<(Instant, Micros)> = LazyLock::new(|| {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        (Instant::now(), since_1970.as_micros() as Micros)
    });
    START.1 + START.0.elapsed().as_micros() as Micros
}

/// How long this thread has had a processor.
pub fn thread_cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

pub fn seconds(time: Micros) -> f64 {
    time as f64 / SECOND as f64
}
