//! Which baked files are made, kept and shown again.

use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
};

use serde_json::{Value as Json, json};

use crate::support::*;

fn model(url: &str, position: [f32; 3]) -> Json {
    json!({"type": "Model", "modelURL": url, "position": position, "dimensions": [1, 1, 1]})
}

/// A world that is baked again and again, because its lamp never stops moving.
fn restless_world(home: &Home) -> String {
    home.write("ball.glb", ball(2000));
    let script = editing("{position: {x: 2 * Math.sin(n / 7), y: 1.6, z: -1}}");
    let balls = [-1.5, -0.5, 0.5, 1.5].map(|x| model("ball.glb", [x, 1.6, -3.0]));
    let light = [darkness(json!({})), lamplight(json!({"script": script}))];
    home.world(balls.into_iter().chain(light).collect())
}

/// Gives the client once it has a short-lived file.
fn visit_restless_world(session: &mut Session) -> Client {
    let client = session.visit(&[&restless_world(&session.home)]);
    session.wait_to_read("Welcome");
    eventually("there is a short-lived file", || {
        session.home.short_lived_files().pop()
    });
    client
}

#[test]
fn snapshots_from_two_eyes_10_m_apart_share_their_baked_files() {
    let home = Home::new();
    let haze = json!({"hazeMode": "enabled", "haze": {"hazeRange": 40, "hazeColor": RED}});
    let sun = sunlight(json!({"intensity": 0.5, "direction": [-1, 0, -1], "castShadows": true}));
    let world = home.world(json!([
        with(sun, haze),
        plain_wall(),
        lamplight(json!({"intensity": 5})),
        card(json!({"position": [4, 1.6, -1]})),
    ]));
    let [(near, first_files), (far, all_files)] = ["0,1.6,0", "0,1.6,10"].map(|eye| {
        let green = home
            .snapshot(&world, &["--eye", eye, "--no-sky"])
            .at(0.0, 0.0)[1];
        (green, BTreeSet::from_iter(home.baked_files()))
    });
    assert!(near > far + 30, "the haze is the same: {near} and {far}");
    assert!(!first_files.is_empty());
    assert_eq!(all_files, first_files);
}

#[test]
fn a_moving_lamp_does_not_evict_an_earlier_download() {
    const CACHE_BYTES: u64 = 4_000_000;
    let limit = format!("--cache-size={CACHE_BYTES}");
    let mut session = Session::start("0.52", false);
    session.home.write("web/ball.glb", ball(200));
    let web = WebServer::of(session.home.path("web"));
    let entities = [model(&format!("{}/ball.glb", web.url), [0.0, 1.6, -3.0])];
    let earlier = session
        .home
        .write("earlier.json", json!({"Entities": entities}).to_string());
    session.home.snapshot(&earlier, &[&limit, "--no-sky"]);
    assert_eq!(web.take_requests(), ["/ball.glb"]);

    let mut client = session.visit(&[&restless_world(&session.home), &limit]);
    session.wait_to_read("Welcome");
    let mut sizes = HashMap::new();
    eventually("more has been written than the cache holds", || {
        for file in session.home.compositor_files() {
            if let Ok(metadata) = file.metadata() {
                sizes.insert(file, metadata.len());
            }
        }
        (sizes.values().sum::<u64>() > CACHE_BYTES * 3 / 2).then_some(())
    });
    client.leave();
    let again = session
        .home
        .snapshot(&earlier, &[&limit, "--no-sky", "--offline"]);
    assert_eq!(again.failed_assets(), [""; 0]);
}

#[test]
fn short_lived_files_are_gone_after_leaving() {
    let mut session = Session::start("0.52", false);
    visit_restless_world(&mut session).leave();
    assert_eq!(session.home.short_lived_files(), [] as [PathBuf; 0]);
}

#[test]
fn short_lived_files_of_a_killed_client_are_removed_by_the_next_process() {
    let mut session = Session::start("0.52", false);
    // Dropping a client sends it SIGKILL.
    drop(visit_restless_world(&mut session));
    let home = &session.home;
    assert!(!home.short_lived_files().is_empty());
    home.snapshot(&home.world(json!([])), &["--no-sky"]);
    assert_eq!(home.short_lived_files(), [] as [PathBuf; 0]);
}

#[test]
fn a_second_visit_shows_the_last_complete_bake_while_a_host_stalls_and_then_what_has_changed() {
    let mut session = Session::start("0.52", false);
    let host = SlowHost::start();
    let ball = with(model(&host.url, [0.0, 1.6, -3.0]), json!({"id": id(4)}));
    let sun = sunlight(json!({"color": RED}));
    let sign = |number, x: f32, color| {
        card(json!({"id": id(number), "position": [x, 1.6, -3], "color": color}))
    };
    let colors = |view: &_| [50, 100, 150].map(|x| main_color(view, [x, 100]));

    let world = session.home.world(json!([
        sun,
        ball,
        sign(5, -1.5, GREEN),
        sign(6, 1.5, GREEN)
    ]));
    let mut client = session.visit(&[&world]);
    session.wait_for_arrival();
    assert_eq!(colors(&session.view()), [GREEN, RED, GREEN].map(Some));
    client.leave();
    session.wait_for("models", json!(0));

    host.set_stalled(true);
    session.home.world(json!([sun, ball, sign(5, -1.5, BLUE)]));
    let _client = session.visit(&[&world]);
    session.wait_for_view("the model is on show", |view| colors(view)[1] == Some(RED));
    host.set_stalled(false);
    session.wait_for_view("one sign is blue and the other gone", |view| {
        colors(view) == [Some(BLUE), Some(RED), None]
    });
}
