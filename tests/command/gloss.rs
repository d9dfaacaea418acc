//! Highlights, reflections and glass, and the session's sky light that they need.

use image::{Rgb, RgbImage};
use serde_json::{Value as Json, json};

use crate::support::*;

const EYE: [&str; 2] = ["--eye", "0,0,0"];

fn daylight(more: Json) -> Json {
    let ambient = json!({"ambientColor": WHITE, "ambientIntensity": 0.3});
    let zone =
        json!({"ambientLightMode": "enabled", "ambientLight": ambient, "skyboxMode": "disabled"});
    with(
        with(sunlight(json!({"direction": [-1, 0, -1]})), zone),
        more,
    )
}

/// The ball fills the middle half of the view.
fn ball_world(home: &Home, zone: Json, height: f32, material: Json) -> String {
    let ball =
        json!({"type": "Sphere", "position": [0, height, -2], "dimensions": [1.8, 1.8, 1.8]});
    let [ball, material] = styled(1, ball, material);
    home.world(json!([zone, ball, material]))
}

fn draw_ball(material: Json, more: &[&str]) -> (Snapshot, Home) {
    let home = Home::new();
    let world = ball_world(&home, daylight(json!({})), 0.0, material);
    (home.snapshot(&world, &[&EYE, more].concat()), home)
}

/// The pixel that is nearest to white.
fn highlight(picture: &RgbImage) -> (u32, u32, u8) {
    let whiteness = |(x, y, pixel): (_, _, &Rgb<u8>)| (x, y, pixel[1]);
    picture
        .enumerate_pixels()
        .map(whiteness)
        .max_by_key(|each| each.2)
        .unwrap()
}

#[test]
fn a_smooth_ball_has_a_white_highlight_toward_the_key_light_and_a_rough_one_has_none() {
    let red = |roughness: f32| json!({"albedo": [0.8, 0, 0], "roughness": roughness});
    let (smooth, home) = draw_ball(red(0.1), &[]);
    let (x, y, green) = highlight(&smooth.picture);
    assert!(
        green > 230 && (112..130).contains(&x) && y.abs_diff(100) < 8,
        "{x} {y} {green}"
    );
    validate(&home.baked_files());

    let (rough, _) = draw_ball(red(0.9), &[]);
    assert!(highlight(&rough.picture).2 < 40);
    assert!(smooth.at(-0.1, 0.2)[0].abs_diff(rough.at(-0.1, 0.2)[0]) < 8);
}

#[test]
fn the_highlight_is_in_its_place_whichever_way_the_visitor_arrives() {
    let home = Home::new();
    let ball = json!({"type": "Sphere", "position": [-2, 1.6, 0], "dimensions": [1.8, 1.8, 1.8]});
    let [ball, material] = styled(1, ball, json!({"albedo": [0.8, 0, 0], "roughness": 0.1}));
    let zone = daylight(json!({"keyLight": {"intensity": 1, "direction": [-1, 0, 1]}}));
    let world =
        json!({"Paths": {"/": "/0,0,0/0,0.7071,0,0.7071"}, "Entities": [zone, ball, material]});
    let (x, ..) = highlight(
        &home
            .snapshot(&home.write("w.json", world.to_string()), &[])
            .picture,
    );
    assert!((112..130).contains(&x), "{x}");
}

#[test]
fn metal_mirrors_its_sky() {
    let home = Home::new();
    // Red above, and below it green toward +X and blue toward -X.
    let color = |x, y| {
        Rgb(if y < 32 {
            RED
        } else if x < 64 {
            GREEN
        } else {
            BLUE
        })
    };
    let sky = home.picture("sky.png", RgbImage::from_fn(128, 64, color));
    let zone = darkness(
        json!({"ambientLightMode": "enabled", "ambientLight": {"ambientURL": sky, "ambientIntensity": 1}}),
    );
    let world = ball_world(&home, zone, 0.0, json!({"metallic": 1, "roughness": 0}));
    let picture = home.snapshot(&world, &EYE).picture;
    let seen = [[100, 80], [120, 120], [80, 120]].map(|at| main_color(&picture, at));
    assert_eq!(seen, [RED, GREEN, BLUE].map(Some));
}

#[test]
fn without_the_sky_light_metal_is_painted_with_a_horizon_and_reported() {
    for option in ["--no-gloss", "--no-sky"] {
        let (snapshot, _) = draw_ball(json!({"metallic": 1, "roughness": 0}), &[option]);
        let [above, below] = [0.05, -0.05].map(|up| snapshot.at(-0.25, up)[0]);
        assert!(above > below + 35, "{above} {below}");
        assert_eq!(
            snapshot.reasons(),
            ["it mirrors nothing, since the session's sky light is not in use"]
        );
    }
}

#[test]
fn painted_metal_is_no_brighter_than_paint_in_the_default_sun() {
    let [metal, material] = styled(
        1,
        plain_wall(),
        json!({"albedo": [0.7, 0.7, 0.7], "metallic": 1, "roughness": 0}),
    );
    assert!(draw(json!([metal, material])).at(0.0, 0.0)[0] < 178);
}

#[test]
fn glass_keeps_its_colour_and_gains_a_highlight() {
    let glass =
        |roughness: f32| json!({"albedo": [0.8, 0, 0], "opacity": 0.25, "roughness": roughness});
    let ((smooth, home), (rough, _)) = (draw_ball(glass(0.1), &[]), draw_ball(glass(0.9), &[]));
    assert!(highlight(&smooth.picture).2 > 120 && highlight(&rough.picture).2 < 30);
    // Its light is the mean of all its sides, and so a little less than that on the other's front.
    let ([red, green, _], front) = (smooth.at(0.0, -0.2), rough.at(0.0, -0.2)[0]);
    assert!(
        (front / 3 * 2..front).contains(&red) && green < 25,
        "{red} {green} {front}"
    );
    validate(&home.baked_files());
}

#[test]
fn the_sky_light_is_set_once_for_all_worlds_and_cleared_on_leaving() {
    for release in ["0.51", "0.52"] {
        let mut session = Session::start(release, false);
        let metal = |albedo: Json| json!({"albedo": albedo, "metallic": 1, "roughness": 0});
        let far = session.home.path("far.json");
        std::fs::rename(
            ball_world(
                &session.home,
                daylight(json!({})),
                1.6,
                metal(json!([0, 0, 1])),
            ),
            &far,
        )
        .unwrap();
        let script = format!(
            "(function () {{ Window.location = 'file://{}'; }})",
            far.display()
        );
        let world = ball_world(
            &session.home,
            daylight(json!({"script": script})),
            1.6,
            metal(json!([1, 0, 0])),
        );
        let mut client = session.visit_with_sky(&[&world]);
        session.wait_for("has_sky_light", json!(true));
        session.wait_for("glossy_meshes", json!(1));

        session.press(&["Go there"]);
        session.wait_for_view("the other ball is seen", |view| {
            main_color(view, [100, 90]) == Some(BLUE)
        });
        session.wait_for("glossy_meshes", json!(1));
        client.leave();
        let status = session.wait_for("has_sky_light", json!(false));
        assert_eq!(status["sky_lights_set"], 1, "{release}");
    }
}

#[test]
fn the_sky_light_is_left_alone_where_it_is_not_wanted_or_not_needed() {
    let polished = json!({"metallic": 1, "roughness": 0});
    for (material, options, settings) in [
        (&polished, &["--no-sky"][..], json!({})),
        (&polished, &["--tabletop"], json!({})),
        (&polished, &[], json!({"no_gloss": true})),
        (&json!({"metallic": 1, "roughness": 0.8}), &[], json!({})),
    ] {
        let mut session = Session::start("0.51", false);
        session.home.write(
            ".config/planetfall/settings.json",
            with(settings, json!({"version": 1})).to_string(),
        );
        let world = ball_world(&session.home, daylight(json!({})), 1.6, material.clone());
        let client = session.visit_with_sky(&[&[&*world], options].concat());
        client.wait_for_log("the whole world is on show");
        let status = session.ask("wait 10");
        assert_eq!(
            [&status["sky_lights_set"], &status["glossy_meshes"]],
            [0, 0],
            "{options:?}"
        );
    }
}

#[test]
fn a_client_that_is_refused_the_sky_light_goes_back_to_painted_metal() {
    let mut session = Session::start("0.52", false);
    let world = ball_world(
        &session.home,
        daylight(json!({})),
        1.6,
        json!({"metallic": 1, "roughness": 0}),
    );
    let mut first = session.visit_with_sky(&[&world]);
    session.wait_for("has_sky_light", json!(true));
    first.leave();

    let mut second = session.visit_with_sky(&[&world]);
    second.wait_for_log("the whole world is on show");
    session.wait_for("glossy_meshes", json!(0));
    assert!(session.view()[(90, 92)][0] > 100);
    assert!(
        second.leave()["skipped"][0]["reason"]
            .as_str()
            .unwrap()
            .starts_with("it mirrors nothing")
    );
}
