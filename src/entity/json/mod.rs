//! Entities as Overte's world files and scripts spell them.

pub(super) mod read;
pub(super) mod sampler;
mod write;

pub use self::{
    read::{entity as entity_from_json, value as value_from_json, values as values_from_json},
    write::{
        braced, entity as entity_to_json, listed_properties as listed_properties_to_json,
        value as value_to_json,
    },
};

const AXES: [&str; 4] = ["x", "y", "z", "w"];
const CHANNELS: [&str; 3] = ["red", "green", "blue"];
const CUBE: [&str; 4] = ["x", "y", "z", "scale"];
const RECT: [&str; 4] = ["x", "y", "width", "height"];
