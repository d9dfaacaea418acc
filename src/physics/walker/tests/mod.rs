//! Walks through made-up worlds, at 90 frames a second of a made-up clock.

mod corpus;

use std::io::Write;

use base64::Engine;
use serde_json::{Value as Json, json};

use super::*;
use crate::{
    entity::Change,
    physics::{holding::stop_at_solids, shapes},
    testing::{FakeModels, OfflineAssets, entity, id},
};

const FRAME: f32 = 1.0 / 90.0;
const AHEAD: Drive = Drive {
    walk: Vec3::NEG_Z,
    fly: Vec3::NEG_Z,
    jumps: false,
    takes_off: false,
};
const IDLE: Drive = Drive {
    walk: Vec3::ZERO,
    fly: Vec3::ZERO,
    ..AHEAD
};
const JUMP: Drive = Drive {
    jumps: true,
    ..IDLE
};
const RISE: Drive = Drive {
    fly: Vec3::Y,
    takes_off: true,
    ..IDLE
};

struct Course {
    assets: OfflineAssets,
    world: World,
    solids: Solids,
    walker: Walker,
    feet: DVec3,
    /// From the feet to the head, on the level.
    lean: Vec3,
    scale: f32,
}

/// From one corner to the other.
fn block(low: [f32; 3], high: [f32; 3]) -> Json {
    let [low, high] = [low, high].map(Vec3::from);
    json!({"type": "Box", "position": low.midpoint(high).to_array(), "dimensions": (high - low).to_array()})
}

fn floor() -> Json {
    block([-50.0, -1.0, -50.0], [50.0, 0.0, 50.0])
}

/// Its near face is 2 m ahead.
fn wall() -> Json {
    block([-50.0, 0.0, -2.05], [50.0, 3.0, -2.0])
}

/// Rises from the floor 2 m ahead.
fn ramp(degrees: f32) -> Json {
    let turn = glam::Quat::from_rotation_x(degrees.to_radians());
    let position = Vec3::NEG_Z * 2.0 + turn * Vec3::new(0.0, -0.5, 0.0);
    json!({"type": "Box", "position": position.to_array(), "rotation": turn.to_array(), "dimensions": [40, 1, 40]})
}

fn with(mut json: Json, name: &str, value: Json) -> Json {
    json[name] = value;
    json
}

fn zone(rule: &str) -> Json {
    json!({"type": "Zone", "dimensions": [900, 900, 900], rule: false})
}

impl Course {
    fn of(entities: impl IntoIterator<Item = Json>) -> Self {
        let mut course = Self {
            assets: OfflineAssets::new(),
            world: World::default(),
            solids: Solids::default(),
            walker: Walker::default(),
            feet: DVec3::ZERO,
            lean: Vec3::ZERO,
            scale: 1.0,
        };
        for (number, json) in (10..).zip(entities) {
            course.put(number, json);
        }
        course
    }

    fn put(&mut self, number: u128, json: Json) {
        let entity = entity(number, json);
        let shape = shapes::shape(&entity, &self.assets.get(), 1.0);
        self.solids.insert(entity.id, shape.ok().unwrap());
        self.world.apply(Change::Add(entity));
    }

    fn frame(&mut self, drive: Drive) -> Option<WalkerStep> {
        self.world.advance_zones(self.feet, &FakeModels::loaded());
        let around = Surroundings {
            world: &self.world,
            solids: &self.solids,
            held: &[],
            has_changed: self.world.has_changes(),
            is_loading: false,
        };
        let input = WalkerInput {
            feet: self.feet,
            head: self.lean.with_y(1.6 * self.scale),
            keyed: Vec3::ZERO,
            drive,
            scale: self.scale,
            speed: 1.0,
            seconds: FRAME,
        };
        let step = self.walker.step(input, &around);
        self.world.take_changes();
        step.inspect(|step| (self.feet, self.lean) = (step.feet, step.lean))
    }

    fn go(&mut self, drive: Drive, seconds: f32) -> &mut Self {
        for _ in 0..(seconds / FRAME).round().max(1.0) as usize {
            self.frame(drive);
        }
        self
    }

    #[track_caller]
    fn expect(&mut self, stance: Stance, feet: [f64; 3], tolerance: f64) -> &mut Self {
        let (found, at) = (self.walker.stance(), self.feet);
        assert!(
            found == stance && at.distance(feet.into()) <= tolerance,
            "{found:?} at {at}"
        );
        self
    }
}

#[test]
fn a_walk_has_overtes_speed_at_any_distance_from_the_origin_and_then_costs_nothing() {
    for x in [0.0, 16_000.0] {
        let mut course = Course::of([block([x - 500.0, -1.0, -500.0], [x + 500.0, 0.0, 500.0])]);
        course.feet.x = x.into();
        course.go(AHEAD, 10.0).go(IDLE, 1.0);
        course.expect(Stance::Standing, [x.into(), 0.0, -26.0], 0.01);
        assert!(course.frame(IDLE).is_none());
    }
}

#[test]
fn a_wall_stops_the_body_which_slides_along_it_unless_it_lets_visitors_by_or_is_a_portal() {
    let slanting = Drive {
        walk: Vec3::new(0.6, 0.0, -0.8),
        ..AHEAD
    };
    Course::of([floor(), wall()]).go(slanting, 5.0).expect(
        Stance::Standing,
        [7.7, 0.0, -1.74],
        0.1,
    );
    for (name, value) in [
        ("collisionless", json!(true)),
        ("collisionMask", json!(23)),
        ("href", json!("there")),
    ] {
        let mut course = Course::of([floor(), with(wall(), name, value)]);
        assert!(course.go(AHEAD, 2.0).feet.z < -4.0, "{name}");
    }
}

#[test]
fn a_head_is_followed_up_to_a_wall_however_fast_and_may_lean_over_a_rail() {
    let rail = block([-5.0, 0.0, -2.05], [5.0, 1.0, -2.0]);
    for (barrier, farthest) in [(wall(), -1.8), (rail, -2.14)] {
        for (step, frames) in [(0.03, 200), (30.0, 3)] {
            let mut course = Course::of([floor(), barrier.clone()]);
            for _ in 0..frames {
                course.lean.z -= step;
                course.frame(IDLE);
            }
            course.expect(Stance::Standing, [0.0, 0.0, -1.74], 0.1);
            let head = course.feet.z + f64::from(course.lean.z);
            assert!((head - farthest).abs() < 0.02, "{head}");
        }
    }
}

#[test]
fn stairs_are_walked_up_and_down_but_not_a_ledge_or_a_step_with_no_headroom() {
    let stairs = (1..=10).map(|step| {
        block(
            [-2.0, 0.0, -20.0],
            [2.0, 0.2 * step as f32, -0.7 - 0.3 * step as f32],
        )
    });
    let mut course = Course::of(stairs.chain([floor()]));
    course
        .go(AHEAD, 3.0)
        .expect(Stance::Standing, [0.0, 2.0, -7.6], 0.1);
    for _ in 0..270 {
        course.frame(Drive {
            walk: Vec3::Z,
            ..IDLE
        });
        assert_eq!(course.walker.stance(), Stance::Standing);
    }
    assert!(course.feet.y.abs() < 1e-3);

    let step = |height| block([-5.0, 0.0, -9.0], [5.0, height, -2.0]);
    let ceiling = block([-5.0, 1.8, -9.0], [5.0, 2.0, 5.0]);
    for solids in [vec![floor(), step(0.6)], vec![floor(), step(0.3), ceiling]] {
        Course::of(solids)
            .go(AHEAD, 3.0)
            .expect(Stance::Standing, [0.0, 0.0, -1.85], 0.16);
    }
}

#[test]
fn a_slope_of_45_degrees_is_climbed_and_stood_on_and_one_of_60_is_neither() {
    let mut course = Course::of([floor(), ramp(45.0)]);
    course
        .go(AHEAD, 2.0)
        .go(IDLE, 5.0)
        .expect(Stance::Standing, [0.0, 3.2, -5.2], 0.05);

    let mut course = Course::of([floor(), ramp(60.0)]);
    course
        .go(AHEAD, 4.0)
        .expect(Stance::Standing, [0.0, 0.0, -2.05], 0.15);
    course.feet = DVec3::new(0.0, 6.0, -5.0);
    assert!(course.go(IDLE, 5.0).feet.y < 0.01);
    assert_eq!(course.walker.stance(), Stance::Standing);
}

#[test]
fn a_jump_rises_as_in_overte_and_a_fall_at_any_speed_ends_on_a_thin_floor() {
    let mut course = Course::of([block([-5.0, -0.002, -5.0], [5.0, 0.0, 5.0])]);
    course
        .go(JUMP, 0.0)
        .go(IDLE, 0.68)
        .expect(Stance::Falling, [0.0, 1.2, 0.0], 0.05);
    course
        .go(IDLE, 1.0)
        .expect(Stance::Standing, [0.0; 3], 1e-3);

    course.feet.y = 150.0;
    course.walker.restart();
    course.walker.push(Vec3::NEG_Y * 1e9);
    course
        .go(IDLE, 3.0)
        .expect(Stance::Standing, [0.0; 3], 1e-3);
}

#[test]
fn with_nothing_below_the_visitor_hovers_and_can_cross_even_where_flying_is_not_allowed() {
    let ledge = block([-2.0, -1.0, -2.0], [2.0, 0.0, 2.0]);
    let mut course = Course::of([
        ledge,
        zone("flyingAllowed"),
        block([-2.0, -9.0, -15.0], [2.0, -8.0, -9.0]),
    ]);
    course
        .go(AHEAD, 2.0)
        .go(RISE, 3.0)
        .expect(Stance::Flying, [0.0, 0.0, -5.5], 0.2);
    course.go(AHEAD, 1.7).go(IDLE, 4.0);
    assert_eq!(
        (course.walker.stance(), course.feet.y.round()),
        (Stance::Standing, -8.0)
    );

    let mut course = Course::of([floor()]);
    course.walker.set_gravity(9.0);
    assert!(course.go(IDLE, 60.0).feet.y < 20.0);
}

#[test]
fn nobody_falls_through_a_floor_that_has_not_loaded() {
    let mut course = Course::of([floor(), block([-5.0, -21.0, -5.0], [5.0, -20.0, 5.0])]);
    course.solids.remove(id(10));
    course.feet.y = 3.0;
    assert!(course.go(IDLE, 10.0).feet.y >= 0.0);
    course.put(10, with(floor(), "name", json!("loaded")));
    course
        .go(IDLE, 1.0)
        .expect(Stance::Standing, [0.0; 3], 1e-3);
}

#[test]
fn flying_and_passing_walls_are_as_the_zone_says() {
    let mut course = Course::of([floor()]);
    let height = course.go(RISE, 1.0).go(IDLE, 2.0).feet.y;
    assert!(height > 2.0);
    course
        .go(IDLE, 5.0)
        .expect(Stance::Flying, [0.0, height, 0.0], 1e-3);
    course
        .go(
            Drive {
                fly: Vec3::NEG_Y,
                ..IDLE
            },
            3.0,
        )
        .expect(Stance::Standing, [0.0; 3], 1e-3);
    course.go(RISE, 1.0).put(20, zone("flyingAllowed"));
    course
        .go(IDLE, 5.0)
        .expect(Stance::Standing, [0.0; 3], 1e-3);

    for (rule, end) in [("flyingAllowed", -5.0), ("ghostingAllowed", -1.74)] {
        let mut course = Course::of([floor(), wall(), zone(rule)]);
        course.walker.set_no_walls(true);
        course
            .go(AHEAD, 2.0)
            .expect(Stance::Standing, [0.0, 0.0, end], 0.05);
    }
}

#[test]
fn a_platform_carries_and_lifts_the_visitor_even_through_a_jump() {
    let platform = |x: f32, y: f32| block([x - 1.0, y - 0.1, -1.0], [x + 1.0, y, 1.0]);
    let mut course = Course::of([platform(0.0, 0.0)]);
    course.go(IDLE, 0.1);
    for frame in 1..=300 {
        let time = frame as f32 * FRAME;
        course.put(10, platform(3.0 * time, 3.0 - (3.0 * time - 3.0).abs()));
        let step = course.frame(if frame == 100 { JUMP } else { IDLE });
        assert!(step.unwrap().was_carried);
    }
    course.expect(Stance::Standing, [10.0, -4.0, 0.0], 0.01);
}

#[test]
fn feet_that_are_put_under_a_floor_come_up_and_a_door_that_closes_pushes_the_body_aside() {
    let mut course = Course::of([block([-9.0, -0.01, -9.0], [9.0, 0.0, 9.0])]);
    course.feet.y = -0.9;
    course
        .go(IDLE, 0.1)
        .expect(Stance::Standing, [0.0; 3], 1e-3);
    for frame in 0..100 {
        let z = frame as f32 / 50.0 - 1.0;
        course.put(20, block([-2.0, 0.0, z - 0.1], [2.0, 3.0, z]));
        course.frame(IDLE);
    }
    course.expect(Stance::Standing, [0.0, 0.0, 1.24], 0.03);
}

#[test]
fn a_small_visitor_fits_under_a_table_and_walks_slower() {
    let mut course = Course::of([floor(), block([-5.0, 0.7, -9.0], [5.0, 0.8, -1.0])]);
    course.scale = 0.25;
    course
        .go(AHEAD, 4.0)
        .go(IDLE, 1.0)
        .expect(Stance::Standing, [0.0, 0.0, -2.6], 0.02);
}

#[test]
fn a_polyvox_is_ground() {
    // The lower half of a volume of 4 voxels a side.
    let voxels = Vec::from_iter((0..64).map(|index| u8::from(index / 4 % 4 < 2)));
    let mut packed = flate2::write::ZlibEncoder::new(
        vec![0, 4, 0, 4, 0, 4, 0, 0, 0, 0, 0, 0, 0, 64],
        Default::default(),
    );
    packed.write_all(&voxels).unwrap();
    let data = base64::engine::general_purpose::STANDARD.encode(packed.finish().unwrap());
    let mut course = Course::of([
        json!({"type": "PolyVox", "voxelData": data, "voxelSurfaceStyle": 1, "position": [0, -3, 0], "dimensions": [8, 8, 8]}),
    ]);
    course
        .go(IDLE, 2.0)
        .expect(Stance::Standing, [0.0, -3.0, 0.0], 1e-3);
}

#[test]
fn a_held_entity_slides_on_the_floor_and_comes_round_a_wall_once_its_spot_is_in_sight() {
    let cube = |at: DVec3| json!({"type": "Box", "position": at.to_array(), "dimensions": [0.2, 0.2, 0.2]});
    let mut course = Course::of([floor(), wall(), cube(DVec3::Y)]);
    let mut hold = |wanted: [f64; 3], eye_z: f64, expected: [f64; 3]| {
        let eye = DVec3::new(0.0, 1.6, eye_z);
        for _ in 0..90 {
            course.world.update_index();
            let pose = stop_at_solids(
                &course.world,
                &course.solids,
                id(12),
                Pose::at(wanted.into()),
                eye,
            );
            course.put(12, cube(pose.position));
        }
        let held = course.world.pose(id(12)).unwrap().position;
        assert!(held.distance(expected.into()) < 0.02, "{held}");
    };
    hold([0.0, 0.05, 0.0], 0.0, [0.0, 0.1, 0.0]);
    hold([1.0, -3.0, 0.0], 0.0, [1.0, 0.1, 0.0]);
    hold([1.0, 1.0, -4.0], 0.0, [1.0, 1.0, -1.9]);
    hold([1.0, 1.0, -4.0], -3.0, [1.0, 1.0, -4.0]);
}
