//! A value that is too large for a packet, which blocks the server's queue.

use super::*;

fn with_oversized_value() -> DomainContent {
    let mut content = boxes(1..101, 1);
    content.entities[4] = entity(
        5,
        json!({"type": "Box", "name": "fat", "position": [5, 0, 0], "userData": "u".repeat(2000)}),
    );
    content
}

#[test]
fn a_blocked_queue_ends_the_load_is_named_and_erases_nothing_that_waits_behind_it() {
    for is_rejoin in [false, true] {
        let mut pair = Pair::new("v154", "/", 0.0, 1);
        if is_rejoin {
            pair.run(2);
            pair.restart(ENTITIES);
        }
        pair.domain.set_content(with_oversized_value(), pair.now);
        pair.run(4);
        let [.., warning, end] = &pair.log[..] else {
            panic!()
        };
        assert!(
            warning.contains("userData") && warning.contains("fat"),
            "{:?}",
            pair.log
        );
        assert_eq!(end, "Loaded { confirmed: false }");
        assert_eq!(pair.world.pose(id(5)).unwrap().position.x, 5.0);
        assert_eq!(pair.world.len() == 100, is_rejoin);

        pair.edit(5, json!({"userData": ""}), 0);
        pair.run(2);
        assert_eq!(
            (pair.world.len(), pair.world.get(id(5)).unwrap().received),
            (100, Received::Whole)
        );
    }
}

#[test]
fn a_queue_that_blocks_during_a_visit_is_named_once() {
    let mut pair = Pair::new("v154", "/", 0.0, 1);
    pair.run(2);
    pair.domain.set_content(with_oversized_value(), pair.now);
    pair.run(5);
    assert_eq!(
        pair.log
            .iter()
            .filter(|line| line.contains("userData"))
            .count(),
        1
    );
}
