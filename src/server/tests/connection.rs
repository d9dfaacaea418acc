//! Joining, staying in step through loss and restarts, and leaving.

use super::*;

#[test]
fn each_generation_is_found_and_loaded_with_its_spawn_point_and_clock() {
    for generation in ["v154", "v147", "v133"] {
        let mut pair = Pair::new(generation, "/Lobby", 0.0, 1);
        pair.run(2);
        assert_eq!(
            pair.log,
            [
                &format!("Connected({generation:?})"),
                "spawn [1, 2, 3]",
                "loaded 100"
            ]
        );
        assert!(pair.skew.abs_diff(CLOCK_AHEAD as i64) <= 5 * MILLISECOND);
        pair.assert_holds(boxes(1..101, 1));
    }
}

#[test]
fn loading_edits_and_erases_survive_loss_reordering_and_duplicates() {
    for seed in 0..12 {
        let mut pair = Pair::new(["v154", "v147", "v133"][seed as usize % 3], "/", 0.3, seed);
        pair.run(40);
        pair.assert_holds(boxes(1..101, 1));
        pair.domain.set_content(boxes(30..141, 2), pair.now);
        pair.run(20);
        pair.assert_holds(boxes(30..141, 2));
    }
}

#[test]
fn after_an_outage_the_world_catches_up_with_what_was_deleted_meanwhile() {
    for (blocked, reconnects) in [(CLIENT_PORT, true), (PORTS[ENTITIES], false)] {
        let mut pair = Pair::new("v147", "/", 0.0, 1);
        pair.run(2);
        pair.blocked.push(blocked);
        pair.domain.set_content(boxes(50..111, 2), pair.now);
        pair.run(30);
        pair.assert_holds(boxes(1..101, 1));
        pair.blocked.clear();
        pair.run(5);
        pair.assert_holds(boxes(50..111, 2));
        assert_eq!(pair.log.contains(&"Reconnecting".into()), reconnects);
    }
}

#[test]
fn a_domain_that_restarts_in_another_generation_is_joined_again() {
    let mut pair = Pair::new("v133", "/", 0.0, 1);
    pair.run(2);
    pair.domain = LocalDomain::new(Generation::newest(), PORTS, DomainAssets::default(), 9);
    pair.domain.set_content(boxes(5..9, 3), pair.now);
    pair.run(10);
    pair.assert_holds(boxes(5..9, 3));
}

#[test]
fn an_unknown_path_falls_back_to_the_usual_arrival_point() {
    let mut pair = Pair::new("v154", "/attic", 0.0, 1);
    pair.run(5);
    assert!(
        pair.log[2].contains("no path \\\"/attic\\\""),
        "{:?}",
        pair.log
    );
    assert_eq!(pair.log[3], "spawn [0, 0, 0]");
}

#[test]
fn silence_is_blamed_on_the_right_server() {
    for (blocked, words) in [
        (PORTS[FRONT], "no answer from the domain at 127.0.0.1:40102"),
        (PORTS[ENTITIES], "entity server"),
    ] {
        let mut pair = Pair::new("v154", "/", 0.0, 1);
        pair.blocked.push(blocked);
        pair.run(16);
        assert!(pair.log.last().unwrap().contains(words), "{:?}", pair.log);
    }
}

#[test]
fn leaving_frees_the_session_at_once() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(1);
    pair.client.leave();
    let (_, goodbye) = pair.client.next_transmit().unwrap();
    assert!(goodbye.len() == 8 && pair.domain.has_visitors());
    pair.domain
        .handle_datagram(FRONT, at(CLIENT_PORT), &goodbye, pair.now);
    assert!(!pair.domain.has_visitors());
}

#[test]
fn an_asset_arrives_through_loss_and_a_restart_of_its_server() {
    use sha2::Digest;
    for restarts in [false, true] {
        let mut pair = Pair::new("v154", "/", 0.1, 4);
        let hash = sha2::Sha256::digest(vec![7; 300_000]).into();
        let request = pair.client.assets.begin(
            AssetRequest::Bytes {
                hash,
                from: 0,
                to: 0,
            },
            pair.now,
        );
        pair.run(1);
        assert!(pair.client.assets.next_answer().is_none());
        if restarts {
            pair.restart(ASSETS);
        }
        pair.run(15);
        assert!(
            pair.client.assets.next_answer()
                == Some((request, Some(AssetReply::Bytes(vec![7; 300_000]))))
        );
    }
}

#[test]
fn after_the_entity_server_restarts_the_world_is_the_servers_again() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    pair.restart(ENTITIES);
    pair.domain.set_content(boxes(50..111, 2), pair.now);
    pair.run(4);
    pair.assert_holds(boxes(50..111, 2));
}

#[test]
fn after_an_hour_asleep_the_visitor_is_back_with_the_clock_put_right() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    pair.slept = 3600 * SECOND;
    pair.domain.poll(pair.now + pair.slept);
    pair.domain
        .set_content(boxes(50..111, 2), pair.now + pair.slept);
    pair.run(10);
    pair.assert_holds(boxes(50..111, 2));
    assert!(pair.skew.abs_diff((CLOCK_AHEAD + pair.slept) as i64) <= 5 * MILLISECOND);
}

#[test]
fn one_who_is_kicked_is_told_why() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    pair.blocked.push(CLIENT_PORT);
    pair.run(7);
    let denial = Denial {
        code: 3,
        reason: "You lack the required permissions".into(),
        extra: String::new(),
    };
    pair.domain.front(at(CLIENT_PORT)).send(
        PacketType::DENIED,
        &denial.encode(),
        Delivery::Unreliable,
    );
    let (_, (_, datagram)) = pair.domain.next_transmit().unwrap();
    pair.client
        .handle_datagram(at(PORTS[FRONT]), &datagram, pair.now);
    pair.run(1);
    assert!(
        pair.log
            .last()
            .unwrap()
            .contains("You lack the required permissions"),
        "{:?}",
        pair.log
    );
}

#[test]
fn a_server_that_dies_in_the_middle_of_a_load_ends_the_wait() {
    for (blocked, words) in [
        (CLIENT_PORT, "no answer"),
        (PORTS[ENTITIES], "entity server"),
    ] {
        let mut pair = Pair::new("v154", "/", 0.0, 1);
        pair.domain.set_content(boxes(1..4000, 1), pair.now);
        pair.run(1);
        assert!((1..3999).contains(&pair.world.len()));
        pair.blocked.push(blocked);
        pair.run(30);
        assert!(pair.log.last().unwrap().contains(words), "{:?}", pair.log);
    }
}
