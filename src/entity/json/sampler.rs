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

/// Where the filter is among the bytes.
const FILTER: usize = 20;
/// What scripts and world files call Overte's filters, by their numbers: the one for far texels, and for near ones.
const FILTERS: [[&str; 2]; 12] = [
    ["point", "point"],
    ["point", "linear"],
    ["linear", "point"],
    ["linear", "linear"],
    ["mipmapPoint", "point"],
    ["mipmapLinear", "point"],
    ["mipmapPoint", "linear"],
    ["mipmapLinear", "linear"],
    ["linearMipmapPoint", "point"],
    ["linearMipmapLinear", "point"],
    ["linearMipmapPoint", "linear"],
    ["linearMipmapLinear", "linear"],
];
const WRAP_MODES: [&str; 5] = ["repeat", "mirror", "clamp", "border", "mirrorOnce"];

/// Whether near texels show as hard squares.
pub fn is_nearest(bytes: &[u8]) -> bool {
    let filter = bytes
        .get(FILTER)
        .and_then(|filter| FILTERS.get(usize::from(*filter)));
    filter.is_some_and(|[_, near]| *near == "point")
}

/// The number of a field that is given by name.
fn named(sampler: &Json, field: &str) -> Option<usize> {
    let name = |both: &str, own: &str| sampler[both].as_str().or(sampler[own].as_str());
    let wrap_mode = |own| {
        WRAP_MODES
            .iter()
            .position(|mode| Some(*mode) == name("wrap", own))
    };
    match field {
        "filter" => {
            let pair = [name("filter", "minFilter")?, name("filter", "magFilter")?];
            FILTERS.iter().position(|filter| *filter == pair)
        }
        "wrapU" => wrap_mode("wrapS"),
        "wrapV" => wrap_mode("wrapT"),
        _ => None,
    }
}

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

/// Fields that are missing, or are neither numbers nor names, keep their value in `default`.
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
    bytes.extend(BYTE_FIELDS.map(|name| {
        named(sampler, name).map_or(field(&format!("/{name}")) as u8, |number| number as u8)
    }));
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_and_wrap_modes_are_read_by_name_and_by_number() {
        let default = from_json(&json!({"filter": 11}), &[0; SIZE]);
        let read = |sampler| {
            let bytes = from_json(&sampler, &default);
            let json = to_json(&bytes);
            json!([
                json["filter"],
                json["wrapU"],
                json["wrapV"],
                is_nearest(&bytes)
            ])
        };
        assert_eq!(
            read(json!({"filter": "point", "wrap": "clamp"})),
            json!([0, 2, 2, true])
        );
        assert_eq!(
            read(
                json!({"minFilter": "linearMipmapLinear", "magFilter": "point", "wrapT": "mirror"})
            ),
            json!([9, 0, 1, true])
        );
        assert_eq!(
            read(json!({"filter": 1, "wrapU": 3})),
            json!([1, 3, 0, false])
        );
        assert_eq!(read(json!({"filter": 256})), json!([255, 0, 0, false]));
        assert_eq!(read(json!({"filter": "blurry"})), json!([11, 0, 0, false]));
    }
}
