//! The script server as visitors see it: the socket by which their scripts and its scripts call each other.

use uuid::Uuid;

use super::Letter;
use crate::{
    entity::feed::MethodCall,
    overte::{
        packet::{Packet, PacketType},
        people::packets::{encode_call, parse_call},
        transport::Delivery,
        wire::Parsed,
    },
};

const MAX_CALL_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct CallRelay {
    incoming: Vec<MethodCall>,
    letters: Vec<Letter>,
    has_warned: bool,
}

impl CallRelay {
    pub fn handle(&mut self, sender: Uuid, Packet { kind, body, .. }: &Packet) -> Parsed<()> {
        match *kind {
            PacketType::CALL_METHOD if body.len() <= MAX_CALL_BYTES => {
                self.incoming.push(MethodCall {
                    client: sender,
                    ..parse_call(body)?
                });
            }
            PacketType::CALL_METHOD if !std::mem::replace(&mut self.has_warned, true) => {
                tracing::warn!(
                    "a visitor's call to a server script is over {} KiB; such calls are dropped",
                    MAX_CALL_BYTES >> 10
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// Visitors' calls since the last time.
    pub fn take_incoming(&mut self) -> Vec<MethodCall> {
        std::mem::take(&mut self.incoming)
    }

    /// As in Overte, a call for a session that is not here is lost.
    pub fn call_client(&mut self, call: &MethodCall) {
        self.letters.push((
            call.client,
            PacketType::CALL_METHOD,
            encode_call(call),
            Delivery::Message,
        ));
    }

    pub fn poll(&mut self) -> Vec<Letter> {
        std::mem::take(&mut self.letters)
    }
}
