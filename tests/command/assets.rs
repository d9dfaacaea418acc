//! Models and pictures, from where they are fetched to their pixels.

use std::{
    io::Cursor,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use serde_json::{Value as Json, json};

use crate::support::*;

const EYE: [&str; 3] = ["--eye", "0,0,0", "--no-sky"];

/// Twice as wide as high: red and green above, blue and clear below.
fn quadrants() -> Vec<u8> {
    let colors = [[255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 255, 255], [0; 4]];
    let mut png = Cursor::new(Vec::new());
    let picture = image::RgbaImage::from_fn(64, 32, |x, y| {
        image::Rgba(colors[(x / 32 + y / 16 * 2) as usize])
    });
    picture.write_to(&mut png, image::ImageFormat::Png).unwrap();
    png.into_inner()
}

/// An unlit, textured rectangle from (0, 0) to (2, 4), as glTF with its buffer and image beside it.
fn write_model(home: &Home) {
    let numbers: [f32; 20] = [
        0., 0., 0., 2., 0., 0., 0., 4., 0., 2., 4., 0., 0., 1., 1., 1., 0., 0., 1., 0.,
    ];
    home.write("web/m.bin", bytemuck::cast_slice(&numbers));
    home.write("web/t.png", quadrants());
    let model = json!({
        "asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "mode": 5, "material": 0}]}],
        "materials": [{"name": "skin", "extensions": {"KHR_materials_unlit": {}}, "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        "textures": [{"source": 0}], "images": [{"uri": "t.png"}], "buffers": [{"uri": "m.bin", "byteLength": 80}],
        "bufferViews": [{"buffer": 0, "byteLength": 80}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": 4},
            {"bufferView": 0, "byteOffset": 48, "componentType": 5126, "type": "VEC2", "count": 4},
        ],
    });
    home.write("web/m.gltf", model.to_string());
}

fn model(url: &str) -> Json {
    json!({"type": "Model", "id": id(1), "modelURL": url, "position": [0, 0, -1], "dimensions": [1, 1, 0]})
}

#[test]
fn a_model_over_http_is_fitted_downloaded_once_and_then_cached() {
    let home = Home::new();
    write_model(&home);
    let web = WebServer::of(home.path("web"));
    let mut twin = model(&format!("{}/moved/m.gltf", web.url));
    twin["id"] = json!(id(2));
    twin["position"] = json!([0, 0, 9]);
    home.write(
        "web/w.json",
        json!({"Entities": [model("./m.gltf"), twin]}).to_string(),
    );
    let address = format!("{}/moved/w.json", web.url);

    let first = home.snapshot(&address, &EYE);
    assert_color(first.at(-0.45, 0.45), [255, 0, 0]);
    assert_color(first.at(0.45, 0.45), GREEN);
    assert_color(first.at(0.55, 0.45), [0; 3]);
    assert_eq!(
        web.take_requests(),
        [
            "/m.bin",
            "/m.gltf",
            "/moved/m.bin",
            "/moved/m.gltf",
            "/moved/t.png",
            "/moved/w.json",
            "/t.png",
            "/w.json"
        ]
    );

    let offline = home.snapshot(&address, &[&EYE[..], &["--offline"]].concat());
    assert_eq!(
        (
            web.take_requests().len(),
            &offline.report["assets"]["downloaded_bytes"]
        ),
        (0, &json!(0))
    );
    assert_eq!(offline.picture, first.picture);
    validate(&home.baked_files());

    home.write(".cache/planetfall/mine.txt", "not the cache's");
    assert!(
        home.run(&["--clear-cache", "--older-than", "1d"])
            .succeeded()
            .stdout
            .contains("0 files")
    );
    home.run(&["--clear-cache", "--host", "127.0.0.1"])
        .succeeded();
    home.run(&["inspect", &address, "--offline"])
        .failed(1, "--offline");
    home.run(&["--clear-cache"]).succeeded();
    assert!(home.baked_files().is_empty() && home.path(".cache/planetfall/mine.txt").exists());
}

#[test]
fn pivot_tint_overrides_and_part_selectors() {
    let home = Home::new();
    write_model(&home);
    image::RgbImage::from_pixel(2, 2, image::Rgb([255; 3]))
        .save(home.path("web/white.bmp"))
        .unwrap();
    let draw = |changes: Json, others: &[Json]| {
        let mut entity = model("./web/m.gltf");
        entity
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        home.snapshot(&home.world([&[entity], others].concat().into()), &EYE)
    };
    let white = "{\"t.png\": \"./web/white.bmp\"}";
    assert_eq!(
        draw(json!({"textures": white, "color": [0, 128, 0]}), &[]).extent([0, 128, 0]),
        [50, 149, 50, 149]
    );
    assert_eq!(
        draw(
            json!({"textures": white, "useOriginalPivot": true, "dimensions": [0.5, 0.5, 0]}),
            &[]
        )
        .extent([255; 3]),
        [100, 149, 50, 99]
    );
    assert_eq!(
        draw(
            json!({"textures": white, "dimensions": null, "position": [0, 0, -4]}),
            &[]
        )
        .extent([255; 3]),
        [75, 124, 50, 149]
    );

    let material = |part: &str| {
        let data = json!({"materials": {"defaultFallthrough": true}});
        json!({"type": "Material", "parentID": id(1), "parentMaterialName": part, "materialURL": "materialData", "materialData": data, "materialMappingPos": [0.5, 0]})
    };
    assert_color(
        draw(json!({}), &[material("mat::skin")]).at(-0.25, 0.25),
        GREEN,
    );
    assert_color(
        draw(json!({}), &[material("mat::other")]).at(-0.25, 0.25),
        [255, 0, 0],
    );
}

#[test]
fn an_image_keeps_its_aspect_shows_a_part_and_is_two_sided() {
    let home = Home::new();
    home.write("named-wrong.jpg", quadrants());
    let draw = |key: &str, value: Json| {
        let mut image = json!({"type": "Image", "imageURL": "./named-wrong.jpg", "emissive": true, "position": [0, 0, -1], "dimensions": [1, 1, 0]});
        image[key] = value;
        let backdrop =
            json!({"type": "Box", "unlit": true, "position": [0, 0, -2], "dimensions": [9, 9, 0]});
        home.snapshot(&home.world(json!([image, backdrop])), &EYE)
    };
    let plain = draw("name", json!(""));
    assert_eq!(
        (plain.extent(GREEN), plain.at(0.25, -0.1)),
        ([101, 149, 75, 98], [255; 3])
    );
    assert_eq!(draw("keepAspectRatio", json!(false)).extent(GREEN)[2], 50);
    assert_eq!(
        draw(
            "subImage",
            json!({"x": 32, "y": 0, "width": 32, "height": 16})
        )
        .extent(GREEN),
        [50, 149, 75, 124]
    );
    assert_eq!(draw("rotation", json!([0, 1, 0, 0])).extent(GREEN)[0], 50);
}

#[test]
fn what_cannot_be_had_is_a_warning_with_a_stand_in() {
    let home = Home::new();
    write_model(&home);
    std::fs::remove_file(home.path("web/t.png")).unwrap();
    home.write("web/page.glb", "<!DOCTYPE html>");
    let web = WebServer::of(home.path("web"));
    let draw = |url: &str| home.snapshot(&home.world(json!([model(url)])), &EYE);

    let untextured = draw(&format!("{}/m.gltf", web.url));
    assert_eq!(
        (untextured.at(0.0, 0.0), untextured.failed_assets()),
        ([255; 3], vec![&*format!("{}/t.png", web.url)])
    );
    web.take_requests();
    for (name, words) in [("gone.glb", "404"), ("page.glb", "HTML")] {
        let snapshot = draw(&format!("{}/{name}", web.url));
        assert!(
            snapshot.stderr.contains(words)
                && snapshot.report["skipped"][0]["reason"]
                    .as_str()
                    .unwrap()
                    .contains(words),
            "{}",
            snapshot.stderr
        );
        assert_ne!(snapshot.at(0.0, 0.0), [0; 3]);
        assert_eq!(web.take_requests().len(), 1);
    }
    let built_in = draw("qrc:///meshes/tablet.fbx");
    assert!(built_in.at(0.0, 0.0) != [0; 3] && built_in.failed_assets().is_empty());
}

#[test]
fn a_domain_serves_assets_but_may_not_name_local_files() {
    use sha2::Digest;
    let home = Home::new();
    write_model(&home);
    let world = home.world(json!([model("./web/m.gltf")]));
    let (_domain, address) = home.serve(&world, &[]);
    let refused = home.snapshot(&address, &EYE);
    assert!(
        refused.failed_assets()[0].starts_with("file:")
            && !close(refused.at(0.25, 0.25), GREEN, 50)
    );

    let (_domain, address) = home.serve(&world, &["--assets", "web"]);
    assert_color(home.snapshot(&address, &EYE).at(0.25, 0.25), GREEN);
    assert_eq!(
        home.snapshot(&address, &EYE).report["assets"]["downloaded_bytes"],
        0
    );

    let hash = hex::encode(sha2::Sha256::digest(quadrants()));
    let image = json!({"type": "Image", "imageURL": format!("atp://{hash}.png"), "emissive": true, "position": [0, 0, -1], "dimensions": [1, 1, 0]});
    let (_domain, address) = home.serve(&home.world(json!([image])), &["--assets", "web"]);
    assert_color(Home::new().snapshot(&address, &EYE).at(0.25, 0.1), GREEN);
}

#[test]
fn an_export_stands_alone_and_opens_in_other_tools() {
    let home = Home::new();
    write_model(&home);
    let world = home.world(
        json!([model("./web/m.gltf"), {"type": "Box", "position": [0, 0, 1], "alpha": 0.5}]),
    );
    home.run(&["export", &world, "-o", "out.glb"]).succeeded();
    for folder in ["web", ".cache"] {
        std::fs::remove_dir_all(home.path(folder)).unwrap();
    }
    assert_color(home.snapshot("out.glb", &EYE).at(0.25, 0.25), GREEN);
    validate(&[home.path("out.glb")]);
    if has_program("assimp") {
        let info = Outcome::of(home.program("assimp").args(["info", "out.glb"]))
            .succeeded()
            .stdout
            .replace(' ', "");
        assert!(
            info.contains("Faces:14\n") && info.contains("Textures(embed.):1\n"),
            "{info}"
        );
    }
}

#[test]
fn more_models_than_there_are_threads_may_each_wait_for_a_second_file() {
    let home = Home::new();
    write_model(&home);
    let models = (0..700).map(|number| {
        with(
            model(&format!("web/m.gltf?{number}")),
            json!({"id": id(number + 1)}),
        )
    });
    let report = home.snapshot(&home.world(models.collect()), &EYE).report;
    assert_eq!(report["compositor"]["triangles"], 1400);
}

#[test]
fn a_map_supplies_the_files_of_overtes_own_client() {
    let home = Home::new();
    write_model(&home);
    let world = home.world(json!([model("qrc:///meshes/m.gltf")]));
    let skipped = |more: &[&str]| home.snapshot(&world, more).report["skipped"].to_string();
    assert!(skipped(&[]).contains("--map"));
    assert_eq!(skipped(&["--map", "qrc:///meshes/=web"]), "[]");
}

#[test]
fn a_picture_whose_host_fails_at_first_appears_in_the_same_visit() {
    let mut session = Session::start("0.52", false);
    let is_up = Arc::new(AtomicBool::new(false));
    let web = WebServer::answering({
        let is_up = is_up.clone();
        move |_| {
            if is_up.load(Ordering::Relaxed) {
                ("200 OK".into(), quadrants())
            } else {
                ("503 Service Unavailable".into(), Vec::new())
            }
        }
    });
    // Its green quadrant is straight ahead.
    let url = format!("{}/t.png", web.url);
    let image = json!({"type": "Image", "imageURL": url, "emissive": true, "position": [-0.5, 1.35, -2], "dimensions": [2, 1, 0.01]});
    let mut client = session.visit(&[&session.home.world(json!([image]))]);
    client.wait_for_log(&format!("cannot load {url}"));
    is_up.store(true, Ordering::Relaxed);
    session.wait_to_see(GREEN);
    assert_eq!(client.leave()["assets"]["failed"], json!([]));
}
