//! The entity packets recorded from real servers, against their expected values.

use bytes::Buf;
use serde_json::{Value as Json, json};

use super::*;
use crate::overte::{
    entities::{EntityStream, inflate, query::Query},
    packet::{PacketType, Unchecked},
};

fn v133() -> &'static Generation {
    Generation::named("v133").unwrap()
}

/// Each with its bytes.
fn captures(starts_at: &str, count: usize) -> Vec<(Json, Vec<u8>)> {
    let Some(shared) = crate::testing::shared() else {
        return Vec::new();
    };
    let all: Json = serde_json::from_slice(
        &std::fs::read(shared.join("overte/captures/entities.json")).unwrap(),
    )
    .unwrap();
    let chosen = all["captures"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|capture| capture["starts_at"] == starts_at);
    let chosen = Vec::from_iter(chosen.map(|capture| {
        (
            capture.clone(),
            hex::decode(capture["hex"].as_str().unwrap()).unwrap(),
        )
    }));
    assert_eq!(chosen.len(), count);
    chosen
}

/// In the captures' own spelling.
fn spelled(value: &Value, property: &WireProperty, kind: Kind) -> Json {
    let number = |number: &f32| {
        if number.is_nan() {
            json!("NaN")
        } else {
            json!(number)
        }
    };
    let rows = |numbers: &[f32], width| {
        numbers
            .chunks(width)
            .map(|row| row.iter().map(number).collect::<Json>())
            .collect()
    };
    match (value, property.wire) {
        (Value::Integer(index), Wire::String) => {
            json!(schema::property(kind, property.prop).unwrap().choices[*index as usize])
        }
        (Value::Numbers(numbers), Wire::F32) => number(&numbers[0]),
        (Value::Numbers(numbers), Wire::Vec3List) => rows(numbers, 3),
        (Value::Numbers(numbers), Wire::QuatList) => rows(numbers, 4),
        (Value::Numbers(numbers), _) => numbers.iter().map(number).collect(),
        (Value::Bool(flag), _) => json!(flag),
        (Value::Integer(integer), _) => json!(integer),
        (Value::Color(channels), _) => json!(channels),
        (Value::Rect(edges), _) => json!(edges),
        (Value::Text(text), _) => json!(text),
        (Value::Bytes(bytes), _) => json!(hex::encode(bytes)),
        (Value::Id(id), _) => json!(Some(id).filter(|id| !id.is_nil())),
        (Value::Bools(flags), _) => json!(flags),
        (Value::Ids(ids), _) => json!(ids),
        (Value::Texts(texts), _) => json!(texts),
    }
}

/// Every record with every value that it holds: SceneSync is given no defaults to leave out.
fn records(section: &[u8]) -> Vec<Json> {
    let mut specs = type_specs(v133());
    for property in specs.iter_mut().flat_map(|spec| &mut spec.properties) {
        property.default_value.clear();
    }
    let mut sync = ffi::new_scene_sync(&specs, 100);
    assert_eq!(sync.pin_mut().read_section(section, 0).fault, Fault::None);
    sync.pin_mut().release_partial_entities();
    let batch = sync.pin_mut().take_batch(100);
    let mut fields = batch.fields.iter();
    let record = |change: &ffi::EntityChange| {
        let entity_type = v133().type_numbered(change.type_number.into()).unwrap();
        let held = fields.by_ref().take(change.field_count as usize);
        let held = Vec::from_iter(held.map(|field| {
            (
                v133()
                    .properties(entity_type)
                    .nth(field.slot.into())
                    .unwrap(),
                field,
            )
        }));
        let decoded = held.iter().map(|(property, field)| {
            (
                property.prop.name(),
                spelled(
                    &value(entity_type.kind, property, field, &batch),
                    property,
                    entity_type.kind,
                ),
            )
        });
        json!({
            "id": Uuid::from_bytes(change.id), "type": change.type_number, "type_name": entity_type.kind, "created": change.created,
            "lastEdited": change.last_edited, "updateDelta": change.update_delta, "simulatedDelta": change.simulated_delta,
            "complete": change.whole, "properties": Json::from_iter(decoded),
            "flags": Vec::from_iter(held.iter().map(|(property, _)| property.flag)),
        })
    };
    batch.changes.iter().map(record).collect()
}

fn assert_same(ours: &Json, expected: &Json, place: &str) {
    match (ours, expected) {
        (Json::Object(ours), Json::Object(expected)) => {
            assert_eq!(ours.len(), expected.len(), "{place}");
            for (key, value) in expected.iter() {
                assert_same(&ours[key], value, &format!("{place}.{key}"));
            }
        }
        (Json::Array(ours), Json::Array(expected)) => {
            assert_eq!(ours.len(), expected.len(), "{place}");
            for (ours, expected) in ours.iter().zip(expected) {
                assert_same(ours, expected, place);
            }
        }
        // Quaternions were rounded to nine places; other floats are exact in single precision.
        (Json::Number(ours), Json::Number(expected)) if ours.is_f64() => {
            let ours = ours.as_f64().unwrap();
            let expected = expected.as_f64().unwrap();
            assert!(
                ours as f32 == expected as f32 || (ours - expected).abs() < 6e-8,
                "{place}: {ours}, not {expected}"
            );
        }
        _ => assert_eq!(ours, expected, "{place}"),
    }
}

fn flags_set(field: &[u8]) -> Vec<u16> {
    (field.len()..field.len() * 8)
        .filter(|bit| field[bit / 8] & 0x80 >> (bit % 8) != 0)
        .map(|bit| (bit - field.len()) as u16)
        .collect()
}

/// A section of one record, round a recorded piece.
fn wrapped(type_number: u32, update_delta: &[u8], flags: &[u8], values: &[u8]) -> Vec<u8> {
    [
        &[0, 0, 0, 0, 1, 0],
        &[7; 16][..],
        &encode::count(type_number.into()),
        &[0; 16],
        update_delta,
        &[0],
        flags,
        values,
    ]
    .concat()
}

#[test]
fn whole_packets() {
    for (capture, payload) in captures("entity_data_payload", 13) {
        let name = capture["name"].as_str().unwrap();
        let expected = &capture["expect"];
        let mut stream = EntityStream::new(v133(), 0);
        stream.handle(PacketType::ENTITY_DATA, &payload, 0).unwrap();
        assert_eq!(stream.next_warning(), None);
        assert!(
            !stream
                .sequence
                .receive(expected["sequence"].as_u64().unwrap() as u16),
            "{name}"
        );
        let whole = expected["entities"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|entity| entity["complete"] == true);
        assert_eq!(stream.take_changes().len(), whole.count(), "{name}");

        let mut rest = &payload[11..];
        let mut decoded = Vec::new();
        for expected in expected["sections"].as_array().unwrap() {
            let length = rest.get_u16_le();
            let section =
                inflate(&mut stream.inflater, rest.slice(length.into()).unwrap()).unwrap();
            assert_eq!(
                (json!(length), json!(section.len())),
                (
                    expected["compressed_length"].clone(),
                    expected["uncompressed_length"].clone()
                )
            );
            decoded.extend(records(&section));
        }
        assert!(rest.is_empty());
        assert_eq!(
            decoded.len(),
            expected["entities"].as_array().unwrap().len()
        );
        for expected in expected["entities"].as_array().unwrap() {
            let record = decoded
                .iter()
                .find(|record| record["id"] == expected["id"])
                .unwrap();
            for key in [
                "type",
                "type_name",
                "created",
                "lastEdited",
                "updateDelta",
                "simulatedDelta",
                "complete",
                "properties",
            ] {
                assert_same(&record[key], &expected[key], &format!("{name}.{key}"));
            }
            let mut flags: Vec<u16> = serde_json::from_value(record["flags"].clone()).unwrap();
            flags.sort_unstable();
            assert_eq!(
                flags,
                flags_set(&hex::decode(expected["flags_hex"].as_str().unwrap()).unwrap())
            );
        }
    }
}

#[test]
fn the_properties_of_each_type() {
    for (capture, values) in captures("type_properties", 10) {
        let entity_type = v133()
            .entity_types
            .iter()
            .find(|known| capture["table"] == *known.table)
            .unwrap();
        // The fragments start after the base properties, whose flags end at 81.
        let flags = flags_set(&hex::decode(capture["flags_hex"].as_str().unwrap()).unwrap());
        let section = wrapped(
            entity_type.number,
            &[0],
            &encode::flags(flags.into_iter().filter(|flag| *flag > 81)),
            &values,
        );
        assert_same(
            &records(&section)[0]["properties"],
            &capture["expect"]["properties"],
            capture["name"].as_str().unwrap(),
        );
    }
}

#[test]
fn counts_and_flag_fields() {
    for (capture, bytes) in captures("byte_count_coded", 3) {
        assert_eq!(
            records(&wrapped(4, &bytes, &[0], &[]))[0]["updateDelta"],
            capture["expect"]["value"]
        );
        assert_eq!(
            encode::count(capture["expect"]["value"].as_u64().unwrap()),
            bytes
        );
    }
    for (capture, bytes) in captures("property_flags", 1) {
        let model = v133().type_of(Kind::Model).unwrap();
        let values = Vec::from_iter(
            v133()
                .properties(model)
                .flat_map(|property| encode::default_value(Kind::Model, property)),
        );
        assert_eq!(
            records(&wrapped(model.number, &[0], &bytes, &values))[0]["flags"],
            capture["expect"]["flags"]
        );
        assert_eq!(
            encode::flags(
                v133()
                    .properties(model)
                    .map(|property| property.flag)
                    .collect::<Vec<_>>()
                    .into_iter()
            ),
            bytes
        );
    }
}

#[test]
fn the_query() {
    for (capture, datagram) in captures("udp_payload", 1) {
        let packet = Unchecked::parse(&datagram[4..])
            .unwrap()
            .check(v133(), None)
            .unwrap();
        let query = Query::parse(&packet.body).unwrap();
        assert_eq!(
            (packet.kind, query.encode()),
            (PacketType::ENTITY_QUERY, packet.body)
        );
        let cone = &query.cones[0];
        let expected = &capture["expect"];
        let ours = json!([
            query.connection_id,
            query.packets_per_second,
            query.size_scale,
            query.lod_adjust,
            u8::from(query.report_completion)
        ]);
        let keys = [
            "connection_id",
            "max_packets_per_second",
            "size_scale",
            "lod_adjust",
            "flags",
        ];
        assert_same(
            &ours,
            &keys.map(|key| expected[key].clone()).into(),
            "query",
        );
        let ours = json!([
            cone.apex.to_array(),
            cone.direction.to_array(),
            cone.packed_half_angle,
            cone.far(),
            cone.radius
        ]);
        let keys = [
            "position",
            "direction",
            "half_angle_raw",
            "far_clip",
            "radius",
        ];
        assert_same(
            &ours,
            &keys.map(|key| expected["cones"][0][key].clone()).into(),
            "cone",
        );
        assert!((cone.half_angle() - 0.714_619).abs() < 0.006);
    }
}
