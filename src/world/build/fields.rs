//! Properties as a builder reads and types them.

use anyhow::{Context, Result, bail, ensure};
use glam::{DQuat, EulerRot};
use serde_json::Value as Json;

use super::operations::rounded_value;
use crate::{
    base::{
        pose::{is_in_range, unit_rotation},
        text::{closest_word, folded},
    },
    entity::{
        Entity, Kind, Prop, Value, prop,
        schema::{self, Property},
        tables::Wire,
        value_from_json, value_to_json,
    },
};

/// Before those of the entity's own type.
const FIRST: [Prop; 5] = [
    prop::NAME,
    prop::POSITION,
    prop::ROTATION,
    prop::DIMENSIONS,
    prop::VISIBLE,
];
/// The most wanted of those.
const NEXT: [Prop; 12] = [
    prop::TEXT,
    prop::MODEL_URL,
    prop::IMAGE_URL,
    prop::SHAPE,
    prop::COLOR,
    prop::TEXT_COLOR,
    prop::INTENSITY,
    prop::KEY_LIGHT_MODE,
    prop::AMBIENT_LIGHT_MODE,
    prop::SKYBOX_MODE,
    prop::HAZE_MODE,
    prop::BLOOM_MODE,
];
/// In bytes. It leaves room in a packet for what goes with it.
const LONGEST_VALUE: usize = 1200;
/// Overte's order for pitch, yaw and roll.
const EULER_ORDER: EulerRot = EulerRot::ZYX;

/// The properties of a type that a builder may set, the most wanted first.
pub fn editable(kind: Kind) -> Vec<(Prop, &'static Property)> {
    let mut properties =
        Vec::from_iter(schema::properties(kind).filter(|(prop, _)| prop.is_authored()));
    properties.sort_by_key(|(prop, _)| {
        let rank = FIRST.iter().chain(&NEXT).position(|wanted| wanted == prop);
        let is_common = schema::property(Kind::Empty, *prop).is_some();
        (rank.unwrap_or(usize::MAX), is_common)
    });
    properties
}

/// Capitals and spaces do not matter.
pub fn property_named(kind: Kind, name: &str) -> Result<(Prop, &'static Property)> {
    let found = editable(kind)
        .into_iter()
        .find(|(prop, _)| folded(prop.name()) == folded(name));
    found.with_context(|| {
        let word = closest_word(
            name,
            editable(kind).into_iter().map(|(prop, _)| prop.name()),
        );
        let hint = word
            .map(|word| format!(". Did you mean \"{word}\"?"))
            .unwrap_or_default();
        format!("A {kind:?} has no property \"{name}\"{hint}")
    })
}

/// The numbers of a scalar or a vector. A rotation's are degrees about X, Y and Z.
pub fn numbers_of(property: &Property, value: &Value) -> Option<Vec<f64>> {
    let numbers = match (value, property.wire) {
        (Value::Integer(integer), _) if property.choices.is_empty() => vec![*integer as f64],
        (Value::Numbers(numbers), Wire::Quat) => {
            let xyzw = <[f32; 4]>::try_from(&numbers[..]).ok()?.map(f64::from);
            let (z, y, x) = unit_rotation(xyzw).to_euler(EULER_ORDER);
            let angles = [x, y, z].map(|angle| (angle.to_degrees() * 100.0).round() / 100.0);
            // A plain turn past a quarter reads better as one angle than as three.
            match angles.map(f64::abs) {
                [180.0, _, 180.0] => vec![0.0, 180_f64.copysign(angles[1]) - angles[1], 0.0],
                _ => angles.into(),
            }
        }
        (Value::Numbers(numbers), Wire::F32 | Wire::Vec2 | Wire::Vec3) => numbers
            .iter()
            .map(|number| number.to_string().parse().unwrap_or_default())
            .collect(),
        _ => return None,
    };
    Some(numbers.into_iter().map(|number| number + 0.0).collect())
}

pub fn text_of(prop: Prop, property: &Property, value: &Value) -> String {
    match (value, numbers_of(property, value)) {
        (_, Some(numbers)) => Vec::from_iter(numbers.iter().map(f64::to_string)).join(", "),
        (Value::Color(channels), _) => format!("#{}", hex::encode(channels)),
        (Value::Id(id), _) if id.is_nil() => String::new(),
        (Value::Text(text), _) if prop == prop::TEXT => text.replace('\n', "\\n"),
        _ => match value_to_json(property, value) {
            Json::String(text) => text,
            json => json.to_string(),
        },
    }
}

/// The opposite of `text_of`.
pub fn parse(entity: &Entity, prop: Prop, property: &Property, typed: &str) -> Result<Value> {
    let text = typed.trim();
    let expected = |what: &str| format!("{} cannot be \"{text}\". It takes {what}", prop.name());
    let words = text
        .split([',', ';', ' ', '(', ')', '[', ']'])
        .filter(|word| !word.is_empty());
    let numbers: Option<Vec<f64>> = words
        .map(|word| {
            word.parse()
                .ok()
                .filter(|number: &f64| (*number as f32).is_finite())
        })
        .collect();
    let numbers = numbers.unwrap_or_default();
    let value = match (property.wire, &numbers[..]) {
        (Wire::String, _) if prop == prop::TEXT => Value::Text(typed.replace("\\n", "\n").into()),
        (Wire::String, _) => Value::Text(text.into()),
        _ if !property.choices.is_empty() => Value::Integer(
            property
                .choice_named(text)
                .with_context(|| expected(&property.choices.join(", ")))?,
        ),
        (Wire::Bool, _) => match &*text.to_lowercase() {
            "true" | "on" | "yes" | "1" => Value::Bool(true),
            "false" | "off" | "no" | "0" => Value::Bool(false),
            _ => bail!(expected("true or false")),
        },
        (Wire::U8 | Wire::U16 | Wire::U32 | Wire::U64, _) => {
            let most = match property.wire {
                Wire::U8 => u8::MAX.into(),
                Wire::U16 => u16::MAX.into(),
                Wire::U32 => u32::MAX.into(),
                _ => u64::MAX,
            };
            let integer = text.parse().ok().filter(|integer| *integer <= most);
            Value::Integer(
                integer.with_context(|| expected(&format!("a whole number from 0 to {most}")))?,
            )
        }
        (Wire::F32, [_]) | (Wire::Vec2, [_, _]) | (Wire::Vec3, [_, _, _]) => {
            Value::Numbers(numbers.iter().map(|number| *number as f32).collect())
        }
        (Wire::Vec3, [all]) => Value::numbers(&[*all as f32; 3]),
        (Wire::Quat, [x, y, z]) => rounded_value(
            &DQuat::from_euler(EULER_ORDER, z.to_radians(), y.to_radians(), x.to_radians())
                .to_array(),
        ),
        (Wire::F32, _) => bail!(expected("one number, such as 0.5")),
        (Wire::Vec2, _) => bail!(expected("two numbers, such as 1, 0.5")),
        (Wire::Vec3, _) => bail!(expected("three numbers, such as 1, 0.5, 2")),
        (Wire::Quat, _) => bail!(expected("three angles in degrees, such as 0, 90, 0")),
        (Wire::Rgb, [red, green, blue])
            if numbers
                .iter()
                .all(|channel| (0.0..=255.0).contains(channel)) =>
        {
            Value::Color([red, green, blue].map(|channel| *channel as u8))
        }
        (Wire::Rgb, _) => {
            let channels = hex::decode(text.trim_start_matches('#'))
                .ok()
                .and_then(|bytes| bytes.try_into().ok());
            Value::Color(channels.with_context(|| {
                expected("a colour such as #ff8000, or three numbers from 0 to 255")
            })?)
        }
        (Wire::Uuid, _) if text.is_empty() => property.default.clone(),
        (Wire::Uuid, _) => Value::Id(
            text.parse()
                .ok()
                .with_context(|| expected("an entity's ID"))?,
        ),
        _ => {
            let json = serde_json::from_str(text).unwrap_or_else(|_| Json::from(text));
            value_from_json(property, &json)
                .with_context(|| expected("JSON, as a world file has it"))?
        }
    };
    ensure!(
        text.len() <= LONGEST_VALUE,
        "That is too long for one packet, and would block a server's queue. A value takes {LONGEST_VALUE} bytes"
    );
    let vector = entity.clone().with([(prop, value.clone())]).vec3(prop);
    ensure!(
        prop != prop::DIMENSIONS || vector.min_element() > 0.0,
        expected("sizes above 0")
    );
    ensure!(
        ![prop::POSITION, prop::DIMENSIONS].contains(&prop) || is_in_range(vector.into()),
        expected("at most a million metres")
    );
    Ok(value)
}
