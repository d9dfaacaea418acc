//! Lit pixels against Overte's formulas, worked out by hand. A white surface shows 0.97 of direct light.

use serde_json::{Value as Json, json};

use crate::support::*;

/// Two triangles, 100 m wide and 3 m ahead.
fn wall() -> Json {
    json!({"type": "Shape", "shape": "Quad", "position": [0, 0, -3], "dimensions": [100, 0.01, 100], "rotation": [1, 0, 0, 1]})
}

fn lamp(more: Json) -> Json {
    with(
        json!({"type": "Light", "dimensions": [20, 20, 20], "intensity": 10, "falloffRadius": 1}),
        more,
    )
}

fn sun(direction: [f32; 3], more: Json) -> Json {
    let key = with(json!({"intensity": 1, "direction": direction}), more);
    darkness(json!({"keyLightMode": "enabled", "keyLight": key}))
}

#[track_caller]
fn assert_light(seen: [u8; 3], expected: f32) {
    let seen = ((f32::from(seen[0]) / 255.0 + 0.055) / 1.055).powf(2.4);
    assert!(
        (seen - expected).abs() <= expected * 0.05,
        "{seen}, not {expected}"
    );
}

#[test]
fn a_point_light_makes_a_round_pool_on_two_triangles() {
    let pool = draw(json!([darkness(json!({})), wall(), lamp(json!({}))]));
    // 10 / (1 + d)² × 3 / d × 0.97, where d is 3, 3.354 and 4.036 m.
    assert_light(pool.at(0.0, 0.0), 0.606);
    for (right, up) in [(1.0, 0.0), (0.0, -1.0), (-0.6, 0.8), (-0.8, -0.6)] {
        assert_light(pool.at(right * 0.5, up * 0.5), 0.458);
        assert_light(pool.at(right * 0.9, up * 0.9), 0.284);
    }
}

#[test]
fn a_light_fades_out_over_the_last_metre_of_its_box() {
    let short = lamp(json!({"dimensions": [7, 7, 7]}));
    let pool = draw(json!([darkness(json!({})), wall(), short]));
    assert_light(pool.at(0.0, 0.0), 0.303);
    assert_color(pool.at(0.7, 0.0), BLACK);
}

#[test]
fn a_spotlight_has_a_clean_edge() {
    let spot = lamp(json!({"isSpotlight": true, "cutoff": 30, "exponent": 0}));
    let pool = draw(json!([darkness(json!({})), wall(), spot]));
    // The edge is at tan 30° = 0.577.
    for degrees in (0..360).step_by(15) {
        let (up, right) = (degrees as f32).to_radians().sin_cos();
        assert_light(pool.at(right * 0.55, up * 0.55), 0.434);
        assert_color(pool.at(right * 0.605, up * 0.605), BLACK);
    }
}

#[test]
fn the_key_light_comes_from_its_direction_turned_with_the_zone() {
    let lit_by = |zone: Json| draw(json!([zone, wall()])).at(0.0, 0.0);
    assert_light(lit_by(sun([0.0, 0.0, -1.0], json!({}))), 0.97);
    assert_light(lit_by(sun([0.866, 0.0, -0.5], json!({}))), 0.485);
    assert_color(lit_by(sun([0.0, 0.0, 1.0], json!({}))), BLACK);
    // A quarter turn to the left takes +X to -Z.
    let turned = json!({"rotation": [0, 1, 0, 1]});
    assert_light(lit_by(with(sun([1.0, 0.0, 0.0], json!({})), turned)), 0.97);
}

#[test]
fn shadows_fall_where_the_zone_and_the_entity_ask_for_them() {
    let shaded = |zone_casts: bool, entity_casts: bool| {
        let zone = sun([-1.0, 0.0, -1.0], json!({"castShadows": zone_casts}));
        let board = card(json!({"position": [2, 0, -1], "canCastShadow": entity_casts}));
        draw(json!([zone, wall(), board]))
    };
    let shadow = shaded(true, true);
    assert_color(shadow.at(0.0, 0.0), BLACK);
    assert_color(shadow.at(0.13, 0.13), BLACK);
    assert_light(shadow.at(0.2, 0.0), 0.686);
    assert_light(shaded(false, true).at(0.0, 0.0), 0.686);
    assert_light(shaded(true, false).at(0.0, 0.0), 0.686);
}

/// A board whose shadow falls on a wall, straight ahead of a standing visitor.
fn shadowed_wall(board_script: &str) -> [Json; 3] {
    [
        sun([-1.0, 0.0, -1.0], json!({"castShadows": true})),
        wall(),
        card(json!({"position": [2, 1.6, -1], "script": board_script})),
    ]
}

fn wait_for_shadow(session: &mut Session) {
    session.wait_for_view("the lit wall has a shadow on it", |view| {
        close(view[(100, 100)].0, BLACK, 2) && view[(130, 100)][0] > 200
    });
}

#[test]
fn a_world_that_changes_on_every_frame_still_gets_its_shadows() {
    let mut session = Session::start("0.52", false);
    let script = "(function () { Script.setInterval(function () { Entities.addEntity({type: 'Sphere', lifetime: 1}, 'local'); }, 8); })";
    let spheres =
        (0..100).map(|number| json!({"type": "Sphere", "position": [number % 10, 0, number / 10]}));
    let world = session
        .home
        .world(spheres.chain(shadowed_wall(script)).collect());
    let mut client = session.visit(&[&world]);
    wait_for_shadow(&mut session);
    assert_eq!(client.leave()["scripts"]["running"], 1);
}

#[test]
fn edits_of_a_description_keep_the_shadow_and_load_nothing() {
    let mut session = Session::start("0.52", false);
    let script = "(function () { this.preload = function (id) { var count = 0; Script.setInterval(function () { \
        Entities.editEntity(id, {description: 'number ' + ++count}); print('description ' + count); }, 200); }; })";
    let client = session.visit(&[&session.home.world(json!(shadowed_wall(script)))]);
    let wait_for_edits = || {
        let count = client.printed("description").len() + 5;
        client.wait_for_print(&format!("description {count}"));
    };
    session.wait_to_read("Welcome");
    wait_for_edits();
    wait_for_shadow(&mut session);
    let loads = session.ask("")["loads"].take();
    wait_for_edits();
    assert_color(session.centre().0, BLACK);
    assert_eq!(session.ask("")["loads"], loads);
}

#[test]
fn a_light_on_a_turning_parent_shows_an_edit() {
    let mut session = Session::start("0.52", false);
    let world = |color: [u8; 3]| {
        json!([
            darkness(json!({"id": id(1)})),
            with(wall(), json!({"id": id(2)})),
            {"id": id(3), "type": "Empty", "position": [0, 1.6, -2], "angularVelocity": [0, 0.01, 0], "angularDamping": 0},
            lamp(json!({"id": id(4), "parentID": id(3), "color": color, "intensity": 50})),
        ])
    };
    let (_domain, address) = session.home.serve(&session.home.world(world(RED)), &[]);
    let _client = session.visit(&[&address]);
    session.wait_to_read("Welcome");
    session.wait_to_see(RED);
    session.home.world(world(GREEN));
    session.wait_to_see(GREEN);
}

#[test]
fn ambient_light_has_its_colour_and_is_dimmer_in_a_corner() {
    let ambient = json!({"ambientIntensity": 0.5, "ambientColor": RED});
    let zone = darkness(json!({"ambientLightMode": "enabled", "ambientLight": ambient}));
    let side = json!({"type": "Box", "position": [1.5, 0, -2], "dimensions": [0.1, 9, 2]});
    let room = draw(json!([zone, wall(), side]));
    assert_light(room.at(-0.8, 0.0), 0.5);
    assert_eq!(room.at(-0.8, 0.0)[1..], [0, 0]);
    assert!(room.at(0.46, 0.0)[0] < 175, "{:?}", room.at(0.46, 0.0));
}

#[test]
fn haze_hides_95_percent_at_its_range() {
    let hazy = |range: f32| {
        let haze = json!({"hazeRange": range, "hazeColor": RED});
        draw(json!([
            darkness(json!({"hazeMode": "enabled", "haze": haze})),
            wall()
        ]))
    };
    assert_light(hazy(3.0).at(0.0, 0.0), 0.95);
    // 1 - 0.05 ^ (d / 12), where d is 3 and 4.036 m.
    let thin = hazy(12.0);
    assert_light(thin.at(0.0, 0.0), 0.527);
    assert_light(thin.at(0.9, 0.0), 0.635);
}
