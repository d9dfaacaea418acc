//! Our own adds, edits and erases, on their way to the entity server.

use std::collections::{HashSet, VecDeque};

use bytes::{Buf, BufMut};
use uuid::Uuid;

use super::encode;
use crate::{
    base::clock::Micros,
    entity::{Change, Edit, MOTION, Prop, Value, prop, tables::Generation},
    overte::{nodes::Channel, packet::PacketType, transport::Delivery, wire::WriteFields},
};

/// The server skips it unread.
pub const OCTAL_CODE: [u8; 2] = [1, 0];
/// The transport's, the packet's and the edit's headers, and the largest field of flags.
const OVERHEAD: usize = 128;
const MAX_WAITING: usize = 4096;
const HISTORY: usize = 256;

#[derive(Default)]
pub struct Outgoing {
    waiting: Vec<Change>,
    unsent: VecDeque<(Uuid, PacketType, Vec<u8>)>,
    /// Entities whose adds may still be on their way.
    unconfirmed: HashSet<Uuid>,
    sequence: u16,
    history: VecDeque<(u16, PacketType, Vec<u8>)>,
    asked_again: Vec<u16>,
}

impl Outgoing {
    pub fn push(&mut self, change: Change) {
        if self.waiting.len() + self.unsent.len() < MAX_WAITING {
            self.waiting.push(change);
        } else {
            tracing::info!(
                "a change to {} was not sent: {MAX_WAITING} wait already",
                change.id().braced()
            );
        }
    }

    pub fn handle_nack(&mut self, mut body: &[u8]) {
        self.asked_again = std::iter::from_fn(|| body.try_get_u16_le().ok())
            .take(HISTORY)
            .collect();
    }

    /// Gives the names of the values that are too large for any packet.
    pub fn poll(&mut self, server_time: Micros, server: &mut Channel<'_>) -> Vec<&'static str> {
        for number in self.asked_again.drain(..) {
            let sent = self.history.iter().filter(|sent| sent.0 == number);
            for (_, kind, body) in sent {
                server.send(*kind, body, Delivery::Unreliable);
            }
        }
        let mut too_large = Vec::new();
        for change in std::mem::take(&mut self.waiting) {
            let items = items(&change, server.seal.generation, &mut too_large);
            self.unsent.extend(
                items
                    .into_iter()
                    .map(|(kind, item)| (change.id(), kind, item)),
            );
        }
        if server.transport.is_idle(server.to) {
            self.unconfirmed.clear();
        }
        // A server drops for good an edit or an erase that overtakes its add.
        while let Some((id, kind, item)) = self.unsent.pop_front() {
            if self.unconfirmed.contains(&id) {
                self.unsent.push_front((id, kind, item));
                break;
            }
            let mut body = Vec::from(self.sequence.to_le_bytes());
            body.put_u64_le(server_time);
            body.extend(item);
            if kind == PacketType::ENTITY_ADD {
                server.send(kind, &body, Delivery::Message);
                self.unconfirmed.insert(id);
            } else {
                server.send(kind, &body, Delivery::Unreliable);
                self.history.push_front((self.sequence, kind, body));
                self.history.truncate(HISTORY);
            }
            self.sequence = self.sequence.wrapping_add(1);
        }
        too_large
    }
}

fn items(
    change: &Change,
    generation: &Generation,
    too_large: &mut Vec<&'static str>,
) -> Vec<(PacketType, Vec<u8>)> {
    let is_physics = |(prop, _): &(Prop, Value)| {
        MOTION.contains(prop) || [prop::SIMULATION_OWNER, prop::QUERY_AACUBE].contains(prop)
    };
    let (kind, edit) = match change {
        Change::Erase(id) => {
            return vec![(
                PacketType::ENTITY_ERASE,
                [&[1, 0], &id.as_bytes()[..]].concat(),
            )];
        }
        Change::Add(entity) => (
            PacketType::ENTITY_ADD,
            &entity.edit(entity.values().to_vec(), 0),
        ),
        Change::Edit(edit)
            if edit.sets_any(&[prop::SIMULATION_OWNER]) && edit.values.iter().all(is_physics) =>
        {
            (PacketType::ENTITY_PHYSICS, edit)
        }
        Change::Edit(edit) => (PacketType::ENTITY_EDIT, edit),
    };
    let Some(entity_type) = generation.type_of(edit.kind) else {
        return Vec::new();
    };
    let room = generation.max_udp_payload - OVERHEAD;
    // An add is a message, which may span packets.
    let room_in_first = if kind == PacketType::ENTITY_ADD {
        10 * room
    } else {
        room
    };
    let mut parts = vec![(Vec::new(), Vec::new())];
    for property in generation.properties(entity_type) {
        let Some((_, value)) = edit.values.iter().rfind(|(prop, _)| *prop == property.prop) else {
            continue;
        };
        let bytes = encode::value(edit.kind, property, value);
        if bytes.len() > room {
            too_large.push(property.prop.name());
            continue;
        }
        let limit = if parts.len() == 1 {
            room_in_first
        } else {
            room
        };
        let (mut flags, mut values) = parts
            .pop_if(|(_, values): &mut (Vec<u16>, Vec<u8>)| values.len() + bytes.len() <= limit)
            .unwrap_or_default();
        flags.push(property.flag);
        values.extend(bytes);
        parts.push((flags, values));
    }
    let item = |(index, (flags, values)): (usize, (Vec<u16>, Vec<u8>))| {
        let head = head(edit, index, entity_type.number);
        (
            if index == 0 {
                kind
            } else {
                PacketType::ENTITY_EDIT
            },
            [head, encode::flags(flags.into_iter()), values].concat(),
        )
    };
    parts.into_iter().enumerate().map(item).collect()
}

fn head(edit: &Edit, part: usize, type_number: u32) -> Vec<u8> {
    let mut head = Vec::from(OCTAL_CODE);
    head.put_u64_le(edit.last_edited.saturating_add(part as u64));
    head.put_uuid(edit.id);
    [head, encode::count(type_number.into()), encode::count(0)].concat()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{entity, id};

    #[test]
    fn an_edit_has_the_layout_that_overte_reads() {
        let hidden =
            entity(7, json!({"type": "Box"})).edit([(prop::VISIBLE, Value::Bool(false))], 0x0102);
        let generation = Generation::newest();
        let [(kind, item)] = &items(&Change::Edit(hidden), generation, &mut Vec::new())[..] else {
            panic!()
        };
        let box_type = generation.type_of(crate::entity::Kind::Box).unwrap();
        let flag = generation
            .properties(box_type)
            .find(|known| known.prop == prop::VISIBLE)
            .unwrap()
            .flag;
        let expected = [
            &[1, 0, 2, 1, 0, 0, 0, 0, 0, 0][..],
            id(7).as_bytes(),
            &[0x40, 0, 0x40 >> flag, 0],
        ]
        .concat();
        assert_eq!((kind.0, item), (45, &expected));
    }

    #[test]
    fn a_large_edit_is_split_and_a_value_that_fits_no_packet_is_named() {
        let text = |size| Value::Text("x".repeat(size).into());
        let values = [
            (prop::NAME, text(1000)),
            (prop::USER_DATA, text(5000)),
            (prop::DESCRIPTION, text(1000)),
        ];
        let edit = entity(7, json!({"type": "Box"})).edit(values, 1);
        let mut too_large = Vec::new();
        let items = items(&Change::Edit(edit), Generation::newest(), &mut too_large);
        assert_eq!((items.len(), too_large), (2, vec!["userData"]));
    }
}
