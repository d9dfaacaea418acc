//! One connection to an avatar mixer: seeing the others, and being seen.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::{
    Own,
    avatar_data::AvatarData,
    packets::AvatarIdentity,
    traits::{self, BulkTraits, Trait},
};
use crate::{
    base::clock::{Micros, SECOND},
    entity::{Change, people::AvatarUpdate, tables::Generation},
    overte::{
        entities::{query::Cone, sync::SceneSync},
        nodes::Channel,
        packet::PacketType,
        transport::Delivery,
        wire::{Parsed, ReadFields},
    },
};

const SEND_INTERVAL: Micros = SECOND / 45;
const QUERY_INTERVAL: Micros = SECOND / 2;
/// Within this many metres the mixer sends names and joints.
const VIEW_RADIUS: f32 = 100.0;
const MAX_PEOPLE: usize = 256;
const MAX_TRAITS: usize = 256;
/// Past this, samples of motion are dropped until the rest have been taken.
const MAX_WAITING_UPDATES: usize = 8192;
const ROOM_FOR_JOINTS: usize = 970;
/// Data can overtake the notice that its avatar has left.
const MOURNING: Micros = SECOND;

#[derive(Default)]
pub struct Crowd {
    others: BTreeMap<Uuid, Other>,
    departed: BTreeMap<Uuid, Micros>,
    pub updates: Vec<(Uuid, AvatarUpdate)>,
    /// What the mixer calls us, until it is taken.
    pub given_name: Option<String>,
    unacknowledged: Vec<i64>,
    sequence: u16,
    next_send: Micros,
    next_query: Micros,
    /// The version of our own name that the mixer has.
    announced: i32,
}

#[derive(Default)]
struct Other {
    data: AvatarData,
    identity_sequence: Option<i32>,
    versions: BTreeMap<(u8, Uuid), i32>,
}

impl Crowd {
    /// Everyone leaves, and a mixer will be told everything afresh.
    pub fn reset(&mut self) {
        let mut updates = std::mem::take(&mut self.updates);
        updates.extend(self.others.keys().map(|id| (*id, AvatarUpdate::Left)));
        *self = Self {
            updates,
            ..Self::default()
        };
    }

    pub fn holds(&self, id: Uuid) -> bool {
        self.others.contains_key(&id)
    }

    pub fn dismiss(&mut self, id: Uuid, now: Micros) {
        if self.others.remove(&id).is_some() {
            self.departed.insert(id, now);
            self.updates.push((id, AvatarUpdate::Left));
        }
    }

    fn other(&mut self, id: Uuid, own: &Own) -> Option<&mut Other> {
        let has_room = self.others.len() < MAX_PEOPLE || self.others.contains_key(&id);
        let is_wanted = id != own.id && !id.is_nil() && !own.ignored.contains(&id);
        (has_room && is_wanted).then(|| self.others.entry(id).or_default())
    }

    pub fn handle(
        &mut self,
        kind: PacketType,
        mut body: &[u8],
        own: &Own,
        generation: &'static Generation,
        now: Micros,
    ) -> Parsed<()> {
        match kind {
            PacketType::BULK_AVATAR_DATA => {
                while !body.is_empty() {
                    let id = body.uuid()?;
                    let data = AvatarData::parse(&mut body)?;
                    let has_room = self.updates.len() < MAX_WAITING_UPDATES;
                    if !self.departed.contains_key(&id)
                        && let Some(other) = self.other(id, own)
                    {
                        other.data.merge(data);
                        let avatar_pose = if has_room { other.data.pose() } else { None };
                        self.updates.extend(
                            avatar_pose.map(|avatar_pose| (id, AvatarUpdate::Moved(avatar_pose))),
                        );
                    }
                }
            }
            PacketType::AVATAR_IDENTITY => {
                while !body.is_empty() {
                    let identity = AvatarIdentity::parse(&mut body, generation)?;
                    let is_newer =
                        |other: &&mut Other| other.identity_sequence < Some(identity.sequence);
                    if identity.id == own.id {
                        self.given_name = identity.assigned_name;
                    } else if let Some(other) = self.other(identity.id, own).filter(is_newer) {
                        other.identity_sequence = Some(identity.sequence);
                        self.updates.push((
                            identity.id,
                            AvatarUpdate::Named(identity.assigned_name.unwrap_or(identity.name)),
                        ));
                    }
                }
            }
            PacketType::BULK_TRAITS => {
                // Even if the rest cannot be read, or the mixer would hold back all later ones.
                self.unacknowledged
                    .push(i64::from_le_bytes({ body }.array()?));
                for (id, traits) in BulkTraits::parse(body)?.avatars {
                    for each in traits {
                        self.learn(id, each, own, generation);
                    }
                }
            }
            PacketType::KILL_AVATAR => self.dismiss(body.uuid()?, now),
            _ => {}
        }
        Ok(())
    }

    fn learn(
        &mut self,
        id: Uuid,
        new: Trait,
        own: &Own,
        generation: &'static Generation,
    ) -> Option<()> {
        let versions = &mut self.other(id, own)?.versions;
        let key = (new.kind, new.instance);
        versions
            .get(&key)
            .map_or(versions.len() < MAX_TRAITS, |known| *known < new.version)
            .then_some(())?;
        versions.insert(key, new.version);
        // Traits come in order, so what was taken off needs no record.
        versions.retain(|known, _| *known != key || new.bytes.is_some());
        let update = match (new.kind, new.bytes) {
            (Trait::URL, url) => {
                AvatarUpdate::Dressed(String::from_utf8_lossy(&url.unwrap_or_default()).into())
            }
            (Trait::SKELETON, bytes) => {
                AvatarUpdate::Skeleton(traits::parse_skeleton(&bytes?).ok()?.into())
            }
            (Trait::GRAB, bytes) => AvatarUpdate::Grabbed(
                new.instance,
                bytes.and_then(|bytes| traits::parse_grab(&bytes).ok()),
            ),
            (_, None) => AvatarUpdate::TookOff(new.instance),
            (_, Some(record)) => match SceneSync::new(generation).read_record(&record)? {
                Change::Add(entity) if entity.id == new.instance => AvatarUpdate::PutOn(entity),
                _ => return None,
            },
        };
        self.updates.push((id, update));
        Some(())
    }

    pub fn poll(&mut self, now: Micros, own: &mut Own, loudness: f32, mixer: &mut Channel<'_>) {
        for sequence in self.unacknowledged.drain(..) {
            mixer.send(
                PacketType::BULK_TRAITS_ACK,
                &sequence.to_le_bytes(),
                Delivery::Reliable,
            );
        }
        self.departed.retain(|_, left_at| now < *left_at + MOURNING);
        let Some((avatar_pose, head)) = &own.avatar_pose else {
            return;
        };
        if now >= self.next_query {
            self.next_query = now + QUERY_INTERVAL;
            let view = Cone::all_round(head.position.as_vec3(), VIEW_RADIUS);
            mixer.send(
                PacketType::AVATAR_QUERY,
                &Cone::encode_all(&[view]),
                Delivery::Unreliable,
            );
        }
        let Some((version, name)) = &own.name else {
            return;
        };
        if std::mem::replace(&mut self.announced, *version) != *version {
            let identity = AvatarIdentity {
                id: own.id,
                sequence: *version,
                name: name.clone(),
                assigned_name: None,
                flags: AvatarIdentity::LOOKS_AT_OTHERS,
            };
            mixer.send(
                PacketType::AVATAR_IDENTITY,
                &identity.encode(mixer.seal.generation),
                Delivery::Message,
            );
        }
        if now >= self.next_send {
            self.next_send =
                self.next_send.max(now.saturating_sub(SEND_INTERVAL / 2)) + SEND_INTERVAL;
            if let Some(traits) = own.traits.take_unsent(own.id, mixer.seal.generation) {
                mixer.send(PacketType::SET_TRAITS, &traits, Delivery::Message);
            }
            // The mixer passes on nothing that is numbered 0.
            self.sequence = self.sequence.checked_add(1).unwrap_or(1);
            let data = AvatarData::of(
                avatar_pose,
                loudness,
                usize::from(self.sequence) * 97,
                ROOM_FOR_JOINTS,
            );
            mixer.send(
                PacketType::AVATAR_DATA,
                &[&self.sequence.to_le_bytes()[..], &data.encode()].concat(),
                Delivery::Unreliable,
            );
        }
    }

    pub fn deadline(&self, now: Micros) -> Option<Micros> {
        Some(self.next_send).filter(|due| *due > now)
    }
}
