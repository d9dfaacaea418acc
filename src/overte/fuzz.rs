//! Damaged packets and addresses are refused or read, and never cause a panic.

use std::net::{Ipv4Addr, SocketAddrV4};

use glam::{Quat, Vec3};
use sha2::Digest;

use super::{
    address::{Address, parse_viewpoint},
    atp::{
        library::AssetLibrary,
        packets::{AssetReply, AssetRequest},
    },
    domain::packets::{self, CheckIn, ConnectRequest, Denial, DomainList, NodeEntry, NodeType},
    packet::{Packet, PacketType, Seal},
    people::{
        People,
        audio::Heard,
        avatar_data::AvatarData,
        codec::{Decoder, Encoder, OPUS},
        packets::{AvatarIdentity, encode_call, encode_message},
        traits::{BulkTraits, Trait, encode_skeleton},
    },
    transport::{Delivery, Transport, TransportRole},
};
use crate::{
    entity::{
        feed::MethodCall,
        people::{AvatarJoint, AvatarPose, Message, NamedJoint},
        tables::Generation,
    },
    testing::{fuzz, id},
};

const PEER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 1);

/// A sample's first byte says what the rest is.
fn typed(kind: PacketType, body: &[u8]) -> Vec<u8> {
    [&[kind.0], body].concat()
}

#[test]
fn fuzz_transport() {
    let seal = Seal {
        generation: Generation::newest(),
        local_id: 1,
        secret: None,
    };
    let mut ends =
        [TransportRole::Client, TransportRole::Server].map(|role| Transport::new(role, 1));
    let mut samples = Vec::new();
    let mut now = 0;
    // The two ends talk, and each damaged datagram lands in the middle of that.
    let mut exchange = |ends: &mut [Transport; 2], samples: &mut Vec<Vec<u8>>, intruder: &[u8]| {
        now += 20_000;
        if now % 4_000_000 == 0 {
            *ends =
                [TransportRole::Client, TransportRole::Server].map(|role| Transport::new(role, 1));
        }
        let mut is_accepted = false;
        for end in 0..2 {
            let (delivery, size) = [
                (Delivery::Unreliable, 9),
                (Delivery::Reliable, 9),
                (Delivery::Message, 2000),
            ][now as usize / 20_000 % 3];
            ends[end].send(PEER, &seal, PacketType::MESSAGE, &vec![1; size], delivery);
            is_accepted |= ends[end]
                .receive(PEER, true, intruder, now, |packet| {
                    packet.check(seal.generation, None)
                })
                .is_some();
            ends[end].poll(now);
            while let Some((_, datagram)) = ends[end].next_transmit() {
                ends[1 - end].receive(PEER, true, &datagram, now, |packet| {
                    packet.check(seal.generation, None)
                });
                samples.push(datagram);
            }
        }
        is_accepted
    };
    for _ in 0..12 {
        exchange(&mut ends, &mut samples, &[]);
    }
    fuzz(3000, &samples, |bytes| {
        exchange(&mut ends, &mut Vec::new(), bytes)
    });
}

#[test]
fn fuzz_domain_packets() {
    let node = NodeEntry {
        kind: NodeType::ENTITY_SERVER,
        id: id(1),
        public: PEER.into(),
        local: PEER.into(),
        permissions: 1,
        replicated: false,
        local_id: 2,
        secret: id(3),
    };
    let list = DomainList {
        domain_id: id(1),
        domain_local_id: 1,
        session_id: id(2),
        local_id: 2,
        permissions: 1,
        authenticated: true,
        echoed_time: 1,
        server_time: 2,
        processing_time: 3,
        new_connection: true,
        nodes: vec![node; 2],
    };
    let check_in = CheckIn {
        time: 1,
        public: PEER.into(),
        local: PEER.into(),
        interests: vec![NodeType::ASSET_SERVER],
        place_name: "a".into(),
    };
    let request = ConnectRequest {
        ice_id: id(0),
        signature: vec![1; 16],
        fingerprint: id(1),
        after_silence: false,
        previous_uptime: 0,
        check_in,
        username: "ada".into(),
        token_signature: vec![2; 8],
    };
    let samples = [
        typed(PacketType::DOMAIN_LIST, &list.encode()),
        typed(PacketType::CONNECT_REQUEST, &request.encode()),
        typed(
            PacketType::DENIED,
            &Denial {
                code: 4,
                reason: "full".into(),
                extra: "hifi://a".into(),
            }
            .encode(),
        ),
        typed(
            PacketType::PATH_RESPONSE,
            &packets::encode_texts(&["/", "/1,2,3/0,0,0,1"]),
        ),
    ];
    fuzz(5000, &samples, |bytes| {
        match bytes
            .split_first()
            .map(|(kind, body)| (PacketType(*kind), body))
        {
            Some((PacketType::DOMAIN_LIST, body)) => DomainList::parse(body)
                .inspect(|list| assert_eq!(DomainList::parse(&list.encode()).as_ref(), Ok(list)))
                .is_ok(),
            Some((PacketType::CONNECT_REQUEST, body)) => ConnectRequest::parse(body).is_ok(),
            Some((PacketType::DENIED, body)) => Denial::parse(body).is_ok(),
            Some((_, body)) => packets::parse_path_response(body)
                .is_ok_and(|(_, viewpoint)| parse_viewpoint(&viewpoint).is_some()),
            None => false,
        }
    });
}

#[test]
fn fuzz_atp() {
    let library = AssetLibrary::new([("/a".to_owned(), vec![7; 99])]);
    let hash = sha2::Sha256::digest([7; 99]).into();
    let requests = [
        AssetRequest::Bytes {
            hash,
            from: 1,
            to: 50,
        },
        AssetRequest::Size { hash },
        AssetRequest::Mapping { path: "/a".into() },
    ];
    let samples = requests.iter().flat_map(|request| {
        [
            request.encode(1),
            library.answer(request).encode(1, request),
        ]
    });
    fuzz(
        5000,
        &Vec::from_iter(samples.map(|(kind, body, _)| typed(kind, &body))),
        |bytes| {
            let Some((kind, body)) = bytes.split_first() else {
                return false;
            };
            let answered = AssetRequest::parse(PacketType(*kind), body)
                .map(|(id, request)| library.answer(&request).encode(id, &request));
            answered.is_ok() || AssetReply::parse(PacketType(*kind), body).is_ok()
        },
    );
}

#[test]
fn fuzz_people() {
    let generation = Generation::newest();
    let joint = AvatarJoint {
        rotation: Some(Quat::from_rotation_x(1.0)),
        translation: Some(Vec3::ONE),
    };
    let data = AvatarData::of(
        &AvatarPose {
            scale: 1.0,
            joints: [joint; 9].into(),
            ..AvatarPose::default()
        },
        9.0,
        0,
        999,
    );
    let named = NamedJoint {
        name: "Hips".into(),
        parent: Some(0),
        is_bone: true,
        rotation: Quat::IDENTITY,
        translation: Vec3::ONE,
        scale: 1.0,
    };
    let traits = [
        (Trait::URL, b"https://a.invalid/a.fst".into()),
        (Trait::SKELETON, encode_skeleton(&[named.clone(), named])),
        (Trait::ENTITY, vec![1; 40]),
    ];
    let traits = traits.map(|(kind, bytes)| Trait {
        kind,
        version: 1,
        instance: id(5),
        bytes: Some(bytes),
    });
    let frame =
        Encoder::new(OPUS, 2).encode(&Vec::from_iter((0..480).map(|index| index * 37 % 4000)));
    let samples = [
        typed(
            PacketType::BULK_AVATAR_DATA,
            &[id(1).as_bytes(), &data.encode()[..]].concat(),
        ),
        typed(
            PacketType::BULK_TRAITS,
            &BulkTraits {
                sequence: 1,
                avatars: vec![(id(1), traits.into())],
            }
            .encode(),
        ),
        typed(
            PacketType::AVATAR_IDENTITY,
            &AvatarIdentity {
                id: id(1),
                sequence: 1,
                name: "Al".into(),
                assigned_name: None,
                flags: 2,
            }
            .encode(generation),
        ),
        typed(
            PacketType::MESSAGE,
            &encode_message(&Message {
                channel: "a".into(),
                is_text: true,
                payload: "b".into(),
                sender: id(1),
            }),
        ),
        typed(
            PacketType::CALL_METHOD,
            &encode_call(&MethodCall {
                client: uuid::Uuid::nil(),
                entity: id(1),
                method: "a".into(),
                arguments: vec!["b".into()],
            }),
        ),
        typed(
            PacketType::MIXED_AUDIO,
            &Heard {
                sequence: 1,
                codec: OPUS.into(),
                frame,
            }
            .encode()
            .1,
        ),
    ];
    let mut decoder = Decoder::new(OPUS, 2);
    fuzz(4000, &samples, |bytes| {
        let (Some((kind, body)), mut people) = (bytes.split_first(), People::default()) else {
            return false;
        };
        let packet = Packet {
            kind: PacketType(*kind),
            source: Some(1),
            body: body.into(),
        };
        for server in [
            NodeType::AVATAR_MIXER,
            NodeType::AUDIO_MIXER,
            NodeType::MESSAGES_MIXER,
            NodeType::SCRIPT_SERVER,
        ] {
            _ = people.handle(server, &packet, generation, 0);
        }
        let heard = people.next_heard().inspect(|heard| {
            assert!(
                decoder
                    .decode(heard.frame.as_deref())
                    .iter()
                    .all(|sample| sample.is_finite())
            )
        });
        heard.is_some() || people.next_event().is_some()
    });
}

#[test]
fn fuzz_addresses() {
    let samples = [
        "hifi://garden/1.5,2,-3/0,0,0,1",
        "127.0.0.1:40102/lobby%20two",
        "@ada",
        "https://a.invalid/w.json?location=/1,2,3",
        "overte:{00000000-0000-0000-0000-000000000001}",
    ];
    let here = Address::parse("garden").unwrap();
    fuzz(5000, &samples.map(Vec::from), |bytes| {
        let Ok(address) = here.follow(&String::from_utf8_lossy(bytes)) else {
            return false;
        };
        assert!(
            parse_viewpoint(&address.path)
                .is_none_or(|pose| pose.position.is_finite() && pose.rotation.is_normalized())
        );
        // What is stored as a bookmark leads to the same place.
        assert_eq!(
            Address::parse_stored(&address.to_string()).unwrap().name(),
            address.name()
        );
        true
    });
}
