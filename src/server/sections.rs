//! Entities into compressed sections, split as a real server splits them.

use std::io::Write;

use bytes::BufMut;
use flate2::{Compression, write::ZlibEncoder};

use crate::{
    entity::{Entity, Prop, prop, tables::Generation},
    overte::{entities::encode, wire::WriteFields},
};

/// What a datagram needs besides its section: the transport's and the packet's headers.
const PACKET_OVERHEAD: usize = 37;
/// The third byte stands for the children of the server's root, which vary.
const ROOT: [u8; 4] = [0, 0, 0x33, 0];
const COUNT_SIZE: usize = 2;

/// What is left to send of one entity.
pub struct Record {
    head: Vec<u8>,
    /// Each with its flag, in wire order.
    values: Vec<(u16, Vec<u8>)>,
}

fn section_room(generation: &Generation) -> usize {
    generation.max_udp_payload - PACKET_OVERHEAD - ROOT.len() - COUNT_SIZE
}

impl Record {
    /// Nothing if the generation lacks its type.
    pub fn of(entity: &Entity, generation: &Generation) -> Option<Self> {
        let entity_type = generation.type_of(entity.kind)?;
        let mut head = Vec::new();
        head.put_uuid(entity.id);
        head.extend(encode::count(entity_type.number.into()));
        head.put_u64_le(entity.integer(prop::CREATED));
        head.put_u64_le(entity.last_edited);
        head.extend([encode::count(2), encode::count(11_785)].concat());

        let values = generation.properties(entity_type).filter_map(|property| {
            Some((
                property.flag,
                encode::value(entity.kind, property, entity.get(property.prop)?),
            ))
        });
        Some(Self {
            values: values.collect(),
            head,
        })
    }

    /// Takes out the values that fit no section, and gives their flags.
    pub fn drop_oversized(&mut self, generation: &Generation) -> Vec<u16> {
        let room = section_room(generation) - self.head.len();
        let oversized = self.values.extract_if(.., |(flag, bytes)| {
            flag_field_size(*flag) + bytes.len() > room
        });
        oversized.map(|(flag, _)| flag).collect()
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_part(&mut bytes, usize::MAX);
        bytes
    }

    /// Writes each value that fits, and goes on trying the later ones after one that does not.
    fn write_part(&mut self, out: &mut Vec<u8>, room: usize) -> bool {
        let mut used = out.len() + self.head.len();
        let mut highest_flag = 0;
        let part = Vec::from_iter(self.values.extract_if(.., |(flag, bytes)| {
            let fits = used + bytes.len() + flag_field_size(highest_flag.max(*flag)) <= room;
            if fits {
                used += bytes.len();
                highest_flag = highest_flag.max(*flag);
            }
            fits
        }));
        if !part.is_empty() {
            out.extend(&self.head);
            out.extend(encode::flags(part.iter().map(|(flag, _)| *flag)));
            for (_, bytes) in part.iter() {
                out.extend(bytes);
            }
        }
        !part.is_empty()
    }
}

/// The properties whose values fit no packet. Such a value blocks a real server's queue.
pub fn oversized_properties(entity: &Entity, generation: &Generation) -> Vec<Prop> {
    let Some((mut record, entity_type)) =
        Record::of(entity, generation).zip(generation.type_of(entity.kind))
    else {
        return Vec::new();
    };
    let flags = record.drop_oversized(generation);
    let properties = generation.properties(entity_type);
    properties
        .filter(|property| flags.contains(&property.flag))
        .map(|property| property.prop)
        .collect()
}

fn flag_field_size(highest_flag: u16) -> usize {
    usize::from(highest_flag) / 7 + 1
}

/// Fills one section, starting with `remainder` and leaving there what did not fit.
pub fn next_section(
    generation: &Generation,
    remainder: &mut Option<Record>,
    mut next: impl FnMut() -> Option<Record>,
) -> Option<Vec<u8>> {
    let mut records = Vec::new();
    let mut count = 0_u16;
    while let Some(mut record) = remainder.take().or_else(&mut next) {
        count += u16::from(record.write_part(&mut records, section_room(generation)));
        if !record.values.is_empty() {
            *remainder = Some(record);
            break;
        }
    }
    (count > 0).then(|| compress(&[&ROOT[..], &count.to_le_bytes(), &records].concat()))
}

pub fn empty_section() -> Vec<u8> {
    compress(&[&ROOT[..], &[0; COUNT_SIZE]].concat())
}

fn compress(section: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(
        (section.len() as u32).to_be_bytes().to_vec(),
        Compression::fast(),
    );
    let packed = encoder
        .write_all(section)
        .and_then(|()| encoder.finish())
        .expect("writing to memory cannot fail");
    let mut framed = Vec::new();
    framed.put_short_bytes(&packed);
    framed
}
