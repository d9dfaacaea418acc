//! Against a domain that was written apart from the client and has its own encoder.

use std::{
    collections::BTreeSet,
    process::{Command, Stdio},
};

use serde_json::{Value as Json, json};

use crate::{scripts::entity_id, support::*};

/// Runs `visit` with the domain's address, then requires that the domain saw no fault.
fn with_domain(scenario: Json, visit: impl FnOnce(&Home, &str)) {
    let (Some(shared), true) = (shared(), has_program("python3")) else {
        return;
    };
    let mut command = Command::new("python3");
    command
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/replay_scenario.py"
        ))
        .arg(shared.join("tools"))
        .arg(scenario.to_string());
    let (mut domain, address) =
        Running::announcing(command.stdin(Stdio::piped()).stderr(Stdio::piped()));
    visit(&Home::new(), &address);
    domain.0.stdin.take();
    domain.outcome().succeeded();
}

fn ids<'a>(entities: impl IntoIterator<Item = &'a Json>) -> BTreeSet<String> {
    entities
        .into_iter()
        .map(|entity| {
            entity["id"]
                .as_str()
                .unwrap()
                .trim_matches(['{', '}'])
                .to_owned()
        })
        .collect()
}

#[test]
fn lists_the_recorded_entities_with_and_without_loss() {
    for loss in [0.0, 0.3] {
        with_domain(json!({"loss": loss}), |home, address| {
            let captures =
                std::fs::read(shared().unwrap().join("overte/captures/entities.json")).unwrap();
            let captures: Json = serde_json::from_slice(&captures).unwrap();
            let recorded = captures["captures"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(|capture| capture["expect"]["entities"].as_array());
            let listed = home.inspect(address, &["--timeout", "40"]);
            assert_eq!(ids(&listed), ids(recorded.flatten()));
            assert!(listed.iter().any(|entity| {
                entity["modelURL"]
                    .as_str()
                    .is_some_and(|url| url.ends_with("birthday_cake.glb"))
            }));
        });
    }
}

#[test]
fn reads_every_kind_of_value_and_every_type_in_each_generation() {
    for (generation, type_count) in [("v133", 16), ("v147", 18), ("v154", 21)] {
        let tables: Json =
            serde_json::from_str(include_str!("../../assets/protocols.json")).unwrap();
        let table = tables["generations"]
            .as_array()
            .unwrap()
            .iter()
            .find(|table| table["id"] == generation)
            .unwrap();
        let each_type = table["entity_types"].as_array().unwrap().iter().zip(100..);
        let mut entities = Vec::from_iter(each_type.map(
            |(kind, number)| json!({"id": id(number), "type": kind["name"], "name": kind["name"]}),
        ));
        let zone = "{01020304-0506-0708-090a-0b0c0d0e0f10}";
        entities.extend([
            json!({"id": id(1), "type": "Shape", "shape": "Cone", "color": [1, 2, 3], "parentID": zone, "renderWithZones": [zone], "tags": ["a", "é"]}),
            json!({"id": id(2), "type": "Model", "userData": "u".repeat(1200), "jointRotationsSet": [true, false, false, false, false, false, false, false, true], "jointTranslations": [[1, 2, 3]]}),
            json!({"id": id(3), "type": "Image", "subImage": [10, 20, 29, 59], "imageURL": "atp:/a.png", "emissive": true}),
            json!({"id": id(4), "type": "ParticleEffect", "emitRadiusStart": 0.25, "accelerationSpread": [4, 5, 6], "spinSpread": 2}),
        ]);
        with_domain(
            json!({"generation": generation, "entities": entities}),
            |home, address| {
                let listed = home.inspect(address, &["--report", "report.json"]);
                assert_eq!(home.json("report.json")["protocol"], generation);
                let [shape, model, image, particles, rest @ ..] = &listed[..] else {
                    panic!()
                };
                assert_eq!(
                    (&shape["shape"], &shape["color"]),
                    (&json!("Cone"), &json!({"red": 1, "green": 2, "blue": 3}))
                );
                assert_eq!(
                    (&shape["parentID"], &shape["renderWithZones"]),
                    (&json!(zone), &json!([zone]))
                );
                assert_eq!(
                    shape["tags"],
                    if generation == "v133" {
                        json!(null)
                    } else {
                        json!(["a", "é"])
                    }
                );
                assert_eq!(model["userData"].as_str().unwrap().len(), 1200);
                assert_eq!(
                    (
                        &model["jointRotationsSet"][8],
                        &model["jointTranslations"][0]["z"]
                    ),
                    (&json!(true), &json!(3.0))
                );
                assert_eq!(
                    (&image["subImage"], &image["emissive"]),
                    (
                        &json!({"x": 10, "y": 20, "width": 20, "height": 40}),
                        &json!(true)
                    )
                );
                assert_eq!(
                    (
                        &particles["emitRadiusStart"],
                        &particles["accelerationSpread"]["y"]
                    ),
                    (&json!(0.25), &json!(5.0))
                );
                assert_eq!(
                    (&particles["spinSpread"], particles.get("radiusStart")),
                    (&json!(2.0), None)
                );
                assert_eq!(
                    rest.iter()
                        .filter(|entity| entity["name"] == entity["type"])
                        .count(),
                    type_count
                );
            },
        );
    }
}

#[test]
fn follows_live_edits_lost_edits_erases_and_lifetimes_across_the_wrap_with_a_wrong_clock() {
    let cube = |number, name: &str| json!({"id": entity_id(number), "type": "Box", "name": name});
    for (generation, clock_ahead) in [("v147", 3600), ("v154", -3600)] {
        let mortal =
            |number, name, lifetime| with(cube(number, name), json!({"lifetime": lifetime}));
        // The lost edit of the third is sent again after its erase, and must not bring it back.
        let later = json!([
            {"edit": cube(1, "edited")}, {"edit": cube(3, "late"), "lose": true}, {"erase": entity_id(3)}, {"edit": cube(2, "repaired"), "lose": true},
            {"edit": mortal(4, "brief", 1)}, {"edit": mortal(5, "lasting", 600)},
        ]);
        let watcher = with(cube(6, ""), json!({"script": watch("names:", NAMES)}));
        let entities = [cube(1, "old"), cube(2, "old"), cube(3, "old"), watcher];
        let scenario = json!({"generation": generation, "entities": entities, "later": later, "first_sequence": 65532, "clock_ahead": clock_ahead});
        with_domain(scenario, |_, address| {
            let session = Session::start("0.52", false);
            let mut client = session.visit(&[address]);
            client.wait_for_print("names: edited lasting repaired");
            assert_eq!(client.leave()["entities"], 4);
        });
    }
}

#[test]
fn an_unknown_protocol_says_what_to_do() {
    with_domain(json!({"signature": "00".repeat(16)}), |home, address| {
        let outcome = home.run(&["inspect", address]);
        outcome.failed(
            1,
            "none of the protocols that Planetfall knows (v154, v147, v133). Update Planetfall",
        );
        outcome.failed(1, "Domain version: replay");
    });
}

#[test]
fn the_recorded_world_is_drawn_and_its_fragments_are_reported() {
    with_domain(json!({}), |home, address| {
        let report = home.snapshot(address, &["--offline"]).report;
        let reasons = Vec::from_iter(
            report["skipped"]
                .as_array()
                .unwrap()
                .iter()
                .map(|skipped| skipped["reason"].as_str().unwrap()),
        );
        assert!(
            reasons.iter().any(|reason| reason.contains("only part")),
            "{reasons:?}"
        );
        assert!(report["compositor"]["triangles"].as_u64().unwrap() > 0);
    });
}
