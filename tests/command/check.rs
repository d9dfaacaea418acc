//! `planetfall check`.

use image::RgbImage;
use serde_json::{Value as Json, json};

use crate::support::*;

#[test]
fn each_fault_is_listed_with_its_entity_and_its_line() {
    let home = Home::new();
    home.write("sheet.gltf", sheet("gone.png", "OPAQUE"));
    home.write(
        "throws.js",
        "(function () { this.preload = () => nothing.here; })",
    );
    let local = home.picture("here.png", RgbImage::new(8, 4));
    let cases = [
        (
            json!({"type": "Box", "colour": [1, 2, 3]}),
            "\"colour\" is no property; did you mean \"color\"?",
        ),
        (
            json!({"type": "Zone", "keyLight": {"intesity": 1}}),
            "did you mean \"keyLight.intensity\"?",
        ),
        (json!({"type": "Sphear"}), "did you mean \"Sphere\"?"),
        (
            json!({"type": "Shape", "shape": "Cilinder"}),
            "did you mean \"Cylinder\"?",
        ),
        (
            json!({"type": "Box", "parentID": id(99)}),
            "is not in the world",
        ),
        (
            json!({"type": "Model", "modelURL": "gone.glb"}),
            "gone.glb: there is no such file",
        ),
        (
            json!({"type": "Model", "modelURL": "sheet.gltf"}),
            "gone.png, which its modelURL needs",
        ),
        (
            json!({"type": "Box", "script": "throws.js"}),
            "nothing is not defined",
        ),
        (
            json!({"type": "Box", "script": "(function () { throw new Error('inline'); })"}),
            "inline",
        ),
        (
            json!({"type": "Box", "userData": "x".repeat(2000)}),
            "its userData is too large for one packet",
        ),
        (
            json!({"type": "Image", "imageURL": local}),
            "its imageURL works only on this computer",
        ),
        (
            json!({"type": "Box", "parentID": "typo"}),
            "its parent typo is",
        ),
        (
            json!({"type": "Box", "position": {"X": 1}}),
            "\"X\" is no part of position; did you mean \"x\"?",
        ),
        (
            json!({"type": "Box", "color": {"red": 1, "gren": 2}}),
            "did you mean \"green\"?",
        ),
        (
            json!({"type": "Box", "rotation": {"x": 0, "y": 90, "z": 0}}),
            "looks like degrees",
        ),
        (
            json!({"type": "Box", "dimensions": [1, -1, 1]}),
            "cannot be negative",
        ),
        (
            json!({"type": "Material", "materialURL": "materialData", "materialData": "{materials: 1}"}),
            "not valid JSON",
        ),
    ];
    let lines = cases.iter().zip(1..).map(|((entity, _), number)| {
        with(
            entity.clone(),
            json!({"id": id(number), "name": format!("case {number}")}),
        )
        .to_string()
    });
    home.write(
        "world.json",
        format!(
            "{{\"Entities\": [\r\n{}\r\n]}}",
            Vec::from_iter(lines).join(",\r\n")
        ),
    );

    let [text, json] = [&[][..], &["--json"]]
        .map(|more| home.run(&[&["check", "world.json", "--offline"], more].concat()));
    assert_eq!((text.status, json.status), (Some(1), Some(1)));
    let listed: Json = serde_json::from_str(&json.stdout).unwrap();
    assert_eq!(
        listed["findings"].as_array().unwrap().len(),
        cases.len(),
        "{listed:#}"
    );
    for ((_, words), number) in cases.iter().zip(1..) {
        let finding = &listed["findings"][number as usize - 1];
        assert!(
            finding["message"].as_str().unwrap().contains(words),
            "{finding}"
        );
        assert_eq!(
            json!([finding["name"], finding["id"], finding["line"]]),
            json!([format!("case {number}"), id(number), number + 1])
        );
        let start = format!(
            "world.json:{}: fault: \"case {number}\" {}: ",
            number + 1,
            id(number)
        );
        assert!(
            text.stdout
                .lines()
                .any(|line| line.starts_with(&start) && line.contains(words)),
            "{}",
            text.stdout
        );
    }
    assert_eq!(listed["heaviest_textures"][0]["pixels"], json!([8, 4]));
}

#[test]
fn a_sound_world_passes_as_a_file_and_as_a_domain_with_its_heaviest_model_first() {
    let home = Home::new();
    home.write("small.glb", ball(200));
    home.write("large.glb", ball(5000));
    let model = |name: &str| json!({"type": "Model", "name": name, "modelURL": format!("./{name}.glb"), "dimensions": 1, "ourNote": "\u{1b}[2J"});
    let world = home.world(json!([model("small"), model("large")]));
    let (_server, address) = home.serve(&world, &["--assets", "."]);
    for (address, warnings) in [(&world, 1), (&address, 0)] {
        let listed: Json =
            serde_json::from_str(&home.run(&["check", address, "--json"]).succeeded().stdout)
                .unwrap();
        assert_eq!(
            listed["findings"].as_array().unwrap().len(),
            warnings,
            "{listed:#}"
        );
        assert_eq!(listed["heaviest_models"][0]["name"], "large");
    }
}

#[test]
fn a_file_that_cannot_be_read_is_a_fault_with_its_line() {
    let home = Home::new();
    home.write("world.json", "{\"Entities\": [\n{\"type\": \"Box\"},\n]}");
    home.run(&["check", "world.json"]).failed(1, "at line 3");
    let outcome = home.run(&["check", "world.json", "--json"]);
    assert_eq!(
        (
            outcome.status,
            &serde_json::from_str::<Json>(&outcome.stdout).unwrap()["findings"][0]["line"]
        ),
        (Some(1), &json!(3))
    );
}
