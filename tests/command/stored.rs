//! Files that the first release stored. tests/stored-v1/README.md says how they were made.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::support::*;

const EYE: [&str; 3] = ["--eye", "0,1.6,0", "--no-sky"];
const DOMAINS: &str = ".local/state/planetfall/domains.json";

fn released(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/stored-v1")
        .join(path)
}

fn copy(folder: &str, home: &Home, destination: &str) {
    let folder = released(folder);
    for file in files_under(&folder) {
        let name = file.strip_prefix(&folder).unwrap().display();
        home.write(&format!("{destination}/{name}"), fs::read(&file).unwrap());
    }
}

/// Gives the last address. Its server is gone, so every run must be `--offline`.
fn restore(home: &Home) -> String {
    copy("cache", home, ".cache");
    copy("config", home, ".config");
    copy("state", home, ".local/state");
    let last = home.json(".local/state/planetfall/last-address.json");
    last["address"].as_str().unwrap().into()
}

#[test]
fn a_cached_world_opens_offline_and_its_script_finds_its_settings() {
    let home = Home::new();
    let address = restore(&home);
    let mut expected = home.json(DOMAINS);
    let visits = &mut expected["domains"][&address]["script_settings"]["visits"];
    *visits = (visits.as_u64().unwrap() + 1).into();

    let snapshot = home.snapshot(&address, &[&EYE[..], &["--offline"]].concat());
    assert_color(snapshot.at(0.0, 0.0), GREEN);
    assert_eq!(snapshot.stderr, "");
    assert_eq!(home.json(DOMAINS), expected);

    let cache = released("cache");
    for file in files_under(&cache) {
        let kept = home.path(".cache").join(file.strip_prefix(&cache).unwrap());
        assert!(
            fs::read(&kept).unwrap() == fs::read(&file).unwrap(),
            "{kept:?}"
        );
    }
}

#[test]
fn cached_atp_files_are_not_downloaded_again() {
    let home = Home::new();
    copy("cache", &home, ".cache");
    copy("world", &home, "world");
    let (_domain, address) = home.serve("world/world.json", &["--assets", "world"]);
    let snapshot = home.snapshot(&address, &EYE);
    assert_color(snapshot.at(0.0, 0.0), GREEN);
    assert_eq!(snapshot.report["assets"]["downloaded_bytes"], 0);
}

#[test]
fn a_session_goes_back_to_the_last_address_with_its_bookmark_and_account() {
    let mut session = Session::start("0.52", false);
    restore(&session.home);
    let account = session.home.json(".local/state/planetfall/account.json");
    let directory = account["directory"].as_str().unwrap();
    let arguments = ["--offline", "--panel", "--directory", directory];
    let _client = Running(session.client(&arguments).spawn().unwrap());
    session.wait_to_read("Drop bookmark");
    session.press(&["World"]);
    session.wait_to_read("Log out Ada");
}
