//! Translucent things in a live client, against each release's own way of blending.

use image::{RgbImage, Rgba, RgbaImage};
use serde_json::{Value as Json, json};

use crate::support::*;

#[test]
fn a_model_and_its_replacement_are_not_drawn_together() {
    for release in ["0.51", "0.52"] {
        let mut session = Session::start(release, false);
        let pane = |color| {
            json!([card(
                json!({"id": id(1), "position": [0, 1.6, -1], "color": color})
            )])
        };
        let (_domain, address) = session.home.serve(&session.home.world(pane(RED)), &[]);
        let _client = session.visit(&[&address]);
        session.wait_to_see(RED);
        let triangles = session.ask("wait 10")["triangles"].clone();
        // Neither protocol joins two calls, so a frame can still fall between them by chance.
        let mut doubled = 0;
        for color in [GREEN, BLUE, RED].repeat(2) {
            session.home.world(pane(color));
            let mut has_doubled = false;
            eventually("the new model is alone", || {
                let status = session.ask("draw view.png");
                assert_eq!(status["fewest_triangles"], triangles, "{release}");
                has_doubled |= status["most_triangles"] != triangles;
                let view = image::open(session.home.path("view.png")).unwrap();
                let is_new = view.into_rgb8().get_pixel(160, 90).0 == color;
                (is_new && status["models"] == 1).then_some(())
            });
            doubled += usize::from(has_doubled);
        }
        assert!(doubled < 6, "{release}");
    }
}

/// Thirty puffs that all lie before one point, and glow in this colour.
fn smoke(home: &Home, position: [f32; 3], color: [u8; 3]) -> Json {
    let puff = RgbaImage::from_fn(64, 64, |x, y| {
        let radius = (x as f32 - 31.5).hypot(y as f32 - 31.5) / 32.0;
        Rgba([
            255,
            255,
            255,
            (255.0 * (1.0 - radius).max(0.0).powi(2)) as u8,
        ])
    });
    puff.save(home.path("puff.png")).unwrap();
    json!({
        "type": "ParticleEffect", "position": position, "textures": "puff.png", "emitRate": 10, "lifespan": 3,
        "emitSpeed": 0.3, "emitAcceleration": [0, 0, 0], "polarFinish": 3, "particleRadius": 1.5, "alpha": 0.5, "color": color,
    })
}

#[test]
fn thick_smoke_has_no_square_edges() {
    for release in ["0.51", "0.52"] {
        let mut session = Session::start(release, false);
        let world = session
            .home
            .world(json!([smoke(&session.home, [0.0, 2.4, -3.0], RED)]));
        let _client = session.visit(&[&world]);
        session.wait_for_view("the smoke is thick", |view| view[(100, 73)][0] > 150);
        for _ in 0..10 {
            session.ask("wait 20");
            let view = session.view();
            let steps = (20..110)
                .flat_map(|y| (20..180).map(move |x| (x, y)))
                .map(|(x, y)| {
                    let [here, right, below] =
                        [(x, y), (x + 1, y), (x, y + 1)].map(|pixel| linear(view[pixel].0)[0]);
                    (here - right).abs().max((here - below).abs())
                });
            let steepest = steps.fold(0.0, f32::max);
            assert!(steepest < 0.1, "{release}: {steepest}");
        }
    }
}

#[test]
fn panes_and_smoke_behind_the_panel_leave_its_labels_whole() {
    let white_pixels = |session: &mut Session| {
        session.ask("picture view.png");
        let view = image::open(session.home.path("view.png"))
            .unwrap()
            .into_rgb8();
        view.pixels()
            .filter(|pixel| close(pixel.0, WHITE, 80))
            .count()
    };
    for release in ["0.51", "0.52"] {
        let [clear, crowded] = [0, 12].map(|panes| {
            let mut session = Session::start(release, false);
            let pane = |number| card(json!({"position": [0, 0, -2 - number], "dimensions": [99, 99, 0], "color": BLUE, "alpha": 0.1}));
            let smoke = (panes > 0).then(|| smoke(&session.home, [-1.8, 0.4, -3.0], RED));
            let world = session.home.world((0..panes).map(pane).chain(smoke).chain([darkness(json!({}))]).collect());
            let _client = session.visit(&[&world, "--panel"]);
            session.wait_for("models", json!(if panes > 0 { 2 } else { 0 }));
            session.wait_to_read("A world file");
            session.ask("wait 90");
            session.settle();
            white_pixels(&mut session)
        });
        assert!(
            clear > 1000 && crowded.abs_diff(clear) < clear / 10,
            "{release}: {crowded} of {clear}"
        );
    }
}

#[test]
fn haze_over_a_row_of_textured_walls_has_no_hole() {
    for release in ["0.51", "0.52"] {
        let mut session = Session::start(release, false);
        let home = &session.home;
        RgbImage::from_pixel(4, 4, GREEN.into())
            .save(home.path("wall.png"))
            .unwrap();
        home.write("wall.glb", sheet("wall.png", "OPAQUE"));
        // The nearest comes last, so it is the one that would lose its layer.
        let walls = (0..12).map(|number| json!({"type": "Model", "modelURL": "wall.glb", "position": [0, 1.6, number - 21], "dimensions": [9, 9, 0]}));
        let haze = json!({"hazeMode": "enabled", "haze": {"hazeRange": 10, "hazeColor": RED}});
        let world = home.world(walls.chain([with(sunlight(json!({})), haze)]).collect());
        let _client = session.visit(&[&world]);
        session.wait_for_arrival();
        let [red, green, _] = linear(session.centre().0);
        assert!(
            (red - 0.95).abs() < 0.02 && (green - 0.05).abs() < 0.02,
            "{release}: {red} {green}"
        );
    }
}

#[test]
fn thirty_one_effects_are_all_shown() {
    let home = Home::new();
    let side = |number: u8| (f32::from(number) - 15.0) / 20.0;
    let effects = (0..31).map(|number| {
        let distance = 2.0 + f32::from(number);
        let radius = 0.02 * distance;
        let dot = json!({"emitSpeed": 0, "speedSpread": 0, "particleRadius": radius, "radiusStart": radius, "radiusFinish": radius});
        with(smoke(&home, [side(number) * distance, 0.0, -distance], RED), dot)
    });
    let snapshot = home.snapshot(
        &home.world(effects.collect()),
        &["--eye", "0,0,0", "--no-sky"],
    );
    assert_eq!(snapshot.report["skipped"], json!([]));
    for number in 0..31 {
        assert!(snapshot.at(side(number), 0.0)[0] > 50, "effect {number}");
    }
}

#[test]
fn effects_beyond_the_budget_are_the_ones_that_look_smallest_and_have_still_stand_ins() {
    let home = Home::new();
    let place = |number: u8| {
        [
            f32::from(number % 10) * 0.18 - 0.8,
            f32::from(number / 10) * 0.18 - 0.5,
        ]
    };
    let effects = (0..60).map(|number| {
        // The last ten are the nearest, and half as large to the eye.
        let (distance, radius) = if number < 50 { (40.0, 2.4) } else { (10.0, 0.3) };
        let [right, up] = place(number).map(|share| share * distance);
        let dot = json!({"id": id(u32::from(number) + 1), "emitSpeed": 0, "speedSpread": 0, "particleRadius": radius, "radiusStart": radius, "radiusFinish": radius});
        with(smoke(&home, [right, up, -distance], RED), dot)
    });
    let snapshot = home.snapshot(
        &home.world(effects.collect()),
        &["--eye", "0,0,0", "--no-sky"],
    );
    for number in 0..60 {
        let [right, up] = place(number);
        assert!(snapshot.at(right, up)[0] > 50, "effect {number}");
    }
    let skipped = snapshot.report["skipped"].as_array().unwrap();
    assert!(skipped.iter().all(|each| {
        each["reason"]
            .as_str()
            .unwrap()
            .starts_with("one still sprite")
    }));
    assert!((51..=60).all(|number| skipped.iter().any(|each| each["id"] == id(number))));
}
