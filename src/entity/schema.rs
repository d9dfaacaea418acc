//! Which properties each type has, and their defaults, over all generations together.

use std::sync::LazyLock;

use serde_json::Value as Json;

use super::{
    Kind, Prop, Value, json,
    prop::NAMES,
    tables::{TABLES, Wire, WireProperty},
};

#[derive(Clone)]
pub struct Property {
    pub wire: Wire,
    /// The names of an enumeration's values; empty for any other property.
    pub choices: &'static [String],
    pub default: Value,
}

/// By kind, then by property. Where generations differ, the newest decides.
static SCHEMA: LazyLock<Vec<Vec<Option<Property>>>> = LazyLock::new(|| {
    let mut schema = Vec::new();
    for generation in &TABLES.generations {
        for entity_type in &generation.entity_types {
            let kind = entity_type.kind as usize;
            schema.resize(schema.len().max(kind + 1), vec![None; NAMES.len()]);
            for entry in generation.properties(entity_type) {
                schema[kind][usize::from(entry.prop.0)] = Some(Property::from(entry));
            }
        }
    }
    schema
});

pub fn property(kind: Kind, prop: Prop) -> Option<&'static Property> {
    SCHEMA[kind as usize][usize::from(prop.0)].as_ref()
}

pub fn properties(kind: Kind) -> impl Iterator<Item = (Prop, &'static Property)> {
    (0..)
        .zip(&SCHEMA[kind as usize])
        .filter_map(|(index, property)| Some((Prop(index), property.as_ref()?)))
}

impl Property {
    pub fn choice_named(&self, name: &str) -> Option<u64> {
        let index = self
            .choices
            .iter()
            .position(|choice| choice.eq_ignore_ascii_case(name.trim()))?;
        Some(index as u64)
    }
}

impl From<&WireProperty> for Property {
    fn from(entry: &WireProperty) -> Self {
        let choices = entry
            .enumeration
            .as_ref()
            .map_or(&[][..], |name| &TABLES.enums[name]);
        let mut property = Self {
            wire: entry.wire,
            choices,
            default: zero(entry.wire),
        };
        // The tables spell bytes and rectangles as the wire does, not as world files do.
        let default = match (entry.wire, &entry.default) {
            (Wire::Bytes, Json::String(text)) => hex::decode(text)
                .ok()
                .map(|bytes| Value::Bytes(bytes.into())),
            (Wire::Rect, _) | (_, Json::Null) => None,
            (_, default) => json::read::value(&property, default),
        };
        if let Some(default) = default {
            property.default = default;
        }
        property
    }
}

fn zero(wire: Wire) -> Value {
    match wire {
        Wire::Bool => Value::Bool(false),
        Wire::U8 | Wire::U16 | Wire::U32 | Wire::U64 => Value::Integer(0),
        Wire::F32 => Value::numbers(&[0.0]),
        Wire::Vec2 => Value::numbers(&[0.0; 2]),
        Wire::Vec3 => Value::numbers(&[0.0; 3]),
        Wire::Quat => Value::numbers(&[0.0, 0.0, 0.0, 1.0]),
        Wire::Cube => Value::numbers(&[0.0; 4]),
        Wire::F32List | Wire::Vec3List | Wire::QuatList => Value::numbers(&[]),
        Wire::Rgb => Value::Color([0; 3]),
        Wire::Rect => Value::Rect([0, 0, -1, -1]),
        Wire::Sampler => Value::Bytes([0; json::sampler::SIZE].into()),
        Wire::String => Value::Text("".into()),
        Wire::Bytes => Value::Bytes([].into()),
        Wire::Uuid => Value::Id(uuid::Uuid::nil()),
        Wire::BoolList => Value::Bools([].into()),
        Wire::UuidList => Value::Ids([].into()),
        Wire::StringList => Value::Texts([].into()),
    }
}
