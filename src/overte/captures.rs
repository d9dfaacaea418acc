//! The domain packets recorded from real servers, against their expected values.

use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::{
    domain::packets::{self, CheckIn, ConnectRequest, Denial, DomainList, NodeEntry, NodeType},
    nodes::Ping,
    packet::{PacketType, Seal, Unchecked},
    transport::header::{Control, Datagram},
    wire::{ReadFields, Socket},
};
use crate::entity::tables::Generation;

fn captures() -> Option<Json> {
    let text =
        std::fs::read(crate::testing::shared()?.join("overte/captures/domain.json")).unwrap();
    Some(serde_json::from_slice(&text).unwrap())
}

fn bytes(json: &Json) -> Vec<u8> {
    hex::decode(json.as_str().unwrap()).unwrap()
}

fn merged(mut first: Json, second: Json) -> Json {
    first
        .as_object_mut()
        .unwrap()
        .extend(second.as_object().unwrap().clone());
    first
}

fn socket(socket: Socket) -> Json {
    json!({"socket_type": 1, "address": socket.host, "port": socket.port})
}

fn node(node: &NodeEntry) -> Json {
    json!({
        "node_type": char::from(node.kind.0), "uuid": node.id, "public": socket(node.public), "local": socket(node.local),
        "permissions": node.permissions, "replicated": node.replicated, "local_id": node.local_id, "secret": node.secret,
    })
}

fn check_in(request: &CheckIn) -> Json {
    json!({
        "time_us": request.time, "node_type": char::from(NodeType::CLIENT.0), "public": socket(request.public),
        "local": socket(request.local), "place_name": request.place_name,
        "interest": String::from_iter(request.interests.iter().map(|kind| char::from(kind.0))),
    })
}

/// Decodes a body, and checks that encoding it again gives the same bytes.
fn body(kind: PacketType, whole: &[u8]) -> Json {
    let mut rest = whole;
    let (decoded, encoded) = match kind {
        PacketType::DOMAIN_LIST => {
            let list = DomainList::parse(whole).unwrap();
            let decoded = json!({
                "domain_uuid": list.domain_id, "domain_local_id": list.domain_local_id, "session_uuid": list.session_id,
                "session_local_id": list.local_id, "permissions": list.permissions, "authenticated": list.authenticated,
                "echoed_time_us": list.echoed_time, "server_time_us": list.server_time, "processing_us": list.processing_time,
                "new_connection": list.new_connection, "nodes": Vec::from_iter(list.nodes.iter().map(node)),
            });
            (decoded, list.encode())
        }
        PacketType::ADDED_NODE => NodeEntry::parse(&mut rest)
            .map(|entry| (node(&entry), entry.encode()))
            .unwrap(),
        PacketType::LIST_REQUEST => CheckIn::parse(&mut rest)
            .map(|request| (check_in(&request), request.encode()))
            .unwrap(),
        PacketType::CONNECT_REQUEST => {
            let request = ConnectRequest::parse(whole).unwrap();
            // The empty fields are constants of the encoder, which the comparison of bytes checks.
            let decoded = json!({
                "signature": hex::encode(&request.signature), "fingerprint": request.fingerprint,
                "connect_reason": u8::from(request.after_silence), "previous_uptime_us": request.previous_uptime,
                "connect_uuid": Uuid::nil(), "hardware_address": "", "system_info": "", "username": "", "username_signature": "",
            });
            (
                merged(decoded, check_in(&request.check_in)),
                request.encode(),
            )
        }
        PacketType::DENIED => {
            let denial = Denial::parse(whole).unwrap();
            (
                json!({"code": denial.code, "reason": denial.reason, "extra": denial.extra}),
                denial.encode(),
            )
        }
        PacketType::PATH_RESPONSE => {
            let (path, viewpoint) = packets::parse_path_response(whole).unwrap();
            assert!(super::address::parse_viewpoint(&viewpoint).is_some());
            (
                json!({"path": path, "viewpoint": viewpoint}),
                packets::encode_texts(&[&path, &viewpoint]),
            )
        }
        PacketType::PATH_QUERY => rest
            .short_text()
            .map(|path| (json!({"path": path}), packets::encode_texts(&[&path])))
            .unwrap(),
        PacketType::PING => {
            let ping = Ping::parse(whole).unwrap();
            (
                json!({"ping_type": ping.route, "time_us": ping.time, "connection_id": ping.tail}),
                ping.encode(),
            )
        }
        PacketType::REMOVED_NODE | PacketType(46) => rest
            .uuid()
            .map(|id| (json!({"uuid": id, "token": id}), id.as_bytes().to_vec()))
            .unwrap(),
        // An ICE query, which the client does not send; its fields are read with the client's readers.
        PacketType(23) => {
            let address = |socket: Socket| json!({"address": socket.host, "port": socket.port});
            return json!({
                "ice_client_id": rest.uuid().unwrap(), "public": address(rest.qt_address().unwrap()),
                "local": address(rest.qt_address().unwrap()), "domain_id": rest.uuid().unwrap(),
            });
        }
        _ => return json!({}),
    };
    assert_eq!(hex::encode(encoded), hex::encode(whole));
    decoded
}

fn datagram(whole: &[u8]) -> Json {
    let (header, packet) = match Datagram::parse(whole).unwrap() {
        Datagram::Data(header, packet) => (header, packet),
        Datagram::Control(control) => {
            assert_eq!(control.encode(), whole);
            let Control::Handshake(sequence) = control else {
                panic!("{control:?}")
            };
            return json!({"control": true, "control_type": 1, "sequence": sequence});
        }
    };
    assert_eq!(header.encode(&packet), whole);
    let packet = Unchecked::parse(&packet).unwrap();
    let position = |part: super::transport::header::MessagePart| {
        [["first", "only"], ["middle", "last"]][part.index.min(1) as usize][usize::from(part.last)]
    };
    let decoded = json!({
        "control": false, "reliable": header.reliable, "message": header.part.is_some(), "obfuscation": header.obfuscation,
        "sequence": header.sequence, "position": header.part.map(position), "message_number": header.part.map(|part| part.message),
        "part": header.part.map(|part| part.index), "type": packet.kind.0, "version": packet.version,
        "source_local_id": packet.source, "hash": packet.hash.map(hex::encode), "payload_length": packet.body.len(),
    });
    // A packet of another version is dropped, so the expected values of its body would be missed.
    let accepted = packet.check(Generation::named("v133").unwrap(), None);
    assert_eq!(
        accepted.is_none(),
        (packet.kind, packet.version) == (PacketType::DOMAIN_LIST, 24)
    );
    merged(
        decoded,
        accepted.map_or(json!({}), |packet| body(packet.kind, &packet.body)),
    )
}

#[test]
fn every_recorded_packet_decodes_to_its_expected_values() {
    let Some(captures) = captures() else { return };
    let packets = captures["packets"].as_array().unwrap();
    assert_eq!(packets.len(), 24);
    for packet in packets {
        let whole = bytes(&packet["hex"]);
        let expected = &packet["expect"];
        let decoded = match packet["starts_at"].as_str().unwrap() {
            "udp payload" => datagram(&whole),
            _ => merged(
                body(PacketType(expected["type"].as_u64().unwrap() as u8), &whole),
                json!({"type": expected["type"]}),
            ),
        };
        for (key, value) in expected
            .as_object()
            .unwrap()
            .iter()
            .filter(|(key, _)| *key != "type_name")
        {
            assert_eq!(decoded.get(key), Some(value), "{key} of {}", packet["name"]);
        }
    }
}

#[test]
fn the_recorded_hash_is_made_and_verified() {
    let Some(captures) = captures() else { return };
    let vector = &captures["hmac_vectors"][0];
    let signed = &bytes(&vector["signed_datagram_hex"])[4..];
    let generation = Generation::named("v133").unwrap();
    let secret = vector["key_uuid"].as_str().unwrap().parse().ok();
    assert_eq!(
        Seal {
            generation,
            local_id: 0x0c55,
            secret
        }
        .wrap(PacketType::PING_REPLY, &bytes(&vector["covered_hex"])),
        signed
    );
    assert!(
        Unchecked::parse(signed)
            .unwrap()
            .check(generation, secret)
            .is_some()
    );
    assert!(
        Unchecked::parse(signed)
            .unwrap()
            .check(generation, Some(Uuid::max()))
            .is_none()
    );
}

#[test]
fn the_signatures_are_the_published_ones() {
    let computed = Vec::from_iter(
        Generation::newest_first().map(|generation| hex::encode(generation.signature())),
    );
    assert_eq!(
        computed,
        [
            "5622e88718593136a572e50ac20b3ade",
            "eb1600e798dc5e03c755a968dc16b7fc",
            "ad15da90e07d2c7b408325383ad8b77d"
        ]
    );
}
