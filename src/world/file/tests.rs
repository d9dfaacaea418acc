use std::io::Write;

use glam::Vec3;

use super::*;
use crate::entity::entity_to_json;

fn parse(bytes: impl Into<Vec<u8>>) -> Result<WorldFile> {
    WorldFile::parse(
        bytes.into(),
        &"https://example.org/worlds/a/world.json".parse().unwrap(),
        77,
    )
}

fn read(version: u32, entity: Json) -> Json {
    let world = parse(json!({"Version": version, "Entities": [entity]}).to_string()).unwrap();
    assert_eq!(world.warnings, [""; 0]);
    entity_to_json(&world.entities[0])
}

#[test]
fn the_oddities_of_real_files() {
    let entity = read(
        93,
        json!({
            "type": "Box", "visible": 0, "dynamic": "true", "created": "2016-03-07T19:20:00Z",
            "position": {"x": 1, "y": null, "z": "3", "red": 9, "green": 9, "blue": 9},
            "color": {"red": 47430, "green": 2, "x": 9}, "alpha": null, "parentJointIndex": 65533,
            "userData": {"a": 1}, "ignoreForCollisions": 1, "somethingNew": [1],
        }),
    );
    assert_eq!(entity["visible"], false);
    assert_eq!(entity["dynamic"], true);
    assert_eq!(entity["collisionless"], true);
    assert_eq!(entity["created"], 1_457_378_400_000_000_u64);
    assert_eq!(entity["position"], json!({"x": 1.0, "y": 0.0, "z": 3.0}));
    assert_eq!(entity["color"], json!({"red": 70, "green": 2, "blue": 255}));
    assert_eq!(entity["userData"], "{\"a\":1}");
    assert_eq!(entity["dimensions"], json!({"x": 0.1, "y": 0.1, "z": 0.1}));
    assert_eq!(entity.get("alpha"), None);
}

#[test]
fn old_versions_are_converted_and_new_ones_are_not() {
    let zone = json!({"type": "Zone", "backgroundMode": "skybox", "keyLight": {"ambientURL": "atp:/a", "ambientIntensity": 2}});
    let old = read(69, zone.clone());
    assert_eq!(
        [
            &old["keyLightMode"],
            &old["skyboxMode"],
            &old["ambientLightMode"]
        ],
        ["enabled"; 3]
    );
    assert_eq!(
        old["ambientLight"],
        json!({"ambientIntensity": 2.0, "ambientURL": "atp:/a"})
    );
    assert_eq!(read(82, zone).get("keyLightMode"), None);

    let material = read(
        86,
        json!({"type": "Material", "materialURL": "userData", "userData": "{\"materials\":{}}"}),
    );
    assert_eq!(
        [&material["materialURL"], &material["materialData"]],
        ["materialData", "{\"materials\":{}}"]
    );

    let data = json!({"grabbableKey": {"grabbable": false, "cloneLimit": 4}, "wearable": {"joints": {"LeftHand": [[1, 2, 3]]}}});
    let toy = read(70, json!({"type": "Model", "userData": data.to_string()}));
    assert_eq!(
        (&toy["grab"]["grabbable"], &toy["cloneLimit"]),
        (&json!(false), &json!(4.0))
    );
    assert_eq!(toy["grab"]["equippableLeftPosition"]["z"], 3.0);
    assert_eq!(toy["animation"]["smoothFrames"], false);

    let sign = read(
        120,
        json!({"type": "Text", "faceCamera": true, "rotation": [0, 1, 0, 0]}),
    );
    assert_eq!(
        (&sign["billboardMode"], &sign["rotation"]["w"]),
        (&json!("yaw"), &json!(1.0))
    );
    let sparks = json!({"type": "ParticleEffect", "alphaSpread": 1});
    assert_eq!(read(90, sparks.clone()).get("alphaSpread"), None);
    assert_eq!(read(91, sparks)["alphaSpread"], 1.0);
}

#[test]
fn relative_urls_follow_the_file() {
    let model = read(
        133,
        json!({
            "type": "Model", "modelURL": "../m.glb", "compoundShapeURL": "hull.obj", "href": "my.place",
            "textures": "{\"a\":\"./t.png\",\"b\":\"atp:/u.png\"}",
        }),
    );
    assert_eq!(model["modelURL"], "https://example.org/worlds/m.glb");
    assert_eq!(
        model["compoundShapeURL"],
        "https://example.org/worlds/a/hull.obj"
    );
    assert_eq!(model["href"], "my.place");
    assert_eq!(
        model["textures"],
        "{\"a\":\"https://example.org/worlds/a/t.png\",\"b\":\"atp:/u.png\"}"
    );
}

#[test]
fn one_bad_entity_costs_only_itself() {
    let twin = json!({"type": "Box", "id": Uuid::max(), "lifetime": 5, "created": 1});
    let entities = json!([7, {"type": "Dragon", "id": "d"}, {"type": "Box", "name": "n", "position": "here"}, twin, twin]);
    let world = parse(entities.to_string()).unwrap();
    assert_eq!(
        HashSet::<_>::from_iter(world.entities.iter().map(|entity| entity.id)).len(),
        3
    );
    assert_eq!(world.entities[0].vec3(prop::POSITION), Vec3::ZERO);
    assert_eq!(world.entities[1].expiry(), Some(5_000_077));
    assert_eq!(world.unreadable[1].reason, "its type \"Dragon\" is unknown");
    assert_eq!(
        world.warnings[2],
        "entity 3 (\"n\"): position cannot be \"here\"; the default is used"
    );
}

#[test]
fn a_broken_file_says_what_and_where() {
    for (text, words) in [
        (
            "{\r\n \"Entities\": [\r\n  {\"type\": \"Box\",}\r\n ]\r\n}",
            "line 3 column 18",
        ),
        (" ", "it is empty"),
        ("<!DOCTYPE html>", "web page"),
        ("{\"asset\": {}}", "no \"Entities\""),
        ("PK\x03\x04", "zip"),
    ] {
        let error = format!("{:#}", parse(text).unwrap_err());
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_content_archive_gives_entities_paths_and_assets() {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packed
        .write_all(b"{\"Entities\": [{\"type\": \"Sphere\"}]}")
        .unwrap();
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in [
        ("backup/a.json", &b"{}"[..]),
        ("backup/models.json.gz", &packed.finish().unwrap()),
        (
            "backup/settings.json",
            b"{\"paths\": {\"/\": {\"viewpoint\": \"/1,2,3\"}}}",
        ),
        ("backup/mappings.json", b"{\"/t.png\": \"abc\"}"),
        ("backup/files/abc", b"pixels"),
    ] {
        zip.start_file(name, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(content).unwrap();
    }
    let world = parse(zip.finish().unwrap().into_inner()).unwrap();
    assert_eq!((world.entities.len(), &*world.paths["/"]), (1, "/1,2,3"));
    assert_eq!(world.assets, [("/t.png".to_owned(), b"pixels".to_vec())]);
}

#[test]
fn fuzz_world_files() {
    let old = r#"{"Version": 57, "Paths": {"/": "/1,2,3/0,0,0,1"}, "Entities": [{"type": "Zone", "backgroundMode": "skybox", "created": "2016-01-02T03:04:05Z",
        "keyLight": {"ambientURL": "a.jpg", "intensity": 2}, "collisionsWillMove": 1}, {"type": "PolyLine", "linePoints": [[0, 0, 0], {"x": 1}], "strokeWidths": [1, 2]},
        {"type": "Image", "faceCamera": 1, "subImage": {"x": 1, "y": 2, "width": 3, "height": 4}, "lifetime": 5}, {"type": "PolyVox", "voxelData": "AAAA"}]}"#;
    let url = "file:///a/world.json".parse().unwrap();
    let demo = include_bytes!("../../../assets/demo/world.json");
    crate::testing::fuzz(1500, &[old.into(), demo.into()], |bytes| {
        let Ok(file) = WorldFile::parse(bytes.to_vec(), &url, 1) else {
            return false;
        };
        let mut written = Vec::new();
        write(&mut written, file.entities.iter(), &file.paths).unwrap();
        assert_eq!(
            WorldFile::parse(written, &url, 1).unwrap().entities.len(),
            file.entities.len()
        );
        true
    });
}
