//! The protocol generations, as assets/protocols.json describes them.

use std::{collections::HashMap, sync::LazyLock};

use md5::{Digest, Md5};
use serde::{Deserialize, Deserializer, de::Error};

use super::{Kind, Prop};

#[derive(Deserialize)]
pub struct Tables {
    pub enums: HashMap<String, Vec<String>>,
    /// Oldest first.
    pub generations: Vec<Generation>,
}

#[derive(Debug, Deserialize)]
pub struct Generation {
    pub id: String,
    pub entity_version: u32,
    pub max_udp_payload: usize,
    pub packet_versions: Vec<u8>,
    pub entity_types: Vec<EntityType>,
    base_properties: Vec<WireProperty>,
    type_properties: HashMap<String, Vec<WireProperty>>,
}

#[derive(Debug, Deserialize)]
pub struct EntityType {
    #[serde(rename = "id")]
    pub number: u32,
    #[serde(rename = "name")]
    pub kind: Kind,
    /// Types with one table can turn into each other.
    pub table: String,
}

#[derive(Debug, Deserialize)]
pub struct WireProperty {
    pub flag: u16,
    #[serde(rename = "name", deserialize_with = "prop_by_name")]
    pub prop: Prop,
    #[serde(rename = "type")]
    pub wire: Wire,
    #[serde(rename = "enum")]
    pub enumeration: Option<String>,
    #[serde(default)]
    pub default: serde_json::Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wire {
    Bool,
    U8,
    U16,
    U32,
    U64,
    F32,
    Vec2,
    Vec3,
    Quat,
    Rgb,
    Cube,
    Rect,
    Sampler,
    String,
    Bytes,
    Uuid,
    F32List,
    Vec3List,
    QuatList,
    BoolList,
    UuidList,
    StringList,
}

pub static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../assets/protocols.json"))
        .expect("the embedded tables are valid")
});

fn prop_by_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Prop, D::Error> {
    Prop::named(<&str>::deserialize(deserializer)?)
        .ok_or_else(|| D::Error::custom("unknown property"))
}

impl Generation {
    pub fn newest_first() -> impl Iterator<Item = &'static Self> + Clone {
        TABLES.generations.iter().rev()
    }

    pub fn newest() -> &'static Self {
        TABLES
            .generations
            .last()
            .expect("the tables list a generation")
    }

    pub fn named(id: &str) -> Option<&'static Self> {
        Self::newest_first().find(|generation| generation.id == id)
    }

    /// The known generations, for messages.
    pub fn names() -> String {
        Vec::from_iter(Self::newest_first().map(|generation| generation.id.as_str())).join(", ")
    }

    /// What a domain compares to decide whether a client speaks its protocol.
    pub fn signature(&self) -> [u8; 16] {
        let versions = &self.packet_versions;
        Md5::new()
            .chain_update([versions.len() as u8])
            .chain_update(versions)
            .finalize()
            .into()
    }

    pub fn type_numbered(&self, number: u64) -> Option<&EntityType> {
        self.entity_types
            .iter()
            .find(|known| u64::from(known.number) == number)
    }

    pub fn type_of(&self, kind: Kind) -> Option<&EntityType> {
        self.entity_types.iter().find(|known| known.kind == kind)
    }

    /// A type's properties in wire order, which is not always the order of their flags.
    pub fn properties(
        &self,
        entity_type: &EntityType,
    ) -> impl Iterator<Item = &WireProperty> + use<'_> {
        self.base_properties
            .iter()
            .chain(&self.type_properties[&entity_type.table])
    }
}
