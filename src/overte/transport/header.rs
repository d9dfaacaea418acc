//! The first bytes of every datagram, and the scrambling that resends may carry.

use bytes::{Buf, BufMut};

use crate::overte::wire::{Malformed, Parsed};

pub const SEQUENCE_MASK: u32 = (1 << 27) - 1;
const CONTROL_BIT: u32 = 1 << 31;
const RELIABLE_BIT: u32 = 1 << 30;
const MESSAGE_BIT: u32 = 1 << 29;
const MESSAGE_NUMBER_MASK: u32 = (1 << 30) - 1;
const OBFUSCATION_KEYS: [[u8; 8]; 4] = [[0; 8], *b"tessirbc", *b"adraribs", *b"namffuhr"];

#[derive(Debug, PartialEq)]
pub enum Datagram {
    Control(Control),
    /// The bytes after the header, unscrambled.
    Data(Header, Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Control {
    /// The last sequence number received with no gap before it.
    Ack(u32),
    Handshake(u32),
    HandshakeAck(u32),
    HandshakeRequest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Header {
    pub reliable: bool,
    pub obfuscation: u8,
    pub sequence: u32,
    pub part: Option<MessagePart>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MessagePart {
    pub message: u32,
    pub index: u32,
    pub last: bool,
}

/// How far `sequence` is past `base`, the short way round the 27-bit circle.
pub fn sequence_distance(base: u32, sequence: u32) -> i32 {
    ((sequence.wrapping_sub(base) << 5) as i32) >> 5
}

impl Datagram {
    pub fn parse(mut bytes: &[u8]) -> Parsed<Self> {
        let word = bytes.try_get_u32_le()?;
        if word & CONTROL_BIT != 0 {
            let mut sequence = || bytes.try_get_u32_le().map(|number| number & SEQUENCE_MASK);
            return Ok(Self::Control(match (word & !CONTROL_BIT) >> 16 {
                0 => Control::Ack(sequence()?),
                1 => Control::Handshake(sequence()?),
                2 => Control::HandshakeAck(sequence()?),
                3 => Control::HandshakeRequest,
                _ => return Err(Malformed("its control type is unknown")),
            }));
        }
        let mut header = Header {
            reliable: word & RELIABLE_BIT != 0,
            obfuscation: (word >> 27 & 3) as u8,
            sequence: word & SEQUENCE_MASK,
            part: None,
        };
        if word & MESSAGE_BIT != 0 {
            let word = bytes.try_get_u32_le()?;
            // The top two bits: 0 only, 1 last, 2 first, 3 middle.
            let message = word & MESSAGE_NUMBER_MASK;
            let last = word >> 30 < 2;
            header.part = Some(MessagePart {
                message,
                index: bytes.try_get_u32_le()?,
                last,
            });
        }
        let mut packet = bytes.to_vec();
        scramble(&mut packet, header.obfuscation);
        Ok(Self::Data(header, packet))
    }
}

impl Control {
    pub fn encode(self) -> Vec<u8> {
        let (kind, sequence) = match self {
            Self::Ack(sequence) => (0, Some(sequence)),
            Self::Handshake(sequence) => (1, Some(sequence)),
            Self::HandshakeAck(sequence) => (2, Some(sequence)),
            Self::HandshakeRequest => (3, None),
        };
        [CONTROL_BIT | kind << 16]
            .into_iter()
            .chain(sequence)
            .flat_map(u32::to_le_bytes)
            .collect()
    }
}

impl Header {
    pub fn encode(self, packet: &[u8]) -> Vec<u8> {
        let mut datagram = Vec::with_capacity(12 + packet.len());
        let reliable = if self.reliable { RELIABLE_BIT } else { 0 };
        let message = if self.part.is_some() { MESSAGE_BIT } else { 0 };
        datagram.put_u32_le(
            reliable | message | u32::from(self.obfuscation) << 27 | self.sequence & SEQUENCE_MASK,
        );
        if let Some(part) = self.part {
            let position = u32::from(!part.last) << 1 | u32::from(part.index > 0);
            datagram.put_u32_le(position << 30 | part.message & MESSAGE_NUMBER_MASK);
            datagram.put_u32_le(part.index);
        }
        let start = datagram.len();
        datagram.put_slice(packet);
        scramble(&mut datagram[start..], self.obfuscation);
        datagram
    }
}

/// Scrambling twice gives the packet back.
fn scramble(packet: &mut [u8], level: u8) {
    if level != 0 {
        let key = OBFUSCATION_KEYS[usize::from(level & 3)];
        for (byte, key) in packet.iter_mut().zip(key.iter().cycle()) {
            *byte ^= key;
        }
    }
}
