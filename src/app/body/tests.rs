//! Our pose, as a viewer finds it.

use glam::vec3;
use uuid::Uuid;

use super::*;
use crate::{
    base::clock::SECOND,
    entity::{
        Change,
        people::{AvatarUpdate, PseudoJoint},
    },
    model::{
        figure::SKELETON,
        skeleton::{Clip, JointPose},
    },
    overte::people::avatar_data::AvatarData,
    testing::{FakeModels, entity, id, shared},
    world::World,
};

const FRAME: Micros = SECOND / 100;
const US: Uuid = Uuid::from_u128(900);

struct Stage {
    body: AvatarBody,
    visitor: Visitor,
    viewer: World,
    now: Micros,
}

impl Stage {
    /// The viewer is not told our joints' names, so it goes by their order as Overte's does.
    fn new() -> Self {
        let mut viewer = World::default();
        for joint in 0..SKELETON.joints.len() {
            let marker =
                serde_json::json!({"type": "Box", "parentID": US, "parentJointIndex": joint});
            viewer.apply(Change::Add(entity(100 + joint as u128, marker)));
        }
        let mut stage = Self {
            body: AvatarBody::new(SKELETON.clone()),
            visitor: Visitor::default(),
            viewer,
            now: 0,
        };
        stage.run(1);
        stage
    }

    fn show(&mut self, data: &AvatarData) {
        self.viewer
            .update_person(US, AvatarUpdate::Moved(data.pose().unwrap()));
        self.viewer.advance_joints(0.0, &FakeModels::default());
        self.viewer.take_changes();
    }

    fn run(&mut self, frames: usize) {
        for _ in 0..frames {
            self.now += FRAME;
            let step = self.visitor.velocity.as_dvec3() / 100.0;
            self.visitor.feet.position += step;
            self.visitor.head.position += step;
            let sent =
                AvatarData::of(&self.body.pose(&self.visitor, self.now), 0.0, 0, 999).encode();
            self.show(&AvatarData::parse(&mut &sent[..]).unwrap());
        }
    }

    fn joint(&self, name: &str) -> Pose {
        self.viewer
            .pose(id(100 + SKELETON.find(name).unwrap() as u128))
            .unwrap()
    }

    fn at(&self, name: &str) -> Vec3 {
        self.joint(name).position.as_vec3()
    }
}

#[test]
fn walking_feet_take_turns_and_keep_their_place_on_the_ground_and_the_arms_swing_against_them() {
    // A runner's foot is on the ground for less of the time.
    for (velocity, least_planted) in [(-0.6, 120), (-1.4, 120), (1.0, 120), (-3.0, 60)] {
        let mut stage = Stage::new();
        let ground = stage.at("LeftFoot").y;
        stage.visitor.velocity = Vec3::Z * velocity;
        stage.run(100);
        let (mut planted, mut highest, mut against) = (0, 0.0_f32, 0.0);
        for _ in 0..300 {
            let before = stage.at("LeftFoot");
            stage.run(1);
            let foot = stage.at("LeftFoot");
            assert!(
                foot.y > ground - 0.005 && foot.distance(before) < 0.12,
                "{velocity}: {foot}"
            );
            planted += usize::from(foot.distance(before) < 0.003 && foot.y < ground + 0.02);
            highest = highest.max(foot.y - ground);
            against +=
                (foot - stage.at("RightFoot")).z * (stage.at("LeftHand") - stage.at("RightHand")).z;
        }
        assert!(
            planted > least_planted && highest > 0.05 && against < -5.0,
            "{velocity}: {planted} {highest} {against}"
        );
    }
}

#[test]
fn the_gait_settles_once_the_visitor_has_stopped() {
    let mut stage = Stage::new();
    assert!(!stage.body.is_moving());
    let standing = stage.at("LeftFoot");
    stage.visitor.velocity = Vec3::X;
    stage.run(50);
    stage.visitor.velocity = Vec3::ZERO;
    stage.run(1);
    assert!(stage.body.is_moving());
    stage.run(100);
    assert!(
        !stage.body.is_moving() && stage.at("LeftFoot").distance(standing + Vec3::X * 0.5) < 0.001
    );
}

#[test]
fn a_sitter_has_hips_on_the_seat_level_thighs_and_the_seats_heading() {
    let mut stage = Stage::new();
    stage.visitor.stance = Stance::Sitting;
    stage.visitor.feet.rotation = DQuat::from_rotation_y(std::f64::consts::FRAC_PI_2);
    stage.run(100);
    assert!(stage.at("Hips").distance(stage.visitor.hips().as_vec3()) < 0.01);
    let thigh = (stage.at("LeftLeg") - stage.at("LeftUpLeg")).normalize();
    let shin = (stage.at("LeftFoot") - stage.at("LeftLeg")).normalize();
    assert!(thigh.x < -0.98 && shin.y < -0.98, "{thigh} {shin}");
}

#[test]
fn a_flier_leans_with_the_head_and_a_tracked_hand_in_place_and_a_faller_spreads_out() {
    let mut stage = Stage::new();
    let head = stage.at("Head");
    stage.visitor.stance = Stance::Flying;
    stage.visitor.velocity = Vec3::NEG_Z * 5.0;
    stage.run(100);
    stage.visitor.hands[1] = Some(stage.visitor.head * Pose::at(DVec3::new(0.3, -0.3, -0.2)));
    stage.visitor.hands[1].as_mut().unwrap().position.z -= 0.05;
    stage.run(1);
    assert!(stage.at("Head").distance(head - Vec3::Z * 5.05) < 0.01);
    assert!(stage.at("LeftFoot").z > stage.at("Head").z + 0.6);
    // What hangs on the controller and what hangs on the bone agree.
    let (bone, controller) = (
        stage.joint("RightHand"),
        stage.visitor.pseudo_joint(PseudoJoint::RightHand).unwrap(),
    );
    assert!(
        bone.position.distance(controller.position) < 0.01
            && bone.rotation.dot(controller.rotation).abs() > 0.999
    );

    (stage.visitor.stance, stage.visitor.velocity) = (Stance::Falling, Vec3::ZERO);
    stage.run(100);
    assert!(stage.at("LeftHand").x < -0.5 && stage.at("LeftFoot").y > 0.3);
}

#[test]
fn the_avatar_grows_and_shrinks_with_the_visitor() {
    let mut stage = Stage::new();
    for scale in [3.0, 0.25, 1.0] {
        stage.visitor.scale = scale;
        stage.visitor.head.position.y = EYE_HEIGHT * f64::from(scale);
        stage.run(1);
        let heights = ["LeftEye", "LeftToeBase"].map(|joint| stage.at(joint).y / scale);
        assert!(
            (heights[0] - 1.6).abs() < 0.01 && heights[1].abs() < 0.01,
            "{heights:?}"
        );
    }
}

#[test]
fn a_velocity_that_is_no_number_leaves_the_pose_usable() {
    let mut body = AvatarBody::new(SKELETON.clone());
    for (now, velocity) in [(0, f32::NAN), (FRAME, f32::MAX), (2 * FRAME, 0.0)] {
        let pose = body.pose(
            &Visitor {
                velocity: Vec3::splat(velocity),
                ..Visitor::default()
            },
            now,
        );
        assert!(pose.pose.rotation.is_finite() && pose.joints[2].translation.is_some());
    }
}

#[test]
fn the_recorded_pose_of_overtes_default_avatar_stands_the_figure_with_its_arms_down() {
    let Some(shared) = shared() else { return };
    let captures = std::fs::read(shared.join("overte/captures/people.json")).unwrap();
    let captures: serde_json::Value = serde_json::from_slice(&captures).unwrap();
    let mut packets = captures["packets"].as_array().unwrap().iter();
    let capture = packets
        .find(|capture| capture["name"] == "bulk_avatar_data_two")
        .unwrap();
    let bytes = hex::decode(capture["hex"].as_str().unwrap()).unwrap();
    let after_id = capture["starts_at"].as_u64().unwrap() as usize + 16;
    let mut data = AvatarData::parse(&mut &bytes[after_id..]).unwrap();
    data.position = Some(Vec3::Y * 1.01);
    assert_eq!(data.joints.as_ref().unwrap().len(), SKELETON.joints.len());
    let mut stage = Stage::new();
    stage.show(&data);
    for (joint, near) in [
        ("Head", vec3(-0.06, 1.55, 0.0)),
        ("LeftHand", vec3(-0.3, 0.87, 0.0)),
        ("RightHand", vec3(0.17, 0.87, 0.0)),
        ("RightHandMiddle4", vec3(0.1, 0.7, 0.0)),
        ("LeftFoot", vec3(-0.2, 0.11, 0.0)),
        ("RightToe_End", vec3(0.2, 0.0, -0.2)),
    ] {
        assert!(
            stage.at(joint).distance(near) < 0.1,
            "{joint}: {}",
            stage.at(joint)
        );
    }
}

#[test]
fn an_animation_bends_the_body_and_lowers_the_hips_until_it_is_ended() {
    let track = |name: &str, turn: Quat, shift: Vec3| {
        let rest = SKELETON.joints[SKELETON.find(name).unwrap()].rest;
        // Its units are not the body's.
        let pose = |turn: Quat, shift: Vec3| {
            JointPose::new(
                Vec3::ONE,
                rest.rotation * turn,
                (rest.translation + shift) * 3.0,
            )
        };
        (
            format!("mixamorig:{name}"),
            vec![pose(Quat::IDENTITY, Vec3::ZERO), pose(turn, shift)],
        )
    };
    let tracks = vec![
        track("Hips", Quat::IDENTITY, Vec3::NEG_Y * 30.0),
        track(
            "LeftLeg",
            Quat::from_rotation_x(-std::f32::consts::FRAC_PI_2),
            Vec3::ZERO,
        ),
        track("LeftFoot", Quat::IDENTITY, Vec3::ZERO),
    ];
    let played = PlayedClip {
        clip: Clip { tracks }.into(),
        frames_per_second: 10.0,
        loops: false,
        frames: [0.0, 99.0],
    };
    let mut stage = Stage::new();
    let heights = |stage: &Stage| {
        ["Hips", "LeftLeg", "LeftFoot"].map(|name| {
            let marker = id(100 + SKELETON.find(name).unwrap() as u128);
            stage.viewer.pose(marker).unwrap().position.y
        })
    };
    let standing = heights(&stage);
    stage.body.animate(Some(played), stage.now);
    stage.run(50);
    let [hips, knee, foot] = heights(&stage);
    assert!(
        (standing[0] - hips - 0.3).abs() < 0.03 && (knee - foot).abs() < 0.05,
        "{:?}",
        heights(&stage)
    );
    stage.body.animate(None, stage.now);
    stage.run(1);
    assert_eq!(heights(&stage), standing);
}
