//! Haze while the visitor walks to a wall and away from it.

use glam::Vec3;
use serde_json::json;

use super::wall::Wall;
use crate::support::*;

const RANGE: f32 = 30.0;

/// The head is tracked only on a session bus.
fn haze_follows_the_head(release: &str, wall: Wall) {
    if !has_program("dbus-daemon") {
        return;
    }
    let mut session = Session::start(release, true);
    let haze = json!({"hazeRange": RANGE, "hazeColor": RED, "hazeBackgroundBlend": 1});
    let zone = with(
        sunlight(json!({"intensity": 0.5})),
        json!({"hazeMode": "enabled", "haze": haze}),
    );
    let world = session
        .home
        .world(json!([wall.entity(&session.home), zone]));
    let _client = session.visit(&[&world]);
    let loads = session.wait_for_arrival();
    // A cut-out may be baked again as the visitor goes, and so be a few steps behind.
    let margin = if wall == Wall::CutOut { 0.05 } else { 0.01 };
    let mut steps_back = 0_i32;
    for stop in [0, 10, 26, -2] {
        while steps_back != stop {
            steps_back += (stop - steps_back).signum();
            session.ask(&format!("head 0 0 {} 0", steps_back as f32 * 0.5));
            session.ask("wait 4");
        }
        let to_wall = 3.0 + stop as f32 * 0.5;
        wall.wait_within(&mut session, margin, |spot| {
            let clear = 0.05_f32.powf(to_wall * spot.distance / RANGE);
            Vec3::X.lerp(Vec3::splat(spot.in_sun() * 0.5), clear)
        });
    }
    if wall != Wall::CutOut {
        session.assert_no_loads_since(&loads);
    }
}

#[test]
fn haze_on_a_plain_wall_follows_the_head_without_loading_a_model() {
    haze_follows_the_head("0.52", Wall::Plain);
}

#[test]
fn haze_on_a_texture_follows_the_head_without_loading_a_model() {
    for release in ["0.52", "0.51"] {
        haze_follows_the_head(release, Wall::Textured);
    }
}

#[test]
fn haze_on_a_black_texture_follows_the_head_without_loading_a_model() {
    haze_follows_the_head("0.52", Wall::BlackTextured);
}

#[test]
fn haze_on_a_cut_out_follows_the_head_and_leaves_its_holes_clear() {
    haze_follows_the_head("0.52", Wall::CutOut);
}
