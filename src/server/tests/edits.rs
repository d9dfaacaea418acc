//! The visitor's edits, and the server's answers to them.

use super::*;

#[test]
fn only_the_owner_moves_an_entity_until_a_stronger_claim_or_their_leaving() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    let id = crate::testing::id(1);
    let own = pair.domain.visitors.values().next().unwrap().session_id;
    let owned = pair.domain.tree.entities[&id].clone().with([(
        prop::SIMULATION_OWNER,
        Value::simulation_owner(Uuid::max(), 127),
    )]);
    pair.domain.tree.put(owned.clone());
    for (priority, x, owner) in [(3, 1.0, Uuid::max()), (128, 9.0, own)] {
        let values = [
            (prop::POSITION, Value::numbers(&[9.0, 0.0, 0.0])),
            (
                prop::SIMULATION_OWNER,
                Value::simulation_owner(own, priority),
            ),
        ];
        pair.client.command(
            DomainCommand::Change(Change::Edit(owned.edit(values, pair.now + CLOCK_AHEAD))),
            pair.now,
        );
        pair.run(1);
        let seen = pair.world.get(id).unwrap();
        assert_eq!(
            (
                seen.vec3(prop::POSITION).x,
                seen.simulation_owner().unwrap().0
            ),
            (x, owner)
        );
    }
    pair.domain.evict(at(CLIENT_PORT));
    assert_eq!(pair.domain.tree.entities[&id].simulation_owner(), None);
}

#[test]
fn an_edit_or_an_erase_does_not_overtake_its_add() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    let [kept, erased] = [500, 501].map(|number| entity(number, json!({"type": "Box"})));
    let edit = kept.edit(
        [(prop::NAME, Value::Text("edited".into()))],
        pair.now + CLOCK_AHEAD,
    );
    let ids = [kept.id, erased.id];
    for change in [
        Change::Add(kept),
        Change::Edit(edit),
        Change::Add(erased),
        Change::Erase(ids[1]),
    ] {
        pair.client.command(DomainCommand::Change(change), pair.now);
    }
    pair.run(2);
    let names = ids.map(|id| Some(pair.domain.tree.entities.get(&id)?.text(prop::NAME)));
    assert_eq!(names, [Some("edited"), None]);
}

#[test]
fn a_refused_edit_and_a_refused_add_are_undone_by_the_servers_answer_long_before_any_timeout() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    pair.domain.permissions = 0;
    pair.edits.admit(Admission {
        permissions: Admission::ADD,
        ..Admission::default()
    });
    pair.world.advance(pair.now + CLOCK_AHEAD);
    let renamed = pair
        .world
        .get(id(5))
        .unwrap()
        .edit([(prop::NAME, Value::Text("edited".into()))], 0);
    for change in [
        Change::Edit(renamed),
        Change::Add(entity(500, json!({"type": "Box"}))),
    ] {
        pair.edits.submit(&mut pair.world, change).unwrap();
        pair.client.command(
            DomainCommand::Change(pair.edits.take_unsent().unwrap()),
            pair.now,
        );
    }
    let seen = |world: &World| {
        (
            world.get(id(5)).unwrap().text(prop::NAME).to_owned(),
            world.get(id(500)).is_some(),
        )
    };
    assert_eq!(seen(&pair.world), ("edited".into(), true));
    pair.run(1);
    assert_eq!(seen(&pair.world), (String::new(), false));
}

#[test]
fn refusing_an_edit_does_not_start_an_entitys_motion_again() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    let moving = pair.domain.tree.entities[&id(5)]
        .clone()
        .with([(prop::VELOCITY, Value::numbers(&[1.0, 0.0, 0.0]))]);
    pair.domain.tree.put(moving);
    pair.run(2);
    pair.domain.permissions = 0;
    let before = pair.world.get(id(5)).unwrap().clone();
    let renamed = before.edit(
        [(prop::NAME, Value::Text("edited".into()))],
        pair.now + CLOCK_AHEAD,
    );
    pair.client
        .command(DomainCommand::Change(Change::Edit(renamed)), pair.now);
    pair.run(1);
    assert_eq!(pair.world.get(id(5)), Some(&before));
}

#[test]
fn an_edit_from_a_wrong_clock_keeps_its_time_on_the_server_and_freezes_nothing() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    for (name, ahead) in [("future", 60), ("present", 0), ("past", -60)] {
        let stamp = (pair.now + CLOCK_AHEAD).saturating_add_signed(ahead * SECOND as i64);
        pair.edit(5, json!({"name": name}), ahead);
        pair.run(1);
        assert_eq!(pair.domain.tree.entities[&id(5)].last_edited, stamp);
        assert_eq!(pair.world.get(id(5)).unwrap().text(prop::NAME), name);
    }
}

#[test]
fn a_lost_edit_is_sent_again_without_the_values_that_later_ones_have_replaced() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    for (values, is_lost) in [
        (json!({"name": "first"}), false),
        (json!({"name": "lost", "position": [1, 0, 0]}), true),
        (json!({"position": [2, 0, 0]}), true),
        (json!({"position": [3, 0, 0]}), false),
    ] {
        pair.blocked = Vec::from_iter(is_lost.then_some(PORTS[ENTITIES]));
        pair.edit(5, values, 0);
        pair.run(1);
    }
    pair.run(2);
    for entity in [
        &pair.domain.tree.entities[&id(5)],
        pair.world.get(id(5)).unwrap(),
    ] {
        assert_eq!(
            (entity.text(prop::NAME), entity.vec3(prop::POSITION).x),
            ("lost", 3.0)
        );
    }
}
