//! The smaller packets of the avatar mixer, the messages mixer and the script server.

use bytes::{Buf, BufMut};
use uuid::Uuid;

use super::compact;
use crate::{
    entity::{feed::MethodCall, people::Message, tables::Generation},
    overte::{
        packet::PacketType,
        wire::{Malformed, Parsed, QT_NULL_LENGTH, ReadFields, WriteFields},
    },
};

const LAST_VERSION_WITH_ATTACHMENTS: u8 = 54;

#[derive(Clone, Debug, PartialEq)]
pub struct AvatarIdentity {
    pub id: Uuid,
    pub sequence: i32,
    pub name: String,
    /// The mixer's cleaned and unique form of the name.
    pub assigned_name: Option<String>,
    pub flags: u32,
}

fn lists_attachments(generation: &Generation) -> bool {
    PacketType::AVATAR_IDENTITY.version(generation) <= Some(LAST_VERSION_WITH_ATTACHMENTS)
}

impl AvatarIdentity {
    pub const LOOKS_AT_OTHERS: u32 = 2;

    pub fn parse(body: &mut &[u8], generation: &Generation) -> Parsed<Self> {
        let id = body.uuid()?;
        let sequence = body.try_get_i32()?;
        if lists_attachments(generation) && body.try_get_u32()? != 0 {
            return Err(Malformed("an avatar has attachments, which are not read"));
        }
        Ok(Self {
            id,
            sequence,
            name: body.qt_text()?,
            assigned_name: Some(body.qt_text()?).filter(|name| !name.is_empty()),
            flags: body.try_get_u32()?,
        })
    }

    pub fn encode(&self, generation: &Generation) -> Vec<u8> {
        let mut out = Vec::from(self.id.into_bytes());
        out.put_i32(self.sequence);
        if lists_attachments(generation) {
            out.put_u32(0);
        }
        out.put_qt_text(&self.name);
        match &self.assigned_name {
            Some(name) => out.put_qt_text(name),
            None => out.put_u32(QT_NULL_LENGTH),
        }
        out.put_u32(self.flags);
        out
    }
}

pub fn parse_message(mut body: &[u8]) -> Parsed<Message> {
    let channel = body.short_text()?;
    let is_text = body.flag()?;
    let size = body.try_get_u32_le()?;
    Ok(Message {
        channel,
        is_text,
        payload: body.slice(size as usize)?.into(),
        sender: body.uuid().unwrap_or_default(),
    })
}

pub fn encode_message(message: &Message) -> Vec<u8> {
    let mut out = Vec::new();
    out.put_short_bytes(message.channel.as_bytes());
    out.put_u8(message.is_text.into());
    out.put_long_bytes(&message.payload);
    out.put_uuid(message.sender);
    out
}

pub fn encode_gain(person: Uuid, gain: f32) -> Vec<u8> {
    [&person.as_bytes()[..], &[compact::gain_byte(gain)]].concat()
}

pub fn parse_gain(mut body: &[u8]) -> Parsed<(Uuid, f32)> {
    Ok((body.uuid()?, compact::gain(body.try_get_u8()?)))
}

pub fn encode_ignore(person: Uuid, is_ignored: bool) -> Vec<u8> {
    [&[is_ignored.into()][..], person.as_bytes()].concat()
}

pub fn parse_call(mut body: &[u8]) -> Parsed<MethodCall> {
    Ok(MethodCall {
        client: Uuid::nil(),
        entity: body.uuid()?,
        method: body.long_text()?,
        arguments: (0..body.try_get_u16_le()?)
            .map(|_| body.long_text())
            .collect::<Parsed<_>>()?,
    })
}

pub fn encode_call(call: &MethodCall) -> Vec<u8> {
    let mut out = Vec::from(call.entity.into_bytes());
    out.put_long_bytes(call.method.as_bytes());
    let count = u16::try_from(call.arguments.len()).unwrap_or(u16::MAX);
    out.put_u16_le(count);
    for argument in call.arguments.iter().take(count.into()) {
        out.put_long_bytes(argument.as_bytes());
    }
    out
}
