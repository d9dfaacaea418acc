mod people;

use serde_json::{Value as Json, json};

use super::*;
use crate::{
    entity::{Change, Prop, Value},
    testing::{FakeModels, entity, id},
};

fn arm_with_a_child(mut arm: Json) -> World {
    let mut world = World::default();
    arm["type"] = json!("Model");
    arm["modelURL"] = json!("arm");
    arm["dimensions"] = json!([1, 1, 1]);
    arm["position"] = json!([10, 0, 0]);
    world.apply(Change::Add(entity(
        2,
        json!({"type": "Box", "parentID": id(1), "parentJointIndex": 1}),
    )));
    world.apply(Change::Add(entity(1, arm)));
    world.take_changes();
    world
}

fn child_position(world: &World) -> [f64; 3] {
    (world.pose(id(2)).unwrap().position * 100.0)
        .round()
        .map(|hundredths| hundredths / 100.0)
        .to_array()
}

#[test]
fn a_child_is_put_on_its_joint_once_the_model_has_loaded_and_everyone_is_told() {
    let mut world = arm_with_a_child(json!({"visible": false}));
    let models = FakeModels::default();
    world.advance_joints(0.0, &models);
    assert_eq!(
        (child_position(&world), world.waiting_since()),
        ([10.0, 0.0, 0.0], Some(0))
    );

    models.load.finish();
    world.advance_joints(0.0, &models);
    assert_eq!(
        (child_position(&world), world.waiting_since()),
        ([10.8, 0.0, 0.0], None)
    );
    assert_eq!(
        world.take_changes(),
        [(id(2), Aspects::POSE | Aspects::EXISTENCE)]
    );
    world.advance_joints(1.0, &models);
    assert_eq!(world.take_changes(), []);
}

#[test]
fn a_child_follows_an_animation_that_can_be_held_and_set_back() {
    let animation =
        json!({"url": "lift", "running": true, "fps": 2, "allowTranslation": true, "lastFrame": 9});
    let mut world = arm_with_a_child(json!({"animation": animation}));
    let models = FakeModels::loaded();
    let mut height_at = |time, edit: Option<(Prop, Value)>| {
        world.apply(Change::Edit(world.get(id(1)).unwrap().edit(edit, 0)));
        world.advance_joints(time, &models);
        child_position(&world)[1]
    };
    assert_eq!(height_at(0.0, None), 0.0);
    assert_eq!(height_at(1.5, None), 3.0);
    assert_eq!(
        height_at(3.0, Some((prop::ANIMATION_HOLD, Value::Bool(true)))),
        3.0
    );
    assert_eq!(
        height_at(4.0, Some((prop::ANIMATION_HOLD, Value::Bool(false)))),
        5.0
    );
    assert_eq!(
        height_at(
            4.0,
            Some((prop::ANIMATION_CURRENT_FRAME, Value::numbers(&[1.0])))
        ),
        1.0
    );
}

#[test]
fn a_mirror_sees_a_child_where_its_joint_is() {
    let mut world = arm_with_a_child(json!({}));
    let mut mirror = World::default();
    world.advance_joints(0.0, &FakeModels::loaded());
    for number in [2, 1] {
        mirror.import(world.export(id(number)).unwrap());
    }
    assert_eq!(child_position(&mirror), [10.8, 0.0, 0.0]);
}

#[test]
fn a_rig_is_dropped_when_the_last_child_is_erased_or_leaves_its_joint() {
    let unparented = entity(2, json!({"type": "Box"}));
    for change in [Change::Erase(id(2)), Change::Add(unparented)] {
        let mut world = arm_with_a_child(json!({}));
        world.advance_joints(0.0, &FakeModels::loaded());
        assert_eq!(world.joints.rigs.len(), 1);
        world.apply(change);
        assert!(world.joints.rigs.is_empty() && world.joints.wanted.is_empty());
    }
}
