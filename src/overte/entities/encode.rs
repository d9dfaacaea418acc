//! Property values, counts and flag fields in their wire forms.

use bytes::BufMut;

use crate::{
    entity::{
        Kind, Value, schema,
        tables::{Wire, WireProperty},
    },
    overte::wire::WriteFields,
};

/// A run of ones gives the length in bytes, then come seven numbered bits for each byte.
fn bit_field(bits: impl Iterator<Item = usize>, length: usize) -> Vec<u8> {
    let mut field = vec![0; length];
    for position in (0..length - 1).chain(bits.map(|bit| length + bit)) {
        field[position / 8] |= 0x80 >> (position % 8);
    }
    field
}

pub fn count(value: u64) -> Vec<u8> {
    let width = (u64::BITS - value.leading_zeros()) as usize;
    bit_field(
        (0..width).filter(|bit| value >> bit & 1 != 0),
        width / 7 + 1,
    )
}

pub fn flags(flags: impl Iterator<Item = u16> + Clone) -> Vec<u8> {
    let flags = flags.map(usize::from);
    bit_field(flags.clone(), flags.max().unwrap_or_default() / 7 + 1)
}

pub fn default_value(kind: Kind, property: &WireProperty) -> Vec<u8> {
    let known =
        schema::property(kind, property.prop).expect("the schema is made from the same tables");
    value(kind, property, &known.default)
}

pub fn value(kind: Kind, property: &WireProperty, value: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    match (value, property.wire) {
        (Value::Bool(flag), _) => out.put_u8((*flag).into()),
        (Value::Integer(integer), Wire::U8) => out.put_u8(*integer as u8),
        (Value::Integer(integer), Wire::U16) => out.put_u16_le(*integer as u16),
        (Value::Integer(integer), Wire::U32) => out.put_u32_le(*integer as u32),
        // The oldest generation sends a shape's name.
        (Value::Integer(index), Wire::String) => {
            let name = schema::property(kind, property.prop)
                .and_then(|known| known.choices.get(*index as usize));
            out.put_short_bytes(name.map_or(&[], String::as_bytes));
        }
        (Value::Integer(integer), _) => out.put_u64_le(*integer),
        (Value::Numbers(numbers), wire) => put_numbers(&mut out, numbers, wire),
        (Value::Color(channels), _) => out.put_slice(channels),
        (Value::Rect(edges), _) => out.extend(edges.iter().flat_map(|edge| edge.to_le_bytes())),
        (Value::Text(text), _) => out.put_short_bytes(text.as_bytes()),
        (Value::Bytes(bytes), Wire::Sampler) => out.put_slice(bytes),
        (Value::Bytes(bytes), _) => out.put_short_bytes(bytes),
        (Value::Id(id), _) => out.put_short_bytes(if id.is_nil() { &[] } else { id.as_bytes() }),
        (Value::Bools(flags), _) => {
            out.put_u16_le(flags.len() as u16);
            out.extend(flags.chunks(8).map(|byte| {
                byte.iter()
                    .rfold(0, |bits, flag| bits << 1 | u8::from(*flag))
            }));
        }
        (Value::Ids(ids), _) => {
            out.put_u16_le(ids.len() as u16);
            out.extend(ids.iter().flat_map(uuid::Uuid::to_bytes_le));
        }
        (Value::Texts(texts), _) => {
            out.put_u16_le(texts.len() as u16);
            for text in texts.iter() {
                out.put_short_bytes(text.as_bytes());
            }
        }
    }
    out
}

fn put_numbers(out: &mut Vec<u8>, numbers: &[f32], wire: Wire) {
    match wire {
        Wire::F32List => out.put_u16_le(numbers.len() as u16),
        Wire::Vec3List => out.put_u16_le((numbers.len() / 3) as u16),
        Wire::QuatList => out.put_u16_le((numbers.len() / 4) as u16),
        _ => {}
    }
    if !matches!(wire, Wire::Quat | Wire::QuatList) {
        return out.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    }
    for rotation in numbers.chunks_exact(4).map(glam::Vec4::from_slice) {
        for component in rotation.normalize_or(glam::Vec4::W).to_array() {
            out.put_u16_le(((component + 1.0) * (65535.0 / 2.0)) as u16);
        }
    }
}
