//! Bloom and tone curves.

use serde_json::{Value as Json, json};

use crate::support::*;

fn blooming() -> Json {
    darkness(json!({"bloomMode": "enabled", "bloom": {"bloomIntensity": 0.5}}))
}

/// The lamp's edge is 0.1 off the line of sight.
fn draw_lamp(zone: Json, emissive: f32, eye: &str) -> Snapshot {
    let lamp = json!({"type": "Box", "position": [0, 0, -3], "dimensions": [0.5, 0.5, 0.5]});
    let [lamp, material] = styled(
        1,
        lamp,
        json!({"albedo": [0, 0, 0], "emissive": [emissive, 0, 0, false]}),
    );
    let home = Home::new();
    home.snapshot(
        &home.world(json!([zone, lamp, material])),
        &["--eye", eye, "--look-at", "0,0,-3", "--no-sky"],
    )
}

#[test]
fn a_bright_thing_has_a_halo_from_every_side_only_where_the_zone_has_bloom() {
    for eye in ["0,0,0", "3,0,-3", "1.7,1.7,-1.3"] {
        let snapshot = draw_lamp(blooming(), 8.0, eye);
        let [inside, near, further, far] =
            [0.0, 0.14, 0.19, 0.4].map(|right| snapshot.at(right, 0.0));
        assert_eq!([inside, far], [RED, BLACK]);
        assert!(
            near[0] > further[0] && further[0] > 15 && near[1] == 0,
            "{near:?} {further:?}"
        );
    }
    assert_eq!(
        draw_lamp(darkness(json!({})), 8.0, "0,0,0").at(0.14, 0.0),
        BLACK
    );
    assert_eq!(draw_lamp(blooming(), 1.0, "0,0,0").at(0.14, 0.0), BLACK);
}

#[test]
fn a_halo_comes_when_bloom_is_switched_on_during_a_visit() {
    let mut session = Session::start("0.51", false);
    let lamp = json!({"type": "Sphere", "position": [0, 1.6, -3], "dimensions": [0.5, 0.5, 0.5]});
    let [lamp, material] = styled(1, lamp, json!({"emissive": [8, 0, 0, false]}));
    let write = |session: &Session, zone: Json| {
        session
            .home
            .world(json!([with(zone, json!({"id": id(2)})), lamp, material]))
    };
    let (_domain, address) = session
        .home
        .serve(&write(&session, darkness(json!({}))), &[]);
    let client = session.visit(&[&address]);
    client.wait_for_log("the whole world is on show");
    assert_eq!(session.view()[(100, 88)].0, BLACK);
    write(&session, blooming());
    session.wait_for_view("the lamp has a halo", |view| view[(100, 88)][0] > 50);
}

#[test]
fn a_bright_thing_that_is_too_large_for_a_halo_is_reported_and_a_dark_one_is_not() {
    let home = Home::new();
    let night = home.picture("night.png", image::RgbImage::new(2, 2));
    let poster = json!({"type": "Image", "imageURL": night, "emissive": true, "position": [0, 0, -9], "dimensions": [900, 900, 0]});
    assert_eq!(
        home.snapshot(&home.world(json!([blooming(), poster])), &[])
            .reasons(),
        [""; 0]
    );

    let snapshot = draw(json!([
        blooming(),
        card(json!({"color": WHITE, "dimensions": [900, 900, 0]}))
    ]));
    assert!(
        snapshot.reasons()[0].contains("halo"),
        "{:?}",
        snapshot.reasons()
    );
}

#[test]
fn each_tone_curve_shows_light_as_overte_does() {
    // A wall with 2.934 of light, which the usual curve clips, and one with 0.489.
    for (curve, bright, dim) in [
        ("srgb", 255, 186),
        ("reinhard", 224, 155),
        ("filmic", 240, 186),
        ("rgb", 255, 126),
    ] {
        let shown = [3.0, 0.5].map(|intensity| {
            let tone = json!({"tonemappingMode": "enabled", "tonemapping": {"curve": curve}});
            draw(json!([
                with(sunlight(json!({"intensity": intensity})), tone),
                plain_wall()
            ]))
            .at(0.0, 0.0)[0]
        });
        assert!(
            shown[0].abs_diff(bright) <= 2 && shown[1].abs_diff(dim) <= 2,
            "{curve}: {shown:?}"
        );
    }
}

#[test]
fn a_light_that_changes_goes_through_the_curve_too() {
    let mut session = Session::start("0.52", false);
    let tone = json!({"tonemappingMode": "enabled", "tonemapping": {"curve": "reinhard"}});
    let write = |session: &Session, intensity: f32| {
        session.home.world(json!([
            with(sunlight(json!({"intensity": intensity})), tone.clone()),
            plain_wall()
        ]))
    };
    let (_domain, address) = session.home.serve(&write(&session, 3.0), &[]);
    let client = session.visit(&[&address]);
    client.wait_for_log("the whole world is on show");
    let loads = session.settle()["loads"].clone();
    write(&session, 0.5);
    session.wait_for_view("the wall is dim", |view| {
        view[(100, 60)][0].abs_diff(155) <= 3
    });
    session.assert_no_loads_since(&loads);
}
