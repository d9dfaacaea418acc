//! The built-in domain's avatar mixer. Everyone counts as in view.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Buf;
use uuid::Uuid;

use super::Letter;
use crate::{
    base::clock::{Micros, SECOND},
    entity::{
        people::{MAX_GRABS, MAX_WORN},
        tables::Generation,
    },
    overte::{
        packet::{Packet, PacketType},
        people::{
            packets::AvatarIdentity,
            traits::{BulkTraits, Trait},
        },
        transport::Delivery,
        wire::{Parsed, ReadFields},
    },
};

const TICK: Micros = SECOND / 45;
const DISCONNECTED: u8 = 1;

#[derive(Default)]
pub struct AvatarMixer {
    guests: BTreeMap<Uuid, Guest>,
    /// (viewer, person)
    told: BTreeMap<(Uuid, Uuid), Told>,
    ignores: BTreeSet<(Uuid, Uuid)>,
    letters: Vec<Letter>,
    next_tick: Micros,
    traits_sequence: i64,
}

#[derive(Default)]
struct Guest {
    sequence: u16,
    data: Vec<u8>,
    identity: Option<AvatarIdentity>,
    traits: BTreeMap<(u8, Uuid), Trait>,
    /// Later traits wait until the viewer has acknowledged these.
    awaited: Option<i64>,
}

impl Guest {
    /// As Overte does, drops a trait whose version has not risen, and one too many of its kind.
    fn take(&mut self, new: Trait) {
        let most = if new.kind == Trait::GRAB {
            MAX_GRABS
        } else {
            MAX_WORN
        };
        let key = (new.kind, new.instance);
        let others = self.traits.values().filter(|held| {
            held.kind == new.kind && held.instance != new.instance && held.bytes.is_some()
        });
        if others.count() < most
            && new.version > self.traits.get(&key).map_or(0, |held| held.version)
        {
            self.traits.insert(key, new);
        }
    }
}

/// What a viewer has been sent of a person.
#[derive(Default)]
struct Told {
    sequence: u16,
    identity: Option<i32>,
    traits: i32,
}

impl AvatarMixer {
    pub fn handle(&mut self, sender: Uuid, packet: &Packet, generation: &Generation) -> Parsed<()> {
        let mut body = &packet.body[..];
        let guest = self.guests.entry(sender).or_default();
        match packet.kind {
            PacketType::AVATAR_DATA => {
                guest.sequence = body.try_get_u16_le()?;
                guest.data = body.into();
            }
            PacketType::AVATAR_IDENTITY => {
                let identity = AvatarIdentity::parse(&mut body, generation)?;
                if guest
                    .identity
                    .as_ref()
                    .is_some_and(|held| held.sequence >= identity.sequence)
                {
                    return Ok(());
                }
                let assigned_name = Some(self.unique_name(sender, &identity.name));
                let identity = AvatarIdentity {
                    id: sender,
                    assigned_name,
                    ..identity
                };
                self.letters.push((
                    sender,
                    PacketType::AVATAR_IDENTITY,
                    identity.encode(generation),
                    Delivery::Message,
                ));
                self.guests.entry(sender).or_default().identity = Some(identity);
            }
            PacketType::SET_TRAITS => {
                for each in Trait::parse_own(body)? {
                    guest.take(each);
                }
            }
            PacketType::BULK_TRAITS_ACK => {
                let acknowledged = body.try_get_i64_le()?;
                guest.awaited.take_if(|awaited| *awaited == acknowledged);
            }
            PacketType::IGNORE => {
                let is_ignored = body.flag()?;
                let person = body.uuid()?;
                self.ignores.remove(&(sender, person));
                if is_ignored {
                    self.ignores.insert((sender, person));
                }
                self.part(|pair| pair == (sender, person) || pair == (person, sender));
            }
            _ => {}
        }
        Ok(())
    }

    fn unique_name(&self, id: Uuid, wanted: &str) -> String {
        let wanted = Some(wanted.trim())
            .filter(|name| !name.is_empty())
            .unwrap_or("anonymous");
        let others = self.guests.iter().filter(|(other, _)| **other != id);
        let taken = Vec::from_iter(
            others.filter_map(|(_, guest)| guest.identity.as_ref()?.assigned_name.as_ref()),
        );
        let mut names = [wanted.to_owned()]
            .into_iter()
            .chain((1..).map(|number| format!("{wanted}_{number}")));
        names
            .find(|name| !taken.contains(&name))
            .unwrap_or_default()
    }

    /// Tells viewers that people are gone.
    fn part(&mut self, is_parted: impl Fn((Uuid, Uuid)) -> bool) {
        for ((viewer, person), _) in self.told.extract_if(.., |pair, _| is_parted(*pair)) {
            let body = [&person.as_bytes()[..], &[DISCONNECTED]].concat();
            self.letters
                .push((viewer, PacketType::KILL_AVATAR, body, Delivery::Reliable));
        }
    }

    pub fn forget(&mut self, visitor: Uuid) {
        self.guests.remove(&visitor);
        self.told.retain(|(viewer, _), _| *viewer != visitor);
        self.ignores.retain(|(viewer, _)| *viewer != visitor);
        self.part(|(_, person)| person == visitor);
    }

    pub fn poll(&mut self, now: Micros, generation: &Generation) -> Vec<Letter> {
        if now >= self.next_tick {
            self.next_tick = self.next_tick.max(now - TICK) + TICK;
            for viewer in Vec::from_iter(self.guests.keys().copied()) {
                self.inform(viewer, generation);
            }
        }
        std::mem::take(&mut self.letters)
    }

    fn inform(&mut self, viewer: Uuid, generation: &Generation) {
        let is_shown = |id: Uuid| {
            id != viewer
                && !self.ignores.contains(&(viewer, id))
                && !self.ignores.contains(&(id, viewer))
        };
        let mut avatars = Vec::new();
        let takes_traits = self.guests[&viewer].awaited.is_none();
        for (id, person) in self
            .guests
            .iter()
            .filter(|(id, person)| person.sequence != 0 && is_shown(**id))
        {
            let told = self.told.entry((viewer, *id)).or_default();
            if let Some(identity) = person
                .identity
                .as_ref()
                .filter(|identity| told.identity != Some(identity.sequence))
            {
                told.identity = Some(identity.sequence);
                self.letters.push((
                    viewer,
                    PacketType::AVATAR_IDENTITY,
                    identity.encode(generation),
                    Delivery::Message,
                ));
            }
            let traits = Vec::from_iter(
                person
                    .traits
                    .values()
                    .filter(|each| takes_traits && each.version > told.traits)
                    .cloned(),
            );
            if let Some(newest) = traits.iter().map(|each| each.version).max() {
                told.traits = newest;
                avatars.push((*id, traits));
            }
            if std::mem::replace(&mut told.sequence, person.sequence) != person.sequence {
                let body = [&id.as_bytes()[..], &person.data].concat();
                self.letters.push((
                    viewer,
                    PacketType::BULK_AVATAR_DATA,
                    body,
                    Delivery::Unreliable,
                ));
            }
        }
        if !avatars.is_empty() {
            self.traits_sequence += 1;
            self.guests.entry(viewer).or_default().awaited = Some(self.traits_sequence);
            let body = BulkTraits {
                sequence: self.traits_sequence,
                avatars,
            }
            .encode();
            self.letters
                .push((viewer, PacketType::BULK_TRAITS, body, Delivery::Message));
        }
    }
}
