//! One of a domain's servers: which of its addresses works, and how its clock differs from ours.

use std::{
    collections::VecDeque,
    net::{Ipv4Addr, SocketAddrV4},
};

use bytes::{Buf, BufMut};

use super::{
    domain::{Session, packets::NodeEntry},
    packet::{PacketType, Seal},
    transport::{Delivery, Transport},
    wire::Parsed,
};
use crate::base::clock::{MILLISECOND, Micros, SECOND};

pub const PUNCH_INTERVAL: Micros = 250 * MILLISECOND;
pub const SILENCE_LIMIT: Micros = 10 * SECOND;
const SKEW_SAMPLES: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ping {
    /// Which of the receiver's addresses it was sent to.
    pub route: u8,
    pub time: Micros,
    /// In a ping, the connection ID; in a reply, the replier's time.
    pub tail: u64,
}

impl Ping {
    pub const KEEP_ALIVE: u8 = 0;
    pub const LOCAL: u8 = 1;

    pub fn encode(self) -> Vec<u8> {
        let mut body = vec![self.route];
        body.put_u64_le(self.time);
        body.put_u64_le(self.tail);
        body
    }

    pub fn parse(mut body: &[u8]) -> Parsed<Self> {
        Ok(Self {
            route: body.try_get_u8()?,
            time: body.try_get_u64_le()?,
            tail: body.try_get_u64_le()?,
        })
    }

    pub fn reply(self, now: Micros) -> Self {
        Self { tail: now, ..self }
    }
}

pub struct ServerNode {
    pub entry: NodeEntry,
    /// Raised each time either side removes the other, so that both drop their state.
    pub connection_id: u64,
    pub last_heard: Micros,
    local: SocketAddrV4,
    public: SocketAddrV4,
    /// Where the server's pings really come from, if that is neither of the other two.
    symmetric: Option<SocketAddrV4>,
    active: Option<SocketAddrV4>,
    next_ping: Micros,
    skew_samples: VecDeque<i64>,
    /// Of the last ping.
    pub round_trip: Micros,
}

impl ServerNode {
    pub fn new(entry: NodeEntry, domain_host: Ipv4Addr, connection_id: u64, now: Micros) -> Self {
        let local = entry.local.or_host(domain_host);
        let public = entry.public.or_host(domain_host);
        tracing::info!(%local, %public, "the domain lists its {}", entry.kind.name());
        Self {
            connection_id,
            last_heard: now,
            local,
            public,
            symmetric: None,
            active: None,
            next_ping: now,
            skew_samples: VecDeque::new(),
            round_trip: 0,
            entry,
        }
    }

    pub fn is_listed_as(&self, entry: &NodeEntry) -> bool {
        let identity = |entry: &NodeEntry| {
            (
                entry.id,
                entry.local_id,
                entry.secret,
                entry.local,
                entry.public,
            )
        };
        identity(&self.entry) == identity(entry)
    }

    pub fn addresses(&self) -> impl Iterator<Item = SocketAddrV4> + use<> {
        [self.local, self.public].into_iter().chain(self.symmetric)
    }

    pub fn seal(&self, session: &Session) -> Seal {
        session.seal(Some(self.entry.secret))
    }

    /// A way to send to the server, once one of its addresses has answered.
    pub fn channel<'a>(
        &self,
        session: &Session,
        transport: &'a mut Transport,
    ) -> Option<Channel<'a>> {
        Some(Channel {
            transport,
            to: self.active?,
            seal: self.seal(session),
        })
    }

    pub fn poll(&mut self, now: Micros, session: &Session, transport: &mut Transport) {
        if now < self.next_ping {
            return;
        }
        self.next_ping = now
            + if self.active.is_some() {
                SECOND
            } else {
                PUNCH_INTERVAL
            };
        let routes = match self.active {
            Some(active) => vec![(Ping::KEEP_ALIVE, active)],
            None => (Ping::LOCAL..).zip(self.addresses()).collect(),
        };
        for (route, to) in routes {
            let ping = Ping {
                route,
                time: now,
                tail: self.connection_id,
            };
            transport.send(
                to,
                &self.seal(session),
                PacketType::PING,
                &ping.encode(),
                Delivery::Unreliable,
            );
        }
    }

    pub fn handle_ping(
        &mut self,
        ping: Ping,
        from: SocketAddrV4,
        now: Micros,
        session: &Session,
        transport: &mut Transport,
    ) {
        if self.symmetric.is_none() && from != self.local && from != self.public {
            self.symmetric = Some(from);
        }
        transport.send(
            from,
            &self.seal(session),
            PacketType::PING_REPLY,
            &ping.reply(now).encode(),
            Delivery::Unreliable,
        );
        if self.active.is_none() {
            // It knows us now, so a ping will no longer be dropped.
            self.next_ping = now;
        }
    }

    /// Only an address that has answered is used, or a server could aim our traffic at any other.
    pub fn handle_reply(&mut self, reply: Ping, from: SocketAddrV4, now: Micros) {
        let is_better = self.active.is_none() || reply.route == Ping::LOCAL && from == self.local;
        if is_better
            && self.addresses().any(|address| address == from)
            && self.active.replace(from) != Some(from)
        {
            tracing::info!(%from, "the {} answers", self.entry.kind.name());
        }
        if reply.time <= now {
            self.round_trip = now - reply.time;
            self.skew_samples
                .push_front(reply.tail.wrapping_sub(reply.time.midpoint(now)) as i64);
            self.skew_samples.truncate(SKEW_SAMPLES);
        }
    }

    /// The server's clock minus ours, in microseconds: the 80th percentile, as Overte's client takes it.
    pub fn clock_skew(&self) -> i64 {
        let mut samples = Vec::from(self.skew_samples.clone());
        samples.sort_unstable();
        samples
            .get(samples.len().saturating_sub(1) * 4 / 5)
            .copied()
            .unwrap_or_default()
    }
}

pub struct Channel<'a> {
    pub transport: &'a mut Transport,
    pub to: SocketAddrV4,
    pub seal: Seal,
}

impl Channel<'_> {
    pub fn send(&mut self, kind: PacketType, body: &[u8], delivery: Delivery) {
        self.transport
            .send(self.to, &self.seal, kind, body, delivery);
    }
}
