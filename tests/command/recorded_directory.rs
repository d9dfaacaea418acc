//! Places and logins, against the real directory server's recorded replies.

use serde_json::json;

use crate::support::*;

const ACCOUNT: &str = ".local/state/planetfall/account.json";

fn names(home: &Home, directory: &RecordedDirectory, search: &str) -> Vec<String> {
    let listed = home
        .run(&["places", search, &directory.option])
        .succeeded()
        .stdout;
    listed
        .lines()
        .map(|line| line.split('\t').nth(1).unwrap().into())
        .collect()
}

fn log_in(home: &Home, directory: &RecordedDirectory) -> Outcome {
    let password = std::fs::File::open(home.write("typed", "secret\n")).unwrap();
    Outcome::of(
        home.command(&["login", "Ada", &directory.option])
            .stdin(password),
    )
}

#[test]
fn every_page_is_read_and_searched_here_and_only_what_can_be_entered_is_listed() {
    let Some(directory) = RecordedDirectory::start(1) else {
        return;
    };
    let home = Home::new();
    for search in ["coffee (and", "harbour cafe", "HarbourCafe"] {
        assert_eq!(names(&home, &directory, search), ["Harbour-Cafe"]);
    }
    let all = names(&home, &directory, "");
    for (name, is_listed) in [
        ("Harbour", true),
        ("OldTown", true),
        ("Dotted%2EName", true),
        ("Asleep", false),
        ("Future", false),
    ] {
        assert_eq!(all.contains(&name.into()), is_listed, "{name}: {all:?}");
    }
    let told = home.run(&["places", "Future", &directory.option]).stderr;
    assert!(
        told.contains("protocol this Planetfall lacks are left out: 1"),
        "{told}"
    );
}

#[test]
fn a_name_with_a_dot_and_a_path_with_a_host_lead_to_their_places() {
    let home = Home::new();
    let (_domain, address) = home.serve(&home.world(json!([card(json!({}))])), &[]);
    let port = address.rsplit(':').next().unwrap().parse().unwrap();
    let Some(directory) = RecordedDirectory::start(port) else {
        return;
    };
    assert_eq!(home.inspect("Dotted%2EName", &[&directory.option]).len(), 1);
    let world = home
        .run(&["inspect", "Elsewhere", &directory.option])
        .succeeded()
        .stdout;
    assert!(world.contains("\"/4,0,4/0,0,0,1\""), "{world}");
}

#[test]
fn a_token_is_renewed_in_good_time_and_revoked_by_logging_out() {
    let Some(directory) = RecordedDirectory::start(1) else {
        return;
    };
    let home = Home::new();
    log_in(&home, &directory).succeeded();
    names(&home, &directory, "");
    assert_eq!(*directory.live_tokens.lock().unwrap(), ["token1"]);

    // As the first release stored it.
    let mut account = home.json(ACCOUNT);
    account
        .as_object_mut()
        .unwrap()
        .remove("renew_from")
        .unwrap();
    home.write(ACCOUNT, account.to_string());
    for _ in 0..2 {
        names(&home, &directory, "");
        assert_eq!(*directory.live_tokens.lock().unwrap(), ["token2"]);
    }
    assert_eq!(home.json(ACCOUNT)["access_token"], "token2");

    assert_eq!(home.run(&["logout"]).succeeded().stderr, "");
    assert!(directory.live_tokens.lock().unwrap().is_empty());
}

#[test]
fn a_dead_token_says_to_log_in_again() {
    let Some(directory) = RecordedDirectory::start(1) else {
        return;
    };
    let home = Home::new();
    log_in(&home, &directory).succeeded();
    let finding = || {
        let findings = home.run(&["doctor", &directory.option]).stdout;
        findings
            .lines()
            .find(|line| line.contains("directory:"))
            .unwrap()
            .to_owned()
    };
    assert!(finding().starts_with("ok") && finding().ends_with("logged in as Ada"));
    directory.live_tokens.lock().unwrap().clear();
    assert!(finding().starts_with("PROBLEM") && finding().contains("planetfall login"));
    home.run(&["inspect", "@Bo", &directory.option])
        .failed(1, "planetfall login");
}

#[test]
fn a_login_does_not_overwrite_an_account_that_it_cannot_read() {
    let Some(directory) = RecordedDirectory::start(1) else {
        return;
    };
    let home = Home::new();
    home.write(ACCOUNT, r#"{"version": 2}"#);
    log_in(&home, &directory).failed(1, "later Planetfall");
    assert_eq!(
        (home.json(ACCOUNT), directory.server.take_requests()),
        (json!({"version": 2}), vec![])
    );
}
