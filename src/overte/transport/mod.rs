//! Overte's transport over one UDP socket: unreliable packets, reliable packets and messages.

pub mod header;
mod receiver;
mod sender;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, VecDeque},
    net::SocketAddrV4,
};

use self::{
    header::{Control, Datagram, Header, MessagePart, SEQUENCE_MASK},
    receiver::Receiver,
    sender::{Parcel, Sender},
};
use super::packet::{Packet, PacketType, Seal, Unchecked};
use crate::base::clock::Micros;

/// The smallest datagram limit of any release, less the largest header.
const MESSAGE_PART_SIZE: usize = 1392 - 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delivery {
    Unreliable,
    /// Once, but in no particular order.
    Reliable,
    /// Reliable, and of any length.
    Message,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TransportRole {
    Client,
    /// Scrambles its later resends, as Overte's servers do.
    Server,
}

pub type Transmit = (SocketAddrV4, Vec<u8>);

/// Call `receive` and `send` as things happen, then `poll`, then drain `next_transmit`.
pub struct Transport {
    role: TransportRole,
    random: fastrand::Rng,
    links: BTreeMap<SocketAddrV4, Link>,
    outbox: VecDeque<Transmit>,
}

/// Each peer, direction and kind of delivery counts its packets separately.
struct Link {
    unreliable_sequence: u32,
    message_number: u32,
    sender: Sender,
    receiver: Option<Receiver>,
}

impl Transport {
    pub fn new(role: TransportRole, seed: u64) -> Self {
        Self {
            role,
            random: fastrand::Rng::with_seed(seed),
            links: BTreeMap::new(),
            outbox: VecDeque::new(),
        }
    }

    fn link(&mut self, peer: SocketAddrV4) -> (&mut Link, impl FnMut(Vec<u8>)) {
        let link = self.links.entry(peer).or_insert_with(|| Link {
            unreliable_sequence: 0,
            message_number: 0,
            // Never 0: Overte's arithmetic is off by two across the wrap.
            sender: Sender::new(
                self.random.u32(1..SEQUENCE_MASK / 2),
                self.role == TransportRole::Server,
            ),
            receiver: None,
        });
        let outbox = &mut self.outbox;
        (link, move |datagram| outbox.push_back((peer, datagram)))
    }

    pub fn send(
        &mut self,
        to: SocketAddrV4,
        seal: &Seal,
        kind: PacketType,
        body: &[u8],
        delivery: Delivery,
    ) {
        let (link, mut out) = self.link(to);
        match delivery {
            Delivery::Unreliable => {
                link.unreliable_sequence = link.unreliable_sequence.wrapping_add(1);
                out(Header {
                    sequence: link.unreliable_sequence,
                    ..Header::default()
                }
                .encode(&seal.wrap(kind, body)));
            }
            Delivery::Reliable => link
                .sender
                .queue(Parcel::from([(None, seal.wrap(kind, body))])),
            Delivery::Message => {
                link.message_number = link.message_number.wrapping_add(1);
                let count = body.len().div_ceil(MESSAGE_PART_SIZE).max(1);
                let mut chunks = body.chunks(MESSAGE_PART_SIZE);
                let parts = (0..count).map(|index| {
                    let part = MessagePart {
                        message: link.message_number,
                        index: index as u32,
                        last: index + 1 == count,
                    };
                    (
                        Some(part),
                        seal.wrap(kind, chunks.next().unwrap_or_default()),
                    )
                });
                link.sender.queue(parts.collect());
            }
        }
    }

    /// `check` vets each packet; a refused one is not acknowledged. Reliable state is kept only
    /// for a `known` peer, so that strangers cost no memory.
    pub fn receive(
        &mut self,
        from: SocketAddrV4,
        known: bool,
        datagram: &[u8],
        now: Micros,
        check: impl FnOnce(&Unchecked<'_>) -> Option<Packet>,
    ) -> Option<Packet> {
        let (header, bytes) = match Datagram::parse(datagram).ok()? {
            Datagram::Data(header, bytes) => (header, bytes),
            Datagram::Control(control) => {
                if known {
                    self.handle_control(from, control, now);
                }
                return None;
            }
        };
        let packet = check(&Unchecked::parse(&bytes).ok()?)?;
        if !header.reliable {
            return header.part.is_none().then_some(packet);
        }
        let (link, mut out) = known.then(|| self.link(from))?;
        let Some(receiver) = &mut link.receiver else {
            out(Control::HandshakeRequest.encode());
            return None;
        };
        let delivered = receiver.receive(header.sequence, header.part, packet);
        out(Control::Ack(receiver.acknowledgement()).encode());
        delivered
    }

    fn handle_control(&mut self, from: SocketAddrV4, control: Control, now: Micros) {
        let (link, mut out) = self.link(from);
        let Control::Handshake(first) = control else {
            return link.sender.handle_control(control, now, &mut out);
        };
        if link
            .receiver
            .as_ref()
            .is_none_or(|receiver| receiver.first() != first)
        {
            link.receiver = Some(Receiver::new(first));
        }
        out(Control::HandshakeAck(first).encode());
    }

    pub fn poll(&mut self, now: Micros) {
        for (peer, link) in &mut self.links {
            link.sender.poll(now, &mut |datagram| {
                self.outbox.push_back((*peer, datagram))
            });
        }
    }

    pub fn deadline(&self) -> Option<Micros> {
        self.links
            .values()
            .filter_map(|link| link.sender.deadline())
            .min()
    }

    pub fn next_transmit(&mut self) -> Option<Transmit> {
        self.outbox.pop_front()
    }

    /// Whether a reliable packet from `peer` has overtaken one that is still missing.
    pub fn has_gaps(&self, peer: SocketAddrV4) -> bool {
        self.links
            .get(&peer)
            .and_then(|link| link.receiver.as_ref())
            .is_some_and(Receiver::has_gaps)
    }

    /// Whether `peer` has acknowledged everything sent to it.
    pub fn is_idle(&self, peer: SocketAddrV4) -> bool {
        self.links
            .get(&peer)
            .is_none_or(|link| link.sender.is_idle())
    }

    pub fn forget(&mut self, peer: SocketAddrV4) {
        self.links.remove(&peer);
    }
}
