//! `planetfall pack`.

use image::{Rgb, RgbImage};
use serde_json::json;

use crate::support::*;

/// In a home of its own, so with an empty cache and none of the world's files.
fn unpacked_view(from: &Home, more: &[&str]) -> Snapshot {
    let home = Home::new();
    let zip = home.write("world.zip", std::fs::read(from.path("world.zip")).unwrap());
    home.snapshot(&zip, &[&["--offline"], more].concat())
}

#[test]
fn every_kind_of_reference_is_packed_and_the_zip_draws_the_same_offline() {
    let (home, site) = (Home::new(), Home::new());
    let web = WebServer::of(site.path(""));
    let url = |name: &str| format!("{}/{name}", web.url.trim_end_matches('/'));
    for (name, color) in [("red.png", RED), ("green b.png", GREEN), ("blue.png", BLUE)] {
        site.picture(name, RgbImage::from_pixel(4, 4, Rgb(color)));
    }
    let material = |map: String| {
        json!({"materials": [{"name": "other"}, {"name": "paint", "unlit": true, "albedoMap": map}]}).to_string()
    };
    // This server takes a request's whole path for a file's name.
    for (name, copy) in [
        ("blue.png", "blue.png?v=2"),
        ("green b.png", "green%20b.png"),
    ] {
        std::fs::copy(site.path(name), site.path(copy)).unwrap();
    }
    site.write("sheet.gltf?v=1", sheet("red.png", "OPAQUE"));
    site.write("sheet.gltf", sheet("red.png", "OPAQUE"));
    site.write("paint.json", material(url("blue.png?v=2")));
    site.write("adds.js", format!("(function () {{ const base = '{}'; Entities.addEntity({{type: 'Image', emissive: true, imageURL: '{}',
        position: {{x: 3, y: 0.6, z: -4}}, dimensions: {{x: 1, y: 1, z: 0.01}}}}, 'local'); }})", url(""), url("red.png")));
    home.picture("beside.png", RgbImage::from_pixel(4, 4, Rgb(WHITE)));
    home.write("w/absolute.gltf", sheet(&url("green%20b.png"), "OPAQUE"));
    home.write("w/climbs.gltf", sheet("../beside.png", "OPAQUE"));
    home.write(
        "w/wrap.fst",
        format!(
            "filename = {}\nmaterialMap = [{{\"all\": \"{}\"}}]\n",
            url("sheet.gltf"),
            url("paint.json#paint")
        ),
    );
    home.write(
        "w/quad.obj",
        "mtllib quad.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 1 1 0\nvt 0 0\nf 1/1 2/1 3/1\n",
    );
    home.write(
        "w/quad.mtl",
        format!("newmtl a\nmap_Kd -s 1 1 {}\n", url("blue.png")),
    );
    let models = [
        url("sheet.gltf?v=1"),
        "absolute.gltf".into(),
        "climbs.gltf".into(),
        "wrap.fst".into(),
        "quad.obj".into(),
    ];
    let mut entities = Vec::from_iter(models.iter().zip(-2..).map(|(url, x)| json!({"type": "Model", "modelURL": url, "position": [x, 2.6, -4], "dimensions": [0.9, 0.9, 0.01]})));
    entities.extend([
        json!({"type": "Box", "id": id(7), "position": [0, 0.6, -4], "dimensions": 1, "script": url("adds.js"), "ours": "kept"}),
        json!({"type": "Material", "parentID": id(7), "priority": 1, "materialURL": "materialData", "materialData": json!({"materials": {"unlit": true, "albedoMap": url("blue.png")}}).to_string()}),
        json!({"type": "Sound", "soundURL": url("gone.wav")}),
    ]);
    let world = home.write(
        "w/world.json",
        json!({"Version": 154, "Entities": entities}).to_string(),
    );

    let before = home.snapshot(&world, &[]);
    let listed = home
        .run(&["pack", &world, "-o", "world.zip"])
        .succeeded()
        .stdout;
    assert!(
        listed.contains("gone.wav") && listed.contains("puts a URL together"),
        "{listed}"
    );
    assert_eq!(listed.lines().count(), 4, "{listed}");
    let after = unpacked_view(&home, &[]);
    assert_eq!(
        (
            after.mean_difference(&before),
            after.failed_assets(),
            after.at(0.75, -0.25)
        ),
        (0.0, Vec::new(), RED)
    );

    // Unzipped, it is a world that needs nothing else.
    let unzipped = Home::new();
    zip::ZipArchive::new(std::fs::File::open(home.path("world.zip")).unwrap())
        .unwrap()
        .extract(unzipped.path(""))
        .unwrap();
    assert_eq!(
        unzipped
            .snapshot("models.json", &["--offline"])
            .mean_difference(&before),
        0.0
    );
    assert_eq!(unzipped.json("models.json")["Entities"][5]["ours"], "kept");
}

#[test]
fn a_domain_is_packed_with_its_asset_servers_files() {
    let home = Home::new();
    home.picture("red.png", RgbImage::from_pixel(4, 4, Rgb(RED)));
    home.write("models/sheet.gltf", sheet("atp:/red.png", "OPAQUE"));
    let world = home.world(json!([{"type": "Model", "modelURL": "atp:/models/sheet.gltf", "position": [0, 1.6, -4], "dimensions": [2, 2, 0.01]}]));
    let (_server, address) = home.serve(&world, &["--assets", "."]);
    home.run(&["pack", &address, "-o", "world.zip"]).succeeded();
    let after = unpacked_view(&home, &[]);
    assert_eq!(
        (
            after.mean_difference(&home.snapshot(&address, &[])),
            after.failed_assets()
        ),
        (0.0, Vec::new())
    );
}

#[test]
fn a_hidden_file_outside_the_worlds_folder_is_not_packed() {
    let home = Home::new();
    home.write(".keys/key.js", "secret");
    let world = home.write(
        "w/world.json",
        json!([{"type": "Box", "serverScripts": "../.keys/key.js"}]).to_string(),
    );
    let listed = home
        .run(&["pack", &world, "-o", "world.zip"])
        .succeeded()
        .stdout;
    assert!(
        listed.contains("and 0 files") && listed.contains("in a hidden place"),
        "{listed}"
    );
}

#[test]
fn no_result_takes_the_place_of_its_world() {
    let home = Home::new();
    let world = home.world(json!([ground()]));
    for command in ["pack", "export", "snapshot"] {
        home.run(&[command, &world, "-o", "world.json"])
            .failed(1, "it is the world itself");
    }
}
