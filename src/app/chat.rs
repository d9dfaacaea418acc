//! Overte's chat: JSON on one channel of the messages mixer.

use glam::DVec3;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use crate::{
    base::{
        clock::{self, MILLISECOND},
        text::printable,
    },
    entity::people::Message,
    scripts::vector_json,
    world::World,
};

pub const CHANNEL: &str = "chat";
const ACTION: &str = "send_chat_message";
/// How far a local message carries, in metres.
const EARSHOT: f64 = 20.0;

pub fn compose(text: &str, is_local: bool, name: &str, sender: Uuid, place: DVec3) -> Message {
    let channel = if is_local { "local" } else { "domain" };
    let json = json!({
        "action": ACTION, "message": text, "displayName": name, "channel": channel,
        "position": vector_json(place), "timestamp": clock::now() / MILLISECOND,
    });
    Message {
        channel: CHANNEL.into(),
        is_text: true,
        payload: json.to_string().into(),
        sender,
    }
}

/// The line to show to a listener at this place, if any.
pub fn read(message: &Message, world: &World, listener: DVec3) -> Option<String> {
    if message.channel != CHANNEL {
        return None;
    }
    let json: Json = serde_json::from_slice(&message.payload).ok()?;
    let place = DVec3::from(
        ["x", "y", "z"].map(|axis| json["position"][axis].as_f64().unwrap_or(f64::NAN)),
    );
    let is_heard = match json["channel"].as_str().unwrap_or("domain") {
        "local" => place.distance(listener) <= EARSHOT,
        channel => channel == "domain",
    };
    let name = world
        .person(message.sender)
        .map(|person| &*person.name)
        .filter(|name| !name.is_empty())
        .or(json["displayName"].as_str());
    if !is_heard || json["action"] != ACTION {
        return None;
    }
    let text = json["message"].as_str()?;
    Some(printable(&format!(
        "{}: {}",
        name.unwrap_or("Someone"),
        text.replace('\n', " ")
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_can_be_said_to_those_nearby_only() {
        let message = compose("hi", true, "Al", Uuid::nil(), DVec3::ZERO);
        let heard = [19.0, 21.0].map(|x| read(&message, &World::default(), DVec3::X * x));
        assert_eq!(heard, [Some("Al: hi".into()), None]);
    }

    #[test]
    fn local_messages_carry_twenty_metres_and_stay_text() {
        let heard = |channel: &str, x: f64| {
            let json = json!({"action": ACTION, "message": "hi\u{1b}[2J", "displayName": "Al", "channel": channel, "position": {"x": x, "y": 0, "z": 0}});
            let message = Message {
                payload: json.to_string().into(),
                ..compose("", false, "", Uuid::nil(), DVec3::ZERO)
            };
            read(&message, &World::default(), DVec3::ZERO)
        };
        let line = Some("Al: hi\u{fffd}[2J".to_owned());
        assert_eq!(
            [
                heard("local", 19.0),
                heard("local", 21.0),
                heard("domain", 900.0),
                heard("other", 0.0)
            ],
            [line.clone(), None, line, None]
        );
    }
}
