//! Installing, and finding out what is wrong.

use serde_json::json;

use crate::support::*;

#[test]
fn an_installed_copy_runs_and_its_launcher_entry_names_it() {
    let home = Home::new();
    let listed = home
        .run(&["install", "--prefix", "/opt/my apps", "--root", "staged"])
        .succeeded()
        .stdout;
    assert_eq!(listed.lines().count(), 22);
    let read = |name: &str| {
        std::fs::read_to_string(home.path("staged/opt/my apps/share").join(name)).unwrap()
    };
    assert!(read("man/man1/planetfall.1").contains("tabletop"));
    let page = read("man/man1/planetfall-snapshot.1");
    assert!(page.contains("fov") && !page.contains("tabletop"), "{page}");
    let entry = read("applications/org.stardustxr.Planetfall.desktop");
    assert!(
        entry.contains("Exec=\"/opt/my apps/bin/planetfall\" --panel %u")
            && entry.contains("x-scheme-handler/hifi"),
        "{entry}"
    );
    let installed = Outcome::of(
        home.program(home.path("staged/opt/my apps/bin/planetfall"))
            .args(["completions", "bash"]),
    );
    assert_eq!(
        installed.succeeded().stdout,
        read("bash-completion/completions/planetfall")
    );
}

#[test]
fn the_doctor_passes_a_sound_setup_and_saves_the_first_packets() {
    let session = Session::start("0.51", false);
    let (_domain, address) = session.home.serve(
        &session.home.world(json!([card(json!({}))])),
        &["--protocol", "v147"],
    );
    let told = Outcome::of(&mut session.client(&[
        "doctor",
        &address,
        "--offline",
        "--save-packets",
        "packets.json",
    ]))
    .succeeded();
    assert!(
        told.stdout.contains("Stardust 0.51")
            && told.stdout.contains("a v147 domain, which sent 1 entities"),
        "{}",
        told.stdout
    );
    let saved = session.home.json("packets.json");
    assert_eq!(saved["protocol"], "v147");
    assert!(
        saved["packets"]
            .as_array()
            .unwrap()
            .iter()
            .any(|packet| packet["body_hex"].as_str().unwrap().len() > 100)
    );
}

#[test]
fn the_doctor_names_every_problem_and_what_to_do() {
    let home = Home::new();
    let silent = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let file = home.write("a-file", "");
    let command = format!(
        "ulimit -n 256 && exec {PLANETFALL} doctor {address} --timeout 0.3 --cache-dir {file}"
    );
    let told = Outcome::of(home.program("sh").args(["-c", &command]));
    told.failed(1, "5 of the checks");
    for advice in [
        "Start stardust-xr-server",
        "ulimit -Hn",
        "--cache-dir",
        "--directory",
        "--timeout",
    ] {
        assert!(told.stdout.contains(advice), "{advice}: {}", told.stdout);
    }
}

#[test]
fn the_doctor_tries_the_browser_only_when_pages_are_asked_for() {
    let home = Home::new();
    let cases = [
        ("/bin/true", false, "ok       browser: /bin/true; add --web"),
        (
            "/bin/true",
            true,
            "PROBLEM  browser: the browser /bin/true did not start",
        ),
        (
            "absent",
            false,
            "ok       browser: none, so Web entities stay cards",
        ),
        (
            "absent",
            true,
            "PROBLEM  browser: PLANETFALL_BROWSER names absent",
        ),
    ];
    let real = home.browser();
    let real = real
        .as_deref()
        .map(|real| (real, true, "ok       browser: Chrome/"));
    for (browser, has_web, finding) in cases.into_iter().chain(real) {
        let mut doctor = home.program(PLANETFALL);
        doctor
            .args(["doctor", "--offline"])
            .args(has_web.then_some("--web"))
            .env("PLANETFALL_BROWSER", browser);
        let told = Outcome::of(&mut doctor).stdout;
        assert!(told.contains(finding), "{told}");
    }
}

#[test]
fn the_doctor_tells_a_later_release_by_its_sockets() {
    let session = Session::start("0.52", false);
    let told = || Outcome::of(&mut session.client(&["doctor", "--offline"])).stdout;
    assert!(told().contains("Stardust 0.52 or later;"));
    let lock = session
        .home
        .write("stardust-hand/palm/left/stardust-7.lock", "");
    let held = std::fs::File::open(&lock).unwrap();
    held.lock().unwrap();
    let _socket = std::os::unix::net::UnixListener::bind(lock.trim_end_matches(".lock")).unwrap();
    assert!(told().contains("Stardust 0.53 or later;"));
}
