//! The built-in domain's messages mixer.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::Letter;
use crate::overte::{
    packet::{Packet, PacketType},
    people::packets::parse_message,
    transport::Delivery,
    wire::Parsed,
};

#[derive(Default)]
pub struct MessagesMixer {
    subscriptions: BTreeSet<(Uuid, Vec<u8>)>,
    letters: Vec<Letter>,
}

impl MessagesMixer {
    pub fn handle(&mut self, sender: Uuid, Packet { kind, body, .. }: &Packet) -> Parsed<()> {
        match *kind {
            PacketType::SUBSCRIBE => _ = self.subscriptions.insert((sender, body.clone())),
            PacketType::UNSUBSCRIBE => _ = self.subscriptions.remove(&(sender, body.clone())),
            PacketType::MESSAGE => {
                let channel = parse_message(body)?.channel.into_bytes();
                let readers = self
                    .subscriptions
                    .iter()
                    .filter(|(_, name)| *name == channel);
                self.letters.extend(
                    readers.map(|(reader, _)| (*reader, *kind, body.clone(), Delivery::Message)),
                );
            }
            _ => {}
        }
        Ok(())
    }

    pub fn forget(&mut self, visitor: Uuid) {
        self.subscriptions.retain(|(reader, _)| *reader != visitor);
    }

    pub fn poll(&mut self) -> Vec<Letter> {
        std::mem::take(&mut self.letters)
    }
}
