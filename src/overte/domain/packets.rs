//! The bodies of the packets that a client and a domain-server exchange.

use bytes::{Buf, BufMut};
use uuid::Uuid;

use crate::{
    base::clock::Micros,
    overte::wire::{Malformed, Parsed, ReadFields, Socket, WriteFields, to_the_end},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeType(pub u8);

impl NodeType {
    pub const CLIENT: Self = Self(b'I');
    pub const ENTITY_SERVER: Self = Self(b'o');
    pub const ASSET_SERVER: Self = Self(b'A');
    pub const AVATAR_MIXER: Self = Self(b'W');
    pub const AUDIO_MIXER: Self = Self(b'M');
    pub const MESSAGES_MIXER: Self = Self(b'm');
    pub const SCRIPT_SERVER: Self = Self(b'S');

    pub fn name(self) -> &'static str {
        match self {
            Self::CLIENT => "client",
            Self::ENTITY_SERVER => "entity server",
            Self::ASSET_SERVER => "asset server",
            Self::AVATAR_MIXER => "avatar mixer",
            Self::AUDIO_MIXER => "audio mixer",
            Self::MESSAGES_MIXER => "messages mixer",
            Self::SCRIPT_SERVER => "script server",
            _ => "unknown node",
        }
    }
}

/// The body of a list request, and the middle of a connect request.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckIn {
    pub time: Micros,
    pub public: Socket,
    pub local: Socket,
    pub interests: Vec<NodeType>,
    pub place_name: String,
}

impl CheckIn {
    pub fn encode(&self) -> Vec<u8> {
        let mut body = Vec::new();
        body.put_u64(self.time);
        body.put_u8(NodeType::CLIENT.0);
        body.put_qt_socket(self.public);
        body.put_qt_socket(self.local);
        body.put_qt_bytes(&Vec::from_iter(self.interests.iter().map(|kind| kind.0)));
        body.put_qt_text(&self.place_name);
        body
    }

    pub fn parse(body: &mut &[u8]) -> Parsed<Self> {
        let time = body.try_get_u64()?;
        if body.try_get_u8()? != NodeType::CLIENT.0 {
            return Err(Malformed("its node type is not a client's"));
        }
        Ok(Self {
            time,
            public: body.qt_socket()?,
            local: body.qt_socket()?,
            interests: body.qt_bytes()?.iter().copied().map(NodeType).collect(),
            place_name: body.qt_text()?,
        })
    }
}

#[derive(Debug, PartialEq)]
pub struct ConnectRequest {
    /// Nil unless the domain was found by ICE.
    pub ice_id: Uuid,
    pub signature: Vec<u8>,
    pub fingerprint: Uuid,
    pub after_silence: bool,
    pub previous_uptime: Micros,
    pub check_in: CheckIn,
    /// Empty for an anonymous visitor.
    pub username: String,
    /// Empty until the domain has sent a token.
    pub token_signature: Vec<u8>,
}

impl ConnectRequest {
    pub fn encode(&self) -> Vec<u8> {
        let mut body = Vec::new();
        body.put_uuid(self.ice_id);
        body.put_qt_bytes(&self.signature);
        body.put_qt_text(""); // hardware address
        body.put_uuid(self.fingerprint);
        body.put_qt_bytes(&[]); // system information
        body.put_u32(self.after_silence.into());
        body.put_u64(self.previous_uptime);
        body.extend(self.check_in.encode());
        body.put_qt_text(&self.username);
        body.put_qt_bytes(&self.token_signature);
        body
    }

    pub fn parse(mut body: &[u8]) -> Parsed<Self> {
        let ice_id = body.uuid()?;
        let signature = body.qt_bytes()?.to_vec();
        body.qt_text()?;
        let fingerprint = body.uuid()?;
        body.qt_bytes()?;
        Ok(Self {
            ice_id,
            signature,
            fingerprint,
            after_silence: body.try_get_u32()? == 1,
            previous_uptime: body.try_get_u64()?,
            check_in: CheckIn::parse(&mut body)?,
            username: body.qt_text().unwrap_or_default(),
            token_signature: body.qt_bytes().unwrap_or_default().to_vec(),
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeEntry {
    pub kind: NodeType,
    pub id: Uuid,
    pub public: Socket,
    pub local: Socket,
    pub permissions: u32,
    pub replicated: bool,
    pub local_id: u16,
    pub secret: Uuid,
}

impl NodeEntry {
    pub fn encode(&self) -> Vec<u8> {
        let mut body = vec![self.kind.0];
        body.put_uuid(self.id);
        body.put_qt_socket(self.public);
        body.put_qt_socket(self.local);
        body.put_u32(self.permissions);
        body.put_u8(self.replicated.into());
        body.put_u16(self.local_id);
        body.put_uuid(self.secret);
        body
    }

    pub fn parse(body: &mut &[u8]) -> Parsed<Self> {
        Ok(Self {
            kind: NodeType(body.try_get_u8()?),
            id: body.uuid()?,
            public: body.qt_socket()?,
            local: body.qt_socket()?,
            permissions: body.try_get_u32()?,
            replicated: body.flag()?,
            local_id: body.try_get_u16()?,
            secret: body.uuid()?,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct DomainList {
    pub domain_id: Uuid,
    pub domain_local_id: u16,
    pub session_id: Uuid,
    pub local_id: u16,
    pub permissions: u32,
    /// Whether packets between nodes carry hashes.
    pub authenticated: bool,
    /// The time of the request that this answers.
    pub echoed_time: Micros,
    pub server_time: Micros,
    pub processing_time: Micros,
    pub new_connection: bool,
    pub nodes: Vec<NodeEntry>,
}

impl DomainList {
    pub fn encode(&self) -> Vec<u8> {
        let mut body = Vec::new();
        body.put_uuid(self.domain_id);
        body.put_u16(self.domain_local_id);
        body.put_uuid(self.session_id);
        body.put_u16(self.local_id);
        body.put_u32(self.permissions);
        body.put_u8(self.authenticated.into());
        for time in [self.echoed_time, self.server_time, self.processing_time] {
            body.put_u64(time);
        }
        body.put_u8(self.new_connection.into());
        body.extend(self.nodes.iter().flat_map(NodeEntry::encode));
        body
    }

    pub fn parse(mut body: &[u8]) -> Parsed<Self> {
        Ok(Self {
            domain_id: body.uuid()?,
            domain_local_id: body.try_get_u16()?,
            session_id: body.uuid()?,
            local_id: body.try_get_u16()?,
            permissions: body.try_get_u32()?,
            authenticated: body.flag()?,
            echoed_time: body.try_get_u64()?,
            server_time: body.try_get_u64()?,
            processing_time: body.try_get_u64()?,
            new_connection: body.flag()?,
            nodes: to_the_end(body, NodeEntry::parse)?,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Denial {
    pub code: u8,
    pub reason: String,
    pub extra: String,
}

impl Denial {
    pub const PROTOCOL_MISMATCH: u8 = 1;
    pub const FULL: u8 = 4;

    /// The directory does not vouch for the visitor, or the domain does not admit them.
    pub fn is_about_account(&self) -> bool {
        matches!(self.code, 2 | 3)
    }

    pub fn encode(&self) -> Vec<u8> {
        [vec![self.code], encode_texts(&[&self.reason, &self.extra])].concat()
    }

    pub fn parse(mut body: &[u8]) -> Parsed<Self> {
        Ok(Self {
            code: body.try_get_u8()?,
            reason: body.short_text()?,
            extra: body.short_text().unwrap_or_default(),
        })
    }
}

/// A path query is one text; its response is that text and a viewpoint.
pub fn encode_texts(texts: &[&str]) -> Vec<u8> {
    let mut body = Vec::new();
    for text in texts.iter() {
        body.put_short_bytes(text.as_bytes());
    }
    body
}

/// Asks for the settings that concern a visitor.
pub const SETTINGS_REQUEST: [u8; 1] = [2];

/// The least and the most height of an avatar, from the domain's settings. A limit that is not there is no limit.
pub fn parse_heights(body: &[u8]) -> Parsed<[f32; 2]> {
    let settings: serde_json::Value = serde_json::from_slice(body)
        .map_err(|_| Malformed("the domain's settings are not JSON"))?;
    let height = |name: &str| {
        settings["avatars"][name]
            .as_f64()
            .map(|height| height as f32)
    };
    let least = height("min_avatar_height").unwrap_or(0.0);
    let most = height("max_avatar_height").unwrap_or(f32::MAX);
    Ok([least.min(most), least.max(most)])
}

pub fn parse_path_response(mut body: &[u8]) -> Parsed<(String, String)> {
    Ok((body.short_text()?, body.short_text()?))
}
