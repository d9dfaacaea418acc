//! A texture sampler: 28 bytes on the wire, an object in JSON.

use bytes::{Buf, BufMut};
use serde_json::{Value as Json, json};

pub const SIZE: usize = 28;
const BYTE_FIELDS: [&str; 8] = [
    "filter",
    "comparison",
    "wrapU",
    "wrapV",
    "wrapW",
    "mipOffset",
    "minMip",
    "maxMip",
];

pub fn to_json(mut bytes: &[u8]) -> Json {
    if bytes.len() != SIZE {
        return Json::Null;
    }
    let border = [(); 4].map(|()| bytes.get_f32_le());
    let mut sampler = json!({"borderColor": border, "maxAnisotropy": bytes.get_u32_le()});
    for (name, byte) in BYTE_FIELDS.into_iter().zip(bytes) {
        sampler[name] = json!(byte);
    }
    sampler
}

/// Fields that are missing, or are not numbers, keep their value in `default`.
pub fn from_json(sampler: &Json, default: &[u8]) -> Vec<u8> {
    let default = to_json(default);
    let field = |pointer: &str| {
        let number = |json: &Json| json.pointer(pointer).and_then(Json::as_f64);
        number(sampler)
            .or_else(|| number(&default))
            .unwrap_or_default()
    };
    let mut bytes = Vec::with_capacity(SIZE);
    for channel in 0..4 {
        bytes.put_f32_le(field(&format!("/borderColor/{channel}")) as f32);
    }
    bytes.put_u32_le(field("/maxAnisotropy") as u32);
    bytes.extend(BYTE_FIELDS.map(|name| field(&format!("/{name}")) as u8));
    bytes
}
