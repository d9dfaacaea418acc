//! Things that move by themselves, and models whose joints move.

use std::f32::consts::FRAC_1_SQRT_2;

use serde_json::{Value as Json, json};

use crate::support::*;

/// A strip 0.2 wide from (0, -0.5) to (0, 0.5). Its upper half follows the joint `elbow` at the origin,
/// which its animation turns to the left in the second of two frames.
fn write_arm(home: &Home) -> Json {
    let corners: [[f32; 3]; 8] = [-0.5, 0.0, 0.0, 0.5]
        .map(|y| [[-0.1, y, 0.0], [0.1, y, 0.0]])
        .concat()
        .try_into()
        .unwrap();
    let joints = [0, 0, 0, 0, 1, 1, 1, 1].map(|joint: u8| [joint, 0, 0, 0]);
    let binary: [&[u8]; 5] = [
        bytemuck::cast_slice(&corners),
        bytemuck::cast_slice(&joints),
        bytemuck::cast_slice(&[[1.0_f32, 0.0, 0.0, 0.0]; 8]),
        bytemuck::cast_slice(&[0.0_f32, 1.0 / 30.0]),
        bytemuck::cast_slice(&[0.0, 0.0, 0.0, 1.0, 0.0, 0.0, FRAC_1_SQRT_2, FRAC_1_SQRT_2]),
    ];
    home.write("arm.bin", binary.concat());
    let accessor = |offset, component, shape, count| json!({"bufferView": 0, "byteOffset": offset, "componentType": component, "type": shape, "count": count});
    let arm = json!({
        "asset": {"version": "2.0"}, "scenes": [{"nodes": [0, 2]}], "skins": [{"joints": [0, 1]}],
        "nodes": [{"name": "shoulder", "children": [1]}, {"name": "elbow"}, {"mesh": 0, "skin": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "JOINTS_0": 1, "WEIGHTS_0": 2}, "mode": 5, "material": 0}]}],
        "materials": [{"extensions": {"KHR_materials_unlit": {}}, "pbrMetallicRoughness": {"baseColorFactor": [1, 0, 0, 1]}}],
        "animations": [{"channels": [{"sampler": 0, "target": {"node": 1, "path": "rotation"}}], "samplers": [{"input": 3, "output": 4}]}],
        "buffers": [{"uri": "arm.bin", "byteLength": 296}], "bufferViews": [{"buffer": 0, "byteLength": 296}],
        "accessors": [
            accessor(0, 5126, "VEC3", 8), accessor(96, 5121, "VEC4", 8), accessor(128, 5126, "VEC4", 8),
            accessor(256, 5126, "SCALAR", 2), accessor(264, 5126, "VEC4", 2),
        ],
    });
    home.write("arm.gltf", arm.to_string());
    // Twice as wide as its file.
    json!({"id": id(1), "type": "Model", "modelURL": "arm.gltf", "position": [0, 0, -1], "dimensions": [0.4, 1, 0]})
}

#[test]
fn a_skin_bends_alike_by_animation_and_by_override_and_carries_a_child() {
    let home = Home::new();
    let arm = write_arm(&home);
    let hand = card(json!({
        "parentID": id(1), "parentJointIndex": 1, "color": BLUE, "position": [0, 0.6, 0.002], "dimensions": [0.1, 0.1, 0],
    }));
    let draw = |more: Json| {
        let world = home.world(json!([with(arm.clone(), more), hand]));
        let snapshot = home.snapshot(&world, &["--eye", "0,0,0", "--no-sky"]);
        [snapshot.extent(RED), snapshot.extent(BLUE)]
    };
    assert_eq!(draw(json!({})), [[80, 119, 50, 149], [95, 104, 35, 44]]);
    for bent in [
        json!({"animation": {"url": "arm.gltf", "currentFrame": 1}}),
        json!({"animation": {"url": "arm.gltf", "currentFrame": 3, "running": true, "hold": true}}),
        json!({"jointRotations": [[0, 0, 0, 1], [0, 0, 1, 1]], "jointRotationsSet": [false, true]}),
    ] {
        assert_eq!(
            draw(bent.clone()),
            [[0, 119, 90, 149], [35, 44, 95, 104]],
            "{bent}"
        );
    }
    validate(&home.baked_files());
}

#[test]
fn a_child_on_a_joint_is_where_it_is_drawn_for_scripts_and_pointers() {
    let mut session = Session::start("0.52", false);
    let bent = json!({
        "id": id(2), "position": [0, 1.6, -2], "jointRotations": [[0, 0, 0, 1], [0, 0, 1, 1]], "jointRotationsSet": [false, true],
    });
    let script = "(function () { this.hoverEnterEntity = function () { print('hand hovered'); }; \
        this.preload = function (id) { Script.setInterval(function () { \
            print('hand at x = ' + Entities.getEntityProperties(id).position.x.toFixed(1)); }, 250); }; })";
    let hand = card(json!({
        "parentID": id(2), "parentJointIndex": 1, "color": BLUE, "position": [0, 0.6, 0.2], "dimensions": [0.1, 0.1, 0.1], "script": script,
    }));
    let arm = with(write_arm(&session.home), bent);
    let client = session.visit(&[&session.home.world(json!([arm, hand]))]);
    session.wait_to_read("Welcome");
    session.ask("head -0.6 0 0 0");
    session.wait_to_see(BLUE);
    client.wait_for_print("hand at x = -0.6");
    session.ask("right aim -0.6 0 0 -0.6 0 -1");
    client.wait_for_print("hand hovered");
}

#[test]
fn an_animation_plays_in_both_releases_without_loading_again() {
    for release in ["0.52", "0.51"] {
        let mut session = Session::start(release, false);
        let waving = json!({"position": [0, 1.3, -2], "animation": {"url": "arm.gltf", "running": true, "fps": 1}});
        // The one in view is the last of a dozen.
        let arm = with(write_arm(&session.home), waving);
        let copy = |number: u32| {
            with(
                arm.clone(),
                json!({"id": id(number), "position": [12 - number, 1.3, -2]}),
            )
        };
        let world = session.home.world((1..=12).map(copy).collect());
        let _client = Running(session.client(&[&world]).spawn().unwrap());
        let loads = [(); 3].map(|()| {
            session.wait_to_see(RED);
            session.wait_to_see(BLACK);
            session.ask("")["loads"].clone()
        });
        assert_eq!(loads[1], loads[2]);
    }
}

#[test]
fn a_real_skinned_fbx_is_the_same_posed_in_its_file_or_by_the_compositor() {
    let Some(shared) = shared() else { return };
    let file = files_under(&shared.join("corpus/models"))
        .into_iter()
        .find(|file| file.ends_with("stickMilad_whiskers_rigged.fbx"));
    let home = Home::new();
    let url = format!("file://{}", file.unwrap().display());
    let draw = |frame: u32, running: bool| {
        let animation = json!({"url": url, "currentFrame": frame, "running": running, "hold": true, "allowTranslation": true});
        let model = json!({"type": "Model", "modelURL": url, "position": [0, 0, -1.2], "rotation": [0.3, 0.5, 0, 1], "dimensions": [1, 1.4, 0.5], "animation": animation});
        let ambient = json!({"ambientLightMode": "enabled", "ambientLight": {"ambientIntensity": 1, "ambientColor": WHITE}, "ambientOcclusionMode": "disabled"});
        home.snapshot(
            &home.world(json!([model, darkness(ambient)])),
            &["--eye", "0,0,0", "--no-sky", "--offline"],
        )
    };
    let first = draw(0, false);
    let later = draw(150, false);
    assert!(
        first.mean_difference(&later) > 0.3,
        "{}",
        first.mean_difference(&later)
    );
    assert!(later.mean_difference(&draw(150, true)) < 0.05);
}

#[test]
fn a_velocity_carries_a_served_entity_and_its_child_until_damping_stops_them() {
    let home = Home::new();
    // It travels 6 / 90 / (1 - 0.001 ^ (1 / 90)) = 0.90 m.
    let world = home.world(json!([
        {"id": id(1), "type": "Empty", "position": [-0.5, 1.6, -1], "velocity": [6, 0, 0], "damping": 0.999},
        card(json!({"parentID": id(1), "position": [0, 0, 0], "dimensions": [0.2, 0.2, 0]})),
    ]));
    assert_eq!(home.snapshot(&world, &["--no-sky"]).extent(RED)[0], 40);
    // How far it gets in a snapshot depends on the frames that fit in the time.
    let later = home.snapshot(&world, &["--no-sky", "--after", "1"]);
    assert!((41..=130).contains(&later.extent(RED)[0]));

    let (_domain, address) = home.serve(&world, &[]);
    for arguments in [&[&*world][..], &[&address, "--raw-motion"]] {
        let mut session = Session::start("0.52", false);
        let _client = session.visit(arguments);
        session.wait_for_view("it has arrived", |view| extent(view, RED)[0] == 130);
        session.ask("wait 30");
        assert_eq!(extent(&session.view(), RED)[0], 130);
    }
}

#[test]
fn more_movers_than_there_are_nodes_all_arrive() {
    let mut session = Session::start("0.52", false);
    let mover = |number: u32| {
        let position = [-0.5, 1.6 + f64::from(number) / 50.0 - 0.99, -1.0];
        card(
            json!({"position": position, "dimensions": [0.2, 0.02, 0], "velocity": [6, 0, 0], "damping": 0.999}),
        )
    };
    let world = session.home.world((0..100).map(mover).collect());
    // This many file descriptors allow 32 nodes.
    let limited = "ulimit -n 1024 && exec \"$@\"";
    let mut command = session.program("sh");
    command.args(["-c", limited, "sh", PLANETFALL, &world, "--no-sky"]);
    let _client = Client::start(&session.home, &mut command);
    session.wait_for_view("all have arrived", |view| {
        (0..200).all(|row| view[(131, row)].0 == RED && view[(128, row)].0 == BLACK)
    });
}

#[test]
fn a_crowd_of_spheres_is_simplified_and_each_is_still_seen() {
    let home = Home::new();
    let sphere = |number: u32| {
        let position = [
            f64::from(number % 110) * 2.0 - 109.0,
            f64::from(number / 110) * 2.0 - 109.0,
            -110.0,
        ];
        json!({"type": "Sphere", "unlit": true, "position": position, "dimensions": [1, 1, 1]})
    };
    let lens = [
        "--size", "880x880", "--fov", "90", "--eye", "0,0,0", "--no-sky",
    ];
    let snapshot = home.snapshot(&home.world((0..12_100).map(sphere).collect()), &lens);
    assert!((0..12_100).all(|number| {
        snapshot
            .picture
            .get_pixel(number % 110 * 8 + 4, number / 110 * 8 + 4)
            .0
            == WHITE
    }));
    assert!(snapshot.report["compositor"]["triangles"].as_u64().unwrap() < 12_100 * 50);
}
