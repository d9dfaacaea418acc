//! Which zone holds the visitor, and the sky that it shows.

use image::{Rgb, RgbImage};
use serde_json::{Value as Json, json};

use crate::support::*;

fn sky(color: [u8; 3], size: f32, more: Json) -> Json {
    with(
        json!({"type": "Zone", "dimensions": [size, size, size], "skyboxMode": "enabled", "skybox": {"color": color}}),
        more,
    )
}

fn seen_from(eye: &str, entities: &Json) -> Snapshot {
    let home = Home::new();
    home.snapshot(&home.world(entities.clone()), &["--eye", eye])
}

#[test]
fn the_smallest_zone_wins_for_each_component_that_it_does_not_inherit() {
    let sun = json!({"color": GREEN, "intensity": 2, "direction": [0, 0, -1]});
    let world = json!([
        sky(BLUE, 10.0, json!({})),
        sky(RED, 100.0, json!({"keyLightMode": "enabled", "keyLight": sun, "ambientLightMode": "disabled"})),
        sky(WHITE, 2.0, json!({"skyboxMode": "inherit", "keyLightMode": "disabled"})),
        {"type": "Box", "position": [0, 0, -9], "dimensions": [4, 4, 1]},
    ]);
    for (eye, sky, lit) in [
        ("0,0,20", RED, GREEN),
        ("0,0,3", BLUE, GREEN),
        ("0,0,0", BLUE, BLACK),
    ] {
        let snapshot = seen_from(eye, &world);
        assert_color(snapshot.at(0.0, 0.8), sky);
        assert_color(snapshot.at(0.0, 0.0), lit);
    }
}

#[test]
fn a_round_zone_leaves_out_the_corners_of_its_box() {
    for (shape, eye, expected) in [
        ("box", "4,4,4", BLUE),
        ("sphere", "4,0,0", BLUE),
        ("sphere", "4,4,0", RED),
        ("cylinder-y", "4,4,0", BLUE),
        ("cylinder-y", "4,0,4", RED),
        ("cylinder-z", "4,0,4", BLUE),
    ] {
        let world = json!([
            sky(RED, 100.0, json!({})),
            sky(BLUE, 10.0, json!({"shapeType": shape}))
        ]);
        assert_eq!(
            seen_from(eye, &world).at(0.0, 0.0),
            expected,
            "{shape} from {eye}"
        );
    }
}

#[test]
fn render_with_zones_shows_an_entity_only_from_inside() {
    let world = json!([
        sky(GREEN, 100.0, json!({})),
        {"id": id(1), "type": "Zone", "dimensions": [1, 1, 1]},
        card(json!({"renderWithZones": [id(1)]})),
    ]);
    assert_color(seen_from("0,0,0", &world).at(0.0, 0.0), RED);
    let outside = seen_from("0,0,2", &world);
    assert_color(outside.at(0.0, 0.0), GREEN);
    assert_eq!(outside.report["skipped"], json!([]));
}

#[test]
fn no_sky_draws_none() {
    let snapshot = draw(json!([sky(RED, 10.0, json!({}))]));
    assert_eq!(snapshot.report["compositor"]["models"], 0);
}

/// Each octant of the sky has its own colour: red towards +X, green towards +Y, blue towards +Z.
fn octant(direction: [f32; 3]) -> [u8; 3] {
    direction.map(|axis| if axis > 0.0 { 255 } else { 0 })
}

/// `cells` gives the column and row of +X, -X, +Y, -Y, +Z and -Z.
fn cube_map(columns: u32, rows: u32, cells: [(u32, u32); 6]) -> RgbImage {
    RgbImage::from_fn(columns * 64, rows * 64, |x, y| {
        let a = (x % 64) as f32 - 31.5;
        let b = 31.5 - (y % 64) as f32;
        let faces = [
            [1.0, b, a],
            [-1.0, b, -a],
            [a, 1.0, b],
            [a, -1.0, -b],
            if rows == 4 {
                [a, -b, 1.0]
            } else {
                [-a, b, 1.0]
            },
            [a, b, -1.0],
        ];
        let face = cells.iter().position(|cell| *cell == (x / 64, y / 64));
        Rgb(face.map_or([128; 3], |face| octant(faces[face])))
    })
}

fn equirectangular() -> RgbImage {
    // From the left edge: -Z, +X, +Z, -X.
    RgbImage::from_fn(256, 128, |x, y| {
        let [east, up, south] = [x < 128, y < 64, (64..192).contains(&x)];
        Rgb([east, up, south].map(|is_positive| u8::from(is_positive) * 255))
    })
}

#[test]
fn each_sky_layout_is_the_right_way_round() {
    for picture in [
        equirectangular(),
        cube_map(1, 6, [(0, 0), (0, 1), (0, 2), (0, 3), (0, 4), (0, 5)]),
        cube_map(4, 3, [(2, 1), (0, 1), (1, 0), (1, 2), (3, 1), (1, 1)]),
        cube_map(3, 4, [(2, 1), (0, 1), (1, 0), (1, 2), (1, 3), (1, 1)]),
    ] {
        let home = Home::new();
        picture.save(home.path("sky.png")).unwrap();
        let world = home.world(json!([sky(
            WHITE,
            10.0,
            json!({"skybox": {"url": "sky.png"}})
        )]));
        for (target, z) in [("0,0,-1", -1.0), ("0,0,1", 1.0)] {
            let lens = [
                "--size",
                "200x200",
                "--fov",
                "140",
                "--eye",
                "0,0,0",
                "--look-at",
                target,
            ];
            let snapshot = home.snapshot(&world, &lens);
            // At this angle of view the three points lie on three faces of the cube.
            for (across, high) in [(0.2, 0.2), (0.9, 0.4), (0.4, 0.9)] {
                for (right, up) in [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)] {
                    let seen = snapshot.at(right * across, up * high);
                    assert!(
                        close(seen, octant([-z * right, up, z]), 12),
                        "{:?} towards {target} at {right} {up} {across}: {seen:?}",
                        picture.dimensions()
                    );
                }
            }
        }
    }
}

#[test]
fn the_sky_turns_with_its_zone() {
    let home = Home::new();
    equirectangular().save(home.path("sky.png")).unwrap();
    // A quarter turn to the left brings the picture's +X ahead, and its +Z to the right.
    let turned = json!({"skybox": {"url": "sky.png"}, "rotation": [0, 1, 0, 1]});
    let snapshot = home.snapshot(
        &home.world(json!([sky(WHITE, 10.0, turned)])),
        &["--eye", "0,0,0"],
    );
    assert_color(snapshot.at(0.5, 0.5), WHITE);
    assert_color(snapshot.at(-0.5, -0.5), RED);
}

#[test]
fn a_turning_zone_shows_an_edit() {
    let mut session = Session::start("0.52", false);
    let turning = json!({"id": id(1), "angularVelocity": [0, 0.01, 0], "angularDamping": 0});
    let world = |color| json!([sky(color, 99.0, turning.clone())]);
    let (_domain, address) = session.home.serve(&session.home.world(world(RED)), &[]);
    let _client = Client::start(&session.home, session.program(PLANETFALL).arg(address));
    session.wait_to_read("Welcome");
    session.wait_to_see(RED);
    session.home.world(world(GREEN));
    session.wait_to_see(GREEN);
}

#[test]
fn a_compound_zone_ends_at_its_hull_for_its_script_too() {
    let mut session = Session::start("0.52", false);
    // A tetrahedron in one corner of the zone's box. It holds the spawn point, and not the box's centre.
    session.home.write(
        "hull.obj",
        "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n",
    );
    let script = "(function () { this.enterEntity = function () { print('visitor entered'); }; \
        this.leaveEntity = function () { print('visitor left'); }; })";
    let world = session.home.world(json!([
        {"id": id(2), "type": "Zone", "position": [4, 1.6, 4], "dimensions": [10, 100, 10], "shapeType": "compound", "compoundShapeURL": "hull.obj", "script": script},
        card(json!({"position": [0, 1.6, -9], "dimensions": [20, 20, 0], "renderWithZones": [id(2)]})),
    ]));
    let client = session.visit(&[&world]);
    session.wait_to_see(RED);
    client.wait_for_print("visitor entered");
    session.ask("head 4 0 4 0");
    session.wait_to_see(BLACK);
    client.wait_for_print("visitor left");
}
