//! Finding a domain that has no address of its own, through Overte's ICE.

use std::net::SocketAddrV4;

use bytes::{Buf, BufMut};
use uuid::Uuid;

use super::{
    packet::{PacketType, Seal, Unchecked},
    wire::{Parsed, ReadFields, Socket, WriteFields},
};
use crate::{
    base::clock::{MILLISECOND, Micros, SECOND},
    entity::tables::Generation,
};

pub const DEFAULT_SERVER: &str = "ice.overte.org";
pub const PORT: u16 = 7337;
pub const TICK: Micros = 250 * MILLISECOND;
const QUERY_INTERVAL: Micros = SECOND;
/// The transport's word for an unreliable packet.
const PLAIN_HEADER: [u8; 4] = [0; 4];

/// Has no socket and no clock.
pub struct Rendezvous {
    /// The domain is told this, and expects it in the connect request.
    pub id: Uuid,
    /// The address of the domain that answered.
    pub found: Option<SocketAddrV4>,
    domain: Uuid,
    server: SocketAddrV4,
    public: Option<SocketAddrV4>,
    local: SocketAddrV4,
    /// The domain's local and public addresses, in the order of their kinds in a ping.
    candidates: [Option<SocketAddrV4>; 2],
    may_reach: fn(SocketAddrV4) -> bool,
    next_query: Micros,
}

pub type IceDatagram = (SocketAddrV4, Vec<u8>);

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
        public: Option<SocketAddrV4>,
        local: SocketAddrV4,
        may_reach: fn(SocketAddrV4) -> bool,
        now: Micros,
    ) -> Self {
        Self {
            id: Uuid::new_v4(),
            found: None,
            domain,
            server,
            public,
            local,
            candidates: [None; 2],
            may_reach,
            next_query: now,
        }
    }

    pub fn has_candidates(&self) -> bool {
        self.candidates != [None; 2]
    }

    /// What to send now. Call it every `TICK`.
    pub fn poll(&mut self, now: Micros) -> Vec<IceDatagram> {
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
    pub fn handle(&mut self, from: SocketAddrV4, datagram: &[u8]) -> Parsed<Option<IceDatagram>> {
        let Unchecked { kind, mut body, .. } =
            Unchecked::parse(datagram.get(PLAIN_HEADER.len()..).unwrap_or_default())?;
        if body.uuid()? != self.domain {
            return Ok(None);
        }
        match kind {
            PacketType::ICE_PEER if from == self.server => {
                let public = body.qt_address()?;
                let local = body.qt_address()?;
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
        for address in [public, private] {
            peer.put_qt_address(address.into());
        }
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
