//! Light maps, toon shading, samplers, tiles and blend shapes, as they are drawn.

use image::{Rgb, RgbImage};
use serde_json::{Value as Json, json};

use crate::support::*;

const EYE: [&str; 3] = ["--eye", "0,0,0", "--no-sky"];

/// Draws a wall that fills the view, under a Material. `halves.png` is white and then black, and `stripes.png` is red
/// above green. Gives the home too, for its files.
fn draw_wall(zone: Json, material: Json, more: Json) -> (Snapshot, Home) {
    let home = Home::new();
    let halves = RgbImage::from_fn(64, 64, |x, _| Rgb(if x < 24 { WHITE } else { BLACK }));
    halves.save(home.path("halves.png")).unwrap();
    let stripes = RgbImage::from_fn(2, 2, |_, y| Rgb(if y == 0 { RED } else { GREEN }));
    stripes.save(home.path("stripes.png")).unwrap();
    home.write("wall.glb", sheet("stripes.png", "OPAQUE"));
    home.write("m.json", json!({"materials": material}).to_string());
    let world = home.world(json!([
        zone,
        {"id": id(1), "type": "Model", "modelURL": "wall.glb", "position": [0, 0, -1], "dimensions": [2, 2, 0]},
        with(json!({"type": "Material", "parentID": id(1), "priority": 1, "materialURL": "m.json"}), more),
    ]));
    (home.snapshot(&world, &EYE), home)
}

fn reason(snapshot: &Snapshot) -> &str {
    snapshot.reasons()[0]
}

#[test]
fn a_light_map_stands_for_all_other_light() {
    for zone in [darkness(json!({})), sunlight(json!({}))] {
        let plain = json!({"albedo": [1, 0.5, 0], "lightMap": "halves.png"});
        let (snapshot, _) = draw_wall(zone.clone(), plain, json!({}));
        assert_color(snapshot.at(-0.32, 0.0), [255, 127, 0]);
        assert_color(snapshot.at(-0.18, 0.0), BLACK);

        let textured = json!({"albedoMap": "stripes.png", "lightMap": "halves.png"});
        let (snapshot, home) = draw_wall(zone, textured, json!({}));
        for (up, color) in [(0.5, RED), (-0.5, GREEN)] {
            assert_eq!(
                main_color(&snapshot.picture, [68, (100.0 - 100.0 * up) as u32]),
                Some(color)
            );
            assert_color(snapshot.at(-0.18, up), BLACK);
        }
        let triangles = snapshot.triangles();
        assert!(triangles < 20_000, "{triangles}");
        validate(&home.baked_files());
    }
}

#[test]
fn a_surface_whose_light_map_is_missing_is_lit_as_any_other_and_reported() {
    let material = json!({"albedo": [0, 0, 1], "lightMap": "gone.png"});
    let (snapshot, _) = draw_wall(sunlight(json!({})), material, json!({}));
    assert_eq!(main_color(&snapshot.picture, [100, 100]), Some(BLUE));
    assert!(reason(&snapshot).starts_with("drawn without a texture"));
}

#[test]
fn a_toon_surface_has_its_shade_colour_where_it_faces_away_from_the_key_light() {
    let toon = json!({"model": "vrm_mtoon", "albedo": [1, 0, 0], "shade": [0, 0, 1]});
    for (toward_wall, color) in [(0.3, RED), (-0.3, BLUE)] {
        let zone = sunlight(json!({"direction": [1, 0, -toward_wall]}));
        let (snapshot, _) = draw_wall(zone, toon.clone(), json!({}));
        assert!(
            close(snapshot.at(0.0, 0.0), color, 25),
            "{:?}",
            snapshot.at(0.0, 0.0)
        );
    }
    let (snapshot, _) = draw_wall(darkness(json!({})), toon, json!({}));
    assert_color(snapshot.at(0.0, 0.0), BLACK);
}

#[test]
fn the_border_on_a_toon_ball_is_straight() {
    let toon =
        json!({"materials": {"model": "vrm_mtoon", "albedo": [1, 0, 0], "shade": [0, 0, 1]}});
    let snapshot = draw(json!([
        sunlight(json!({"direction": [-1, -1, 0]})),
        {"id": id(1), "type": "Sphere", "position": [0, 0, -1], "dimensions": [1, 1, 1]},
        {"type": "Material", "parentID": id(1), "priority": 1, "materialURL": "materialData", "materialData": toon.to_string()},
    ]));
    // The border runs down the picture's diagonal.
    let reds = Vec::from_iter((80..120).map(|at| snapshot.picture[(at, at)][0]));
    assert!(reds.iter().all(|red| red.abs_diff(187) < 12), "{reds:?}");
}

#[test]
fn a_point_sampler_shows_hard_texels() {
    let near_the_border = |filter: &str| {
        let map = json!({"url": "stripes.png", "sampler": {"filter": filter}});
        let material = json!({"unlit": true, "albedoMap": map});
        let (snapshot, home) = draw_wall(darkness(json!({})), material, json!({}));
        let image = json!({"type": "Image", "imageURL": "stripes.png", "emissive": true, "position": [0, 0, -1],
            "dimensions": [2, 2, 0], "sampler": {"filter": filter}});
        let image = home.snapshot(&home.world(json!([image])), &EYE);
        [snapshot, image].map(|snapshot| snapshot.at(0.0, 0.05))
    };
    assert_eq!(near_the_border("point"), [RED; 2]);
    assert!(near_the_border("linear").iter().all(|color| color[1] > 150));
}

#[test]
fn a_material_that_does_not_repeat_shows_one_tile() {
    let draw = |repeats: bool| {
        let tiling = json!({"materialRepeat": repeats, "materialMappingScale": [4, 2], "materialMappingPos": [-1, -0.5]});
        let material = json!({"unlit": true, "albedo": [0, 0, 1]});
        draw_wall(darkness(json!({})), material, tiling)
            .0
            .extent(BLUE)
    };
    assert_eq!(draw(true), [0, 199, 0, 199]);
    assert_eq!(draw(false), [50, 99, 50, 149]);
}

#[test]
fn a_text_that_is_cut_and_weights_that_do_not_parse_are_reported() {
    let text = json!({"type": "Text", "text": "word ".repeat(5000), "position": [0, 0, -1]});
    assert_eq!(
        reason(&draw(json!([text]))),
        "its text is cut after 20000 characters"
    );

    let home = Home::new();
    home.write("ball.glb", ball(50));
    let model =
        json!({"type": "Model", "modelURL": "ball.glb", "blendshapeCoefficients": "JawOpen = 1"});
    let snapshot = home.snapshot(&home.world(json!([model])), &EYE);
    assert!(reason(&snapshot).starts_with("drawn without its blendshapeCoefficients: expected"));
}

#[test]
fn the_cases_from_overtes_own_issues_are_drawn_as_they_should_be() {
    let Some(shared) = shared() else { return };
    let draw = |case: &str| {
        let world = shared.join("cases").join(case);
        Home::new().snapshot(world.to_str().unwrap(), &EYE)
    };
    let light_map = draw("light-map/world.json");
    assert_color(light_map.at(-0.5, 0.0), [255, 127, 0]);
    assert_color(light_map.at(0.5, 0.0), BLACK);
    assert_color(draw("mtoon-shade/world.json").at(-0.2, 0.0), BLUE);
    assert_eq!(
        main_color(&draw("morph-weights/world.json").picture, [150, 100]),
        Some(GREEN)
    );
    for case in ["nearest-filter/world.json", "nearest-filter/image.json"] {
        let picture = draw(case).picture;
        let greys = picture
            .pixels()
            .filter(|pixel| ![BLACK, WHITE].contains(&pixel.0));
        assert_eq!(greys.count(), 0, "{case}");
        assert!(picture.pixels().any(|pixel| pixel.0 == WHITE), "{case}");
    }
}
