//! A live client whose log can be read while it runs.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
    process::Command,
};

use serde_json::Value as Json;

use super::{Home, Running, eventually};

pub struct Client {
    process: Running,
    log: PathBuf,
    report: PathBuf,
}

impl Client {
    /// The log and the report are written in `home`, so a home has one client at a time.
    pub fn start(home: &Home, command: &mut Command) -> Self {
        let log = home.path("client.log");
        let report = home.path("report.json");
        command
            .args(["--no-audio", "--report"])
            .arg(&report)
            // Scripts print at this level.
            .env("RUST_LOG", "planetfall=info")
            .stderr(File::create(&log).unwrap());
        Self {
            process: Running(command.spawn().unwrap()),
            log,
            report,
        }
    }

    #[allow(dead_code, reason = "the benchmarks use it")]
    pub fn process_id(&self) -> u32 {
        self.process.0.id()
    }

    /// For a client of `Session::build`.
    pub fn type_lines(&mut self, lines: &[&str]) {
        let terminal = self.process.0.stdin.as_mut().unwrap();
        terminal
            .write_all(format!("{}\n", lines.join("\n")).as_bytes())
            .unwrap();
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }

    pub fn warnings(&self) -> Vec<String> {
        self.log()
            .lines()
            .filter(|line| line.starts_with(" WARN") || line.starts_with("ERROR"))
            .map(String::from)
            .collect()
    }

    /// What scripts have printed after these first words, in order.
    pub fn printed(&self, start: &str) -> Vec<String> {
        self.log()
            .lines()
            .filter_map(|line| Some(line.split_once(&format!(": {start} "))?.1.into()))
            .collect()
    }

    #[track_caller]
    pub fn wait_for_print(&self, text: &str) {
        self.wait_for_log(&format!(": {text}\n"));
    }

    #[track_caller]
    pub fn wait_for_log(&self, words: &str) {
        eventually(&format!("the log has {words:?}"), || {
            self.log().contains(words).then_some(())
        });
    }

    /// Ends the visit, and gives its report.
    #[track_caller]
    pub fn leave(&mut self) -> Json {
        self.process.ask_to_end();
        assert_eq!(self.process.wait(), Some(0));
        serde_json::from_slice(&fs::read(&self.report).unwrap()).unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The client's log:\n{}", self.log());
        }
    }
}
