//! Lamps, suns and things that move.

use serde_json::{Value as Json, json};

use super::wall::Served;
use crate::support::*;

/// The pixels 1.5 m to each side on the wall.
const SIDES: [[u32; 2]; 2] = [[50, 100], [150, 100]];

/// Waits until each side in turn has twice been lit while the other was dark.
#[track_caller]
fn light_keeps_changing_sides(release: &str, entities: Json) {
    let mut session = Session::start(release, false);
    let _client = session.visit(&[&session.home.world(entities)]);
    session.wait_to_read("Welcome");
    for lit in [0, 1, 0, 1] {
        session.wait_for_view("the light has changed sides", |view| {
            let light = SIDES.map(|[x, y]| linear(view[(x, y)].0)[0]);
            light[lit] > 0.4 && light[1 - lit] < 0.15
        });
    }
}

#[test]
fn a_lamp_that_a_script_moves_without_end_is_followed() {
    let script = editing("{position: {x: 1.5 * Math.sin(n / 7), y: 1.6, z: -2}}");
    let lamp = lamplight(json!({"position": [0, 1.6, -2], "intensity": 3, "script": script}));
    for release in ["0.52", "0.51"] {
        light_keeps_changing_sides(release, json!([plain_wall(), darkness(json!({})), lamp]));
    }
}

#[test]
fn a_lamp_on_a_parent_that_turns_without_end_is_followed() {
    let hub = json!({"id": id(4), "type": "Empty", "position": [0, 1.6, -2], "angularVelocity": [0, 0, 1], "angularDamping": 0});
    let lamp = lamplight(json!({"parentID": id(4), "position": [1.5, 0, 0], "intensity": 3}));
    light_keeps_changing_sides(
        "0.52",
        json!([plain_wall(), darkness(json!({})), hub, lamp]),
    );
}

#[test]
fn the_shadow_of_a_sun_that_turns_without_end_is_followed() {
    let script = editing("{keyLight: {direction: {x: Math.sin(n / 8), y: -1, z: -1}}}");
    let sun = sunlight(json!({"direction": [0, -1, -1], "castShadows": true}));
    // Above the view. Its shadow falls at eye height, up to 2 m to each side.
    let board = card(json!({"position": [0, 3.6, -1], "dimensions": [2, 1, 0]}));
    light_keeps_changing_sides(
        "0.52",
        json!([plain_wall(), board, with(sun, json!({"script": script}))]),
    );
}

#[test]
fn a_sun_that_turns_without_end_lights_each_of_two_walls_in_turn() {
    let script = editing("{keyLight: {direction: {x: Math.sin(n / 7), y: 0, z: -0.1}}}");
    let wall = |x: f32| json!({"type": "Box", "position": [x, 1.6, -3], "dimensions": [0.1, 4, 4]});
    let sun = with(sunlight(json!({})), json!({"script": script}));
    light_keeps_changing_sides("0.52", json!([wall(-1.5), wall(1.5), sun]));
}

#[test]
fn a_moving_box_takes_the_light_of_the_lamp_that_it_has_come_to() {
    let mut session = Session::start("0.52", false);
    let lamp = |number, x: f32, color| {
        lamplight(
            json!({"id": id(number), "position": [x, 1.6, -2], "dimensions": [5, 5, 5], "intensity": 3, "color": color}),
        )
    };
    // It spins, so that it is never merged with what stands still.
    let world = |x: f32| {
        json!([
            {"id": id(1), "type": "Box", "position": [x, 1.6, -3], "dimensions": [0.6, 0.6, 0.1], "angularVelocity": [0, 0, 1], "angularDamping": 0},
            darkness(json!({"id": id(2)})),
            lamp(3, -1.5, RED),
            lamp(4, 1.5, GREEN),
        ])
    };
    let _visit = Served::visit(&session, world(-1.5));
    session.wait_to_read("Welcome");
    for (x, pixel, color) in [
        (-1.5, SIDES[0], RED),
        (1.5, SIDES[1], GREEN),
        (-1.5, SIDES[0], RED),
    ] {
        session.home.world(world(x));
        session.wait_for_view("the box has its lamp's colour", |view| {
            main_color(view, pixel) == Some(color)
        });
    }
}
