//! The recorded avatar, audio and message packets, against their expected values.

use bytes::Buf;
use serde_json::{Value as Json, json};

use super::{
    audio::{Heard, Spoken},
    avatar_data::AvatarData,
    codec::Decoder,
    compact,
    packets::{self, AvatarIdentity},
    traits::{self, BulkTraits, Trait},
};
use crate::{
    entity::tables::Generation,
    overte::{
        entities::query::Cone,
        packet::PacketType,
        wire::{ReadFields, to_the_end},
    },
};

fn avatar(data: &AvatarData, flags: u16) -> Json {
    let joints = data.joints.clone().unwrap_or_default();
    let numbered = |values: Vec<Option<Json>>| {
        Json::from_iter(
            values
                .into_iter()
                .enumerate()
                .filter_map(|(index, value)| Some((index.to_string(), value?))),
        )
    };
    let rotations = numbered(
        joints
            .iter()
            .map(|joint| Some(json!(joint.rotation?.to_array())))
            .collect(),
    );
    let translations = numbered(
        joints
            .iter()
            .map(|joint| Some(json!(joint.translation?.to_array())))
            .collect(),
    );
    let defaults = data.defaults.clone().unwrap_or_default();
    let where_default = |part: usize, wanted| {
        Vec::from_iter((0..defaults.len()).filter(|index| defaults[*index][part] == wanted))
    };
    json!({
        "flags": flags, "global_position": data.position.map(|v| v.to_array()), "orientation": data.orientation.map(|q| q.to_array()),
        "bounding_box_dimensions": data.bounds.map(|b| b[0].to_array()), "bounding_box_offset": data.bounds.map(|b| b[1].to_array()),
        "scale": data.scale, "look_at": data.look_at.map(|v| v.to_array()), "loudness": data.loudness,
        "loudness_byte": data.loudness.map(|loudness| compact::gain_byte(loudness / 1024.0)), "additional_flags": data.state,
        "sensor_to_world": data.play_area.map(|(q, scale, v)| json!({"rotation": q.to_array(), "scale": scale, "translation": v.to_array()})),
        "parent_id": data.parent.map(|parent| parent.0), "parent_joint": data.parent.map(|parent| parent.1),
        "joint_count": joints.len(), "rotation_count": rotations.as_object().unwrap().len(), "rotations_sample": rotations,
        "translation_count": translations.as_object().unwrap().len(), "translations_sample": translations,
        "default_pose_joint_count": defaults.len(), "rotation_is_default": where_default(0, true), "translation_is_not_default": where_default(1, false),
    })
}

fn described(each: &Trait) -> Json {
    let bytes = each.bytes.clone().unwrap_or_default();
    let grab = each.bytes.as_ref().filter(|_| each.kind == Trait::GRAB).map(|bytes| {
        let grab = traits::parse_grab(bytes).unwrap();
        let owner = (&bytes[4..]).uuid().unwrap();
        assert_eq!(&traits::encode_grab(owner, &grab), bytes);
        json!({"owner": owner, "target": grab.target, "joint": grab.joint,
            "position_offset": grab.offset.position.to_array(), "rotation_offset": grab.offset.rotation.to_array()})
    });
    let skeleton = (each.kind == Trait::SKELETON).then(|| {
        let joints = traits::parse_skeleton(&bytes).unwrap();
        let again = traits::parse_skeleton(&traits::encode_skeleton(&joints)).unwrap();
        assert_eq!(traits::encode_skeleton(&joints).len(), bytes.len());
        assert!(joints.iter().zip(&again).all(|(a, b)| (&a.name, a.parent, a.is_bone) == (&b.name, b.parent, b.is_bone)
            && a.translation.distance(b.translation) < 0.1 && a.rotation.dot(b.rotation).abs() > 0.99999));
        let sample = joints.iter().enumerate().map(|(index, joint)| {
            let kind = u8::from(joint.parent.is_some()) + 2 * u8::from(!joint.is_bone);
            let parent = joint.parent.map_or(-1, |parent| parent as i32);
            (index.to_string(), json!({"bone_type": kind, "parent": parent, "translation": joint.translation.to_array(),
                "rotation": joint.rotation.to_array(), "scale": joint.scale, "name": joint.name}))
        });
        json!({"joint_count": joints.len(), "name_table_bytes": joints.iter().map(|joint| joint.name.len()).sum::<usize>(), "joints_sample": Json::from_iter(sample)})
    });
    json!({
        "type": each.kind, "version": each.version, "instance_id": each.instance, "deleted": each.bytes.is_none(),
        "size": each.bytes.as_ref().map_or(-1, |bytes| bytes.len() as i32), "url": String::from_utf8_lossy(&bytes), "skeleton": skeleton, "grab": grab,
    })
}

/// The packet's type, its values, and for one that we send, the bytes that we make of them.
fn decode(
    name: &str,
    is_upward: bool,
    whole: &[u8],
    generation: &'static Generation,
) -> (PacketType, Json, Option<Vec<u8>>) {
    let mut body = whole;
    let data = |body: &mut &[u8]| {
        let flags = { *body }.get_u16_le();
        let data = AvatarData::parse(body).unwrap();
        (avatar(&data, flags), data)
    };
    let id = |body: &mut &[u8]| json!(body.uuid().unwrap());
    match name {
        "AvatarData" => {
            let sequence = body.get_u16_le();
            let (mut json, data) = data(&mut body);
            json["sequence"] = sequence.into();
            (
                PacketType::AVATAR_DATA,
                json,
                Some([&whole[..2], &data.encode()].concat()),
            )
        }
        "BulkAvatarData" => {
            let avatars = to_the_end(body, |body| {
                let id = id(body);
                let (mut json, _) = data(body);
                json["id"] = id;
                Ok(json)
            });
            (
                PacketType::BULK_AVATAR_DATA,
                json!({"avatars": avatars.unwrap()}),
                None,
            )
        }
        "AvatarIdentity" => {
            let all = to_the_end(body, |body| AvatarIdentity::parse(body, generation)).unwrap();
            let json = all.iter().map(|one| json!({"id": one.id, "sequence": one.sequence, "display_name": one.name, "session_display_name": one.assigned_name, "flags": one.flags}));
            (
                PacketType::AVATAR_IDENTITY,
                json!({"avatars": Json::from_iter(json)}),
                Some(all.iter().flat_map(|one| one.encode(generation)).collect()),
            )
        }
        "AvatarQuery" => {
            let views = Cone::parse_all(&mut body).unwrap();
            let json = views.iter().map(|view| json!({"position": view.apex.to_array(), "direction": view.direction.to_array(),
                "half_angle_raw": view.packed_half_angle, "half_angle": view.half_angle(), "far_clip": view.far(), "radius": view.radius}));
            (
                PacketType::AVATAR_QUERY,
                json!({"views": Json::from_iter(json)}),
                Some(Cone::encode_all(&views)),
            )
        }
        "BulkAvatarTraits" => {
            let bulk = BulkTraits::parse(body).unwrap();
            let avatars = bulk.avatars.iter().map(|(id, traits)| json!({"id": id, "traits": Json::from_iter(traits.iter().map(described))}));
            (
                PacketType::BULK_TRAITS,
                json!({"sequence": bulk.sequence, "avatars": Json::from_iter(avatars)}),
                Some(bulk.encode()),
            )
        }
        "SetAvatarTraits" => {
            let traits = Trait::parse_own(body).unwrap();
            (
                PacketType::SET_TRAITS,
                json!({"version": traits[0].version, "traits": Json::from_iter(traits.iter().map(described))}),
                Some(Trait::encode_own(&traits)),
            )
        }
        "BulkAvatarTraitsAck" => (
            PacketType::BULK_TRAITS_ACK,
            json!({"sequence": body.get_i64_le()}),
            Some(2_i64.to_le_bytes().into()),
        ),
        "KillAvatar" => (
            PacketType::KILL_AVATAR,
            json!({"id": id(&mut body), "reason": body[0]}),
            None,
        ),
        "SelectedAudioFormat" => (
            PacketType::SELECTED_AUDIO,
            json!({"codec": body.long_text().unwrap()}),
            None,
        ),
        "MixedAudio" | "SilentAudioFrame" if !is_upward => {
            let heard = Heard::parse(
                if name == "MixedAudio" {
                    PacketType::MIXED_AUDIO
                } else {
                    PacketType::SILENT_AUDIO
                },
                body,
            )
            .unwrap();
            let frame = heard.frame.clone().unwrap_or_default();
            let (kind, bytes) = heard.encode();
            let samples = Decoder::new(&heard.codec, 2).decode(Some(&frame));
            assert_eq!(
                samples.iter().any(|sample| *sample != 0.0),
                heard.frame.is_some()
            );
            let json = json!({"sequence": heard.sequence, "codec": heard.codec, "audio_bytes": frame.len(), "opus_toc": frame.first(), "samples_per_channel": samples.len() / 2});
            (kind, json, Some(bytes))
        }
        "MicrophoneAudioNoEcho" | "SilentAudioFrame" => {
            let spoken = Spoken::parse(
                if name == "SilentAudioFrame" {
                    PacketType::SILENT_AUDIO
                } else {
                    PacketType::MICROPHONE
                },
                body,
            )
            .unwrap();
            let json = json!({"sequence": spoken.sequence, "codec": spoken.codec, "position": spoken.position.to_array(), "orientation": spoken.orientation.to_array(),
                "box_corner": spoken.bounds[0].to_array(), "box_size": spoken.bounds[1].to_array(), "audio_hex": spoken.frame.as_ref().map(hex::encode)});
            (spoken.encode().0, json, Some(spoken.encode().1))
        }
        "PerAvatarGainSet" => {
            let (person, gain) = packets::parse_gain(body).unwrap();
            (
                PacketType::SET_GAIN,
                json!({"avatar": person, "gain_byte": compact::gain_byte(gain), "gain_db": 20.0 * gain.log10()}),
                Some(packets::encode_gain(person, gain)),
            )
        }
        "MessagesSubscribe" => (
            PacketType::SUBSCRIBE,
            json!({"channel": String::from_utf8_lossy(body)}),
            Some("vircadia.unit.test".into()),
        ),
        "MessagesUnsubscribe" => (
            PacketType::UNSUBSCRIBE,
            json!({"channel": String::from_utf8_lossy(body)}),
            Some("vircadia.unit.test".into()),
        ),
        "MessagesData" => {
            let message = packets::parse_message(body).unwrap();
            let text = String::from_utf8_lossy(&message.payload);
            let json = json!({"channel": message.channel, "is_text": message.is_text, "payload_bytes": text.len(), "text": text, "text_starts_with": text.get(..38), "sender": message.sender});
            (
                PacketType::MESSAGE,
                json,
                Some(packets::encode_message(&message)),
            )
        }
        _ => panic!("{name} is not decoded"),
    }
}

/// Units that are used up in decoding, and constants that the bytes we make are checked for.
const NOT_KEPT: [&str; 8] = [
    "max_translation",
    "max_scale",
    "attachment_count",
    "silent_samples",
    "stereo",
    "channels",
    "encoding",
    "hand",
];

fn compare(seen: &Json, expected: &Json, place: &str) {
    match expected {
        Json::Object(members) => {
            for (key, value) in members
                .iter()
                .filter(|(key, _)| !NOT_KEPT.contains(&key.as_str()))
            {
                compare(&seen[key], value, &format!("{place}.{key}"));
            }
        }
        Json::Array(items) => {
            assert_eq!(seen.as_array().map(Vec::len), Some(items.len()), "{place}");
            for (index, item) in items.iter().enumerate() {
                compare(&seen[index], item, place);
            }
        }
        Json::Number(number) => {
            let number = number.as_f64().unwrap();
            let tolerance = if place.ends_with("half_angle") {
                1e-4
            } else {
                1e-5
            };
            assert!(
                seen.as_f64()
                    .is_some_and(|seen| (seen - number).abs() <= tolerance + 1e-5 * number.abs()),
                "{place}: {seen}, not {number}"
            );
        }
        _ => assert_eq!(seen, expected, "{place}"),
    }
}

#[test]
fn every_recorded_packet_decodes_to_its_values_and_what_we_send_has_its_bytes() {
    let Some(shared) = crate::testing::shared() else {
        return;
    };
    let captures: Json =
        serde_json::from_slice(&std::fs::read(shared.join("overte/captures/people.json")).unwrap())
            .unwrap();
    let generation = Generation::named("v133").unwrap();
    let packets = captures["packets"].as_array().unwrap();
    assert!(packets.len() > 30);
    for capture in packets {
        let name = capture["name"].as_str().unwrap();
        let is_upward = capture["direction"] == "client_to_mixer";
        let whole = hex::decode(capture["hex"].as_str().unwrap()).unwrap();
        let body = &whole[capture["starts_at"].as_u64().unwrap() as usize..];
        let (kind, mut seen, ours) = decode(
            capture["packet"].as_str().unwrap(),
            is_upward,
            body,
            generation,
        );
        seen["packet_type"] = kind.0.into();
        seen["packet_version"] = kind.version(generation).into();
        compare(&seen, &capture["expect"], name);
        let Some(ours) = ours else {
            assert!(!is_upward, "{name}");
            continue;
        };
        assert_eq!(hex::encode(ours), hex::encode(body), "{name}");
    }
}

#[test]
fn an_identity_has_no_attachments_from_version_55() {
    let record = hex::decode(format!("{:032}00000001000000040041006cffffffff00000002", 0)).unwrap();
    let identity = AvatarIdentity::parse(&mut &record[..], Generation::newest()).unwrap();
    assert_eq!(
        (
            identity.name.as_str(),
            identity.flags,
            identity.encode(Generation::newest())
        ),
        ("Al", 2, record)
    );
}

#[test]
fn sections_that_are_not_used_are_stepped_over() {
    // Local position, controllers, a face with two shapes, no joints, far grabs, and one default flag.
    let body = [
        &0x7e00_u16.to_le_bytes()[..],
        &[9; 12 + 24 + 16],
        &[2],
        &[9; 8],
        &[0; 5],
        &[9; 84],
        &[1, 1, 0],
    ]
    .concat();
    let mut rest = &body[..];
    assert_eq!(
        AvatarData::parse(&mut rest).unwrap().defaults,
        Some(vec![[true, false]])
    );
    assert!(rest.is_empty());
}
