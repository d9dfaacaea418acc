//! What a client spends, as the kernel counts it.

use std::{
    fs,
    ops::Sub,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::support::*;

const POLL: Duration = Duration::from_millis(250);
/// A client is quiet once it has written nothing, loaded nothing and not been busy for this long.
const QUIET: Duration = Duration::from_secs(3);
/// The share of a core that counts as busy. Frames at rest take far less.
const BUSY: f64 = 0.15;
const PATIENCE: Duration = Duration::from_secs(900);
/// Linux gives times in hundredths of a second, whatever its own tick.
const TICKS_PER_SECOND: f64 = 100.0;
/// Where the user time is in `/proc/PID/stat`, counted from the state. The system time follows it.
const OWN_TIME: usize = 11;
const CHILDREN_TIME: usize = 13;

#[derive(Clone, Copy)]
pub struct Cost {
    /// Seconds, of all threads.
    pub cpu: f64,
    pub megabytes_written: f64,
}

impl Sub for Cost {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            cpu: self.cpu - earlier.cpu,
            megabytes_written: self.megabytes_written - earlier.megabytes_written,
        }
    }
}

impl Cost {
    /// Since the client started.
    pub fn of(client: &Client) -> Self {
        let process = client.process_id();
        let io = fs::read_to_string(format!("/proc/{process}/io")).unwrap();
        let bytes = io
            .lines()
            .find_map(|line| line.strip_prefix("write_bytes: "));
        Self {
            cpu: cpu_seconds(process, OWN_TIME),
            megabytes_written: bytes.unwrap().parse::<f64>().unwrap() / 1e6,
        }
    }
}

fn cpu_seconds(process: u32, first_field: usize) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
    let ticks = fields
        .skip(first_field)
        .take(2)
        .map(|field| field.parse::<f64>().unwrap());
    ticks.sum::<f64>() / TICKS_PER_SECOND
}

pub fn own_cpu(work: impl FnOnce()) -> f64 {
    cpu_during(OWN_TIME, work)
}

/// Runs the command to its end.
pub fn command_cpu(command: &mut Command) -> f64 {
    cpu_during(CHILDREN_TIME, || drop(Outcome::of(command).succeeded()))
}

fn cpu_during(first_field: usize, work: impl FnOnce()) -> f64 {
    let before = cpu_seconds(std::process::id(), first_field);
    work();
    cpu_seconds(std::process::id(), first_field) - before
}

/// A live client, with its sky, that has loaded a world and gone quiet.
pub struct Visit {
    pub client: Client,
    pub arriving: Cost,
}

impl Visit {
    pub fn arrive(session: &mut Session, address: &str) -> Self {
        let client = Client::start(&session.home, session.program(PLANETFALL).arg(address));
        let began = Instant::now();
        while !session.ask("")["labels"].to_string().contains("Welcome") {
            assert!(began.elapsed() < PATIENCE, "the world does not load");
            sleep(POLL);
        }
        let arriving = wait_for_quiet(session, &client);
        Self { client, arriving }
    }

    /// Fails if part of the world was left out, which would have made it cheaper.
    pub fn leave(mut self) {
        let report = self.client.leave();
        assert_eq!(
            [&report["skipped"], &report["assets"]["failed"]],
            [&json!([]); 2]
        );
    }
}

/// Gives what the client had spent when the quiet began.
pub fn wait_for_quiet(session: &mut Session, client: &Client) -> Cost {
    let mut read = || {
        (
            session.ask("")["loads"].take(),
            Cost::of(client),
            Instant::now(),
        )
    };
    let began = Instant::now();
    let (mut last_loads, mut last_cost, mut last_time) = read();
    let (mut spent, mut quiet_since) = (last_cost, last_time);
    while last_time - quiet_since < QUIET {
        assert!(began.elapsed() < PATIENCE, "the client does not go quiet");
        sleep(POLL);
        let (loads, cost, time) = read();
        let step = cost - last_cost;
        if loads != last_loads
            || step.megabytes_written > 0.0
            || step.cpu > BUSY * (time - last_time).as_secs_f64()
        {
            (spent, quiet_since) = (cost, time);
        }
        (last_loads, last_cost, last_time) = (loads, cost, time);
    }
    spent
}
