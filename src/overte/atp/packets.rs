//! The bodies of the asset server's packets. Integers are little-endian.

use std::sync::Arc;

use bytes::{Buf, BufMut};

use crate::overte::{
    packet::PacketType,
    transport::Delivery,
    wire::{Malformed, Parsed, ReadFields, WriteFields},
};

/// The SHA-256 of a file's content.
pub type AssetHash = [u8; 32];

/// Our own limit, for what we send and what we take.
pub const MAX_UPLOAD_BYTES: usize = 50_000_000;

pub const NOT_FOUND: u8 = 1;
pub const INVALID_RANGE: u8 = 2;
pub const TOO_LARGE: u8 = 3;
pub const NOT_ALLOWED: u8 = 4;
pub const MAPPING_FAILED: u8 = 5;
const GET_MAPPING: u8 = 0;
const SET_MAPPING: u8 = 2;

#[derive(Clone, Debug, PartialEq)]
pub enum AssetRequest {
    Mapping {
        path: String,
    },
    Size {
        hash: AssetHash,
    },
    Bytes {
        hash: AssetHash,
        from: i64,
        to: i64,
    },
    Upload {
        content: Arc<Vec<u8>>,
    },
    /// Gives an uploaded file a path, which is not percent-encoded.
    SetMapping {
        path: String,
        hash: AssetHash,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum AssetReply {
    /// `redirect` is the path of the baked file that `hash` names instead of the one asked for.
    Mapping {
        hash: AssetHash,
        redirect: Option<String>,
    },
    Size(u64),
    Bytes(Vec<u8>),
    Uploaded(AssetHash),
    MappingSet,
    Error(u8),
}

impl AssetRequest {
    pub fn encode(&self, id: u32) -> (PacketType, Vec<u8>, Delivery) {
        let mut body = id.to_le_bytes().to_vec();
        match self {
            Self::Mapping { path } => {
                body.put_u8(GET_MAPPING);
                body.put_long_bytes(path.as_bytes());
                (PacketType::ASSET_MAPPING, body, Delivery::Message)
            }
            Self::Size { hash } => {
                body.put_slice(hash);
                (PacketType::ASSET_INFO, body, Delivery::Reliable)
            }
            Self::Bytes { hash, from, to } => {
                body.put_slice(hash);
                body.put_i64_le(*from);
                body.put_i64_le(*to);
                (PacketType::ASSET_GET, body, Delivery::Reliable)
            }
            Self::Upload { content } => {
                body.put_u64_le(content.len() as u64);
                body.put_slice(content);
                (PacketType::ASSET_UPLOAD, body, Delivery::Message)
            }
            Self::SetMapping { path, hash } => {
                body.put_u8(SET_MAPPING);
                body.put_long_bytes(path.as_bytes());
                body.put_slice(hash);
                (PacketType::ASSET_MAPPING, body, Delivery::Message)
            }
        }
    }

    pub fn parse(kind: PacketType, mut body: &[u8]) -> Parsed<(u32, Self)> {
        let id = body.try_get_u32_le()?;
        let request = match kind {
            PacketType::ASSET_MAPPING => match body.try_get_u8()? {
                GET_MAPPING => Self::Mapping {
                    path: body.long_text()?,
                },
                SET_MAPPING => Self::SetMapping {
                    path: body.long_text()?,
                    hash: body.array()?,
                },
                _ => return Err(Malformed("it neither reads nor sets a mapping")),
            },
            PacketType::ASSET_UPLOAD if body.try_get_u64_le()? == body.len() as u64 => {
                Self::Upload {
                    content: body.to_vec().into(),
                }
            }
            PacketType::ASSET_INFO => Self::Size {
                hash: body.array()?,
            },
            PacketType::ASSET_GET => Self::Bytes {
                hash: body.array()?,
                from: body.try_get_i64_le()?,
                to: body.try_get_i64_le()?,
            },
            _ => return Err(Malformed("it is not a whole request to the asset server")),
        };
        Ok((id, request))
    }
}

impl AssetReply {
    pub fn encode(&self, id: u32, request: &AssetRequest) -> (PacketType, Vec<u8>, Delivery) {
        let id = &id.to_le_bytes()[..];
        // Only the reply with the bytes puts the hash before the ID.
        let (kind, mut body, delivery) = match request {
            AssetRequest::Upload { .. } => (
                PacketType::ASSET_UPLOAD_REPLY,
                id.to_vec(),
                Delivery::Reliable,
            ),
            AssetRequest::Mapping { .. } | AssetRequest::SetMapping { .. } => (
                PacketType::ASSET_MAPPING_REPLY,
                id.to_vec(),
                Delivery::Message,
            ),
            AssetRequest::Size { hash } => (
                PacketType::ASSET_INFO_REPLY,
                [id, hash].concat(),
                Delivery::Reliable,
            ),
            AssetRequest::Bytes { hash, .. } => (
                PacketType::ASSET_GET_REPLY,
                [hash, id].concat(),
                Delivery::Message,
            ),
        };
        body.put_u8(if let Self::Error(code) = self {
            *code
        } else {
            0
        });
        match self {
            Self::Mapping { hash, redirect } => {
                body.put_slice(hash);
                body.put_u8(redirect.is_some().into());
                for path in redirect.iter() {
                    body.put_long_bytes(path.as_bytes());
                }
            }
            Self::Size(size) => body.put_u64_le(*size),
            Self::Bytes(bytes) => {
                body.put_u64_le(bytes.len() as u64);
                body.put_slice(bytes);
            }
            Self::Uploaded(hash) => body.put_slice(hash),
            Self::MappingSet | Self::Error(_) => {}
        }
        (kind, body, delivery)
    }

    pub fn parse(kind: PacketType, mut body: &[u8]) -> Parsed<(u32, Self)> {
        body.slice(if kind == PacketType::ASSET_GET_REPLY {
            size_of::<AssetHash>()
        } else {
            0
        })?;
        let id = body.try_get_u32_le()?;
        body.slice(if kind == PacketType::ASSET_INFO_REPLY {
            size_of::<AssetHash>()
        } else {
            0
        })?;
        let reply = match (body.try_get_u8()?, kind) {
            (code @ 1.., _) => Self::Error(code),
            (_, PacketType::ASSET_UPLOAD_REPLY) => Self::Uploaded(body.array()?),
            (_, PacketType::ASSET_MAPPING_REPLY) if body.is_empty() => Self::MappingSet,
            (_, PacketType::ASSET_MAPPING_REPLY) => Self::Mapping {
                hash: body.array()?,
                redirect: body.flag()?.then(|| body.long_text()).transpose()?,
            },
            (_, PacketType::ASSET_INFO_REPLY) => Self::Size(body.try_get_u64_le()?),
            (_, PacketType::ASSET_GET_REPLY) if body.try_get_u64_le()? == body.len() as u64 => {
                Self::Bytes(body.to_vec())
            }
            _ => return Err(Malformed("it is not a whole reply of the asset server")),
        };
        Ok((id, reply))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layouts_match_bytes_written_out_from_the_reference() {
        let request = AssetRequest::Mapping {
            path: "/a.glb".into(),
        };
        assert_eq!(
            hex::encode(request.encode(1).1),
            "0100000000060000002f612e676c62"
        );

        let hash = "ab".repeat(32);
        let id = "07000000";
        let redirect = AssetReply::Mapping {
            hash: [0xab; 32],
            redirect: Some("/b".into()),
        };
        for (kind, body, reply) in [
            (
                50,
                format!("{hash}{id}0002000000000000006869"),
                AssetReply::Bytes(b"hi".to_vec()),
            ),
            (
                50,
                format!("{hash}{id}02"),
                AssetReply::Error(INVALID_RANGE),
            ),
            (
                54,
                format!("{id}{hash}000001000000000000"),
                AssetReply::Size(256),
            ),
            (62, format!("{id}00{hash}01020000002f62"), redirect),
            (62, format!("{id}01"), AssetReply::Error(NOT_FOUND)),
        ] {
            assert_eq!(
                AssetReply::parse(PacketType(kind), &hex::decode(body).unwrap()),
                Ok((7, reply))
            );
        }
        let short = hex::decode(format!("{hash}{id}0003000000000000006869")).unwrap();
        assert!(AssetReply::parse(PacketType(50), &short).is_err());
    }
}
