//! Hosts that fail, proxies, and files that arrive in other forms.

use std::{
    io::{Cursor, Write},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use serde_json::{Value as Json, json};

use crate::support::*;

const WALL: &str = "mtllib wall.mtl\nusemtl a\nv -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\nf 1 2 3 4";
const GLOWING_GREEN: &str = "newmtl a\nKd 0 0 0\nKs 0 0 0\nKe 0 1 0";

fn wall(url: &str) -> Json {
    json!({"type": "Model", "modelURL": url, "position": [0, 1.6, -2], "dimensions": [1, 1, 0]})
}

#[test]
fn trying_again_on_the_panel_brings_a_model_and_a_script_that_had_failed() {
    let is_up = Arc::new(AtomicBool::new(false));
    let answers = is_up.clone();
    let web = WebServer::answering(move |Request { path, .. }| {
        match (answers.load(Ordering::Relaxed), &*path) {
            (false, _) => ("404 Not Found".into(), Vec::new()),
            (true, "/a.js") => (
                "200 OK".into(),
                "(function () { print('started'); })".into(),
            ),
            (true, "/wall.mtl") => ("200 OK".into(), GLOWING_GREEN.into()),
            (true, _) => ("200 OK".into(), WALL.into()),
        }
    });
    let mut session = Session::start("0.52", false);
    let scripted = with(
        wall(&format!("{}/wall.obj", web.url)),
        json!({"script": format!("{}/a.js", web.url)}),
    );
    let mut client = session.visit(&[&session.home.world(json!([scripted])), "--panel"]);
    client.wait_for_log("cannot be loaded");
    session.wait_for("triangles", json!(12));
    is_up.store(true, Ordering::Relaxed);
    session.press(&["World", "What failed to load (2)", "Try again"]);
    session.wait_for("triangles", json!(2));
    client.wait_for_print("started");
    let report = client.leave();
    assert_eq!(
        [&report["assets"]["failed"], &report["scripts"]["failed"]],
        [&json!([]); 2]
    );
}

#[test]
fn the_usual_proxy_variables_are_honoured_and_a_dead_proxy_is_named() {
    let home = Home::new();
    let world = || WebServer::answering(|_| ("200 OK".into(), br#"{"Entities": []}"#.to_vec()));
    let [host, proxy] = [world(), world()];
    let url = format!("{}/w.json", host.url);
    let inspect = |url: &str, variables: &[(&str, &str)]| {
        Outcome::of(
            home.command(&["inspect", url])
                .envs(variables.iter().copied()),
        )
    };
    for name in ["http_proxy", "ALL_PROXY"] {
        inspect(&url, &[(name, &proxy.url)]).succeeded();
        assert_eq!(
            (proxy.take_requests(), host.take_requests().len()),
            (vec![url.clone()], 0)
        );
    }
    inspect(
        &url,
        &[("http_proxy", &proxy.url), ("no_proxy", "127.0.0.1")],
    )
    .succeeded();
    assert_eq!(
        (proxy.take_requests().len(), host.take_requests().len()),
        (0, 1)
    );

    let dead = inspect(
        &format!("{url}?other"),
        &[("http_proxy", "http://ada:secret@127.0.0.1:0")],
    );
    dead.failed(1, "through the proxy 127.0.0.1:0");
    assert!(!dead.stderr.contains("secret"));
}

#[test]
fn a_public_world_reaches_no_private_address_through_a_proxy() {
    let home = Home::new();
    let proxy = WebServer::answering(|_| ("200 OK".into(), WALL.into()));
    let urls = ["http://127.0.0.1:0/a.obj", "http://localhost:0/a.obj"];
    home.write(
        "site/w.json",
        json!({"Entities": urls.map(wall)}).to_string(),
    );
    let arguments = [
        "export",
        "https://site.invalid/w.json",
        "-o",
        "w.glb",
        "--map",
        "https://site.invalid/=site",
    ];
    let outcome = Outcome::of(home.command(&arguments).env("ALL_PROXY", &proxy.url)).succeeded();
    assert_eq!(
        (
            outcome.stderr.matches("private network").count(),
            proxy.take_requests()
        ),
        (2, vec![])
    );
}

#[test]
fn a_zipped_worlds_relative_urls_lead_into_the_zip_and_else_beside_it() {
    let home = Home::new();
    let beside = with(
        wall("../beside.obj"),
        json!({"position": [0, 0, 9], "script": "js/s.js"}),
    );
    let world = json!({"Entities": [wall("./my art/wall.obj"), beside]}).to_string();
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in [
        ("a.json", "{}"),
        ("pack/w.json", &world),
        ("pack/js/s.js", "(function () {})"),
        ("pack/my art/wall.obj", WALL),
        ("pack/my art/wall.mtl", GLOWING_GREEN),
    ] {
        zip.start_file(name, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(content.as_bytes()).unwrap();
    }
    home.write("beside.obj", WALL);
    home.write("wall.mtl", GLOWING_GREEN);
    let snapshot = home.snapshot(
        &home.write("sent/w.zip", zip.finish().unwrap().into_inner()),
        &[],
    );
    assert_eq!(snapshot.failed_assets(), [""; 0]);
    assert_eq!(snapshot.report["scripts"]["running"], 1);
    assert!(
        close(snapshot.at(0.0, 0.0), GREEN, 30),
        "{:?}",
        snapshot.at(0.0, 0.0)
    );
}

#[test]
fn a_model_opened_by_itself_is_in_view_and_whole_in_the_flat_windows_angle() {
    let home = Home::new();
    home.write("wall.mtl", GLOWING_GREEN);
    for corners in [
        "v 90 0 0\nv 92 0 0\nv 92 9 0\nv 90 9 0",
        "v 0 0 0\nv 0.1 0 0\nv 0.1 0.1 0\nv 0 0.1 0",
        "v 0 0 300\nv 300 0 300\nv 300 0 0\nv 0 0 0",
        "v 5 0 1\nv 5 0 0\nv 5 2 0\nv 5 2 1",
        "v 1e6 0 0\nv 1.5e6 0 0\nv 1.5e6 4e5 0\nv 1e6 4e5 0",
    ] {
        let model = home.write(
            "m.obj",
            format!("mtllib wall.mtl\nusemtl a\n{corners}\nf 1 2 3 4"),
        );
        let picture = home
            .snapshot(&model, &["--size", "200x200", "--fov", "45"])
            .picture;
        let green = Vec::from_iter(
            picture
                .enumerate_pixels()
                .filter(|(.., pixel)| pixel[1] > 200),
        );
        assert!(green.len() > 1000, "{} pixels of {corners}", green.len());
        assert!(
            green
                .iter()
                .all(|(x, y, _)| (1..199).contains(x) && (1..199).contains(y))
        );
    }
}

#[test]
fn what_a_model_leaves_out_is_in_the_log_and_the_report() {
    let home = Home::new();
    home.write("wall.obj", WALL);
    home.write("wall.mtl", "newmtl a\nmap_Kd gone.png");
    home.write("paint.json", "{\n\"materials\": {},}");
    let model = home.write(
        "m.fst",
        "filename = wall.obj\nmaterialMap = {\"all\": \"paint.json\"}",
    );
    let snapshot = home.snapshot(&model, &[]);
    let words = "paint.json are left out: it is not valid JSON: trailing comma at line 2";
    assert_eq!(
        snapshot.stderr.matches(words).count(),
        1,
        "{}",
        snapshot.stderr
    );
    assert!(
        snapshot.report["skipped"][0]["reason"]
            .as_str()
            .unwrap()
            .contains(words)
    );

    let converted = home
        .run(&["convert", "wall.obj", "-o", "wall.glb"])
        .succeeded();
    assert!(
        converted.stderr.contains("gone.png: there is no such file"),
        "{}",
        converted.stderr
    );
    validate(&[home.path("wall.glb")]);
    std::fs::remove_file(home.path("wall.mtl")).unwrap();
    let plain = home
        .run(&["convert", "wall.obj", "-o", "wall.glb"])
        .succeeded();
    assert!(plain.stderr.contains("wall.mtl: there is no such file"));
}

#[test]
fn a_bad_reply_never_replaces_a_script_or_is_kept_as_fresh() {
    let home = Home::new();
    let files = [
        (
            "/a.js",
            "(function () { Script.include('b.js'); Script.require('./c.js').run(); })",
        ),
        ("/b.js", "function stop() { throw 'reached'; }"),
        ("/c.js", "exports.run = function () { stop(); };"),
    ];
    let damages: [fn(&str) -> &str; 4] = [
        |text| text,
        |text| &text[..text.len() - 5],
        |_| "",
        |_| "<meta http-equiv=refresh content='0;url=/login'>",
    ];
    let damage = Arc::new(Mutex::new((1, "max-age=900")));
    let current = damage.clone();
    let web = WebServer::answering(move |Request { path, .. }| {
        let (damage, freshness) = *current.lock().unwrap();
        let (_, text) = files.iter().find(|(name, _)| *name == path).unwrap();
        (
            format!("200 OK\r\nCache-Control: {freshness}"),
            damages[damage](text).into(),
        )
    });
    let world = home.world(json!([{"type": "Box", "script": format!("{}/a.js", web.url)}]));
    let runs = |more: &[&str]| {
        let snapshot = home.snapshot(&world, &[&["--size", "8x8", "--no-sky"], more].concat());
        snapshot.report["scripts"]["errors"]
            .to_string()
            .contains("reached")
    };
    assert!(!runs(&[]));
    for reply in [
        (0, "no-cache"),
        (1, "max-age=900"),
        (2, "max-age=900"),
        (3, "max-age=900"),
    ] {
        *damage.lock().unwrap() = reply;
        assert!(runs(&[]) && runs(&["--offline"]), "{reply:?}");
    }
}
