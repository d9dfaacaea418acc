//! Visitors' adds, edits and erases, judged by the rules of Overte's entity server.

use bytes::Buf;
use glam::Vec3;
use uuid::Uuid;

use super::{WRITABLE, sections::Record, tree::Tree};
use crate::{
    base::clock::Micros,
    entity::{Change, Edit, Entity, MAX_ENTITIES, MOTION, Value, feed::Admission, prop},
    overte::{
        entities::{encode, outgoing::OCTAL_CODE, sync::SceneSync},
        packet::{Packet, PacketType},
        wire::{Malformed, Parsed, ReadFields},
    },
};

pub const KINDS: [PacketType; 5] = [
    PacketType::ENTITY_CLONE,
    PacketType::ENTITY_ADD,
    PacketType::ENTITY_EDIT,
    PacketType::ENTITY_PHYSICS,
    PacketType::ENTITY_ERASE,
];

/// Reads a packet's first item. Gives the IDs of the entities that are to be sent again.
pub fn apply(
    tree: &mut Tree,
    sender: Uuid,
    packet: &Packet,
    permissions: u32,
    now: Micros,
) -> Parsed<Vec<Uuid>> {
    let is_writable = permissions & WRITABLE != 0;
    let may_lock = permissions & Admission::ADJUST_LOCKS != 0;
    let mut body = &packet.body[..];
    let _sequence = body.try_get_u16_le()?;
    let _sent = body.try_get_u64_le()?;
    if body.is_empty() {
        return Ok(Vec::new());
    }
    if packet.kind == PacketType::ENTITY_ERASE {
        let _count = body.try_get_u16_le()?;
        let id = body.uuid()?;
        let may_erase = is_writable
            && tree
                .entities
                .get(&id)
                .is_some_and(|entity| !entity.flag(prop::LOCKED));
        return Ok(tree.erase(may_erase.then_some(id).into_iter().collect()));
    }
    if packet.kind == PacketType::ENTITY_CLONE {
        let [original, id] = [body.uuid()?, body.uuid()?];
        let has_room = tree.entities.len() < MAX_ENTITIES && !tree.entities.contains_key(&id);
        let original = tree.entities.get(&original).filter(|original| {
            is_writable && has_room && original.has_clones_left(tree.entities.values())
        });
        if let Some(original) = original {
            tree.put(original.make_clone(id, now));
        }
        return Ok(vec![id]);
    }
    body.slice(OCTAL_CODE.len())?;
    let edited = body.try_get_u64_le()?;
    let id = body.uuid()?;
    // Every type's number takes one byte, as does the zero after it.
    let [type_code, _] = body.array()?;
    let entity_type = tree
        .generation
        .entity_types
        .iter()
        .find(|known| encode::count(known.number.into()) == [type_code]);
    let kind = entity_type
        .ok_or(Malformed("an edit names an unknown type"))?
        .kind;
    let may_add = packet.kind == PacketType::ENTITY_ADD && tree.entities.len() < MAX_ENTITIES;
    let mut entity = match tree.entities.get(&id) {
        Some(held) if is_writable && (may_lock || !held.flag(prop::LOCKED)) => held.clone(),
        None if is_writable && may_add => {
            Entity::new(id, kind).with([(prop::CREATED, Value::Integer(now))])
        }
        // This domain simulates no motion, so sending a moving entity again would put it back at its start.
        Some(held) if is_moving(held) => return Ok(Vec::new()),
        // Overte refuses an edit by sending the entity again as it was, with a later time.
        Some(held) => {
            let mut unchanged = held.clone();
            unchanged.last_edited = edited.saturating_add(1);
            tree.put(unchanged);
            return Ok(vec![id]);
        }
        // It refuses an add by erasing the entity that it never had.
        None if packet.kind == PacketType::ENTITY_ADD => return Ok(vec![id]),
        None => return Ok(Vec::new()),
    };

    // An edit is a record with another head, so SceneSync can say what it changes.
    // As in Overte, it counts and keeps its time, however old or new that is.
    entity.last_edited = 0;
    let mut sync = SceneSync::new(tree.generation);
    sync.read_record(
        &Record::of(&entity, tree.generation)
            .map(Record::into_bytes)
            .unwrap_or_default(),
    );
    let times = [entity.integer(prop::CREATED), edited].map(u64::to_le_bytes);
    let record = [
        &id.as_bytes()[..],
        &[type_code],
        &times.concat(),
        &[0, 0],
        body,
    ]
    .concat();
    if let Some(Change::Edit(mut edit)) = sync.read_record(&record) {
        guard_ownership(&entity, &mut edit, sender);
        // Of a locked entity, only the lock can be changed.
        if entity.flag(prop::LOCKED) {
            edit.values.retain(|(prop, _)| *prop == prop::LOCKED);
        }
        entity.apply(edit);
    }
    tree.put(entity);
    Ok(vec![id])
}

fn is_moving(entity: &Entity) -> bool {
    [prop::VELOCITY, prop::ANGULAR_VELOCITY]
        .into_iter()
        .any(|rate| entity.vec3(rate) != Vec3::ZERO)
}

/// Only the owner may move an entity, and only a claim that is as strong takes it from them.
fn guard_ownership(entity: &Entity, edit: &mut Edit, sender: Uuid) {
    let claim = entity.clone().with(edit.values.clone()).simulation_owner();
    let is_allowed = match (entity.simulation_owner(), claim) {
        (_, Some((claimant, _))) if claimant != sender => false,
        (Some((owner, held)), _) if owner != sender => claim.is_some_and(|(_, bid)| bid >= held),
        _ => true,
    };
    edit.values.retain(|(prop, _)| {
        is_allowed || !MOTION.contains(prop) && *prop != prop::SIMULATION_OWNER
    });
}
