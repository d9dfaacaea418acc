//! Canvas entities, and the texture swaps that show them.

use image::RgbImage;
use serde_json::{Value as Json, json};

use crate::support::*;

/// Red at the top left, green at the top right, blue at the bottom left, and clear at the bottom right.
const QUARTERS: &str = "Entities.canvasPushCommands(id, [
    C.color([255, 0, 0]), C.fillRect(0, 0, 32, 32),
    C.color({red: 0, green: 255, blue: 0}), C.fillRect(32, 0, 32, 32),
    C.color([0, 0, 255, 255]), C.fillRect(0, 32, 32, 32)]); Entities.canvasCommit(id);";

/// One metre wide and one metre ahead. In `body`, `C` is the module of commands.
fn canvas(body: &str, more: Json) -> Json {
    let script = format!(
        "(function () {{ const C = Script.require('canvasCommand'); this.preload = id => {{ {body} }}; }})"
    );
    with(
        json!({"type": "Canvas", "width": 64, "height": 64, "unlit": true, "position": [0, 0, -1], "dimensions": [1, 1, 0.01], "script": script}),
        more,
    )
}

fn quarters(snapshot: &Snapshot) -> [[u8; 3]; 4] {
    [(-0.25, 0.25), (0.25, 0.25), (-0.25, -0.25), (0.25, -0.25)]
        .map(|(right, up)| snapshot.at(right, up))
}

fn white_wall() -> Json {
    card(json!({"color": WHITE, "position": [0, 0, -2], "dimensions": [9, 9, 0]}))
}

#[test]
fn a_canvas_is_upright_mirrored_only_from_behind_and_clear_only_if_transparent() {
    let half_turn = json!({"x": 0, "y": 1, "z": 0, "w": 0});
    for (more, expected) in [
        (json!({}), [RED, GREEN, BLUE, BLACK]),
        (json!({"transparent": true}), [RED, GREEN, BLUE, WHITE]),
        (json!({"rotation": half_turn}), [GREEN, RED, BLACK, BLUE]),
    ] {
        let snapshot = draw(json!([canvas(QUARTERS, more), white_wall()]));
        assert_eq!(quarters(&snapshot), expected);
        assert_eq!(snapshot.reasons(), [""; 0]);
        assert_eq!(snapshot.report["compositor"]["pictures"], 1);
        assert_eq!(snapshot.report["scripts"]["missing"], json!({}));
    }
}

#[test]
fn a_canvas_takes_light_haze_and_its_pulse() {
    let lit = canvas(QUARTERS, json!({"unlit": false}));
    assert_eq!(
        quarters(&draw(json!([lit, darkness(json!({}))]))),
        [BLACK; 4]
    );
    let sunny = draw(json!([lit, sunlight(json!({}))]));
    assert!(close(quarters(&sunny)[0], RED, 8), "{:?}", quarters(&sunny));

    let haze = json!({"hazeMode": "enabled", "haze": {"hazeRange": 5, "hazeColor": WHITE}});
    let [red, _, blue, _] = quarters(&draw(json!([canvas(QUARTERS, json!({})), darkness(haze)])));
    assert!(
        red[0] > red[2] + 20 && blue[2] > blue[0] + 20 && red[1] > 50,
        "{red:?} {blue:?}"
    );

    let pulse = json!({"pulse": {"min": 0.5, "max": 0.5, "period": 1, "colorMode": "in"}});
    let [red, ..] = quarters(&draw(json!([canvas(QUARTERS, pulse)])));
    assert!(close(red, [128, 0, 0], 6), "{red:?}");
}

#[test]
fn pixels_go_in_and_come_out_whole_and_a_bad_call_is_reported() {
    let body = "const data = new Uint32Array(400 * 400).fill(0xff00ff00).fill(0xff0000ff, 0, 400 * 200);
        Entities.canvasPushPixels(id, {data: data.buffer, width: 400, height: 400});
        const back = Entities.canvasGetPixels(id), words = new Uint32Array(back.data);
        const isSame = back.width === 400 && words.length === data.length && words[0] === data[0] && words.at(-1) === data.at(-1);
        const isPNG = new Uint8Array(Entities.canvasToImageData(id))[1] === 80;
        const dot = {data: new Uint8Array(isSame && isPNG ? [0, 0, 255, 255] : 4), width: 1, height: 1};
        const many = Array.from({length: 5000}, () => C.strokeWidth(Math.PI));
        Entities.canvasPushCommands(id, [...many, C.imageCopy(dot, [0, 0, 1, 1], [200, 200, 200, 200])]);
        Entities.canvasPushPixels(id, dot);
        Entities.canvasCommit(id);";
    let snapshot = draw(json!([canvas(body, json!({"width": 400, "height": 400}))]));
    assert_eq!(quarters(&snapshot), [RED, RED, GREEN, BLUE]);
    let error = snapshot.report["scripts"]["errors"][0]["reason"]
        .as_str()
        .unwrap();
    assert!(
        error.contains("400 by 400 pixels, and the image is 1 by 1"),
        "{error}"
    );
}

#[test]
fn an_export_holds_each_canvass_own_picture() {
    let home = Home::new();
    let plain = "Entities.canvasPushCommands(id, [C.color([0, 0, 255]), C.fillRect(0, 0, 64, 64)]); Entities.canvasCommit(id);";
    let world = home.world(json!([
        canvas(QUARTERS, json!({})),
        canvas(plain, json!({"position": [2, 0, -1]}))
    ]));
    home.run(&["export", &world, "-o", "out.glb"]).succeeded();
    let file = gltf::Gltf::open(home.path("out.glb")).unwrap();
    let mut corners = Vec::from_iter(file.images().map(|image| {
        let gltf::image::Source::View { view, .. } = image.source() else {
            panic!("an image is not in the file");
        };
        let bytes = &file.blob.as_ref().unwrap()[view.offset()..][..view.length()];
        image::load_from_memory(bytes).unwrap().into_rgb8()[(0, 0)].0
    }));
    corners.sort();
    assert_eq!(corners, [BLUE, RED]);
}

fn canvas_files(home: &Home) -> Vec<std::path::PathBuf> {
    let mut files = files_under(&home.path(""));
    files.retain(|file| file.to_string_lossy().contains("planetfall-canvas-"));
    files
}

fn canvas_folder(home: &Home) -> std::path::PathBuf {
    eventually("a picture is written", || {
        Some(canvas_files(home).first()?.parent()?.into())
    })
}

#[test]
fn a_canvas_leaves_no_folder_when_the_client_is_killed() {
    let session = Session::start("0.52", false);
    let painted = canvas(
        "Entities.canvasCommit(id);",
        json!({"position": [0, 1.6, -2]}),
    );
    let client = session.visit(&[&session.home.world(json!([painted]))]);
    let folder = canvas_folder(&session.home);
    // Dropping the client kills it.
    drop(client);
    eventually("the folder is deleted", || (!folder.exists()).then_some(()));
}

#[test]
fn a_canvas_that_keeps_changing_and_moving_costs_no_load_and_never_blinks() {
    // After a few seconds in each place it is moved to the other.
    let body = format!(
        "let n = 0; Script.setInterval(() => {{
            n++;
            Entities.canvasPushCommands(id, [C.color({}), C.fillRect(0, 0, 64, 64)]);
            Entities.canvasCommit(id);
            if (n % 100 === 0) Entities.editEntity(id, {{position: [n % 200 ? 1 : 0, 1.6, -2]}});
        }}, 20);",
        color_cycle("Math.floor(n / 10)")
    );
    for release in ["0.52", "0.51"] {
        let mut session = Session::start(release, false);
        let world = session
            .home
            .world(json!([canvas(&body, json!({"position": [0, 1.6, -2]}))]));
        let mut client = session.visit(&[&world]);
        let loads = session.wait_for_arrival();
        let cached = session.home.compositor_files();
        let before = session.ask("")["pictures"].as_u64().unwrap();
        for (x, color) in [(100, RED), (150, GREEN), (100, BLUE)] {
            session.wait_for_view("the canvas has its colour and place", |view: &RgbImage| {
                view[(x, 100)].0 == color
            });
        }
        let status = eventually("many pictures have been drawn", || {
            Some(session.ask(""))
                .filter(|status| status["pictures"].as_u64().unwrap() > before + 100)
        });
        assert_eq!(
            [&status["loads"], &status["blinks"]],
            [&loads, &json!(0)],
            "{release}"
        );
        let images = |files: Vec<std::path::PathBuf>| {
            files
                .iter()
                .filter(|file| file.extension().is_some_and(|ending| ending == "png"))
                .count()
        };
        assert!(images(session.home.compositor_files()) <= images(cached) + 2);
        assert!((1..60).contains(&canvas_files(&session.home).len()));

        let folder = canvas_folder(&session.home);
        let report = client.leave();
        assert!(report["compositor"]["pictures"].as_u64().unwrap() > 100);
        eventually("the folder is deleted", || (!folder.exists()).then_some(()));
        assert!(canvas_files(&session.home).is_empty());
    }
}
