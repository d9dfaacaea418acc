//! Our own adds, edits and erases, on their way to the entity server.

use std::collections::{HashSet, VecDeque};

use bytes::{Buf, BufMut};
use uuid::Uuid;

use super::{
    encode,
    history::{self, EditHistory},
};
use crate::{
    base::clock::Micros,
    entity::{Change, MOTION, Prop, Value, prop, tables::Generation},
    overte::{nodes::Channel, packet::PacketType, transport::Delivery, wire::WriteFields},
};

/// The server skips it unread.
pub const OCTAL_CODE: [u8; 2] = [1, 0];
/// The transport's, the packet's and the edit's headers, and the largest field of flags.
const OVERHEAD: usize = 128;
const MAX_WAITING: usize = 4096;

/// What one packet says of one entity.
#[derive(Clone)]
pub struct EditItem {
    pub kind: PacketType,
    pub id: Uuid,
    /// For a clone.
    original: Uuid,
    type_number: u32,
    pub stamp: Micros,
    /// Each with its flag, in wire order.
    pub values: Vec<(u16, Vec<u8>)>,
}

#[derive(Default)]
pub struct Outgoing {
    waiting: Vec<Change>,
    unsent: VecDeque<EditItem>,
    /// Entities whose adds may still be on their way.
    unconfirmed: HashSet<Uuid>,
    sequence: u16,
    history: EditHistory,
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
            .take(history::LENGTH)
            .collect();
    }

    /// Gives the names of the values that are too large for any packet.
    pub fn poll(&mut self, server_time: Micros, server: &mut Channel<'_>) -> Vec<&'static str> {
        for number in self.asked_again.drain(..) {
            // A packet with no item makes the server stop asking.
            let item = self.history.remainder(number);
            let kind = item
                .as_ref()
                .map_or(PacketType::ENTITY_EDIT, |item| item.kind);
            server.send(
                kind,
                &body(number, server_time, item.as_ref()),
                Delivery::Unreliable,
            );
        }
        let mut too_large = Vec::new();
        for change in std::mem::take(&mut self.waiting) {
            self.unsent
                .extend(items(&change, server.seal.generation, &mut too_large));
        }
        if server.transport.is_idle(server.to) {
            self.unconfirmed.clear();
        }
        // A server drops for good an edit or an erase that overtakes its add.
        while let Some(item) = self.unsent.pop_front() {
            if self.unconfirmed.contains(&item.id) {
                self.unsent.push_front(item);
                break;
            }
            let body = body(self.sequence, server_time, Some(&item));
            let delivery = match item.kind {
                PacketType::ENTITY_ADD => Delivery::Message,
                PacketType::ENTITY_CLONE => Delivery::Reliable,
                _ => Delivery::Unreliable,
            };
            server.send(item.kind, &body, delivery);
            if !matches!(delivery, Delivery::Unreliable) {
                self.unconfirmed.insert(item.id);
            }
            self.history.push(self.sequence, item);
            self.sequence = self.sequence.wrapping_add(1);
        }
        too_large
    }
}

fn body(number: u16, server_time: Micros, item: Option<&EditItem>) -> Vec<u8> {
    [
        &number.to_le_bytes()[..],
        &server_time.to_le_bytes(),
        &item.map(EditItem::encode).unwrap_or_default(),
    ]
    .concat()
}

fn items(
    change: &Change,
    generation: &Generation,
    too_large: &mut Vec<&'static str>,
) -> Vec<EditItem> {
    let is_physics = |(prop, _): &(Prop, Value)| {
        MOTION.contains(prop) || [prop::SIMULATION_OWNER, prop::QUERY_AACUBE].contains(prop)
    };
    let bare = |kind, original: Option<Uuid>| {
        vec![EditItem {
            kind,
            id: change.id(),
            original: original.unwrap_or_default(),
            type_number: 0,
            stamp: 0,
            values: Vec::new(),
        }]
    };
    let (kind, edit) = match change {
        Change::Erase(_) => return bare(PacketType::ENTITY_ERASE, None),
        Change::Add(entity) if entity.clone_origin().is_some() => {
            return bare(PacketType::ENTITY_CLONE, entity.clone_origin());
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
    let mut parts = vec![Vec::<(u16, Vec<u8>)>::new()];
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
        let size =
            |values: &[(u16, Vec<u8>)]| values.iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
        let mut values = parts
            .pop_if(|values| size(values) + bytes.len() <= limit)
            .unwrap_or_default();
        values.push((property.flag, bytes));
        parts.push(values);
    }
    let item = |(index, values): (u64, _)| EditItem {
        kind: if index == 0 {
            kind
        } else {
            PacketType::ENTITY_EDIT
        },
        id: edit.id,
        original: Uuid::nil(),
        type_number: entity_type.number,
        stamp: edit.last_edited.saturating_add(index),
        values,
    };
    (0..).zip(parts).map(item).collect()
}

impl EditItem {
    fn encode(&self) -> Vec<u8> {
        if self.kind == PacketType::ENTITY_ERASE {
            return [&1_u16.to_le_bytes(), &self.id.as_bytes()[..]].concat();
        }
        if self.kind == PacketType::ENTITY_CLONE {
            return [self.original.into_bytes(), self.id.into_bytes()].concat();
        }
        let mut bytes = Vec::from(OCTAL_CODE);
        bytes.put_u64_le(self.stamp);
        bytes.put_uuid(self.id);
        bytes.extend([encode::count(self.type_number.into()), encode::count(0)].concat());
        bytes.extend(encode::flags(self.values.iter().map(|(flag, _)| *flag)));
        bytes.extend(self.values.iter().flat_map(|(_, value)| value));
        bytes
    }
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
        let [item] = &items(&Change::Edit(hidden), generation, &mut Vec::new())[..] else {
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
        assert_eq!((item.kind.0, item.encode()), (45, expected));
    }

    #[test]
    fn a_clone_is_asked_for_by_the_originals_id_and_then_its_own() {
        let clone = entity(7, json!({"type": "Box"})).make_clone(id(8), 1);
        let [item] = &items(&Change::Add(clone), Generation::newest(), &mut Vec::new())[..] else {
            panic!()
        };
        assert_eq!(
            (item.kind.0, item.encode()),
            (98, [id(7).into_bytes(), id(8).into_bytes()].concat())
        );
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
