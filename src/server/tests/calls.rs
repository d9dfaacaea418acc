//! The script server's socket, and its rights.

use super::*;
use crate::entity::feed::MethodCall;

fn caller(loss: f64, runs_scripts: bool, script: &str) -> Pair {
    let mut pair = Pair::with_identity("v154", "/", loss, 3, |_| Identity {
        interests: vec![NodeType::SCRIPT_SERVER],
        ..Identity::default()
    });
    let content = DomainContent {
        entities: vec![entity(1, json!({"type": "Box", "serverScripts": script}))],
        runs_scripts,
        ..DomainContent::default()
    };
    pair.domain.set_content(content, pair.now);
    pair
}

fn call(number: usize, client: Uuid) -> MethodCall {
    MethodCall {
        entity: id(1),
        method: format!("m{number}"),
        arguments: vec!["é".repeat(number * 400), String::new()],
        client,
    }
}

#[test]
fn calls_of_many_packets_come_whole_and_once_both_ways_despite_loss() {
    let mut pair = caller(0.1, true, "atp:/a.js");
    for number in 0..10 {
        // The domain says who has called, whatever the caller claims.
        let command = DomainCommand::Call(call(number, Uuid::max()));
        pair.client.command(command, pair.now);
    }
    pair.run(10);
    let session = pair.domain.visitors.values().next().unwrap().session_id;
    let calls = |client| Vec::from_iter((0..10).map(|number| call(number, client)));
    // The protocol keeps no order between messages.
    let mut taken = pair.domain.calls.take_incoming();
    taken.sort_by_key(|call| call.method.clone());
    assert_eq!(taken, calls(session));

    pair.log.clear();
    for call in [calls(Uuid::max()), calls(session)].concat() {
        pair.domain.calls.call_client(&call);
    }
    pair.run(10);
    pair.log.sort();
    let heard = calls(Uuid::nil()).into_iter().map(Event::Called);
    assert_eq!(
        pair.log,
        Vec::from_iter(heard.map(|event| format!("{event:?}")))
    );
}

#[test]
fn the_script_server_is_listed_only_with_a_script_to_run() {
    for (runs_scripts, script, is_listed) in [
        (true, "atp:/a.js", true),
        (true, " ", false),
        (false, "atp:/a.js", false),
    ] {
        let mut pair = caller(0.0, runs_scripts, script);
        pair.run(2);
        let link = pair.domain.visitors.values().next().unwrap().links[SCRIPTS];
        assert_eq!(
            (link.active, pair.domain.needs_script_server()),
            (is_listed, is_listed)
        );
    }
}

#[test]
fn an_oversized_call_is_dropped_and_the_next_is_taken() {
    let mut pair = caller(0.0, true, "atp:/a.js");
    for number in [700, 1] {
        let command = DomainCommand::Call(call(number, Uuid::nil()));
        pair.client.command(command, pair.now);
    }
    pair.run(10);
    let taken = pair.domain.calls.take_incoming();
    assert_eq!(
        Vec::from_iter(taken.iter().map(|call| &call.method)),
        ["m1"]
    );
}

#[test]
fn only_the_key_gives_the_right_to_edit_a_read_only_domain_and_such_edits_are_not_saved() {
    for has_key in [true, false] {
        let mut pair = Pair::with_identity("v154", "/", 0.0, 1, |domain| Identity {
            ice_id: if has_key {
                domain.script_server_key
            } else {
                Uuid::max()
            },
            ..Identity::default()
        });
        pair.domain.permissions = 0;
        pair.run(2);
        pair.edit(1, json!({"name": "first", "locked": true}), 1);
        pair.edit(1, json!({"name": "while locked"}), 2);
        pair.edit(1, json!({"locked": false}), 3);
        pair.edit(1, json!({"description": "unlocked"}), 4);
        pair.run(1);
        let held = &pair.domain.tree.entities[&id(1)];
        assert_eq!(
            [prop::NAME, prop::DESCRIPTION].map(|prop| held.text(prop)),
            if has_key {
                ["first", "unlocked"]
            } else {
                [""; 2]
            }
        );
        assert_eq!(pair.domain.take_lasting_changes(), []);
    }
}
