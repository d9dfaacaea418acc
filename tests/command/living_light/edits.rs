//! Edits of the colour and strength of lamps and of the sun.

use std::collections::HashSet;

use glam::Vec3;
use serde_json::{Value as Json, json};

use super::wall::{Served, Spot, Wall};
use crate::support::*;

#[derive(Clone, Copy)]
enum Source {
    Lamp,
    Sun,
}

impl Source {
    /// At strength 1, either makes the middle of a white wall about half as bright as can be shown.
    fn intensity(self, strength: f32) -> f32 {
        match self {
            Self::Lamp => strength * 8.0,
            Self::Sun => strength * 0.5,
        }
    }

    fn properties(self, color: [u8; 3], strength: f32) -> Json {
        let light = json!({"color": color, "intensity": self.intensity(strength)});
        match self {
            Self::Lamp => light,
            Self::Sun => json!({"keyLight": light}),
        }
    }

    fn world(self, wall: &Json, strength: f32, script: &str) -> Json {
        let light = json!({"intensity": self.intensity(strength)});
        let script = json!({"script": script});
        match self {
            Self::Lamp => json!([
                wall,
                darkness(json!({"id": id(2)})),
                with(lamplight(light), script)
            ]),
            Self::Sun => json!([wall, with(sunlight(light), script)]),
        }
    }

    fn light(self, spot: Spot, color: [u8; 3], strength: f32) -> Vec3 {
        let share = match self {
            Self::Lamp => spot.in_lamplight(),
            Self::Sun => spot.in_sun(),
        };
        Vec3::from(linear(color)) * share * self.intensity(strength)
    }
}

fn endless_edits_keep_showing(release: &str, source: Source, wall: Wall) {
    let mut session = Session::start(release, false);
    let states = [
        (RED, 1.0),
        (GREEN, 0.5),
        (BLUE, 1.5),
        (WHITE, 0.25),
        (WHITE, 1.0),
    ];
    let edits = json!(states.map(|(color, strength)| source.properties(color, strength)));
    let script = editing(&format!("{edits}[n % {}]", states.len()));
    let world = source.world(&wall.entity(&session.home), 1.0, &script);
    let _client = session.visit(&[&session.home.world(world)]);
    session.wait_to_read("Welcome");
    // Backwards, so that each state takes another turn of the script.
    for (color, strength) in states.repeat(2).into_iter().rev() {
        wall.wait_for(&mut session, |spot| source.light(spot, color, strength));
    }
}

#[test]
fn a_lamp_edited_ten_times_a_second_keeps_showing_on_a_plain_wall() {
    endless_edits_keep_showing("0.52", Source::Lamp, Wall::Plain);
}

#[test]
fn a_lamp_edited_ten_times_a_second_keeps_showing_on_a_texture() {
    for release in ["0.52", "0.51"] {
        endless_edits_keep_showing(release, Source::Lamp, Wall::Textured);
    }
}

#[test]
fn a_sun_edited_ten_times_a_second_keeps_showing_on_a_plain_wall() {
    for release in ["0.52", "0.51"] {
        endless_edits_keep_showing(release, Source::Sun, Wall::Plain);
    }
}

#[test]
fn a_sun_edited_ten_times_a_second_keeps_showing_on_a_texture() {
    endless_edits_keep_showing("0.52", Source::Sun, Wall::Textured);
}

fn strength_changes_without_loads(release: &str, source: Source, wall: Wall) {
    let mut session = Session::start(release, false);
    let entity = wall.entity(&session.home);
    let _visit = Served::visit(&session, source.world(&entity, 1.0, ""));
    let loads = session.wait_for_arrival();
    wall.wait_for(&mut session, |spot| source.light(spot, WHITE, 1.0));
    for strength in [0.4, 1.6, 0.0, 1.0] {
        session.home.world(source.world(&entity, strength, ""));
        wall.wait_for(&mut session, |spot| source.light(spot, WHITE, strength));
    }
    assert_eq!(session.ask("")["loads"], loads, "models were loaded");
}

#[test]
fn the_strength_of_a_lamp_changes_without_loading_a_model() {
    strength_changes_without_loads("0.52", Source::Lamp, Wall::Textured);
    strength_changes_without_loads("0.51", Source::Lamp, Wall::Plain);
}

#[test]
fn the_strength_of_the_sun_changes_without_loading_a_model() {
    strength_changes_without_loads("0.52", Source::Sun, Wall::Plain);
    strength_changes_without_loads("0.51", Source::Sun, Wall::Textured);
}

fn switching_shows_in_total_darkness(off: Json) {
    for wall in [Wall::Plain, Wall::Textured] {
        let mut session = Session::start("0.52", false);
        let entity = wall.entity(&session.home);
        let world = |lamp: Json| json!([entity, darkness(json!({"id": id(2)})), lamplight(lamp)]);
        let _visit = Served::visit(&session, world(off.clone()));
        session.wait_to_read("Welcome");
        assert_color(session.centre().0, BLACK);
        session
            .home
            .world(world(json!({"visible": true, "intensity": 10})));
        wall.wait_for(&mut session, |spot| Vec3::splat(spot.in_lamplight() * 10.0));
        session.home.world(world(off.clone()));
        session.wait_to_see(BLACK);
    }
}

#[test]
fn a_lamp_that_starts_at_no_strength_is_switched_on_in_total_darkness() {
    switching_shows_in_total_darkness(json!({"intensity": 0}));
}

#[test]
fn a_lamp_that_starts_invisible_is_switched_on_in_total_darkness() {
    switching_shows_in_total_darkness(json!({"visible": false}));
}

/// `more` gives each lamp further properties, by its number.
fn wall_of_sixteen_lamps(more: impl Fn(usize) -> Json) -> Json {
    let lamps = sixteen_lamps().into_iter().enumerate();
    let lamps = lamps.map(|(number, (lamp, _))| with(lamp, more(number)));
    lamps
        .chain([plain_wall(), darkness(json!({"id": id(2)}))])
        .collect()
}

#[test]
fn sixteen_lamps_over_one_wall_each_take_a_colour_of_their_own() {
    let mut session = Session::start("0.52", false);
    let _visit = Served::visit(&session, wall_of_sixteen_lamps(|_| json!({})));
    session.wait_to_read("Welcome");
    // Any two lamps differ in one of these rounds.
    for bit in 0..4 {
        let color = |number: usize| [RED, GREEN][(number >> bit) & 1];
        session.home.world(wall_of_sixteen_lamps(
            |number| json!({"color": color(number)}),
        ));
        session.wait_for_view("each lamp has its colour", |view| {
            let mut lamps = sixteen_lamps().into_iter().enumerate();
            lamps.all(|(number, (_, pixel))| main_color(view, pixel) == Some(color(number)))
        });
    }
}

#[test]
fn sixteen_lamps_edited_ten_times_a_second_all_keep_showing() {
    let mut session = Session::start("0.52", false);
    let world = wall_of_sixteen_lamps(|number| {
        let color = color_cycle(&format!("n + {number}"));
        json!({"script": editing(&format!("{{color: {color}}}"))})
    });
    let _client = session.visit(&[&session.home.world(world)]);
    session.wait_to_read("Welcome");
    for _ in 0..3 {
        let mut seen = HashSet::new();
        eventually("each lamp has been red, green and blue", || {
            let view = session.view();
            seen.extend(
                sixteen_lamps()
                    .iter()
                    .filter_map(|(_, pixel)| Some((*pixel, main_color(&view, *pixel)?))),
            );
            (seen.len() == 16 * 3).then_some(())
        });
    }
}

#[test]
fn a_change_of_the_sun_that_is_too_small_to_see_loads_nothing() {
    let mut session = Session::start("0.52", false);
    let key = "Entities.getEntityProperties(id).keyLight";
    let script = watch(
        "sun",
        &format!("[{key}.intensity, {key}.direction.x].map(value => value.toFixed(3))"),
    );
    let world = |intensity: f32, degrees: f32| {
        let (x, z) = degrees.to_radians().sin_cos();
        let sun = sunlight(
            json!({"intensity": intensity, "direction": [-x, 0, -z], "castShadows": true}),
        );
        let board = card(json!({"id": id(4), "position": [2, 1.6, -1]}));
        json!([plain_wall(), board, with(sun, json!({"script": script}))])
    };
    let visit = Served::visit(&session, world(1.0, 45.0));
    let loads = session.wait_for_arrival();
    for (degrees, arrived) in [(45.0, "sun 0.990,-0.707"), (45.1, "sun 0.990,-0.708")] {
        session.home.world(world(0.99, degrees));
        visit.client.wait_for_print(arrived);
        session.assert_no_loads_since(&loads);
    }
    let view = session.view();
    assert!(
        view[(100, 100)][0] < 10 && view[(130, 100)][0] > 200,
        "the shadow is gone"
    );
}
