//! Shadows whose borders are straight and whole.

use serde_json::{Value as Json, json};

use crate::support::*;

/// A wall 4 m ahead that fills the view. The sun is to the right, so that a caster 1 m before the wall shades it 1 m
/// to the left.
fn draw_shadow(caster: Json) -> Snapshot {
    let wall = json!({"type": "Box", "position": [0, 0, -4.05], "dimensions": [30, 30, 0.1]});
    let zone = sunlight(json!({"direction": [-1, 0, -1], "castShadows": true}));
    let home = Home::new();
    let lens = [
        "--eye", "0,0,0", "--no-sky", "--size", "400x400", "--fov", "30",
    ];
    home.snapshot(&home.world(json!([zone, wall, caster])), &lens)
}

#[test]
fn a_slanting_border_is_straight_and_narrow() {
    let snapshot = draw_shadow(
        json!({"type": "Box", "position": [5, 0, -2], "dimensions": [6, 20, 0.01], "rotation": [0, 0, -0.1, 0.995]}),
    );
    let rows = (0..400).map(|y| Vec::from_iter((0..400).map(|x| snapshot.picture[(x, y)][0])));
    let lit = Vec::from_iter(rows.map(|row| {
        assert!(
            row.iter()
                .filter(|level| (20..190).contains(*level))
                .count()
                <= 10,
            "{row:?}"
        );
        row.iter().filter(|level| **level > 155).count() as f32
    }));
    assert!(lit[0] - lit[399] > 60.0);
    for (y, width) in lit.iter().enumerate() {
        let straight = lit[0] + (lit[399] - lit[0]) * y as f32 / 399.0;
        assert!(
            (width - straight).abs() < 2.5,
            "row {y}: {width}, not {straight}"
        );
    }
}

#[test]
fn the_shadow_of_a_thin_pole_has_no_gaps_and_no_specks_beside_it() {
    let snapshot = draw_shadow(
        json!({"type": "Box", "position": [2, 0, -2], "dimensions": [0.02, 20, 0.02], "rotation": [0, 0, -0.1, 0.995]}),
    );
    for y in 0..400 {
        let dark = Vec::from_iter((0..400).filter(|x| snapshot.picture[(*x, y)][0] < 150));
        assert!(
            !dark.is_empty() && dark[dark.len() - 1] - dark[0] < 14,
            "row {y}: {dark:?}"
        );
    }
}

#[test]
fn a_wall_that_goes_through_another_leaves_no_dark_spots_along_it() {
    let ambient = json!({"ambientColor": WHITE, "ambientIntensity": 0.8});
    let snapshot = draw(json!([
        darkness(json!({"ambientLightMode": "enabled", "ambientLight": ambient})),
        {"type": "Box", "position": [0, 0, -2.05], "dimensions": [9, 9, 0.1]},
        {"type": "Box", "position": [0.14, 0, -2], "dimensions": [0.3, 9, 3]},
    ]));
    let beside = Vec::from_iter((20..180).map(|y| snapshot.picture[(96, y)][0]));
    let (least, most) = (beside.iter().min().unwrap(), beside.iter().max().unwrap());
    assert!(
        most - least < 12 && *most < snapshot.picture[(30, 100)][0] - 10,
        "{beside:?}"
    );
}

#[test]
fn the_floor_casts_no_streaks_on_what_stands_on_it() {
    let floor = json!({"type": "Box", "position": [0, -0.05, 0], "dimensions": [40, 0.1, 40]});
    let pillar = json!({"type": "Shape", "shape": "Cylinder", "position": [0, 0.5, -2], "dimensions": [1, 1, 1]});
    let zone = sunlight(json!({"direction": [-0.1, -0.6, -0.8], "castShadows": true}));
    let home = Home::new();
    let snapshot = home.snapshot(
        &home.world(json!([zone, floor, pillar])),
        &["--eye", "0,0.02,0", "--size", "200x200", "--fov", "20"],
    );
    let foot = Vec::from_iter((0..200).map(|x| snapshot.picture[(x, 98)][0]));
    assert!(
        foot.windows(2)
            .all(|pair| pair[0].abs_diff(pair[1]) < 4 && pair[0] > 100),
        "{foot:?}"
    );
}
