//! Asking a STUN server what our address is from outside.

use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::Buf;
use uuid::Uuid;

use super::wire::{Malformed, Parsed, ReadFields};

pub const DEFAULT_SERVER: &str = "stun1.l.google.com";
pub const PORT: u16 = 19302;
const COOKIE: u32 = 0x2112_a442;
const XOR_MAPPED_ADDRESS: u16 = 0x20;

/// The last 12 bytes name the transaction.
pub fn request() -> Vec<u8> {
    [
        &[0, 1, 0, 0],
        &COOKIE.to_be_bytes(),
        &Uuid::new_v4().as_bytes()[4..],
    ]
    .concat()
}

pub fn mapped_address(request: &[u8], mut reply: &[u8]) -> Parsed<SocketAddrV4> {
    if reply.slice(20)?[4..] != request[4..] {
        return Err(Malformed("a STUN reply is for another request"));
    }
    loop {
        let kind = reply.try_get_u16()?;
        let length = usize::from(reply.try_get_u16()?);
        let mut value = reply.slice(length.next_multiple_of(4))?;
        if kind == XOR_MAPPED_ADDRESS && value.try_get_u16()? == 1 {
            let port = value.try_get_u16()? ^ (COOKIE >> 16) as u16;
            return Ok(SocketAddrV4::new(
                Ipv4Addr::from(value.try_get_u32()? ^ COOKIE),
                port,
            ));
        }
    }
}
