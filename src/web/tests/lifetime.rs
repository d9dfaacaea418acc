//! A browser that does not start, hangs, dies, or would outlive us.

use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process};

use super::*;

const PAGE: &str = "data:text/html,a";
const NOTES_VARIABLE: &str = "PLANETFALL_TEST_NOTES";

impl Started {
    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.process).unwrap(), signal).unwrap();
    }

    /// Those that name its folder, as the browser's helpers and its cleaner all do.
    fn processes(&self) -> usize {
        let home = self.home.to_str().unwrap();
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let lines = processes.filter_map(|process| fs::read(process.path().join("cmdline")).ok());
        lines
            .filter(|line| String::from_utf8_lossy(line).contains(home))
            .count()
    }

    #[track_caller]
    fn expect_gone(&self) {
        eventually("the browser and its profile are gone", || {
            (self.processes() == 0 && !self.home.exists()).then_some(())
        });
    }
}

#[test]
fn a_hang_or_a_death_costs_only_its_pages() {
    let Some(mut setup) = Setup::new(Trust::Public) else {
        return;
    };
    setup.patience = Duration::from_secs(6);
    let mut web = setup.start();
    web.open(1, request(PAGE));
    web.open(2, request(PAGE));
    web.begin(1, "for (;;);");
    web.expect_failure(1, "the page has not answered for 6 s");
    assert_eq!(web.run(2, "1 + 1"), 2);

    let first = web.started();
    assert!(first.processes() > 2 && first.home.join("profile").is_dir());
    first.signal(Signal::KILL);
    web.expect_failure(2, "the browser has ended");
    web.open(3, request(PAGE));
    first.expect_gone();

    let second = web.started();
    second.signal(Signal::STOP);
    web.expect_failure(3, "the browser has stopped answering");
    web.open(4, request(PAGE));
    second.expect_gone();

    let third = web.started();
    drop(web.browser);
    third.expect_gone();
}

#[test]
fn not_even_a_hung_browser_outlives_a_sigkill() {
    let Some(setup) = Setup::new(Trust::Public) else {
        return;
    };
    if let Some(notes) = std::env::var_os(NOTES_VARIABLE) {
        let mut web = setup.start();
        web.open(1, request(PAGE));
        let frame = web.expect_picture(1, |_| true);
        let notes = Path::new(&notes);
        fs::copy(web.folder.path().join("started"), notes.join("started")).unwrap();
        fs::remove_dir_all(web.folder.path()).unwrap();
        std::os::unix::fs::symlink(frame.file.path(), notes.join("frame")).unwrap();
        return sleep(TEST_TIMEOUT);
    }
    let _turn = lock(&ONE_AT_A_TIME);
    let notes = setup.folder.path();
    let mut client = Command::new(std::env::current_exe().unwrap())
        .arg("not_even_a_hung_browser_outlives_a_sigkill")
        .env(NOTES_VARIABLE, notes)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let frame = eventually("a frame", || fs::read_link(notes.join("frame")).ok());
    let started = Started::read(notes);
    assert!(started.processes() > 2 && frame.exists());
    started.signal(Signal::STOP);
    client.kill().unwrap();
    client.wait().unwrap();
    started.expect_gone();
    let frames = frame.parent().unwrap();
    eventually("the frames are deleted", || {
        (!frames.exists()).then_some(())
    });
}

#[test]
fn a_browser_that_does_not_start_is_explained() {
    let Some(mut setup) = Setup::new(Trust::Public) else {
        return;
    };
    let program = setup.write_program("broken", "echo 'no such library' >&2; exit 1");
    setup.settings.program = Some(program);
    setup
        .start()
        .refuses(PAGE, "broken did not start: no such library");

    let mut setup = Setup::new(Trust::Public).unwrap();
    if geteuid().is_root() && std::env::var_os("PLANETFALL_BROWSER").is_none() {
        setup.settings.program = find_browser(None).ok();
        setup
            .start()
            .refuses(PAGE, "the browser's sandbox cannot run as root");
    }
}
