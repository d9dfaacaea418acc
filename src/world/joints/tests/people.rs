//! What people hold and equip.

use glam::DVec3;
use serde_json::{Value as Json, json};

use super::*;
use crate::{
    base::clock::SECOND,
    entity::{
        Change, Movement,
        people::{AvatarPose, AvatarUpdate, Grab, PseudoJoint, Visitor},
        pose_values,
    },
    testing::{FakeModels, entity, id},
    world::motion::Playback,
};

const PERSON: u128 = 5;
const THING: u128 = 6;

fn world_with(mut thing: Json) -> World {
    let mut world = World::default();
    world.motion.playback = Playback::Raw;
    thing["type"] = json!("Box");
    world.apply(Change::Add(entity(THING, thing)));
    world
}

/// The person stands at x = 10.
fn track(world: &mut World, joints: &[(PseudoJoint, DVec3)]) {
    let pose = AvatarPose {
        pose: Pose::at(DVec3::X * 10.0),
        scale: 1.0,
        pseudo_joints: joints
            .iter()
            .map(|(joint, at)| (*joint, Pose::at(*at)))
            .collect(),
        ..AvatarPose::default()
    };
    world.update_person(id(PERSON), AvatarUpdate::Moved(pose));
}

fn grab(world: &mut World, number: u128, joint: Option<PseudoJoint>) {
    let grab = joint.map(|joint| Grab {
        target: id(THING),
        joint: joint as usize,
        offset: Pose::at(DVec3::Z),
    });
    world.update_person(id(PERSON), AvatarUpdate::Grabbed(id(number), grab));
}

fn thing_at(world: &mut World, now: Micros) -> [f64; 3] {
    world.advance(now);
    world.advance_motion(now);
    world.advance_joints(0.0, &FakeModels::default());
    ((world.pose(id(THING)).unwrap().position * 10.0).round() / 10.0).to_array()
}

fn server_moves_it(world: &mut World, to: DVec3) {
    let state = Entity::clone(world.get(id(THING)).unwrap()).with(pose_values(Pose::at(to)));
    world.follow(&Movement {
        state: state.clone(),
        stamp: None,
        is_latest: true,
    });
    world.apply(Change::Add(state));
}

#[test]
fn a_held_thing_follows_the_hand_and_not_the_server_until_it_is_let_go() {
    let mut world = world_with(json!({"grab": {"grabbable": true}}));
    grab(&mut world, 1, Some(PseudoJoint::RightHand));
    track(&mut world, &[(PseudoJoint::RightHand, DVec3::Y)]);
    assert_eq!(thing_at(&mut world, SECOND), [10.0, 1.0, 1.0]);
    world.take_changes();
    thing_at(&mut world, SECOND);
    assert_eq!(world.take_changes(), []);

    server_moves_it(&mut world, DVec3::X);
    track(
        &mut world,
        &[
            (PseudoJoint::RightHand, DVec3::NEG_Y),
            (PseudoJoint::MouseGrab, DVec3::Y * 9.0),
        ],
    );
    assert_eq!(thing_at(&mut world, 2 * SECOND), [10.0, -1.0, 1.0]);
    grab(&mut world, 2, Some(PseudoJoint::MouseGrab));
    assert_eq!(thing_at(&mut world, 3 * SECOND), [10.0, 4.0, 1.0]);

    for number in [1, 2] {
        grab(&mut world, number, None);
    }
    assert_eq!(thing_at(&mut world, 3 * SECOND + 1), [10.0, 4.0, 1.0]);
    server_moves_it(&mut world, DVec3::Z);
    assert_eq!(thing_at(&mut world, 3 * SECOND + 2), [0.0, 0.0, 1.0]);
    assert!(world.joints.wanted.is_empty());
}

#[test]
fn a_thing_goes_back_to_the_servers_place_when_its_holder_leaves() {
    let mut world = world_with(json!({"grab": {"grabbable": true}}));
    track(&mut world, &[(PseudoJoint::LeftHand, DVec3::Y)]);
    grab(&mut world, 1, Some(PseudoJoint::LeftHand));
    assert_eq!(thing_at(&mut world, SECOND), [10.0, 1.0, 1.0]);
    world.update_person(id(PERSON), AvatarUpdate::Left);
    assert_eq!(thing_at(&mut world, 2 * SECOND), [0.0; 3]);
}

#[test]
fn a_grab_moves_nothing_that_is_locked_or_not_grabbable_or_whose_far_joint_has_not_come() {
    for (thing, joint) in [
        (
            json!({"grab": {"grabbable": true}, "locked": true}),
            PseudoJoint::LeftHand,
        ),
        (json!({"grab": {"grabbable": false}}), PseudoJoint::LeftHand),
        (
            json!({"grab": {"grabbable": true}}),
            PseudoJoint::LeftFarGrab,
        ),
    ] {
        let mut world = world_with(thing);
        track(&mut world, &[(PseudoJoint::LeftHand, DVec3::Y)]);
        grab(&mut world, 1, Some(joint));
        assert_eq!(thing_at(&mut world, SECOND), [0.0; 3]);
    }
}

#[test]
fn an_equipped_thing_is_on_the_controller_or_else_on_a_bone() {
    let on = |joint: usize, tracked: &[(PseudoJoint, DVec3)]| {
        let mut world = world_with(json!({"parentID": id(PERSON), "parentJointIndex": joint}));
        track(&mut world, tracked);
        thing_at(&mut world, SECOND)
    };
    let right = [(PseudoJoint::RightHand, DVec3::NEG_Z)];
    assert_eq!(
        [65_533, 65_531].map(|joint| on(joint, &right)),
        [[10.0, 0.0, -1.0]; 2]
    );
    // The figure's arms are out, and its left is toward -X.
    assert!(
        [65_532, 65_530, 65_527]
            .iter()
            .all(|joint| on(*joint, &right)[0] < 9.5)
    );
    assert!(on(65_533, &[])[0] > 10.5 && on(65_529, &[])[1] > 0.4);
}

#[test]
fn controllers_carry_things_while_the_persons_model_is_loading() {
    let mut world = world_with(json!({"parentID": id(PERSON), "parentJointIndex": 65_533}));
    world.update_person(id(PERSON), AvatarUpdate::Dressed("slow".into()));
    track(&mut world, &[(PseudoJoint::RightHand, DVec3::Y)]);
    assert_eq!(thing_at(&mut world, SECOND), [10.0, 1.0, 0.0]);
}

#[test]
fn what_the_visitor_equips_follows_their_own_hand() {
    let mut world = world_with(
        json!({"parentID": SELF_ID, "parentJointIndex": 65_532, "position": [0, 0.56, 0]}),
    );
    for height in [1.0, 2.0] {
        world.place_visitor(&Visitor {
            hands: [Some(Pose::at(DVec3::Y * height)), None],
            ..Visitor::default()
        });
        assert_eq!(thing_at(&mut world, SECOND), [0.0, height, -0.5]);
    }
}
