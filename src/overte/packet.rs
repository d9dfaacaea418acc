//! The typed packet inside a datagram: type, version, and for most types a sender and a hash.

use bytes::{Buf, BufMut};
use hmac::{Hmac, KeyInit, Mac};
use md5::Md5;
use uuid::Uuid;

use super::wire::{Parsed, ReadFields};
use crate::entity::tables::Generation;

pub const HASH_SIZE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PacketType(pub u8);

impl PacketType {
    pub const DOMAIN_LIST: Self = Self(2);
    pub const PING: Self = Self(3);
    pub const PING_REPLY: Self = Self(4);
    pub const KILL_AVATAR: Self = Self(5);
    pub const AVATAR_DATA: Self = Self(6);
    pub const MIXED_AUDIO: Self = Self(8);
    pub const MICROPHONE: Self = Self(9);
    pub const BULK_AVATAR_DATA: Self = Self(11);
    pub const SILENT_AUDIO: Self = Self(12);
    pub const LIST_REQUEST: Self = Self(13);
    pub const DENIED: Self = Self(16);
    pub const PATH_QUERY: Self = Self(19);
    pub const PATH_RESPONSE: Self = Self(20);
    pub const ADDED_NODE: Self = Self(21);
    pub const ICE_PEER: Self = Self(22);
    pub const ICE_QUERY: Self = Self(23);
    pub const OCTREE_STATS: Self = Self(24);
    pub const SET_TRAITS: Self = Self(25);
    pub const NOISY_MUTE: Self = Self(28);
    pub const AVATAR_IDENTITY: Self = Self(29);
    pub const IGNORE: Self = Self(30);
    pub const CONNECT_REQUEST: Self = Self(31);
    pub const OCTREE_NACK: Self = Self(34);
    pub const EDIT_NACK: Self = Self(37);
    pub const ICE_PING: Self = Self(39);
    pub const ICE_PING_REPLY: Self = Self(40);
    pub const ENTITY_DATA: Self = Self(41);
    pub const ENTITY_QUERY: Self = Self(42);
    pub const ENTITY_ADD: Self = Self(43);
    pub const ENTITY_ERASE: Self = Self(44);
    pub const ENTITY_EDIT: Self = Self(45);
    pub const CONNECTION_TOKEN: Self = Self(46);
    pub const SETTINGS_REQUEST: Self = Self(47);
    pub const SETTINGS: Self = Self(48);
    pub const ASSET_GET: Self = Self(49);
    pub const ASSET_GET_REPLY: Self = Self(50);
    pub const ASSET_UPLOAD: Self = Self(51);
    pub const ASSET_UPLOAD_REPLY: Self = Self(52);
    pub const ASSET_INFO: Self = Self(53);
    pub const ASSET_INFO_REPLY: Self = Self(54);
    pub const DISCONNECT: Self = Self(55);
    pub const REMOVED_NODE: Self = Self(56);
    pub const MESSAGE: Self = Self(57);
    pub const SUBSCRIBE: Self = Self(58);
    pub const UNSUBSCRIBE: Self = Self(59);
    pub const ASSET_MAPPING: Self = Self(61);
    pub const ASSET_MAPPING_REPLY: Self = Self(62);
    pub const NEGOTIATE_AUDIO: Self = Self(64);
    pub const SELECTED_AUDIO: Self = Self(65);
    pub const AVATAR_QUERY: Self = Self(72);
    pub const SET_GAIN: Self = Self(74);
    pub const ENTITY_PHYSICS: Self = Self(78);
    pub const CALL_METHOD: Self = Self(92);
    pub const ENTITY_CLONE: Self = Self(98);
    pub const INITIAL_RESULTS_COMPLETE: Self = Self(99);
    pub const BULK_TRAITS: Self = Self(100);
    pub const BULK_TRAITS_ACK: Self = Self(102);

    fn is_sourced(self) -> bool {
        !matches!(
            self.0,
            1 | 2 | 14..=16 | 19..=23 | 27 | 31 | 32 | 35 | 38..=40 | 46..=48 | 56 | 60 | 63 | 71 | 81
                | 83..=90 | 95..=97 | 104 | 105
        )
    }

    fn is_verified(self) -> bool {
        self.is_sourced() && !matches!(self.0, 13 | 33 | 34 | 37 | 42 | 55 | 67 | 68 | 70)
    }

    pub fn version(self, generation: &Generation) -> Option<u8> {
        generation.packet_versions.get(usize::from(self.0)).copied()
    }
}

pub fn is_known_signature(given: &[u8]) -> bool {
    Generation::newest_first().any(|generation| generation.signature() == given)
}

#[derive(Debug, PartialEq)]
pub struct Packet {
    pub kind: PacketType,
    pub source: Option<u16>,
    pub body: Vec<u8>,
}

/// A packet as it arrived, before any check.
pub struct Unchecked<'a> {
    pub kind: PacketType,
    pub version: u8,
    pub source: Option<u16>,
    pub hash: Option<[u8; HASH_SIZE]>,
    pub body: &'a [u8],
}

impl<'a> Unchecked<'a> {
    pub fn parse(mut bytes: &'a [u8]) -> Parsed<Self> {
        let kind = PacketType(bytes.try_get_u8()?);
        Ok(Self {
            kind,
            version: bytes.try_get_u8()?,
            source: kind
                .is_sourced()
                .then(|| bytes.try_get_u16_le())
                .transpose()?,
            hash: kind.is_verified().then(|| bytes.array()).transpose()?,
            body: bytes,
        })
    }

    /// `secret` is `None` on a domain that does not use hashes.
    pub fn check(&self, generation: &Generation, secret: Option<Uuid>) -> Option<Packet> {
        let genuine = match (self.hash, secret) {
            (Some(hash), Some(secret)) => {
                authenticator(secret, self.body).verify_slice(&hash).is_ok()
            }
            _ => true,
        };
        (genuine && self.kind.version(generation) == Some(self.version)).then(|| Packet {
            kind: self.kind,
            source: self.source,
            body: self.body.to_vec(),
        })
    }
}

/// What a sender needs to address one peer.
#[derive(Clone, Copy)]
pub struct Seal {
    pub generation: &'static Generation,
    pub local_id: u16,
    pub secret: Option<Uuid>,
}

impl Seal {
    pub fn wrap(&self, kind: PacketType, body: &[u8]) -> Vec<u8> {
        let mut packet = vec![kind.0, kind.version(self.generation).unwrap_or_default()];
        if kind.is_sourced() {
            packet.put_u16_le(self.local_id);
        }
        if kind.is_verified() {
            let hash = |secret: Uuid| authenticator(secret, body).finalize().into_bytes().into();
            packet.put_slice(&self.secret.map_or([0; HASH_SIZE], hash));
        }
        packet.put_slice(body);
        packet
    }
}

fn authenticator(secret: Uuid, body: &[u8]) -> Hmac<Md5> {
    Hmac::<Md5>::new_from_slice(secret.as_bytes())
        .expect("HMAC takes a key of any length")
        .chain_update(body)
}
