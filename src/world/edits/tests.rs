use serde_json::json;

use super::{pending::ANSWER_TIMEOUT, *};
use crate::{
    base::clock::SECOND,
    entity::{Aspects, Change, Kind},
    testing::{entity, id},
};

const START: Micros = 1000 * SECOND;
const RED: Value = Value::Color([255, 0, 0]);
const GREEN: Value = Value::Color([0, 255, 0]);
const BLUE: Value = Value::Color([0, 0, 255]);

struct Client {
    world: World,
    edits: Edits,
}

impl Client {
    /// In a domain with a red box, number 6, and a locked one, number 2.
    fn with(permissions: u32) -> Self {
        let mut client = Self {
            world: World::default(),
            edits: Edits::default(),
        };
        client.edits.admit(Admission {
            id: id(99),
            permissions,
        });
        client.wait_until(START);
        for (number, is_locked) in [(6, false), (2, true)] {
            client.receive(Change::Add(entity(
                number,
                json!({"type": "Box", "color": [255, 0, 0], "locked": is_locked}),
            )));
        }
        client
    }

    fn wait_until(&mut self, time: Micros) {
        self.world.advance(time);
        self.edits.advance(&mut self.world, time);
    }

    fn submit(&mut self, change: Change) -> Result<(), EditError> {
        self.edits.submit(&mut self.world, change)
    }

    fn set(&mut self, number: u128, prop: Prop, value: Value) -> Result<(), EditError> {
        self.submit(edit(number, Some((prop, value)), 0))
    }

    fn receive(&mut self, change: Change) {
        self.edits.receive(&mut self.world, change);
    }

    fn get(&self, number: u128, prop: Prop) -> Option<Value> {
        self.world.get(id(number))?.get(prop).cloned()
    }
}

fn edit(number: u128, value: Option<(Prop, Value)>, stamp: Micros) -> Change {
    Change::Edit(Entity::new(id(number), Kind::Box).edit(value, stamp))
}

fn new_box(number: u128) -> Change {
    Change::Add(entity(
        number,
        json!({"type": "Box", "color": [0, 0, 255], "created": START}),
    ))
}

#[test]
fn an_edit_shows_at_once_and_is_undone_when_the_server_sends_the_old_values_with_a_later_time() {
    let mut client = Client::with(0);
    client.set(6, prop::COLOR, GREEN).unwrap();
    assert_eq!(client.get(6, prop::COLOR), Some(GREEN));
    assert_eq!(
        client.edits.take_unsent(),
        Some(edit(6, Some((prop::COLOR, GREEN)), START))
    );

    client.world.take_changes();
    client.receive(edit(6, None, START + 1));
    assert_eq!(client.get(6, prop::COLOR), Some(RED));
    assert!(client.world.take_changes()[0].1.contains(Aspects::MATERIAL));
}

#[test]
fn an_earlier_word_from_the_server_undoes_no_later_edit_and_is_not_lost() {
    let mut client = Client::with(0);
    client.set(6, prop::COLOR, GREEN).unwrap();
    client.wait_until(START + SECOND);
    client.set(6, prop::COLOR, BLUE).unwrap();
    client.receive(edit(6, Some((prop::COLOR, GREEN)), START));
    assert_eq!(client.get(6, prop::COLOR), Some(BLUE));

    client.wait_until(START + SECOND + ANSWER_TIMEOUT);
    assert_eq!(client.get(6, prop::COLOR), Some(GREEN));
}

#[test]
fn an_edit_that_the_server_takes_stays() {
    let mut client = Client::with(0);
    client.set(6, prop::COLOR, GREEN).unwrap();
    client.receive(edit(6, Some((prop::COLOR, GREEN)), START));
    client.wait_until(START + 60 * SECOND);
    assert_eq!(client.get(6, prop::COLOR), Some(GREEN));
    assert!(client.edits.pending.is_empty() && client.edits.log.is_empty());
}

#[test]
fn an_edit_is_not_undone_by_the_first_part_of_the_servers_answer() {
    let mut client = Client::with(0);
    client.set(6, prop::COLOR, GREEN).unwrap();
    client.receive(Change::Edit(Edit {
        awaits_parts: true,
        ..Entity::new(id(6), Kind::Box).edit(None, START)
    }));
    assert_eq!(client.get(6, prop::COLOR), Some(GREEN));
    client.receive(edit(6, Some((prop::COLOR, GREEN)), START));
    assert!(client.edits.pending.is_empty() && client.edits.log.is_empty());
}

#[test]
fn an_undone_add_takes_its_local_children() {
    let mut client = Client::with(Admission::ADD);
    for (parent, child) in [(3, 13), (4, 14)] {
        client.submit(new_box(parent)).unwrap();
        let mut child = entity(child, json!({"type": "Box", "parentID": id(parent)}));
        child.host = Host::Local;
        client.submit(Change::Add(child)).unwrap();
    }
    client.receive(Change::Erase(id(3)));
    assert_eq!(client.world.len(), 4);
    client.wait_until(START + ANSWER_TIMEOUT);
    assert_eq!(client.world.len(), 2);
}

#[test]
fn an_add_is_undone_by_the_servers_erase_or_by_its_silence_and_kept_by_its_echo() {
    let mut client = Client::with(Admission::ADD);
    for number in [3, 4, 5] {
        client.submit(new_box(number)).unwrap();
    }
    client.set(5, prop::COLOR, GREEN).unwrap();
    client.receive(Change::Erase(id(3)));
    client.receive(new_box(5));
    assert_eq!(
        [3, 4, 5].map(|number| client.get(number, prop::COLOR)),
        [None, Some(BLUE), Some(GREEN)]
    );
    client.wait_until(START + ANSWER_TIMEOUT);
    assert_eq!(
        [3, 4, 5].map(|number| client.get(number, prop::COLOR)),
        [None, None, Some(BLUE)]
    );
    assert_eq!(client.edits.added, HashSet::from([id(5)]));
}

#[test]
fn only_our_own_entity_goes_before_the_server_has_erased_it_and_it_returns_if_the_server_does_not()
{
    let mut client = Client::with(Admission::ADD);
    client.submit(new_box(3)).unwrap();
    for number in [6, 3] {
        client.submit(Change::Erase(id(number))).unwrap();
    }
    client.receive(new_box(3));
    assert_eq!(
        [6, 3].map(|number| client.get(number, prop::COLOR)),
        [Some(RED), None]
    );
    client.wait_until(START + ANSWER_TIMEOUT);
    assert_eq!(client.get(3, prop::COLOR), Some(BLUE));
}

#[test]
fn permissions_and_locks_are_checked_before_anything_is_shown_or_sent() {
    let mut client = Client::with(0);
    assert_eq!(client.submit(new_box(3)), Err(EditError::MayNotAdd));
    assert_eq!(client.set(2, prop::COLOR, GREEN), Err(EditError::Locked));
    assert_eq!(
        client.set(2, prop::LOCKED, Value::Bool(false)),
        Err(EditError::MayNotLock)
    );
    assert_eq!(client.submit(Change::Erase(id(2))), Err(EditError::Locked));
    assert_eq!(client.set(7, prop::COLOR, GREEN), Err(EditError::NotFound));
    assert_eq!(
        (client.get(2, prop::COLOR), client.edits.take_unsent()),
        (Some(RED), None)
    );

    let mut client = Client::with(Admission::ADD_TEMPORARY | Admission::ADJUST_LOCKS);
    client.submit(new_box(3)).unwrap();
    assert_eq!(
        client.get(3, prop::LIFETIME),
        Some(Value::numbers(&[3600.0]))
    );
    assert_eq!(client.set(2, prop::LOCKED, Value::Bool(false)), Ok(()));
}

#[test]
fn a_full_queue_refuses_an_edit_in_place_of_showing_and_dropping_it() {
    let mut client = Client::with(0);
    for _ in 0..MAX_UNSENT {
        client.set(6, prop::COLOR, GREEN).unwrap();
    }
    assert_eq!(client.set(6, prop::COLOR, BLUE), Err(EditError::Busy));
    assert_eq!(client.get(6, prop::COLOR), Some(GREEN));
}

#[test]
fn a_carried_entity_ignores_the_servers_positions_until_it_is_released() {
    let mut client = Client::with(0);
    let at = |x| Value::numbers(&[x, 0.0, 0.0]);
    client.edits.carry(&mut client.world, id(6)).unwrap();
    client
        .edits
        .preview(&mut client.world, id(6), vec![(prop::POSITION, at(1.0))])
        .unwrap();
    client.receive(edit(6, Some((prop::POSITION, at(5.0))), START + SECOND));
    client.wait_until(START + 60 * SECOND);
    assert_eq!(
        (client.get(6, prop::POSITION), client.edits.take_unsent()),
        (Some(at(1.0)), None)
    );

    client.edits.release(&mut client.world, id(6));
    client.wait_until(START + 61 * SECOND);
    assert_eq!(client.get(6, prop::POSITION), Some(at(5.0)));
}

#[test]
fn in_a_world_file_every_change_is_final_and_an_erase_takes_the_children() {
    let mut client = Client {
        world: World::default(),
        edits: Edits::default(),
    };
    client.submit(new_box(6)).unwrap();
    client
        .submit(Change::Add(entity(
            2,
            json!({"type": "Box", "parentID": id(6)}),
        )))
        .unwrap();
    client.set(6, prop::COLOR, GREEN).unwrap();
    client.wait_until(START);
    assert_eq!(
        (client.get(6, prop::COLOR), client.edits.take_unsent()),
        (Some(GREEN), None)
    );
    client.submit(Change::Erase(id(6))).unwrap();
    assert_eq!(client.world.len(), 0);
}
