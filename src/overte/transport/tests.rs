use std::net::Ipv4Addr;

use super::*;
use crate::{base::clock::MILLISECOND, entity::tables::Generation};

const PEER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 9);
const KIND: PacketType = PacketType::ASSET_GET_REPLY;

fn seal() -> Seal {
    Seal {
        generation: Generation::newest(),
        local_id: 7,
        secret: Some(uuid::Uuid::from_u128(5)),
    }
}

fn deliver(to: &mut Transport, datagram: &[u8], now: Micros) -> Option<Packet> {
    to.receive(PEER, true, datagram, now, |packet| {
        packet.check(seal().generation, seal().secret)
    })
}

fn replies(transport: &mut Transport) -> Vec<String> {
    std::iter::from_fn(|| transport.next_transmit())
        .map(|(_, bytes)| hex::encode(bytes))
        .collect()
}

fn reliable(sequence: u32, body: &[u8]) -> Vec<u8> {
    Header {
        reliable: true,
        sequence,
        ..Header::default()
    }
    .encode(&seal().wrap(KIND, body))
}

#[test]
fn messages_arrive_once_and_whole_through_loss_reordering_and_duplicates() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut ends = [
        Transport::new(TransportRole::Server, 1),
        Transport::new(TransportRole::Client, 2),
    ];
    let mut sent: Vec<Vec<u8>> = (0..40)
        .map(|n| (0..n * 700).map(|_| random.u8(..)).collect())
        .collect();
    for body in &sent {
        ends[0].send(PEER, &seal(), KIND, body, Delivery::Message);
    }
    let mut in_the_air = Vec::new();
    let mut received = Vec::new();
    let mut scrambled = 0;
    for now in (0..60_000).map(|tick| tick * MILLISECOND) {
        for (side, end) in ends.iter_mut().enumerate() {
            end.poll(now);
            while let Some((_, datagram)) = end.next_transmit() {
                assert!(datagram.len() <= 1392);
                scrambled += usize::from(datagram[3] & 0x98 != 0 && datagram[3] < 0x80);
                for _ in 0..[0, 0, 0, 1, 1, 1, 1, 1, 1, 2][random.usize(..10)] {
                    in_the_air.push((
                        now + random.u64(5..40) * MILLISECOND,
                        1 - side,
                        datagram.clone(),
                    ));
                }
            }
        }
        for (_, side, datagram) in in_the_air.extract_if(.., |(due, ..)| *due <= now) {
            received.extend(deliver(&mut ends[side], &datagram, now).map(|packet| packet.body));
        }
    }
    sent.sort();
    received.sort();
    assert!(
        sent == received,
        "{} of {} messages arrived",
        received.len(),
        sent.len()
    );
    assert!(
        scrambled > 0,
        "the loss should have reached the third resend"
    );
    assert!(ends[0].is_idle(PEER));
}

#[test]
fn acknowledges_the_last_contiguous_number_across_the_wrap() {
    let mut transport = Transport::new(TransportRole::Client, 1);
    assert_eq!(deliver(&mut transport, &reliable(5, b"early"), 0), None);
    assert_eq!(replies(&mut transport), ["00000380"]);

    deliver(
        &mut transport,
        &Control::Handshake(SEQUENCE_MASK).encode(),
        0,
    );
    assert!(deliver(&mut transport, &reliable(0, b"second"), 0).is_some());
    assert!(transport.has_gaps(PEER));
    assert!(deliver(&mut transport, &reliable(SEQUENCE_MASK, b"first"), 0).is_some());
    assert_eq!(deliver(&mut transport, &reliable(0, b"second"), 0), None);
    assert_eq!(
        replies(&mut transport),
        [
            "00000280ffffff07",
            "00000080feffff07",
            "0000008000000000",
            "0000008000000000"
        ]
    );
}

#[test]
fn a_forged_packet_is_neither_delivered_nor_acknowledged() {
    let mut transport = Transport::new(TransportRole::Client, 1);
    deliver(&mut transport, &Control::Handshake(1).encode(), 0);
    replies(&mut transport);
    let mut forged = reliable(1, b"body");
    *forged.last_mut().unwrap() ^= 1;
    assert_eq!(deliver(&mut transport, &forged, 0), None);
    assert!(replies(&mut transport).is_empty());
}

#[test]
fn no_data_leaves_before_the_handshake_is_answered() {
    let mut transport = Transport::new(TransportRole::Client, 1);
    transport.send(PEER, &seal(), KIND, b"x", Delivery::Reliable);
    transport.poll(0);
    let (_, handshake) = transport.next_transmit().unwrap();
    let Ok(Datagram::Control(Control::Handshake(first))) = Datagram::parse(&handshake) else {
        panic!()
    };
    deliver(
        &mut transport,
        &Control::HandshakeAck(first + 1).encode(),
        1,
    );
    transport.poll(1);
    assert!(replies(&mut transport).is_empty());
    deliver(&mut transport, &Control::HandshakeAck(first).encode(), 2);
    transport.poll(2);
    assert_eq!(
        replies(&mut transport),
        [hex::encode(reliable(first, b"x"))]
    );
}
