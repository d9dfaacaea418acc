use glam::{DVec3, dvec3};
use serde_json::json;

use super::{
    fields::*,
    history::{Direction, History, HistoryStep, inverse},
    operations::*,
    picking::{Cutaway, pick},
    templates::*,
};
use crate::{
    entity::{Change, Entity, Value, braced, feed::Paths, prop, tables::Generation},
    testing::{FakeModels, entity, id},
    world::{World, file::working_copy::WorldEdit},
};

fn table_with_cup() -> World {
    let mut world = World::default();
    let quarter_turn = [0.0, 0.5_f64.sqrt(), 0.0, 0.5_f64.sqrt()];
    for entity in [
        entity(
            11,
            json!({"type": "Box", "name": "table", "position": [0, 0, -4], "rotation": quarter_turn, "dimensions": 1}),
        ),
        entity(
            12,
            json!({"type": "Sphere", "name": "cup", "parentID": id(11), "position": [-2, 0, 0], "dimensions": 1,
            "userData": format!("on {}", braced(id(11)))}),
        ),
        entity(13, json!({"type": "Zone", "dimensions": 100})),
    ] {
        world.apply(Change::Add(entity));
    }
    world.update_index();
    world
}

#[test]
fn every_property_of_every_type_reads_back_from_its_text() {
    for kind in Generation::newest()
        .entity_types
        .iter()
        .map(|known| known.kind)
    {
        let entity = Entity::new(id(1), kind);
        for (prop, property) in editable(kind) {
            let text = text_of(prop, property, &property.default);
            match parse(&entity, prop, property, &text) {
                Ok(value) => assert_eq!(text_of(prop, property, &value), text, "{}", prop.name()),
                // Particles have it for "unset", which Reset brings back.
                Err(_) => assert!(text.contains("NaN"), "{}: {text}", prop.name()),
            }
        }
    }
}

#[test]
fn typed_values_are_read_as_people_write_them_or_refused_with_what_is_expected() {
    let light = template("light").unwrap();
    let read = |name: &str, typed: &str| {
        let (prop, property) = property_named(light.kind, name)?;
        parse(&light, prop, property, typed).map(|value| text_of(prop, property, &value))
    };
    for (name, typed, shown) in [
        ("color", "255 128 0", "#ff8000"),
        ("Color", "FF8000", "#ff8000"),
        ("position", "(1, 2.5,-3)", "1, 2.5, -3"),
        ("dimensions", "2", "2, 2, 2"),
        ("rotation", "0 135 0", "0, 135, 0"),
        ("rotation", "10 20 30", "10, 20, 30"),
        ("is spotlight", "On", "true"),
        ("billboardMode", "YAW", "yaw"),
    ] {
        assert_eq!(read(name, typed).unwrap(), shown);
    }
    for (name, typed, words) in [
        ("intensity", "0,5", "one number"),
        ("intensity", "1e99", "one number"),
        ("color", "300 0 0", "0 to 255"),
        ("dimensions", "1 0 1", "above 0"),
        ("billboardMode", "7", "none, yaw, full"),
        ("collisionMask", "70000", "65535"),
        ("colour", "a", "Did you mean \"color\"?"),
        ("userData", &"x".repeat(3000), "too long for one packet"),
    ] {
        let error = read(name, typed).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_ray_meets_surfaces_and_not_the_boxes_round_them() {
    let world = table_with_cup();
    let picked = |x: f64| {
        pick(
            &world,
            &FakeModels::default(),
            Cutaway::default(),
            DVec3::ZERO,
            dvec3(x, x, 0.0),
            DVec3::NEG_Z,
        )
        .map(|(id, _)| id)
    };
    assert_eq!(
        [0.0, 0.45, 0.6].map(picked),
        [Some(id(12)), Some(id(11)), None]
    );
}

#[test]
fn a_ray_passes_through_what_a_miniature_leaves_out() {
    let mut world = table_with_cup();
    world.apply(Change::Add(entity(
        14,
        json!({"type": "Box", "position": [0, 3, 0], "dimensions": [50, 0.1, 50]}),
    )));
    world.update_index();
    let picked = |roof, largest| {
        pick(
            &world,
            &FakeModels::default(),
            Cutaway { roof, largest },
            DVec3::ZERO,
            dvec3(0.0, 9.0, -4.0),
            DVec3::NEG_Y,
        )
        .unwrap()
    };
    assert_eq!(picked(None, None).0, id(14));
    assert_eq!(
        [picked(Some(2.5), None), picked(None, Some(20.0))],
        [(id(11), 8.5); 2]
    );
}

#[test]
fn copies_name_each_other_and_a_new_parent_moves_nothing() {
    let mut world = table_with_cup();
    let [table, cup] = &duplicate(&world, id(11), DVec3::X)[..] else {
        panic!()
    };
    assert_ne!(table.id, id(11));
    assert_eq!(
        (cup.parent(), cup.text(prop::USER_DATA)),
        (Some(table.id), &*format!("on {}", braced(table.id)))
    );
    assert_eq!(table.local_pose().position, dvec3(1.0, 0.0, -4.0));

    let [table, cup] = &import(&[cup.clone(), table.clone()], |size| size * 10.0)[..] else {
        panic!()
    };
    assert_eq!(
        (cup.parent(), table.local_pose().position),
        (Some(table.id), DVec3::splat(10.0))
    );

    assert!(reparent(&world, id(11), Some(id(12))).is_err());
    world.apply(reparent(&world, id(12), None).unwrap());
    assert_eq!(
        world.get(id(12)).unwrap().local_pose().position,
        dvec3(0.0, 0.0, -2.0)
    );
}

#[test]
fn what_comes_back_in_a_domain_has_a_new_id_that_earlier_steps_follow() {
    let (mut world, mut history) = (table_with_cup(), History::default());
    let make = |world: &mut World, edits: Vec<WorldEdit>| {
        let mut undoing = Vec::new();
        for edit in edits {
            undoing.splice(0..0, inverse(world, &Paths::new(), &edit));
            let WorldEdit::Entity(change) = edit else {
                panic!()
            };
            world.apply(change);
        }
        HistoryStep {
            name: String::new(),
            edits: undoing,
        }
    };
    let rename = world
        .get(id(12))
        .unwrap()
        .edit([(prop::NAME, Value::Text("mug".into()))], 0);
    history.record(make(
        &mut world,
        vec![WorldEdit::Entity(Change::Edit(rename))],
    ));
    let erases = delete(&world, id(11)).unwrap();
    history.record(make(
        &mut world,
        erases.into_iter().map(WorldEdit::Entity).collect(),
    ));
    assert_eq!(world.len(), 1);
    while let Some(step) = history.take(Direction::Undo, true) {
        history.record_reversal(Direction::Undo, make(&mut world, step.edits));
    }
    let cup = world
        .iter()
        .find(|entity| entity.text(prop::NAME) == "cup")
        .unwrap();
    assert!(cup.id != id(12) && world.pose(cup.id).is_ok());
    while let Some(step) = history.take(Direction::Redo, true) {
        make(&mut world, step.edits);
    }
    assert_eq!(world.len(), 1);
}

#[test]
fn a_billboard_is_picked_where_the_eye_sees_it() {
    let mut world = World::default();
    let sign = json!({"type": "Text", "billboardMode": "yaw", "dimensions": [40, 1, 0.01]});
    world.apply(Change::Add(entity(14, sign)));
    world.update_index();
    let (models, beside) = (FakeModels::default(), DVec3::new(5.0, 0.0, 19.0));
    let picked = |eye| {
        pick(
            &world,
            &models,
            Cutaway::default(),
            eye,
            beside,
            DVec3::NEG_X,
        )
    };
    assert_eq!(picked(DVec3::X * 5.0).map(|hit| hit.0), Some(id(14)));
    assert_eq!(picked(DVec3::Z * 5.0), None);
}
