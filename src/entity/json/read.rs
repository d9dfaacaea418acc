//! JSON to entities, as leniently as the editors that wrote real worlds require.

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Map, Value as Json};
use smallvec::SmallVec;
use uuid::Uuid;

use super::{AXES, CHANNELS, CUBE, RECT, sampler};
use crate::entity::{
    Entity, Kind, Prop, Value, prop,
    schema::{self, Property},
    tables::Wire,
};

/// A value that cannot be read keeps its default and adds a line to `complaints`. A missing ID is nil.
pub fn entity(json: &Json, complaints: &mut Vec<String>) -> Result<Entity> {
    let object = json.as_object().context("it is not a JSON object")?;
    let kind = object.get("type").context("it has no \"type\"")?;
    let kind = Kind::deserialize(kind).map_err(|_| anyhow!("its type {kind} is unknown"))?;
    let id = object.get("id").and_then(id);
    let mut entity = Entity::new(id.unwrap_or_default(), kind);
    entity.last_edited = object
        .get("lastEdited")
        .and_then(integer)
        .unwrap_or_default();
    entity.natural_size = kind == Kind::Model && object.get("dimensions").is_none_or(Json::is_null);
    Ok(entity.with(values(kind, object, complaints)))
}

/// The properties that an object names, and that an entity of this kind has.
pub fn values(
    kind: Kind,
    object: &Map<String, Json>,
    complaints: &mut Vec<String>,
) -> Vec<(Prop, Value)> {
    let mut values = Vec::new();
    read_group(kind, "", object, &mut values, complaints);
    values
}

fn read_group(
    kind: Kind,
    prefix: &str,
    group: &Map<String, Json>,
    values: &mut Vec<(Prop, Value)>,
    complaints: &mut Vec<String>,
) {
    for (key, json) in group.iter().filter(|(_, json)| !json.is_null()) {
        let name = format!("{prefix}{key}");
        let known = Prop::named(&name).and_then(|prop| Some((prop, schema::property(kind, prop)?)));
        match (known, json) {
            (Some((prop::CREATED, _)), Json::String(date)) if integer(json).is_none() => {
                values.push((
                    prop::CREATED,
                    Value::Integer(iso_date(date).unwrap_or_default()),
                ));
            }
            (Some((prop, property)), _) => match value(property, json) {
                Some(value) => values.push((prop, value)),
                None => complaints.push(format!("{name} cannot be {json}; the default is used")),
            },
            (None, Json::Object(inner)) if prefix.is_empty() => {
                read_group(kind, &format!("{name}."), inner, values, complaints);
            }
            (None, _) => {}
        }
    }
}

fn iso_date(text: &str) -> Option<u64> {
    let since_1970 = humantime::parse_rfc3339_weak(text)
        .ok()?
        .duration_since(std::time::UNIX_EPOCH);
    Some(since_1970.ok()?.as_micros() as u64)
}

pub fn value(property: &Property, json: &Json) -> Option<Value> {
    let defaults = match &property.default {
        Value::Numbers(numbers) => &numbers[..],
        _ => &[],
    };
    let items = || json.as_array().map(|items| items.iter());
    let vectors = |keys: &[&str]| -> Option<Value> {
        let vectors: Option<Vec<_>> = items()?.map(|item| vector(item, keys, &[])).collect();
        Some(Value::Numbers(vectors?.into_iter().flatten().collect()))
    };
    Some(match property.wire {
        Wire::Bool => Value::Bool(boolean(json)?),
        Wire::U8 | Wire::U16 | Wire::U32 | Wire::U64 => Value::Integer(
            json.as_str()
                .and_then(|name| property.choice_named(name))
                .or_else(|| integer(json))?,
        ),
        Wire::F32 => Value::numbers(&[number(json)?]),
        Wire::Vec2 => Value::Numbers(vector(json, &AXES[..2], defaults)?),
        Wire::Vec3 => Value::Numbers(vector(json, &AXES[..3], defaults)?),
        Wire::Quat => Value::Numbers(vector(json, &AXES, defaults)?),
        Wire::Cube => Value::Numbers(vector(json, &CUBE, defaults)?),
        Wire::Rgb => color(json, &property.default)?,
        Wire::Rect => {
            let [x, y, width, height] = vector(json, &RECT, &[])?.into_inner().ok()?;
            Value::Rect([x, y, x + width - 1.0, y + height - 1.0].map(|edge| edge as i32))
        }
        Wire::Sampler => match &property.default {
            Value::Bytes(default) => Value::Bytes(sampler::from_json(json, default).into()),
            _ => return None,
        },
        // People often write `userData` and `materialData` as JSON instead of JSON in a string.
        Wire::String => Value::Text(
            json.as_str()
                .map_or_else(|| json.to_string().into(), Into::into),
        ),
        Wire::Bytes => Value::Bytes(BASE64_STANDARD.decode(json.as_str()?).ok()?.into()),
        Wire::Uuid => Value::Id(id(json)?),
        Wire::F32List => Value::Numbers(items()?.map(number).collect::<Option<_>>()?),
        Wire::Vec3List => vectors(&AXES[..3])?,
        Wire::QuatList => vectors(&AXES)?,
        Wire::BoolList => Value::Bools(items()?.map(boolean).collect::<Option<_>>()?),
        Wire::UuidList => Value::Ids(items()?.map(id).collect::<Option<_>>()?),
        Wire::StringList => Value::Texts(
            items()?
                .map(|item| item.as_str().map(String::from))
                .collect::<Option<_>>()?,
        ),
    })
}

fn boolean(json: &Json) -> Option<bool> {
    match json {
        Json::Bool(flag) => Some(*flag),
        Json::String(text) if text.eq_ignore_ascii_case("true") => Some(true),
        Json::String(text) if text.eq_ignore_ascii_case("false") || text.is_empty() => Some(false),
        _ => number(json).map(|number| number != 0.0),
    }
}

fn wide_number(json: &Json) -> Option<f64> {
    json.as_f64().or_else(|| json.as_str()?.trim().parse().ok())
}

fn number(json: &Json) -> Option<f32> {
    wide_number(json).map(|number| number as f32)
}

/// Negative numbers wrap, as in Overte: -1 is a common spelling of "no joint".
fn integer(json: &Json) -> Option<u64> {
    json.as_u64()
        .or_else(|| wide_number(json).map(|number| number as i64 as u64))
}

/// Text that is not a UUID still names the same entity wherever it stands.
fn id(json: &Json) -> Option<Uuid> {
    Some(match json.as_str()?.trim() {
        "" => Uuid::nil(),
        text => Uuid::parse_str(text)
            .unwrap_or_else(|_| Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes())),
    })
}

/// An object with `keys` (or with axes or channels in their place), an array, or one number for all.
fn vector(json: &Json, keys: &[&str], defaults: &[f32]) -> Option<SmallVec<[f32; 4]>> {
    let component = |(index, key): (usize, &&str)| {
        let given = match json {
            Json::Object(object) => [Some(key), AXES.get(index), CHANNELS.get(index)]
                .into_iter()
                .find_map(|key| object.get(*key?)),
            Json::Array(items) => items.get(index),
            _ => Some(json),
        };
        match given {
            None | Some(Json::Null) => Some(defaults.get(index).copied().unwrap_or_default()),
            Some(given) => number(given),
        }
    };
    keys.iter().enumerate().map(component).collect()
}

fn color(json: &Json, default: &Value) -> Option<Value> {
    let Value::Color(default) = default else {
        return None;
    };
    if let Some(digits) = json.as_str().and_then(|text| text.strip_prefix('#')) {
        return Some(Value::Color(hex::decode(digits).ok()?.try_into().ok()?));
    }
    let channels = vector(json, &CHANNELS, &default.map(f32::from))?;
    // Overte keeps the low byte of a channel that is out of range.
    Some(Value::Color(std::array::from_fn(|index| {
        channels[index] as i64 as u8
    })))
}
