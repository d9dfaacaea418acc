//! Entities to JSON that Overte can import.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::{AXES, CHANNELS, CUBE, RECT, sampler};
use crate::entity::{
    Entity, Kind, Prop, Value, prop,
    schema::{self, Property},
    tables::Wire,
};

/// Written even at their defaults, so that a reader can place an entity without the tables.
const ALWAYS_WRITTEN: [Prop; 3] = [prop::POSITION, prop::ROTATION, prop::DIMENSIONS];

pub fn braced(id: Uuid) -> String {
    id.braced().to_string()
}

pub fn entity(entity: &Entity) -> Json {
    properties(entity, |prop, is_default| {
        !is_default
            || ALWAYS_WRITTEN.contains(&prop) && !(prop == prop::DIMENSIONS && entity.natural_size)
            || prop == prop::SHAPE && entity.kind == Kind::Shape
    })
}

/// `is_wanted` is told whether the property has its default value.
fn properties(entity: &Entity, is_wanted: impl Fn(Prop, bool) -> bool) -> Json {
    let all = schema::properties(entity.kind);
    let wanted = all.filter(|(prop, property)| {
        is_wanted(
            *prop,
            entity
                .get(*prop)
                .is_none_or(|held| *held == property.default),
        )
    });
    listed_properties(entity, wanted.map(|(prop, _)| prop))
}

/// Those of `props` that the entity's type has.
pub fn listed_properties(entity: &Entity, props: impl Iterator<Item = Prop>) -> Json {
    let mut object =
        json!({"id": braced(entity.id), "type": entity.kind, "lastEdited": entity.last_edited});
    for prop in props {
        if let Some(property) = schema::property(entity.kind, prop) {
            let place = prop
                .name()
                .split('.')
                .fold(&mut object, |group, key| &mut group[key]);
            *place = value(property, entity.get(prop).unwrap_or(&property.default));
        }
    }
    object
}

pub fn value(property: &Property, value: &Value) -> Json {
    let list = |keys: &[&str], numbers: &[f32]| {
        numbers
            .chunks(keys.len())
            .map(|item| vector(keys, item))
            .collect()
    };
    match (value, property.wire) {
        (Value::Bool(flag), _) => json!(flag),
        (Value::Integer(integer), _) => property
            .choices
            .get(*integer as usize)
            .map_or(json!(integer), |name| json!(name)),
        (Value::Numbers(numbers), Wire::F32) => numbers.first().map_or(Json::Null, number),
        (Value::Numbers(numbers), Wire::F32List) => numbers.iter().map(number).collect(),
        (Value::Numbers(numbers), Wire::Vec3List) => list(&AXES[..3], numbers),
        (Value::Numbers(numbers), Wire::QuatList) => list(&AXES, numbers),
        (Value::Numbers(numbers), Wire::Cube) => vector(&CUBE, numbers),
        (Value::Numbers(numbers), _) => vector(&AXES, numbers),
        (Value::Color(channels), _) => Json::from_iter(CHANNELS.into_iter().zip(*channels)),
        (Value::Rect(edges), _) => {
            let [left, top, right, bottom] = edges.map(i64::from);
            Json::from_iter(
                RECT.into_iter()
                    .zip([left, top, right - left + 1, bottom - top + 1]),
            )
        }
        (Value::Text(text), _) => json!(text),
        (Value::Bytes(bytes), Wire::Sampler) => sampler::to_json(bytes),
        (Value::Bytes(bytes), _) => json!(BASE64_STANDARD.encode(bytes)),
        (Value::Id(id), _) => json!(braced(*id)),
        (Value::Bools(flags), _) => json!(flags),
        (Value::Ids(ids), _) => ids.iter().copied().map(braced).collect(),
        (Value::Texts(texts), _) => json!(texts),
    }
}

fn vector(keys: &[&str], numbers: &[f32]) -> Json {
    keys.iter()
        .copied()
        .zip(numbers.iter().map(number))
        .collect()
}

/// The shortest decimal that reads back the same: 0.1, not 0.10000000149. NaN becomes null.
fn number(number: &f32) -> Json {
    number
        .to_string()
        .parse::<f64>()
        .map_or(Json::Null, Json::from)
}
