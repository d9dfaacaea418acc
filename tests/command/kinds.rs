//! The rarer entity types and the properties that change how any type is drawn.

use std::io::Write;

use base64::prelude::*;
use flate2::{Compression, write::ZlibEncoder};
use serde_json::{Value as Json, json};

use crate::support::*;

#[test]
fn a_poly_line_is_a_ribbon_of_its_stroke_width() {
    let ribbon = draw(json!([{
        "type": "PolyLine", "position": [0, 0, -1], "dimensions": [1, 1, 1], "color": RED,
        "linePoints": [[-0.4, 0.2, 0], [0.3, 0.2, 0]], "normals": [[0, 0, 1], [0, 0, 1]], "strokeWidths": [0.2, 0.2],
    }]));
    assert_eq!(ribbon.extent(RED), [60, 129, 70, 89]);
}

#[test]
fn a_line_joins_its_points() {
    let line = draw(json!([{
        "type": "Line", "position": [0, 0, -0.1], "dimensions": [1, 1, 1], "color": RED,
        "linePoints": [[-0.05, 0, 0], [0.05, 0, 0], [0.05, 0.05, 0]],
    }]));
    assert_color(line.at(0.0, 0.0), RED);
    assert_color(line.at(0.5, 0.3), RED);
    assert_color(line.at(0.0, 0.25), BLACK);
}

#[test]
fn a_grid_has_lines_at_its_spacing() {
    let grid = draw(json!([card(
        json!({"type": "Grid", "dimensions": [2, 2, 0], "minorGridEvery": 0.8, "followCamera": false})
    )]));
    assert_color(grid.at(0.0, 0.3), RED);
    assert_color(grid.at(0.8, 0.3), RED);
    assert_color(grid.at(0.4, 0.3), BLACK);
}

#[test]
fn a_gizmo_is_a_ring() {
    let ring = json!({
        "innerRadius": 0.5, "innerStartColor": RED, "innerEndColor": RED, "outerStartColor": RED, "outerEndColor": RED,
    });
    let gizmo = draw(json!([
        {"type": "Gizmo", "position": [0, 0, -1], "dimensions": [1, 0.01, 1], "rotation": [1, 0, 0, 1], "ring": ring}
    ]));
    assert_eq!(gizmo.extent(RED), [50, 149, 50, 149]);
    assert_color(gizmo.at(0.3, 0.0), RED);
    assert_color(gizmo.at(0.2, 0.0), BLACK);
}

#[test]
fn a_poly_vox_shows_its_solid_voxels() {
    let mut packer = ZlibEncoder::new(Vec::new(), Compression::default());
    packer.write_all(&[0, 0, 0, 0, 0, 0, 0, 255]).unwrap();
    let packed = packer.finish().unwrap();
    let lengths = [packed.len() as u32 + 4, 8].map(u32::to_be_bytes).concat();
    let data = BASE64_STANDARD.encode([&[0, 2, 0, 2, 0, 2], &lengths[..], &packed].concat());
    let sun = json!({"intensity": 2, "color": RED, "direction": [0, 0, -1]});
    let voxels = draw(json!([
        darkness(json!({"keyLightMode": "enabled", "keyLight": sun})),
        {"type": "PolyVox", "position": [0, 0, -1.5], "dimensions": [1, 1, 1], "voxelVolumeSize": [2, 2, 2], "voxelSurfaceStyle": 2, "voxelData": data},
    ]));
    assert_eq!(voxels.extent(RED), [100, 149, 50, 99]);
}

#[test]
fn a_billboard_faces_the_visitor() {
    let edge_on = |mode: &str| {
        let turned = json!({"position": [1, 0, -2], "rotation": [0, 0.5257, 0, 0.8507], "billboardMode": "none"});
        let entity = match mode {
            "none" => card(turned),
            _ => card(json!({"position": [1, 0, -2], "billboardMode": mode})),
        };
        let home = Home::new();
        let view = ["--eye", "3,0,-2", "--look-at", "1,0,-2", "--no-sky"];
        home.snapshot(&home.world(json!([entity])), &view)
            .extent(RED)
    };
    assert_eq!(edge_on("yaw"), [75, 124, 75, 124]);
    assert_eq!(edge_on("full"), [75, 124, 75, 124]);
    assert_ne!(edge_on("none"), [75, 124, 75, 124]);
}

#[test]
fn a_near_billboard_turns_among_too_many_far_ones_which_are_reported() {
    let mut session = Session::start("0.52", false);
    let billboard = |number: u32, position: Json| {
        card(json!({"id": id(number), "position": position, "billboardMode": "yaw"}))
    };
    // The near one is the last, both in the file and by its ID.
    let far = (100..700).map(|number| billboard(number, json!([number % 30, number / 30, 500])));
    let near = billboard(700, json!([0, 1.6, -3]));
    let mut client = session.visit(&[&session.home.world(far.chain([near]).collect())]);
    session.wait_to_read("Welcome");
    session.wait_to_see(RED);
    // From here it is edge on until it turns.
    session.ask("head 3 0 -3 90");
    session.wait_to_see(RED);

    let report = client.leave();
    let skipped = report["skipped"].as_array().unwrap();
    // At most 512 of the 601 have a node.
    assert!(skipped.len() >= 89, "{skipped:?}");
    assert!(skipped.iter().all(|line| line["id"] != id(700)));
}

#[test]
fn a_wireframe_box_has_edges_and_no_faces() {
    let wires = draw(json!([card(
        json!({"primitiveMode": "lines", "position": [0, 0, -0.15], "dimensions": [0.1, 0.1, 0.1]})
    )]));
    assert_color(wires.at(0.5, 0.0), RED);
    assert_color(wires.at(0.0, 0.0), BLACK);
}

#[test]
fn what_cannot_be_drawn_has_a_stand_in_and_a_reason() {
    let shader = json!({"ProceduralEntity": {"shaderUrl": "glow.fs"}}).to_string();
    let snapshot = draw(json!([
        {"id": id(1), "type": "Web", "sourceUrl": "https://example.invalid/", "position": [-0.5, 0.5, -1], "dimensions": [0.8, 0.6, 0.01]},
        card(json!({"id": id(2), "position": [1, 0, -2], "userData": shader})),
        card(json!({"id": id(3), "position": [-1, -1, -2], "mirrorMode": "mirror", "color": BLUE})),
    ]));
    assert_color(snapshot.at(-0.5, 0.75), [231, 234, 237]);
    assert_color(snapshot.at(0.5, 0.0), RED);
    assert_color(snapshot.at(-0.5, -0.5), BLUE);
    let skipped = snapshot.report["skipped"].as_array().unwrap();
    for (number, words) in [(1, "address"), (2, "custom shader"), (3, "the view in it")] {
        let line = skipped
            .iter()
            .find(|line| line["id"] == id(number))
            .unwrap();
        assert!(line["reason"].as_str().unwrap().contains(words), "{line}");
    }
    assert!(snapshot.failed_assets().is_empty());
}

#[test]
fn a_long_address_takes_several_lines_of_its_card() {
    let address = format!("https://example.invalid/{}", "H".repeat(200));
    let page = json!({"type": "Web", "sourceUrl": address, "position": [0, 0, -1], "dimensions": [2, 2, 0.01]});
    let picture = draw(json!([page])).picture;
    let is_inked = |row: &u32| (20..180).any(|x| picture[(x, *row)].0[0] < 150);
    let inked_rows = (20..180).filter(is_inked).count();
    assert!(inked_rows >= 12, "{inked_rows}");
}

#[test]
fn a_shader_that_is_set_after_loading_is_reported() {
    let mut session = Session::start("0.52", false);
    let world = |user_data: &str, marker: [u8; 3]| {
        json!([
            card(json!({"id": id(1), "position": [1, 1.6, -2], "userData": user_data})),
            card(json!({"id": id(2), "position": [0, 1.6, -2], "color": marker})),
        ])
    };
    let (_domain, address) = session.home.serve(&session.home.world(world("", RED)), &[]);
    let mut client = session.visit(&[&address]);
    session.wait_to_read("Welcome");
    // The shader changes no pixel, so a later edit of the other card shows that it has been dealt with.
    let shader = json!({"ProceduralEntity": {"shaderUrl": "glow.fs"}}).to_string();
    for marker in [GREEN, BLUE] {
        session.home.world(world(&shader, marker));
        session.wait_to_see(marker);
    }
    let skipped = client.leave()["skipped"].take();
    assert_eq!(skipped[0]["id"], id(1), "{skipped}");
    assert!(skipped[0]["reason"].to_string().contains("custom shader"));
}
