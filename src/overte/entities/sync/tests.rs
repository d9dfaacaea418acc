use super::*;
use crate::{base::clock::SECOND, testing::id};

struct Record {
    id: u128,
    kind: Kind,
    last_edited: u64,
    values: Vec<(Prop, Value)>,
    /// Which of its properties it carries, by their place in the table.
    carries: fn(usize) -> bool,
}

fn record(last_edited: u64, red: u8) -> Record {
    Record {
        id: 1,
        kind: Kind::Box,
        last_edited,
        values: vec![(prop::COLOR, Value::Color([red, 0, 0]))],
        carries: |_| true,
    }
}

fn section(records: &[Record]) -> Vec<u8> {
    let generation = Generation::newest();
    let mut bytes = vec![0, 0, 0xc9, 0, records.len() as u8, 0];
    for record in records {
        let entity_type = generation.type_of(record.kind).unwrap();
        let carried = generation
            .properties(entity_type)
            .enumerate()
            .filter(|(slot, _)| (record.carries)(*slot));
        let carried = Vec::from_iter(carried.map(|(_, property)| property));
        bytes.extend(
            [
                id(record.id).as_bytes(),
                &encode::count(entity_type.number.into())[..],
                &[0; 8],
                &record.last_edited.to_le_bytes(),
            ]
            .concat(),
        );
        bytes.extend(
            [
                encode::count(0),
                encode::count(u64::MAX),
                encode::flags(carried.iter().map(|property| property.flag)),
            ]
            .concat(),
        );
        for property in carried {
            let given = record
                .values
                .iter()
                .find(|(prop, _)| *prop == property.prop);
            bytes.extend(given.map_or_else(
                || encode::default_value(record.kind, property),
                |(_, value)| encode::value(record.kind, property, value),
            ));
        }
    }
    bytes
}

fn read(sync: &mut SceneSync, records: &[Record]) -> Vec<Change> {
    read_sent_at(0, sync, records)
}

fn read_sent_at(sent_at: Micros, sync: &mut SceneSync, records: &[Record]) -> Vec<Change> {
    sync.read_section(&section(records), sent_at);
    sync.take_changes()
}

#[test]
fn a_split_entity_appears_once_whole_whatever_the_order_of_its_parts() {
    let mut sync = SceneSync::new(Generation::newest());
    assert_eq!(
        read(
            &mut sync,
            &[Record {
                carries: |slot| slot % 2 == 1,
                ..record(5, 9)
            }]
        ),
        []
    );
    let [Change::Add(entity)] = &read(
        &mut sync,
        &[Record {
            carries: |slot| slot % 2 == 0,
            ..record(5, 9)
        }],
    )[..] else {
        panic!()
    };
    assert_eq!(
        (entity.get(prop::COLOR), entity.received),
        (Some(&Value::Color([9, 0, 0])), Received::Whole)
    );
}

#[test]
fn only_real_changes_are_reported_and_stale_records_are_not() {
    let mut sync = SceneSync::new(Generation::newest());
    read(&mut sync, &[record(5, 1)]);
    assert_eq!(read(&mut sync, &[record(5, 1), record(4, 2)]), []);
    let edit = Edit {
        id: id(1),
        kind: Kind::Sphere,
        last_edited: 8,
        received: Received::Whole,
        awaits_parts: false,
        values: record(0, 4).values,
    };
    assert_eq!(
        read(
            &mut sync,
            &[
                record(7, 3),
                Record {
                    kind: Kind::Sphere,
                    ..record(8, 4)
                }
            ]
        ),
        [Change::Edit(edit)]
    );

    let [Change::Edit(edit)] = &read(
        &mut sync,
        &[Record {
            values: vec![],
            ..record(9, 0)
        }],
    )[..] else {
        panic!()
    };
    assert_eq!(edit.values, [(prop::COLOR, Value::Color([255; 3]))]);
}

#[test]
fn a_split_edit_awaits_parts_until_the_last_even_if_that_changes_nothing() {
    let mut sync = SceneSync::new(Generation::newest());
    read(&mut sync, &[record(5, 1)]);
    let parts: [fn(usize) -> bool; 2] = [|slot| slot % 2 == 0, |slot| slot % 2 == 1];
    let awaits = parts.map(|carries| {
        let [Change::Edit(edit)] = &read(
            &mut sync,
            &[Record {
                carries,
                ..record(6, 1)
            }],
        )[..] else {
            panic!()
        };
        edit.awaits_parts
    });
    assert_eq!(awaits, [true, false]);
}

#[test]
fn a_table_mismatch_names_the_generation_and_type_and_spares_earlier_records() {
    let whole = section(&[
        record(1, 1),
        Record {
            id: 2,
            kind: Kind::Light,
            ..record(1, 1)
        },
    ]);
    for (bytes, words) in [
        (
            [&whole[..], &[0; 3]].concat(),
            "a Light record ends 3 bytes before its section does",
        ),
        (
            whole[..whole.len() - 1].to_vec(),
            "a Light record runs past the end",
        ),
    ] {
        let mut sync = SceneSync::new(Generation::newest());
        sync.read_section(&bytes, 0);
        sync.read_section(&bytes, 0);
        let warning = sync.next_warning().unwrap();
        assert!(
            warning.starts_with("probable table mismatch in v154: ") && warning.contains(words),
            "{warning}"
        );
        assert_eq!((sync.next_warning(), sync.take_changes().len()), (None, 1));
    }
}

#[test]
fn entities_past_the_limit_are_refused() {
    let mut sync = SceneSync {
        inner: ffi::new_scene_sync(&type_specs(Generation::newest()), 1),
        ..SceneSync::new(Generation::newest())
    };
    assert_eq!(
        read(
            &mut sync,
            &[
                record(1, 1),
                Record {
                    id: 2,
                    ..record(1, 1)
                }
            ]
        )
        .len(),
        1
    );
    assert!(
        sync.next_warning()
            .unwrap()
            .contains("more than 1 entities")
    );
}

#[test]
fn fuzz_scene_sync() {
    let samples = Generation::newest()
        .entity_types
        .iter()
        .zip(10..)
        .map(|(entity_type, id)| {
            let any = |id, last_edited| Record {
                id,
                kind: entity_type.kind,
                ..record(last_edited, 1)
            };
            section(&[
                any(id, 1),
                Record {
                    carries: |slot| slot % 3 == 0,
                    ..any(id, 2)
                },
            ])
        });
    let mut sync = SceneSync::new(Generation::newest());
    let mut round = 0;
    crate::testing::fuzz(3000, &Vec::from_iter(samples), |bytes| {
        sync.read_section(bytes, 0);
        sync.release_partial_entities();
        let has_read = !sync.take_changes().is_empty() | sync.take_movements().is_some();
        round += 1;
        if round % 50 == 0 {
            // What was damaged has not spoilt what comes next.
            assert!(matches!(
                read(
                    &mut sync,
                    &[Record {
                        id: u128::MAX / 3,
                        ..record(1, 1)
                    }]
                )[..],
                [Change::Add(_)]
            ));
            sync = SceneSync::new(Generation::newest());
        }
        has_read
    });
}

#[test]
fn every_move_is_a_sample_even_when_it_is_overtaken_or_merged() {
    let mut sync = SceneSync::new(Generation::newest());
    let at = |time: u64, x: f32| Record {
        values: vec![(prop::POSITION, Value::numbers(&[x, 0.0, 0.0]))],
        ..record(time, 0)
    };
    read(&mut sync, &[at(10, 1.0)]);
    assert_eq!(sync.take_movements(), None);
    assert_eq!(
        read(
            &mut sync,
            &[at(20, 2.0), at(40, 4.0), at(30, 3.0), at(50, 4.0)]
        )
        .len(),
        1
    );
    let samples = sync.take_movements().unwrap().into_iter();
    let samples = samples.map(|sample| (sample.state.vec3(prop::POSITION).x, sample.is_latest));
    assert_eq!(
        Vec::from_iter(samples),
        [(2.0, true), (4.0, true), (3.0, false)]
    );
}

#[test]
fn a_refusal_is_reported_though_it_changes_no_value_and_erases_nothing_that_we_hold() {
    let mut sync = SceneSync::new(Generation::newest());
    read(&mut sync, &[record(5, 1)]);
    let [Change::Edit(edit)] = &read(&mut sync, &[record(6, 1)])[..] else {
        panic!()
    };
    assert_eq!((edit.last_edited, edit.values.len()), (6, 0));

    sync.erase(id(2), 0);
    sync.erase(id(2), 0);
    assert_eq!(sync.take_changes(), [Change::Erase(id(2))]);
}

#[test]
fn an_erased_entity_returns_only_by_a_record_that_was_sent_later() {
    let mut sync = SceneSync::new(Generation::newest());
    read_sent_at(10, &mut sync, &[record(5, 1)]);
    sync.erase(id(1), 20);
    sync.erase(id(2), 20);
    let late = [
        record(9, 2),
        Record {
            id: 2,
            ..record(9, 2)
        },
    ];
    assert_eq!(
        read_sent_at(15, &mut sync, &late),
        [1, 2].map(|number| Change::Erase(id(number)))
    );

    assert!(matches!(
        read_sent_at(30, &mut sync, &[record(5, 1)])[..],
        [Change::Add(_)]
    ));
    // The erasure comes again, as a server sends a packet that it thinks was lost.
    sync.erase(id(1), 20);
    assert_eq!(sync.take_changes(), []);
}

#[test]
fn the_order_of_packets_decides_whatever_the_editors_clocks_say() {
    let mut sync = SceneSync::new(Generation::newest());
    let mut times = |sent_at: u64, stamp: u64| {
        let record = record(stamp * SECOND, sent_at as u8);
        let changes = read_sent_at(sent_at * SECOND, &mut sync, &[record]);
        changes.first().map(|change| match change {
            Change::Add(entity) => entity.last_edited / SECOND,
            Change::Edit(edit) => edit.last_edited / SECOND,
            Change::Erase(_) => panic!(),
        })
    };
    // From the future, true, overtaken on the way, and from the past.
    let applied = [(100, 160), (102, 102), (101, 161), (103, 40)]
        .map(|(sent_at, stamp)| times(sent_at, stamp));
    assert_eq!(applied, [Some(100), Some(102), None, Some(40)]);
}
