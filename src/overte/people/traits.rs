//! The lasting traits of an avatar: its model, its skeleton, and what it wears and holds.

use bytes::{Buf, BufMut};
use glam::DVec3;
use uuid::Uuid;

use super::compact;
use crate::{
    base::pose::{Pose, unit_rotation},
    entity::{
        Entity, SELF_ID, Value,
        people::{Grab, NamedJoint, PseudoJoint},
        prop,
        tables::Generation,
    },
    overte::{
        entities::encode,
        wire::{Malformed, Parsed, ReadFields, WriteFields, to_the_end},
    },
};

const END: u8 = 0xff;
const JOINT_SIZE: usize = 22;
const CHILD: u8 = 1;
const NOT_A_BONE: u8 = 2;
const GRAB_ENCODING: i32 = 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Trait {
    pub kind: u8,
    pub version: i32,
    /// Nil for the kinds that an avatar has one of.
    pub instance: Uuid,
    /// `None` once the trait has been deleted.
    pub bytes: Option<Vec<u8>>,
}

pub struct BulkTraits {
    pub sequence: i64,
    pub avatars: Vec<(Uuid, Vec<Trait>)>,
}

impl Trait {
    pub const URL: u8 = 0;
    pub const SKELETON: u8 = 1;
    pub const ENTITY: u8 = 2;
    pub const GRAB: u8 = 3;

    fn parse_value(kind: u8, version: i32, body: &mut &[u8]) -> Parsed<Self> {
        let instance = match kind {
            Self::URL | Self::SKELETON => Uuid::nil(),
            Self::ENTITY | Self::GRAB => body.uuid()?,
            _ => return Err(Malformed("an avatar has a trait of an unknown kind")),
        };
        let size = usize::try_from(body.try_get_i16_le()?).ok();
        let bytes = size
            .map(|size| body.slice(size))
            .transpose()?
            .map(Vec::from);
        Ok(Self {
            kind,
            version,
            instance,
            bytes,
        })
    }

    fn put_value(&self, out: &mut Vec<u8>) {
        if self.kind >= Self::ENTITY {
            out.put_uuid(self.instance);
        }
        match self
            .bytes
            .as_ref()
            .filter(|bytes| bytes.len() <= i16::MAX as usize)
        {
            Some(bytes) => out.put_short_bytes(bytes),
            None => out.put_i16_le(-1),
        }
    }

    /// As a client sends them: all under the first one's version.
    pub fn encode_own(traits: &[Self]) -> Vec<u8> {
        let mut out = Vec::from(
            traits
                .first()
                .map_or(0, |first| first.version)
                .to_le_bytes(),
        );
        for each in traits {
            out.put_u8(each.kind);
            each.put_value(&mut out);
        }
        out
    }

    pub fn parse_own(mut body: &[u8]) -> Parsed<Vec<Self>> {
        let version = body.try_get_i32_le()?;
        to_the_end(body, |body| {
            Self::parse_value(body.try_get_u8()?, version, body)
        })
    }
}

impl BulkTraits {
    pub fn parse(mut body: &[u8]) -> Parsed<Self> {
        let sequence = body.try_get_i64_le()?;
        let avatars = to_the_end(body, |body| {
            let id = body.uuid()?;
            let mut traits = Vec::new();
            loop {
                match body.try_get_u8()? {
                    END => return Ok((id, traits)),
                    kind => traits.push(Trait::parse_value(kind, body.try_get_i32_le()?, body)?),
                }
            }
        })?;
        Ok(Self { sequence, avatars })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::from(self.sequence.to_le_bytes());
        for (id, traits) in &self.avatars {
            out.put_uuid(*id);
            for each in traits {
                out.put_u8(each.kind);
                out.put_i32_le(each.version);
                each.put_value(&mut out);
            }
            out.put_u8(END);
        }
        out
    }
}

pub fn parse_skeleton(mut body: &[u8]) -> Parsed<Vec<NamedJoint>> {
    let [largest_translation, largest_scale] = body.floats()?;
    let count = body.try_get_u8()?;
    let names_size = body.try_get_u16_le()?;
    let records = body.slice(JOINT_SIZE * usize::from(count))?;
    let names =
        Vec::from_iter(String::from_utf8_lossy(body.slice(names_size.into())?).encode_utf16());
    to_the_end(records, |record| {
        let start = usize::from(record.try_get_u16_le()?);
        let length = usize::from(record.try_get_u8()?);
        let kind = record.try_get_u8()?;
        let translation = compact::fixed(record, largest_translation)?;
        let rotation = compact::quat(record)?;
        let scale = compact::ratio(record)? * largest_scale;
        let _index = record.try_get_u16_le()?;
        let parent = record.try_get_u16_le()?;
        Ok(NamedJoint {
            name: String::from_utf16_lossy(names.get(start..start + length).unwrap_or_default()),
            parent: (kind & CHILD != 0).then_some(parent.into()),
            is_bone: kind & NOT_A_BONE == 0,
            rotation,
            translation,
            scale,
        })
    })
}

/// Keeps as many joints as the count's one byte allows.
pub fn encode_skeleton(joints: &[NamedJoint]) -> Vec<u8> {
    let joints = &joints[..joints.len().min(u8::MAX.into())];
    let largest = |size: fn(&NamedJoint) -> f32| joints.iter().map(size).fold(0.001, f32::max);
    let largest_translation = largest(|joint| joint.translation.abs().max_element());
    let largest_scale = largest(|joint| joint.scale);
    let mut records = Vec::new();
    let mut names = String::new();
    for (index, joint) in joints.iter().enumerate() {
        let name = String::from_iter(joint.name.chars().take(64));
        records.put_u16_le(names.encode_utf16().count() as u16);
        records.put_u8(name.encode_utf16().count() as u8);
        records.put_u8(
            u8::from(joint.parent.is_some()) * CHILD + u8::from(!joint.is_bone) * NOT_A_BONE,
        );
        compact::put_fixed(&mut records, joint.translation, largest_translation);
        compact::put_quat(&mut records, joint.rotation);
        compact::put_ratio(&mut records, joint.scale / largest_scale);
        records.put_u16_le(index as u16);
        records.put_u16_le(joint.parent.map_or(u16::MAX, |parent| parent as u16));
        names += &name;
    }
    let mut out = Vec::new();
    out.put_floats([largest_translation, largest_scale]);
    out.put_u8(joints.len() as u8);
    out.put_u16_le(names.len() as u16);
    [out, records, names.into_bytes()].concat()
}

pub fn parse_grab(mut body: &[u8]) -> Parsed<Grab> {
    if body.try_get_i32()? != GRAB_ENCODING {
        return Err(Malformed("a grab has an unknown encoding"));
    }
    let _owner = body.uuid()?;
    let target = body.uuid()?;
    // Scripts also give the pseudo-joints as negative numbers.
    let joint = usize::from(body.try_get_i32()? as u16);
    let _hand = body.qt_bytes()?;
    let mut numbers = [0.0; 7];
    for number in &mut numbers {
        *number = body.try_get_f64()?;
    }
    let [x, y, z, rotation @ ..] = numbers;
    Ok(Grab {
        target,
        joint,
        offset: Pose {
            position: DVec3::new(x, y, z),
            rotation: unit_rotation(rotation),
        },
    })
}

pub fn encode_grab(owner: Uuid, grab: &Grab) -> Vec<u8> {
    let mut out = Vec::from(GRAB_ENCODING.to_be_bytes());
    out.put_uuid(owner);
    out.put_uuid(grab.target);
    out.put_i32(grab.joint as i32);
    out.put_qt_text(match PseudoJoint::numbered(grab.joint) {
        Some(PseudoJoint::LeftHand | PseudoJoint::LeftFarGrab) => "left",
        Some(PseudoJoint::RightHand | PseudoJoint::RightFarGrab) => "right",
        _ => "none",
    });
    let Pose { position, rotation } = grab.offset;
    for number in position.to_array().into_iter().chain(rotation.to_array()) {
        out.put_f64(number);
    }
    out
}

/// One whole record, as an entity server writes it. Nothing if the generation lacks its type, or it is too large.
pub fn encode_entity(wearer: Uuid, entity: &Entity, generation: &Generation) -> Option<Vec<u8>> {
    let entity_type = generation.type_of(entity.kind)?;
    let mut entity = entity.clone();
    if entity.parent() == Some(SELF_ID) {
        entity.set(prop::PARENT_ID, Value::Id(wearer));
    }
    let values = Vec::from_iter(generation.properties(entity_type).filter_map(|property| {
        let value = encode::value(entity.kind, property, entity.get(property.prop)?);
        Some((property.flag, value))
    }));
    let mut out = Vec::new();
    out.put_uuid(entity.id);
    out.extend(encode::count(entity_type.number.into()));
    out.put_u64_le(entity.integer(prop::CREATED));
    out.put_u64_le(entity.last_edited);
    // It was last updated, and last simulated, when it was edited.
    out.extend([encode::count(0), encode::count(0)].concat());
    out.extend(encode::flags(values.iter().map(|(flag, _)| *flag)));
    out.extend(values.into_iter().flat_map(|(_, value)| value));
    if out.len() > i16::MAX as usize {
        tracing::warn!(
            "others cannot see {}: a worn entity must fit in 32 KB",
            entity.id.braced()
        );
        return None;
    }
    Some(out)
}
