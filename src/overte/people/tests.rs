//! What we send of ourselves, as another client reads it.

use glam::{DQuat, DVec3};
use serde_json::json;

use super::{
    avatar_data::AvatarData,
    traits::{BulkTraits, Trait},
    *,
};
use crate::{
    entity::{
        SELF_ID,
        people::{AvatarProfile, AvatarUpdate, MAX_WORN, PseudoJoint, Visitor},
        prop,
    },
    testing::{entity, id},
};

const US: u128 = 7;

fn sent(people: &mut People, generation: &Generation) -> Vec<Trait> {
    let body = people.own.traits.take_unsent(id(US), generation);
    body.map_or_else(Vec::new, |body| Trait::parse_own(&body).unwrap())
}

fn read(traits: Vec<Trait>, generation: &'static Generation) -> Vec<AvatarUpdate> {
    let mut crowd = Crowd::default();
    let body = BulkTraits {
        sequence: 1,
        avatars: vec![(id(US), traits)],
    }
    .encode();
    crowd
        .handle(
            PacketType::BULK_TRAITS,
            &body,
            &Own::default(),
            generation,
            0,
        )
        .unwrap();
    crowd
        .updates
        .into_iter()
        .map(|(_, update)| update)
        .collect()
}

fn wear(number: u128) -> DomainCommand {
    let hat = json!({"type": "Sphere", "name": "hat", "parentID": SELF_ID, "parentJointIndex": 65});
    DomainCommand::Wear(id(number), Some(entity(number, hat)))
}

#[test]
fn what_we_wear_is_read_whole_in_every_generation() {
    for name in ["v133", "v147", "v154"] {
        let generation = Generation::named(name).unwrap();
        let mut people = People::default();
        people.command(wear(9), 0);
        let [AvatarUpdate::PutOn(hat)] = &read(sent(&mut people, generation), generation)[..]
        else {
            panic!("{name}")
        };
        assert_eq!(
            (
                hat.text(prop::NAME),
                hat.parent(),
                hat.parent_joint(),
                hat.received
            ),
            (
                "hat",
                Some(id(US)),
                Some(65),
                crate::entity::Received::Whole
            )
        );
    }
}

#[test]
fn only_changes_are_sent_with_rising_versions_and_everything_to_a_new_mixer() {
    let mut people = People::default();
    let appear = |url: &str| {
        DomainCommand::Appear(AvatarProfile {
            url: url.into(),
            ..AvatarProfile::default()
        })
    };
    let next = |people: &mut People| {
        let traits = sent(people, Generation::newest());
        Vec::from_iter(
            traits
                .iter()
                .map(|each| (each.version, each.kind, each.bytes.is_some())),
        )
    };
    for command in [
        appear("a"),
        wear(8),
        wear(9),
        DomainCommand::Wear(id(8), None),
    ] {
        people.command(command, 0);
    }
    assert_eq!(
        next(&mut people),
        [(1, 0, true), (1, 1, true), (1, 2, true)]
    );
    people.command(wear(9), 0);
    assert_eq!(next(&mut people), []);
    people.command(appear("b"), 0);
    assert_eq!(next(&mut people), [(2, 0, true)]);
    people.forget(NodeType::AVATAR_MIXER);
    assert_eq!(
        next(&mut people),
        [(3, 0, true), (3, 1, true), (3, 2, true)]
    );
    people.admit(Admission {
        id: id(US),
        permissions: Admission::WEAR,
    });
    assert_eq!(next(&mut people).len(), 3);
    people.command(DomainCommand::Wear(id(9), None), 0);
    assert_eq!(next(&mut people), [(5, 2, false)]);
    for number in 100..200 {
        people.command(wear(number), 0);
    }
    assert_eq!(next(&mut people).len(), MAX_WORN);
}

#[test]
fn a_viewer_finds_what_we_hold_where_we_have_it() {
    let pose = |x: f64| Pose {
        position: DVec3::new(x, 1.2, 0.3),
        rotation: DQuat::from_scaled_axis(DVec3::new(0.3, x, 0.1)),
    };
    let visitor = Visitor {
        hands: [None, Some(pose(0.5))],
        mouse_grab: Some(pose(30.0)),
        ..Visitor::default()
    };
    let ours = AvatarPose {
        pose: pose(0.2),
        scale: 1.0,
        pseudo_joints: visitor.pseudo_joints(pose(0.2)),
        ..AvatarPose::default()
    };
    let mut data =
        AvatarData::parse(&mut &AvatarData::of(&ours, 0.0, 0, 999).encode()[..]).unwrap();
    let seen = data.pose().unwrap();
    assert_eq!(visitor.grab(PseudoJoint::LeftHand, id(3), pose(0.7)), None);
    assert!(!seen.pseudo_joints.contains_key(&PseudoJoint::LeftHand));
    for joint in [
        PseudoJoint::RightHand,
        PseudoJoint::MouseGrab,
        PseudoJoint::PlayArea,
    ] {
        let mut people = People::default();
        people.command(
            DomainCommand::Grab(id(2), visitor.grab(joint, id(3), pose(0.7))),
            0,
        );
        let generation = Generation::newest();
        let [AvatarUpdate::Grabbed(_, Some(grab))] =
            read(sent(&mut people, generation), generation)[..]
        else {
            panic!("{joint:?}")
        };
        let thing = seen.pose * seen.pseudo_joints[&joint] * grab.offset;
        assert!(
            thing.position.distance(pose(0.7).position) < 0.01,
            "{joint:?}"
        );
        assert!(
            thing.rotation.dot(pose(0.7).rotation).abs() > 0.9999,
            "{joint:?}"
        );
    }
    data.merge(AvatarData {
        position: data.position,
        ..AvatarData::default()
    });
    assert!(
        !data
            .pose()
            .unwrap()
            .pseudo_joints
            .contains_key(&PseudoJoint::RightHand)
    );
}
