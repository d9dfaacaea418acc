use std::f64::consts::FRAC_PI_2;

use glam::{DQuat, DVec3, dvec3};
use serde_json::{Value as Json, json};

use super::{
    buffer::{Buffer, Sample},
    link::LINKS,
    *,
};
use crate::{
    base::{clock::SECOND, playout::Playout},
    entity::Change,
    testing::{entity, id},
};

const FRAME: Micros = 10_000;

fn at(x: f64) -> Body {
    Body {
        pose: Pose::at(DVec3::X * x),
        ..Body::default()
    }
}

fn buffer(samples: &[(f64, Body)]) -> Buffer {
    let mut samples = samples.iter().map(|&(stamp, body)| Sample { stamp, body });
    let mut buffer = Buffer::new(samples.next().unwrap());
    for sample in samples {
        buffer.insert(sample);
    }
    buffer
}

/// A world whose server's clock is ours.
struct Rig {
    world: World,
    now: Micros,
}

impl Rig {
    fn new(playback: Playback, entities: &[Json]) -> Self {
        let mut rig = Self {
            world: World::default(),
            now: 100 * SECOND,
        };
        rig.run(0.01);
        rig.world.motion.playback = playback;
        for (index, json) in entities.iter().enumerate() {
            rig.world
                .apply(Change::Add(entity(index as u128 + 1, json.clone())));
        }
        rig.world.take_changes();
        rig
    }

    /// Gives the places of entity 1.
    fn run(&mut self, seconds: f64) -> Vec<DVec3> {
        let frame = |_| {
            self.now += FRAME;
            self.world.advance(self.now);
            self.world.advance_motion(self.now);
            self.world.pose(id(1)).unwrap_or_default().position
        };
        (0..(seconds * 100.0).round() as usize).map(frame).collect()
    }

    fn send(&mut self, mut json: Json, age: Micros) {
        json["type"] = json!("Box");
        let state = entity(1, json);
        self.world.follow(&Movement {
            state: state.clone(),
            stamp: Some(self.now - age),
            is_latest: true,
        });
        self.world.apply(Change::Add(state));
    }

    fn pose(&self, number: u128) -> Pose {
        self.world.pose(id(number)).unwrap()
    }
}

fn longest_step(path: &[DVec3]) -> f64 {
    path.windows(2)
        .map(|pair| pair[0].distance(pair[1]))
        .fold(0.0, f64::max)
}

#[test]
fn a_parabola_is_followed_exactly_by_stated_velocities_or_by_central_differences() {
    let stated = |time: f64| {
        (
            time,
            Body {
                velocity: DVec3::X * 2.0 * time,
                ..at(time * time)
            },
        )
    };
    let bare = |time: f64| (time, at(time * time));
    for curve in [
        buffer(&[1.1, 1.4].map(stated)),
        buffer(&[1.4, 1.0, 1.5, 1.1].map(bare)),
    ] {
        assert!((curve.interpolate(1.2).unwrap().position.x - 1.44).abs() < 1e-12);
    }
}

#[test]
fn rotation_is_slerped_and_a_fast_spin_goes_the_long_way() {
    let turned = |angle, spin| Body {
        pose: Pose {
            rotation: DQuat::from_rotation_y(angle),
            ..Pose::default()
        },
        spin: DVec3::Y * spin,
        ..Body::default()
    };
    for (end, spin) in [(2.0, 0.0), (4.0, 10.0)] {
        let curve = buffer(&[(0.0, turned(0.0, spin)), (0.4, turned(end, spin))]);
        let quarter = curve.interpolate(0.1).unwrap().rotation;
        assert!(quarter.angle_between(DQuat::from_rotation_y(end / 4.0)) < 1e-6);
    }
}

#[test]
fn a_burst_keeps_its_time_step_within_half_a_second_and_32_samples() {
    let mut track = Track::new(at(0.0), 0.0, 0.0);
    for number in 0..10 {
        track.receive(at(f64::from(number)), None, true, 5.0);
    }
    let (_, newest) = track.samples();
    assert!((0.15..0.25).contains(&(newest - 5.0)), "{newest}");
    for number in 0..200 {
        track.receive(at(10.0), Some(5.3 + 0.005 * f64::from(number)), true, 5.0);
        let (count, newest) = track.samples();
        assert!(count <= 32 && newest <= track.clock.time + 0.5 + 1e-9);
    }
    assert_eq!(track.samples().0, 32);
}

#[test]
fn unusable_positions_are_rejected_and_a_degenerate_rotation_is_the_identity() {
    let mut rig = Rig::new(
        Playback::Buffered,
        &[json!({"type": "Box", "rotation": [0, 1, 0, 0]})],
    );
    rig.send(json!({"position": [1, 0, 0], "rotation": [0, 0, 0, 0]}), 0);
    for position in [json!(["NaN", 0, 0]), json!([0, 2e6, 0])] {
        rig.run(0.1);
        rig.send(json!({"position": position}), 0);
    }
    rig.run(2.0);
    assert_eq!(rig.pose(1), Pose::at(DVec3::X));
}

#[test]
fn a_small_move_glides_and_a_teleport_snaps() {
    let mut rig = Rig::new(Playback::Buffered, &[json!({"type": "Box"})]);
    rig.send(json!({"position": [1, 0, 0]}), 0);
    assert!(longest_step(&rig.run(0.2)) < 0.16);
    rig.send(json!({"position": [50, 0, 0]}), 0);
    assert!(
        rig.run(1.0)
            .iter()
            .all(|place| place.x == 1.0 || place.x == 50.0)
    );
    assert_eq!(rig.pose(1).position.x, 50.0);
    let changes = rig.world.take_changes();
    assert!(
        changes
            .iter()
            .all(|(_, aspects)| (Aspects::POSE | Aspects::DATA).contains(*aspects)),
        "motion alone needs no new appearance"
    );
}

#[test]
fn raw_motion_shows_each_update_at_once() {
    let mut rig = Rig::new(Playback::Raw, &[json!({"type": "Box"})]);
    rig.send(json!({"position": [1, 0, 0]}), 0);
    assert_eq!(rig.run(0.01), [DVec3::X]);
}

#[test]
fn rates_are_stepped_as_overte_steps_them() {
    let thrown =
        json!({"type": "Box", "velocity": [1, 5, 0], "acceleration": [0, -10, 0], "damping": 0});
    let mut rig = Rig::new(
        Playback::Buffered,
        &[
            thrown,
            json!({"type": "Box", "velocity": [1, 0, 0], "damping": 0.75}),
            json!({"type": "Box", "acceleration": [0, -10, 0], "gravity": [0, -10, 0]}),
            json!({"type": "Box", "angularVelocity": [0, FRAC_PI_2, 0], "angularDamping": 0, "rotation": [1, 0, 0, 1]}),
        ],
    );
    rig.run(1.0);
    // With the old velocity in each of 90 steps: 5 - 10 × (89 × 90 / 2) / 90².
    assert!(rig.pose(1).position.distance(dvec3(1.0, 0.055_556, 0.0)) < 1e-5);
    // (1 - 0.25) / 90 / (1 - 0.25 ^ (1 / 90))
    assert!((rig.pose(2).position.x - 0.545_188).abs() < 1e-5);
    assert_eq!(rig.pose(3), Pose::default());
    assert!((rig.pose(4).rotation * DVec3::Y).distance(DVec3::X) < 1e-5);
    rig.run(6.0);
    assert!(rig.world.is_moving(id(1)) && !rig.world.is_moving(id(2)));
}

#[test]
fn a_child_moves_with_its_parent_and_falls_the_worlds_way() {
    let mut rig = Rig::new(
        Playback::Buffered,
        &[
            json!({"type": "Box", "parentID": id(2), "velocity": [0, 0, 1], "acceleration": [0, -10, 0], "damping": 0}),
            json!({"type": "Box", "rotation": [0, 0, 1, 1], "velocity": [3, 0, 0], "damping": 0}),
        ],
    );
    rig.run(1.0);
    assert!(rig.pose(1).position.distance(dvec3(3.0, -4.944_44, 1.0)) < 1e-4);
}

#[test]
fn a_late_joiner_steps_from_the_stamp_to_now() {
    let mut rig = Rig::new(Playback::Buffered, &[]);
    rig.send(json!({"velocity": [2, 0, 0], "damping": 0}), SECOND / 4);
    assert!((rig.run(0.25)[24].x - 1.0).abs() < 1e-6);
}

#[test]
fn a_thrown_entity_follows_its_arc_without_a_jump_and_rests_where_its_owner_says() {
    let mut rig = Rig::new(Playback::Buffered, &[json!({"type": "Box"})]);
    rig.send(
        json!({"velocity": [2, 5, 0], "acceleration": [0, -10, 0], "damping": 0}),
        30_000,
    );
    let mut path = rig.run(1.2);
    // It comes late, and from a little to the side.
    rig.send(json!({"position": [2, 0, 0.5]}), 230_000);
    path.extend(rig.run(2.0));
    let apex = path.iter().map(|place| place.y).fold(0.0, f64::max);
    assert!((apex - 1.278).abs() < 0.002, "{apex}");
    assert!(longest_step(&path) < 0.1, "{}", longest_step(&path));
    assert_eq!(rig.pose(1).position, dvec3(2.0, 0.0, 0.5));
    assert!(rig.world.motion.tracks.is_empty());
}

#[test]
fn a_stop_that_was_missed_while_away_still_stops_it() {
    let mut rig = Rig::new(
        Playback::Buffered,
        &[json!({"type": "Box", "velocity": [1, 0, 0]})],
    );
    rig.run(0.5);
    rig.world.apply(Change::Add(entity(
        1,
        json!({"type": "Box", "position": [0, 7, 0]}),
    )));
    assert_eq!(rig.run(0.5)[49], DVec3::Y * 7.0);
}

#[test]
fn the_edit_wins_when_the_sample_that_goes_with_it_was_lost() {
    for wait in [0.05, 3.0] {
        let mut rig = Rig::new(Playback::Buffered, &[json!({"type": "Box"})]);
        let state = entity(1, json!({"type": "Box", "position": [1, 0, 0]}));
        rig.world.follow(&Movement {
            state,
            stamp: Some(rig.now),
            is_latest: true,
        });
        rig.run(wait);
        rig.world.apply(Change::Add(entity(
            1,
            json!({"type": "Box", "name": "back again"}),
        )));
        assert_eq!(rig.run(2.0)[199], DVec3::ZERO);
    }
}

#[test]
fn the_clock_starts_100_ms_behind_and_runs_at_1_until_its_first_reading() {
    let mut clock = Playout::behind(0.1);
    clock.advance(0.25, 0.0);
    assert_eq!(clock.time, 0.25);
}

#[test]
fn pacing_is_no_worse_than_a_fixed_buffer_on_any_link_and_halves_its_delay_on_a_lan() {
    for (link, seed) in LINKS
        .into_iter()
        .flat_map(|link| [1, 2, 3].map(|seed| (link, seed)))
    {
        let [paced, fixed] = [true, false].map(|is_paced| link.play(seed, is_paced));
        assert!(
            paced.path_error <= fixed.path_error
                && paced.frozen_frames <= fixed.frozen_frames
                && paced.bend < 0.050_001
                && (link.name != "LAN" || paced.delay <= fixed.delay / 2.0),
            "{}: {paced:?} against {fixed:?}",
            link.name
        );
    }
}
