//! Finding a domain that has no address of its own: STUN for ours, then Overte's ICE for its.

use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::{Buf, BufMut};
use uuid::Uuid;

use super::{
    packet::{PacketType, Seal, Unchecked},
    wire::{Malformed, Parsed, ReadFields, Socket, WriteFields},
};
use crate::{
    basics::clock::{MILLISECOND, Micros, SECOND},
    entity::tables::Generation,
};

pub const DEFAULT_SERVER: &str = "ice.overte.org";
pub const PORT: u16 = 7337;
pub const DEFAULT_STUN_SERVER: &str = "stun1.l.google.com";
pub const STUN_PORT: u16 = 19302;
pub const TICK: Micros = 250 * MILLISECOND;
const STUN_PATIENCE: Micros = 3 * SECOND;
const QUERY_INTERVAL: Micros = SECOND;
const STUN_COOKIE: u32 = 0x2112_a442;
const XOR_MAPPED_ADDRESS: u16 = 0x20;
/// The transport's word for an unreliable packet.
const PLAIN_HEADER: [u8; 4] = [0; 4];

/// Has no socket and no clock.
pub struct Rendezvous {
    /// The domain is told this, and expects it in the connect request.
    pub id: Uuid,
    pub public: Option<SocketAddrV4>,
    /// The address of the domain that answered.
    pub found: Option<SocketAddrV4>,
    domain: Uuid,
    server: SocketAddrV4,
    stun: Option<(SocketAddrV4, Micros)>,
    local: SocketAddrV4,
    /// The domain's local and public addresses, in the order of their kinds in a ping.
    candidates: [Option<SocketAddrV4>; 2],
    may_reach: fn(SocketAddrV4) -> bool,
    next_query: Micros,
}

pub type Datagram = (SocketAddrV4, Vec<u8>);

fn wrapped(kind: PacketType, body: &[u8]) -> Vec<u8> {
    let seal = Seal {
        generation: Generation::newest(),
        local_id: 0,
        secret: None,
    };
    [&PLAIN_HEADER[..], &seal.wrap(kind, body)].concat()
}

impl Rendezvous {
    pub fn new(
        domain: Uuid,
        server: SocketAddrV4,
        stun: Option<SocketAddrV4>,
        local: SocketAddrV4,
        may_reach: fn(SocketAddrV4) -> bool,
        now: Micros,
    ) -> Self {
        Self {
            id: Uuid::new_v4(),
            public: None,
            found: None,
            domain,
            server,
            stun: stun.map(|stun| (stun, now + STUN_PATIENCE)),
            local,
            candidates: [None; 2],
            may_reach,
            next_query: now,
        }
    }

    pub fn has_candidates(&self) -> bool {
        self.candidates != [None; 2]
    }

    /// The last 12 bytes name the transaction.
    fn stun_request(&self) -> Vec<u8> {
        [
            &[0, 1, 0, 0],
            &STUN_COOKIE.to_be_bytes(),
            &self.id.as_bytes()[4..],
        ]
        .concat()
    }

    /// What to send now. Call it every `TICK`.
    pub fn poll(&mut self, now: Micros) -> Vec<Datagram> {
        if let Some((stun, _)) = self
            .stun
            .filter(|(_, until)| self.public.is_none() && now < *until)
        {
            return vec![(stun, self.stun_request())];
        }
        let pings = (1..)
            .zip(self.candidates)
            .filter_map(|(kind, to): (u8, _)| {
                Some((
                    to?,
                    wrapped(
                        PacketType::ICE_PING,
                        &[self.id.as_bytes(), &[kind][..]].concat(),
                    ),
                ))
            });
        let mut datagrams = Vec::from_iter(pings);
        if now >= self.next_query {
            self.next_query = now + QUERY_INTERVAL;
            let mut body = Vec::new();
            body.put_uuid(self.id);
            body.put_qt_address(self.public.map_or(
                Socket {
                    host: None,
                    port: self.local.port(),
                },
                Socket::from,
            ));
            body.put_qt_address(self.local.into());
            body.put_uuid(self.domain);
            datagrams.push((self.server, wrapped(PacketType::ICE_QUERY, &body)));
        }
        datagrams
    }

    /// Gives the reply, if one is due.
    pub fn handle(&mut self, from: SocketAddrV4, datagram: &[u8]) -> Parsed<Option<Datagram>> {
        if self.stun.is_some_and(|(stun, _)| stun == from) {
            self.public = Some(self.mapped_address(datagram)?);
            return Ok(None);
        }
        let Unchecked { kind, mut body, .. } =
            Unchecked::parse(datagram.get(PLAIN_HEADER.len()..).unwrap_or_default())?;
        if body.uuid()? != self.domain {
            return Ok(None);
        }
        match kind {
            PacketType::ICE_PEER if from == self.server => {
                let (public, local) = (body.qt_address()?, body.qt_address()?);
                self.candidates = [local, public].map(|socket| {
                    Some(SocketAddrV4::new(socket.host?, socket.port))
                        .filter(|to| (self.may_reach)(*to))
                });
            }
            PacketType::ICE_PING => {
                let mut reply = self.id.as_bytes().to_vec();
                reply.put_u8(body.try_get_u8()?);
                return Ok(Some((from, wrapped(PacketType::ICE_PING_REPLY, &reply))));
            }
            PacketType::ICE_PING_REPLY if self.candidates.contains(&Some(from)) => {
                self.found = Some(from)
            }
            _ => {}
        }
        Ok(None)
    }

    fn mapped_address(&self, mut reply: &[u8]) -> Parsed<SocketAddrV4> {
        if reply.slice(20)?[4..] != self.stun_request()[4..] {
            return Err(Malformed("a STUN reply is for another request"));
        }
        loop {
            let (kind, length) = (reply.try_get_u16()?, usize::from(reply.try_get_u16()?));
            let mut value = reply.slice(length.next_multiple_of(4))?;
            if kind == XOR_MAPPED_ADDRESS && value.try_get_u16()? == 1 {
                let port = value.try_get_u16()? ^ (STUN_COOKIE >> 16) as u16;
                return Ok(SocketAddrV4::new(
                    Ipv4Addr::from(value.try_get_u32()? ^ STUN_COOKIE),
                    port,
                ));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_may_not_be_reached_is_neither_pinged_nor_joined() {
        let [server, public, private] =
            ["192.0.2.1:1", "192.0.2.2:2", "10.0.0.3:3"].map(|text| text.parse().unwrap());
        let domain = Uuid::from_u128(1);
        let mut rendezvous =
            Rendezvous::new(domain, server, None, server, |to| !to.ip().is_private(), 0);
        let mut peer = domain.as_bytes().to_vec();
        [public, private]
            .into_iter()
            .for_each(|address| peer.put_qt_address(address.into()));
        rendezvous
            .handle(server, &wrapped(PacketType::ICE_PEER, &peer))
            .unwrap();
        assert_eq!(
            Vec::from_iter(rendezvous.poll(0).into_iter().map(|(to, _)| to)),
            [public, server]
        );
        for (from, found) in [(private, None), (public, Some(public))] {
            rendezvous
                .handle(
                    from,
                    &wrapped(PacketType::ICE_PING_REPLY, domain.as_bytes()),
                )
                .unwrap();
            assert_eq!(rendezvous.found, found);
        }
    }
}
