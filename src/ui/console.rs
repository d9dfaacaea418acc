//! Chat in the terminal.

use std::{
    io::{self, IsTerminal, Write},
    sync::mpsc::{self, Receiver, SyncSender},
};

use crate::{base::text, stardust::panel::PanelRequest};

const MAX_WAITING: usize = 256;

/// Each direction has a thread, so that neither a silent user nor a full pipe holds up a frame.
pub struct Console(Option<(Receiver<String>, SyncSender<String>)>);

impl Console {
    pub fn open(is_wanted: bool) -> Self {
        // Reading from the background would have the terminal stop the whole program.
        let is_foreground =
            || rustix::termios::tcgetpgrp(io::stdin()) == Ok(rustix::process::getpgrp());
        if !(is_wanted
            || io::stdin().is_terminal() && io::stdout().is_terminal() && is_foreground())
        {
            return Self(None);
        }
        let (said, typed) = mpsc::sync_channel(MAX_WAITING);
        let (heard, unprinted) = mpsc::sync_channel::<String>(MAX_WAITING);
        std::thread::spawn(move || {
            text::lines(io::stdin().lock()).try_for_each(|line| said.send(line))
        });
        std::thread::spawn(move || {
            unprinted
                .into_iter()
                .try_for_each(|line| writeln!(io::stdout(), "{line}"))
        });
        Self(Some((typed, heard)))
    }

    pub fn requests(&self) -> impl Iterator<Item = PanelRequest> {
        let lines = self
            .0
            .iter()
            .flat_map(|(typed, _)| typed.try_iter())
            .filter(|line| !line.trim().is_empty());
        lines.take(1).map(PanelRequest::Say)
    }

    pub fn print(&self, line: &str) {
        if let Some((_, heard)) = &self.0 {
            // A line is lost rather than a frame held up.
            let _ = heard.try_send(line.into());
        }
    }
}
