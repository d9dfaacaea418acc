//! Standard error: the log, the progress bar and the last word.

use std::{
    io::{self, IsTerminal, Write},
    sync::LazyLock,
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tracing_subscriber::EnvFilter;

use crate::{
    base::{
        clock::{MILLISECOND, Micros},
        text::printable,
    },
    stardust,
};

static PROGRESS: LazyLock<ProgressBar> = LazyLock::new(|| {
    let style = ProgressStyle::with_template("{spinner} {bar:24} {wide_msg}")
        .expect("the template is valid");
    ProgressBar::with_draw_target(Some(1), ProgressDrawTarget::hidden()).with_style(style)
});

/// Writes above the progress bar.
struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // A terminal that has hung up takes nothing, and the logger would panic as it said so.
        let _ = PROGRESS.suspend(|| io::stderr().write_all(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

/// `level` is the log's, unless `RUST_LOG` gives one.
pub fn install(level: &str) {
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| EnvFilter::new(format!("planetfall={level}")));
    let format = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .without_time()
        .with_target(false);
    format
        .with_ansi(io::stderr().is_terminal())
        .with_writer(|| Log)
        .init();

    // Panics in workers are caught, and reported in plain words with the file or entity at fault.
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().name() == Some("main") && !stardust::is_library_panic(panic) {
            print_panic(panic);
        } else {
            tracing::debug!("{panic}");
        }
    }));
}

/// Paces what the user is told of a visit's progress.
#[derive(Default)]
pub struct StatusTimer {
    next: Micros,
}

impl StatusTimer {
    const INTERVAL: Micros = 250 * MILLISECOND;

    pub fn is_due(&mut self, now: Micros) -> bool {
        let is_due = now >= self.next;
        if is_due {
            self.next = now + Self::INTERVAL;
        }
        is_due
    }
}

/// Shows nothing unless standard error is a terminal.
pub fn show_progress(status: Option<&str>, (done, total): (usize, usize)) {
    let Some(status) = status else {
        PROGRESS.finish_and_clear();
        return PROGRESS.set_draw_target(ProgressDrawTarget::hidden());
    };
    if PROGRESS.is_hidden() {
        PROGRESS.reset();
        PROGRESS.set_draw_target(ProgressDrawTarget::stderr());
    }
    PROGRESS.set_length(total.max(1) as u64);
    PROGRESS.set_position(done as u64);
    PROGRESS.set_message(printable(status));
    PROGRESS.tick();
}

pub fn print_error(error: &anyhow::Error) {
    show_progress(None, (0, 0));
    // With standard error closed there is nobody to tell.
    let _ = writeln!(io::stderr(), "error: {}", printable(&format!("{error:#}")));
}
