use glam::DVec3;
use serde_json::json;

use super::*;
use crate::{
    base::clock::SECOND,
    testing::{entity, id},
};

fn add(world: &mut World, number: u128, mut properties: serde_json::Value) {
    properties["type"] = json!("Box");
    world.apply(Change::Add(entity(number, properties)));
}

fn changed(world: &mut World) -> Vec<u128> {
    let ids = BTreeSet::from_iter(world.take_changes().iter().map(|(id, _)| id.as_u128()));
    ids.into_iter().collect()
}

#[test]
fn a_child_waits_for_its_parent_and_inherits_pose_but_not_size() {
    let mut world = World::default();
    add(
        &mut world,
        2,
        json!({"parentID": id(1), "position": [1, 0, 0]}),
    );
    assert_eq!(world.pose(id(2)), Err(Unplaced::NoParent(id(1))));
    changed(&mut world);

    let quarter_turn = [0.0, 0.5_f64.sqrt(), 0.0, 0.5_f64.sqrt()];
    add(
        &mut world,
        1,
        json!({"position": [10, 0, 0], "rotation": quarter_turn, "dimensions": [5, 5, 5]}),
    );
    assert_eq!(changed(&mut world), [1, 2]);
    assert!(
        world
            .pose(id(2))
            .unwrap()
            .position
            .distance(DVec3::new(10.0, 0.0, -1.0))
            < 1e-6
    );
}

#[test]
fn only_a_move_touches_the_children_and_a_repeat_touches_nothing() {
    let mut world = World::default();
    add(&mut world, 1, json!({}));
    add(&mut world, 2, json!({"parentID": id(1)}));
    changed(&mut world);
    add(&mut world, 1, json!({}));
    assert_eq!(changed(&mut world), [0; 0]);
    add(&mut world, 1, json!({"color": [1, 2, 3]}));
    assert_eq!(changed(&mut world), [1]);
    add(&mut world, 1, json!({"position": [1, 2, 3]}));
    assert_eq!(changed(&mut world), [1, 2]);
}

#[test]
fn a_small_offset_survives_far_from_the_origin() {
    let mut world = World::default();
    add(&mut world, 1, json!({"position": [16000, 0, 0]}));
    add(
        &mut world,
        2,
        json!({"parentID": id(1), "position": [0.0003, 0, 0]}),
    );
    assert!((world.pose(id(2)).unwrap().position.x - 16000.0003).abs() < 1e-7);
}

#[test]
fn loops_long_chains_and_wild_numbers_have_no_place() {
    let mut world = World::default();
    add(&mut world, 1, json!({"parentID": id(2)}));
    add(&mut world, 2, json!({"parentID": id(1)}));
    add(&mut world, 3, json!({"position": ["NaN", 0, 0]}));
    add(&mut world, 4, json!({"dimensions": [1e30, 1, 1]}));
    add(&mut world, 100, json!({}));
    for number in 101..=165 {
        add(&mut world, number, json!({"parentID": id(number - 1)}));
    }
    assert_eq!(world.pose(id(1)), Err(Unplaced::EndlessChain));
    assert_eq!(world.pose(id(3)), Err(Unplaced::Nowhere));
    assert_eq!(world.pose(id(4)), Err(Unplaced::Nowhere));
    assert!(world.pose(id(164)).is_ok());
    assert_eq!(world.pose(id(165)), Err(Unplaced::EndlessChain));
}

#[test]
fn a_lifetime_ends_on_the_servers_clock_and_takes_the_children() {
    let mut world = World::default();
    world.advance(100 * SECOND);
    add(
        &mut world,
        1,
        json!({"created": 99 * SECOND, "lifetime": 3}),
    );
    add(&mut world, 2, json!({"parentID": id(1)}));
    world.advance(102 * SECOND - 1);
    assert!(world.pose(id(2)).is_ok());
    world.advance(102 * SECOND);
    assert_eq!(
        (world.pose(id(1)), world.pose(id(2))),
        (Err(Unplaced::Gone), Err(Unplaced::Gone))
    );
    assert_eq!(world.domain_entities().count(), 1);
}

#[test]
fn a_second_load_drops_what_the_server_no_longer_has() {
    let mut world = World::default();
    for number in 1..=2 {
        add(&mut world, number, json!({}));
    }
    world.begin_load();
    add(&mut world, 2, json!({}));
    assert_eq!(world.domain_entities().count(), 2);
    world.finish_load();
    assert_eq!(
        Vec::from_iter(world.domain_entities().map(|entity| entity.id)),
        [id(2)]
    );
}

#[test]
fn what_a_person_wears_follows_them_runs_no_script_replaces_nothing_and_leaves_with_them() {
    use crate::entity::people::{AvatarPose, AvatarUpdate};
    let mut world = World::default();
    world.apply(Change::Add(entity(9, json!({"type": "Box"}))));
    let hat = |number| {
        entity(
            number,
            json!({"type": "Sphere", "parentID": id(1), "position": [0, 1, 0], "script": "hat.js"}),
        )
    };
    let avatar_pose = AvatarPose {
        pose: Pose::at(glam::DVec3::X),
        scale: 1.0,
        ..AvatarPose::default()
    };
    for update in [
        AvatarUpdate::PutOn(hat(8)),
        AvatarUpdate::PutOn(hat(9)),
        AvatarUpdate::Moved(avatar_pose),
        AvatarUpdate::TookOff(id(9)),
    ] {
        world.update_person(id(5), update);
    }
    assert_eq!(
        world.pose(id(8)).unwrap().position.to_array(),
        [1.0, 1.0, 0.0]
    );
    assert_eq!(
        (
            world.with_role(Role::Scripted).count(),
            world.get(id(9)).unwrap().parent()
        ),
        (0, None)
    );
    world.begin_load();
    world.finish_load();
    assert!(world.get(id(8)).is_some());
    world.update_person(id(5), AvatarUpdate::Left);
    assert_eq!(world.len(), 0);
}

#[test]
fn a_persons_joints_are_played_smoothly_between_packets() {
    use crate::entity::people::{AvatarJoint, AvatarPose, AvatarUpdate};
    let mut world = World::default();
    let mut angles = Vec::new();
    world.motion.playback = motion::Playback::Buffered;
    for frame in 0..200_u16 {
        let now = 1_000_000_000 + u64::from(frame) * 11_111;
        world.advance(now);
        world.advance_motion(now);
        if frame % 3 == 0 {
            let joints = [AvatarJoint {
                rotation: Some(glam::Quat::from_rotation_y(f32::from(frame) / 100.0)),
                translation: None,
            }]
            .into();
            world.update_person(
                id(5),
                AvatarUpdate::Moved(AvatarPose {
                    scale: 1.0,
                    joints,
                    ..AvatarPose::default()
                }),
            );
        }
        angles.push(world.posture(id(5))[0].rotation.unwrap().to_axis_angle().1);
    }
    assert!(
        angles[100..]
            .windows(2)
            .all(|pair| (0.007..0.013).contains(&(pair[1] - pair[0]))),
        "{angles:?}"
    );
}

#[test]
fn the_index_finds_the_tip_of_a_pole_that_flies_and_turns() {
    let mut world = World::default();
    world.motion.playback = motion::Playback::Buffered;
    world.apply(Change::Add(entity(
        2,
        json!({
            "type": "Box", "dimensions": [9, 0.1, 0.1], "registrationPoint": [0, 0.5, 0.5],
            "velocity": [0, 0, 3], "damping": 0, "angularVelocity": [0, 1, 0], "angularDamping": 0,
        }),
    )));
    for frame in 0..400 {
        world.advance_motion(frame * 20_000);
        world.take_changes();
        let tip = world.pose(id(2)).unwrap().transform(DVec3::X * 9.0);
        assert_eq!(world.near(tip, 0.01).count(), 1, "frame {frame}");
    }
    assert!(world.pose(id(2)).unwrap().position.z > 20.0);
}
