//! Light while a world is still loading.

use serde_json::json;

use crate::support::*;

#[test]
fn a_download_that_never_ends_does_not_keep_the_shadow_away() {
    let mut session = Session::start("0.52", false);
    let host = SlowHost::start();
    host.set_stalled(true);
    let world = session.home.world(json!([
        sunlight(json!({"direction": [-1, 0, -1], "castShadows": true})),
        plain_wall(),
        card(json!({"position": [2, 1.6, -1]})),
        {"type": "Model", "modelURL": host.url, "position": [-6, 1.6, 4], "dimensions": [1, 1, 1]},
    ]));
    let mut client = session.visit(&[&world]);
    session.wait_for_view("the lit wall has a shadow on it", |view| {
        view[(100, 100)][0] < 10 && view[(130, 100)][0] > 200
    });
    let assets = &client.leave()["assets"];
    assert!(
        assets["ready"] == 0 && assets["failed"] == json!([]),
        "the download has ended: {assets}"
    );
}

#[test]
fn a_model_that_comes_after_the_shadows_casts_its_own() {
    let mut session = Session::start("0.52", false);
    let host = SlowHost::start();
    host.set_stalled(true);
    let world = session.home.world(json!([
        sunlight(json!({"direction": [-1, 0, -1], "castShadows": true})),
        plain_wall(),
        {"type": "Model", "modelURL": host.url, "position": [2, 1.6, -1], "dimensions": [1, 1, 1]},
        card(json!({"position": [2, 3.1, -1]})),
    ]));
    let _client = session.visit(&[&world]);
    session.wait_for_view("only the card has a shadow", |view| {
        view[(100, 50)][0] < 10 && view[(100, 100)][0] > 200
    });
    host.set_stalled(false);
    session.wait_for_view("the model has a shadow", |view| view[(100, 100)][0] < 10);
}
