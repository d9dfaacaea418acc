//! What the log tells of fetches.

use serde_json::json;

use crate::support::*;

#[test]
fn the_log_follows_each_asset_and_the_default_level_has_only_warnings() {
    let mut was_asked = false;
    let web = WebServer::answering(move |request| {
        if request.path != "/a.obj" {
            ("404 Not Found".into(), Vec::new())
        } else if std::mem::replace(&mut was_asked, true) {
            let triangle = b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3";
            (
                "200 OK\r\nCache-Control: max-age=3600".into(),
                triangle.into(),
            )
        } else {
            ("503 Busy".into(), Vec::new())
        }
    });
    let home = Home::new();
    let model = |url: String| json!({"type": "Model", "modelURL": url});
    let found = format!("{}/a.obj", web.url);
    let absent = format!("{}/b.obj", web.url);
    let world = home.world(json!([model(found.clone()), model(absent.clone())]));
    let arguments = ["export", &world, "-o", "out.glb"];
    let assert_logged = |events: &[&str]| {
        let log = Outcome::of(
            home.command(&arguments)
                .env("RUST_LOG", "planetfall::assets=debug"),
        )
        .succeeded()
        .stderr;
        let span = format!("asset{{kind=model url={found}}}");
        for event in events {
            let is_logged = log
                .lines()
                .any(|line| line.contains(&span) && line.contains(event));
            assert!(is_logged, "{event} is not in {log}");
        }
    };
    assert_logged(&[
        "GET ",
        "status=503",
        "retrying",
        "status=200",
        "downloaded bytes=31 elapsed=",
        "ready",
    ]);
    assert_logged(&["cache hit"]);

    let quiet = home.run(&arguments).succeeded().stderr;
    let warning = format!(" WARN cannot load {absent}: the server answered 404 (not found)");
    assert!(quiet.lines().any(|line| line == warning), "{quiet}");
    assert!(
        quiet.lines().all(|line| line.starts_with(" WARN")),
        "{quiet}"
    );
}
