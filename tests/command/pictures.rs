//! Pixels against values worked out by hand. The eye is at the origin, looking along -Z.

use serde_json::{Value as Json, json};

use crate::support::*;

#[test]
fn registration_and_parents_place_a_box_and_visibility_is_not_inherited() {
    let quarter_turn = [0.0, 0.0, 0.5_f64.sqrt(), 0.5_f64.sqrt()];
    let snapshot = draw(json!([
        card(
            json!({"parentID": id(1), "position": [0.2, 0, 0], "dimensions": [0.4, 0.2, 0], "registrationPoint": [0, 0, 0.5]})
        ),
        card(json!({"id": id(1), "visible": false, "color": BLUE, "rotation": quarter_turn})),
        card(json!({"id": id(2), "parentID": id(9), "color": BLUE})),
    ]));
    assert_eq!(snapshot.extent(RED), [80, 99, 40, 79]);
    assert_eq!(snapshot.extent(BLUE)[1], 0);
    let reason = format!("its parent {} is not in the world", id(9));
    assert_eq!(
        snapshot.report["skipped"],
        json!([{"id": id(2), "type": "Box", "reason": reason}])
    );
}

#[test]
fn alpha_blends_in_linear_colour_from_far_to_near() {
    let snapshot = draw(json!([
        card(json!({"alpha": 0.5})),
        card(json!({"color": [0, 255, 0], "alpha": 0.5, "position": [0, 0, -2]})),
        card(json!({"color": BLUE, "position": [0, 0, -3], "dimensions": [9, 9, 0]})),
        card(json!({"alpha": 0, "position": [0, 0, -0.5]})),
    ]));
    assert_color(snapshot.at(0.4, 0.0), [188, 0, 188]);
    assert_color(snapshot.at(0.0, 0.0), [188, 137, 137]);
}

#[test]
fn a_world_without_zones_has_the_default_light_and_a_quad_lies_flat() {
    let snapshot = draw(json!([
        {"type": "Box", "position": [-1, -1, -2], "dimensions": [1, 1, 1]},
        card(json!({"type": "Shape", "shape": "Quad", "position": [1, -0.5, -1.5], "dimensions": [1, 1, 1]})),
    ]));
    let [top, front] = [snapshot.at(-0.5, -0.26)[0], snapshot.at(-0.6, -0.6)[0]];
    // The default key light comes from (1, 1, 1), which Overte does not normalise, so both faces get all of it.
    assert_eq!([top, front], [253; 2]);
    assert_eq!(snapshot.extent(RED)[2..], [125, 149]);
}

#[test]
fn a_millimetre_is_kept_at_the_far_corner_of_a_domain() {
    let home = Home::new();
    let far = |offset: f64| {
        let entities = json!([
            {"type": "Empty", "id": id(1), "position": [16000, 16000, 16000]},
            card(json!({"parentID": id(1), "position": [offset, 0, -0.0105], "dimensions": [0.004, 0.004, 0]})),
            card(json!({"color": BLUE})),
        ]);
        home.snapshot(&home.world(entities), &["--eye", "16000,16000,16000"])
            .extent(RED)
    };
    assert_eq!(
        [far(0.0), far(0.0003)],
        [[80, 119, 80, 119], [83, 122, 80, 119]]
    );
}

#[test]
fn the_spawn_point_gives_the_eye_its_height_and_heading() {
    let home = Home::new();
    let entities = [card(
        json!({"position": [5000, 11.6, 8], "dimensions": [1, 0.5, 0]}),
    )];
    let world = home.write(
        "w.json",
        json!({"Version": 154, "Paths": {"/": "/5000,10,7/0,1,0,0"}, "Entities": entities})
            .to_string(),
    );
    assert_eq!(home.snapshot(&world, &[]).extent(RED), [50, 149, 75, 124]);
    let from_behind = home.snapshot(
        &world,
        &["--eye", "5000,11.6,10", "--look-at", "5000,11.6,0"],
    );
    assert_eq!(from_behind.extent(RED)[..2], [75, 124]);
}

#[test]
fn text_has_its_colours_margins_alignment_and_wrapping() {
    let sign = |more: Json| {
        let base = json!({"type": "Text", "text": "H", "lineHeight": 0.4, "textColor": RED, "backgroundColor": BLUE, "dimensions": [1.6, 1.2, 0]});
        draw(json!([with(card(base), more)]))
    };
    // An em is 34 pixels, and Roboto's capitals are 0.71 of it.
    let plain = sign(json!({"leftMargin": 0.1, "topMargin": 0.2}));
    assert_eq!(plain.extent(BLUE), [20, 179, 40, 159]);
    let [left, _, top, bottom] = plain.extent(RED);
    assert_eq!((left, top, bottom), (33, 70, 93));
    assert!(sign(json!({"alignment": "right"})).extent(RED)[0] > 150);
    assert_eq!(sign(json!({"text": "HHHHH HHHHH"})).extent(RED)[3], 113);
    assert!(sign(json!({"text": "漢"})).extent(RED)[1] > 35);
    assert_eq!(sign(json!({"backgroundAlpha": 0})).extent(BLUE)[1], 0);
    assert!(sign(json!({"textAlpha": 0.5})).extent([188, 0, 188])[1] > 0);

    let from_behind = sign(json!({"rotation": [0, 1, 0, 0]}));
    assert_eq!(
        (from_behind.extent(RED)[1], from_behind.extent(BLUE)[1]),
        (0, 179)
    );
}

#[test]
fn material_entities_stack_by_priority_fall_through_and_name_each_other() {
    let material = |number, priority, data: Json| json!({"type": "Material", "id": id(number), "parentID": id(1), "priority": priority, "materialURL": "materialData", "materialData": {"materials": data}});
    let blue = material(2, 1, json!({"albedo": [0, 0, 1], "unlit": true}));
    let over = |top: Json| draw(json!([top, blue, card(json!({"id": id(1)}))])).at(0.0, 0.0);
    assert_color(
        over(material(3, 0, json!({"albedo": [0, 1, 0], "unlit": true}))),
        BLUE,
    );
    assert_color(
        over(material(
            3,
            2,
            json!({"albedo": [0, 0.5, 0], "unlit": true}),
        )),
        [0, 128, 0],
    );
    assert_color(
        over(material(
            3,
            2,
            json!({"opacity": 0.5, "defaultFallthrough": true}),
        )),
        [0, 0, 188],
    );

    let dependent =
        json!({"type": "Material", "parentID": id(5), "priority": 1, "materialURL": id(2)});
    assert_color(
        draw(json!([dependent, blue, card(json!({"id": id(5)}))])).at(0.0, 0.0),
        BLUE,
    );
    let circular = draw(json!([
        with(dependent, json!({"id": id(2)})),
        card(json!({"id": id(5)}))
    ]));
    assert_color(circular.at(0.0, 0.0), RED);
    assert!(
        circular.report["skipped"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("8 deep")
    );
}

#[test]
fn wild_values_cost_only_their_own_entity() {
    let snapshot = draw(json!([
        card(json!({})),
        {"type": "Box", "position": ["NaN", 0, 0]},
        {"type": "Box", "dimensions": [1e39, 1, 1]},
        {"type": "Shape", "shape": "Torus", "innerRadius": "NaN", "alpha": "NaN", "rotation": [0, 0, 0, 0], "registrationPoint": "NaN", "position": [0, 0, 5]},
        {"type": "Box", "registrationPoint": "NaN", "position": [0, 0, 5]},
        {"type": "Text", "text": "x ".repeat(50_000), "lineHeight": 1e-30, "leftMargin": -1e38, "position": [0, 0, 5]},
        {"type": "Dragon"},
    ]));
    assert_eq!(snapshot.extent(RED), [50, 149, 50, 149]);
    assert_eq!(snapshot.report["skipped"].as_array().unwrap().len(), 4);
}
