//! Normal, occlusion, metal and roughness maps, and maps on the second UVs.

use image::{Rgb, RgbImage};
use serde_json::{Value as Json, json};

use crate::support::*;

/// Its left half has the first colour.
fn halves(home: &Home, name: &str, colors: [[u8; 3]; 2]) -> String {
    home.picture(
        name,
        RgbImage::from_fn(64, 64, |x, _| Rgb(colors[x as usize / 32])),
    )
}

/// A wall that fills the view.
fn draw_wall(home: &Home, zone: Json, material: Json) -> Snapshot {
    home.write("wall.glb", sheet("white.png", "OPAQUE"));
    halves(home, "white.png", [WHITE; 2]);
    let wall = json!({"type": "Model", "modelURL": "wall.glb", "position": [0, 0, -1], "dimensions": [2, 2, 0]});
    let [wall, material] = styled(1, wall, material);
    home.snapshot(
        &home.world(json!([zone, wall, material])),
        &["--eye", "0,0,0"],
    )
}

fn sides(snapshot: &Snapshot) -> [u8; 2] {
    [-0.5, 0.5].map(|right| snapshot.at(right, 0.3)[0])
}

#[test]
fn a_normal_map_is_brighter_where_it_leans_toward_the_key_light() {
    let home = Home::new();
    let leaning = halves(&home, "normals.png", [[50, 128, 230], [206, 128, 230]]);
    for from_right in [1, -1] {
        let zone = sunlight(json!({"direction": [-from_right, 0, -1]}));
        let [left, right] = sides(&draw_wall(
            &home,
            zone,
            json!({"albedo": [0.7, 0.7, 0.7], "normalMap": leaning}),
        ));
        assert!(
            (i32::from(right) - i32::from(left)) * from_right > 35,
            "{left} {right}"
        );
    }
}

#[test]
fn an_occlusion_map_darkens_on_whichever_uvs_it_lies() {
    let home = Home::new();
    let map = halves(&home, "occlusion.png", [WHITE, BLACK]);
    let plain = sides(&draw_wall(
        &home,
        sunlight(json!({})),
        json!({"occlusionMap": map}),
    ));
    assert!(plain[0] > 240 && plain[1].abs_diff(136) < 6, "{plain:?}");

    let mirrored = json!({"r0c0": -1, "r1c0": 0, "r0c1": 0, "r1c1": 1, "r0c3": 1, "r1c3": 0});
    let material = json!({"occlusionMap": map, "texCoordTransform1": mirrored});
    let turned = sides(&draw_wall(&home, sunlight(json!({})), material));
    assert!(turned[1] > 240 && turned[0].abs_diff(136) < 6, "{turned:?}");
}

#[test]
fn a_glow_map_on_the_second_uvs_follows_their_transform() {
    let home = Home::new();
    let mirrored = json!({"r0c0": -1, "r1c0": 0, "r0c1": 0, "r1c1": 1, "r0c3": 1, "r1c3": 0});
    let map = json!({"url": halves(&home, "glow.png", [RED, BLACK]), "texCoord": 1});
    let material = json!({"emissiveMap": map, "texCoordTransform1": mirrored});
    assert_eq!(
        sides(&draw_wall(&home, darkness(json!({})), material)),
        [0, 255]
    );
}

#[test]
fn maps_of_metal_and_of_roughness_say_where_the_sky_is_mirrored() {
    let home = Home::new();
    let zone = darkness(
        json!({"ambientLightMode": "enabled", "ambientLight": {"ambientColor": WHITE, "ambientIntensity": 0.3}}),
    );
    let map = halves(&home, "map.png", [WHITE, BLACK]);
    for (material, is_left_mirror) in [
        (json!({"metallicMap": map, "roughness": 0}), true),
        (json!({"metallic": 1, "roughnessMap": map}), false),
        (json!({"metallic": 1, "glossMap": map}), true),
    ] {
        let snapshot = draw_wall(&home, zone.clone(), material);
        let shows_a_horizon =
            |right: f32| snapshot.at(right, 0.2)[0] > snapshot.at(right, -0.2)[0] + 40;
        assert_eq!(
            [-0.5, 0.5].map(shows_a_horizon),
            [is_left_mirror, !is_left_mirror]
        );
    }
    validate(&home.baked_files());
}

#[test]
fn a_map_that_is_missing_or_cannot_be_drawn_is_reported() {
    let home = Home::new();
    for (material, words) in [
        (
            json!({"normalMap": "qrc:///bumps.png"}),
            "drawn without a texture",
        ),
        (
            json!({"scatteringMap": "skin.png"}),
            "drawn without its subsurface scattering",
        ),
    ] {
        let snapshot = draw_wall(&home, sunlight(json!({})), material);
        assert!(
            snapshot.reasons()[0].starts_with(words),
            "{:?}",
            snapshot.reasons()
        );
        assert!(snapshot.at(0.0, 0.0)[0] > 240);
    }
}

#[test]
fn the_first_light_does_not_wait_for_a_normal_map() {
    let mut session = Session::start("0.52", false);
    let host = SlowHost::start();
    host.set_stalled(true);
    let [wall, material] = styled(
        1,
        plain_wall(),
        json!({"albedo": [1, 0, 0], "normalMap": host.url}),
    );
    let world = session
        .home
        .world(json!([sunlight(json!({})), wall, material]));
    let mut client = session.visit(&[&world]);
    session.wait_for_view("the wall is lit", |view| {
        main_color(view, [100, 60]) == Some(RED)
    });
    session.ask("wait 30");
    let seconds = &client.leave()["seconds"];
    assert!(
        seconds["first_light"].is_number() && seconds["complete"].is_null(),
        "{seconds}"
    );
}

#[test]
fn a_new_tint_on_glossy_metal_makes_no_new_texture() {
    let home = Home::new();
    let map = halves(&home, "map.png", [WHITE, [128; 3]]);
    let textures = [0.9, 0.8].map(|red| {
        let material =
            json!({"albedo": [red, 0.5, 0.5], "albedoMap": map, "metallic": 1, "roughness": 0.1});
        draw_wall(&home, sunlight(json!({})), material);
        let is_png =
            |file: &std::path::PathBuf| file.extension().is_some_and(|ending| ending == "png");
        // The pictures of filters are smaller.
        home.compositor_files()
            .iter()
            .filter(|file| is_png(file) && image::image_dimensions(file).unwrap() == (64, 64))
            .count()
    });
    assert!(
        textures[0] >= 3 && textures[1] == textures[0],
        "{textures:?}"
    );
}
